/* The orderings of blocking work, with the steps called directly, as in handshakes.c. */
#include "blocking_kit.h"

#include "sched/errand.h"
#include "sched/group.h"
#include "sched/task.h"
#include "sched/wait.h"

static weft_pool *pool;
static weft_group *group;
static weft_atomic_u32 stopped_searching;
static bool written; /* plain, so a read that nothing orders is a race */

/* ---- The list ---- */

static void list_errand(void) {
    weft_group_keep(group);
    weft_errands_add(group);
}

static void write_and_take_errand(void *arg) {
    (void)arg;
    struct weft_claim claim;
    written = true;
    SIM_CHECK(weft_errands_take(pool->usual, &claim));
    weft_group_let_go(group);
}

static void list_and_look(void *saw_stop) {
    list_errand();
    *(bool *)saw_stop = weft_load(&stopped_searching, SEQ_CST);
}

SCENARIO(new_errand_or_last_searcher_is_seen, .cost = 4) {
    bool saw_stop;
    pool = NEW_POOL(0);
    group = NEW_BLOCKING_GROUP(pool, 1);
    sim_thread *publisher = sim_spawn(list_and_look, &saw_stop);
    dawdle();
    weft_store(&stopped_searching, true, SEQ_CST);
    bool saw_errand = weft_errands_are_listed(pool);
    sim_join(publisher);
    SIM_CHECK(saw_stop || saw_errand);
    write_and_take_errand(NULL);
    OK(destroy_target((target){pool, group}));
}

SCENARIO(empty_list_shows_its_taker, .cost = 4) {
    pool = NEW_POOL(0);
    group = NEW_BLOCKING_GROUP(pool, 1);
    list_errand();
    sim_thread *taker = sim_spawn(write_and_take_errand, NULL);
    dawdle();
    SIM_CHECK(weft_errands_are_listed(pool) || written);
    sim_join(taker);
    OK(destroy_target((target){pool, group}));
}

/* ---- A joiner in a section has no use for the seat that its thief hands over ---- */

static bool saw_seat;

static void stop_and_look_for_a_seat(void *host) {
    dawdle();
    weft_store(&stopped_searching, true, SEQ_CST);
    saw_seat = weft_host_has_seat(host);
}

static int decline_a_seat(void *arg) {
    (void)arg;
    struct weft_station *host = weft_self()->station;
    weft_block(host);
    weft_fetch_add(&host->members, 1, RELAXED);
    sim_thread *searcher = sim_spawn(stop_and_look_for_a_seat, host);
    weft_unblock(host, true);
    bool saw_stop = weft_load(&stopped_searching, SEQ_CST);
    sim_join(searcher);
    SIM_CHECK(saw_stop || saw_seat);
    return 0;
}

SCENARIO(declined_seat_or_last_searcher_is_seen, .cost = 4) {
    pool = NEW_POOL(.max_workers = 1);
    OK(weft_run(pool, in_section, &(weft_task){decline_a_seat, NULL}));
    destroy_at_rest(pool);
}

/* The job is on offer, but has no seat until the joiner declines one. */
static int decline_a_seat_with_a_job_on_offer(void *arg) {
    (void)arg;
    struct weft_station *host = weft_self()->station;
    sim_latch ran = {0};
    weft_job job;
    weft_fetch_add(&host->members, 1, RELAXED);
    weft_fork(&job, signal_latch, &ran);
    weft_block(host);
    weft_unblock(host, true);
    sim_latch_wait(&ran, 1);
    return weft_join(&job);
}

SCENARIO(declined_seat_finds_a_worker, .cost = 4) {
    pool = NEW_POOL(.max_workers = 1);
    OK(weft_run(pool, in_section, &(weft_task){decline_a_seat_with_a_job_on_offer, NULL}));
    destroy_at_rest(pool);
}

/* ---- A shortage against a waiter that is going to sleep ---- */

static bool is_never_over(void *arg, bool thorough) {
    (void)arg;
    (void)thorough;
    return false;
}

static int wait_until_needed(void *has_begun) {
    struct weft_event event;
    weft_event_init(&event);
    sim_tally(has_begun, 1);
    SIM_CHECK(!weft_wait_until_needed(
        &(struct weft_wait){.pool = pool, .event = &event, .is_over = is_never_over}));
    return 0;
}

SCENARIO(waiter_in_a_section_hears_of_a_shortage, .machine.cpus = 1, .machine.no_spurious = true) {
    int has_begun = 0, runs = 0;
    weft_task task = {wait_until_needed, &has_begun};
    pool = NEW_POOL(.max_workers = 1, .max_threads = 1);
    OK(weft_submit(pool, in_section, &task));
    await_tally(&has_begun, 1);
    OK(weft_submit(pool, count_run, &runs));
    OK(weft_pool_destroy(pool));
}

/* ---- The end of a shortage, during which any worker would have served a vacant role ---- */

static void start_slowly_if_second(unsigned number, void *at) {
    if (number == 1)
        wait_at_gate(at);
}

SCENARIO(end_of_a_shortage_fills_the_other_roles, .cost = 4) {
    gate at = {0};
    sim_latch ran = {0};
    int runs = 0;
    pool = NEW_POOL(.min_workers = 1, .max_workers = 3, .worker_start = start_slowly_if_second,
                    .worker_arg = &at);
    OK(weft_pool_assign_worker(pool, 0, WEFT_SERVES(WEFT_BATCH)));
    OK(weft_pool_assign_worker(pool, 1, WEFT_SERVES(WEFT_REALTIME)));
    OK(weft_pool_assign_worker(pool, 2, WEFT_SERVES(WEFT_BACKGROUND)));
    occupy_workers(pool, &at, 1);
    sim_inject(SIM_THREAD_START, 1, false);
    OK(weft_submit_at(pool, WEFT_REALTIME, count_run, &runs));
    OK(weft_submit_at(pool, WEFT_BACKGROUND, signal_latch, &ran));
    sim_latch_wait(&ran, 1);
    open_gate(&at);
    OK(weft_pool_destroy(pool));
}
