/* A graph's state. Nodes and edges are flat arrays, and what most nodes lack is kept in columns
 * beside them, which exist only once some node needs them. See dag.md. */
#ifndef WEFT_FLOW_DAG_H
#define WEFT_FLOW_DAG_H

#include "sched/pool.h"

#include <weft/dag_inspect.h>

#define WEFT_NO_EDGE UINT32_MAX

struct weft_dag_node {
    weft_fn fn;
    void *arg;
    uint32_t newest_edge; /* to its dependents */
    uint32_t dependency_count;
    /* In a run: the dependencies that have yet to end; and once it is ready, its link in a queue.
     */
    weft_atomic_u32 waiting;
    weft_atomic_u32 state;
};

struct weft_dag_edge {
    weft_node dependent;
    uint32_t older;
};

/* With the graph's defaults filled in. */
struct weft_dag_options {
    weft_dag_policy on_failure;
    weft_retry retry;
    weft_fallback_fn fallback;
    weft_priority priority;
    weft_duration timeout;
    bool blocking;
};

struct weft_dag_label {
    size_t name_end; /* 0, or one past the name's offset in the text */
    struct weft_dag_options *options;
};

/* What a node that has failed, or has set a result, leaves behind. */
struct weft_dag_outcome {
    const weft_error *error;
    unsigned failures; /* of attempts */
    bool used_fallback;
    struct weft_dag_result *result;
    weft_retry retry;         /* its `delay` is the next one's */
    struct weft_dag_run *run; /* these two are for the task that waits out a delay */
    weft_node node;
};

struct weft_dag_timing {
    weft_duration started, run_time;
};

/* One of a graph's arrays. */
struct weft_dag_room {
    size_t used, capacity;
};

struct weft_dag {
    /* Constant during a run. */
    struct weft_dag_node *nodes;
    struct weft_dag_edge *edges;
    struct weft_dag_label *labels; /* a column; nodes past its end have no name or options */
    char *text;
    struct weft_dag_room node_room, edge_room, label_room, text_room;
    bool has_forward_edges, has_backward_edges; /* by number; it takes both to make a cycle */
    bool has_blocking_nodes;
    weft_priority lowest_priority; /* 0 if no node has one */

    weft_pool *pool; /* may be NULL */
    struct weft_station *anchor;
    unsigned generation;
    weft_dag_config config;
    struct weft_dag_options usual; /* of a node that has none */

    bool may_retry; /* some node */

    weft_atomic_u32 checked_edges; /* so many are known to make no cycle */
    weft_atomic_u32 is_running;    /* written under the lock */

    /* The latest run's. Replaced under the lock, which its own nodes need not take to read. */
    uint64_t runs;   /* how many have begun */
    size_t run_size; /* of the columns */
    WEFT_ATOMIC(struct weft_dag_outcome **) outcomes;
    struct weft_dag_timing *timings;
    weft_instant began, ended;
    unsigned threads;
    weft_node failed_node;
    bool is_canceled;
    weft_group *group;   /* while it is being led */
    weft_future *future; /* if it was started */

    struct weft_lock lock;
    weft_atomic_u32 references; /* the handle's, and a run's */
    size_t size;
    char name[];
};

#define WEFT_EACH_DEPENDENT(name, dag, node)                                                       \
    for (uint32_t name##_edge = (dag)->nodes[node].newest_edge, name;                              \
         name##_edge != WEFT_NO_EDGE && ((name) = (dag)->edges[name##_edge].dependent, true);      \
         name##_edge = (dag)->edges[name##_edge].older)

static inline uint32_t weft_dag_count(const weft_dag *dag) {
    return (uint32_t)dag->node_room.used;
}

static inline const char *weft_dag_node_name(const weft_dag *dag, weft_node node) {
    size_t end = node < dag->label_room.used ? dag->labels[node].name_end : 0;
    return end ? dag->text + end - 1 : NULL;
}

static inline const struct weft_dag_options *weft_dag_options_of(const weft_dag *dag,
                                                                 weft_node node) {
    const struct weft_dag_options *own =
        node < dag->label_room.used ? dag->labels[node].options : NULL;
    return own ? own : &dag->usual;
}

/* Orders ready nodes. `usual` is the priority of those that have none. */
static inline uint64_t weft_dag_rank(const weft_dag *dag, weft_node node, weft_priority usual) {
    weft_priority priority = weft_dag_options_of(dag, node)->priority;
    return (uint64_t)(priority ? priority : usual) << 32 | node;
}

static inline bool weft_node_has_ended(weft_node_state state) {
    return state >= WEFT_NODE_COMPLETED;
}

/* ---- dag.c ---- */

int weft_dag_refuse(const weft_dag *dag);

/* Begins a public call. */
static inline int weft_dag_check_handle(const weft_dag *dag) {
    return WEFT_LIKELY(dag && dag->generation == weft_process_generation) ? 0
                                                                          : weft_dag_refuse(dag);
}

/* Fails unless the graph has this node. */
int weft_dag_check_node(const weft_dag *dag, weft_node node, const char *argument);

/* Room for a node's title, which is its name or else its number. */
struct weft_dag_title {
    char number[12];
};

const char *weft_dag_title(const weft_dag *dag, weft_node node, struct weft_dag_title *room);

static inline void weft_dag_keep(weft_dag *dag) {
    weft_fetch_add(&dag->references, 1, RELAXED);
}

/* Under no lock. Leaves the last error alone. */
void weft_dag_let_go(weft_dag *dag);

/* ---- dag_order.c ---- */

/* Some topological order, to be freed by weft_dag_free_order. */
struct weft_dag_order {
    weft_node *nodes; /* NULL if that is the order of their numbers */
    uint32_t count;   /* less than the graph's if it has a cycle */
};

/* Fails only with WEFT_ENOMEM. */
int weft_dag_sort(const weft_dag *dag, struct weft_dag_order *order);
void weft_dag_free_order(const weft_dag *dag, struct weft_dag_order order);

static inline weft_node weft_dag_order_at(struct weft_dag_order order, uint32_t position) {
    return order.nodes ? order.nodes[position] : position;
}

/* ---- dag_outcome.c ---- */

/* NULL if it has none. The caller is running the node, or has seen it end. */
static inline struct weft_dag_outcome *weft_dag_find_outcome(weft_dag *dag, weft_node node) {
    struct weft_dag_outcome **outcomes = weft_load(&dag->outcomes, ACQUIRE);
    return outcomes ? outcomes[node] : NULL;
}

/* By the thread that is running the node. NULL if out of memory. */
struct weft_dag_outcome *weft_dag_make_outcome(weft_dag *dag, weft_node node);

const char *weft_dag_result_type(const struct weft_dag_outcome *outcome);

/* For a node that has just succeeded: forgets the error of an earlier attempt. */
void weft_dag_forgive(weft_dag *dag, weft_node node);

/* All that a run has left in its graph. */
struct weft_dag_record {
    size_t size;
    struct weft_dag_outcome **outcomes;
    struct weft_dag_timing *timings;
    weft_future *future;
};

/* With the lock held: gives the old record, and begins a new one with these timings. */
struct weft_dag_record weft_dag_replace_record(weft_dag *dag, struct weft_dag_timing *timings);

/* Each calls destructors, so no lock may be held, and leaves the last error alone. */
void weft_dag_drop_result(struct weft_dag_outcome *outcome);
void weft_dag_free_record(struct weft_dag_record record);

/* What a scope holds of the node that it is part of. */
struct weft_dag_place {
    weft_dag *dag;
    weft_node node;
    const struct weft_dag_place *outer; /* the node that its run is part of, if any */
};

/* Whether the caller is part of one of the graph's nodes. */
static inline bool weft_dag_includes_caller(const weft_dag *dag) {
    const struct weft_scope *scope = weft_self()->scope;
    for (const struct weft_dag_place *place = scope ? scope->place : NULL; place;
         place = place->outer)
        if (place->dag == dag)
            return true;
    return false;
}

#endif
