/* The slow paths of <weft/fork.h>. */
#include "flow/fork.h"

#include "sched/jobs.h"
#include "sched/task.h"

/* A debug build never opens the deque, so that every fork and join comes here to be checked. */
#define USUAL_MODE (WEFT_CHECKS_FORKS ? 0 : WEFT_FORKS_OPEN)

static void note_joined(weft_job *job) {
    if (WEFT_CHECKS_FORKS) {
        weft_self()->unjoined--;
        job->depth = UINT32_MAX;
    }
}

static void share(struct weft_thread *self, uint32_t mode) {
    if (WEFT_CHECKS_FORKS)
        ((weft_job *)weft_load(&weft_local()->top, RELAXED))->depth = ++self->unjoined;
    weft_station_share(self->station, mode);
}

void weft_detail_share(void) {
    if (weft_self()->station)
        share(weft_self(), USUAL_MODE);
}

void weft_fork_shared(weft_job *job, weft_fn fn, void *arg, bool lazy) {
    weft_detail_push(job, fn, arg);
    share(weft_self(), lazy ? WEFT_FORKS_LAZY : 0);
}

bool weft_detail_unshare(weft_job *job) {
    struct weft_station *station = weft_self()->station;
    if (!station)
        return true;
    if (WEFT_CHECKS_FORKS && job->depth != weft_self()->unjoined)
        weft_os_abort("weft: a job was joined twice, or before a newer one");

    bool was_shared = weft_load(&weft_local()->top, RELAXED) == 0;
    /* A stolen job needs no lock, unless the deque has to be sealed. */
    if (was_shared && weft_forks_is_sealed(&station->forks) &&
        weft_load(&job->state, RELAXED) != WEFT_JOB_OFFERED) {
        weft_forks_reset_private_end();
        return false;
    }
    bool withdrawn = weft_forks_withdraw(&station->forks, job, USUAL_MODE);
    if (!was_shared)
        weft_station_announce(station);
    if (withdrawn)
        note_joined(job);
    return withdrawn;
}

int weft_detail_conclude(int code) {
    return weft_last_error_set(weft_last_error_claim_all(code));
}

/* Gives the job's error, and leaves the caller's last error alone. */
static struct weft_verdict finish_job(weft_job *job, bool withdrawn) {
    if (!withdrawn) {
        weft_station_await_job(weft_self()->station, job);
        note_joined(job);
        return (struct weft_verdict){job->error, job->of.report};
    }
    struct weft_verdict saved = weft_last_error_take();
    struct weft_verdict verdict = weft_last_error_claim_all(job->fn(job->arg));
    weft_last_error_restore(saved);
    return verdict;
}

int weft_detail_join(weft_job *job, bool withdrawn) {
    struct weft_verdict verdict = finish_job(job, withdrawn);
    return weft_verdict_return(verdict);
}

int weft_detail_join_after(weft_job *job, int code) {
    code = weft_detail_conclude(code);
    struct weft_verdict second = finish_job(job, weft_unfork(job));
    if (second.error) {
        const struct weft_scope *scope = weft_self()->scope;
        const char *label = scope ? weft_scope_label(scope) : "weft_both";
        weft_failure_uncollected(scope ? scope->pool : NULL,
                                 (weft_failure){second.error, label, WEFT_NO_INDEX});
        weft_verdict_release(second);
    }
    return code;
}

int weft_detail_missing_fn(void *arg) {
    (void)arg;
    return weft_fail_null("weft_fork: fn");
}
