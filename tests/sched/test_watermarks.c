/* The hooks at the high and low watermarks. */
#include "sched/pressure.h"

static struct gate gate;
static struct target target;
static atomic_uint runs;

/* Plain, so ThreadSanitizer checks that the hooks never overlap. */
struct calls {
    unsigned highs, lows;
    unsigned runs_at_low;
};
static struct calls calls;

static void note_high(void *arg) {
    REQUIRE(arg == &calls && calls.highs++ == calls.lows);
    (void)stats_of(target.pool); /* takes the pool's lock */
    weft_fail(1, "the hook's own");
}

static void note_low(void *arg) {
    REQUIRE(arg == &calls && ++calls.lows == calls.highs);
    calls.runs_at_low = runs;
    weft_fail(1, "the hook's own");
}

static weft_backpressure marks(size_t high, size_t low) {
    return (weft_backpressure){.high_watermark = high,
                               .low_watermark = low,
                               .on_high = note_high,
                               .on_low = note_low,
                               .arg = &calls};
}

static int count_cleanly(void *counter) {
    REQUIRE(!weft_last_error());
    return count_run(counter);
}

START_TEST(the_hooks_are_called_at_the_marks) {
    target = bounded(_i, 1, 0, marks(5, 2));
    for (unsigned round = 0; round < 3; round++) {
        runs = 0;
        weft_pool_pause(target.pool);
        for (unsigned queued = 1; queued <= 8; queued++) {
            REQUIRE_OK(target_submit(target, count_cleanly, &runs));
            ck_assert_uint_eq(calls.highs, round + (queued >= 5));
        }
        ck_assert_ptr_null(weft_last_error());
        ck_assert_uint_eq(calls.lows, round);
        weft_pool_resume(target.pool);
        REQUIRE_OK(weft_pool_wait(target.pool));
        ck_assert_uint_eq(calls.lows, round + 1);
        ck_assert_uint_eq(calls.runs_at_low, 5); /* as the sixth starts, two are left */
    }
    REQUIRE_OK(target_destroy(target));
}
END_TEST

START_TEST(running_tasks_do_not_count) {
    target = bounded(_i, 3, 0, marks(2, 0));
    for (int i = 0; i < 3; i++)
        hold_tasks(target, &gate, 1);
    REQUIRE_OK(target_submit(target, count_run, &runs));
    open_gate(&gate);
    REQUIRE_OK(target_destroy(target));
    ck_assert_uint_eq(calls.highs + calls.lows, 0);
}
END_TEST

START_TEST(a_batch_jumps_the_high_mark_and_a_cancel_the_low) {
    target = bounded(_i, 1, 0, marks(3, 0));
    weft_pool_pause(target.pool);
    REQUIRE_OK(submit_many(target, 10, never_runs, NULL));
    ck_assert_uint_eq(calls.highs, 1);
    target_cancel(target);
    ck_assert_int_eq(target_destroy(target), WEFT_ECANCELED); /* a worker may be the discarder */
    ck_assert_uint_eq(calls.lows, 1);
}
END_TEST

START_TEST(a_refused_batch_reaches_no_mark) {
    target = bounded(_i, 1, 4, marks(3, 0));
    weft_pool_pause(target.pool);
    ck_assert_int_eq(submit_many(target, 5, never_runs, NULL), WEFT_EFULL);
    REQUIRE_OK(target_destroy(target));
    ck_assert_uint_eq(calls.highs, 0);
}
END_TEST

static void count_hook(void *counter) {
    count_run(counter);
}

START_TEST(either_hook_may_be_left_out) {
    weft_backpressure policy = {.high_watermark = 2, .arg = &runs};
    *(_i ? &policy.on_high : &policy.on_low) = count_hook;
    target = bounded(TARGET_POOL, 1, 0, policy);
    for (unsigned round = 1; round <= 2; round++) {
        REQUIRE_OK(submit_many(target, 2, do_nothing, NULL));
        REQUIRE_OK(target_wait(target));
        ck_assert_uint_eq(runs, round);
    }
    REQUIRE_OK(target_destroy(target));
}
END_TEST

static void refill(void *arg) {
    note_low(arg);
    if (calls.lows < 100)
        REQUIRE_OK(submit_many(target, 3, count_run, &runs));
    REQUIRE_EQ(calls.highs, calls.lows); /* the next hook waits for this one to return */
}

START_TEST(the_low_hook_may_refill_the_queue) {
    weft_backpressure policy = marks(3, 0);
    policy.on_low = refill;
    target = bounded(_i, 1, 0, policy);
    REQUIRE_OK(submit_many(target, 3, count_run, &runs));
    REQUIRE_OK(target_destroy(target));
    ck_assert_uint_eq(runs, 300);
}
END_TEST

static void *submit_bursts(void *unused) {
    for (int i = 0; i < SCALED(5000); i++)
        REQUIRE_OK(submit_many(target, 1 + (size_t)i % 3, count_run, &runs));
    return unused;
}

START_TEST(the_hooks_alternate_among_many_threads_and_end_low) {
    weft_backpressure policy = marks(3, 1);
    policy.when_full = WEFT_FULL_BLOCK;
    target = bounded(_i, 2, 4, policy);
    pthread_t other = start_thread(submit_bursts, NULL);
    submit_bursts(NULL);
    join_thread(other);
    REQUIRE_OK(target_destroy(target));
    ck_assert_uint_gt(calls.highs, 0);
    ck_assert_uint_eq(calls.lows, calls.highs);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("watermarks");
    SUITE_ADD_LOOPS(suite, TARGET_KINDS, the_hooks_are_called_at_the_marks,
                    running_tasks_do_not_count, a_batch_jumps_the_high_mark_and_a_cancel_the_low,
                    a_refused_batch_reaches_no_mark, the_low_hook_may_refill_the_queue,
                    the_hooks_alternate_among_many_threads_and_end_low);
    suite_add_loop(suite, either_hook_may_be_left_out, 2);
    return suite;
}
