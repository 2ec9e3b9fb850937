/* The life of a simulated thread, and the ways in which a scenario waits for one. */
#include "shadow.h"

#include <errno.h>
#include <string.h>

/* The name and the CPUs must last until the thread has begun and its start has returned. */
static void use_lent(const sim_thread *thread, sim_site site) {
    sim_touch_range(thread->lent.name, 1, SIM_READ, site);
    sim_touch_range(thread->lent.cpus, 1, SIM_READ, site);
}

static void thread_main(void) {
    sim_thread *self = sim.self;
    use_lent(self, self->site);
    self->main(self->arg);
    while (self->exit_hook) {
        void (*hook)(void) = self->exit_hook;
        self->exit_hook = NULL;
        hook();
    }
    sim_step("end", NULL, self->site);
    if (sim.leaks_allowed && self->id == 0)
        sim_finish();
    sim_stack_close();
    sim.counts.threads -= self->of_library;
    sim_unblock_all(SIM_JOINING, self);
    sim_unblock_all(SIM_AWAITING_SUSPENSION, self);
    sim_block(SIM_ENDED, NULL, WEFT_FOREVER);
}

sim_thread *sim_thread_create(void (*main)(void *arg), void *arg, const char *name) {
    if (sim.thread_count == SIM_MAX_THREADS)
        sim_fail(SIM_MISUSE, "a schedule can start only %d threads", SIM_MAX_THREADS);
    sim_thread *thread = &sim.threads[sim.thread_count];
    *thread =
        (sim_thread){.id = sim.thread_count++, .main = main, .arg = arg, .deadline = WEFT_FOREVER};
    strncpy(thread->name, name, sizeof thread->name - 1);
    sim_vector_set(&thread->clock, sim_slot(thread), 1);
    if (sim.self)
        sim_release(&thread->clock);
    sim_stack_open(thread);
    thread->context = sim_context_make(thread->locals, thread_main);
    sim_unblock(thread);
    return thread;
}

static void reap(sim_thread *thread) {
    if (thread->reaped)
        sim_fail(SIM_MISUSE, "T%u was joined or detached twice", thread->id);
    thread->reaped = true;
}

static void join(sim_thread *thread, sim_site site) {
    sim_event *event = sim_step("join", NULL, site);
    event->has_value = true;
    event->value = thread->id;
    reap(thread);
    if (thread->state != SIM_ENDED)
        sim_block(SIM_JOINING, thread, WEFT_FOREVER);
    sim_acquire(&thread->clock);
}

void sim_check_threads_ended(void) {
    for (const sim_thread *at = sim.threads + 1; at < sim.threads + sim.thread_count; at++) {
        if (at->state != SIM_ENDED)
            sim_fail(SIM_THREAD_LEAK, "T%u never ends", at->id);
        if (!at->reaped)
            sim_fail(SIM_THREAD_LEAK, "T%u was neither joined nor detached", at->id);
    }
}

/* ---- The OS seam ---- */

int weft_os_thread_start(weft_os_thread **thread, const weft_os_thread_config *config) {
    sim_site site = SIM_CALLER;
    sim_step("start thread", NULL, site);
    if (sim_call_fails(SIM_THREAD_START, site))
        return EAGAIN;
    sim_thread *started =
        sim_thread_create(config->main, config->arg, config->name ? config->name : "");
    started->of_library = true;
    started->lent = *config;
    started->site = site;
    if (config->stack_size && config->stack_size < started->stack_size)
        started->stack_size = config->stack_size;
    sim.counts.threads_started++;
    if (++sim.counts.threads > sim.counts.peak_threads)
        sim.counts.peak_threads = sim.counts.threads;

    /* The thread may run before its handle is stored. */
    sim_step("started", NULL, site);
    use_lent(started, site);
    sim_touch_range((void *)thread, sizeof(sim_thread *), SIM_WRITE, site);
    *thread = started;
    return 0;
}

void weft_os_thread_join(weft_os_thread *thread) {
    join(thread, SIM_CALLER);
}

bool weft_os_thread_try_join(weft_os_thread *thread) {
    bool ended = thread->state == SIM_ENDED;
    if (ended)
        join(thread, SIM_CALLER);
    return ended;
}

void weft_os_thread_detach(weft_os_thread *thread) {
    sim_step("detach", NULL, SIM_CALLER);
    if (thread != sim.self)
        sim_fail(SIM_MISUSE, "a thread can detach only itself");
    reap(thread);
}

int weft_os_at_thread_exit(void (*hook)(void)) {
    if (sim_call_fails(SIM_SYSTEM_CALL, SIM_CALLER))
        return ENOMEM;
    sim.self->exit_hook = hook;
    return 0;
}

weft_os_fp_mode weft_os_fp_get(void) {
    return sim.self->fp_mode;
}

void weft_os_fp_set(weft_os_fp_mode mode) {
    sim.self->fp_mode = mode;
}

/* ---- For scenarios ---- */

sim_thread *sim_spawn(void (*main)(void *arg), void *arg) {
    sim_thread *thread = sim_thread_create(main, arg, "scenario");
    sim_record("spawn", NULL, SIM_CALLER);
    return thread;
}

void sim_join(sim_thread *thread) {
    join(thread, SIM_CALLER);
}

sim_thread *sim_self(void) {
    return sim.self;
}

void sim_latch_signal(sim_latch *latch) {
    sim_step("signal latch", latch, SIM_CALLER);
    sim_touch_range(latch, 1, SIM_WRITE | SIM_ATOMIC, SIM_CALLER);
    if (!latch->released)
        latch->released = sim_scratch(sizeof *latch->released);
    sim_release(latch->released);
    latch->signals++;
    sim_unblock_all(SIM_AT_LATCH, latch);
}

void sim_latch_wait(sim_latch *latch, unsigned count) {
    sim_step("await latch", latch, SIM_CALLER);
    while (latch->signals < count)
        sim_block(SIM_AT_LATCH, latch, WEFT_FOREVER);
    if (latch->released)
        sim_acquire(latch->released);
}

void sim_settle(void) {
    sim_step("settle", NULL, SIM_CALLER);
    sim_block(SIM_SETTLING, NULL, WEFT_FOREVER);
}

void sim_suspend_after(sim_thread *thread, unsigned steps) {
    thread->suspend_at = thread->steps + steps + 1;
}

bool sim_await_suspension(sim_thread *thread) {
    sim_step("await suspension", NULL, SIM_CALLER);
    while (thread->suspend_at > thread->steps && thread->state != SIM_ENDED)
        sim_block(SIM_AWAITING_SUSPENSION, thread, WEFT_FOREVER);
    return thread->state == SIM_SUSPENDED;
}

void sim_resume(sim_thread *thread) {
    thread->suspend_at = 0;
    sim_unblock_all(SIM_AWAITING_SUSPENSION, thread);
    if (thread->state == SIM_SUSPENDED)
        sim_unblock(thread);
}
