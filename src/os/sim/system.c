/* The rest of the simulated system: faults, the heavy fence, CPUs, the environment and fork. */
#include "shadow.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#define MAX_VARIABLES 8
#define MAX_FORK_HOOKS 8

static struct {
    unsigned kinds, nth, calls;
    bool lasting, held;
} fault;

static bool has_fence;
static unsigned fences_until_refusal = UINT_MAX;

static struct { const char *name, *value; } variables[MAX_VARIABLES];

static void (*fork_hooks[MAX_FORK_HOOKS])(void);

void sim_system_begin(void) {
    sim_machine *machine = &sim.plan.machine;
    if (machine->cpus == 0)
        machine->cpus = sim_below(16) ? SIM_ONE_OF(1, 2, 2, 2, 3, 3, 4, 4) : 5 + sim_below(60);
    sim.counts.cpus = machine->cpus;
    if (machine->fence == SIM_FENCE_BY_SEED)
        machine->fence = SIM_ONE_OF(SIM_FENCE_PRESENT, SIM_FENCE_PRESENT, SIM_FENCE_ABSENT,
                                    SIM_FENCE_REFUSES_LATER);
    has_fence = machine->fence != SIM_FENCE_ABSENT;
    if (machine->fence == SIM_FENCE_REFUSES_LATER)
        fences_until_refusal = SIM_ONE_OF(0, 0, 1, 2, 5);
    sim_inject(SIM_ANY_CALL, sim.plan.fault_at, sim.plan.fault_lasts);
}

sim_counts sim_count(void) {
    return sim.counts;
}

/* ---- Faults ---- */

void sim_inject(unsigned kinds, unsigned nth, bool lasting) {
    fault.kinds = nth ? kinds : 0;
    fault.nth = nth;
    fault.calls = 0;
    fault.lasting = lasting;
}

void sim_hold_faults(bool held) {
    fault.held = held;
}

bool sim_call_fails(unsigned kind, sim_site site) {
    if (fault.held || !(fault.kinds & kind))
        return false;
    if (++fault.calls < fault.nth || (fault.calls > fault.nth && !fault.lasting))
        return false;
    sim.counts.faults++;
    sim_record("injected fault", NULL, site);
    return true;
}

/* ---- The heavy fence ---- */

bool weft_os_has_heavy_fence(void) {
    const char *setting = weft_os_getenv("WEFT_MEMBARRIER");
    return has_fence && !(setting && strcmp(setting, "0") == 0);
}

bool weft_os_heavy_fence(void) {
    sim_event *event = sim_step("heavy fence", NULL, SIM_CALLER);
    if (!weft_os_has_heavy_fence() || fences_until_refusal-- == 0 ||
        sim_call_fails(SIM_SYSTEM_CALL, SIM_CALLER)) {
        event->what = "refused fence";
        has_fence = false;
        return false;
    }
    sim.counts.heavy_fences++;
    sim_order_heavy_fence();
    return true;
}

/* ---- CPUs ---- */

struct weft_os_cpus {
    unsigned count;
};

weft_os_cpus *weft_os_cpus_create(void) {
    weft_os_cpus *cpus = weft_os_alloc(sizeof *cpus);
    if (cpus)
        cpus->count = sim.counts.cpus;
    return cpus;
}

void weft_os_cpus_destroy(weft_os_cpus *cpus) {
    weft_os_free(cpus, sizeof *cpus);
}

unsigned weft_os_cpus_count(const weft_os_cpus *cpus) {
    sim_touch_range(cpus, sizeof *cpus, SIM_READ, SIM_CALLER);
    return cpus->count;
}

/* ---- The process ---- */

int weft_os_at_fork(void (*hook)(void)) {
    for (int i = 0; i < MAX_FORK_HOOKS; i++) {
        if (!fork_hooks[i]) {
            if (sim_call_fails(SIM_SYSTEM_CALL, SIM_CALLER))
                break;
            fork_hooks[i] = hook;
        }
        if (fork_hooks[i] == hook)
            return 0;
    }
    return ENOMEM;
}

void sim_become_fork_child(void) {
    sim_step("fork", NULL, SIM_CALLER);
    sim_abandon_other_threads();
    sim_allow_leaks();
    for (int i = 0; i < MAX_FORK_HOOKS && fork_hooks[i]; i++)
        fork_hooks[i]();
}

void sim_allow_leaks(void) {
    sim.leaks_allowed = true;
}

void sim_setenv(const char *name, const char *value) {
    for (int i = 0; i < MAX_VARIABLES; i++) {
        if (!variables[i].name || strcmp(variables[i].name, name) == 0) {
            variables[i].name = name;
            variables[i].value = value;
            return;
        }
    }
    sim_fail(SIM_MISUSE, "the environment holds only %d variables", MAX_VARIABLES);
}

const char *weft_os_getenv(const char *name) {
    for (int i = 0; i < MAX_VARIABLES && variables[i].name; i++)
        if (strcmp(variables[i].name, name) == 0)
            return variables[i].value;
    return NULL;
}

void weft_os_describe_errno(int errno_value, char *text, size_t size) {
    (void)snprintf(text, size, "errno %d", errno_value);
}

_Noreturn void weft_os_abort(const char *message) {
    sim_add_clue("aborted", sim.self->id, SIM_CALLER);
    sim_fail(SIM_CRASH, "%s", message);
}
