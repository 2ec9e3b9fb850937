/* The slot behind weft_last_error. */
#ifndef WEFT_BASE_LAST_ERROR_H
#define WEFT_BASE_LAST_ERROR_H

#include "base/error.h"
#include "base/report.h"
#include "base/thread.h"

/* What a failed call leaves in the slot. It owns both references; zero is success. */
struct weft_verdict {
    const weft_error *error;
    struct weft_report *report;
};

static inline struct weft_verdict weft_verdict_keep(struct weft_verdict verdict) {
    return (struct weft_verdict){weft_error_keep(verdict.error), weft_report_keep(verdict.report)};
}

void weft_verdict_release(struct weft_verdict verdict);

/* Fills the slot, taking over the references, and returns the error's code. */
int weft_last_error_set(struct weft_verdict verdict);

/* Ends a public call with this verdict. A success leaves the slot alone. */
static inline int weft_verdict_return(struct weft_verdict verdict) {
    return verdict.error ? weft_last_error_set(verdict) : 0;
}

/* Empties the slot for a nested task or hook, until weft_last_error_restore. */
static inline struct weft_verdict weft_last_error_take(void) {
    struct weft_verdict verdict = {weft_local()->error, weft_self()->report};
    weft_local()->error = NULL;
    weft_self()->report = NULL;
    return verdict;
}

static inline void weft_last_error_restore(struct weft_verdict verdict) {
    if (WEFT_UNLIKELY(verdict.error || weft_local()->error))
        weft_last_error_set(verdict);
}

/* Empties the slot, and gives the verdict for a code that a task, job or body has just returned:
 * the recorded one if the codes match, else a new error. */
struct weft_verdict weft_last_error_claim_all(int code);

/* The same, without the report. NULL for 0. */
const weft_error *weft_last_error_claim(int code);

/* Fails with one of Weft's codes and its usual message, without allocating. */
static inline int weft_fail_stock(int code) {
    weft_rethrow(weft_error_stock(code));
    return code;
}

#endif
