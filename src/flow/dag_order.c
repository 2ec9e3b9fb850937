/* Topological orders, and the cycles that prevent them. Nothing here recurses. */
#include "flow/dag.h"

#include "base/heap.h"

#include <stdio.h>

enum { MOST_NAMED = 64 }; /* of a cycle's nodes */
enum { MOST_LISTS = WEFT_TUNED(32, 2) };

static uint32_t *alloc_column(const weft_dag *dag) {
    return weft_os_alloc(weft_dag_count(dag) * sizeof(uint32_t));
}

static void free_column(const weft_dag *dag, uint32_t *column) {
    weft_os_free(column, weft_dag_count(dag) * sizeof *column);
}

/* ---- Sorting ---- */

/* Nodes that are ready wait at the end of the order, or in a heap if they are to go by rank. */
struct sort {
    const weft_dag *dag;
    uint32_t *waiting;
    weft_node *order;
    uint32_t ready; /* so far */
    struct weft_heap heap;
    struct weft_heap_node *heap_nodes;
    weft_priority usual;
};

static inline void make_ready(struct sort *sort, weft_node node) {
    if (sort->heap_nodes)
        weft_heap_insert(&sort->heap, &sort->heap_nodes[node],
                         weft_dag_rank(sort->dag, node, sort->usual));
    else
        sort->order[sort->ready] = node;
    sort->ready++;
}

static inline weft_node take_ready(struct sort *sort, uint32_t position) {
    if (sort->heap_nodes) {
        sort->order[position] = (weft_node)sort->heap.least->key;
        weft_heap_remove(&sort->heap, sort->heap.least);
    } else if (sort->ready - position > MOST_LISTS) {
        __builtin_prefetch(&sort->dag->nodes[sort->order[position + MOST_LISTS]]);
    }
    return sort->order[position];
}

/* Lists of edges that are being followed side by side. In a large, scattered graph each step is a
 * cache miss, and this lets them overlap. */
struct lists {
    unsigned count;
    uint32_t next[MOST_LISTS];
};

static inline void follow(struct lists *lists, const weft_dag *dag, uint32_t edge) {
    if (edge == WEFT_NO_EDGE)
        return;
    __builtin_prefetch(&dag->edges[edge]);
    lists->next[lists->count++] = edge;
}

static inline void step_along(struct sort *sort, struct lists *lists) {
    weft_node dependents[MOST_LISTS];
    unsigned count = lists->count;
    lists->count = 0;
    for (unsigned i = 0; i < count; i++) {
        struct weft_dag_edge edge = sort->dag->edges[lists->next[i]];
        dependents[i] = edge.dependent;
        __builtin_prefetch(&sort->waiting[edge.dependent]);
        follow(lists, sort->dag, edge.older);
    }
    for (unsigned i = 0; i < count; i++)
        if (--sort->waiting[dependents[i]] == 0)
            make_ready(sort, dependents[i]);
}

/* Leaves `waiting` above 0 for the nodes that a cycle has kept out. */
static void sort_nodes(struct sort *sort) {
    const weft_dag *dag = sort->dag;
    for (weft_node node = 0; node < weft_dag_count(dag); node++) {
        sort->waiting[node] = dag->nodes[node].dependency_count;
        if (sort->waiting[node] == 0)
            make_ready(sort, node);
    }
    unsigned most = sort->heap_nodes ? 1 : MOST_LISTS; /* a choice by rank must see all the ready */
    struct lists lists = {0};
    for (uint32_t position = 0; position < sort->ready || lists.count > 0;) {
        while (position < sort->ready && lists.count < most)
            follow(&lists, dag, dag->nodes[take_ready(sort, position++)].newest_edge);
        step_along(sort, &lists);
    }
}

/* On success the caller frees both columns. */
static int sort_freely(const weft_dag *dag, struct sort *sort) {
    *sort = (struct sort){.dag = dag, .waiting = alloc_column(dag), .order = alloc_column(dag)};
    if (sort->waiting && sort->order) {
        sort_nodes(sort);
        return 0;
    }
    free_column(dag, sort->waiting);
    free_column(dag, sort->order);
    return weft_fail_stock(WEFT_ENOMEM);
}

int weft_dag_sort(const weft_dag *dag, struct weft_dag_order *order) {
    *order = (struct weft_dag_order){NULL, weft_dag_count(dag)};
    if (!dag->has_backward_edges)
        return 0;
    struct sort sort;
    int code = sort_freely(dag, &sort);
    if (code != 0)
        return code;
    free_column(dag, sort.waiting);
    *order = (struct weft_dag_order){sort.order, sort.ready};
    return 0;
}

void weft_dag_free_order(const weft_dag *dag, struct weft_dag_order order) {
    free_column(dag, order.nodes);
}

/* ---- Cycles ---- */

/* Each node that was kept out depends on another, so following those leads into a cycle. Gives its
 * lowest node, and overwrites `next` with the way on from each. */
static weft_node find_cycle(const weft_dag *dag, const uint32_t *waiting, weft_node *next,
                            uint32_t *length) {
    weft_node at = 0;
    for (weft_node node = weft_dag_count(dag); node-- > 0;) {
        if (waiting[node] == 0)
            continue;
        at = node;
        WEFT_EACH_DEPENDENT (dependent, dag, node)
            next[dependent] = node;
    }
    for (uint32_t steps = 0; steps < weft_dag_count(dag); steps++)
        at = next[at];
    weft_node lowest = at;
    *length = 1;
    for (weft_node node = next[at]; node != at; node = next[node], ++*length)
        lowest = WEFT_MIN(lowest, node);
    return lowest;
}

/* Returns the size that the text needs, as snprintf does. */
static size_t write_cycle(const weft_dag *dag, weft_node at, const weft_node *next, uint32_t length,
                          char *text, size_t size) {
    size_t used = 0;
    for (uint32_t step = 0; step <= length; step++, at = next[at]) {
        bool is_named = step < MOST_NAMED / 2 || length - step <= MOST_NAMED / 2;
        if (!is_named && step != MOST_NAMED / 2)
            continue;
        struct weft_dag_title room;
        used +=
            (size_t)snprintf(text ? text + used : NULL, text ? size - used : 0, "%s%s",
                             step ? " -> " : "", is_named ? weft_dag_title(dag, at, &room) : "...");
    }
    return used + 1;
}

static int report_cycle(const weft_dag *dag, const struct sort *sort) {
    uint32_t length;
    weft_node first = find_cycle(dag, sort->waiting, sort->order, &length);
    size_t size = write_cycle(dag, first, sort->order, length, NULL, 0);
    char *path = weft_os_alloc(size);
    if (!path)
        return weft_fail_stock(WEFT_ECYCLE);
    write_cycle(dag, first, sort->order, length, path, size);
    const weft_error *error =
        weft_error_make(NULL, WEFT_ECYCLE, "graph '%s' has a cycle: %s", dag->name, path);
    weft_os_free(path, size);
    return weft_rethrow(weft_error_or_stock(error, WEFT_ECYCLE));
}

/* With a NULL `has_cycle`, a cycle is a failure. */
static int check(weft_dag *dag, bool *has_cycle) {
    int code = weft_dag_check_handle(dag);
    if (code != 0 || !dag->has_forward_edges || !dag->has_backward_edges ||
        weft_load(&dag->checked_edges, RELAXED) == dag->edge_room.used)
        return code;
    struct sort sort;
    code = sort_freely(dag, &sort);
    if (code != 0)
        return code;
    if (sort.ready == weft_dag_count(dag))
        weft_store(&dag->checked_edges, (uint32_t)dag->edge_room.used, RELAXED);
    else if (has_cycle)
        *has_cycle = true;
    else
        code = report_cycle(dag, &sort);
    free_column(dag, sort.waiting);
    free_column(dag, sort.order);
    return code;
}

int weft_dag_check(weft_dag *dag) {
    return check(dag, NULL);
}

int weft_dag_has_cycle(weft_dag *dag, bool *has_cycle) {
    if (!has_cycle)
        return weft_fail_null("has_cycle");
    *has_cycle = false;
    return check(dag, has_cycle);
}

/* ---- Queries ---- */

int weft_dag_order(weft_dag *dag, weft_node *order) {
    int code = weft_dag_check(dag);
    if (code != 0 || weft_dag_count(dag) == 0)
        return code;
    if (!order)
        return weft_fail_null("order");
    if (!dag->has_backward_edges && !dag->lowest_priority) {
        for (weft_node node = 0; node < weft_dag_count(dag); node++)
            order[node] = node;
        return 0;
    }
    weft_pool *pool = dag->pool;
    code = dag->lowest_priority ? weft_pool_resolve(&pool) : 0;
    if (code != 0)
        return code;
    size_t heap_size = weft_dag_count(dag) * sizeof(struct weft_heap_node);
    struct sort sort = {.dag = dag,
                        .waiting = alloc_column(dag),
                        .order = order,
                        .heap_nodes = weft_os_alloc(heap_size),
                        .usual = dag->lowest_priority ? pool->config.default_priority : 0};
    if (sort.waiting && sort.heap_nodes)
        sort_nodes(&sort);
    else
        code = weft_fail_stock(WEFT_ENOMEM);
    free_column(dag, sort.waiting);
    weft_os_free(sort.heap_nodes, heap_size);
    return code;
}

int weft_dag_each_edge(weft_dag *dag, weft_edge_fn fn, void *arg) {
    int code = fn ? weft_dag_check_handle(dag) : weft_fail_null("fn");
    if (code != 0 || dag->edge_room.used == 0)
        return code;
    uint32_t count = weft_dag_count(dag);
    weft_node *last_seen_on = alloc_column(dag);
    if (!last_seen_on)
        return weft_fail_stock(WEFT_ENOMEM);
    memset(last_seen_on, 0xff, count * sizeof *last_seen_on); /* WEFT_NO_NODE */
    for (weft_node on = 0; on < count && code == 0; on++)
        WEFT_EACH_DEPENDENT (node, dag, on) {
            if (code == 0 && last_seen_on[node] != on)
                code = fn(node, on, arg);
            last_seen_on[node] = on;
        }
    free_column(dag, last_seen_on);
    return code ? weft_last_error_set(weft_last_error_claim_all(code)) : 0;
}
