/* Starting a pool's workers and seeing them off. */
#ifndef WEFT_SCHED_WORKERS_H
#define WEFT_SCHED_WORKERS_H

#include "sched/duties.h"

enum weft_shortage { WEFT_NO_SHORTAGE, WEFT_AT_THREAD_CAP, WEFT_THREAD_REFUSED };

/* Starts a worker for work that nobody is free to take. False if one has become idle meanwhile. It
 * may call the logger, as weft_workers_wake describes. */
bool weft_workers_add(weft_pool *pool);

/* The same where there are duties: fills a role that serves one of these levels. */
void weft_workers_add_for(weft_pool *pool, weft_priorities levels);

/* Wakes or starts a worker for an errand that is listed, whether or not there is room. */
void weft_workers_add_for_errand(weft_pool *pool);

/* Starts workers until the pool has one, or its minimum. Each returns 0 or an errno value. */
int weft_workers_ensure_one(weft_pool *pool);
int weft_workers_ensure_minimum(weft_pool *pool);

/* Fails with the error for what those returned. */
int weft_workers_fail(weft_pool *pool, int refusal);

/* Makes a new worker a searching one. */
void weft_workers_arrive(struct weft_station *station);

/* With the lock held: 0 if a worker that has been idle this long must now leave, and is no longer
 * counted; else how long it may sleep before it asks again. */
weft_duration weft_workers_retire(struct weft_station *station, weft_duration idle_for);

/* A worker's last use of its station. Nobody will join the pool's `last_user`. False if it has
 * been recalled instead, and must arrive again. */
bool weft_workers_leave(struct weft_station *station, bool last_user);

/* Once WEFT_EXITING is raised and the workers are woken: waits until no thread of theirs is left.
 */
void weft_workers_join(weft_pool *pool);

/* The body of a worker's thread, in worker.c. */
void weft_worker_main(void *arg);

#endif
