/* What a failing item does to its map or stream, and what the caller is told. */
#include "flow/fanouts.h"

#include <string.h>

static weft_pool *pool;

static void require_failure(size_t position, size_t index, const char *label) {
    const weft_failure *failure = weft_failure_at(position);
    REQUIRE(failure != NULL);
    REQUIRE_EQ(failure->index, index);
    REQUIRE(strcmp(failure->label, label) == 0);
}

static void count_destruction(void *count) {
    ++*(unsigned *)count;
}

static unsigned payload; /* how often it was destroyed */
static const weft_error *thrown;

static int fail_richly(void *unused) {
    fail_plainly(unused);
    weft_error_config config = {"pdf", &payload, count_destruction, weft_last_error()};
    int code = weft_fail_with(&config, 7, "no trailer");
    thrown = weft_last_error();
    return code;
}

START_TEST(the_caller_gets_the_items_own_error_once_its_siblings_have_ended) {
    pool = POOL(.max_workers = 4);
    struct stragglers siblings = {0};
    struct cue failure = {&siblings.started, 3, {fail_richly, NULL}};
    weft_task items[] = {{straggle, &siblings}, {straggle, &siblings}, {on_cue, &failure},
                         {straggle, &siblings}, {never_runs, NULL},    {never_runs, NULL}};
    catch_logs(WEFT_LOG_WARNING);
    REQUIRE_EQ(fan_out(SCRIPT(_i, pool, items, .label = "pages", .max_running = 4)), 7);
    ck_assert_uint_eq(siblings.ended, 3);

    const weft_error *error = weft_error_keep(weft_last_error());
    ck_assert_ptr_eq(error, thrown);
    ck_assert_str_eq(weft_error_message(error), "no trailer");
    ck_assert_str_eq(weft_error_domain(error), "pdf");
    ck_assert_ptr_eq(weft_error_payload(error), &payload);
    ck_assert_int_eq(weft_error_code(weft_error_cause(error)), TASK_FAILURE);
    ck_assert_uint_eq(weft_failure_count(), 1);
    ck_assert_ptr_eq(weft_failure_at(0)->error, error);
    require_failure(0, 2, "pages");

    weft_clear_error();
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_eq(payload, 0);
    weft_error_release(error);
    ck_assert_uint_eq(payload, 1);
    ck_assert_uint_eq(logs_caught(WEFT_LOG_ERROR, "") + logs_caught(WEFT_LOG_WARNING, ""), 0);
}
END_TEST

START_TEST(the_error_passes_unchanged_through_nested_calls) {
    pool = POOL(.max_workers = 2);
    struct fanout *inner = FANOUT(_i, pool, 1, fail_richly, NULL, .label = "inner");
    weft_task items[] = {{do_nothing, NULL}, {fan_out, inner}};
    REQUIRE_EQ(fan_out(SCRIPT(_i, pool, items, .label = "outer")), 7);
    ck_assert_ptr_eq(weft_last_error(), thrown);
    require_failure(0, 1, "outer");
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int return_code(void *code) {
    return *(int *)code;
}

static int fail_at_137(size_t index, void *unused) {
    if (index == 137)
        return TASK_FAILURE;
    fail_plainly(unused); /* an error that was dealt with is not the next item's */
    return 0;
}

START_TEST(a_bare_code_gets_a_message_with_the_index_and_the_label) {
    pool = POOL(.max_workers = 1);
    struct fanout fanout = {_i, pool, 600, fail_at_137, .with = {"pages", .max_running = 1}};
    REQUIRE_ERROR(fan_out(&fanout), TASK_FAILURE, "137");
    ck_assert_ptr_nonnull(strstr(weft_error_message(weft_last_error()), "pages"));
    ck_assert_str_eq(weft_error_domain(weft_last_error()), WEFT_DOMAIN_USER);
    require_failure(0, 137, "pages");
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(an_item_may_fail_with_one_of_wefts_codes) {
    static int codes[] = {WEFT_ECANCELED, WEFT_ETIMEDOUT, WEFT_EEMPTY, WEFT_EFULL, WEFT_EPENDING};
    pool = POOL(.name = "pool", .max_workers = 2);
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        weft_task items[] = {{do_nothing, NULL}, {return_code, &codes[i]}, {never_runs, NULL}};
        REQUIRE_ERROR(fan_out(SCRIPT(_i, pool, items, .max_running = 1)),
                      codes[i] == WEFT_EPENDING ? WEFT_ETIMEDOUT : codes[i], "");
        require_failure(0, 1, "pool");
    }
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int fail_under_own_name(void *fanout) {
    REQUIRE_EQ(fan_out(fanout), TASK_FAILURE);
    require_failure(0, 0, weft_task_name() ? weft_task_name() : "pool");
    return 0;
}

START_TEST(the_label_defaults_to_the_tasks_name_and_then_the_pools) {
    pool = POOL(.name = "pool", .max_workers = 2);
    struct fanout *fanout = FANOUT(_i, pool, 1, fail_plainly, NULL, 0);
    REQUIRE_OK(fail_under_own_name(fanout));
    REQUIRE_OK(weft_submit(pool, fail_under_own_name, fanout));
    REQUIRE_OK(weft_pool_wait(pool));
    REQUIRE_OK(
        weft_submit_with(pool, fail_under_own_name, fanout, &(weft_task_config){.name = "task"}));
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(the_reported_label_outlasts_the_callers_copy) {
    char label[] = "pages";
    REQUIRE_EQ(fan_out(FANOUT(_i, NULL, 1, fail_plainly, NULL, .label = label)), TASK_FAILURE);
    label[0] = 'c';
    require_failure(0, 0, "pages");
}
END_TEST

static int succeed_when_canceled(void *started) {
    REQUIRE_EQ(await_cancel(started), WEFT_ECANCELED);
    return 0;
}

static int fail_when_canceled(void *started) {
    succeed_when_canceled(started);
    return weft_fail(9, "the disk is full");
}

/* Siblings that succeed as soon as they are canceled go straight back for another item. */
START_TEST(the_gate_closes_before_siblings_are_canceled) {
    pool = POOL(.max_workers = 3);
    for (int round = 0; round < SCALED(100); round++) {
        struct latch started = {0};
        struct cue failure = {&started, 2, {fail_plainly, NULL}};
        weft_task items[] = {{succeed_when_canceled, &started},
                             {on_cue, &failure},
                             {succeed_when_canceled, &started},
                             {never_runs, NULL}};
        REQUIRE_EQ(fan_out(SCRIPT(_i, pool, items, .max_running = 3)), TASK_FAILURE);
    }
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(the_first_failure_in_time_wins_and_later_ones_are_beside_it) {
    pool = POOL(.max_workers = 2);
    struct latch started = {0};
    struct cue failure = {&started, 1, {fail_plainly, NULL}};
    weft_task items[] = {{fail_when_canceled, &started}, {on_cue, &failure}};
    REQUIRE_ERROR(fan_out(SCRIPT(_i, pool, items, .label = "pages")), TASK_FAILURE, TASK_MESSAGE);
    ck_assert_uint_eq(weft_failure_count(), 2);
    require_failure(0, 1, "pages");
    require_failure(1, 0, "pages");
    ck_assert_int_eq(weft_error_code(weft_failure_at(1)->error), 9);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int fail_and_carry_on(void *fanout) {
    REQUIRE_EQ(fan_out(fanout), TASK_FAILURE);
    return weft_check();
}

START_TEST(a_failure_cancels_neither_the_caller_nor_its_token) {
    pool = POOL(.max_workers = 2);
    weft_token *token;
    REQUIRE_OK(weft_token_create(&token, NULL));
    REQUIRE_OK(weft_submit(pool, fail_and_carry_on,
                           FANOUT(_i, pool, 9, fail_plainly, NULL, .token = token)));
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_int_eq(weft_token_check(token), 0);
    weft_token_destroy(token);
}
END_TEST

/* ---- keep_going and errors ---- */

enum { FAILURES = WEFT_MAX_FAILURES + 9, PAGES = 2 * FAILURES };
static unsigned runs[PAGES];

static int fail_if_odd(size_t index, void *unused) {
    (void)unused;
    REQUIRE_OK(weft_check());
    runs[index]++;
    return index % 2 ? weft_fail((int)index, "a corrupt page") : 0;
}

START_TEST(keep_going_runs_every_item_and_logs_the_failures_that_do_not_fit) {
    pool = POOL(.max_workers = 3);
    catch_logs(WEFT_LOG_WARNING);
    int code = fan_out(&(struct fanout){_i, pool, PAGES, fail_if_odd,
                                        .with = {"pages", .max_running = 3, .keep_going = true}});
    ck_assert_uint_eq(weft_failure_count(), FAILURES);
    ck_assert_ptr_null(weft_failure_at(WEFT_MAX_FAILURES));
    ck_assert_int_eq(weft_error_code(weft_failure_at(0)->error), code);
    for (size_t i = 0; i < WEFT_MAX_FAILURES; i++)
        require_failure(i, (size_t)weft_error_code(weft_failure_at(i)->error), "pages");
    for (size_t i = 0; i < PAGES; i++)
        REQUIRE_EQ(runs[i], 1);
    ck_assert_uint_eq(logs_caught(WEFT_LOG_ERROR, "a corrupt page"), FAILURES - WEFT_MAX_FAILURES);
    ck_assert_uint_eq(stats_of(pool).uncollected, FAILURES - WEFT_MAX_FAILURES);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(errors_has_every_failure_by_index_and_none_is_logged) {
    use_test_allocator();
    pool = POOL(.max_workers = 3);
    catch_logs(WEFT_LOG_WARNING);
    const weft_error *errors[PAGES];
    memset((void *)errors, 0xff, sizeof errors);
    int code = fan_out(&(struct fanout){_i, pool, PAGES, fail_if_odd,
                                        .with = {.keep_going = true, .errors = errors}});
    ck_assert_ptr_eq(errors[code], weft_last_error());
    weft_clear_error();
    for (size_t i = 0; i < PAGES; i++) {
        REQUIRE_EQ(weft_error_code(errors[i]), i % 2 ? i : 0);
        weft_error_release(errors[i]);
    }
    ck_assert_uint_eq(logs_caught(WEFT_LOG_ERROR, ""), 0);
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

START_TEST(errors_tells_what_became_of_each_item_after_a_failure) {
    pool = POOL(.max_workers = 3);
    struct latch started = {0};
    struct cue failure = {&started, 2, {fail_plainly, NULL}};
    weft_task items[] = {{do_nothing, NULL},
                         {await_cancel, &started},
                         {succeed_when_canceled, &started},
                         {on_cue, &failure},
                         {never_runs, NULL}};
    const int codes[] = {0, WEFT_ECANCELED, 0, TASK_FAILURE, WEFT_ECANCELED};
    const weft_error *errors[COUNT_OF(items)];
    memset((void *)errors, 0xff, sizeof errors);
    REQUIRE_EQ(fan_out(SCRIPT(_i, pool, items, .max_running = 3, .errors = errors)), TASK_FAILURE);
    for (size_t i = 0; i < COUNT_OF(items); i++) {
        REQUIRE_EQ(weft_error_code(errors[i]), codes[i]);
        weft_error_release(errors[i]);
    }
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static void require_none_started(int code, weft_item_fn fn, weft_map_config config) {
    const weft_error *errors[3] = {0};
    config.errors = errors;
    REQUIRE_ERROR(weft_map(pool, COUNT_OF(errors), fn, NULL, &config), code, "");
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        REQUIRE_EQ(weft_error_code(errors[i]), WEFT_ECANCELED);
        weft_error_release(errors[i]);
    }
}

START_TEST(errors_is_set_when_the_map_is_refused) {
    pool = POOL(.max_workers = 1);
    require_none_started(WEFT_EINVAL, NULL, (weft_map_config){0});
    require_none_started(WEFT_EINVAL, fail_if_odd, (weft_map_config){.timeout = -1});
    weft_pool_close(pool);
    require_none_started(WEFT_ECLOSED, fail_if_odd, (weft_map_config){0});
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

/* ---- Memory ---- */

static size_t peak_after(struct fanout *fanout, int code) {
    REQUIRE_EQ(fan_out(fanout), code);
    return peak_bytes();
}

static int fail_first(size_t index, void *unused) {
    static struct latch started;
    return index == 0 ? fail_plainly(unused) : await_cancel(&started);
}

START_TEST(memory_does_not_grow_with_the_count) {
    enum { SLACK = 64 << 10, MANY = SCALED(1000000) };
    use_test_allocator();
    pool = POOL(.max_workers = 2);
    size_t few = peak_after(FANOUT(_i, pool, 100, do_nothing, NULL, .max_running = 2), 0);
    struct fanout doomed = {_i, pool, SIZE_MAX, fail_first, .with.max_running = 2};
    ck_assert_uint_le(peak_after(&doomed, TASK_FAILURE), few + SLACK);
    ck_assert_uint_le(peak_after(FANOUT(_i, pool, MANY, do_nothing, NULL, .max_running = 2), 0),
                      few + SLACK);
    struct fanout *hopeless =
        FANOUT(_i, pool, MANY / 20, fail_plainly, NULL, .max_running = 2, .keep_going = true);
    ck_assert_uint_le(peak_after(hopeless, TASK_FAILURE), few + SLACK);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int count_or_fail(size_t index, void *count) {
    count_run(count);
    return index == 5 ? TASK_FAILURE : 0;
}

START_TEST(each_allocation_may_fail) {
    use_test_allocator();
    size_t count = _i < FORMS ? 5 : 9;
    size_t refused;
    size_t successes = 0;
    do {
        pool = POOL(.max_workers = 2);
        atomic_uint ran = 0;
        refused = allocations_refused();
        fail_allocations_after(successes++);
        int code = fan_out(&(struct fanout){_i % FORMS, pool, count, count_or_fail, &ran,
                                            .with = {"pages", 3, .timeout = WEFT_MS(60000)}});
        unsigned ran_by_then = ran;
        allow_allocations();
        if (code == WEFT_ENOMEM || code == WEFT_ESYSTEM) /* the second if a thread needed it */
            REQUIRE(allocations_refused() > refused);
        else
            REQUIRE_EQ(code, count == 5 ? 0 : TASK_FAILURE);
        REQUIRE(code == 0 ? ran == count : weft_error_code(weft_last_error()) == code);
        weft_clear_error();
        REQUIRE_OK(weft_pool_destroy(pool));
        REQUIRE_EQ(ran, ran_by_then);
        EVENTUALLY(live_blocks() == 0);
    } while (allocations_refused() > refused);
    ck_assert_uint_gt(successes, 1);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("map failures", errors_is_set_when_the_map_is_refused);
    SUITE_ADD_LOOPS(suite, FORMS, the_caller_gets_the_items_own_error_once_its_siblings_have_ended,
                    the_error_passes_unchanged_through_nested_calls,
                    a_bare_code_gets_a_message_with_the_index_and_the_label,
                    an_item_may_fail_with_one_of_wefts_codes,
                    the_label_defaults_to_the_tasks_name_and_then_the_pools,
                    the_reported_label_outlasts_the_callers_copy,
                    the_gate_closes_before_siblings_are_canceled,
                    the_first_failure_in_time_wins_and_later_ones_are_beside_it,
                    a_failure_cancels_neither_the_caller_nor_its_token,
                    keep_going_runs_every_item_and_logs_the_failures_that_do_not_fit,
                    memory_does_not_grow_with_the_count);
    SUITE_ADD_LOOPS(suite, MODES, errors_has_every_failure_by_index_and_none_is_logged,
                    errors_tells_what_became_of_each_item_after_a_failure);
    /* Without a failing item, and then with one. */
    suite_add_loop(suite, each_allocation_may_fail, 2 * FORMS);
    return suite;
}
