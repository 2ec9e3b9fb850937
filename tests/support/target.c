#include "support/fixtures.h"

weft_pool *pool_with(const weft_pool_config *config) {
    weft_pool *pool;
    REQUIRE_OK(weft_pool_create(&pool, config));
    return pool;
}

weft_group *group_with(weft_pool *pool, const weft_group_config *config) {
    weft_group *group;
    REQUIRE_OK(weft_group_create(&group, pool, config));
    return group;
}

weft_group *group_in(weft_pool *pool) {
    return group_with(pool, NULL);
}

weft_pool_stats stats_of(weft_pool *pool) {
    weft_pool_stats stats;
    REQUIRE_OK(weft_pool_get_stats(pool, &stats));
    return stats;
}

weft_metrics metrics_of(weft_pool *pool) {
    weft_metrics metrics;
    REQUIRE_OK(weft_pool_get_metrics(pool, &metrics));
    return metrics;
}

weft_metrics level_metrics_of(weft_pool *pool, weft_priority priority) {
    weft_metrics metrics;
    REQUIRE_OK(weft_priority_get_metrics(pool, priority, &metrics));
    return metrics;
}

weft_metrics group_metrics_of(weft_group *group) {
    weft_metrics metrics;
    REQUIRE_OK(weft_group_get_metrics(group, &metrics));
    return metrics;
}

int in_task(unsigned max_workers, weft_fn fn, void *arg) {
    weft_pool *pool = POOL(.max_workers = max_workers);
    REQUIRE_OK(weft_submit(pool, fn, arg));
    return weft_pool_destroy(pool);
}

struct target target_create(int kind, unsigned max_workers, weft_done_fn done) {
    struct target target = {
        .pool = POOL(.max_workers = max_workers, .done = kind == TARGET_POOL ? done : NULL)};
    if (kind == TARGET_GROUP)
        REQUIRE_OK(
            weft_group_create(&target.group, target.pool, &(weft_group_config){.done = done}));
    return target;
}

int target_destroy(struct target target) {
    if (target.group == NULL)
        return weft_pool_destroy(target.pool);
    int code = weft_group_destroy(target.group);
    REQUIRE_OK(weft_pool_destroy(target.pool));
    return code;
}

int target_submit(struct target target, weft_fn fn, void *arg) {
    return target.group ? weft_group_submit(target.group, fn, arg)
                        : weft_submit(target.pool, fn, arg);
}

int target_submit_copy(struct target target, weft_fn fn, const void *arg, size_t size) {
    return target.group ? weft_group_submit_copy(target.group, fn, arg, size)
                        : weft_submit_copy(target.pool, fn, arg, size);
}

int target_submit_batch(struct target target, const weft_task *tasks, size_t count) {
    return target.group ? weft_group_submit_batch(target.group, tasks, count)
                        : weft_submit_batch(target.pool, tasks, count);
}

int target_submit_with(struct target target, weft_fn fn, void *arg,
                       const weft_task_config *config) {
    return target.group ? weft_group_submit_with(target.group, fn, arg, config)
                        : weft_submit_with(target.pool, fn, arg, config);
}

int target_wait(struct target target) {
    return target.group ? weft_group_wait(target.group) : weft_pool_wait(target.pool);
}

int target_wait_for(struct target target, weft_duration timeout) {
    return target.group ? weft_group_wait_for(target.group, timeout)
                        : weft_pool_wait_for(target.pool, timeout);
}

void target_close(struct target target) {
    if (target.group)
        weft_group_close(target.group);
    else
        weft_pool_close(target.pool);
}

int target_shutdown(struct target target) {
    return target.group ? weft_group_shutdown(target.group) : weft_pool_shutdown(target.pool);
}

void target_cancel(struct target target) {
    if (target.group)
        weft_group_cancel(target.group);
    else
        weft_pool_cancel(target.pool);
}
