/* The gate that submits pass, as seen by those who shut it. */
#ifndef WEFT_SCHED_SUBMIT_H
#define WEFT_SCHED_SUBMIT_H

#include "sched/pool.h"

/* Fails with WEFT_ECLOSED if a pool with these flags refuses the caller's work. */
int weft_pool_check_open(weft_pool *pool, uint32_t flags);

/* After raising a flag that submits heed: whether any may have begun too early to see it. */
bool weft_pool_has_submitters(weft_pool *pool);

/* The same, but waits until they have returned. */
void weft_pool_await_submitters(weft_pool *pool);

#endif
