/* Waits: what they see, what they run, and who stands in for them. */
#include "kit.h"

#include "base/lock.h"

static weft_pool *pool;
static weft_group *group;

/* ---- Quiet ---- */

SCENARIO(wait_sees_all_that_tasks_did) {
    target to = pool_or_new_group(NEW_POOL(.max_workers = 1 + sim_random(2)));
    for (int round = 0; round < 2; round++) {
        item child = {.to = to};
        OK(submit_to(to, offer_from_task, &child));
        dawdle();
        OK(sim_random(2) ? wait_on(to) : weft_pool_wait(to.pool));
        check_ran(&child);
    }
    OK(destroy_target(to));
}

SCENARIO(poll_never_says_done_too_soon) {
    target to = pool_or_new_group(NEW_POOL(.max_workers = 2));
    item children[] = {{.to = to}, {.to = to}};
    weft_task parents[] = {{offer_from_task, &children[0]}, {offer_from_task, &children[1]}};
    OK(submit_batch_to(to, parents, COUNT_OF(parents)));
    weft_duration timeout = sim_random(2) ? 0 : 1000;
    bool polls_group = to.group && sim_random(2);
    int code;
    while ((code = polls_group ? weft_group_wait_for(to.group, timeout)
                               : weft_pool_wait_for(to.pool, timeout)) == WEFT_EPENDING)
        weft_os_relax();
    OK(code);
    check_ran(&children[0]);
    check_ran(&children[1]);
    OK(destroy_target(to));
}

static void offer_and_wait(void *arg) {
    item *it = arg;
    offer(it);
    OK(wait_on(it->to));
    check_ran(it);
}

SCENARIO(waits_overlap) {
    target to = pool_or_new_group(NEW_POOL(.max_workers = 1 + sim_random(2)));
    item items[] = {{.to = to}, {.to = {to.pool, sim_random(2) ? to.group : NULL}}};
    race(offer_and_wait, &items[0], offer_and_wait, &items[1], 90);
    OK(destroy_target(to));
}

static int wait_on_own(void *to) {
    SIM_CHECK_EQ(wait_on(*(target *)to), WEFT_EDEADLOCK);
    SIM_CHECK_EQ(shut_down_target(*(target *)to), WEFT_EDEADLOCK);
    return 0;
}

static int wait_on_own_from_jobs(void *to) {
    return weft_both(wait_on_own, to, wait_on_own, to);
}

SCENARIO(wait_that_includes_the_waiter_is_refused, .cost = 4) {
    target to = pool_or_new_group(NEW_POOL(.max_workers = 2));
    OK(submit_to(to, wait_on_own_from_jobs, &to));
    OK(destroy_target(to));
}

/* ---- Helping ---- */

static int recurse(void *arg) {
    int *depth = arg;
    int below[] = {*depth - 1, *depth - 1};
    if (*depth > 0) {
        weft_group *own = new_group(NULL);
        OK(weft_group_submit(own, recurse, &below[0]));
        OK(weft_group_submit(own, recurse, &below[1]));
        OK(weft_group_destroy(own));
        OK(below[0] | below[1]);
    }
    *depth = 0;
    return 0;
}

SCENARIO(recursion_through_groups, .cost = 2) {
    int depth = 1 + (int)sim_random(2);
    pool = NEW_POOL(.max_workers = 1 + sim_random(3));
    OK(sim_random(2) ? weft_submit(pool, recurse, &depth) : weft_run(pool, recurse, &depth));
    OK(weft_pool_destroy(pool));
    OK(depth);
}

static int recurse_under_lock(void *lock) {
    int depth = 1;
    weft_lock(lock);
    recurse(&depth);
    weft_unlock(lock);
    return 0;
}

/* A waiter that ran an outer task would take the lock that it holds. */
SCENARIO(waiter_may_hold_a_lock, .cost = 3) {
    struct weft_lock lock = {0};
    target to = pool_or_new_group(NEW_POOL(.max_workers = 1 + sim_random(2)));
    for (int i = 0; i < 3; i++)
        OK(submit_to(to, recurse_under_lock, &lock));
    OK(destroy_target(to));
}

static int wait_for_group(void *arg) {
    (void)arg;
    return weft_group_wait(group);
}

/* At the cap there is no stand-in, so only the waiter can run the task that opens the gate. */
SCENARIO(waiter_wakes_for_a_new_task) {
    gate blocked = {0};
    pool = NEW_POOL(.max_workers = 2, .max_threads = 2);
    group = new_group(pool);
    OK(weft_group_submit(group, wait_at_gate, &blocked));
    sim_latch_wait(&blocked.arrived, 1);
    OK(weft_submit(pool, wait_for_group, NULL));
    dawdle();
    OK(weft_group_submit(group, signal_latch, &blocked.opened));
    OK(weft_pool_wait(pool));
    OK(destroy_target((target){pool, group}));
}

static int fan_out_to_a_meeting(void *arg) {
    (void)arg;
    int runs[6] = {0};
    weft_task tasks[COUNT_OF(runs) + 2];
    meeting both = {.party = 2};
    size_t count = 0;
    for (size_t tiny = 1 + sim_random(COUNT_OF(runs)); count < tiny; count++)
        tasks[count] = (weft_task){count_run, &runs[count]};
    tasks[count++] = (weft_task){meet, &both};
    tasks[count++] = (weft_task){meet, &both};
    weft_group *own = new_group(NULL);
    OK(weft_group_submit_batch(own, tasks, count));
    dawdle();
    return weft_group_destroy(own);
}

SCENARIO(waiter_takes_from_a_blocked_workers_batch) {
    pool = NEW_POOL(.min_workers = 2, .max_workers = 2, .max_threads = 2);
    OK(weft_submit(pool, fan_out_to_a_meeting, NULL));
    OK(weft_pool_destroy(pool));
}

/* ---- Stand-ins ---- */

static int note_thread(void *thread) {
    *(sim_thread **)thread = sim_self();
    return 0;
}

static int wait_without_helping(void *timeout) {
    sim_thread *runner = NULL;
    weft_group *own = new_group(pool);
    OK(weft_group_submit(own, note_thread, (void *)&runner));
    OK(weft_group_wait_for(own, *(weft_duration *)timeout));
    SIM_CHECK(runner && runner != sim_self());
    return weft_group_destroy(own);
}

SCENARIO(timed_wait_gets_a_stand_in) {
    weft_duration timeout = WEFT_MS(1000);
    pool = NEW_POOL(.max_workers = 1);
    for (unsigned waiters = 1 + sim_random(2); waiters > 0; waiters--)
        OK(weft_submit(pool, wait_without_helping, &timeout));
    OK(weft_pool_wait(pool));
    OK(stats_of(pool).blocked_workers);
    OK(weft_pool_destroy(pool));
}

SCENARIO(outside_waiter_runs_nothing, .cost = 4) {
    pool = NEW_POOL(0);
    OK(wait_without_helping(&(weft_duration){WEFT_FOREVER}));
    OK(weft_pool_destroy(pool));
}

static int wait_deep_in_the_stack(void *arg) {
    (void)arg;
    struct {
        weft_duration timeout;
        char ballast[36 << 10];
    } frame;
    frame.timeout = WEFT_FOREVER;
    int (*volatile wait)(void *) = wait_without_helping; /* keeps the whole frame in being */
    return wait(&frame);
}

SCENARIO(low_stack_stops_helping, .cost = 4) {
    pool = NEW_POOL(.max_workers = 1, .stack_size = 64 << 10);
    OK(weft_submit(pool, wait_deep_in_the_stack, NULL));
    OK(weft_pool_destroy(pool));
}

static int wait_briefly(void *runs) {
    weft_group *own = new_group(NULL);
    OK(weft_group_submit(own, count_run, runs));
    int code = weft_group_wait_for(own, WEFT_MS(0.5));
    SIM_CHECK(code == 0 || code == WEFT_EPENDING);
    return weft_group_destroy(own);
}

SCENARIO(thread_cap_holds_and_is_logged, .cost = 2, .machine.punctual = true) {
    int runs[3] = {0};
    unsigned cap = 1 + sim_random(2);
    count_logs();
    pool = NEW_POOL(.max_workers = 1, .max_threads = cap);
    weft_task tasks[] = {
        {wait_briefly, &runs[0]}, {wait_briefly, &runs[1]}, {wait_briefly, &runs[2]}};
    OK(weft_submit_batch(pool, tasks, COUNT_OF(tasks)));
    OK(weft_pool_destroy(pool));
    SIM_CHECK_EQ(runs[0] + runs[1] + runs[2], 3);
    SIM_CHECK_EQ(sim_count().peak_threads, cap);
    SIM_CHECK(logs_at(WEFT_LOG_WARNING) > 0);
}

SCENARIO(refused_stand_in_is_asked_for_again) {
    weft_duration timeout = WEFT_MS(1000);
    pool = NEW_POOL(.min_workers = 1, .max_workers = 1);
    sim_limit_idle(WEFT_MS(50));
    sim_inject(SIM_THREAD_START, 1, false);
    OK(weft_submit(pool, wait_without_helping, &timeout));
    OK(weft_pool_destroy(pool));
}

/* With its one worker blocked, only the outside waiter can ask again for a second. */
SCENARIO(outside_waiter_asks_again_for_a_refused_worker) {
    gate blocked = {0};
    pool = NEW_POOL(.min_workers = 1, .max_workers = 2);
    group = new_group(pool);
    sim_limit_idle(WEFT_MS(50));
    sim_inject(SIM_THREAD_START, 1, true);
    occupy_workers(pool, &blocked, 1);
    OK(weft_group_submit(group, signal_latch, &blocked.opened));
    sim_settle();
    sim_inject(SIM_THREAD_START, 0, false);
    OK(weft_group_wait(group));
    OK(destroy_target((target){pool, group}));
}

static int wait_for_another_pool(void *other) {
    meeting *both = weft_context();
    OK(weft_submit(other, meet, both));
    return weft_pool_wait(other);
}

SCENARIO(wait_on_another_pool_gets_a_stand_in, .cost = 2) {
    meeting both = {.party = 2};
    weft_pool *other = NEW_POOL(.max_workers = 1);
    pool = NEW_POOL(.max_workers = 1);
    OK(weft_submit_with(pool, wait_for_another_pool, other, &(weft_task_config){.context = &both}));
    dawdle();
    OK(weft_submit(pool, meet, &both));
    OK(weft_pool_destroy(pool));
    OK(weft_pool_destroy(other));
}
