/* Each public call with its Nth allocation, thread start or system call failing. The simulator
 * reports the leaks and the hangs. */
#include "kit.h"

#include <string.h>

#define SWEEP(name) SCENARIO(name, .sweep = true, .cost = 50)

static target to;

/* True for 0. Any other code must be a lack of resources, with an injected fault to explain it. */
static bool succeeded(int code) {
    if (code == 0)
        return true;
    SIM_CHECK(code == WEFT_ENOMEM || code == WEFT_ESYSTEM);
    SIM_CHECK(sim_count().faults > 0);
    SIM_CHECK_EQ(weft_error_code(weft_last_error()), code);
    weft_clear_error();
    return false;
}

static void set_up(unsigned max_workers) {
    sim_hold_faults(true);
    to = pool_or_new_group(NEW_POOL(.max_workers = max_workers));
    sim_limit_idle(WEFT_MS(100)); /* a waiter polls while threads are refused */
    sim_hold_faults(false);
}

SWEEP(sweep_create) {
    weft_pool_config config = {.name = "swept", .min_workers = sim_random(4), .max_workers = 3};
    if (!succeeded(weft_pool_create(&to.pool, &config))) {
        SIM_CHECK(!to.pool);
        return;
    }
    bool made = succeeded(weft_group_create(&to.group, to.pool, &(weft_group_config){.name = "g"}));
    SIM_CHECK_EQ(to.group != NULL, made);
    OK(destroy_target(to));
}

SWEEP(sweep_default_pool) {
    int runs = 0;
    count_logs();
    bool accepted = succeeded(weft_submit(NULL, count_run, &runs));
    sim_hold_faults(true);
    OK(weft_pool_default(&to.pool));
    OK(weft_pool_destroy(to.pool));
    SIM_CHECK_EQ(runs, accepted);
}

enum { ITEMS = 5 };

static void offer_all(void *items) {
    for (item *it = items; it < (item *)items + ITEMS; it++) {
        *it = (item){.to = to};
        offer(it);
        (void)succeeded(it->code);
    }
}

static int offer_all_from_task(void *items) {
    offer_all(items);
    return 0;
}

static void check_all_kept(const item *items) {
    for (int i = 0; i < ITEMS; i++)
        check_kept(&items[i]);
}

SWEEP(sweep_submits) {
    item items[ITEMS];
    set_up(1 + sim_random(3));
    offer_all(items);
    OK(wait_on(to));
    check_all_kept(items);
    OK(stats_of(to.pool).queued);
    OK(destroy_target(to));
}

SWEEP(sweep_submits_from_new_threads) {
    item items[2][ITEMS];
    set_up(2);
    race(offer_all, items[0], offer_all, items[1], 60);
    OK(destroy_target(to));
    check_all_kept(items[0]);
    check_all_kept(items[1]);
}

SWEEP(sweep_submits_from_a_task_or_a_run) {
    item items[ITEMS];
    set_up(1 + sim_random(2));
    bool began = succeeded(sim_random(2) ? submit_to(to, offer_all_from_task, items)
                                         : weft_run(to.pool, offer_all_from_task, items));
    OK(destroy_target(to));
    if (began)
        check_all_kept(items);
}

static int count_through_copy(void *copy) {
    return count_run(*(int **)copy);
}

SWEEP(sweep_batch_and_copy) {
    int runs[4] = {0};
    int *last = &runs[3];
    weft_task tasks[] = {{count_run, &runs[0]}, {count_run, &runs[1]}, {count_run, &runs[2]}};
    set_up(2);
    bool batched = succeeded(submit_batch_to(to, tasks, COUNT_OF(tasks)));
    bool copied = succeeded(
        to.group ? weft_group_submit_copy(to.group, count_through_copy, (void *)&last, sizeof last)
                 : weft_submit_copy(to.pool, count_through_copy, (void *)&last, sizeof last));
    OK(destroy_target(to));
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        SIM_CHECK_EQ(runs[i], batched);
    SIM_CHECK_EQ(*last, copied);
}

static int nest(void *depth) {
    weft_group *own;
    if (!depth || !succeeded(weft_group_create(&own, NULL, NULL)))
        return 0;
    item sibling = {.to = {.group = own}};
    (void)succeeded(weft_group_submit(own, nest, (void *)((uintptr_t)depth - 1)));
    offer(&sibling);
    if (sim_random(2)) {
        int code = weft_group_wait_for(own, WEFT_MS(0.1));
        SIM_CHECK(code == 0 || code == WEFT_EPENDING);
    }
    OK(weft_group_destroy(own));
    check_kept(&sibling);
    return 0;
}

SWEEP(sweep_nested_waits) {
    set_up(1 + sim_random(2));
    (void)succeeded(submit_to(to, nest, (void *)2));
    OK(destroy_target(to));
}

/* These calls must work even on a thread that the library cannot register. */
static void stop_and_destroy(void *items) {
    unsigned how = sim_random(3);
    weft_pool_pause(to.pool);
    if (how == 0)
        cancel_target(to);
    else if (how == 1)
        OK(shut_down_target(to));
    else if (to.group)
        weft_group_close(to.group);
    else
        weft_pool_close(to.pool);
    weft_pool_resume(to.pool);
    int code = destroy_target(to);
    bool dropped = false;
    for (int i = 0; i < ITEMS; i++)
        dropped |= check_if_dropped((item *)items + i);
    SIM_CHECK_EQ(code, dropped ? WEFT_ECANCELED : 0);
    weft_clear_error();
}

SWEEP(sweep_stopping) {
    item items[ITEMS];
    set_up(2);
    offer_all(items);
    sim_join(sim_spawn(stop_and_destroy, items));
}

static void look_and_wait(void *arg) {
    (void)arg;
    weft_pool_stats stats;
    if (succeeded(weft_pool_get_stats(to.pool, &stats)))
        SIM_CHECK_EQ(stats.max_workers, 3);
    (void)succeeded(wait_on(to));
    (void)succeeded(weft_sleep(1000));
}

SWEEP(sweep_resize_and_restart) {
    item items[ITEMS];
    set_up(1);
    OK(weft_pool_resize(to.pool, 2, 2));
    OK(weft_pool_add_workers(to.pool, 2));
    OK(weft_pool_shutdown(to.pool));
    OK(weft_pool_restart(to.pool));
    offer_all(items);
    OK(weft_pool_remove_workers(to.pool, 1));
    sim_join(sim_spawn(look_and_wait, NULL));
    OK(destroy_target(to));
    check_all_kept(items);
}

static void count_free(void *frees) {
    sim_tally(frees, 1);
}

static int fail_with_payload(void *frees) {
    SIM_CHECK_EQ(weft_fail_errno(5, "the cause"), WEFT_ESYSTEM);
    weft_error_config config = {
        .payload = frees, .destroy_payload = count_free, .cause = weft_last_error()};
    return weft_fail_with(&config, 42, "the failure");
}

SWEEP(sweep_failures) {
    int frees = 0, accepted = 0;
    count_logs();
    set_up(2);
    for (int i = 0; i < 3; i++)
        accepted += succeeded(
            submit_with_to(to, fail_with_payload, &frees, &(weft_task_config){.name = "failing"}));
    SIM_CHECK_EQ(wait_on(to), accepted ? 42 : 0);
    if (accepted) {
        SIM_CHECK(weft_error_payload(weft_last_error()) == &frees);
        SIM_CHECK_EQ(weft_error_code(weft_error_find(weft_last_error(), WEFT_DOMAIN_ERRNO)), 5);
        /* Each is either reported or logged. */
        int reported = 1;
        while (weft_failure_at((size_t)reported))
            reported++;
        SIM_CHECK_EQ(reported + logs_at(WEFT_LOG_ERROR), accepted);
    }
    weft_clear_error();
    OK(destroy_target(to));
    SIM_CHECK_EQ(frees, accepted);
}

static int fork_chain(void *arg) {
    int *depth = arg;
    int below = *depth - 1, runs = 0;
    dawdle();
    if (*depth > 0) {
        OK(weft_both(fork_chain, &below, count_run, &runs));
        SIM_CHECK(below == 0 && runs == 1);
    }
    *depth = 0;
    return 0;
}

SWEEP(sweep_forks) {
    int depth = 5;
    set_up(3);
    bool began = succeeded(sim_random(2) ? weft_run(to.pool, fork_chain, &depth)
                                         : submit_to(to, fork_chain, &depth));
    OK(destroy_target(to));
    SIM_CHECK_EQ(depth, began ? 0 : 5);
}

/* Too large for a reduce to keep on its stack. */
struct sum {
    size_t total, padding[31];
};

static int add_range(size_t begin, size_t end, void *value, void *arg) {
    (void)arg;
    ((struct sum *)value)->total += end - begin;
    dawdle();
    return 0;
}

static void add_sums(void *value, const void *later, void *arg) {
    (void)arg;
    ((struct sum *)value)->total += ((const struct sum *)later)->total;
}

static int tally_range(size_t begin, size_t end, void *total) {
    sim_tally(total, (int)(end - begin));
    return 0;
}

SWEEP(sweep_loops) {
    struct sum sum = {0};
    int total = 0;
    set_up(5);
    bool reduced =
        succeeded(weft_reduce(to.pool, 6, add_range, add_sums, &sum, sizeof sum, NULL, 0));
    SIM_CHECK_EQ(sum.total, reduced ? 6 : 0);
    bool looped = succeeded(weft_for(to.pool, 6, tally_range, &total));
    SIM_CHECK_EQ(total, looped ? 6 : 0);
    OK(destroy_target(to));
}

static int fail_by_rethrow(void *runs) {
    sim_tally(runs, 1);
    weft_fail(7, "page %d", 1);
    return weft_rethrow(weft_error_keep(weft_last_error()));
}

static int count_slots(size_t begin, size_t end, unsigned slot, void *runs) {
    SIM_CHECK(slot < 6);
    sim_tally(runs, (int)(end - begin));
    return 0;
}

static int fork_by_hand(void *runs) {
    weft_job failing, plain;
    weft_fork(&failing, fail_by_rethrow, runs);
    weft_fork(&plain, count_run, runs);
    OK(weft_unfork(&plain) ? count_run(runs) : weft_join(&plain));
    OK(weft_for_with(NULL, 6, count_slots, runs, &(weft_loop_config){.grain = 1}));
    return weft_join(&failing);
}

SWEEP(sweep_forks_by_hand_and_timed_waits) {
    int runs = 0;
    set_up(6);
    int code = weft_run(to.pool, fork_by_hand, &runs);
    if (code == 7)
        SIM_CHECK(strcmp(weft_error_message(weft_last_error()), "page 1") == 0);
    else
        SIM_CHECK(!succeeded(code));
    SIM_CHECK_EQ(sim_tally(&runs, 0), code == 7 ? 8 : 0);
    unsigned workers = weft_pool_workers(to.pool);
    SIM_CHECK(workers <= sim_count().threads_started);
    code = weft_pool_wait_for(to.pool, WEFT_MS(50));
    SIM_CHECK(code == WEFT_EPENDING || succeeded(code));
    OK(destroy_target(to));
}
