/* The simulated system has no other programs: every spawn is refused. */
#include "os/child.h"
#include "state.h"

#include <errno.h>

/* NOLINTBEGIN(readability-non-const-parameter): the signatures are the contract's */

static _Noreturn void no_such_child(const weft_os_child *child) {
    sim_fail(SIM_MISUSE, "the child at %p was never spawned", (const void *)child);
}

int weft_os_child_spawn(weft_os_child *child, const weft_os_child_config *config,
                        weft_os_spawn_step *failed_at) {
    (void)child, (void)config;
    sim_step("spawn", NULL, SIM_CALLER);
    *failed_at = WEFT_OS_SPAWN_START;
    return ENOSYS;
}

unsigned weft_os_child_wait(weft_os_child *child, const int wakers[WEFT_OS_WAKERS],
                            weft_instant deadline) {
    (void)wakers, (void)deadline;
    no_such_child(child);
}

size_t weft_os_child_read(weft_os_child *child, int output, char *buffer, size_t size) {
    (void)output, (void)buffer, (void)size;
    no_such_child(child);
}

size_t weft_os_child_unread(const weft_os_child *child, int output) {
    (void)output;
    no_such_child(child);
}

void weft_os_child_terminate(const weft_os_child *child) {
    no_such_child(child);
}

void weft_os_child_kill(const weft_os_child *child) {
    no_such_child(child);
}

int weft_os_child_reap(weft_os_child *child, int *exit_code, int *signal) {
    (void)exit_code, (void)signal;
    no_such_child(child);
}

/* NOLINTEND(readability-non-const-parameter) */

void weft_os_children_kill_all(void) {}

bool weft_os_is_writable(int fd) {
    (void)fd;
    return false;
}

const char *weft_os_signal_name(int signal) {
    (void)signal;
    return "SIGSIM";
}
