/* How long tasks have been waiting, for aging and for the overload query. Tasks carry no time.
 * Instead a level notes now and then how many have arrived; those that have not left by now have
 * been waiting since. That needs no worker, so it holds when all of them are stuck. */
#include "sched/pool.h"

#include <weft/metrics.h>

static weft_duration granularity(const weft_pool *pool) {
    weft_duration aging = pool->config.aging;
    weft_duration overload_after = pool->config.overload_after;
    return (aging != 0 ? WEFT_MIN(aging, overload_after) : overload_after) / 8;
}

/* Drops the marks whose tasks have all left. */
static void forget(struct weft_timeline *timeline, uint64_t departures) {
    unsigned gone = 0;
    while (gone + 1 < timeline->count && timeline->marks[gone + 1].arrivals <= departures)
        gone++;
    timeline->count -= gone;
    memmove(timeline->marks, timeline->marks + gone, timeline->count * sizeof *timeline->marks);
}

/* Drops the mark that matters least: the one whose tasks then seem older by the smallest share. */
static void thin_out(struct weft_timeline *timeline, weft_instant now) {
    struct weft_mark *marks = timeline->marks;
    unsigned least = 1;
    double least_error = 0;
    for (unsigned i = 1; i + 1 < timeline->count; i++) {
        double error =
            (double)(marks[i + 1].at - marks[i - 1].at) / (double)(now - marks[i + 1].at + 1);
        if (i == 1 || error < least_error) {
            least = i;
            least_error = error;
        }
    }
    timeline->count--;
    memmove(marks + least, marks + least + 1, (timeline->count - least) * sizeof *marks);
}

/* With the lock held. The first mark stands for whatever is queued already. */
static void add_mark(struct weft_level *level, const struct weft_counts *counts) {
    struct weft_timeline *timeline = &level->timeline;
    weft_instant now = weft_os_now();
    forget(timeline, weft_departures(counts));
    if (timeline->count == sizeof timeline->marks / sizeof *timeline->marks)
        thin_out(timeline, now);
    uint64_t arrivals = timeline->count ? weft_arrivals(counts) : 0;
    timeline->marks[timeline->count++] = (struct weft_mark){arrivals, now};
    weft_store(&timeline->next_mark, weft_instant_after(now, granularity(level->pool)), RELAXED);
}

void weft_level_date(struct weft_level *level) {
    struct weft_timeline *timeline = &level->timeline;
    weft_instant now = weft_os_now();
    if (now < weft_load(&timeline->next_mark, RELAXED))
        return;
    weft_lock(&timeline->lock);
    if (now >= weft_load(&timeline->next_mark, RELAXED)) {
        struct weft_counts counts = {0};
        weft_level_read(level, &counts);
        add_mark(level, &counts);
    }
    weft_unlock(&timeline->lock);
}

/* Of the level's oldest task; 0 if it has none. */
static weft_duration oldest_age(struct weft_level *level) {
    struct weft_timeline *timeline = &level->timeline;
    struct weft_counts counts = {0};
    weft_lock(&timeline->lock);
    weft_instant now = weft_os_now(); /* first, or a delay here would count as the task's */
    weft_level_read(level, &counts);
    if (timeline->count == 0)
        add_mark(level, &counts);
    forget(timeline, weft_departures(&counts));
    weft_duration age = weft_queued(&counts) ? now - timeline->marks[0].at : 0;
    weft_unlock(&timeline->lock);
    return age;
}

void weft_levels_rank(weft_pool *pool) {
    weft_instant now = weft_os_now();
    weft_instant due = weft_load(&pool->next_ranking, RELAXED);
    if (now < due ||
        !weft_cas(&pool->next_ranking, &due, weft_instant_after(now, granularity(pool)), RELAXED))
        return;
    weft_priorities used = weft_pool_used(pool);
    weft_duration ages[WEFT_MAX_PRIORITIES] = {0};
    WEFT_EACH_LEVEL (level, pool, used)
        ages[level->index] = oldest_age(level);
    WEFT_EACH_LEVEL (level, pool, used) {
        weft_priorities ahead = level->bit - 1;
        WEFT_EACH_LEVEL (other, pool, used & ~level->bit) {
            unsigned high = WEFT_MIN(level->index, other->index);
            unsigned low = WEFT_MAX(level->index, other->index);
            if ((ages[low] - ages[high]) / pool->config.aging >= low - high)
                ahead ^= other->bit;
        }
        weft_store(&level->ahead, ahead, RELAXED);
    }
}

bool weft_pool_is_overloaded(weft_pool *pool) {
    if (weft_pool_resolve(&pool) != 0)
        return false;
    if (!(weft_pool_flags(pool) & WEFT_DATED))
        weft_set_raise(&pool->set, WEFT_DATED);
    bool overloaded = false;
    WEFT_EACH_LEVEL (level, pool, weft_pool_used(pool))
        overloaded |= oldest_age(level) > pool->config.overload_after;
    return overloaded;
}
