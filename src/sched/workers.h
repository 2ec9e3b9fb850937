/* Starting, waking, parking and retiring a pool's workers. See sleep.md. */
#ifndef WEFT_SCHED_WORKERS_H
#define WEFT_SCHED_WORKERS_H

#include "sched/activity.h"

enum weft_shortage { WEFT_NO_SHORTAGE, WEFT_AT_THREAD_CAP, WEFT_THREAD_REFUSED };

/* Wakes or starts a worker if one is needed. It may call the logger, after giving up the caller's
 * hazards on the pool and the group: so no lock may be held, and a submit does this last. */
void weft_workers_wake(weft_pool *pool);

/* After publishing work with a SEQ_CST write. */
static inline void weft_workers_notify(weft_pool *pool) {
    if (WEFT_UNLIKELY(weft_pool_needs_searcher(pool, weft_activity(pool))))
        weft_workers_wake(pool);
}

/* After making room for a worker, or ceasing to be the searcher that others relied on. */
static inline void weft_workers_notify_if_work(weft_pool *pool) {
    if (weft_pool_needs_searcher(pool, weft_activity(pool)) && weft_pool_has_work(pool, true))
        weft_workers_wake(pool);
}

/* Makes every idle worker look at the pool's flags and size again. */
void weft_workers_wake_all(weft_pool *pool);

/* Starts workers until the pool has one, or its minimum. Each returns 0 or an errno value. */
int weft_workers_ensure_one(weft_pool *pool);
int weft_workers_ensure_minimum(weft_pool *pool);

/* Fails with the error for what those returned. */
int weft_workers_fail(weft_pool *pool, int refusal);

/* Makes a new worker a searching one. */
void weft_workers_arrive(weft_pool *pool);

/* Turns a searching worker into an idle one. True when it is searching again; false when it has
 * retired, and must leave. */
bool weft_workers_park(struct weft_station *station, struct weft_spin *spin);

/* A worker's last use of its station. With `detach` nobody will join its thread. */
void weft_workers_leave(struct weft_station *station, bool detach);

/* Once WEFT_EXITING is raised: waits until no worker's thread is left. */
void weft_workers_join(weft_pool *pool);

/* The body of a worker's thread, in worker.c. */
void weft_worker_main(void *station);

#endif
