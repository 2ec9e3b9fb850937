#define _GNU_SOURCE

#include "os/linux/cgroup.h"
#include "os/native/backend.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

enum { MAX_MASK_SIZE = 64 * 1024 }; /* half a million CPUs */

/* Reading the quota costs more than starting a thread, but it can change while the process runs. */
#define QUOTA_LIFETIME WEFT_MS(1000)

struct weft_os_cpus {
    unsigned count;
    size_t mask_size; /* in bytes; 0 if the system would not say */
    cpu_set_t mask[];
};

static weft_os_cpus *allocate(size_t mask_size) {
    weft_os_cpus *cpus = weft_os_alloc(sizeof *cpus + mask_size);
    if (cpus)
        cpus->mask_size = mask_size;
    return cpus;
}

void weft_os_cpus_destroy(weft_os_cpus *cpus) {
    if (cpus)
        weft_os_free(cpus, sizeof *cpus + cpus->mask_size);
}

weft_os_cpus *weft_os_cpus_create(void) {
    /* The kernel answers EINVAL while the mask is smaller than its own. */
    int error = EINVAL;
    for (size_t size = sizeof(cpu_set_t); error == EINVAL && size <= MAX_MASK_SIZE; size *= 2) {
        weft_os_cpus *cpus = allocate(size);
        if (!cpus)
            return NULL;
        if (sched_getaffinity(getpid(), size, cpus->mask) == 0) {
            cpus->count = (unsigned)CPU_COUNT_S(size, cpus->mask);
            return cpus;
        }
        error = errno;
        weft_os_cpus_destroy(cpus);
    }
    weft_os_cpus *cpus = allocate(0);
    if (cpus)
        cpus->count = weft_os_cpus_online();
    return cpus;
}

static unsigned cached_quota(void) {
    static weft_atomic_u32 quota;
    static WEFT_ATOMIC(weft_instant) expiry; /* its release publishes `quota` */
    weft_instant now = weft_os_now();
    if (now >= weft_load(&expiry, ACQUIRE)) {
        weft_store(&quota, weft_os_cgroup_quota(""), RELAXED);
        weft_store(&expiry, now + QUOTA_LIFETIME, RELEASE);
    }
    return weft_load(&quota, RELAXED);
}

unsigned weft_os_cpus_count(const weft_os_cpus *cpus) {
    if (cpus->count <= 1)
        return 1;
    unsigned quota = cached_quota();
    return quota < cpus->count ? quota : cpus->count;
}

bool weft_os_cpus_inherited(const weft_os_cpus *cpus) {
    size_t size = cpus->mask_size;
    if (!size)
        return true;
    cpu_set_t *own = weft_os_alloc(size);
    bool same = own && sched_getaffinity(0, size, own) == 0 && CPU_EQUAL_S(size, own, cpus->mask);
    weft_os_free(own, size);
    return same;
}

/* A pinned starter's new thread is queued on the starter's CPU. A wider mask would leave it there
 * until the kernel next balances the load; a mask without that CPU moves it at once. */
static void move_off_this_cpu(const weft_os_cpus *cpus, pthread_t thread) {
    size_t size = cpus->mask_size;
    int here = sched_getcpu();
    cpu_set_t *others = here >= 0 ? weft_os_alloc(size) : NULL;
    if (!others)
        return;
    memcpy(others, cpus->mask, size);
    CPU_CLR_S((size_t)here, size, others);
    pthread_setaffinity_np(thread, size, others);
    weft_os_free(others, size);
}

void weft_os_cpus_bind(const weft_os_cpus *cpus, pthread_t thread) {
    move_off_this_cpu(cpus, thread);
    pthread_setaffinity_np(thread, cpus->mask_size, cpus->mask);
}
