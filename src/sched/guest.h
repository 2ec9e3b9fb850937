/* A thread that works for a pool for the length of one call. Unless it is doing so already, it is
 * that pool's guest meanwhile. */
#ifndef WEFT_SCHED_GUEST_H
#define WEFT_SCHED_GUEST_H

#include "sched/pool.h"

struct weft_visit {
    struct weft_station *guest; /* NULL if the thread was working for the pool already */
    uintptr_t outer_top;
};

/* Takes a station if that is needed. Fails as a public call does if the pool refuses. */
int weft_visit_begin(struct weft_visit *visit, weft_pool *pool);

/* Makes that the thread's, once it has entered the call's frame. */
void weft_visit_move_in(struct weft_visit *visit);

/* After leaving the frame, or without moving in. The pool may be gone afterwards. */
void weft_visit_end(struct weft_visit *visit);

#endif
