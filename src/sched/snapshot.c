/* The one snapshot that every report on a pool is made from. It waits for no task. */
#include "sched/activity.h"

static uint64_t excess(uint64_t amount, uint64_t over) {
    return (int64_t)(amount - over) > 0 ? amount - over : 0;
}

static weft_pool_stats snapshot(weft_pool *pool) {
    uint32_t flags = weft_pool_flags(pool);
    weft_pool_stats stats = {.name = pool->name,
                             .paused = flags & WEFT_PAUSED,
                             .closed = flags & WEFT_CLOSED,
                             .discarded = weft_load(&pool->discarded, RELAXED),
                             .uncollected = weft_load(&pool->uncollected, RELAXED)};
    uint64_t accepted = 0;
    uint64_t started = 0;

    weft_lock(&pool->lock);
    stats.min_workers = pool->min_workers;
    stats.max_workers = weft_pool_limit(pool);
    stats.workers = weft_load(&pool->threads, RELAXED);
    for (struct weft_station *station = pool->bottom; station; station = station->above) {
        stats.failed += weft_load(&station->failed, RELAXED);
        stats.finished += weft_load(&station->finished, RELAXED);
        started += weft_load(&station->started, RELAXED);
        accepted += weft_load(&station->submitted, RELAXED);
    }
    weft_unlock(&pool->lock);

    /* In this order, as a slot is reserved before it is struck off. */
    accepted += weft_load(&pool->uncounted, ACQUIRE);
    accepted += weft_pool_queue_end(pool);
    stats.queued = excess(accepted, started + stats.discarded);
    stats.running = excess(started, stats.finished);
    stats.blocked_workers = weft_load(&pool->blocked, RELAXED);
    stats.idle_workers =
        (unsigned)excess(stats.workers, weft_running(weft_activity(pool)) + stats.blocked_workers);
    return stats;
}

uint64_t weft_pool_count_queued(weft_pool *pool) {
    return snapshot(pool).queued;
}

int weft_pool_get_stats_sized(weft_pool *pool, weft_pool_stats *stats, size_t size) {
    int code = stats ? weft_pool_resolve(&pool) : weft_fail_null("stats");
    if (code == 0) {
        weft_pool_stats current = snapshot(pool);
        weft_copy_struct(stats, size, &current, sizeof current);
    }
    return code;
}

unsigned weft_pool_workers(weft_pool *pool) {
    return weft_pool_resolve(&pool) == 0 ? weft_load(&pool->threads, ACQUIRE) : 0;
}
