#define _POSIX_C_SOURCE 200809L

#include "helpers.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

/* Each hook appends its digit. */
static int64_t calls;

#define DEFINE_HOOK(digit)                                                                         \
    static void hook_##digit(void) {                                                               \
        calls = calls * 10 + (digit);                                                              \
    }
DEFINE_HOOK(1)
DEFINE_HOOK(2)
DEFINE_HOOK(3)
DEFINE_HOOK(4)
DEFINE_HOOK(5)
DEFINE_HOOK(6)
DEFINE_HOOK(7)
DEFINE_HOOK(8)
DEFINE_HOOK(9)

static void in_grandchild(void) {
    REQUIRE_EQ(calls, 1234567812345678);
}

static void in_child(void) {
    REQUIRE_EQ(calls, 12345678);
    REQUIRE_OK(run_in_child(in_grandchild));
}

START_TEST(eight_fork_hooks_run_once_in_each_child) {
    void (*const hooks[])(void) = {hook_1, hook_1, hook_2, hook_3, hook_4,
                                   hook_5, hook_6, hook_7, hook_8, hook_2};
    for (size_t i = 0; i < COUNT_OF(hooks); i++)
        ck_assert_int_eq(weft_os_at_fork(hooks[i]), 0);
    ck_assert_int_eq(weft_os_at_fork(hook_9), ENOMEM);
    ck_assert_int_eq(run_in_child(in_child), 0);
    ck_assert_int_eq(calls, 0);
}
END_TEST

START_TEST(errno_is_described_within_the_buffer) {
    char text[128];
    weft_os_describe_errno(ENOENT, text, sizeof text);
    ck_assert_str_eq(text, strerror(ENOENT));
    weft_os_describe_errno(EINVAL, text, 4);
    ck_assert_str_eq(text, "Inv");
    text[0] = '\0';
    weft_os_describe_errno(123456, text, sizeof text);
    ck_assert_str_ne(text, "");
}
END_TEST

static int channel[2];

static void abort_into_channel(void) {
    dup2(channel[1], STDERR_FILENO);
    signal(SIGABRT, SIG_DFL);
    weft_os_abort("100%s broken");
}

START_TEST(abort_says_why) {
    REQUIRE_OK(pipe(channel));
    ck_assert_int_eq(WTERMSIG(run_in_child(abort_into_channel)), SIGABRT);
    close(channel[1]);
    char text[64] = {0};
    ck_assert_int_gt(read(channel[0], text, sizeof text - 1), 0);
    ck_assert_str_eq(text, "100%s broken\n");
}
END_TEST

Suite *test_suite(void) {
    return SUITE("process", eight_fork_hooks_run_once_in_each_child,
                 errno_is_described_within_the_buffer, abort_says_why);
}
