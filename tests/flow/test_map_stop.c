/* Each way to stop a map or a stream from outside its items. */
#include "flow/fanouts.h"

static weft_pool *pool;
static weft_token *token;
static weft_group *group;
static struct stragglers items;

static void set_up(void) {
    pool = POOL(.max_workers = 2);
    group = group_in(pool);
    REQUIRE_OK(weft_token_create(&token, NULL));
}

static void tear_down(void) {
    weft_token_destroy(token);
    weft_group_release(group);
    int code = weft_pool_destroy(pool);
    REQUIRE(code == 0 || code == WEFT_ECANCELED);
}

/* Two of its items run until they are canceled, and no more may start. */
#define STRAGGLING(form, ...)                                                                      \
    FANOUT(form, pool, 600, straggle, &items, .max_running = 2, __VA_ARGS__)

static int expect_cancel(void *fanout) {
    REQUIRE_ERROR(fan_out(fanout), WEFT_ECANCELED, "");
    REQUIRE_EQ(items.ended, 2);
    REQUIRE_EQ(latch_count(&items.started), 2);
    return 0;
}

static int expect_the_tokens_reason(void *fanout) {
    expect_cancel(fanout);
    REQUIRE(weft_last_error() == weft_token_reason(token));
    return 0;
}

START_TEST(a_token_stops_it_with_its_reason) {
    set_up();
    struct call call;
    call_start(&call, expect_the_tokens_reason,
               STRAGGLING(_i % FORMS, .token = token, .keep_going = _i >= FORMS));
    latch_wait(&items.started, 2);
    weft_token_cancel_with(token, "the user left");
    REQUIRE_OK(call_finish(&call));
    tear_down();
}
END_TEST

START_TEST(a_token_that_is_canceled_already_starts_nothing) {
    set_up();
    weft_token_cancel_with(token, "the user left");
    struct fanout *fanout = FANOUT(_i, pool, 9, never_runs, NULL, .token = token);
    REQUIRE_ERROR(fan_out(fanout), WEFT_ECANCELED, "the user left");
    ck_assert_uint_eq(fanout->given, 0);
    tear_down();
}
END_TEST

START_TEST(a_timeout_stops_it_and_leaves_the_token_alone) {
    set_up();
    int64_t began = monotonic_now();
    REQUIRE_ERROR(fan_out(STRAGGLING(_i, .token = token, .timeout = WEFT_MS(10))), WEFT_ETIMEDOUT,
                  "");
    ck_assert_int_ge(monotonic_now() - began, WEFT_MS(10));
    ck_assert_uint_eq(items.ended, latch_count(&items.started));
    ck_assert_uint_le(items.ended, 2);
    ck_assert_int_eq(weft_token_check(token), 0);
    tear_down();
}
END_TEST

static int nap(void *unused) {
    (void)unused;
    linger(1);
    return 0;
}

START_TEST(the_timeout_is_for_all_items_together_though_none_checks) {
    set_up();
    REQUIRE_ERROR(fan_out(FANOUT(_i, pool, SIZE_MAX, nap, NULL, .timeout = WEFT_MS(10))),
                  WEFT_ETIMEDOUT, "");
    REQUIRE_OK(fan_out(FANOUT(_i, pool, 3, nap, NULL, .timeout = WEFT_FOREVER)));
    tear_down();
}
END_TEST

START_TEST(a_timeout_ends_it_though_no_item_can_start) {
    set_up();
    struct gate busy = {0};
    occupy_workers(pool, &busy, 2);
    if (_i & AS_BLOCKING)
        weft_pool_pause(pool);
    REQUIRE_ERROR(fan_out(FANOUT(_i, pool, 9, never_runs, NULL, .timeout = WEFT_MS(2))),
                  WEFT_ETIMEDOUT, "");
    open_gate(&busy);
    tear_down();
}
END_TEST

static int expect_own_cancel(void *fanout) {
    expect_cancel(fanout);
    REQUIRE_EQ(weft_check(), WEFT_ECANCELED);
    return 0;
}

enum { BY_TASK_TOKEN, BY_GROUP, BY_POOL, WAYS };

START_TEST(the_callers_cancellation_stops_it_and_still_shows) {
    set_up();
    weft_pool *elsewhere = POOL(.max_workers = 2);
    struct fanout *fanout = STRAGGLING(_i % FORMS, .label = "pages");
    if (_i >= FORMS * WAYS)
        fanout->pool = elsewhere;
    int way = _i / FORMS % WAYS;
    weft_task_config config = {.token = way == BY_TASK_TOKEN ? token : NULL};
    REQUIRE_OK(weft_group_submit_with(group, expect_own_cancel, fanout, &config));
    latch_wait(&items.started, 2);
    if (way == BY_TASK_TOKEN)
        weft_token_cancel(token);
    else
        target_cancel((struct target){pool, way == BY_GROUP ? group : NULL});
    tear_down();
    ck_assert_uint_eq(items.ended, 2);
    REQUIRE_OK(weft_pool_destroy(elsewhere));
}
END_TEST

static int clean_up_after_cancel(void *form) {
    atomic_uint runs = 0;
    weft_token_cancel(token);
    REQUIRE_EQ(fan_out(FANOUT(*(int *)form, pool, 9, never_runs, NULL, 0)), WEFT_ECANCELED);
    REQUIRE_OK(weft_shielded(fan_out, FANOUT(*(int *)form, pool, 9, count_run, &runs, 0)));
    REQUIRE_EQ(runs, 9);
    return weft_check();
}

START_TEST(a_canceled_caller_gets_no_items_unless_it_shields_them) {
    set_up();
    REQUIRE_OK(
        weft_submit_with(pool, clean_up_after_cancel, &_i, &(weft_task_config){.token = token}));
    ck_assert_int_eq(weft_pool_wait(pool), WEFT_ECANCELED);
    tear_down();
}
END_TEST

START_TEST(the_pools_cancel_stops_an_outside_call) {
    set_up();
    struct call call;
    call_start(&call, expect_cancel, STRAGGLING(_i, .label = "pages"));
    latch_wait(&items.started, 2);
    weft_pool_cancel(pool);
    REQUIRE_OK(call_finish(&call));
    tear_down();
}
END_TEST

static int cancel_token(void *unused) {
    (void)unused;
    weft_token_cancel(token);
    return 0;
}

START_TEST(a_map_whose_items_all_succeed_has_succeeded_however_late) {
    set_up();
    weft_task script[] = {{do_nothing, NULL}, {cancel_token, NULL}};
    REQUIRE_OK(fan_out(SCRIPT(_i, pool, script, .max_running = 1, .token = token)));
    ck_assert_int_eq(weft_token_check(token), WEFT_ECANCELED);
    tear_down();
}
END_TEST

static int cancel_and_fail(void *unused) {
    cancel_token(unused);
    return fail_plainly(unused);
}

START_TEST(a_failure_outranks_the_stop_that_came_before_it) {
    set_up();
    REQUIRE_ERROR(fan_out(FANOUT(_i, pool, 9, cancel_and_fail, NULL, .token = token)), TASK_FAILURE,
                  TASK_MESSAGE);
    tear_down();
}
END_TEST

static int cancel_current(void *unused) {
    (void)unused;
    weft_token_cancel_with(weft_current_token(), "found it");
    return 0;
}

START_TEST(an_item_that_cancels_its_token_stops_only_the_call) {
    set_up();
    weft_task script[] = {{cancel_current, NULL}, {never_runs, NULL}};
    REQUIRE_ERROR(fan_out(SCRIPT(_i, pool, script, .max_running = 1)), WEFT_ECANCELED, "found it");
    REQUIRE_OK(fan_out(FANOUT(_i, pool, 9, do_nothing, NULL, 0)));
    tear_down();
}
END_TEST

static int sleep_for_ever(void *started) {
    latch_raise(started);
    return weft_sleep(WEFT_FOREVER);
}

START_TEST(a_failure_reaches_the_sleeps_in_a_siblings_inner_call) {
    pool = POOL(.max_workers = 3);
    struct cue failure = {&items.started, 2, {fail_plainly, NULL}};
    weft_task script[] = {
        {on_cue, &failure},
        {fan_out, FANOUT(_i, pool, 9, sleep_for_ever, &items.started, .max_running = 2)}};
    REQUIRE_ERROR(fan_out(SCRIPT(_i, pool, script, 0)), TASK_FAILURE, TASK_MESSAGE);
    ck_assert_uint_eq(weft_failure_count(), 1);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static void cancel_at_first_report(size_t done, size_t total, void *unused) {
    (void)done, (void)total;
    cancel_token(unused);
}

START_TEST(progress_may_stop_the_map) {
    set_up();
    REQUIRE_EQ(fan_out(FANOUT(_i, pool, SIZE_MAX, nap, NULL, .token = token,
                              .progress = cancel_at_first_report)),
               WEFT_ECANCELED);
    tear_down();
}
END_TEST

START_TEST(a_shutdown_awaits_the_running_items_and_drops_the_rest) {
    set_up();
    struct gate gate = {0};
    struct call call, shutdown;
    call_start(&call, fan_out, FANOUT(_i, pool, 600, stop_at_gate, &gate, .max_running = 2));
    latch_wait(&gate.entered, 2);
    call_start(&shutdown, shut_down_target, &(struct target){pool, NULL});
    EVENTUALLY(stats_of(pool).closed);
    call_await_blocked(&shutdown);
    call_await_blocked(&call);
    open_gate(&gate);
    REQUIRE_OK(call_finish(&shutdown));
    ck_assert_int_eq(call_finish(&call), WEFT_ECANCELED);
    ck_assert_uint_eq(latch_count(&gate.entered), 2);
    tear_down();
}
END_TEST

START_TEST(a_shutdown_wakes_a_caller_whose_items_never_started) {
    set_up();
    weft_pool_pause(pool);
    struct call call;
    call_start(&call, fan_out, FANOUT(_i, pool, 600, never_runs, NULL, 0));
    EVENTUALLY(stats_of(pool).queued > 0);
    REQUIRE_OK(weft_pool_shutdown(pool));
    ck_assert_int_eq(call_finish(&call), WEFT_ECANCELED);
    tear_down();
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("map stop");
    SUITE_ADD_LOOPS(suite, FORMS, a_token_that_is_canceled_already_starts_nothing,
                    a_timeout_stops_it_and_leaves_the_token_alone,
                    the_timeout_is_for_all_items_together_though_none_checks,
                    a_timeout_ends_it_though_no_item_can_start,
                    a_canceled_caller_gets_no_items_unless_it_shields_them,
                    the_pools_cancel_stops_an_outside_call,
                    a_failure_outranks_the_stop_that_came_before_it,
                    an_item_that_cancels_its_token_stops_only_the_call,
                    a_failure_reaches_the_sleeps_in_a_siblings_inner_call,
                    a_shutdown_awaits_the_running_items_and_drops_the_rest,
                    a_shutdown_wakes_a_caller_whose_items_never_started);
    SUITE_ADD_LOOPS(suite, MODES, a_map_whose_items_all_succeed_has_succeeded_however_late,
                    progress_may_stop_the_map);
    /* Without keep_going, and then with it. */
    suite_add_loop(suite, a_token_stops_it_with_its_reason, 2 * FORMS);
    /* On the caller's pool, and then on another. */
    suite_add_loop(suite, the_callers_cancellation_stops_it_and_still_shows, 2 * WAYS * FORMS);
    return suite;
}
