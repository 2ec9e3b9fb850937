/* What a map promises about its items, its failures and its progress. */
#include "fanout_kit.h"

enum { MOST_ITEMS = 8 };

typedef struct {
    weft_pool *pool;
    size_t count;
    weft_map_config config;
    unsigned failing; /* a bit for each item */
    bool heeds_cancel;
    sim_latch *begun;

    int runs[MOST_ITEMS];
    const weft_error *own[MOST_ITEMS], *errors[MOST_ITEMS];
    int running, successes;
    sim_thread *caller;
    size_t reported;
} trial;

static int run_item(size_t index, void *the_trial) {
    trial *it = the_trial;
    int running = sim_tally(&it->running, 1);
    SIM_CHECK(it->config.max_running == 0 || running <= (int)it->config.max_running);
    SIM_CHECK(!weft_last_error());
    if (it->begun)
        sim_latch_signal(it->begun);
    take_a_while();
    it->runs[index]++;
    int code = it->heeds_cancel ? weft_check() : 0;
    if (code == 0 && (it->failing >> index & 1)) {
        code = weft_fail(ITEM_FAILED, "page %zu is corrupt", index);
        it->own[index] = weft_error_keep(weft_last_error());
    } else if (code == 0) {
        (void)weft_fail(ITEM_FAILED, "handled by the item");
        sim_tally(&it->successes, 1);
    }
    sim_tally(&it->running, -1);
    return code;
}

static void count_progress(size_t done, size_t total, void *the_trial) {
    trial *it = the_trial;
    SIM_CHECK(sim_self() == it->caller);
    SIM_CHECK_EQ(done, ++it->reported);
    SIM_CHECK_EQ(total, it->count);
    SIM_CHECK((int)done <= sim_tally(&it->successes, 0));
}

static void plan_trial(trial *it, weft_pool *pool) {
    *it = (trial){.pool = pool,
                  .count = 1 + sim_random(MOST_ITEMS),
                  .config = {.max_running = sim_random(4),
                             .blocking = sim_random(3) == 0,
                             .progress = sim_random(3) ? NULL : count_progress,
                             .errors = sim_random(2) ? it->errors : NULL}};
}

static size_t count_started(const trial *it) {
    size_t started = 0;
    while (started < it->count && it->runs[started])
        started++;
    return started;
}

/* Checks what holds however a map ends. */
static int run_trial(void *the_trial) {
    trial *it = the_trial;
    it->caller = sim_self();
    int code = weft_map(it->pool, it->count, run_item, it, &it->config);
    SIM_CHECK_EQ(sim_tally(&it->running, 0), 0);
    size_t started = count_started(it);
    int successes = sim_tally(&it->successes, 0);
    SIM_CHECK_EQ(code == 0, successes == (int)it->count);
    SIM_CHECK_EQ(it->reported, it->config.progress ? successes : 0);
    if (code == ITEM_FAILED && sim_count().faults == 0)
        SIM_CHECK(weft_last_error() == it->own[weft_failure_at(0)->index]);
    for (size_t i = 0; i < it->count; i++) {
        SIM_CHECK_EQ(it->runs[i], i < started);
        SIM_CHECK(!it->own[i] || code == weft_error_code(it->own[i]) || sim_count().faults > 0);
        if (it->config.errors && i >= started)
            SIM_CHECK_EQ(weft_error_code(it->errors[i]), WEFT_ECANCELED);
        else if (it->config.errors && (it->own[i] || !it->heeds_cancel))
            SIM_CHECK(it->errors[i] == it->own[i]);
        weft_error_release(it->errors[i]);
        weft_error_release(it->own[i]);
    }
    return code;
}

SCENARIO(map_runs_each_item_once) {
    trial it;
    plan_trial(&it, any_pool());
    OK(call_from_anywhere(it.pool, run_trial, &it));
    OK(weft_pool_destroy(it.pool));
}

SCENARIO(map_returns_an_items_own_error) {
    trial it;
    plan_trial(&it, any_pool());
    it.failing = 1U << sim_random((unsigned)it.count) | 1U << sim_random(MOST_ITEMS);
    it.heeds_cancel = true;
    it.config.keep_going = sim_random(3) == 0;
    SIM_CHECK_EQ(call_from_anywhere(it.pool, run_trial, &it), ITEM_FAILED);
    SIM_CHECK(!it.config.keep_going || count_started(&it) == it.count);
    OK(weft_pool_destroy(it.pool));
    weft_clear_error();
}

SCENARIO(map_survives_an_upset) {
    trial it;
    upset by;
    plan_trial(&it, any_pool());
    upset_begin(&by, it.pool);
    it.begun = &by.begun;
    it.heeds_cancel = sim_random(2);
    it.config.token = by.token;
    it.config.timeout = by.timeout;
    it.config.keep_going = sim_random(2);
    int code = call_from_anywhere(it.pool, run_trial, &it);
    upset_end(&by, code, it.successes == (int)it.count);
}

static int run_inner_map(size_t index, void *trials) {
    return run_trial((trial *)trials + index);
}

static int run_outer_map(void *trials) {
    weft_map_config config = {.blocking = sim_random(2), .max_running = 2};
    return weft_map(((trial *)trials)->pool, 2, run_inner_map, trials, &config);
}

SCENARIO(map_nests, .cost = 2) {
    weft_pool *pool = any_pool();
    trial inner[2];
    for (int i = 0; i < 2; i++) {
        plan_trial(&inner[i], pool);
        inner[i].count = 3;
        inner[i].heeds_cancel = true;
    }
    bool fails = sim_random(2);
    inner[sim_random(2)].failing = fails ? 1U << sim_random(3) : 0;
    SIM_CHECK_EQ(call_from_anywhere(pool, run_outer_map, inner), fails ? ITEM_FAILED : 0);
    OK(weft_pool_destroy(pool));
    weft_clear_error();
}

SCENARIO(map_survives_refusals, .sweep = true, .cost = 20) {
    sim_hold_faults(true);
    trial it;
    plan_trial(&it, any_pool());
    sim_limit_idle(WEFT_MS(100)); /* waiters poll for a thread */
    it.failing = sim_random(2) << sim_random(MOST_ITEMS);
    it.config.timeout = sim_random(2) ? WEFT_FOREVER - 1 : 0;
    sim_hold_faults(false);
    int code = run_trial(&it);
    SIM_CHECK(code == 0 || it.failing || count_started(&it) == 0);
    OK(weft_pool_destroy(it.pool));
    weft_clear_error();
}

/* ---- The gate ---- */

typedef struct {
    sim_latch first_began, other_began;
    sim_thread *held;
    int is_stuck; /* a tally: the held runner is standing still */
    size_t failed_at;
    int ran[MOST_ITEMS];
} gate_race;

static int hold_runner_or_fail(size_t index, void *the_race) {
    gate_race *race = the_race;
    sim_tally(&race->ran[index], 1);
    if (index == 0) {
        race->held = sim_self();
        sim_latch_signal(&race->first_began);
        sim_latch_wait(&race->other_began, 1);
        sim_suspend_after(race->held, sim_random(16));
    } else if (index == 1) {
        sim_latch_wait(&race->first_began, 1);
        sim_latch_signal(&race->other_began);
        sim_tally(&race->is_stuck, sim_await_suspension(race->held));
    } else if (sim_tally(&race->is_stuck, 0) > 0) {
        race->failed_at = index;
        return ITEM_FAILED;
    }
    return 0;
}

static void resume_when_settled(void *the_race) {
    gate_race *race = the_race;
    sim_latch_wait(&race->other_began, 1);
    sim_sleep(WEFT_MS(1));
    sim_tally(&race->is_stuck, -1);
    sim_resume(race->held);
}

/* One runner stands still, somewhere on its way to its next item, while the other takes an item
 * and fails. Whatever it had seen of the gate by then, it must start no later item. */
SCENARIO(map_starts_nothing_past_a_failure, .machine.punctual = true) {
    weft_pool *pool = NEW_POOL(.max_workers = 2, .max_threads = 2);
    gate_race race = {.failed_at = MOST_ITEMS};
    sim_thread *resumer = sim_spawn(resume_when_settled, &race);
    int code = weft_map(pool, MOST_ITEMS, hold_runner_or_fail, &race, NULL);
    sim_join(resumer);
    SIM_CHECK_EQ(code, race.failed_at < MOST_ITEMS ? ITEM_FAILED : 0);
    for (size_t i = 0; i < MOST_ITEMS; i++)
        SIM_CHECK_EQ(race.ran[i], i <= race.failed_at);
    OK(weft_pool_destroy(pool));
    weft_clear_error();
}

/* Item 0 fails once 1 and 2 are waiting to be canceled. By seed they pass that on, hide it, or turn
 * it into a failure of their own. */
static int fail_among_siblings(size_t index, void *started) {
    SIM_CHECK(index < 3);
    if (index == 0) {
        sim_latch_wait(started, 2);
        return ITEM_FAILED;
    }
    const int answers[] = {await_cancel(started), 0, ITEM_FAILED + 1};
    return answers[sim_random(COUNT_OF(answers))];
}

SCENARIO(map_failure_cancels_its_siblings) {
    bool blocking = sim_random(2);
    weft_pool *pool = NEW_POOL(.max_workers = blocking ? 1 : 3);
    sim_latch started = {0};
    weft_map_config config = {.max_running = 3, .blocking = blocking};
    SIM_CHECK_EQ(weft_map(pool, SIZE_MAX, fail_among_siblings, &started, &config), ITEM_FAILED);
    SIM_CHECK_EQ(weft_failure_at(0)->index, 0);
    OK(weft_pool_destroy(pool));
    weft_clear_error();
}

static int stop_from_within(size_t index, void *token) {
    SIM_CHECK_EQ(index, 0);
    weft_token_cancel(token);
    return 0;
}

static int map_until_canceled(void *pool) {
    weft_token *unused = NULL;
    if (sim_random(2))
        OK(weft_token_create(&unused, NULL));
    weft_map_config config = {.max_running = 1, .token = unused};
    SIM_CHECK_EQ(weft_map(pool, 3, stop_from_within, weft_current_token(), &config),
                 WEFT_ECANCELED);
    SIM_CHECK_EQ(weft_check(), WEFT_ECANCELED);
    weft_token_destroy(unused);
    return 0;
}

SCENARIO(map_inherits_its_callers_cancel) {
    weft_pool *pool = any_pool();
    weft_group *group = new_group(pool);
    OK(weft_group_submit(group, map_until_canceled, pool));
    OK(weft_group_destroy(group));
    OK(weft_pool_destroy(pool));
}

/* ---- Progress ---- */

typedef struct {
    int results[3];
    sim_latch reports;
} lockstep;

static int await_earlier_reports(size_t index, void *the_steps) {
    lockstep *steps = the_steps;
    sim_latch_wait(&steps->reports, (unsigned)index);
    take_a_while();
    steps->results[index] = 1;
    return 0;
}

static void read_result(size_t done, size_t total, void *the_steps) {
    (void)total;
    lockstep *steps = the_steps;
    SIM_CHECK(steps->results[done - 1]);
    sim_latch_signal(&steps->reports);
}

static int map_in_lockstep(void *pool) {
    lockstep steps = {0};
    return weft_map(pool, COUNT_OF(steps.results), await_earlier_reports, &steps,
                    &(weft_map_config){.progress = read_result, .blocking = sim_random(2)});
}

SCENARIO(map_reports_each_success_and_shows_its_writes) {
    weft_pool *pool = NEW_POOL(.max_workers = 1 + sim_random(2));
    OK(call_from_anywhere(pool, map_in_lockstep, pool));
    OK(weft_pool_destroy(pool));
}
