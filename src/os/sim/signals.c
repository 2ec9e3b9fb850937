/* Turns a crash, or a loop that takes no steps, into a failed schedule. */
#define _GNU_SOURCE
#include "state.h"

#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <ucontext.h>

#define HANDLER_STACK_SIZE ((size_t)256 * 1024)
#define WATCHDOG_SECONDS 2

static uint64_t steps_at_last_tick = UINT64_MAX;

static void on_signal(int number, siginfo_t *info, void *context) {
    (void)info;
    if (number == SIGVTALRM) {
        if (!sim.self || steps_at_last_tick != sim.steps) {
            steps_at_last_tick = sim.steps;
            return;
        }
    } else if (!sim.self) {
        (void)signal(number, SIG_DFL);
        (void)raise(number);
        return;
    }
    /* A site is a return address, which lies just past its instruction. */
    greg_t instruction = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    sim_add_clue("stopped", sim.self->id, instruction >> 31 ? 0 : (sim_site)instruction + 1);
    if (number == SIGVTALRM)
        sim_fail(SIM_LIVELOCK, "no step in %d seconds of CPU time", WATCHDOG_SECONDS);
    sim_fail(SIM_CRASH, "%s", strsignal(number));
}

void sim_catch_signals(void) {
    static const int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGVTALRM};
    stack_t stack = {.ss_sp = sim_map(0, HANDLER_STACK_SIZE), .ss_size = HANDLER_STACK_SIZE};
    (void)sigaltstack(&stack, NULL);

    /* The handler leaves by a switch of context, so the signal must not stay blocked. */
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        (void)sigaction(numbers[i], &action, NULL);

    /* CPU time, so that neither a loaded machine nor a debugger sets it off. */
    struct timeval period = {.tv_sec = WATCHDOG_SECONDS};
    (void)setitimer(ITIMER_VIRTUAL, &(struct itimerval){period, period}, NULL);
}
