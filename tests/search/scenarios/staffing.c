/* Who may run: seats in a call, and workers as they are woken, added, refused and retired. */
#include "kit.h"

static weft_pool *pool;
static sim_latch ran;

/* ---- Seats ---- */

static int await_theft(void *stolen) {
    sim_latch_wait(stolen, 1);
    return 0;
}

static int outlast_the_joiner(void *stolen) {
    sim_latch_signal(stolen);
    sim_sleep(WEFT_MS(0.1));
    return 0;
}

static int seated;

static int sit_for_a_while(void *both) {
    SIM_CHECK(sim_tally(&seated, 1) <= 2);
    meet(both);
    sim_sleep(WEFT_MS(0.1));
    sim_tally(&seated, -1);
    return 0;
}

static int sit_twice(void *both) {
    return weft_both(sit_for_a_while, both, sit_for_a_while, both);
}

static int block_then_fill_the_seats(void *arg) {
    (void)arg;
    sim_latch stolen = {0};
    meeting both = {.party = 2};
    OK(weft_both(await_theft, &stolen, outlast_the_joiner, &stolen));
    return weft_both(sit_twice, &both, sit_for_a_while, &both);
}

SCENARIO(seat_comes_back_to_a_blocked_joiner, .cost = 4) {
    pool = NEW_POOL(.max_workers = 2);
    OK(weft_run(pool, block_then_fill_the_seats, NULL));
    OK(weft_pool_destroy(pool));
}

/* ---- Waking ---- */

static void submit_signal(void *arg) {
    (void)arg;
    OK(weft_submit(pool, signal_latch, &ran));
}

static void submit_with_a_suspension(void *arg) {
    (void)weft_pool_workers(pool); /* registers the thread, which takes a lock */
    sim_suspend_after(sim_self(), sim_random(20));
    submit_signal(arg);
    sim_resume(sim_self());
}

/* The worker that it goes on to call may have been started since it looked at the pool. */
SCENARIO(suspended_waker_finds_a_new_worker, .cost = 2) {
    gate busy = {0};
    meeting all = {.party = 3};
    pool = NEW_POOL(.min_workers = 1, .max_workers = 2);
    sim_settle();
    sim_thread *waker = sim_spawn(submit_with_a_suspension, NULL);
    sim_settle();
    OK(weft_submit(pool, meet, &all));
    OK(weft_submit(pool, meet, &all));
    meet(&all);
    sim_sleep(WEFT_MS(2));
    occupy_workers(pool, &busy, 1);
    sim_resume(waker);
    sim_join(waker);
    sim_latch_wait(&ran, 1);
    open_gate(&busy);
    OK(weft_pool_destroy(pool));
}

/* ---- Retiring ---- */

SCENARIO(submit_against_a_spare_workers_retirement) {
    gate busy = {0};
    pool = NEW_POOL(.max_workers = 2, .idle_timeout = 1 + sim_random(2000));
    occupy_workers(pool, &busy, 1);
    for (unsigned round = 1; round <= 3; round++) {
        submit_signal(NULL);
        sim_latch_wait(&ran, round);
        dawdle();
    }
    open_gate(&busy);
    OK(weft_pool_destroy(pool));
}

SCENARIO(lower_minimum_lets_sleepers_retire, .cost = 16, .machine.punctual = true) {
    pool = NEW_POOL(.min_workers = 2, .max_workers = 2, .idle_timeout = WEFT_MS(1));
    sim_sleep(WEFT_MS(2));
    OK(weft_pool_resize(pool, 1, 2));
    sim_sleep(WEFT_MS(30));
    SIM_CHECK_EQ(weft_pool_workers(pool), 1);
    OK(weft_pool_destroy(pool));
}

/* ---- A shortage that was reported before a joiner slept, and so is not signalled again ---- */

enum { OCCUPIED = 1, STOLEN, REFUSED, BACKLOG_TAKEN };
static int stage;

static int work_until_refused(void *arg) {
    (void)arg;
    sim_tally(&stage, 1);
    await_tally(&stage, REFUSED);
    return 0;
}

static int be_the_backlog(void *at) {
    sim_tally(&stage, 1);
    return wait_at_gate(at);
}

static int await_empty_queue(void *arg) {
    (void)arg;
    await_tally(&stage, BACKLOG_TAKEN);
    return 0;
}

static int fork_once_the_joiner_sleeps(void *arg) {
    (void)arg;
    meeting both = {.party = 2};
    sim_tally(&stage, 1);
    await_tally(&stage, BACKLOG_TAKEN);
    sim_sleep(WEFT_MS(1));
    return weft_both(meet, &both, meet, &both);
}

static int join_during_a_shortage(void *arg) {
    OK(weft_both(await_empty_queue, arg, fork_once_the_joiner_sleeps, arg));
    return signal_latch(&ran);
}

SCENARIO(joiner_sees_an_earlier_shortage, .cost = 4) {
    gate busy = {0};
    pool = NEW_POOL(.min_workers = 3, .max_workers = 4);
    sim_limit_idle(WEFT_MS(50));
    sim_settle();
    sim_inject(SIM_THREAD_START, 1, true);
    OK(weft_submit(pool, work_until_refused, NULL));
    await_tally(&stage, OCCUPIED);
    OK(weft_submit(pool, join_during_a_shortage, NULL));
    await_tally(&stage, STOLEN);
    OK(weft_submit(pool, be_the_backlog, &busy));
    sim_tally(&stage, 1);
    sim_latch_wait(&ran, 1);
    open_gate(&busy);
    OK(weft_pool_destroy(pool));
}

/* At the cap, the thread that is on its way out has to turn back. */
SCENARIO(submit_against_a_leaver_at_the_cap) {
    pool = NEW_POOL(.max_workers = 1, .max_threads = 1, .idle_timeout = 1 + sim_random(2000));
    for (unsigned round = 1; round <= 3; round++) {
        submit_signal(NULL);
        SIM_CHECK(weft_pool_workers(pool) <= 1);
        sim_latch_wait(&ran, round);
        dawdle();
    }
    OK(weft_pool_destroy(pool));
}

/* ---- Refusals ---- */

static void wait_for_target(void *arg) {
    OK(wait_on(*(target *)arg));
}

/* The only worker is blocked until a second one runs, and the first attempt to start that fails. */
SCENARIO(waiter_retries_a_refused_start) {
    gate blocked = {0};
    target to = pool_or_new_group(NEW_POOL(.min_workers = 1, .max_workers = 2));
    sim_limit_idle(WEFT_MS(50));
    sim_settle();
    OK(submit_to(to, wait_at_gate, &blocked));
    sim_latch_wait(&blocked.arrived, 1);
    sim_thread *waiter = sim_spawn(wait_for_target, &to);
    if (sim_random(4) == 0)
        sim_settle();
    sim_inject(SIM_THREAD_START, 1, false);
    OK(submit_to(to, signal_latch, &blocked.opened));
    sim_join(waiter);
    OK(destroy_target(to));
}
