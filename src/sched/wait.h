/* The one way to wait for work: help, spin briefly, then block and let a stand-in have the CPU. */
#ifndef WEFT_SCHED_WAIT_H
#define WEFT_SCHED_WAIT_H

#include "sched/activity.h"
#include "sched/blocking.h"
#include "sched/bound.h"

/* Unless `thorough`, the callbacks are being polled, and may say no to keep that cheap. */
struct weft_wait {
    weft_pool *pool;          /* whose workers are awaited; may be NULL */
    struct weft_event *event; /* signalled when either callback may have a new answer */
    bool (*is_over)(void *arg, bool thorough);
    bool (*help)(void *arg, bool thorough); /* runs some of the awaited work; may be NULL */
    void *arg;
    weft_job *job; /* if this is a join */
};

/* Whether the caller may be given a `help`. Timed waits never are. */
static inline bool weft_wait_may_help(weft_pool *pool) {
    return weft_own_station(pool) && !weft_thread_stack_is_low();
}

/* Around taking and running tasks. A guest does not count as running, so it takes a hold. */
struct weft_help {
    bool holds, had_place;
};

static inline struct weft_help weft_help_begin(void) {
    struct weft_station *station = weft_self()->station;
    bool holds = weft_station_is_guest(station) && !station->holding;
    if (WEFT_UNLIKELY(holds)) {
        weft_pool_hold(station->pool);
        station->holding = true;
    }
    return (struct weft_help){holds, weft_station_leave_place(station)};
}

static inline void weft_help_end(struct weft_help help) {
    struct weft_station *station = weft_self()->station;
    if (WEFT_UNLIKELY(help.had_place))
        weft_station_take_place(station);
    if (WEFT_UNLIKELY(help.holds)) {
        station->holding = false;
        weft_pool_unhold(station->pool);
    }
}

/* Has a helping worker block for a while, if that makes room for a stand-in. */
void weft_wait_step_aside(weft_pool *pool, weft_duration duration);

/* False if the timeout passed first. */
bool weft_wait(const struct weft_wait *wait, weft_duration timeout);

/* Blocking work must not run CPU work, which would escape max_workers. So it first waits like this,
 * with a `help` that runs no task, if any. False if its pool is paused or short of threads, and it
 * has to help after all. */
bool weft_wait_until_needed(const struct weft_wait *wait);

/* Refuses a negative timeout, and a wait that could never end since the caller is part of it. */
int weft_set_check_wait(struct weft_set *set, weft_duration timeout);

/* The answer of a wait that took `mark` from the set's ledger and has seen the set quiet. */
static inline int weft_set_collect(struct weft_set *set, uint64_t mark) {
    if (WEFT_LIKELY(weft_ledger_is_clean(&set->ledger, mark)))
        return 0;
    weft_pool *pool = set->pool;
    uint32_t pool_stop =
        weft_pool_flags(pool) & WEFT_STOPPED ? weft_load(&pool->restarts, RELAXED) + 1 : 0;
    return weft_ledger_collect(&set->ledger, mark,
                               set->group && (weft_set_flags(set) & WEFT_STOPPED), pool_stop);
}

bool weft_pool_await_quiet(weft_pool *pool, weft_duration timeout);

#endif
