/* Thread creation that fails or stalls. The linker sends pthread_create through the wrapper. */
#include "flow/fanouts.h"

#include <errno.h>

static atomic_int starts_left = -1; /* no limit if negative */
static _Thread_local struct gate *stall;
static atomic_uint ran;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*main)(void *), void *arg);

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*main)(void *), void *arg) {
    if (stall != NULL)
        stop_at_gate(stall);
    int left = starts_left;
    while (left > 0 && !atomic_compare_exchange_weak(&starts_left, &left, left - 1)) {
    }
    if (left != 0)
        return __real_pthread_create(thread, attributes, main, arg);
    return EAGAIN;
}
/* NOLINTEND(bugprone-reserved-identifier) */

START_TEST(with_no_worker_a_submit_is_refused_and_never_runs) {
    struct record refused = {0}, accepted = {0};
    struct target target = target_create(_i, 2, record_done);
    starts_left = 0;
    REQUIRE_ERROR(target_submit(target, record_run, &refused), WEFT_ESYSTEM, "");
    const weft_error *cause = weft_error_find(weft_last_error(), WEFT_DOMAIN_ERRNO);
    ck_assert_int_eq(weft_error_code(cause), EAGAIN);
    REQUIRE_EQ(target_submit_batch(target, &(weft_task){record_run, &refused}, 1), WEFT_ESYSTEM);
    REQUIRE_EQ(target_submit_copy(target, never_runs, &refused, sizeof refused), WEFT_ESYSTEM);
    ck_assert_int_eq(target_wait_for(target, 0), 0);

    starts_left = -1;
    REQUIRE_OK(target_submit(target, record_run, &accepted));
    ck_assert_int_eq(target_destroy(target), 0);
    ck_assert(ran_once(&accepted));
    ck_assert_uint_eq(refused.runs + refused.dones, 0);
}
END_TEST

START_TEST(with_one_worker_the_pool_is_smaller_and_says_so) {
    struct gate gate = {0};
    catch_logs(WEFT_LOG_WARNING);
    starts_left = 1;
    struct target target = target_create(_i, 4, NULL);
    occupy_workers(target.pool, &gate, 1);
    for (int i = 0; i < 1000; i++)
        REQUIRE_OK(target_submit(target, count_run, &ran));
    EVENTUALLY(logs_caught(WEFT_LOG_WARNING, "") > 0);
    ck_assert_uint_eq(weft_pool_workers(target.pool), 1);
    open_gate(&gate);
    ck_assert_int_eq(target_destroy(target), 0);
    ck_assert_uint_eq(ran, 1000);
    ck_assert_uint_lt(logs_caught(WEFT_LOG_WARNING, ""), 100);
}
END_TEST

START_TEST(a_minimum_that_cannot_start_is_an_error_or_a_smaller_pool) {
    use_test_allocator();
    unsigned before = thread_count();
    starts_left = _i;
    weft_pool *pool;
    int code = weft_pool_create(&pool, &(weft_pool_config){.min_workers = 4});
    if (code == 0)
        ck_assert_uint_eq(weft_pool_workers(pool), _i);
    else
        ck_assert(code == WEFT_ESYSTEM && pool == NULL);
    REQUIRE_OK(weft_pool_destroy(pool));
    weft_clear_error();
    ck_assert_uint_eq(live_blocks(), 0);
    EVENTUALLY(thread_count() == before);
}
END_TEST

START_TEST(a_resize_that_the_system_refuses_is_made_good_later) {
    weft_pool *pool = POOL(.max_workers = 1);
    starts_left = 1;
    ck_assert_int_eq(weft_pool_resize(pool, 3, 3), 0);
    ck_assert_uint_eq(weft_pool_workers(pool), 1);

    starts_left = -1;
    struct meeting meeting = {.size = 3};
    for (unsigned i = 0; i < meeting.size; i++)
        REQUIRE_OK(weft_submit(pool, attend, &meeting));
    EVENTUALLY(latch_count(&meeting.arrived) == meeting.size);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int fork_and_loop(void *unused) {
    (void)unused;
    REQUIRE_OK(weft_both(count_run, &ran, count_run, &ran));
    return weft_for(NULL, 998, count_range, &ran);
}

START_TEST(runs_and_loops_need_no_worker) {
    starts_left = 0;
    weft_pool *pool = POOL(.max_workers = 4);
    ck_assert_int_eq(weft_run(pool, fork_and_loop, NULL), 0);
    ck_assert_uint_eq(ran, 1000);
    ck_assert_ptr_null(weft_last_error());
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(what_a_paused_pool_accepted_runs_though_no_thread_can_start) {
    struct target target = target_create(_i, 2, NULL);
    weft_pool_pause(target.pool);
    REQUIRE_OK(target_submit(target, count_run, &ran));
    starts_left = 0;
    weft_pool_resume(target.pool);
    ck_assert_int_eq(target_destroy(target), 0);
    ck_assert_uint_eq(ran, 1);
}
END_TEST

START_TEST(a_refusal_as_the_last_worker_retires_strands_nothing) {
    struct target target = {.pool = POOL(.max_workers = 2, .idle_timeout = 1000)};
    target.group = _i == TARGET_GROUP ? group_in(target.pool) : NULL;
    struct latch done = {0};
    unsigned accepted = 0;
    for (int round = 0; round < SCALED(3000); round++) {
        starts_left = round % 3 == 0;
        int code = target_submit(target, raise_latch, &done);
        REQUIRE(code == 0 || code == WEFT_ESYSTEM);
        accepted += code == 0;
        latch_wait(&done, accepted);
    }
    REQUIRE_OK(target_destroy(target));
    ck_assert_uint_eq(latch_count(&done), accepted);
    ck_assert_uint_gt(accepted, 0);
}
END_TEST

static struct gate starting;

static int submit_and_stall(void *pool) {
    stall = &starting;
    return weft_submit(pool, count_run, &ran);
}

START_TEST(a_submitter_that_stalls_starting_a_worker_holds_up_nobody) {
    struct gate gate = {0};
    weft_pool *pool = POOL(.max_workers = 1); /* so that no spare worker can start */
    occupy_workers(pool, &gate, 1);
    REQUIRE_OK(weft_pool_add_workers(pool, 2));
    struct call submitter;
    call_start(&submitter, submit_and_stall, pool);
    latch_wait(&starting.entered, 1);

    for (int i = 0; i < 100; i++)
        REQUIRE_OK(weft_submit(pool, count_run, &ran));
    if (_i == 0)
        open_gate(&gate); /* otherwise a third worker has to start */
    EVENTUALLY(ran >= 100);
    open_gate(&gate);
    open_gate(&starting);
    REQUIRE_OK(call_finish(&submitter));
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_eq(ran, 101);
}
END_TEST

START_TEST(an_absurd_stack_is_an_error) {
    weft_pool *pool;
    int code = weft_pool_create(&pool, &(weft_pool_config){.stack_size = SIZE_MAX >> _i});
    if (code == 0)
        REQUIRE_ERROR(weft_submit(pool, never_runs, NULL), WEFT_ESYSTEM, "");
    else
        ck_assert_int_eq(code, WEFT_EINVAL);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

START_TEST(a_map_or_a_stream_makes_do_with_the_threads_that_start) {
    weft_pool *pool = POOL(.max_workers = 4, .idle_timeout = WEFT_FOREVER);
    starts_left = 0;
    REQUIRE_ERROR(fan_out(FANOUT(_i % FORMS, pool, 9, never_runs, NULL, 0)), WEFT_ESYSTEM, "");
    starts_left = 1 + _i / FORMS;
    struct fanout *inner = FANOUT(_i % MODES, pool, 20, count_run, &ran, 0);
    weft_task items[] = {{fan_out, inner}, {fan_out, inner}, {fan_out, inner}};
    REQUIRE_OK(fan_out(SCRIPT(_i % FORMS, pool, items, 0)));
    ck_assert_uint_eq(ran, 60);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("thread start", a_resize_that_the_system_refuses_is_made_good_later,
                         runs_and_loops_need_no_worker);
    SUITE_ADD_LOOPS(suite, 2, a_minimum_that_cannot_start_is_an_error_or_a_smaller_pool,
                    a_submitter_that_stalls_starting_a_worker_holds_up_nobody,
                    an_absurd_stack_is_an_error);
    SUITE_ADD_LOOPS(suite, TARGET_KINDS, with_no_worker_a_submit_is_refused_and_never_runs,
                    with_one_worker_the_pool_is_smaller_and_says_so,
                    what_a_paused_pool_accepted_runs_though_no_thread_can_start,
                    a_refusal_as_the_last_worker_retires_strands_nothing);
    suite_add_loop(suite, a_map_or_a_stream_makes_do_with_the_threads_that_start, 2 * FORMS);
    return suite;
}
