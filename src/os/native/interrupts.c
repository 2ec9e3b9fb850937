#define _XOPEN_SOURCE 700

#include "os/interrupts.h"
#include "os/native/backend.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <stdio_ext.h>
#endif

static struct interrupt {
    int number;
    bool caught;
    struct sigaction old;
} interrupts[] = {{.number = SIGINT}, {.number = SIGTERM}, {.number = SIGHUP}};

enum { INTERRUPT_COUNT = sizeof interrupts / sizeof *interrupts };

typedef bool (*signal_fn)(int signal);
typedef void (*exit_fn)(void);

/* Atomic, since a handler of the last catch may still be running during the next. */
static WEFT_ATOMIC(pid_t) catcher;
static WEFT_ATOMIC(signal_fn) signal_hook;
static WEFT_ATOMIC(exit_fn) exit_hook;

static weft_os_beacon bell;
static bool has_bell;

static const struct interrupt *find(int number) {
    const struct interrupt *interrupt = interrupts;
    while (interrupt->number != number)
        interrupt++;
    return interrupt;
}

static void on_signal(int number) {
    int saved_errno = errno;
    /* A child can get here before its fork hooks have run, and has the parent's bell. */
    bool is_child = getpid() != weft_load(&catcher, RELAXED);
    if (is_child)
        sigaction(number, &find(number)->old, NULL);
    if (is_child || !weft_load(&signal_hook, RELAXED)(number))
        kill(getpid(), number);
    errno = saved_errno;
}

/* Not by atexit, where ending the process would skip the handlers that were registered earlier. */
__attribute__((destructor)) static void on_process_exit(void) {
    if (getpid() == weft_load(&catcher, RELAXED))
        weft_load(&exit_hook, RELAXED)();
}

static sigset_t all_interrupts(void) {
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < INTERRUPT_COUNT; i++)
        sigaddset(&set, interrupts[i].number);
    return set;
}

int weft_os_interrupts_catch(bool (*handler)(int signal), void (*at_exit)(void)) {
    int error = weft_os_beacon_create(&bell);
    if (error)
        return error;
    has_bell = true;
    weft_store(&signal_hook, handler, RELAXED);
    weft_store(&exit_hook, at_exit, RELAXED);
    weft_store(&catcher, getpid(), RELAXED);

    /* No SA_RESTART: a thread that is blocked in a read could not unwind. Runtimes with small
     * stacks, such as Go's, need SA_ONSTACK of every handler in the process. */
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
    action.sa_mask = all_interrupts();
    for (struct interrupt *it = interrupts; it < interrupts + INTERRUPT_COUNT; it++) {
        sigaction(it->number, NULL, &it->old);
        it->caught = it->old.sa_handler != SIG_IGN;
        if (it->caught)
            sigaction(it->number, &action, NULL);
    }
    return 0;
}

void weft_os_interrupts_restore(void) {
    for (struct interrupt *it = interrupts; it < interrupts + INTERRUPT_COUNT; it++) {
        if (it->caught)
            sigaction(it->number, &it->old, NULL);
        it->caught = false;
    }
}

void weft_os_interrupts_close(void) {
    if (has_bell)
        weft_os_beacon_destroy(&bell);
    has_bell = false;
}

void weft_os_interrupts_unblock(void) {
    sigset_t set = all_interrupts();
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

void weft_os_interrupts_park(weft_atomic_u32 *word, uint32_t expected, weft_instant deadline) {
    if (weft_load(word, RELAXED) != expected)
        return;
    struct pollfd rung = {.fd = weft_os_beacon_fd(&bell), .events = POLLIN};
    poll(&rung, 1, weft_os_poll_timeout(deadline));
    weft_os_beacon_clear(&bell);
}

void weft_os_interrupts_wake(weft_atomic_u32 *word) {
    (void)word;
    weft_os_beacon_set(&bell);
}

void weft_os_flush_streams(void) {
    /* Ctrl-C ends the whole pipeline, and a reader that has gone must not change our status. */
    sigset_t blocked = all_interrupts();
    sigaddset(&blocked, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
#ifdef __GLIBC__
    /* Its flush locks input streams too, and so would wait for a thread that awaits a line. */
    __fsetlocking(stdin, FSETLOCKING_BYCALLER);
#endif
    fflush(NULL);
}

_Noreturn void weft_os_die_of(int signal) {
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    raise(signal);
    _exit(128 + signal); /* process 1, as in a container, is immune to default actions */
}
