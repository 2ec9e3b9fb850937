/* Places where options meet each other, or stops and pauses. The random programs led to them. */
#include "kit.h"

static weft_group *group_with(weft_pool *pool, const weft_group_config *config) {
    weft_group *group;
    OK(weft_group_create(&group, pool, config));
    return group;
}

/* The turn has ended by the time that the task does, so only the handle keeps the group. */
SCENARIO(limited_group_is_freed_as_its_last_task_ends) {
    weft_pool *pool = NEW_POOL(.max_workers = 2);
    weft_group *group = group_with(pool, &(weft_group_config){.max_running = 2});
    int runs = 0;
    OK(weft_group_submit(group, count_run, &runs));
    OK(weft_group_destroy(group));
    SIM_CHECK_EQ(runs, 1);
    OK(weft_pool_destroy(pool));
}
