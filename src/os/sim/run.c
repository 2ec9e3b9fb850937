/* The beginning and the end of a schedule. */
#define _DEFAULT_SOURCE
#include "shadow.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define SCRATCH_SIZE ((size_t)1 << 30)
#define DEFAULT_MAX_STEPS 1000000

struct sim_state sim;

static char *first_globals;
static char *scratch;
static size_t scratch_used;
static void *runner_context;

/* Apart from the scheduler's, so that a scenario makes the same choices all through a sweep. */
static uint64_t scenario_random;

void *sim_map(uintptr_t hint, size_t size) {
    void *memory = mmap((void *)hint, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) {
        perror("the simulator cannot reserve its address space");
        exit(2);
    }
    /* It is used sparsely, so huge pages would be cleared for nothing. */
    (void)madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

void *sim_scratch(size_t size) {
    size = (size + 15) / 16 * 16;
    if (size > SCRATCH_SIZE - scratch_used)
        sim_fail(SIM_MISUSE, "the schedule is too large for the simulator");
    scratch_used += size;
    return memset(scratch + scratch_used - size, 0, size);
}

static size_t globals_size(void) {
    return (uintptr_t)sim_globals_end - (uintptr_t)sim_globals;
}

void sim_start_up(void) {
    sim.threads = sim_map(0, SIM_MAX_THREADS * sizeof *sim.threads);
    sim.runnable = sim_map(0, SIM_MAX_THREADS * sizeof(sim_thread *));
    sim.trace = sim_map(0, SIM_TRACE_LENGTH * sizeof *sim.trace);
    scratch = sim_map(0, SCRATCH_SIZE);
    sim_shadow_start_up();
    sim_heap_start_up();
    sim_stacks_start_up();
    sim_catch_signals();
    first_globals = sim_map(0, globals_size());
    memcpy(first_globals, sim_globals, globals_size());
}

static void reset(void) {
    uint32_t generation = sim.generation;
    sim_heap_clear();
    memcpy(sim_globals, first_globals, globals_size());
    __asm__ volatile("" ::: "memory"); /* the compiler cannot tell that every global changed */
    sim.generation = generation + 1;
}

static void run_scenario(void *arg) {
    (void)arg;
    sim.plan.main();
}

sim_outcome sim_run(const sim_plan *plan) {
    reset();
    sim.plan = *plan;
    if (sim.plan.machine.max_steps == 0)
        sim.plan.machine.max_steps = DEFAULT_MAX_STEPS;
    sim.random = sim_mix(plan->seed);
    scenario_random = sim_mix(~plan->seed);
    sim_system_begin();
    sim_schedule_begin();
    sim_strategy_begin();
    sim_atomics_begin();
    sim_heap_begin();
    sim.self = sim_thread_create(run_scenario, NULL, "main");
    sim_context_switch(&runner_context, sim.self->context);
    return (sim_outcome){sim.verdict, sim.steps, sim.counts.faults > 0};
}

static _Noreturn void leave(sim_verdict verdict) {
    sim.verdict = verdict;
    sim.culprit = sim.self;
    sim.self = NULL;
    sim_context_switch(&sim.culprit->context, runner_context);
    abort();
}

_Noreturn void sim_finish(void) {
    if (!sim.leaks_allowed) {
        sim_check_threads_ended();
        sim_check_heap_freed();
        if (sim.counts.beacons != 0)
            sim_fail(SIM_MEMORY_LEAK, "a beacon was never destroyed");
    }
    leave(SIM_PASSED);
}

void sim_add_clue(const char *what, unsigned thread, sim_site site) {
    if (sim.clue_count < sizeof sim.clues / sizeof *sim.clues)
        sim.clues[sim.clue_count++] = (sim_clue){what, thread, site};
}

_Noreturn void sim_fail(sim_verdict verdict, const char *format, ...) {
    va_list args;
    va_start(args, format);
    (void)vsnprintf(sim.message, sizeof sim.message, format, args);
    va_end(args);
    leave(verdict);
}

/* ---- For scenarios ---- */

_Noreturn void sim_check_failed(const char *format, ...) {
    va_list args;
    va_start(args, format);
    (void)vsnprintf(sim.message, sizeof sim.message, format, args);
    va_end(args);
    sim_add_clue("checked", sim.self->id, SIM_CALLER);
    leave(SIM_FAILED_CHECK);
}

void sim_check_equal(int64_t left, int64_t right, const char *text) {
    if (left != right) {
        sim_add_clue("checked", sim.self->id, SIM_CALLER);
        sim_fail(SIM_FAILED_CHECK, "%s (%lld against %lld)", text, (long long)left,
                 (long long)right);
    }
}

unsigned sim_random(unsigned bound) {
    return sim_draw(&scenario_random, bound);
}

int sim_tally(int *counter, int amount) {
    return *counter += amount;
}

void sim_note(const char *text, uint64_t value) {
    sim_event *event = sim_record(text, NULL, SIM_CALLER);
    event->has_value = true;
    event->value = value;
}
