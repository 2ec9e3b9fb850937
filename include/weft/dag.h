/* A dependency graph runs each node once its dependencies have completed, with independent nodes in
 * parallel. A run equals
 *
 *     for (each node, in a topological order)
 *         if ((code = node.fn(node.arg)) != 0)
 *             return code;
 *
 * For example:
 *
 *     weft_dag *dag;
 *     weft_node compile, link;
 *     int code = weft_dag_create(&dag, NULL, NULL);
 *     if (code == 0 && (code = weft_dag_add(dag, &compile, "main.o", run_cc, job)) == 0 &&
 *         (code = weft_dag_add(dag, &link, "main", run_ld, job)) == 0 &&
 *         (code = weft_dag_depend(dag, link, compile)) == 0)
 *         code = weft_dag_run(dag);
 *     weft_dag_destroy(dag);
 *
 * One thread at a time builds a graph, and no other uses it meanwhile. During a run any thread may
 * query or cancel it, but a change or another run is WEFT_EINVAL. So is a NULL graph or an unknown
 * node. In the child of a fork(), an inherited graph gives WEFT_EFORKED.
 *
 * <weft/dag_inspect.h> has the queries. */
#ifndef WEFT_DAG_H
#define WEFT_DAG_H

#include <weft/future.h>

WEFT_BEGIN_DECLS

typedef struct weft_dag weft_dag;

/* Nodes are numbered from 0, as they are added. */
typedef uint32_t weft_node;
#define WEFT_NO_NODE UINT32_MAX

/* The most nodes that a graph can have, and the most edges. */
#define WEFT_DAG_MAX_SIZE ((uint32_t)1 << 30)

typedef enum {
    WEFT_NODE_PENDING, /* waits for its dependencies, or is not part of the run */
    WEFT_NODE_READY,   /* waits for a thread, or for the delay before a retry */
    WEFT_NODE_RUNNING,
    WEFT_NODE_COMPLETED,
    WEFT_NODE_FAILED,
    WEFT_NODE_CANCELED, /* the run stopped before it started, or it passed that stop on */
    WEFT_NODE_SKIPPED   /* the run went on after an ancestor had failed */
} weft_node_state;
#define WEFT_NODE_STATES 7

/* What follows a node's failure. Either of the first two can be combined with the last two, which
 * are tried first, in this order. */
typedef unsigned weft_dag_policy;
enum {
    WEFT_DAG_FAIL_FAST = 1, /* cancels the rest of the run, the running nodes too (weft_check) */
    WEFT_DAG_CONTINUE = 2,  /* skips its descendants, and runs everything else */
    WEFT_DAG_RETRY = 4,     /* runs it again, and holds no worker meanwhile */
    WEFT_DAG_FALLBACK = 8   /* runs its fallback, if it has one, whose success completes it */
};

/* Called on the thread that makes the change, under no lock, for every change within a run, which
 * begins with all nodes pending. Calls for one node come in order and one at a time, and its last
 * has returned before a dependent is ready. Calls for different nodes may overlap. */
typedef void (*weft_node_state_fn)(weft_node node, weft_node_state from, weft_node_state to,
                                   void *arg);

typedef struct {
    const char *name;           /* "graph"; labels the failures of nodes that have none */
    weft_dag_policy on_failure; /* WEFT_DAG_FAIL_FAST | WEFT_DAG_FALLBACK */
    /* For WEFT_DAG_RETRY. The defaults differ from a task's: 3 attempts in all, 1 s apart. */
    weft_retry retry;
    weft_node_state_fn on_state;
    void *on_state_arg;
    bool measure; /* time each node, which costs about 50 ns; see weft_dag_stats */
} weft_dag_config;

WEFT_API int weft_dag_create_sized(weft_dag **dag, weft_pool *pool, const weft_dag_config *config,
                                   size_t size);

/* A NULL pool is looked up by each run. A graph may outlive its pool: runs then get WEFT_ECLOSED.
 * On failure `*dag` is NULL. */
WEFT_MUST_CHECK static inline int weft_dag_create(weft_dag **dag, weft_pool *pool,
                                                  const weft_dag_config *config) {
    return weft_dag_create_sized(dag, pool, config, sizeof *config);
}

/* Waits for a run that has been started, and frees the graph and its results. Called from one of
 * its own nodes or callbacks it returns at once, and the graph is freed as the run ends. Leaves the
 * last error alone. */
WEFT_API void weft_dag_destroy(weft_dag *dag);

/* ---- Building, in any order. A call that fails changes nothing. ---- */

/* `node` and `name` may be NULL. The name is copied, and need not be unique. On failure `*node` is
 * WEFT_NO_NODE. */
WEFT_API int weft_dag_add(weft_dag *dag, weft_node *node, const char *name, weft_fn fn, void *arg);

/* Runs in the node's place, with its argument and a timeout of its own. `failure` is borrowed. */
typedef int (*weft_fallback_fn)(const weft_error *failure, void *arg);

typedef struct {
    const weft_node *dependencies; /* the array is not kept */
    size_t dependency_count;
    /* The graph's. Without WEFT_DAG_FAIL_FAST or WEFT_DAG_CONTINUE, it has the graph's choice of
     * those. WEFT_DAG_FALLBACK here needs a `fallback`. */
    weft_dag_policy on_failure;
    weft_retry retry; /* the graph's, if all zero; else with the same defaults as that has */
    weft_fallback_fn fallback;
    /* The run's, which is the calling task's or the pool's default. Among the graph's ready nodes,
     * a higher one starts first. A level that the pool lacks makes the run WEFT_EINVAL. */
    weft_priority priority;
    /* None. Otherwise an attempt is canceled with WEFT_ETIMEDOUT this long after it starts. */
    weft_duration timeout;
    bool blocking; /* it mostly waits; see <weft/blocking.h> */
} weft_node_config;

WEFT_API int weft_dag_add_with_sized(weft_dag *dag, weft_node *node, const char *name, weft_fn fn,
                                     void *arg, const weft_node_config *config, size_t size);

static inline int weft_dag_add_with(weft_dag *dag, weft_node *node, const char *name, weft_fn fn,
                                    void *arg, const weft_node_config *config) {
    return weft_dag_add_with_sized(dag, node, name, fn, arg, config, sizeof *config);
}

/* Has `node` wait for `on`. A repeated edge is harmless. A cycle, even of one node, is found when
 * the graph is checked or run. */
WEFT_API int weft_dag_depend(weft_dag *dag, weft_node node, weft_node on);

/* 0, or WEFT_ECYCLE with the path of one cycle in the message: "a -> b -> a", where each depends on
 * the next. A node with no name is "#" and its number. Past 64 nodes, the middle is left out. */
WEFT_API int weft_dag_check(weft_dag *dag);

/* ---- Running. A graph can run any number of times; each run begins by forgetting the last. ----
 */

/* Checks the graph, runs every node, and returns once none is running, whatever has happened. The
 * caller starts on it at once, however busy the pool is, and free workers join in, up to
 * max_workers threads in all. As with weft_blocking, a thread that has waited resumes at once, so
 * that can be passed briefly; only `max_running` is strict. Nodes have the caller's context,
 * floating-point mode and cancellation, and their own names (weft_task_name). They may run loops
 * and other graphs.
 *
 * Returns 0 if every node completed, however late. Else it returns the first failure: the node's
 * own error object, and never a cancellation that it caused. weft_failure_at has that and the later
 * ones, each with the node's name as its label and the node as its index. A node that is retried
 * reports its last failure; one whose fallback fails too reports both. If no node failed, the
 * result is the reason for the stop. */
WEFT_API int weft_dag_run(weft_dag *dag);

typedef struct {
    /* Every node. Otherwise these and their ancestors; the rest stay pending. */
    const weft_node *targets;
    size_t target_count;
    /* The pool's max_workers, and WEFT_BLOCKING_LIMIT blocking nodes besides. Otherwise this many
     * in all. With 1, nodes start in the order that weft_dag_order gives, but for retries, and for
     * a node with no priority in a run that does not have the pool's default one. */
    unsigned max_running;
    weft_token *token;
    weft_duration timeout; /* none; for the whole run */
} weft_dag_run_config;

WEFT_API int weft_dag_run_with_sized(weft_dag *dag, const weft_dag_run_config *config, size_t size);

static inline int weft_dag_run_with(weft_dag *dag, const weft_dag_run_config *config) {
    return weft_dag_run_with_sized(dag, config, sizeof *config);
}

WEFT_API int weft_dag_start_sized(weft_dag *dag, weft_future **future,
                                  const weft_dag_run_config *config, size_t size);

/* Checks the graph, and submits the run as a task, which inherits nothing from the caller. Unless
 * `future` is NULL, it gets a handle that the caller releases. That fails as weft_dag_run
 * does, its result is NULL, and canceling it cancels the run. The run is over, and the graph may be
 * changed, once it is ready. If the pool refuses the task, the run ends with its nodes canceled. */
WEFT_MUST_CHECK static inline int weft_dag_start(weft_dag *dag, weft_future **future,
                                                 const weft_dag_run_config *config) {
    return weft_dag_start_sized(dag, future, config, sizeof *config);
}

/* Waits for the latest run as weft_future_wait does, and returns as weft_dag_run does, each time
 * that it is asked. WEFT_EINVAL unless weft_dag_start began that run. */
WEFT_API int weft_dag_wait(weft_dag *dag);
WEFT_API int weft_dag_wait_for(weft_dag *dag, weft_duration timeout);

/* Stops the run that is under way, if there is one: no more nodes start, and the running ones are
 * signalled (weft_check). Does not wait. */
WEFT_API void weft_dag_cancel(weft_dag *dag);

/* ---- Results. Each lasts until the graph next runs or is destroyed. ---- */

/* Gives the calling node this result, in place of any that it has set. `type` is a tag of your
 * choice, which is copied. `destroy` may be NULL; it is called once for a value that is not NULL,
 * and at once if the attempt or this call fails. WEFT_EINVAL outside a node. A node's loops and
 * jobs may call it too, but not two at the same time. */
WEFT_API int weft_dag_set_result(const char *type, void *value, weft_destroy_fn destroy);

/* Lends a node's result. WEFT_EINVAL, with `*value` NULL, if the node has not completed, has set no
 * result, or has set one of another type. */
WEFT_API WEFT_MUST_CHECK int weft_dag_get_result(weft_dag *dag, weft_node node, const char *type,
                                                 void **value);

/* The innermost node that the caller is part of, or WEFT_NO_NODE. Unless `dag` is NULL, it gets
 * that node's graph, or NULL. */
WEFT_API weft_node weft_dag_current(weft_dag **dag);

WEFT_END_DECLS

#endif
