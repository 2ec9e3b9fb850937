/* Close, shutdown, cancel, restart and pause. */
#include "support/fixtures.h"

enum { BACKLOG = 300 };
static struct target target;
static struct gate gate;
static struct record records[BACKLOG];

static int pass_gate_uncanceled(void *unused) {
    (void)unused;
    stop_at_gate(&gate);
    return weft_check();
}

/* One task runs. The backlog is queued before it starts, so its worker may have claimed some. */
static void set_up(int kind) {
    target = target_create(kind, 1, record_done);
    weft_pool_pause(target.pool);
    REQUIRE_OK(target_submit_with(target, pass_gate_uncanceled, NULL,
                                  &(weft_task_config){.done = ignore_done}));
    for (int i = 0; i < BACKLOG; i++)
        REQUIRE_OK(target_submit(target, record_run, &records[i]));
    weft_pool_resume(target.pool);
    latch_wait(&gate.entered, 1);
}

static void require_backlog(bool (*outcome)(const struct record *)) {
    for (int i = 0; i < BACKLOG; i++)
        REQUIRE(outcome(&records[i]));
}

static void require_closed(void) {
    struct record record = {0};
    REQUIRE_ERROR(target_submit(target, never_runs, &record), WEFT_ECLOSED, "");
    REQUIRE_EQ(target_submit_copy(target, never_runs, &record, sizeof record), WEFT_ECLOSED);
    REQUIRE_EQ(target_submit_batch(target, &(weft_task){never_runs, &record}, 1), WEFT_ECLOSED);
    REQUIRE_EQ(target_submit_with(target, never_runs, &record, &(weft_task_config){.name = "n"}),
               WEFT_ECLOSED);
    REQUIRE_EQ(record.dones, 0);
}

START_TEST(close_refuses_new_tasks_and_runs_the_backlog) {
    set_up(_i);
    target_close(target);
    target_close(target);
    require_closed();
    ck_assert_int_eq(stats_of(target.pool).closed, _i == TARGET_POOL);
    open_gate(&gate);
    ck_assert_int_eq(target_wait(target), 0);
    require_backlog(ran_once);
    REQUIRE_OK(target_destroy(target));
}
END_TEST

START_TEST(shutdown_discards_the_queued_and_awaits_the_running) {
    set_up(_i);
    struct call waiter, stopper;
    call_start(&waiter, wait_for_target, &target);
    call_start(&stopper, shut_down_target, &target);
    EVENTUALLY(stats_of(target.pool).discarded == BACKLOG);
    call_await_blocked(&stopper);
    require_closed();
    open_gate(&gate);
    ck_assert_int_eq(call_finish(&stopper), 0);
    require_backlog(was_discarded);
    ck_assert_int_eq(call_finish(&waiter), WEFT_ECANCELED);

    weft_pool_stats stats = stats_of(target.pool);
    ck_assert(stats.queued == 0 && stats.finished == 1 && stats.failed == 0);
    REQUIRE_ERROR(target_wait_for(target, 0), WEFT_ECANCELED, "");
    ck_assert_int_eq(target_destroy(target), WEFT_ECANCELED);
}
END_TEST

START_TEST(cancel_discards_the_queued_and_does_not_wait) {
    set_up(_i);
    target_cancel(target);
    require_closed();
    EVENTUALLY(stats_of(target.pool).discarded == BACKLOG);
    open_gate(&gate);
    ck_assert_int_eq(target_wait(target), WEFT_ECANCELED);
    require_backlog(was_discarded);
    ck_assert_uint_eq(stats_of(target.pool).failed, 1);
    ck_assert_int_eq(target_destroy(target), WEFT_ECANCELED);
}
END_TEST

START_TEST(a_stop_that_drops_nothing_collects_nothing_and_leaves_no_mark) {
    target = target_create(_i, 1, NULL);
    REQUIRE_OK(target_submit(target, fail_plainly, NULL));
    EVENTUALLY(stats_of(target.pool).finished == 1);
    ck_assert_int_eq(target_shutdown(target), 0);
    target_cancel(target);
    REQUIRE_ERROR(target_wait(target), TASK_FAILURE, TASK_MESSAGE);
    ck_assert_int_eq(target_destroy(target), 0);
}
END_TEST

START_TEST(stopping_a_pool_stops_its_groups) {
    set_up(TARGET_GROUP);
    weft_pool_close(target.pool);
    require_closed();
    struct target pool = {.pool = target.pool};
    struct call stopper;
    call_start(&stopper, shut_down_target, &pool);
    EVENTUALLY(stats_of(target.pool).discarded == BACKLOG);
    call_await_blocked(&stopper);
    open_gate(&gate);
    ck_assert_int_eq(call_finish(&stopper), 0);
    require_backlog(was_discarded);
    ck_assert_int_eq(weft_group_destroy(target.group), WEFT_ECANCELED);
    ck_assert_int_eq(weft_pool_destroy(target.pool), WEFT_ECANCELED);
}
END_TEST

START_TEST(stopping_one_leaves_its_sibling_alone) {
    set_up(_i);
    struct target sibling = _i == TARGET_POOL ? target_create(TARGET_POOL, 1, NULL)
                                              : (struct target){target.pool, group_in(target.pool)};
    if (_i == TARGET_POOL)
        weft_pool_pause(sibling.pool);
    REQUIRE_OK(target_submit(sibling, never_runs, NULL));
    target_cancel(sibling);
    open_gate(&gate);
    ck_assert_int_eq(target_wait(target), 0);
    ck_assert_int_eq(sibling.group ? weft_group_destroy(sibling.group) : target_destroy(sibling),
                     WEFT_ECANCELED);
    require_backlog(ran_once);
    REQUIRE_OK(target_submit(target, record_run, &(struct record){0}));
    ck_assert_int_eq(target_destroy(target), 0);
}
END_TEST

static int run_and_loop(void *pool) {
    int code = weft_run(pool, do_nothing, NULL);
    REQUIRE_EQ(weft_for(pool, 10, skip_range, NULL), code);
    return code;
}

static int close_then_go_on(void *unused) {
    weft_pool_close(NULL);
    REQUIRE_EQ(weft_submit(NULL, never_runs, unused), WEFT_ECLOSED);
    return run_and_loop(NULL);
}

START_TEST(a_closed_pool_refuses_runs_and_loops_only_from_outside) {
    weft_pool *pool = POOL(.max_workers = 2);
    REQUIRE_OK(weft_submit(pool, close_then_go_on, NULL));
    ck_assert_int_eq(weft_pool_wait(pool), 0);
    REQUIRE_ERROR(run_and_loop(pool), WEFT_ECLOSED, "");
    REQUIRE_OK(weft_pool_restart(pool));
    ck_assert_int_eq(run_and_loop(pool), 0);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int restart_pool(void *pool) {
    return weft_pool_restart(pool);
}

START_TEST(restart_after_cancel_awaits_the_running_and_starts_clean) {
    set_up(TARGET_POOL);
    weft_pool_cancel(target.pool);
    struct call restarter;
    call_start(&restarter, restart_pool, target.pool);
    call_await_blocked(&restarter);
    open_gate(&gate);
    ck_assert_int_eq(call_finish(&restarter), 0);
    ck_assert(!stats_of(target.pool).closed);
    ck_assert_int_eq(target_wait(target), WEFT_ECANCELED); /* the running task's own failure */

    struct record record = {0};
    REQUIRE_OK(target_submit(target, pass_gate_uncanceled, &record));
    ck_assert_int_eq(target_destroy(target), 0);
    ck_assert(record.ran);
    require_backlog(was_discarded);
}
END_TEST

START_TEST(restart_after_close_does_not_wait) {
    set_up(TARGET_GROUP);
    weft_pool_close(target.pool);
    ck_assert_int_eq(weft_pool_restart(target.pool), 0);
    struct record record = {0};
    ck_assert_int_eq(target_submit(target, record_run, &record), 0);
    open_gate(&gate);
    ck_assert_int_eq(target_destroy(target), 0);
    require_backlog(ran_once);
}
END_TEST

static int cancel_then_restart(void *unused) {
    (void)unused;
    weft_pool_cancel(NULL);
    return weft_pool_restart(NULL);
}

START_TEST(a_canceled_task_cannot_restart_its_pool) {
    REQUIRE_ERROR(in_task(1, cancel_then_restart, NULL), WEFT_EDEADLOCK, "");
}
END_TEST

/* ---- A stop that races with submitters ---- */

static atomic_uint accepted, runs, ended, discards;

static void count_outcome(void *unused, const weft_outcome *outcome) {
    (void)unused;
    count_run(outcome->ran ? &ended : &discards);
}

static int submit_until_closed(void *started) {
    const weft_task batch[] = {{count_run, &runs}, {count_run, &runs}, {count_run, &runs}};
    latch_raise(started);
    for (unsigned i = 0; i < 2000; i++) {
        int code = i % 2 ? target_submit_batch(target, batch, COUNT_OF(batch))
                         : target_submit(target, count_run, &runs);
        if (code != 0)
            return code;
        atomic_fetch_add_explicit(&accepted, i % 2 ? COUNT_OF(batch) : 1, memory_order_relaxed);
    }
    return WEFT_ECLOSED;
}

START_TEST(a_submit_that_races_with_a_stop_is_refused_run_or_discarded) {
    for (int round = 0; round < SCALED(200); round++) {
        accepted = runs = ended = discards = 0;
        target = target_create(_i, 2, count_outcome);
        struct latch started = {0};
        struct call submitters[2];
        for (int i = 0; i < 2; i++)
            call_start(&submitters[i], submit_until_closed, &started);
        latch_wait(&started, 2);
        if (round % 2)
            target_cancel(target);
        else
            REQUIRE_OK(target_shutdown(target));
        unsigned runs_at_stop = runs;
        for (int i = 0; i < 2; i++)
            REQUIRE_EQ(call_finish(&submitters[i]), WEFT_ECLOSED);
        int code = target_destroy(target);
        ck_assert_int_eq(code, discards > 0 ? WEFT_ECANCELED : 0);
        ck_assert_uint_eq(ended, runs);
        ck_assert_uint_eq(ended + discards, accepted);
        ck_assert(round % 2 || runs == runs_at_stop);
    }
}
END_TEST

/* ---- Pausing ---- */

START_TEST(a_pause_holds_back_even_claimed_tasks) {
    set_up(_i);
    weft_pool_pause(target.pool);
    weft_pool_pause(target.pool);
    open_gate(&gate);
    EVENTUALLY(stats_of(target.pool).finished >= 1);
    ck_assert_int_eq(target_wait_for(target, WEFT_MS(20)), WEFT_EPENDING);
    weft_pool_stats stats = stats_of(target.pool);
    ck_assert(stats.paused);
    ck_assert_uint_eq(stats.queued, BACKLOG);

    weft_pool_resume(target.pool);
    ck_assert(!stats_of(target.pool).paused);
    EVENTUALLY(stats_of(target.pool).finished == BACKLOG + 1);
    REQUIRE_OK(target_destroy(target));
    require_backlog(ran_once);
}
END_TEST

START_TEST(shutdown_and_cancel_end_a_pause) {
    weft_pool *pool = POOL(.max_workers = 1);
    weft_pool_pause(pool);
    REQUIRE_OK(weft_pool_shutdown(pool));
    ck_assert(!stats_of(pool).paused);
    REQUIRE_OK(weft_pool_restart(pool));
    weft_pool_pause(pool);
    weft_pool_cancel(pool);
    ck_assert(!stats_of(pool).paused);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int pause_then_go_on(void *unused) {
    weft_pool_pause(NULL);
    REQUIRE_OK(as_stolen_job(do_nothing, unused));
    REQUIRE_OK(weft_for(NULL, 1000, skip_range, unused));
    weft_group *group = group_in(NULL);
    REQUIRE_OK(weft_group_submit(group, do_nothing, unused));
    REQUIRE_OK(weft_group_wait(group));
    return weft_group_destroy(group);
}

START_TEST(a_running_task_goes_on_through_a_pause) {
    weft_pool *pool = POOL(.max_workers = 2);
    REQUIRE_OK(weft_submit(pool, pause_then_go_on, NULL));
    ck_assert_int_eq(weft_pool_wait(pool), 0);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("stop", shutdown_and_cancel_end_a_pause, stopping_a_pool_stops_its_groups,
                         a_closed_pool_refuses_runs_and_loops_only_from_outside,
                         restart_after_cancel_awaits_the_running_and_starts_clean,
                         restart_after_close_does_not_wait, a_canceled_task_cannot_restart_its_pool,
                         a_running_task_goes_on_through_a_pause);
    SUITE_ADD_LOOPS(suite, TARGET_KINDS, close_refuses_new_tasks_and_runs_the_backlog,
                    shutdown_discards_the_queued_and_awaits_the_running,
                    cancel_discards_the_queued_and_does_not_wait,
                    a_stop_that_drops_nothing_collects_nothing_and_leaves_no_mark,
                    stopping_one_leaves_its_sibling_alone,
                    a_submit_that_races_with_a_stop_is_refused_run_or_discarded,
                    a_pause_holds_back_even_claimed_tasks);
    return suite;
}
