/* How a group with a `max_running` reaches workers. It has one *turn*, which waits in its level's
 * queue like a task. Whoever takes that starts one of the group's tasks, and the turn goes to the
 * back as soon as another could start. See turns.md. */
#ifndef WEFT_SCHED_TURN_H
#define WEFT_SCHED_TURN_H

#include "sched/group.h"
#include "sched/task.h"

/* `group->turn` is one of these, plus a multiple of the last. */
enum {
    WEFT_TURN_NONE,    /* so a submit must offer one */
    WEFT_TURN_OUT,     /* in a queue, or in somebody's hands */
    WEFT_TURN_WAITING, /* the group is at its limit; whoever ends a task passes the turn on */
    WEFT_TURN_GENERATION = 4
};

/* In place of a generation: this is the turn itself, and not an offer. */
#define WEFT_TURN_HELD 0

static inline bool weft_turn_is(weft_group *group, uint64_t state) {
    return weft_load(&group->turn, SEQ_CST) % WEFT_TURN_GENERATION == state;
}

/* After publishing a task: makes sure that a turn will come for it. `station` may be NULL. */
void weft_turn_offer(weft_group *group, struct weft_station *station, uint64_t stamp);

/* With the group's lock held: the turn, if there is none and the group has a task for it. */
bool weft_turn_create(weft_group *group, struct weft_entry *entry);

/* Uses a turn that was taken from a queue, and its reference to the group. */
void weft_turn_take(struct weft_runner *runner, weft_group *group, uint64_t generation);

/* weft_group_settle, for a limited group. */
bool weft_turn_settle(weft_group *group, size_t count);

/* Evicts the first queued task of any group. The caller has a hold. False if there is none. */
bool weft_group_evict(weft_group *group);

#endif
