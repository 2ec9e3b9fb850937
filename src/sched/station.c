#include "sched/station.h"

#include "sched/pool.h"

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
    weft_atomic_init(&station->references, 1);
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

void weft_station_release(struct weft_station *station) {
    if (weft_fetch_sub(&station->references, 1, ACQ_REL) == 1)
        weft_pool_release(station->pool);
}
