/* A limited group's turn: no task is left without one, and no limit is passed. See turns.md. */
#include "kit.h"

enum { SUBMITTERS = 2, STEPS = 3 };

static weft_pool *pool;
static weft_group *group;
static unsigned limit;

/* ---- Tasks that check their group's limit, and in a serial one their order and memory ---- */

static struct step { bool accepted, ran, ended; } steps[SUBMITTERS][STEPS];

static int inside;
static int ends; /* plain in a serial group, whose tasks must see each other's writes */
static sim_latch ended;

static int begin_step(void *the_step) {
    SIM_CHECK(sim_tally(&inside, 1) <= (int)limit || limit == 0);
    SIM_CHECK(limit != 1 || ends >= 0);
    ((struct step *)the_step)->ran = true;
    dawdle();
    return 0;
}

static void end_step(void *the_step, const weft_outcome *outcome) {
    struct step *step = the_step;
    SIM_CHECK(!step->ended && step->ran == outcome->ran);
    step->ended = true;
    if (outcome->ran)
        sim_tally(&inside, -1);
    if (limit == 1) {
        ends++;
        OK(sim_tally(&inside, 0));
        for (ptrdiff_t back = (step - *steps) % STEPS; back > 0; back--)
            SIM_CHECK_EQ(step[-back].ended, step[-back].accepted);
    }
    sim_latch_signal(&ended);
}

static void submit_step(struct step *step) {
    step->accepted = true;
    int code = sim_random(4) ? weft_group_submit(group, begin_step, step)
                             : weft_group_submit_batch(group, &(weft_task){begin_step, step}, 1);
    if (code != 0) {
        SIM_CHECK(code == WEFT_ECLOSED || sim_count().faults > 0);
        step->accepted = false;
        sim_latch_signal(&ended);
    }
}

static void ignore_end(void *unused, const weft_outcome *outcome) {
    (void)unused, (void)outcome;
}

/* A task of the group that is not a step. */
static int submit_other(weft_fn fn, void *arg) {
    return weft_group_submit_with(group, fn, arg, &(weft_task_config){.done = ignore_end});
}

static void submit_steps(void *row) {
    for (struct step *step = row; step < (struct step *)row + STEPS; step++) {
        submit_step(step);
        dawdle();
    }
}

static int submit_steps_from_task(void *row) {
    submit_steps(row);
    return 0;
}

static void submit_steps_either_way(void *row) {
    if (sim_random(3))
        submit_steps(row);
    else if (sim_random(2))
        OK(weft_submit(pool, submit_steps_from_task, row));
    else
        OK(weft_run(pool, submit_steps_from_task, row));
}

/* Gives how many were discarded. */
static int check_steps_ended(void) {
    int discarded = 0;
    for (struct step *step = *steps; step < steps[SUBMITTERS - 1] + STEPS; step++) {
        SIM_CHECK_EQ(step->ended, step->accepted);
        discarded += step->ended && !step->ran;
    }
    return discarded;
}

static void set_up(weft_pool *of, weft_group_config config) {
    pool = of;
    limit = config.max_running;
    config.done = end_step;
    group = new_group_with(pool, &config);
}

#define SET_UP(pool, ...) set_up(pool, (weft_group_config){__VA_ARGS__})

static weft_pool *small_pool(void) {
    return NEW_POOL(.max_workers = 1 + sim_random(3));
}

static unsigned small_limit(void) {
    return sim_random(3) ? 1 : 2;
}

static void finish_with_all_run(void) {
    OK(weft_group_destroy(group));
    OK(check_steps_ended());
    OK(weft_pool_wait(pool));
    OK(stats_of(pool).queued);
    OK(weft_pool_destroy(pool));
}

/* ---- Offers ---- */

SCENARIO(turn_comes_though_nobody_waits, .cost = 2) {
    SET_UP(small_pool(), .max_running = small_limit());
    race(submit_steps_either_way, steps[0], submit_steps_either_way, steps[1], 120);
    sim_latch_wait(&ended, SUBMITTERS * STEPS);
    finish_with_all_run();
}

/* Each submit lands about when the turn is being given up. */
SCENARIO(turn_ends_as_a_task_arrives) {
    SET_UP(small_pool(), .max_running = small_limit());
    for (unsigned i = 0; i < STEPS; i++) {
        submit_step(&steps[0][i]);
        sim_latch_wait(&ended, i + 1);
        dawdle();
    }
    finish_with_all_run();
}

static void submit_one(void *step) {
    submit_step(step);
}

SCENARIO(turn_is_not_held_up_by_a_suspended_submitter) {
    sim_latch own = {0};
    SET_UP(NEW_POOL(.min_workers = 1, .max_workers = 1), .max_running = small_limit());
    sim_settle();
    sim_thread *stalled = sim_spawn(submit_one, steps[0]);
    sim_suspend_after(stalled, sim_random(70));
    sim_settle();
    OK(submit_other(signal_latch, &own));
    sim_latch_wait(&own, 1);
    dawdle();
    sim_resume(stalled);
    sim_join(stalled);
    submit_step(steps[1]);
    sim_latch_wait(&ended, 2);
    finish_with_all_run();
}

static meeting pair = {.party = 2};

static void submit_meeting(void *to) {
    OK(weft_group_submit(to, meet, &pair));
}

static int submit_meeting_from_task(void *to) {
    submit_meeting(to);
    return 0;
}

SCENARIO(turn_passes_on_while_there_is_room) {
    pool = NEW_POOL(.max_workers = 2);
    group = NEW_GROUP(pool, .max_running = 2);
    if (sim_random(2))
        OK(weft_group_submit(group, submit_meeting_from_task, group));
    else
        submit_meeting(group);
    dawdle();
    submit_meeting(group);
    sim_latch_wait(&pair.arrived, 2);
    finish_with_all_run();
}

/* The worker that passes the turn on goes off with an older task, which blocks. */
SCENARIO(turn_is_not_left_behind_a_busy_worker) {
    int runs = 0;
    pool = NEW_POOL(.max_workers = 2);
    group = NEW_GROUP(pool, .max_running = 1);
    for (unsigned tiny = sim_random(6); tiny > 0; tiny--)
        OK(weft_group_submit(group, count_run, &runs));
    submit_meeting(group);
    OK(weft_submit(pool, meet, &pair));
    sim_latch_wait(&pair.arrived, 2);
    finish_with_all_run();
}

/* ---- Fairness ---- */

static int rounds[2];

static int count_round(void *own) {
    ++*(int *)own;
    SIM_CHECK(rounds[0] == rounds[1] || rounds[0] == rounds[1] + 1);
    return 0;
}

SCENARIO(turns_alternate_on_one_worker, .cost = 4) {
    pool = NEW_POOL(.max_workers = 1);
    weft_pool_pause(pool);
    for (int *own = rounds; own < rounds + 2; own++) {
        weft_group *lane = NEW_GROUP(pool, .max_running = small_limit());
        for (int i = 0; i < STEPS; i++)
            OK(weft_group_submit(lane, count_round, own));
        weft_group_release(lane);
    }
    OK(weft_pool_destroy(pool));
    SIM_CHECK_EQ(rounds[1], STEPS);
}

/* ---- Helpers ---- */

static int submit_and_wait(void *row) {
    submit_steps(row);
    OK(weft_group_wait(group));
    SIM_CHECK(((struct step *)row)[STEPS - 1].ended);
    return 0;
}

SCENARIO(turn_races_with_a_helper, .cost = 2) {
    unsigned workers = 1 + sim_random(2);
    count_logs();
    SET_UP(NEW_POOL(.max_workers = workers, .max_threads = sim_random(2) ? workers : 0),
           .max_running = small_limit());
    OK(weft_submit(pool, submit_and_wait, steps[0]));
    if (sim_random(2))
        OK(weft_submit(pool, submit_and_wait, steps[1]));
    else
        submit_steps(steps[1]);
    OK(weft_pool_wait(pool));
    finish_with_all_run();
}

static int signal_and_wait(void *done) {
    sim_latch_signal(done);
    OK(weft_group_wait(group));
    return signal_latch(done);
}

static int pause_at_gate(void *at) {
    wait_at_gate(at);
    weft_pool_pause(pool);
    return 0;
}

/* No worker passes the turn on during a pause, so the end of a task must wake the helper. */
SCENARIO(turn_passes_to_a_helper_during_a_pause) {
    gate at = {0};
    sim_latch done = {0};
    SET_UP(NEW_POOL(.max_workers = 2), .max_running = 1);
    OK(submit_other(pause_at_gate, &at));
    sim_latch_wait(&at.arrived, 1);
    submit_step(steps[0]);
    OK(weft_submit(pool, signal_and_wait, &done));
    sim_latch_wait(&done, 1);
    dawdle();
    open_gate(&at);
    sim_latch_wait(&done, 2);
    weft_pool_resume(pool);
    finish_with_all_run();
}

static void pause_pool(void *unused) {
    (void)unused;
    dawdle();
    weft_pool_pause(pool);
}

SCENARIO(turn_is_not_needed_for_a_destroy_during_a_pause, .cost = 2) {
    SET_UP(small_pool(), .max_running = small_limit());
    race(submit_steps, steps[0], pause_pool, NULL, 120);
    OK(weft_group_destroy(group));
    OK(check_steps_ended());
    OK(weft_pool_wait(pool));
    OK(weft_pool_destroy(pool));
}

static int pause_and_meet_child(void *paused) {
    weft_pool_pause(pool);
    sim_latch_signal(paused);
    dawdle();
    submit_meeting(group);
    return meet(&pair);
}

SCENARIO(group_grows_as_its_destroy_begins_during_a_pause) {
    sim_latch paused = {0};
    pool = NEW_POOL(.max_workers = 2);
    group = NEW_GROUP(pool, .max_running = 2 * sim_random(2));
    OK(weft_group_submit(group, pause_and_meet_child, &paused));
    sim_latch_wait(&paused, 1);
    dawdle();
    OK(destroy_target((target){pool, group}));
}

/* ---- Stops ---- */

static void stop_group_or_pool(void *token) {
    target what = {pool, sim_random(3) ? group : NULL};
    dawdle();
    if (token)
        weft_token_cancel(token);
    else if (sim_random(2))
        cancel_target(what);
    else
        OK(shut_down_target(what));
}

static weft_token *token_or_none(void) {
    weft_token *token = NULL;
    if (sim_random(3) == 0)
        OK(weft_token_create(&token, NULL));
    return token;
}

SCENARIO(turn_races_with_a_stop, .cost = 2) {
    weft_token *token = token_or_none();
    SET_UP(small_pool(), .max_running = small_limit(), .token = token);
    submit_steps(steps[0]);
    if (sim_random(4) == 0)
        weft_pool_pause(pool);
    race(submit_steps, steps[1], stop_group_or_pool, token, 120);
    sim_latch_wait(&ended, SUBMITTERS * STEPS);
    int code = weft_group_destroy(group);
    SIM_CHECK_EQ(code, check_steps_ended() ? WEFT_ECANCELED : 0);
    (void)weft_pool_destroy(pool);
    weft_token_destroy(token);
}

static int fail_with_42(void *unused) {
    (void)unused;
    return 42;
}

static void submit_failure(void *unused) {
    dawdle();
    OK(submit_other(fail_with_42, unused));
}

SCENARIO(fail_fast_races_with_submits, .cost = 2) {
    SET_UP(small_pool(), .max_running = sim_random(3), .fail_fast = true);
    race(submit_steps, steps[0], submit_failure, NULL, 120);
    SIM_CHECK_EQ(weft_group_wait(group), 42);
    (void)check_steps_ended();
    submit_step(steps[1]);
    SIM_CHECK(!steps[1]->accepted);
    weft_group_release(group);
    OK(weft_pool_destroy(pool));
}

/* ---- Release. The simulator reports a group that is freed twice, too soon or never. ---- */

static void release_group(void *unused) {
    (void)unused;
    dawdle();
    weft_group_release(group);
}

static void cancel_token(void *token) {
    dawdle();
    weft_token_cancel(token);
}

SCENARIO(release_races_with_the_last_task, .cost = 2) {
    weft_token *token = token_or_none();
    SET_UP(small_pool(), .max_running = sim_random(3), .token = token);
    submit_steps(steps[0]);
    if (sim_random(2))
        OK(submit_other(submit_steps_from_task, steps[1]));
    race(release_group, NULL, cancel_token, token, 40);
    OK(weft_pool_destroy(pool));
    SIM_CHECK(check_steps_ended() == 0 || token);
    weft_token_destroy(token);
}

static void destroy_pool(void *unused) {
    (void)unused;
    OK(weft_pool_destroy(pool));
}

static void submit_and_release(void *row) {
    submit_steps(row);
    weft_group_release(group);
}

SCENARIO(turn_races_with_the_pools_destroy, .cost = 2) {
    SET_UP(small_pool(), .max_running = small_limit());
    submit_step(steps[1]);
    race(submit_and_release, steps[0], destroy_pool, NULL, 150);
    OK(check_steps_ended());
}

/* ---- Without memory or threads ---- */

SCENARIO(sweep_turns, .sweep = true, .cost = 50) {
    sim_hold_faults(true);
    count_logs();
    SET_UP(small_pool(), .max_running = small_limit(), .measure = sim_random(2));
    sim_limit_idle(WEFT_MS(100)); /* a waiter polls while threads are refused */
    sim_hold_faults(false);
    race(submit_steps, steps[0], submit_steps, steps[1], 120);
    sim_latch_wait(&ended, SUBMITTERS * STEPS);
    finish_with_all_run();
}

SCENARIO(sweep_group_options, .sweep = true, .cost = 50) {
    weft_token *token;
    sim_hold_faults(true);
    pool = small_pool();
    OK(weft_token_create(&token, NULL));
    sim_hold_faults(false);
    weft_group_config config = {
        .max_running = 1, .fail_fast = true, .measure = true, .token = token, .max_queued = 4};
    int code = weft_group_create(&group, pool, &config);
    SIM_CHECK(code == 0 || (code == WEFT_ENOMEM && !group));
    bool accepted = group && weft_group_submit(group, fail_with_42, NULL) == 0;
    SIM_CHECK_EQ(weft_group_destroy(group), accepted ? 42 : 0);
    weft_token_cancel(token);
    weft_token_destroy(token);
    OK(weft_pool_destroy(pool));
}
