/* Futures, promises and the completion queue. */
#include "kit.h"

#define CONFIG(...) (&(weft_future_config){__VA_ARGS__})
#define FAILURE 42

/* A result is a block, so that using one too early or too late is a fault. */
static void *new_result(int number) {
    int *block = sim_alloc(sizeof *block);
    *block = number;
    return block;
}

static void free_result(void *block) {
    sim_free(block, sizeof(int));
}

static const weft_future_config owned = {.destroy_result = free_result};
static weft_pool *pool;
static weft_promise *promises[2];
static int hooks;

static int give_one(void *unused, void **result) {
    (void)unused;
    *result = new_result(1);
    return 0;
}

static int add_one(void *unused, const weft_input *input, void **result) {
    (void)unused;
    *result = new_result(*(int *)input->value + 1);
    return 0;
}

static int pass_on(void *unused, const weft_input *input, void **result) {
    (void)unused;
    *result = input->value;
    return 0;
}

static void count_hook(void *unused, const weft_outcome *outcome) {
    (void)unused, (void)outcome;
    hooks++;
}

static weft_future *submitted(const weft_future_config *config) {
    weft_future *future;
    OK(weft_future_submit_with(&future, pool, give_one, NULL, config));
    return future;
}

static weft_future *promised(weft_promise **promise) {
    weft_future *future;
    OK(weft_promise_create(promise, &future, free_result));
    return future;
}

/* These three consume the handles that they are given. */
static weft_future *after(weft_future *antecedent, const weft_future_config *config) {
    weft_future *future;
    OK(weft_future_then_with(&future, antecedent, pool, add_one, NULL, config));
    weft_future_release(antecedent);
    return future;
}

static weft_future *combined(bool any, weft_future *first, weft_future *second) {
    weft_future *future;
    OK((any ? weft_future_any : weft_future_all)(&future, (weft_future *[]){first, second}, 2));
    weft_future_release(first);
    weft_future_release(second);
    return future;
}

/* Its number, which is 0 for no result, or else its failure's code. */
static int outcome_of(weft_future *future) {
    void *result;
    int code = weft_future_get(future, &result);
    int number = result ? *(int *)result : code;
    weft_future_release(future);
    weft_clear_error();
    return number;
}

static void resolve(void *promise) {
    int code = weft_promise_resolve(promise, new_result(1));
    SIM_CHECK(code == 0 || code == WEFT_ECANCELED);
    weft_promise_destroy(promise);
}

static void reject(void *promise) {
    OK(weft_promise_fail(promise, weft_fail(FAILURE, "no")));
    weft_promise_destroy(promise);
}

static void cancel(void *future) {
    weft_future_cancel(future);
}

static void cancel_token(void *token) {
    weft_token_cancel(token);
}

static void release(void *future) {
    weft_future_release(future);
}

static weft_group *serial_group(void) {
    weft_group *group;
    OK(weft_group_create(&group, pool, &(weft_group_config){.max_running = 1}));
    return group;
}

/* ---- Handing over ---- */

SCENARIO(future_is_released_as_its_wait_returns) {
    pool = NEW_POOL(.max_workers = 2, .done = count_hook);
    SIM_CHECK_EQ(outcome_of(submitted(&owned)), 1);
    SIM_CHECK_EQ(hooks, 1);
    weft_future_release(submitted(&owned));
    OK(weft_pool_destroy(pool));
}

SCENARIO(future_promise_wakes_its_waiter) {
    weft_future *future = promised(&promises[0]);
    bool fails = sim_random(2);
    sim_thread *completer = sim_spawn(fails ? reject : resolve, promises[0]);
    dawdle();
    SIM_CHECK_EQ(outcome_of(future), fails ? FAILURE : 1);
    sim_join(completer);
}

static void resolve_only(void *promise) {
    OK(weft_promise_resolve(promise, new_result(1)));
}

SCENARIO(future_waiter_destroys_the_promise) {
    weft_future *future = promised(&promises[0]);
    sim_thread *completer = sim_spawn(resolve_only, promises[0]);
    SIM_CHECK_EQ(outcome_of(future), 1);
    weft_promise_destroy(promises[0]);
    sim_join(completer);
}

SCENARIO(future_release_races_its_completion) {
    count_logs();
    weft_future *future = promised(&promises[0]);
    bool fails = sim_random(2);
    race(fails ? reject : resolve, promises[0], release, future, 12);
    SIM_CHECK_EQ(logs_at(WEFT_LOG_ERROR), fails);
}

static void expect_one(void *future) {
    SIM_CHECK_EQ(outcome_of(future), 1);
}

SCENARIO(future_last_reader_destroys_a_shared_result) {
    weft_future *future = promised(&promises[0]), *sharer;
    OK(weft_future_any(&sharer, &future, 1));
    resolve(promises[0]);
    race(expect_one, future, expect_one, sharer, 8);
}

SCENARIO(future_take_races_a_continuation) {
    pool = NEW_POOL(.max_workers = 1);
    weft_future *root = submitted(&owned), *next;
    OK(weft_future_then_with(&next, root, NULL, add_one, NULL, &owned));
    void *result;
    if (weft_future_take(root, &result) == 0)
        free_result(result);
    weft_future_release(root);
    int outcome = outcome_of(next);
    SIM_CHECK(outcome == 2 || (outcome == WEFT_EINVAL && result));
    OK(weft_pool_destroy(pool));
}

/* ---- Continuations and combinations ---- */

SCENARIO(future_then_races_its_antecedent) {
    pool = NEW_POOL(.max_workers = 2);
    weft_future *root = promised(&promises[0]);
    bool fails = sim_random(2);
    sim_thread *completer = sim_spawn(fails ? reject : resolve, promises[0]);
    dawdle();
    SIM_CHECK_EQ(outcome_of(after(after(root, &owned), &owned)), fails ? FAILURE : 3);
    sim_join(completer);
    OK(weft_pool_destroy(pool));
}

SCENARIO(future_cancel_races_a_continuations_submit) {
    count_logs();
    target to = pool_or_new_group(pool = NEW_POOL(.max_workers = 1));
    weft_future_config config = {
        .destroy_result = free_result, .group = to.group, .task.done = count_hook};
    weft_future *next = after(promised(&promises[0]), &config);
    if (sim_random(2))
        race(resolve, promises[0], cancel, next, 60);
    else
        race(cancel, next, resolve, promises[0], 20);
    int outcome = outcome_of(next);
    SIM_CHECK(outcome == 2 || outcome == WEFT_ECANCELED);
    SIM_CHECK_EQ(hooks, 1);
    (void)destroy_target(to);
    SIM_CHECK_EQ(logs_at(WEFT_LOG_ERROR), 0);
}

SCENARIO(future_cancel_needs_no_worker) {
    pool = NEW_POOL(.max_workers = 1);
    weft_pool_pause(pool);
    weft_future *next = after(promised(&promises[0]), &owned);
    race(resolve, promises[0], cancel, next, 60);
    SIM_CHECK(weft_future_is_ready(next));
    SIM_CHECK_EQ(outcome_of(next), WEFT_ECANCELED);
    OK(weft_pool_destroy(pool));
}

static void make_with_token(void *token) {
    weft_future_config config = {.destroy_result = free_result,
                                 .task = {.done = count_hook, .token = token}};
    bool is_stalled = sim_random(2);
    if (is_stalled)
        weft_pool_pause(pool);
    weft_future *future = sim_random(2) ? submitted(&config) : after(submitted(&owned), &config);
    int outcome = outcome_of(future);
    SIM_CHECK(outcome == WEFT_ECANCELED || (outcome > 0 && !is_stalled));
    SIM_CHECK_EQ(hooks, 1);
}

SCENARIO(future_token_races_its_making_and_freeing) {
    pool = NEW_POOL(.max_workers = 1);
    weft_token *token;
    OK(weft_token_create(&token, NULL));
    race(make_with_token, token, cancel_token, token, sim_random(2) ? 40 : 200);
    weft_token_destroy(token);
    OK(weft_pool_destroy(pool));
}

static void stop_pool(void *unused) {
    (void)unused;
    OK(weft_pool_shutdown(pool));
}

SCENARIO(future_shutdown_wakes_the_waiter) {
    pool = NEW_POOL(.max_workers = 1);
    weft_future *last = after(submitted(&owned), &owned);
    sim_thread *stopper = sim_spawn(stop_pool, NULL);
    int outcome = outcome_of(last);
    SIM_CHECK(outcome == 2 || outcome == WEFT_ECANCELED || outcome == WEFT_ECLOSED);
    sim_join(stopper);
    (void)weft_pool_destroy(pool);
}

SCENARIO(future_continuation_races_its_pools_destroy) {
    pool = NEW_POOL(.max_workers = 1, .done = count_hook);
    weft_future *next = after(promised(&promises[0]), &owned);
    sim_thread *completer = sim_spawn(resolve, promises[0]);
    dawdle();
    OK(weft_pool_destroy(pool));
    int outcome = outcome_of(next);
    SIM_CHECK(outcome == 2 || outcome == WEFT_ECLOSED);
    SIM_CHECK_EQ(hooks, 1);
    sim_join(completer);
}

SCENARIO(future_combination_races_its_inputs) {
    count_logs();
    weft_future *inputs[] = {promised(&promises[0]), promised(&promises[1])}, *future;
    bool any = sim_random(2), fails = sim_random(2), cancels = sim_random(4) == 0;
    sim_thread *completers[] = {sim_spawn(fails ? reject : resolve, promises[0]),
                                sim_spawn(resolve, promises[1])};
    dawdle();
    OK((any ? weft_future_any : weft_future_all)(&future, inputs, 2));
    if (cancels)
        weft_future_cancel(future);
    int outcome = outcome_of(future);
    if (!cancels || outcome != WEFT_ECANCELED) {
        SIM_CHECK_EQ(outcome, any ? 1 : fails * FAILURE);
        SIM_CHECK(weft_future_is_ready(inputs[0]) + weft_future_is_ready(inputs[1]) >= 2 - any);
    }
    for (int i = 0; i < 2; i++) {
        weft_future_release(inputs[i]);
        sim_join(completers[i]);
    }
}

/* ---- Waiting in a task ---- */

struct waiter {
    weft_future *future;
    int outcome;
};

static int wait_in_task(void *arg) {
    struct waiter *waiter = arg;
    waiter->outcome = outcome_of(waiter->future);
    return 0;
}

/* The pool's only thread waits while this one does `meanwhile`. */
static int await_alone(weft_future *future, void (*meanwhile)(void *), void *arg) {
    struct waiter waiter = {future, 0};
    OK(weft_submit(pool, wait_in_task, &waiter));
    dawdle();
    if (sim_random(2))
        sim_settle();
    meanwhile(arg);
    OK(weft_pool_wait(pool));
    return waiter.outcome;
}

static void make_lonely_pool(void) {
    count_logs();
    pool = NEW_POOL(.max_workers = 1, .max_threads = 1);
}

SCENARIO(future_waiter_wakes_for_what_it_can_run) {
    make_lonely_pool();
    weft_future_config config = {.destroy_result = free_result,
                                 .group = sim_random(2) ? serial_group() : NULL};
    config.task.delay = sim_random(3) ? 0 : WEFT_MS(1);
    weft_future *last = after(after(promised(&promises[0]), &config), &owned);
    SIM_CHECK_EQ(await_alone(last, resolve, promises[0]), 3);
    OK(destroy_target((target){pool, config.group}));
}

static void fail_one_and_resolve_other(void *unused) {
    (void)unused;
    race(reject, promises[0], resolve, promises[1], 20);
}

SCENARIO(future_waiter_follows_a_combination) {
    make_lonely_pool();
    bool any = sim_random(2);
    weft_future *future =
        combined(any, promised(&promises[0]), after(promised(&promises[1]), &owned));
    SIM_CHECK_EQ(await_alone(future, fail_one_and_resolve_other, NULL), any ? 2 : FAILURE);
    OK(weft_pool_destroy(pool));
}

SCENARIO(future_waiter_wakes_for_a_cancel) {
    make_lonely_pool();
    weft_future *middle = after(after(promised(&promises[0]), &owned), &owned), *last;
    OK(weft_future_then(&last, middle, pass_on, NULL));
    SIM_CHECK_EQ(await_alone(last, cancel, middle), WEFT_ECANCELED);
    weft_future_release(middle);
    resolve(promises[0]);
    OK(weft_pool_destroy(pool));
}

static void do_nothing(void *unused) {
    (void)unused;
}

static gate ahead;

static int wait_behind_delay(void *group) {
    weft_task_config late = {.delay = WEFT_MS(1)};
    OK(weft_group_submit_with(group, signal_latch, &ahead.arrived, &late));
    expect_one(submitted(CONFIG(.destroy_result = free_result, .group = group)));
    return 0;
}

SCENARIO(future_waiter_wakes_for_a_serial_predecessor) {
    make_lonely_pool();
    weft_group *group = serial_group();
    OK(weft_submit(pool, wait_behind_delay, group));
    OK(weft_pool_wait(pool));
    OK(destroy_target((target){pool, group}));
}

static int block_for_good(void *unused) {
    (void)unused;
    sim_latch_wait(&ahead.opened, 2);
    return 0;
}

static int wait_then_unblock(void *future) {
    SIM_CHECK_EQ(outcome_of(future), 0);
    open_gate(&ahead);
    return 0;
}

/* The other worker goes on to a task that outlasts the wait, so the waiter must take the turn. */
SCENARIO(future_waiter_takes_over_a_serial_group) {
    count_logs();
    pool = NEW_POOL(.max_workers = 2, .max_threads = 2);
    weft_group *group = serial_group();
    OK(weft_group_submit(group, wait_at_gate, &ahead));
    sim_latch_wait(&ahead.arrived, 1);
    const weft_future_config behind = {.destroy_result = free_result, .group = group};
    OK(weft_submit(pool, wait_then_unblock,
                   combined(false, submitted(&behind), submitted(&behind))));
    OK(weft_submit(pool, block_for_good, NULL));
    dawdle();
    open_gate(&ahead);
    OK(weft_pool_wait(pool));
    OK(destroy_target((target){pool, group}));
}

SCENARIO(future_two_waiters_share_their_needs) {
    pool = NEW_POOL(.max_workers = 2);
    weft_future *shared = after(promised(&promises[0]), &owned), *other;
    OK(weft_future_then(&other, shared, pass_on, NULL));
    struct waiter waiter = {other, 0};
    OK(weft_submit(pool, wait_in_task, &waiter));
    sim_thread *completer = sim_spawn(resolve, promises[0]);
    SIM_CHECK_EQ(await_alone(after(shared, &owned), do_nothing, NULL), 3);
    SIM_CHECK_EQ(waiter.outcome, 2);
    sim_join(completer);
    OK(weft_pool_destroy(pool));
}

static int fib(void *arg, void **result) {
    int n = *(int *)arg, sum = n;
    if (n >= 2) {
        int smaller[] = {n - 1, n - 2};
        weft_future *halves[2];
        for (int i = 0; i < 2; i++)
            OK(weft_future_submit_with(&halves[i], NULL, fib, &smaller[i], &owned));
        sum = outcome_of(halves[0]);
        sum += outcome_of(halves[1]);
    }
    *result = new_result(sum);
    return 0;
}

SCENARIO(future_recursion, .cost = 3) {
    count_logs();
    unsigned workers = 1 + sim_random(2);
    pool = NEW_POOL(.max_workers = workers, .max_threads = workers + sim_random(2));
    weft_future *future;
    OK(weft_future_submit_with(&future, pool, fib, &(int){4}, &owned));
    SIM_CHECK_EQ(outcome_of(future), 3);
    OK(weft_pool_destroy(pool));
}

/* ---- The completion queue ---- */

static weft_completion_queue *queue;

static void add(weft_future *future) {
    OK(weft_completion_queue_add(queue, future, NULL));
    weft_future_release(future);
}

static void pop_until_closed(void *pops) {
    weft_completion next;
    while (weft_completion_queue_pop(queue, &next) == 0) {
        SIM_CHECK(weft_future_is_ready(next.future));
        expect_one(next.future);
        sim_tally(pops, 1);
    }
}

SCENARIO(completion_poppers_get_each_future_once) {
    int pops = 0;
    OK(weft_completion_queue_create(&queue, NULL));
    sim_thread *threads[3] = {sim_spawn(pop_until_closed, &pops)};
    for (int i = 0; i < 2; i++) {
        weft_future *future = promised(&promises[i]);
        threads[i + 1] = sim_spawn(resolve, promises[i]);
        add(future);
    }
    weft_completion_queue_close(queue);
    pop_until_closed(&pops);
    sim_join(threads[0]);
    weft_completion_queue_destroy(queue);
    sim_join(threads[1]);
    sim_join(threads[2]);
    weft_clear_error();
    SIM_CHECK_EQ(pops, 2);
}

SCENARIO(completion_descriptor_and_wait_agree_with_pop) {
    OK(weft_completion_queue_create(&queue, NULL));
    weft_future *future = promised(&promises[0]);
    OK(weft_completion_queue_add(queue, future, NULL));
    sim_thread *completer = sim_spawn(resolve, promises[0]);
    int fd;
    OK(weft_completion_queue_fd(queue, &fd));
    if (sim_random(2))
        OK(weft_future_wait(future));
    else
        while (!sim_is_readable(fd))
            weft_os_relax();
    weft_completion next;
    OK(weft_completion_queue_try_pop(queue, &next));
    SIM_CHECK(!sim_is_readable(fd) && weft_future_is_ready(future));
    weft_completion_queue_destroy(queue);
    weft_future_release(future);
    expect_one(next.future);
    sim_join(completer);
}

static void destroy_queue(void *unused) {
    (void)unused;
    weft_completion_queue_destroy(queue);
}

SCENARIO(completion_destroy_races_a_future) {
    OK(weft_completion_queue_create(&queue, free_result));
    weft_future *future = promised(&promises[0]);
    OK(weft_completion_queue_add(queue, future, new_result(0)));
    weft_future_release(future);
    race(resolve, promises[0], destroy_queue, NULL, 20);
}

/* ---- Out of resources ---- */

static bool made(int code) {
    SIM_CHECK(code == 0 ||
              (sim_count().faults > 0 && (code == WEFT_ENOMEM || code == WEFT_ESYSTEM)));
    weft_clear_error();
    return code == 0;
}

static int build_and_wait(void *group) {
    weft_future_config full = {.destroy_result = free_result,
                               .group = group,
                               .task = {.name = "full", .done = count_hook}};
    (void)made(weft_token_create(&full.task.token, NULL));
    enum { FUTURES = 5 };
    weft_future *futures[FUTURES] = {0};
    bool fails = sim_random(2);
    bool is_whole =
        made(weft_promise_create(&promises[0], &futures[0], free_result)) &&
        made(weft_future_submit_with(&futures[1], pool, give_one, NULL, &owned)) &&
        made(weft_future_then_with(&futures[2], futures[0], pool, add_one, NULL, &full)) &&
        made(weft_future_any(&futures[3], &futures[1], 1)) &&
        made(weft_future_all(&futures[4], &futures[2], 2));
    if (promises[0] && !fails)
        resolve(promises[0]);
    else
        weft_promise_destroy(promises[0]);
    int code = is_whole ? weft_future_wait(futures[4]) : 0;
    if (is_whole && code != (fails ? WEFT_ECANCELED : 0))
        SIM_CHECK(!made(code));
    weft_token_destroy(full.task.token);
    for (int i = 0; i < FUTURES; i++)
        weft_future_release(futures[i]);
    weft_clear_error();
    return futures[2] != NULL;
}

SCENARIO(sweep_futures, .sweep = true, .cost = 50) {
    sim_hold_faults(true);
    count_logs();
    target to = pool_or_new_group(pool = NEW_POOL(.max_workers = 1));
    sim_limit_idle(WEFT_MS(100)); /* a waiter polls while threads are refused */
    OK(weft_submit(pool, signal_latch, &ahead.arrived));
    sim_hold_faults(false);
    int has_hook =
        sim_random(2) ? build_and_wait(to.group) : weft_run(pool, build_and_wait, to.group);
    weft_clear_error();
    OK(destroy_target(to));
    SIM_CHECK_EQ(hooks, has_hook == 1);
}

SCENARIO(sweep_completion_queue, .sweep = true, .cost = 50) {
    weft_future *future;
    if (!made(weft_future_all(&future, NULL, 0)))
        return;
    if (made(weft_completion_queue_create(&queue, NULL))) {
        int fd;
        bool was_added = made(weft_completion_queue_add(queue, future, NULL));
        if (made(weft_completion_queue_fd(queue, &fd)))
            SIM_CHECK_EQ(sim_is_readable(fd), was_added);
    }
    weft_completion_queue_destroy(queue);
    weft_future_release(future);
    SIM_CHECK_EQ(sim_count().beacons, 0);
}
