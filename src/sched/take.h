/* Taking tasks out of queues, in the order that is promised. See order.md. Each call fills the
 * claim with 1 to `most` tasks of one set, or returns false. */
#ifndef WEFT_SCHED_TAKE_H
#define WEFT_SCHED_TAKE_H

#include "sched/pool.h"

/* From the pool's queue, and the groups whose tickets are in it, up to but not including the
 * position `before`. The caller is running or has a hold. `thorough` is as in weft_fifo_front. */
bool weft_take_from_pool(weft_pool *pool, uint64_t before, bool thorough, unsigned most,
                         struct weft_claim *claim);

/* With the group's lock held: its tasks with stamps up to `newest`, which the caller settles. */
bool weft_take_from_group(weft_group *group, uint64_t newest, unsigned most,
                          struct weft_claim *claim);

/* With the group's lock held: the stamp of its first queued task, or WEFT_NO_STAMP. */
uint64_t weft_group_next_stamp(weft_group *group);

/* From any worker's batch, if its tasks are `set`'s or that is NULL. */
bool weft_take_from_batches(weft_pool *pool, const struct weft_set *set, unsigned most,
                            struct weft_claim *claim);

#endif
