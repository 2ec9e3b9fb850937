/* Which levels each worker serves. A pool has max_workers *roles*. Once any is assigned, it is the
 * roles that limit how many workers run, and no longer the count in `activity`. See levels.md. */
#ifndef WEFT_SCHED_DUTIES_H
#define WEFT_SCHED_DUTIES_H

#include "sched/activity.h"

struct weft_role {
    weft_priorities levels; /* 0 means all */
    bool filled;
};

#define WEFT_ANY_ROLE UINT32_MAX

/* With the pool's lock held: gives a new worker the least free number that has the role. */
void weft_duties_enroll(struct weft_station *station, unsigned role);
void weft_duties_strike_off(struct weft_station *station);

/* With the lock held, after a change to the workers, the limit or the shortage. Whoever comes to
 * serve a level by it may be asleep, so a notify follows. */
void weft_duties_review(weft_pool *pool);

/* The same, but takes the lock, if `activity` says that there are duties. */
static inline void weft_duties_review_if(weft_pool *pool, uint64_t activity) {
    if (WEFT_LIKELY(!(activity & WEFT_ASSIGNED)))
        return;
    weft_lock(&pool->lock);
    weft_duties_review(pool);
    weft_unlock(&pool->lock);
}

/* With the lock held: a role that nobody fills and that serves one of these, or WEFT_ANY_ROLE. */
unsigned weft_duties_vacancy(weft_pool *pool, weft_priorities levels);

void weft_duties_destroy(weft_pool *pool);

#endif
