#include "support/fixtures.h"

#include <errno.h>
#include <string.h>

static unsigned payloads_destroyed;

static void destroy_payload(void *payload) {
    REQUIRE(payload == &payloads_destroyed);
    payloads_destroyed++;
}

static const weft_error_config with_payload = {.payload = &payloads_destroyed,
                                               .destroy_payload = destroy_payload};

START_TEST(every_code_has_a_description) {
#define CHECK_DESCRIPTION(name, code, text) ck_assert_str_eq(weft_strerror(name), text);
    WEFT_ERROR_TABLE(CHECK_DESCRIPTION)
    const int others[] = {0, 1, -1, WEFT_EINVAL - 1, WEFT_EFORKED + 1, INT32_MIN, INT32_MAX};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        ck_assert_uint_gt(strlen(weft_strerror(others[i])), 0);
}
END_TEST

START_TEST(fail_records_the_code_and_the_message) {
    ck_assert_ptr_null(weft_last_error());
    ck_assert_int_eq(weft_fail(2, "page %d of %s", 7, "index"), 2);
    const weft_error *error = weft_last_error();
    ck_assert_int_eq(weft_error_code(error), 2);
    ck_assert_str_eq(weft_error_message(error), "page 7 of index");
    ck_assert_ptr_null(weft_error_payload(error));
    ck_assert_ptr_null(weft_error_cause(error));
    ck_assert_uint_eq(weft_failure_count(), 0);
    ck_assert_ptr_null(weft_failure_at(0));
    weft_clear_error();
    ck_assert_ptr_null(weft_last_error());
}
END_TEST

START_TEST(the_default_domain_follows_the_code) {
    weft_fail(2, "mine");
    ck_assert_str_eq(weft_error_domain(weft_last_error()), WEFT_DOMAIN_USER);
    weft_fail(WEFT_EINVAL, "first of the range");
    ck_assert_str_eq(weft_error_domain(weft_last_error()), WEFT_DOMAIN_WEFT);
    weft_fail_with(NULL, WEFT_EFORKED, "last of the range");
    ck_assert_str_eq(weft_error_domain(weft_last_error()), WEFT_DOMAIN_WEFT);
}
END_TEST

START_TEST(a_code_of_zero_is_invalid) {
    REQUIRE_INVALID(weft_fail(0, "fine"), "code");
    REQUIRE_INVALID(weft_fail_with(&with_payload, 0, "fine"), "code");
    weft_clear_error();
    ck_assert_uint_eq(payloads_destroyed, 1);
}
END_TEST

START_TEST(messages_of_any_length_are_whole) {
    static char text[5000];
    for (size_t length = 0; length < sizeof text; text[length++] = 'x') {
        weft_fail(1, "%s", text);
        REQUIRE_EQ(strlen(weft_error_message(weft_last_error())), length);
    }
}
END_TEST

START_TEST(a_message_may_quote_the_error_that_it_replaces) {
    weft_fail(1, "inner");
    weft_fail(2, "outer: %s", weft_error_message(weft_last_error()));
    ck_assert_str_eq(weft_error_message(weft_last_error()), "outer: inner");
}
END_TEST

START_TEST(errno_becomes_the_cause) {
    REQUIRE_ERROR(weft_fail_errno(ENOSPC, "writing %s", "out"), WEFT_ESYSTEM, "writing out: ");
    ck_assert_ptr_nonnull(strstr(weft_error_message(weft_last_error()), strerror(ENOSPC)));
    const weft_error *cause = weft_error_cause(weft_last_error());
    ck_assert_int_eq(weft_error_code(cause), ENOSPC);
    ck_assert_str_eq(weft_error_domain(cause), WEFT_DOMAIN_ERRNO);
}
END_TEST

START_TEST(the_last_release_destroys_the_payload) {
    weft_fail_with(&with_payload, 1, "loaded");
    const weft_error *error = weft_error_keep(weft_last_error());
    ck_assert_ptr_eq(error, weft_last_error());
    weft_fail(2, "another");
    ck_assert_ptr_eq(weft_error_payload(error), &payloads_destroyed);
    ck_assert_uint_eq(payloads_destroyed, 0);
    weft_error_release(error);
    ck_assert_uint_eq(payloads_destroyed, 1);
}
END_TEST

START_TEST(find_searches_the_causes_by_domain) {
    char domain[] = "disk";
    weft_fail_with(&(weft_error_config){.domain = domain}, 1, "oldest");
    weft_fail_with(&(weft_error_config){.domain = domain, .cause = weft_last_error()}, 2, "older");
    weft_fail_with(&(weft_error_config){.domain = "db", .cause = weft_last_error()}, 3, "newest");
    domain[0] = 'r';

    const weft_error *error = weft_last_error();
    ck_assert_ptr_eq(weft_error_find(error, "db"), error);
    ck_assert_int_eq(weft_error_code(weft_error_find(error, "disk")), 2);
    ck_assert_ptr_null(weft_error_find(error, "risk"));
    ck_assert_ptr_null(weft_error_find(error, NULL));
    ck_assert_str_eq(weft_error_message(weft_error_cause(weft_error_cause(error))), "oldest");
}
END_TEST

START_TEST(a_long_chain_of_causes_is_freed_without_recursion) {
    weft_fail_with(&with_payload, 1, "root");
    for (int i = 0; i < SCALED(500000); i++)
        weft_fail_with(&(weft_error_config){.cause = weft_last_error()}, 1, "link");
    ck_assert_uint_eq(payloads_destroyed, 0);
    weft_clear_error();
    ck_assert_uint_eq(payloads_destroyed, 1);
}
END_TEST

START_TEST(rethrow_takes_over_the_reference) {
    weft_fail_with(&with_payload, 5, "kept");
    const weft_error *error = weft_error_keep(weft_last_error());
    weft_fail(6, "in between");
    ck_assert_int_eq(weft_rethrow(error), 5);
    ck_assert_int_eq(weft_rethrow(weft_error_keep(error)), 5);
    ck_assert_int_eq(weft_rethrow(NULL), 0);
    ck_assert_ptr_eq(weft_last_error(), error);
    ck_assert_uint_eq(payloads_destroyed, 0);
    weft_clear_error();
    ck_assert_uint_eq(payloads_destroyed, 1);
}
END_TEST

START_TEST(readers_accept_null) {
    weft_error_release(NULL);
    ck_assert_ptr_null(weft_error_keep(NULL));
    ck_assert_int_eq(weft_error_code(NULL), 0);
    ck_assert_str_eq(weft_error_message(NULL), "");
    ck_assert_str_eq(weft_error_domain(NULL), "");
    ck_assert_ptr_null(weft_error_payload(NULL));
    ck_assert_ptr_null(weft_error_cause(NULL));
    ck_assert_ptr_null(weft_error_find(NULL, WEFT_DOMAIN_WEFT));
}
END_TEST

static int fail_with_payload(void *unused) {
    (void)unused;
    REQUIRE(weft_last_error() == NULL);
    return weft_fail_with(&with_payload, 3, "theirs");
}

START_TEST(each_thread_has_a_slot_that_its_end_empties) {
    weft_fail(1, "mine");
    struct call call;
    call_start(&call, fail_with_payload, NULL);
    ck_assert_int_eq(call_finish(&call), 3);
    ck_assert_uint_eq(payloads_destroyed, 1);
    ck_assert_str_eq(weft_error_message(weft_last_error()), "mine");
}
END_TEST

static int recover_from_failure(void *unused) {
    REQUIRE_EQ(fail_with_payload(unused), 3);
    return 0;
}

START_TEST(each_task_has_a_slot_that_its_end_empties) {
    weft_pool *pool = POOL(.max_workers = 1);
    for (int i = 0; i < 3; i++)
        REQUIRE_OK(weft_submit(pool, recover_from_failure, NULL));
    ck_assert_int_eq(weft_pool_wait(pool), 0);
    ck_assert_uint_eq(payloads_destroyed, 3);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(out_of_memory_errors_come_from_a_reserve) {
    use_test_allocator();
    fail_allocations_after(0);
    const weft_error *kept[64];
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        ck_assert_int_eq(weft_fail(7, "%0300d", 0), 7);
        kept[i] = weft_error_keep(weft_last_error());
        size_t length = strlen(weft_error_message(kept[i]));
        ck_assert(length == 199 || length == 200);
    }
    REQUIRE_ERROR(weft_fail_with(&with_payload, 7, "one too many"), WEFT_ENOMEM, "");
    ck_assert_uint_eq(payloads_destroyed, 1);

    for (size_t i = 0; i < COUNT_OF(kept); i++)
        weft_error_release(kept[i]);
    REQUIRE_ERROR(weft_fail(8, "room again"), 8, "room again");
}
END_TEST

Suite *test_suite(void) {
    return SUITE(
        "error", every_code_has_a_description, fail_records_the_code_and_the_message,
        the_default_domain_follows_the_code, a_code_of_zero_is_invalid,
        messages_of_any_length_are_whole, a_message_may_quote_the_error_that_it_replaces,
        errno_becomes_the_cause, the_last_release_destroys_the_payload,
        find_searches_the_causes_by_domain, a_long_chain_of_causes_is_freed_without_recursion,
        rethrow_takes_over_the_reference, readers_accept_null,
        each_thread_has_a_slot_that_its_end_empties, each_task_has_a_slot_that_its_end_empties,
        out_of_memory_errors_come_from_a_reserve);
}
