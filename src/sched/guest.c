#include "sched/guest.h"

#include "sched/activity.h"
#include "sched/submit.h"

static void leave_station(struct weft_station *station) {
    weft_pool *pool = station->pool;
    weft_hazard *hazard = weft_own_hazard(WEFT_HAZARD_POOL);
    weft_hazard_set(hazard, pool); /* a destroy may be waiting only for us */
    weft_store(&station->host, NULL, RELAXED);
    weft_station_vacate(station);
    weft_event_signal(&pool->set.changed);
    bool adopted = weft_pool_adopt(pool);
    weft_hazard_clear(hazard);
    if (adopted)
        weft_pool_finish(pool);
}

int weft_visit_begin(struct weft_visit *visit, weft_pool *pool) {
    visit->guest = NULL;
    if (weft_own_station(pool))
        return 0;
    struct weft_station *station = weft_station_try_take(pool, WEFT_GUEST);
    if (WEFT_UNLIKELY(!station)) {
        weft_lock(&pool->lock);
        station = weft_station_take(pool, WEFT_GUEST);
        weft_unlock(&pool->lock);
        if (!station)
            return weft_fail_stock(WEFT_ENOMEM);
    }
    /* After taking the station: either we see the pool closed, or its closer sees a guest. */
    uint32_t flags = weft_pool_flags(pool);
    if (WEFT_UNLIKELY(flags & (WEFT_CLOSED | WEFT_DESTROYING)) &&
        !weft_scope_is_part_of(weft_self()->scope, pool)) {
        weft_pool_keep(pool);
        leave_station(station);
        int code = weft_set_refuse(&pool->set, WEFT_ECLOSED);
        weft_pool_release(pool);
        return code;
    }
    weft_station_set_level(station, pool->usual->bit);
    visit->guest = station;
    return 0;
}

void weft_visit_move_in(struct weft_visit *visit) {
    struct weft_station *guest = visit->guest;
    if (!guest)
        return;
    guest->outer = weft_self()->station;
    weft_self()->station = guest;
    weft_store(&guest->host, guest, RELAXED);
    /* Jobs forked outside any task are not the pool's to take. */
    visit->outer_top = weft_load(&weft_local()->top, RELAXED);
    weft_forks_reset_private_end();
}

void weft_visit_end(struct weft_visit *visit) {
    struct weft_thread *self = weft_self();
    if (!visit->guest)
        return;
    if (self->station == visit->guest) {
        self->station = visit->guest->outer;
        weft_store(&weft_local()->top, visit->outer_top, RELAXED);
        if (!self->station)
            weft_store(&weft_local()->trap, 0, RELAXED);
    }
    leave_station(visit->guest);
}
