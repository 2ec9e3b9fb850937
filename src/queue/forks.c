#include "queue/forks.h"

/* The owner forks in private only while this many jobs are shared. Two, so that a lone fork is
 * never private, and a thief that takes one leaves the owner time to answer. */
enum { ENOUGH_SHARED = 2 };

static void set_status(struct weft_forks *forks, uint32_t mode) {
    /* News must come before the notifier's look for sleepers; pairs with weft_forks_status. */
    bool shared = forks->shared > 0 && mode != WEFT_FORKS_LAZY;
    uint32_t status = mode | (shared ? WEFT_FORKS_SHARED : 0);
    if (status & ~weft_load(&forks->status, RELAXED))
        weft_store(&forks->status, status, SEQ_CST);
    else
        weft_store(&forks->status, status, RELEASE); /* for weft_forks_is_sealed */
}

static uint32_t mode_of(struct weft_forks *forks) {
    return weft_load(&forks->status, RELAXED) & (WEFT_FORKS_OPEN | WEFT_FORKS_ASKED);
}

/* Moves the private jobs from `top` down to the new end of the shared list. */
static void share_from(struct weft_forks *forks, uintptr_t top) {
    weft_job *older = forks->newest;
    weft_job *newer = NULL;
    while (top > WEFT_NO_JOB) {
        weft_job *job = (weft_job *)top;
        top = weft_load(&job->below, RELAXED);
        if (top == 0)
            break; /* a forced steal has shared it already */
        weft_store(&job->state, WEFT_JOB_OFFERED, RELAXED);
        weft_store(&job->below, 0, RELAXED);
        job->of.scope = forks->scope;
        job->newer = newer;
        *(newer ? &newer->older : &forks->newest) = job;
        newer = job;
        forks->shared++;
    }
    if (newer) {
        newer->older = older;
        *(older ? &older->newer : &forks->oldest) = newer;
    }
}

static void unlink_job(struct weft_forks *forks, weft_job *job) {
    *(job->older ? &job->older->newer : &forks->oldest) = job->newer;
    *(job->newer ? &job->newer->older : &forks->newest) = job->older;
    forks->shared--;
}

static void begin_owner_turn(struct weft_forks *forks) {
    struct weft_detail_local *local = weft_local();
    weft_lock(&forks->lock);
    forks->owner = local;
    forks->scope = weft_self()->scope;
    share_from(forks, weft_load(&local->top, RELAXED));
    weft_store(&local->top, WEFT_NO_JOB, RELAXED);
}

static void end_owner_turn(struct weft_forks *forks, uint32_t mode) {
    if (mode == WEFT_FORKS_OPEN ? forks->shared < ENOUGH_SHARED || !weft_os_has_heavy_fence()
                                : forks->shared != 1)
        mode = 0;
    weft_store(&weft_local()->trap, mode == WEFT_FORKS_OPEN ? 0 : WEFT_FORKS_TRAP, RELAXED);
    set_status(forks, mode);
    weft_unlock(&forks->lock);
}

void weft_forks_share(struct weft_forks *forks, uint32_t mode) {
    begin_owner_turn(forks);
    end_owner_turn(forks, mode);
}

bool weft_forks_withdraw(struct weft_forks *forks, weft_job *job, uint32_t mode) {
    begin_owner_turn(forks);
    bool withdrawn = weft_load(&job->below, RELAXED) != 0;
    if (!withdrawn && weft_load(&job->state, RELAXED) == WEFT_JOB_OFFERED) {
        unlink_job(forks, job);
        withdrawn = true;
    }
    end_owner_turn(forks, mode);
    return withdrawn;
}

/* After the fence, each fork or join of the owner's either shows in `top`, or will see the trap
 * and stop at the lock. If the fence is refused, the owner is left to share or run its jobs. */
static void force(struct weft_forks *forks) {
    bool fenced = weft_os_heavy_fence();
    if (fenced)
        share_from(forks, weft_load(&forks->owner->top, ACQUIRE));
    set_status(forks, fenced ? 0 : WEFT_FORKS_OPEN);
}

weft_job *weft_forks_steal(struct weft_forks *forks, bool thorough,
                           bool (*accept)(const weft_job *job, void *arg), void *arg) {
    weft_lock(&forks->lock);
    if (thorough && !forks->oldest && mode_of(forks) == WEFT_FORKS_ASKED)
        force(forks);
    weft_job *job = forks->oldest;
    if (job && accept(job, arg)) {
        unlink_job(forks, job);
        weft_store(&job->state, WEFT_JOB_STOLEN, RELAXED);
        uint32_t mode = mode_of(forks);
        if (mode == WEFT_FORKS_OPEN && forks->shared < ENOUGH_SHARED) {
            weft_store(&forks->owner->trap, WEFT_FORKS_TRAP, RELAXED);
            mode = WEFT_FORKS_ASKED;
        }
        set_status(forks, mode);
    } else {
        job = NULL;
    }
    weft_unlock(&forks->lock);
    return job;
}
