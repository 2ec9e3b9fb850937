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

/* The tasks were out of everyone's sight since they were taken, so a group's waiter is told. */
static void offer_claim(struct weft_worker *worker, unsigned kept) {
    weft_batch_fill(&worker->station->batch, &worker->claim, kept);
    if (worker->claim.set->group)
        weft_group_call_helpers(worker->claim.set->group);
}

void weft_worker_run_claim(struct weft_worker *worker) {
    weft_pool *pool = worker->pool;
    struct weft_station *station = worker->station;
    const struct weft_claim *claim = &worker->claim;
    struct weft_set *set = claim->set;
    bool batched = claim->count > 1;
    if (batched)
        offer_claim(worker, 1);
    weft_workers_hand_on(pool, worker->pace.tasks_are_tiny);

    struct weft_frame frame;
    weft_frame_enter_set(&frame, set, WEFT_OS_FP_DEFAULT);
    unsigned ended = 0;
    uint32_t flags = weft_pool_flags(pool);
    for (const struct weft_entry *entry = claim->entries; entry;) {
        weft_task_dispatch(station, set, &frame, entry, flags);
        ended++;
        flags = weft_pool_flags(pool);
        bool goes_on = batched && !weft_pool_is_overstaffed(pool) &&
                       (!(flags & WEFT_PAUSED) || is_stopped(set));
        entry = goes_on ? weft_batch_next(&station->batch) : NULL;
    }
    weft_frame_leave(&frame);
    worker->pace.tasks_run += ended;
    worker->last_work = WEFT_RAN_TASK;
    if (set->group)
        weft_group_settle(set->group, ended);
}

void weft_worker_run_fresh_claim(struct weft_worker *worker) {
    if (WEFT_LIKELY(!(weft_pool_flags(worker->pool) & WEFT_PAUSED))) {
        weft_worker_run_claim(worker);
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
