#define _GNU_SOURCE

#include "os/native/backend.h"

#include <errno.h>
#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From futex(2); a musl toolchain may lack the kernel's headers. Of the waits, only WAIT_BITSET
 * takes an absolute time, on the monotonic clock. */
enum { WAKE = 1, WAIT_BITSET = 9, PRIVATE = 128 };
#define ANY_BITSET UINT32_MAX

/* What the call takes, even on a 32-bit system whose libc has a 64-bit time_t. */
typedef struct {
    long seconds;
    long nanoseconds;
} futex_time;

static void futex(weft_atomic_u32 *word, int operation, uint32_t value, const futex_time *until) {
    int saved_errno = errno;
    syscall(SYS_futex, word, operation | PRIVATE, value, until, NULL, ANY_BITSET);
    errno = saved_errno;
}

void weft_os_park(weft_atomic_u32 *word, uint32_t expected, weft_instant deadline) {
    if (deadline == WEFT_FOREVER) {
        futex(word, WAIT_BITSET, expected, NULL);
    } else if (deadline > 0) {
        struct timespec until = weft_os_timespec(deadline);
        futex(word, WAIT_BITSET, expected, &(futex_time){(long)until.tv_sec, until.tv_nsec});
    }
}

void weft_os_wake_one(weft_atomic_u32 *word) {
    futex(word, WAKE, 1, NULL);
}

void weft_os_wake_all(weft_atomic_u32 *word) {
    futex(word, WAKE, INT_MAX, NULL);
}
