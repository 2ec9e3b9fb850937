/* Taking tasks out of queues, in the order that is promised. See order.md. Each call fills the
 * claim with 1 to `most` tasks of one set, or returns false. */
#ifndef WEFT_SCHED_TAKE_H
#define WEFT_SCHED_TAKE_H

#include "sched/pool.h"

/* A group task's stamp places it in the pool's order. It counts half slots of the pool's queue: a
 * task's submit comes just before the slot at `end`, and an outside one at it, with its ticket. */
static inline uint64_t weft_stamp(uint64_t end, bool from_outside) {
    return 2 * end + from_outside;
}

/* Slots before this position are older than a task with the stamp. */
static inline uint64_t weft_stamp_position(uint64_t stamp) {
    return stamp / 2;
}

/* From the pool's queue, and the groups whose tickets are in it, up to but not including the
 * position `before`. The caller is running or has a hold. */
bool weft_take_from_pool(weft_pool *pool, uint64_t before, unsigned most, struct weft_claim *claim);

/* With the group's lock held: its tasks with stamps up to `newest`, which the caller settles. */
bool weft_take_from_group(weft_group *group, uint64_t newest, unsigned most,
                          struct weft_claim *claim);

/* With the group's lock held: the stamp of its first queued task, or WEFT_NO_STAMP. */
uint64_t weft_group_next_stamp(weft_group *group);

/* From any worker's batch, if its tasks are `set`'s or that is NULL. */
bool weft_take_from_batches(weft_pool *pool, const struct weft_set *set, unsigned most,
                            struct weft_claim *claim);

#endif
