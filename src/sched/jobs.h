/* Forked jobs, as the scheduler sees them: offering them, stealing them and running them. */
#ifndef WEFT_SCHED_JOBS_H
#define WEFT_SCHED_JOBS_H

#include "sched/sleep.h"

/* After the owner's turn at its deque, which may have shared jobs. */
static inline void weft_station_announce(struct weft_station *station) {
    if (weft_pool_needs_searcher(station->pool, weft_activity(station->pool)) &&
        weft_station_offers_jobs(station, WEFT_SERVES_ALL, true))
        weft_workers_wake(station->pool);
}

/* Shares the owner's private jobs, as weft_forks_share does, and finds a worker for them. */
void weft_station_share(struct weft_station *station, uint32_t mode);

/* The same, and keeps its next fork from being private. */
static inline void weft_station_seal(struct weft_station *station) {
    if (WEFT_UNLIKELY(!weft_forks_is_sealed(&station->forks)))
        weft_station_share(station, 0);
}

/* Steals one of `victim`'s jobs and runs it. With an `awaited` job, only one that was forked
 * within that. False if there was none to take. */
bool weft_station_run_stolen(struct weft_station *station, struct weft_station *victim,
                             const weft_job *awaited, bool thorough);

/* Waits for a stolen job of the caller's. */
void weft_station_await_job(struct weft_station *station, weft_job *job);

#endif
