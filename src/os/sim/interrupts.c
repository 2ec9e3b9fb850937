/* Simulated Ctrl-C. The handler runs on the thread that sends the signal. */
#include "os/interrupts.h"

#include "state.h"

#include <errno.h>

static bool (*installed)(int signal);
static int fatal_signal;
static sim_latch death;

int weft_os_interrupts_catch(bool (*handler)(int signal), void (*at_exit)(void)) {
    (void)at_exit;
    sim_step("catch signals", NULL, SIM_CALLER);
    if (sim_call_fails(SIM_SYSTEM_CALL, SIM_CALLER))
        return EMFILE;
    installed = handler;
    return 0;
}

void weft_os_interrupts_restore(void) {
    sim_step("restore signals", NULL, SIM_CALLER);
    installed = NULL;
}

bool sim_interrupt(int signal) {
    sim_step("signal", NULL, SIM_CALLER);
    if (!installed)
        return false;
    bool taken = installed(signal);
    if (!taken && installed)
        sim_fail(SIM_MISUSE, "a signal was refused before the restore");
    return taken;
}

void weft_os_interrupts_close(void) {}

void weft_os_interrupts_unblock(void) {}

void weft_os_interrupts_park(weft_atomic_u32 *word, uint32_t expected, weft_instant deadline) {
    weft_os_park(word, expected, deadline);
}

void weft_os_interrupts_wake(weft_atomic_u32 *word) {
    weft_os_wake_all(word);
}

void weft_os_flush_streams(void) {}

_Noreturn void weft_os_die_of(int signal) {
    static sim_latch never;
    fatal_signal = signal;
    sim_latch_signal(&death);
    for (;;)
        sim_latch_wait(&never, 1);
}

int sim_await_death(void) {
    sim_latch_wait(&death, 1);
    sim_allow_leaks();
    return fatal_signal;
}
