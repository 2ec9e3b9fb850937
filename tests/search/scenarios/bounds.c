/* A bound's counts, its blocked submitters, its rate and its watermarks. */
#include "kit.h"

static target to;
static gate held;
static item items[4];

/* A pool with this bound or, by seed, a group with it. */
static void set_up(unsigned workers, size_t max_queued, weft_backpressure policy) {
    if (sim_random(2)) {
        to.pool =
            NEW_POOL(.max_workers = workers, .max_queued = max_queued, .backpressure = policy);
    } else {
        to.pool = NEW_POOL(.max_workers = workers);
        to.group = NEW_GROUP(to.pool, .max_running = sim_random(2) * workers, .measure = true,
                             .max_queued = max_queued, .backpressure = policy);
    }
    for (size_t i = 0; i < COUNT_OF(items); i++)
        items[i].to = to;
}

#define POLICY(...) ((weft_backpressure){__VA_ARGS__})

static void hold_worker(void) {
    OK(submit_to(to, wait_at_gate, &held));
    sim_latch_wait(&held.arrived, 1);
}

static weft_metrics metrics_now(void) {
    weft_metrics metrics;
    OK(to.group ? weft_group_get_metrics(to.group, &metrics)
                : weft_pool_get_metrics(to.pool, &metrics));
    return metrics;
}

static void offer_two(void *first) {
    offer(first);
    offer((item *)first + 1);
}

static int count_accepted(void) {
    int accepted = 0;
    for (size_t i = 0; i < COUNT_OF(items); i++) {
        check_kept(&items[i]);
        accepted += items[i].code == 0;
    }
    return accepted;
}

/* ---- Room ---- */

SCENARIO(racing_submits_fill_a_bound_exactly, .cost = 2) {
    unsigned places = 1 + sim_random(3);
    set_up(1, places, POLICY(0));
    hold_worker();
    race(offer_two, &items[0], offer_two, &items[2], 40);
    SIM_CHECK_EQ(metrics_now().peak_queued, places);
    SIM_CHECK_EQ(metrics_now().rejected, 4 - places);
    open_gate(&held);
    OK(destroy_target(to));
    SIM_CHECK_EQ(count_accepted(), places);
}

static int unfinished;

static int leave(void *unused) {
    (void)unused;
    dawdle();
    sim_tally(&unfinished, -1);
    return 0;
}

static void submit_within(void *capacity) {
    for (int i = 0; i < 2; i++) {
        OK(submit_to(to, leave, NULL));
        SIM_CHECK(sim_tally(&unfinished, 1) <= *(int *)capacity);
    }
}

SCENARIO(blocked_submitters_take_each_place_once, .cost = 2) {
    int queue = (int)sim_random(2);
    int capacity = queue + 1 + (int)sim_random(2);
    set_up((unsigned)(capacity - queue), queue ? 1 : WEFT_NO_QUEUE,
           POLICY(.when_full = WEFT_FULL_BLOCK));
    race(submit_within, &capacity, submit_within, &capacity, 80);
    SIM_CHECK(metrics_now().peak_queued <= (uint64_t)capacity);
    OK(destroy_target(to));
    SIM_CHECK_EQ(unfinished, 0);
}

/* ---- What wakes a blocked submitter. In each, nothing else will. ---- */

static sim_latch found_full, returned;

static weft_full_policy announce_and_block(const weft_full_event *event, void *unused) {
    (void)event, (void)unused;
    sim_latch_signal(&found_full);
    return WEFT_FULL_BLOCK;
}

#define BLOCKING POLICY(.on_full = announce_and_block)

static void offer_and_announce(void *it) {
    offer(it);
    sim_latch_signal(&returned);
}

/* Returns when it is about to block, or has. */
static sim_thread *start_submitter(void) {
    sim_thread *submitter = sim_spawn(offer_and_announce, &items[0]);
    sim_latch_wait(&found_full, 1);
    if (sim_random(4) == 0)
        sim_settle();
    dawdle();
    return submitter;
}

SCENARIO(a_resume_or_a_resize_wakes_a_blocked_submitter, .cost = 2) {
    set_up(1, WEFT_NO_QUEUE, BLOCKING);
    bool pauses = to.group || sim_random(2);
    if (pauses)
        weft_pool_pause(to.pool);
    else
        hold_worker();
    sim_thread *submitter = start_submitter();
    if (pauses)
        weft_pool_resume(to.pool);
    else
        OK(weft_pool_add_workers(to.pool, 1));
    sim_join(submitter);
    open_gate(&held);
    OK(destroy_target(to));
    check_ran(&items[0]);
}

static void await_submitter(void *unused, const weft_outcome *outcome) {
    (void)unused, (void)outcome;
    sim_latch_wait(&returned, 1);
}

SCENARIO(leaving_the_queue_wakes_a_blocked_submitter) {
    to.pool = items[0].to.pool = NEW_POOL(.max_queued = 1, .backpressure = BLOCKING);
    weft_pool_pause(to.pool);
    weft_group *doomed = NEW_GROUP(to.pool, .done = await_submitter);
    OK(weft_group_submit(doomed, leave, NULL));
    sim_thread *submitter = start_submitter();
    weft_group_cancel(doomed);
    sim_join(submitter);
    SIM_CHECK_EQ(weft_group_destroy(doomed), WEFT_ECANCELED);
    OK(destroy_target(to));
    check_ran(&items[0]);
}

static sim_latch pool_was_asked;

static weft_full_policy refuse_once_another_blocks(const weft_full_event *event, void *unused) {
    (void)event, (void)unused;
    sim_latch_signal(&pool_was_asked);
    sim_latch_wait(&found_full, 1);
    dawdle();
    return WEFT_FULL_REFUSE;
}

SCENARIO(a_refund_wakes_a_blocked_submitter) {
    to.pool =
        NEW_POOL(.max_queued = WEFT_NO_QUEUE, .backpressure.on_full = refuse_once_another_blocks);
    to.group = NEW_GROUP(to.pool, .max_queued = 1, .backpressure = BLOCKING);
    weft_pool_pause(to.pool);
    items[0].to = items[1].to = to;
    sim_thread *first = sim_spawn(offer, &items[1]);
    sim_latch_wait(&pool_was_asked, 1);
    offer(&items[0]);
    sim_join(first);
    SIM_CHECK(items[0].code == WEFT_EFULL && items[1].code == WEFT_EFULL);
    OK(destroy_target(to));
}

static int wait_for_pool_after_gate(void *pool) {
    wait_at_gate(&held);
    return weft_pool_wait(pool);
}

SCENARIO(a_task_that_waits_lends_its_place_to_a_blocked_submitter, .cost = 2) {
    gate far = {0};
    weft_pool *other = NEW_POOL(.max_workers = 1);
    occupy_workers(other, &far, 1);
    to.pool = items[0].to.pool = NEW_POOL(.max_workers = 1, .max_threads = 1 + sim_random(2),
                                          .max_queued = WEFT_NO_QUEUE, .backpressure = BLOCKING);
    OK(weft_submit(to.pool, wait_for_pool_after_gate, other));
    sim_thread *submitter = start_submitter();
    open_gate(&held);
    sim_join(submitter);
    open_gate(&far);
    OK(weft_pool_wait(to.pool));
    check_ran(&items[0]);

    gate again = {0};
    occupy_workers(to.pool, &again, 1);
    submitter = sim_spawn(offer, &items[0]);
    sim_latch_wait(&found_full, 2); /* so the place has been given back */
    open_gate(&again);
    sim_join(submitter);
    OK(destroy_target(to));
    OK(weft_pool_destroy(other));
}

/* The submitter may outlast the pool and the group, and room may come at the same time. */
SCENARIO(any_stop_ends_a_blocked_submit) {
    set_up(1, WEFT_NO_QUEUE, BLOCKING);
    bool pauses = sim_random(2);
    if (pauses)
        weft_pool_pause(to.pool);
    else
        hold_worker();
    sim_thread *submitter = start_submitter();
    unsigned stop = sim_random(4);
    if (stop == 0)
        cancel_target(to);
    else if (stop == 1)
        weft_pool_close(to.pool);
    if (stop <= 1)
        sim_latch_wait(&returned, 1);
    open_gate(&held);
    if (stop == 2)
        OK(shut_down_target(to));
    int code = destroy_target(to);
    sim_join(submitter);
    SIM_CHECK(items[0].code == WEFT_ECLOSED || (items[0].code == 0 && !pauses && stop > 1));
    SIM_CHECK_EQ(code, check_if_dropped(&items[0]) ? WEFT_ECANCELED : 0);
}

SCENARIO(a_destroy_ends_a_submit_that_is_blocked_by_the_rate, .cost = 2) {
    set_up(1, 0, POLICY(.on_full = announce_and_block, .rate = 1e-3));
    offer(&items[1]);
    sim_thread *submitter = start_submitter();
    OK(destroy_target(to));
    sim_join(submitter);
    SIM_CHECK_EQ(items[0].code, WEFT_ECLOSED);
    check_ran(&items[1]);
}

SCENARIO(a_cancel_ends_its_tasks_blocked_submit, .cost = 2) {
    set_up(1, WEFT_NO_QUEUE, BLOCKING);
    weft_pool_pause(to.pool);
    weft_pool *other = NEW_POOL(.max_workers = 1);
    OK(weft_submit(other, offer_from_task, &items[0]));
    sim_latch_wait(&found_full, 1);
    dawdle();
    weft_pool_cancel(other);
    OK(weft_pool_destroy(other));
    SIM_CHECK_EQ(items[0].code, WEFT_ECANCELED);
    OK(destroy_target(to));
}

static int meet_and_offer(void *first) {
    static meeting workers = {.party = 2};
    meet(&workers);
    offer_two(first);
    return 0;
}

SCENARIO(every_worker_submits_to_its_own_full_pool, .cost = 4) {
    set_up(2, WEFT_NO_QUEUE, POLICY(.when_full = WEFT_FULL_BLOCK));
    weft_task tasks[] = {{meet_and_offer, &items[0]}, {meet_and_offer, &items[2]}};
    OK(submit_batch_to(to, tasks, 2));
    OK(destroy_target(to));
    SIM_CHECK_EQ(count_accepted(), 4);
}

/* ---- In virtual time ---- */

#define SLACK WEFT_MS(5)

static void check_elapsed(weft_instant since, weft_duration wanted) {
    SIM_CHECK(sim_now() - since >= wanted && sim_now() - since < wanted + SLACK);
}

SCENARIO(a_blocked_submit_times_out_on_time, .machine.punctual = true, .cost = 4) {
    bool by_rate = sim_random(2);
    set_up(1, by_rate ? 0 : WEFT_NO_QUEUE,
           POLICY(.when_full = WEFT_FULL_BLOCK, .timeout = WEFT_MS(300), .rate = by_rate));
    sim_limit_idle(WEFT_FOREVER);
    hold_worker();
    weft_instant began = sim_now();
    offer(&items[0]);
    SIM_CHECK_EQ(items[0].code, WEFT_ETIMEDOUT);
    check_elapsed(began, WEFT_MS(300));
    SIM_CHECK_EQ(metrics_now().blocked_too_long, 1);
    open_gate(&held);
    OK(destroy_target(to));
    check_kept(&items[0]);
}

SCENARIO(blocked_submitters_get_just_the_rate, .machine.punctual = true, .cost = 4) {
    int burst = 1 + (int)sim_random(3);
    set_up(1, sim_random(2),
           POLICY(.when_full = WEFT_FULL_BLOCK, .rate = 10, .burst = (size_t)burst));
    sim_limit_idle(WEFT_FOREVER);
    sim_sleep(WEFT_MS(1000)); /* a lull saves up no more than the burst */
    weft_instant began = sim_now();
    sim_thread *other = sim_spawn(offer_two, &items[2]);
    offer_two(&items[0]);
    sim_join(other);
    check_elapsed(began, (4 - burst) * WEFT_MS(100));
    OK(destroy_target(to));
    SIM_CHECK_EQ(count_accepted(), 4);
}

SCENARIO(a_late_submitter_does_not_lower_the_rate, .machine.punctual = true, .cost = 4) {
    set_up(1, 0, POLICY(.when_full = WEFT_FULL_BLOCK, .rate = 10));
    sim_limit_idle(WEFT_FOREVER);
    weft_instant began = sim_now();
    sim_thread *submitter = sim_spawn(offer_two, &items[0]);
    sim_sleep(WEFT_MS(50));
    sim_suspend_after(submitter, 0);
    sim_sleep(WEFT_MS(100));
    sim_resume(submitter);
    sim_join(submitter);
    offer(&items[2]);
    check_elapsed(began, WEFT_MS(200));
    OK(destroy_target(to));
}

SCENARIO(racing_submits_share_one_burst, .cost = 2) {
    size_t burst = 1 + sim_random(3);
    set_up(1, 0, POLICY(.rate = 1e-5, .burst = burst));
    race(offer_two, &items[0], offer_two, &items[2], 40);
    OK(destroy_target(to));
    SIM_CHECK_EQ(count_accepted(), burst);
}

/* ---- Watermarks. The counts are plain, so hooks that overlap are a race. ---- */

static int highs, lows;

static void note_high(void *unused) {
    (void)unused;
    SIM_CHECK_EQ(highs++, lows);
    dawdle();
}

static void note_low(void *unused) {
    (void)unused;
    SIM_CHECK_EQ(++lows, highs);
    dawdle();
}

#define MARKS(high, low)                                                                           \
    POLICY(.high_watermark = (high), .low_watermark = (low), .on_high = note_high,                 \
           .on_low = note_low)

SCENARIO(watermark_hooks_alternate_and_end_low) {
    unsigned high = 1 + sim_random(2);
    set_up(1 + sim_random(2), 0, MARKS(high, sim_random(high)));
    race(offer_two, &items[0], offer_two, &items[2], 60);
    OK(wait_on(to));
    SIM_CHECK_EQ(lows, highs);
    OK(destroy_target(to));
}

static void cancel_group(void *group) {
    weft_group_cancel(group);
}

/* Tasks come as others go, and then nothing moves. */
SCENARIO(the_last_watermark_hook_tells_the_truth) {
    weft_backpressure policy = MARKS(2, 1);
    to.pool = NEW_POOL(.max_queued = 5, .backpressure = policy);
    weft_pool_pause(to.pool);
    weft_group *doomed = new_group(to.pool);
    for (int i = 0; i < 2; i++) {
        OK(weft_group_submit(doomed, leave, NULL));
        items[i].to = to;
    }
    bool stays_high = sim_random(2);
    race(cancel_group, doomed, stays_high ? offer_two : offer, items, 80);
    SIM_CHECK_EQ(highs - lows, stays_high);
    SIM_CHECK_EQ(weft_group_destroy(doomed), WEFT_ECANCELED);
    OK(destroy_target(to));
}

static void pass_through(void *unused) {
    (void)unused;
    for (int i = 0; i < 2; i++) {
        weft_group *group = new_group(to.pool);
        OK(weft_group_submit(group, leave, NULL));
        weft_group_cancel(group);
        weft_group_release(group);
    }
}

SCENARIO(tasks_that_pass_through_cross_no_watermark, .cost = 2) {
    bool is_high = sim_random(2);
    weft_backpressure policy = MARKS(is_high ? 1 : 3, 0);
    to.pool = items[0].to.pool = NEW_POOL(.backpressure = policy);
    weft_pool_pause(to.pool);
    if (is_high)
        offer(&items[0]);
    race(pass_through, NULL, pass_through, NULL, 40);
    SIM_CHECK_EQ(highs, is_high);
    SIM_CHECK_EQ(lows, 0);
    OK(destroy_target(to));
}

/* ---- Discarding, and running on the caller ---- */

SCENARIO(evictions_race_with_workers, .cost = 2) {
    set_up(1 + sim_random(2), 1, POLICY(.when_full = WEFT_FULL_DISCARD_OLDEST));
    race(offer_two, &items[0], offer_two, &items[2], 100);
    int code = wait_on(to);
    uint64_t dropped = 0;
    for (size_t i = 0; i < COUNT_OF(items); i++)
        dropped += check_if_dropped(&items[i]);
    SIM_CHECK_EQ(code, dropped ? WEFT_ECANCELED : 0);
    SIM_CHECK_EQ(metrics_now().discarded, dropped);
    OK(destroy_target(to));
}

static weft_full_policy announce_and_run(const weft_full_event *event, void *unused) {
    (void)announce_and_block(event, unused);
    return WEFT_FULL_RUN_ON_CALLER;
}

SCENARIO(a_task_on_its_caller_races_with_a_stop) {
    set_up(1, WEFT_NO_QUEUE, POLICY(.on_full = announce_and_run));
    weft_pool_pause(to.pool);
    sim_thread *submitter = start_submitter();
    bool shuts_down = sim_random(2);
    if (shuts_down)
        OK(shut_down_target(to));
    int runs_at_shutdown = shuts_down ? items[0].runs : 0;
    int code = destroy_target(to);
    int runs = items[0].runs; /* plain, so it must not run from here on */
    sim_join(submitter);
    SIM_CHECK(items[0].runs == runs && (!shuts_down || runs == runs_at_shutdown));
    SIM_CHECK_EQ(code, check_if_dropped(&items[0]) ? WEFT_ECANCELED : 0);
}

static int destroy_own_target(void *runs) {
    OK(destroy_target(to));
    return count_run(runs);
}

SCENARIO(a_task_on_its_caller_destroys_its_pool, .cost = 4) {
    to = pool_or_new_group(
        NEW_POOL(.max_queued = WEFT_NO_QUEUE, .backpressure.when_full = WEFT_FULL_RUN_ON_CALLER));
    weft_pool_pause(to.pool);
    int runs = 0;
    OK(submit_to(to, destroy_own_target, &runs));
    SIM_CHECK_EQ(runs, 1);
}
