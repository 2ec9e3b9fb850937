/* A group's state. Its tasks wait in its own queue, so that a waiter or a cancel reaches them
 * directly; workers find them through tickets in the pool's queue, or on a shelf. See order.md. */
#ifndef WEFT_SCHED_GROUP_H
#define WEFT_SCHED_GROUP_H

#include "sched/pool.h"

struct weft_group {
    /* Written by takers, under the queue's lock. */
    weft_atomic_u64 taken;          /* tasks that have left the queue and have not ended */
    weft_atomic_u32 references;     /* the handle's, each ticket's, and those of calls under way */
    struct weft_heap_node on_shelf; /* under the shelf's lock too */

    struct weft_set set;

    /* Read by every submit. */
    WEFT_ATOMIC(struct weft_shelf *) shelf;
    weft_atomic_u64 ticket_end; /* one past the position of a ticket of its; usually the latest */
    weft_atomic_u64 spent_end;  /* the same, of the latest that takes no more tasks */
    const struct weft_thread *creator;
    weft_atomic_u32 has_other_submitters;
    weft_atomic_u32 helper_asleep; /* or about to be; other waiters have no use for new tasks */

    struct weft_station *anchor; /* keeps the pool's memory alive */
    size_t size;
    char name[];
};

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

/* Reports that `count` taken tasks have ended. After that the group may be gone. True if it
 * was quiet. */
bool weft_group_settle(weft_group *group, size_t count);

static inline void weft_group_keep(weft_group *group) {
    weft_fetch_add(&group->references, 1, RELAXED);
}

void weft_group_release(weft_group *group);

/* Frees what a quiet group holds, and gives up its handle. */
void weft_group_finish(weft_group *group);

/* Takes the oldest of its tasks that have not started, wherever they are. */
bool weft_group_take(weft_group *group, unsigned most, struct weft_claim *claim);

/* If the caller is `destroying` the group or is one of the pool's tasks, a pause does not hold up
 * the wait: it runs the tasks itself, or else the group is *finishing*, and workers do. */
bool weft_group_await_quiet(weft_group *group, weft_duration timeout, bool destroying);

/* After new tasks of the group have come within reach, by a SEQ_CST write. */
static inline void weft_group_call_helpers(weft_group *group) {
    if (WEFT_UNLIKELY(weft_load(&group->helper_asleep, SEQ_CST)) &&
        weft_exchange(&group->helper_asleep, false, ACQUIRE))
        weft_event_signal(&group->set.changed);
}

/* Takes one task of a finishing group. With a NULL claim, only says whether there is one. */
bool weft_finishing_groups_take(weft_pool *pool, struct weft_claim *claim);

#endif
