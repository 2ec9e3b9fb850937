/* A pool's state, and its lifetime. README.md tells how the parts work together. */
#ifndef WEFT_SCHED_POOL_H
#define WEFT_SCHED_POOL_H

#include "sched/set.h"
#include "sched/station.h"

struct weft_pool { /* NOLINT(clang-analyzer-optin.performance.Padding) */
    WEFT_OWN_LINE struct weft_set set;

    /* Read on hot paths, and rarely written. */
    weft_atomic_u32 limit; /* max_workers; written under the lock */
    unsigned generation;   /* of the process that made it */
    unsigned cpu_count;
    weft_station_link top; /* scans go from here down; written under the lock */
    struct weft_station *bottom;
    WEFT_ATOMIC(struct weft_thread *)
    founder;                  /* started the first worker, which has taken nothing yet */
    weft_atomic_u32 shortage; /* why the last attempt to add a worker failed; see workers.h */

    /* Written as workers find and run out of work; see activity.h. */
    WEFT_OWN_LINE weft_atomic_u64 activity;
    weft_atomic_u64 drained_to;                     /* some past value of the queue's head */
    WEFT_ATOMIC(struct weft_station *) newest_idle; /* written under the lock */
    weft_atomic_u32 holds;   /* threads that are in the middle of its tasks, but not running */
    weft_atomic_u32 blocked; /* the blocked workers among those */

    /* Written by submitters. */
    WEFT_OWN_LINE weft_atomic_u64 uncounted; /* tasks accepted, less the slots used in the queue */
    weft_atomic_u64 fence_end;               /* the queue's end after the last fence slot */

    WEFT_OWN_LINE weft_atomic_u32 waits; /* changes as outside threads begin to wait; a hint */

    /* The workers, under the lock. */
    WEFT_OWN_LINE struct weft_lock lock;
    struct weft_list idle; /* the most recently idle is last */
    bool is_default;
    unsigned min_workers;
    unsigned workers;        /* that have not decided to leave */
    unsigned starting;       /* of those, the ones whose start may still fail */
    unsigned arriving;       /* and the ones that have yet to begin searching */
    unsigned recalled;       /* and of those, the ones that leaving threads are to become */
    weft_atomic_u32 threads; /* the workers, and those on their way out */
    weft_os_thread *last_to_leave;
    struct weft_event staffed; /* a start has ended, or a thread has left */

    /* Groups that must run even during a pause; see weft_group_await_quiet. */
    struct weft_lock finishing_lock;
    struct weft_list finishing;

    weft_atomic_u32 restarts;
    weft_atomic_u64 discarded, uncollected;
    weft_atomic_u32 references; /* the handle's, each station's, and those of calls under way */
    weft_pool_config config;    /* with defaults filled in; the sizes above are the current ones */
    weft_os_cpus *cpus;
    char name[];
};

#define WEFT_EACH_STATION(station, pool)                                                           \
    for (struct weft_station * (station) = weft_load(&(pool)->top, SEQ_CST); (station);            \
         (station) = weft_load(&(station)->below, SEQ_CST))

static inline uint32_t weft_pool_flags(weft_pool *pool) {
    return weft_set_flags(&pool->set);
}

static inline unsigned weft_pool_limit(weft_pool *pool) {
    return weft_load(&pool->limit, SEQ_CST);
}

static inline uint64_t weft_pool_queue_end(weft_pool *pool) {
    return weft_fifo_end(&pool->set.fifo, weft_own_hazard(WEFT_HAZARD_POOL_TAIL));
}

static inline bool weft_pool_is_inherited(const weft_pool *pool) {
    return WEFT_UNLIKELY(pool->generation != weft_process_generation);
}

/* The calling thread's station, if it is working for this pool. */
static inline struct weft_station *weft_own_station(const weft_pool *pool) {
    struct weft_station *station = weft_self()->station;
    return station && station->pool == pool ? station : NULL;
}

static inline bool weft_station_has_tasks(struct weft_station *station) {
    return weft_batch_has_tasks(&station->batch) ||
           weft_shelf_stamp(&station->shelf) != WEFT_NO_STAMP;
}

int weft_pool_resolve_slowly(weft_pool **pool);

/* Begins a public call: replaces NULL with the pool that it means, refuses one from before a
 * fork(), and registers the thread. */
static inline int weft_pool_resolve(weft_pool **pool) {
    if (WEFT_LIKELY(*pool && !weft_pool_is_inherited(*pool) && weft_self()->registered))
        return 0;
    weft_pool *resolved = *pool;
    int code = weft_pool_resolve_slowly(&resolved);
    *pool = resolved;
    return code;
}

/* Fills in a `*max_workers` of 0, and refuses sizes that contradict each other. */
int weft_pool_check_size(unsigned min_workers, unsigned *max_workers, unsigned max_threads,
                         unsigned cpu_count);

/* A call that lets tasks or hooks run keeps the pool's memory, as one of them may destroy it. */
static inline void weft_pool_keep(weft_pool *pool) {
    weft_fetch_add(&pool->references, 1, RELAXED);
}

void weft_pool_release(weft_pool *pool);

/* By whoever may have made the pool quiet. If it is being destroyed, tells the workers to leave.
 * True if it is an orphan, and the caller is the one to finish it. */
bool weft_pool_adopt(weft_pool *pool);

/* Joins the workers of a quiet pool that has WEFT_EXITING, and gives up its handle. What remains
 * is a shell, for groups that outlive it. */
void weft_pool_finish(weft_pool *pool);

/* Tasks accepted and not yet started or discarded. Never too few, if none is being started. */
uint64_t weft_pool_count_queued(weft_pool *pool);

/* Called by destroy, so that the next use of the default pool makes a new one. */
void weft_default_pool_forget(weft_pool *pool);

#endif
