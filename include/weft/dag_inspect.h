/* A graph's shape, and how its latest run has gone. Any thread may ask, during a run too, except
 * where a comment says otherwise. <weft/observe/dag.h> turns these into DOT and JSON. */
#ifndef WEFT_DAG_INSPECT_H
#define WEFT_DAG_INSPECT_H

#include <weft/dag.h>

WEFT_BEGIN_DECLS

/* ---- Shape ---- */

WEFT_API const char *weft_dag_name(const weft_dag *dag); /* NULL for a NULL graph */
WEFT_API size_t weft_dag_size(const weft_dag *dag);      /* its nodes; 0 for a NULL graph */

/* Fails only as any call on a graph can, or with WEFT_ENOMEM. */
WEFT_API WEFT_MUST_CHECK int weft_dag_has_cycle(weft_dag *dag, bool *has_cycle);

/* Fills `order`, which has room for every node, so that each comes after its dependencies. Where
 * there is a choice, the highest priority goes first, and then the lowest number. A node with no
 * priority counts as having the pool's default. Fails as weft_dag_check does. */
WEFT_API WEFT_MUST_CHECK int weft_dag_order(weft_dag *dag, weft_node *order);

typedef int (*weft_edge_fn)(weft_node node, weft_node on, void *arg);

/* Calls `fn` once for each distinct edge, in rising order of `on`. Stops at its first failure, and
 * returns that. */
WEFT_API int weft_dag_each_edge(weft_dag *dag, weft_edge_fn fn, void *arg);

/* ---- Nodes ---- */

/* "pending", "ready" and so on; "unknown" for any other value. */
WEFT_API const char *weft_node_state_name(weft_node_state state);

/* The pointers last until the graph next runs, changes or is destroyed. */
typedef struct {
    const char *name; /* NULL if it has none */
    weft_node_state state;
    weft_priority priority; /* as in its config */
    bool blocking;

    /* The rest are zero until it has completed, failed or been canceled. */
    unsigned attempts; /* not counting its fallback */
    bool used_fallback;
    const weft_error *error; /* of its last attempt, even if a fallback has made up for that */
    const char *result_type; /* NULL if it has no result */
    /* With `measure`: from the run's beginning to its first start; and in its functions. */
    weft_duration started, run_time;
} weft_node_info;

WEFT_API int weft_dag_get_node_sized(weft_dag *dag, weft_node node, weft_node_info *info,
                                     size_t size);

static inline int weft_dag_get_node(weft_dag *dag, weft_node node, weft_node_info *info) {
    return weft_dag_get_node_sized(dag, node, info, sizeof *info);
}

/* ---- The run. These take time in proportion to the graph's size. ---- */

typedef struct {
    size_t nodes;
    size_t by_state[WEFT_NODE_STATES]; /* not all read at the same instant during a run */
    weft_node failed_node;             /* whose error the run has returned, or WEFT_NO_NODE */
    bool is_running;
    bool is_measured;
    weft_duration wall_time; /* so far, during a run */
    unsigned threads;        /* that it may use: CPU ones, and its peak of blocking ones */
    size_t critical_nodes;   /* how many weft_dag_critical_path gives */

    /* Zero without `measure`. */
    weft_duration work_time;     /* of all the nodes */
    weft_duration critical_time; /* of those on the critical path */
    double efficiency;           /* work_time / (wall_time x threads) */
} weft_dag_stats;

WEFT_API int weft_dag_get_stats_sized(weft_dag *dag, weft_dag_stats *stats, size_t size);

static inline int weft_dag_get_stats(weft_dag *dag, weft_dag_stats *stats) {
    return weft_dag_get_stats_sized(dag, stats, sizeof *stats);
}

/* The chain of dependencies whose nodes took longest, among those that have run to an end; without
 * `measure`, the one with most nodes. Puts up to `capacity` of them in `path`, the earliest first,
 * and sets `*count` to how many there are. A graph that has a cycle has none. */
WEFT_API WEFT_MUST_CHECK int weft_dag_critical_path(weft_dag *dag, weft_node *path, size_t capacity,
                                                    size_t *count);

WEFT_END_DECLS

#endif
