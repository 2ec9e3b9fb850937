/* A call that runs work on its own thread and returns when that is done: a run or a loop. */
#ifndef WEFT_FLOW_CALL_H
#define WEFT_FLOW_CALL_H

#include "sched/guest.h"
#include "sched/task.h"

struct weft_call {
    struct weft_frame frame;
    struct weft_token token; /* under the calling task's and the pool's */
    struct weft_visit visit;
};

/* `pool` has been resolved. Fails if the caller is canceled, or the pool refuses it. */
int weft_call_begin(struct weft_call *call, weft_pool *pool);

/* Ends the call with this verdict, and returns its code. The pool may be gone afterwards. */
int weft_call_end(struct weft_call *call, struct weft_verdict verdict);

#endif
