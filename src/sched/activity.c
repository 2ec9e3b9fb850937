#include "sched/activity.h"

#include "sched/group.h"

static bool queue_has_items(weft_pool *pool) {
    struct weft_fifo *fifo = &pool->set.fifo;
    return !weft_pool_is_drained(pool) &&
           weft_fifo_has_items(fifo, weft_own_hazard(WEFT_HAZARD_POOL_HEAD));
}

bool weft_pool_has_work(weft_pool *pool, bool thorough) {
    bool paused = weft_pool_flags(pool) & WEFT_PAUSED;
    if (paused ? weft_finishing_groups_take(pool, NULL)
               : weft_fifo_looks_ready(&pool->set.fifo, weft_own_hazard(WEFT_HAZARD_POOL_HEAD)))
        return true;
    WEFT_EACH_STATION (station, pool)
        if (weft_station_offers_jobs(station, thorough) ||
            (!paused && weft_station_has_tasks(station)))
            return true;
    return false;
}

bool weft_pool_has_tasks(weft_pool *pool) {
    if (queue_has_items(pool))
        return true;
    WEFT_EACH_STATION (station, pool)
        if (weft_station_has_tasks(station))
            return true;
    return false;
}

bool weft_pool_has_guests(weft_pool *pool) {
    WEFT_EACH_STATION (station, pool)
        if (weft_load(&station->occupant, SEQ_CST) == WEFT_GUEST)
            return true;
    return false;
}

/* During a pause no worker clears away the tickets of tasks that have gone, so count instead. */
static bool has_live_tasks(weft_pool *pool) {
    return weft_pool_has_tasks(pool) &&
           (!(weft_pool_flags(pool) & WEFT_PAUSED) || weft_pool_count_queued(pool) > 0);
}

/* Nobody had a task at the start, none was queued after that, and an unchanged epoch shows that
 * nobody took one in between. Guests come first, as one that leaves may have queued tasks. */
bool weft_pool_is_quiet(weft_pool *pool) {
    for (;;) {
        uint64_t before = weft_activity(pool);
        if (weft_running(before) > 0 || weft_load(&pool->holds, SEQ_CST) > 0 ||
            weft_pool_has_guests(pool) || has_live_tasks(pool))
            return false;
        if (weft_activity(pool) / WEFT_EPOCH == before / WEFT_EPOCH)
            return true;
    }
}

void weft_pool_hold(weft_pool *pool) {
    weft_fetch_add(&pool->holds, 1, RELAXED); /* published by the next line */
    weft_activity_add(pool, WEFT_EPOCH);
}

void weft_pool_unhold(weft_pool *pool) {
    weft_fetch_sub(&pool->holds, 1, SEQ_CST);
    weft_event_signal(&pool->set.changed);
    if (weft_pool_adopt(pool))
        weft_pool_finish(pool);
}
