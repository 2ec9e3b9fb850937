/* Continuations. */
#include "flow/futures.h"

static struct gate gate;
static atomic_uint destroyed;
static weft_promise *promise;

static int give_pool_name(void *unused, const weft_input *input, void **result) {
    (void)unused, (void)input;
    *result = (void *)stats_of(NULL).name;
    return 0;
}

START_TEST(it_runs_in_its_antecedents_pool_unless_given_one) {
    weft_pool *first = POOL(.name = "first"), *second = POOL(.name = "second");
    weft_future *root = submitted(first, give_arg, NUMBER(1), NULL), *next;
    ck_assert_int_eq(weft_future_then(&next, root, give_pool_name, NULL), 0);
    ck_assert_str_eq(NUMBER(number_from(next)), "first");
    ck_assert_str_eq(NUMBER(number_from(after(root, second, give_pool_name, NULL, NULL))),
                     "second");
    weft_group *group = group_in(second);
    next = after(root, NULL, give_pool_name, NULL, CONFIG(.group = group));
    ck_assert_str_eq(NUMBER(number_from(next)), "second");
    ck_assert_int_eq(weft_group_destroy(group), 0);
    ck_assert_int_eq(weft_pool_destroy(first), 0);
    ck_assert_int_eq(code_from(after(root, NULL, pass_on, NULL, NULL)), WEFT_ECLOSED);
    ck_assert_uint_eq(number_from(chain(root, second, 2, NULL)), 3);
    ck_assert_int_eq(weft_pool_destroy(second), 0);
}
END_TEST

START_TEST(waits_on_the_pool_include_it_only_once_it_is_submitted) {
    weft_pool *pool = POOL(0);
    struct record record = {0};
    weft_future *root = promised(&promise, NULL);
    weft_future_release(after(root, pool, then_record, &record, CONFIG(.task.done = record_done)));
    weft_future_release(root);
    ck_assert_int_eq(weft_pool_wait(pool), 0);
    ck_assert_uint_eq(record.runs, 0);
    resolve(promise, NULL);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
    ck_assert(ran_once(&record));
}
END_TEST

START_TEST(a_destroy_finishes_a_chain_that_has_begun) {
    weft_pool *pool = POOL(0);
    weft_pool_pause(pool);
    weft_future *last = chain(submitted(pool, give_arg, NULL, NULL), NULL, 100, NULL);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
    ck_assert_uint_eq(number_from(last), 100);
}
END_TEST

static int expect_runs(void *counter, const weft_input *input, void **result) {
    (void)input, (void)result;
    REQUIRE_EQ(*(atomic_uint *)counter, 1);
    return 0;
}

START_TEST(it_does_not_overtake_what_was_queued_before_it) {
    weft_pool *pool = POOL(.max_workers = 1);
    atomic_uint runs = 0;
    for (int round = 0; round < 500; round++, runs = 0) { /* some are sampled, and so queued */
        weft_pool_pause(pool);
        weft_future *root = submitted(pool, give_arg, NULL, NULL);
        weft_future *next = after(root, NULL, expect_runs, &runs, NULL);
        weft_future_release(root);
        REQUIRE_OK(weft_submit(pool, count_run, &runs));
        weft_pool_resume(pool);
        REQUIRE_OK(code_from(next));
    }
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

static int hold_up_pool(void *closes, const weft_input *input, void **result) {
    (*(bool *)closes ? weft_pool_close : weft_pool_pause)(NULL);
    return pass_on(NULL, input, result);
}

START_TEST(each_link_is_counted_and_heeds_a_pause_or_a_close) {
    enum { LINKS = 1000 };
    weft_pool *pool = POOL(.max_workers = 1);
    bool closes = _i;
    weft_future *before = chain(promised(&promise, NULL), pool, LINKS, NULL);
    weft_future *middle = after(before, NULL, hold_up_pool, &closes, NULL);
    weft_future *last = after(middle, NULL, pass_on, NULL, NULL);
    weft_future_release(before);
    resolve(promise, NULL);
    ck_assert_int_eq(code_from(middle), 0);
    ck_assert_int_eq(weft_future_wait_for(last, closes ? HOUR : WEFT_MS(5)),
                     closes ? WEFT_ECLOSED : WEFT_EPENDING);
    weft_pool_resume(pool);
    ck_assert_int_eq(weft_pool_wait(pool), 0);
    weft_pool_stats stats = stats_of(pool);
    ck_assert(stats.finished == LINKS + 2U - closes && stats.queued == 0 && stats.running == 0);
    weft_future_release(last);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

START_TEST(it_overdraws_a_full_queue) {
    weft_pool *pool = POOL(.max_workers = 1, .max_queued = WEFT_NO_QUEUE);
    occupy_workers(pool, &gate, 1);
    weft_future *refused;
    ck_assert_int_eq(weft_future_submit(&refused, pool, give_arg, NULL), WEFT_EFULL);
    weft_future *next = chain(promised(&promise, NULL), pool, 1, NULL);
    resolve(promise, NUMBER(4));
    open_gate(&gate);
    ck_assert_uint_eq(number_from(next), 5);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

static int recover(void *expected, const weft_input *input, void **result) {
    REQUIRE(input->error == expected && input->value == NULL);
    *result = NUMBER(9);
    return 0;
}

START_TEST(a_failure_skips_it_unless_it_runs_on_failure) {
    catch_logs(WEFT_LOG_ERROR);
    weft_pool *pool = POOL(0);
    const weft_error *error;
    int code = fail_and_keep(&error);
    struct record record = {0};
    weft_future *root = promised(&promise, NULL);
    weft_future *skipped =
        after(root, pool, then_record, &record, CONFIG(.task.done = record_done));
    weft_future *handler =
        after(skipped, NULL, recover, (void *)error, CONFIG(.run_on_failure = 1));
    reject(promise, code);
    weft_future_release(root);
    ck_assert_uint_eq(number_from(handler), 9);
    ck_assert(record.runs == 0 && record.dones == 1 && !record.ran && record.code == code);
    ck_assert_int_eq(code_from(skipped), code);
    ck_assert_ptr_eq(weft_last_error(), error);
    weft_error_release(error);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
    ck_assert_uint_eq(logs_caught(WEFT_LOG_ERROR, ""), 0);
}
END_TEST

START_TEST(a_failure_that_runs_off_the_end_is_logged_once_by_its_origin) {
    catch_logs(WEFT_LOG_ERROR);
    weft_pool *pool = POOL(0);
    weft_task task = {fail_plainly, NULL};
    weft_future *root = submitted(pool, run_task, &task, CONFIG(.task.name = "origin"));
    weft_future_release(chain(root, NULL, 3, NULL));
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
    ck_assert_uint_eq(logs_caught(WEFT_LOG_ERROR, "origin"), 1);
    ck_assert_uint_eq(logs_caught(WEFT_LOG_ERROR, ""), 1);
}
END_TEST

START_TEST(a_refusal_is_its_failure_and_not_the_resolvers) {
    use_test_allocator();
    struct target target = target_create(_i, 1, record_done);
    struct record record = {0};
    weft_future *root = promised(&promise, NULL);
    weft_future *next =
        after(root, target.pool, then_record, &record, CONFIG(.group = target.group));
    ck_assert_int_eq(target_destroy(target), 0);
    resolve(promise, NULL);
    ck_assert_ptr_null(weft_last_error());
    ck_assert(record.dones == 1 && !record.ran && record.code == WEFT_ECLOSED);
    ck_assert_int_eq(code_from(next), WEFT_ECLOSED);
    weft_future_release(root);
    weft_clear_error();
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

START_TEST(a_cancel_fails_it_at_once_and_spares_its_antecedent) {
    use_test_allocator();
    weft_pool *pool = POOL(.done = record_done);
    weft_token *token;
    REQUIRE_OK(weft_token_create(&token, NULL));
    struct record record = {0};
    weft_future *root = promised(&promise, NULL);
    size_t blocks = live_blocks();
    weft_future *next = after(root, pool, then_record, &record, CONFIG(.task.token = token));
    if (_i == 0)
        weft_future_cancel(next);
    else
        weft_token_cancel(token);
    ck_assert(was_discarded(&record));
    ck_assert_int_eq(code_from(next), WEFT_ECANCELED);
    weft_clear_error();
    ck_assert_uint_le(live_blocks(), blocks); /* the antecedent does not hold on to it */
    resolve(promise, NUMBER(2));
    ck_assert_uint_eq(number_from(root), 2);
    weft_token_destroy(token);
    destroy_and_find_no_leak(pool);
}
END_TEST

static int pass_on_and_fail(void *unused, const weft_input *input, void **result) {
    pass_on(unused, input, result);
    return TASK_FAILURE;
}

START_TEST(a_result_that_is_passed_on_is_shared) {
    weft_pool *pool = POOL(0);
    const weft_future_config owned = {.destroy_result = count_destroy};
    weft_future *root = submitted(pool, give_arg, &destroyed, &owned);
    weft_future *second = after(root, NULL, pass_on, NULL, &owned);
    weft_future *third = after(second, NULL, pass_on, NULL, NULL);
    ck_assert_int_eq(code_from(after(third, NULL, pass_on_and_fail, NULL, &owned)), TASK_FAILURE);
    weft_future_release(second);
    void *result;
    bool takes = _i;
    if (takes) {
        ck_assert_int_eq(weft_future_take(third, &result), 0);
        REQUIRE_INVALID(weft_future_get(root, &result), "taken");
        REQUIRE_INVALID(code_from(after(root, NULL, pass_on, NULL, NULL)), "taken");
    }
    weft_future_release(root);
    ck_assert_uint_eq(destroyed, 0);
    weft_future_release(third);
    ck_assert_uint_eq(destroyed, !takes);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

static int read_at_gate(void *arg, const weft_input *input, void **result) {
    (void)input, (void)result;
    return stop_at_gate(arg);
}

START_TEST(a_result_cannot_be_taken_from_under_a_reader) {
    weft_pool *pool = POOL(0);
    weft_future *root =
        submitted(pool, give_arg, &destroyed, CONFIG(.destroy_result = count_destroy));
    weft_future *reader = after(root, NULL, read_at_gate, &gate, NULL);
    latch_wait(&gate.entered, 1);
    void *result;
    REQUIRE_INVALID(weft_future_take(root, &result), "reading");
    open_gate(&gate);
    ck_assert_int_eq(code_from(reader), 0);
    ck_assert_int_eq(weft_future_take(root, &result), 0);
    weft_future_release(root);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
    ck_assert_uint_eq(destroyed, 0);
}
END_TEST

START_TEST(bad_arguments_are_named) {
    weft_pool *pool = POOL(0);
    weft_future *root = submitted(pool, give_arg, NULL, NULL), *next;
    REQUIRE_INVALID(weft_future_then(NULL, root, pass_on, NULL), "future");
    REQUIRE_INVALID(weft_future_then(&next, NULL, pass_on, NULL), "antecedent");
    REQUIRE_INVALID(weft_future_then(&next, root, NULL, NULL), "fn");
    REQUIRE_INVALID(
        weft_future_then_with(&next, root, NULL, pass_on, NULL, CONFIG(.task.delay = -1)), "delay");
    ck_assert_ptr_null(next);
    weft_future_release(root);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

/* ---- Long chains, on a stack far too small for a frame a link ---- */

enum { LENGTH = SCALED(100000) };
enum { COMPLETES, FAILS, IS_CANCELED, LOSES_ITS_TOKEN, IS_REFUSED, IS_RELEASED, FATES };

static int meet_fate(void *arg) {
    int fate = *(int *)arg;
    weft_pool *target = fate == IS_REFUSED ? POOL(0) : NULL;
    weft_future_config config = {.run_on_failure = fate == LOSES_ITS_TOKEN || fate == IS_REFUSED};
    if (fate == LOSES_ITS_TOKEN)
        REQUIRE_OK(weft_token_create(&config.task.token, NULL));
    weft_future *root = promised(&promise, NULL);
    weft_future *last = chain(after(root, target, pass_on, NULL, NULL), target, LENGTH, &config);
    REQUIRE_OK(weft_pool_destroy(target));
    if (fate == IS_CANCELED)
        weft_future_cancel(root);
    weft_future_release(root);
    weft_token_cancel(config.task.token);
    weft_token_destroy(config.task.token);
    if (fate == IS_RELEASED)
        weft_future_release(last);
    (void)(fate == FAILS ? weft_promise_fail(promise, TASK_FAILURE)
                         : weft_promise_resolve(promise, NULL));
    weft_promise_destroy(promise);

    const int codes[FATES] = {0, TASK_FAILURE, WEFT_ECANCELED, WEFT_ECANCELED, WEFT_ECLOSED};
    if (fate == COMPLETES)
        REQUIRE_EQ(number_from(last), LENGTH);
    else if (fate != IS_RELEASED)
        REQUIRE_EQ(code_from(last), codes[fate]);
    return 0;
}

START_TEST(a_long_chain_needs_a_bounded_stack) {
    use_test_allocator();
    catch_logs(WEFT_LOG_ERROR);
    weft_pool *pool = POOL(.max_workers = 1, .max_threads = 1, .stack_size = 256 << 10);
    ck_assert_int_eq(weft_submit(pool, meet_fate, &_i), 0);
    destroy_and_find_no_leak(pool);
}
END_TEST

static int pass_along(void *unused) {
    weft_future *last =
        submitted(NULL, give_arg, &destroyed, CONFIG(.destroy_result = count_destroy));
    for (int i = 0; i < LENGTH; i++) {
        weft_future *next = i % 2 ? any_of(&last, 1) : after(last, NULL, pass_on, unused, NULL);
        weft_future_release(last);
        last = next;
    }
    REQUIRE_OK(weft_future_wait(last));
    REQUIRE_EQ(destroyed, 0);
    weft_future_release(last);
    REQUIRE_EQ(destroyed, 1);
    return 0;
}

START_TEST(a_result_shared_along_a_long_chain_needs_a_bounded_stack) {
    weft_pool *pool = POOL(.max_workers = 1, .max_threads = 1, .stack_size = 256 << 10);
    ck_assert_int_eq(weft_submit(pool, pass_along, NULL), 0);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("future_then", it_runs_in_its_antecedents_pool_unless_given_one,
                         waits_on_the_pool_include_it_only_once_it_is_submitted,
                         a_destroy_finishes_a_chain_that_has_begun, it_overdraws_a_full_queue,
                         it_does_not_overtake_what_was_queued_before_it,
                         a_failure_skips_it_unless_it_runs_on_failure,
                         a_failure_that_runs_off_the_end_is_logged_once_by_its_origin,
                         a_result_cannot_be_taken_from_under_a_reader, bad_arguments_are_named,
                         a_result_shared_along_a_long_chain_needs_a_bounded_stack);
    suite_add_loop(suite, a_refusal_is_its_failure_and_not_the_resolvers, TARGET_KINDS);
    SUITE_ADD_LOOPS(suite, 2, a_cancel_fails_it_at_once_and_spares_its_antecedent,
                    a_result_that_is_passed_on_is_shared,
                    each_link_is_counted_and_heeds_a_pause_or_a_close);
    suite_add_loop(suite, a_long_chain_needs_a_bounded_stack, FATES);
    return suite;
}
