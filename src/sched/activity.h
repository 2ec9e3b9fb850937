/* One word counts the workers that are awake. With it a submitter decides whether to wake one, and
 * a waiter whether the pool is quiet. See sleep.md. */
#ifndef WEFT_SCHED_ACTIVITY_H
#define WEFT_SCHED_ACTIVITY_H

#include "sched/pool.h"

#define WEFT_SEARCHING ((uint64_t)1)         /* awake with no work, or being woken */
#define WEFT_RUNNING ((uint64_t)1 << 14)     /* taking or running work, and not blocked */
#define WEFT_EPOCH ((uint64_t)1 << 30)       /* moves on whenever a thread begins to do either */
#define WEFT_FIRST_EPOCH (-(4 * WEFT_EPOCH)) /* just short of the wrap, so every run crosses it */

_Static_assert(WEFT_MAX_THREADS < WEFT_RUNNING, "each count has 14 bits");

static inline unsigned weft_searching(uint64_t activity) {
    return (unsigned)(activity % WEFT_RUNNING);
}

static inline unsigned weft_running(uint64_t activity) {
    return weft_searching(activity / WEFT_RUNNING);
}

static inline uint64_t weft_activity(weft_pool *pool) {
    return weft_load(&pool->activity, SEQ_CST);
}

/* Returns the new word. */
static inline uint64_t weft_activity_add(weft_pool *pool, uint64_t change) {
    return weft_fetch_add(&pool->activity, change, SEQ_CST) + change;
}

/* Whether new work would go unseen although there is room to run it. */
static inline bool weft_pool_needs_searcher(weft_pool *pool, uint64_t activity) {
    return weft_searching(activity) == 0 && weft_running(activity) < weft_pool_limit(pool);
}

/* Whether one more worker may join the call that `host`, which may be NULL, is the guest of. */
static inline bool weft_host_has_seat(struct weft_station *host) {
    return !host || weft_load(&host->members, SEQ_CST) < weft_pool_limit(host->pool);
}

static inline bool weft_station_offers_jobs(struct weft_station *station, bool thorough) {
    return weft_forks_has_jobs(&station->forks, thorough) &&
           weft_host_has_seat(weft_load(&station->host, RELAXED));
}

/* Whether a worker could take something now. If `thorough`, it misses nothing that was published
 * before it began; if not, it is a hint for polling that takes no lock. */
bool weft_pool_has_work(weft_pool *pool, bool thorough);

/* Whether any task is queued, paused or not. Always thorough. */
bool weft_pool_has_tasks(weft_pool *pool);

bool weft_pool_has_guests(weft_pool *pool);

/* Whether, at some moment of this call, nothing was queued or running. */
bool weft_pool_is_quiet(weft_pool *pool);

/* A thread that is not a running worker holds the pool while it has any of its tasks. Letting
 * go finishes an orphaned pool that is then quiet. */
void weft_pool_hold(weft_pool *pool);
void weft_pool_unhold(weft_pool *pool);

#endif
