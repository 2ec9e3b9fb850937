/* The handler only counts signals. Two threads act on them: the *herald* cancels the token, and so
 * runs the program's callbacks, which may hang; the *warden* runs none, and forces the end. */
#include "base/arguments.h"
#include "base/last_error.h"
#include "base/lock.h"
#include "os/child.h"
#include "os/interrupts.h"

#include <weft/interrupt.h>

#define DEFAULT_BOUND WEFT_MS(15000)
#define DEFAULT_GRACE WEFT_MS(250)

/* A worker's default, since users' callbacks run on the herald. */
#define STACK_SIZE ((size_t)8 << 20)

/* Besides these two, the state is the first signal's number plus a count of ONE_SIGNAL. From there
 * it never goes back, so nothing is freed under a handler that has counted. */
enum { CLOSED = 0, ONE_SIGNAL = 0x100, LISTENING = ONE_SIGNAL };

static struct interrupt {
    weft_atomic_u32 state;
    weft_atomic_u32 announcement; /* for the herald: LISTENING until it has a state to act on */

    struct weft_lock lock; /* for begin and end, which alone write the rest */
    weft_interrupt_config config;
    weft_token *token; /* NULL unless begun */
    weft_os_cpus *cpus;
    weft_os_thread *herald, *warden;
} interrupt;

static int signal_in(uint32_t state) {
    return (int)(state % ONE_SIGNAL);
}

int weft_interrupt_signal(void) {
    return signal_in(weft_load(&interrupt.state, RELAXED));
}

static bool count_signal(int signal) {
    uint32_t state = LISTENING;
    if (!weft_cas(&interrupt.state, &state, LISTENING + (uint32_t)signal, RELAXED)) {
        if (state == CLOSED)
            return false;
        weft_fetch_add(&interrupt.state, ONE_SIGNAL, RELAXED);
    }
    weft_os_interrupts_wake(&interrupt.state);
    return true;
}

/* Children have process groups of their own, so the signal that we got did not reach them. */
static _Noreturn void die_of(int signal) {
    weft_os_children_kill_all();
    weft_os_die_of(signal);
}

/* ---- The threads ---- */

static void announce(uint32_t state) {
    weft_store(&interrupt.announcement, state, RELAXED);
    weft_os_wake_one(&interrupt.announcement);
}

static void run_herald(void *unused) {
    (void)unused;
    uint32_t state;
    while ((state = weft_load(&interrupt.announcement, RELAXED)) == LISTENING)
        weft_os_park(&interrupt.announcement, LISTENING, WEFT_FOREVER);
    if (state != CLOSED)
        weft_token_cancel_with(interrupt.token, "interrupted by %s",
                               weft_os_signal_name(signal_in(state)));
}

/* Gives the state once it differs from `known`, or at the deadline. */
static uint32_t await_change(uint32_t known, weft_instant deadline) {
    uint32_t state;
    while ((state = weft_load(&interrupt.state, RELAXED)) == known && weft_os_now() < deadline)
        weft_os_interrupts_park(&interrupt.state, known, deadline);
    return state;
}

static void run_warden(void *unused) {
    (void)unused;
    weft_os_interrupts_unblock();
    uint32_t state = await_change(LISTENING, WEFT_FOREVER);
    announce(state);
    if (state == CLOSED)
        return;

    weft_instant bound = weft_deadline(interrupt.config.bound);
    weft_instant grace_ends = weft_deadline(interrupt.config.grace);
    state = await_change(LISTENING + (uint32_t)signal_in(state), bound);
    grace_ends = WEFT_MIN(grace_ends, bound);
    while (weft_os_now() < grace_ends)
        state = await_change(state, grace_ends);
    die_of(signal_in(state));
}

static int start_thread(weft_os_thread **thread, void (*main)(void *), const char *name) {
    weft_os_thread_config config = {main, NULL, name, STACK_SIZE, interrupt.cpus};
    int refusal = weft_os_thread_start(thread, &config);
    if (refusal == 0)
        return 0;
    *thread = NULL;
    return weft_fail_errno(refusal, "cannot start a thread to watch for signals");
}

/* ---- Ending, with the lock held ---- */

/* Does not return if a signal came. Then the handler stays, so that a second one cannot cut the
 * flush short and the warden can. */
static void stop_listening(void) {
    uint32_t state = weft_load(&interrupt.state, RELAXED);
    if (state == LISTENING) {
        weft_os_interrupts_restore();
        if (weft_cas(&interrupt.state, &state, CLOSED, RELAXED))
            return;
    }
    if (state != CLOSED) {
        weft_os_flush_streams();
        die_of(signal_in(state));
    }
}

static void dismantle(void) {
    stop_listening();
    if (interrupt.warden) {
        weft_os_interrupts_wake(&interrupt.state);
        weft_os_thread_join(interrupt.warden);
    } else {
        announce(CLOSED);
    }
    if (interrupt.herald)
        weft_os_thread_join(interrupt.herald);
    weft_os_interrupts_close();
    weft_os_cpus_destroy(interrupt.cpus);
    weft_token_destroy(interrupt.token);
    interrupt.herald = interrupt.warden = NULL;
    interrupt.cpus = NULL;
    interrupt.token = NULL;
}

void weft_interrupt_end(void) {
    weft_lock(&interrupt.lock);
    if (interrupt.token)
        dismantle();
    weft_unlock(&interrupt.lock);
}

static void end_at_exit(void) {
    weft_lock(&interrupt.lock);
    stop_listening();
    weft_unlock(&interrupt.lock);
}

/* The token is not freed, since the child may still use its copy. */
static void start_afresh_in_child(void) {
    weft_os_interrupts_restore();
    weft_os_interrupts_close();
    interrupt = (struct interrupt){0};
}

/* ---- Beginning, with the lock held ---- */

static int start_listening(void) {
    interrupt.cpus = weft_os_cpus_create();
    if (!interrupt.cpus)
        return weft_fail_stock(WEFT_ENOMEM);
    weft_store(&interrupt.state, LISTENING, RELAXED);
    weft_store(&interrupt.announcement, LISTENING, RELAXED);
    /* Before the warden unblocks them, or one that is pending would get its old action. */
    int refusal = weft_os_interrupts_catch(count_signal, end_at_exit);
    if (refusal)
        return weft_fail_errno(refusal, "cannot catch signals");
    int code = start_thread(&interrupt.herald, run_herald, "weft-interrupt");
    return code ? code : start_thread(&interrupt.warden, run_warden, "weft-signals");
}

static int begin(weft_token **token, const weft_interrupt_config *config) {
    if (interrupt.token)
        return weft_fail(WEFT_EINVAL, "weft_interrupt_begin was called twice with no end between");
    interrupt.config.bound = config->bound ? config->bound : DEFAULT_BOUND;
    interrupt.config.grace = config->grace ? config->grace : DEFAULT_GRACE;
    int code = weft_token_create(&interrupt.token, NULL);
    if (code == 0)
        code = start_listening();
    if (code != 0)
        dismantle();
    *token = interrupt.token;
    return code;
}

int weft_interrupt_begin_sized(weft_token **token, const weft_interrupt_config *given,
                               size_t size) {
    if (!token)
        return weft_fail_null("token");
    *token = NULL;
    weft_interrupt_config config;
    weft_copy_struct(&config, sizeof config, given, size);
    if (weft_check_duration(config.bound, "bound") != 0 ||
        weft_check_duration(config.grace, "grace") != 0)
        return WEFT_EINVAL;
    int refusal = weft_os_at_fork(start_afresh_in_child);
    if (refusal)
        return weft_fail_errno(refusal, "cannot catch signals");

    weft_lock(&interrupt.lock);
    int code = begin(token, &config);
    weft_unlock(&interrupt.lock);
    return code;
}
