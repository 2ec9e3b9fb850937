/* Accepted work starts though nobody waits for it, and an idle pool costs nothing. These wait on
 * latches, since a wait on the pool could wake a worker that the submit had missed. */
#include "kit.h"

static target to;
static sim_latch ran;

static void submit_signal(void *latch) {
    OK(submit_to(to, signal_latch, latch));
}

/* ---- Submit against sleep ---- */

SCENARIO(submit_against_sleep) {
    to = pool_or_new_group(NEW_POOL(.max_workers = 1 + sim_random(2)));
    for (unsigned round = 1; round <= 3; round++) {
        submit_signal(&ran);
        sim_latch_wait(&ran, round);
        dawdle();
    }
    OK(destroy_target(to));
}

static int suspend_worker_soon(void *worker) {
    *(sim_thread **)worker = sim_self();
    meet(weft_context());
    sim_suspend_after(sim_self(), sim_random(100));
    return 0;
}

SCENARIO(submit_at_each_step_of_parking, .machine.cpus = 1) {
    sim_thread *worker;
    to = pool_or_new_group(NEW_POOL(.max_workers = 1));
    meeting both = {.party = 2};
    OK(submit_with_to(to, suspend_worker_soon, (void *)&worker,
                      &(weft_task_config){.context = &both}));
    meet(&both);
    sim_settle();
    sim_thread *submitter = sim_spawn(submit_signal, &ran);
    sim_settle();
    sim_resume(worker);
    sim_latch_wait(&ran, 1);
    sim_join(submitter);
    OK(destroy_target(to));
}

static void submit_meeting(void *at) {
    OK(submit_to(to, meet, at));
}

/* A submitter that sees a searcher wakes nobody, so the searcher must wake the next. */
SCENARIO(searcher_hands_on_its_role) {
    meeting all = {.party = 3};
    to = pool_or_new_group(NEW_POOL(.min_workers = sim_random(3), .max_workers = 2));
    dawdle();
    race(submit_meeting, &all, submit_meeting, &all, 30);
    meet(&all);
    OK(destroy_target(to));
}

SCENARIO(batch_wakes_a_worker_for_each_task) {
    meeting all = {.party = 4};
    to = pool_or_new_group(NEW_POOL(.min_workers = sim_random(4), .max_workers = 3));
    weft_task tasks[] = {{meet, &all}, {meet, &all}, {meet, &all}};
    OK(submit_batch_to(to, tasks, COUNT_OF(tasks)));
    meet(&all);
    OK(destroy_target(to));
}

/* The tiny tasks grow a worker's batch, so that both sides of the meeting land in one. */
SCENARIO(claimed_task_leaves_a_blocked_worker, .cost = 2) {
    int runs[9] = {0};
    weft_task tasks[COUNT_OF(runs) + 2];
    meeting all = {.party = 3};
    to = pool_or_new_group(NEW_POOL(.max_workers = 2));
    size_t count = 0;
    for (size_t tiny = 1 + sim_random(COUNT_OF(runs)); count < tiny; count++)
        tasks[count] = (weft_task){count_run, &runs[count]};
    tasks[count++] = (weft_task){meet, &all};
    tasks[count++] = (weft_task){meet, &all};
    OK(submit_batch_to(to, tasks, count));
    meet(&all);
    OK(destroy_target(to));
}

static int spawn_and_meet(void *at) {
    dawdle();
    submit_meeting(at);
    return meet(at);
}

SCENARIO(child_leaves_a_blocked_parent) {
    meeting all = {.party = 3};
    to = pool_or_new_group(NEW_POOL(.min_workers = sim_random(3), .max_workers = 2));
    OK(weft_submit(to.pool, spawn_and_meet, &all));
    meet(&all);
    OK(destroy_target(to));
}

/* ---- Submit against retirement ---- */

static weft_pool *new_fickle_pool(unsigned max_workers) {
    return NEW_POOL(.max_workers = max_workers, .idle_timeout = 1 + sim_random(2000));
}

SCENARIO(submit_against_retirement) {
    to = pool_or_new_group(new_fickle_pool(1 + sim_random(2)));
    for (unsigned round = 1; round <= 3; round++) {
        submit_signal(&ran);
        sim_latch_wait(&ran, round);
        dawdle();
    }
    OK(destroy_target(to));
}

static void offer_with_a_suspension(void *it) {
    (void)weft_pool_workers(to.pool); /* registers the thread, which takes a lock */
    sim_suspend_after(sim_self(), sim_random(30));
    offer(it);
    sim_resume(sim_self());
}

/* No other worker can start, so a task that is accepted as the last one leaves would be lost. */
SCENARIO(last_worker_stays_for_a_submit) {
    to = pool_or_new_group(NEW_POOL(.max_workers = 1, .idle_timeout = WEFT_MS(0.2)));
    item it = {.to = to};
    submit_signal(&ran);
    sim_latch_wait(&ran, 1);
    sim_inject(SIM_THREAD_START, 1, true);
    sim_thread *submitter = sim_spawn(offer_with_a_suspension, &it);
    sim_sleep(WEFT_MS(0.18) + sim_random(80000));
    sim_resume(submitter);
    sim_settle();
    sim_resume(submitter);
    sim_join(submitter);
    OK(destroy_target(to));
    SIM_CHECK(it.code == 0 || it.code == WEFT_ESYSTEM);
    check_kept(&it);
}

SCENARIO(last_worker_leaves_as_a_submit_lands) {
    to = pool_or_new_group(new_fickle_pool(1));
    item it = {.to = to};
    submit_signal(&ran);
    sim_latch_wait(&ran, 1);
    sim_inject(SIM_THREAD_START, 1, true);
    dawdle();
    offer(&it);
    OK(destroy_target(to));
    SIM_CHECK(it.code == 0 || it.code == WEFT_ESYSTEM);
    check_kept(&it);
}

SCENARIO(first_submits_share_a_start_that_fails) {
    to = pool_or_new_group(NEW_POOL(.max_workers = 1 + sim_random(2)));
    item items[] = {{.to = to}, {.to = to}};
    sim_inject(SIM_THREAD_START, 1, false);
    race(offer, &items[0], offer, &items[1], 30);
    OK(destroy_target(to));
    SIM_CHECK(items[0].code == 0 || items[1].code == 0);
    check_kept(&items[0]);
    check_kept(&items[1]);
}

/* ---- A suspended submitter ---- */

static void pass_a_suspended_submitter(bool worker_is_busy) {
    gate busy = {0};
    to = pool_or_new_group(NEW_POOL(.min_workers = 1, .max_workers = 1));
    item slow = {.to = sim_random(2) ? to : (target){.pool = to.pool}};
    if (worker_is_busy)
        occupy_workers(to.pool, &busy, 1);
    unsigned earlier = worker_is_busy ? sim_random(3) : 0;
    for (unsigned i = 0; i < earlier; i++)
        submit_signal(&ran);
    sim_settle();
    sim_thread *submitter = sim_spawn(offer_with_a_suspension, &slow);
    sim_settle();
    submit_signal(&ran);
    open_gate(&busy);
    sim_latch_wait(&ran, earlier + 1);
    dawdle();
    sim_resume(submitter);
    sim_join(submitter);
    OK(destroy_target(to));
    check_ran(&slow);
}

SCENARIO(suspended_submitter_holds_up_no_queue) {
    pass_a_suspended_submitter(true);
}

SCENARIO(suspended_submitter_holds_up_no_wake) {
    pass_a_suspended_submitter(false);
}

/* ---- Starvation ---- */

static int stop;

static int set_stop(void *arg) {
    (void)arg;
    sim_tally(&stop, 1);
    return 0;
}

static int respawn(void *arg) {
    return sim_tally(&stop, 0) ? 0 : submit_to(to, respawn, arg);
}

SCENARIO(respawning_cannot_starve_an_outsider, .cost = 2) {
    unsigned workers = 1 + sim_random(2);
    to = pool_or_new_group(NEW_POOL(.max_workers = workers));
    target outside = pool_or_new_group(to.pool);
    for (unsigned i = 0; i < workers; i++)
        OK(submit_to(to, respawn, NULL));
    dawdle();
    OK(submit_to(outside, set_stop, NULL));
    OK(weft_group_destroy(outside.group));
    OK(destroy_target(to));
}

static int strand_the_stopper(void *at) {
    weft_group *group = new_group(NULL);
    weft_job job;
    bool forks = sim_random(2);
    sim_latch_wait(&ran, 1);
    if (forks)
        weft_fork(&job, set_stop, NULL);
    else
        OK(weft_group_submit(group, set_stop, NULL));
    wait_at_gate(at);
    return (forks ? weft_join(&job) : 0) | weft_group_destroy(group);
}

SCENARIO(busy_worker_patrols_for_stranded_work, .cost = 20, .machine.punctual = true) {
    gate blocked = {0};
    to = pool_or_new_group(NEW_POOL(.max_workers = 2));
    OK(weft_submit(to.pool, strand_the_stopper, &blocked));
    OK(submit_to(to, respawn, NULL));
    sim_latch_signal(&ran);
    sim_latch_wait(&blocked.arrived, 1);
    for (weft_instant limit = sim_now() + WEFT_MS(2); !sim_tally(&stop, 0);) {
        SIM_CHECK(sim_now() < limit);
        sim_sleep(WEFT_MS(0.1));
    }
    open_gate(&blocked);
    OK(destroy_target(to));
}

/* ---- Idleness ---- */

SCENARIO(idle_pool_sleeps_and_then_shrinks, .cost = 4, .machine.punctual = true) {
    int runs[24] = {0};
    gate busy = {0};
    unsigned least = sim_random(2);
    weft_pool *pool = NEW_POOL(.min_workers = least, .max_workers = 2);
    SIM_CHECK_EQ(sim_count().threads_started, least);
    occupy_workers(pool, &busy, 2);
    size_t before = sim_count().allocations;
    for (size_t i = 0; i < COUNT_OF(runs); i++)
        OK(weft_submit(pool, count_run, &runs[i]));
    open_gate(&busy);
    OK(weft_pool_wait(pool));

    sim_sleep(WEFT_MS(5));
    unsigned wakeups = sim_count().timer_wakeups;
    sim_sleep(WEFT_MS(400));
    SIM_CHECK_EQ(sim_count().timer_wakeups, wakeups);
    sim_sleep(WEFT_MS(200));
    SIM_CHECK_EQ(sim_count().threads, least);
    SIM_CHECK(sim_count().allocations <= before + 3); /* the tail, and what our hazards pin */
    wakeups = sim_count().timer_wakeups;
    sim_sleep(WEFT_MS(60000));
    SIM_CHECK_EQ(sim_count().timer_wakeups, wakeups);
    OK(weft_pool_destroy(pool));
}
