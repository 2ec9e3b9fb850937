#include "sched/task.h"

#include <weft/cancel.h>

int weft_shielded(weft_fn fn, void *arg) {
    if (!fn)
        return weft_fail_null("fn");
    const struct weft_scope *caller = weft_self()->scope;
    struct weft_verdict verdict;
    if (caller) {
        struct weft_frame frame;
        frame.scope = weft_scope_within(caller);
        frame.scope.token = NULL;
        frame.scope.fp_mode = weft_os_fp_get();
        weft_frame_enter(&frame, frame.scope.fp_mode);
        verdict = weft_last_error_claim_all(fn(arg));
        weft_frame_leave(&frame);
    } else {
        struct weft_verdict saved = weft_last_error_take();
        verdict = weft_last_error_claim_all(fn(arg));
        weft_last_error_restore(saved);
    }
    return weft_verdict_return(verdict);
}
