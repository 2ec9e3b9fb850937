/* A thread's place in a pool: everything of its that other threads reach. The occupant is a worker
 * or a guest, which is an outside thread in a run or a loop. Stations last as long as the pool's
 * memory, and what an occupant leaves on one is still found. */
#ifndef WEFT_SCHED_STATION_H
#define WEFT_SCHED_STATION_H

#include "base/event.h"
#include "queue/forks.h"
#include "sched/meter.h"
#include "sched/shelf.h"

enum weft_occupant {
    WEFT_VACANT,
    WEFT_WORKER,
    WEFT_GUEST,
    WEFT_MOTHBALLED /* unused, and left out of scans */
};

typedef WEFT_ATOMIC(struct weft_station *) weft_station_link;

/* See spares.h. */
struct weft_spares {
    struct weft_spare *first, *last;
    weft_atomic_u32 count;
};

/* A station's part of one level. */
struct weft_lane { /* NOLINT(clang-analyzer-optin.performance.Padding) */
    WEFT_OWN_LINE struct weft_shelf shelf;
    WEFT_OWN_LINE struct weft_batch batch;
    WEFT_OWN_LINE weft_atomic_u64 counts[WEFT_LANE_COUNTS]; /* only the occupant writes these */
};

/* One cache line for each set of writers. */
struct weft_station { /* NOLINT(clang-analyzer-optin.performance.Padding) */
    /* Written under the pool's lock. */
    WEFT_OWN_LINE weft_pool *pool;
    weft_station_link below; /* the next that is neither mothballed nor hidden */
    weft_station_link above; /* the next of all */
    unsigned number;
    unsigned worker;        /* its worker's number, which hooks get and which decides its role */
    weft_atomic_u32 serves; /* the levels that its worker may take work from; see duties.c */

    WEFT_OWN_LINE weft_atomic_u32 occupant;
    weft_atomic_u64
        references; /* the pool's, and with `own_references` one for each group made here */

    /* The owner and the thieves of its jobs. */
    WEFT_OWN_LINE struct weft_forks forks;
    WEFT_ATOMIC(struct weft_station *) host; /* the guest whose call these jobs serve, if any */
    weft_atomic_u32 members;                 /* as a host: the call's threads that can run */
    weft_atomic_u32 level;                   /* its jobs', as a bit: its outermost task's */

    WEFT_OWN_LINE struct weft_event joined; /* a thief has finished one of its jobs */
    struct weft_event seat_is_free;         /* as a host; workers hear of that through a notify */

    /* A worker and its wakers. */
    WEFT_OWN_LINE weft_atomic_u32 asleep; /* the worker sets it, and any waker clears it */
    WEFT_ATOMIC(weft_instant) woken_at;
    struct weft_link idle_link, roll_link;
    bool retired, has_role;    /* under the pool's lock */
    struct weft_lock starting; /* held by the worker's starter until `thread` is set */
    weft_os_thread *thread;

    /* Only the occupant writes these. */
    WEFT_OWN_LINE uint64_t own_references;
    struct weft_station *outer; /* where a guest came from, if it was working for another pool */
    bool holding;               /* a guest has a hold on the pool, as it is running tasks */
    bool keeps_turns;           /* a worker whose tasks are tiny; see turn.c */
    bool has_place;             /* in the pool's bound */
    bool is_hidden;
    unsigned blocks; /* nested ones; see blocking.h */
    weft_atomic_u32 blocked;
    struct weft_spares spares;

    struct weft_lane lanes[];
};

static inline void weft_lane_count(struct weft_lane *lane, enum weft_count count, uint64_t amount) {
    weft_store(&lane->counts[count], weft_load(&lane->counts[count], RELAXED) + amount, RELAXED);
}

static inline bool weft_lane_has_tasks(struct weft_lane *lane) {
    return weft_batch_has_tasks(&lane->batch) || weft_shelf_stamp(&lane->shelf) != WEFT_NO_STAMP;
}

static inline bool weft_station_is_guest(struct weft_station *station) {
    return weft_load(&station->host, RELAXED) == station;
}

/* Before the occupant runs something that may fork. Thieves poll this line, so it is written only
 * for a change. */
static inline void weft_station_set_level(struct weft_station *station, uint32_t bit) {
    if (WEFT_UNLIKELY(weft_load(&station->level, RELAXED) != bit))
        weft_store(&station->level, bit, RELAXED);
}

size_t weft_station_size(const weft_pool *pool);

/* With the pool's lock held: a station for a new occupant, or NULL if out of memory. */
struct weft_station *weft_station_take(weft_pool *pool, enum weft_occupant occupant);

/* The same without the lock, if one is vacant. */
struct weft_station *weft_station_try_take(weft_pool *pool, enum weft_occupant occupant);

static inline void weft_station_vacate(struct weft_station *station) {
    weft_store(&station->occupant, WEFT_VACANT, SEQ_CST); /* pairs with weft_pool_has_guests */
}

/* With the pool's lock held: drops unused stations from the scans, after a burst of threads. */
void weft_stations_shrink(weft_pool *pool);

/* By a blocked worker: drops its station from the scans if it has nothing to offer, so that
 * thousands of them do not slow the rest. */
void weft_station_hide(struct weft_station *station);

void weft_station_show_hidden(struct weft_station *station);

/* Undoes that, before anything is offered. The caller holds no lock. */
static inline void weft_station_show(struct weft_station *station) {
    if (WEFT_UNLIKELY(station->is_hidden))
        weft_station_show_hidden(station);
}

/* Each station keeps the pool's memory alive. Groups refer to a station and not to the pool, so
 * that workers making groups do not share a counter, and mostly need no atomic. */
void weft_station_keep(struct weft_station *station);
void weft_station_release(struct weft_station *station);

/* Gives up the pool's own reference, once there can be no more occupants. */
void weft_station_abandon(struct weft_station *station);

#endif
