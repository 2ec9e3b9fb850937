/* A map's cursor is the index of its next item. Taking an index is starting that item. */
#include "flow/runner.h"
#include "sched/blocking.h"

#include <weft/map.h>

/* Nanoseconds. */
enum {
    TINY_ITEM = WEFT_TUNED(100, 400),
    PROGRESS_INTERVAL = 500000 /* quick items are reported in bunches, to save their wakes */
};

enum { CALLER_LISTENS = 1, ONE_SUCCESS = 2 };

/* Beyond any index that a map could reach, and far from the wrap. */
#define PAST_THE_END (UINT64_C(1) << 63)

struct map { /* NOLINT(clang-analyzer-optin.performance.Padding) */
    struct weft_fanout fanout;
    size_t count;
    uint64_t end; /* the count, but at most PAST_THE_END */
    weft_item_fn fn;
    void *arg;
    weft_map_config config;
    WEFT_OWN_LINE weft_atomic_u64 successes; /* counted only for `progress` */
    WEFT_OWN_LINE size_t reported;
};

/* Its release shows `progress` the item's writes. Its acquire pairs with has_news; see event.h. */
static void count_success(struct map *map) {
    if (weft_fetch_add(&map->successes, ONE_SUCCESS, ACQ_REL) & CALLER_LISTENS)
        weft_event_signal(&map->fanout.group->set.changed);
}

static WEFT_ALWAYS_INLINE bool run_item(void *arg) {
    struct map *map = arg;
    struct weft_fanout *fanout = &map->fanout;
    uint64_t taken = weft_fetch_add(&fanout->cursor, 1, RELAXED);
    if (WEFT_UNLIKELY(taken + 1 >= map->end)) {
        weft_fanout_close(fanout, WEFT_FANOUT_CLOSED);
        if (taken >= map->end)
            return false;
    }
    size_t index = (size_t)taken;
    int code = map->fn(index, map->arg);
    const weft_error **error = map->config.errors ? &map->config.errors[index] : NULL;
    if (WEFT_UNLIKELY(code != 0)) {
        if (!map->config.keep_going) /* stops the runners that have passed the gate already */
            weft_store(&fanout->cursor, PAST_THE_END, RELAXED);
        weft_fanout_fail(fanout, index, code, !map->config.keep_going, error);
        return true;
    }
    weft_fanout_forget_error();
    if (error)
        *error = NULL;
    if (map->config.progress)
        count_success(map);
    return true;
}

static bool work_on_items(struct weft_fanout *fanout) {
    return weft_fanout_work(fanout, run_item, WEFT_CONTAINER(fanout, struct map, fanout));
}

static bool has_news(void *arg, bool thorough) {
    struct map *map = arg;
    uint64_t successes = thorough ? weft_fetch_or(&map->successes, CALLER_LISTENS, RELEASE)
                                  : weft_load(&map->successes, RELAXED);
    return successes / ONE_SUCCESS > map->reported;
}

static void report(struct map *map) {
    uint64_t successes = weft_fetch_and(&map->successes, ~(uint64_t)CALLER_LISTENS, ACQUIRE);
    while (map->reported < successes / ONE_SUCCESS)
        map->config.progress(++map->reported, map->count, map->arg);
}

/* In a section, so that a calling task is not busy with an item when another ends. */
static void report_until_quiet(struct map *map) {
    weft_group *group = map->fanout.group;
    struct weft_verdict saved = weft_last_error_take();
    struct weft_section section = weft_section_begin();
    while (!weft_group_await_news(group, has_news, map)) {
        report(map);
        if (weft_group_await_quiet(group, PROGRESS_INTERVAL, false))
            break;
    }
    weft_section_end(section);
    report(map);
    weft_last_error_restore(saved);
}

int weft_map_sized(weft_pool *pool, size_t count, weft_item_fn fn, void *arg,
                   const weft_map_config *given, size_t given_size) {
    struct map map = {.count = count, .end = WEFT_MIN(count, PAST_THE_END), .fn = fn, .arg = arg};
    const weft_map_config *config = &map.config;
    weft_copy_struct(&map.config, sizeof map.config, given, given_size);
    const weft_error *not_started = weft_error_stock(WEFT_ECANCELED);
    for (size_t i = 0; config->errors && i < count; i++)
        config->errors[i] = not_started;

    struct weft_fanout_plan plan = {.label = config->label,
                                    .max_running = config->max_running,
                                    .blocking = config->blocking,
                                    .token = config->token,
                                    .timeout = config->timeout,
                                    .work = work_on_items,
                                    .tiny_move = TINY_ITEM};
    int code = fn ? weft_fanout_check(&pool, &plan) : weft_fail_null("fn");
    plan.max_running = (unsigned)WEFT_MIN(plan.max_running, count);
    if (code == 0)
        code = weft_fanout_begin(&map.fanout, pool, &plan);
    if (code != 0)
        return code;
    if (config->progress)
        report_until_quiet(&map);
    else
        weft_group_await_quiet(map.fanout.group, WEFT_FOREVER, false);
    return weft_verdict_return(
        weft_fanout_end(&map.fanout, weft_load(&map.fanout.cursor, RELAXED) >= count));
}
