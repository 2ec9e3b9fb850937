/* A timer submits a task after a delay, once or periodically.
 *
 *     weft_timer_config config = {.delay = WEFT_MS(100), .period = WEFT_MS(100)};
 *     weft_timer *timer;
 *     if (weft_timer_create(&timer, pool, flush, journal, &config) != 0) ...
 *     weft_timer_destroy(timer);
 *
 * Its ticks are at `delay + n * period` from its creation, so it does not drift. Each *firing* is
 * an ordinary task, which overdraws a full queue. Firings never overlap, and each sees the writes
 * of the one before: ticks that pass while one is queued or running are skipped. A firing's failure
 * goes to its group's or pool's wait, and the timer goes on. If a firing is refused for want of
 * memory, a thread or a worker that serves its level, it is submitted again a little later.
 *
 * Waits and destroys on the pool or group include a firing that has been submitted, but no tick
 * that is yet to come. If either closes, the timer stops for good with WEFT_ECLOSED: at its next
 * tick, or when it is next asked. A timer may outlive both. In the child of a fork(), calls on an
 * inherited timer return WEFT_EFORKED or do nothing. A NULL timer is WEFT_EINVAL, except to
 * destroy.
 *
 * A task that is only to start late needs no timer: see `delay` in weft_task_config. */
#ifndef WEFT_TIMER_H
#define WEFT_TIMER_H

#include <weft/group.h>

WEFT_BEGIN_DECLS

typedef struct weft_timer weft_timer;

typedef struct {
    weft_duration delay;  /* 0: the first tick is at once */
    weft_duration period; /* 0: there is only one tick */
    weft_group *group;    /* none; else the pool argument is NULL, or the group's */
    /* For each firing, but for these:
     * - `done` is called once, when the timer has stopped and no firing is running: the one place
     * to free `arg`. `ran` says whether any firing started. The error is why it stopped, or the
     *   outcome of its only firing. The group's or the pool's hook is never called.
     * - `copy_size` makes one copy, which all firings share.
     * - `token` cancels the timer.
     * - `delay` must be 0. */
    weft_task_config task; /* stays last, so that both structs can grow */
} weft_timer_config;

WEFT_API int weft_timer_create_sized(weft_timer **timer, weft_pool *pool, weft_fn fn, void *arg,
                                     const weft_timer_config *config, size_t size,
                                     size_t task_size);

/* Fails as a submit does; then `*timer` is NULL and no hook is called. `*timer` is set before the
 * first firing. */
WEFT_MUST_CHECK static inline int weft_timer_create(weft_timer **timer, weft_pool *pool, weft_fn fn,
                                                    void *arg, const weft_timer_config *config) {
    return weft_timer_create_sized(timer, pool, fn, arg, config, sizeof *config,
                                   sizeof config->task);
}

/* Stops it for good: no firing starts after this, and a running one is signalled (weft_check). Does
 * not wait. That is no failure for the pool's or the group's wait. */
WEFT_API void weft_timer_cancel(weft_timer *timer);

/* Cancels it, waits for a running firing and the `done` hook, and frees it. Called from either of
 * those, it does not wait. Returns as weft_timer_check, but 0 if what stopped it was a cancel. */
WEFT_API int weft_timer_destroy(weft_timer *timer);

/* 0 while it goes on, or if its only firing has succeeded. Otherwise that firing's failure, or why
 * it stopped: WEFT_ECANCELED, its token's reason or WEFT_ECLOSED. */
WEFT_API int weft_timer_check(weft_timer *timer);

typedef struct {
    uint64_t fired;  /* firings that have started */
    uint64_t failed; /* of those, the ones that failed */
    uint64_t missed; /* ticks that were skipped, or whose firing the pool or group discarded */
    bool stopped;    /* no more will start */
} weft_timer_stats;

WEFT_API int weft_timer_get_stats_sized(weft_timer *timer, weft_timer_stats *stats, size_t size);

static inline int weft_timer_get_stats(weft_timer *timer, weft_timer_stats *stats) {
    return weft_timer_get_stats_sized(timer, stats, sizeof *stats);
}

WEFT_END_DECLS

#endif
