/* Futures and timers at the edges: a pool that has gone, is stopping, or has no thread to spare. */
#include "kit.h"

static gate busy;

static int give_nothing(void *unused, void **result) {
    (void)unused;
    (void)result;
    return 0;
}

/* ---- A pool that has gone ---- */

static int go_on(void *unused, const weft_input *input, void **result) {
    (void)input;
    return give_nothing(unused, result);
}

static int submit_future(void *future) {
    return weft_future_submit(future, NULL, give_nothing, NULL);
}

/* The antecedent keeps the pool through a station that is not the one that outsiders use. */
SCENARIO(future_is_continued_after_its_pool_has_gone) {
    weft_pool *pool = NEW_POOL(.max_workers = 2);
    weft_future *antecedent;
    occupy_workers(pool, &busy, 1);
    OK(weft_run(pool, submit_future, &antecedent));
    open_gate(&busy);
    OK(weft_pool_destroy(pool));
    for (int i = 0; i < 2; i++) {
        weft_future *dependent;
        bool combines = sim_random(2);
        OK(combines ? weft_future_all(&dependent, &antecedent, 1)
                    : weft_future_then(&dependent, antecedent, go_on, NULL));
        SIM_CHECK_EQ(weft_future_wait(dependent), combines ? 0 : WEFT_ECLOSED);
        weft_future_release(dependent);
    }
    weft_future_release(antecedent);
}

/* ---- A stop ---- */

static weft_future *sibling;

static void await_sibling(void *unused, const weft_outcome *outcome) {
    (void)unused;
    (void)outcome;
    open_gate(&busy);
    SIM_CHECK_EQ(weft_future_wait(sibling), WEFT_ECANCELED);
}

/* The thread that calls a hook must leave the later tasks within the worker's reach. */
SCENARIO(future_is_awaited_by_a_hook_of_the_same_stop) {
    weft_pool *pool = NEW_POOL(.max_workers = 1);
    unsigned limit = sim_random(3);
    weft_group *group = sim_random(4) ? NEW_GROUP(pool, .max_running = limit) : NULL;
    target to = {pool, limit == 1 || sim_random(2) ? NULL : group};
    int runs = 0;
    occupy_workers(pool, &busy, 1);
    if (sim_random(2)) /* whoever ends it goes on with a limited group */
        OK(submit_with_to(to, count_run, &runs, &(weft_task_config){0}));
    OK(submit_with_to(to, count_run, &runs, &(weft_task_config){.done = await_sibling}));
    OK(weft_future_submit_with(&sibling, pool, give_nothing, NULL,
                               &(weft_future_config){.group = group}));
    cancel_target(to);
    (void)weft_group_destroy(group);
    (void)weft_pool_destroy(pool);
    weft_future_release(sibling);
}

/* ---- No thread to spare ---- */

static int cancel_future(void *future, void **result) {
    weft_future_cancel(future);
    return give_nothing(NULL, result);
}

static int await_three_in(void *group) {
    weft_future *inputs[3];
    weft_future *all;
    OK(weft_future_submit_with(&inputs[0], NULL, give_nothing, NULL,
                               &(weft_future_config){.group = group, .task.delay = WEFT_FOREVER}));
    OK(weft_future_submit_with(&inputs[1], NULL, give_nothing, NULL,
                               &(weft_future_config){.group = group, .task.delay = WEFT_MS(1)}));
    OK(weft_future_submit_with(&inputs[2], NULL, cancel_future, inputs[0],
                               &(weft_future_config){.group = group}));
    OK(weft_future_all(&all, inputs, 3));
    SIM_CHECK_EQ(weft_future_wait(all), WEFT_ECANCELED);
    weft_future_release(all);
    for (int i = 0; i < 3; i++)
        weft_future_release(inputs[i]);
    return 0;
}

/* The second makes room for the third, while the first still waits out its delay. */
SCENARIO(future_waiter_looks_past_a_parked_task) {
    weft_pool *pool = NEW_POOL(.max_workers = 1, .max_threads = 1);
    weft_group *group = NEW_GROUP(pool, .max_running = 2);
    OK(weft_submit(pool, await_three_in, group));
    OK(weft_pool_wait(pool));
    SIM_CHECK_EQ(destroy_target((target){pool, group}), WEFT_ECANCELED);
}

static int await_any(void *the_meeting) {
    weft_future *inputs[2];
    weft_future *any;
    OK(meet(the_meeting));
    for (int i = 0; i < 2; i++)
        OK(submit_future(&inputs[i]));
    OK(weft_future_any(&any, inputs, 2));
    OK(weft_future_wait(any));
    weft_future_release(any);
    for (int i = 0; i < 2; i++)
        weft_future_release(inputs[i]);
    return 0;
}

/* Each may find the other still running, and leave its inputs to that. */
SCENARIO(future_every_thread_waits_for_an_any) {
    weft_pool *pool = NEW_POOL(.max_workers = 2, .max_threads = 2);
    meeting both = {.party = 2};
    for (int i = 0; i < 2; i++)
        OK(weft_submit(pool, await_any, &both));
    OK(weft_pool_destroy(pool));
}

SCENARIO(future_any_is_awaited_while_threads_are_refused) {
    weft_pool *pool = NEW_POOL(.min_workers = 1, .max_workers = 1);
    meeting alone = {.party = 1};
    sim_limit_idle(WEFT_MS(50)); /* a waiter polls during a refusal */
    sim_inject(SIM_THREAD_START, 1, true);
    OK(weft_submit(pool, await_any, &alone));
    OK(weft_pool_destroy(pool));
}

static int fail_once(void *runs) {
    return ++*(int *)runs == 1;
}

static int await_future_in(void *group) {
    weft_future *future;
    OK(weft_future_submit_with(&future, NULL, give_nothing, NULL,
                               &(weft_future_config){.group = group}));
    OK(weft_future_wait(future));
    weft_future_release(future);
    return 0;
}

/* Tasks that are between attempts have all the group's places. */
SCENARIO(future_last_thread_makes_room_in_a_limited_group) {
    weft_pool *pool = NEW_POOL(.max_workers = 1, .max_threads = 1);
    weft_group *group = NEW_GROUP(pool, .max_running = 2);
    weft_task_config retried = {.retry = {.max_attempts = 2, .delay = WEFT_MS(1)}};
    int runs[2] = {0};
    for (int i = 0; i < 2; i++)
        OK(weft_group_submit_with(group, fail_once, &runs[i], &retried));
    sim_settle();
    OK(weft_submit(pool, await_future_in, group));
    OK(weft_pool_wait(pool));
    OK(destroy_target((target){pool, group}));
}

/* ---- Refusals ---- */

SCENARIO(timer_is_refused_a_level_that_nobody_serves, .cost = 100) {
    weft_pool *pool = NEW_POOL(.max_workers = 1);
    weft_timer *timer;
    int runs = 0;
    OK(weft_pool_assign_worker(pool, 0, WEFT_SERVES(WEFT_REALTIME)));
    SIM_CHECK_EQ(weft_timer_create(&timer, pool, count_run, &runs,
                                   &(weft_timer_config){.task.priority = WEFT_BACKGROUND}),
                 WEFT_EINVAL);
    OK(weft_pool_destroy(pool));
}
