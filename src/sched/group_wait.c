/* Waiting for a group, and running its tasks meanwhile. */
#include "sched/group.h"

#include "sched/sleep.h"
#include "sched/take.h"
#include "sched/turn.h"
#include "sched/wait.h"

/* With the lock held. */
static bool is_quiet(weft_group *group) {
    return weft_load(&group->taken, RELAXED) == 0 && weft_group_next_stamp(group) == WEFT_NO_STAMP;
}

bool weft_group_rouse_helpers(weft_group *group) {
    uint32_t asleep = weft_exchange(&group->helpers_asleep, 0, ACQUIRE);
    if (asleep & WEFT_SOLO_HELPER)
        weft_token_nudge(&group->set.token);
    return asleep & WEFT_GROUP_HELPER;
}

bool weft_group_unlock_settled(weft_group *group) {
    struct weft_event *changed = &group->set.changed;
    bool quiet = is_quiet(group);
    bool orphaned = quiet && (weft_set_flags(&group->set) & WEFT_ORPHANED);
    if (quiet && WEFT_UNLIKELY(weft_fifo_is_stout(&group->fifo)) &&
        weft_load(&group->stoutness, RELAXED) != WEFT_LISTED &&
        !(weft_set_flags(&group->set) & WEFT_RELEASED))
        weft_group_list_as_stout(group);
    bool has_made_room = WEFT_UNLIKELY(weft_load(&group->helpers_asleep, RELAXED)) &&
                         group->max_running && weft_group_rouse_helpers(group);
    bool wake = (quiet || has_made_room) && weft_event_advance(changed);
    if (WEFT_UNLIKELY(orphaned))
        weft_set_lower(&group->set, WEFT_ORPHANED); /* a late settle must not finish it again */
    weft_unlock(&group->fifo.lock);
    if (wake)
        weft_event_wake(changed);
    if (orphaned)
        weft_group_finish(group);
    return quiet;
}

bool weft_group_settle(weft_group *group, size_t count) {
    if (WEFT_UNLIKELY(group->max_running))
        return weft_turn_settle(group, count);
    weft_lock(&group->fifo.lock);
    weft_group_count_taken(group, -(int64_t)count);
    return weft_group_unlock_settled(group);
}

static bool take_queued(weft_group *group, unsigned most, struct weft_claim *claim) {
    weft_lock(&group->fifo.lock);
    bool took = weft_take_from_group(group, WEFT_NO_STAMP, most, claim);
    weft_unlock(&group->fifo.lock);
    return took;
}

bool weft_group_take(weft_group *group, unsigned most, struct weft_claim *claim) {
    /* Batches hold older tasks than the queue does. */
    return weft_take_from_batches(group->level, &group->set, most, claim) ||
           take_queued(group, most, claim);
}

static bool queue_looks_ready(weft_group *group) {
    return weft_fifo_looks_ready(&group->fifo, weft_own_hazard(WEFT_HAZARD_GROUP_SEGMENT));
}

struct group_wait {
    weft_group *group;
    bool seen_quiet;
    bool (*has_news)(void *arg, bool thorough); /* may be NULL */
    void *arg;
};

static bool group_is_quiet(void *arg, bool thorough) {
    struct group_wait *wait = arg;
    weft_group *group = wait->group;
    if (wait->seen_quiet)
        return true;
    if (!thorough && (weft_load(&group->taken, RELAXED) > 0 || queue_looks_ready(group)))
        return false;
    weft_lock(&group->fifo.lock);
    wait->seen_quiet = is_quiet(group);
    weft_unlock(&group->fifo.lock);
    return wait->seen_quiet;
}

static bool is_quiet_or_has_news(void *arg, bool thorough) {
    struct group_wait *wait = arg;
    return group_is_quiet(wait, thorough) || wait->has_news(wait->arg, thorough);
}

/* One at a time, so that the rest stay in reach of other threads. Not inlined, to keep the claim
 * off the stack of a task that waits in its turn. */
static WEFT_NOINLINE bool take_one(weft_group *group, bool thorough, size_t own,
                                   struct weft_entry *entry) {
    struct weft_claim claim;
    bool others_have_tasks = thorough || weft_load(&group->taken, RELAXED) > own;
    bool took = others_have_tasks && weft_take_from_batches(group->level, &group->set, 1, &claim);
    if (!took && (thorough || queue_looks_ready(group)))
        took = weft_shelf_take_one(group, &claim);
    if (took)
        *entry = claim.entries[0];
    return took;
}

/* Tasks that keep spawning into the group could hold their waiter, and so its worker, for ever, and
 * any could keep it from a higher level. If such a queue has stood still meanwhile, the waiter
 * steps aside, and a stand-in serves it. */
enum {
    FIRST_LOOK = WEFT_TUNED(4, 2),
    TASKS_PER_LOOK = WEFT_TUNED(16, 2),
    PATIENCE = WEFT_TUNED(1000000, 100000)
};

struct watch {
    unsigned until_look; /* tasks */
    weft_instant last_look, since;
    uint64_t heads, group_end;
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
    watch->group_end = weft_fifo_end(&group->fifo, weft_own_hazard(WEFT_HAZARD_GROUP_SEGMENT));
    if (pool->config.aging)
        weft_levels_rank(pool);
    weft_priorities ahead = weft_load(&group->level->ahead, RELAXED);
    bool is_waiting = false;
    watch->heads = 0;
    WEFT_EACH_LEVEL (level, pool, weft_pool_used(pool) & (ahead | group->level->bit)) {
        watch->heads += weft_fifo_head(&level->fifo);
        if (level != group->level || watch->group_end != last.group_end)
            is_waiting |= weft_level_looks_ready(level);
    }
    if (last.since != 0 && watch->heads == last.heads && is_waiting)
        weft_wait_step_aside(pool, PATIENCE);
}

/* A limited group's task is settled before the next can be taken. */
static void run_tasks(struct group_wait *wait, struct weft_entry entry) {
    weft_group *group = wait->group;
    size_t ended = 0;
    struct watch watch = {.until_look = FIRST_LOOK};
    struct weft_runner runner;
    weft_runner_enter(&runner, &group->set, group->level, WEFT_RUNS, weft_os_fp_get());
    do {
        weft_task_dispatch(&runner, &entry, weft_pool_flags(group->set.pool));
        ended++;
        if (WEFT_UNLIKELY(group->max_running)) {
            wait->seen_quiet = weft_group_settle(group, ended);
            ended = 0;
        }
        if (WEFT_UNLIKELY(--watch.until_look == 0))
            let_others_in(group, &watch);
    } while (!wait->seen_quiet && take_one(group, false, ended, &entry));
    weft_frame_leave(&runner.frame);
    if (ended > 0)
        wait->seen_quiet = weft_group_settle(group, ended);
}

static bool help_group(void *arg, bool thorough) {
    struct group_wait *wait = arg;
    weft_group *group = wait->group;
    if (thorough)
        weft_fetch_or(&group->helpers_asleep, WEFT_GROUP_HELPER, SEQ_CST);
    else if (weft_station_is_guest(weft_self()->station) && !queue_looks_ready(group))
        return false; /* a hold costs too much to poll with */
    struct weft_help help = weft_help_begin();
    struct weft_entry entry;
    bool took = take_one(group, thorough, 0, &entry);
    if (took)
        run_tasks(wait, entry);
    weft_help_end(help);
    return took;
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
    weft_fetch_add(&pool->finishing_count, 1,
                   SEQ_CST); /* a submit sees this, or a worker its task */
    if (weft_pool_flags(pool) & WEFT_PAUSED)
        weft_workers_notify(pool);

    bool quiet = weft_wait(wait, timeout);

    weft_fetch_sub(&pool->finishing_count, 1, RELAXED);
    weft_lock(&pool->finishing_lock);
    weft_list_remove(&pool->finishing, &finishing.link);
    weft_unlock(&pool->finishing_lock);
    return quiet;
}

static WEFT_ALWAYS_INLINE bool await(struct group_wait *state, weft_duration timeout,
                                     bool destroying) {
    weft_group *group = state->group;
    weft_pool *pool = group->set.pool;
    struct weft_wait wait = {.pool = pool,
                             .event = &group->set.changed,
                             .is_over = state->has_news ? is_quiet_or_has_news : group_is_quiet,
                             .arg = state};
    if (timeout == WEFT_FOREVER && weft_wait_may_help(pool)) {
        if (weft_is_in_section() && weft_wait_until_needed(&wait))
            return true;
        wait.help = help_group;
    } else if (timeout > 0 && (destroying || weft_scope_is_part_of(weft_self()->scope, pool))) {
        return group_is_quiet(state, true) || wait_finishing(&wait, group, timeout);
    }
    return weft_wait(&wait, timeout);
}

bool weft_group_await_quiet(weft_group *group, weft_duration timeout, bool destroying) {
    return await(&(struct group_wait){.group = group}, timeout, destroying);
}

bool weft_group_await_news(weft_group *group, bool (*has_news)(void *arg, bool thorough),
                           void *arg) {
    struct group_wait state = {.group = group, .has_news = has_news, .arg = arg};
    await(&state, WEFT_FOREVER, false);
    return state.seen_quiet;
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

static bool has_task_to_take(weft_group *group) {
    if (weft_take_from_batches(group->level, &group->set, 0, &(struct weft_claim){0}))
        return true;
    weft_lock(&group->fifo.lock);
    bool has_one = group->due.first ||
                   (weft_group_room(group) > 0 && weft_group_next_stamp(group) != WEFT_NO_STAMP);
    weft_unlock(&group->fifo.lock);
    return has_one;
}

bool weft_finishing_groups_take(weft_pool *pool, struct weft_claim *claim) {
    bool found = false;
    weft_lock(&pool->finishing_lock);
    for (struct weft_link *link = pool->finishing.first; link && !found; link = link->next) {
        weft_group *group = WEFT_CONTAINER(link, struct finishing, link)->group;
        found = claim ? weft_group_take(group, 1, claim) : has_task_to_take(group);
    }
    weft_unlock(&pool->finishing_lock);
    return found;
}
