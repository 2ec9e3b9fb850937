#define _GNU_SOURCE

#include "os/native/backend.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From membarrier(2); a musl toolchain may lack the kernel's headers. */
enum { PRIVATE_EXPEDITED = 1 << 3, REGISTER_PRIVATE_EXPEDITED = 1 << 4 };

enum { UNKNOWN, PRESENT, ABSENT };

static weft_atomic_u32 support;

static bool try_membarrier(int command) {
    int saved_errno = errno;
    bool done = syscall(SYS_membarrier, command, 0, 0) == 0;
    errno = saved_errno;
    return done;
}

/* Registering fails wherever the command is missing, so it serves as the query too. */
static WEFT_COLD WEFT_NOINLINE bool find_support(void) {
    const char *setting = weft_os_getenv("WEFT_MEMBARRIER");
    bool switched_off = setting && strcmp(setting, "0") == 0;
    bool present =
        !switched_off && weft_os_watch_forks() == 0 && try_membarrier(REGISTER_PRIVATE_EXPEDITED);

    /* The first answer stands, so that a slow asker cannot undo a later refusal. */
    uint32_t known = UNKNOWN;
    return weft_cas(&support, &known, present ? PRESENT : ABSENT, RELAXED) ? present
                                                                           : known == PRESENT;
}

/* Relaxed: the registration is the kernel's state, and it orders that itself. */
bool weft_os_has_heavy_fence(void) {
    uint32_t known = weft_load(&support, RELAXED);
    return WEFT_LIKELY(known == PRESENT) || (known == UNKNOWN && find_support());
}

bool weft_os_heavy_fence(void) {
    if (!weft_os_has_heavy_fence())
        return false;
    if (try_membarrier(PRIVATE_EXPEDITED))
        return true;
    weft_store(&support, ABSENT, RELAXED);
    return false;
}

/* Nothing promises that a child inherits the registration. */
void weft_os_backend_forked(void) {
    weft_store(&support, UNKNOWN, RELAXED);
}
