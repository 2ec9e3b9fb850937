/* Promise 4: a task may wait for other work, on a pool of any size, holding a lock. */
#include "support/fixtures.h"

static weft_pool *pool;
static weft_group *group;
static struct gate gate;
static atomic_uint ran;

static int await_child(weft_fn fn, void *arg) {
    weft_group *children = group_in(NULL);
    REQUIRE_OK(weft_group_submit(children, fn, arg));
    return weft_group_destroy(children);
}

static int help_child(void *unused) {
    (void)unused;
    pthread_t runner;
    REQUIRE_OK(await_child(store_thread, &runner));
    REQUIRE(pthread_equal(runner, pthread_self()));
    REQUIRE_EQ(weft_pool_workers(NULL), 1);
    return 0;
}

START_TEST(one_worker_runs_the_child_that_it_awaits) {
    ck_assert_int_eq(in_task(1, help_child, NULL), 0);
}
END_TEST

static int fork_counts(void *unused) {
    (void)unused;
    return weft_both(count_run, &ran, count_run, &ran);
}

static int work_under_lock(void *lock) {
    REQUIRE_OK(pthread_mutex_lock(lock));
    weft_group *children = group_in(NULL);
    for (int i = 0; i < 4; i++)
        REQUIRE_OK(weft_group_submit(children, fork_counts, NULL));
    REQUIRE_OK(weft_for(NULL, 90, count_range, &ran));
    REQUIRE_OK(fork_counts(NULL));
    REQUIRE_OK(weft_group_destroy(children));
    return pthread_mutex_unlock(lock);
}

static int work_under_lock_in_range(size_t begin, size_t end, void *lock) {
    for (size_t i = begin; i < end; i++)
        REQUIRE_OK(work_under_lock(lock));
    return 0;
}

START_TEST(tasks_that_share_a_mutex_may_wait_while_holding_it) {
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pool = POOL(.max_workers = 1U << _i);
    group = group_in(pool);
    for (int i = 0; i < 200; i++) {
        REQUIRE_OK(weft_submit(pool, work_under_lock, &lock));
        REQUIRE_OK(weft_group_submit(group, work_under_lock, &lock));
    }
    REQUIRE_OK(weft_for(pool, 200, work_under_lock_in_range, &lock));
    REQUIRE_OK(weft_group_destroy(group));
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_eq(ran, 60000);
}
END_TEST

/* The unrelated work ends only after the wait, so a waiter that ran any of it would hang. */
static int wait_amid_unrelated_work(void *unused) {
    weft_group *other = group_in(NULL);
    weft_job job;
    weft_fork(&job, stop_at_gate, &gate);
    for (int i = 0; i < 3; i++) {
        REQUIRE_OK(weft_submit(NULL, stop_at_gate, &gate));
        REQUIRE_OK(weft_group_submit(other, stop_at_gate, &gate));
        REQUIRE_OK(weft_group_submit(group, do_nothing, unused));
    }
    REQUIRE_OK(weft_group_wait(group));
    open_gate(&gate);
    REQUIRE_OK(weft_join(&job));
    return weft_group_destroy(other);
}

START_TEST(a_wait_runs_nothing_unrelated) {
    pool = POOL(.max_workers = 1);
    group = group_in(pool);
    REQUIRE_OK(weft_submit(pool, wait_amid_unrelated_work, NULL));
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
    REQUIRE_OK(weft_group_destroy(group));
}
END_TEST

static int wait_for_group(void *waiter) {
    store_thread(waiter);
    return weft_group_wait(group);
}

START_TEST(a_waiter_takes_its_work_from_deep_in_the_queue) {
    pthread_t waiter, runner;
    pool = POOL(.max_workers = 1, .max_threads = 1);
    group = group_in(pool);
    weft_pool_pause(pool);
    REQUIRE_OK(weft_submit(pool, wait_for_group, &waiter));
    for (int i = 0; i < 100; i++)
        REQUIRE_OK(weft_submit(pool, do_nothing, NULL));
    REQUIRE_OK(weft_group_submit(group, store_thread, &runner));
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
    ck_assert(pthread_equal(runner, waiter));
    REQUIRE_OK(weft_group_destroy(group));
}
END_TEST

/* Leaves one worker at the gate in a task of the group, and one blocked in a wait for it. */
static void block_a_waiter(unsigned max_threads, pthread_t *waiter) {
    pool = POOL(.name = "tight", .max_workers = 2, .max_threads = max_threads);
    group = group_in(pool);
    REQUIRE_OK(weft_group_submit(group, stop_at_gate, &gate));
    latch_wait(&gate.entered, 1);
    REQUIRE_OK(weft_submit(pool, wait_for_group, waiter));
    EVENTUALLY(stats_of(pool).blocked_workers == 1);
}

static void release_the_waiter(void) {
    open_gate(&gate);
    ck_assert_int_eq(weft_pool_wait(pool), 0);
    ck_assert_uint_eq(stats_of(pool).blocked_workers, 0);
    REQUIRE_OK(weft_group_destroy(group));
    REQUIRE_OK(weft_pool_destroy(pool));
}

START_TEST(a_blocked_waiter_wakes_for_more_of_its_work) {
    pthread_t waiter;
    struct latch late = {0};
    block_a_waiter(2, &waiter);
    REQUIRE_OK(weft_group_submit(group, raise_latch, &late));
    EVENTUALLY(latch_count(&late) == 1);
    release_the_waiter();
}
END_TEST

START_TEST(a_blocked_waiter_gets_a_stand_in_and_resumes_at_once) {
    pthread_t waiter;
    struct gate busy = {0};
    block_a_waiter(0, &waiter);
    occupy_workers(pool, &busy, 1);
    ck_assert_uint_eq(weft_pool_workers(pool), 3);

    /* The worker that leaves the gate takes this, so no place is free when the waiter wakes. */
    REQUIRE_OK(weft_submit(pool, stop_at_gate, &busy));
    open_gate(&gate);
    EVENTUALLY(stats_of(pool).finished == 2);
    open_gate(&busy);
    REQUIRE_OK(weft_pool_wait(pool));

    struct gauge gauge = {0};
    for (int i = 0; i < 40; i++)
        REQUIRE_OK(weft_submit(pool, dwell, &gauge));
    release_the_waiter();
    ck_assert_uint_le(gauge.peak, 2);
}
END_TEST

START_TEST(the_cap_on_threads_holds_and_is_logged) {
    pthread_t waiter;
    catch_logs(WEFT_LOG_WARNING);
    block_a_waiter(2, &waiter);
    REQUIRE_OK(weft_submit(pool, count_run, &ran));
    EVENTUALLY(logs_caught(WEFT_LOG_WARNING, "tight") > 0);
    linger(10);
    ck_assert_uint_eq(ran, 0);
    ck_assert_uint_eq(weft_pool_workers(pool), 2);
    release_the_waiter();
    ck_assert_uint_eq(ran, 1);
}
END_TEST

START_TEST(a_hundred_blocked_waiters_do_not_stop_other_work) {
    static pthread_t waiters[100];
    block_a_waiter(0, &waiters[0]);
    for (size_t i = 1; i < COUNT_OF(waiters); i++)
        REQUIRE_OK(weft_submit(pool, wait_for_group, &waiters[i]));
    REQUIRE_OK(weft_submit(pool, count_run, &ran));
    EVENTUALLY(ran == 1 && stats_of(pool).blocked_workers == 100);
    ck_assert_uint_le(weft_pool_workers(pool), 102);
    release_the_waiter();
}
END_TEST

static int wait_with_timeout(void *unused) {
    (void)unused;
    pthread_t runner;
    weft_group *children = group_in(NULL);
    REQUIRE_OK(weft_group_submit(children, store_thread, &runner));
    REQUIRE_OK(weft_group_wait_for(children, WEFT_MS(30000)));
    REQUIRE(!pthread_equal(runner, pthread_self()));
    return weft_group_destroy(children);
}

START_TEST(a_timed_wait_leaves_its_work_to_a_stand_in) {
    ck_assert_int_eq(in_task(1, wait_with_timeout, NULL), 0);
}
END_TEST

static int wait_on_other_pool(void *arg) {
    struct target *other = arg;
    pthread_t runner;
    REQUIRE_OK(target_submit(*other, await_latch, &gate.open));
    REQUIRE_OK(target_submit(*other, store_thread, &runner));
    REQUIRE_OK(weft_submit(NULL, raise_latch, &gate.open)); /* needs a stand-in */
    REQUIRE_OK(target_wait(*other));
    REQUIRE(!pthread_equal(runner, pthread_self()));
    return 0;
}

START_TEST(a_wait_on_another_pool_runs_nothing_and_gets_a_stand_in) {
    struct target other = target_create(_i, 1, NULL);
    ck_assert_int_eq(in_task(1, wait_on_other_pool, &other), 0);
    REQUIRE_OK(target_destroy(other));
}
END_TEST

static int descend(void *arg) {
    unsigned below = *(unsigned *)arg - 1;
    count_run(&ran);
    return below == 0 ? fail_plainly(NULL) : await_child(descend, &below);
}

static void run_chain(const weft_pool_config *config, unsigned depth) {
    pool = pool_with(config);
    REQUIRE_OK(weft_submit(pool, descend, &depth));
    REQUIRE_ERROR(weft_pool_destroy(pool), TASK_FAILURE, TASK_MESSAGE);
    ck_assert_uint_eq(ran, depth);
}

/* ThreadSanitizer stores the whole stack for each allocation, which is quadratic here. */
enum { LONG_CHAIN = UNDER_TSAN ? 1500 : SCALED(100000) };

START_TEST(a_long_chain_of_groups_does_not_overflow_the_stack) {
    run_chain(&(weft_pool_config){.max_workers = 1U << _i}, LONG_CHAIN);
}
END_TEST

START_TEST(nor_does_it_on_the_smallest_stack) {
    run_chain(&(weft_pool_config){.max_workers = 1, .stack_size = 64 << 10}, 1500);
}
END_TEST

static int branch(void *arg) {
    unsigned below = *(unsigned *)arg - 1;
    if (below == 0)
        return count_run(&ran);
    weft_group *children = group_in(NULL);
    REQUIRE_OK(weft_group_submit(children, branch, &below));
    REQUIRE_OK(weft_group_submit(children, branch, &below));
    return weft_group_destroy(children);
}

START_TEST(memory_follows_depth_in_recursion_through_groups) {
    use_test_allocator();
    unsigned workers = 1U << _i;
    unsigned depth = UNDER_TSAN ? 15 : 19;
    REQUIRE_OK(in_task(workers, branch, &depth));
    ck_assert_uint_eq(ran, 1U << (depth - 1));
    /* Even 8 bytes left behind by each task would come to 4 MiB. */
    ck_assert_uint_lt(peak_bytes(), (size_t)workers << 19);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE(
        "nested waits", one_worker_runs_the_child_that_it_awaits, a_wait_runs_nothing_unrelated,
        a_waiter_takes_its_work_from_deep_in_the_queue, a_blocked_waiter_wakes_for_more_of_its_work,
        a_blocked_waiter_gets_a_stand_in_and_resumes_at_once,
        the_cap_on_threads_holds_and_is_logged, a_hundred_blocked_waiters_do_not_stop_other_work,
        a_timed_wait_leaves_its_work_to_a_stand_in, nor_does_it_on_the_smallest_stack);
    SUITE_ADD_LOOPS(suite, 3, tasks_that_share_a_mutex_may_wait_while_holding_it,
                    a_long_chain_of_groups_does_not_overflow_the_stack,
                    memory_follows_depth_in_recursion_through_groups);
    SUITE_ADD_LOOPS(suite, TARGET_KINDS, a_wait_on_another_pool_runs_nothing_and_gets_a_stand_in);
    return suite;
}
