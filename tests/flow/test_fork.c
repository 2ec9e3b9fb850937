/* Fork and join. This also runs without the heavy fence, and on a build that checks forks. */
#include "support/fixtures.h"

struct fib {
    unsigned n;
    uint64_t value;
};
enum style { BOTH, JOIN, UNFORK, STYLES };
static enum style style;

static int fib(void *arg) {
    struct fib *call = arg;
    if (call->n < 2) {
        call->value = call->n;
        return 0;
    }
    struct fib left = {call->n - 1, 0}, right = {call->n - 2, 0};
    if (style == BOTH) {
        REQUIRE_OK(weft_both(fib, &left, fib, &right));
    } else {
        weft_job job;
        weft_fork(&job, fib, &right);
        REQUIRE_OK(fib(&left));
        REQUIRE_OK(style == UNFORK && weft_unfork(&job) ? fib(&right) : weft_join(&job));
    }
    call->value += left.value + right.value; /* a job that ran twice would show */
    return 0;
}

START_TEST(recursion_gives_the_serial_result) {
    style = (enum style)_i;
    for (unsigned workers = 1; workers <= 8; workers *= 2) {
        weft_pool *pool = POOL(.max_workers = workers);
        for (int round = 0; round < SCALED(40); round++) {
            struct fib outside = {22, 0}, inside = {22, 0};
            REQUIRE_OK(weft_submit(pool, fib, &inside));
            REQUIRE_OK(weft_run(pool, fib, &outside));
            REQUIRE_OK(weft_pool_wait(pool));
            REQUIRE_EQ(outside.value, 17711);
            REQUIRE_EQ(inside.value, 17711);
        }
        REQUIRE_OK(weft_pool_destroy(pool));
    }
}
END_TEST

START_TEST(outside_a_task_a_job_runs_at_its_join) {
    use_test_allocator();
    unsigned threads = thread_count();
    atomic_uint ran = 0;
    weft_job joined, withdrawn;
    weft_fork(&joined, count_run, &ran);
    weft_fork(&withdrawn, never_runs, NULL);
    ck_assert(weft_unfork(&withdrawn));
    ck_assert_uint_eq(ran, 0);
    ck_assert_int_eq(weft_join(&joined), 0);
    ck_assert_uint_eq(ran, 1);

    struct fib call = {10, 0};
    REQUIRE_OK(fib(&call));
    ck_assert_uint_eq(call.value, 55);
    ck_assert_uint_eq(thread_count(), threads);
    ck_assert_uint_eq(allocations_made(), 0);
}
END_TEST

static int fork_bad_functions(void *unused) {
    weft_job job;
    weft_fork(&job, NULL, unused);
    REQUIRE_INVALID(weft_join(&job), "fn");
    REQUIRE_INVALID(weft_both(NULL, unused, never_runs, unused), "f is");
    REQUIRE_INVALID(weft_both(never_runs, unused, NULL, unused), "g is");
    return 0;
}

START_TEST(a_null_function_is_invalid) {
    ck_assert_int_eq(fork_bad_functions(NULL), 0);
    ck_assert_int_eq(in_task(2, fork_bad_functions, NULL), 0);
}
END_TEST

static int unfork_taken_job(void *unused) {
    (void)unused;
    struct gate gate = {0};
    weft_job job;
    weft_fork(&job, stop_at_gate, &gate);
    latch_wait(&gate.entered, 1);
    REQUIRE(!weft_unfork(&job));
    open_gate(&gate);
    return weft_join(&job);
}

START_TEST(a_taken_job_cannot_be_withdrawn) {
    ck_assert_int_eq(in_task(2, unfork_taken_job, NULL), 0);
}
END_TEST

enum { MANY = SCALED(20000) };
static weft_job jobs[MANY];

static int fork_many_then_withdraw(void *unused) {
    size_t made = allocations_made();
    for (int i = 0; i < MANY; i++)
        weft_fork(&jobs[i], never_runs, unused);
    for (int i = MANY - 1; i >= 0; i--)
        REQUIRE(weft_unfork(&jobs[i]));
    REQUIRE_EQ(allocations_made(), made);
    return 0;
}

START_TEST(forks_allocate_nothing_and_withdrawn_jobs_never_run) {
    use_test_allocator();
    ck_assert_int_eq(in_task(1, fork_many_then_withdraw, NULL), 0);
}
END_TEST

/* The other worker is held until the forker has blocked, so it has had no chance to ask. */
static int fork_many_then_block(void *other_worker) {
    struct latch ran = {0};
    for (int i = 0; i < MANY; i++)
        weft_fork(&jobs[i], raise_latch, &ran);
    open_gate(other_worker);
    latch_wait(&ran, MANY);
    for (int i = MANY - 1; i >= 0; i--)
        REQUIRE_OK(weft_join(&jobs[i]));
    REQUIRE_EQ(latch_count(&ran), MANY);
    return 0;
}

START_TEST(every_job_behind_a_blocked_forker_is_taken) {
    struct gate gate = {0};
    weft_pool *pool = POOL(.max_workers = 2);
    if (_i / 2)
        occupy_workers(pool, &gate, 1);
    REQUIRE_OK(_i % 2 ? weft_run(pool, fork_many_then_block, &gate)
                      : weft_submit(pool, fork_many_then_block, &gate));
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

static int fork_then_compute(void *unused) {
    (void)unused;
    for (int round = 0; round < SCALED(100); round++) {
        struct fib warm_up = {(unsigned)round % 16, 0};
        REQUIRE_OK(fib(&warm_up));
        atomic_uint ran = 0;
        weft_job job;
        weft_fork(&job, count_run, &ran);
        while (ran == 0) {
        }
        REQUIRE_OK(weft_join(&job));
    }
    return 0;
}

START_TEST(a_job_behind_a_busy_forker_is_taken) {
    ck_assert_int_eq(in_task(2, fork_then_compute, NULL), 0);
}
END_TEST

static int fork_attendees(void *meeting) {
    for (int i = 0; i < 5; i++)
        weft_fork(&jobs[i], attend, meeting);
    attend(meeting);
    for (int i = 4; i >= 0; i--)
        REQUIRE_OK(weft_join(&jobs[i]));
    return 0;
}

START_TEST(forks_bring_in_every_worker) {
    weft_pool *pool = POOL(.max_workers = 6);
    for (int round = 0; round < 20; round++)
        ck_assert_int_eq(weft_run(pool, fork_attendees, &(struct meeting){.size = 6}), 0);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static atomic_int joiner;

static int fork_back_to_joiner(void *unused) {
    EVENTUALLY(stays_asleep(joiner, 10));
    return as_stolen_job(do_nothing, unused);
}

static int join_and_sleep(void *unused) {
    joiner = thread_id();
    return as_stolen_job(fork_back_to_joiner, unused);
}

START_TEST(a_joiner_sleeps_and_wakes_for_what_its_job_forks) {
    weft_pool *pool = POOL(.max_workers = 2, .max_threads = 2);
    REQUIRE_OK(_i ? weft_run(pool, join_and_sleep, NULL) : weft_submit(pool, join_and_sleep, NULL));
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

static struct gate unrelated;

static int fork_unrelated(void *unused) {
    (void)unused;
    return weft_both(stop_at_gate, &unrelated, stop_at_gate, &unrelated);
}

static int start_unrelated_work(void *unused) {
    REQUIRE_OK(weft_submit(NULL, fork_unrelated, unused));
    REQUIRE_OK(weft_submit(NULL, fork_unrelated, unused));
    latch_wait(&unrelated.entered, 1);
    linger(20);
    return 0;
}

/* The unrelated work ends only after the join, so a joiner that ran any of it would hang. */
static int join_amid_unrelated_work(void *unused) {
    int code = as_stolen_job(start_unrelated_work, unused);
    open_gate(&unrelated);
    return code;
}

START_TEST(a_joiner_runs_nothing_unrelated_and_gets_a_stand_in) {
    ck_assert_int_eq(in_task(2, join_amid_unrelated_work, NULL), 0);
}
END_TEST

static int fail_second(void *unused) {
    (void)unused;
    return weft_fail(2, "second thoughts");
}

static int return_bare_code(void *unused) {
    (void)unused;
    return TASK_FAILURE;
}

static int fail_each_way(void *unused) {
    atomic_uint ran = 0;
    const weft_error *error;
    REQUIRE_ERROR(weft_both(fail_plainly, unused, count_run, &ran), TASK_FAILURE, TASK_MESSAGE);
    REQUIRE_ERROR(weft_both(count_run, &ran, fail_second, unused), 2, "second thoughts");
    REQUIRE_ERROR(weft_both(return_bare_code, unused, count_run, &ran), TASK_FAILURE, "");
    REQUIRE_ERROR(weft_both(count_run, &ran, return_bare_code, unused), TASK_FAILURE, "");
    REQUIRE_EQ(ran, 4);

    unsigned logged = logs_caught(WEFT_LOG_ERROR, "second thoughts");
    REQUIRE_EQ(weft_both(fail_and_keep, &error, fail_second, unused), TASK_FAILURE);
    REQUIRE(weft_last_error() == error);
    REQUIRE_EQ(logs_caught(WEFT_LOG_ERROR, "second thoughts"), logged + 1);
    weft_error_release(error);
    return 0;
}

START_TEST(both_run_to_their_end_and_the_first_error_wins) {
    catch_logs(WEFT_LOG_ERROR);
    ck_assert_int_eq(fail_each_way(NULL), 0);
    ck_assert_int_eq(in_task(1, fail_each_way, NULL), 0);
    ck_assert_int_eq(in_task(2, fail_each_way, NULL), 0);
    ck_assert_uint_eq(logs_caught(WEFT_LOG_ERROR, ""), 3);
}
END_TEST

static int fail_on_thief(void *error) {
    return as_stolen_job(fail_and_keep, error);
}

START_TEST(a_stolen_jobs_error_reaches_the_joiner) {
    const weft_error *error;
    ck_assert_int_eq(in_task(2, fail_on_thief, &error), TASK_FAILURE);
    ck_assert_ptr_eq(weft_last_error(), error);
    weft_error_release(error);
}
END_TEST

static int shut_down_pool(void *pool) {
    return weft_pool_shutdown(pool);
}

static int fork_across_shutdown(void *gate) {
    atomic_uint ran = 0;
    REQUIRE_OK(weft_both(stop_at_gate, gate, count_run, &ran));
    REQUIRE_EQ(ran, 1);
    return 0;
}

START_TEST(jobs_are_never_discarded) {
    struct gate gate = {0};
    weft_pool *pool = POOL(.max_workers = 1);
    REQUIRE_OK(weft_submit(pool, fork_across_shutdown, &gate));
    latch_wait(&gate.entered, 1);
    struct call stopper;
    call_start(&stopper, shut_down_pool, pool);
    call_await_blocked(&stopper);
    open_gate(&gate);
    REQUIRE_OK(call_finish(&stopper));
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite =
        SUITE("fork", outside_a_task_a_job_runs_at_its_join, a_null_function_is_invalid,
              a_taken_job_cannot_be_withdrawn, forks_allocate_nothing_and_withdrawn_jobs_never_run,
              a_job_behind_a_busy_forker_is_taken, forks_bring_in_every_worker,
              a_joiner_runs_nothing_unrelated_and_gets_a_stand_in,
              both_run_to_their_end_and_the_first_error_wins,
              a_stolen_jobs_error_reaches_the_joiner, jobs_are_never_discarded);
    suite_add_loop(suite, recursion_gives_the_serial_result, STYLES);
    suite_add_loop(suite, every_job_behind_a_blocked_forker_is_taken, 4);
    suite_add_loop(suite, a_joiner_sleeps_and_wakes_for_what_its_job_forks, 2);
    return suite;
}
