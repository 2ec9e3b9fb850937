/* What a worker takes next. See order.md. */
#include "sched/group.h"
#include "sched/jobs.h"
#include "sched/take.h"
#include "sched/worker.h"

/* Starts just below the thief, so that thieves spread over their victims. */
static struct weft_station *next_victim(weft_pool *pool, struct weft_station *station) {
    struct weft_station *below = weft_load(&station->below, RELAXED); /* stale costs a lap */
    return below ? below : weft_load(&pool->top, ACQUIRE);
}

static bool run_any_job(struct weft_worker *worker, bool thorough) {
    struct weft_station *own = worker->station;
    for (struct weft_station *victim = next_victim(worker->pool, own); victim != own;
         victim = next_victim(worker->pool, victim)) {
        if (!weft_station_offers_jobs(victim, thorough))
            continue;
        bool lazy = weft_forks_status(&victim->forks) & WEFT_FORKS_LAZY;
        if (weft_station_run_stolen(own, victim, NULL, thorough)) {
            worker->last_work = lazy ? WEFT_RAN_LAZY_JOB : WEFT_RAN_JOB;
            return true;
        }
    }
    return false;
}

/* Shelves whose stamps are equal take turns. */
static struct weft_shelf *oldest_shelf(struct weft_worker *worker, uint64_t *its_stamp) {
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
static bool take_from_shelf(struct weft_worker *worker, struct weft_shelf *shelf) {
    uint64_t stamp = shelf ? weft_shelf_stamp(shelf) : WEFT_NO_STAMP;
    uint64_t front = weft_stamp(weft_fifo_head(&worker->pool->set.fifo), false);
    return stamp != WEFT_NO_STAMP &&
           weft_shelf_take(shelf, WEFT_MAX(stamp, front), worker->pace.batch_size, &worker->claim);
}

/* Takes from the pool's queue what is older than `stamp`, and before `end`. */
static bool take_from_queue(struct weft_worker *worker, uint64_t stamp, uint64_t end) {
    struct weft_fifo *fifo = &worker->pool->set.fifo;
    uint64_t before = weft_stamp_position(stamp);
    return weft_fifo_head(fifo) < before &&
           weft_fifo_looks_ready(fifo, weft_own_hazard(WEFT_HAZARD_POOL_HEAD)) &&
           weft_take_from_pool(worker->pool, WEFT_MIN(before, end), worker->pace.batch_size,
                               &worker->claim);
}

/* With one worker the order shows, so every place is compared. Whatever is queued after the shelves
 * have been looked at may be newer than a task shelved meanwhile, and has to wait for the next
 * look. */
static bool take_in_order(struct weft_worker *worker) {
    weft_pool *pool = worker->pool;
    if (weft_take_from_batches(pool, NULL, 1, &worker->claim))
        return true;
    uint64_t end = weft_pool_queue_end(pool);
    uint64_t stamp;
    struct weft_shelf *shelf = oldest_shelf(worker, &stamp);
    return take_from_queue(worker, stamp, end) ||
           (shelf && weft_stamp_position(stamp) <= end &&
            weft_shelf_take(shelf, stamp, worker->pace.batch_size, &worker->claim));
}

bool weft_worker_run_something(struct weft_worker *worker, bool thorough) {
    weft_pool *pool = worker->pool;
    struct weft_station *station = worker->station;
    struct weft_claim *claim = &worker->claim;
    bool paused = weft_pool_flags(pool) & WEFT_PAUSED;
    bool took = false;
    if (WEFT_UNLIKELY(paused || weft_batch_has_tasks(&station->batch))) {
        /* One at a time, since the batch cannot be filled again until it is empty. */
        if (paused ? weft_finishing_groups_take(pool, claim)
                   : weft_batch_steal(&station->batch, NULL, 1, claim)) {
            weft_worker_run_claim(worker);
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
        weft_worker_run_fresh_claim(worker);
    return took || run_any_job(worker, thorough);
}

void weft_worker_patrol(struct weft_worker *worker) {
    weft_pool *pool = worker->pool;
    run_any_job(worker, true);
    bool may_take = weft_pool_limit(pool) > 1 && !(weft_pool_flags(pool) & WEFT_PAUSED) &&
                    !weft_batch_has_tasks(&worker->station->batch) &&
                    !weft_pool_is_overstaffed(pool);
    if (may_take && (weft_take_from_batches(pool, NULL, WEFT_BATCH_SIZE, &worker->claim) ||
                     take_from_shelf(worker, oldest_shelf(worker, NULL))))
        weft_worker_run_fresh_claim(worker);
}
