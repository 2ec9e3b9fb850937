/* The work-stealing deque of forked jobs. The jobs are its links, so it grows without allocating.
 * Its private end, in <weft/fork.h>, needs no fence; this is its shared end. See forks.md. */
#ifndef WEFT_QUEUE_FORKS_H
#define WEFT_QUEUE_FORKS_H

#include "base/lock.h"
#include "base/thread.h"

#include <weft/fork.h>

enum weft_job_state {
    WEFT_JOB_OFFERED,
    WEFT_JOB_STOLEN,
    WEFT_JOB_AWAITED, /* stolen, and its joiner is blocked */
    WEFT_JOB_DONE
};

/* Zero is an empty deque. All is written under the lock. */
struct weft_forks {
    struct weft_lock lock;
    weft_atomic_u32 status; /* see below; read by thieves as a hint, and to decide on sleep */
    size_t shared;
    weft_job *oldest, *newest;
    struct weft_detail_local *owner; /* valid while the status is OPEN or ASKED */
    const struct weft_scope *scope;  /* of the private jobs */
};

/* With neither OPEN nor ASKED the deque is sealed: the trap is set and there is no private job. */
enum {
    WEFT_FORKS_SHARED = 1, /* there is a job to steal */
    WEFT_FORKS_LAZY = 2,   /* instead of that: the one job will most likely be withdrawn at once */
    WEFT_FORKS_OPEN = 4,   /* the owner forks in private */
    WEFT_FORKS_ASKED = 8   /* a thief has set the trap, and the owner may not have seen it */
};

#define WEFT_FORKS_TRAP UINTPTR_MAX

/* Ends the private list. It is above an unset trap, and 0, which marks a shared job, is not. */
#define WEFT_NO_JOB ((uintptr_t)1)

/* Sets the calling thread's private end as a sealed deque needs it. */
static inline void weft_forks_reset_private_end(void) {
    weft_store(&weft_local()->top, WEFT_NO_JOB, RELAXED);
    weft_store(&weft_local()->trap, WEFT_FORKS_TRAP, RELAXED);
}

/* ---- The owner. Each of these first shares all private jobs. ---- */

/* After a fork. The deque then has this `mode`, if it can: 0 for sealed; OPEN, once thieves have
 * enough to go on with; LAZY, if it holds just one job. */
void weft_forks_share(struct weft_forks *forks, uint32_t mode);

/* After a join or an unfork has taken the slow path. True unless the job was stolen. */
bool weft_forks_withdraw(struct weft_forks *forks, weft_job *job, uint32_t mode);

/* Only the owner unseals, so it can trust a yes. Acquires what a thief that sealed it wrote. */
static inline bool weft_forks_is_sealed(struct weft_forks *forks) {
    return !(weft_load(&forks->status, ACQUIRE) & (WEFT_FORKS_OPEN | WEFT_FORKS_ASKED));
}

/* ---- Thieves ---- */

static inline uint32_t weft_forks_status(struct weft_forks *forks) {
    return weft_load(&forks->status, SEQ_CST);
}

/* Takes the oldest job if `accept`, which runs under the lock, agrees. If `thorough`, it takes
 * the private jobs of an owner that has not answered, which costs a heavy fence. */
weft_job *weft_forks_steal(struct weft_forks *forks, bool thorough,
                           bool (*accept)(const weft_job *job, void *arg), void *arg);

#endif
