/* A task's own token, timeout and delay. */
#include "sched/pressure.h"

static struct gate gate;
static struct target target;
static struct record record;
static struct latch started;

#define SUBMIT(fn, arg, ...)                                                                       \
    REQUIRE_OK(target_submit_with(target, fn, arg, &(weft_task_config){__VA_ARGS__}))

static bool never_ran(int code) {
    return record.runs == 0 && record.dones == 1 && !record.ran && record.code == code;
}

static int sleep_for_good(void *latch) {
    latch_raise(latch);
    return weft_sleep(WEFT_FOREVER);
}

START_TEST(bad_settings_are_named) {
    target = unbounded(_i, 1);
    REQUIRE_INVALID(
        target_submit_with(target, never_runs, NULL, &(weft_task_config){.timeout = -1}),
        "timeout");
    REQUIRE_INVALID(target_submit_with(target, never_runs, NULL, &(weft_task_config){.delay = -1}),
                    "delay");
    REQUIRE_OK(target_destroy(target));
}
END_TEST

/* ---- Tokens ---- */

START_TEST(a_token_cancels_a_running_task_and_no_other) {
    target = unbounded(_i, 1);
    weft_token *parent = child_of(NULL);
    weft_token *token = child_of(parent);
    SUBMIT(sleep_for_good, &started, .token = token);
    weft_token_destroy(token); /* the task has its own reference */
    REQUIRE_OK(submit_record(target, &record));
    latch_wait(&started, 1);
    weft_token_cancel_with(parent, "the client has gone");
    REQUIRE_ERROR(target_destroy(target), WEFT_ECANCELED, "the client has gone");
    ck_assert(ran_once(&record));
    weft_token_destroy(parent);
}
END_TEST

START_TEST(a_queued_task_is_discarded_in_its_turn_with_the_tokens_reason) {
    target = unbounded(_i, 1);
    hold_tasks(target, &gate, 1);
    weft_token *token = child_of(NULL);
    SUBMIT(record_run, &record, .done = record_done, .token = token);
    weft_token_cancel_with(token, "the client has gone");
    ck_assert_uint_eq(record.dones, 0);
    open_gate(&gate);
    ck_assert_int_eq(target_wait(target), WEFT_ECANCELED);
    ck_assert_ptr_eq(weft_last_error(), weft_token_reason(token));
    ck_assert(was_discarded(&record));
    ck_assert_uint_eq(metrics_in(target).discarded, 1);
    REQUIRE_OK(target_destroy(target));
    weft_token_destroy(token);
}
END_TEST

static int cancel_self(void *unused) {
    (void)unused;
    weft_token_cancel(weft_current_token());
    REQUIRE_EQ(weft_check(), WEFT_ECANCELED);
    return 0;
}

START_TEST(a_task_with_a_token_or_timeout_cancels_only_itself) {
    target = unbounded(_i, 1);
    weft_token *token = child_of(NULL);
    SUBMIT(cancel_self, NULL, .token = token);
    SUBMIT(cancel_self, NULL, .timeout = HOUR);
    REQUIRE_OK(submit_record(target, &record));
    REQUIRE_OK(target_destroy(target));
    ck_assert(ran_once(&record));
    REQUIRE_OK(weft_token_check(token));
    weft_token_destroy(token);
}
END_TEST

START_TEST(a_task_with_a_token_still_hears_of_its_pools_cancel) {
    target = unbounded(_i, 1);
    SUBMIT(sleep_for_good, &started, .timeout = HOUR);
    latch_wait(&started, 1);
    weft_pool_cancel(target.pool);
    ck_assert_int_eq(target_destroy(target), WEFT_ECANCELED);
}
END_TEST

static int pass_own_token_on(void *unused) {
    (void)unused;
    SUBMIT(sleep_for_good, &started, .token = weft_current_token());
    return 0;
}

START_TEST(a_task_may_outlive_the_task_whose_token_it_has) {
    target = unbounded(_i, 1);
    weft_token *token = child_of(NULL);
    SUBMIT(pass_own_token_on, NULL, .token = token);
    latch_wait(&started, 1);
    weft_token_cancel(token);
    ck_assert_int_eq(target_destroy(target), WEFT_ECANCELED);
    weft_token_destroy(token);
}
END_TEST

/* ---- Timeouts ---- */

START_TEST(a_timeout_stops_a_task) {
    target = unbounded(_i, 1);
    int64_t began = monotonic_now();
    SUBMIT(sleep_for_good, &started, .name = "slow", .timeout = WEFT_MS(10));
    ck_assert_int_eq(target_wait(target), WEFT_ETIMEDOUT);
    ck_assert_int_ge(monotonic_now() - began, WEFT_MS(10));
    ck_assert_str_eq(weft_failure_at(0)->label, "slow");
    weft_metrics metrics = metrics_in(target);
    ck_assert_uint_eq(metrics.timed_out, 1);
    ck_assert_uint_eq(metrics.failed, latch_count(&started));
    ck_assert_uint_eq(metrics.failed + metrics.discarded, 1);
    REQUIRE_OK(target_destroy(target));
}
END_TEST

START_TEST(a_timeout_is_counted_from_the_submit) {
    target = unbounded(_i, 1);
    hold_tasks(target, &gate, 1);
    SUBMIT(record_run, &record, .done = record_done, .timeout = WEFT_MS(1));
    REQUIRE_OK(weft_sleep(WEFT_MS(1))); /* the timeout itself */
    ck_assert_uint_eq(record.dones, 0);
    open_gate(&gate);
    ck_assert_int_eq(target_wait(target), WEFT_ETIMEDOUT);
    ck_assert(never_ran(WEFT_ETIMEDOUT));
    weft_metrics metrics = metrics_in(target);
    ck_assert_uint_eq(metrics.timed_out, 1);
    ck_assert_uint_eq(metrics.discarded, 1);
    ck_assert_uint_eq(metrics.failed, 0);
    REQUIRE_OK(target_destroy(target));
}
END_TEST

static int succeed_late(void *arg) {
    REQUIRE_EQ(weft_sleep(WEFT_FOREVER), WEFT_ETIMEDOUT);
    REQUIRE_EQ(weft_token_time_left(weft_current_token()), 0);
    return record_run(arg);
}

START_TEST(a_task_that_returns_zero_has_succeeded_however_late) {
    target = unbounded(_i, 1);
    int code = 0;
    for (weft_duration timeout = WEFT_MS(1); !record.ran;
         timeout *= 2) { /* until it gets to start */
        record = (struct record){0};
        SUBMIT(succeed_late, &record, .done = record_done, .timeout = timeout);
        code = target_wait(target);
    }
    ck_assert_int_eq(code, 0);
    ck_assert(ran_once(&record));
    REQUIRE_OK(target_destroy(target));
}
END_TEST

static int check_time_left(void *limit) {
    weft_duration left = weft_token_time_left(weft_current_token());
    REQUIRE(left > 0 && left <= *(weft_duration *)limit && left >= *(weft_duration *)limit / 2);
    return weft_check();
}

START_TEST(a_far_timeout_shows_in_the_token_and_holds_up_nothing) {
    target = unbounded(_i, 1);
    weft_duration limits[] = {HOUR, WEFT_FOREVER / 2, WEFT_FOREVER};
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        SUBMIT(check_time_left, &limits[i], .timeout = limits[i]);
    REQUIRE_OK(target_destroy(target));
}
END_TEST

START_TEST(a_timeout_in_the_queue_trips_fail_fast) {
    target.pool = POOL(.max_workers = 1);
    target.group = GROUP(target.pool, .fail_fast = true);
    hold_tasks(target, &gate, 1);
    SUBMIT(never_runs, NULL, .timeout = 1);
    REQUIRE_OK(submit_record(target, &record));
    open_gate(&gate);
    ck_assert_int_eq(target_destroy(target), WEFT_ETIMEDOUT);
    ck_assert(was_discarded(&record));
}
END_TEST

/* ---- Delays ---- */

static int store_time(void *time) {
    *(int64_t *)time = monotonic_now();
    return 0;
}

START_TEST(a_delayed_task_starts_no_sooner_and_is_awaited) {
    target = unbounded(_i, 1);
    int64_t began = monotonic_now();
    int64_t ran_at = 0;
    SUBMIT(store_time, &ran_at, .delay = WEFT_MS(10));
    REQUIRE_OK(target_wait(target));
    ck_assert_int_ge(ran_at - began, WEFT_MS(10));
    ck_assert_uint_eq(metrics_in(target).retries, 0);
    REQUIRE_OK(target_destroy(target));
}
END_TEST

START_TEST(a_delayed_task_holds_no_worker) {
    target = unbounded(_i, 1);
    SUBMIT(record_run, &record, .done = record_done, .delay = WEFT_FOREVER);
    hold_tasks(target, &gate, 1);
    weft_metrics metrics = metrics_in(target);
    ck_assert_uint_eq(metrics.delayed, 1);
    ck_assert_uint_eq(metrics.queued, 0);
    open_gate(&gate);
    REQUIRE_OK(target_shutdown(target));
    ck_assert(was_discarded(&record));
    ck_assert_int_eq(target_destroy(target), WEFT_ECANCELED);
}
END_TEST

START_TEST(a_delayed_task_keeps_its_place_in_the_bound) {
    target = bounded(_i, 1, 2, REFUSING);
    SUBMIT(never_runs, NULL, .delay = HOUR);
    hold_tasks(target, &gate, 1);
    ck_assert_uint_eq(fill(target), 1);
    target_cancel(target);
    open_gate(&gate);
    ck_assert_int_eq(target_destroy(target), WEFT_ECANCELED);
}
END_TEST

START_TEST(a_deadline_ends_a_delay) {
    target = unbounded(_i % TARGET_KINDS, 1);
    weft_token *token = _i / TARGET_KINDS ? TOKEN(.timeout = WEFT_MS(3)) : NULL;
    SUBMIT(record_run, &record, .done = record_done, .delay = HOUR, .token = token,
           .timeout = token ? 0 : WEFT_MS(3));
    ck_assert_int_eq(target_wait(target), WEFT_ETIMEDOUT);
    ck_assert(never_ran(WEFT_ETIMEDOUT));
    ck_assert_uint_eq(metrics_in(target).timed_out, 1);
    REQUIRE_OK(target_destroy(target));
    weft_token_destroy(token);
}
END_TEST

static int follow(void *unused) {
    (void)unused;
    REQUIRE(ran_once(&record));
    return 0;
}

START_TEST(a_delayed_task_keeps_its_turn_in_a_serial_group) {
    target.pool = POOL(.max_workers = 2);
    target.group = GROUP(target.pool, .max_running = 1);
    SUBMIT(record_run, &record, .done = record_done, .delay = WEFT_MS(5));
    REQUIRE_OK(target_submit(target, follow, NULL));
    REQUIRE_OK(target_destroy(target));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("timeouts", a_timeout_in_the_queue_trips_fail_fast,
                         a_delayed_task_keeps_its_turn_in_a_serial_group);
    SUITE_ADD_LOOPS(
        suite, TARGET_KINDS, bad_settings_are_named, a_token_cancels_a_running_task_and_no_other,
        a_queued_task_is_discarded_in_its_turn_with_the_tokens_reason,
        a_task_with_a_token_or_timeout_cancels_only_itself,
        a_task_with_a_token_still_hears_of_its_pools_cancel,
        a_task_may_outlive_the_task_whose_token_it_has, a_timeout_stops_a_task,
        a_timeout_is_counted_from_the_submit, a_task_that_returns_zero_has_succeeded_however_late,
        a_far_timeout_shows_in_the_token_and_holds_up_nothing,
        a_delayed_task_starts_no_sooner_and_is_awaited, a_delayed_task_holds_no_worker,
        a_delayed_task_keeps_its_place_in_the_bound);
    suite_add_loop(suite, a_deadline_ends_a_delay, 2 * TARGET_KINDS);
    return suite;
}
