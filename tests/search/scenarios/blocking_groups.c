/* Errands: each finds a thread, whatever the workers are doing, and none is lost by a stop. */
#include "blocking_kit.h"

#include "sched/activity.h"

static weft_pool *pool;
static weft_group *group;

void destroy_at_rest(weft_pool *resting) {
    OK(weft_pool_wait(resting));
    sim_settle();
    weft_pool_stats stats = stats_of(resting);
    SIM_CHECK_EQ(stats.blocked_workers + stats.queued + stats.running, 0);
    SIM_CHECK_EQ(weft_load(&resting->errands_listed, RELAXED), 0);
    SIM_CHECK_EQ(weft_load(&resting->errands_under_way, RELAXED), 0);
    WEFT_EVERY_STATION (station, resting) {
        SIM_CHECK_EQ(weft_load(&station->members, RELAXED), 1);
        SIM_CHECK(station->blocks == 0 && !station->is_hidden);
    }
    OK(weft_pool_destroy(resting));
}

static void destroy_both(void) {
    OK(weft_group_destroy(group));
    destroy_at_rest(pool);
}

/* ---- Finding a thread ---- */

/* The worker may be searching, turning to the CPU task, running it, or going to sleep. */
SCENARIO(errand_starts_whatever_the_worker_is_doing) {
    meeting both = {.party = 2};
    pool = NEW_POOL(.min_workers = sim_random(2), .max_workers = 1);
    group = NEW_BLOCKING_GROUP(pool, 0);
    bool errand_is_first = sim_random(2);
    OK(submit_to((target){pool, errand_is_first ? group : NULL}, meet, &both));
    dawdle();
    OK(submit_to((target){pool, errand_is_first ? NULL : group}, meet, &both));
    sim_latch_wait(&both.arrived, 2);
    destroy_both();
}

SCENARIO(errand_against_sleep_and_retirement) {
    sim_latch ran = {0};
    pool = NEW_POOL(.max_workers = 1, .idle_timeout = sim_random(2) ? 1 : 0);
    group = NEW_BLOCKING_GROUP(pool, 1 + sim_random(2));
    for (unsigned round = 1; round <= 3; round++) {
        OK(weft_group_submit(group, signal_latch, &ran));
        sim_latch_wait(&ran, round);
        dawdle();
    }
    destroy_both();
}

SCENARIO(errands_arrive_one_after_another) {
    meeting all = {.party = 3};
    pool = NEW_POOL(.min_workers = sim_random(2), .max_workers = 1);
    group = NEW_BLOCKING_GROUP(pool, 2);
    weft_group *other = NEW_BLOCKING_GROUP(pool, 1);
    if (sim_random(2))
        OK(weft_pool_assign_worker(pool, 0, WEFT_SERVES_ALL));
    bool pauses = sim_random(2);
    if (pauses)
        weft_pool_pause(pool);
    OK(weft_group_submit(other, meet, &all));
    OK(weft_group_submit_batch(group, (weft_task[]){{meet, &all}, {meet, &all}}, 2));
    if (pauses) {
        sim_settle();
        SIM_CHECK_EQ(stats_of(pool).queued, 3);
        weft_pool_resume(pool);
    }
    OK(weft_group_destroy(other));
    destroy_both();
}

static int under_way;

static int run_within_limit(void *limit) {
    SIM_CHECK(sim_tally(&under_way, 1) <= *(int *)limit);
    dawdle();
    sim_tally(&under_way, -1);
    return 0;
}

static int submit_three_and_wait(void *limit) {
    for (int i = 0; i < 3; i++)
        OK(weft_group_submit(group, run_within_limit, limit));
    return weft_group_wait(group);
}

SCENARIO(blocking_group_keeps_its_limit) {
    int limit = 1 + (int)sim_random(2);
    pool = NEW_POOL(.max_workers = 1 + sim_random(2), .max_queued = sim_random(2) ? 8 : 0);
    group = NEW_BLOCKING_GROUP(pool, (unsigned)limit);
    OK(weft_submit(pool, submit_three_and_wait, &limit));
    OK(sim_random(2) ? weft_run(pool, submit_three_and_wait, &limit)
                     : submit_three_and_wait(&limit));
    OK(weft_pool_wait(pool));
    SIM_CHECK_EQ(stats_of(pool).finished, 7);
    destroy_both();
}

static int wait_for_group(void *arg) {
    (void)arg;
    return weft_group_wait(group);
}

/* The one worker may help with the first task, and must then let a stand-in run the CPU task. */
SCENARIO(helper_of_a_blocking_group_gives_up_its_place) {
    meeting both = {.party = 2};
    pool = NEW_POOL(.max_workers = 1);
    group = NEW_BLOCKING_GROUP(pool, 1);
    OK(weft_submit(pool, wait_for_group, NULL));
    OK(weft_group_submit(group, meet, &both));
    OK(weft_submit(pool, meet, &both));
    OK(weft_pool_wait(pool));
    destroy_both();
}

/* ---- Quiet ---- */

static void offer_and_wait_for_pool(void *the_item) {
    offer(the_item);
    OK(weft_pool_wait(pool));
    check_ran(the_item);
}

/* The second submitter may rely on a turn that the first has made, and has yet to list. */
SCENARIO(pool_is_not_quiet_while_an_errand_is_being_listed) {
    pool = NEW_POOL(.min_workers = 1, .max_workers = 1);
    group = NEW_BLOCKING_GROUP(pool, 2);
    item first = {.to = {pool, group}};
    item second = first;
    race(offer, &first, offer_and_wait_for_pool, &second, 80);
    destroy_both();
    check_ran(&first);
}

/* ---- Pauses and stops ---- */

static void pause_pool(void *arg) {
    (void)arg;
    dawdle();
    weft_pool_pause(pool);
}

static void destroy_group(void *arg) {
    (void)arg;
    OK(weft_group_destroy(group));
}

static meeting parent_and_child = {.party = 2};

static int spawn_and_meet(void *at) {
    wait_at_gate(at);
    OK(weft_group_submit(group, meet, &parent_and_child));
    return meet(&parent_and_child);
}

SCENARIO(finishing_blocking_group_outlasts_a_pause) {
    gate at = {0};
    pool = NEW_POOL(.max_workers = 1);
    group = NEW_BLOCKING_GROUP(pool, 2);
    OK(weft_group_submit(group, spawn_and_meet, &at));
    sim_thread *destroyer = sim_spawn(destroy_group, NULL);
    sim_settle();
    open_gate(&at);
    pause_pool(NULL);
    sim_join(destroyer);
    OK(weft_pool_destroy(pool));
}

static void pause_and_resume(void *arg) {
    pause_pool(arg);
    dawdle();
    weft_pool_resume(pool);
}

static void offer_two(void *items) {
    offer(items);
    offer((item *)items + 1);
}

SCENARIO(errands_outlast_a_pause) {
    pool = NEW_POOL(.max_workers = 1, .max_threads = 1 + sim_random(3), .idle_timeout = 1);
    group = NEW_BLOCKING_GROUP(pool, 1 + sim_random(2));
    item items[] = {{.to = {pool, group}}, {.to = {pool, group}}};
    bool is_resumed = sim_random(2);
    race(offer_two, items, is_resumed ? pause_and_resume : pause_pool, NULL, 100);
    if (is_resumed)
        OK(weft_group_wait(group));
    OK(weft_pool_destroy(pool));
    check_ran(&items[0]);
    check_ran(&items[1]);
    OK(weft_group_destroy(group));
}

static int submit_and_help(void *runs) {
    OK(weft_group_submit(group, count_run, runs));
    return weft_group_wait(group);
}

/* The guest may run the first task, and leave a worker with a turn that has none. */
SCENARIO(spare_turn_starts_nothing_after_a_pause) {
    int runs[2] = {0};
    pool = NEW_POOL(.min_workers = 1, .max_workers = 1);
    group = NEW_GROUP(pool, .max_running = 1 + sim_random(2), .blocking = sim_random(2));
    OK(weft_run(pool, submit_and_help, &runs[0]));
    weft_pool_pause(pool);
    if (sim_random(2))
        OK(weft_group_submit(group, count_run, &runs[1]));
    else
        OK(weft_group_submit_batch(group, &(weft_task){count_run, &runs[1]}, 1));
    sim_settle();
    SIM_CHECK_EQ(runs[1], 0);
    weft_pool_resume(pool);
    destroy_both();
    SIM_CHECK_EQ(runs[1], 1);
}

static void stop_somehow(void *arg) {
    (void)arg;
    target what = {pool, sim_random(2) ? group : NULL};
    if (sim_random(2))
        weft_pool_pause(pool);
    if (sim_random(2))
        cancel_target(what);
    else
        (void)shut_down_target(what);
    weft_pool_resume(pool);
    OK(weft_pool_restart(pool));
}

SCENARIO(errands_against_a_stop) {
    pool = NEW_POOL(.max_workers = 1, .max_threads = 1 + sim_random(3));
    group = NEW_BLOCKING_GROUP(pool, 1 + sim_random(2));
    item items[] = {{.to = {pool, group}}, {.to = {pool, group}}, {.to = {pool, group}}};
    offer(&items[2]);
    race(offer_two, items, stop_somehow, NULL, 100);
    (void)weft_pool_wait(pool);
    unsigned dropped = 0;
    for (size_t i = 0; i < COUNT_OF(items); i++)
        dropped += check_if_dropped(&items[i]);
    SIM_CHECK_EQ(stats_of(pool).discarded, dropped);
    (void)weft_group_destroy(group);
    destroy_at_rest(pool);
}

/* No thread is left to take the errand, so the cancel must. */
SCENARIO(cancel_discards_a_listed_errand, .cost = 4) {
    gate at = {0};
    pool = NEW_POOL(.max_workers = 1, .max_threads = 1);
    group = NEW_BLOCKING_GROUP(pool, 1);
    item it = {.to = {pool, group}};
    occupy_workers(pool, &at, 1);
    offer_with_hook(&it);
    weft_pool_cancel(pool);
    SIM_CHECK(check_if_dropped(&it));
    open_gate(&at);
    (void)weft_group_destroy(group);
    (void)weft_pool_destroy(pool);
}

SCENARIO(errands_against_eviction) {
    weft_backpressure evicts = {.when_full = WEFT_FULL_DISCARD_OLDEST};
    bool in_pool = sim_random(2);
    pool = NEW_POOL(.max_workers = 1, .max_queued = in_pool, .backpressure = evicts);
    group = NEW_GROUP(pool, .blocking = true, .max_running = 1 + sim_random(2),
                      .max_queued = !in_pool, .backpressure = evicts);
    item items[4];
    for (size_t i = 0; i < COUNT_OF(items); i++)
        items[i] = (item){.to = {pool, group}};
    race(offer_two, items, offer_two, items + 2, 150);
    (void)weft_group_destroy(group);
    for (size_t i = 0; i < COUNT_OF(items); i++)
        (void)check_if_dropped(&items[i]);
    destroy_at_rest(pool);
}

/* ---- Lifetimes ---- */

static int destroy_from_within(void *done) {
    OK(weft_group_submit(group, signal_latch, done));
    OK(weft_group_destroy(group));
    return weft_pool_destroy(pool);
}

SCENARIO(errand_destroys_its_group_and_pool) {
    sim_latch done = {0};
    pool = NEW_POOL(.max_workers = 1, .max_threads = 1 + sim_random(3));
    group = NEW_BLOCKING_GROUP(pool, 1 + sim_random(2));
    OK(weft_group_submit(group, destroy_from_within, &done));
    sim_latch_wait(&done, 1);
}

/* ---- Back from parking, and from the timer ---- */

static int fail_once_then_meet(void *the_meeting) {
    static int attempts;
    return attempts++ == 0 ? WEFT_ETIMEDOUT : meet(the_meeting);
}

SCENARIO(retried_errand_needs_no_room, .cost = 2) {
    meeting both = {.party = 2};
    int runs = 0;
    pool = NEW_POOL(.max_workers = 1);
    group = NEW_BLOCKING_GROUP(pool, 1 + sim_random(2));
    OK(weft_submit(pool, meet, &both));
    weft_task_config config = {.delay = sim_random(2) * WEFT_MS(0.1),
                               .retry = {.max_attempts = 2, .delay = WEFT_MS(0.1)}};
    OK(weft_group_submit_with(group, fail_once_then_meet, &both, &config));
    if (sim_random(2))
        OK(weft_group_submit(group, count_run, &runs));
    destroy_both();
}

SCENARIO(timer_in_a_blocking_group_needs_no_room, .cost = 2) {
    meeting both = {.party = 2};
    weft_timer *timer;
    pool = NEW_POOL(.max_workers = 1);
    group = NEW_BLOCKING_GROUP(pool, 1);
    OK(weft_submit(pool, meet, &both));
    OK(weft_timer_create(&timer, pool, meet, &both,
                         &(weft_timer_config){.delay = WEFT_MS(0.1), .group = group}));
    sim_latch_wait(&both.arrived, 2);
    OK(weft_timer_destroy(timer));
    destroy_both();
}

/* ---- Too few threads ---- */

SCENARIO(errands_leave_threads_for_cpu_work) {
    gate at = {0};
    sim_latch ran = {0};
    pool = NEW_POOL(.max_workers = 1, .max_threads = 2);
    group = NEW_BLOCKING_GROUP(pool, 0);
    OK(weft_group_submit(group, wait_at_gate, &at));
    OK(weft_group_submit(group, wait_at_gate, &at));
    sim_latch_wait(&at.arrived, 1);
    dawdle();
    OK(weft_submit(pool, signal_latch, &ran));
    sim_latch_wait(&ran, 1);
    open_gate(&at);
    destroy_both();
}

SCENARIO(default_cap_of_a_wide_pool_has_threads_for_errands, .cost = 20) {
    meeting both = {.party = 2};
    pool = NEW_POOL(.max_workers = sim_random(2) ? 4096 : WEFT_MAX_THREADS - 2);
    group = NEW_BLOCKING_GROUP(pool, 0);
    OK(weft_group_submit(group, meet, &both));
    OK(weft_group_submit(group, meet, &both));
    destroy_both();
}

SCENARIO(resize_frees_a_thread_for_an_errand) {
    meeting both = {.party = 2};
    pool = NEW_POOL(.max_workers = 2, .max_threads = 3);
    group = NEW_BLOCKING_GROUP(pool, 0);
    OK(weft_group_submit(group, meet, &both));
    OK(weft_group_submit(group, meet, &both));
    dawdle();
    OK(weft_pool_resize(pool, 0, 1));
    destroy_both();
}

static int has_ended;

static int end_the_chain(void *arg) {
    (void)arg;
    sim_tally(&has_ended, 1);
    return 0;
}

static int chain(void *to) {
    return sim_tally(&has_ended, 0) ? 0 : submit_to(*(target *)to, chain, to);
}

SCENARIO(neither_kind_keeps_the_only_thread, .cost = 4) {
    pool = NEW_POOL(.max_workers = 1, .max_threads = 1);
    group = NEW_BLOCKING_GROUP(pool, 1);
    bool chain_blocks = sim_random(2);
    target to = {pool, chain_blocks ? group : NULL};
    OK(submit_to(to, chain, &to));
    dawdle();
    OK(submit_to((target){pool, chain_blocks ? NULL : group}, end_the_chain, NULL));
    OK(weft_pool_wait(pool));
    destroy_both();
}

SCENARIO(sweep_errands, .sweep = true, .cost = 50) {
    sim_hold_faults(true);
    pool = NEW_POOL(.max_workers = 1);
    group = NEW_BLOCKING_GROUP(pool, 2);
    sim_limit_idle(WEFT_MS(100)); /* a waiter polls while threads are refused */
    sim_hold_faults(false);
    item items[] = {{.to = {pool, group}}, {.to = {pool, group}}, {.to = {pool, NULL}}};
    offer_two(items);
    offer(&items[2]);
    weft_clear_error();
    destroy_both();
    for (size_t i = 0; i < COUNT_OF(items); i++)
        check_kept(&items[i]);
}
