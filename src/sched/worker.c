/* The one worker loop: search for work, run it while there is any, park. */
#include "base/log.h"
#include "sched/group.h"
#include "sched/jobs.h"
#include "sched/take.h"
#include "sched/task.h"

/* A batch grows while it takes less than this, so tasks that are not tiny are taken one by one. */
#define BATCH_TIME ((weft_duration)20000)
/* While its own sources never run dry, a worker looks this often for work stuck behind others. */
#define PATROL_INTERVAL 100000

/* A task shorter than this is not worth sending to another core. */
#define TINY_TASK 150
/* Keeps the promise that work waits no more than a millisecond or two. */
#define LONGEST_DOZE 800000

struct worker {
    weft_pool *pool;
    struct weft_station *station;
    struct weft_spin_history searches;
    unsigned batch_size;
    unsigned last_shelf;    /* its station's number */
    weft_instant last_look; /* 0 if it has been idle since */
    weft_instant next_patrol;
    size_t tasks_run; /* since it last searched */
    enum { TASK, JOB, LAZY_JOB } last_work;
    bool tasks_are_tiny; /* or not known to be otherwise */
    uint64_t activity_at_park;
    weft_duration pause, doze;
    uint32_t waits_seen;
    weft_instant last_park;
    struct weft_claim claim;
};

/* ---- Running ---- */

static bool is_surplus(weft_pool *pool) {
    return weft_running(weft_activity(pool)) > weft_pool_limit(pool);
}

/* Its stopper cannot have seen tasks that were in a worker's hands, so even during a pause the
 * worker must discard those. */
static bool is_stopped(struct weft_set *set) {
    return weft_set_flags(set) & WEFT_STOPPED;
}

/* The tasks were out of everyone's sight since they were taken, so a group's waiter is told. */
static void offer_claim(struct worker *worker, unsigned kept) {
    weft_batch_fill(&worker->station->batch, &worker->claim, kept);
    if (worker->claim.set->group)
        weft_event_signal(&worker->claim.set->changed);
}

/* If the pool is paused or over its limit, what is left stays in the batch for whoever is next. */
static void run_claim(struct worker *worker) {
    weft_pool *pool = worker->pool;
    struct weft_station *station = worker->station;
    const struct weft_claim *claim = &worker->claim;
    struct weft_set *set = claim->set;
    bool batched = claim->count > 1;
    if (batched)
        offer_claim(worker, 1);
    weft_workers_hand_on(pool, worker->tasks_are_tiny);

    struct weft_frame frame;
    weft_frame_enter_set(&frame, set);
    unsigned ended = 0;
    uint32_t flags = weft_pool_flags(pool);
    for (const struct weft_entry *entry = claim->entries; entry;) {
        weft_task_dispatch(station, set, &frame, entry, flags);
        ended++;
        flags = weft_pool_flags(pool);
        bool goes_on = batched && !is_surplus(pool) && (!(flags & WEFT_PAUSED) || is_stopped(set));
        entry = goes_on ? weft_batch_next(&station->batch) : NULL;
    }
    weft_frame_leave(&frame);
    worker->tasks_run += ended;
    worker->last_work = TASK;
    if (set->group)
        weft_group_settle(set->group, ended);
}

/* A claim fresh from a queue may hold tasks that were submitted after a pause. */
static void run_fresh_claim(struct worker *worker) {
    if (WEFT_LIKELY(!(weft_pool_flags(worker->pool) & WEFT_PAUSED))) {
        run_claim(worker);
        return;
    }
    struct weft_set *set = worker->claim.set;
    weft_group *group = set->group;
    if (group)
        weft_group_keep(group); /* with no task in hand, nothing else keeps it */
    offer_claim(worker, 0);
    while (is_stopped(set) && weft_batch_steal(&worker->station->batch, set, 1, &worker->claim))
        weft_claim_discard(&worker->claim);
    if (group)
        weft_group_release(group);
}

/* ---- Choosing ---- */

/* Starts just below the thief, so that thieves spread over their victims. */
static struct weft_station *next_victim(weft_pool *pool, struct weft_station *station) {
    return station->below ? station->below : weft_load(&pool->top, SEQ_CST);
}

static bool run_any_job(struct worker *worker, bool thorough) {
    struct weft_station *own = worker->station;
    for (struct weft_station *victim = next_victim(worker->pool, own); victim != own;
         victim = next_victim(worker->pool, victim)) {
        if (!weft_station_offers_jobs(victim, thorough))
            continue;
        bool lazy = weft_forks_status(&victim->forks) & WEFT_FORKS_LAZY;
        if (weft_station_run_stolen(own, victim, NULL, thorough)) {
            worker->last_work = lazy ? LAZY_JOB : JOB;
            return true;
        }
    }
    return false;
}

/* Shelves whose stamps are equal take turns. */
static struct weft_shelf *oldest_shelf(struct worker *worker, uint64_t *its_stamp) {
    struct weft_station *oldest = NULL;
    uint64_t oldest_stamp = WEFT_NO_STAMP;
    WEFT_EACH_STATION (station, worker->pool) {
        uint64_t stamp = weft_shelf_stamp(&station->shelf);
        bool has_turn =
            oldest && oldest->number >= worker->last_shelf && station->number < worker->last_shelf;
        if (stamp < oldest_stamp || (stamp == oldest_stamp && has_turn)) {
            oldest = station;
            oldest_stamp = stamp;
        }
    }
    if (its_stamp)
        *its_stamp = oldest_stamp;
    if (!oldest)
        return NULL;
    worker->last_shelf = oldest->number;
    return &oldest->shelf;
}

/* Takes what is no newer than the shelf's first group, or than the front of the pool's queue. */
static bool take_from_shelf(struct worker *worker, struct weft_shelf *shelf) {
    uint64_t stamp = shelf ? weft_shelf_stamp(shelf) : WEFT_NO_STAMP;
    uint64_t front = weft_stamp(weft_fifo_head(&worker->pool->set.fifo), false);
    return stamp != WEFT_NO_STAMP &&
           weft_shelf_take(shelf, WEFT_MAX(stamp, front), worker->batch_size, &worker->claim);
}

/* Takes from the pool's queue what is older than `stamp`, and before `end`. */
static bool take_from_queue(struct worker *worker, uint64_t stamp, uint64_t end) {
    struct weft_fifo *fifo = &worker->pool->set.fifo;
    uint64_t before = weft_position_after(stamp);
    return weft_fifo_head(fifo) < before &&
           weft_fifo_looks_ready(fifo, weft_own_hazard(WEFT_HAZARD_POOL_HEAD)) &&
           weft_take_from_pool(worker->pool, WEFT_MIN(before, end), worker->batch_size,
                               &worker->claim);
}

/* With one worker the order shows, so every place is compared. Whatever is queued after the shelves
 * have been looked at may be newer than a task shelved meanwhile, and has to wait for the next
 * look. */
static bool take_in_order(struct worker *worker) {
    weft_pool *pool = worker->pool;
    if (weft_take_from_batches(pool, NULL, 1, &worker->claim))
        return true;
    uint64_t end = weft_fifo_end(&pool->set.fifo, weft_own_hazard(WEFT_HAZARD_POOL_TAIL));
    uint64_t stamp;
    struct weft_shelf *shelf = oldest_shelf(worker, &stamp);
    return take_from_queue(worker, stamp, end) ||
           (shelf && stamp / 2 <= end &&
            weft_shelf_take(shelf, stamp, worker->batch_size, &worker->claim));
}

/* Sizes the next batch by how long the last took. True if it is time for a patrol. */
static bool keep_time(struct worker *worker) {
    weft_instant now = weft_os_now();
    weft_duration took = now - worker->last_look;
    if (worker->last_look == 0) {
        worker->next_patrol = now + PATROL_INTERVAL;
    } else {
        /* The allowance is for the cache misses of the claim itself. */
        worker->tasks_are_tiny = took < (weft_duration)worker->claim.count * TINY_TASK + 2000;
        if (took > BATCH_TIME)
            worker->batch_size = took > 4 * BATCH_TIME ? 1 : (worker->batch_size + 1) / 2;
        else if (worker->claim.count == worker->batch_size)
            worker->batch_size = WEFT_MIN(2 * worker->batch_size, WEFT_BATCH_SIZE);
    }
    worker->last_look = now;
    return now >= worker->next_patrol;
}

/* Runs one job or one claim. False if it found nothing, which may be a passing state. */
static bool run_something(struct worker *worker, bool thorough) {
    weft_pool *pool = worker->pool;
    struct weft_station *station = worker->station;
    struct weft_claim *claim = &worker->claim;
    bool paused = weft_pool_flags(pool) & WEFT_PAUSED;
    bool took = false;
    if (WEFT_UNLIKELY(paused || weft_batch_has_tasks(&station->batch))) {
        /* One at a time, since the batch cannot be filled again until it is empty. */
        if (paused ? weft_finishing_groups_take(pool, claim)
                   : weft_batch_steal(&station->batch, NULL, 1, claim)) {
            run_claim(worker);
            return true;
        }
    } else if (weft_pool_limit(pool) == 1) {
        took = take_in_order(worker);
    } else {
        took = take_from_queue(worker, weft_shelf_stamp(&station->shelf), UINT64_MAX) ||
               take_from_shelf(worker, &station->shelf);
        if (!took && run_any_job(worker, false))
            return true;
        took = took || take_from_shelf(worker, oldest_shelf(worker, NULL)) ||
               weft_take_from_batches(pool, NULL, WEFT_BATCH_SIZE, claim);
    }
    if (took)
        run_fresh_claim(worker);
    return took || run_any_job(worker, thorough);
}

/* Serves each kind of work that could otherwise wait for ever behind a queue that never drains. */
static void patrol(struct worker *worker) {
    weft_pool *pool = worker->pool;
    run_any_job(worker, true);
    bool may_take = weft_pool_limit(pool) > 1 && !(weft_pool_flags(pool) & WEFT_PAUSED) &&
                    !weft_batch_has_tasks(&worker->station->batch) && !is_surplus(pool);
    if (may_take && (weft_take_from_batches(pool, NULL, WEFT_BATCH_SIZE, &worker->claim) ||
                     take_from_shelf(worker, oldest_shelf(worker, NULL))))
        run_fresh_claim(worker);
    worker->last_look = weft_os_now();
    worker->next_patrol = worker->last_look + PATROL_INTERVAL;
}

/* Turns a searching worker into a running one, if the pool has room. */
static bool begin_running(weft_pool *pool) {
    uint64_t activity = weft_activity(pool);
    while (weft_running(activity) < weft_pool_limit(pool))
        if (weft_cas(&pool->activity, &activity,
                     activity - WEFT_SEARCHING + WEFT_RUNNING + WEFT_EPOCH, SEQ_CST))
            return true;
    return false;
}

static void run_while_there_is_work(struct worker *worker, bool thorough) {
    weft_pool *pool = worker->pool;
    worker->last_look = 0;
    worker->tasks_run = 0;
    worker->tasks_are_tiny = true;
    while (run_something(worker, thorough) && !is_surplus(pool) &&
           weft_pool_has_work(pool, false)) {
        thorough = keep_time(worker);
        if (thorough)
            patrol(worker);
        if (thorough && is_surplus(pool))
            break;
    }
    weft_pool_note_drained(pool);
    if (weft_running(weft_activity_add(pool, WEFT_SEARCHING - WEFT_RUNNING)) == 0)
        weft_event_signal(&pool->set.changed);
}

/* ---- Searching ---- */

/* A worker that keeps catching up with a submitter pulls each cache line away while it is still
 * being filled. So it lets tasks gather, for as long as the last pause suggests that they will
 * keep coming, unless somebody has begun to wait for them. */
static void let_tasks_gather(struct worker *worker) {
    enum { PER_TASK = 100, LONGEST = WEFT_TUNED(8000, 250) };
    weft_atomic_u32 *waits = &worker->pool->waits;
    weft_duration earned = (weft_duration)WEFT_MIN(worker->tasks_run * PER_TASK, LONGEST);
    worker->pause = worker->tasks_run < 2 ? 0 : WEFT_MIN(2 * worker->pause + PER_TASK, earned);
    if (worker->pause == 0)
        return;
    for (weft_instant end = weft_os_now() + worker->pause; weft_os_now() < end; weft_os_relax()) {
        uint32_t waits_begun = weft_load(waits, RELAXED);
        if (waits_begun != worker->waits_seen) {
            worker->waits_seen = waits_begun;
            worker->pause = 0;
            return;
        }
    }
}

/* False if the spin ended with no work in sight. */
static bool spin_for_work(struct worker *worker, struct weft_spin *spin) {
    weft_pool *pool = worker->pool;
    if (spin->allowed)
        let_tasks_gather(worker);
    worker->tasks_run = 0;
    while (!weft_pool_has_work(pool, false))
        if ((weft_pool_flags(pool) & WEFT_EXITING) || !weft_spin_again(spin))
            return false;
    weft_spin_paid(spin);
    return true;
}

/* How long a spare worker should doze, or 0. The longer others keep the pool going with tasks that
 * are not worth a wake, the longer it stays out of their way. */
static weft_duration time_to_doze(struct worker *worker, uint64_t activity, bool ran) {
    enum { SHORTEST = 50000, OWN_EPOCHS = 4 };
    weft_instant now = weft_os_now();
    bool lively = ran || (activity - worker->activity_at_park) / WEFT_EPOCH > OWN_EPOCHS;
    bool again = now - worker->last_park < 2 * worker->doze + 8 * weft_wake_cost() + SHORTEST;
    worker->last_park = now;
    worker->activity_at_park = activity / WEFT_EPOCH * WEFT_EPOCH;
    worker->doze = lively && again && worker->tasks_are_tiny
                       ? WEFT_MIN(WEFT_MAX(2 * worker->doze, SHORTEST), LONGEST_DOZE)
                       : 0;
    return worker->doze;
}

/* True if the worker leaves as the one that must finish an orphaned pool. */
static bool work(struct worker *worker) {
    weft_pool *pool = worker->pool;
    struct weft_sleeper sleeper = {.station = worker->station};
    bool adopted = false;
    for (bool just_woken = true;;) {
        bool ran = (!just_woken || weft_pool_has_work(pool, true)) && begin_running(pool);
        if (ran) {
            run_while_there_is_work(worker, just_woken);
            sleeper.idle_since = 0;
        }
        adopted = adopted || weft_pool_adopt(pool);

        uint64_t activity = weft_activity(pool);
        unsigned awake = weft_searching(activity) + weft_running(activity);
        unsigned limit = weft_pool_limit(pool);
        bool has_room = weft_running(activity) < limit;
        /* One spinner serves a queue, and the one that was there first has a CPU to itself. */
        bool spare = just_woken && awake > 1 && worker->last_work != JOB;
        weft_duration doze = 0;
        if (has_room && ran && worker->last_work == LAZY_JOB)
            doze = LONGEST_DOZE;
        else if (has_room && spare)
            doze = time_to_doze(worker, activity, ran);

        bool has_cpu = pool->cpu_count > 1 && (!just_woken || awake <= pool->cpu_count);
        struct weft_spin spin = weft_spin_begin(&worker->searches, has_cpu && !spare && !doze &&
                                                                       has_room && awake <= limit);
        just_woken = !has_room || spare || doze > 0 || !spin_for_work(worker, &spin);
        if (just_woken && !weft_workers_park(&sleeper, &spin, doze))
            return adopted;
    }
}

void weft_worker_main(void *arg) {
    struct weft_station *station = arg;
    weft_pool *pool = station->pool;
    const weft_pool_config *config = &pool->config;
    struct weft_thread *self = weft_self();
    weft_thread_enlist();
    weft_log(WEFT_LOG_DEBUG, "pool '%s': worker %u has started", pool->name, station->number);
    if (config->worker_start)
        config->worker_start(station->number, config->worker_arg);
    weft_clear_error();

    weft_workers_arrive(pool);
    station->outer = NULL;
    self->station = station;
    weft_forks_reset_private_end();
    bool adopted = work(&(struct worker){.pool = pool, .station = station, .batch_size = 1});
    self->station = NULL;

    if (config->worker_stop)
        config->worker_stop(station->number, config->worker_arg);
    weft_log(WEFT_LOG_DEBUG, "pool '%s': worker %u is leaving", pool->name, station->number);
    weft_workers_leave(station, adopted);
    if (adopted)
        weft_pool_finish(pool);
    weft_clear_error();
    weft_thread_delist();
}
