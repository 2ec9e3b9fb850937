/* Places where options meet each other, or stops and pauses. The random programs led to them. */
#include "kit.h"

/* The turn has ended by the time that the task does, so only the handle keeps the group. */
SCENARIO(limited_group_is_freed_as_its_last_task_ends) {
    weft_pool *pool = NEW_POOL(.max_workers = 2);
    weft_group *group = new_group_with(pool, &(weft_group_config){.max_running = 2});
    int runs = 0;
    OK(weft_group_submit(group, count_run, &runs));
    OK(weft_group_destroy(group));
    SIM_CHECK_EQ(runs, 1);
    OK(weft_pool_destroy(pool));
}

static int fail_once_canceled(void *started_latch) {
    SIM_CHECK_EQ(await_cancel(started_latch), WEFT_ECANCELED);
    return 7;
}

/* A restart undoes the pool's cancel, but not the group's own failure. */
SCENARIO(group_fails_fast_while_its_pool_is_canceled) {
    weft_pool *pool = NEW_POOL(.max_workers = 1);
    weft_group *group = new_group_with(pool, &(weft_group_config){.fail_fast = true});
    bool only_passes_cancel_on = sim_random(2);
    sim_latch started = {0};
    OK(weft_group_submit(group, only_passes_cancel_on ? await_cancel : fail_once_canceled,
                         &started));
    sim_latch_wait(&started, 1);
    weft_pool_cancel(pool);
    OK(weft_pool_restart(pool));
    int runs = 0;
    SIM_CHECK_EQ(weft_group_submit(group, count_run, &runs),
                 only_passes_cancel_on ? 0 : WEFT_ECLOSED);
    SIM_CHECK_EQ(weft_group_destroy(group), only_passes_cancel_on ? WEFT_ECANCELED : 7);
    OK(weft_pool_destroy(pool));
}

static struct {
    weft_group *group;
    int older_runs;
} overtaking;

static int fail_first_attempt(void *attempts) {
    return ++*(int *)attempts == 1;
}

static int check_older_has_run(void *unused) {
    (void)unused;
    SIM_CHECK_EQ(overtaking.older_runs, 1);
    return 0;
}

static int submit_both_and_let_retries_fall_due(void *pool) {
    OK(weft_group_submit(overtaking.group, count_run, &overtaking.older_runs));
    OK(weft_submit(pool, check_older_has_run, NULL));
    sim_sleep(WEFT_MS(2));
    return 0;
}

SCENARIO(retries_do_not_cost_a_group_its_place, .machine.punctual = true) {
    weft_pool *pool = NEW_POOL(.max_workers = 1);
    overtaking.group = new_group(pool);
    int attempts[3] = {0};
    weft_task_config retried = {.retry = {.max_attempts = 2, .delay = WEFT_MS(1)}};
    for (size_t i = 0; i < COUNT_OF(attempts); i++)
        OK(weft_group_submit_with(overtaking.group, fail_first_attempt, &attempts[i], &retried));
    OK(weft_submit(pool, submit_both_and_let_retries_fall_due, pool));
    OK(weft_pool_wait(pool));
    OK(destroy_target((target){pool, overtaking.group}));
}

static void cancel_token(void *token) {
    weft_token_cancel(token);
}

static void submit_and_wait_twice(void *group) {
    int runs = 0;
    weft_task_config with_own_token = {.timeout = WEFT_MS(60000)};
    if (weft_group_submit_with(group, count_run, &runs, &with_own_token) != 0)
        return;
    int first = weft_group_wait(group);
    SIM_CHECK_EQ(first, runs ? 0 : WEFT_ECANCELED);
    SIM_CHECK_EQ(weft_group_wait(group), first);
}

/* A task with a token of its own sees the group's before the callback has stopped the group. */
SCENARIO(drop_by_a_groups_token_is_reported_for_good, .machine.punctual = true) {
    weft_pool *pool = NEW_POOL(.min_workers = 1, .max_workers = 1);
    weft_token *token;
    OK(weft_token_create(&token, NULL));
    weft_group *group = new_group_with(pool, &(weft_group_config){.token = token});
    race(cancel_token, token, submit_and_wait_twice, group, 20);
    weft_group_release(group);
    weft_token_destroy(token);
    OK(weft_pool_destroy(pool));
}

static void cancel_with_a_reason(void *token) {
    weft_token_cancel_with(token, "moved");
}

static void read_why_it_is_refused(void *group) {
    SIM_CHECK_EQ(weft_group_submit(group, count_run, NULL), WEFT_ECLOSED);
    const weft_error *cause = weft_error_cause(weft_last_error());
    SIM_CHECK(!cause || weft_error_code(cause) == WEFT_ECANCELED);
    weft_clear_error();
}

/* The group is closed already, so its flags tell the submit nothing of the reason. */
SCENARIO(refusal_gets_a_reason_that_is_just_arriving, .cost = 2) {
    weft_pool *pool = NEW_POOL(0);
    weft_token *token;
    OK(weft_token_create(&token, NULL));
    weft_group *group = new_group_with(pool, &(weft_group_config){.token = token});
    weft_group_close(group);
    race(read_why_it_is_refused, group, cancel_with_a_reason, token, 20);
    weft_token_destroy(token);
    OK(destroy_target((target){pool, group}));
}

/* ---- A continuation comes from another thread while its group is being destroyed ---- */

static int pass_on(void *runs, const weft_input *input, void **result) {
    *result = input->value;
    return count_run(runs);
}

struct late_continuation {
    weft_future *antecedent, *continuation;
    sim_latch began;
    int runs;
};

static int outlast_the_continuation(void *arg) {
    struct late_continuation *late = arg;
    sim_latch_signal(&late->began);
    return weft_future_wait(late->continuation);
}

static void resolve_late(void *promise) {
    dawdle();
    OK(weft_promise_resolve(promise, NULL));
    weft_promise_destroy(promise);
}

SCENARIO(continuation_joins_a_group_whose_task_awaits_it, .cost = 2) {
    weft_pool *its_pool = NEW_POOL(.max_workers = 2);
    weft_group *its_group = NEW_GROUP(its_pool, .max_running = 2 * sim_random(2));
    struct late_continuation late = {0};
    weft_promise *promise;
    OK(weft_promise_create(&promise, &late.antecedent, NULL));
    OK(weft_future_then_with(&late.continuation, late.antecedent, NULL, pass_on, &late.runs,
                             &(weft_future_config){.group = its_group}));
    OK(weft_group_submit(its_group, outlast_the_continuation, &late));
    sim_latch_wait(&late.began, 1);
    sim_thread *resolver = sim_spawn(resolve_late, promise);
    OK(weft_group_destroy(its_group));
    SIM_CHECK_EQ(late.runs, 1);
    sim_join(resolver);
    weft_future_release(late.continuation);
    weft_future_release(late.antecedent);
    OK(weft_pool_destroy(its_pool));
}

/* ---- A submit that a close refuses is in no histogram ---- */

static void close_the_group(void *measured) {
    weft_group_close(measured);
}

SCENARIO(refused_submit_leaves_no_queue_length, .cost = 4) {
    weft_pool *its_pool = NEW_POOL(.max_workers = 1, .measure = true);
    item one = {.to = {its_pool, NEW_GROUP(its_pool, .measure = true)}};
    race(offer, &one, close_the_group, one.to.group, 60);
    OK(wait_on(one.to));
    static weft_metrics metrics;
    OK(weft_group_get_metrics(one.to.group, &metrics));
    SIM_CHECK_EQ(metrics.queue_length.count, metrics.finished);
    OK(weft_pool_get_metrics(its_pool, &metrics));
    SIM_CHECK_EQ(metrics.queue_length.count, metrics.finished);
    OK(destroy_target(one.to));
}
