/* An *errand* is the turn of a blocking group. It waits in a list of the pool's, and a worker takes
 * it whether or not there is room, since that worker then counts as blocked. See errands.md. */
#ifndef WEFT_SCHED_ERRAND_H
#define WEFT_SCHED_ERRAND_H

#include "sched/pool.h"

static inline bool weft_errands_are_listed(weft_pool *pool) {
    return WEFT_UNLIKELY(weft_load(&pool->errands_listed, SEQ_CST) > 0);
}

/* Whether they have all the threads that CPU work can spare. */
static inline bool weft_errands_are_at_cap(weft_pool *pool) {
    unsigned spare = pool->config.max_threads - weft_pool_limit(pool);
    return weft_load(&pool->errands_under_way, RELAXED) >= WEFT_MAX(spare, 1);
}

static inline bool weft_errands_are_held_at_cap(weft_pool *pool) {
    return weft_errands_are_listed(pool) && weft_errands_are_at_cap(pool);
}

/* Whether a worker could take one now. */
static inline bool weft_errands_are_due(weft_pool *pool) {
    return weft_errands_are_listed(pool) && !(weft_pool_flags(pool) & WEFT_PAUSED) &&
           !weft_errands_are_at_cap(pool);
}

/* Takes over the turn's reference. A call must follow, unless the caller is running errands. */
void weft_errands_add(weft_group *group);

/* Finds a worker for the first one, if there is any. It may call the logger, as weft_workers_wake
 * describes. */
void weft_errands_call(weft_pool *pool);

/* By a running worker, between tasks: runs them until none is due, or CPU work needs its thread. */
void weft_errands_run(struct weft_station *station);

/* Takes the level's first, for a caller that only discards. False if there is none. */
bool weft_errands_take(struct weft_level *level, struct weft_claim *claim);

#endif
