#define _GNU_SOURCE

#include "helpers.h"

#ifdef WEFT_BACKEND_LINUX

#include "sandbox.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <signal.h>
#include <stdlib.h>

/* Also takes away a setting that the whole test run may have been given. */
static bool kernel_has_fence(void) {
    unsetenv("WEFT_MEMBARRIER");
    long commands = syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0);
    return commands > 0 && (commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}

static void require_no_fence(void) {
    errno = EDOM;
    REQUIRE(!weft_os_has_heavy_fence());
    REQUIRE(!weft_os_heavy_fence());
    REQUIRE_EQ(errno, EDOM);
}

START_TEST(works_where_the_kernel_has_it_and_asks_once) {
    bool present = kernel_has_fence();
    ck_assert(weft_os_heavy_fence() == present);
    filter_call(SYS_membarrier, SECCOMP_RET_TRAP);
    ck_assert(weft_os_has_heavy_fence() == present);
}
END_TEST

START_TEST(forbidden_before_first_use) {
    unsetenv("WEFT_MEMBARRIER");
    filter_call(SYS_membarrier, REFUSE_WITH(EPERM));
    require_no_fence();
}
END_TEST

START_TEST(forbidden_after_first_use) {
    bool present = kernel_has_fence();
    ck_assert(weft_os_heavy_fence() == present);
    filter_call(SYS_membarrier, REFUSE_WITH(EPERM));
    ck_assert(!weft_os_heavy_fence());
    filter_call(SYS_membarrier, SECCOMP_RET_TRAP);
    require_no_fence();
}
END_TEST

static void ask_where_asking_kills(void) {
    filter_call(SYS_membarrier, SECCOMP_RET_KILL_PROCESS);
    require_no_fence();
}

START_TEST(setting_avoids_even_the_query) {
    setenv("WEFT_MEMBARRIER", "0", 1);
    ck_assert_int_eq(run_in_child(ask_where_asking_kills), 0);
    setenv("WEFT_MEMBARRIER", "1", 1);
    ck_assert_int_eq(WTERMSIG(run_in_child(ask_where_asking_kills)), SIGSYS);
}
END_TEST

static void ask_in_new_sandbox(void) {
    filter_call(SYS_membarrier, REFUSE_WITH(ENOSYS));
    require_no_fence();
}

START_TEST(child_asks_again) {
    bool present = kernel_has_fence();
    ck_assert(weft_os_has_heavy_fence() == present);
    ck_assert_int_eq(run_in_child(ask_in_new_sandbox), 0);
    ck_assert(weft_os_heavy_fence() == present);
}
END_TEST

Suite *test_suite(void) {
    return SUITE("fence", works_where_the_kernel_has_it_and_asks_once, forbidden_before_first_use,
                 forbidden_after_first_use, setting_avoids_even_the_query, child_asks_again);
}

#else

START_TEST(there_is_none) {
    ck_assert(!weft_os_has_heavy_fence());
    ck_assert(!weft_os_heavy_fence());
}
END_TEST

Suite *test_suite(void) {
    return SUITE("fence", there_is_none);
}

#endif
