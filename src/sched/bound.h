/* The books of a pool or group that has a `max_queued`, watermarks or a rate. A task is *admitted*,
 * then *dequeued* as it starts or is discarded, then *released* once its hook has returned. */
#ifndef WEFT_SCHED_BOUND_H
#define WEFT_SCHED_BOUND_H

#include "sched/pool.h"

struct weft_bound { /* NOLINT(clang-analyzer-optin.performance.Padding) */
    WEFT_OWN_LINE struct weft_set *set;
    int64_t max_queued;
    weft_backpressure policy;
    weft_duration interval; /* between tasks at the rate; 0 if there is none */

    /* Written by submitters. */
    WEFT_OWN_LINE weft_atomic_u64 admitted;
    weft_atomic_u64 peak_queued;
    WEFT_ATOMIC(weft_instant) paid_until; /* when the rate will have made up for those so far */

    /* Written by takers. A stolen job borrows from `released`, and a wait lends to it. */
    WEFT_OWN_LINE weft_atomic_u64 dequeued, released;

    WEFT_OWN_LINE struct weft_event room; /* there may be more */
    weft_atomic_u32 watermark;
};

/* Fails as a public call does. */
int weft_backpressure_check(const weft_backpressure *policy);

/* Gives the set a bound, if these call for one. False if out of memory. */
bool weft_bound_create(struct weft_set *set, size_t max_queued, const weft_backpressure *policy);

static inline void weft_bound_destroy(struct weft_bound *bound) {
    if (bound)
        weft_os_free_lines(bound, sizeof *bound);
}

/* ---- Admitting ---- */

enum weft_admission { WEFT_ADMITTED, WEFT_NO_ROOM, WEFT_OVER_RATE };

/* What a bound has made of a submission. */
struct weft_pass {
    struct weft_bound *bound; /* if it has admitted it */
    uint64_t queued;          /* with it; counts towards the peak if no other bound refuses it */
    bool was_charged;         /* against the rate */
    bool runs_on_caller;
};

/* Admits `count` tasks if it may. Over the rate, it sets `*due` to when it could; a caller that has
 * waited for that passes it in again, so that waking late does not lower the rate. Otherwise it
 * starts as WEFT_FOREVER. */
enum weft_admission weft_bound_admit(struct weft_bound *bound, size_t count, bool needs_room,
                                     weft_instant *due, struct weft_pass *pass);

/* Admits them regardless. */
struct weft_pass weft_bound_overdraw(struct weft_bound *bound, size_t count);

/* Undoes either. */
void weft_bound_refund(struct weft_bound *bound, size_t count, bool was_charged);

/* Whether so many could be admitted at once if the pool were idle, and whether the rate allows it.
 */
bool weft_bound_could_hold(struct weft_bound *bound, size_t count);
bool weft_bound_could_burst(const struct weft_bound *bound, size_t count);

/* How many it holds beyond its capacity. */
uint64_t weft_bound_overdraft(struct weft_bound *bound);
uint64_t weft_bound_queued(struct weft_bound *bound);

/* After a change to how many are queued, under no lock: calls the hooks that are due. */
void weft_bound_check_watermarks(struct weft_bound *bound);

/* ---- A task's way through the bounds of its group and its pool, either of which may be NULL ----
 */

void weft_bound_dequeue(struct weft_bound *bound);
void weft_bound_release(struct weft_bound *bound);

static inline void weft_bounds_apply(struct weft_set *set, void (*step)(struct weft_bound *bound)) {
    if (WEFT_UNLIKELY(set->group && set->bound))
        step(set->bound);
    if (WEFT_UNLIKELY(set->pool->set.bound))
        step(set->pool->set.bound);
}

/* For a task that is to be tried again. The second is for one that ran without being admitted. */
void weft_bound_requeue(struct weft_bound *bound);
void weft_bound_admit_late(struct weft_bound *bound);

static inline void weft_bounds_begin_run(struct weft_set *set) {
    weft_bounds_apply(set, weft_bound_dequeue);
    weft_self()->station->has_place = set->pool->set.bound;
}

static inline void weft_bounds_end_run(struct weft_set *set) {
    weft_self()->station->has_place = false;
    weft_bounds_apply(set, weft_bound_release);
}

/* ---- A worker's place in its pool's bound, which it has while it runs a task or a job ---- */

static inline void weft_station_take_place(struct weft_station *station) {
    struct weft_bound *bound = station->pool->set.bound;
    if (WEFT_LIKELY(!bound))
        return;
    weft_fetch_sub(&bound->released, 1, RELAXED);
    station->has_place = true;
}

/* True if it had one. */
static inline bool weft_station_leave_place(struct weft_station *station) {
    if (WEFT_LIKELY(!station->has_place))
        return false;
    station->has_place = false;
    weft_bound_release(station->pool->set.bound);
    return true;
}

#endif
