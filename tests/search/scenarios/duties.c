/* Workers that serve only some levels: the right one wakes, whatever changes. See levels.md. */
#include "kit.h"

#include "base/thread.h"
#include "sched/station.h"

#define URGENT WEFT_SERVES(WEFT_REALTIME)
#define THE_REST (WEFT_SERVES(WEFT_BATCH) | WEFT_SERVES(WEFT_BACKGROUND))

static weft_pool *pool;
static sim_latch ran;
static gate held;

/* Number 0 serves realtime, and number 1 the rest. */
static void split(void) {
    OK(weft_pool_assign_worker(pool, 0, URGENT));
    OK(weft_pool_assign_worker(pool, 1, THE_REST));
}

static weft_priority either_level(void) {
    return sim_random(2) ? WEFT_REALTIME : WEFT_BATCH;
}

static int check_role(void *latch) {
    SIM_CHECK_EQ(weft_self()->station->worker % 2, weft_task_priority() != WEFT_REALTIME);
    return signal_latch(latch);
}

static void finish(unsigned signals) {
    sim_latch_wait(&ran, signals);
    open_gate(&held);
    OK(weft_pool_destroy(pool));
}

static void submit_at(weft_priority level) {
    dawdle();
    OK(submit_somehow(pool, level, signal_latch, &ran));
}

static void submit_usual(void *unused) {
    (void)unused;
    submit_at(WEFT_BATCH);
}

/* ---- Waking ---- */

static void submit_two_checks(void *unused) {
    (void)unused;
    for (int i = 0; i < 2; i++) {
        OK(submit_somehow(pool, either_level(), check_role, &ran));
        dawdle();
    }
}

SCENARIO(duty_wakes_the_worker_that_serves, .cost = 2) {
    pool = NEW_POOL(.min_workers = sim_random(3), .max_workers = 2);
    split();
    race(submit_two_checks, NULL, submit_two_checks, NULL, 150);
    finish(4);
}

SCENARIO(duty_outlasts_its_worker, .cost = 2) {
    pool = NEW_POOL(.max_workers = 2, .idle_timeout = 1);
    split();
    for (unsigned round = 1; round <= 3; round++) {
        OK(submit_somehow(pool, either_level(), check_role, &ran));
        sim_latch_wait(&ran, round);
        dawdle();
    }
    finish(3);
}

SCENARIO(duty_is_not_held_up_by_a_suspended_waker) {
    sim_latch own = {0};
    pool = NEW_POOL(.min_workers = 2, .max_workers = 2);
    split();
    sim_settle();
    sim_thread *stalled = sim_spawn(submit_usual, NULL);
    sim_suspend_after(stalled, sim_random(150));
    sim_settle();
    OK(weft_submit_at(pool, WEFT_REALTIME, signal_latch, &own));
    sim_latch_wait(&own, 1);
    sim_resume(stalled);
    sim_join(stalled);
    finish(1);
}

static meeting pair = {.party = 2};

static int meet_own_job(void *unused) {
    (void)unused;
    OK(weft_both(meet, &pair, meet, &pair));
    return signal_latch(&ran);
}

/* Workers 1 and 2 both have to be woken, and worker 0 would be of no use. */
SCENARIO(duty_is_handed_on, .cost = 2) {
    pool = NEW_POOL(.min_workers = sim_random(4), .max_workers = 3);
    OK(weft_pool_assign_worker(pool, 0, URGENT));
    if (sim_random(2))
        OK(weft_submit(pool, meet_own_job, NULL));
    else
        OK(weft_submit_batch(pool, (weft_task[]){{meet, &pair}, {meet, &pair}}, 2));
    sim_latch_wait(&pair.arrived, 2);
    finish(0);
}

/* ---- Changes ---- */

static void split_soon(void *unused) {
    (void)unused;
    dawdle();
    split();
}

static void submit_either(void *unused) {
    (void)unused;
    submit_at(either_level());
}

SCENARIO(duty_begins_during_a_submit) {
    pool = NEW_POOL(.min_workers = sim_random(3), .max_workers = 2);
    race(submit_either, NULL, split_soon, NULL, 120);
    finish(1);
}

static void widen_worker_0(void *unused) {
    (void)unused;
    dawdle();
    OK(weft_pool_assign_worker(pool, 0, WEFT_SERVES_ALL));
}

SCENARIO(duty_is_gained_during_a_submit) {
    pool = NEW_POOL(.min_workers = sim_random(3), .max_workers = 2);
    split();
    occupy_workers(pool, &held, 1);
    race(submit_usual, NULL, widen_worker_0, NULL, 120);
    finish(1);
}

static void narrow_either_worker(void *unused) {
    (void)unused;
    dawdle();
    OK(weft_pool_assign_worker(pool, sim_random(2), URGENT));
}

SCENARIO(duty_is_lost_by_the_worker_that_was_woken) {
    pool = NEW_POOL(.min_workers = sim_random(3), .max_workers = 2);
    OK(weft_pool_assign_worker(pool, 0, WEFT_SERVES_ALL));
    race(submit_usual, NULL, narrow_either_worker, NULL, 120);
    finish(1);
}

static void submit_unless_unserved(void *unused) {
    (void)unused;
    for (int i = 0; i < 2; i++) {
        int code = submit_somehow(pool, WEFT_BATCH, signal_latch, &ran);
        SIM_CHECK(code == 0 || code == WEFT_EINVAL);
        if (code != 0)
            sim_latch_signal(&ran);
    }
}

static void abandon_the_rest(void *unused) {
    (void)unused;
    dawdle();
    OK(sim_random(2) ? weft_pool_assign_worker(pool, 1, URGENT) : weft_pool_resize(pool, 0, 1));
}

SCENARIO(duty_is_abandoned_during_a_submit) {
    pool = NEW_POOL(.min_workers = sim_random(3), .max_workers = 2);
    split();
    race(submit_unless_unserved, NULL, abandon_the_rest, NULL, 150);
    SIM_CHECK_EQ(weft_submit(pool, signal_latch, &ran), WEFT_EINVAL);
    finish(2);
}

static int destroy_own_pool(void *unused) {
    (void)unused;
    OK(weft_pool_destroy(pool));
    open_gate(&held);
    return 0;
}

SCENARIO(duty_lets_a_task_destroy_the_pool, .cost = 2) {
    pool = NEW_POOL(.max_workers = 2);
    split();
    occupy_workers(pool, &held, 1);
    OK(weft_submit(pool, destroy_own_pool, NULL));
    widen_worker_0(NULL);
    sim_latch_wait(&held.opened, 1);
    sim_settle();
}

/* ---- Stand-ins, and the lack of them ---- */

static int block_on_child(void *unused) {
    (void)unused;
    weft_group *group = NEW_GROUP(pool, .priority = weft_task_priority());
    OK(weft_group_submit(group, count_run, &(int){0}));
    OK(weft_group_wait_for(group, WEFT_MS(10000)));
    OK(weft_group_destroy(group));
    return signal_latch(&ran);
}

SCENARIO(duty_passes_to_a_stand_in, .machine.punctual = true, .cost = 2) {
    count_logs();
    pool = NEW_POOL(.max_workers = 2, .max_threads = sim_random(2) ? 2 : 0);
    bool splits_late = sim_random(2);
    if (!splits_late)
        split();
    OK(weft_submit_at(pool, either_level(), block_on_child, NULL));
    if (splits_late)
        split_soon(NULL);
    sim_latch_wait(&ran, 1);
    submit_either(NULL);
    finish(2);
}

/* The new worker blocks and finds the cap reached, perhaps before its starter has returned. */
SCENARIO(duty_stays_covered_as_a_slow_start_ends, .machine.punctual = true) {
    count_logs();
    pool = NEW_POOL(.min_workers = 1, .max_workers = 2, .max_threads = 2);
    split();
    sim_settle();
    OK(weft_submit(pool, block_on_child, NULL));
    finish(1);
}

static int running;

static int run_alone(void *unused) {
    (void)unused;
    SIM_CHECK_EQ(sim_tally(&running, 1), 1);
    dawdle();
    sim_tally(&running, -1);
    return signal_latch(&ran);
}

SCENARIO(duty_returns_from_the_stand_in, .machine.punctual = true, .cost = 2) {
    pool = NEW_POOL(.max_workers = 1);
    OK(weft_pool_assign_worker(pool, 0, WEFT_SERVES_ALL));
    OK(weft_submit(pool, block_on_child, NULL));
    OK(weft_pool_wait(pool));
    for (int i = 0; i < 3; i++)
        OK(submit_somehow(pool, either_level(), run_alone, NULL));
    finish(4);
}

/* Worker 0 alone exists, and must serve the others' levels too. */
SCENARIO(duty_falls_to_others_while_threads_are_refused, .cost = 2) {
    count_logs();
    pool = NEW_POOL(.min_workers = 1, .max_workers = 2);
    split();
    sim_inject(SIM_THREAD_START, 1, true);
    race(submit_either, NULL, submit_usual, NULL, 150);
    submit_usual(NULL);
    finish(3);
}

SCENARIO(sweep_duties, .sweep = true, .cost = 50) {
    unsigned accepted = 0;
    sim_hold_faults(true);
    count_logs();
    pool = NEW_POOL(.max_workers = 2);
    sim_hold_faults(false);
    int code = weft_pool_assign_worker(pool, sim_random(2), URGENT);
    SIM_CHECK(code == 0 || (code == WEFT_ENOMEM && sim_count().faults > 0));
    for (int i = 0; i < 4; i++)
        accepted += submit_somehow(pool, either_level(), signal_latch, &ran) == 0;
    SIM_CHECK(accepted == 4 || sim_count().faults > 0);
    finish(accepted);
}
