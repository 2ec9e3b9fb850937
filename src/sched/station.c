#include "sched/station.h"

#include "sched/pool.h"

/* So large that others can release what the occupant has counted on its own. */
#define POOL_REFERENCE ((uint64_t)1 << 62)

static bool change_occupant(struct weft_station *station, uint32_t from, uint32_t to) {
    return weft_load(&station->occupant, RELAXED) == from &&
           weft_cas(&station->occupant, &from, to, SEQ_CST);
}

struct weft_station *weft_station_try_take(weft_pool *pool, enum weft_occupant occupant) {
    WEFT_EACH_STATION (station, pool)
        if (change_occupant(station, WEFT_VACANT, occupant))
            return station;
    return NULL;
}

size_t weft_station_size(const weft_pool *pool) {
    return sizeof(struct weft_station) + pool->config.priority_count * sizeof(struct weft_lane);
}

static struct weft_station *make_station(weft_pool *pool, struct weft_station *below) {
    struct weft_station *station = weft_os_alloc_lines(weft_station_size(pool));
    if (!station)
        return NULL;
    station->pool = pool;
    station->number = below ? below->number + 1 : 0;
    weft_atomic_init(&station->occupant, WEFT_MOTHBALLED);
    weft_atomic_init(&station->references, POOL_REFERENCE);
    weft_atomic_init(&station->members, 1);
    weft_atomic_init(&station->level, pool->usual->bit);
    weft_event_init(&station->joined);
    weft_event_init(&station->seat_is_free);
    weft_pool_keep(pool);
    weft_store(&pool->station_count, station->number + 1, RELAXED);
    if (below)
        weft_store(&below->above, station, RELEASE);
    else
        pool->bottom = station;
    return station;
}

/* With the lock held: the link that leads to the station, or would. Scans go down by number, so one
 * that is standing on a station as it is dropped still ends, and misses none that stays. */
static weft_station_link *link_to(struct weft_station *station) {
    weft_station_link *link = &station->pool->top;
    for (struct weft_station *next;
         (next = weft_load(link, RELAXED)) && next->number > station->number;)
        link = &next->below;
    return link;
}

static void add_to_scans(struct weft_station *station) {
    weft_station_link *link = link_to(station);
    weft_store(&station->below, weft_load(link, RELAXED), RELEASE);
    weft_store(link, station, SEQ_CST);
}

static void drop_from_scans(weft_station_link *link, struct weft_station *station) {
    weft_store(link, weft_load(&station->below, RELAXED), RELEASE);
}

struct weft_station *weft_station_take(weft_pool *pool, enum weft_occupant occupant) {
    struct weft_station *station = weft_station_try_take(pool, occupant);
    if (station)
        return station;
    struct weft_station *last = NULL;
    for (station = pool->bottom;
         station && weft_load(&station->occupant, RELAXED) != WEFT_MOTHBALLED;
         station = weft_load(&station->above, RELAXED))
        last = station;
    if (!station)
        station = make_station(pool, last);
    if (!station)
        return NULL;
    add_to_scans(station);
    weft_store(&station->occupant, occupant, SEQ_CST);
    return station;
}

static bool try_mothball(struct weft_station *station) {
    if (!change_occupant(station, WEFT_VACANT, WEFT_MOTHBALLED))
        return false;
    if (!weft_station_has_tasks(station))
        return true;
    weft_station_vacate(station);
    return false;
}

void weft_stations_shrink(weft_pool *pool) {
    weft_station_link *link = &pool->top;
    for (struct weft_station *station; (station = weft_load(link, RELAXED)) != pool->bottom;) {
        if (try_mothball(station))
            drop_from_scans(link, station);
        else
            link = &station->below;
    }
}

void weft_station_hide(struct weft_station *station) {
    weft_pool *pool = station->pool;
    if (station->is_hidden || station == pool->bottom || weft_station_is_guest(station) ||
        weft_forks_status(&station->forks) != 0 || weft_station_has_tasks(station))
        return;
    station->is_hidden = true;
    weft_lock(&pool->lock);
    drop_from_scans(link_to(station), station);
    weft_unlock(&pool->lock);
}

void weft_station_show_hidden(struct weft_station *station) {
    station->is_hidden = false;
    weft_lock(&station->pool->lock);
    add_to_scans(station);
    weft_unlock(&station->pool->lock);
}

static void release_shared(struct weft_station *station, uint64_t count) {
    if (weft_fetch_sub(&station->references, count, ACQ_REL) == count)
        weft_pool_release(station->pool);
}

void weft_station_keep(struct weft_station *station) {
    if (station == weft_self()->station)
        station->own_references++;
    else if (WEFT_UNLIKELY(weft_fetch_add(&station->references, 1, RELAXED) == 0))
        weft_pool_keep(station->pool); /* it has gone, and only other stations were keeping it */
}

void weft_station_release(struct weft_station *station) {
    if (station == weft_self()->station)
        station->own_references--;
    else
        release_shared(station, 1);
}

void weft_station_abandon(struct weft_station *station) {
    release_shared(station, POOL_REFERENCE - station->own_references);
}
