/* Tokens by themselves, with no pool. */
#define _POSIX_C_SOURCE 200809L

#include "tokens.h"

#include <fcntl.h>
#include <sys/resource.h>

/* ---- The tree ---- */

START_TEST(a_cancel_goes_down_and_not_up) {
    weft_token *root = child_of(NULL);
    weft_token *left = child_of(root);
    weft_token *right = child_of(root);
    weft_token *leaf = child_of(left);
    weft_token_cancel(left);
    ck_assert(!weft_last_error());
    REQUIRE_ERROR(weft_token_check(leaf), WEFT_ECANCELED, "canceled");
    ck_assert(weft_token_check(root) == 0 && !weft_token_reason(right));
    weft_token_destroy(root);
    ck_assert_int_eq(weft_token_check(right), 0);
    weft_token_destroy(left);
    weft_token_destroy(right);
    weft_token_destroy(leaf);
}
END_TEST

START_TEST(the_first_reason_reaches_every_descendant) {
    weft_token *root = child_of(NULL);
    weft_token *early = child_of(root);
    weft_token_cancel_with(root, "shard %d is closing", 7);
    weft_token_cancel_with(root, "too late");
    weft_token_cancel(early);
    weft_token *late = child_of(early);
    const weft_error *reason = weft_token_reason(root);
    weft_token_destroy(root);
    ck_assert_ptr_eq(weft_token_reason(early), reason);
    REQUIRE_ERROR(weft_token_check(late), WEFT_ECANCELED, "shard 7 is closing");
    ck_assert_ptr_eq(weft_last_error(), reason);
    weft_token_destroy(early);
    weft_token_destroy(late);
}
END_TEST

START_TEST(any_of_several_parents_cancels) {
    weft_token *parents[] = {child_of(NULL), child_of(NULL), child_of(NULL)};
    weft_token *others[] = {parents[1], NULL, parents[2], parents[1]};
    weft_token *child = TOKEN(.parent = parents[0], .parents = others, .parent_count = 4);
    weft_token_cancel(parents[_i]);
    ck_assert_int_eq(weft_token_check(child), WEFT_ECANCELED);
    for (int i = 0; i < 3; i++) {
        ck_assert_int_eq(weft_token_reason(parents[i]) != NULL, i == _i);
        weft_token_destroy(parents[i]);
    }
    weft_token_destroy(child);
}
END_TEST

START_TEST(a_long_chain_is_canceled_and_freed_without_recursion) {
    use_test_allocator();
    weft_token *root = child_of(NULL);
    weft_token *last = child_of(root);
    for (int i = 0; i < SCALED(300000); i++) {
        /* Tied twice, so that a walk of every path would never end. */
        weft_token *next = TOKEN(.parent = last, .parents = &last, .parent_count = 1);
        weft_token_destroy(last);
        last = next;
    }
    weft_token_cancel(root);
    weft_token_destroy(root);
    ck_assert_int_eq(weft_token_check(last), WEFT_ECANCELED);
    weft_token_destroy(last);
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

START_TEST(a_million_children_come_and_go) {
    enum { COUNT = SCALED(1000000) };
    static weft_token *children[COUNT];
    use_test_allocator();
    weft_token *root = child_of(NULL);
    for (int i = 0; i < COUNT; i++)
        children[i] = child_of(root);
    for (int i = 0; i < COUNT; i += 2)
        weft_token_destroy(children[i]);
    ck_assert_uint_eq(live_blocks(), 1 + COUNT / 2);
    weft_token_cancel(root);
    weft_token_destroy(root);
    for (int i = 1; i < COUNT; i += 2) {
        REQUIRE(weft_token_reason(children[i]));
        weft_token_destroy(children[i]);
    }
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

/* ---- Deadlines ---- */

START_TEST(a_deadline_outlives_its_handle_and_is_never_early) {
    int64_t began = monotonic_now();
    weft_token *parent = TOKEN(.timeout = WEFT_MS(20));
    weft_token *child = child_of(parent);
    weft_token_destroy(parent);
    await_token(child);
    ck_assert_int_ge(monotonic_now() - began, WEFT_MS(20));
    REQUIRE_ERROR(weft_token_check(child), WEFT_ETIMEDOUT, "timed out");
    ck_assert_int_eq(weft_token_time_left(child), 0);
    weft_token_destroy(child);
}
END_TEST

START_TEST(the_time_left_is_to_the_nearest_deadline) {
    weft_token *none = TOKEN(.timeout = WEFT_FOREVER);
    weft_token *parents[] = {none, TOKEN(.timeout = 2 * HOUR), TOKEN(.timeout = WEFT_FOREVER - 1)};
    weft_token *later = TOKEN(.parents = parents, .parent_count = 3, .timeout = 3 * HOUR);
    weft_token *sooner = TOKEN(.parent = later, .timeout = HOUR);
    ck_assert_int_eq(weft_token_time_left(none), WEFT_FOREVER);
    ck_assert_int_eq((weft_token_time_left(later) - 1) / HOUR, 1);
    ck_assert_int_eq((weft_token_time_left(sooner) - 1) / (HOUR / 2), 1);
    for (int i = 0; i < 3; i++)
        weft_token_destroy(parents[i]);
    weft_token_destroy(later);
    weft_token_destroy(sooner);
}
END_TEST

START_TEST(far_deadlines_leave_no_memory_and_no_thread) {
    enum { COUNT = SCALED(100000) };
    static weft_token *tokens[COUNT];
    use_test_allocator();
    unsigned threads = thread_count();
    weft_token *plain = child_of(NULL);
    ck_assert_uint_eq(thread_count(), threads);
    for (int i = 0; i < COUNT; i++)
        tokens[i] = TOKEN(.parent = plain, .timeout = HOUR);
    ck_assert_uint_eq(thread_count(), threads + 1);
    for (int i = 0; i < COUNT; i++)
        weft_token_destroy(tokens[i]);
    ck_assert_uint_eq(live_blocks(), 1);
    EVENTUALLY(thread_count() == threads);
    weft_token_destroy(plain);
}
END_TEST

/* ---- Descriptors ---- */

START_TEST(a_descriptor_is_readable_for_good_once_canceled) {
    weft_token *parent = child_of(NULL);
    weft_token *child = child_of(parent);
    int fd = fd_of(child);
    ck_assert_int_eq(fd_of(child), fd);
    ck_assert_int_eq(fcntl(fd, F_GETFD), FD_CLOEXEC);
    ck_assert(!is_readable_within(fd, 0));
    weft_token_cancel(parent);
    ck_assert(is_readable_within(fd, 0) && is_readable_within(fd, 0));
    ck_assert(is_readable_within(fd_of(parent), 0));
    weft_token_destroy(parent);
    weft_token_destroy(child);
    REQUIRE_EQ(fcntl(fd, F_GETFD), -1);
}
END_TEST

START_TEST(a_refused_descriptor_can_be_asked_for_again) {
    weft_token *token = child_of(NULL);
    struct rlimit usual;
    int fd = 0;
    REQUIRE_OK(getrlimit(RLIMIT_NOFILE, &usual));
    REQUIRE_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}));
    int code = weft_token_fd(token, &fd);
    REQUIRE_OK(setrlimit(RLIMIT_NOFILE, &usual));
    ck_assert(code == WEFT_ESYSTEM && fd == -1);
    ck_assert(!is_readable_within(fd_of(token), 0));
    weft_token_destroy(token);
}
END_TEST

/* ---- Bad input, no memory and fork ---- */

START_TEST(null_is_a_token_that_is_never_canceled) {
    weft_token_cancel(NULL);
    weft_token_cancel_with(NULL, "in vain");
    weft_token_destroy(NULL);
    ck_assert(weft_token_check(NULL) == 0 && !weft_token_reason(NULL) && !weft_current_token());
    ck_assert_int_eq(weft_token_time_left(NULL), WEFT_FOREVER);
}
END_TEST

START_TEST(bad_arguments_are_named) {
    weft_token *valid = token_with(NULL);
    weft_token *token = valid;
    int fd;
    REQUIRE_INVALID(weft_token_create(NULL, NULL), "token");
    REQUIRE_INVALID(weft_token_create_with(&token, &(weft_token_config){.timeout = -1}), "timeout");
    REQUIRE_INVALID(weft_token_create_with(&token, &(weft_token_config){.parent_count = 1}),
                    "parents");
    ck_assert_ptr_null(token);
    REQUIRE_INVALID(weft_token_fd(NULL, &fd), "token");
    REQUIRE_INVALID(weft_token_fd(valid, NULL), "fd");
    weft_token_destroy(valid);
}
END_TEST

START_TEST(an_older_config_lacks_the_later_fields) {
    weft_token *token;
    weft_token_config config = {.timeout = -1};
    REQUIRE_OK(weft_token_create_sized(&token, &config, offsetof(weft_token_config, timeout)));
    ck_assert_int_eq(weft_token_time_left(token), WEFT_FOREVER);
    weft_token_destroy(token);
}
END_TEST

START_TEST(a_cancel_needs_no_memory) {
    enum { COUNT = 100 }; /* more than the reserve of errors */
    weft_token *tokens[COUNT];
    use_test_allocator();
    for (int i = 0; i < COUNT; i++)
        tokens[i] = child_of(NULL);
    fail_allocations_after(0);
    for (int i = 0; i < COUNT; i++)
        weft_token_cancel_with(tokens[i], "number %d", i);
    for (int i = 0; i < COUNT; i++) {
        REQUIRE_EQ(weft_token_check(tokens[i]), WEFT_ECANCELED);
        weft_token_destroy(tokens[i]);
    }
}
END_TEST

static weft_token *inherited, *inherited_child;
static weft_subscription *inherited_subscription;
static int calls;

static int use_tokens_in_child(void *fd) {
    weft_token *fresh = child_of(inherited);
    weft_token_cancel(inherited);
    REQUIRE(weft_token_reason(fresh) && !weft_token_reason(inherited_child) && calls == 0);
    REQUIRE(fd_of(inherited) != *(int *)fd);
    await_token(inherited);
    weft_subscription_destroy(inherited_subscription);
    weft_token_destroy(inherited);
    weft_token_destroy(inherited_child);
    weft_token_destroy(fresh);
    return 0;
}

START_TEST(a_forked_child_does_not_reach_its_parent) {
    inherited = child_of(NULL);
    inherited_child = child_of(inherited);
    inherited_subscription = subscribe(inherited, count_call, &calls);
    int fd = fd_of(inherited);
    ck_assert_int_eq(status_of_child(use_tokens_in_child, &fd), 0);
    ck_assert(!is_readable_within(fd, 0));
    weft_token_cancel(inherited);
    ck_assert(is_readable_within(fd, 0) && calls == 1);
    weft_subscription_destroy(inherited_subscription);
    weft_token_destroy(inherited);
    weft_token_destroy(inherited_child);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite =
        SUITE("token", a_cancel_goes_down_and_not_up, the_first_reason_reaches_every_descendant,
              a_long_chain_is_canceled_and_freed_without_recursion, a_million_children_come_and_go,
              a_deadline_outlives_its_handle_and_is_never_early,
              the_time_left_is_to_the_nearest_deadline, far_deadlines_leave_no_memory_and_no_thread,
              a_descriptor_is_readable_for_good_once_canceled,
              a_refused_descriptor_can_be_asked_for_again, null_is_a_token_that_is_never_canceled,
              bad_arguments_are_named, an_older_config_lacks_the_later_fields,
              a_cancel_needs_no_memory, a_forked_child_does_not_reach_its_parent);
    suite_add_loop(suite, any_of_several_parents_cancels, 3);
    return suite;
}
