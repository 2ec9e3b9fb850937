/* Runs a function on one of the seam's threads, or in a child process. */
#ifndef WEFT_TESTS_OS_HELPERS_H
#define WEFT_TESTS_OS_HELPERS_H

#include "os/os.h"
#include "support/support.h"

#include <sys/wait.h>
#include <unistd.h>

/* What `config` leaves out gets an ordinary value. */
static inline void run_on_thread(weft_os_thread_config config) {
    weft_os_cpus *cpus = weft_os_cpus_create();
    REQUIRE(cpus);
    config.cpus = config.cpus ? config.cpus : cpus;
    config.name = config.name ? config.name : "test";
    config.stack_size = config.stack_size ? config.stack_size : (size_t)256 * 1024;
    weft_os_thread *thread;
    REQUIRE_OK(weft_os_thread_start(&thread, &config));
    weft_os_thread_join(thread);
    weft_os_cpus_destroy(cpus);
}

/* Returns the child's wait status, which is 0 if `body` returned. */
static inline int run_in_child(void (*body)(void)) {
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        body();
        _exit(0);
    }
    int status;
    REQUIRE_EQ(waitpid(child, &status, 0), child);
    return status;
}

#endif
