/* A sandbox that forbids membarrier, made by a seccomp filter on the test's own process. */
#define _GNU_SOURCE
#include "os/os.h"
#include "support/fixtures.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void forbid_membarrier(uint32_t penalty) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, penalty),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {COUNT_OF(steps), steps};
    REQUIRE_OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    REQUIRE_OK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program));
}

static int block_behind_forks(void *other_worker) {
    struct latch ran = {0};
    weft_job jobs[50];
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        weft_fork(&jobs[i], raise_latch, &ran);
    open_gate(other_worker);
    latch_wait(&ran, COUNT_OF(jobs));
    for (size_t i = COUNT_OF(jobs); i > 0; i--)
        REQUIRE_OK(weft_join(&jobs[i - 1]));
    return 0;
}

static int with_late_thief(weft_fn forker) {
    struct gate gate = {0};
    weft_pool *pool = POOL(.max_workers = 2);
    occupy_workers(pool, &gate, 1);
    REQUIRE_OK(weft_submit(pool, forker, &gate));
    return weft_pool_destroy(pool);
}

START_TEST(jobs_are_stolen_where_membarrier_is_refused) {
    forbid_membarrier(SECCOMP_RET_ERRNO | EPERM);
    ck_assert_int_eq(with_late_thief(block_behind_forks), 0);
}
END_TEST

static int linger_behind_forks(void *other_worker) {
    atomic_uint ran = 0;
    weft_job jobs[50];
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        weft_fork(&jobs[i], count_run, &ran);
    open_gate(other_worker);
    EVENTUALLY(!weft_os_has_heavy_fence());
    for (size_t i = COUNT_OF(jobs); i > 0; i--)
        REQUIRE_OK(weft_join(&jobs[i - 1]));
    REQUIRE_EQ(ran, COUNT_OF(jobs));
    return 0;
}

/* Jobs forked before the first refusal can only be run by their forker. Later ones are stolen. */
START_TEST(forks_recover_from_a_sandbox_that_comes_later) {
    REQUIRE_OK(with_late_thief(block_behind_forks));
    forbid_membarrier(SECCOMP_RET_ERRNO | EPERM);
    REQUIRE_OK(with_late_thief(linger_behind_forks));
    ck_assert_int_eq(with_late_thief(block_behind_forks), 0);
}
END_TEST

START_TEST(the_setting_avoids_even_the_query) {
    setenv("WEFT_MEMBARRIER", "0", 1);
    forbid_membarrier(SECCOMP_RET_KILL_PROCESS);
    ck_assert_int_eq(with_late_thief(block_behind_forks), 0);
}
END_TEST

Suite *test_suite(void) {
    return SUITE("sandbox", jobs_are_stolen_where_membarrier_is_refused,
                 forks_recover_from_a_sandbox_that_comes_later, the_setting_avoids_even_the_query);
}
