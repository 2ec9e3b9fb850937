/* Waiting for a group, and running its tasks meanwhile. */
#include "sched/group.h"

#include "sched/sleep.h"
#include "sched/take.h"
#include "sched/task.h"
#include "sched/wait.h"

/* With the lock held. */
static bool is_quiet(weft_group *group) {
    return weft_load(&group->taken, RELAXED) == 0 && weft_group_next_stamp(group) == WEFT_NO_STAMP;
}

bool weft_group_settle(weft_group *group, size_t count) {
    struct weft_event *changed = &group->set.changed;
    weft_lock(&group->set.fifo.lock);
    weft_group_count_taken(group, -(int64_t)count);
    bool quiet = is_quiet(group);
    bool orphaned = quiet && (weft_set_flags(&group->set) & WEFT_ORPHANED);
    bool wake = quiet && weft_event_advance(changed);
    weft_unlock(&group->set.fifo.lock);
    if (wake)
        weft_event_wake(changed);
    if (orphaned)
        weft_group_finish(group);
    return quiet;
}

static bool take_queued(weft_group *group, unsigned most, struct weft_claim *claim) {
    weft_lock(&group->set.fifo.lock);
    bool took = weft_take_from_group(group, WEFT_NO_STAMP, most, claim);
    weft_unlock(&group->set.fifo.lock);
    return took;
}

bool weft_group_take(weft_group *group, unsigned most, struct weft_claim *claim) {
    /* Batches hold older tasks than the queue does. */
    return weft_take_from_batches(group->set.pool, &group->set, most, claim) ||
           take_queued(group, most, claim);
}

static bool queue_looks_ready(weft_group *group) {
    return weft_fifo_looks_ready(&group->set.fifo, weft_own_hazard(WEFT_HAZARD_GROUP_SEGMENT));
}

struct group_wait {
    weft_group *group;
    bool seen_quiet;
};

static bool group_is_quiet(void *arg, bool thorough) {
    const struct group_wait *wait = arg;
    weft_group *group = wait->group;
    if (wait->seen_quiet)
        return true;
    if (!thorough && (weft_load(&group->taken, RELAXED) > 0 || queue_looks_ready(group)))
        return false;
    weft_lock(&group->set.fifo.lock);
    bool quiet = is_quiet(group);
    weft_unlock(&group->set.fifo.lock);
    return quiet;
}

/* One at a time, so that the rest stay in reach of other threads. Not inlined, to keep the claim
 * off the stack of a task that waits in its turn. */
static WEFT_NOINLINE bool take_one(weft_group *group, bool thorough, size_t own,
                                   struct weft_entry *entry) {
    struct weft_claim claim;
    bool others_have_tasks = thorough || weft_load(&group->taken, RELAXED) > own;
    bool took =
        others_have_tasks && weft_take_from_batches(group->set.pool, &group->set, 1, &claim);
    if (!took && queue_looks_ready(group))
        took = weft_shelf_take_one(group, &claim);
    if (took)
        *entry = claim.entries[0];
    return took;
}

/* Tasks that keep spawning into the group could hold their waiter, and so its worker, for ever. If
 * the pool's queue has stood still meanwhile, the waiter steps aside, and a stand-in serves it. */
enum {
    FIRST_LOOK = WEFT_TUNED(4, 2),
    TASKS_PER_LOOK = WEFT_TUNED(16, 2),
    PATIENCE = WEFT_TUNED(1000000, 100000)
};

struct watch {
    unsigned until_look; /* tasks */
    weft_instant last_look, since;
    uint64_t pool_head, group_end;
};

static void let_others_in(weft_group *group, struct watch *watch) {
    weft_pool *pool = group->set.pool;
    weft_instant now = weft_os_now();
    bool tasks_are_long = watch->last_look == 0 || now - watch->last_look > PATIENCE / 8;
    watch->until_look = tasks_are_long ? 1 : TASKS_PER_LOOK;
    watch->last_look = now;
    if (watch->since != 0 && now - watch->since < PATIENCE)
        return;
    struct watch last = *watch;
    watch->since = now;
    watch->pool_head = weft_fifo_head(&pool->set.fifo);
    watch->group_end = weft_fifo_end(&group->set.fifo, weft_own_hazard(WEFT_HAZARD_GROUP_SEGMENT));
    if (last.since != 0 && watch->pool_head == last.pool_head &&
        watch->group_end != last.group_end &&
        weft_fifo_looks_ready(&pool->set.fifo, weft_own_hazard(WEFT_HAZARD_POOL_HEAD)))
        weft_wait_step_aside(pool, PATIENCE);
}

static bool help_group(void *arg, bool thorough) {
    struct group_wait *wait = arg;
    weft_group *group = wait->group;
    weft_pool *pool = group->set.pool;
    struct weft_station *station = weft_self()->station;
    if (thorough)
        weft_store(&group->helper_asleep, true, SEQ_CST);
    bool holds = weft_load(&station->host, RELAXED) == station && !station->holding;
    if (holds) {
        if (!thorough && !queue_looks_ready(group))
            return false;
        weft_pool_hold(pool);
        station->holding = true;
    }

    size_t ended = 0;
    struct weft_entry entry;
    if (take_one(group, thorough, 0, &entry)) {
        struct watch watch = {.until_look = FIRST_LOOK};
        struct weft_frame frame;
        weft_frame_enter_set(&frame, &group->set, weft_os_fp_get());
        do {
            weft_task_dispatch(station, &group->set, &frame, &entry, weft_pool_flags(pool));
            if (WEFT_UNLIKELY(--watch.until_look == 0))
                let_others_in(group, &watch);
        } while (take_one(group, false, ++ended, &entry));
        weft_frame_leave(&frame);
        wait->seen_quiet = weft_group_settle(group, ended);
    }

    if (holds) {
        station->holding = false;
        weft_pool_unhold(pool);
    }
    return ended > 0;
}

struct finishing {
    struct weft_link link;
    weft_group *group;
};

/* Has workers run the group's tasks even during a pause, for as long as the wait lasts. */
static bool wait_finishing(const struct weft_wait *wait, weft_group *group, weft_duration timeout) {
    weft_pool *pool = group->set.pool;
    struct finishing finishing = {.group = group};
    weft_lock(&pool->finishing_lock);
    weft_list_append(&pool->finishing, &finishing.link);
    weft_unlock(&pool->finishing_lock);
    if (weft_pool_flags(pool) & WEFT_PAUSED)
        weft_workers_notify(pool);

    bool quiet = weft_wait(wait, timeout);

    weft_lock(&pool->finishing_lock);
    weft_list_remove(&pool->finishing, &finishing.link);
    weft_unlock(&pool->finishing_lock);
    return quiet;
}

bool weft_group_await_quiet(weft_group *group, weft_duration timeout, bool destroying) {
    weft_pool *pool = group->set.pool;
    struct group_wait state = {.group = group};
    struct weft_wait wait = {
        .pool = pool, .event = &group->set.changed, .is_over = group_is_quiet, .arg = &state};
    if (timeout == WEFT_FOREVER && weft_wait_may_help(pool))
        wait.help = help_group;
    else if (timeout > 0 && (destroying || weft_scope_is_part_of(weft_self()->scope, pool)))
        return group_is_quiet(&state, true) || wait_finishing(&wait, group, timeout);
    return weft_wait(&wait, timeout);
}

int weft_group_wait_for(weft_group *group, weft_duration timeout) {
    int code = weft_group_check(group);
    if (code == 0)
        code = weft_set_check_wait(&group->set, timeout);
    if (code != 0)
        return code;
    uint64_t mark = weft_ledger_mark(&group->set.ledger);
    return weft_group_await_quiet(group, timeout, false) ? weft_set_collect(&group->set, mark)
                                                         : WEFT_EPENDING;
}

int weft_group_wait(weft_group *group) {
    return weft_group_wait_for(group, WEFT_FOREVER);
}

static bool has_unstarted_tasks(weft_group *group) {
    WEFT_EACH_STATION (station, group->set.pool)
        if (weft_batch_steal(&station->batch, &group->set, 0, &(struct weft_claim){0}))
            return true;
    return weft_fifo_has_items(&group->set.fifo, weft_own_hazard(WEFT_HAZARD_GROUP_SEGMENT));
}

bool weft_finishing_groups_take(weft_pool *pool, struct weft_claim *claim) {
    bool found = false;
    weft_lock(&pool->finishing_lock);
    for (struct weft_link *link = pool->finishing.first; link && !found; link = link->next) {
        weft_group *group = WEFT_CONTAINER(link, struct finishing, link)->group;
        found = claim ? weft_group_take(group, 1, claim) : has_unstarted_tasks(group);
    }
    weft_unlock(&pool->finishing_lock);
    return found;
}
