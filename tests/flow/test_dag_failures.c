/* What follows a node's failure: the policies, retries, fallbacks and timeouts. */
#include "flow/dags.h"

static weft_pool *pool;
static weft_dag *dag;

static void require_failure(size_t position, int code, const char *label, weft_node node) {
    const weft_failure *failure = weft_failure_at(position);
    ck_assert_ptr_nonnull(failure);
    ck_assert_int_eq(weft_error_code(failure->error), code);
    ck_assert_str_eq(failure->label, label);
    ck_assert_uint_eq(failure->index, node);
}

static int succeed_late(void *started) {
    REQUIRE_EQ(await_cancel(started), WEFT_ECANCELED);
    return 0;
}

START_TEST(fail_fast_cancels_the_rest_and_returns_the_nodes_own_error_once_all_is_quiet) {
    struct stragglers others = {0};
    const weft_error *error = NULL;
    struct cue fail = {&others.started, 3, {fail_and_keep, (void *)&error}};
    pool = POOL(.max_workers = 3);
    dag = DAG(pool, 0);
    NODE(dag, "cpu", straggle, &others, .on_failure = WEFT_DAG_RETRY | WEFT_DAG_FALLBACK,
         .fallback = never_falls_back);
    NODE(dag, "io", straggle, &others, .blocking = true);
    add_node(dag, "late", succeed_late, &others.started);
    add_node(dag, "bad", on_cue, &fail);
    NODE(dag, NULL, never_runs, NULL, AFTER(3));
    NODE(dag, NULL, never_runs, NULL, AFTER(2));
    REQUIRE_EQ(RUN_BY(_i, pool, dag, 0), TASK_FAILURE);
    ck_assert_uint_eq(others.ended, 2);
    ck_assert_ptr_eq(weft_last_error(), error);
    ck_assert_ptr_eq(info_of(dag, 3).error, error);
    if (_i != BY_TASK) {
        ck_assert_uint_eq(weft_failure_count(), 1);
        require_failure(0, TASK_FAILURE, "bad", 3);
    }
    REQUIRE_STATES(dag, "XXCFXX");
    ck_assert_uint_eq(dag_stats_of(dag).failed_node, 3);
    ck_assert(info_of(dag, 0).attempts == 1 && info_of(dag, 4).attempts == 0);
    destroy_both(dag, pool);
    ck_assert_ptr_eq(weft_last_error(), error);
    weft_error_release(error);
}
END_TEST

static int return_code(void *code) {
    return *(int *)code;
}

START_TEST(continuing_skips_descendants_and_reports_every_failure) {
    pool = POOL(.max_workers = 2);
    dag = DAG(pool, .name = "build", .on_failure = WEFT_DAG_CONTINUE);
    add_node(dag, "first", fail_plainly, NULL);
    add_node(dag, NULL, return_code, &(int){7});
    add_node(dag, NULL, do_nothing, NULL);
    NODE(dag, NULL, never_runs, NULL, AFTER(0, 2), .fallback = never_falls_back);
    NODE(dag, NULL, never_runs, NULL, AFTER(3, 1));
    NODE(dag, NULL, leave_mark, "a", AFTER(2));
    REQUIRE_ERROR(RUN_BY(_i * BY_START, pool, dag, .max_running = 1), TASK_FAILURE, TASK_MESSAGE);
    REQUIRE_STATES(dag, "FFCSSC");
    ck_assert_int_eq(weft_error_code(info_of(dag, 1).error), 7);
    ck_assert(info_of(dag, 2).error == NULL && info_of(dag, 3).error == NULL);
    destroy_both(dag, pool);
    ck_assert_uint_eq(weft_failure_count(), 2);
    require_failure(0, TASK_FAILURE, "first", 0);
    require_failure(1, 7, "build", 1);
}
END_TEST

START_TEST(every_node_keeps_its_error_though_the_list_is_bounded) {
    enum { COUNT = 3 * WEFT_MAX_FAILURES };
    const weft_error *errors[COUNT];
    pool = POOL(.max_workers = 3);
    dag = DAG(pool, .on_failure = WEFT_DAG_CONTINUE);
    for (int i = 0; i < COUNT; i++)
        add_node(dag, NULL, fail_and_keep, (void *)&errors[i]);
    REQUIRE_EQ(weft_dag_run(dag), TASK_FAILURE);
    ck_assert_uint_eq(weft_failure_count(), COUNT);
    ck_assert_ptr_null(weft_failure_at(WEFT_MAX_FAILURES));
    ck_assert_ptr_eq(weft_last_error(), errors[dag_stats_of(dag).failed_node]);
    for (size_t i = 0; i < WEFT_MAX_FAILURES; i++)
        ck_assert_ptr_eq(weft_failure_at(i)->error, errors[weft_failure_at(i)->index]);
    for (weft_node node = 0; node < COUNT; node++) {
        ck_assert_ptr_eq(info_of(dag, node).error, errors[node]);
        weft_error_release(errors[node]);
    }
    destroy_both(dag, pool);
}
END_TEST

/* For a node that always fails and has a fallback, its dependent, and an unrelated node. */
static const struct {
    weft_dag_policy graph, node;
    unsigned attempts;
    const char *states;
} policies[] = {
    {0, 0, 1, "CCC"},
    {WEFT_DAG_FAIL_FAST, 0, 1, "FXX"},
    {WEFT_DAG_CONTINUE, 0, 1, "FSC"},
    {WEFT_DAG_FALLBACK, 0, 1, "CCC"},
    {WEFT_DAG_RETRY, 0, 3, "FX"},
    {WEFT_DAG_RETRY | WEFT_DAG_CONTINUE, 0, 3, "FSC"},
    {WEFT_DAG_RETRY | WEFT_DAG_FALLBACK | WEFT_DAG_CONTINUE, 0, 3, "CCC"},
    {0, WEFT_DAG_CONTINUE, 1, "FSC"},
    {WEFT_DAG_CONTINUE, WEFT_DAG_FAIL_FAST, 1, "FXX"},
    {WEFT_DAG_CONTINUE, WEFT_DAG_RETRY, 3, "FSC"},
    {WEFT_DAG_RETRY, WEFT_DAG_FALLBACK, 1, "CCC"},
};

START_TEST(a_nodes_policy_overrides_the_graphs) {
    struct flaky flaky = {.failures = 99};
    const char *states = policies[_i].states;
    dag = DAG(NULL, .on_failure = policies[_i].graph, .retry.delay = 1);
    NODE(dag, NULL, fail_at_first, &flaky, .on_failure = policies[_i].node,
         .fallback = make_up_for_it);
    NODE(dag, NULL, do_nothing, NULL, AFTER(0));
    if (states[2] != '\0') /* it may or may not run between the attempts */
        add_node(dag, NULL, do_nothing, NULL);
    int last_failure = TASK_FAILURE + (int)policies[_i].attempts - 1;
    REQUIRE_EQ(RUN(dag, .max_running = 1), states[0] == 'C' ? 0 : last_failure);
    ck_assert_uint_eq(weft_failure_count(), states[0] != 'C');
    REQUIRE_STATES(dag, states);
    weft_node_info info = info_of(dag, 0);
    ck_assert_uint_eq(flaky.attempts, policies[_i].attempts);
    ck_assert_uint_eq(info.attempts, policies[_i].attempts);
    ck_assert_int_eq(info.used_fallback, states[0] == 'C');
    ck_assert_int_eq(weft_error_code(info.error), last_failure);
    destroy_both(dag, NULL);
}
END_TEST

static int fail_too(const weft_error *failure, void *kept) {
    REQUIRE(failure == *(const weft_error **)kept);
    return weft_fail(7, "no cache either");
}

START_TEST(a_fallback_that_fails_is_reported_beside_the_node) {
    const weft_error *error = NULL;
    dag = DAG(NULL, 0);
    NODE(dag, NULL, do_nothing, NULL, .fallback = never_falls_back);
    NODE(dag, "fetch", fail_and_keep, (void *)&error, AFTER(0), .fallback = fail_too);
    NODE(dag, NULL, never_runs, NULL, AFTER(1));
    REQUIRE_EQ(weft_dag_run(dag), TASK_FAILURE);
    ck_assert_ptr_eq(weft_last_error(), error);
    ck_assert_uint_eq(weft_failure_count(), 2);
    require_failure(0, TASK_FAILURE, "fetch", 1);
    require_failure(1, 7, "fetch", 1);
    REQUIRE_STATES(dag, "CFX");
    ck_assert_ptr_eq(info_of(dag, 1).error, error);
    weft_error_release(error);
    destroy_both(dag, NULL);
}
END_TEST

struct timed {
    struct flaky flaky;
    int64_t began[4];
};

static int fail_and_time(void *arg) {
    struct timed *timed = arg;
    timed->began[timed->flaky.attempts] = monotonic_now();
    return fail_at_first(&timed->flaky);
}

START_TEST(retries_come_a_second_apart_by_default) {
    struct timed plain = {.flaky.failures = 1}, own = {.flaky.failures = 1};
    dag = DAG(NULL, .on_failure = WEFT_DAG_RETRY);
    add_node(dag, NULL, fail_and_time, &plain);
    NODE(dag, NULL, fail_and_time, &own, .retry.max_attempts = 2);
    REQUIRE_OK(weft_dag_run(dag));
    ck_assert_int_ge(plain.began[1] - plain.began[0], WEFT_MS(1000));
    ck_assert_int_ge(own.began[1] - own.began[0], WEFT_MS(1000));
    ck_assert(info_of(dag, 0).attempts == 2 && info_of(dag, 0).error == NULL);
    destroy_both(dag, NULL);
}
END_TEST

static bool retry_once(const weft_error *error, void *flaky) {
    REQUIRE_EQ(weft_error_code(error), TASK_FAILURE + ((struct flaky *)flaky)->attempts - 1);
    return weft_error_code(error) == TASK_FAILURE;
}

START_TEST(a_nodes_retry_settings_replace_the_graphs) {
    struct timed growing = {.flaky.failures = 3};
    struct flaky flaky[] = {{99, 0}, {99, 0}, {99, 0}, {99, 0}};
    dag = DAG(NULL, .on_failure = WEFT_DAG_RETRY | WEFT_DAG_CONTINUE,
              .retry = {.max_attempts = 5, .delay = 1});
    add_node(dag, NULL, fail_at_first, &flaky[0]);
    NODE(dag, NULL, fail_at_first, &flaky[1], .retry.delay = 1, .blocking = true);
    NODE(dag, NULL, fail_at_first, &flaky[2], .retry = {.delay = 1, .should_retry = retry_once});
    NODE(dag, NULL, fail_at_first, &flaky[3],
         .retry = {.delay = 1, .factor = 1e15, .max_delay = 9});
    NODE(dag, NULL, fail_and_time, &growing,
         .retry = {.max_attempts = 4, .delay = WEFT_MS(2), .factor = 3});
    ck_assert_int_ne(RUN_BY(_i, NULL, dag, 0), 0);
    REQUIRE_STATES(dag, "FFFFC");
    ck_assert(flaky[0].attempts == 5 && flaky[1].attempts == 3);
    ck_assert(flaky[2].attempts == 2 && flaky[3].attempts == 3);
    ck_assert_int_ge(growing.began[3] - growing.began[2], WEFT_MS(18));
    destroy_both(dag, NULL);
}
END_TEST

START_TEST(a_retry_holds_no_worker_and_a_stop_ends_its_delay) {
    struct latch others = {0};
    struct flaky flaky = {.failures = 1};
    struct call call;
    pool = POOL(.max_workers = 1);
    dag = DAG(pool, .on_failure = WEFT_DAG_RETRY | WEFT_DAG_FALLBACK, .retry.delay = AN_HOUR);
    NODE(dag, NULL, fail_at_first, &flaky, .fallback = never_falls_back);
    add_node(dag, NULL, raise_latch, &others);
    NODE(dag, NULL, never_runs, NULL, AFTER(0));
    call_start(&call, run_by, DAG_RUN(_i, pool, dag, .max_running = 1));
    latch_wait(&others, 1);
    REQUIRE_OK(weft_submit(pool, raise_latch, &others));
    latch_wait(&others, 2);
    EVENTUALLY(info_of(dag, 1).state == WEFT_NODE_COMPLETED);
    REQUIRE_STATES(dag, "rC.");
    REQUIRE_EQ(weft_pool_wait_for(pool, 0), WEFT_EPENDING);
    weft_dag_cancel(dag);
    ck_assert_int_eq(call_finish(&call), WEFT_ECANCELED);
    REQUIRE_STATES(dag, "XCX");
    ck_assert_int_eq(weft_error_code(info_of(dag, 0).error), TASK_FAILURE);
    ck_assert_uint_eq(flaky.attempts, 1);
    destroy_both(dag, pool);
}
END_TEST

START_TEST(another_nodes_failure_ends_a_retrys_delay) {
    dag = DAG(NULL, .retry.delay = AN_HOUR);
    NODE(dag, NULL, fail_plainly, NULL, .on_failure = WEFT_DAG_RETRY);
    add_node(dag, NULL, return_code, &(int){7});
    REQUIRE_EQ(RUN_BY(_i, NULL, dag, .max_running = 1), 7);
    REQUIRE_STATES(dag, "XF");
    destroy_both(dag, NULL);
}
END_TEST

static int sleep_through(void *began) {
    *(int64_t *)began = monotonic_now();
    return weft_sleep(AN_HOUR);
}

static int time_out_too(const weft_error *failure, void *unused) {
    REQUIRE_EQ(weft_error_code(failure), WEFT_ETIMEDOUT);
    (void)unused;
    return weft_sleep(AN_HOUR);
}

static int check_in_time(void *unused) {
    (void)unused;
    return weft_check();
}

START_TEST(each_attempt_and_the_fallback_have_a_timeout_of_their_own) {
    int64_t last_attempt = 0, began = monotonic_now();
    dag = DAG(NULL, .on_failure = WEFT_DAG_CONTINUE);
    NODE(dag, "slow", sleep_through, &last_attempt, .timeout = WEFT_MS(10), .blocking = _i,
         .on_failure = WEFT_DAG_RETRY | WEFT_DAG_FALLBACK, .retry.delay = 1,
         .fallback = time_out_too);
    NODE(dag, NULL, never_runs, NULL, AFTER(0));
    NODE(dag, NULL, check_in_time, NULL, .timeout = AN_HOUR);
    REQUIRE_EQ(RUN(dag, .max_running = 1), WEFT_ETIMEDOUT);
    ck_assert_int_ge(last_attempt - began, WEFT_MS(20));
    ck_assert_int_ge(monotonic_now() - began, WEFT_MS(40));
    require_failure(0, WEFT_ETIMEDOUT, "slow", 0);
    require_failure(1, WEFT_ETIMEDOUT, "slow", 0);
    REQUIRE_STATES(dag, "FSC");
    ck_assert_uint_eq(info_of(dag, 0).attempts, 3);
    destroy_both(dag, NULL);
}
END_TEST

static int ignore_timeout(void *unused) {
    REQUIRE_EQ(weft_sleep(AN_HOUR), WEFT_ETIMEDOUT);
    return do_nothing(unused);
}

START_TEST(a_node_that_returns_0_after_its_timeout_has_completed) {
    dag = DAG(NULL, 0);
    NODE(dag, NULL, ignore_timeout, NULL, .timeout = 1);
    NODE(dag, NULL, check_in_time, NULL, AFTER(0));
    REQUIRE_OK(weft_dag_run(dag));
    REQUIRE_STATES(dag, "CC");
    destroy_both(dag, NULL);
}
END_TEST

START_TEST(a_stop_that_is_not_the_runs_is_a_failure) {
    dag = DAG(NULL, .on_failure = WEFT_DAG_CONTINUE);
    add_node(dag, NULL, return_code, &(int){WEFT_EPENDING});
    add_node(dag, NULL, return_code, &(int){WEFT_ECANCELED});
    NODE(dag, NULL, never_runs, NULL, AFTER(1));
    REQUIRE_EQ(RUN_BY(_i, NULL, dag, .max_running = 1), WEFT_ETIMEDOUT);
    REQUIRE_STATES(dag, "FFS");
    destroy_both(dag, NULL);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("graph failures", every_node_keeps_its_error_though_the_list_is_bounded,
                         a_fallback_that_fails_is_reported_beside_the_node,
                         retries_come_a_second_apart_by_default,
                         a_node_that_returns_0_after_its_timeout_has_completed);
    suite_add_loop(suite, a_nodes_policy_overrides_the_graphs, COUNT_OF(policies));
    SUITE_ADD_LOOPS(suite, 2, continuing_skips_descendants_and_reports_every_failure,
                    each_attempt_and_the_fallback_have_a_timeout_of_their_own);
    SUITE_ADD_LOOPS(
        suite, WAYS, fail_fast_cancels_the_rest_and_returns_the_nodes_own_error_once_all_is_quiet,
        a_nodes_retry_settings_replace_the_graphs,
        a_retry_holds_no_worker_and_a_stop_ends_its_delay,
        another_nodes_failure_ends_a_retrys_delay, a_stop_that_is_not_the_runs_is_a_failure);
    return suite;
}
