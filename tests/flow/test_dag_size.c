/* Graphs of a million nodes on small stacks, and graphs without memory. */
#include "flow/dags.h"

#include <errno.h>
#include <stdlib.h>

enum { SIZE = UNDER_SANITIZER ? 50000 : 1000000 };
enum { CHAIN, REVERSED_CHAIN, FAN_OUT, FAN_IN, SHAPES };

static weft_pool *pool;
static weft_dag *dag;
static int shape, first_code;

/* Plain, so that only the graph orders it. A node's place counts from the first to run. */
static unsigned char runs[SIZE];

static int visit(void *arg) {
    size_t place = (size_t)arg;
    runs[place]++;
    if (place == 0)
        return first_code;
    if (shape != FAN_IN)
        REQUIRE_EQ(runs[shape == FAN_OUT ? 0 : place - 1], 1);
    else if (place == SIZE - 1)
        REQUIRE(memchr(runs, 0, SIZE) == NULL);
    return 0;
}

static weft_node node_at(weft_node place) {
    return shape == REVERSED_CHAIN ? SIZE - 1 - place : place;
}

static void build(weft_dag_policy on_failure) {
    dag = DAG(pool, .on_failure = on_failure);
    for (weft_node node = 0; node < SIZE; node++)
        add_node(dag, NULL, visit, (void *)(size_t)node_at(node));
    for (weft_node place = 1; place < SIZE; place++)
        REQUIRE_OK(weft_dag_depend(dag, node_at(shape == FAN_IN ? SIZE - 1 : place),
                                   node_at(shape == FAN_OUT ? 0 : place - 1)));
}

static void on_small_stacks(weft_fn fn, void *arg) {
    pool = POOL(.max_workers = 2, .stack_size = (size_t)(UNDER_SANITIZER ? 1024 : 64) << 10);
    REQUIRE_OK(weft_submit(pool, fn, arg));
    REQUIRE_OK(weft_pool_wait(pool));
    destroy_both(dag, pool);
}

static int build_check_and_run(void *unused) {
    static weft_node order[SIZE];
    build(0);
    REQUIRE_OK(weft_dag_check(dag));
    REQUIRE_OK(weft_dag_order(dag, order));
    for (weft_node place = 0; place < SIZE; place++)
        REQUIRE_EQ(order[place], node_at(place));
    for (int round = 0; round < 2; round++) {
        memset(runs, 0, SIZE);
        REQUIRE_OK(round ? RUN(dag, TARGETS(node_at(SIZE - 1))) : weft_dag_run(dag));
        size_t count = 0;
        for (size_t place = 0; place < SIZE; place++)
            count += runs[place] == 1;
        weft_dag_stats stats = dag_stats_of(dag);
        REQUIRE_EQ(count, round && shape == FAN_OUT ? 2 : SIZE);
        REQUIRE_EQ(stats.by_state[WEFT_NODE_COMPLETED], count);
        REQUIRE_EQ(stats.critical_nodes, shape < FAN_OUT ? SIZE : 2);
    }
    return do_nothing(unused);
}

START_TEST(a_million_nodes_are_built_checked_and_run) {
    shape = _i;
    on_small_stacks(build_check_and_run, NULL);
}
END_TEST

static int fail_at_the_start(void *continues) {
    first_code = TASK_FAILURE;
    build(continues ? WEFT_DAG_CONTINUE : WEFT_DAG_FAIL_FAST);
    REQUIRE_EQ(weft_dag_run(dag), TASK_FAILURE);
    weft_dag_stats stats = dag_stats_of(dag);
    size_t left_out = stats.by_state[continues ? WEFT_NODE_SKIPPED : WEFT_NODE_CANCELED];
    REQUIRE_EQ(stats.failed_node, node_at(0));
    REQUIRE_EQ(left_out + stats.by_state[WEFT_NODE_COMPLETED], SIZE - 1);
    REQUIRE_EQ(runs[SIZE - 1], 0);
    if (shape != FAN_IN || continues)
        REQUIRE_EQ(left_out, shape == FAN_IN ? 1 : SIZE - 1);
    return 0;
}

START_TEST(a_million_nodes_are_skipped_or_canceled) {
    shape = _i % SHAPES;
    on_small_stacks(fail_at_the_start, _i / SHAPES ? &shape : NULL);
}
END_TEST

static int close_the_chain(void *unused) {
    build(0);
    REQUIRE_OK(weft_dag_depend(dag, node_at(0), node_at(SIZE - 1)));
    REQUIRE_ERROR(weft_dag_run(dag), WEFT_ECYCLE, " -> #1 -> ");
    REQUIRE(strlen(weft_error_message(weft_last_error())) < 1000);
    REQUIRE_EQ(dag_stats_of(dag).by_state[WEFT_NODE_PENDING], SIZE);
    return do_nothing(unused);
}

START_TEST(a_cycle_of_a_million_nodes_has_a_short_message) {
    shape = _i;
    on_small_stacks(close_the_chain, NULL);
}
END_TEST

/* 2^200 paths lead from the first node to the last. */
START_TEST(a_skip_or_a_target_visits_each_node_once) {
    dag = DAG(NULL, .on_failure = WEFT_DAG_CONTINUE);
    weft_node top = add_node(dag, NULL, fail_plainly, NULL);
    for (int i = 0; i < 200; i++) {
        weft_node left = NODE(dag, NULL, never_runs, NULL, AFTER(top));
        weft_node right = NODE(dag, NULL, never_runs, NULL, AFTER(top));
        top = NODE(dag, NULL, never_runs, NULL, AFTER(left, right));
    }
    REQUIRE_EQ(RUN(dag, TARGETS(top)), TASK_FAILURE);
    ck_assert_uint_eq(dag_stats_of(dag).by_state[WEFT_NODE_SKIPPED], 600);
    destroy_both(dag, NULL);
}
END_TEST

/* ---- Without memory ---- */

static int count_edge(weft_node node, weft_node on, void *count) {
    REQUIRE(on < node);
    return count_run(count);
}

static unsigned count_edges(void) {
    atomic_uint count = 0;
    REQUIRE_OK(weft_dag_each_edge(dag, count_edge, &count));
    return count;
}

/* Makes the call with room for no allocation, then one, and so on, until it gives `code`. */
#define WITH_EVER_MORE_MEMORY(call, code, unchanged)                                               \
    for (size_t room = 0;; room++) {                                                               \
        fail_allocations_after(room);                                                              \
        int result = call;                                                                         \
        allow_allocations();                                                                       \
        if (result == (code))                                                                      \
            break;                                                                                 \
        REQUIRE_EQ(result, WEFT_ENOMEM);                                                           \
        REQUIRE_EQ(weft_error_code(weft_last_error()), WEFT_ENOMEM);                               \
        REQUIRE(unchanged);                                                                        \
    }

START_TEST(a_change_or_a_query_without_memory_changes_nothing) {
    enum { COUNT = 150 };
    static const char name[] = "a name that is long enough to fill the room for names soon";
    atomic_uint total = 0;
    weft_node node, order[COUNT];
    size_t length;
    use_test_allocator();
    pool = POOL(.max_workers = 1);
    weft_dag_config config = {.name = name, .measure = true};
    WITH_EVER_MORE_MEMORY(weft_dag_create(&dag, pool, &config), 0, dag == NULL);
    WITH_EVER_MORE_MEMORY(weft_dag_add(dag, &node, name, count_run, &total), 0,
                          node == WEFT_NO_NODE && weft_dag_size(dag) == 0);
    for (weft_node next = 1; next < COUNT; next++) {
        weft_node_config options = {AFTER(0, 0, next / 2), .timeout = next % 2 * AN_HOUR};
        unsigned edges = count_edges();
        WITH_EVER_MORE_MEMORY(weft_dag_add_with(dag, &node, name, count_run, &total, &options), 0,
                              node == WEFT_NO_NODE && weft_dag_size(dag) == next &&
                                  count_edges() == edges);
        edges = count_edges();
        WITH_EVER_MORE_MEMORY(weft_dag_depend(dag, next, next - 1), 0, count_edges() == edges);
    }
    WITH_EVER_MORE_MEMORY(weft_dag_check(dag), 0, true);
    WITH_EVER_MORE_MEMORY(weft_dag_order(dag, order), 0, true);
    REQUIRE_OK(weft_dag_run(dag));
    ck_assert_uint_eq(total, COUNT);
    WITH_EVER_MORE_MEMORY(weft_dag_get_stats(dag, &(weft_dag_stats){0}), 0, true);
    WITH_EVER_MORE_MEMORY(weft_dag_critical_path(dag, order, COUNT, &length), 0, true);
    ck_assert_uint_eq(length, COUNT);
    ck_assert_str_eq(info_of(dag, COUNT - 1).name, name);

    bool has_cycle = false;
    REQUIRE_OK(weft_dag_depend(dag, 0, 1));
    WITH_EVER_MORE_MEMORY(weft_dag_has_cycle(dag, &has_cycle), 0, true);
    WITH_EVER_MORE_MEMORY(weft_dag_check(dag), WEFT_ECYCLE, true);
    ck_assert(has_cycle);
    ck_assert_uint_gt(allocations_refused(), 10);
    destroy_both(dag, pool);
    weft_clear_error();
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

static atomic_int live_results;

static void drop_result(void *value) {
    live_results--;
    free(value);
}

static int set_result(void *unused) {
    (void)unused;
    live_results++;
    return weft_dag_set_result("a type whose name needs memory of its own", malloc(1), drop_result);
}

static int set_result_instead(const weft_error *failure, void *unused) {
    REQUIRE(failure != NULL);
    return set_result(unused);
}

static void build_one_of_each(struct flaky *flaky) {
    dag = DAG(pool, .measure = true, .retry.delay = 1);
    add_node(dag, "plain", set_result, NULL);
    NODE(dag, "timed", set_result, NULL, AFTER(0), .timeout = AN_HOUR, .priority = 1);
    NODE(dag, "blocking", set_result, NULL, AFTER(0), .blocking = true);
    NODE(dag, "retried", fail_at_first, flaky, AFTER(0), .on_failure = WEFT_DAG_RETRY);
    NODE(dag, "replaced", fail_plainly, NULL, AFTER(1), .fallback = set_result_instead);
    NODE(dag, "last", set_result, NULL, AFTER(2, 3, 4));
    add_node(dag, "unwanted", never_runs, NULL);
}

START_TEST(a_run_without_memory_ends_cleanly_and_can_be_repeated) {
    use_test_allocator();
    for (size_t room = 0;; room++) {
        struct flaky flaky = {.failures = 1};
        pool = POOL(.max_workers = 2);
        build_one_of_each(&flaky);
        struct dag_run run = {_i, pool, dag, {TARGETS(5), .timeout = AN_HOUR}};
        size_t refused = allocations_refused();
        fail_allocations_after(room);
        int code = run_by(&run);
        allow_allocations();
        if (code == WEFT_ESYSTEM) /* a thread could not start */
            REQUIRE_EQ(weft_error_code(weft_error_cause(weft_last_error())), ENOMEM);
        else if (code != 0 && code != TASK_FAILURE) /* a node's own, if nothing could mend it */
            REQUIRE_EQ(code, WEFT_ENOMEM);
        weft_dag_stats stats = dag_stats_of(dag);
        REQUIRE_EQ(stats.by_state[WEFT_NODE_COMPLETED] == 6, code == 0);
        REQUIRE_EQ(stats.by_state[WEFT_NODE_READY] + stats.by_state[WEFT_NODE_RUNNING], 0);
        REQUIRE_OK(run_by(&run));
        REQUIRE_STATES(dag, "CCCCCC.");
        REQUIRE_EQ(live_results, 5);
        destroy_both(dag, pool);
        weft_clear_error();
        REQUIRE_EQ(live_results, 0);
        EVENTUALLY(live_blocks() == 0);
        if (allocations_refused() == refused)
            break;
    }
    ck_assert_uint_gt(allocations_refused(), 5);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("graph sizes", a_skip_or_a_target_visits_each_node_once,
                         a_change_or_a_query_without_memory_changes_nothing);
    suite_add_loop(suite, a_million_nodes_are_built_checked_and_run, SHAPES);
    suite_add_loop(suite, a_million_nodes_are_skipped_or_canceled, 2 * SHAPES);
    suite_add_loop(suite, a_cycle_of_a_million_nodes_has_a_short_message, FAN_OUT);
    suite_add_loop(suite, a_run_without_memory_ends_cleanly_and_can_be_repeated, WAYS);
    return suite;
}
