/* A deadline's callback waits for work that needs the timer thread, on which it runs. */
#include "kit.h"

static weft_pool *pool;
static weft_group *group;
static int runs, code;
static bool shuts_down;
static sim_latch returned;

static void wait_for_the_group(const weft_error *reason, void *arg) {
    (void)reason;
    (void)arg;
    if (shuts_down)
        OK(weft_group_shutdown(group));
    code = weft_group_wait(group);
    sim_latch_signal(&returned);
}

static int wait_as_a_guest(void *arg) {
    wait_for_the_group(NULL, arg);
    return 0;
}

static void wait_within_a_run(const weft_error *reason, void *arg) {
    (void)reason;
    OK(weft_run(pool, wait_as_a_guest, arg));
}

SCENARIO(deadline_callback_waits_for_a_delayed_task, .cost = 2) {
    pool = NEW_POOL(.max_workers = 1);
    group = NEW_GROUP(pool, .max_running = sim_random(2));
    shuts_down = sim_random(2);
    OK(weft_group_submit_with(group, count_run, &runs, &(weft_task_config){.delay = WEFT_MS(3)}));
    weft_token *token;
    weft_subscription *subscription;
    OK(weft_token_create_with(&token, &(weft_token_config){.timeout = WEFT_MS(1)}));
    OK(weft_token_subscribe(&subscription, token,
                            sim_random(2) ? wait_for_the_group : wait_within_a_run, NULL));
    sim_latch_wait(&returned, 1);
    SIM_CHECK(code == 0 ? runs == 1 : shuts_down && runs == 0 && code == WEFT_ECANCELED);
    weft_subscription_destroy(subscription);
    weft_token_destroy(token);
    SIM_CHECK_EQ(destroy_target((target){pool, group}), code);
}

/* ---- One callback while another waits ---- */

static weft_token *inner_token;
static weft_subscription *inner_subscription;
static weft_cancel_fn inner_callback;

static void run_something(const weft_error *reason, void *arg) {
    (void)reason;
    (void)arg;
    OK(weft_run(pool, count_run, &runs));
}

static int outwait_a_deadline_then_fork(void *unused) {
    (void)unused;
    int delayed_runs = 0;
    OK(weft_token_create_with(&inner_token, &(weft_token_config){.timeout = 1}));
    OK(weft_token_subscribe(&inner_subscription, inner_token, inner_callback, NULL));
    OK(weft_group_submit_with(group, count_run, &delayed_runs,
                              &(weft_task_config){.delay = WEFT_MS(2)}));
    OK(weft_group_wait(group));
    meeting both = {.party = 2};
    return weft_both(meet, &both, meet, &both);
}

static void run_around_a_deadline(const weft_error *reason, void *arg) {
    (void)reason;
    OK(weft_run(pool, outwait_a_deadline_then_fork, arg));
    sim_latch_signal(&returned);
}

static void overlap(weft_cancel_fn inner) {
    inner_callback = inner;
    pool = NEW_POOL(.max_workers = 2);
    group = new_group(pool);
    weft_token *token;
    weft_subscription *subscription;
    OK(weft_token_create_with(&token, &(weft_token_config){.timeout = WEFT_MS(1)}));
    OK(weft_token_subscribe(&subscription, token, run_around_a_deadline, NULL));
    sim_latch_wait(&returned, 1);
    weft_subscription_destroy(subscription);
    weft_subscription_destroy(inner_subscription);
    weft_token_destroy(token);
    weft_token_destroy(inner_token);
    OK(destroy_target((target){pool, group}));
}

SCENARIO(deadline_callback_forks_after_another_has_run, .cost = 2) {
    overlap(run_something);
    SIM_CHECK_EQ(runs, 1);
}

static void wait_for_the_pool(const weft_error *reason, void *arg) {
    (void)reason;
    (void)arg;
    bool is_in_the_run = weft_current_token(); /* it subscribed after the deadline */
    SIM_CHECK_EQ(weft_pool_wait(pool), is_in_the_run ? WEFT_EDEADLOCK : 0);
}

SCENARIO(deadline_callback_waits_for_the_run_of_another, .cost = 2) {
    overlap(wait_for_the_pool);
}
