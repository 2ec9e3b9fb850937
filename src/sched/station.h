/* A thread's place in a pool: everything of its that other threads reach. The occupant is a worker
 * or a guest, which is an outside thread in a run or a loop. Stations last as long as the pool's
 * memory, and what an occupant leaves on one is still found. */
#ifndef WEFT_SCHED_STATION_H
#define WEFT_SCHED_STATION_H

#include "base/event.h"
#include "queue/forks.h"
#include "sched/shelf.h"

enum weft_occupant {
    WEFT_VACANT,
    WEFT_WORKER,
    WEFT_GUEST,
    WEFT_MOTHBALLED /* unused, and left out of scans */
};

typedef WEFT_ATOMIC(struct weft_station *) weft_station_link;

/* One cache line for each set of writers. */
struct weft_station { /* NOLINT(clang-analyzer-optin.performance.Padding) */
    /* Written under the pool's lock. */
    WEFT_OWN_LINE weft_pool *pool;
    weft_station_link below;    /* the next that is not mothballed */
    struct weft_station *above; /* the next of all */
    unsigned number;

    WEFT_OWN_LINE weft_atomic_u32 occupant;
    weft_atomic_u64
        references; /* the pool's, and with `own_references` one for each group made here */

    /* The owner and the thieves of its jobs. */
    WEFT_OWN_LINE struct weft_forks forks;
    WEFT_ATOMIC(struct weft_station *) host; /* the guest whose call these jobs serve, if any */
    weft_atomic_u32 members;                 /* as a host: the call's threads that can run */

    WEFT_OWN_LINE struct weft_shelf shelf;
    struct weft_event joined; /* a thief has finished one of its jobs */

    WEFT_OWN_LINE struct weft_batch batch;

    /* A worker and its wakers. */
    WEFT_OWN_LINE weft_atomic_u32 asleep; /* the worker sets it, and any waker clears it */
    WEFT_ATOMIC(weft_instant) woken_at;
    struct weft_link idle_link;
    struct weft_lock starting; /* held by the worker's starter until `thread` is set */
    weft_os_thread *thread;

    /* Only the occupant writes these. */
    WEFT_OWN_LINE weft_atomic_u64 submitted, started, finished, failed;
    uint64_t own_references;
    struct weft_station *outer; /* where a guest came from, if it was working for another pool */
    bool holding;               /* a guest has a hold on the pool, as it is running group tasks */
};

static inline void weft_station_count(weft_atomic_u64 *counter, uint64_t amount) {
    weft_store(counter, weft_load(counter, RELAXED) + amount, RELAXED);
}

/* With the pool's lock held: a station for a new occupant, or NULL if out of memory. */
struct weft_station *weft_station_take(weft_pool *pool, enum weft_occupant occupant);

/* The same without the lock, if one is vacant. */
struct weft_station *weft_station_try_take(weft_pool *pool, enum weft_occupant occupant);

static inline void weft_station_vacate(struct weft_station *station) {
    weft_store(&station->occupant, WEFT_VACANT, SEQ_CST); /* pairs with weft_pool_has_guests */
}

/* With the pool's lock held: drops unused stations from the scans, after a burst of threads. */
void weft_stations_shrink(weft_pool *pool);

/* Each station keeps the pool's memory alive. Groups refer to a station and not to the pool, so
 * that workers making groups do not share a counter, and mostly need no atomic. */
void weft_station_keep(struct weft_station *station);
void weft_station_release(struct weft_station *station);

/* Gives up the pool's own reference, once there can be no more occupants. */
void weft_station_abandon(struct weft_station *station);

#endif
