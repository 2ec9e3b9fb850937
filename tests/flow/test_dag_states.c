/* Watching a run: states, their callback, and the statistics. */
#include "flow/dags.h"

#include <stdio.h>

static weft_pool *pool;
static weft_dag *dag;

START_TEST(states_have_names) {
    static const char *const names[WEFT_NODE_STATES + 1] = {
        "pending", "ready", "running", "completed", "failed", "canceled", "skipped", "unknown"};
    for (size_t state = 0; state < COUNT_OF(names); state++)
        ck_assert_str_eq(weft_node_state_name((weft_node_state)state), names[state]);
    ck_assert_str_eq(weft_node_state_name((weft_node_state)-1), "unknown");
}
END_TEST

/* The letters of the states that each node has entered. Plain, so only the graph orders them. */
enum { MAX_NODES = 300 };
static char histories[MAX_NODES][12];

static void note_change(weft_node node, weft_node_state from, weft_node_state to, void *arg) {
    REQUIRE(arg == histories);
    char *history = histories[node];
    size_t length = strlen(history);
    REQUIRE(length + 1 < sizeof histories[0]);
    REQUIRE_EQ(state_letter(from), length ? history[length - 1] : '.');
    REQUIRE_EQ(info_of(dag, node).state, to);
    history[length] = state_letter(to);
}

static void require_histories(const char *wanted) {
    char actual[128] = "";
    size_t length = 0;
    for (weft_node node = 0; node < weft_dag_size(dag); node++)
        length += (size_t)snprintf(actual + length, sizeof actual - length, "%s/", histories[node]);
    ck_assert_str_eq(actual, wanted);
    memset(histories, 0, sizeof histories);
}

START_TEST(the_callback_hears_each_change_of_each_run) {
    struct flaky flaky = {0};
    pool = POOL(.max_workers = 3);
    dag = DAG(pool, .on_failure = WEFT_DAG_CONTINUE | WEFT_DAG_FALLBACK, .retry.delay = 1,
              .on_state = note_change, .on_state_arg = histories);
    NODE(dag, NULL, fail_at_first, &flaky, .on_failure = WEFT_DAG_RETRY);
    NODE(dag, NULL, fail_plainly, NULL, AFTER(0), .fallback = make_up_for_it, .blocking = true);
    add_node(dag, NULL, fail_plainly, NULL);
    add_node(dag, NULL, fail_plainly, NULL);
    NODE(dag, NULL, never_runs, NULL, AFTER(1, 2, 3));
    add_node(dag, NULL, never_runs, NULL);
    for (int round = 0; round < 2; round++) {
        flaky = (struct flaky){.failures = 2};
        REQUIRE_EQ(RUN_BY(_i, pool, dag, TARGETS(4)), TASK_FAILURE);
        require_histories("rRrRrRC/rRC/rRF/rRF/S//");
    }
    destroy_both(dag, pool);
}
END_TEST

START_TEST(a_run_can_be_watched_and_the_callback_hears_its_cancellation) {
    struct latch started = {0};
    struct call call;
    dag = DAG(NULL, .on_state = note_change, .on_state_arg = histories, .measure = true);
    add_node(dag, NULL, do_nothing, NULL);
    add_node(dag, NULL, await_cancel, &started);
    NODE(dag, NULL, never_runs, NULL, AFTER(0));
    NODE(dag, NULL, never_runs, NULL, AFTER(1));
    weft_dag_stats before = dag_stats_of(dag);
    ck_assert(before.nodes == 4 && !before.is_running && before.wall_time == 0);
    ck_assert(before.failed_node == WEFT_NO_NODE && before.critical_nodes == 0);
    ck_assert(before.efficiency == 0);

    call_start(&call, run_by, DAG_RUN(_i, NULL, dag, .max_running = 1));
    latch_wait(&started, 1);
    REQUIRE_STATES(dag, "CRr.");
    weft_node_info running = info_of(dag, 1);
    ck_assert(running.attempts == 0 && running.started == 0 && running.run_time == 0);
    weft_dag_stats during = dag_stats_of(dag);
    ck_assert(during.is_running && during.threads == 1 && during.critical_nodes == 1);
    EVENTUALLY(dag_stats_of(dag).wall_time > during.wall_time);
    weft_dag_cancel(dag);
    ck_assert_int_eq(call_finish(&call), WEFT_ECANCELED);
    require_histories("rRC/rRX/rX/X/");

    weft_dag_stats after = dag_stats_of(dag);
    linger(1);
    ck_assert(!after.is_running && dag_stats_of(dag).wall_time == after.wall_time);
    destroy_both(dag, NULL);
}
END_TEST

static void note_after_dependencies(weft_node node, weft_node_state from, weft_node_state to,
                                    void *arg) {
    if (node > 0) {
        REQUIRE(strcmp(histories[node / 2], "rRC") == 0);
        REQUIRE(strcmp(histories[node / 3], "rRC") == 0);
    }
    if (to == WEFT_NODE_COMPLETED && node % 50 == 0)
        linger(1);
    note_change(node, from, to, arg);
}

static int query_until_raised(void *latch) {
    for (weft_node node = 0; latch_count(latch) == 0; node = (node + 1) % MAX_NODES) {
        weft_node_info info = info_of(dag, node);
        REQUIRE(info.attempts <= 1 && info.run_time >= 0);
        REQUIRE_EQ(dag_stats_of(dag).nodes, MAX_NODES);
        REQUIRE_OK(weft_dag_check(dag));
    }
    return 0;
}

START_TEST(a_nodes_last_callback_returns_before_its_dependents_first_while_others_ask) {
    struct latch done = {0};
    struct call asker;
    pool = POOL(.max_workers = 3);
    dag =
        DAG(pool, .on_state = note_after_dependencies, .on_state_arg = histories, .measure = true);
    add_node(dag, NULL, do_nothing, NULL);
    for (weft_node node = 1; node < MAX_NODES; node++)
        NODE(dag, NULL, do_nothing, NULL, AFTER(node / 2, node / 3), .blocking = node % 40 == 0);
    call_start(&asker, query_until_raised, &done);
    for (int round = 0; round < 5; round++) {
        memset(histories, 0, sizeof histories);
        REQUIRE_OK(RUN_BY(_i, pool, dag, 0));
        for (weft_node node = 0; node < MAX_NODES; node++)
            REQUIRE(strcmp(histories[node], "rRC") == 0);
    }
    latch_raise(&done);
    REQUIRE_OK(call_finish(&asker));
    destroy_both(dag, pool);
}
END_TEST

static void meet_and_cancel(weft_node node, weft_node_state from, weft_node_state to,
                            void *meeting) {
    (void)from;
    weft_fail(7, "a callback's own trouble with #%u", node);
    if (to == WEFT_NODE_FAILED) {
        attend(meeting);
        weft_dag_cancel(dag);
    }
}

START_TEST(callbacks_overlap_and_may_cancel_but_do_not_disturb_the_error) {
    pool = POOL(.max_workers = 2);
    dag = DAG(pool, .on_failure = WEFT_DAG_CONTINUE, .on_state = meet_and_cancel,
              .on_state_arg = &(struct meeting){.size = 2});
    for (int i = 0; i < 2; i++)
        NODE(dag, NULL, fail_plainly, NULL, .priority = WEFT_REALTIME);
    add_node(dag, NULL, never_runs, NULL);
    REQUIRE_ERROR(RUN_BY(_i, pool, dag, 0), TASK_FAILURE, TASK_MESSAGE);
    REQUIRE_STATES(dag, "FFX");
    destroy_both(dag, pool);
}
END_TEST

/* Outlasts all that the run has done before, however slow that was. */
static int take_longest(void *unused) {
    (void)unused;
    return weft_sleep(dag_stats_of(dag).wall_time + WEFT_MS(2));
}

static void require_path(const weft_node *wanted, size_t length) {
    weft_node path[8];
    size_t count = 0;
    memset(path, 0xff, sizeof path);
    REQUIRE_OK(weft_dag_critical_path(dag, path, 1, &count));
    ck_assert(count == length && path[0] == wanted[0] && path[1] == WEFT_NO_NODE);
    REQUIRE_OK(weft_dag_critical_path(dag, path, COUNT_OF(path), &count));
    ck_assert(memcmp(path, wanted, length * sizeof *path) == 0);
    ck_assert_uint_eq(dag_stats_of(dag).critical_nodes, length);
}

/* Node 0 leads to node 4 through 1 and 2, and through the slow 3. Node 5 is skipped. */
static void run_uneven_diamond(bool measure) {
    pool = POOL(.max_workers = 2);
    dag = DAG(pool, .on_failure = WEFT_DAG_CONTINUE, .measure = measure);
    add_node(dag, NULL, do_nothing, NULL);
    NODE(dag, NULL, do_nothing, NULL, AFTER(0));
    NODE(dag, NULL, do_nothing, NULL, AFTER(1));
    NODE(dag, NULL, take_longest, NULL, AFTER(0));
    NODE(dag, NULL, fail_plainly, NULL, AFTER(2, 3));
    NODE(dag, NULL, never_runs, NULL, AFTER(4));
    REQUIRE_EQ(RUN(dag, .max_running = 1), TASK_FAILURE);
}

START_TEST(unmeasured_the_critical_path_is_the_one_with_most_nodes) {
    run_uneven_diamond(false);
    require_path(NODES(0, 1, 2, 4), 4);
    weft_dag_stats stats = dag_stats_of(dag);
    ck_assert(!stats.is_measured && stats.wall_time >= WEFT_MS(2));
    ck_assert(stats.work_time == 0 && stats.critical_time == 0 && stats.efficiency == 0);
    ck_assert(info_of(dag, 3).run_time == 0 && info_of(dag, 3).started == 0);
    destroy_both(dag, pool);
}
END_TEST

START_TEST(measured_the_critical_path_is_the_slowest_and_the_times_add_up) {
    int64_t began = monotonic_now();
    run_uneven_diamond(true);
    int64_t elapsed = monotonic_now() - began;
    require_path(NODES(0, 3, 4), 3);
    weft_duration work = 0, critical = 0, ended = 0;
    for (weft_node node = 0; node < 5; node++) {
        weft_node_info info = info_of(dag, node);
        ck_assert_int_ge(info.started, ended);
        ended = info.started + info.run_time;
        work += info.run_time;
        critical += node == 1 || node == 2 ? 0 : info.run_time;
    }
    weft_dag_stats stats = dag_stats_of(dag);
    ck_assert(stats.is_measured && stats.work_time == work && stats.critical_time == critical);
    ck_assert(critical >= WEFT_MS(2) && ended <= stats.wall_time && stats.wall_time <= elapsed);
    ck_assert_double_eq_tol(stats.efficiency, (double)work / (double)stats.wall_time, 1e-9);

    REQUIRE_OK(RUN(dag, TARGETS(0)));
    stats = dag_stats_of(dag);
    ck_assert(stats.work_time == info_of(dag, 0).run_time && info_of(dag, 3).run_time == 0);
    ck_assert(stats.threads == 2 && stats.work_time <= stats.wall_time);
    ck_assert_double_eq_tol(stats.efficiency, (double)stats.work_time / (double)stats.wall_time / 2,
                            1e-9);
    destroy_both(dag, pool);
}
END_TEST

static int sleep_and_fail(void *unused) {
    REQUIRE_OK(weft_sleep(WEFT_MS(2)));
    return fail_plainly(unused);
}

static int sleep_instead(const weft_error *failure, void *unused) {
    return make_up_for_it(failure, unused) + weft_sleep(WEFT_MS(2));
}

START_TEST(a_nodes_time_covers_its_attempts_and_fallback_but_not_its_delays) {
    dag = DAG(NULL, .measure = true, .on_failure = WEFT_DAG_RETRY | WEFT_DAG_FALLBACK,
              .retry = {.delay = WEFT_MS(10), .factor = 1});
    NODE(dag, NULL, sleep_and_fail, NULL, .fallback = sleep_instead);
    REQUIRE_OK(weft_dag_run(dag));
    weft_node_info info = info_of(dag, 0);
    ck_assert_int_ge(info.run_time, WEFT_MS(8));
    ck_assert_int_le(info.started + info.run_time + WEFT_MS(20), dag_stats_of(dag).wall_time);
    destroy_both(dag, NULL);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("graph states", states_have_names,
                         unmeasured_the_critical_path_is_the_one_with_most_nodes,
                         measured_the_critical_path_is_the_slowest_and_the_times_add_up,
                         a_nodes_time_covers_its_attempts_and_fallback_but_not_its_delays);
    SUITE_ADD_LOOPS(suite, WAYS, the_callback_hears_each_change_of_each_run,
                    a_run_can_be_watched_and_the_callback_hears_its_cancellation,
                    a_nodes_last_callback_returns_before_its_dependents_first_while_others_ask,
                    callbacks_overlap_and_may_cancel_but_do_not_disturb_the_error);
    return suite;
}
