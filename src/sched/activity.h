/* One word counts the workers that are awake. With it a submitter decides whether to wake one, and
 * a waiter whether the pool is quiet. See sleep.md. */
#ifndef WEFT_SCHED_ACTIVITY_H
#define WEFT_SCHED_ACTIVITY_H

#include "sched/pool.h"

#define WEFT_SEARCHING ((uint64_t)1)      /* awake with no work */
#define WEFT_RUNNING ((uint64_t)1 << 14)  /* taking or running work, and not blocked */
#define WEFT_DOZING ((uint64_t)1 << 28)   /* an idle worker will look again within a millisecond */
#define WEFT_CALLED ((uint64_t)1 << 29)   /* an idle worker has been woken, and will be searching */
#define WEFT_ASSIGNED ((uint64_t)1 << 30) /* workers are not alike, so counts prove nothing */
#define WEFT_EPOCH ((uint64_t)1 << 31)    /* moves on whenever a thread begins to search or run */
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

/* Whether one more worker may run. */
static inline bool weft_pool_has_room(weft_pool *pool, uint64_t activity) {
    return weft_running(activity) < weft_pool_limit(pool) || (activity & WEFT_ASSIGNED);
}

/* Whether new work may go unseen although there is room to run it. */
static inline bool weft_pool_needs_searcher(weft_pool *pool, uint64_t activity) {
    return (weft_searching(activity) == 0 && !(activity & WEFT_CALLED) &&
            weft_running(activity) < weft_pool_limit(pool)) ||
           WEFT_UNLIKELY(activity & WEFT_ASSIGNED);
}

/* The same, for work that can wait for a dozing worker, since a running one may well get there
 * first. That spares a stream of tiny tasks from waking a second worker again and again. */
static inline bool weft_pool_needs_searcher_soon(weft_pool *pool, uint64_t activity) {
    return weft_pool_needs_searcher(pool, activity) &&
           !((activity & WEFT_DOZING) && weft_running(activity) > 0);
}

/* Whether one more worker may join the call that `host`, which may be NULL, is the guest of. */
static inline bool weft_host_has_seat(struct weft_station *host) {
    return !host || weft_load(&host->members, SEQ_CST) < weft_pool_limit(host->pool);
}

static inline bool weft_host_take_seat(struct weft_station *host) {
    uint32_t members = weft_load(&host->members, RELAXED);
    while (members < weft_pool_limit(host->pool))
        if (weft_cas(&host->members, &members, members + 1, ACQUIRE)) /* after its last holder */
            return true;
    return false;
}

static inline void weft_host_free_seat(struct weft_station *host) {
    weft_fetch_sub(&host->members, 1, SEQ_CST);
    weft_event_signal(&host->seat_is_free);
}

/* By a worker that is in no call. False if this one has no seat. */
static inline bool weft_station_join(struct weft_station *station, struct weft_station *host) {
    bool has_seat = weft_host_take_seat(host);
    if (has_seat)
        weft_store(&station->host, host, RELAXED);
    return has_seat;
}

static inline void weft_station_leave_call(struct weft_station *station) {
    struct weft_station *host = weft_load(&station->host, RELAXED);
    weft_store(&station->host, NULL, RELAXED);
    weft_host_free_seat(host);
}

static inline weft_priorities weft_station_serves(struct weft_station *station) {
    return weft_load(&station->serves, RELAXED);
}

static inline bool weft_station_offers_jobs(struct weft_station *station, weft_priorities levels,
                                            bool thorough) {
    uint32_t wanted = WEFT_FORKS_SHARED;
    if (thorough)
        wanted |=
            WEFT_FORKS_ASKED | (weft_activity(station->pool) & WEFT_DOZING ? 0 : WEFT_FORKS_LAZY);
    return (weft_forks_status(&station->forks) & wanted) &&
           (weft_load(&station->level, RELAXED) & levels) &&
           weft_host_has_seat(weft_load(&station->host, RELAXED));
}

/* Whether a worker that serves these levels could take something now. Unless `thorough`, it leaves
 * out lazy jobs and private ones. */
bool weft_pool_has_work(weft_pool *pool, weft_priorities levels, bool thorough);

/* A cheap proof that the pool's queues are empty, which stays off the consumers' cache lines. */
bool weft_pool_is_drained(weft_pool *pool);
void weft_pool_note_drained(weft_pool *pool);

/* Whether any task is queued, paused or not. */
bool weft_pool_has_tasks(weft_pool *pool);

bool weft_pool_has_guests(weft_pool *pool);

/* Whether, at some moment of this call, nothing was queued or running. */
bool weft_pool_is_quiet(weft_pool *pool);

/* A thread that is not a running worker holds the pool while it has any of its tasks. Letting
 * go finishes an orphaned pool that is then quiet. */
void weft_pool_hold(weft_pool *pool);
void weft_pool_unhold(weft_pool *pool);

/* The same, for a caller whose hold is all that keeps the pool's memory. */
void weft_pool_unhold_and_leave(weft_pool *pool);

#endif
