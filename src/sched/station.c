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

static struct weft_station *make_station(weft_pool *pool, struct weft_station *below) {
    struct weft_station *station = weft_os_alloc_lines(sizeof *station);
    if (!station)
        return NULL;
    station->pool = pool;
    station->below = below;
    station->number = below ? below->number + 1 : 0;
    weft_atomic_init(&station->occupant, WEFT_MOTHBALLED);
    weft_atomic_init(&station->references, POOL_REFERENCE);
    weft_atomic_init(&station->members, 1);
    weft_event_init(&station->joined);
    weft_pool_keep(pool);
    *(below ? &below->above : &pool->bottom) = station;
    return station;
}

struct weft_station *weft_station_take(weft_pool *pool, enum weft_occupant occupant) {
    struct weft_station *station = weft_station_try_take(pool, occupant);
    if (station)
        return station;
    struct weft_station *top = weft_load(&pool->top, RELAXED);
    station = top && top->above ? top->above : make_station(pool, top);
    if (station) {
        weft_store(&station->occupant, occupant, SEQ_CST);
        weft_store(&pool->top, station, SEQ_CST);
    }
    return station;
}

void weft_stations_shrink(weft_pool *pool) {
    struct weft_station *top = weft_load(&pool->top, RELAXED);
    for (; top->below && change_occupant(top, WEFT_VACANT, WEFT_MOTHBALLED); top = top->below) {
        if (weft_station_has_tasks(top)) {
            weft_station_vacate(top);
            return;
        }
        weft_store(&pool->top, top->below, SEQ_CST);
    }
}

static void release_shared(struct weft_station *station, uint64_t count) {
    if (weft_fetch_sub(&station->references, count, ACQ_REL) == count)
        weft_pool_release(station->pool);
}

void weft_station_keep(struct weft_station *station) {
    if (station == weft_self()->station)
        station->own_references++;
    else
        weft_fetch_add(&station->references, 1, RELAXED);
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
