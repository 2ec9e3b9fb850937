/* One handler serves the backend and every hook, so that the backend works when they run. */
#define _POSIX_C_SOURCE 200809L

#include "os/native/backend.h"

#include <errno.h>

enum { MAX_HOOKS = 8 };

typedef void (*fork_hook)(void);

static WEFT_ATOMIC(fork_hook) hooks[MAX_HOOKS];
static int install_error;

static void in_child(void) {
    weft_os_backend_forked();
    for (size_t i = 0; i < MAX_HOOKS; i++) {
        fork_hook hook = weft_load(&hooks[i], RELAXED);
        if (hook)
            hook();
    }
}

static void install(void) {
    install_error = pthread_atfork(NULL, NULL, in_child);
}

int weft_os_watch_forks(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
    return install_error;
}

int weft_os_at_fork(void (*hook)(void)) {
    int error = weft_os_watch_forks();
    if (error)
        return error;
    for (size_t i = 0; i < MAX_HOOKS; i++) {
        fork_hook held = NULL;
        if (weft_cas(&hooks[i], &held, hook, RELAXED) || held == hook)
            return 0;
    }
    return ENOMEM;
}
