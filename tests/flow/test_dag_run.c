/* Running a graph: targets, starting and waiting, stopping, and its lifetime. */
#include "flow/dags.h"

static weft_pool *pool;
static weft_dag *dag;

START_TEST(targets_run_with_their_ancestors_and_each_run_forgets_the_last) {
    struct flaky flaky = {.failures = 1};
    dag = DAG(NULL, 0);
    add_node(dag, NULL, leave_mark, "a");
    NODE(dag, NULL, leave_mark, "b", AFTER(0));
    NODE(dag, NULL, leave_mark, "c", AFTER(0));
    NODE(dag, NULL, fail_at_first, &flaky, AFTER(1));
    NODE(dag, NULL, leave_mark, "e", AFTER(3, 2));
    NODE(dag, NULL, leave_mark, "f", AFTER(3));
    REQUIRE_EQ(RUN_BY(_i, NULL, dag, TARGETS(5)), TASK_FAILURE);
    REQUIRE_STATES(dag, "CC.F.X");
    REQUIRE_OK(RUN_BY(_i, NULL, dag, TARGETS(2)));
    REQUIRE_STATES(dag, "C.C...");
    ck_assert(info_of(dag, 3).error == NULL && info_of(dag, 3).attempts == 0);
    ck_assert_uint_eq(dag_stats_of(dag).failed_node, WEFT_NO_NODE);
    REQUIRE_OK(RUN_BY(_i, NULL, dag, TARGETS(2, 0, 1, 2), .max_running = 1));
    REQUIRE_STATES(dag, "CCC...");
    REQUIRE_OK(RUN_BY(_i, NULL, dag, .max_running = 1));
    REQUIRE_STATES(dag, "CCCCCC");
    ck_assert_str_eq(trail(), "abacabcabcef");
    destroy_both(dag, NULL);
}
END_TEST

START_TEST(a_skip_stays_among_the_targets_ancestors) {
    dag = DAG(NULL, .on_failure = WEFT_DAG_CONTINUE);
    add_node(dag, NULL, fail_plainly, NULL);
    NODE(dag, NULL, never_runs, NULL, AFTER(0));
    NODE(dag, NULL, never_runs, NULL, AFTER(0));
    NODE(dag, NULL, never_runs, NULL, AFTER(1));
    REQUIRE_EQ(RUN(dag, TARGETS(1)), TASK_FAILURE);
    REQUIRE_STATES(dag, "FS..");
    destroy_both(dag, NULL);
}
END_TEST

START_TEST(a_started_run_is_a_future_whose_answer_lasts) {
    struct gate gate = {0};
    const weft_error *error = NULL;
    weft_future *future;
    pool = POOL(.max_workers = 1);
    dag = DAG(pool, 0);
    add_node(dag, NULL, stop_at_gate, &gate);
    NODE(dag, "bad", fail_and_keep, (void *)&error, AFTER(0));
    REQUIRE_INVALID(weft_dag_wait(dag), "start");
    REQUIRE_OK(weft_dag_start(dag, &future, NULL));
    REQUIRE_EQ(weft_dag_wait_for(dag, 0), WEFT_EPENDING);
    REQUIRE_EQ(weft_dag_wait_for(dag, WEFT_MS(2)), WEFT_EPENDING);
    REQUIRE_INVALID(weft_dag_wait_for(dag, -1), "timeout");
    ck_assert(!weft_future_is_ready(future));
    open_gate(&gate);
    for (int i = 0; i < 4; i++) {
        weft_clear_error();
        REQUIRE_EQ(i == 0   ? weft_future_wait(future)
                   : i == 1 ? weft_dag_wait_for(dag, 0)
                            : weft_dag_wait(dag),
                   TASK_FAILURE);
        ck_assert_ptr_eq(weft_last_error(), error);
        ck_assert_uint_eq(weft_failure_count(), 1);
        ck_assert_str_eq(weft_failure_at(0)->label, "bad");
        ck_assert_uint_eq(weft_failure_at(0)->index, 1);
    }
    REQUIRE_OK(RUN(dag, TARGETS(0)));
    REQUIRE_INVALID(weft_dag_wait(dag), "start");
    destroy_both(dag, pool);
    REQUIRE_EQ(weft_future_wait(future), TASK_FAILURE);
    ck_assert_str_eq(weft_failure_at(0)->label, "bad");
    weft_future_release(future);
    weft_error_release(error);
}
END_TEST

START_TEST(a_graph_is_free_the_moment_that_its_future_is_ready) {
    pool = POOL(.max_workers = 3);
    for (int round = 0; round < SCALED(500); round++) {
        atomic_uint runs = 0;
        dag = DAG(pool, 0);
        for (int i = 0; i < 3; i++) {
            weft_future *future;
            void *result = &runs;
            NODE(dag, NULL, count_run, &runs, .blocking = i == 2);
            REQUIRE_OK(weft_dag_start(dag, &future, NULL));
            REQUIRE_OK(weft_future_get(future, &result));
            REQUIRE(result == NULL);
            weft_future_release(future);
        }
        weft_dag_destroy(dag);
        REQUIRE_EQ(runs, 6);
    }
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(a_start_keeps_nothing_of_its_config) {
    weft_token *token;
    weft_node target = 1;
    pool = POOL(.max_workers = 1);
    dag = DAG(pool, 0);
    add_node(dag, NULL, never_runs, NULL);
    add_node(dag, NULL, do_nothing, NULL);
    weft_pool_pause(pool);
    REQUIRE_OK(weft_token_create(&token, NULL));
    REQUIRE_OK(weft_dag_start(
        dag, NULL, &(weft_dag_run_config){.targets = &target, .target_count = 1, .token = token}));
    weft_token_destroy(token);
    target = 0;
    ck_assert(dag_stats_of(dag).is_running);
    REQUIRE_INVALID(weft_dag_depend(dag, 1, target), "during a run");
    weft_pool_resume(pool);
    REQUIRE_OK(weft_dag_wait(dag));
    REQUIRE_STATES(dag, ".C");
    destroy_both(dag, pool);
}
END_TEST

enum { BY_CANCEL, BY_TOKEN, BY_POOL, BY_FUTURE, STOPS };

static weft_token *token;
static weft_future *future;

static void stop(int how) {
    if (how == BY_CANCEL)
        weft_dag_cancel(dag);
    else if (how == BY_TOKEN)
        weft_token_cancel_with(token, "the user has left");
    else if (how == BY_POOL)
        weft_pool_cancel(pool);
    else
        weft_future_cancel(future);
}

static void make_stoppable(void) {
    pool = POOL(.max_workers = 2);
    dag = DAG(pool, .on_failure = WEFT_DAG_CONTINUE);
    REQUIRE_OK(weft_token_create(&token, NULL));
}

static void end_stoppable(void) {
    weft_future_release(future);
    weft_token_destroy(token);
    weft_dag_destroy(dag);
    REQUIRE_OK(weft_pool_restart(pool));
    REQUIRE_OK(weft_pool_destroy(pool));
}

static struct stragglers stragglers;

static int stop_once_started(void *how) {
    latch_wait(&stragglers.started, 3);
    stop(*(int *)how);
    return 0;
}

START_TEST(a_stop_reaches_the_running_nodes_and_the_run_awaits_them) {
    int how = _i % STOPS;
    struct call stopper;
    make_stoppable();
    add_node(dag, NULL, straggle, &stragglers);
    NODE(dag, NULL, straggle, &stragglers, .timeout = AN_HOUR);
    NODE(dag, NULL, straggle, &stragglers, .blocking = true);
    NODE(dag, NULL, never_runs, NULL, AFTER(0));
    struct dag_run run = {_i / STOPS, pool, dag, {.token = token}};
    if (how == BY_FUTURE) /* the run's own, or that of the task that calls it */
        REQUIRE_OK(run.way == BY_START ? weft_dag_start(dag, &future, NULL)
                                       : weft_future_submit(&future, pool, run_in_future, &run));
    call_start(&stopper, stop_once_started, &how);
    REQUIRE_ERROR(future ? weft_future_wait(future) : run_by(&run), WEFT_ECANCELED,
                  how == BY_TOKEN ? "the user has left" : "");
    ck_assert_uint_eq(stragglers.ended, 3);
    REQUIRE_OK(call_finish(&stopper));
    REQUIRE_STATES(dag, "XXXX");
    ck_assert_uint_eq(dag_stats_of(dag).failed_node, WEFT_NO_NODE);
    ck_assert_int_eq(weft_token_reason(token) != NULL, how == BY_TOKEN);
    end_stoppable();
}
END_TEST

START_TEST(a_run_that_is_stopped_in_the_queue_runs_nothing) {
    make_stoppable();
    add_node(dag, NULL, leave_mark, "a");
    add_node(dag, NULL, leave_mark, "b");
    REQUIRE_OK(RUN(dag, .max_running = 1));
    weft_pool_pause(pool);
    REQUIRE_OK(weft_dag_start(dag, &future, &(weft_dag_run_config){TARGETS(1), .token = token}));
    stop(_i);
    weft_pool_resume(pool);
    REQUIRE_ERROR(weft_dag_wait(dag), WEFT_ECANCELED, _i == BY_TOKEN ? "the user has left" : "");
    REQUIRE_STATES(dag, ".X");
    REQUIRE_OK(weft_pool_restart(pool));
    weft_dag_cancel(dag); /* with no run under way, which the next does not feel */
    REQUIRE_OK(RUN(dag, .max_running = 1));
    ck_assert_str_eq(trail(), "abab");
    end_stoppable();
}
END_TEST

static int sleep_long(void *unused) {
    (void)unused;
    return weft_sleep(AN_HOUR);
}

START_TEST(a_timeout_or_a_canceled_token_stops_the_whole_run) {
    make_stoppable();
    NODE(dag, NULL, sleep_long, NULL, .fallback = never_falls_back);
    NODE(dag, NULL, never_runs, NULL, AFTER(0));
    int64_t began = monotonic_now();
    REQUIRE_ERROR(RUN_BY(_i, pool, dag, .timeout = WEFT_MS(10)), WEFT_ETIMEDOUT, "");
    ck_assert_int_ge(monotonic_now() - began, WEFT_MS(10));
    REQUIRE_STATES(dag, "XX");
    stop(BY_TOKEN);
    REQUIRE_EQ(RUN_BY(_i, pool, dag, .token = token), WEFT_ECANCELED);
    ck_assert_ptr_eq(weft_last_error(), weft_token_reason(token));
    REQUIRE_STATES(dag, "XX");
    ck_assert_uint_eq(info_of(dag, 0).attempts, 0);
    end_stoppable();
}
END_TEST

static int cancel_dag(void *unused) {
    weft_dag_cancel(dag);
    REQUIRE_EQ(weft_check(), WEFT_ECANCELED);
    return do_nothing(unused);
}

START_TEST(a_canceled_run_has_succeeded_only_if_every_node_has_completed) {
    dag = DAG(NULL, 0);
    add_node(dag, NULL, cancel_dag, NULL);
    REQUIRE_OK(RUN_BY(_i, NULL, dag, 0));
    NODE(dag, NULL, never_runs, NULL, AFTER(0));
    REQUIRE_EQ(RUN_BY(_i, NULL, dag, 0), WEFT_ECANCELED);
    REQUIRE_STATES(dag, "CX");
    destroy_both(dag, NULL);
}
END_TEST

static int fail_after_cancel(void *unused) {
    cancel_dag(unused);
    return fail_plainly(unused);
}

START_TEST(a_real_failure_after_a_stop_is_still_the_result) {
    dag = DAG(NULL, .on_failure = WEFT_DAG_RETRY | WEFT_DAG_FALLBACK, .retry.delay = 1);
    NODE(dag, NULL, fail_after_cancel, NULL, .fallback = never_falls_back);
    REQUIRE_ERROR(RUN_BY(_i, NULL, dag, 0), TASK_FAILURE, TASK_MESSAGE);
    REQUIRE_STATES(dag, "F");
    ck_assert_uint_eq(info_of(dag, 0).attempts, 1);
    destroy_both(dag, NULL);
}
END_TEST

static int shut_down(void *unused) {
    (void)unused;
    return weft_pool_shutdown(pool);
}

static int check_after_gate(void *gate) {
    stop_at_gate(gate);
    return weft_check();
}

START_TEST(a_shutdown_starts_no_more_nodes_and_lets_the_running_ones_finish) {
    struct gate gate = {0};
    struct call runner, stopper;
    make_stoppable();
    add_node(dag, NULL, check_after_gate, &gate);
    NODE(dag, NULL, never_runs, NULL, AFTER(0));
    call_start(&runner, run_by, DAG_RUN(_i, pool, dag, 0));
    latch_wait(&gate.entered, 1);
    call_start(&stopper, shut_down, NULL);
    EVENTUALLY(stats_of(pool).closed);
    call_await_blocked(&stopper);
    open_gate(&gate);
    ck_assert_int_eq(call_finish(&runner), WEFT_ECANCELED);
    REQUIRE_OK(call_finish(&stopper));
    REQUIRE_STATES(dag, "CX");
    end_stoppable();
}
END_TEST

START_TEST(stopping_the_pool_ends_a_retrys_delay) {
    make_stoppable();
    struct flaky flaky = {.failures = 2};
    NODE(dag, NULL, fail_at_first, &flaky, .on_failure = WEFT_DAG_RETRY, .retry.delay = AN_HOUR);
    add_node(dag, NULL, raise_latch, &stragglers.started);
    for (unsigned round = 1; round <= 2; round++) {
        struct call runner;
        call_start(&runner, run_by, DAG_RUN(_i, pool, dag, .max_running = 1));
        latch_wait(&stragglers.started, round);
        if (round == 1)
            REQUIRE_OK(weft_pool_shutdown(pool));
        else
            weft_pool_cancel(pool);
        ck_assert_int_eq(call_finish(&runner), WEFT_ECANCELED);
        REQUIRE_STATES(dag, "XC");
        REQUIRE_OK(weft_pool_restart(pool));
    }
    end_stoppable();
}
END_TEST

START_TEST(a_start_that_the_pool_refuses_cancels_its_nodes) {
    make_stoppable();
    add_node(dag, NULL, do_nothing, NULL);
    REQUIRE_OK(weft_dag_run(dag));
    weft_pool_close(pool);
    REQUIRE_ERROR(weft_dag_start(dag, &future, NULL), WEFT_ECLOSED, "");
    ck_assert(future == NULL && !dag_stats_of(dag).is_running);
    REQUIRE_STATES(dag, "X");
    end_stoppable();
}
END_TEST

static int wait_for_own_graph(void *meeting) {
    REQUIRE_EQ(weft_dag_wait(dag), WEFT_EDEADLOCK);
    REQUIRE_EQ(weft_pool_wait(pool), WEFT_EDEADLOCK);
    return attend(meeting);
}

START_TEST(a_node_cannot_wait_for_its_own_run) {
    struct meeting meeting = {.size = 3};
    pool = POOL(.max_workers = 2);
    dag = DAG(pool, 0);
    for (int i = 0; i < 3; i++)
        NODE(dag, NULL, wait_for_own_graph, &meeting, .blocking = i == 2);
    REQUIRE_OK(RUN_BY(BY_START, pool, dag, 0));
    destroy_both(dag, pool);
}
END_TEST

static int destroy_dag(void *unused) {
    weft_dag_destroy(dag);
    return do_nothing(unused);
}

START_TEST(destroy_waits_for_a_started_run) {
    struct gate gate = {0};
    struct call call;
    catch_logs(WEFT_LOG_ERROR);
    dag = DAG(NULL, 0);
    add_node(dag, NULL, stop_at_gate, &gate);
    NODE(dag, NULL, leave_mark, "a", AFTER(0));
    NODE(dag, NULL, fail_plainly, NULL, AFTER(1));
    REQUIRE_OK(weft_dag_start(dag, NULL, NULL));
    call_start(&call, destroy_dag, NULL);
    call_await_blocked(&call);
    open_gate(&gate);
    REQUIRE_OK(call_finish(&call));
    ck_assert_str_eq(trail(), "a");
    EVENTUALLY(logs_caught(WEFT_LOG_ERROR, TASK_MESSAGE) == 1); /* nobody has collected it */
}
END_TEST

START_TEST(a_node_may_destroy_its_graph_which_runs_on) {
    use_test_allocator();
    pool = POOL(.max_workers = 2);
    dag = DAG(pool, 0);
    NODE(dag, NULL, destroy_dag, NULL, .blocking = _i / 2);
    NODE(dag, "last", fail_plainly, NULL, AFTER(0));
    if (_i % 2)
        REQUIRE_OK(weft_dag_start(dag, &future, NULL));
    REQUIRE_ERROR(future ? weft_future_wait(future) : weft_dag_run(dag), TASK_FAILURE,
                  TASK_MESSAGE);
    ck_assert_str_eq(weft_failure_at(0)->label, "last");
    weft_future_release(future);
    REQUIRE_OK(weft_pool_destroy(pool));
    weft_clear_error();
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

static void destroy_on_cancel(weft_node node, weft_node_state from, weft_node_state to,
                              void *unused) {
    (void)from;
    if (node == 1 && to == WEFT_NODE_CANCELED)
        destroy_dag(unused);
}

START_TEST(a_callback_may_destroy_its_graph) {
    use_test_allocator();
    pool = POOL(.max_workers = 2);
    dag = DAG(pool, .on_state = destroy_on_cancel);
    add_node(dag, NULL, fail_plainly, NULL);
    NODE(dag, NULL, never_runs, NULL, AFTER(0));
    NODE(dag, NULL, never_runs, NULL, AFTER(1));
    if (_i)
        REQUIRE_OK(weft_dag_start(dag, &future, NULL));
    REQUIRE_EQ(future ? weft_future_wait(future) : weft_dag_run(dag), TASK_FAILURE);
    weft_future_release(future);
    REQUIRE_OK(weft_pool_destroy(pool));
    weft_clear_error();
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

START_TEST(a_graph_may_outlive_its_pool) {
    pool = POOL(.max_workers = 1);
    dag = DAG(pool, 0);
    weft_dag *on_default = DAG(NULL, 0);
    add_node(dag, NULL, leave_mark, "a");
    add_node(on_default, NULL, leave_mark, "d");
    weft_pool_close(pool);
    REQUIRE_ERROR(RUN_BY(_i * BY_START, pool, dag, 0), WEFT_ECLOSED, "");
    REQUIRE_OK(weft_pool_restart(pool));
    REQUIRE_OK(RUN_BY(_i * BY_START, pool, dag, 0));
    REQUIRE_OK(weft_pool_destroy(pool));
    REQUIRE_ERROR(RUN_BY(_i * BY_START, NULL, dag, 0), WEFT_ECLOSED, "");
    REQUIRE_OK(weft_dag_order(dag, &(weft_node){0}));
    ck_assert(!dag_stats_of(dag).is_running);
    weft_dag_destroy(dag);

    for (int round = 0; round < 2; round++) {
        REQUIRE_OK(RUN_BY(_i * BY_START, NULL, on_default, 0));
        REQUIRE_OK(weft_pool_default(&pool));
        REQUIRE_OK(weft_pool_destroy(pool));
    }
    weft_dag_destroy(on_default);
    ck_assert_str_eq(trail(), "add");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite =
        SUITE("graph runs", a_skip_stays_among_the_targets_ancestors,
              a_started_run_is_a_future_whose_answer_lasts,
              a_graph_is_free_the_moment_that_its_future_is_ready,
              a_start_keeps_nothing_of_its_config, a_node_cannot_wait_for_its_own_run,
              destroy_waits_for_a_started_run, a_start_that_the_pool_refuses_cancels_its_nodes);
    SUITE_ADD_LOOPS(suite, WAYS, targets_run_with_their_ancestors_and_each_run_forgets_the_last,
                    a_timeout_or_a_canceled_token_stops_the_whole_run,
                    a_canceled_run_has_succeeded_only_if_every_node_has_completed,
                    a_real_failure_after_a_stop_is_still_the_result,
                    a_shutdown_starts_no_more_nodes_and_lets_the_running_ones_finish,
                    stopping_the_pool_ends_a_retrys_delay);
    suite_add_loop(suite, a_stop_reaches_the_running_nodes_and_the_run_awaits_them, STOPS * WAYS);
    suite_add_loop(suite, a_run_that_is_stopped_in_the_queue_runs_nothing, STOPS);
    suite_add_loop(suite, a_node_may_destroy_its_graph_which_runs_on, 4);
    SUITE_ADD_LOOPS(suite, 2, a_graph_may_outlive_its_pool, a_callback_may_destroy_its_graph);
    return suite;
}
