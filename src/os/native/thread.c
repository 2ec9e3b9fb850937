#define _GNU_SOURCE

#include "os/native/backend.h"
#include "os/native/stack.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

/* A thread can run, and even end, before pthread_create returns. So its starter holds the handle
 * until it sets STARTED, and whoever needs `id` or would free the handle waits for that. */
enum { STARTING, AWAITED, STARTED };

struct weft_os_thread {
    weft_os_thread_config config;
    bool needs_binding;
    pthread_t id;
    weft_atomic_u32 state;
};

static void await_starter(weft_os_thread *thread) {
    /* Both acquires pair with the exchange in let_go. */
    uint32_t state = STARTING;
    (void)weft_cas(&thread->state, &state, AWAITED, ACQUIRE);
    while (weft_load(&thread->state, ACQUIRE) != STARTED)
        weft_os_park(&thread->state, AWAITED, WEFT_FOREVER);
}

static void let_go(weft_os_thread *thread) {
    if (weft_exchange(&thread->state, STARTED, RELEASE) == AWAITED)
        weft_os_wake_all(&thread->state);
}

/* A fault whose signal is blocked kills the process without running its handler, and a profiler
 * must be able to interrupt the threads that do the work. */
static sigset_t blocked_signals(void) {
    static const int allowed[] = {SIGABRT, SIGBUS,  SIGFPE,  SIGILL,   SIGSEGV,
                                  SIGSYS,  SIGTRAP, SIGPROF, SIGVTALRM};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof allowed / sizeof *allowed; i++)
        sigdelset(&blocked, allowed[i]);
    return blocked;
}

static void name_self(const char *name) {
    char cut[16] = {0}; /* Linux refuses a longer one */
    memcpy(cut, name, strnlen(name, sizeof cut - 1));
#if defined(__APPLE__)
    pthread_setname_np(cut);
#elif defined(__linux__)
    pthread_setname_np(pthread_self(), cut);
#endif
}

static void *run(void *handle) {
    weft_os_thread *thread = handle;
    const weft_os_thread_config *config = &thread->config;
    sigset_t blocked = blocked_signals();
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    weft_os_fp_set(WEFT_OS_FP_DEFAULT);
    weft_os_stack_begin(config->stack_size);
    if (config->name)
        name_self(config->name);
    /* Otherwise `main` could see the starter's affinity, or have its own choice overwritten. */
    if (thread->needs_binding)
        await_starter(thread);
    config->main(config->arg);
    return NULL;
}

/* The thread inherits the mask, so it cannot take a signal before it has set its own. */
static int create_masked(weft_os_thread *thread, const pthread_attr_t *attributes) {
    sigset_t blocked = blocked_signals();
    sigset_t previous;
    pthread_sigmask(SIG_BLOCK, &blocked, &previous);
    int error = pthread_create(&thread->id, attributes, run, thread);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return error;
}

static int create(weft_os_thread *thread) {
    pthread_attr_t attributes;
    int error = pthread_attr_init(&attributes);
    if (error)
        return error;
    error =
        pthread_attr_setstacksize(&attributes, weft_os_stack_request(thread->config.stack_size));
    if (!error)
        error = create_masked(thread, &attributes);
    pthread_attr_destroy(&attributes);
    return error;
}

int weft_os_thread_start(weft_os_thread **thread, const weft_os_thread_config *config) {
    /* Set first, so that the new thread can read it. */
    weft_os_thread *handle = *thread = weft_os_alloc(sizeof *handle);
    if (!handle)
        return ENOMEM;
    *handle = (weft_os_thread){
        .config = *config,
        .needs_binding = config->cpus && !weft_os_cpus_inherited(config->cpus),
    };
    int error = create(handle);
    if (error) {
        weft_os_free(handle, sizeof *handle);
        *thread = NULL;
        return error;
    }
    if (handle->needs_binding)
        weft_os_cpus_bind(handle->config.cpus, handle->id);
    let_go(handle);
    return 0;
}

void weft_os_thread_join(weft_os_thread *thread) {
    await_starter(thread);
    pthread_join(thread->id, NULL);
    weft_os_free(thread, sizeof *thread);
}

bool weft_os_thread_try_join(weft_os_thread *thread) {
    await_starter(thread);
#ifdef __linux__
    if (pthread_tryjoin_np(thread->id, NULL) == 0) {
        weft_os_free(thread, sizeof *thread);
        return true;
    }
#endif
    return false;
}

void weft_os_thread_detach(weft_os_thread *thread) {
    await_starter(thread);
    pthread_detach(thread->id);
    weft_os_free(thread, sizeof *thread);
}
