#include "sched/activity.h"

#include "sched/errand.h"
#include "sched/group.h"

static bool is_drained(struct weft_level *level) {
    uint64_t drained_to = weft_load(&level->pool->drained_to[level->index], ACQUIRE);
    return drained_to >= weft_level_end(level);
}

bool weft_pool_is_drained(weft_pool *pool) {
    WEFT_EACH_LEVEL (level, pool, weft_pool_used(pool))
        if (!is_drained(level))
            return false;
    return true;
}

void weft_pool_note_drained(weft_pool *pool) {
    WEFT_EACH_LEVEL (level, pool, weft_pool_used(pool))
        weft_store(&pool->drained_to[level->index], weft_fifo_head(&level->fifo), RELEASE);
}

bool weft_pool_has_work(weft_pool *pool, weft_priorities levels, bool thorough) {
    bool paused = weft_pool_flags(pool) & WEFT_PAUSED;
    if (paused && levels && weft_finishing_groups_take(pool, NULL))
        return true;
    weft_priorities with_tasks = paused ? 0 : levels & weft_pool_used(pool);
    WEFT_EACH_LEVEL (level, pool, with_tasks)
        if (weft_level_looks_ready(level))
            return true;
    WEFT_EACH_STATION (station, pool) {
        if (weft_station_offers_jobs(station, levels, thorough))
            return true;
        WEFT_EACH_LEVEL (level, pool, with_tasks)
            if (weft_lane_has_tasks(weft_lane(station, level)))
                return true;
    }
    return false;
}

bool weft_pool_has_tasks(weft_pool *pool) {
    WEFT_EACH_LEVEL (level, pool, weft_pool_used(pool))
        if (!is_drained(level) && weft_fifo_has_items(&level->fifo, weft_head_hazard(level)))
            return true;
    WEFT_EACH_STATION (station, pool)
        if (weft_station_has_tasks(station))
            return true;
    return weft_errands_are_listed(pool);
}

bool weft_pool_has_guests(weft_pool *pool) {
    WEFT_EACH_STATION (station, pool)
        if (weft_load(&station->occupant, SEQ_CST) == WEFT_GUEST)
            return true;
    return false;
}

/* During a pause no worker clears away the tickets of tasks that have gone, so count instead. */
static bool has_live_tasks(weft_pool *pool) {
    if (!weft_pool_has_tasks(pool))
        return false;
    if (!(weft_pool_flags(pool) & WEFT_PAUSED))
        return true;
    struct weft_counts counts = weft_pool_read(pool);
    return weft_queued(&counts) > 0;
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

/* True if the caller is to finish the pool. */
static bool give_up_hold(weft_pool *pool) {
    weft_fetch_sub(&pool->holds, 1, SEQ_CST);
    weft_event_signal(&pool->set.changed);
    return weft_pool_adopt(pool);
}

void weft_pool_unhold(weft_pool *pool) {
    if (give_up_hold(pool))
        weft_pool_finish(pool);
}

void weft_pool_unhold_and_leave(weft_pool *pool) {
    weft_hazard *hazard = weft_own_hazard(WEFT_HAZARD_POOL);
    weft_hazard_set(hazard, pool); /* published as the hold goes */
    bool finishes = give_up_hold(pool);
    weft_hazard_clear(hazard);
    if (finishes)
        weft_pool_finish(pool);
}
