/* A queue keeps its last segment, which is large after a busy spell. A million groups must not, but
 * one that is quiet for only a moment should. So the pool lists the groups that have gone quiet
 * with such memory, and has them give it back when the list is long or the pool is idle. */
#include "sched/group.h"

enum { LONGEST_LIST = WEFT_TUNED(256, 1) };

static void list(weft_pool *pool, weft_group *group) {
    weft_list_append(&pool->stout, &group->stout_link);
    weft_store(&pool->stout_count, weft_load(&pool->stout_count, RELAXED) + 1, RELAXED);
    weft_store(&group->stoutness, WEFT_LISTED, RELAXED);
}

static void unlist(weft_pool *pool, weft_group *group) {
    weft_list_remove(&pool->stout, &group->stout_link);
    weft_store(&pool->stout_count, weft_load(&pool->stout_count, RELAXED) - 1, RELAXED);
    weft_store(&group->stoutness, WEFT_WAS_LISTED, RELAXED);
}

/* With the list's lock held, which keeps the group alive. A group's comes before that, so it is
 * only tried. A group that is in use again will be listed when it is next quiet. */
static void slim_oldest(weft_pool *pool) {
    weft_group *group = WEFT_CONTAINER(pool->stout.first, weft_group, stout_link);
    bool has_lock = weft_try_lock(&group->fifo.lock);
    unlist(pool, group);
    if (!has_lock || !weft_fifo_slim(&group->fifo))
        list(pool, group);
    if (has_lock)
        weft_unlock(&group->fifo.lock);
}

void weft_group_list_as_stout(weft_group *group) {
    weft_pool *pool = group->set.pool;
    weft_lock(&pool->stout_lock);
    if (weft_load(&group->stoutness, RELAXED) != WEFT_LISTED) {
        /* Two for each that comes, since one may have to stay. */
        for (int i = 0; i < 2 && weft_load(&pool->stout_count, RELAXED) >= LONGEST_LIST; i++)
            slim_oldest(pool);
        list(pool, group);
    }
    weft_unlock(&pool->stout_lock);
}

void weft_group_unlist(weft_group *group) {
    weft_pool *pool = group->set.pool;
    weft_lock(&pool->stout_lock);
    if (weft_load(&group->stoutness, RELAXED) == WEFT_LISTED)
        unlist(pool, group);
    weft_unlock(&pool->stout_lock);
}

void weft_pool_slim_groups(weft_pool *pool) {
    for (uint32_t left = weft_load(&pool->stout_count, RELAXED); left > 0; left--) {
        weft_lock(&pool->stout_lock);
        if (pool->stout.first)
            slim_oldest(pool);
        weft_unlock(&pool->stout_lock);
    }
}
