/* How a worker runs the tasks that it has taken. */
#include "sched/group.h"
#include "sched/sleep.h"
#include "sched/task.h"
#include "sched/worker.h"

/* Its stopper cannot have seen tasks that were in a worker's hands, so even during a pause the
 * worker must discard those. */
static bool is_stopped(struct weft_set *set) {
    return weft_set_flags(set) & WEFT_STOPPED;
}

static struct weft_batch *own_batch(struct weft_worker *worker) {
    return &weft_lane(worker->station, worker->claim.level)->batch;
}

/* The tasks were out of everyone's sight since they were taken, so a group's waiter is told. */
static void offer_claim(struct weft_worker *worker, unsigned kept) {
    weft_batch_fill(own_batch(worker), &worker->claim, kept);
    if (worker->claim.set->group)
        weft_group_call_helpers(worker->claim.set->group);
}

static inline bool must_change_level(struct weft_worker *worker, struct weft_level *level,
                                     unsigned ended) {
    weft_priorities serves = weft_station_serves(worker->station);
    weft_priorities ahead =
        weft_load(&level->ahead, RELAXED) & weft_pool_used(worker->pool) & serves;
    if (WEFT_UNLIKELY(ahead))
        ahead &= ~weft_pace_resting(&worker->pace, ended);
    return !(serves & level->bit) || (ahead && weft_pool_has_work(worker->pool, ahead, false));
}

/* Between two tasks of a batch. With one level and workers that are alike, it is three loads. */
static inline bool must_pause(struct weft_worker *worker, struct weft_level *level, uint32_t flags,
                              unsigned ended) {
    weft_pool *pool = worker->pool;
    uint64_t activity = weft_activity(pool);
    if (WEFT_UNLIKELY((flags & WEFT_PAUSED) || weft_is_overstaffed_at(pool, activity)))
        return true;
    return WEFT_UNLIKELY(weft_pool_used(pool) != level->bit || (activity & WEFT_ASSIGNED)) &&
           must_change_level(worker, level, ended);
}

void weft_worker_run_claim(struct weft_worker *worker, bool goes_on_with_batch) {
    weft_pool *pool = worker->pool;
    const struct weft_claim *claim = &worker->claim;
    struct weft_set *set = claim->set;
    struct weft_level *level = claim->level;
    struct weft_batch *batch = own_batch(worker);
    bool batched = goes_on_with_batch || claim->count > 1;
    if (claim->count > 1)
        offer_claim(worker, 1);
    weft_workers_hand_on(pool, worker->pace.tasks_are_tiny);
    weft_station_set_level(worker->station, level->bit);
    worker->station->keeps_turns =
        worker->pace.tasks_are_tiny && worker->pace.last_lap != 0 && weft_pool_limit(pool) > 1;

    struct weft_runner runner;
    weft_runner_enter(&runner, set, level, WEFT_RUNS, WEFT_OS_FP_DEFAULT);
    unsigned ended = 0;
    uint32_t flags = weft_pool_flags(pool);
    for (const struct weft_entry *entry = claim->entries; entry;) {
        weft_task_dispatch(&runner, entry, flags);
        ended++;
        flags = weft_pool_flags(pool);
        bool goes_on =
            batched && (WEFT_LIKELY(!must_pause(worker, level, flags, ended)) || is_stopped(set));
        entry = goes_on ? weft_batch_next(batch) : NULL;
    }
    weft_frame_leave(&runner.frame);
    worker->station->keeps_turns = false;
    worker->further = runner.further;
    worker->pace.tasks_run += ended + runner.further;
    worker->last_work = WEFT_RAN_TASK;
    if (set->group)
        weft_group_settle(set->group, ended);
}

/* With one worker the order shows, and a task that is older than those claimed may have come to a
 * higher level after the worker looked there. */
static bool is_outranked(struct weft_worker *worker) {
    return weft_pool_limit(worker->pool) == 1 && must_change_level(worker, worker->claim.level, 0);
}

void weft_worker_run_fresh_claim(struct weft_worker *worker) {
    if (WEFT_LIKELY(!(weft_pool_flags(worker->pool) & WEFT_PAUSED) && !is_outranked(worker))) {
        weft_worker_run_claim(worker, false);
        return;
    }
    struct weft_set *set = worker->claim.set;
    weft_group *group = set->group;
    if (group)
        weft_group_keep(group); /* with no task in hand, nothing else keeps it */
    offer_claim(worker, 0);
    while (is_stopped(set) && weft_batch_steal(own_batch(worker), set, 1, &worker->claim))
        weft_claim_discard(&worker->claim, WEFT_DISCARDS);
    if (group)
        weft_group_let_go(group);
}
