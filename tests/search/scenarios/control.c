/* Closing, stopping, pausing and resizing, against submits and running tasks. */
#include "kit.h"

static target to;
static sim_latch started;

/* ---- Stopping ---- */

static int runs_seen;

static void close_and_wait(void *it) {
    if (to.group && sim_random(2))
        weft_group_close(to.group);
    else
        weft_pool_close(to.pool);
    OK(wait_on(to));
    runs_seen = sim_tally(&((item *)it)->runs, 0);
}

/* Once a close has returned, nothing more is accepted, so a wait after it is the last word. */
SCENARIO(close_against_submit) {
    to = pool_or_new_group(NEW_POOL(.min_workers = sim_random(2), .max_workers = 1));
    item it = {.to = to};
    race(offer, &it, close_and_wait, &it, 40);
    SIM_CHECK(it.code == 0 || it.code == WEFT_ECLOSED);
    SIM_CHECK_EQ(runs_seen, it.code == 0);
    OK(destroy_target(to));
    check_kept(&it);
}

static void stop(void *what) {
    if (sim_random(2))
        OK(shut_down_target(*(target *)what));
    else
        cancel_target(*(target *)what);
}

static void offer_two(void *items) {
    offer_with_hook(items);
    offer_with_hook((item *)items + 1);
}

SCENARIO(stop_against_submit) {
    to = pool_or_new_group(NEW_POOL(.max_workers = 1 + sim_random(2)));
    target stopped = {to.pool, sim_random(2) ? to.group : NULL};
    item items[] = {{.to = to}, {.to = to}};
    if (sim_random(4) == 0)
        weft_pool_pause(to.pool);
    if (sim_random(2))
        race(offer_two, items, stop, &stopped, 80);
    else
        race(stop, &stopped, offer_two, items, 30);
    int code = wait_on(to);
    int dropped = check_if_dropped(&items[0]) + check_if_dropped(&items[1]);
    SIM_CHECK_EQ(code, dropped ? WEFT_ECANCELED : 0);
    SIM_CHECK_EQ(stats_of(to.pool).discarded, dropped);
    SIM_CHECK_EQ(weft_group_destroy(to.group), to.group ? code : 0);
    SIM_CHECK_EQ(weft_pool_destroy(to.pool), stopped.group ? 0 : code);
}

static void wait_on_backlog(void *items) {
    int code = wait_on(to);
    bool dropped = false;
    for (int i = 0; i < 5; i++)
        dropped |= check_if_dropped((item *)items + i);
    SIM_CHECK_EQ(code, dropped ? WEFT_ECANCELED : 0);
}

SCENARIO(stop_against_workers_and_a_waiter, .cost = 2) {
    item items[5];
    to = pool_or_new_group(NEW_POOL(.max_workers = 1 + sim_random(2)));
    weft_pool_pause(to.pool);
    for (size_t i = 0; i < COUNT_OF(items); i++) {
        items[i] = (item){.to = to};
        offer_with_hook(&items[i]);
    }
    if (sim_random(4))
        weft_pool_resume(to.pool);
    dawdle();
    race(stop, &to, wait_on_backlog, items, 80);
    (void)destroy_target(to);
}

static int offer_two_and_block(void *items) {
    offer_two(items);
    return wait_at_gate(weft_context());
}

SCENARIO(cancel_discards_behind_a_blocked_worker, .cost = 2) {
    gate blocked = {0};
    to = pool_or_new_group(NEW_POOL(.max_workers = 1));
    item items[] = {{.to = to}, {.to = to}};
    OK(weft_submit_with(to.pool, offer_two_and_block, items,
                        &(weft_task_config){.context = &blocked}));
    sim_latch_wait(&blocked.arrived, 1);
    cancel_target((target){to.pool, sim_random(2) ? to.group : NULL});
    SIM_CHECK(check_if_dropped(&items[0]) && check_if_dropped(&items[1]));
    open_gate(&blocked);
    SIM_CHECK_EQ(wait_on(to), WEFT_ECANCELED);
    (void)weft_group_destroy(to.group);
    (void)weft_pool_destroy(to.pool);
}

static void stop_and_restart(void *arg) {
    (void)arg;
    stop(&(target){.pool = to.pool});
    OK(weft_pool_restart(to.pool));
}

static int expect_no_cancel(void *runs) {
    OK(weft_check());
    return count_run(runs);
}

SCENARIO(restart_against_submit) {
    int runs = 0;
    to = (target){.pool = NEW_POOL(.max_workers = 1 + sim_random(2))};
    item items[] = {{.to = to}, {.to = to}};
    race(stop_and_restart, NULL, offer_two, items, 80);
    OK(weft_submit(to.pool, expect_no_cancel, &runs));
    OK(weft_pool_destroy(to.pool));
    SIM_CHECK_EQ(runs, 1);
    (void)check_if_dropped(&items[0]);
    (void)check_if_dropped(&items[1]);
}

static void restart(void *arg) {
    (void)arg;
    OK(weft_pool_restart(to.pool));
}

static void cancel(void *arg) {
    (void)arg;
    weft_pool_cancel(to.pool);
}

/* Whichever comes last, the pool is not left both open and canceled. */
SCENARIO(restart_against_cancel) {
    int runs = 0;
    to = (target){.pool = NEW_POOL(.max_workers = 1)};
    if (sim_random(2))
        cancel(NULL);
    race(restart, NULL, cancel, NULL, 30);
    int code = weft_submit(to.pool, expect_no_cancel, &runs);
    OK(weft_pool_destroy(to.pool));
    SIM_CHECK_EQ(code, runs ? 0 : WEFT_ECLOSED);
}

/* ---- Cancellation ---- */

static int await_cancel_in_a_run(void *pool) {
    return weft_run(pool, await_cancel, &started);
}

SCENARIO(cancel_wakes_a_sleep) {
    weft_pool *other = NEW_POOL(.max_workers = 1);
    to = pool_or_new_group(NEW_POOL(.max_workers = 1));
    if (sim_random(2))
        OK(submit_to(to, await_cancel, &started));
    else
        OK(submit_to(to, await_cancel_in_a_run, sim_random(2) ? other : to.pool));
    sim_latch_wait(&started, 1);
    cancel_target((target){to.pool, sim_random(2) ? to.group : NULL});
    SIM_CHECK_EQ(wait_on(to), WEFT_ECANCELED);
    OK(destroy_target(to));
    OK(weft_pool_destroy(other));
}

SCENARIO(cancel_reaches_a_guest_from_another_pool) {
    weft_pool *host = NEW_POOL(.max_workers = 1);
    weft_pool *home = NEW_POOL(.max_workers = 1);
    OK(weft_submit(home, await_cancel_in_a_run, host));
    sim_latch_wait(&started, 1);
    weft_pool_cancel(host);
    OK(weft_pool_destroy(host));
    SIM_CHECK_EQ(weft_pool_destroy(home), WEFT_ECANCELED);
}

static int read_after_cancel(void *reason) {
    (void)await_cancel(&started);
    return count_run(reason);
}

SCENARIO(canceled_task_sees_why_and_may_succeed) {
    int reason = 0;
    to = pool_or_new_group(NEW_POOL(.max_workers = 1));
    OK(submit_to(to, read_after_cancel, &reason));
    sim_latch_wait(&started, 1);
    reason = 1;
    cancel_target(to);
    OK(wait_on(to));
    SIM_CHECK_EQ(reason, 2);
    OK(destroy_target(to));
}

/* ---- Pausing ---- */

SCENARIO(pause_holds_what_is_submitted_after_it) {
    to = pool_or_new_group(NEW_POOL(.max_workers = 1 + sim_random(2)));
    item before[] = {{.to = to}, {.to = to}};
    item after = {.to = to};
    offer_two(before);
    weft_pool_pause(to.pool);
    offer(&after);
    sim_settle();
    OK(after.runs);
    SIM_CHECK_EQ(weft_pool_wait_for(to.pool, 0), WEFT_EPENDING);
    weft_pool_resume(to.pool);
    OK(wait_on(to));
    check_ran(&before[0]);
    check_ran(&before[1]);
    check_ran(&after);
    OK(destroy_target(to));
}

static void pause_and_resume(void *arg) {
    (void)arg;
    weft_pool_pause(to.pool);
    dawdle();
    weft_pool_resume(to.pool);
}

static void submit_signals(void *arg) {
    (void)arg;
    weft_task tasks[] = {{signal_latch, &started}, {signal_latch, &started}};
    OK(submit_batch_to(to, tasks, COUNT_OF(tasks)));
    OK(submit_to(to, signal_latch, &started));
}

static int tally_start(void *starts) {
    sim_tally(starts, 1);
    return 0;
}

/* The one is a task that the worker had already chosen. */
SCENARIO(pause_lets_at_most_one_more_start, .cost = 2) {
    int starts = 0;
    weft_task tasks[8];
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        tasks[i] = (weft_task){tally_start, &starts};
    weft_pool *own = NEW_POOL(.max_workers = 1);
    OK(weft_submit_batch(own, tasks, COUNT_OF(tasks)));
    await_tally(&starts, 1 + (int)sim_random(4));
    weft_pool_pause(own);
    int before = sim_tally(&starts, 0);
    sim_sleep(WEFT_MS(1));
    SIM_CHECK(sim_tally(&starts, 0) <= before + 1);
    OK(weft_pool_destroy(own));
}

SCENARIO(resume_against_submit) {
    to = pool_or_new_group(
        NEW_POOL(.max_workers = 1 + sim_random(2), .idle_timeout = sim_random(2) ? 0 : 1000));
    race(submit_signals, NULL, pause_and_resume, NULL, 70);
    sim_latch_wait(&started, 3);
    OK(destroy_target(to));
}

static void pause_pool(void *arg) {
    (void)arg;
    dawdle();
    weft_pool_pause(to.pool);
}

static void submit_and_destroy_group(void *arg) {
    submit_signals(arg);
    OK(weft_group_destroy(to.group));
    SIM_CHECK_EQ(started.signals, 3);
}

SCENARIO(pause_against_group_destroy) {
    to.pool = NEW_POOL(.max_workers = 1 + sim_random(2));
    to.group = new_group(to.pool);
    race(submit_and_destroy_group, NULL, pause_pool, NULL, 120);
    OK(weft_pool_wait(to.pool));
    OK(weft_pool_destroy(to.pool));
}

SCENARIO(group_stop_against_a_paused_workers_claim) {
    to.pool = NEW_POOL(.min_workers = 1, .max_workers = 1 + sim_random(2));
    to.group = new_group(to.pool);
    item items[] = {{.to = to}, {.to = to}};
    offer_two(items);
    weft_pool_pause(to.pool);
    stop(&to);
    int code = wait_on(to);
    int dropped = check_if_dropped(&items[0]) + check_if_dropped(&items[1]);
    SIM_CHECK_EQ(code, dropped ? WEFT_ECANCELED : 0);
    SIM_CHECK_EQ(destroy_target(to), code);
}

/* ---- Resizing ---- */

static void add_worker(void *arg) {
    (void)arg;
    OK(sim_random(2) ? weft_pool_add_workers(to.pool, 1) : weft_pool_resize(to.pool, 0, 2));
}

static void submit_meetings(void *at) {
    OK(submit_to(to, meet, at));
    OK(submit_to(to, meet, at));
}

SCENARIO(growth_finds_the_backlog) {
    meeting all = {.party = 3};
    to = pool_or_new_group(NEW_POOL(.max_workers = 1));
    race(submit_meetings, &all, add_worker, NULL, 80);
    meet(&all);
    OK(destroy_target(to));
}

static void remove_worker(void *arg) {
    (void)arg;
    dawdle();
    OK(weft_pool_remove_workers(to.pool, 1));
}

static int run_alone(void *inside) {
    SIM_CHECK_EQ(sim_tally(inside, 1), 1);
    dawdle();
    sim_tally(inside, -1);
    return 0;
}

SCENARIO(shrinking_loses_nothing, .cost = 2) {
    int inside = 0;
    to = pool_or_new_group(NEW_POOL(.min_workers = 2 * sim_random(2), .max_workers = 2));
    race(submit_signals, NULL, remove_worker, NULL, 70);
    sim_latch_wait(&started, 3);
    OK(weft_pool_wait(to.pool));
    OK(submit_to(to, run_alone, &inside));
    OK(submit_to(to, run_alone, &inside));
    OK(wait_on(to));
    sim_sleep(WEFT_MS(100));
    sim_settle();
    SIM_CHECK(weft_pool_workers(to.pool) <= 1);
    OK(destroy_target(to));
}

static void raise_minimum(void *arg) {
    (void)arg;
    OK(weft_pool_resize(to.pool, 2, 2));
}

SCENARIO(submit_relies_on_a_start_that_fails) {
    gate busy = {0};
    to = pool_or_new_group(NEW_POOL(.max_workers = 2));
    occupy_workers(to.pool, &busy, 1);
    sim_inject(SIM_THREAD_START, 1, false);
    race(raise_minimum, NULL, submit_signals, NULL, 30);
    sim_latch_wait(&started, 3);
    open_gate(&busy);
    OK(destroy_target(to));
}
