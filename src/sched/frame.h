/* Entering and leaving scopes. */
#ifndef WEFT_SCHED_FRAME_H
#define WEFT_SCHED_FRAME_H

#include "base/last_error.h"

#ifdef WEFT_CHECK_FORKS
#define WEFT_CHECKS_FORKS true
#else
#define WEFT_CHECKS_FORKS false
#endif

/* What a thread puts aside while it runs something in a scope of its own. */
struct weft_frame {
    struct weft_scope scope;
    const struct weft_scope *outer;
    struct weft_verdict outer_error;
    weft_os_fp_mode outer_fp_mode;
    uint32_t outer_unjoined;
};

/* Makes `frame->scope` the thread's, with an empty error slot, and in its floating-point mode
 * instead of the `current` one. */
void weft_frame_enter(struct weft_frame *frame, weft_os_fp_mode current);
void weft_frame_leave(struct weft_frame *frame);

static inline void weft_frame_check_joined(const struct weft_frame *frame) {
    if (WEFT_CHECKS_FORKS && weft_self()->unjoined != frame->outer_unjoined)
        weft_os_abort("weft: a task returned with a job that it has not joined");
}

/* What labels a failure in this scope. */
const char *weft_scope_label(const struct weft_scope *scope);

#endif
