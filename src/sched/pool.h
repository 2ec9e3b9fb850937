/* A pool's state, and its lifetime. README.md tells how the parts work together. */
#ifndef WEFT_SCHED_POOL_H
#define WEFT_SCHED_POOL_H

#include "sched/level.h"
#include "sched/set.h"
#include "sched/station.h"

struct weft_pool { /* NOLINT(clang-analyzer-optin.performance.Padding) */
    WEFT_OWN_LINE struct weft_set set;

    /* Read on hot paths, and rarely written. */
    weft_atomic_u32 limit; /* max_workers; written under the lock */
    unsigned generation;   /* of the process that made it */
    unsigned cpu_count;
    weft_atomic_u32 used;     /* the levels that have ever had work */
    struct weft_level *usual; /* the default one */
    weft_station_link top;    /* scans go from here down; written under the lock */
    struct weft_station *bottom;
    weft_atomic_u32 station_count; /* all that it has made */
    WEFT_ATOMIC(struct weft_thread *)
    founder;                  /* started the first worker, which has taken nothing yet */
    weft_atomic_u32 shortage; /* why the last attempt to add a worker failed; see workers.h */
    weft_atomic_u32 unserved, wanting; /* sets of levels; see duties.c */

    /* Written as workers find and run out of work; see activity.h. */
    WEFT_OWN_LINE weft_atomic_u64 activity;
    WEFT_ATOMIC(struct weft_station *) newest_idle; /* written under the lock */
    weft_atomic_u32 holds;   /* threads that are in the middle of its tasks, but not running */
    weft_atomic_u32 blocked; /* the blocked workers among those */
    weft_atomic_u64 drained_to[WEFT_MAX_PRIORITIES]; /* some past head of each level's queue */

    WEFT_OWN_LINE weft_atomic_u32 waits; /* changes as outside threads begin to wait; a hint */

    /* Written under the lock; see errand.h. */
    WEFT_OWN_LINE weft_atomic_u32 errands_listed;
    weft_atomic_u32 errands_under_way;
    struct weft_list errands;

    WEFT_OWN_LINE struct weft_lock spares_lock;
    struct weft_spares spares;

    /* The workers, under the lock. */
    WEFT_OWN_LINE struct weft_lock lock;
    struct weft_list idle;   /* the most recently idle is last */
    struct weft_list roll;   /* every worker's station, by `worker` */
    struct weft_role *roles; /* NULL until a worker is assigned */
    bool is_default;
    unsigned min_workers;
    unsigned workers;        /* that have not decided to leave */
    unsigned starting;       /* of those, the ones whose start may still fail */
    unsigned arriving;       /* and the ones that have yet to begin searching */
    unsigned recalled;       /* and of those, the ones that leaving threads are to become */
    weft_atomic_u32 threads; /* the workers, and those on their way out */
    unsigned failed_growths; /* only compared, to tell whether there has been another */
    weft_os_thread *last_to_leave;
    struct weft_event staffed; /* a start has ended, or a thread has left */

    /* Groups that must run even during a pause; see weft_group_await_quiet. */
    struct weft_lock finishing_lock;
    struct weft_list finishing;
    weft_atomic_u32 finishing_count;

    /* Quiet groups that have memory to give back, the oldest first; see slimming.c. */
    struct weft_lock stout_lock;
    weft_atomic_u32 stout_count;
    struct weft_list stout;

    /* Only nudged: the last of max_threads blocks, a shortage or a pause begins, or an errand is
     * held at the cap. */
    struct weft_token stall;

    weft_atomic_u32 restarts;
    weft_atomic_u64 uncollected, peak_queued;
    WEFT_ATOMIC(weft_instant) next_ranking;
    weft_atomic_u32 references; /* the handle's, each station's, and those of calls under way */
    weft_pool_config config;    /* with defaults filled in; the sizes above are the current ones */
    weft_os_cpus *cpus;
    size_t size;
    const char *name;
    struct weft_level levels[]; /* then the names */
};

#define WEFT_EACH_STATION(station, pool)                                                           \
    for (struct weft_station * (station) = weft_load(&(pool)->top, SEQ_CST); (station);            \
         (station) = weft_load(&(station)->below, SEQ_CST))

/* Mothballed and hidden ones too. */
#define WEFT_EVERY_STATION(station, pool)                                                          \
    for (struct weft_station * (station) = (pool)->bottom; (station);                              \
         (station) = weft_load(&(station)->above, ACQUIRE))

static inline struct weft_level *weft_highest_level(weft_pool *pool, weft_priorities levels) {
    return &pool->levels[__builtin_ctz(levels)];
}

/* Takes the highest level out of a set. NULL if that is empty. */
static inline struct weft_level *weft_next_level(weft_pool *pool, weft_priorities *levels) {
    struct weft_level *level = *levels ? weft_highest_level(pool, *levels) : NULL;
    *levels &= *levels - 1;
    return level;
}

/* From the highest of a set of levels down. */
#define WEFT_EACH_LEVEL(level, pool, set)                                                          \
    for (struct weft_level * (level) = NULL, *level##_once = (pool)->levels; level##_once;         \
         level##_once = NULL)                                                                      \
        for (weft_priorities level##_left = (set);                                                 \
             ((level) = weft_next_level(pool, &level##_left));)

/* The level of a priority, or NULL after failing as a public call does. */
static inline struct weft_level *weft_level_find(weft_pool *pool, weft_priority priority) {
    if (WEFT_UNLIKELY(priority > pool->config.priority_count))
        return weft_level_lacking(pool, priority);
    return priority ? &pool->levels[priority - 1] : pool->usual;
}

/* A level joins these before work is published at it, so scans need look at no others. */
static inline weft_priorities weft_pool_used(weft_pool *pool) {
    return weft_load(&pool->used, SEQ_CST);
}

static inline void weft_level_use(struct weft_level *level) {
    if (WEFT_UNLIKELY(!(weft_pool_used(level->pool) & level->bit)))
        weft_fetch_or(&level->pool->used, level->bit, SEQ_CST);
}

static inline struct weft_lane *weft_lane(struct weft_station *station,
                                          const struct weft_level *level) {
    return &station->lanes[level->index];
}

/* For the occupant, or anyone at the bottom station, to add to. */
static inline struct weft_shelf *weft_open_shelf(struct weft_station *station,
                                                 const struct weft_level *level) {
    weft_station_show(station);
    return &weft_lane(station, level)->shelf;
}

/* Counts at the level, and in the group if that is measured. */
static inline void weft_set_count(struct weft_set *set, struct weft_level *level,
                                  enum weft_count count, uint64_t amount) {
    weft_meter_count(&level->meter, count, amount);
    weft_meter_count(set->meter, count, amount);
}

static inline uint32_t weft_pool_flags(weft_pool *pool) {
    return weft_set_flags(&pool->set);
}

static inline unsigned weft_pool_limit(weft_pool *pool) {
    return weft_load(&pool->limit, SEQ_CST);
}

static inline bool weft_pool_is_inherited(const weft_pool *pool) {
    return WEFT_UNLIKELY(pool->generation != weft_process_generation);
}

/* The calling thread's station, if it is working for this pool. */
static inline struct weft_station *weft_own_station(const weft_pool *pool) {
    struct weft_station *station = weft_self()->station;
    return station && station->pool == pool ? station : NULL;
}

/* That, or else the one that is always there. */
static inline struct weft_station *weft_home_station(const weft_pool *pool) {
    struct weft_station *station = weft_own_station(pool);
    return station ? station : pool->bottom;
}

/* Keeps the pool's memory, until weft_station_release. */
static inline struct weft_station *weft_pool_anchor(const weft_pool *pool) {
    struct weft_station *station = weft_home_station(pool);
    weft_station_keep(station);
    return station;
}

static inline bool weft_station_has_tasks(struct weft_station *station) {
    WEFT_EACH_LEVEL (level, station->pool, weft_pool_used(station->pool))
        if (weft_lane_has_tasks(weft_lane(station, level)))
            return true;
    return false;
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

/* The sum of its levels' counts; see weft_level_read. */
struct weft_counts weft_pool_read(weft_pool *pool);

/* What canceling the pool's token does. */
void weft_pool_cancel_by_token(struct weft_token *token, const weft_error *reason);

/* Called by destroy, so that the next use of the default pool makes a new one. */
void weft_default_pool_forget(weft_pool *pool);

#endif
