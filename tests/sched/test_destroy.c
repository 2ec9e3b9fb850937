/* Lifetimes: destroy finishes the work, and afterwards nothing is left or touched. */
#include "support/fixtures.h"

#include <stdlib.h>

static struct target target;
static struct gate gate;
static atomic_uint ran;
static unsigned threads_before;

static void begin_audit(void) {
    use_test_allocator();
    threads_before = thread_count();
}

static void require_nothing_left(void) {
    weft_clear_error();
    EVENTUALLY(thread_count() == threads_before);
    ck_assert_uint_eq(live_blocks(), 0);
}

START_TEST(a_null_group_is_invalid) {
    REQUIRE_INVALID(weft_group_create(NULL, NULL, NULL), "group");
    REQUIRE_INVALID(weft_group_submit(NULL, never_runs, NULL), "group");
    REQUIRE_INVALID(weft_group_submit_copy(NULL, never_runs, "x", 1), "group");
    REQUIRE_INVALID(weft_group_submit_batch(NULL, &(weft_task){never_runs, NULL}, 1), "group");
    REQUIRE_INVALID(weft_group_submit_with(NULL, never_runs, NULL, NULL), "group");
    REQUIRE_INVALID(weft_group_wait(NULL), "group");
    REQUIRE_INVALID(weft_group_wait_for(NULL, 0), "group");
    REQUIRE_INVALID(weft_group_shutdown(NULL), "group");
    weft_group_close(NULL);
    weft_group_cancel(NULL);
    ck_assert_int_eq(weft_group_destroy(NULL), 0);
}
END_TEST

static int spawn_tree(void *copy) {
    unsigned below = *(unsigned *)copy - 1;
    for (int i = 0; i < 2 && below > 0; i++)
        REQUIRE_OK(target_submit_copy(target, spawn_tree, &below, sizeof below));
    return count_run(&ran);
}

START_TEST(destroy_finishes_what_the_work_submits_even_when_paused) {
    begin_audit();
    target = target_create(_i, 3, NULL);
    weft_pool_pause(target.pool);
    REQUIRE_OK(target_submit_copy(target, spawn_tree, &(unsigned){12}, sizeof(unsigned)));
    ck_assert_int_eq(target_destroy(target), 0);
    ck_assert_uint_eq(ran, 4095);
    require_nothing_left();
}
END_TEST

START_TEST(destroying_a_group_leaves_its_pool_paused) {
    target = target_create(TARGET_GROUP, 2, NULL);
    weft_pool_pause(target.pool);
    REQUIRE_OK(weft_submit(target.pool, never_runs, NULL));
    REQUIRE_OK(target_submit(target, count_run, &ran));
    ck_assert_int_eq(weft_group_destroy(target.group), 0);
    ck_assert_uint_eq(ran, 1);
    ck_assert(stats_of(target.pool).paused);
    weft_pool_cancel(target.pool);
    ck_assert_int_eq(weft_pool_destroy(target.pool), WEFT_ECANCELED);
}
END_TEST

static int destroy_own(void *unused) {
    (void)unused;
    latch_wait(&gate.open, 1);
    REQUIRE_OK(target.group ? weft_group_destroy(target.group) : weft_pool_destroy(target.pool));
    return target_submit(target, count_run, &ran);
}

static int destroy_own_in_job(void *unused) {
    return as_stolen_job(destroy_own, unused);
}

static void destroy_own_in_hook(void *unused, const weft_outcome *outcome) {
    (void)outcome;
    REQUIRE_OK(destroy_own(unused));
}

static void destroy_from_inside(int kind, weft_fn fn, weft_done_fn done) {
    begin_audit();
    target = target_create(kind, 2, NULL);
    REQUIRE_OK(target_submit_with(target, fn, NULL, &(weft_task_config){.done = done}));
    for (int i = 0; i < 99; i++)
        REQUIRE_OK(target_submit(target, count_run, &ran));
    open_gate(&gate);
    EVENTUALLY(ran == 100);
    if (target.group)
        REQUIRE_OK(weft_pool_destroy(target.pool));
    require_nothing_left();
}

START_TEST(a_task_may_destroy_its_owner) {
    destroy_from_inside(_i, destroy_own, NULL);
}
END_TEST

START_TEST(a_job_may_destroy_its_tasks_owner) {
    destroy_from_inside(_i, destroy_own_in_job, NULL);
}
END_TEST

START_TEST(a_hook_may_destroy_its_tasks_owner) {
    destroy_from_inside(_i, do_nothing, destroy_own_in_hook);
}
END_TEST

START_TEST(an_outside_run_may_destroy_its_pool) {
    begin_audit();
    target = target_create(TARGET_POOL, 2, NULL);
    open_gate(&gate);
    ck_assert_int_eq(weft_run(target.pool, destroy_own, NULL), 0);
    EVENTUALLY(ran == 1);
    require_nothing_left();
}
END_TEST

static int use_inner_pool(void *unused) {
    return in_task(2, fail_plainly, unused);
}

START_TEST(a_task_may_make_and_destroy_another_pool) {
    begin_audit();
    REQUIRE_ERROR(in_task(1, use_inner_pool, NULL), TASK_FAILURE, TASK_MESSAGE);
    require_nothing_left();
}
END_TEST

START_TEST(thousands_of_pools_come_and_go) {
    begin_audit();
    for (unsigned i = 0; i < SCALED(2000); i++) {
        weft_pool *pool = POOL(.min_workers = i % 3, .max_workers = 2);
        if (i % 2)
            REQUIRE_OK(weft_submit(pool, count_run, &ran));
        REQUIRE_OK(weft_pool_destroy(pool));
        REQUIRE_EQ(live_blocks(), 0);
    }
    ck_assert_uint_eq(ran, SCALED(1000));
    require_nothing_left();
}
END_TEST

static int free_right_after_waits(void *pool) {
    for (int round = 0; round < SCALED(5000); round++) {
        struct record *record = calloc(1, sizeof *record);
        REQUIRE(record != NULL);
        weft_group *group;
        REQUIRE_OK(weft_group_create(&group, pool, &(weft_group_config){.done = record_done}));
        REQUIRE_OK(weft_group_submit(group, record_run, record));
        REQUIRE_OK(round % 2 ? weft_group_wait(group) : weft_group_wait_for(group, WEFT_MS(30000)));
        REQUIRE(ran_once(record));
        free(record);
        REQUIRE_OK(weft_group_destroy(group));
    }
    return 0;
}

START_TEST(everything_may_be_freed_the_moment_a_wait_returns) {
    begin_audit();
    weft_pool *pool = POOL(.max_workers = 3);
    REQUIRE_OK(weft_submit(pool, free_right_after_waits, pool));
    REQUIRE_OK(free_right_after_waits(pool));
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
    require_nothing_left();
}
END_TEST

START_TEST(a_group_outlives_its_pool) {
    begin_audit();
    target = target_create(TARGET_GROUP, 2, NULL);
    weft_pool_pause(target.pool);
    REQUIRE_OK(target_submit(target, fail_plainly, NULL));
    ck_assert_int_eq(weft_pool_destroy(target.pool), 0);
    EVENTUALLY(thread_count() == threads_before);

    REQUIRE_ERROR(target_submit(target, never_runs, NULL), WEFT_ECLOSED, "");
    REQUIRE_ERROR(target_wait(target), TASK_FAILURE, TASK_MESSAGE);
    target_close(target);
    target_cancel(target);
    ck_assert_int_eq(target_shutdown(target), 0);
    ck_assert_int_eq(weft_group_destroy(target.group), 0);
    require_nothing_left();
}
END_TEST

static int submit_until_closed(void *started) {
    int accepted = 0;
    latch_raise(started);
    for (;; accepted++) {
        int code = target_submit(target, count_run, &ran);
        if (code != 0) {
            REQUIRE_EQ(code, WEFT_ECLOSED);
            return accepted;
        }
    }
}

START_TEST(a_group_submit_that_races_with_the_pools_destroy_runs_or_is_refused) {
    begin_audit();
    for (int round = 0; round < SCALED(200); round++) {
        ran = 0;
        target = target_create(TARGET_GROUP, 2, NULL);
        struct latch started = {0};
        struct call submitter;
        call_start(&submitter, submit_until_closed, &started);
        latch_wait(&started, 1);
        REQUIRE_OK(weft_pool_destroy(target.pool));
        unsigned ran_by_then = ran;
        ck_assert_int_eq(call_finish(&submitter), ran_by_then);
        REQUIRE_OK(weft_group_destroy(target.group));
    }
    require_nothing_left();
}
END_TEST

static int use_every_call(void *pool) {
    REQUIRE_OK(weft_for(pool, 10000, skip_range, NULL));
    weft_group *group = group_in(pool);
    for (int i = 0; i < 3000; i++) {
        REQUIRE_OK(weft_submit(pool, do_nothing, NULL));
        REQUIRE_OK(weft_group_submit(group, fail_plainly, NULL));
    }
    REQUIRE_EQ(weft_group_destroy(group), TASK_FAILURE);
    return 0;
}

static int use_then_stay(void *pool) {
    use_every_call(pool);
    weft_clear_error();
    return stop_at_gate(&gate);
}

START_TEST(nothing_is_left_though_a_thread_that_used_the_pool_lives_on) {
    begin_audit();
    weft_pool *pool = POOL(.max_workers = 3);
    struct call user;
    call_start(&user, use_then_stay, pool);
    REQUIRE_OK(weft_submit(pool, use_every_call, pool));
    REQUIRE_OK(weft_run(pool, use_every_call, pool));
    latch_wait(&gate.entered, 1);
    REQUIRE_OK(weft_pool_destroy(pool));
    weft_clear_error();
    ck_assert_uint_eq(live_blocks(), 0);
    open_gate(&gate);
    REQUIRE_OK(call_finish(&user));
    require_nothing_left();
}
END_TEST

Suite *test_suite(void) {
    Suite *suite =
        SUITE("destroy", a_null_group_is_invalid, destroying_a_group_leaves_its_pool_paused,
              an_outside_run_may_destroy_its_pool, a_task_may_make_and_destroy_another_pool,
              thousands_of_pools_come_and_go, everything_may_be_freed_the_moment_a_wait_returns,
              a_group_outlives_its_pool,
              a_group_submit_that_races_with_the_pools_destroy_runs_or_is_refused,
              nothing_is_left_though_a_thread_that_used_the_pool_lives_on);
    SUITE_ADD_LOOPS(suite, TARGET_KINDS, destroy_finishes_what_the_work_submits_even_when_paused,
                    a_task_may_destroy_its_owner, a_job_may_destroy_its_tasks_owner,
                    a_hook_may_destroy_its_tasks_owner);
    return suite;
}
