/* Waits from outside, and waits that include the waiter. */
#include "support/fixtures.h"

static struct target target;
static struct gate gate;

START_TEST(a_timed_wait_gives_up_and_the_work_goes_on) {
    target = target_create(_i, 1, NULL);
    ck_assert_int_eq(target_wait_for(target, 0), 0);
    REQUIRE_INVALID(target_wait_for(target, -1), "timeout");
    const weft_error *earlier = weft_last_error();

    REQUIRE_OK(target_submit(target, stop_at_gate, &gate));
    ck_assert_int_eq(target_wait_for(target, 0), WEFT_EPENDING);
    int64_t began = monotonic_now();
    ck_assert_int_eq(target_wait_for(target, WEFT_MS(20)), WEFT_EPENDING);
    ck_assert_int_ge(monotonic_now() - began, WEFT_MS(20));
    ck_assert_ptr_eq(weft_last_error(), earlier);

    open_gate(&gate);
    ck_assert_int_eq(target_wait_for(target, WEFT_FOREVER), 0);
    REQUIRE_OK(target_destroy(target));
}
END_TEST

static int wait_almost_for_ever(void *unused) {
    (void)unused;
    return target_wait_for(target, WEFT_FOREVER - 1);
}

START_TEST(a_huge_timeout_does_not_overflow) {
    target = target_create(_i, 1, NULL);
    REQUIRE_OK(target_submit(target, stop_at_gate, &gate));
    struct call waiter;
    call_start(&waiter, wait_almost_for_ever, NULL);
    call_await_blocked(&waiter);
    open_gate(&gate);
    ck_assert_int_eq(call_finish(&waiter), 0);
    REQUIRE_OK(target_destroy(target));
}
END_TEST

START_TEST(an_outside_waiter_sleeps_and_runs_nothing) {
    pthread_t worker, runner;
    target = target_create(_i, 1, NULL);
    REQUIRE_OK(weft_pool_resize(target.pool, 1, 1));
    REQUIRE_OK(weft_submit(target.pool, store_thread, &worker));
    occupy_workers(target.pool, &gate, 1);
    REQUIRE_OK(target_submit(target, store_thread, &runner));
    struct call waiter;
    call_start(&waiter, wait_for_target, &target);
    call_await_blocked(&waiter);
    open_gate(&gate);
    ck_assert_int_eq(call_finish(&waiter), 0);
    ck_assert(pthread_equal(runner, worker));
    REQUIRE_OK(target_destroy(target));
}
END_TEST

START_TEST(overlapping_waits_get_the_same_failure) {
    target = target_create(_i, 1, NULL);
    REQUIRE_OK(target_submit(target, fail_plainly, NULL));
    REQUIRE_OK(target_submit(target, stop_at_gate, &gate));
    latch_wait(&gate.entered, 1);
    ck_assert_int_eq(target_wait_for(target, 0), WEFT_EPENDING);
    struct call waiters[4];
    for (size_t i = 0; i < COUNT_OF(waiters); i++) {
        call_start(&waiters[i], wait_for_target, &target);
        call_await_blocked(&waiters[i]);
    }
    open_gate(&gate);
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        ck_assert_int_eq(call_finish(&waiters[i]), TASK_FAILURE);
    ck_assert_int_eq(target_destroy(target), 0);
}
END_TEST

static int submit_and_wait_often(void *unused) {
    (void)unused;
    for (int round = 0; round < SCALED(2000); round++) {
        struct record record = {0};
        REQUIRE_OK(target_submit(target, record_run, &record));
        REQUIRE_OK(target_wait(target));
        REQUIRE(ran_once(&record));
    }
    return 0;
}

START_TEST(each_of_many_waiters_sees_its_own_task_done) {
    target = target_create(_i, 2, record_done);
    struct call callers[3];
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        call_start(&callers[i], submit_and_wait_often, NULL);
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        ck_assert_int_eq(call_finish(&callers[i]), 0);
    REQUIRE_OK(target_destroy(target));
}
END_TEST

START_TEST(a_pool_wait_covers_groups_but_leaves_them_their_failures) {
    target = target_create(TARGET_GROUP, 1, NULL);
    REQUIRE_OK(target_submit(target, fail_plainly, NULL));
    REQUIRE_OK(target_submit(target, stop_at_gate, &gate));
    ck_assert_int_eq(weft_pool_wait_for(target.pool, WEFT_MS(5)), WEFT_EPENDING);
    open_gate(&gate);
    ck_assert_int_eq(weft_pool_wait(target.pool), 0);
    ck_assert_int_eq(weft_group_wait_for(target.group, 0), TASK_FAILURE);
    REQUIRE_OK(target_destroy(target));
}
END_TEST

static int run_to_gate(void *pool) {
    return weft_run(pool, stop_at_gate, &gate);
}

static int stop_range_at_gate(size_t begin, size_t end, void *unused) {
    (void)begin, (void)end, (void)unused;
    return stop_at_gate(&gate);
}

static int loop_to_gate(void *pool) {
    return weft_for(pool, 1, stop_range_at_gate, NULL);
}

START_TEST(a_pool_wait_covers_outside_runs_and_loops) {
    target = target_create(TARGET_POOL, 2, NULL);
    struct call caller, waiter;
    call_start(&caller, _i ? loop_to_gate : run_to_gate, target.pool);
    latch_wait(&gate.entered, 1);
    call_start(&waiter, wait_for_target, &target);
    call_await_blocked(&waiter);
    open_gate(&gate);
    ck_assert_int_eq(call_finish(&waiter), 0);
    ck_assert_int_eq(call_finish(&caller), 0);
    REQUIRE_OK(target_destroy(target));
}
END_TEST

START_TEST(a_group_wait_ignores_the_rest_of_the_pool) {
    target = target_create(TARGET_GROUP, 3, NULL);
    weft_group *other = group_in(target.pool);
    occupy_workers(target.pool, &gate, 1);
    REQUIRE_OK(weft_group_submit(other, stop_at_gate, &gate));
    REQUIRE_OK(target_submit(target, do_nothing, NULL));
    ck_assert_int_eq(target_wait(target), 0);
    open_gate(&gate);
    REQUIRE_OK(weft_group_destroy(other));
    REQUIRE_OK(target_destroy(target));
}
END_TEST

static int expect_deadlock(void *unused) {
    (void)unused;
    REQUIRE_ERROR(target_wait(target), WEFT_EDEADLOCK, "");
    REQUIRE_ERROR(target_wait_for(target, WEFT_MS(1)), WEFT_EDEADLOCK, "");
    REQUIRE_ERROR(target_shutdown(target), WEFT_EDEADLOCK, "");
    REQUIRE_ERROR(weft_pool_wait(target.pool), WEFT_EDEADLOCK, "");
    return 0;
}

static void expect_deadlock_in_hook(void *unused, const weft_outcome *outcome) {
    (void)outcome;
    expect_deadlock(unused);
}

static int expect_deadlock_everywhere(void *other_pool) {
    expect_deadlock(NULL);
    REQUIRE_OK(weft_run(NULL, expect_deadlock, NULL));
    REQUIRE_OK(as_stolen_job(expect_deadlock, NULL));
    REQUIRE_OK(as_helper_body(NULL, expect_deadlock, NULL));
    REQUIRE_OK(weft_run(other_pool, expect_deadlock, NULL));
    return as_helper_body(other_pool, expect_deadlock, NULL);
}

START_TEST(a_wait_that_includes_the_waiter_is_refused) {
    weft_pool *other_pool = POOL(.max_workers = 2);
    target = target_create(_i, 2, expect_deadlock_in_hook);
    REQUIRE_OK(target_submit(target, expect_deadlock_everywhere, other_pool));
    ck_assert_int_eq(target_wait(target), 0);
    ck_assert_int_eq(target_submit(target, do_nothing, NULL), 0); /* the shutdowns did nothing */
    ck_assert_int_eq(target_wait(target), 0);
    REQUIRE_OK(target_destroy(target));
    REQUIRE_OK(weft_pool_destroy(other_pool));
}
END_TEST

START_TEST(the_hook_of_a_discarded_task_cannot_wait_either) {
    target = target_create(_i, 1, expect_deadlock_in_hook);
    weft_pool_pause(target.pool);
    REQUIRE_OK(target_submit(target, never_runs, NULL));
    target_cancel(target);
    ck_assert_int_eq(target_wait(target), WEFT_ECANCELED);
    ck_assert_int_eq(target_destroy(target), WEFT_ECANCELED);
}
END_TEST

START_TEST(an_outside_run_cannot_wait_for_its_pool) {
    target = target_create(TARGET_POOL, 2, NULL);
    ck_assert_int_eq(weft_run(target.pool, expect_deadlock, NULL), 0);
    REQUIRE_OK(target_destroy(target));
}
END_TEST

static int help_task_that_awaits_helper(void *unused) {
    weft_group *inner = group_in(NULL);
    REQUIRE_OK(weft_group_submit(inner, expect_deadlock, unused));
    return weft_group_destroy(inner);
}

START_TEST(a_helped_task_cannot_wait_for_its_helpers_group) {
    target = target_create(TARGET_GROUP, 1, NULL);
    REQUIRE_OK(target_submit(target, help_task_that_awaits_helper, NULL));
    ck_assert_int_eq(target_wait(target), 0);
    REQUIRE_OK(target_destroy(target));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite =
        SUITE("wait", a_pool_wait_covers_groups_but_leaves_them_their_failures,
              a_group_wait_ignores_the_rest_of_the_pool, an_outside_run_cannot_wait_for_its_pool,
              a_helped_task_cannot_wait_for_its_helpers_group);
    suite_add_loop(suite, a_pool_wait_covers_outside_runs_and_loops, 2);
    SUITE_ADD_LOOPS(suite, TARGET_KINDS, a_timed_wait_gives_up_and_the_work_goes_on,
                    a_huge_timeout_does_not_overflow, an_outside_waiter_sleeps_and_runs_nothing,
                    overlapping_waits_get_the_same_failure,
                    each_of_many_waiters_sees_its_own_task_done,
                    a_wait_that_includes_the_waiter_is_refused,
                    the_hook_of_a_discarded_task_cannot_wait_either);
    return suite;
}
