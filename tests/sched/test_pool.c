/* Making a pool, and each field of its config. */
#define _GNU_SOURCE
#include "support/fixtures.h"

#include <string.h>

static const struct {
    weft_pool_config config;
    const char *culprit;
} bad_configs[] = {
    {{.min_workers = 3, .max_workers = 2}, "min_workers"},
    {{.min_workers = WEFT_MAX_THREADS + 1}, "min_workers"},
    {{.max_workers = WEFT_MAX_THREADS + 1}, "max_workers"},
    {{.max_workers = (unsigned)-1}, "max_workers"},
    {{.max_workers = 3, .max_threads = 2}, "max_threads"},
    {{.min_workers = 3, .max_threads = 2}, "max_threads"},
    {{.max_threads = WEFT_MAX_THREADS + 1}, "max_threads"},
    {{.idle_timeout = -1}, "idle_timeout"},
    {{.stack_size = (size_t)64 * 1024 - 1}, "stack_size"},
};

START_TEST(a_bad_config_names_its_field) {
    use_test_allocator();
    weft_pool *pool = (weft_pool *)&pool;
    REQUIRE_INVALID(weft_pool_create(&pool, &bad_configs[_i].config), bad_configs[_i].culprit);
    ck_assert_ptr_null(pool);
    weft_clear_error();
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

START_TEST(null_results_are_invalid) {
    REQUIRE_INVALID(weft_pool_create(NULL, NULL), "pool");
    REQUIRE_INVALID(weft_pool_default(NULL), "pool");
    REQUIRE_INVALID(weft_pool_get_stats(NULL, NULL), "stats");
}
END_TEST

START_TEST(a_new_pool_is_open_and_empty) {
    weft_pool *pool = pool_with(NULL);
    weft_pool_stats stats = stats_of(pool);
    ck_assert_str_eq(stats.name, "weft");
    ck_assert_uint_eq(stats.min_workers, 0);
    ck_assert_uint_ge(stats.max_workers, 1);
    ck_assert(!stats.paused && !stats.closed);
    ck_assert_uint_eq(stats.workers + stats.queued + stats.running + stats.finished, 0);
    ck_assert_int_eq(weft_pool_wait_for(pool, 0), 0);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

START_TEST(default_limits_make_room_for_the_given_ones) {
    weft_pool *pool = pool_with(NULL);
    unsigned many = stats_of(pool).max_workers + 1;
    REQUIRE_OK(weft_pool_destroy(pool));

    pool = POOL(.min_workers = many);
    ck_assert_uint_eq(stats_of(pool).max_workers, many);
    REQUIRE_OK(weft_pool_destroy(pool));

    pool = POOL(.max_workers = WEFT_MAX_THREADS);
    REQUIRE_OK(weft_submit(pool, do_nothing, NULL));
    ck_assert_uint_eq(stats_of(pool).max_workers, WEFT_MAX_THREADS);
    REQUIRE_OK(weft_pool_destroy(pool));

    pool = POOL(.max_threads = 1);
    ck_assert_uint_eq(stats_of(pool).max_workers, 1);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(the_name_is_copied) {
    char name[] = "a name too long for any thread to bear";
    weft_pool *pool = POOL(.name = name);
    name[0] = '?';
    ck_assert_str_eq(stats_of(pool).name, "a name too long for any thread to bear");
    REQUIRE_OK(weft_submit(pool, do_nothing, NULL));
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

#ifdef WEFT_BACKEND_LINUX
static int store_thread_name(void *name) {
    return pthread_getname_np(pthread_self(), name, 16);
}

START_TEST(threads_bear_the_pools_name) {
    char name[16];
    weft_pool *pool = POOL(.name = "render");
    REQUIRE_OK(weft_submit(pool, store_thread_name, name));
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_ptr_eq(strstr(name, "render"), name);
}
END_TEST
#endif

START_TEST(the_minimum_starts_at_once_and_stays) {
    unsigned before = thread_count();
    weft_pool *pool = POOL(.min_workers = 3, .max_workers = 5, .idle_timeout = WEFT_MS(1));
    ck_assert_uint_eq(weft_pool_workers(pool), 3);
    ck_assert_uint_eq(thread_count(), before + 3);

    struct gate gate = {0};
    occupy_workers(pool, &gate, 5);
    open_gate(&gate);
    EVENTUALLY(weft_pool_workers(pool) <= 3);
    linger(30);
    ck_assert_uint_eq(weft_pool_workers(pool), 3);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(the_maximum_is_reached_and_not_passed) {
    struct meeting meeting = {.size = 3};
    struct gauge gauge = {0};
    weft_pool *pool = POOL(.max_workers = 3, .idle_timeout = WEFT_FOREVER);
    for (int i = 0; i < 3; i++)
        REQUIRE_OK(weft_submit(pool, attend, &meeting));
    for (int i = 0; i < 60; i++)
        REQUIRE_OK(weft_submit(pool, dwell, &gauge));
    REQUIRE_OK(weft_pool_wait(pool));
    ck_assert_uint_le(gauge.peak, 3);
    ck_assert_uint_eq(weft_pool_workers(pool), 3);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int store_stack_size(void *size) {
    pthread_attr_t attributes;
    REQUIRE_OK(pthread_getattr_np(pthread_self(), &attributes));
    REQUIRE_OK(pthread_attr_getstacksize(&attributes, size));
    return pthread_attr_destroy(&attributes);
}

/* The odd size is no whole number of pages. */
static const size_t stack_sizes[] = {64 << 10, (2 << 20) + 1, 0, 32 << 20};

START_TEST(workers_have_the_stack_that_was_asked_for) {
    size_t wanted = stack_sizes[_i] ? stack_sizes[_i] : 8 << 20;
    size_t size = 0;
    weft_pool *pool = POOL(.stack_size = stack_sizes[_i]);
    REQUIRE_OK(weft_submit(pool, store_stack_size, &size));
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_ge(size, wanted);
    ck_assert_uint_lt(size, wanted + (2 << 20));
}
END_TEST

/* ---- Worker hooks ---- */

enum { HOOKED_WORKERS = 4 };
static atomic_bool number_in_use[64];
static atomic_uint starts, stops;
static _Thread_local unsigned own_number_plus_one;

static void on_start(unsigned worker, void *arg) {
    REQUIRE(arg == number_in_use && worker < COUNT_OF(number_in_use));
    REQUIRE(!atomic_exchange(&number_in_use[worker], true));
    REQUIRE(weft_task_name() == NULL);
    own_number_plus_one = worker + 1;
    starts++;
}

static void on_stop(unsigned worker, void *arg) {
    REQUIRE(arg == number_in_use && own_number_plus_one == worker + 1);
    REQUIRE(weft_task_name() == NULL);
    own_number_plus_one = 0;
    number_in_use[worker] = false;
    stops++;
}

static int attend_between_hooks(void *meeting) {
    REQUIRE(own_number_plus_one != 0);
    return attend(meeting);
}

START_TEST(hooks_bracket_each_worker_and_numbers_are_reused) {
    weft_pool *pool =
        POOL(.max_workers = HOOKED_WORKERS, .idle_timeout = WEFT_MS(0.1), .worker_start = on_start,
             .worker_stop = on_stop, .worker_arg = number_in_use);
    for (int round = 0; round < 30; round++) {
        struct meeting meeting = {.size = HOOKED_WORKERS};
        for (int i = 0; i < HOOKED_WORKERS; i++)
            REQUIRE_OK(weft_submit_with(pool, attend_between_hooks, &meeting,
                                        &(weft_task_config){.name = "hooked"}));
        REQUIRE_OK(weft_pool_wait(pool));
        EVENTUALLY(weft_pool_workers(pool) == 0 && starts == stops);
    }
    REQUIRE_OK(weft_submit(pool, do_nothing, NULL));
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_gt(starts, 30UL * HOOKED_WORKERS);
    ck_assert_uint_eq(stops, starts);
}
END_TEST

static void hold_second_worker(unsigned worker, void *gate) {
    (void)worker;
    if (++starts == 2)
        stop_at_gate(gate);
}

START_TEST(a_slow_start_hook_holds_up_no_task) {
    struct gate hook = {0};
    struct latch ran = {0};
    weft_pool *pool = POOL(.min_workers = 1, .max_workers = 3, .worker_start = hold_second_worker,
                           .worker_arg = &hook);
    REQUIRE_OK(weft_submit(pool, await_latch, &ran));
    REQUIRE_OK(weft_submit(pool, raise_latch, &ran));
    latch_wait(&hook.entered, 1);
    REQUIRE_OK(weft_submit(pool, raise_latch, &ran));
    EVENTUALLY(latch_count(&ran) == 2);
    open_gate(&hook);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

START_TEST(stats_count_each_state_of_a_task) {
    struct gate gate = {0};
    struct target target = target_create(_i, 2, NULL);
    for (int i = 0; i < 2; i++)
        REQUIRE_OK(target_submit(target, stop_at_gate, &gate));
    for (int i = 0; i < 100; i++)
        REQUIRE_OK(target_submit(target, i % 10 ? do_nothing : fail_plainly, NULL));
    latch_wait(&gate.entered, 2);
    weft_pool_stats stats = stats_of(target.pool);
    ck_assert_uint_eq(stats.queued, 100);
    ck_assert_uint_eq(stats.running, 2);
    ck_assert_uint_eq(stats.finished, 0);
    ck_assert_uint_eq(stats.workers, 2);
    ck_assert_uint_eq(stats.idle_workers + stats.blocked_workers, 0);

    open_gate(&gate);
    REQUIRE_EQ(target_wait(target), TASK_FAILURE);
    stats = stats_of(target.pool);
    ck_assert_uint_eq(stats.queued + stats.running + stats.discarded + stats.uncollected, 0);
    ck_assert_uint_eq(stats.finished, 102);
    ck_assert_uint_eq(stats.failed, 10);
    REQUIRE_OK(target_destroy(target));
}
END_TEST

static int fork_and_loop(void *unused) {
    REQUIRE_OK(as_stolen_job(do_nothing, unused));
    return as_helper_body(NULL, fail_plainly, unused);
}

START_TEST(stats_leave_out_runs_jobs_and_loops) {
    weft_pool *pool = POOL(.min_workers = 2, .max_workers = 2);
    REQUIRE_EQ(weft_run(pool, fork_and_loop, NULL), TASK_FAILURE);
    EVENTUALLY(stats_of(pool).idle_workers == 2);
    weft_pool_stats stats = stats_of(pool);
    ck_assert_uint_eq(stats.queued + stats.running + stats.finished + stats.failed, 0);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite =
        SUITE("pool", null_results_are_invalid, a_new_pool_is_open_and_empty,
              default_limits_make_room_for_the_given_ones, the_name_is_copied,
              the_minimum_starts_at_once_and_stays, the_maximum_is_reached_and_not_passed,
              hooks_bracket_each_worker_and_numbers_are_reused, a_slow_start_hook_holds_up_no_task,
              stats_leave_out_runs_jobs_and_loops);
    suite_add_loop(suite, a_bad_config_names_its_field, COUNT_OF(bad_configs));
    suite_add_loop(suite, workers_have_the_stack_that_was_asked_for, COUNT_OF(stack_sizes));
    suite_add_loop(suite, stats_count_each_state_of_a_task, TARGET_KINDS);
#ifdef WEFT_BACKEND_LINUX
    suite_add_loop(suite, threads_bear_the_pools_name, 1);
#endif
    return suite;
}
