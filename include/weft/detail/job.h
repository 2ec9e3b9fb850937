/* What the inline fork and join calls need. Not part of the API. The protocol is described in
 * src/queue/forks.md. */
#ifndef WEFT_DETAIL_JOB_H
#define WEFT_DETAIL_JOB_H

#include <weft/detail/primitives.h>
#include <weft/task.h>

WEFT_BEGIN_DECLS

/* The fast path writes only the first three fields. */
struct weft_detail_job {
    weft_fn fn;
    void *arg;
    WEFT_ATOMIC(uintptr_t) below; /* the next older private job; 0 once this one is shared */
    struct weft_detail_job *older, *newer; /* neighbours among the shared jobs */
    union {
        const struct weft_scope *scope; /* where it was forked, until it has run */
        struct weft_report *report;     /* then, with `error` */
    } of;
    const weft_error *error; /* its failure, if a thief ran it */
    WEFT_ATOMIC(uint32_t) state;
    uint32_t depth; /* among the jobs not yet joined; only in a debug build */
};

struct weft_detail_local {
    WEFT_ATOMIC(uintptr_t) top;  /* the newest private job */
    WEFT_ATOMIC(uintptr_t) trap; /* 0, or all ones to send forks and joins down the slow path */
    const weft_error *error;     /* the slot behind weft_last_error */
};

WEFT_API extern WEFT_THREAD_LOCAL struct weft_detail_local weft_detail_this_thread;

static inline void weft_detail_push(struct weft_detail_job *job, weft_fn fn, void *arg) {
    struct weft_detail_local *local = WEFT_LOCAL(weft_detail_this_thread);
    job->fn = fn;
    job->arg = arg;
    weft_detail_store(&job->below, weft_detail_load(&local->top, RELAXED), RELAXED);
    weft_detail_store(&local->top, (uintptr_t)job, RELEASE); /* for a forced steal's load */
}

WEFT_API WEFT_COLD void weft_detail_share(void);
WEFT_API WEFT_COLD bool weft_detail_unshare(struct weft_detail_job *job);
WEFT_API WEFT_COLD int weft_detail_join(struct weft_detail_job *job, bool withdrawn);
WEFT_API WEFT_COLD int weft_detail_conclude(int code);
WEFT_API WEFT_COLD int weft_detail_join_after(struct weft_detail_job *job, int code);
WEFT_API WEFT_COLD int weft_detail_missing_fn(void *arg);

WEFT_END_DECLS

#endif
