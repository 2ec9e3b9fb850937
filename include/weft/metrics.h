/* Counts and histograms for a pool, one of its levels, or a group that asks for them.
 *
 *     weft_metrics metrics;
 *     if (weft_group_get_metrics(shard, &metrics) == 0)
 *         printf("p99 %lld ns\n", (long long)weft_histogram_percentile(&metrics.queue_time, 99));
 */
#ifndef WEFT_METRICS_H
#define WEFT_METRICS_H

#include <weft/group.h>
#include <weft/histogram.h>

WEFT_BEGIN_DECLS

/* Counts are exact, though not all read at the same instant while tasks are moving. They cover
 * tasks, but not runs, jobs or loops. A pool's and a level's include their groups'.
 *
 * With `measure` in its config, a pool or group puts every task in its histograms. Otherwise a pool
 * samples: every task while they are few, and about one in 4,000 of a fast stream, each weighted by
 * the tasks that it stands for. Once a pool has had more than 128 threads, the queue length that a
 * submit sees in a level can be old, by 25 microseconds for each of them. */
typedef struct {
    uint64_t queued;    /* accepted, and waiting for a worker or for their turn */
    uint64_t delayed;   /* have had their turn, and wait for a `delay` or a back-off to pass */
    uint64_t running;   /* started, and not yet finished */
    uint64_t finished;  /* ran to their end; a task that was retried counts once */
    uint64_t failed;    /* of those, the ones that failed */
    uint64_t discarded; /* never ran, or were dropped between attempts */
    uint64_t retries;   /* attempts that failed and were to be made again */
    uint64_t timed_out; /* of the failed and the discarded, the ones that ended in WEFT_ETIMEDOUT */
    uint64_t rejected;  /* tasks that were refused for lack of room, or for the rate */
    uint64_t blocked_too_long; /* of those, the ones whose submit blocked until its timeout */
    /* The most that were queued at once. Exact for a whole pool or a group with a `max_queued`.
     * Otherwise it is the most that a sampled submit saw, its own tasks included. A pool's or a
     * level's can be off by the submits that overlapped that one. */
    uint64_t peak_queued;

    weft_histogram queue_length; /* the tasks that each one found queued, in its level or group */
    weft_histogram queue_time; /* nanoseconds from a task's being accepted, or due, to its start */
    weft_histogram run_time;   /* nanoseconds in its function, for each attempt */
} weft_metrics;

WEFT_API int weft_pool_get_metrics_sized(weft_pool *pool, weft_metrics *metrics, size_t size);
WEFT_API int weft_priority_get_metrics_sized(weft_pool *pool, weft_priority priority,
                                             weft_metrics *metrics, size_t size);
WEFT_API int weft_group_get_metrics_sized(weft_group *group, weft_metrics *metrics, size_t size);

static inline int weft_pool_get_metrics(weft_pool *pool, weft_metrics *metrics) {
    return weft_pool_get_metrics_sized(pool, metrics, sizeof *metrics);
}

static inline int weft_priority_get_metrics(weft_pool *pool, weft_priority priority,
                                            weft_metrics *metrics) {
    return weft_priority_get_metrics_sized(pool, priority, metrics, sizeof *metrics);
}

/* WEFT_EINVAL unless the group was made with `measure`. */
static inline int weft_group_get_metrics(weft_group *group, weft_metrics *metrics) {
    return weft_group_get_metrics_sized(group, metrics, sizeof *metrics);
}

/* Whether some queued task has been waiting for longer than the pool's `overload_after`, give or
 * take an eighth of that. It answers even if every worker is stuck. Each level is judged as one
 * queue, so a few tasks that others overtake, as in a stuck serial group, may go unnoticed. A pool
 * whose config leaves that field 0 begins to date its tasks at the first call, and counts those
 * already queued as new. */
WEFT_API bool weft_pool_is_overloaded(weft_pool *pool);

WEFT_END_DECLS

#endif
