/* The capacity of a bounded pool or group, its rate, and what it counts. */
#include "sched/pressure.h"

#include <math.h>
#include <stdlib.h>

static struct gate gate;
static struct target target;
static atomic_uint runs;

static void finish(void) {
    open_gate(&gate);
    weft_pool_resume(target.pool);
    REQUIRE_OK(target_destroy(target));
}

START_TEST(bad_settings_are_named) {
    const struct {
        weft_backpressure policy;
        const char *message;
    } cases[] = {
        {{.when_full = (weft_full_policy)5}, "backpressure.when_full is 5"},
        {{.when_full = (weft_full_policy)-1}, "backpressure.when_full is -1"},
        {{.timeout = -1}, "backpressure.timeout"},
        {{.rate = -1}, "backpressure.rate is -1"},
        {{.rate = 2e9}, "backpressure.rate is 2e+09"},
        {{.rate = NAN}, "backpressure.rate"},
        {{.burst = 2}, "there is no rate"},
        {{.low_watermark = 1}, "high_watermark (0) is not above low_watermark (1)"},
        {{.high_watermark = 3, .low_watermark = 3}, "high_watermark (3)"},
        {{.on_high = free}, "high_watermark (0)"},
        {{.on_low = free}, "high_watermark (0)"},
    };
    weft_pool *host = POOL(.max_workers = 1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        weft_pool *pool;
        weft_group *group;
        weft_pool_config of_pool = {.backpressure = cases[i].policy};
        weft_group_config of_group = {.backpressure = cases[i].policy};
        REQUIRE_INVALID(weft_pool_create(&pool, &of_pool), cases[i].message);
        REQUIRE_INVALID(weft_group_create(&group, host, &of_group), cases[i].message);
        ck_assert(!pool && !group);
    }
    REQUIRE_OK(weft_pool_destroy(host));
}
END_TEST

START_TEST(capacity_is_the_workers_plus_the_queue) {
    target = bounded(_i, 4, 10, REFUSING);
    for (int i = 0; i < 14; i++) /* whether or not the workers have started */
        REQUIRE_OK(target_submit(target, stop_at_gate, &gate));
    struct record refused = {0};
    ck_assert_int_eq(submit_record(target, &refused), WEFT_EFULL);
    latch_wait(&gate.entered, 4);
    ck_assert_uint_eq(fill(target), 0);

    weft_metrics metrics = metrics_in(target);
    ck_assert_uint_eq(metrics.running, 4);
    ck_assert_uint_eq(metrics.queued, 10);
    ck_assert_uint_eq(metrics.rejected, 2);
    ck_assert_uint_eq(metrics.blocked_too_long, 0);
    finish();
    ck_assert_uint_eq(refused.runs + refused.dones, 0);
}
END_TEST

START_TEST(a_refusal_leaves_the_last_error_alone) {
    target = bounded(_i, 1, WEFT_NO_QUEUE, REFUSING);
    hold_tasks(target, &gate, 1);
    fail_plainly(NULL);
    ck_assert_uint_eq(fill(target), 0);
    ck_assert_str_eq(weft_error_message(weft_last_error()), TASK_MESSAGE);
    finish();
}
END_TEST

START_TEST(no_queue_accepts_only_what_can_start) {
    target = bounded(_i, 3, WEFT_NO_QUEUE, REFUSING);
    for (int round = 0; round < 20; round++) {
        struct gate held = {0};
        hold_tasks(target, &held, 3);
        ck_assert_uint_eq(fill(target), 0);
        open_gate(&held);
        REQUIRE_OK(target_wait(target));
    }
    finish();
}
END_TEST

START_TEST(a_huge_bound_is_no_bound) {
    target = bounded(_i, 1, WEFT_NO_QUEUE - 1, REFUSING);
    hold_tasks(target, &gate, 1);
    REQUIRE_OK(submit_many(target, 16, count_run, &runs));
    finish();
    ck_assert_uint_eq(runs, 16);
}
END_TEST

static void stop_in_hook(void *at, const weft_outcome *outcome) {
    (void)outcome;
    stop_at_gate(at);
}

START_TEST(a_place_is_held_until_the_hook_returns) {
    target = bounded(_i, 1, WEFT_NO_QUEUE, REFUSING);
    REQUIRE_OK(
        target_submit_with(target, do_nothing, &gate, &(weft_task_config){.done = stop_in_hook}));
    latch_wait(&gate.entered, 1);
    ck_assert_uint_eq(fill(target), 0);
    open_gate(&gate);
    REQUIRE_OK(target_wait(target));
    REQUIRE_OK(target_submit(target, do_nothing, NULL));
    finish();
}
END_TEST

START_TEST(a_paused_pool_has_no_free_workers) {
    target = bounded(_i, 4, 3, REFUSING);
    weft_pool_pause(target.pool);
    ck_assert_uint_eq(fill(target), 3);
    ck_assert_uint_eq(metrics_in(target).peak_queued, 3);
    weft_pool_resume(target.pool);
    REQUIRE_OK(target_wait(target));
    ck_assert_uint_eq(metrics_in(target).peak_queued, 3);
    hold_tasks(target, &gate, 4);
    ck_assert_uint_eq(fill(target), 3);
    finish();
}
END_TEST

START_TEST(capacity_follows_a_resize) {
    target = bounded(_i, 1, 2, REFUSING);
    hold_tasks(target, &gate, 1);
    REQUIRE_OK(weft_pool_add_workers(target.pool, 2));
    hold_tasks(target, &gate, 2);
    REQUIRE_OK(weft_pool_remove_workers(target.pool, 2));
    ck_assert_uint_eq(fill(target), 2); /* the surplus workers take no places in the queue */
    finish();
}
END_TEST

START_TEST(a_batch_is_taken_whole_or_not_at_all) {
    target = bounded(_i, 1, 5, REFUSING);
    hold_tasks(target, &gate, 1);
    REQUIRE_OK(submit_many(target, 2, count_run, &runs));
    ck_assert_int_eq(submit_many(target, 4, never_runs, NULL), WEFT_EFULL);
    ck_assert_uint_eq(metrics_in(target).rejected, 4);
    REQUIRE_OK(submit_many(target, 3, count_run, &runs));
    ck_assert_uint_eq(fill(target), 0);
    ck_assert_uint_eq(metrics_in(target).peak_queued, 5);
    finish();
    ck_assert_uint_eq(runs, 5);
}
END_TEST

START_TEST(discarded_tasks_give_their_places_back) {
    target = bounded(TARGET_POOL, 1, 3, REFUSING);
    hold_tasks(target, &gate, 1);
    struct target doomed = {target.pool, group_in(target.pool)};
    ck_assert_uint_eq(fill(doomed), 3);
    ck_assert_uint_eq(fill(target), 0);
    weft_group_cancel(doomed.group);
    ck_assert_int_eq(weft_group_destroy(doomed.group), WEFT_ECANCELED);
    ck_assert_uint_eq(fill(target), 3);
    finish();
}
END_TEST

START_TEST(a_task_blocked_in_a_wait_holds_no_place) {
    struct gate far = {0};
    struct target other = unbounded(TARGET_POOL, 1);
    hold_tasks(other, &far, 1);
    target = bounded(TARGET_POOL, 2, 1, REFUSING);
    for (int i = 0; i < 2; i++)
        REQUIRE_OK(target_submit(target, wait_for_target, &other));
    EVENTUALLY(stats_of(target.pool).blocked_workers == 2);
    hold_tasks(target, &gate, 2);
    ck_assert_uint_eq(fill(target), 1);
    open_gate(&far);
    open_gate(&gate);
    REQUIRE_OK(target_wait(target));

    struct gate again = {0}; /* the places that were lent have come back */
    hold_tasks(target, &again, 2);
    ck_assert_uint_eq(fill(target), 1);
    open_gate(&again);
    finish();
    REQUIRE_OK(target_destroy(other));
}
END_TEST

static int hold_a_thief(void *at) {
    return as_stolen_job(stop_at_gate, at);
}

static int hold_both_workers(void *at) {
    return weft_both(stop_at_gate, at, stop_at_gate, at);
}

START_TEST(a_worker_that_runs_a_job_is_not_free) {
    target = bounded(TARGET_POOL, 2, WEFT_NO_QUEUE, REFUSING);
    REQUIRE_OK(target_submit(target, hold_both_workers, &gate));
    latch_wait(&gate.entered, 2);
    ck_assert_uint_eq(fill(target), 0);
    finish();
}
END_TEST

START_TEST(a_blocked_joiner_is_free) {
    target = bounded(TARGET_POOL, 2, WEFT_NO_QUEUE, REFUSING);
    REQUIRE_OK(target_submit(target, hold_a_thief, &gate));
    latch_wait(&gate.entered, 1);
    EVENTUALLY(stats_of(target.pool).blocked_workers == 1);
    hold_tasks(target, &gate, 1);
    ck_assert_uint_eq(fill(target), 0);
    finish();
}
END_TEST

static int count_two_jobs(void *counter) {
    return weft_both(count_run, counter, count_run, counter);
}

START_TEST(runs_jobs_and_loops_are_never_held_back) {
    target = bounded(TARGET_POOL, 1, 1, (weft_backpressure){.rate = 1e-3, .burst = 2});
    hold_tasks(target, &gate, 1);
    ck_assert_uint_eq(fill(target), 1);
    REQUIRE_OK(weft_run(target.pool, count_two_jobs, &runs));
    REQUIRE_OK(weft_for(target.pool, 100, count_range, &runs));
    ck_assert_uint_eq(runs, 102);
    finish();
}
END_TEST

START_TEST(a_groups_workers_are_its_max_running) {
    target.pool = POOL(.max_workers = 4);
    target.group = GROUP(target.pool, .max_running = 2, .max_queued = 3);
    hold_tasks(target, &gate, 2);
    ck_assert_uint_eq(fill(target), 3);
    REQUIRE_OK(weft_submit(target.pool, do_nothing, NULL));
    finish();
}
END_TEST

START_TEST(a_groups_task_needs_room_in_the_pool_too) {
    struct target whole = bounded(TARGET_POOL, 1, 3, REFUSING);
    hold_tasks(whole, &gate, 1);
    struct target filler = {whole.pool, group_in(whole.pool)};
    REQUIRE_OK(submit_many(filler, 2, never_runs, NULL));
    target.pool = whole.pool;
    target.group = GROUP(whole.pool, .max_running = 1, .max_queued = 1, .measure = true);
    ck_assert_uint_eq(fill(target), 1);
    ck_assert_uint_eq(metrics_in(target).peak_queued, 1);

    weft_group_cancel(filler.group);
    ck_assert_uint_eq(fill(target),
                      1); /* the pool's refusal has used up none of the group's room */
    ck_assert_uint_eq(fill(whole), 1);
    ck_assert_uint_eq(metrics_in(target).rejected, 2);
    ck_assert_uint_eq(metrics_in(whole).rejected, 3);
    ck_assert_int_eq(weft_group_destroy(filler.group), WEFT_ECANCELED);
    finish();
}
END_TEST

START_TEST(no_queue_holds_behind_a_groups_limit_too) {
    target = bounded(TARGET_POOL, 4, WEFT_NO_QUEUE, REFUSING);
    target.group = GROUP(target.pool, .max_running = 1);
    hold_tasks(target, &gate, 1);
    ck_assert_uint_eq(fill(target), 0);
    finish();
}
END_TEST

static void *submit_until_refused(void *unused) {
    while (target_submit(target, count_run, &runs) == 0)
        continue;
    return unused;
}

START_TEST(racing_submitters_fill_it_exactly) {
    enum { PLACES = 5000 };
    target = bounded(_i, 1, PLACES, REFUSING);
    hold_tasks(target, &gate, 1);
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = start_thread(submit_until_refused, NULL);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        join_thread(threads[i]);
    ck_assert_uint_eq(metrics_in(target).peak_queued, PLACES);
    ck_assert_uint_eq(metrics_in(target).rejected, COUNT_OF(threads));
    finish();
    ck_assert_uint_eq(runs, PLACES);
}
END_TEST

/* ---- The rate ---- */

START_TEST(the_burst_is_what_may_come_at_once) {
    for (size_t burst = 0; burst < 4; burst++) {
        target = bounded(_i, 2, 0, (weft_backpressure){.rate = TRICKLE, .burst = burst});
        ck_assert_uint_eq(fill(target), burst ? burst : 1);
        REQUIRE_OK(target_wait(target));
        ck_assert_uint_eq(fill(target), 0);
        ck_assert_uint_eq(metrics_in(target).rejected, 2);
        finish();
    }
}
END_TEST

START_TEST(a_refusal_uses_up_none_of_the_burst) {
    target = bounded(_i, 1, 1, (weft_backpressure){.rate = TRICKLE, .burst = 4});
    ck_assert_int_eq(submit_many(target, 5, never_runs, NULL), WEFT_EFULL);
    hold_tasks(target, &gate, 1);
    ck_assert_uint_eq(fill(target), 1);
    open_gate(&gate);
    REQUIRE_OK(target_wait(target));
    REQUIRE_OK(submit_many(target, 2, do_nothing, NULL));
    REQUIRE_OK(target_wait(target));
    ck_assert_uint_eq(fill(target), 0);
    finish();
}
END_TEST

START_TEST(a_blocked_submitter_keeps_to_the_rate) {
    int64_t began = monotonic_now();
    target = bounded(_i, 2, 0, WHEN_FULL(WEFT_FULL_BLOCK, .rate = 1000, .burst = 5));
    for (int i = 0; i < 25; i++)
        REQUIRE_OK(target_submit(target, count_run, &runs));
    ck_assert_int_ge(monotonic_now() - began, WEFT_MS(20));
    finish();
    ck_assert_uint_eq(runs, 25);
}
END_TEST

START_TEST(extreme_rates_do_not_overflow) {
    target = bounded(_i, 1, 0, (weft_backpressure){.rate = 1e-300});
    ck_assert_uint_eq(fill(target), 1);
    finish();
    target = bounded(_i, 1, 0, (weft_backpressure){.rate = 1e9, .burst = SIZE_MAX});
    REQUIRE_OK(submit_many(target, 16, do_nothing, NULL));
    finish();
}
END_TEST

Suite *test_suite(void) {
    Suite *suite =
        SUITE("bounds", bad_settings_are_named, discarded_tasks_give_their_places_back,
              a_task_blocked_in_a_wait_holds_no_place, a_worker_that_runs_a_job_is_not_free,
              a_blocked_joiner_is_free, runs_jobs_and_loops_are_never_held_back,
              a_groups_workers_are_its_max_running, a_groups_task_needs_room_in_the_pool_too,
              no_queue_holds_behind_a_groups_limit_too);
    SUITE_ADD_LOOPS(suite, TARGET_KINDS, capacity_is_the_workers_plus_the_queue,
                    a_refusal_leaves_the_last_error_alone, no_queue_accepts_only_what_can_start,
                    a_huge_bound_is_no_bound, a_place_is_held_until_the_hook_returns,
                    a_paused_pool_has_no_free_workers, capacity_follows_a_resize,
                    a_batch_is_taken_whole_or_not_at_all, racing_submitters_fill_it_exactly,
                    the_burst_is_what_may_come_at_once, a_refusal_uses_up_none_of_the_burst,
                    a_blocked_submitter_keeps_to_the_rate, extreme_rates_do_not_overflow);
    return suite;
}
