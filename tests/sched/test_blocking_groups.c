/* Groups whose tasks do not count against max_workers. */
#include "support/fixtures.h"

static weft_pool *pool;
static struct gate gate, busy;

#define BLOCKING(limit) GROUP(pool, .blocking = true, .max_running = (limit))

static void submit_many(weft_group *group, unsigned count, weft_fn fn, void *arg) {
    for (unsigned i = 0; i < count; i++)
        REQUIRE_OK(weft_group_submit(group, fn, arg));
}

static void require_exactly_held(struct gate *at, unsigned count) {
    EVENTUALLY(latch_count(&at->entered) >= count);
    linger(10);
    REQUIRE_EQ(latch_count(&at->entered), count);
}

static void finish(weft_group *group) {
    open_gate(&gate);
    open_gate(&busy);
    REQUIRE_OK(target_destroy((struct target){pool, group}));
}

START_TEST(the_peak_is_the_limit_while_every_worker_is_busy) {
    static const struct {
        unsigned workers, limit, peak;
    } cases[] = {{1, 3, 3}, {2, 3, 3}, {8, 3, 3}, {2, 1, 1}, {2, 0, WEFT_BLOCKING_LIMIT}};
    pool = POOL(.max_workers = cases[_i].workers);
    occupy_workers(pool, &busy, cases[_i].workers);
    REQUIRE_OK(weft_submit(pool, stop_at_gate, &busy));
    weft_group *group = BLOCKING(cases[_i].limit);
    submit_many(group, 100, stop_at_gate, &gate);
    require_exactly_held(&gate, cases[_i].peak);
    ck_assert_uint_eq(stats_of(pool).blocked_workers, cases[_i].peak);
    open_gate(&gate);
    REQUIRE_OK(weft_group_wait(group));
    ck_assert_uint_eq(latch_count(&gate.entered), 100);
    require_exactly_held(&busy, cases[_i].workers); /* its threads took no CPU work afterwards */
    finish(group);
}
END_TEST

static atomic_uint starts, stops;

static void count_start(unsigned worker, void *unused) {
    (void)worker, (void)unused;
    starts++;
}

static void count_stop(unsigned worker, void *unused) {
    (void)worker, (void)unused;
    stops++;
}

START_TEST(two_thousand_tasks_wait_at_once_on_threads_that_come_and_go) {
    enum { TASKS = SCALED(2000) };
    unsigned threads = thread_count();
    pool = POOL(.max_workers = 2, .idle_timeout = WEFT_MS(1), .stack_size = (size_t)1 << 20,
                .worker_start = count_start, .worker_stop = count_stop);
    weft_group *group = BLOCKING(TASKS);
    ck_assert_uint_eq(thread_count(), threads);
    submit_many(group, TASKS, stop_at_gate, &gate);
    EVENTUALLY(latch_count(&gate.entered) == TASKS);
    ck_assert_uint_ge(starts, TASKS);
    ck_assert_uint_ge(weft_pool_workers(pool), TASKS);
    open_gate(&gate);
    REQUIRE_OK(weft_group_wait(group));
    EVENTUALLY(weft_pool_workers(pool) == 0 && stops == starts && thread_count() == threads);
    finish(group);
}
END_TEST

START_TEST(a_batch_starts_at_once_and_its_threads_are_used_again) {
    pool = POOL(.max_workers = 1, .idle_timeout = WEFT_FOREVER);
    weft_group *group = BLOCKING(50);
    for (int round = 0; round < 20; round++) {
        struct meeting meeting = {.size = 3};
        weft_task tasks[] = {{attend, &meeting}, {attend, &meeting}, {attend, &meeting}};
        REQUIRE_OK(weft_group_submit_batch(group, tasks, COUNT_OF(tasks)));
        REQUIRE_OK(weft_group_wait(group));
        EVENTUALLY(stats_of(pool).idle_workers == weft_pool_workers(pool));
    }
    ck_assert_uint_le(weft_pool_workers(pool), 8);
    finish(group);
}
END_TEST

START_TEST(cpu_work_has_all_its_workers_beside_a_hundred_slow_calls) {
    pool = POOL(.max_workers = 2);
    weft_group *group = BLOCKING(100);
    submit_many(group, 300, stop_at_gate, &gate);
    latch_wait(&gate.entered, 100);
    occupy_workers(pool, &busy, 2);
    REQUIRE_OK(weft_submit(pool, stop_at_gate, &busy));
    require_exactly_held(&busy, 2);
    ck_assert_uint_le(weft_pool_workers(pool), 102);
    finish(group);
}
END_TEST

START_TEST(each_group_has_its_own_limit) {
    pool = POOL(.max_workers = 1);
    weft_group *first = BLOCKING(2);
    weft_group *second = BLOCKING(3);
    submit_many(first, 9, stop_at_gate, &gate);
    submit_many(second, 9, stop_at_gate, &busy);
    require_exactly_held(&gate, 2);
    require_exactly_held(&busy, 3);
    weft_group_release(second);
    finish(first);
}
END_TEST

START_TEST(a_serial_one_keeps_its_order) {
    pool = POOL(.max_workers = 2);
    weft_group *group = BLOCKING(1);
    for (int i = 0; i < 8; i++)
        REQUIRE_OK(weft_group_submit(group, leave_mark, &"abcdefgh"[i]));
    finish(group);
    ck_assert_str_eq(trail(), "abcdefgh");
}
END_TEST

static int fail_first_time(void *attempts) {
    return (*(int *)attempts)++ == 0 ? TASK_FAILURE : 0;
}

static int produce_nothing(void *unused, void **result) {
    *result = unused;
    return 0;
}

START_TEST(delays_retries_and_futures_need_no_worker_either) {
    pool = POOL(.max_workers = 1);
    occupy_workers(pool, &busy, 1);
    weft_group *group = BLOCKING(2);
    int attempts = 0;
    weft_task_config config = {.delay = WEFT_MS(1),
                               .retry = {.max_attempts = 2, .delay = WEFT_MS(1)}};
    REQUIRE_OK(weft_group_submit_with(group, fail_first_time, &attempts, &config));
    REQUIRE_OK(weft_group_wait(group));
    ck_assert_int_eq(attempts, 2);
    weft_future *future;
    REQUIRE_OK(weft_future_submit_with(&future, NULL, produce_nothing, NULL,
                                       &(weft_future_config){.group = group}));
    REQUIRE_OK(weft_future_wait(future));
    weft_future_release(future);
    finish(group);
}
END_TEST

START_TEST(a_pause_holds_it_and_a_cancel_reaches_it) {
    pool = POOL(.max_workers = 1);
    weft_group *group = BLOCKING(3);
    weft_pool_pause(pool);
    submit_many(group, 9, await_cancel, &gate.entered);
    require_exactly_held(&gate, 0);
    weft_pool_resume(pool);
    latch_wait(&gate.entered, 3);
    target_cancel((struct target){pool, _i ? group : NULL});
    ck_assert_int_eq(weft_group_destroy(group), WEFT_ECANCELED);
    ck_assert_uint_eq(stats_of(pool).discarded, 6);
    ck_assert_int_eq(weft_pool_destroy(pool), _i ? 0 : WEFT_ECANCELED);
}
END_TEST

START_TEST(a_destroy_finishes_it_at_its_limit_on_a_paused_pool) {
    pool = POOL(.max_workers = 1);
    weft_group *group = BLOCKING(3);
    struct meeting meeting = {.size = 3};
    weft_pool_pause(pool);
    submit_many(group, 3, attend, &meeting);
    REQUIRE_OK(weft_pool_destroy(pool));
    REQUIRE_OK(weft_group_destroy(group));
    ck_assert_uint_eq(latch_count(&meeting.arrived), 3);
}
END_TEST

/* ---- max_threads ---- */

START_TEST(it_leaves_max_workers_of_max_threads_to_cpu_work) {
    pool = POOL(.max_workers = 2, .max_threads = 5);
    weft_group *group = BLOCKING(9);
    submit_many(group, 20, stop_at_gate, &gate);
    require_exactly_held(&gate, 3);
    occupy_workers(pool, &busy, 2);
    ck_assert_uint_eq(weft_pool_workers(pool), 5);
    finish(group);
    ck_assert_uint_eq(latch_count(&gate.entered), 20);
}
END_TEST

START_TEST(it_runs_though_max_threads_leaves_it_little_or_nothing) {
    static const unsigned sizes[][2] = {{1, 1}, {1, 2}, {2, 2}};
    struct gauge gauge = {0};
    pool = POOL(.max_workers = sizes[_i][0], .max_threads = sizes[_i][1]);
    weft_group *group = BLOCKING(9);
    submit_many(group, 20, dwell, &gauge);
    REQUIRE_OK(weft_group_wait(group));
    ck_assert_uint_eq(stats_of(pool).finished, 20);
    ck_assert_uint_le(gauge.peak, sizes[_i][1]);
    ck_assert_uint_le(weft_pool_workers(pool), sizes[_i][1]);
    finish(group);
}
END_TEST

/* ---- Handing over CPU work ---- */

static struct gauge cpu;

static int compute_in_group(void *unused) {
    (void)unused;
    weft_group *group = group_in(pool);
    submit_many(group, 2, dwell, &cpu);
    return weft_group_destroy(group);
}

static int dwell_for_result(void *unused, void **result) {
    *result = unused;
    return dwell(&cpu);
}

static int compute_in_future(void *unused) {
    weft_future *future;
    REQUIRE_OK(weft_future_submit(&future, pool, dwell_for_result, unused));
    int code = weft_future_wait(future);
    weft_future_release(future);
    return code;
}

static int dwell_as_item(size_t index, void *gauge) {
    (void)index;
    return dwell(gauge);
}

static int compute_in_map(void *unused) {
    (void)unused;
    return weft_map(pool, 2, dwell_as_item, &cpu, NULL);
}

static weft_fn ways[] = {compute_in_group, compute_in_future, compute_in_map};
enum { WAYS = COUNT_OF(ways) };

START_TEST(the_cpu_work_that_it_waits_for_stays_within_max_workers) {
    unsigned workers = 1 + (unsigned)_i / WAYS;
    pool = POOL(.max_workers = workers);
    weft_group *group = BLOCKING(16);
    submit_many(group, 32, ways[_i % WAYS], NULL);
    finish(group);
    ck_assert_uint_ge(cpu.peak, 1);
    ck_assert_uint_le(cpu.peak, workers);
}
END_TEST

static int compute_in_section(void *way) {
    REQUIRE_OK(weft_blocking(*(weft_fn *)way, NULL));
    return 0;
}

static int enter_and_compute(void *way) {
    stop_at_gate(&gate);
    return (*(weft_fn *)way)(NULL);
}

static int block_and_compute(void *way) {
    return weft_blocking(enter_and_compute, way);
}

START_TEST(what_it_or_a_section_waits_for_is_left_to_the_workers) {
    pool = POOL(.max_workers = 1);
    weft_group *group = _i < WAYS ? BLOCKING(1) : group_in(pool);
    submit_many(group, 1, _i < WAYS ? enter_and_compute : block_and_compute, &ways[_i % WAYS]);
    latch_wait(&gate.entered, 1);
    occupy_workers(pool, &busy, 1);
    open_gate(&gate);
    EVENTUALLY(stats_of(pool).queued > 0 || cpu.peak > 0);
    linger(10);
    ck_assert_uint_eq(cpu.peak, 0);

    weft_pool_pause(pool); /* now it has to help itself */
    REQUIRE_OK(weft_group_wait(group));
    ck_assert_uint_eq(cpu.peak, 1);
    finish(group);
}
END_TEST

START_TEST(it_does_the_cpu_work_itself_if_there_can_be_no_other_thread) {
    pool = POOL(.max_workers = 1, .max_threads = 1 + (unsigned)_i / WAYS);
    weft_group *group = BLOCKING(4);
    for (int i = 0; i < 4; i++) {
        submit_many(group, 1, ways[_i % WAYS], NULL);
        REQUIRE_OK(weft_submit(pool, compute_in_section, &ways[_i % WAYS]));
    }
    finish(group);
    ck_assert_uint_ge(cpu.peak, 1);
}
END_TEST

static int check_range_is_here(size_t begin, size_t end, void *thread) {
    REQUIRE(begin < end && pthread_equal(pthread_self(), *(pthread_t *)thread));
    return 0;
}

static int run_loop_and_fork(void *unused) {
    pthread_t threads[2];
    REQUIRE_OK(weft_run(pool, store_thread, &threads[0]));
    REQUIRE_OK(weft_both(do_nothing, unused, store_thread, &threads[1]));
    REQUIRE(pthread_equal(threads[0], pthread_self()) && pthread_equal(threads[1], threads[0]));
    return weft_for(pool, 1000, check_range_is_here, &threads[0]);
}

START_TEST(its_runs_loops_and_jobs_start_on_its_own_thread) {
    pool = POOL(.max_workers = 2);
    occupy_workers(pool, &busy, 2);
    weft_group *group = BLOCKING(3);
    submit_many(group, 9, run_loop_and_fork, NULL);
    REQUIRE_OK(weft_group_wait(group));
    finish(group);
}
END_TEST

static int hold_a_meeting(void *unused) {
    (void)unused;
    weft_group *group = BLOCKING(3);
    struct meeting meeting = {.size = 3};
    submit_many(group, 3, attend, &meeting);
    return weft_group_destroy(group);
}

START_TEST(either_mode_may_wait_for_a_blocking_group) {
    pool = POOL(.max_workers = 1);
    weft_group *outer = GROUP(pool, .blocking = _i);
    submit_many(outer, 10, hold_a_meeting, NULL);
    REQUIRE_OK(weft_group_wait(outer));
    ck_assert_uint_eq(stats_of(pool).finished, 40);
    finish(outer);
}
END_TEST

static int wait_for_slow_call(void *unused) {
    (void)unused;
    weft_group *group = BLOCKING(1);
    submit_many(group, 1, stop_at_gate, &gate);
    return weft_group_destroy(group);
}

START_TEST(a_worker_that_waits_for_it_is_not_lost_to_cpu_work) {
    pool = POOL(.max_workers = 1);
    REQUIRE_OK(weft_submit(pool, wait_for_slow_call, NULL));
    latch_wait(&gate.entered, 1);
    REQUIRE_OK(weft_submit(pool, raise_latch, &gate.open));
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE(
        "blocking groups", two_thousand_tasks_wait_at_once_on_threads_that_come_and_go,
        a_batch_starts_at_once_and_its_threads_are_used_again,
        cpu_work_has_all_its_workers_beside_a_hundred_slow_calls, each_group_has_its_own_limit,
        a_serial_one_keeps_its_order, delays_retries_and_futures_need_no_worker_either,
        a_destroy_finishes_it_at_its_limit_on_a_paused_pool,
        it_leaves_max_workers_of_max_threads_to_cpu_work,
        its_runs_loops_and_jobs_start_on_its_own_thread,
        a_worker_that_waits_for_it_is_not_lost_to_cpu_work);
    suite_add_loop(suite, the_peak_is_the_limit_while_every_worker_is_busy, 5);
    suite_add_loop(suite, it_runs_though_max_threads_leaves_it_little_or_nothing, 3);
    SUITE_ADD_LOOPS(suite, 2, a_pause_holds_it_and_a_cancel_reaches_it,
                    either_mode_may_wait_for_a_blocking_group);
    SUITE_ADD_LOOPS(suite, 2 * WAYS, the_cpu_work_that_it_waits_for_stays_within_max_workers,
                    what_it_or_a_section_waits_for_is_left_to_the_workers,
                    it_does_the_cpu_work_itself_if_there_can_be_no_other_thread);
    return suite;
}
