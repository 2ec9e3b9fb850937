/* Seccomp filters that a test puts on its own process, to stand in for a sandbox or a kernel. */
#ifndef WEFT_TESTS_OS_SANDBOX_H
#define WEFT_TESTS_OS_SANDBOX_H

#include "support/support.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define REFUSE_WITH(errno_value) (SECCOMP_RET_ERRNO | (errno_value))

/* Answers `call` with `action` whenever its second argument is below `limit`. It applies to this
 * thread and to those that it starts. */
static inline void filter_call_below(uint32_t call, uint32_t limit, uint32_t action) {
    enum { LOW_HALF = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 4 : 0 };
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1]) + LOW_HALF),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, limit, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {.len = COUNT_OF(steps), .filter = steps};
    REQUIRE_OK(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L));
    REQUIRE_OK(prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program));
}

static inline void filter_call(uint32_t call, uint32_t action) {
    filter_call_below(call, UINT32_MAX, action);
}

#endif
