/* Short ways to build, run and read a graph. Those that return no code abort on a failure. */
#ifndef WEFT_TESTS_FLOW_DAGS_H
#define WEFT_TESTS_FLOW_DAGS_H

#include "flow/fanouts.h"

#include <string.h>

#define AN_HOUR WEFT_MS(3600000)

#define DAG(pool, ...) dag_with(pool, &(weft_dag_config){__VA_ARGS__})
static inline weft_dag *dag_with(weft_pool *pool, const weft_dag_config *config) {
    weft_dag *dag;
    REQUIRE_OK(weft_dag_create(&dag, pool, config));
    return dag;
}

static inline weft_node add_node(weft_dag *dag, const char *name, weft_fn fn, void *arg) {
    weft_node node;
    REQUIRE_OK(weft_dag_add(dag, &node, name, fn, arg));
    return node;
}

#define NODE(dag, name, fn, arg, ...)                                                              \
    node_with(dag, name, fn, arg, &(weft_node_config){__VA_ARGS__})
static inline weft_node node_with(weft_dag *dag, const char *name, weft_fn fn, void *arg,
                                  const weft_node_config *config) {
    weft_node node;
    REQUIRE_OK(weft_dag_add_with(dag, &node, name, fn, arg, config));
    return node;
}

/* Fields for the configs of a node and of a run. */
#define NODES(...) ((const weft_node[]){__VA_ARGS__})
#define AFTER(...)                                                                                 \
    .dependencies = NODES(__VA_ARGS__), .dependency_count = COUNT_OF(NODES(__VA_ARGS__))
#define TARGETS(...) .targets = NODES(__VA_ARGS__), .target_count = COUNT_OF(NODES(__VA_ARGS__))

#define RUN(dag, ...) weft_dag_run_with(dag, &(weft_dag_run_config){__VA_ARGS__})

static inline int run_dag(void *dag) {
    return weft_dag_run(dag);
}

/* The ways to run a graph to its end. */
enum { BY_CALLER, BY_TASK, BY_START, WAYS };
struct dag_run {
    int way;
    weft_pool *pool;
    weft_dag *dag;
    weft_dag_run_config with;
};

static inline int run_here(void *arg) {
    struct dag_run *run = arg;
    return weft_dag_run_with(run->dag, &run->with);
}

static inline int run_in_future(void *run, void **result) {
    (void)result;
    return run_here(run);
}

#define DAG_RUN(way, pool, dag, ...) (&(struct dag_run){way, pool, dag, {__VA_ARGS__}})
#define RUN_BY(...) run_by(DAG_RUN(__VA_ARGS__))
static inline int run_by(void *arg) {
    struct dag_run *run = arg;
    if (run->way == BY_CALLER)
        return run_here(run);
    if (run->way == BY_START) {
        int code = weft_dag_start(run->dag, NULL, &run->with);
        return code ? code : weft_dag_wait(run->dag);
    }
    weft_future *future;
    int code = weft_future_submit(&future, run->pool, run_in_future, run);
    if (code == 0)
        code = weft_future_wait(future);
    weft_future_release(future);
    return code;
}

/* A NULL pool is the default one, whose live workers would make ThreadSanitizer slow to exit. */
static inline void destroy_both(weft_dag *dag, weft_pool *pool) {
    weft_dag_destroy(dag);
    if (!pool)
        REQUIRE_OK(weft_pool_default(&pool));
    REQUIRE_OK(weft_pool_destroy(pool));
}

static inline weft_node_info info_of(weft_dag *dag, weft_node node) {
    weft_node_info info;
    REQUIRE_OK(weft_dag_get_node(dag, node, &info));
    return info;
}

static inline weft_dag_stats dag_stats_of(weft_dag *dag) {
    weft_dag_stats stats;
    REQUIRE_OK(weft_dag_get_stats(dag, &stats));
    return stats;
}

/* '.' pending, 'r' ready, 'R' running, 'C' completed, 'F' failed, 'X' canceled, 'S' skipped. */
static inline char state_letter(weft_node_state state) {
    REQUIRE(state < WEFT_NODE_STATES);
    return ".rRCFXS"[state];
}

/* The nodes have these states, by their letters, and the statistics agree. */
#define REQUIRE_STATES(dag, letters) require_states(__FILE__, __LINE__, dag, letters)
static inline void require_states(const char *file, int line, weft_dag *dag, const char *wanted) {
    char actual[32] = {0};
    size_t counts[WEFT_NODE_STATES] = {0};
    REQUIRE(weft_dag_size(dag) < sizeof actual);
    for (weft_node node = 0; node < weft_dag_size(dag); node++) {
        weft_node_state state = info_of(dag, node).state;
        actual[node] = state_letter(state);
        counts[state]++;
    }
    if (strcmp(actual, wanted) != 0)
        require_failed(file, line, "the states are %s, and not %s", actual, wanted);
    weft_dag_stats stats = dag_stats_of(dag);
    for (int state = 0; state < WEFT_NODE_STATES; state++)
        require_equal(file, line, weft_node_state_name((weft_node_state)state),
                      (intmax_t)stats.by_state[state], (intmax_t)counts[state]);
}

/* A node that fails so many times, each with TASK_FAILURE plus the number of earlier attempts. */
struct flaky {
    unsigned failures, attempts;
};

static inline int fail_at_first(void *arg) {
    struct flaky *flaky = arg;
    unsigned attempt = flaky->attempts++;
    return attempt < flaky->failures ? weft_fail(TASK_FAILURE + (int)attempt, "flaky") : 0;
}

static inline int make_up_for_it(const weft_error *failure, void *unused) {
    REQUIRE(failure != NULL);
    return do_nothing(unused);
}

static inline int never_falls_back(const weft_error *failure, void *unused) {
    (void)failure;
    return never_runs(unused);
}

#endif
