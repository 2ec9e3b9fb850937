/* `all` and `any`. */
#include "flow/futures.h"

enum { MOST = WEFT_MAX_FAILURES + 4 };
static weft_promise *promises[MOST];
static weft_future *inputs[MOST];
static atomic_uint destroyed;

/* Combines that many new promises, whose futures only the combination then keeps. */
static weft_future *combined(bool any, size_t count) {
    for (size_t i = 0; i < count; i++)
        inputs[i] = promised(&promises[i], count_destroy);
    weft_future *future = any ? any_of(inputs, count) : all_of(inputs, count);
    release_all(inputs, count);
    return future;
}

START_TEST(all_awaits_every_input_and_has_no_result) {
    use_test_allocator();
    weft_future *all = combined(false, 2);
    resolve(promises[1], &destroyed);
    ck_assert(!weft_future_is_ready(all));
    resolve(promises[0], &destroyed);
    ck_assert_uint_eq(destroyed, 2);
    ck_assert_uint_eq(weft_future_index(all), WEFT_NO_INDEX);
    ck_assert_uint_eq(number_from(all), 0);
    all = all_of(NULL, 0);
    ck_assert(weft_future_is_ready(all));
    ck_assert_int_eq(code_from(all), 0);
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

START_TEST(the_first_failure_that_is_no_cancellation_leads_the_report) {
    catch_logs(WEFT_LOG_ERROR);
    weft_future *future = combined(_i, 3);
    const weft_error *error;
    reject(promises[1], WEFT_ECANCELED);
    reject(promises[2], fail_and_keep(&error));
    ck_assert(!weft_future_is_ready(future));
    ck_assert_uint_eq(weft_future_index(future), WEFT_NO_INDEX);
    reject(promises[0], 7);
    ck_assert_uint_eq(weft_future_index(future), 2);
    ck_assert_int_eq(code_from(future), TASK_FAILURE);
    ck_assert_ptr_eq(weft_last_error(), error);
    ck_assert_uint_eq(weft_failure_count(), 3);
    const int codes[] = {TASK_FAILURE, WEFT_ECANCELED, 7};
    for (size_t i = 0; i < 3; i++) {
        ck_assert_int_eq(weft_error_code(weft_failure_at(i)->error), codes[i]);
        ck_assert_uint_eq(weft_failure_at(i)->index, 2 - i);
    }
    weft_error_release(error);
    ck_assert_uint_eq(logs_caught(WEFT_LOG_ERROR, ""), 0);
}
END_TEST

START_TEST(each_failure_is_reported_or_logged) {
    catch_logs(WEFT_LOG_ERROR);
    bool is_awaited = _i;
    weft_future *inner = combined(false, MOST);
    weft_future *outer = all_of(&inner, 1);
    weft_future_release(inner);
    for (size_t i = 0; i < MOST; i++)
        reject(promises[i], TASK_FAILURE);
    if (is_awaited) {
        ck_assert_int_eq(weft_future_wait(outer), TASK_FAILURE);
        ck_assert_uint_eq(weft_failure_count(), MOST);
    }
    weft_future_release(outer);
    ck_assert_uint_eq(logs_caught(WEFT_LOG_ERROR, ""),
                      is_awaited ? MOST - WEFT_MAX_FAILURES : MOST);
}
END_TEST

static int give_index(void *unused, const weft_input *input, void **result) {
    (void)unused;
    REQUIRE(input->value == &destroyed);
    *result = NUMBER(input->index);
    return 0;
}

START_TEST(any_shares_the_first_success_and_the_rest_go_on) {
    use_test_allocator();
    weft_pool *pool = POOL(0);
    weft_future *any = combined(true, 3);
    weft_future_cancel(inputs[0]);
    weft_promise_destroy(promises[0]);
    resolve(promises[2], &destroyed);
    ck_assert_uint_eq(weft_future_index(any), 2);
    ck_assert_uint_eq(number_from(after(any, pool, give_index, NULL, NULL)), 2);
    atomic_uint loser = 0;
    resolve(promises[1], &loser);
    ck_assert(loser == 1 && destroyed == 0);
    ck_assert_ptr_eq(NUMBER(number_from(any)), &destroyed);
    ck_assert_uint_eq(destroyed, 1);
    destroy_and_find_no_leak(pool);
}
END_TEST

START_TEST(an_input_that_never_ends_keeps_no_combination) {
    use_test_allocator();
    inputs[0] = promised(&promises[0], NULL);
    inputs[1] = all_of(NULL, 0);
    size_t blocks = live_blocks();
    ck_assert_int_eq(code_from(any_of(inputs, 2)), 0);
    weft_future *all = all_of(inputs, 2);
    weft_future_cancel(all);
    ck_assert_int_eq(code_from(all), WEFT_ECANCELED);
    weft_clear_error();
    ck_assert_uint_eq(live_blocks(), blocks);
    resolve(promises[0], NULL);
    release_all(inputs, 2);
}
END_TEST

START_TEST(the_pool_is_that_of_the_first_input_with_one) {
    use_test_allocator();
    weft_pool *closed = POOL(0), *open = POOL(0);
    inputs[0] = all_of(NULL, 0);
    inputs[1] = submitted(closed, give_arg, NULL, NULL);
    inputs[2] = inputs[3] = submitted(open, give_arg, NULL, NULL);
    weft_future *all = all_of(inputs, 4);
    release_all(inputs, 3);
    ck_assert_int_eq(weft_pool_destroy(closed), 0);
    ck_assert_int_eq(code_from(chain(all, NULL, 1, NULL)), WEFT_ECLOSED);
    destroy_and_find_no_leak(open);
}
END_TEST

START_TEST(bad_arguments_are_named) {
    weft_future *future = NUMBER(1);
    inputs[0] = all_of(NULL, 0);
    REQUIRE_INVALID(weft_future_all(NULL, inputs, 1), "future");
    REQUIRE_INVALID(weft_future_all(&future, NULL, 1), "inputs");
    REQUIRE_INVALID(weft_future_all(&future, inputs, 2), "inputs[1]");
    REQUIRE_INVALID(weft_future_all(&future, inputs, SIZE_MAX), "count");
    REQUIRE_INVALID(weft_future_any(&future, inputs, 0), "count");
    ck_assert_ptr_null(future);
    weft_future_release(inputs[0]);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("combine", all_awaits_every_input_and_has_no_result,
                         any_shares_the_first_success_and_the_rest_go_on,
                         an_input_that_never_ends_keeps_no_combination,
                         the_pool_is_that_of_the_first_input_with_one, bad_arguments_are_named);
    SUITE_ADD_LOOPS(suite, 2, the_first_failure_that_is_no_cancellation_leads_the_report,
                    each_failure_is_reported_or_logged);
    return suite;
}
