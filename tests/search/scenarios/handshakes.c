/* What one step of the scheduler must show to whoever sees it. In a whole pool, other atomics
 * nearly always order the same accesses by chance, so these call the steps directly. */
#include "kit.h"

#include "sched/admission.h"
#include "sched/group.h"
#include "sched/jobs.h"
#include "sched/take.h"
#include "sched/turn.h"

static weft_pool *pool;
static weft_group *group;
static bool written; /* plain, so a read that nothing orders is a race */

/* ---- Whoever finds no task must see that the last taker had marked itself busy ---- */

static void write_and_note_drained(void *arg) {
    (void)arg;
    struct weft_claim claim;
    written = true;
    SIM_CHECK(weft_take_from_level(pool->usual, UINT64_MAX, 1, &claim));
    weft_pool_note_drained(pool);
}

static void new_paused_pool(void) {
    pool = NEW_POOL(.min_workers = 1, .max_workers = 1);
    weft_pool_pause(pool);
    sim_settle();
}

SCENARIO(drained_pool_shows_its_taker, .cost = 4) {
    new_paused_pool();
    weft_own_sampler(pool->usual)->to_skip = 1; /* a plain task, which the taker can just drop */
    OK(weft_submit(pool, count_run, NULL));
    sim_thread *taker = sim_spawn(write_and_note_drained, NULL);
    dawdle();
    SIM_CHECK(!weft_pool_is_drained(pool) || written);
    sim_join(taker);
    OK(weft_pool_destroy(pool));
}

static struct weft_shelf *shelf;

static void shelve_item(void *place) {
    shelf = sim_alloc(sizeof *shelf);
    *shelf = (struct weft_shelf){0};
    weft_shelf_add(shelf, place, 0);
}

static void shelve_empty_group(void *arg) {
    (void)arg;
    shelve_item(&group->shelved);
}

static void write_and_clear_shelf(void *arg) {
    (void)arg;
    written = true;
    SIM_CHECK(!weft_shelf_take(pool->usual, shelf, WEFT_NO_STAMP, 1, &(struct weft_claim){0}));
}

static void destroy_group(void *arg) {
    (void)arg;
    OK(weft_group_destroy(group));
}

SCENARIO(empty_shelf_shows_its_taker, .cost = 4) {
    pool = NEW_POOL(0);
    group = new_group(pool);
    shelve_empty_group(NULL);
    sim_thread *taker = sim_spawn(write_and_clear_shelf, NULL);
    dawdle();
    SIM_CHECK(weft_shelf_stamp(shelf) != WEFT_NO_STAMP || written);
    sim_join(taker);
    OK(destroy_target((target){pool, group}));
    sim_free(shelf, sizeof *shelf);
}

/* ---- Shelves and tickets ---- */

SCENARIO(group_is_freed_as_a_taker_unshelves_it) {
    pool = NEW_POOL(0);
    group = new_group(pool);
    shelve_empty_group(NULL);
    race(destroy_group, NULL, write_and_clear_shelf, NULL, 40);
    OK(weft_pool_destroy(pool));
    sim_free(shelf, sizeof *shelf);
}

SCENARIO(group_publishes_the_shelf_that_it_names, .cost = 4) {
    pool = NEW_POOL(0);
    group = new_group(pool);
    sim_thread *shelver = sim_spawn(shelve_empty_group, NULL);
    dawdle();
    weft_shelf_tidy(group);
    sim_join(shelver);
    OK(destroy_target((target){pool, group}));
    sim_free(shelf, sizeof *shelf);
}

SCENARIO(task_publishes_the_shelf_that_it_names, .cost = 4) {
    struct weft_shelved place = {0};
    sim_thread *shelver = sim_spawn(shelve_item, &place);
    while (!weft_shelf_withdraw(&place))
        weft_os_relax();
    sim_join(shelver);
    sim_free(shelf, sizeof *shelf);
}

/* A submitter that shares a ticket goes on to look for sleepers as if it had published that. */
static void submit_and_see_a_ticket(void *runs) {
    OK(weft_group_submit(group, count_run, runs));
    struct weft_slot *slots = pool->usual->fifo.first_slots;
    SIM_CHECK(weft_load(&slots[0].tag, RELAXED) > WEFT_SLOT_VOID ||
              weft_load(&slots[1].tag, RELAXED) > WEFT_SLOT_VOID);
}

SCENARIO(shared_ticket_is_seen_published) {
    int runs[2] = {0};
    new_paused_pool();
    group = new_group(pool);
    sim_thread *first = sim_spawn(submit_and_see_a_ticket, &runs[0]);
    submit_and_see_a_ticket(&runs[1]);
    sim_join(first);
    OK(destroy_target((target){pool, group}));
}

/* So does whoever leaves a task to a turn that another has offered. */
SCENARIO(turn_is_seen_published, .cost = 4) {
    int runs = 0;
    new_paused_pool();
    group = NEW_GROUP(pool, .max_running = 1);
    sim_thread *offerer = sim_spawn(submit_and_see_a_ticket, &runs);
    while (!weft_turn_exists(group))
        weft_os_relax();
    SIM_CHECK(weft_load(&pool->usual->fifo.first_slots[0].tag, RELAXED) > WEFT_SLOT_VOID);
    sim_join(offerer);
    OK(destroy_target((target){pool, group}));
}

/* ---- A level's first submit, against the last searcher ---- */

static weft_atomic_u32 stopped_searching;

static void use_level_and_look(void *saw_stop) {
    weft_level_use(&pool->levels[0]);
    *(bool *)saw_stop = weft_load(&stopped_searching, SEQ_CST);
}

SCENARIO(new_level_or_last_searcher_is_seen, .cost = 4) {
    bool saw_stop;
    pool = NEW_POOL(0);
    sim_thread *submitter = sim_spawn(use_level_and_look, &saw_stop);
    dawdle();
    weft_store(&stopped_searching, true, SEQ_CST);
    bool saw_level = weft_pool_used(pool) & pool->levels[0].bit;
    sim_join(submitter);
    SIM_CHECK(saw_stop || saw_level);
    OK(weft_pool_destroy(pool));
}

/* ---- A worker that gets up names the next idle one, which a waker may never have seen ---- */

static void look_at_idle_worker(void *is_ready) {
    await_tally(is_ready, 1);
    struct weft_station *idle = weft_load(&pool->newest_idle, ACQUIRE);
    SIM_CHECK(!idle || idle->pool == pool);
}

SCENARIO(next_idle_worker_is_published, .cost = 4) {
    int is_ready = 0;
    gate busy = {0};
    pool = NEW_POOL(.max_workers = 2);
    sim_thread *waker = sim_spawn(look_at_idle_worker, &is_ready);
    OK(weft_pool_resize(pool, 2, 2));
    sim_sleep(WEFT_MS(0.1));
    occupy_workers(pool, &busy, 1);
    sim_tally(&is_ready, 1);
    sim_join(waker);
    open_gate(&busy);
    OK(weft_pool_destroy(pool));
}

/* ---- A forced steal ---- */

static struct weft_forks deque;

static bool accept_any(const weft_job *job, void *arg) {
    (void)job;
    (void)arg;
    return true;
}

static void steal_three(void *arg) {
    (void)arg;
    for (int i = 0; i < 3; i++)
        SIM_CHECK(weft_forks_steal(&deque, true, accept_any, NULL));
}

/* An owner that finds its deque sealed looks at its jobs without the lock. */
SCENARIO(sealed_deque_shows_what_was_forced, .machine.fence = SIM_FENCE_PRESENT, .cost = 4) {
    weft_job jobs[3];
    weft_forks_reset_private_end();
    weft_detail_push(&jobs[0], count_run, NULL);
    weft_detail_push(&jobs[1], count_run, NULL);
    weft_forks_share(&deque, WEFT_FORKS_OPEN);
    weft_detail_push(&jobs[2], count_run, NULL);
    sim_thread *thief = sim_spawn(steal_three, NULL);
    dawdle();
    SIM_CHECK(!weft_forks_is_sealed(&deque) || !jobs[2].newer);
    sim_join(thief);
}

/* ---- Holds ---- */

static gate abroad, at_home;

static int block_then_stay(void *other) {
    OK(weft_pool_wait(other));
    return wait_at_gate(&at_home);
}

/* Leaves the pool's one worker blocked until `abroad` opens. Returns the pool that it waits for. */
static weft_pool *block_a_worker(void) {
    weft_pool *other = NEW_POOL(.max_workers = 1);
    pool = NEW_POOL(.max_workers = 1);
    occupy_workers(other, &abroad, 1);
    OK(weft_submit(pool, block_then_stay, other));
    while (stats_of(pool).blocked_workers == 0)
        sim_sleep(WEFT_MS(0.05));
    sim_settle();
    return other;
}

static void let_the_worker_end(weft_pool *other) {
    open_gate(&at_home);
    OK(weft_pool_destroy(pool));
    OK(weft_pool_destroy(other));
}

SCENARIO(hold_ends_once_its_worker_is_seen_running, .machine.no_spurious = true, .cost = 4) {
    weft_pool *other = block_a_worker();
    uint64_t epoch = weft_activity(pool) / WEFT_EPOCH;
    open_gate(&abroad);
    while (weft_load(&pool->holds, SEQ_CST) > 0)
        weft_os_relax();
    SIM_CHECK(weft_load(&pool->activity, RELAXED) / WEFT_EPOCH != epoch);
    let_the_worker_end(other);
}

static void read_at_stop(unsigned number, void *stopped) {
    (void)number;
    SIM_CHECK(written);
    sim_latch_signal(stopped);
}

/* A holder may queue a task, which the last worker must see before it retires. */
SCENARIO(last_worker_sees_what_a_holder_did, .cost = 4) {
    sim_latch stopped = {0};
    pool = NEW_POOL(.max_workers = 1, .idle_timeout = 1, .worker_stop = read_at_stop,
                    .worker_arg = &stopped);
    sim_limit_idle(WEFT_FOREVER);
    weft_pool_hold(pool);
    OK(weft_submit(pool, count_run, &(int){0}));
    written = true;
    weft_pool_unhold(pool);
    sim_latch_wait(&stopped, 1);
    OK(weft_pool_destroy(pool));
}

static void find_pool_busy(void *arg) {
    (void)arg;
    SIM_CHECK(!weft_pool_is_quiet(pool));
}

static void open_abroad(void *arg) {
    (void)arg;
    open_gate(&abroad);
}

SCENARIO(pool_is_not_quiet_as_a_worker_resumes, .cost = 2) {
    weft_pool *other = block_a_worker();
    race(find_pool_busy, NULL, open_abroad, NULL, 3);
    let_the_worker_end(other);
}

static void stay_in_hook(void *arg, const weft_outcome *outcome) {
    (void)outcome;
    wait_at_gate(arg);
}

static void cancel_pool(void *arg) {
    (void)arg;
    weft_pool_cancel(pool);
}

static void poll_with_a_suspension(void *arg) {
    (void)arg;
    OK(weft_thread_register());
    sim_suspend_after(sim_self(), sim_random(8));
    find_pool_busy(NULL);
    sim_resume(sim_self());
}

/* The worker is kept from starting, so that only the canceler's hold can move the epoch. */
static void stay_at_start(unsigned number, void *at) {
    (void)number;
    wait_at_gate(at);
}

SCENARIO(pool_is_not_quiet_as_a_canceler_takes_its_task, .cost = 2) {
    pool = NEW_POOL(.max_workers = 1, .worker_start = stay_at_start, .worker_arg = &at_home);
    OK(weft_submit_with(pool, wait_at_gate, &abroad, &(weft_task_config){.done = stay_in_hook}));
    sim_thread *poller = sim_spawn(poll_with_a_suspension, NULL);
    sim_settle();
    sim_thread *canceler = sim_spawn(cancel_pool, NULL);
    sim_latch_wait(&abroad.arrived, 1);
    sim_resume(poller);
    sim_join(poller);
    open_gate(&abroad);
    open_gate(&at_home);
    sim_join(canceler);
    SIM_CHECK_EQ(weft_pool_destroy(pool), WEFT_ECANCELED);
}

/* ---- Seats. A task steals by hand, as a worker's own look at the seats would order them. ---- */

static struct weft_station *host;
static sim_latch forked;
static weft_atomic_u32 offered;
static bool saw_offer;

static int look_and_stay(void) {
    saw_offer = weft_load(&offered, SEQ_CST);
    return wait_at_gate(&at_home);
}

static int steal_and_look(void *arg) {
    (void)arg;
    sim_latch_wait(&forked, 1);
    while (!weft_station_run_stolen(weft_self()->station, host, NULL, false))
        weft_os_relax();
    return look_and_stay();
}

/* As a joiner that has handed its seat over, and may help again only once another is free. */
static int help_when_there_is_room(void *arg) {
    (void)arg;
    struct weft_station *own = weft_self()->station;
    const void *awaited = pool; /* every job is part of it */
    sim_latch_wait(&forked, 1);
    weft_fetch_add(&host->members, 1, RELAXED);
    weft_store(&own->host, host, RELAXED);
    while (!weft_station_run_stolen(own, host, awaited, false))
        weft_os_relax();
    weft_store(&own->host, NULL, RELAXED);
    weft_fetch_sub(&host->members, 1, SEQ_CST);
    return look_and_stay();
}

static int read_written(void *runs) {
    SIM_CHECK(written);
    sim_tally(runs, 1);
    return 0;
}

/* The guest gives up the only seat as a blocked one does, and then offers more work. */
static int lend_the_seat(void *arg) {
    (void)arg;
    int runs = 0;
    weft_job job;
    host = weft_self()->station;
    weft_fork(&job, read_written, &runs);
    sim_latch_signal(&forked);
    written = true;
    weft_fetch_sub(&host->members, 1, SEQ_CST);
    await_tally(&runs, 1);
    dawdle();
    weft_store(&offered, true, SEQ_CST);
    bool saw_seat = weft_host_has_seat(host);
    sim_latch_wait(&at_home.arrived, 1);
    SIM_CHECK(saw_seat || saw_offer);
    weft_fetch_add(&host->members, 1, RELAXED);
    return weft_join(&job);
}

SCENARIO(seat_passes_from_thread_to_thread, .cost = 2) {
    pool = NEW_POOL(.max_workers = 1);
    OK(weft_submit(pool, sim_random(2) ? steal_and_look : help_when_there_is_room, NULL));
    sim_settle();
    OK(weft_run(pool, lend_the_seat, NULL));
    open_gate(&at_home);
    OK(weft_pool_destroy(pool));
}
