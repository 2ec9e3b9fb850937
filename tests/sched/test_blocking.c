/* Blocking sections: weft_blocking. */
#include "support/fixtures.h"

static weft_pool *pool;
static struct gate gate;

static int block_at_gate(void *arg) {
    return weft_blocking(stop_at_gate, arg);
}

static int check_plain_call(void *unused) {
    (void)unused;
    pthread_t thread;
    const weft_error *error;
    REQUIRE_OK(weft_blocking(store_thread, &thread));
    REQUIRE(pthread_equal(thread, pthread_self()));
    REQUIRE_EQ(weft_blocking(fail_and_keep, (void *)&error), TASK_FAILURE);
    REQUIRE(weft_last_error() == error);
    weft_error_release(error);
    REQUIRE_INVALID(weft_blocking(NULL, NULL), "fn");
    return 0;
}

START_TEST(a_section_is_a_call_on_the_same_thread) {
    unsigned threads = thread_count();
    REQUIRE_OK(check_plain_call(NULL));
    ck_assert_uint_eq(thread_count(), threads);
    REQUIRE_OK(in_task(1, check_plain_call, NULL));
    REQUIRE_OK(weft_run(NULL, check_plain_call, NULL));
}
END_TEST

START_TEST(a_stand_in_takes_work_from_before_and_during_the_section) {
    pool = POOL(.max_workers = 1);
    struct latch earlier = {0};
    weft_pool_pause(pool);
    REQUIRE_OK(weft_submit(pool, block_at_gate, &gate));
    REQUIRE_OK(weft_submit(pool, raise_latch, &earlier));
    weft_pool_resume(pool);
    latch_wait(&earlier, 1);
    latch_wait(&gate.entered, 1);
    ck_assert_uint_eq(stats_of(pool).blocked_workers, 1);
    REQUIRE_OK(weft_submit(pool, raise_latch, &gate.open));
    REQUIRE_OK(weft_pool_wait(pool));
    EVENTUALLY(stats_of(pool).blocked_workers == 0);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int block_then_raise(void *latch) {
    block_at_gate(&gate);
    return raise_latch(latch);
}

START_TEST(the_task_goes_on_at_once_and_then_the_pool_is_its_size_again) {
    pool = POOL(.max_workers = 1);
    struct gate stand_in = {0};
    struct gauge gauge = {0};
    struct latch went_on = {0};
    REQUIRE_OK(weft_submit(pool, block_then_raise, &went_on));
    occupy_workers(pool, &stand_in, 1);
    for (int i = 0; i < 20; i++)
        REQUIRE_OK(weft_submit(pool, dwell, &gauge));
    open_gate(&gate);
    latch_wait(&went_on, 1);
    linger(5);
    ck_assert_uint_eq(gauge.peak, 0);
    open_gate(&stand_in);
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_eq(gauge.peak, 1);
}
END_TEST

static int nest_then_stop(void *arg) {
    REQUIRE_OK(weft_blocking(do_nothing, NULL));
    return stop_at_gate(arg);
}

static int nest_and_stop_inside(void *arg) {
    return weft_blocking(block_at_gate, arg);
}

static int nest_and_stop_between(void *arg) {
    return weft_blocking(nest_then_stop, arg);
}

static int wait_then_stop(void *arg) {
    weft_group *group = group_in(pool);
    REQUIRE_OK(weft_group_submit(group, do_nothing, NULL));
    REQUIRE_OK(weft_group_destroy(group));
    return stop_at_gate(arg);
}

static int wait_inside_and_stop(void *arg) {
    return weft_blocking(wait_then_stop, arg);
}

START_TEST(sections_and_waits_nest_with_one_stand_in) {
    static const weft_fn tasks[] = {nest_and_stop_inside, nest_and_stop_between,
                                    wait_inside_and_stop};
    pool = POOL(.max_workers = 1);
    struct gate stand_in = {0};
    REQUIRE_OK(weft_submit(pool, tasks[_i], &gate));
    latch_wait(&gate.entered, 1);
    occupy_workers(pool, &stand_in, 1);
    REQUIRE_OK(weft_submit(pool, stop_at_gate, &stand_in));
    linger(10);
    ck_assert_uint_eq(latch_count(&stand_in.entered), 1);
    open_gate(&stand_in);
    open_gate(&gate);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int block_until_canceled(void *started) {
    return weft_blocking(await_cancel, started);
}

static int check_context(void *context) {
    REQUIRE(weft_context() == context);
    return 0;
}

static int block_in_context(void *started) {
    REQUIRE_OK(weft_blocking(check_context, &gate));
    return block_until_canceled(started);
}

START_TEST(a_section_keeps_its_tasks_context_and_cancellation) {
    pool = POOL(.max_workers = 1);
    REQUIRE_OK(weft_submit_with(pool, block_in_context, &gate.entered,
                                &(weft_task_config){.context = &gate}));
    latch_wait(&gate.entered, 1);
    weft_pool_cancel(pool);
    ck_assert_int_eq(weft_pool_destroy(pool), WEFT_ECANCELED);
}
END_TEST

static int block_until_raised(void *latch) {
    return weft_blocking(await_latch, latch);
}

static int fork_then_block(void *latch) {
    return weft_both(block_until_raised, latch, raise_latch, latch);
}

static int spawn_then_block(void *latch) {
    weft_group *group = group_in(pool);
    REQUIRE_OK(weft_group_submit(group, raise_latch, latch));
    REQUIRE_OK(block_until_raised(latch));
    return weft_group_destroy(group);
}

START_TEST(the_stand_in_takes_what_the_task_forked_or_spawned) {
    pool = POOL(.max_workers = 1);
    REQUIRE_OK(weft_submit(pool, _i ? fork_then_block : spawn_then_block, &gate.open));
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_eq(latch_count(&gate.open), 1);
}
END_TEST

static int fork_and_loop(void *count) {
    REQUIRE_OK(weft_both(count_run, count, count_run, count));
    return weft_for(pool, 998, count_range, count);
}

static int fork_and_loop_in_section(void *count) {
    return weft_blocking(fork_and_loop, count);
}

START_TEST(a_section_may_fork_and_loop) {
    pool = POOL(.max_workers = 1 + (unsigned)_i);
    atomic_uint count = 0;
    for (int i = 0; i < 20; i++)
        REQUIRE_OK(weft_submit(pool, fork_and_loop_in_section, &count));
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_eq(count, 20000);
}
END_TEST

START_TEST(a_hundred_sections_leave_cpu_work_its_workers_and_threads_stay_bounded) {
    pool = POOL(.max_workers = 2, .idle_timeout = WEFT_MS(1));
    for (int i = 0; i < 100; i++)
        REQUIRE_OK(weft_submit(pool, block_at_gate, &gate));
    latch_wait(&gate.entered, 100);
    struct gate cpu = {0};
    occupy_workers(pool, &cpu, 2);
    REQUIRE_OK(weft_submit(pool, stop_at_gate, &cpu));
    linger(10);
    ck_assert_uint_eq(latch_count(&cpu.entered), 2);
    ck_assert_uint_eq(weft_pool_workers(pool), 102);
    open_gate(&cpu);
    open_gate(&gate);
    EVENTUALLY(weft_pool_workers(pool) == 0);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(stand_ins_stop_at_max_threads) {
    unsigned max_threads = 1 + (unsigned)_i;
    catch_logs(WEFT_LOG_WARNING);
    pool = POOL(.max_workers = 1, .max_threads = max_threads);
    for (int i = 0; i < 9; i++)
        REQUIRE_OK(weft_submit(pool, block_at_gate, &gate));
    latch_wait(&gate.entered, max_threads);
    EVENTUALLY(logs_caught(WEFT_LOG_WARNING, "max_threads") > 0);
    ck_assert_uint_eq(latch_count(&gate.entered), max_threads);
    ck_assert_uint_eq(weft_pool_workers(pool), max_threads);
    open_gate(&gate);
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_eq(latch_count(&gate.entered), 9);
}
END_TEST

static int block_often(void *unused) {
    for (int i = 0; i < 1000; i++)
        REQUIRE_OK(weft_blocking(do_nothing, unused));
    return 0;
}

START_TEST(sections_with_nothing_to_stand_in_for_pile_up_no_threads) {
    pool = POOL(.max_workers = 1, .idle_timeout = WEFT_FOREVER);
    REQUIRE_OK(weft_submit(pool, block_often, NULL));
    REQUIRE_OK(weft_pool_wait(pool));
    ck_assert_uint_le(weft_pool_workers(pool), 2);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("blocking sections", a_section_is_a_call_on_the_same_thread,
                         a_stand_in_takes_work_from_before_and_during_the_section,
                         the_task_goes_on_at_once_and_then_the_pool_is_its_size_again,
                         a_section_keeps_its_tasks_context_and_cancellation,
                         a_hundred_sections_leave_cpu_work_its_workers_and_threads_stay_bounded,
                         sections_with_nothing_to_stand_in_for_pile_up_no_threads);
    SUITE_ADD_LOOPS(suite, 2, the_stand_in_takes_what_the_task_forked_or_spawned,
                    a_section_may_fork_and_loop, stand_ins_stop_at_max_threads);
    suite_add_loop(suite, sections_and_waits_nest_with_one_stand_in, 3);
    return suite;
}
