/* Steps, blocking and virtual time. */
#include "shadow.h"

/* A later deadline is as good as none, and a jump to it could overflow the clock. */
#define END_OF_TIME (WEFT_FOREVER / 2)

static weft_instant next_deadline = WEFT_FOREVER;
static weft_duration idle_budget = WEFT_FOREVER;
static weft_duration step_cost, yield_cost;
static unsigned timer_slack;
static unsigned spurious_one_in, preempt_one_in; /* 0 is never */

void sim_schedule_begin(void) {
    const sim_machine *machine = &sim.plan.machine;
    sim.began = sim.now = WEFT_MS(1000) + sim_below(1000000000);
    step_cost = SIM_ONE_OF(5, 20, 50);
    yield_cost =
        machine->punctual ? SIM_ONE_OF(1000, 2000, 4000) : SIM_ONE_OF(500, 2000, 8000, 32000);
    timer_slack = SIM_ONE_OF(1, 2000, 50000);
    spurious_one_in = machine->no_spurious ? 0 : SIM_ONE_OF(0, 0, 0, 0, 32, 256);
    preempt_one_in = machine->punctual ? 0 : SIM_ONE_OF(0, 0, 0, 0, 128, 1024);
}

sim_event *sim_record(const char *what, const void *address, sim_site site) {
    sim_event *event = &sim.trace[sim.event_count++ % SIM_TRACE_LENGTH];
    *event = (sim_event){.what = what,
                         .address = address,
                         .time = sim.now,
                         .site = site,
                         .thread = (uint16_t)sim.self->id,
                         .order = -1};
    return event;
}

/* ---- Waking ---- */

static void find_next_deadline(void) {
    next_deadline = WEFT_FOREVER;
    for (unsigned id = 0; id < sim.thread_count; id++)
        if (sim.threads[id].deadline < next_deadline)
            next_deadline = sim.threads[id].deadline;
}

void sim_unblock(sim_thread *thread) {
    bool was_next = thread->deadline == next_deadline && next_deadline != WEFT_FOREVER;
    thread->state = SIM_RUNNABLE;
    thread->deadline = WEFT_FOREVER;
    sim.runnable[sim.runnable_count++] = thread;
    sim_strategy_admit(thread);
    if (was_next)
        find_next_deadline();
}

void sim_unblock_all(sim_thread_state state, const void *on) {
    for (unsigned id = 0; id < sim.thread_count; id++)
        if (sim.threads[id].state == state && sim.threads[id].blocked_on == on)
            sim_unblock(&sim.threads[id]);
}

/* One of the threads in that state, at random; `on` may be NULL for any. */
static sim_thread *any_thread(sim_thread_state state, const void *on) {
    sim_thread *chosen = NULL;
    unsigned seen = 0;
    for (sim_thread *at = sim.threads; at < sim.threads + sim.thread_count; at++)
        if (at->state == state && (!on || at->blocked_on == on) && sim_below(++seen) == 0)
            chosen = at;
    return chosen;
}

static void unblock_noting(sim_thread *thread, const char *why) {
    sim_record(why, thread->blocked_on, thread->site)->thread = (uint16_t)thread->id;
    sim_unblock(thread);
}

static void fire_deadlines(void) {
    for (sim_thread *at = sim.threads; at < sim.threads + sim.thread_count; at++) {
        if (at->deadline <= sim.now) {
            sim.counts.timer_wakeups += at->state == SIM_PARKED;
            unblock_noting(at, "deadline");
        }
    }
}

/* ---- Choosing who runs ---- */

static void switch_to(sim_thread *next) {
    sim_thread *self = sim.self;
    if (next != self) {
        sim.self = next;
        sim_context_switch(&self->context, next->context);
    }
}

static void when_all_are_blocked(void) {
    sim_thread *settling = any_thread(SIM_SETTLING, NULL);
    if (settling) {
        sim.seen_until = sim.now;
        sim_unblock(settling);
        return;
    }
    if (next_deadline == WEFT_FOREVER) {
        if (sim.threads[0].state != SIM_ENDED && sim.threads[0].state != SIM_VANISHED)
            sim_fail(SIM_DEADLOCK, "every thread is blocked, with no deadline");
        sim_finish();
    }
    weft_duration jump = next_deadline > sim.now ? next_deadline - sim.now : 0;
    if (idle_budget != WEFT_FOREVER && !any_thread(SIM_SLEEPING, NULL)) {
        if (jump > idle_budget)
            sim_fail(SIM_LOST_WAKEUP, "every thread is blocked until a timeout in %.3f ms",
                     (double)jump / 1e6);
        idle_budget -= jump;
    }
    sim.now += jump + sim_below(timer_slack); /* lets close deadlines fire together */
    fire_deadlines();
}

void sim_block(sim_thread_state state, const void *on, weft_instant deadline) {
    sim_thread *self = sim.self;
    unsigned index = 0;
    while (sim.runnable[index] != self)
        index++;
    sim.runnable[index] = sim.runnable[--sim.runnable_count];
    self->state = state;
    self->blocked_on = on;
    self->deadline = deadline < END_OF_TIME ? deadline : WEFT_FOREVER;
    if (self->deadline < next_deadline)
        next_deadline = self->deadline;
    while (sim.runnable_count == 0)
        when_all_are_blocked();
    switch_to(sim_strategy_pick());
}

void sim_abandon_other_threads(void) {
    for (sim_thread *at = sim.threads; at < sim.threads + sim.thread_count; at++) {
        if (at != sim.self && at->state != SIM_ENDED) {
            at->state = SIM_VANISHED;
            at->deadline = WEFT_FOREVER;
        }
        sim_acquire(&at->clock);
    }
    sim.runnable[0] = sim.self;
    sim.runnable_count = 1;
    sim.counts.threads = sim.self->of_library;
    next_deadline = WEFT_FOREVER;
}

/* These happen only as a thread takes a step, so they are never a way out of a deadlock. */
static void disturb(void) {
    if (spurious_one_in && sim_below(spurious_one_in) == 0) {
        sim_thread *parked = any_thread(SIM_PARKED, NULL);
        if (parked)
            unblock_noting(parked, "spurious wake");
    }
    /* As if every runnable thread had lost its CPU until then. */
    if (preempt_one_in && sim_below(preempt_one_in) == 0 && next_deadline != WEFT_FOREVER &&
        next_deadline > sim.now && next_deadline - sim.now <= idle_budget)
        sim.now = next_deadline;
}

static void take_step(sim_site site, bool yields) {
    sim_thread *self = sim.self;
    self->site = site;
    if (++sim.steps > sim.plan.machine.max_steps)
        sim_fail(SIM_LIVELOCK, "no end after %llu steps", (unsigned long long)sim.steps - 1);
    if (++self->steps == self->suspend_at) {
        sim_record("suspend", NULL, site);
        sim_unblock_all(SIM_AWAITING_SUSPENSION, self);
        sim_block(SIM_SUSPENDED, NULL, WEFT_FOREVER);
    }
    disturb();
    sim.now += yields ? yield_cost : 0;
    if (sim.now >= next_deadline)
        fire_deadlines();
    switch_to(sim_strategy_at_step(yields));
    sim.now += step_cost;
}

sim_event *sim_step(const char *what, const void *address, sim_site site) {
    take_step(site, false);
    return sim_record(what, address, site);
}

/* ---- The OS seam ---- */

weft_instant weft_os_now(void) {
    return sim.now += step_cost;
}

static void yield(sim_site site) {
    static const char what[] = "yield";
    take_step(site, true);
    /* A run of these is one line, or spinning would crowd all else out of the report. */
    sim_event *last = &sim.trace[(sim.event_count - 1) % SIM_TRACE_LENGTH];
    if (sim.event_count == 0 || last->what != what || last->thread != sim.self->id)
        sim_record(what, NULL, site);
}

void weft_os_relax(void) {
    yield(SIM_CALLER);
}

void weft_os_park(weft_atomic_u32 *word, uint32_t expected, weft_instant deadline) {
    sim_event *event = sim_step("park", word, SIM_CALLER);
    sim_touch((uintptr_t)word, sizeof *word, SIM_READ | SIM_ATOMIC, SIM_CALLER);
    event->has_value = true;
    event->value = word->value;
    if (word->value != expected || deadline <= sim.now || (spurious_one_in && sim_below(16) == 0))
        event->what = "no park";
    else
        sim_block(SIM_PARKED, word, deadline);
}

void weft_os_wake_one(weft_atomic_u32 *word) {
    sim_step("wake one", word, SIM_CALLER);
    sim_thread *parked = any_thread(SIM_PARKED, word);
    if (parked)
        sim_unblock(parked);
}

void weft_os_wake_all(weft_atomic_u32 *word) {
    sim_step("wake all", word, SIM_CALLER);
    sim_unblock_all(SIM_PARKED, word);
}

/* ---- Time, for scenarios ---- */

weft_instant sim_now(void) {
    return sim.now;
}

void sim_sleep(weft_duration duration) {
    sim_step("sleep", NULL, SIM_CALLER);
    sim_block(SIM_SLEEPING, NULL, duration < END_OF_TIME ? sim.now + duration : WEFT_FOREVER);
}

void sim_limit_idle(weft_duration budget) {
    idle_budget = budget;
}
