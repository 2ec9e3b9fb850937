/* Promise 6: cancellation is cooperative and reaches everything. */
#include "support/fixtures.h"

static struct target target;
static weft_pool *other_pool;
static struct latch started;

START_TEST(nothing_is_canceled_outside_a_task) {
    weft_pool_cancel(NULL);
    ck_assert_int_eq(weft_check(), 0);
    ck_assert_int_eq(weft_sleep(0), 0);
}
END_TEST

static int sleep_in_full(void *unused) {
    (void)unused;
    int64_t began = monotonic_now();
    REQUIRE_OK(weft_sleep(WEFT_MS(20.5)));
    REQUIRE(monotonic_now() - began >= 20500000);
    return weft_check();
}

START_TEST(a_sleep_lasts_its_duration) {
    ck_assert_int_eq(sleep_in_full(NULL), 0);
    ck_assert_int_eq(in_task(1, sleep_in_full, NULL), 0);
    REQUIRE_INVALID(weft_sleep(-1), "duration");
}
END_TEST

static int sleep_for_ever(void *unused) {
    (void)unused;
    latch_raise(&started);
    return weft_sleep(WEFT_FOREVER);
}

static int sleep_almost_for_ever(void *unused) {
    (void)unused;
    latch_raise(&started);
    return weft_sleep(WEFT_FOREVER - 1);
}

START_TEST(a_sleep_keeps_its_worker) {
    weft_pool *pool = POOL(.max_workers = 1);
    REQUIRE_OK(weft_submit(pool, sleep_almost_for_ever, NULL));
    REQUIRE_OK(weft_submit(pool, never_runs, NULL));
    latch_wait(&started, 1);
    linger(20);
    ck_assert_uint_eq(weft_pool_workers(pool), 1);
    weft_pool_cancel(pool);
    ck_assert_int_eq(weft_pool_destroy(pool), WEFT_ECANCELED);
}
END_TEST

static int check_directly(void *unused) {
    (void)unused;
    return await_cancel(&started);
}

static int sleep_in_job(void *unused) {
    return as_stolen_job(sleep_for_ever, unused);
}

static int sleep_in_loop(void *unused) {
    return as_helper_body(NULL, sleep_for_ever, unused);
}

static int sleep_in_run(void *unused) {
    return weft_run(NULL, sleep_for_ever, unused);
}

static int sleep_in_foreign_loop(void *unused) {
    return as_helper_body(other_pool, sleep_for_ever, unused);
}

static int sleep_in_foreign_run(void *unused) {
    return weft_run(other_pool, sleep_in_job, unused);
}

static const weft_fn places[] = {check_directly,      sleep_for_ever,        sleep_in_job,
                                 sleep_in_loop,       sleep_in_foreign_loop, sleep_in_run,
                                 sleep_in_foreign_run};

START_TEST(cancel_reaches_all_that_a_task_blocks_on) {
    target = target_create(_i % TARGET_KINDS, 2, NULL);
    other_pool = POOL(.max_workers = 2);
    REQUIRE_OK(target_submit(target, places[_i / TARGET_KINDS], NULL));
    latch_wait(&started, 1);
    ck_assert_int_eq(target_wait_for(target, WEFT_MS(5)), WEFT_EPENDING);
    target_cancel(target);
    ck_assert_int_eq(target_destroy(target), WEFT_ECANCELED);
    ck_assert_int_eq(weft_pool_destroy(other_pool), 0);
}
END_TEST

START_TEST(canceling_a_pool_reaches_its_groups) {
    target = target_create(TARGET_GROUP, 1, NULL);
    REQUIRE_OK(target_submit(target, sleep_for_ever, NULL));
    latch_wait(&started, 1);
    weft_pool_cancel(target.pool);
    ck_assert_int_eq(weft_group_destroy(target.group), WEFT_ECANCELED);
    ck_assert_int_eq(weft_pool_destroy(target.pool), 0);
}
END_TEST

START_TEST(canceling_a_pool_reaches_an_outside_run) {
    weft_pool *pool = other_pool = POOL(.max_workers = 2);
    struct call runner;
    call_start(&runner, sleep_in_foreign_run, NULL);
    latch_wait(&started, 1);
    weft_pool_cancel(pool);
    ck_assert_int_eq(call_finish(&runner), WEFT_ECANCELED);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

static int report_check(void *unused) {
    (void)unused;
    return weft_check();
}

static int go_on_after_cancel(void *unused) {
    target_cancel(target);
    REQUIRE_EQ(weft_check(), WEFT_ECANCELED);
    REQUIRE_EQ(weft_sleep(WEFT_FOREVER), WEFT_ECANCELED);

    atomic_uint ran = 0;
    REQUIRE_EQ(weft_run(NULL, never_runs, unused), WEFT_ECANCELED);
    REQUIRE_EQ(weft_for(NULL, 100, count_range, &ran), WEFT_ECANCELED);
    REQUIRE_EQ(ran, 0);
    REQUIRE_OK(weft_both(count_run, &ran, count_run, &ran));
    REQUIRE_EQ(ran, 2);
    return 0;
}

START_TEST(runs_and_loops_do_not_start_after_a_cancel_but_jobs_do) {
    target = target_create(_i, 2, NULL);
    REQUIRE_OK(target_submit(target, go_on_after_cancel, NULL));
    ck_assert_int_eq(target_destroy(target), 0);
}
END_TEST

static int use_group_after_cancel(void *unused) {
    target_cancel(target);
    weft_group *inner = group_in(NULL);
    REQUIRE_OK(weft_group_submit(inner, report_check, unused));
    REQUIRE_OK(weft_group_destroy(inner));
    REQUIRE_EQ(weft_check(), WEFT_ECANCELED);
    return 0;
}

START_TEST(a_group_does_not_inherit_its_makers_cancellation) {
    target = target_create(TARGET_GROUP, 1, NULL);
    REQUIRE_OK(target_submit(target, use_group_after_cancel, NULL));
    ck_assert_int_eq(target_destroy(target), 0);
}
END_TEST

START_TEST(a_wait_outlasts_a_cancel_and_late_success_counts) {
    struct gate gate = {0};
    target = target_create(_i, 1, NULL);
    REQUIRE_OK(target_submit(target, stop_at_gate, &gate));
    latch_wait(&gate.entered, 1);
    struct call waiter;
    call_start(&waiter, wait_for_target, &target);
    target_cancel(target);
    call_await_blocked(&waiter);
    open_gate(&gate);
    ck_assert_int_eq(call_finish(&waiter), 0);
    ck_assert_int_eq(target_destroy(target), 0);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("cancel", nothing_is_canceled_outside_a_task, a_sleep_lasts_its_duration,
                         a_sleep_keeps_its_worker, canceling_a_pool_reaches_its_groups,
                         canceling_a_pool_reaches_an_outside_run,
                         a_group_does_not_inherit_its_makers_cancellation);
    suite_add_loop(suite, cancel_reaches_all_that_a_task_blocks_on,
                   COUNT_OF(places) * TARGET_KINDS);
    suite_add_loop(suite, runs_and_loops_do_not_start_after_a_cancel_but_jobs_do, TARGET_KINDS);
    suite_add_loop(suite, a_wait_outlasts_a_cancel_and_late_success_counts, TARGET_KINDS);
    return suite;
}
