/* Levels: their first use, their order, and times on the virtual clock. See levels.md. */
#include "kit.h"

static weft_pool *pool;
static sim_latch ran;

static weft_priority any_level(void) {
    return 1 + sim_random(3);
}

/* ---- A level is left out of every scan until its first use ---- */

static void signal_at_any_level(void *unused) {
    (void)unused;
    dawdle();
    OK(submit_somehow(pool, any_level(), signal_latch, &ran));
}

SCENARIO(level_is_first_used_as_a_worker_goes_to_sleep) {
    pool = NEW_POOL(.min_workers = 1, .max_workers = 1 + sim_random(2));
    race(signal_at_any_level, NULL, signal_at_any_level, NULL, 60);
    sim_latch_wait(&ran, 2);
    OK(weft_pool_destroy(pool));
}

static int runs, code;

static void offer_at_a_new_level(void *unused) {
    (void)unused;
    code = submit_somehow(pool, sim_random(2) ? WEFT_REALTIME : WEFT_BACKGROUND, count_run, &runs);
}

static void close_and_wait(void *runs_by_then) {
    dawdle();
    weft_pool_close(pool);
    OK(weft_pool_wait(pool));
    *(int *)runs_by_then = runs;
}

SCENARIO(level_is_first_used_as_the_pool_closes) {
    int runs_by_then = 0;
    pool = NEW_POOL(.min_workers = sim_random(2), .max_workers = 1);
    race(offer_at_a_new_level, NULL, close_and_wait, &runs_by_then, 60);
    OK(weft_pool_destroy(pool));
    SIM_CHECK(code == 0 || code == WEFT_ECLOSED);
    SIM_CHECK(runs == (code == 0) && runs_by_then == runs);
}

/* ---- Order, with one worker ---- */

enum { ENTRIES = 4 };

static struct entry {
    weft_priority level;
    bool started;
} entries[ENTRIES];

static int start_in_order(void *the_entry) {
    struct entry *entry = the_entry;
    for (const struct entry *older = entries; older < entry; older++)
        SIM_CHECK(older->started || older->level > entry->level);
    SIM_CHECK_EQ(weft_task_priority(), entry->level);
    entry->started = true;
    return 0;
}

SCENARIO(level_never_passes_an_older_task_of_a_higher_one) {
    pool = NEW_POOL(.max_workers = 1);
    for (struct entry *entry = entries; entry < entries + ENTRIES; entry++) {
        entry->level = any_level();
        OK(submit_somehow(pool, entry->level, start_in_order, entry));
        dawdle();
    }
    OK(weft_pool_destroy(pool));
}

static bool urgent_is_waiting;

static int run_urgent(void *unused) {
    (void)unused;
    urgent_is_waiting = false;
    return 0;
}

static int run_lowly(void *unused) {
    SIM_CHECK(!urgent_is_waiting);
    urgent_is_waiting = sim_random(4) == 0;
    return urgent_is_waiting ? weft_submit_at(pool, WEFT_REALTIME, run_urgent, unused) : 0;
}

SCENARIO(level_cuts_into_a_batch_or_a_run_of_turns, .cost = 8) {
    pool = NEW_POOL(.max_workers = 1);
    target to = {pool, sim_random(2) ? NEW_GROUP(pool, .max_running = sim_random(2)) : NULL};
    weft_pool_pause(pool);
    for (int i = 0; i < 12; i++)
        OK(submit_to(to, run_lowly, NULL));
    OK(weft_pool_destroy(pool));
    OK(weft_group_destroy(to.group));
}

/* ---- Aging ---- */

#define AGING WEFT_MS(80)
#define STEP WEFT_MS(10)

static weft_instant lowly_started_at;

static int note_start(void *unused) {
    (void)unused;
    lowly_started_at = sim_now();
    return signal_latch(&ran);
}

/* Its level is never empty, and its oldest task is never older than a step. */
static int respawn_until_passed(void *unused) {
    if (lowly_started_at)
        return 0;
    OK(weft_submit_at(pool, WEFT_REALTIME, respawn_until_passed, unused));
    sim_sleep(STEP);
    return 0;
}

SCENARIO(level_ages_past_each_one_above_it, .machine.punctual = true, .cost = 20) {
    weft_priority level = WEFT_BATCH + sim_random(2);
    pool = NEW_POOL(.max_workers = 1, .aging = AGING);
    OK(weft_submit_at(pool, WEFT_REALTIME, respawn_until_passed, NULL));
    sim_sleep(sim_random(30) * WEFT_MS(1));
    weft_instant due = sim_now() + AGING * (level - WEFT_REALTIME) + STEP;
    OK(submit_somehow(pool, level, note_start, NULL));
    sim_latch_wait(&ran, 1);
    OK(weft_pool_destroy(pool));
    SIM_CHECK(lowly_started_at >= due - AGING / 8);
    SIM_CHECK(lowly_started_at <= due + AGING / 4 + 2 * STEP);
}

SCENARIO(level_that_is_no_older_stays_behind, .machine.punctual = true, .cost = 8) {
    pool = NEW_POOL(.max_workers = 1, .aging = AGING);
    weft_pool_pause(pool);
    for (struct entry *entry = entries; entry < entries + 3; entry++) {
        entry->level = 1 + (weft_priority)(entry - entries);
        OK(submit_somehow(pool, entry->level, start_in_order, entry));
    }
    sim_sleep(10 * AGING);
    OK(weft_pool_destroy(pool));
    SIM_CHECK(entries[2].started);
}

/* ---- Overload ---- */

#define THRESHOLD WEFT_MS(80)

static sim_latch permits;
static unsigned let_through;

static int await_permit(void *unused) {
    (void)unused;
    sim_latch_wait(&permits, ++let_through);
    return 0;
}

/* The one worker is stuck but for the permits, so the queue's oldest task is known. */
SCENARIO(overload_follows_the_oldest_task, .machine.punctual = true, .cost = 20) {
    enum { TASKS = 24 };
    weft_instant submitted_at[TASKS];
    unsigned submitted = 0;
    unsigned permitted = 0;
    pool = NEW_POOL(.max_workers = 1, .overload_after = THRESHOLD);
    target to = {pool, sim_random(2) ? NEW_GROUP(pool, .max_running = sim_random(2)) : NULL};
    for (unsigned haste = 2 + sim_random(6); permitted < TASKS;) {
        if (submitted < TASKS && (permitted == submitted || sim_random(haste))) {
            submitted_at[submitted++] = sim_now();
            OK(submit_to(to, await_permit, NULL));
        } else {
            permitted++;
            sim_latch_signal(&permits);
        }
        sim_sleep(WEFT_MS(1) * (1 + sim_random(30)));
        sim_settle();
        bool overloaded = weft_pool_is_overloaded(pool);
        weft_duration age = permitted + 1 < submitted ? sim_now() - submitted_at[permitted + 1] : 0;
        SIM_CHECK(overloaded || age < THRESHOLD + THRESHOLD / 8);
        SIM_CHECK(!overloaded || age > THRESHOLD - THRESHOLD / 8);
    }
    OK(destroy_target(to));
}

static void ask_about_overload(void *unused) {
    (void)unused;
    for (int i = 0; i < 3; i++)
        SIM_CHECK(!weft_pool_is_overloaded(pool));
}

SCENARIO(overload_is_not_the_askers_own_delay, .machine.punctual = true, .cost = 4) {
    pool = NEW_POOL(.min_workers = 1, .max_workers = 1, .overload_after = THRESHOLD);
    sim_settle();
    weft_pool_pause(pool);
    OK(weft_submit(pool, signal_latch, &ran));
    sim_thread *asker = sim_spawn(ask_about_overload, NULL);
    sim_suspend_after(asker, sim_random(60));
    sim_settle();
    weft_pool_resume(pool);
    sim_sleep(2 * THRESHOLD);
    sim_resume(asker);
    sim_join(asker);
    OK(weft_pool_destroy(pool));
}

SCENARIO(overload_is_asked_about_during_submits, .machine.punctual = true, .cost = 2) {
    pool = NEW_POOL(.max_workers = 1, .idle_timeout = WEFT_FOREVER);
    if (sim_random(2))
        ask_about_overload(NULL);
    signal_at_any_level(NULL);
    sim_latch_wait(&ran, 1);
    sim_sleep(WEFT_MS(200));
    race(signal_at_any_level, NULL, ask_about_overload, NULL, 80);
    OK(weft_pool_destroy(pool));
}

/* ---- Metrics ---- */

static int take_a_step(void *unused) {
    (void)unused;
    sim_sleep(STEP);
    return 0;
}

static void check_about(int64_t time, int64_t wanted) {
    SIM_CHECK(time > wanted - STEP / 4 && time < wanted + STEP / 4);
}

SCENARIO(metrics_time_the_queue_and_the_run, .machine.punctual = true, .cost = 8) {
    weft_metrics metrics;
    bool of_group = sim_random(2);
    pool = NEW_POOL(.max_workers = 1, .measure = !of_group);
    target to = {pool, NEW_GROUP(pool, .measure = of_group, .max_running = sim_random(2))};
    for (int i = 0; i < 3; i++)
        OK(submit_to(to, take_a_step, NULL));
    OK(wait_on(to));
    OK(of_group ? weft_group_get_metrics(to.group, &metrics)
                : weft_pool_get_metrics(pool, &metrics));
    SIM_CHECK(metrics.finished == 3 && metrics.run_time.count == 3);
    check_about(metrics.run_time.min, STEP);
    check_about(metrics.run_time.max, STEP);
    check_about(metrics.queue_time.min, 0);
    check_about(metrics.queue_time.max, 2 * STEP);
    OK(destroy_target(to));
}

static void submit_to_group(void *group) {
    OK(weft_group_submit(group, signal_latch, &ran));
}

SCENARIO(metrics_miss_no_peak_of_a_group, .cost = 2) {
    weft_metrics metrics;
    pool = NEW_POOL(.min_workers = 1, .max_workers = 1);
    weft_group *group = NEW_GROUP(pool, .measure = true);
    weft_pool_pause(pool);
    race(submit_to_group, group, submit_to_group, group, 60);
    OK(weft_pool_destroy(pool));
    OK(weft_group_get_metrics(group, &metrics));
    SIM_CHECK_EQ(metrics.peak_queued, 2);
    OK(weft_group_destroy(group));
}

static target measured;

static void submit_one_at_a_time(void *unused) {
    (void)unused;
    sim_latch own = {0};
    for (unsigned i = 1; i <= 3; i++) {
        OK(submit_to(measured, signal_latch, &own));
        sim_latch_wait(&own, i);
    }
}

static weft_metrics read_metrics(void) {
    weft_metrics metrics;
    OK(measured.group ? weft_group_get_metrics(measured.group, &metrics)
                      : weft_pool_get_metrics(pool, &metrics));
    return metrics;
}

static void read_and_submit(void *unused) {
    (void)read_metrics();
    submit_one_at_a_time(unused);
}

SCENARIO(metrics_invent_no_peak, .cost = 4) {
    bool of_group = sim_random(2);
    pool = NEW_POOL(.max_workers = 1, .measure = !of_group);
    measured = (target){pool, of_group ? NEW_GROUP(pool, .measure = true) : NULL};
    race(sim_random(2) ? read_and_submit : submit_one_at_a_time, NULL, submit_one_at_a_time, NULL,
         60);
    weft_metrics metrics = read_metrics();
    unsigned most = of_group ? 2 : 3; /* a pool also counts a slot that was reserved in vain */
    SIM_CHECK(metrics.peak_queued <= most && metrics.queue_length.max < most);
    OK(destroy_target(measured));
}

SCENARIO(sweep_levels, .sweep = true, .cost = 50) {
    weft_metrics metrics;
    count_logs();
    weft_pool_config config = {.max_workers = 1, .aging = AGING, .measure = sim_random(2)};
    if (weft_pool_create(&pool, &config) != 0)
        return;
    int accepted = 0;
    for (int i = 0; i < 5; i++)
        accepted += submit_somehow(pool, any_level(), count_run, &runs) == 0;
    OK(weft_pool_wait(pool));
    OK(weft_pool_get_metrics(pool, &metrics));
    SIM_CHECK(accepted == 5 || sim_count().faults > 0);
    SIM_CHECK(runs == accepted && metrics.finished == (uint64_t)runs && metrics.queued == 0);
    SIM_CHECK(!config.measure || metrics.run_time.count == metrics.finished);
    OK(weft_pool_destroy(pool));
}
