/* The ways that a group of any limit ends: stops, its token, `fail_fast` and release. Each looping
 * test runs with a `max_running` of `_i`. */
#include "support/fixtures.h"

enum { LIMITS = 3, BACKLOG = 100 };
static weft_pool *pool;
static struct gate gate;
static struct record records[BACKLOG];

static void submit_backlog(weft_group *group) {
    for (int i = 0; i < BACKLOG; i++)
        REQUIRE_OK(weft_group_submit_with(group, record_run, &records[i],
                                          &(weft_task_config){.done = record_done}));
}

static void check_backlog(bool (*fate)(const struct record *record)) {
    for (int i = 0; i < BACKLOG; i++)
        ck_assert(fate(&records[i]));
}

/* On a pool of one worker, which the group's first task holds at the gate. */
static weft_group *held_group(const weft_group_config *config) {
    pool = POOL(.max_workers = 1);
    weft_group *group = group_with(pool, config);
    REQUIRE_OK(weft_group_submit(group, stop_at_gate, &gate));
    latch_wait(&gate.entered, 1);
    submit_backlog(group);
    return group;
}

#define HELD_GROUP(...) held_group(&(weft_group_config){.name = "shard", __VA_ARGS__})

/* ---- Stops ---- */

START_TEST(close_refuses_and_lets_the_backlog_run) {
    weft_group *group = HELD_GROUP(.max_running = (unsigned)_i);
    weft_group_close(group);
    REQUIRE_ERROR(weft_group_submit(group, never_runs, NULL), WEFT_ECLOSED, "group 'shard'");
    open_gate(&gate);
    REQUIRE_OK(target_destroy((struct target){pool, group}));
    check_backlog(ran_once);
}
END_TEST

START_TEST(shutdown_awaits_the_running_task_and_spares_other_groups) {
    weft_group *group = HELD_GROUP(.max_running = (unsigned)_i);
    weft_group *other = GROUP(pool, .max_running = (unsigned)_i);
    REQUIRE_OK(weft_group_submit(other, leave_mark, "a"));
    struct target target = {pool, group};
    struct call shutdown;
    call_start(&shutdown, shut_down_target, &target);
    call_await_blocked(&shutdown);
    REQUIRE_ERROR(weft_group_submit(group, never_runs, NULL), WEFT_ECLOSED, "group 'shard'");
    open_gate(&gate);
    REQUIRE_OK(call_finish(&shutdown));
    check_backlog(was_discarded);
    REQUIRE_OK(weft_group_submit(other, leave_mark, "b"));
    REQUIRE_OK(weft_group_destroy(other));
    ck_assert_str_eq(trail(), "ab");
    REQUIRE_EQ(weft_group_wait(group), WEFT_ECANCELED);
    REQUIRE_EQ(target_destroy(target), WEFT_ECANCELED);
}
END_TEST

START_TEST(only_a_serial_group_defers_its_discards) {
    weft_group *group = HELD_GROUP(.max_running = (unsigned)_i);
    weft_group_cancel(group);
    ck_assert_uint_eq(stats_of(pool).discarded, _i == 1 ? 0 : BACKLOG);
    open_gate(&gate);
    REQUIRE_EQ(target_destroy((struct target){pool, group}), WEFT_ECANCELED);
    check_backlog(was_discarded);
}
END_TEST

static void mark_when_done(void *letter, const weft_outcome *outcome) {
    (void)outcome;
    leave_mark(letter);
}

static int mark_once_canceled(void *started) {
    REQUIRE_EQ(await_cancel(started), WEFT_ECANCELED);
    return leave_mark("!");
}

START_TEST(a_serial_groups_hooks_keep_their_order_through_a_cancel) {
    static const char letters[] = "!abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    pool = POOL(.max_workers = 4);
    weft_group *group = GROUP(pool, .max_running = 1, .done = mark_when_done);
    struct latch started = {0};
    REQUIRE_OK(weft_group_submit_with(group, mark_once_canceled, &started,
                                      &(weft_task_config){.done = ignore_done}));
    for (const char *letter = letters + 1; *letter; letter++)
        REQUIRE_OK(weft_group_submit(group, never_runs, (void *)letter));
    latch_wait(&started, 1);
    target_cancel((struct target){pool, _i ? group : NULL});
    REQUIRE_EQ(weft_group_destroy(group), WEFT_ECANCELED);
    ck_assert_str_eq(trail(), letters);
    REQUIRE_EQ(weft_pool_destroy(pool), _i ? 0 : WEFT_ECANCELED);
}
END_TEST

START_TEST(a_group_works_again_after_its_pools_restart) {
    pool = POOL(.max_workers = 2);
    weft_group *group = GROUP(pool, .max_running = (unsigned)_i);
    weft_pool_pause(pool);
    submit_backlog(group);
    REQUIRE_OK(weft_pool_shutdown(pool));
    check_backlog(was_discarded);
    REQUIRE_EQ(weft_group_wait(group), WEFT_ECANCELED);
    REQUIRE_OK(weft_pool_restart(pool));
    REQUIRE_OK(weft_group_submit(group, leave_mark, "a"));
    REQUIRE_OK(target_destroy((struct target){pool, group}));
    ck_assert_str_eq(trail(), "a");
}
END_TEST

START_TEST(a_handle_outlives_its_pool) {
    use_test_allocator();
    weft_token *token;
    REQUIRE_OK(weft_token_create(&token, NULL));
    weft_group *group = HELD_GROUP(.max_running = (unsigned)_i, .measure = true, .token = token);
    open_gate(&gate);
    REQUIRE_OK(weft_pool_destroy(pool));
    check_backlog(ran_once);
    REQUIRE_ERROR(weft_group_submit(group, never_runs, NULL), WEFT_ECLOSED, "pool 'weft'");
    ck_assert_uint_eq(group_metrics_of(group).finished, BACKLOG + 1);
    weft_token_cancel(token);
    REQUIRE_OK(weft_group_shutdown(group));
    REQUIRE_OK(weft_group_wait(group));
    weft_group_release(group);
    weft_token_destroy(token);
    weft_clear_error();
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

/* ---- A group's token ---- */

START_TEST(a_token_cancels_the_group_and_waits_return_its_reason) {
    weft_token *parent;
    weft_token *token;
    REQUIRE_OK(weft_token_create(&parent, NULL));
    REQUIRE_OK(weft_token_create(&token, parent));
    weft_group *group = HELD_GROUP(.max_running = (unsigned)_i, .token = token);
    weft_token_destroy(token);
    weft_token_cancel_with(parent, "the client hung up");
    REQUIRE_ERROR(weft_group_submit(group, never_runs, NULL), WEFT_ECLOSED, "group 'shard'");
    ck_assert_ptr_eq(weft_error_cause(weft_last_error()), weft_token_reason(parent));
    open_gate(&gate);
    for (int wait = 0; wait < 2; wait++) {
        REQUIRE_ERROR(weft_group_wait(group), WEFT_ECANCELED, "the client hung up");
        ck_assert_ptr_eq(weft_last_error(), weft_token_reason(parent));
    }
    check_backlog(was_discarded);
    REQUIRE_EQ(target_destroy((struct target){pool, group}), WEFT_ECANCELED);
    weft_token_destroy(parent);
}
END_TEST

static int sleep_until_canceled(void *unused) {
    (void)unused;
    return weft_sleep(WEFT_FOREVER);
}

START_TEST(a_tokens_deadline_wakes_the_running_task) {
    weft_token *token;
    pool = POOL(.max_workers = 1);
    REQUIRE_OK(weft_token_create_with(&token, &(weft_token_config){.timeout = WEFT_MS(20)}));
    weft_group *group = GROUP(pool, .max_running = (unsigned)_i, .token = token);
    weft_task tasks[] = {{sleep_until_canceled, NULL}, {sleep_until_canceled, NULL}};
    int code = weft_group_submit_batch(group, tasks, COUNT_OF(tasks));
    ck_assert(code == 0 || (code == WEFT_ECLOSED && weft_token_reason(token)));
    REQUIRE_EQ(target_destroy((struct target){pool, group}), code ? 0 : WEFT_ETIMEDOUT);
    weft_token_destroy(token);
}
END_TEST

START_TEST(cancellation_goes_from_a_token_to_its_groups_and_never_back) {
    weft_token *token;
    pool = POOL(.max_workers = 1);
    REQUIRE_OK(weft_token_create(&token, NULL));
    weft_group *group = GROUP(pool, .token = token);
    weft_group_cancel(group);
    REQUIRE_OK(weft_token_check(token));
    REQUIRE_OK(weft_group_destroy(group));

    weft_token_cancel(token);
    group = GROUP(pool, .name = "late", .token = token);
    REQUIRE_ERROR(weft_group_submit(group, never_runs, NULL), WEFT_ECLOSED, "group 'late'");
    REQUIRE_OK(target_destroy((struct target){pool, group}));
    weft_token_destroy(token);
}
END_TEST

/* ---- fail_fast ---- */

START_TEST(the_first_failure_discards_the_rest_for_good) {
    pool = POOL(.max_workers = 1);
    weft_group *group = GROUP(pool, .max_running = (unsigned)_i, .fail_fast = true);
    const weft_error *failure = NULL;
    weft_pool_pause(pool);
    REQUIRE_OK(weft_group_submit(group, leave_mark, "a"));
    REQUIRE_OK(weft_group_submit(group, fail_and_keep, (void *)&failure));
    submit_backlog(group);
    REQUIRE_OK(weft_submit(pool, leave_mark, "b"));
    weft_pool_resume(pool);
    REQUIRE_OK(weft_pool_wait(pool));
    check_backlog(was_discarded);
    ck_assert_str_eq(trail(), "ab");
    for (int wait = 0; wait < 2; wait++) {
        REQUIRE_EQ(weft_group_wait(group), TASK_FAILURE);
        ck_assert_ptr_eq(weft_last_error(), failure);
    }
    REQUIRE_ERROR(weft_group_submit(group, never_runs, NULL), WEFT_ECLOSED, "is closed");
    ck_assert_ptr_eq(weft_error_cause(weft_error_cause(weft_last_error())), failure);
    REQUIRE_EQ(target_destroy((struct target){pool, group}), TASK_FAILURE);
    weft_error_release(failure);
}
END_TEST

START_TEST(the_cancellations_that_a_failure_causes_do_not_replace_it) {
    pool = POOL(.max_workers = 3);
    weft_group *group = GROUP(pool, .max_running = _i ? 3 : 0, .fail_fast = true);
    struct latch started = {0};
    for (int i = 0; i < 2; i++)
        REQUIRE_OK(weft_group_submit(group, await_cancel, &started));
    latch_wait(&started, 2);
    REQUIRE_OK(weft_group_submit(group, fail_plainly, NULL));
    REQUIRE_ERROR(weft_group_destroy(group), TASK_FAILURE, TASK_MESSAGE);
    ck_assert_uint_eq(weft_failure_count(), 1);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(without_fail_fast_a_failure_stops_nothing) {
    pool = POOL(.max_workers = 2);
    weft_group *group = GROUP(pool, .max_running = (unsigned)_i);
    REQUIRE_OK(weft_group_submit(group, fail_plainly, NULL));
    submit_backlog(group);
    REQUIRE_EQ(weft_group_wait(group), TASK_FAILURE);
    check_backlog(ran_once);
    REQUIRE_OK(target_destroy((struct target){pool, group}));
}
END_TEST

/* ---- Release ---- */

static int add_a_failure(void *group) {
    return weft_group_submit(group, fail_plainly, NULL);
}

START_TEST(a_released_group_finishes_its_work_and_logs_its_failures) {
    use_test_allocator();
    catch_logs(WEFT_LOG_ERROR);
    weft_group *group = HELD_GROUP(.max_running = (unsigned)_i);
    REQUIRE_OK(weft_group_submit(group, add_a_failure, group));
    weft_group_release(group);
    open_gate(&gate);
    REQUIRE_OK(weft_pool_wait(pool));
    check_backlog(ran_once);
    ck_assert_uint_eq(logs_caught(WEFT_LOG_ERROR, "'shard' failed"), 1);
    ck_assert_uint_eq(stats_of(pool).uncollected, 1);
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

START_TEST(released_groups_are_freed_while_the_pool_lives) {
    enum { GROUPS = SCALED(20000) };
    use_test_allocator();
    pool = POOL(.max_workers = 2);
    atomic_uint runs = 0;
    for (int i = 0; i < GROUPS; i++) {
        weft_group *group = GROUP(pool, .max_running = (unsigned)_i);
        for (int task = 0; task < i % 4; task++)
            REQUIRE_OK(weft_group_submit(group, count_run, &runs));
        weft_group_release(group);
    }
    weft_group_release(NULL);
    REQUIRE_OK(weft_pool_wait(pool));
    ck_assert_uint_eq(runs, GROUPS / 4 * 6UL);
    ck_assert_uint_lt(live_blocks(), 100);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(a_released_group_still_heeds_its_token) {
    weft_token *token;
    REQUIRE_OK(weft_token_create(&token, NULL));
    weft_group_release(HELD_GROUP(.max_running = (unsigned)_i, .token = token));
    weft_token_cancel(token);
    open_gate(&gate);
    REQUIRE_OK(weft_pool_destroy(pool));
    check_backlog(was_discarded);
    weft_token_destroy(token);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("group stop", cancellation_goes_from_a_token_to_its_groups_and_never_back);
    SUITE_ADD_LOOPS(suite, 2, a_serial_groups_hooks_keep_their_order_through_a_cancel,
                    the_cancellations_that_a_failure_causes_do_not_replace_it);
    SUITE_ADD_LOOPS(
        suite, LIMITS, close_refuses_and_lets_the_backlog_run,
        shutdown_awaits_the_running_task_and_spares_other_groups,
        only_a_serial_group_defers_its_discards, a_group_works_again_after_its_pools_restart,
        a_handle_outlives_its_pool, a_token_cancels_the_group_and_waits_return_its_reason,
        a_tokens_deadline_wakes_the_running_task, the_first_failure_discards_the_rest_for_good,
        without_fail_fast_a_failure_stops_nothing,
        a_released_group_finishes_its_work_and_logs_its_failures,
        released_groups_are_freed_while_the_pool_lives, a_released_group_still_heeds_its_token);
    return suite;
}
