/* Futures of single tasks: results, failures, cancellation and ownership. */
#include "flow/futures.h"

#include <string.h>

static struct gate gate;
static atomic_uint destroyed;

START_TEST(a_result_can_be_read_many_times_and_outlives_its_pool) {
    use_test_allocator();
    weft_pool *pool = POOL(.max_workers = 1);
    weft_future *future;
    ck_assert_int_eq(weft_future_submit(&future, pool, give_arg, NUMBER(7)), 0);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
    ck_assert(weft_future_is_ready(future));
    void *result;
    for (int i = 0; i < 2; i++) {
        ck_assert_int_eq(weft_future_take(future, &result), 0); /* a plain value stays */
        ck_assert_ptr_eq(result, NUMBER(7));
    }
    ck_assert_uint_eq(weft_future_index(future), WEFT_NO_INDEX);
    weft_future_cancel(future);
    ck_assert_uint_eq(number_from(future), 7);
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

START_TEST(a_timed_wait_gives_up_and_leaves_the_last_error) {
    weft_pool *pool = POOL(.max_workers = 1);
    weft_future *future = started(pool, stop_at_gate, &gate);
    weft_fail(5, "earlier");
    ck_assert_int_eq(weft_future_wait_for(future, 0), WEFT_EPENDING);
    ck_assert_int_eq(weft_future_wait_for(future, WEFT_MS(1)), WEFT_EPENDING);
    ck_assert(!weft_future_is_ready(future));
    ck_assert_int_eq(weft_error_code(weft_last_error()), 5);
    open_gate(&gate);
    ck_assert_int_eq(weft_future_wait_for(future, HOUR), 0);
    weft_future_release(future);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

START_TEST(a_failure_arrives_as_the_same_object_each_time) {
    catch_logs(WEFT_LOG_ERROR);
    weft_pool *pool = POOL(.name = "reader");
    const weft_error *error;
    weft_future *future = started(pool, fail_and_keep, &error);
    for (int i = 0; i < 2; i++) {
        void *result = &result;
        REQUIRE_ERROR(weft_future_get(future, &result), TASK_FAILURE, TASK_MESSAGE);
        ck_assert_ptr_null(result);
        ck_assert_ptr_eq(weft_last_error(), error);
        ck_assert_uint_eq(weft_failure_count(), 1);
        ck_assert_str_eq(weft_failure_at(0)->label, "reader");
    }
    weft_future_release(future);
    ck_assert_ptr_eq(weft_last_error(), error);
    weft_error_release(error);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
    ck_assert_uint_eq(logs_caught(WEFT_LOG_ERROR, ""), 0);
}
END_TEST

START_TEST(an_unseen_failure_is_logged_when_its_future_goes) {
    catch_logs(WEFT_LOG_ERROR);
    weft_pool *pool = POOL(.max_workers = 1);
    weft_pool_pause(pool);
    weft_future_release(started(pool, fail_plainly, NULL));
    weft_future *kept = started(pool, fail_plainly, NULL);
    weft_pool_resume(pool);
    ck_assert_int_eq(weft_pool_wait(pool), 0);
    ck_assert(weft_future_is_ready(kept));
    ck_assert_uint_eq(logs_caught(WEFT_LOG_ERROR, TASK_MESSAGE), 1);
    weft_future_release(kept);
    ck_assert_uint_eq(logs_caught(WEFT_LOG_ERROR, TASK_MESSAGE), 2);
    ck_assert_uint_eq(stats_of(pool).uncollected, 2);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

START_TEST(a_group_reports_the_failure_too) {
    catch_logs(WEFT_LOG_ERROR);
    weft_pool *pool = POOL(0);
    weft_group *group = group_in(pool);
    weft_task task = {fail_plainly, NULL};
    weft_future *seen = submitted(NULL, run_task, &task, CONFIG(.group = group));
    weft_future_release(submitted(pool, run_task, &task, CONFIG(.group = group)));
    REQUIRE_ERROR(weft_group_destroy(group), TASK_FAILURE, TASK_MESSAGE);
    ck_assert_uint_eq(weft_failure_count(), 2);
    ck_assert_int_eq(code_from(seen), TASK_FAILURE);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
    ck_assert_uint_eq(logs_caught(WEFT_LOG_ERROR, ""), 0);
}
END_TEST

START_TEST(a_result_is_destroyed_unless_it_is_taken) {
    weft_pool *pool = POOL(0);
    const weft_future_config owned = {.destroy_result = count_destroy};
    void *result;
    weft_future *future = submitted(pool, give_arg, &destroyed, &owned);
    ck_assert_int_eq(weft_future_get(future, &result), 0);
    ck_assert_uint_eq(destroyed, 0);
    weft_future_release(future);
    ck_assert_uint_eq(destroyed, 1);

    future = submitted(pool, give_arg, &destroyed, &owned);
    ck_assert_int_eq(weft_future_take(future, &result), 0);
    ck_assert_ptr_eq(result, &destroyed);
    REQUIRE_INVALID(weft_future_get(future, &result), "taken");
    REQUIRE_INVALID(weft_future_take(future, &result), "taken");
    ck_assert_int_eq(code_from(future), 0);
    ck_assert_int_eq(code_from(submitted(pool, give_arg, NULL, &owned)), 0);
    ck_assert_uint_eq(destroyed, 1);

    weft_future_release(submitted(pool, give_arg, &destroyed, &owned));
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
    ck_assert_uint_eq(destroyed, 2);
}
END_TEST

static int fail_twice_leaving_a_result(void *attempts, void **result) {
    REQUIRE(*result == NULL);
    *result = &destroyed;
    return ++*(unsigned *)attempts <= 2 ? fail_plainly(NULL) : 0;
}

START_TEST(what_a_failed_attempt_leaves_is_destroyed) {
    weft_pool *pool = POOL(0);
    unsigned attempts = 0;
    weft_future *future = submitted(
        pool, fail_twice_leaving_a_result, &attempts,
        CONFIG(.destroy_result = count_destroy, .task.retry = {.max_attempts = 3, .delay = 1}));
    ck_assert_int_eq(weft_future_wait(future), 0);
    ck_assert_uint_eq(destroyed, 2);
    weft_future_release(future);
    ck_assert_uint_eq(destroyed, 3);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

static int record_it(void *record, void **result) {
    (void)result;
    return record_run(record);
}

enum { BY_CALL, BY_TOKEN, BY_EARLIER_TOKEN, BY_POOL, WAYS_TO_DROP };

START_TEST(a_queued_task_that_is_dropped_fails_at_once) {
    use_test_allocator();
    catch_logs(WEFT_LOG_ERROR);
    weft_pool *pool = POOL(.max_workers = 1, .done = record_done);
    occupy_workers(pool, &gate, 1);
    weft_token *token;
    REQUIRE_OK(weft_token_create(&token, NULL));
    if (_i == BY_EARLIER_TOKEN)
        weft_token_cancel_with(token, "the client left");
    struct record record = {0}, unseen = {0};
    weft_future *future = submitted(pool, record_it, &record, CONFIG(.task.token = token));
    weft_future_release(submitted(pool, record_it, &unseen, CONFIG(.task.token = token)));
    if (_i == BY_CALL)
        weft_future_cancel(future);
    if (_i == BY_POOL)
        weft_pool_cancel(pool);
    weft_token_cancel_with(token, "the client left");
    weft_token_destroy(token);

    bool has_reason = _i == BY_TOKEN || _i == BY_EARLIER_TOKEN;
    REQUIRE_ERROR(weft_future_wait_for(future, 0), WEFT_ECANCELED,
                  has_reason ? "left" : "canceled");
    ck_assert(was_discarded(&record) && was_discarded(&unseen));
    weft_future_release(future);
    open_gate(&gate);
    ck_assert_int_eq(weft_pool_destroy(pool), _i == BY_POOL ? WEFT_ECANCELED : 0);
    weft_clear_error();
    ck_assert_uint_eq(live_blocks(), 0);
    ck_assert_uint_eq(logs_caught(WEFT_LOG_ERROR, ""), 0);
}
END_TEST

START_TEST(an_eviction_was_not_asked_for_and_is_logged) {
    catch_logs(WEFT_LOG_ERROR);
    weft_pool *pool =
        POOL(.max_workers = 1, .max_queued = 1, .backpressure.when_full = WEFT_FULL_DISCARD_OLDEST);
    occupy_workers(pool, &gate, 1);
    weft_future_release(started(pool, never_runs, NULL));
    weft_future *newer = submitted(pool, give_arg, NULL, NULL);
    ck_assert_uint_eq(logs_caught(WEFT_LOG_ERROR, "make room"), 1);
    open_gate(&gate);
    ck_assert_int_eq(code_from(newer), 0);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

START_TEST(a_shutdown_wakes_the_waiter_of_a_task_that_it_drops) {
    struct target target = target_create(_i, 1, NULL);
    weft_pool_pause(target.pool);
    struct call waiter;
    call_start(&waiter, code_from,
               submitted(target.pool, give_arg, NULL, CONFIG(.group = target.group)));
    call_await_blocked(&waiter);
    ck_assert_int_eq(target_shutdown(target), 0);
    ck_assert_int_eq(call_finish(&waiter), WEFT_ECANCELED);
    (void)target_destroy(target);
}
END_TEST

static int ignore_cancel(void *started_latch) {
    return await_cancel(started_latch) == WEFT_ECANCELED ? 0 : 1;
}

START_TEST(a_cancel_signals_a_running_task_which_may_still_succeed) {
    weft_pool *pool = POOL(.max_workers = 2);
    struct latch running = {0};
    weft_future *obedient = started(pool, await_cancel, &running);
    weft_future *stubborn = started(pool, ignore_cancel, &running);
    latch_wait(&running, 2);
    weft_future_cancel(obedient);
    ck_assert_int_eq(code_from(obedient), WEFT_ECANCELED);
    ck_assert(!weft_future_is_ready(stubborn));
    weft_future_cancel(stubborn);
    ck_assert_int_eq(code_from(stubborn), 0);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

START_TEST(a_timeout_is_the_futures_failure) {
    weft_pool *pool = POOL(0);
    struct latch running = {0};
    weft_task task = {await_cancel, &running};
    ck_assert_int_eq(
        code_from(submitted(pool, run_task, &task, CONFIG(.task.timeout = WEFT_MS(1)))),
        WEFT_ETIMEDOUT);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

static int give_context(void *unused, void **result) {
    (void)unused;
    *result = weft_context();
    return 0;
}

START_TEST(configs_of_other_sizes_are_read_by_their_own_layout) {
    weft_pool *pool = POOL(0);
    struct {
        char known[offsetof(weft_future_config, task)];
        void *added;
        char task[offsetof(weft_task_config, copy_size)]; /* shorter than today's */
    } other = {0};
    memcpy(other.known, CONFIG(.destroy_result = count_destroy), sizeof other.known);
    memcpy(other.task, &(weft_task_config){.context = &destroyed}, sizeof other.task);
    weft_future *future;
    REQUIRE_OK(weft_future_submit_with_sized(&future, pool, give_context, NULL, (void *)&other,
                                             sizeof other, sizeof other.task));
    ck_assert_ptr_eq(NUMBER(number_from(future)), &destroyed);
    ck_assert_uint_eq(destroyed, 1);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

START_TEST(a_refused_submit_gives_no_future_and_calls_no_hook) {
    use_test_allocator();
    weft_pool *pool = POOL(.done = record_done), *other = POOL(0);
    weft_group *group = group_in(other);
    weft_future *future = NUMBER(1);
    void *result;
    REQUIRE_INVALID(weft_future_submit(NULL, pool, give_arg, NULL), "future");
    REQUIRE_INVALID(weft_future_submit(&future, pool, NULL, NULL), "fn");
    ck_assert_ptr_null(future);
    REQUIRE_INVALID(weft_future_submit_with(&future, pool, give_arg, NULL, CONFIG(.group = group)),
                    "another pool");
    REQUIRE_INVALID(
        weft_future_submit_with(&future, pool, give_arg, NULL, CONFIG(.run_on_failure = true)),
        "run_on_failure");
    REQUIRE_INVALID(
        weft_future_submit_with(&future, pool, give_arg, NULL, CONFIG(.task.timeout = -1)),
        "timeout");
    weft_pool_close(pool);
    ck_assert_int_eq(weft_future_submit(&future, pool, give_arg, NULL), WEFT_ECLOSED);
    ck_assert_ptr_null(future);

    REQUIRE_INVALID(weft_future_get(NULL, &result), "future");
    ck_assert(!weft_future_is_ready(NULL));
    weft_future_cancel(NULL);
    weft_future_release(NULL);
    future = submitted(other, give_arg, NULL, NULL);
    REQUIRE_INVALID(weft_future_get(future, NULL), "result");
    REQUIRE_INVALID(weft_future_wait_for(future, -1), "timeout");
    weft_future_release(future);
    ck_assert_int_eq(weft_group_destroy(group), 0);
    ck_assert_int_eq(weft_pool_destroy(other), 0);
    destroy_and_find_no_leak(pool);
}
END_TEST

static weft_promise *inherited_promise;
static weft_completion_queue *inherited_queue;

static int use_inherited(void *future) {
    weft_future *made;
    weft_completion completion;
    REQUIRE_ERROR(weft_future_wait(future), WEFT_EFORKED, "fork");
    REQUIRE_EQ(weft_future_then(&made, future, pass_on, NULL), WEFT_EFORKED);
    REQUIRE_EQ(weft_future_all(&made, (weft_future *[]){future}, 1), WEFT_EFORKED);
    REQUIRE_EQ(weft_promise_resolve(inherited_promise, NULL), WEFT_EFORKED);
    REQUIRE_EQ(weft_completion_queue_pop(inherited_queue, &completion), WEFT_EFORKED);
    weft_future_cancel(future);
    weft_promise_destroy(inherited_promise);
    REQUIRE(!weft_future_is_ready(future));
    weft_future_release(future);
    weft_completion_queue_destroy(inherited_queue);
    return 0;
}

START_TEST(the_child_of_a_fork_cannot_use_what_it_inherits) {
    weft_future *future = promised(&inherited_promise, NULL);
    REQUIRE_OK(weft_completion_queue_create(&inherited_queue, NULL));
    ck_assert_int_eq(status_of_child(use_inherited, future), 0);
    resolve(inherited_promise, NUMBER(3));
    ck_assert_uint_eq(number_from(future), 3);
    weft_completion_queue_destroy(inherited_queue);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite =
        SUITE("future", a_result_can_be_read_many_times_and_outlives_its_pool,
              a_timed_wait_gives_up_and_leaves_the_last_error,
              a_failure_arrives_as_the_same_object_each_time,
              an_unseen_failure_is_logged_when_its_future_goes, a_group_reports_the_failure_too,
              a_result_is_destroyed_unless_it_is_taken, what_a_failed_attempt_leaves_is_destroyed,
              a_cancel_signals_a_running_task_which_may_still_succeed,
              a_timeout_is_the_futures_failure, an_eviction_was_not_asked_for_and_is_logged,
              configs_of_other_sizes_are_read_by_their_own_layout,
              a_refused_submit_gives_no_future_and_calls_no_hook,
              the_child_of_a_fork_cannot_use_what_it_inherits);
    suite_add_loop(suite, a_queued_task_that_is_dropped_fails_at_once, WAYS_TO_DROP);
    suite_add_loop(suite, a_shutdown_wakes_the_waiter_of_a_task_that_it_drops, TARGET_KINDS);
    return suite;
}
