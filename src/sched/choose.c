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

static bool run_any_job(struct weft_worker *worker, weft_priorities levels, bool thorough) {
    struct weft_station *own = worker->station;
    for (struct weft_station *victim = next_victim(worker->pool, own); victim != own;
         victim = next_victim(worker->pool, victim)) {
        if (!weft_station_offers_jobs(victim, levels, thorough))
            continue;
        bool lazy = weft_forks_status(&victim->forks) & WEFT_FORKS_LAZY;
        if (weft_station_run_stolen(own, victim, NULL, thorough)) {
            worker->last_work = lazy ? WEFT_RAN_LAZY_JOB : WEFT_RAN_JOB;
            return true;
        }
    }
    return false;
}

static struct weft_shelf *oldest_shelf(struct weft_worker *worker, struct weft_level *level) {
    return weft_oldest_shelf(level, &worker->last_shelf, &(uint64_t){0});
}

/* Takes what is no newer than the shelf's first item, or than the front of the level's queue. */
static bool take_from_shelf(struct weft_worker *worker, struct weft_level *level,
                            struct weft_shelf *shelf) {
    uint64_t stamp = shelf ? weft_shelf_stamp(shelf) : WEFT_NO_STAMP;
    uint64_t front = weft_stamp(weft_fifo_head(&level->fifo), false);
    return stamp != WEFT_NO_STAMP && weft_shelf_take(level, shelf, WEFT_MAX(stamp, front),
                                                     worker->pace.batch_size, &worker->claim);
}

/* Takes from the level's queue what is older than `stamp`, and before `end`. */
static bool take_from_queue(struct weft_worker *worker, struct weft_level *level, uint64_t stamp,
                            uint64_t end) {
    uint64_t before = weft_stamp_position(stamp);
    return weft_fifo_head(&level->fifo) < before && weft_level_looks_ready(level) &&
           weft_take_from_level(level, WEFT_MIN(before, end), worker->pace.batch_size,
                                &worker->claim);
}

/* With one worker the order shows, so every place is compared. Whatever is queued after the shelves
 * have been looked at may be newer than a task shelved meanwhile, and has to wait for the next
 * look. */
static bool take_in_order(struct weft_worker *worker, struct weft_level *level) {
    if (weft_take_from_batches(level, NULL, 1, &worker->claim))
        return true;
    uint64_t end = weft_level_end(level);
    uint64_t stamp;
    struct weft_shelf *shelf = weft_oldest_shelf(level, &worker->last_shelf, &stamp);
    return take_from_queue(worker, level, stamp, end) ||
           (shelf && weft_stamp_position(stamp) <= end &&
            weft_shelf_take(level, shelf, stamp, worker->pace.batch_size, &worker->claim));
}

static bool run_at(struct weft_worker *worker, struct weft_level *level) {
    struct weft_lane *lane = weft_lane(worker->station, level);
    struct weft_claim *claim = &worker->claim;
    bool took;
    if (WEFT_UNLIKELY(weft_batch_steal(&lane->batch, NULL, 1, claim))) {
        weft_worker_run_claim(worker, true); /* it cannot be filled again until it is empty */
        return true;
    }
    if (weft_pool_limit(worker->pool) == 1) {
        took = take_in_order(worker, level);
    } else {
        took = take_from_queue(worker, level, weft_shelf_stamp(&lane->shelf), UINT64_MAX);
        if (took && claim->count < worker->pace.batch_size &&
            weft_pool_used(worker->pool) != level->bit)
            worker->drained = level->bit;
        took = took || take_from_shelf(worker, level, &lane->shelf);
        if (!took && run_any_job(worker, level->bit, false))
            return true;
        took = took || take_from_shelf(worker, level, oldest_shelf(worker, level)) ||
               weft_take_from_batches(level, NULL, WEFT_BATCH_SIZE, claim);
    }
    if (took)
        weft_worker_run_fresh_claim(worker);
    return took;
}

static bool is_single(weft_priorities levels) {
    return (levels & (levels - 1)) == 0;
}

/* The first of these that has work; NULL if none has. One level is not asked, to save the look. */
static struct weft_level *level_to_serve(weft_pool *pool, weft_priorities levels, bool thorough) {
    if (WEFT_LIKELY(is_single(levels)))
        return levels ? weft_highest_level(pool, levels) : NULL;
    if (pool->config.aging)
        weft_levels_rank(pool);
    while (levels) {
        struct weft_level *level = weft_levels_first(pool, levels);
        if (weft_pool_has_work(pool, level->bit, thorough))
            return level;
        levels &= ~level->bit;
    }
    return NULL;
}

bool weft_worker_run_something(struct weft_worker *worker, bool thorough) {
    weft_pool *pool = worker->pool;
    weft_priorities levels = weft_worker_levels(worker) & weft_pool_used(pool);
    worker->drained = 0;
    if (WEFT_UNLIKELY(weft_pool_flags(pool) & WEFT_PAUSED)) {
        if (!weft_station_serves(worker->station) ||
            !weft_finishing_groups_take(pool, &worker->claim))
            return run_any_job(worker, levels, thorough);
        weft_worker_run_claim(worker, false);
        return true;
    }
    struct weft_level *level = level_to_serve(pool, levels, thorough);
    return level && (run_at(worker, level) || run_any_job(worker, level->bit, thorough));
}

void weft_worker_patrol(struct weft_worker *worker) {
    weft_pool *pool = worker->pool;
    struct weft_station *station = worker->station;
    struct weft_level *level =
        level_to_serve(pool, weft_station_serves(station) & weft_pool_used(pool), true);
    if (!level)
        return;
    run_any_job(worker, level->bit, true);
    bool may_take = weft_pool_limit(pool) > 1 && !(weft_pool_flags(pool) & WEFT_PAUSED) &&
                    !weft_batch_has_tasks(&weft_lane(station, level)->batch) &&
                    !weft_pool_is_overstaffed(pool) && (weft_station_serves(station) & level->bit);
    if (may_take && (weft_take_from_batches(level, NULL, WEFT_BATCH_SIZE, &worker->claim) ||
                     take_from_shelf(worker, level, oldest_shelf(worker, level))))
        weft_worker_run_fresh_claim(worker);
}
