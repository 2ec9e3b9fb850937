/* Describes a schedule that has ended. */
#include "shadow.h"

#define SHOWN_THREADS 24
#define SHOWN_FRAMES 6

const char *sim_verdict_name(sim_verdict verdict) {
    static const char *const names[] = {
        [SIM_PASSED] = "passed",
        [SIM_FAILED_CHECK] = "failed check",
        [SIM_DEADLOCK] = "deadlock",
        [SIM_LIVELOCK] = "livelock",
        [SIM_LOST_WAKEUP] = "lost wake-up",
        [SIM_RACE] = "data race",
        [SIM_DEAD_MEMORY] = "use of dead memory",
        [SIM_OUT_OF_BOUNDS] = "out of bounds",
        [SIM_BAD_FREE] = "bad free",
        [SIM_MEMORY_LEAK] = "memory leak",
        [SIM_THREAD_LEAK] = "thread leak",
        [SIM_CRASH] = "crash",
        [SIM_MISUSE] = "misuse",
    };
    return names[verdict];
}

static double microseconds(weft_instant instant) {
    return (double)(instant - sim.began) / 1e3;
}

static void print_address(FILE *out, const void *pointer) {
    uintptr_t address = (uintptr_t)pointer;
    uintptr_t offset = address - (uintptr_t)sim_arena;
    fputc(' ', out);
    if (offset < SIM_HEAP_SIZE) {
        sim_heap_describe(out, address);
    } else if (offset < SIM_ARENA_SIZE) {
        const sim_thread *owner = sim_stack_owner(address);
        intptr_t distance = (intptr_t)(address - (uintptr_t)owner->locals);
        fprintf(out, "T%u.%s%+ld", owner->id, distance < 0 ? "stack" : "local", (long)distance);
    } else {
        fprintf(out, "%p", pointer);
    }
}

static void print_thread(FILE *out, const sim_thread *thread, bool with_frames) {
    static const char *const states[] = {
        [SIM_RUNNABLE] = "runnable",
        [SIM_PARKED] = "parked on",
        [SIM_SLEEPING] = "sleeping",
        [SIM_JOINING] = "joining",
        [SIM_AT_LATCH] = "waiting for the latch",
        [SIM_SETTLING] = "waiting for the others to block",
        [SIM_SUSPENDED] = "suspended",
        [SIM_AWAITING_SUSPENSION] = "waiting for the suspension of",
        [SIM_VANISHED] = "lost in a fork",
        [SIM_ENDED] = "ended",
    };
    sim_thread_state state = thread->state;
    bool running = thread == sim.culprit && state == SIM_RUNNABLE;
    fprintf(out, "  T%u (%s) %s", thread->id, thread->name, running ? "running" : states[state]);
    if (state == SIM_PARKED || state == SIM_AT_LATCH)
        print_address(out, thread->blocked_on);
    if (state == SIM_JOINING || state == SIM_AWAITING_SUSPENSION)
        fprintf(out, " T%u", ((const sim_thread *)thread->blocked_on)->id);
    if (thread->deadline != WEFT_FOREVER)
        fprintf(out, " until %.3f", microseconds(thread->deadline));
    fputc('\n', out);
    if (thread->depth == 0 || !with_frames)
        return;
    if (!running || sim.clue_count == 0) {
        fputs("      at ", out);
        sim_print_site(out, thread->site);
    }
    for (unsigned i = thread->depth - 1; i > 0 && thread->depth - i <= SHOWN_FRAMES; i--) {
        fputs("    from ", out);
        sim_print_site(out, thread->frames[i].caller);
    }
}

static void print_threads(FILE *out) {
    unsigned ended = 0;
    unsigned live = 0;
    fputs("threads:\n", out);
    for (const sim_thread *at = sim.threads; at < sim.threads + sim.thread_count; at++) {
        if (at->state == SIM_ENDED && sim.thread_count > SHOWN_THREADS)
            ended++;
        else
            print_thread(out, at, ++live <= SHOWN_THREADS || at == sim.culprit);
    }
    if (ended)
        fprintf(out, "  and %u that have ended\n", ended);
}

static void print_event(FILE *out, const sim_event *event) {
    static const char *const orders[] = {
        [__ATOMIC_RELAXED] = "relaxed", [__ATOMIC_ACQUIRE] = "acquire",
        [__ATOMIC_RELEASE] = "release", [__ATOMIC_ACQ_REL] = "acq_rel",
        [__ATOMIC_SEQ_CST] = "seq_cst",
    };
    fprintf(out, "  %10.3f T%u %s", microseconds(event->time), event->thread, event->what);
    if (event->order >= 0)
        fprintf(out, " %s", orders[event->order]);
    if (event->address)
        print_address(out, event->address);
    if (event->has_value)
        fprintf(out, " = %#llx%s", (unsigned long long)event->value, event->stale ? " STALE" : "");
    fputs("  ", out);
    sim_print_site(out, event->site);
}

static uint64_t first_of_last(uint64_t count) {
    if (count > SIM_TRACE_LENGTH)
        count = SIM_TRACE_LENGTH;
    return sim.event_count > count ? sim.event_count - count : 0;
}

void sim_report(FILE *out, unsigned last_steps) {
    static const char *const fences[] = {[SIM_FENCE_PRESENT] = "present",
                                         [SIM_FENCE_ABSENT] = "absent",
                                         [SIM_FENCE_REFUSES_LATER] = "refusing later"};
    fprintf(out, "%s%s%s\n", sim_verdict_name(sim.verdict), *sim.message ? ": " : "", sim.message);
    for (const sim_clue *clue = sim.clues; clue < sim.clues + sim.clue_count; clue++) {
        fprintf(out, "  %s by T%u at ", clue->what, clue->thread);
        sim_print_site(out, clue->site);
    }
    fprintf(out, "machine: %u CPUs, heavy fence %s, strategy %s, %llu steps\n", sim.counts.cpus,
            fences[sim.plan.machine.fence], sim_strategy_name(), (unsigned long long)sim.steps);
    print_threads(out);
    fputs("last steps (microseconds; a write shows the value that it left):\n", out);
    for (uint64_t i = first_of_last(last_steps); i < sim.event_count; i++)
        print_event(out, &sim.trace[i % SIM_TRACE_LENGTH]);
    sim_symbols_close();
}

uint64_t sim_digest(void) {
    uint64_t digest = sim.event_count;
    for (uint64_t i = first_of_last(SIM_TRACE_LENGTH); i < sim.event_count; i++) {
        const sim_event *event = &sim.trace[i % SIM_TRACE_LENGTH];
        const uint64_t parts[] = {event->thread, event->site, (uintptr_t)event->address,
                                  event->value, (uint64_t)event->time};
        for (size_t part = 0; part < sizeof parts / sizeof *parts; part++)
            digest = sim_mix(digest + parts[part]);
    }
    return digest;
}
