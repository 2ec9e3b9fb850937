/* weft_run, and the limits on what an outside thread brings to a pool. */
#include "support/fixtures.h"

static struct gauge gauge;
static weft_pool *pool;

START_TEST(a_run_returns_its_failure_and_leaves_none_for_the_pool) {
    const weft_error *error;
    pool = POOL(.max_workers = 2);
    REQUIRE_INVALID(weft_run(pool, NULL, NULL), "fn");
    ck_assert_int_eq(weft_run(pool, fail_and_keep, &error), TASK_FAILURE);
    ck_assert_ptr_eq(weft_last_error(), error);
    weft_error_release(error);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

static int fork_tree(void *arg) {
    unsigned below = *(unsigned *)arg - 1;
    return below == 0 ? dwell(&gauge) : weft_both(fork_tree, &below, fork_tree, &below);
}

static int dwell_in_range(size_t begin, size_t end, void *unused) {
    (void)unused;
    for (size_t i = begin; i < end; i++)
        dwell(&gauge);
    return 0;
}

static int loop_in_range(size_t begin, size_t end, void *unused) {
    for (size_t i = begin; i < end; i++)
        REQUIRE_OK(weft_for(NULL, 6, dwell_in_range, unused));
    return 0;
}

static int fork_in_range(size_t begin, size_t end, void *unused) {
    (void)unused;
    for (size_t i = begin; i < end; i++)
        REQUIRE_OK(fork_tree(&(unsigned){4}));
    return 0;
}

static int use_pool_every_way(void *unused) {
    REQUIRE_OK(weft_run(pool, fork_tree, &(unsigned){6}));
    REQUIRE_OK(weft_for(pool, 30, dwell_in_range, unused));
    REQUIRE_OK(weft_for(pool, 5, loop_in_range, unused));
    return weft_for(pool, 4, fork_in_range, unused);
}

/* Only from outside: a pool's own task gets a stand-in when it blocks in a join. */
START_TEST(runs_and_loops_use_at_most_max_workers_threads) {
    unsigned workers = (unsigned)_i + 1;
    pool = POOL(.min_workers = workers, .max_workers = workers);
    for (int round = 0; round < _i * 4 + 1; round++)
        REQUIRE_OK(use_pool_every_way(NULL));
    ck_assert_uint_le(gauge.peak, workers);
    REQUIRE_OK(in_task(1, use_pool_every_way, NULL));
    ck_assert_uint_le(gauge.peak, workers);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(runs_and_loops_start_at_once_on_a_busy_pool_and_run_no_task) {
    struct gate gate = {0};
    pthread_t runner;
    pool = POOL(.max_workers = 2);
    occupy_workers(pool, &gate, 2);
    REQUIRE_OK(weft_submit(pool, stop_at_gate, &gate));
    REQUIRE_OK(weft_run(pool, store_thread, &runner));
    ck_assert(pthread_equal(runner, pthread_self()));
    REQUIRE_OK(use_pool_every_way(NULL));
    ck_assert_uint_eq(latch_count(&gate.entered), 2);
    open_gate(&gate);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int await_submitted_task(void *unused) {
    (void)unused;
    struct latch ran = {0};
    REQUIRE_OK(weft_submit(NULL, raise_latch, &ran));
    latch_wait(&ran, 1);
    weft_group *group = group_in(NULL);
    REQUIRE_OK(weft_group_submit(group, fail_plainly, NULL));
    return weft_group_destroy(group);
}

START_TEST(a_run_takes_no_worker_from_submitted_tasks) {
    pool = POOL(.max_workers = 1);
    REQUIRE_ERROR(weft_run(pool, await_submitted_task, NULL), TASK_FAILURE, TASK_MESSAGE);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int expect_pool(void *expected) {
    REQUIRE(stats_of(NULL).name == stats_of(expected).name);
    return 0;
}

static int expect_pool_on_thief(void *expected) {
    return as_stolen_job(expect_pool, expected);
}

static int run_elsewhere_with_job_out(void *home) {
    weft_job job;
    weft_fork(&job, expect_pool, home);
    REQUIRE_OK(weft_run(pool, expect_pool_on_thief, pool));
    REQUIRE_OK(expect_pool(home));
    return weft_join(&job);
}

START_TEST(jobs_stay_with_their_pool_across_a_run_on_another) {
    pool = POOL(.name = "away", .max_workers = 2);
    weft_pool *home = POOL(.name = "home", .max_workers = (unsigned)_i + 1);
    REQUIRE_OK(weft_run(home, run_elsewhere_with_job_out, home));
    REQUIRE_OK(weft_submit(home, run_elsewhere_with_job_out, home));
    ck_assert_int_eq(weft_pool_destroy(home), 0);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int await_job_elsewhere(void *ran) {
    return weft_run(pool, await_latch, ran);
}

static int block_elsewhere_with_job_out(void *unused) {
    (void)unused;
    struct latch ran = {0};
    return weft_both(await_job_elsewhere, &ran, raise_latch, &ran);
}

START_TEST(a_job_is_taken_while_its_forker_runs_on_another_pool) {
    pool = POOL(.max_workers = 1);
    ck_assert_int_eq(in_task(2, block_elsewhere_with_job_out, NULL), 0);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int count_leaves(void *count) {
    return weft_both(count_run, count, count_run, count);
}

static int run_often(void *count) {
    for (int i = 0; i < SCALED(2000); i++) {
        REQUIRE_OK(weft_run(pool, count_leaves, count));
        REQUIRE_OK(weft_for(pool, 98, count_range, count));
    }
    return 0;
}

START_TEST(more_callers_than_workers_share_a_pool) {
    atomic_uint count = 0;
    struct call callers[6];
    pool = POOL(.max_workers = 3);
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        call_start(&callers[i], run_often, &count);
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        REQUIRE_OK(call_finish(&callers[i]));
    ck_assert_uint_eq(count, COUNT_OF(callers) * SCALED(2000) * 100);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("run", a_run_returns_its_failure_and_leaves_none_for_the_pool,
                         runs_and_loops_start_at_once_on_a_busy_pool_and_run_no_task,
                         a_run_takes_no_worker_from_submitted_tasks,
                         a_job_is_taken_while_its_forker_runs_on_another_pool,
                         more_callers_than_workers_share_a_pool);
    SUITE_ADD_LOOPS(suite, 3, runs_and_loops_use_at_most_max_workers_threads,
                    jobs_stay_with_their_pool_across_a_run_on_another);
    return suite;
}
