/* The way in for a task that meets a bound, or is timed, or has options. */
#ifndef WEFT_SCHED_ADMISSION_H
#define WEFT_SCHED_ADMISSION_H

#include "sched/submit.h"

/* With none of these, and unless the sampler picks it, a plain task goes straight to its queue. */
enum { WEFT_GUARDS = WEFT_BOUNDED | WEFT_MEASURED | WEFT_DATED | WEFT_HAS_GAPS };

static inline struct weft_sampler *weft_own_sampler(const struct weft_level *level) {
    struct weft_thread *self = weft_self();
    return &self->samplers[level->index % (sizeof self->samplers / sizeof *self->samplers)];
}

/* If true, the task has been counted by the sampler, and weft_enqueue is all that it needs. */
static inline bool weft_goes_straight_in(struct weft_set *set, const struct weft_level *level) {
    return WEFT_LIKELY(!((weft_pool_flags(set->pool) | weft_set_flags(set)) & WEFT_GUARDS) &&
                       weft_sampler_skips(weft_own_sampler(level)));
}

/* Fails as a submit does, and then the task's record is still the caller's. */
int weft_submit_fully(struct weft_submission *submission);

/* ---- forms.c ---- */

/* By work that has been accepted, for a part of itself. Neither a bound nor a close holds it back.
 */
int weft_submit_sequel(struct weft_set *set, weft_fn fn, void *arg, const weft_task_config *config);

/* ---- backpressure.c ---- */

struct weft_pass;

/* Applies the policy of a bound that did not admit it. Fails as a submit does. */
int weft_bound_apply_policy(struct weft_bound *bound, struct weft_submission *submission,
                            bool is_over_rate, struct weft_pass *pass);

/* Runs its tasks here and now. Fails as a submit does. */
int weft_run_on_caller(const struct weft_submission *submission);

#endif
