/* Making a graph, building it and freeing it. */
#include "flow/dag.h"

#include "sched/terms.h"

#include <inttypes.h>
#include <stdio.h>

enum { DEFAULT_ATTEMPTS = 3, FIRST_CAPACITY = 16 };
#define DEFAULT_DELAY WEFT_MS(1000)

enum {
    ENDINGS = WEFT_DAG_FAIL_FAST | WEFT_DAG_CONTINUE,
    POLICIES = ENDINGS | WEFT_DAG_RETRY | WEFT_DAG_FALLBACK
};

int weft_dag_refuse(const weft_dag *dag) {
    if (!dag)
        return weft_fail_null("dag");
    return weft_fail(WEFT_EFORKED, "graph '%s' belongs to the parent process", dag->name);
}

int weft_dag_check_node(const weft_dag *dag, weft_node node, const char *argument) {
    if (node < weft_dag_count(dag))
        return 0;
    return weft_fail(WEFT_EINVAL, "%s is %" PRIu32 ", but graph '%s' has only %" PRIu32 " nodes",
                     argument, node, dag->name, weft_dag_count(dag));
}

const char *weft_dag_title(const weft_dag *dag, weft_node node, struct weft_dag_title *room) {
    const char *name = weft_dag_node_name(dag, node);
    if (name)
        return name;
    (void)snprintf(room->number, sizeof room->number, "#%" PRIu32, node);
    return room->number;
}

/* ---- Options ---- */

static int check_policy(weft_dag_policy policy, const weft_retry *retry) {
    if (policy & ~(weft_dag_policy)POLICIES)
        return weft_fail(WEFT_EINVAL, "on_failure is %#x, not a weft_dag_policy", policy);
    if ((policy & ENDINGS) == ENDINGS)
        return weft_fail(WEFT_EINVAL,
                         "on_failure has both WEFT_DAG_FAIL_FAST and WEFT_DAG_CONTINUE");
    return weft_retry_check(retry);
}

static bool is_given(const weft_retry *retry) {
    return retry->max_attempts || retry->delay || retry->factor != 0 || retry->max_delay ||
           retry->jitter != 0 || retry->should_retry;
}

static weft_retry complete_retry(weft_retry retry) {
    if (retry.max_attempts == 0)
        retry.max_attempts = DEFAULT_ATTEMPTS;
    if (retry.factor == 0)
        retry.factor = 1;
    return weft_retry_complete(retry, DEFAULT_DELAY);
}

static int check_config(const weft_dag *dag, const weft_node_config *config) {
    int code = check_policy(config->on_failure, &config->retry);
    if (code == 0)
        code = weft_check_duration(config->timeout, "timeout");
    if (code == 0 && (config->on_failure & WEFT_DAG_FALLBACK) && !config->fallback)
        code = weft_fail_null("fallback");
    if (code == 0 && config->dependency_count > 0 && !config->dependencies)
        code = weft_fail_null("dependencies");
    for (size_t i = 0; code == 0 && i < config->dependency_count; i++)
        code = weft_dag_check_node(dag, config->dependencies[i], "a dependency");
    return code;
}

static bool has_options(const weft_node_config *config) {
    return config->on_failure || is_given(&config->retry) || config->fallback || config->priority ||
           config->timeout || config->blocking;
}

static struct weft_dag_options options_from(const weft_dag *dag, const weft_node_config *config) {
    weft_dag_policy policy = config->on_failure ? config->on_failure : dag->usual.on_failure;
    return (struct weft_dag_options){
        .on_failure = policy & ENDINGS ? policy : policy | (dag->usual.on_failure & ENDINGS),
        .retry = is_given(&config->retry) ? complete_retry(config->retry) : dag->usual.retry,
        .fallback = config->fallback,
        .priority = config->priority,
        .timeout = config->timeout == WEFT_FOREVER ? 0 : config->timeout,
        .blocking = config->blocking};
}

/* ---- Its life ---- */

int weft_dag_create_sized(weft_dag **result, weft_pool *pool, const weft_dag_config *given,
                          size_t given_size) {
    if (!result)
        return weft_fail_null("dag");
    *result = NULL;
    weft_dag_config config;
    weft_copy_struct(&config, sizeof config, given, given_size);
    int code = check_policy(config.on_failure, &config.retry);
    if (code == 0)
        code = pool ? weft_pool_resolve(&pool) : weft_thread_register_or_fail();
    if (code != 0)
        return code;

    const char *name = config.name ? config.name : "graph";
    size_t size = sizeof(weft_dag) + weft_text_size(name);
    weft_dag *dag = weft_os_alloc(size);
    if (!dag)
        return weft_fail_stock(WEFT_ENOMEM);
    memset(dag, 0, size);
    config.name = weft_text_copy(dag->name, name);
    dag->config = config;
    dag->usual.on_failure = config.on_failure ? config.on_failure : WEFT_DAG_FALLBACK;
    dag->usual.retry = complete_retry(config.retry);
    dag->pool = pool;
    dag->anchor = pool ? weft_pool_anchor(pool) : NULL;
    dag->generation = weft_process_generation;
    dag->failed_node = WEFT_NO_NODE;
    dag->may_retry = dag->usual.on_failure & WEFT_DAG_RETRY;
    dag->size = size;
    weft_atomic_init(&dag->references, 1);
    *result = dag;
    return 0;
}

void weft_dag_let_go(weft_dag *dag) {
    if (weft_fetch_sub(&dag->references, 1, ACQ_REL) != 1)
        return;
    weft_dag_free_record(weft_dag_replace_record(dag, NULL));
    for (size_t i = 0; i < dag->label_room.used; i++)
        weft_os_free(dag->labels[i].options, sizeof *dag->labels[i].options);
    weft_os_free_buffer(dag->nodes, dag->node_room.capacity * sizeof *dag->nodes);
    weft_os_free_buffer(dag->edges, dag->edge_room.capacity * sizeof *dag->edges);
    weft_os_free_buffer(dag->labels, dag->label_room.capacity * sizeof *dag->labels);
    weft_os_free_buffer(dag->text, dag->text_room.capacity);
    if (dag->anchor)
        weft_station_release(dag->anchor);
    weft_os_free(dag, dag->size);
}

/* ---- Making room. That comes before any change, so that a failure leaves none. ---- */

/* Gives the array with room for `count` more, moved if need be; NULL if out of memory. */
static WEFT_ALWAYS_INLINE void *grown(void *array, struct weft_dag_room *room, size_t count,
                                      size_t item_size) {
    if (array && count <= room->capacity - room->used)
        return array;
    if (count > PTRDIFF_MAX / 2 / item_size - room->used)
        return NULL;
    size_t capacity = WEFT_MAX(room->capacity, FIRST_CAPACITY);
    while (capacity < room->used + count)
        capacity *= 2; /* so it reaches WEFT_DAG_MAX_SIZE exactly */
    array = weft_os_grow_buffer(array, room->capacity * item_size, capacity * item_size);
    if (array)
        room->capacity = capacity;
    return array;
}

static int check_size(const weft_dag *dag, size_t used, size_t count, const char *things) {
    if (count <= WEFT_DAG_MAX_SIZE - used)
        return 0;
    return weft_fail(WEFT_EINVAL,
                     "graph '%s' would have more than WEFT_DAG_MAX_SIZE (%" PRIu32 ") %s",
                     dag->name, WEFT_DAG_MAX_SIZE, things);
}

static int reserve_node(weft_dag *dag) {
    int code = check_size(dag, dag->node_room.used, 1, "nodes");
    if (code != 0)
        return code;
    struct weft_dag_node *nodes = grown(dag->nodes, &dag->node_room, 1, sizeof *nodes);
    if (!nodes)
        return weft_fail_stock(WEFT_ENOMEM);
    dag->nodes = nodes;
    return 0;
}

static int reserve_edges(weft_dag *dag, size_t count) {
    int code = check_size(dag, dag->edge_room.used, count, "edges");
    if (code != 0 || count == 0)
        return code;
    struct weft_dag_edge *edges = grown(dag->edges, &dag->edge_room, count, sizeof *edges);
    if (!edges)
        return weft_fail_stock(WEFT_ENOMEM);
    dag->edges = edges;
    return 0;
}

/* For the node that is about to be added. It is the last step that can fail. */
static WEFT_ALWAYS_INLINE int add_label(weft_dag *dag, const char *name,
                                        const weft_node_config *config) {
    size_t missing = dag->node_room.used - dag->label_room.used;
    struct weft_dag_label *labels =
        grown(dag->labels, &dag->label_room, missing + 1, sizeof *labels);
    if (!labels)
        return weft_fail_stock(WEFT_ENOMEM);
    dag->labels = labels;

    struct weft_dag_label label = {0};
    size_t name_size = weft_text_size(name);
    if (name) {
        uintptr_t own_offset =
            (uintptr_t)name - (uintptr_t)dag->text; /* it may be another node's */
        char *text = grown(dag->text, &dag->text_room, name_size, 1);
        if (!text)
            return weft_fail_stock(WEFT_ENOMEM);
        dag->text = text;
        memcpy(text + dag->text_room.used,
               own_offset < dag->text_room.used ? text + own_offset : name, name_size);
        label.name_end = dag->text_room.used + 1;
    }
    if (config) {
        label.options = weft_os_alloc(sizeof *label.options);
        if (!label.options)
            return weft_fail_stock(WEFT_ENOMEM);
        *label.options = options_from(dag, config);
        dag->has_blocking_nodes |= config->blocking;
        dag->may_retry |= (config->on_failure & WEFT_DAG_RETRY) != 0;
        dag->lowest_priority = WEFT_MAX(dag->lowest_priority, config->priority);
    }
    dag->text_room.used += name_size;
    while (missing-- > 0)
        labels[dag->label_room.used++] = (struct weft_dag_label){0};
    labels[dag->label_room.used++] = label;
    return 0;
}

/* ---- Building ---- */

static inline bool may_change(weft_dag *dag) {
    return WEFT_LIKELY(dag && dag->generation == weft_process_generation &&
                       !weft_load(&dag->is_running, ACQUIRE));
}

static WEFT_COLD int refuse_change(weft_dag *dag) {
    int code = weft_dag_check_handle(dag);
    return code ? code : weft_fail(WEFT_EINVAL, "graph '%s' cannot change during a run", dag->name);
}

static inline weft_node append_node(weft_dag *dag, weft_fn fn, void *arg) {
    dag->nodes[dag->node_room.used] = (struct weft_dag_node){fn, arg, WEFT_NO_EDGE, 0, {0}, {0}};
    return (weft_node)dag->node_room.used++;
}

static inline void append_edge(weft_dag *dag, weft_node node, weft_node on) {
    uint32_t edge = (uint32_t)dag->edge_room.used++;
    dag->edges[edge] = (struct weft_dag_edge){node, dag->nodes[on].newest_edge};
    dag->nodes[on].newest_edge = edge;
    dag->nodes[node].dependency_count++;
    if (on <= node)
        dag->has_forward_edges = true;
    if (on >= node)
        dag->has_backward_edges = true;
}

static WEFT_NOINLINE int add_fully(weft_dag *dag, weft_node *result, const char *name, weft_fn fn,
                                   void *arg, const weft_node_config *config) {
    if (result)
        *result = WEFT_NO_NODE;
    if (!may_change(dag))
        return refuse_change(dag);
    if (!fn)
        return weft_fail_null("fn");
    size_t dependency_count = config ? config->dependency_count : 0;
    int code = reserve_edges(dag, dependency_count);
    if (code == 0 && config)
        code = check_config(dag, config);
    if (code == 0)
        code = reserve_node(dag);
    const weft_node_config *options = config && has_options(config) ? config : NULL;
    if (code == 0 && (name || options))
        code = add_label(dag, name, options);
    if (code != 0)
        return code;
    weft_node node = append_node(dag, fn, arg);
    for (size_t i = 0; i < dependency_count; i++)
        append_edge(dag, node, config->dependencies[i]);
    if (result)
        *result = node;
    return 0;
}

static WEFT_NOINLINE int add_name(weft_dag *dag, const char *name) {
    return add_label(dag, name, NULL);
}

int weft_dag_add(weft_dag *dag, weft_node *result, const char *name, weft_fn fn, void *arg) {
    if (WEFT_UNLIKELY(!may_change(dag) || !fn || dag->node_room.used == dag->node_room.capacity))
        return add_fully(dag, result, name, fn, arg, NULL);
    int code = name ? add_name(dag, name) : 0;
    weft_node node = code == 0 ? append_node(dag, fn, arg) : WEFT_NO_NODE;
    if (result)
        *result = node;
    return code;
}

int weft_dag_add_with_sized(weft_dag *dag, weft_node *result, const char *name, weft_fn fn,
                            void *arg, const weft_node_config *given, size_t given_size) {
    weft_node_config config;
    weft_copy_struct(&config, sizeof config, given, given_size);
    /* `*node` may be in the array of dependencies, so it is written last. */
    weft_node node;
    int code = add_fully(dag, &node, name, fn, arg, &config);
    if (result)
        *result = node;
    return code;
}

static WEFT_NOINLINE int prepare_edge(weft_dag *dag, weft_node node, weft_node on) {
    int code = may_change(dag) ? weft_dag_check_node(dag, node, "node") : refuse_change(dag);
    if (code == 0)
        code = weft_dag_check_node(dag, on, "on");
    return code ? code : reserve_edges(dag, 1);
}

int weft_dag_depend(weft_dag *dag, weft_node node, weft_node on) {
    if (WEFT_UNLIKELY(!may_change(dag) || WEFT_MAX(node, on) >= dag->node_room.used ||
                      dag->edge_room.used == dag->edge_room.capacity)) {
        int code = prepare_edge(dag, node, on);
        if (code != 0)
            return code;
    }
    append_edge(dag, node, on);
    return 0;
}
