/* Tasks that wait on the timer thread, for a delay or another attempt, and their timeouts. */
#include "kit.h"

static target to;

/* A task that fails so many times. Its fields are plain, so each attempt must see the last. */
typedef struct {
    int failures;
    int attempts, hooks, code;
    weft_instant started[6];
    sim_latch tried;
} flaky;

enum { FAILURE = 7 };

static int try_flaky(void *arg) {
    flaky *it = arg;
    SIM_CHECK_EQ(it->hooks, 0);
    it->started[it->attempts++] = sim_now();
    sim_latch_signal(&it->tried);
    return it->attempts <= it->failures ? weft_fail(FAILURE, "not yet") : 0;
}

static void flaky_done(void *arg, const weft_outcome *outcome) {
    flaky *it = arg;
    SIM_CHECK_EQ(it->hooks++, 0);
    SIM_CHECK_EQ(outcome->ran, it->attempts > 0);
    if (outcome->ran && outcome->code != 0 && outcome->code != FAILURE)
        SIM_CHECK_EQ(weft_error_code(weft_error_cause(outcome->error)), FAILURE);
    it->code = outcome->code;
}

#define SUBMIT(it, ...)                                                                            \
    OK(submit_with_to(to, try_flaky, it, &(weft_task_config){.done = flaky_done, __VA_ARGS__}))
#define HOUR WEFT_MS(3600000)
#define SLACK WEFT_MS(2)

/* The pool or, by seed, a group in it that may be serial. */
static void aim_at(weft_pool *pool) {
    unsigned kind = sim_random(3);
    to = (target){pool, kind ? NEW_GROUP(pool, .max_running = kind - 1) : NULL};
}

static weft_duration a_moment(void) {
    return 1 + sim_random(1U << (8 + sim_random(9)));
}

static weft_token *new_token(void) {
    weft_token *token;
    OK(weft_token_create(&token, NULL));
    return token;
}

/* ---- In virtual time ---- */

static void check_between(weft_duration elapsed, weft_duration least, weft_duration most) {
    SIM_CHECK(elapsed >= least && elapsed < most + SLACK);
}

SCENARIO(the_back_off_follows_its_rule, .machine.punctual = true, .cost = 8) {
    static const struct {
        weft_retry retry;
        int milliseconds[4];
    } rules[] = {
        {{0}, {10, 20, 40, 80}},
        {{.max_delay = WEFT_MS(5)}, {5, 5, 5, 5}},
        {{.delay = WEFT_MS(20), .factor = 1}, {20, 20, 20, 20}},
        {{.factor = 3, .max_delay = WEFT_MS(100)}, {10, 30, 90, 100}},
        {{.delay = WEFT_MS(10000)}, {10000, 20000, 30000, 30000}},
        {{.delay = WEFT_MS(50000)}, {50000, 50000, 50000, 50000}},
        {{.delay = WEFT_MS(1000), .jitter = 0.5}, {1000, 2000, 4000, 8000}},
    };
    unsigned rule = sim_random(COUNT_OF(rules));
    weft_retry retry = rules[rule].retry;
    retry.max_attempts = 5;
    aim_at(NEW_POOL(.max_workers = 1));
    sim_limit_idle(WEFT_FOREVER);
    flaky it = {.failures = 9};
    weft_instant began = sim_now();
    SUBMIT(&it, .delay = WEFT_MS(70), .retry = retry);
    SIM_CHECK_EQ(destroy_target(to), FAILURE);
    SIM_CHECK_EQ(it.attempts, 5);
    check_between(it.started[0] - began, WEFT_MS(70), WEFT_MS(70));
    bool was_cut = false;
    for (int i = 0; i < 4; i++) {
        weft_duration full = WEFT_MS(rules[rule].milliseconds[i]);
        weft_duration gap = it.started[i + 1] - it.started[i];
        check_between(gap, retry.jitter > 0 ? full / 2 : full, full);
        was_cut |= gap < full;
    }
    SIM_CHECK_EQ(was_cut, retry.jitter > 0);
}

static int fail_then_sleep(void *it) {
    int code = try_flaky(it);
    return code ? code : weft_sleep(WEFT_FOREVER);
}

SCENARIO(a_timeout_covers_all_attempts, .machine.punctual = true, .cost = 4) {
    aim_at(NEW_POOL(.max_workers = 2));
    sim_limit_idle(WEFT_FOREVER);
    flaky it = {.failures = (int)sim_random(5)};
    weft_instant began = sim_now();
    OK(submit_with_to(to, fail_then_sleep, &it,
                      &(weft_task_config){.timeout = WEFT_MS(100), .retry.max_attempts = 9}));
    /* Attempts begin at 0, 10, 30 and 70 ms, and a fifth would at 150. */
    SIM_CHECK_EQ(wait_on(to), it.failures < 4 ? WEFT_ETIMEDOUT : FAILURE);
    weft_duration end = it.failures < 4 ? WEFT_MS(100) : WEFT_MS(70);
    check_between(sim_now() - began, end, end + SLACK);
    OK(destroy_target(to));
}

static void keep_nudging(void *pool) {
    for (int i = 0; i < 4; i++) {
        sim_sleep(i < 2 ? WEFT_MS(0.5) : (weft_duration)sim_random(20000));
        weft_pool_close(pool);
    }
}

/* A close rings the alarm of each parked task, which may be just setting out on its next attempt.
 */
SCENARIO(a_false_alarm_hastens_neither_attempt_nor_timeout, .machine.punctual = true, .cost = 2) {
    aim_at(NEW_POOL(.max_workers = 1));
    sim_limit_idle(WEFT_MS(200));
    flaky it = {0};
    weft_instant began = sim_now();
    OK(submit_with_to(to, fail_then_sleep, &it,
                      &(weft_task_config){.timeout = WEFT_MS(100), .delay = WEFT_MS(1)}));
    keep_nudging(to.pool);
    SIM_CHECK_EQ(destroy_target(to), WEFT_ETIMEDOUT);
    SIM_CHECK(it.started[0] - began >= WEFT_MS(1));
    SIM_CHECK(sim_now() - began >= WEFT_MS(100));
}

/* ---- Races ---- */

SCENARIO(a_timeout_races_with_the_end_of_its_task, .cost = 2) {
    aim_at(NEW_POOL(.max_workers = 2));
    flaky it = {.failures = (int)sim_random(3)};
    SUBMIT(&it, .timeout = a_moment(), .delay = sim_random(2) * a_moment(),
           .retry = {.max_attempts = 3, .delay = a_moment()});
    int code = destroy_target(to);
    SIM_CHECK_EQ(it.hooks, 1);
    SIM_CHECK_EQ(code, it.code);
    SIM_CHECK_EQ(code == 0, it.attempts > it.failures);
}

SCENARIO(any_stop_finds_a_task_that_is_being_parked) {
    aim_at(NEW_POOL(.max_workers = 1 + sim_random(2)));
    weft_token *token = new_token();
    flaky it = {.failures = 1};
    SUBMIT(&it, .token = token, .retry = {.max_attempts = 2, .delay = HOUR});
    sim_latch_wait(&it.tried, 1);
    if (sim_random(2))
        weft_pool_pause(to.pool);
    dawdle();
    weft_instant began = sim_now();
    unsigned stop = sim_random(5);
    if (stop == 0)
        weft_token_cancel(token);
    else if (stop <= 2)
        cancel_target(stop == 1 ? to : (target){.pool = to.pool});
    else
        OK(shut_down_target(stop == 3 ? to : (target){.pool = to.pool}));
    int code = wait_on(to);
    SIM_CHECK_EQ(code, it.code);
    SIM_CHECK(it.hooks == 1 && (it.attempts == 1 || sim_now() - began > HOUR / 2));
    (void)weft_group_destroy(to.group);
    (void)weft_pool_destroy(to.pool);
    weft_token_destroy(token);
}

static weft_token *own_token;

static int lend_own_token(void *it) {
    own_token = weft_current_token();
    return try_flaky(it);
}

static sim_latch canceled;

static void await_canceler(void *it, const weft_outcome *outcome) {
    sim_latch_wait(&canceled, 1);
    flaky_done(it, outcome);
}

SCENARIO(its_own_token_reaches_a_parked_task, .machine.punctual = true, .cost = 4) {
    aim_at(NEW_POOL(.max_workers = 1));
    flaky it = {.failures = 1};
    weft_task_config config = {
        .done = await_canceler, .timeout = 2 * HOUR, .retry = {.max_attempts = 2, .delay = HOUR}};
    OK(submit_with_to(to, lend_own_token, &it, &config));
    sim_latch_wait(&it.tried, 1);
    dawdle();
    weft_token_cancel(own_token);
    sim_latch_signal(&canceled);
    SIM_CHECK(destroy_target(to) != 0 && it.attempts == 1);
}

/* No worker will come for it. */
SCENARIO(a_stop_finds_a_task_on_its_way_back_to_a_paused_pool) {
    weft_pool *pool = NEW_POOL(.max_workers = 1);
    to = (target){pool, NEW_GROUP(pool, .max_running = sim_random(2))};
    flaky it = {.failures = 1};
    weft_duration back_off = WEFT_MS(1);
    SUBMIT(&it, .retry = {.max_attempts = 2, .delay = back_off});
    sim_latch_wait(&it.tried, 1);
    weft_pool_pause(pool);
    sim_sleep(back_off);
    dawdle();
    OK(weft_group_shutdown(to.group));
    SIM_CHECK_EQ(it.hooks, 1);
    SIM_CHECK_EQ(destroy_target(to), it.code);
}

SCENARIO(a_destroy_awaits_a_parked_task_through_a_pause, .cost = 2) {
    aim_at(NEW_POOL(.max_workers = 1 + sim_random(2)));
    flaky it = {.failures = 2};
    SUBMIT(&it, .retry = {.max_attempts = 3, .delay = a_moment()});
    dawdle();
    weft_pool_pause(to.pool);
    OK(destroy_target(to));
    SIM_CHECK(it.attempts == 3 && it.hooks == 1);
}

static sim_latch submitted, ended;

static int destroy_and_fail(void *it) {
    sim_latch_wait(&submitted, 1);
    if (((flaky *)it)->attempts == 0)
        OK(destroy_target(to));
    return try_flaky(it);
}

static void signal_end(void *it, const weft_outcome *outcome) {
    flaky_done(it, outcome);
    sim_latch_signal(&ended);
}

/* With a cancel, it is the timer thread that frees the pool. */
SCENARIO(a_parked_task_is_the_last_of_an_orphaned_pool, .cost = 2) {
    aim_at(NEW_POOL(.max_workers = 1));
    static flaky it = {.failures = 1};
    weft_token *token = new_token();
    weft_task_config config = {
        .done = signal_end, .token = token, .retry = {.max_attempts = 2, .delay = a_moment()}};
    OK(submit_with_to(to, destroy_and_fail, &it, &config));
    sim_latch_signal(&submitted);
    sim_latch_wait(&it.tried, 1);
    dawdle();
    if (sim_random(2))
        weft_token_cancel(token);
    weft_token_destroy(token);
    sim_latch_wait(&ended, 1);
}

static int retry_in_a_group(void *it) {
    to.group = NEW_GROUP(to.pool, .max_running = sim_random(2));
    SUBMIT(it, .delay = sim_random(2) * a_moment(),
           .retry = {.max_attempts = 3, .delay = a_moment()});
    return weft_group_destroy(to.group);
}

SCENARIO(the_only_thread_waits_for_a_parked_task, .cost = 2) {
    to.pool = NEW_POOL(.max_workers = 1, .max_threads = 1);
    flaky it = {.failures = 2};
    OK(weft_submit(to.pool, retry_in_a_group, &it));
    OK(weft_pool_destroy(to.pool));
    SIM_CHECK_EQ(it.attempts, 3);
}

/* Once there is a worker no other can start, so the task depends on the last one's staying. */
SCENARIO(the_last_worker_stays_for_a_parked_task, .cost = 2) {
    bool on_caller = sim_random(2);
    to = pool_or_new_group(NEW_POOL(.max_workers = 2, .idle_timeout = 1000,
                                    .max_queued = WEFT_NO_QUEUE,
                                    .backpressure.when_full = WEFT_FULL_RUN_ON_CALLER));
    flaky it = {.failures = 1};
    if (on_caller)
        weft_pool_pause(to.pool);
    SUBMIT(&it, .retry = {.max_attempts = 2, .delay = a_moment()});
    sim_inject(SIM_THREAD_START, 1, true);
    weft_pool_resume(to.pool);
    OK(destroy_target(to));
    SIM_CHECK_EQ(it.attempts, 2);
}

SCENARIO(the_last_worker_leaves_once_a_parked_task_has_gone, .machine.punctual = true) {
    to.pool = NEW_POOL(.min_workers = 2, .idle_timeout = 1000);
    weft_token *token = new_token();
    flaky it = {0};
    SUBMIT(&it, .token = token, .delay = HOUR);
    sim_settle();
    OK(weft_pool_resize(to.pool, 0, 2));
    dawdle();
    weft_token_cancel(token);
    SIM_CHECK_EQ(wait_on(to), WEFT_ECANCELED);
    sim_sleep(WEFT_MS(100));
    SIM_CHECK_EQ(weft_pool_workers(to.pool), 0);
    OK(destroy_target(to));
    weft_token_destroy(token);
}

SCENARIO(a_retry_needs_no_second_place, .cost = 2) {
    to = pool_or_new_group(NEW_POOL(.max_workers = 2, .max_queued = WEFT_NO_QUEUE));
    flaky it = {.failures = 1};
    item other = {.to = to};
    SUBMIT(&it, .retry = {.max_attempts = 2, .delay = a_moment()});
    sim_latch_wait(&it.tried, 1);
    dawdle();
    offer(&other);
    OK(destroy_target(to));
    check_ran(&other);
}
