/* Blocks that a pool's workers are done with, for whoever makes the next future. Otherwise one
 * thread would keep allocating what another frees, and the two would fight over the allocator's
 * lock. All are of one size. An idle pool keeps none. */
#ifndef WEFT_SCHED_SPARES_H
#define WEFT_SCHED_SPARES_H

#include "sched/pool.h"

/* As weft_os_alloc and weft_os_free. The pool may be gone by the second. */
void *weft_spare_take(weft_pool *pool, size_t size);
void weft_spare_give(const weft_pool *pool, void *block, size_t size);

/* By a worker that is about to sleep or to leave: frees its own, and the pool's. */
void weft_spares_free(struct weft_station *station);

#endif
