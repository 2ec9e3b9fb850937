/* The one snapshot that every report on a pool is made from. It waits for no task. */
#include "sched/activity.h"
#include "sched/bound.h"
#include "sched/group.h"

#include <weft/metrics.h>

struct weft_counts weft_pool_read(weft_pool *pool) {
    struct weft_counts counts = {0};
    WEFT_EACH_LEVEL (level, pool, weft_pool_used(pool))
        weft_level_read(level, &counts);
    return counts;
}

static weft_pool_stats snapshot(weft_pool *pool) {
    uint32_t flags = weft_pool_flags(pool);
    struct weft_counts counts = weft_pool_read(pool);
    weft_pool_stats stats = {.name = pool->name,
                             .paused = flags & WEFT_PAUSED,
                             .closed = flags & WEFT_CLOSED,
                             .queued = weft_queued(&counts) + weft_delayed(&counts),
                             .running = weft_in_progress(&counts),
                             .finished = counts.of[WEFT_FINISHED],
                             .failed = counts.of[WEFT_FAILED],
                             .discarded = counts.of[WEFT_DISCARDED],
                             .uncollected = weft_load(&pool->uncollected, RELAXED)};
    weft_lock(&pool->lock);
    stats.min_workers = pool->min_workers;
    stats.max_workers = weft_pool_limit(pool);
    stats.workers = weft_load(&pool->threads, RELAXED);
    weft_unlock(&pool->lock);
    stats.blocked_workers = weft_load(&pool->blocked, RELAXED);
    stats.idle_workers = (unsigned)weft_excess(stats.workers, weft_running(weft_activity(pool)) +
                                                                  stats.blocked_workers);
    return stats;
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

/* ---- Metrics ---- */

static void add_histograms(weft_metrics *metrics, struct weft_meter *meter) {
    weft_recorder_read(&meter->queue_length, &metrics->queue_length);
    weft_recorder_read(&meter->queue_time, &metrics->queue_time);
    weft_recorder_read(&meter->run_time, &metrics->run_time);
}

/* A bound has seen every submit, where `peak` may have seen only samples. */
static int deliver(weft_metrics *metrics, const struct weft_counts *counts, weft_atomic_u64 *peak,
                   struct weft_bound *bound, weft_metrics *result, size_t size) {
    metrics->queued = weft_queued(counts);
    metrics->delayed = weft_delayed(counts);
    metrics->running = weft_in_progress(counts);
    metrics->finished = counts->of[WEFT_FINISHED];
    metrics->failed = counts->of[WEFT_FAILED];
    metrics->discarded = counts->of[WEFT_DISCARDED];
    metrics->retries = counts->of[WEFT_RETRIED];
    metrics->timed_out = counts->of[WEFT_TIMED_OUT];
    metrics->rejected = counts->of[WEFT_REJECTED];
    metrics->blocked_too_long = counts->of[WEFT_BLOCKED_TOO_LONG];
    metrics->peak_queued = weft_load(bound ? &bound->peak_queued : peak, RELAXED);
    weft_copy_struct(result, size, metrics, sizeof *metrics);
    return 0;
}

int weft_pool_get_metrics_sized(weft_pool *pool, weft_metrics *result, size_t size) {
    int code = result ? weft_pool_resolve(&pool) : weft_fail_null("metrics");
    if (code != 0)
        return code;
    weft_metrics metrics = {0};
    struct weft_counts counts = weft_pool_read(pool);
    uint64_t depth = 0;
    WEFT_EACH_LEVEL (level, pool, weft_pool_used(pool)) {
        add_histograms(&metrics, &level->meter);
        depth += weft_level_depth(level);
    }
    weft_raise_peak(&pool->peak_queued, depth);
    return deliver(&metrics, &counts, &pool->peak_queued, pool->set.bound, result, size);
}

int weft_priority_get_metrics_sized(weft_pool *pool, weft_priority priority, weft_metrics *result,
                                    size_t size) {
    int code = result ? weft_pool_resolve(&pool) : weft_fail_null("metrics");
    if (code != 0)
        return code;
    struct weft_level *level = weft_level_find(pool, priority);
    if (!level)
        return weft_error_code(weft_last_error());
    weft_metrics metrics = {0};
    struct weft_counts counts = {0};
    weft_level_read(level, &counts);
    add_histograms(&metrics, &level->meter);
    weft_raise_peak(&level->meter.peak_queued, weft_level_depth(level));
    return deliver(&metrics, &counts, &level->meter.peak_queued, NULL, result, size);
}

int weft_group_get_metrics_sized(weft_group *group, weft_metrics *result, size_t size) {
    int code = result ? weft_group_check(group) : weft_fail_null("metrics");
    if (code != 0)
        return code;
    struct weft_meter *meter = group->set.meter;
    if (!meter)
        return weft_fail(WEFT_EINVAL, "group '%s' was not made with `measure`", group->set.name);
    weft_metrics metrics = {0};
    struct weft_counts counts = {0};
    weft_meter_read(meter, &counts);
    add_histograms(&metrics, meter);
    return deliver(&metrics, &counts, &meter->peak_queued, group->set.bound, result, size);
}
