#include "sched/errand.h"

#include "sched/blocking.h"
#include "sched/sleep.h"
#include "sched/turn.h"

static weft_group *group_at(struct weft_link *link) {
    return WEFT_CONTAINER(link, weft_group, errand_link);
}

void weft_errands_add(weft_group *group) {
    weft_pool *pool = group->set.pool;
    weft_lock(&pool->lock);
    weft_list_append(&pool->errands, &group->errand_link);
    weft_fetch_add(&pool->errands_listed, 1, SEQ_CST); /* before the call looks for a searcher */
    weft_unlock(&pool->lock);
}

/* With the lock held. */
static void unlist(weft_group *group) {
    weft_pool *pool = group->set.pool;
    weft_list_remove(&pool->errands, &group->errand_link);
    weft_fetch_sub(&pool->errands_listed, 1, RELEASE); /* whoever sees this sees the taker's hold */
}

void weft_errands_call(weft_pool *pool) {
    if (!weft_errands_are_listed(pool))
        return;
    if (weft_pool_flags(pool) & WEFT_PAUSED)
        weft_workers_notify_if_work(pool); /* its group may be finishing */
    else
        weft_workers_add_for_errand(pool);
}

/* If no stand-in can start, this worker's place is empty for as long as it runs errands. */
static bool is_missed(weft_pool *pool) {
    return weft_load(&pool->shortage, RELAXED) &&
           weft_pool_needs_searcher(pool, weft_activity(pool)) &&
           weft_pool_has_work(pool, WEFT_SERVES_ALL, true);
}

/* NULL if none is due, or CPU work comes first. The worker `had_one` before. */
static weft_group *take_next(weft_pool *pool, bool had_one) {
    bool may_take = !had_one || !is_missed(pool);
    weft_lock(&pool->lock);
    if (had_one)
        weft_fetch_sub(&pool->errands_under_way, 1, RELAXED);
    weft_group *group =
        may_take && weft_errands_are_due(pool) ? group_at(pool->errands.first) : NULL;
    if (group) {
        unlist(group);
        weft_fetch_add(&pool->errands_under_way, 1, RELAXED);
    }
    weft_unlock(&pool->lock);
    return group;
}

void weft_errands_run(struct weft_station *station) {
    weft_pool *pool = station->pool;
    weft_group *group = take_next(pool, false);
    if (!group)
        return;
    weft_workers_hand_on(pool, true);
    weft_block(station);
    for (; group; group = take_next(pool, true)) {
        weft_errands_call(pool);
        weft_station_set_level(station, group->level->bit);
        struct weft_runner runner;
        weft_runner_enter(&runner, &pool->set, group->level, WEFT_RUNS, WEFT_OS_FP_DEFAULT);
        weft_turn_take(&runner, group, WEFT_TURN_HELD);
        weft_frame_leave(&runner.frame);
    }
    weft_unblock(station, false);
    weft_errands_call(pool); /* for any that it has left */
}

bool weft_errands_take(struct weft_level *level, struct weft_claim *claim) {
    weft_pool *pool = level->pool;
    if (!weft_errands_are_listed(pool))
        return false;
    weft_claim_begin(claim, &pool->set, level);
    weft_lock(&pool->lock);
    struct weft_link *link = pool->errands.first;
    while (link && group_at(link)->level != level)
        link = link->next;
    if (link) {
        unlist(group_at(link));
        claim->entries[claim->count++] = weft_turn_entry(group_at(link));
    }
    weft_unlock(&pool->lock);
    return link;
}
