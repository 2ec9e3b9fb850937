#include "support/fixtures.h"

#include <string.h>

static weft_pool *pool;

/* Nobody is left to collect the failure of a task that has destroyed its own group. */
static int orphan_and_fail(void *group) {
    REQUIRE_OK(weft_group_destroy(group));
    return weft_fail(TASK_FAILURE, TASK_MESSAGE "%2000s", ".");
}

static void provoke_messages(void) {
    pool = POOL(.name = "noisy", .max_workers = 1);
    REQUIRE_OK(weft_pool_resize(pool, 0, 2));
    weft_group *group = group_in(pool);
    REQUIRE_OK(weft_group_submit(group, orphan_and_fail, group));
    REQUIRE_OK(weft_pool_wait(pool));
    REQUIRE_OK(weft_pool_destroy(pool));
}

START_TEST(the_level_filters_messages) {
    weft_log_level level = (weft_log_level)_i;
    catch_logs(level);
    provoke_messages();
    ck_assert_int_eq(logs_caught(WEFT_LOG_DEBUG, "noisy") >= 2, level <= WEFT_LOG_DEBUG);
    ck_assert_uint_eq(logs_caught(WEFT_LOG_INFO, "noisy"), level <= WEFT_LOG_INFO);
    ck_assert_uint_eq(logs_caught(WEFT_LOG_WARNING, ""), 0);
    ck_assert_uint_eq(logs_caught(WEFT_LOG_ERROR, TASK_MESSAGE), 1);
}
END_TEST

START_TEST(a_null_logger_is_silence) {
    catch_logs(WEFT_LOG_DEBUG);
    weft_set_logger(NULL, WEFT_LOG_DEBUG, NULL);
    provoke_messages();
    for (int level = WEFT_LOG_DEBUG; level <= WEFT_LOG_ERROR; level++)
        ck_assert_uint_eq(logs_caught((weft_log_level)level, ""), 0);
}
END_TEST

static void store_length(weft_log_level level, const char *message, void *length) {
    (void)level;
    *(size_t *)length = strlen(message);
}

START_TEST(a_long_message_is_cut) {
    size_t length = 0;
    weft_set_logger(store_length, WEFT_LOG_ERROR, &length);
    provoke_messages();
    ck_assert_uint_eq(length, 1023);
}
END_TEST

static atomic_uint submitted, ran;

static void submit_from_logger(weft_log_level level, const char *message, void *unused) {
    (void)level, (void)message, (void)unused;
    REQUIRE_OK(weft_submit(pool, count_run, &ran));
    submitted++;
}

START_TEST(the_logger_may_submit_to_the_pool_that_logs) {
    pool = POOL(.max_workers = 1, .idle_timeout = WEFT_FOREVER);
    weft_set_logger(submit_from_logger, WEFT_LOG_DEBUG, NULL);
    REQUIRE_OK(weft_pool_resize(pool, 1, 1));
    EVENTUALLY(submitted == 2); /* the resize, and the worker's start */
    REQUIRE_OK(weft_pool_wait(pool));
    ck_assert_uint_eq(ran, 2);
    weft_set_logger(NULL, WEFT_LOG_DEBUG, NULL);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static void expect_ran(weft_log_level level, const char *message, void *arg) {
    (void)level, (void)message;
    REQUIRE(arg == &ran);
    ran++;
}

static int resize_often(void *unused) {
    (void)unused;
    while (ran < 1000)
        REQUIRE_OK(weft_pool_resize(pool, 0, stats_of(pool).max_workers % 2 + 1));
    return 0;
}

START_TEST(a_logger_never_gets_the_argument_of_another) {
    pool = POOL(.max_workers = 1);
    struct call resizer;
    call_start(&resizer, resize_often, NULL);
    while (!resizer.returned) {
        catch_logs(WEFT_LOG_INFO);
        weft_set_logger(expect_ran, WEFT_LOG_INFO, &ran);
    }
    ck_assert_int_eq(call_finish(&resizer), 0);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("log", a_null_logger_is_silence, a_long_message_is_cut,
                         the_logger_may_submit_to_the_pool_that_logs,
                         a_logger_never_gets_the_argument_of_another);
    suite_add_loop(suite, the_level_filters_messages, WEFT_LOG_ERROR + 1);
    return suite;
}
