#include "flow/futures.h"

static weft_promise *promise;
static atomic_uint destroyed;

START_TEST(a_promise_wakes_every_waiter_and_needs_no_pool) {
    use_test_allocator();
    weft_future *future = promised(&promise, NULL);
    struct call waiters[3];
    for (size_t i = 0; i < COUNT_OF(waiters); i++) {
        call_start(&waiters[i], code_from, all_of(&future, 1));
        call_await_blocked(&waiters[i]);
    }
    resolve(promise, NUMBER(5));
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        ck_assert_int_eq(call_finish(&waiters[i]), 0);
    ck_assert_uint_eq(number_from(future), 5);
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

START_TEST(only_the_first_completion_counts) {
    weft_future *future = promised(&promise, count_destroy);
    atomic_uint late = 0;
    ck_assert_int_eq(weft_promise_resolve(promise, &destroyed), 0);
    weft_future_cancel(future);
    REQUIRE_ERROR(weft_promise_resolve(promise, &late), WEFT_ECLOSED, "already complete");
    ck_assert_int_eq(weft_promise_fail(promise, TASK_FAILURE), WEFT_ECLOSED);
    ck_assert(late == 1 && destroyed == 0);
    ck_assert_ptr_eq(NUMBER(number_from(future)), &destroyed);
    ck_assert_uint_eq(destroyed, 1); /* the promise does not keep the result */
    weft_promise_destroy(promise);
}
END_TEST

START_TEST(a_result_that_nobody_awaits_is_destroyed_at_once) {
    weft_future_release(promised(&promise, count_destroy));
    ck_assert_int_eq(weft_promise_resolve(promise, &destroyed), 0);
    ck_assert_uint_eq(destroyed, 1);
    weft_promise_destroy(promise);
}
END_TEST

START_TEST(a_failure_keeps_its_identity_if_the_codes_match) {
    const weft_error *error;
    weft_future *future = promised(&promise, NULL);
    reject(promise, fail_and_keep(&error));
    ck_assert_ptr_null(weft_last_error());
    ck_assert_int_eq(code_from(future), TASK_FAILURE);
    ck_assert_ptr_eq(weft_last_error(), error);
    weft_error_release(error);

    future = promised(&promise, NULL);
    reject(promise, 7);
    REQUIRE_ERROR(code_from(future), 7, "code 7");
    future = promised(&promise, NULL);
    reject(promise, WEFT_EPENDING);
    ck_assert_int_eq(code_from(future), WEFT_ETIMEDOUT);
}
END_TEST

START_TEST(an_abandoned_promise_fails_its_future) {
    catch_logs(WEFT_LOG_ERROR);
    weft_future *future = promised(&promise, NULL);
    weft_promise_destroy(promise);
    REQUIRE_ERROR(code_from(future), WEFT_ECANCELED, "abandoned");
    ck_assert_uint_eq(logs_caught(WEFT_LOG_ERROR, ""), 0);
    weft_future_release(promised(&promise, NULL));
    weft_promise_destroy(promise);
    ck_assert_uint_eq(logs_caught(WEFT_LOG_ERROR, "abandoned"), 1);
}
END_TEST

START_TEST(a_canceled_future_refuses_its_result) {
    catch_logs(WEFT_LOG_ERROR);
    weft_future *future = promised(&promise, count_destroy);
    weft_future_cancel(future);
    ck_assert(weft_future_is_ready(future));
    weft_future_release(future);
    REQUIRE_ERROR(weft_promise_resolve(promise, &destroyed), WEFT_ECANCELED, "canceled");
    ck_assert_uint_eq(destroyed, 1);
    weft_promise_destroy(promise);
    ck_assert_uint_eq(logs_caught(WEFT_LOG_ERROR, ""), 0);
}
END_TEST

START_TEST(bad_arguments_are_named) {
    weft_future *future = NUMBER(1);
    REQUIRE_INVALID(weft_promise_create(NULL, &future, NULL), "promise");
    ck_assert_ptr_null(future);
    REQUIRE_INVALID(weft_promise_create(&promise, NULL, NULL), "future");
    REQUIRE_INVALID(weft_promise_resolve(NULL, NULL), "promise");
    REQUIRE_INVALID(weft_promise_fail(NULL, 1), "promise");
    weft_promise_destroy(NULL);
    future = promised(&promise, NULL);
    REQUIRE_INVALID(weft_promise_fail(promise, 0), "code is 0");
    resolve(promise, NULL);
    ck_assert_int_eq(code_from(future), 0);
}
END_TEST

Suite *test_suite(void) {
    return SUITE("promise", a_promise_wakes_every_waiter_and_needs_no_pool,
                 only_the_first_completion_counts, a_result_that_nobody_awaits_is_destroyed_at_once,
                 a_failure_keeps_its_identity_if_the_codes_match,
                 an_abandoned_promise_fails_its_future, a_canceled_future_refuses_its_result,
                 bad_arguments_are_named);
}
