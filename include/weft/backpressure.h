/* What a pool or a group does when tasks come faster than it may take them.
 *
 *     weft_pool_config config = {
 *         .max_queued = 1000,
 *         .backpressure = {.when_full = WEFT_FULL_BLOCK, .timeout = WEFT_MS(50)}};
 *
 * Its capacity is its free workers plus its free places in the queue. So with 4 workers and a
 * `max_queued` of 10 it holds 14 tasks, and a place is free again once a task's `done` hook has
 * returned. A task that is blocked in a wait holds none of its pool's, and a paused pool has no
 * free workers. A group's workers are its `max_running`, or else its pool's max_workers. A group's
 * task must find room in the group and then in the pool, each under its own policy.
 *
 * A batch is taken whole or not at all. One that is larger than the capacity, or than the burst,
 * is refused at once where it would otherwise block or discard. Continuations, timers and retries
 * have no submitter to hold back, so they overdraw. Runs, jobs and loops are never held back. */
#ifndef WEFT_BACKPRESSURE_H
#define WEFT_BACKPRESSURE_H

#include <weft/detail/api.h>
#include <weft/duration.h>

WEFT_BEGIN_DECLS

/* As a `max_queued`: accept only what can start at once. */
#define WEFT_NO_QUEUE SIZE_MAX

typedef enum {
    /* The submit returns WEFT_EFULL. */
    WEFT_FULL_REFUSE,
    /* The submit waits for room. It fails with WEFT_ETIMEDOUT after `timeout`, with WEFT_ECLOSED if
     * that happens meanwhile, or with the calling task's cancellation. A caller that might be
     * waiting for itself overdraws instead: any task of the pool, which still waits for the rate,
     * and the timer thread. */
    WEFT_FULL_BLOCK,
    /* The oldest queued task of the lowest level is discarded, though never one of a higher level
     * than the new task's. Its outcome is WEFT_ECANCELED, which the next wait on its pool or group
     * reports too. A pool does not look behind a group's `max_running` that is reached. If there is
     * none to discard, or too few for a batch, or the rate is what is exceeded, it refuses. In a
     * serial group the hook waits for the running task, and so does the task's memory. */
    WEFT_FULL_DISCARD_OLDEST,
    /* The submit runs the task itself, ahead of the queue, and returns 0. In all else it is an
     * accepted task. One that has to wait its turn, in a group with a `max_running` or after a
     * `delay`, blocks instead. So does one whose caller is low on stack, or is the timer thread. */
    WEFT_FULL_RUN_ON_CALLER,
    /* The task is accepted anyway. */
    WEFT_FULL_OVERDRAW
} weft_full_policy;

/* What `on_full` is told. */
typedef struct {
    size_t count;      /* tasks in this submit */
    uint64_t queued;   /* tasks waiting now */
    unsigned priority; /* the new tasks' level */
    bool over_rate;    /* there is room, but the rate limit is reached */
} weft_full_event;

/* Hooks run outside any lock. A submit that races with a destroy may call one after that has
 * returned, so `arg` must outlast such submits. This struct never grows. */
typedef struct {
    weft_full_policy when_full; /* WEFT_FULL_REFUSE */
    weft_duration timeout;      /* none; for a submit that blocks */
    /* Chooses the policy for one submit, on its thread, in place of `when_full`. */
    weft_full_policy (*on_full)(const weft_full_event *event, void *arg);

    /* `on_high` is called when `high_watermark` tasks are queued, and then `on_low` when no more
     * than `low_watermark` are. The calls alternate and never overlap. Each runs on a thread that
     * is submitting, starting or discarding a task, so it must not wait for the pool or group. */
    size_t high_watermark; /* none */
    size_t low_watermark;  /* 0; below the high one */
    void (*on_high)(void *arg);
    void (*on_low)(void *arg);
    void *arg; /* for all three hooks */

    /* A submit above the rate meets the same policy as one that finds no room. */
    double rate;  /* none; tasks a second, at most 1e9 */
    size_t burst; /* 1; tasks that may come at once after a lull */
} weft_backpressure;

WEFT_END_DECLS

#endif
