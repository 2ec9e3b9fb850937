#include "sched/pool.h"

static const char *const usual_names[] = {"realtime", "batch", "background"};

static int check_names(const char *const *names, unsigned count) {
    if (count == 0 || count > WEFT_MAX_PRIORITIES)
        return weft_fail(WEFT_EINVAL,
                         "priority_count is %u, not from 1 to WEFT_MAX_PRIORITIES (%d)", count,
                         WEFT_MAX_PRIORITIES);
    if (!names)
        return weft_fail_null("priorities");
    for (unsigned i = 0; i < count; i++) {
        if (!names[i] || !*names[i])
            return weft_fail(WEFT_EINVAL, "priorities[%u] is NULL or empty", i);
        for (unsigned earlier = 0; earlier < i; earlier++)
            if (strcmp(names[earlier], names[i]) == 0)
                return weft_fail(WEFT_EINVAL, "priorities has '%s' twice", names[i]);
    }
    return 0;
}

int weft_levels_check(weft_pool_config *config) {
    int code = weft_check_duration(config->aging, "aging");
    if (!config->priorities && config->priority_count == 0) {
        config->priorities = usual_names;
        config->priority_count = sizeof usual_names / sizeof *usual_names;
    } else if (code == 0) {
        code = check_names(config->priorities, config->priority_count);
    }
    if (code == 0 && config->default_priority > config->priority_count)
        code = weft_fail(WEFT_EINVAL, "default_priority is %u, but there are only %u levels",
                         config->default_priority, config->priority_count);
    if (config->default_priority == 0)
        config->default_priority = (config->priority_count + 1) / 2;
    return code;
}

size_t weft_levels_text_size(const weft_pool_config *config) {
    size_t size = 0;
    for (unsigned i = 0; i < config->priority_count; i++)
        size += weft_text_size(config->priorities[i]);
    return size;
}

void weft_levels_init(weft_pool *pool, char *text) {
    for (unsigned i = 0; i < pool->config.priority_count; i++) {
        struct weft_level *level = &pool->levels[i];
        weft_fifo_init(&level->fifo);
        level->pool = pool;
        level->index = i;
        level->bit = WEFT_SERVES(i + 1);
        weft_atomic_init(&level->ahead, level->bit - 1);
        level->tail_hazard = WEFT_HAZARD_LEVELS + 2 * (i % WEFT_HAZARD_PAIRS);
        level->name = weft_text_copy(text, pool->config.priorities[i]);
        text += weft_text_size(level->name);
    }
    pool->config.priorities = NULL; /* the caller's */
    pool->usual = &pool->levels[pool->config.default_priority - 1];
    weft_atomic_init(&pool->used, pool->usual->bit);
}

int weft_level_check_served(const struct weft_level *level) {
    if (!(weft_load(&level->pool->unserved, RELAXED) & level->bit))
        return 0;
    return weft_fail(WEFT_EINVAL, "no worker of pool '%s' serves the level '%s'", level->pool->name,
                     level->name);
}

struct weft_level *weft_level_lacking(weft_pool *pool, weft_priority priority) {
    weft_fail(WEFT_EINVAL, "priority is %u, but pool '%s' has only %u levels", priority, pool->name,
              pool->config.priority_count);
    return NULL;
}

/* While aging reorders them, each may seem to be behind another. */
struct weft_level *weft_levels_first(weft_pool *pool, weft_priorities levels) {
    WEFT_EACH_LEVEL (level, pool, levels)
        if (!(weft_load(&level->ahead, RELAXED) & levels))
            return level;
    return weft_highest_level(pool, levels);
}

void weft_level_read(struct weft_level *level, struct weft_counts *counts) {
    weft_meter_read(&level->meter, counts);
    for (int count = WEFT_LANE_COUNTS; count-- > 0;)
        WEFT_EVERY_STATION (station, level->pool)
            counts->of[count] += weft_load(&weft_lane(station, level)->counts[count], RELAXED);
    /* In this order, as a slot is reserved before it is struck off. */
    counts->of[WEFT_SUBMITTED] += weft_load(&level->uncounted, ACQUIRE);
    counts->of[WEFT_SUBMITTED] += weft_level_end(level);
}

uint64_t weft_level_depth(struct weft_level *level) {
    struct weft_counts before = {0};
    struct weft_counts after = {0};
    weft_level_read(level, &before);
    weft_level_read(level, &after);
    return weft_excess(weft_arrivals(&before), weft_departures(&after));
}

uint64_t weft_level_recent_depth(struct weft_level *level, weft_instant now) {
    enum { FEW_STATIONS = 128, LIFE_PER_STATION = 25000 };
    unsigned stations = weft_load(&level->pool->station_count, RELAXED);
    if (WEFT_LIKELY(stations <= FEW_STATIONS))
        return weft_level_depth(level);
    if (now >= weft_load(&level->depth_expires, RELAXED)) {
        weft_store(&level->depth_expires, now + (weft_duration)stations * LIFE_PER_STATION,
                   RELAXED);
        weft_store(&level->recent_depth, weft_level_depth(level), RELAXED);
    }
    return weft_load(&level->recent_depth, RELAXED);
}

int weft_pool_find_priority(weft_pool *pool, const char *name, weft_priority *priority) {
    if (!name || !priority)
        return weft_fail_null(name ? "priority" : "name");
    int code = weft_pool_resolve(&pool);
    if (code != 0)
        return code;
    for (unsigned i = 0; i < pool->config.priority_count; i++)
        if (strcmp(pool->levels[i].name, name) == 0) {
            *priority = i + 1;
            return 0;
        }
    return weft_fail(WEFT_EINVAL, "pool '%s' has no level '%s'", pool->name, name);
}

const char *weft_pool_priority_name(weft_pool *pool, weft_priority priority) {
    struct weft_level *level = weft_pool_resolve(&pool) ? NULL : weft_level_find(pool, priority);
    return level ? level->name : NULL;
}

weft_priority weft_task_priority(void) {
    const struct weft_scope *scope = weft_self()->scope;
    return scope ? scope->priority : 0;
}
