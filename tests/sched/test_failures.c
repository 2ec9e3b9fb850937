/* Promise 5: failures keep their identity. */
#include "support/fixtures.h"

static struct target target;
static const weft_error *original;

static void require_original(int code) {
    REQUIRE_EQ(code, TASK_FAILURE);
    REQUIRE(original != NULL && weft_last_error() == original);
}

static void expect_original_in_hook(void *unused, const weft_outcome *outcome) {
    (void)unused;
    require_original(weft_rethrow(weft_error_keep(outcome->error)));
    REQUIRE(outcome->ran && outcome->code == TASK_FAILURE);
    weft_fail(1, "a hook's own trouble");
}

START_TEST(the_hook_and_the_waiter_get_the_same_object_once) {
    target = target_create(_i, 2, expect_original_in_hook);
    REQUIRE_OK(target_submit(target, fail_and_keep, &original));
    require_original(target_wait(target));
    ck_assert_int_eq(target_wait(target), 0);
    weft_error_release(original);

    REQUIRE_OK(target_submit(target, fail_and_keep, &original));
    require_original(target_destroy(target));
}
END_TEST

static int fail_in_job(void *error) {
    return as_stolen_job(fail_and_keep, error);
}

static int fail_in_loop(void *error) {
    return as_helper_body(NULL, fail_in_job, error);
}

static int fail_in_run(void *error) {
    return weft_run(NULL, fail_in_loop, error);
}

static int fail_in_group(void *error) {
    weft_group *group = group_in(NULL);
    REQUIRE_OK(weft_group_submit(group, fail_in_run, error));
    return weft_group_destroy(group);
}

START_TEST(returning_the_code_passes_the_object_through_every_layer) {
    target = target_create(_i, 4, NULL);
    REQUIRE_OK(target_submit(target, fail_in_group, &original));
    require_original(target_destroy(target));
}
END_TEST

static int return_code(void *code) {
    return *(int *)code;
}

static int fail_then_return_code(void *code) {
    fail_plainly(NULL);
    return return_code(code);
}

START_TEST(an_error_goes_only_with_its_own_code) {
    int code = -7;
    REQUIRE_ERROR(in_task(1, return_code, &code), -7, "");
    ck_assert_str_eq(weft_error_domain(weft_last_error()), WEFT_DOMAIN_USER);
    REQUIRE_ERROR(in_task(1, fail_then_return_code, &code), -7, "");
    ck_assert_str_ne(weft_error_message(weft_last_error()), TASK_MESSAGE);
}
END_TEST

START_TEST(pending_is_never_a_tasks_outcome) {
    int code = WEFT_EPENDING;
    REQUIRE_ERROR(in_task(1, return_code, &code), WEFT_ETIMEDOUT, "");
    ck_assert_int_eq(weft_error_code(weft_error_cause(weft_last_error())), WEFT_EPENDING);
    REQUIRE_ERROR(weft_run(NULL, return_code, &code), WEFT_ETIMEDOUT, "");
}
END_TEST

static int fail_and_recover(void *unused) {
    REQUIRE(weft_last_error() == NULL);
    fail_plainly(unused);
    return 0;
}

static void fail_in_hook(void *unused, const weft_outcome *outcome) {
    (void)outcome;
    fail_plainly(unused);
}

static int hold_error_while_helping(void *unused) {
    int code = fail_and_keep(&original);
    weft_group *group;
    REQUIRE_OK(weft_group_create(&group, NULL, &(weft_group_config){.done = fail_in_hook}));
    REQUIRE_OK(weft_group_submit(group, fail_and_recover, unused));
    REQUIRE_OK(weft_group_destroy(group));
    REQUIRE_OK(weft_run(NULL, fail_and_recover, unused));
    REQUIRE_OK(weft_both(do_nothing, unused, fail_and_recover, unused));
    REQUIRE_OK(weft_for(NULL, 100, skip_range, unused));
    return code;
}

START_TEST(the_slot_survives_helping) {
    require_original(in_task(1, hold_error_while_helping, NULL));
}
END_TEST

START_TEST(the_slot_survives_the_hooks_of_discarded_tasks) {
    target = target_create(_i, 1, fail_in_hook);
    weft_pool_pause(target.pool);
    REQUIRE_OK(target_submit(target, never_runs, NULL));
    int code = fail_and_keep(&original);
    REQUIRE_OK(target_shutdown(target));
    require_original(code);
    ck_assert_int_eq(target_destroy(target), WEFT_ECANCELED);
}
END_TEST

START_TEST(later_failures_are_reported_up_to_a_bound) {
    int codes[40];
    weft_task batch[2 * COUNT_OF(codes)];
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        codes[i] = (int)i + 1;
        batch[2 * i] = (weft_task){do_nothing, NULL};
        batch[2 * i + 1] = (weft_task){return_code, &codes[i]};
    }
    target = target_create(_i, 1, NULL);
    REQUIRE_OK(target_submit(target, do_nothing, NULL));
    REQUIRE_OK(target_submit_batch(target, batch, COUNT_OF(batch)));
    ck_assert_int_eq(target_destroy(target), 1);

    ck_assert_uint_eq(weft_failure_count(), COUNT_OF(codes));
    ck_assert_ptr_eq(weft_failure_at(0)->error, weft_last_error());
    for (size_t i = 0; i < WEFT_MAX_FAILURES; i++) {
        ck_assert_int_eq(weft_error_code(weft_failure_at(i)->error), codes[i]);
        ck_assert_uint_eq(weft_failure_at(i)->index, 2 * i + 1);
        ck_assert_str_eq(weft_failure_at(i)->label, "weft");
    }
    ck_assert_ptr_null(weft_failure_at(WEFT_MAX_FAILURES));

    weft_fail(1, "no wait");
    ck_assert_uint_eq(weft_failure_count(), 0);
    ck_assert_ptr_null(weft_failure_at(0));
}
END_TEST

START_TEST(the_label_is_the_nearest_name) {
    char name[] = "group";
    weft_pool *pool = POOL(.name = "pool", .max_workers = 1);
    weft_group *group;
    REQUIRE_OK(weft_group_create(&group, pool, &(weft_group_config){.name = name}));
    name[0] = '?';
    REQUIRE_OK(weft_group_submit(group, fail_plainly, NULL));
    REQUIRE_OK(
        weft_group_submit_with(group, fail_plainly, NULL, &(weft_task_config){.name = "task"}));
    REQUIRE_EQ(weft_group_destroy(group), TASK_FAILURE);
    ck_assert_str_eq(weft_failure_at(0)->label, "group");
    ck_assert_str_eq(weft_failure_at(1)->label, "task");
    ck_assert_uint_eq(weft_failure_at(0)->index, WEFT_NO_INDEX);
    ck_assert_ptr_null(weft_failure_at(2));

    group = group_in(pool);
    REQUIRE_OK(weft_group_submit(group, fail_plainly, NULL));
    REQUIRE_EQ(weft_group_destroy(group), TASK_FAILURE);
    ck_assert_str_eq(weft_failure_at(0)->label, "pool");

    REQUIRE_OK(weft_submit(pool, fail_plainly, NULL));
    REQUIRE_EQ(weft_pool_destroy(pool), TASK_FAILURE);
    ck_assert_str_eq(weft_failure_at(0)->label, "pool");
    ck_assert_uint_eq(weft_failure_at(0)->index, WEFT_NO_INDEX);
}
END_TEST

START_TEST(failures_past_the_bound_are_counted_and_logged) {
    catch_logs(WEFT_LOG_ERROR);
    target = target_create(_i, 4, NULL);
    for (int i = 0; i < 500; i++)
        REQUIRE_OK(target_submit(target, fail_plainly, NULL));
    REQUIRE_ERROR(target_wait(target), TASK_FAILURE, TASK_MESSAGE);
    ck_assert_uint_eq(weft_failure_count(), 500);
    ck_assert_uint_eq(stats_of(target.pool).failed, 500);
    ck_assert_uint_eq(stats_of(target.pool).uncollected, 500 - WEFT_MAX_FAILURES);
    REQUIRE_OK(target_destroy(target));
    ck_assert_uint_eq(logs_caught(WEFT_LOG_ERROR, TASK_MESSAGE), 500 - WEFT_MAX_FAILURES);
}
END_TEST

START_TEST(a_cancel_does_not_replace_the_failure_before_it) {
    struct latch started = {0};
    target = target_create(_i, 1, NULL);
    REQUIRE_OK(target_submit(target, fail_and_keep, &original));
    REQUIRE_OK(target_submit(target, await_cancel, &started));
    REQUIRE_OK(target_submit(target, never_runs, NULL));
    latch_wait(&started, 1);
    target_cancel(target);
    for (int i = 0; i < 2; i++) {
        require_original(target_wait(target));
        weft_clear_error();
    }
    require_original(target_destroy(target));
}
END_TEST

static int cancel_then_fail(void *unused) {
    (void)unused;
    struct latch started = {0};
    REQUIRE_OK(target_submit(target, await_cancel, &started));
    latch_wait(&started, 1);
    int code = fail_and_keep(&original);
    target_cancel(target);
    EVENTUALLY(stats_of(NULL).finished == 1);
    return code;
}

START_TEST(the_cancellations_that_a_failing_task_caused_do_not_replace_it) {
    target = target_create(_i, 2, NULL);
    REQUIRE_OK(target_submit(target, cancel_then_fail, NULL));
    require_original(target_wait(target));
    REQUIRE_OK(target_destroy(target));
}
END_TEST

static int destroy_own_and_fail(void *unused) {
    REQUIRE_OK(target.group ? weft_group_destroy(target.group) : weft_pool_destroy(target.pool));
    return fail_plainly(unused);
}

START_TEST(a_failure_that_nobody_can_collect_is_logged) {
    catch_logs(WEFT_LOG_ERROR);
    target = target_create(_i, 1, NULL);
    REQUIRE_OK(target_submit(target, destroy_own_and_fail, NULL));
    EVENTUALLY(logs_caught(WEFT_LOG_ERROR, TASK_MESSAGE) == 1);
    if (target.group) {
        EVENTUALLY(stats_of(target.pool).uncollected == 1);
        ck_assert_int_eq(weft_pool_destroy(target.pool), 0);
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite =
        SUITE("failures", an_error_goes_only_with_its_own_code, pending_is_never_a_tasks_outcome,
              the_slot_survives_helping, the_label_is_the_nearest_name);
    SUITE_ADD_LOOPS(suite, TARGET_KINDS, the_hook_and_the_waiter_get_the_same_object_once,
                    returning_the_code_passes_the_object_through_every_layer,
                    the_slot_survives_the_hooks_of_discarded_tasks,
                    later_failures_are_reported_up_to_a_bound,
                    failures_past_the_bound_are_counted_and_logged,
                    a_cancel_does_not_replace_the_failure_before_it,
                    the_cancellations_that_a_failing_task_caused_do_not_replace_it,
                    a_failure_that_nobody_can_collect_is_logged);
    return suite;
}
