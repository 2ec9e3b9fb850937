/* Sleeping, waking, time and the ends of threads. */
#include "pair.h"

static weft_atomic_u32 ready, asleep;

/* ---- A sleep protocol, with and without its second look ---- */

THREAD(producer) {
    weft_store(&ready, 1, SEQ_CST);
    if (weft_exchange(&asleep, 0, SEQ_CST))
        weft_os_wake_one(&asleep);
}

static void consume(bool looks_again, weft_duration timeout) {
    sim_thread *thread = sim_spawn(producer, NULL);
    while (!weft_load(&ready, SEQ_CST)) {
        weft_store(&asleep, 1, SEQ_CST);
        if (!looks_again || !weft_load(&ready, SEQ_CST))
            weft_os_park(&asleep, 1, timeout ? weft_os_now() + timeout : WEFT_FOREVER);
    }
    sim_join(thread);
}

SCENARIO(wakeup) {
    sim_limit_idle(0);
    consume(true, WEFT_MS(500));
}

SCENARIO(lost_wakeup, .expect = SIM_DEADLOCK) {
    consume(false, 0);
}

SCENARIO(lost_wakeup_behind_a_timeout, .expect = SIM_LOST_WAKEUP) {
    sim_limit_idle(WEFT_MS(2));
    consume(false, WEFT_MS(500));
}

SCENARIO(livelock, .expect = SIM_LIVELOCK, .machine.max_steps = 5000) {
    await_value(&ready, 1);
}

SCENARIO(a_busy_thread_starves_nobody) {
    sim_thread *thread = sim_spawn(producer, NULL);
    while (!weft_load(&ready, RELAXED))
        continue;
    sim_join(thread);
}

/* ---- Time ---- */

THREAD(nap) {
    weft_os_park(&asleep, 0, weft_os_now() + WEFT_MS(500));
}

SCENARIO(time_jumps, .machine = {.punctual = true, .no_spurious = true}) {
    weft_instant began = sim_now();
    sim_thread *thread = sim_spawn(nap, NULL);
    sim_settle();
    SIM_CHECK(sim_now() - began < WEFT_MS(1));
    sim_sleep(WEFT_MS(600));
    SIM_CHECK(sim_now() - began >= WEFT_MS(600));
    SIM_CHECK_EQ(sim_count().timer_wakeups, 1);
    sim_join(thread);
}

static void outrun_a_deadline(void) {
    sim_thread *thread = sim_spawn(nap, NULL);
    for (int i = 0; i < 50; i++)
        weft_os_relax();
    SIM_CHECK_EQ(sim_count().timer_wakeups, 0);
    sim_join(thread);
}

SCENARIO(punctual_time, .machine.punctual = true) {
    outrun_a_deadline();
}

SCENARIO(preempted_past_a_deadline, .expect = SIM_FAILED_CHECK) {
    outrun_a_deadline();
}

SCENARIO(spurious_wakeup, .expect = SIM_FAILED_CHECK) {
    nap(NULL);
    SIM_CHECK_EQ(sim_count().timer_wakeups, 1);
}

/* ---- Threads ---- */

THREAD(count_to_five) {
    for (int i = 0; i < 5; i++)
        weft_fetch_add(&ready, 1, SEQ_CST);
}

SCENARIO(suspension) {
    unsigned steps = sim_random(8);
    sim_thread *thread = sim_spawn(count_to_five, NULL);
    sim_suspend_after(thread, steps);
    SIM_CHECK_EQ(sim_await_suspension(thread), steps <= 5);
    SIM_CHECK_EQ(weft_load(&ready, SEQ_CST), steps < 5 ? steps : 5);
    sim_resume(thread);
    sim_join(thread);
}

SCENARIO(many_threads, .cost = 100) {
    sim_thread *threads[400];
    for (int i = 0; i < 400; i++)
        threads[i] = sim_spawn(count_to_five, NULL);
    for (int i = 0; i < 400; i++)
        sim_join(threads[i]);
    SIM_CHECK_EQ(weft_load(&ready, RELAXED), 2000);
}

THREAD(detach_self) {
    weft_os_thread_detach(sim_self());
    while (arg)
        weft_os_park(&asleep, 0, WEFT_FOREVER);
}

static void start(void (*main)(void *), void *arg) {
    weft_os_thread *thread = NULL;
    SIM_CHECK_EQ(weft_os_thread_start(&thread, &(weft_os_thread_config){.main = main, .arg = arg}),
                 0);
}

SCENARIO(detached_thread) {
    start(detach_self, NULL);
}

SCENARIO(detached_thread_never_ends, .expect = SIM_THREAD_LEAK) {
    start(detach_self, &asleep);
}

SCENARIO(thread_never_joined, .expect = SIM_THREAD_LEAK) {
    start(nap, NULL);
}
