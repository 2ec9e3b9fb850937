/* How a group with a `max_running` reaches workers. It has one *turn*, which waits in its level's
 * queue like a task. Whoever takes that starts one of the group's tasks, and the turn goes to the
 * back as soon as another could start. See turns.md. */
#ifndef WEFT_SCHED_TURN_H
#define WEFT_SCHED_TURN_H

#include "sched/group.h"
#include "sched/task.h"

/* `group->turn` is twice a generation, plus this unless there is no turn and a submit must offer
 * one.
 */
#define WEFT_TURN_EXISTS 1

/* In place of a generation: this is the turn itself, and not an offer. */
#define WEFT_TURN_HELD 0

/* With the group's lock held. A yes shows the offer that it may stand for. */
static inline bool weft_turn_exists(weft_group *group) {
    return weft_load(&group->turn, ACQUIRE) & WEFT_TURN_EXISTS;
}

static inline struct weft_entry weft_turn_entry(weft_group *group) {
    return (struct weft_entry){NULL, group, WEFT_TURN_HELD};
}

/* After publishing a task: makes sure that a turn will come for it. `station` may be NULL. */
void weft_turn_offer(weft_group *group, struct weft_station *station, uint64_t stamp);

/* For a blocking group, whose turn is an errand: lists that, if a task can start and the turn is
 * not on its way. weft_errands_call must follow. */
void weft_turn_summon(weft_group *group);

/* With the group's lock held: the turn, if there is none and the group has a task for it. */
bool weft_turn_create(weft_group *group, struct weft_entry *entry);

/* Uses a turn that was taken from a queue, and its reference to the group. */
void weft_turn_take(struct weft_runner *runner, weft_group *group, uint64_t generation);

/* weft_group_settle, for a limited group. */
bool weft_turn_settle(weft_group *group, size_t count);

/* Evicts the first queued task of any group. The caller has a hold. False if there is none. */
bool weft_group_evict(weft_group *group);

#endif
