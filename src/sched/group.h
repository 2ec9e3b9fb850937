/* A group's state. Its tasks wait in its own queue, so that a waiter or a cancel reaches them
 * directly; workers find them through tickets or a turn in its level's queue, or on a shelf. See
 * order.md. */
#ifndef WEFT_SCHED_GROUP_H
#define WEFT_SCHED_GROUP_H

#include "sched/pool.h"

#include <limits.h>

struct weft_group {
    /* Written by takers, under the queue's lock. */
    weft_atomic_u64 taken;      /* tasks that have left the queue and have not ended */
    weft_atomic_u32 references; /* the handle's, each ticket's and turn's, and those of others */
    struct weft_list due;       /* taken tasks that are back from parking */
    struct weft_list victims;   /* evicted ones whose hooks must wait; see turn.c */
    bool turn_waits;            /* for a task to end, as the group is at its limit */
    union {
        struct weft_shelved_turn shelved_turn; /* under its shelf's lock */
        struct weft_link errand_link;          /* instead, if it is blocking; under the pool's */
    };

    struct weft_fifo fifo;

    /* Read by every submit. */
    struct weft_level *level;
    unsigned max_running; /* 0 if it has no limit */
    bool fails_fast, is_blocking;
    weft_atomic_u64 turn;       /* see turn.h */
    weft_atomic_u64 ticket_end; /* one past the position of a ticket of its; usually the latest */
    weft_atomic_u64 spent_end;  /* the same, of the latest that takes no more tasks */
    const struct weft_thread *creator;
    weft_atomic_u32 has_other_submitters;
    weft_atomic_u32 helpers_asleep; /* or about to be; other waiters have no use for new tasks */

    struct weft_set set;

    struct weft_shelved shelved; /* under the shelf's lock and the queue's */
    struct weft_link stout_link; /* under the list's lock, as changes to the next are */
    weft_atomic_u32 stoutness;
    weft_subscription *subscription; /* to the token that it was given */
    struct weft_station *anchor;     /* keeps the pool's memory alive */
    size_t size;
    char name[];
};

/* The kinds of helper: one sleeps on `changed`, and the other watches the group's token. */
enum { WEFT_GROUP_HELPER = 1, WEFT_SOLO_HELPER = 2 };

/* Begins a public call, as weft_pool_resolve does. */
static inline int weft_group_check(weft_group *group) {
    if (WEFT_UNLIKELY(!group))
        return weft_fail_null("group");
    weft_pool *pool = group->set.pool;
    return weft_pool_resolve(&pool);
}

/* Whether the group has to wait for the caller. With no task taken it cannot, which spares deep
 * recursion a walk through all its scopes. */
static inline bool weft_group_includes_caller(weft_group *group) {
    return weft_load(&group->taken, RELAXED) > 0 &&
           weft_scope_is_part_of(weft_self()->scope, group);
}

/* With the lock held. */
static inline void weft_group_count_taken(weft_group *group, int64_t change) {
    weft_store(&group->taken, weft_load(&group->taken, RELAXED) + (uint64_t)change, RELAXED);
}

static inline bool weft_group_is_stopped(weft_group *group) {
    return (weft_set_flags(&group->set) | weft_pool_flags(group->set.pool)) & WEFT_STOPPED;
}

/* With the lock held: how many more tasks may be taken now. Those of a stopped group are only
 * discarded, which a serial group still does in order. */
static inline unsigned weft_group_room(weft_group *group) {
    unsigned limit = group->max_running;
    uint64_t taken = weft_load(&group->taken, RELAXED);
    if (WEFT_LIKELY(limit == 0) || (weft_group_is_stopped(group) && (limit > 1 || taken == 0)))
        return UINT_MAX;
    return taken < limit ? limit - (unsigned)taken : 0;
}

/* Reports that `count` taken tasks have ended. After that the group may be gone. True if it
 * was quiet. The caller is running, or has a hold. */
bool weft_group_settle(weft_group *group, size_t count);

/* The last part of that, called with the lock held. */
bool weft_group_unlock_settled(weft_group *group);

/* Makes sure that it is on a shelf: the caller's, if that has one. */
static inline void weft_group_shelve(weft_group *group, uint64_t stamp) {
    struct weft_station *station = weft_home_station(group->set.pool);
    weft_shelf_add(weft_open_shelf(station, group->level), &group->shelved, stamp);
}

/* Cancels a `fail_fast` group, unless it is already, since one of its tasks has failed so. */
void weft_group_fail(weft_group *group, const weft_error *failure);

static inline void weft_group_keep(weft_group *group) {
    weft_fetch_add(&group->references, 1, RELAXED);
}

/* Under no lock. */
void weft_group_let_go(weft_group *group);

/* Frees what a quiet group holds, and gives up its handle. */
void weft_group_finish(weft_group *group);

/* Takes the oldest of its tasks that have not started, wherever they are. */
bool weft_group_take(weft_group *group, unsigned most, struct weft_claim *claim);

/* If the caller is `destroying` the group or is one of the pool's tasks, a pause does not hold up
 * the wait: it runs the tasks itself, or else the group is *finishing*, and workers do. */
bool weft_group_await_quiet(weft_group *group, weft_duration timeout, bool destroying);

/* An untimed wait that also ends, and returns false, once `has_news`. Whoever makes that true
 * signals `changed`. */
bool weft_group_await_news(weft_group *group, bool (*has_news)(void *arg, bool thorough),
                           void *arg);

/* Takes the helpers that are asleep off the books. True if `changed` must then be signalled. */
bool weft_group_rouse_helpers(weft_group *group);

/* After new tasks of the group have come within reach, by a SEQ_CST write. */
static inline void weft_group_call_helpers(weft_group *group) {
    if (WEFT_UNLIKELY(weft_load(&group->helpers_asleep, SEQ_CST)) &&
        weft_group_rouse_helpers(group))
        weft_event_signal(&group->set.changed);
}

/* Takes one task of a finishing group. With a NULL claim, only says whether there is one. */
bool weft_finishing_groups_take(weft_pool *pool, struct weft_claim *claim);

/* ---- slimming.c ---- */

enum { WEFT_NEVER_LISTED, WEFT_LISTED, WEFT_WAS_LISTED };

/* With the lock held, for a quiet group whose queue is stout. */
void weft_group_list_as_stout(weft_group *group);

/* Before one that has ever been listed is freed. */
void weft_group_unlist(weft_group *group);

/* When the pool is idle. */
void weft_pool_slim_groups(weft_pool *pool);

#endif
