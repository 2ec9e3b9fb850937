/* Promise 8: idle is free. */
#include "support/fixtures.h"

enum { WORKERS = 3 };
static weft_pool *pool;

struct post {
    struct gate gate;
    int thread;
};
static struct post posts[WORKERS];

static int stand_at_post(void *arg) {
    struct post *post = arg;
    post->thread = thread_id();
    return stop_at_gate(&post->gate);
}

static void fill_posts(void) {
    for (int i = 0; i < WORKERS; i++) {
        REQUIRE_OK(weft_submit(pool, stand_at_post, &posts[i]));
        latch_wait(&posts[i].gate.entered, 1);
    }
}

static void leave_posts(void) {
    for (int i = 0; i < WORKERS; i++)
        open_gate(&posts[i].gate);
    REQUIRE_OK(weft_pool_wait(pool));
}

START_TEST(no_thread_starts_before_it_is_needed) {
    unsigned before = thread_count();
    pool = POOL(.max_workers = 16);
    weft_group *group = group_in(pool);
    REQUIRE_OK(weft_group_destroy(group));
    REQUIRE_OK(weft_pool_wait(pool));
    REQUIRE_OK(weft_run(pool, do_nothing, NULL));
    REQUIRE_OK(weft_for(pool, 1, skip_range, NULL));
    ck_assert_uint_eq(thread_count(), before);

    struct gate gate = {0};
    occupy_workers(pool, &gate, 1);
    linger(20);
    ck_assert_uint_eq(thread_count(), before + 1);
    open_gate(&gate);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int await_long_sleep(void *post) {
    EVENTUALLY(stays_asleep(((struct post *)post)->thread, 600));
    return 0;
}

START_TEST(idle_workers_never_wake) {
    /* The timeout is short so that a worker which must stay, yet keeps asking, would show. */
    pool = POOL(.min_workers = WORKERS, .max_workers = WORKERS, .idle_timeout = WEFT_MS(5));
    fill_posts();
    leave_posts();
    REQUIRE_OK(as_helper_body(pool, do_nothing, NULL));
    if (_i == 1) {
        weft_pool_pause(pool);
        REQUIRE_OK(weft_submit(pool, do_nothing, NULL));
    }
    struct call watchers[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        call_start(&watchers[i], await_long_sleep, &posts[i]);
    for (int i = 0; i < WORKERS; i++)
        REQUIRE_OK(call_finish(&watchers[i]));
    ck_assert_uint_eq(stats_of(pool).idle_workers, WORKERS);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(the_most_recently_idle_worker_wakes_first) {
    pool = POOL(.max_workers = WORKERS, .idle_timeout = WEFT_FOREVER);
    fill_posts();
    struct post *last = NULL;
    for (unsigned i = 0; i < WORKERS; i++) {
        last = &posts[(i + (unsigned)_i) % WORKERS];
        open_gate(&last->gate);
        EVENTUALLY(stats_of(pool).idle_workers == i + 1 && stays_asleep(last->thread, 20));
    }
    for (int i = 0; i < 3; i++) {
        struct post probe = {0};
        open_gate(&probe.gate);
        REQUIRE_OK(weft_submit(pool, stand_at_post, &probe));
        REQUIRE_OK(weft_pool_wait(pool));
        ck_assert_int_eq(probe.thread, last->thread);
        EVENTUALLY(stays_asleep(last->thread, 20));
    }
    ck_assert_uint_eq(weft_pool_workers(pool), WORKERS);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

/* The second is above the default, so that ignoring it would make workers leave early. */
static const weft_duration idle_timeouts[] = {0, 700000000};

START_TEST(workers_leave_after_the_idle_timeout_and_not_before) {
    unsigned before = thread_count();
    pool = POOL(.max_workers = WORKERS, .idle_timeout = idle_timeouts[_i]);
    fill_posts();
    int64_t still_busy = monotonic_now();
    leave_posts();
    EVENTUALLY(weft_pool_workers(pool) < WORKERS);
    ck_assert_int_ge(monotonic_now() - still_busy, _i ? idle_timeouts[_i] : WEFT_MS(500));
    EVENTUALLY(weft_pool_workers(pool) == 0 && thread_count() == before);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

/* A queue may keep the segments that are in use, whatever the size of the burst. */
enum { BURST = 250000, MOST_KEPT = 1 << 20 };

START_TEST(memory_comes_back_after_a_burst) {
    use_test_allocator();
    struct target target = target_create(_i, 2, NULL);
    REQUIRE_OK(weft_pool_resize(target.pool, 2, 2));
    size_t before = live_bytes();
    weft_pool_pause(target.pool);
    for (int i = 0; i < BURST; i++)
        REQUIRE_OK(target_submit(target, do_nothing, NULL));
    size_t burst = live_bytes() - before;
    ck_assert_uint_ge(burst, BURST * sizeof(weft_task));

    weft_pool_resume(target.pool);
    REQUIRE_OK(target_wait(target));
    EVENTUALLY(live_bytes() < before + MOST_KEPT);
    REQUIRE_OK(target_destroy(target));
}
END_TEST

static int burst_into_group(void *group) {
    for (int i = 0; i < BURST; i++)
        REQUIRE_OK(weft_group_submit(group, do_nothing, NULL));
    return 0;
}

START_TEST(memory_comes_back_after_a_burst_from_a_task) {
    use_test_allocator();
    pool = POOL(.min_workers = 1, .max_workers = 1);
    weft_group *group = group_in(pool);
    size_t before = live_bytes();
    REQUIRE_OK(weft_submit(pool, burst_into_group, group));
    REQUIRE_OK(weft_pool_wait(pool));
    EVENTUALLY(live_bytes() < before + MOST_KEPT);
    REQUIRE_OK(weft_group_destroy(group));
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(a_plain_task_takes_33_bytes_and_no_allocation_of_its_own) {
    use_test_allocator();
    pool = POOL(.max_workers = 1);
    weft_pool_pause(pool);
    size_t before = live_bytes();
    for (int i = 0; i < BURST; i++)
        REQUIRE_OK(weft_submit(pool, do_nothing, NULL));
    ck_assert_uint_le((live_bytes() - before) / BURST, 33);
    ck_assert_uint_lt(allocations_made(), BURST / 20);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("idle", no_thread_starts_before_it_is_needed,
                         memory_comes_back_after_a_burst_from_a_task,
                         a_plain_task_takes_33_bytes_and_no_allocation_of_its_own);
    suite_add_loop(suite, idle_workers_never_wake, 2);
    suite_add_loop(suite, the_most_recently_idle_worker_wakes_first, WORKERS);
    suite_add_loop(suite, workers_leave_after_the_idle_timeout_and_not_before,
                   COUNT_OF(idle_timeouts));
    SUITE_ADD_LOOPS(suite, TARGET_KINDS, memory_comes_back_after_a_burst);
    return suite;
}
