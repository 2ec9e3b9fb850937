/* What a pool and a group have in common: tasks that are queued, awaited and stopped as one. */
#ifndef WEFT_SCHED_SET_H
#define WEFT_SCHED_SET_H

#include "base/event.h"
#include "base/token.h"
#include "sched/ledger.h"

#include <weft/group.h>

enum {
    WEFT_CLOSED = 1 << 0,   /* refuses tasks */
    WEFT_STOPPED = 1 << 1,  /* whoever takes one of its tasks discards it */
    WEFT_ORPHANED = 1 << 2, /* destroyed by its own task: the last one out frees it */
    WEFT_BOUNDED = 1 << 3,  /* has a bound */
    WEFT_MEASURED = 1 << 4, /* times every task */
    /* Only a group has these. */
    WEFT_RELEASED = 1 << 5,  /* its handle is gone, so what outlasts that may not submit */
    WEFT_BLOCKING = 1 << 13, /* each of its tasks is a blocking section */
    /* Only a pool has the rest. */
    WEFT_PAUSED = 1 << 6,
    WEFT_NO_WORKERS = 1 << 7, /* a submit must start one before it is accepted */
    WEFT_DESTROYING = 1 << 8, /* refuses tasks from any but its own */
    WEFT_DRAINING = 1 << 9,   /* and those already under way have returned, so quiet is final */
    WEFT_EXITING = 1 << 10,   /* all work is done, and the workers are to leave */
    WEFT_DATED = 1 << 11,     /* keeps track of how long tasks wait */
    WEFT_HAS_GAPS = 1 << 12   /* has had a level that no worker serves */
};

struct weft_set {
    /* Read by every submit, and rarely written. */
    weft_atomic_u32 flags;
    struct weft_event changed; /* may have become quiet; for a group, may have a task too */
    weft_pool *pool;
    weft_group *group; /* NULL in a pool's own set */
    const char *name;
    weft_done_fn done;
    struct weft_bound *bound; /* NULL unless WEFT_BOUNDED */
    struct weft_meter *meter; /* a measured group's */
    struct weft_token token;
    struct weft_ledger ledger;
};

/* Flags are always SEQ_CST: each is one half of a handshake that README.md describes. */
static inline uint32_t weft_set_flags(struct weft_set *set) {
    return weft_load(&set->flags, SEQ_CST);
}

/* These two return the old flags. */
static inline uint32_t weft_set_raise(struct weft_set *set, uint32_t flags) {
    return weft_fetch_or(&set->flags, flags, SEQ_CST);
}

static inline uint32_t weft_set_lower(struct weft_set *set, uint32_t flags) {
    return weft_fetch_and(&set->flags, ~flags, SEQ_CST);
}

/* The rest of the set is zero. */
static inline void weft_set_init(struct weft_set *set, weft_pool *pool, const char *name,
                                 weft_done_fn done) {
    weft_event_init(&set->changed);
    set->pool = pool;
    set->name = name;
    set->done = done;
}

#endif
