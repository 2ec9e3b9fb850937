/* Runs, loops and reductions, and the outside threads that are a pool's guests during them. */
#include "kit.h"

static weft_pool *pool;

enum { COUNT = 6 };

static int count_range(size_t begin, size_t end, void *runs) {
    for (size_t i = begin; i < end; i++)
        count_run((int *)runs + i);
    dawdle();
    return 0;
}

static void loop_on(void *on) {
    int runs[COUNT] = {0};
    OK(weft_for(on, COUNT, count_range, runs));
    for (int i = 0; i < COUNT; i++)
        SIM_CHECK_EQ(runs[i], 1);
}

static int loop_in_task(void *on) {
    loop_on(on);
    return 0;
}

SCENARIO(loop_does_each_iteration_once) {
    pool = NEW_POOL(.min_workers = sim_random(2), .max_workers = 1 + sim_random(COUNT));
    if (sim_random(2))
        loop_on(pool);
    else
        OK(weft_submit(pool, loop_in_task, NULL));
    OK(weft_pool_destroy(pool));
}

SCENARIO(guests_come_and_go_as_workers_retire, .cost = 2) {
    pool = NEW_POOL(.max_workers = 2, .idle_timeout = 1 + sim_random(2000));
    race(loop_on, pool, loop_on, pool, 80);
    loop_on(pool);
    OK(weft_pool_destroy(pool));
}

SCENARIO(loop_starts_on_a_busy_or_paused_pool, .cost = 4) {
    gate busy = {0};
    pool = NEW_POOL(.max_workers = 2);
    occupy_workers(pool, &busy, 1 + sim_random(2));
    if (sim_random(2))
        weft_pool_pause(pool);
    loop_on(pool);
    open_gate(&busy);
    OK(weft_pool_destroy(pool));
}

static int meet_in_slot(size_t begin, size_t end, unsigned slot, void *arg) {
    static int uses[3];
    meeting *all = arg;
    SIM_CHECK_EQ(end - begin, 1);
    SIM_CHECK(slot < all->party);
    SIM_CHECK_EQ(++uses[slot], 1);
    SIM_CHECK_EQ(weft_os_fp_get(), 3);
    return meet(all);
}

SCENARIO(loop_fills_every_seat) {
    meeting all = {.party = 2 + sim_random(2)};
    pool = NEW_POOL(.min_workers = sim_random(3), .max_workers = 3);
    weft_os_fp_set(3);
    OK(weft_for_with(pool, all.party, meet_in_slot, &all, &(weft_loop_config){.grain = 1}));
    OK(weft_pool_destroy(pool));
}

static int loop_within(size_t begin, size_t end, void *on) {
    for (; begin < end; begin++)
        loop_on(on);
    return 0;
}

SCENARIO(loops_nest_across_pools, .cost = 3) {
    weft_pool *other = NEW_POOL(.max_workers = 2);
    pool = NEW_POOL(.max_workers = 2);
    OK(weft_for(pool, 2, loop_within, sim_random(2) ? other : NULL));
    OK(weft_pool_destroy(other));
    OK(weft_pool_destroy(pool));
}

static int loop_back_home(void *arg) {
    (void)arg;
    loop_on(pool);
    return 0;
}

static int run_abroad(void *other) {
    return weft_run(other, loop_back_home, NULL);
}

SCENARIO(worker_is_a_guest_in_its_own_pool, .cost = 2) {
    weft_pool *other = NEW_POOL(.max_workers = 1);
    pool = NEW_POOL(.max_workers = 1 + sim_random(2));
    OK(weft_submit(pool, run_abroad, other));
    OK(weft_pool_destroy(pool));
    OK(weft_pool_destroy(other));
}

struct visit {
    int code, runs, runs_seen;
};

static void try_to_run(void *arg) {
    struct visit *visit = arg;
    visit->code = weft_run(pool, count_run, &visit->runs);
}

static void shut_down(void *arg) {
    struct visit *visit = arg;
    OK(weft_pool_shutdown(pool));
    visit->runs_seen = visit->runs;
}

SCENARIO(run_against_shutdown) {
    struct visit visit = {0};
    pool = NEW_POOL(.min_workers = sim_random(2)); /* a worker makes the guest add a station */
    race(try_to_run, &visit, shut_down, &visit, 25);
    SIM_CHECK_EQ(visit.code, visit.runs_seen ? 0 : WEFT_ECLOSED);
    SIM_CHECK_EQ(visit.runs, visit.runs_seen);
    OK(weft_pool_destroy(pool));
}

static sim_latch started;

static int announce_and_offer(void *it) {
    sim_latch_signal(&started);
    dawdle();
    return offer_from_task(it);
}

static void offer_as_guest(void *it) {
    OK(weft_run(pool, announce_and_offer, it));
}

SCENARIO(wait_covers_what_a_guest_leaves_behind) {
    pool = NEW_POOL(.max_workers = 1 + sim_random(2));
    item it = {.to = pool_or_new_group(pool)};
    sim_thread *guest = sim_spawn(offer_as_guest, &it);
    sim_latch_wait(&started, 1);
    dawdle();
    OK(weft_pool_wait(pool));
    check_ran(&it);
    OK(destroy_target(it.to));
    sim_join(guest);
}

/* ---- Stopping a loop ---- */

static int fail_once_others_sleep(size_t begin, size_t end, unsigned slot, void *failing) {
    (void)end;
    (void)slot;
    if (begin != *(size_t *)failing)
        return await_cancel(&started);
    sim_latch_wait(&started, 1);
    return weft_fail(42, "the first failure");
}

SCENARIO(failure_stops_a_loop_and_is_not_replaced) {
    size_t failing = sim_random(2);
    pool = NEW_POOL(.max_workers = 2);
    SIM_CHECK_EQ(
        weft_for_with(pool, 2, fail_once_others_sleep, &failing, &(weft_loop_config){.grain = 1}),
        42);
    SIM_CHECK_EQ(weft_failure_count(), 1);
    SIM_CHECK_EQ(weft_failure_at(0)->index, failing);
    OK(weft_pool_destroy(pool));
}

static int loop_until_canceled(void *arg) {
    (void)arg;
    int runs[COUNT] = {0};
    int total = 0;
    sim_latch_signal(&started);
    int code = weft_for(NULL, COUNT, count_range, runs);
    for (int i = 0; i < COUNT; i++)
        total += runs[i];
    SIM_CHECK_EQ(code, total == COUNT ? 0 : WEFT_ECANCELED);
    return 0;
}

SCENARIO(canceled_loop_says_if_it_skipped) {
    target to = pool_or_new_group(NEW_POOL(.max_workers = 2));
    OK(submit_to(to, loop_until_canceled, NULL));
    sim_latch_wait(&started, 1);
    dawdle();
    cancel_target(to);
    OK(destroy_target(to));
}

/* ---- Reduce. Joining digits is associative, and does not commute. ---- */

struct digits {
    uint64_t value, scale;
};

static void join_digits(void *value, const void *later, void *arg) {
    (void)arg;
    struct digits *left = value;
    const struct digits *right = later;
    *left = (struct digits){left->value * right->scale + right->value, left->scale * right->scale};
}

static int fold_digits(size_t begin, size_t end, void *value, void *arg) {
    for (; begin < end; begin++)
        join_digits(value, &(struct digits){begin + 1, 10}, arg);
    dawdle();
    return 0;
}

SCENARIO(reduce_combines_in_order, .cost = 2) {
    struct digits all = {0, 1};
    pool = NEW_POOL(.max_workers = 1 + sim_random(4));
    OK(weft_reduce(pool, 7, fold_digits, join_digits, &all, sizeof all, NULL,
                   &(weft_loop_config){.grain = sim_random(3)}));
    SIM_CHECK_EQ(all.value, 1234567);
    OK(weft_pool_destroy(pool));
}
