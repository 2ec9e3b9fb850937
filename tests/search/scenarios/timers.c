/* Timers, in virtual time. */
#include "kit.h"

#define TICK WEFT_MS(0.5)

/* All plain, so that firings which overlap, or one that outlasts the hook, are a race. */
static struct {
    int firings, hooks;
    weft_outcome outcome;
} seen;

static weft_timer *timer;
static sim_latch fired, done;

static int fire(void *unused) {
    (void)unused;
    SIM_CHECK_EQ(seen.hooks, 0);
    seen.firings++;
    sim_latch_signal(&fired);
    dawdle();
    SIM_CHECK_EQ(seen.hooks, 0);
    return 0;
}

static void note_done(void *unused, const weft_outcome *outcome) {
    (void)unused;
    SIM_CHECK_EQ(outcome->ran, seen.firings > 0);
    seen.hooks++;
    seen.outcome = *outcome;
    sim_latch_signal(&done);
}

static weft_timer_config any_config(target to) {
    return (weft_timer_config){sim_random(2) * TICK, sim_random(2) * TICK, to.group,
                               .task.done = note_done};
}

/* ---- Timing ---- */

#define DELAY WEFT_MS(70)
#define PERIOD WEFT_MS(100)
#define SLACK WEFT_MS(5) /* for the steps that a firing takes to start */

static weft_instant began;
static int64_t next_tick, skipped;

static int keep_time(void *unused) {
    weft_duration late = sim_now() - (began + DELAY + next_tick * PERIOD);
    SIM_CHECK(late >= 0 && late < SLACK);
    int64_t overrun = sim_random(4) ? 0 : 1 + sim_random(3);
    sim_sleep(overrun * PERIOD + PERIOD / 2);
    next_tick += 1 + overrun;
    skipped += overrun;
    return fire(unused);
}

SCENARIO(timer_neither_drifts_nor_overlaps, .machine.punctual = true, .cost = 10) {
    enum { FIRINGS = 20 };
    target to = pool_or_new_group(NEW_POOL(.min_workers = 2, .max_workers = 2));
    sim_limit_idle(WEFT_FOREVER);
    sim_settle();
    began = sim_now();
    OK(weft_timer_create(&timer, to.pool, keep_time, NULL,
                         &(weft_timer_config){DELAY, PERIOD, to.group, {0}}));
    sim_latch_wait(&fired, FIRINGS);
    OK(wait_on(to));
    weft_timer_stats stats;
    OK(weft_timer_get_stats(timer, &stats));
    OK(weft_timer_destroy(timer));
    SIM_CHECK_EQ(stats.fired, FIRINGS);
    SIM_CHECK_EQ(stats.missed, skipped);
    OK(destroy_target(to));
}

SCENARIO(timer_tries_again_after_a_refusal, .machine.punctual = true) {
    weft_pool *pool = NEW_POOL(.max_workers = 1);
    sim_limit_idle(WEFT_MS(20));
    OK(weft_timer_create(&timer, pool, fire, NULL,
                         &(weft_timer_config){.delay = WEFT_MS(10), .task.done = note_done}));
    sim_inject(sim_random(2) ? SIM_ALLOCATION : SIM_THREAD_START, 1, true);
    sim_sleep(WEFT_MS(35));
    SIM_CHECK(sim_count().faults > 1);
    OK(weft_timer_check(timer));
    sim_inject(SIM_ANY_CALL, 0, false);
    sim_latch_wait(&done, 1);
    SIM_CHECK_EQ(seen.firings, 1);
    OK(weft_timer_destroy(timer));
    OK(weft_pool_destroy(pool));
}

/* ---- Stopping ---- */

static void pass_some_time(void) {
    if (sim_random(2))
        sim_sleep(TICK * (1 + sim_random(2)) - sim_random(20000));
    dawdle();
}

static int fire_and_fail(void *unused) {
    fire(unused);
    int code = weft_check();
    return code ? code : 1;
}

SCENARIO(timer_destroy_races_a_firing) {
    target to = pool_or_new_group(NEW_POOL(.max_workers = 2));
    weft_timer_config config = any_config(to);
    bool retries = sim_random(4) == 0;
    config.task.retry = (weft_retry){.max_attempts = retries ? 100 : 1, .delay = TICK};
    OK(weft_timer_create(&timer, to.pool, retries ? fire_and_fail : fire, NULL, &config));
    pass_some_time();
    int code = weft_timer_destroy(timer);
    SIM_CHECK(code == 0 || (retries && code == 1));
    SIM_CHECK_EQ(seen.hooks, 1);
    int firings = seen.firings;
    code = destroy_target(to);
    SIM_CHECK(code == 0 || (retries && code == 1));
    SIM_CHECK_EQ(seen.firings, firings);
}

static void cancel_token(void *token) {
    pass_some_time();
    weft_token_cancel(token);
}

SCENARIO(timer_token_races_its_whole_life) {
    target to = pool_or_new_group(NEW_POOL(.max_workers = 1));
    weft_timer_config config = any_config(to);
    OK(weft_token_create(&config.task.token, NULL));
    sim_thread *canceler = sim_spawn(cancel_token, config.task.token);
    OK(weft_timer_create(&timer, to.pool, fire, NULL, &config));
    if (sim_random(2))
        sim_latch_wait(&done, 1);
    pass_some_time();
    OK(weft_timer_destroy(timer));
    SIM_CHECK_EQ(seen.hooks, 1);
    sim_join(canceler);
    weft_token_destroy(config.task.token);
    OK(destroy_target(to));
}

SCENARIO(timer_outlives_its_pool) {
    target to = pool_or_new_group(NEW_POOL(.max_workers = 1));
    weft_timer_config config = any_config(to);
    OK(weft_timer_create(&timer, to.pool, fire, NULL, &config));
    pass_some_time();
    OK(destroy_target(to));
    if (sim_random(2))
        sim_latch_wait(&done, 1);
    int code = weft_timer_destroy(timer);
    SIM_CHECK_EQ(code, config.period == 0 && seen.firings == 1 ? 0 : WEFT_ECLOSED);
    SIM_CHECK(seen.hooks == 1 && seen.outcome.code == code);
}

static int fire_and_destroy(void *unused) {
    OK(weft_timer_destroy(timer));
    return fire(unused);
}

static void destroy_when_done(void *unused, const weft_outcome *outcome) {
    SIM_CHECK_EQ(weft_timer_destroy(timer), outcome->code);
    note_done(unused, outcome);
}

SCENARIO(timer_destroys_itself) {
    target to = pool_or_new_group(NEW_POOL(.max_workers = 1));
    weft_timer_config config = any_config(to);
    bool in_hook = sim_random(2);
    if (in_hook)
        config.task.done = destroy_when_done;
    OK(weft_timer_create(&timer, to.pool, in_hook ? fire : fire_and_destroy, NULL, &config));
    if (!in_hook)
        sim_latch_wait(&fired, 1);
    pass_some_time();
    OK(destroy_target(to));
    sim_latch_wait(&done, 1);
    SIM_CHECK_EQ(seen.hooks, 1);
}

SCENARIO(sweep_timer, .sweep = true, .cost = 50) {
    sim_hold_faults(true);
    count_logs();
    target to = pool_or_new_group(NEW_POOL(.max_workers = 1));
    sim_limit_idle(WEFT_MS(100)); /* a waiter polls while threads are refused */
    weft_timer_config config = any_config(to);
    config.task.name = "swept";
    OK(weft_token_create(&config.task.token, NULL));
    sim_hold_faults(false);
    int code = weft_timer_create(&timer, to.pool, fire, NULL, &config);
    SIM_CHECK(code == 0 || code == WEFT_ENOMEM || code == WEFT_ESYSTEM);
    SIM_CHECK_EQ(timer == NULL, code != 0);
    sim_sleep(2 * TICK);
    OK(weft_timer_destroy(timer));
    SIM_CHECK_EQ(seen.hooks, code == 0);
    weft_token_destroy(config.task.token);
    OK(destroy_target(to));
}
