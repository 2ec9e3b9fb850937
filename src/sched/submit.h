/* The gate that submits pass, as seen by those who shut it. */
#ifndef WEFT_SCHED_SUBMIT_H
#define WEFT_SCHED_SUBMIT_H

#include "sched/pool.h"

/* Fails with the error for WEFT_ECLOSED, WEFT_ENOMEM or the errno value of a worker's start. */
int weft_set_refuse(struct weft_set *set, int refusal);

/* After raising a flag that submits heed: whether any may have begun too early to see it. */
bool weft_pool_has_submitters(weft_pool *pool);

/* The same, but waits until they have returned. */
void weft_pool_await_submitters(weft_pool *pool);

#endif
