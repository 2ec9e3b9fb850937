/* The engine under weft_for and weft_reduce. */
#ifndef WEFT_FLOW_LOOP_H
#define WEFT_FLOW_LOOP_H

#include <weft/loop.h>

/* What a loop does. It has one of the two bodies. */
struct weft_loop_plan {
    size_t count;
    weft_loop_config config;
    size_t unit; /* iterations that one thread does in a row: a multiple of the grain, or 0 */
    weft_range_fn range_body;
    weft_slot_fn slot_body;
    void *arg;
    uintptr_t identity; /* the address of the user's function */
};

int weft_loop_run(weft_pool *pool, const struct weft_loop_plan *plan);

/* count / divisor, rounded up, for any count. */
static inline size_t weft_divide_up(size_t count, size_t divisor) {
    return count / divisor + (count % divisor != 0);
}

#endif
