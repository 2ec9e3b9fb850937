#include "sched/sleep.h"

#include "sched/blocking.h"
#include "sched/group.h"
#include "sched/spares.h"

/* ---- Waking. It takes no lock, and each step can be repeated, so a waker that is suspended holds
 * up nobody: until it has finished, others just do the same. ---- */

static void call(struct weft_station *station) {
    weft_instant now = weft_os_now();
    weft_store(&station->woken_at, now, RELAXED);
    weft_store(&station->asleep, false, RELAXED);
    weft_os_wake_one(&station->asleep);
    weft_thread_refresh_samplers(now);
}

weft_priorities weft_workers_call_by_duty(weft_pool *pool) {
    weft_priorities waiting = 0;
    WEFT_EACH_LEVEL (level, pool, weft_pool_used(pool))
        if (weft_pool_has_work(pool, level->bit, true))
            waiting |= level->bit;
    WEFT_EACH_STATION (station, pool) {
        weft_priorities serves = weft_station_serves(station);
        if ((serves & waiting) && weft_load(&station->asleep, RELAXED)) {
            call(station);
            waiting &= ~serves;
        }
    }
    return waiting;
}

static void wake_by_duty(weft_pool *pool) {
    weft_priorities waiting = weft_workers_call_by_duty(pool);
    if (waiting & weft_load(&pool->wanting, RELAXED))
        weft_workers_add_for(pool, waiting);
}

void weft_workers_wake(weft_pool *pool) {
    for (;;) {
        uint64_t activity = weft_activity(pool);
        if (activity & WEFT_ASSIGNED) {
            wake_by_duty(pool);
            return;
        }
        if (!weft_pool_needs_searcher(pool, activity))
            return;
        /* The most recently idle one has the warmest cache, and the others get to retire. */
        struct weft_station *idle = weft_load(&pool->newest_idle, ACQUIRE);
        if (idle) {
            call(idle);
            /* Spares others the wake. It fails, as it must, if the worker has already got up. */
            (void)weft_cas(&pool->activity, &activity, activity | WEFT_CALLED, RELAXED);
            return;
        }
        if (weft_workers_add(pool))
            return;
    }
}

static struct weft_station *station_at(struct weft_link *link) {
    return link ? WEFT_CONTAINER(link, struct weft_station, idle_link) : NULL;
}

bool weft_workers_wake_newest(weft_pool *pool) {
    struct weft_station *idle = station_at(pool->idle.last);
    if (idle && weft_load(&idle->asleep, RELAXED))
        call(idle);
    return idle;
}

void weft_workers_wake_all(weft_pool *pool) {
    weft_lock(&pool->lock);
    for (struct weft_link *link = pool->idle.first; link; link = link->next)
        call(station_at(link));
    weft_unlock(&pool->lock);
}

/* ---- Sleeping. Only a worker itself joins or leaves the idle list. ---- */

/* With the lock held. */
static void lie_down(struct weft_station *station) {
    weft_pool *pool = station->pool;
    weft_store(&station->asleep, true, RELAXED);
    weft_list_append(&pool->idle, &station->idle_link);
    weft_store(&pool->newest_idle, station,
               RELEASE); /* a waker's store comes after the one above */
}

static void get_up(struct weft_station *station, bool dozed) {
    weft_pool *pool = station->pool;
    weft_lock(&pool->lock);
    weft_store(&station->asleep, false, RELAXED);
    weft_list_remove(&pool->idle, &station->idle_link);
    weft_store(&pool->newest_idle, station_at(pool->idle.last), RELEASE);
    uint64_t over = WEFT_CALLED | (dozed ? WEFT_DOZING : 0);
    uint64_t activity = weft_load(&pool->activity, RELAXED);
    while (!weft_cas(&pool->activity, &activity, (activity & ~over) + WEFT_SEARCHING + WEFT_EPOCH,
                     RELAXED)) /* the update that ends its search is the one that orders */
        continue;
    weft_unlock(&pool->lock);
}

/* True if it was woken. */
static bool sleep_until(struct weft_station *station, weft_instant deadline, weft_instant *now) {
    bool asleep;
    do {
        weft_os_park(&station->asleep, true, deadline);
        asleep = weft_load(&station->asleep, RELAXED);
        *now = weft_os_now();
    } while (asleep && *now < deadline);
    return !asleep;
}

static void give_back_memory(struct weft_station *station, uint64_t activity) {
    weft_pool *pool = station->pool;
    weft_spares_free(station);
    for (enum weft_hazard_kind kind = WEFT_FIRST_LASTING_HAZARD; kind < WEFT_HAZARD_KINDS; kind++)
        weft_hazard_clear(weft_own_hazard(kind));
    /* Freeing a segment reads every thread's hazards, so it waits for a blocked crowd to resume. */
    if (weft_searching(activity) + weft_running(activity) > 0 || weft_many_are_blocked(pool))
        return;
    WEFT_EACH_LEVEL (level, pool, weft_pool_used(pool))
        weft_fifo_trim(&level->fifo);
    weft_pool_slim_groups(pool);
}

bool weft_workers_park(struct weft_sleeper *sleeper, struct weft_spin *spin, weft_duration doze) {
    struct weft_station *station = sleeper->station;
    weft_pool *pool = station->pool;
    weft_instant slept_at = weft_os_now();
    if (sleeper->idle_since == 0)
        sleeper->idle_since = slept_at;

    weft_lock(&pool->lock);
    if (weft_errands_are_due(pool)) {
        weft_unlock(&pool->lock);
        return true;
    }
    weft_duration stay = weft_workers_retire(station, slept_at - sleeper->idle_since);
    bool dozes = stay != 0 && doze > 0 && !(weft_activity(pool) & (WEFT_DOZING | WEFT_ASSIGNED));
    if (stay != 0)
        lie_down(station);
    uint64_t activity = weft_activity_add(pool, (dozes ? WEFT_DOZING : 0) - WEFT_SEARCHING);
    weft_unlock(&pool->lock);

    /* Whoever published work before we stopped searching has left it to us. */
    if (stay == 0) {
        weft_workers_notify_if_work(pool);
        return false;
    }
    bool relied_on = doze > 0 ? weft_pool_needs_searcher_soon(pool, activity)
                              : weft_pool_has_room(pool, activity);
    if (relied_on && weft_pool_has_work(pool, weft_station_serves(station), true)) {
        get_up(station, dozes);
        return true;
    }
    if (activity & WEFT_ASSIGNED)
        wake_by_duty(pool); /* it may have been woken for a level that it no longer serves */

    weft_instant now;
    if (dozes) {
        sleep_until(station, slept_at + doze, &now);
    } else {
        give_back_memory(station, activity);
        bool woken = sleep_until(station, weft_instant_after(slept_at, stay), &now);
        weft_instant woken_at = weft_load(&station->woken_at, RELAXED);
        if (woken && woken_at > slept_at)
            weft_spin_note_wake(now - woken_at);
        weft_spin_slept(spin, slept_at, now);
    }
    get_up(station, dozes);
    return true;
}
