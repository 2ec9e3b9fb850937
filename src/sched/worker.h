/* A worker's private state, shared by the parts of its loop. */
#ifndef WEFT_SCHED_WORKER_H
#define WEFT_SCHED_WORKER_H

#include "sched/activity.h"
#include "sched/pace.h"

struct weft_worker {
    weft_pool *pool;
    struct weft_station *station;
    struct weft_pace pace;
    enum { WEFT_RAN_TASK, WEFT_RAN_JOB, WEFT_RAN_LAZY_JOB } last_work;
    weft_priorities drained; /* the level whose queue its last claim emptied, if that may rest */
    unsigned further;        /* tasks that its last claim led to, beyond its own */
    unsigned last_shelf;     /* its station's number */
    struct weft_claim claim;
};

/* After a blocked worker has resumed, or the pool has shrunk. */
static inline bool weft_is_overstaffed_at(weft_pool *pool, uint64_t activity) {
    return weft_running(activity) > weft_pool_limit(pool) && !(activity & WEFT_ASSIGNED);
}

static inline bool weft_pool_is_overstaffed(weft_pool *pool) {
    return weft_is_overstaffed_at(pool, weft_activity(pool));
}

/* How many tasks a worker may start in a row without queueing them, while nothing else waits. */
enum { WEFT_LONGEST_RUN = WEFT_TUNED(64, 2) };

/* Whether the calling worker may start another task of this level, given work at none of `others`.
 */
static inline bool weft_worker_may_go_on(struct weft_level *level, weft_priorities others) {
    weft_pool *pool = level->pool;
    weft_priorities serves = weft_station_serves(weft_self()->station);
    others &= serves & weft_pool_used(pool);
    return !(weft_pool_flags(pool) & WEFT_PAUSED) && !weft_pool_is_overstaffed(pool) &&
           (serves & level->bit) && !(others && weft_pool_has_work(pool, others, false));
}

/* Whether a task that was queued at this level would come straight back to the calling worker. */
static inline bool weft_worker_would_take(struct weft_level *level) {
    return weft_worker_may_go_on(level, WEFT_SERVES_ALL);
}

/* The levels that it takes work from now. */
static inline weft_priorities weft_worker_levels(struct weft_worker *worker) {
    return weft_station_serves(worker->station) & ~worker->pace.resting;
}

/* ---- choose.c ---- */

/* Runs one job or one claim. False if it found nothing, which may be a passing state. */
bool weft_worker_run_something(struct weft_worker *worker, bool thorough);

/* Serves each kind of work that could otherwise wait for ever behind a queue that never drains. */
void weft_worker_patrol(struct weft_worker *worker);

/* ---- claim.c ---- */

/* If the pool is paused or overstaffed, or another level has to come first, what is left stays in
 * the batch for whoever is next. A claim that is the first of such a rest `goes_on_with_batch`. */
void weft_worker_run_claim(struct weft_worker *worker, bool goes_on_with_batch);

/* The same for a claim fresh from a queue, which may hold tasks submitted after a pause. */
void weft_worker_run_fresh_claim(struct weft_worker *worker);

#endif
