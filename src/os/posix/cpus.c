/* POSIX has neither affinity nor quotas: every thread may use every CPU. */
#define _POSIX_C_SOURCE 200809L

#include "os/native/backend.h"

struct weft_os_cpus {
    unsigned count;
};

weft_os_cpus *weft_os_cpus_create(void) {
    weft_os_cpus *cpus = weft_os_alloc(sizeof *cpus);
    if (cpus)
        cpus->count = weft_os_cpus_online();
    return cpus;
}

void weft_os_cpus_destroy(weft_os_cpus *cpus) {
    weft_os_free(cpus, sizeof *cpus);
}

unsigned weft_os_cpus_count(const weft_os_cpus *cpus) {
    return cpus->count;
}

bool weft_os_cpus_inherited(const weft_os_cpus *cpus) {
    (void)cpus;
    return true;
}

void weft_os_cpus_bind(const weft_os_cpus *cpus, pthread_t thread) {
    (void)cpus;
    (void)thread;
}
