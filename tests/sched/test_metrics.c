/* Counts, histograms and the overload query. The race search checks times on a virtual clock. */
#include "support/fixtures.h"

/* A measured pool, one of its levels, or a measured group in a pool that only samples. */
enum { OF_POOL, OF_LEVEL, OF_GROUP, OF_SERIAL_GROUP, SUBJECTS };
static int subject;
static struct target to;

static void make_subject(int kind, unsigned max_workers) {
    subject = kind;
    to.pool = POOL(.max_workers = max_workers, .measure = kind < OF_GROUP);
    if (kind >= OF_GROUP)
        to.group = GROUP(to.pool, .measure = true, .max_running = kind == OF_SERIAL_GROUP);
}

static weft_metrics measure(void) {
    if (to.group)
        return group_metrics_of(to.group);
    return subject == OF_POOL ? metrics_of(to.pool) : level_metrics_of(to.pool, WEFT_BATCH);
}

/* ---- Counts ---- */

START_TEST(counts_follow_tasks_from_queue_to_end) {
    make_subject(_i, 1);
    struct gate gate = {0};
    REQUIRE_OK(target_submit(to, stop_at_gate, &gate));
    latch_wait(&gate.entered, 1);
    weft_task batch[] = {{do_nothing, NULL}, {fail_plainly, NULL}, {fail_plainly, NULL}};
    REQUIRE_OK(target_submit_batch(to, batch, COUNT_OF(batch)));
    REQUIRE_OK(target_submit_copy(to, do_nothing, "", 1));
    weft_metrics held = measure();
    ck_assert(held.queued == 4 && held.running == 1 && held.finished == 0);
    open_gate(&gate);
    REQUIRE_EQ(target_wait(to), TASK_FAILURE);

    weft_pool_pause(to.pool);
    REQUIRE_OK(target_submit_batch(to, batch, COUNT_OF(batch)));
    REQUIRE_OK(target_shutdown(to));
    REQUIRE_EQ(target_submit(to, never_runs, NULL), WEFT_ECLOSED);
    weft_metrics end = measure();
    ck_assert(end.queued == 0 && end.running == 0 && end.delayed == 0 && end.rejected == 0);
    ck_assert(end.finished == 5 && end.failed == 2 && end.discarded == 3);
    ck_assert_uint_eq(end.peak_queued, 4);
    ck_assert_uint_eq(end.queue_length.count, 8);
    ck_assert_uint_eq(end.queue_time.count, 5);
    ck_assert_uint_eq(end.run_time.count, 5);
    REQUIRE_EQ(target_destroy(to), WEFT_ECANCELED);
}
END_TEST

START_TEST(a_retried_task_finishes_once_and_is_timed_for_each_attempt) {
    make_subject(_i, 2);
    weft_task_config retried = {.retry = {.max_attempts = 3, .delay = 1}};
    REQUIRE_OK(target_submit_with(to, fail_plainly, NULL, &retried));
    REQUIRE_EQ(target_wait(to), TASK_FAILURE);
    weft_metrics metrics = measure();
    ck_assert(metrics.finished == 1 && metrics.failed == 1 && metrics.retries == 2);
    ck_assert(metrics.queued == 0 && metrics.running == 0 && metrics.delayed == 0);
    ck_assert_uint_eq(metrics.run_time.count, 3);
    REQUIRE_OK(target_destroy(to));
}
END_TEST

START_TEST(delayed_and_timed_out_tasks_are_counted_apart) {
    make_subject(_i, 2);
    weft_task_config late = {.delay = WEFT_MS(100000), .timeout = 1};
    REQUIRE_OK(target_submit_with(to, never_runs, NULL, &late));
    REQUIRE_EQ(target_wait(to), WEFT_ETIMEDOUT);
    late.timeout = 0;
    REQUIRE_OK(target_submit_with(to, never_runs, NULL, &late));
    EVENTUALLY(measure().delayed == 1);
    ck_assert_uint_eq(measure().queued, 0);
    REQUIRE_OK(target_shutdown(to));
    weft_metrics metrics = measure();
    ck_assert(metrics.discarded == 2 && metrics.timed_out == 1 && metrics.failed == 0);
    ck_assert(metrics.queued == 0 && metrics.delayed == 0);
    REQUIRE_EQ(target_destroy(to), WEFT_ECANCELED);
}
END_TEST

enum { FLOOD = SCALED(30000) };

static int flood(void *unused) {
    for (int i = 0; i < FLOOD; i++) {
        REQUIRE_OK(target_submit(to, do_nothing, unused));
        if (i % 1000 == 0)
            REQUIRE(measure().queued <= 4UL * FLOOD);
    }
    return 0;
}

START_TEST(counts_are_exact_with_many_threads) {
    make_subject(_i, 4);
    struct call outsider;
    call_start(&outsider, flood, NULL);
    REQUIRE_OK(target_submit(to, flood, NULL));
    flood(NULL);
    REQUIRE_OK(call_finish(&outsider));
    REQUIRE_OK(target_wait(to));
    weft_metrics metrics = measure();
    ck_assert(metrics.queued == 0 && metrics.running == 0);
    ck_assert_uint_eq(metrics.finished, 3UL * FLOOD + 1);
    ck_assert_uint_eq(metrics.queue_length.count, metrics.finished);
    ck_assert_uint_eq(metrics.queue_time.count, metrics.finished);
    ck_assert_uint_eq(metrics.run_time.count, metrics.finished);
    REQUIRE_OK(target_destroy(to));
}
END_TEST

START_TEST(a_pool_adds_up_its_levels_and_they_their_groups) {
    weft_pool *pool = POOL(.max_workers = 2, .measure = true);
    weft_group *lazy = GROUP(pool, .priority = WEFT_BACKGROUND, .measure = true, .max_running = 1);
    weft_group *unmeasured = GROUP(pool, .priority = WEFT_BACKGROUND);
    weft_pool_pause(pool);
    REQUIRE_OK(weft_submit_at(pool, WEFT_REALTIME, do_nothing, NULL));
    for (int i = 0; i < 2; i++) {
        REQUIRE_OK(weft_group_submit(unmeasured, do_nothing, NULL));
        REQUIRE_OK(weft_group_submit(lazy, do_nothing, NULL));
    }
    weft_pool_resume(pool);
    REQUIRE_OK(weft_for(pool, 100, skip_range, NULL));
    REQUIRE_OK(weft_run(pool, do_nothing, NULL));
    REQUIRE_OK(weft_pool_wait(pool));
    weft_metrics all[] = {level_metrics_of(pool, 0), level_metrics_of(pool, WEFT_REALTIME),
                          group_metrics_of(lazy), level_metrics_of(pool, WEFT_BACKGROUND),
                          metrics_of(pool)};
    const uint64_t tasks[] = {0, 1, 2, 4, 5};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        ck_assert_uint_eq(all[i].finished, tasks[i]);
        ck_assert_uint_eq(all[i].peak_queued, tasks[i]);
        ck_assert_uint_eq(all[i].run_time.count, tasks[i]);
    }
    REQUIRE_OK(weft_group_destroy(lazy));
    REQUIRE_OK(target_destroy((struct target){pool, unmeasured}));
}
END_TEST

/* ---- Histograms ---- */

static int take_two_milliseconds(void *unused) {
    (void)unused;
    linger(2);
    return 0;
}

START_TEST(histograms_hold_each_tasks_queue_length_and_times) {
    make_subject(_i, 1);
    int64_t began = monotonic_now();
    weft_pool_pause(to.pool);
    for (int i = 0; i < 5; i++)
        REQUIRE_OK(target_submit(to, take_two_milliseconds, NULL));
    linger(3);
    weft_pool_resume(to.pool);
    REQUIRE_OK(target_wait(to));
    int64_t elapsed = monotonic_now() - began;
    weft_metrics metrics = measure();
    for (int length = 0; length < 5; length++)
        ck_assert_uint_eq(metrics.queue_length.buckets[length], 1);
    ck_assert_int_eq(weft_histogram_percentile(&metrics.queue_length, 50), 2);
    ck_assert_int_ge(metrics.run_time.min, WEFT_MS(2));
    ck_assert_double_le(metrics.run_time.sum, (double)(elapsed - WEFT_MS(3)));
    ck_assert_int_ge(metrics.queue_time.min, WEFT_MS(3));
    ck_assert_int_ge(metrics.queue_time.max, WEFT_MS(3 + 4 * 2));
    ck_assert_int_le(metrics.queue_time.max, elapsed - WEFT_MS(2));
    REQUIRE_OK(target_destroy(to));
}
END_TEST

static uint64_t submit_slowly(weft_pool *pool, weft_priority priority) {
    uint64_t before = level_metrics_of(pool, priority).run_time.count;
    for (int i = 0; i < 10; i++) {
        linger(2);
        REQUIRE_OK(weft_submit_at(pool, priority, do_nothing, NULL));
        REQUIRE_OK(weft_pool_wait(pool));
    }
    return level_metrics_of(pool, priority).run_time.count - before;
}

START_TEST(a_pool_samples_every_task_while_they_are_few) {
    weft_pool *pool = POOL(.max_workers = 1);
    ck_assert_uint_eq(submit_slowly(pool, WEFT_BATCH), 10);
    int worker = 0;
    for (int i = 0; i < FLOOD; i++)
        REQUIRE_OK(weft_submit(pool, store_thread_id, &worker));
    REQUIRE_OK(weft_pool_wait(pool));
    ck_assert_uint_eq(submit_slowly(pool, WEFT_REALTIME), 10);
    EVENTUALLY(stays_asleep(worker, 5));
    REQUIRE_OK(weft_submit(pool, do_nothing, NULL)); /* finds out that the flood is over */
    REQUIRE_OK(weft_pool_wait(pool));
    ck_assert_uint_eq(submit_slowly(pool, WEFT_BATCH), 10);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(a_flood_of_one_pool_does_not_weigh_on_the_next) {
    weft_pool *pool = POOL(.max_workers = 1);
    for (int i = 0; i < FLOOD; i++)
        REQUIRE_OK(weft_submit(NULL, do_nothing, NULL));
    ck_assert_uint_ge(submit_slowly(pool, WEFT_BATCH), 9);
    ck_assert_uint_le(metrics_of(pool).run_time.count, 10);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(samples_are_weighted_by_the_tasks_that_they_stand_for) {
    enum { TASKS = 300000 };
    weft_pool *pool = POOL(.max_workers = 2);
    for (int i = 0; i < TASKS; i++)
        REQUIRE_OK(weft_submit(pool, do_nothing, NULL));
    REQUIRE_OK(weft_pool_wait(pool));
    weft_metrics metrics = metrics_of(pool);
    ck_assert_uint_eq(metrics.finished, TASKS);
    ck_assert_uint_le(metrics.run_time.count, TASKS);
    ck_assert_uint_ge(metrics.run_time.count, TASKS / 2);
    ck_assert_uint_eq(metrics.queue_time.count, metrics.run_time.count);
    ck_assert_uint_eq(metrics.queue_length.count, metrics.run_time.count);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

/* ---- Overload ---- */

START_TEST(a_pool_is_overloaded_while_a_task_has_waited_too_long) {
    weft_pool *pool = POOL(.max_workers = 1, .overload_after = WEFT_MS(8));
    to = (struct target){pool, _i ? GROUP(pool, .priority = (weft_priority)_i) : NULL};
    struct gate gate = {0};
    occupy_workers(pool, &gate, 1);
    linger(10);
    ck_assert(!weft_pool_is_overloaded(pool));
    REQUIRE_OK(target_submit(to, do_nothing, NULL));
    linger(10);
    ck_assert(weft_pool_is_overloaded(pool));
    open_gate(&gate);
    REQUIRE_OK(weft_pool_wait(pool));
    ck_assert(!weft_pool_is_overloaded(pool));
    REQUIRE_OK(target_destroy(to));
}
END_TEST

START_TEST(without_a_threshold_dating_begins_at_the_first_query) {
    weft_pool *pool = POOL(.max_workers = 1);
    weft_pool_pause(pool);
    REQUIRE_OK(weft_submit(pool, do_nothing, NULL));
    linger(30);
    int64_t first_asked = monotonic_now();
    EVENTUALLY(weft_pool_is_overloaded(pool));
    ck_assert_int_ge(monotonic_now() - first_asked, WEFT_MS(100));
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(a_long_queue_of_young_tasks_is_no_overload) {
    weft_pool *pool = POOL(.max_workers = 1, .overload_after = _i ? WEFT_FOREVER : WEFT_MS(60000));
    weft_pool_pause(pool);
    for (int i = 0; i < FLOOD; i++)
        REQUIRE_OK(weft_submit(pool, do_nothing, NULL));
    ck_assert(!weft_pool_is_overloaded(pool));
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

/* ---- Bad input ---- */

START_TEST(bad_requests_for_metrics_are_refused) {
    weft_metrics metrics;
    weft_group *group = GROUP(NULL, .name = "plain");
    REQUIRE_INVALID(weft_pool_get_metrics(NULL, NULL), "metrics is NULL");
    REQUIRE_INVALID(weft_priority_get_metrics(NULL, 1, NULL), "metrics is NULL");
    REQUIRE_INVALID(weft_priority_get_metrics(NULL, 4, &metrics), "priority is 4");
    REQUIRE_INVALID(weft_group_get_metrics(group, NULL), "metrics is NULL");
    REQUIRE_INVALID(weft_group_get_metrics(NULL, &metrics), "group is NULL");
    REQUIRE_INVALID(weft_group_get_metrics(group, &metrics), "'plain' was not made with `measure`");
    REQUIRE_OK(weft_group_destroy(group));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("metrics", a_pool_adds_up_its_levels_and_they_their_groups,
                         a_pool_samples_every_task_while_they_are_few,
                         a_flood_of_one_pool_does_not_weigh_on_the_next,
                         samples_are_weighted_by_the_tasks_that_they_stand_for,
                         without_a_threshold_dating_begins_at_the_first_query,
                         bad_requests_for_metrics_are_refused);
    SUITE_ADD_LOOPS(suite, SUBJECTS, counts_follow_tasks_from_queue_to_end,
                    a_retried_task_finishes_once_and_is_timed_for_each_attempt,
                    delayed_and_timed_out_tasks_are_counted_apart,
                    counts_are_exact_with_many_threads,
                    histograms_hold_each_tasks_queue_length_and_times);
    SUITE_ADD_LOOPS(suite, 2, a_pool_is_overloaded_while_a_task_has_waited_too_long,
                    a_long_queue_of_young_tasks_is_no_overload);
    return suite;
}
