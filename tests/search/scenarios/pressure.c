/* Bounds, policies, retries, timeouts and stops all at once, mixed by seed. Whatever happens, each
 * task has one end, a serial group keeps its order, and the counts and the room add up. */
#include "kit.h"

enum { EACH = 3, SUBMITTERS = 2, FAILURE = 7, POOL_PLACES = 2 };

typedef struct job {
    const struct job *before; /* its submitter's last accepted one, if their order is promised */
    int failures;
    int attempts, hooks, code;
    int refusal;
    weft_future *future; /* if it was submitted as one */
} job;

static target to;
static bool is_serial;
static weft_token *token;
static job jobs[SUBMITTERS][EACH];
static int serial_steps; /* plain, so a serial group's tasks and hooks must not overlap */
static int highs, lows;

static void take_turn(const job *it) {
    SIM_CHECK_EQ(it->hooks, 0);
    if (!is_serial)
        return;
    serial_steps++;
    SIM_CHECK(!it->before || it->before->hooks == 1);
}

static int run_job(void *arg) {
    job *it = arg;
    take_turn(it);
    dawdle();
    return ++it->attempts <= it->failures ? FAILURE : 0;
}

static int run_job_of_future(void *it, void **result) {
    (void)result;
    return run_job(it);
}

static void job_done(void *arg, const weft_outcome *outcome) {
    job *it = arg;
    take_turn(it);
    SIM_CHECK_EQ(outcome->ran, it->attempts > 0);
    SIM_CHECK_EQ(outcome->code == 0, it->attempts > it->failures);
    it->code = outcome->code;
    it->hooks++;
}

static weft_duration now_and_then(void) {
    return sim_random(4) ? 0 : 1 + sim_random(100000);
}

static int submit_job(job *it) {
    if (sim_random(3) == 0)
        return submit_batch_to(to, &(weft_task){run_job, it}, 1);
    it->failures = (int)sim_random(3);
    weft_task_config config = {.token = sim_random(4) ? NULL : token,
                               .timeout = now_and_then(),
                               .delay = now_and_then(),
                               .retry = {.max_attempts = 2, .delay = 1 + now_and_then()}};
    if (sim_random(3))
        return submit_with_to(to, run_job, it, &config);
    return weft_future_submit_with(&it->future, to.pool, run_job_of_future, it,
                                   &(weft_future_config){.group = to.group, .task = config});
}

static void submit_jobs(void *first) {
    const job *before = NULL;
    for (job *it = first; it < (job *)first + EACH; it++) {
        it->before = before;
        int code = it->refusal = submit_job(it);
        bool lacked = (code == WEFT_ENOMEM || code == WEFT_ESYSTEM) && sim_count().faults > 0;
        SIM_CHECK(code == 0 || code == WEFT_EFULL || code == WEFT_ETIMEDOUT ||
                  code == WEFT_ECLOSED || lacked);
        if (code == 0)
            before = it;
    }
    for (job *it = first; it < (job *)first + EACH; it++) {
        if (!it->future)
            continue;
        if (sim_random(4) == 0)
            weft_future_cancel(it->future);
        int code = weft_future_wait(it->future);
        SIM_CHECK_EQ(code, it->code);
        weft_future_release(it->future);
    }
}

static int submit_jobs_and_help(void *first) {
    submit_jobs(first);
    if (to.group)
        (void)weft_group_wait(to.group);
    return 0;
}

static void submit_jobs_in_a_run(void *first) {
    if (weft_run(to.pool, submit_jobs_and_help, first) != 0)
        submit_jobs(first);
}

/* ---- Setting up ---- */

static bool is_measuring_room;

static weft_full_policy any_policy(const weft_full_event *event, void *unused) {
    (void)event, (void)unused;
    if (is_measuring_room)
        return WEFT_FULL_REFUSE;
    return sim_random(2) ? WEFT_FULL_DISCARD_OLDEST
                         : (weft_full_policy)sim_random(WEFT_FULL_OVERDRAW + 1);
}

static void note_high(void *unused) {
    (void)unused;
    SIM_CHECK_EQ(highs++, lows);
}

static void note_low(void *unused) {
    (void)unused;
    SIM_CHECK_EQ(++lows, highs);
}

static void set_up(void) {
    weft_backpressure policy = {.on_full = any_policy, .timeout = now_and_then()};
    weft_pool_config config = {.max_workers = 1 + sim_random(2),
                               .idle_timeout = now_and_then(),
                               .done = job_done,
                               .max_queued = POOL_PLACES,
                               .backpressure = policy};
    config.max_threads = sim_random(2) * config.max_workers;
    config.backpressure.high_watermark = 2;
    config.backpressure.on_high = note_high;
    config.backpressure.on_low = note_low;
    to.pool = new_pool(&config);
    sim_limit_idle(WEFT_MS(100)); /* a waiter polls while threads are refused */
    OK(weft_token_create(&token, NULL));
    if (sim_random(4) == 0)
        return;
    unsigned max_running = sim_random(2) ? 1 : 2 * sim_random(2);
    is_serial = max_running == 1;
    to.group = NEW_GROUP(to.pool, .done = job_done, .max_running = max_running, .measure = true,
                         .max_queued = sim_random(2), .backpressure = policy);
}

/* ---- What goes on meanwhile, and what must hold afterwards ---- */

static void disturb(void) {
    bool pauses = sim_random(3) == 0;
    if (pauses)
        weft_pool_pause(to.pool);
    sim_sleep(sim_random(100000));
    target what = sim_random(2) ? to : (target){.pool = to.pool};
    unsigned action = sim_random(6);
    if (action == 0)
        cancel_target(what);
    else if (action == 1)
        OK(shut_down_target(what));
    else if (action == 2)
        weft_token_cancel(token);
    if (pauses)
        weft_pool_resume(to.pool);
}

static void check_counts(const weft_metrics *metrics) {
    uint64_t accepted = 0;
    uint64_t attempts = 0;
    uint64_t succeeded = 0;
    uint64_t failed = 0;
    uint64_t timed_out = 0;
    uint64_t rejected = 0;
    for (int i = 0; i < SUBMITTERS * EACH; i++) {
        const job *it = &jobs[i / EACH][i % EACH];
        SIM_CHECK_EQ(it->hooks, it->refusal == 0);
        accepted += it->refusal == 0;
        attempts += (uint64_t)it->attempts;
        succeeded += it->hooks && it->code == 0;
        failed += it->code == FAILURE;
        timed_out += it->code == WEFT_ETIMEDOUT;
        rejected += it->refusal == WEFT_EFULL || it->refusal == WEFT_ETIMEDOUT;
    }
    SIM_CHECK_EQ(metrics->queued + metrics->delayed + metrics->running, 0);
    SIM_CHECK_EQ(metrics->finished, succeeded + failed);
    SIM_CHECK_EQ(metrics->failed, failed);
    SIM_CHECK_EQ(metrics->discarded, accepted - succeeded - failed);
    SIM_CHECK_EQ(metrics->retries, attempts - succeeded - failed);
    SIM_CHECK_EQ(metrics->timed_out, timed_out);
    SIM_CHECK_EQ(metrics->rejected, rejected);
}

static void ignore_outcome(void *unused, const weft_outcome *outcome) {
    (void)unused, (void)outcome;
}

static void check_room_is_whole(void) {
    OK(weft_pool_restart(to.pool));
    is_measuring_room = true;
    weft_group *probe = NEW_GROUP(to.pool, .done = ignore_outcome);
    gate shut = {0};
    weft_task tasks[POOL_PLACES + 2];
    size_t capacity = POOL_PLACES + stats_of(to.pool).max_workers;
    for (size_t i = 0; i < capacity; i++)
        tasks[i] = (weft_task){wait_at_gate, &shut};
    OK(weft_group_submit_batch(probe, tasks, capacity));
    SIM_CHECK_EQ(weft_group_submit(probe, wait_at_gate, &shut), WEFT_EFULL);
    open_gate(&shut);
    OK(weft_group_destroy(probe));
}

static void apply_pressure(void) {
    sim_hold_faults(true);
    set_up();
    sim_hold_faults(false);
    sim_thread *first = sim_spawn(submit_jobs, jobs[0]);
    sim_thread *second = sim_spawn(sim_random(3) ? submit_jobs : submit_jobs_in_a_run, jobs[1]);
    disturb();
    sim_join(first);
    sim_join(second);
    (void)wait_on(to);
    sim_hold_faults(true);

    weft_metrics metrics;
    if (to.group) {
        OK(weft_group_get_metrics(to.group, &metrics));
        check_counts(&metrics);
        (void)weft_group_destroy(to.group);
    }
    (void)weft_pool_wait(to.pool);
    OK(weft_pool_get_metrics(to.pool, &metrics));
    check_counts(&metrics);
    SIM_CHECK_EQ(highs, lows);
    check_room_is_whole();
    OK(weft_pool_destroy(to.pool));
    weft_token_destroy(token);
}

SCENARIO(pressure_of_every_kind, .cost = 2) {
    apply_pressure();
}

SCENARIO(sweep_pressure, .sweep = true, .cost = 100) {
    apply_pressure();
}
