/* One of a pool's priorities: its queue, and its counts. See levels.md. */
#ifndef WEFT_SCHED_LEVEL_H
#define WEFT_SCHED_LEVEL_H

#include "queue/fifo.h"
#include "sched/meter.h"

#include <weft/priority.h>

/* When the level's tasks arrived, roughly; see age.c. */
struct weft_timeline {
    WEFT_ATOMIC(weft_instant) next_mark;
    struct weft_lock lock;
    unsigned count;
    struct weft_mark {
        uint64_t arrivals; /* before this instant */
        weft_instant at;
    } marks[WEFT_TUNED(64, 16)];
};

struct weft_level { /* NOLINT(clang-analyzer-optin.performance.Padding) */
    WEFT_OWN_LINE struct weft_fifo fifo;

    /* Read on hot paths, and rarely written. */
    weft_pool *pool;
    unsigned index;                    /* from 0, the highest */
    weft_priorities bit;               /* in a set of levels */
    weft_atomic_u32 ahead;             /* the levels that go before it; aging changes them */
    enum weft_hazard_kind tail_hazard; /* the head's is the next */
    const char *name;

    /* Written by submitters. */
    WEFT_OWN_LINE weft_atomic_u64 uncounted; /* tasks accepted, less the slots used in the queue */
    weft_atomic_u64 fence_end;               /* the queue's end after the last fence slot */
    weft_atomic_u64 recent_depth;
    WEFT_ATOMIC(weft_instant) depth_expires;

    WEFT_OWN_LINE struct weft_timeline timeline;
    WEFT_OWN_LINE struct weft_meter meter;
};

static inline weft_hazard *weft_tail_hazard(const struct weft_level *level) {
    return weft_own_hazard(level->tail_hazard);
}

static inline weft_hazard *weft_head_hazard(const struct weft_level *level) {
    return weft_own_hazard(level->tail_hazard + 1);
}

static inline uint64_t weft_level_end(struct weft_level *level) {
    return weft_fifo_end(&level->fifo, weft_tail_hazard(level));
}

static inline bool weft_level_looks_ready(struct weft_level *level) {
    return weft_fifo_looks_ready(&level->fifo, weft_head_hazard(level));
}

/* Checks the config's names and default, and fills in those that it leaves out. */
int weft_levels_check(weft_pool_config *config);

/* The bytes that the levels' names need. */
size_t weft_levels_text_size(const weft_pool_config *config);

/* Sets up the pool's levels, and copies their names to `text`. */
void weft_levels_init(weft_pool *pool, char *text);

/* Fails as a public call does if no worker serves it. */
int weft_level_check_served(const struct weft_level *level);

/* Fails as a public call does for a priority that the pool lacks, and returns NULL. */
WEFT_COLD struct weft_level *weft_level_lacking(weft_pool *pool, weft_priority priority);

/* Of a set of levels that is not empty, the one to serve first. */
struct weft_level *weft_levels_first(weft_pool *pool, weft_priorities levels);

/* Adds the level's counts to the reading. It takes no lock. Never too few are queued, if none is
 * being started. */
void weft_level_read(struct weft_level *level, struct weft_counts *counts);

/* How many are queued. Unlike a reading, it leaves out those that pass through meanwhile. */
uint64_t weft_level_depth(struct weft_level *level);

/* The same for a submit, which cannot afford to read thousands of stations each time. */
uint64_t weft_level_recent_depth(struct weft_level *level, weft_instant now);

/* ---- age.c, for a pool that is WEFT_DATED ---- */

/* Just before tasks join the level's queue. */
void weft_level_date(struct weft_level *level);

/* Before a worker chooses, in a pool with aging: puts the levels in order, if it is time to. */
void weft_levels_rank(weft_pool *pool);

#endif
