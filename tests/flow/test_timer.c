/* Timers on real threads. Their timing is checked in virtual time, in scenarios/timers.c. */
#include "flow/futures.h"

#include <string.h>

#define TIMER(pool, fn, arg, ...) timer_with(pool, fn, arg, &(weft_timer_config){__VA_ARGS__})
#define TICK WEFT_MS(0.2)

static struct gate gate;
static struct latch firings, dones;
static struct record record;
static weft_timer *timer;

static void timer_with(weft_pool *pool, weft_fn fn, void *arg, const weft_timer_config *config) {
    REQUIRE_OK(weft_timer_create(&timer, pool, fn, arg, config));
}

static weft_timer_stats timer_stats(void) {
    weft_timer_stats stats;
    REQUIRE_OK(weft_timer_get_stats(timer, &stats));
    return stats;
}

static void note_done(void *unused, const weft_outcome *outcome) {
    (void)unused;
    record_done(&record, outcome);
    latch_raise(&dones);
}

static void no_hook(void *unused, const weft_outcome *outcome) {
    (void)outcome;
    never_runs(unused);
}

START_TEST(one_tick_fires_once_and_no_sooner_than_its_delay) {
    use_test_allocator();
    struct target target = target_create(_i, 2, no_hook);
    int64_t began = monotonic_now();
    TIMER(target.pool, record_run, &record, .delay = WEFT_MS(3), .group = target.group,
          .task.done = note_done);
    latch_wait(&dones, 1);
    ck_assert_int_ge(monotonic_now() - began, WEFT_MS(3));
    ck_assert_int_eq(weft_timer_check(timer), 0);
    weft_timer_stats stats = timer_stats();
    ck_assert(stats.fired == 1 && stats.failed == 0 && stats.missed == 0 && stats.stopped);
    ck_assert_int_eq(weft_timer_destroy(timer), 0);
    ck_assert(ran_once(&record));
    ck_assert_int_eq(target_destroy(target), 0);
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

START_TEST(the_failure_of_the_only_firing_is_the_timers_and_the_waits) {
    struct target target = target_create(_i, 1, NULL);
    const weft_error *error;
    TIMER(target.pool, fail_and_keep, &error, .group = target.group, .task.name = "flush");
    ck_assert_int_eq(target_destroy(target), TASK_FAILURE);
    ck_assert_str_eq(weft_failure_at(0)->label, "flush");
    ck_assert_uint_eq(timer_stats().failed, 1);
    REQUIRE_ERROR(weft_timer_check(timer), TASK_FAILURE, TASK_MESSAGE);
    REQUIRE_ERROR(weft_timer_destroy(timer), TASK_FAILURE, TASK_MESSAGE);
    ck_assert_ptr_eq(weft_last_error(), error);
    weft_error_release(error);
}
END_TEST

static int count_in_copy(void *copy) {
    REQUIRE(weft_context() == &gate && strcmp(weft_task_name(), "count") == 0);
    REQUIRE_EQ((*(unsigned *)copy)++, latch_count(&firings));
    latch_raise(&firings);
    return *(unsigned *)copy == 1 ? TASK_FAILURE : 0;
}

START_TEST(firings_share_one_copy_and_go_on_after_a_failure) {
    weft_pool *pool = POOL(.max_workers = 4);
    unsigned count = 0;
    char name[] = "count";
    TIMER(pool, count_in_copy, &count, .period = TICK,
          .task = {.copy_size = sizeof count, .name = name, .context = &gate, .done = note_done});
    name[0] = 0;
    latch_wait(&firings, 10);
    ck_assert_int_eq(weft_timer_check(timer), 0);
    ck_assert(timer_stats().fired >= 10 && timer_stats().failed == 1 && !timer_stats().stopped);
    ck_assert_int_eq(weft_timer_destroy(timer), 0);
    ck_assert(count == 0 && record.dones == 1 && record.ran && record.code == WEFT_ECANCELED);
    ck_assert_int_eq(weft_pool_destroy(pool), TASK_FAILURE);
}
END_TEST

START_TEST(a_cancel_signals_a_running_firing_and_is_no_failure) {
    struct target target = target_create(_i, 1, NULL);
    TIMER(target.pool, await_cancel, &firings, .period = TICK, .group = target.group);
    latch_wait(&firings, 1);
    EVENTUALLY(timer_stats().missed > 2);
    weft_timer_cancel(timer);
    ck_assert_int_eq(weft_timer_check(timer), WEFT_ECANCELED);
    ck_assert_int_eq(weft_timer_destroy(timer), 0);
    ck_assert_int_eq(target_destroy(target), 0);
    ck_assert_uint_eq(latch_count(&firings), 1);
}
END_TEST

START_TEST(a_destroy_does_not_wait_for_a_queued_firing) {
    use_test_allocator();
    struct target target = target_create(_i, 1, NULL);
    occupy_workers(target.pool, &gate, 1);
    TIMER(target.pool, never_runs, NULL, .group = target.group, .task.done = note_done);
    ck_assert_int_eq(weft_timer_destroy(timer), 0);
    ck_assert(was_discarded(&record));
    open_gate(&gate);
    ck_assert_int_eq(target_destroy(target), 0);
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

static int destroy_timer(void *unused) {
    (void)unused;
    return weft_timer_destroy(timer);
}

START_TEST(a_destroy_waits_for_a_running_firing_which_may_still_succeed) {
    weft_pool *pool = POOL(0);
    TIMER(pool, stop_at_gate, &gate, .task.done = note_done);
    latch_wait(&gate.entered, 1);
    struct call destroyer;
    call_start(&destroyer, destroy_timer, NULL);
    call_await_blocked(&destroyer);
    ck_assert_uint_eq(latch_count(&dones), 0);
    open_gate(&gate);
    ck_assert_int_eq(call_finish(&destroyer), 0);
    ck_assert(record.dones == 1 && record.ran && record.code == 0);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

static void destroy_when_done(void *unused, const weft_outcome *outcome) {
    REQUIRE_OK(destroy_timer(unused));
    note_done(unused, outcome);
}

START_TEST(a_timer_can_be_destroyed_by_its_firing_or_its_hook) {
    use_test_allocator();
    weft_pool *pool = POOL(0);
    if (_i == 0)
        TIMER(pool, destroy_timer, NULL, .period = TICK, .task.done = note_done);
    else
        TIMER(pool, do_nothing, NULL, .delay = TICK, .task.done = destroy_when_done);
    latch_wait(&dones, 1);
    destroy_and_find_no_leak(pool);
    ck_assert_uint_eq(record.dones, 1);
}
END_TEST

START_TEST(a_close_stops_it_at_its_next_tick_or_when_asked) {
    use_test_allocator();
    struct target target = target_create(_i % TARGET_KINDS, 1, NULL);
    bool ticks = _i >= TARGET_KINDS;
    TIMER(target.pool, do_nothing, NULL, .delay = ticks ? TICK : HOUR, .period = TICK,
          .group = target.group, .task.done = note_done);
    ck_assert_int_eq(target_destroy(target), 0);
    if (ticks)
        latch_wait(&dones, 1);
    ck_assert_int_eq(weft_timer_check(timer), WEFT_ECLOSED);
    ck_assert_int_eq(weft_timer_destroy(timer), WEFT_ECLOSED);
    ck_assert(record.dones == 1 && record.code == WEFT_ECLOSED);
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

START_TEST(a_firing_overdraws_and_a_dropped_one_is_missed) {
    weft_pool *pool = POOL(.max_workers = 1, .max_queued = WEFT_NO_QUEUE);
    occupy_workers(pool, &gate, 1);
    TIMER(pool, never_runs, NULL, .period = HOUR);
    ck_assert_uint_eq(stats_of(pool).queued, 1);
    weft_pool_cancel(pool);
    ck_assert(timer_stats().missed == 1 && timer_stats().fired == 0);
    ck_assert_int_eq(weft_timer_destroy(timer), WEFT_ECLOSED);
    open_gate(&gate);
    ck_assert_int_eq(weft_pool_destroy(pool), WEFT_ECANCELED);
}
END_TEST

START_TEST(its_token_stops_it_with_the_tokens_reason) {
    weft_pool *pool = POOL(0);
    weft_token *token;
    REQUIRE_OK(weft_token_create(&token, NULL));
    bool is_early = _i;
    if (is_early)
        weft_token_cancel_with(token, "the shard closed");
    TIMER(pool, never_runs, NULL, .delay = is_early ? 0 : HOUR,
          .task = {.token = token, .done = note_done});
    weft_token_cancel_with(token, "the shard closed");
    weft_token_destroy(token);
    ck_assert(was_discarded(&record));
    REQUIRE_ERROR(weft_timer_check(timer), WEFT_ECANCELED, "the shard closed");
    ck_assert_int_eq(weft_timer_destroy(timer), 0);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

static bool retry_twice(const weft_error *error, void *arg) {
    REQUIRE(weft_error_code(error) == TASK_FAILURE && arg == &record);
    latch_raise(&firings);
    return latch_count(&firings) <= 2;
}

START_TEST(a_firing_is_retried_and_a_destroy_ends_its_back_off) {
    weft_pool *pool = POOL(0);
    weft_retry retry = {.max_attempts = 9, .delay = TICK, .should_retry = retry_twice};
    TIMER(pool, fail_plainly, &record, .task.retry = retry);
    ck_assert_int_eq(weft_pool_wait(pool), TASK_FAILURE);
    ck_assert(latch_count(&firings) == 3 && timer_stats().fired == 1 && timer_stats().failed == 1);
    ck_assert_int_eq(weft_timer_destroy(timer), TASK_FAILURE);

    TIMER(pool, fail_plainly, NULL, .task.retry = {.max_attempts = 2, .delay = HOUR});
    EVENTUALLY(timer_stats().fired == 1 && stats_of(pool).queued == 1);
    ck_assert_int_eq(weft_timer_destroy(timer), 0);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

START_TEST(a_million_far_timers_give_their_memory_back) {
    enum { COUNT = UNDER_SANITIZER ? 20000 : 1000000 };
    static weft_timer *timers[COUNT];
    use_test_allocator();
    weft_pool *pool = POOL(0);
    TIMER(pool, never_runs, NULL, .delay = HOUR);
    size_t bytes = live_bytes();
    for (int i = 0; i < COUNT; i++)
        REQUIRE_OK(weft_timer_create(&timers[i], pool, never_runs, NULL,
                                     &(weft_timer_config){.delay = HOUR}));
    for (int i = 0; i < COUNT; i++)
        REQUIRE_OK(weft_timer_destroy(timers[i]));
    ck_assert_uint_le(live_bytes(), bytes + (64 << 10));
    ck_assert_uint_eq(weft_pool_workers(pool), 0);
    ck_assert_int_eq(weft_timer_destroy(timer), 0);
    destroy_and_find_no_leak(pool);
}
END_TEST

static int use_inherited(void *unused) {
    weft_timer_cancel(timer);
    REQUIRE_ERROR(weft_timer_check(timer), WEFT_EFORKED, "fork");
    REQUIRE_EQ(weft_timer_get_stats(timer, &(weft_timer_stats){0}), WEFT_EFORKED);
    REQUIRE_EQ(destroy_timer(unused), WEFT_EFORKED);
    return (int)record.dones;
}

START_TEST(the_child_of_a_fork_cannot_use_it) {
    weft_pool *pool = POOL(0);
    TIMER(pool, never_runs, NULL, .delay = HOUR, .task.done = note_done);
    ck_assert_int_eq(status_of_child(use_inherited, NULL), 0);
    ck_assert_int_eq(weft_timer_destroy(timer), 0);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

#define CREATE(...)                                                                                \
    weft_timer_create(&timer, pool, never_runs, NULL,                                              \
                      &(weft_timer_config){.task.done = no_hook, __VA_ARGS__})

START_TEST(a_refused_create_gives_no_timer_and_calls_no_hook) {
    use_test_allocator();
    weft_pool *pool = POOL(0);
    REQUIRE_INVALID(weft_timer_create(NULL, pool, never_runs, NULL, NULL), "timer");
    REQUIRE_INVALID(weft_timer_create(&timer, pool, NULL, NULL, NULL), "fn");
    REQUIRE_INVALID(CREATE(.delay = -1), "delay");
    REQUIRE_INVALID(CREATE(.period = -1), "period");
    REQUIRE_INVALID(CREATE(.task.delay = 1), "task.delay");
    REQUIRE_INVALID(CREATE(.task.timeout = -1), "timeout");
    REQUIRE_INVALID(CREATE(.task.copy_size = 1), "arg");
    REQUIRE_INVALID(weft_timer_check(NULL), "timer");
    REQUIRE_INVALID(weft_timer_get_stats(NULL, &(weft_timer_stats){0}), "timer");
    weft_timer_cancel(NULL);
    weft_pool_close(pool);
    REQUIRE_ERROR(CREATE(.delay = HOUR), WEFT_ECLOSED, "closed");
    ck_assert_ptr_null(timer);
    ck_assert_int_eq(weft_timer_destroy(timer), 0);
    destroy_and_find_no_leak(pool);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite =
        SUITE("timer", firings_share_one_copy_and_go_on_after_a_failure,
              a_destroy_waits_for_a_running_firing_which_may_still_succeed,
              a_firing_overdraws_and_a_dropped_one_is_missed,
              a_firing_is_retried_and_a_destroy_ends_its_back_off,
              a_million_far_timers_give_their_memory_back, the_child_of_a_fork_cannot_use_it,
              a_refused_create_gives_no_timer_and_calls_no_hook);
    SUITE_ADD_LOOPS(suite, TARGET_KINDS, one_tick_fires_once_and_no_sooner_than_its_delay,
                    the_failure_of_the_only_firing_is_the_timers_and_the_waits,
                    a_cancel_signals_a_running_firing_and_is_no_failure,
                    a_destroy_does_not_wait_for_a_queued_firing);
    SUITE_ADD_LOOPS(suite, 2, a_timer_can_be_destroyed_by_its_firing_or_its_hook,
                    its_token_stops_it_with_the_tokens_reason);
    suite_add_loop(suite, a_close_stops_it_at_its_next_tick_or_when_asked, 2 * TARGET_KINDS);
    return suite;
}
