/* Where a task waits for its delay or its next attempt, and how it gets back to a queue. */
#include "sched/errand.h"
#include "sched/group.h"
#include "sched/sleep.h"
#include "sched/solo.h"
#include "sched/submit.h"
#include "sched/take.h"
#include "sched/task.h"
#include "sched/terms.h"
#include "sched/turn.h"

enum { WATCHES = sizeof((struct weft_terms *)0)->watches / sizeof(struct weft_terms_watch) };

static void hasten(struct weft_watch *watch) {
    weft_alarm_hasten(WEFT_CONTAINER(watch, struct weft_terms_watch, watch)->alarm);
}

static void set_alarm(struct weft_terms *terms) {
    weft_instant deadline = terms->timeout ? terms->details->token->deadline : WEFT_FOREVER;
    weft_alarm_set(&terms->alarm, WEFT_MIN(terms->not_before, deadline));
}

/* A group's own given token is left out, as it cancels the group. */
static void watch_tokens(struct weft_terms *terms) {
    struct weft_token *own = terms->details->token;
    struct weft_token *tokens[WATCHES] = {own, own ? own->second_parent : NULL, &terms->set->token,
                                          terms->set->token.parent};
    for (int i = 0; i < WATCHES; i++) {
        terms->watches[i] = (struct weft_terms_watch){{.notify = hasten}, &terms->alarm};
        if (tokens[i])
            weft_token_watch(tokens[i], &terms->watches[i].watch);
    }
}

void weft_terms_park(struct weft_terms *terms, struct weft_set *set, struct weft_level *level) {
    terms->set = set;
    terms->level = level;
    terms->is_parked = true;
    weft_pool_hold(set->pool);
    if (set->group) {
        weft_lock(&set->group->fifo.lock);
        weft_group_count_taken(set->group, 1);
        weft_unlock(&set->group->fifo.lock);
    }
    weft_set_count(set, level, WEFT_PARKED, 1);
    watch_tokens(terms);
    if (weft_task_doom(set, terms->details))
        weft_alarm_hasten(&terms->alarm);
    set_alarm(terms);
}

/* A stop that came as it was returning has missed it, and in a paused pool no worker will come. */
static void discard_if_stopped(weft_group *group) {
    struct weft_claim claim;
    while ((weft_set_flags(&group->set) & WEFT_STOPPED) && weft_group_take(group, 1, &claim))
        weft_claim_discard(&claim, WEFT_DISCARDS);
}

/* It still counts as taken, so it goes ahead of the group's queue, whatever the limit. */
static void return_to_group(struct weft_terms *terms, weft_group *group) {
    struct weft_solo *solo = terms->details->solo;
    uint64_t stamp = weft_level_shelf_stamp(group->level);
    weft_group_keep(group);
    weft_lock(&group->fifo.lock);
    bool was_due = terms->is_due; /* a solo that an older posting led to */
    if (!was_due) {
        terms->due_stamp = stamp;
        terms->is_due = true;
        weft_list_append(&group->due, &terms->due_link);
    }
    if (solo)
        weft_solo_requeue(solo);
    weft_unlock(&group->fifo.lock);
    if (was_due) {
        weft_solo_let_go(solo);
        weft_group_settle(group, 1);
    } else {
        if (group->is_blocking)
            weft_turn_summon(group);
        else
            weft_group_shelve(group, stamp);
        weft_group_call_helpers(group);
        discard_if_stopped(group);
    }
    weft_group_let_go(group);
}

static void requeue(struct weft_terms *terms) {
    struct weft_details *details = terms->details;
    struct weft_solo *solo = details->solo;
    struct weft_level *level = terms->level;
    weft_group *group = terms->set->group;
    bool is_errand = group && group->is_blocking;
    if (solo)
        weft_solo_add_postings(solo, 2); /* one of them keeps it for the hook */
    details->queued_at = terms->not_before;
    terms->not_before = 0;
    if (group) {
        return_to_group(terms, group);
    } else if (solo) {
        weft_solo_requeue(solo);
        if (!weft_level_post(level, &solo->shelved))
            weft_solo_let_go(solo);
    } else {
        weft_level_post(level, &terms->shelved);
    }
    if (is_errand)
        weft_errands_call(level->pool);
    else
        weft_workers_notify(level->pool);
    if (solo)
        weft_solo_requeued(solo);
}

/* It may have been staying for the task. It decides that under the lock. */
static void dismiss_last_worker(weft_pool *pool) {
    weft_lock(&pool->lock);
    bool is_alone = pool->workers == 1;
    weft_unlock(&pool->lock);
    if (is_alone)
        weft_workers_wake_all(pool);
}

void weft_terms_unpark(struct weft_terms *terms) {
    struct weft_set *set = terms->set;
    struct weft_level *level = terms->level;
    weft_pool *pool = set->pool;
    weft_instant now = weft_os_now();
    weft_terms_expire(terms, now);
    bool is_doomed = weft_task_doom(set, terms->details);
    if (!is_doomed && now < terms->not_before) {
        set_alarm(terms);
        return;
    }
    for (int i = 0; i < WATCHES; i++)
        weft_token_unwatch(&terms->watches[i].watch);
    terms->is_parked = false;
    if (weft_pool_flags(pool) & WEFT_DATED)
        weft_level_date(level);
    weft_set_count(set, level, WEFT_RESUMED, 1);
    if (is_doomed) /* here, since a worker might not come: the pool may be paused */
        weft_task_discard_held(set, level, terms->details);
    else
        requeue(terms);
    dismiss_last_worker(pool);
    weft_pool_unhold_and_leave(pool);
}
