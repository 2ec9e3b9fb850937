/* The sleep protocol: no work goes unseen while there is room to run it. See sleep.md. */
#ifndef WEFT_SCHED_SLEEP_H
#define WEFT_SCHED_SLEEP_H

#include "sched/errand.h"
#include "sched/workers.h"

/* Wakes or starts a worker if one is needed. It may call the logger, after giving up the caller's
 * hazards on the pool and the group: so no lock may be held, and a submit does this last. */
void weft_workers_wake(weft_pool *pool);

/* After publishing work with a SEQ_CST write. */
static inline void weft_workers_notify(weft_pool *pool) {
    if (WEFT_UNLIKELY(weft_pool_needs_searcher(pool, weft_activity(pool))))
        weft_workers_wake(pool);
}

/* After making room for a worker. */
static inline void weft_workers_notify_if_work(weft_pool *pool) {
    if (weft_pool_needs_searcher(pool, weft_activity(pool)) &&
        weft_pool_has_work(pool, WEFT_SERVES_ALL, true))
        weft_workers_wake(pool);
}

/* The same, for errands too. */
static inline void weft_workers_notify_all_kinds(weft_pool *pool) {
    weft_workers_notify_if_work(pool);
    weft_errands_call(pool);
}

/* With the lock held: has the most recently idle worker look again. False if there is none. */
bool weft_workers_wake_newest(weft_pool *pool);

/* By a worker that has taken work and is about to run it. Others may have relied on it to take
 * theirs, so it finds a successor, which may be a dozing one if it `can_wait`. */
static inline void weft_workers_hand_on(weft_pool *pool, bool can_wait) {
    if (WEFT_UNLIKELY(weft_load(&pool->founder, RELAXED)))
        weft_store(&pool->founder, NULL, SEQ_CST);
    if (!can_wait || weft_pool_needs_searcher_soon(pool, weft_activity(pool)))
        weft_workers_notify_if_work(pool);
}

/* For each level that has work, wakes one worker that serves it, which passes on what it leaves.
 * Starts none, and returns the levels for which none was asleep. */
weft_priorities weft_workers_call_by_duty(weft_pool *pool);

/* Makes every idle worker look at the pool's flags and size again. */
void weft_workers_wake_all(weft_pool *pool);

/* What a worker remembers from one sleep to the next. */
struct weft_sleeper {
    struct weft_station *station;
    weft_instant idle_since; /* 0 if it has worked since it last slept */
};

/* Turns a searching worker into an idle one. True when it is searching again; false when it has
 * retired, and must leave. With a `doze` it comes back by itself after that long, unless another
 * worker is dozing already. */
bool weft_workers_park(struct weft_sleeper *sleeper, struct weft_spin *spin, weft_duration doze);

#endif
