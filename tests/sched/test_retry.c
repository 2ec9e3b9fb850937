/* Tasks that are tried again. The exact back-off is checked in virtual time, by the race search. */
#include "sched/pressure.h"

#include <math.h>

static struct target target;

/* A task that fails so many times, each with the attempt's number as its code. */
struct flaky {
    int failures;
    int attempts, dones;
    weft_outcome outcome; /* with a reference to its error */
};

static int try_flaky(void *arg) {
    struct flaky *flaky = arg;
    REQUIRE(!weft_last_error() && flaky->dones == 0);
    if (++flaky->attempts > flaky->failures)
        return 0;
    return weft_fail(flaky->attempts, "attempt %d", flaky->attempts);
}

static void keep_outcome(void *arg, const weft_outcome *outcome) {
    struct flaky *flaky = arg;
    flaky->dones++;
    flaky->outcome = *outcome;
    weft_error_keep(outcome->error);
}

#define SUBMIT(flaky, ...)                                                                         \
    REQUIRE_OK(target_submit_with(target, try_flaky, flaky,                                        \
                                  &(weft_task_config){.done = keep_outcome, __VA_ARGS__}))

static void check_end(struct flaky *flaky, int attempts, int code, int cause) {
    ck_assert_int_eq(flaky->attempts, attempts);
    ck_assert_int_eq(flaky->dones, 1);
    ck_assert(flaky->outcome.ran);
    ck_assert_int_eq(flaky->outcome.code, code);
    ck_assert_int_eq(weft_error_code(weft_error_cause(flaky->outcome.error)), cause);
    weft_error_release(flaky->outcome.error);
}

/* Leaves it waiting for a second attempt that no test sees. */
static void park(struct flaky *flaky, weft_token *token) {
    *flaky = (struct flaky){.failures = 1};
    SUBMIT(flaky, .token = token, .retry = {.max_attempts = 2, .delay = HOUR});
    EVENTUALLY(metrics_of(target.pool).delayed == 1);
}

START_TEST(bad_settings_are_named) {
    const struct {
        weft_retry retry;
        const char *message;
    } cases[] = {
        {{.delay = -1}, "retry.delay"},
        {{.max_delay = -1}, "retry.max_delay"},
        {{.delay = 5, .max_delay = 4}, "retry.max_delay (4 ns) is below retry.delay (5 ns)"},
        {{.factor = 0.5}, "retry.factor is 0.5"},
        {{.factor = -2}, "retry.factor is -2"},
        {{.factor = INFINITY}, "retry.factor is inf"},
        {{.factor = NAN}, "retry.factor"},
        {{.jitter = -0.1}, "retry.jitter is -0.1"},
        {{.jitter = 1.5}, "retry.jitter is 1.5"},
        {{.jitter = NAN}, "retry.jitter"},
    };
    target = unbounded(_i, 1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        weft_task_config config = {.retry = cases[i].retry};
        REQUIRE_INVALID(target_submit_with(target, never_runs, NULL, &config), cases[i].message);
    }
    REQUIRE_OK(target_destroy(target));
}
END_TEST

START_TEST(a_task_is_tried_until_it_succeeds) {
    target = unbounded(_i, 2);
    struct flaky flaky = {.failures = 3};
    int64_t began = monotonic_now();
    SUBMIT(&flaky, .retry = {.max_attempts = 9, .delay = WEFT_MS(1)});
    REQUIRE_OK(target_wait(target));
    ck_assert_int_ge(monotonic_now() - began, WEFT_MS(1 + 2 + 4));
    check_end(&flaky, 4, 0, 0);
    weft_metrics metrics = metrics_in(target);
    ck_assert_uint_eq(metrics.retries, 3);
    ck_assert_uint_eq(metrics.finished, 1);
    ck_assert_uint_eq(metrics.failed + metrics.queued + metrics.delayed + metrics.running, 0);
    REQUIRE_OK(target_destroy(target));
}
END_TEST

START_TEST(only_the_last_failure_is_reported) {
    target = unbounded(_i, 1);
    for (unsigned limit = 0; limit <= 3; limit++) {
        struct flaky flaky = {.failures = 9};
        int attempts = limit ? (int)limit : 1;
        SUBMIT(&flaky, .name = "flaky", .retry = {.max_attempts = limit, .delay = 1});
        ck_assert_int_eq(target_wait(target), attempts);
        ck_assert_ptr_eq(weft_last_error(), flaky.outcome.error);
        ck_assert_uint_eq(weft_failure_count(), 1);
        ck_assert_str_eq(weft_failure_at(0)->label, "flaky");
        check_end(&flaky, attempts, attempts, 0);
    }
    ck_assert_uint_eq(metrics_in(target).failed, 4);
    REQUIRE_OK(target_destroy(target));
}
END_TEST

static bool only_the_first_two(const weft_error *error, void *arg) {
    REQUIRE_EQ(weft_error_code(error), ((struct flaky *)arg)->attempts);
    REQUIRE(weft_context() == &target);
    REQUIRE_EQ(target_wait(target), WEFT_EDEADLOCK);
    return weft_error_code(error) <= 2;
}

START_TEST(should_retry_picks_the_failures_as_part_of_the_task) {
    target = unbounded(_i, 1);
    struct flaky flaky = {.failures = 9};
    SUBMIT(&flaky, .context = &target,
           .retry = {.max_attempts = 9, .delay = 1, .should_retry = only_the_first_two});
    REQUIRE_ERROR(target_destroy(target), 3, "attempt 3");
    check_end(&flaky, 3, 3, 0);
}
END_TEST

static int count_down(void *left) {
    return --*(int *)left;
}

START_TEST(every_attempt_gets_the_same_copy) {
    target = unbounded(_i, 1);
    int left = 3;
    weft_task_config config = {.copy_size = sizeof left, .retry = {.max_attempts = 3, .delay = 1}};
    REQUIRE_OK(target_submit_with(target, count_down, &left, &config));
    REQUIRE_OK(target_destroy(target));
    ck_assert_int_eq(left, 3);
}
END_TEST

START_TEST(between_attempts_it_holds_no_worker_but_is_awaited) {
    target = unbounded(_i, 1);
    struct flaky flaky;
    park(&flaky, NULL);
    struct latch ran = {0};
    REQUIRE_OK(target_submit(target, raise_latch, &ran));
    latch_wait(&ran, 1);
    ck_assert_int_eq(target_wait_for(target, WEFT_MS(2)), WEFT_EPENDING);
    ck_assert_int_eq(weft_pool_wait_for(target.pool, 0), WEFT_EPENDING);
    ck_assert_uint_eq(stats_of(target.pool).queued, 1);
    ck_assert_uint_eq(weft_pool_workers(target.pool), 1);

    REQUIRE_OK(target_shutdown(target));
    check_end(&flaky, 1, WEFT_ECANCELED, 1);
    ck_assert_uint_eq(metrics_in(target).discarded, 1);
    ck_assert_uint_eq(metrics_in(target).delayed, 0);
    ck_assert_int_eq(target_destroy(target), WEFT_ECANCELED);
}
END_TEST

START_TEST(any_cancel_ends_the_back_off_even_in_a_pause) {
    target = unbounded(_i % TARGET_KINDS, 1);
    weft_token *token = child_of(NULL);
    struct flaky flaky;
    park(&flaky, token);
    weft_pool_pause(target.pool);
    if (_i / TARGET_KINDS == 0)
        weft_token_cancel(token);
    else if (_i / TARGET_KINDS == 1)
        target_cancel(target);
    else
        weft_pool_cancel(target.pool);
    ck_assert_int_eq(target_wait(target), WEFT_ECANCELED);
    check_end(&flaky, 1, WEFT_ECANCELED, 1);
    (void)weft_group_destroy(target.group);
    (void)weft_pool_destroy(target.pool);
    weft_token_destroy(token);
}
END_TEST

static int cancel_self_and_fail(void *flaky) {
    weft_token_cancel(weft_current_token());
    return try_flaky(flaky);
}

START_TEST(a_canceled_task_is_not_tried_again) {
    target = unbounded(_i, 1);
    struct flaky flaky = {.failures = 9};
    weft_task_config config = {.done = keep_outcome, .retry = {.max_attempts = 9, .delay = 1}};
    REQUIRE_OK(target_submit_with(target, cancel_self_and_fail, &flaky, &config));
    ck_assert_int_eq(target_destroy(target), 1);
    check_end(&flaky, 1, 1, 0);
}
END_TEST

START_TEST(it_is_not_tried_again_if_its_timeout_would_pass_first) {
    target = unbounded(_i, 1);
    struct flaky flaky = {.failures = 9};
    SUBMIT(&flaky, .timeout = HOUR,
           .retry = {.max_attempts = 9, .delay = 1, .factor = 1e300, .max_delay = WEFT_FOREVER});
    ck_assert_int_eq(target_destroy(target), 2);
    check_end(&flaky, 2, 2, 0);
}
END_TEST

START_TEST(a_close_and_a_destroy_let_it_finish) {
    target = unbounded(_i, 1);
    weft_pool_pause(target.pool);
    struct flaky flaky = {.failures = 2};
    SUBMIT(&flaky, .retry = {.max_attempts = 3, .delay = WEFT_MS(1)});
    target_close(target);
    REQUIRE_OK(target_destroy(target));
    check_end(&flaky, 3, 0, 0);
}
END_TEST

static int follow(void *flaky) {
    REQUIRE_EQ(((struct flaky *)flaky)->dones, 1);
    return 0;
}

START_TEST(it_keeps_its_turn_and_does_not_trip_fail_fast) {
    target.pool = POOL(.max_workers = 2);
    target.group = GROUP(target.pool, .max_running = 1, .fail_fast = true);
    struct flaky flaky = {.failures = 3};
    SUBMIT(&flaky, .retry = {.max_attempts = 4, .delay = WEFT_MS(1)});
    REQUIRE_OK(target_submit(target, follow, &flaky));
    REQUIRE_OK(target_destroy(target));
    check_end(&flaky, 4, 0, 0);
}
END_TEST

static int retry_in_a_group(void *flaky) {
    target.group = group_in(NULL);
    SUBMIT(flaky, .retry = {.max_attempts = 3, .delay = WEFT_MS(1)});
    return weft_group_destroy(target.group);
}

START_TEST(the_only_thread_may_wait_for_it) {
    weft_pool *pool = POOL(.max_workers = 1, .max_threads = 1);
    struct flaky flaky = {.failures = 2};
    REQUIRE_OK(weft_submit(pool, retry_in_a_group, &flaky));
    REQUIRE_OK(weft_pool_destroy(pool));
    check_end(&flaky, 3, 0, 0);
}
END_TEST

START_TEST(the_last_worker_stays_for_it_and_then_leaves) {
    target.pool = POOL(.max_workers = 1, .idle_timeout = 1000);
    weft_token *token = child_of(NULL);
    struct flaky flaky;
    park(&flaky, token);
    linger(5);
    ck_assert_uint_eq(weft_pool_workers(target.pool), 1);
    weft_token_cancel(token);
    EVENTUALLY(weft_pool_workers(target.pool) == 0);
    ck_assert_int_eq(target_destroy(target), WEFT_ECANCELED);
    check_end(&flaky, 1, WEFT_ECANCELED, 1);
    weft_token_destroy(token);
}
END_TEST

/* ---- With a bound ---- */

static struct gate gate, in_hook;

static int fail_at_gate(void *at) {
    stop_at_gate(at);
    return fail_plainly(NULL);
}

START_TEST(a_retry_overdraws) {
    target = bounded(_i, 1, 2, (weft_backpressure){.rate = TRICKLE, .burst = 3});
    weft_task_config config = {.retry = {.max_attempts = 3, .delay = 1}};
    REQUIRE_OK(target_submit_with(target, fail_at_gate, &gate, &config));
    latch_wait(&gate.entered, 1);
    ck_assert_uint_eq(fill(target), 2);
    open_gate(&gate);
    ck_assert_int_eq(target_wait(target), TASK_FAILURE);
    ck_assert_uint_eq(latch_count(&gate.entered), 3);
    ck_assert_uint_eq(metrics_in(target).peak_queued, 3);
    REQUIRE_OK(target_destroy(target));
}
END_TEST

static void stop_in_second_call(void *at) {
    static int calls;
    if (++calls == 2)
        stop_at_gate(at);
}

START_TEST(a_task_on_its_way_to_a_retry_has_one_place) {
    weft_backpressure policy = {
        .high_watermark = 1, .on_high = stop_in_second_call, .arg = &in_hook};
    target = bounded(_i, 2, WEFT_NO_QUEUE, policy);
    struct flaky flaky = {.failures = 1};
    SUBMIT(&flaky, .retry = {.max_attempts = 2, .delay = 1});
    latch_wait(&in_hook.entered, 1);
    hold_tasks(target, &gate, 1);
    ck_assert_uint_eq(fill(target), 0);
    open_gate(&in_hook);
    open_gate(&gate);
    REQUIRE_OK(target_destroy(target));
    check_end(&flaky, 2, 0, 0);
}
END_TEST

START_TEST(a_task_that_failed_on_its_caller_is_tried_again_by_a_worker) {
    target = bounded(_i, 1, WEFT_NO_QUEUE, WHEN_FULL(WEFT_FULL_RUN_ON_CALLER));
    weft_pool_pause(target.pool);
    struct flaky flaky = {.failures = 1};
    SUBMIT(&flaky, .retry = {.max_attempts = 2, .delay = 1});
    ck_assert_int_eq(flaky.attempts, 1);
    weft_pool_resume(target.pool);
    REQUIRE_OK(target_wait(target));
    check_end(&flaky, 2, 0, 0);

    hold_tasks(target, &gate, 1); /* its place has come back, and only once */
    pthread_t runner;
    REQUIRE_OK(target_submit(target, store_thread, &runner));
    ck_assert(pthread_equal(runner, pthread_self()));
    open_gate(&gate);
    REQUIRE_OK(target_destroy(target));
}
END_TEST

START_TEST(many_retries_leave_nothing_behind) {
    use_test_allocator();
    static struct flaky all[SCALED(2000)];
    target = unbounded(_i, 3);
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        all[i].failures = (int)i % 4;
        SUBMIT(&all[i], .timeout = i % 3 ? 0 : HOUR,
               .retry = {.max_attempts = 4, .delay = 20000, .jitter = 1});
    }
    REQUIRE_OK(target_destroy(target));
    for (size_t i = 0; i < COUNT_OF(all); i++)
        REQUIRE(all[i].attempts == all[i].failures + 1 && all[i].dones == 1);
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite =
        SUITE("retry", it_keeps_its_turn_and_does_not_trip_fail_fast,
              the_only_thread_may_wait_for_it, the_last_worker_stays_for_it_and_then_leaves);
    SUITE_ADD_LOOPS(
        suite, TARGET_KINDS, bad_settings_are_named, a_task_is_tried_until_it_succeeds,
        only_the_last_failure_is_reported, should_retry_picks_the_failures_as_part_of_the_task,
        every_attempt_gets_the_same_copy, between_attempts_it_holds_no_worker_but_is_awaited,
        a_canceled_task_is_not_tried_again, it_is_not_tried_again_if_its_timeout_would_pass_first,
        a_close_and_a_destroy_let_it_finish, a_retry_overdraws,
        a_task_on_its_way_to_a_retry_has_one_place,
        a_task_that_failed_on_its_caller_is_tried_again_by_a_worker,
        many_retries_leave_nothing_behind);
    suite_add_loop(suite, any_cancel_ends_the_back_off_even_in_a_pause, 3 * TARGET_KINDS);
    return suite;
}
