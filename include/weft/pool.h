/* A pool runs tasks on workers that start on demand and leave when idle.
 *
 *     weft_pool *pool;
 *     if (weft_pool_create(&pool, NULL) != 0) ...
 *     if (weft_submit(pool, work, arg) != 0) ...
 *     int code = weft_pool_destroy(pool);
 *
 * In the child of a fork(), calls on an inherited pool return WEFT_EFORKED or do nothing. */
#ifndef WEFT_POOL_H
#define WEFT_POOL_H

#include <weft/backpressure.h>
#include <weft/task.h>

WEFT_BEGIN_DECLS

typedef struct weft_pool weft_pool;

/* The most that `max_threads`, and so any count of workers, can be. */
#define WEFT_MAX_THREADS 16000

/* Runs on the worker, outside any task. `worker` is a small number that no other live worker of
 * the pool has. It must not wait for the pool, or destroy it. */
typedef void (*weft_worker_fn)(unsigned worker, void *arg);

typedef struct {
    const char *name;           /* "weft"; names its threads and labels its failures */
    unsigned min_workers;       /* 0; these start at once and never leave */
    unsigned max_workers;       /* the CPUs this process may use, or min_workers if greater */
    weft_duration idle_timeout; /* 500 ms, after which a worker above the minimum leaves */
    weft_done_fn done;          /* for tasks in no group, unless submitted with their own */
    /* 4,096, or twice max_workers if greater, up to WEFT_MAX_THREADS. A worker that blocks in a
     * wait gets a stand-in, so a pool can pass max_workers; it never passes this. */
    unsigned max_threads;
    size_t stack_size;           /* 8 MiB; at least 64 KiB */
    weft_worker_fn worker_start; /* before a worker's first task */
    weft_worker_fn worker_stop;  /* after its last */
    void *worker_arg;            /* for both hooks */

    /* See <weft/backpressure.h>. */
    size_t max_queued; /* unbounded; WEFT_NO_QUEUE: only what can start at once */
    weft_backpressure backpressure;

    /* See <weft/priority.h>. */
    const char *const *priorities;  /* realtime, batch, background; else names, the highest first */
    unsigned priority_count;        /* how many names; at most WEFT_MAX_PRIORITIES */
    weft_priority default_priority; /* the middle one, or the higher of the middle two */
    /* Never. A level goes ahead of the next above it while its oldest task has waited this much
     * longer than that one's, give or take an eighth; of the next but one at twice this; and so on.
     */
    weft_duration aging;

    /* See <weft/metrics.h>. */
    bool measure;                 /* time every task, and not a sample */
    weft_duration overload_after; /* 100 ms */
} weft_pool_config;

WEFT_API int weft_pool_create_sized(weft_pool **pool, const weft_pool_config *config, size_t size);

/* On failure `*pool` is NULL. */
WEFT_MUST_CHECK static inline int weft_pool_create(weft_pool **pool,
                                                   const weft_pool_config *config) {
    return weft_pool_create_sized(pool, config, sizeof *config);
}

/* Finishes all work, including what that work submits and on a paused pool too, joins the
 * workers and frees the pool. Returns as weft_pool_wait. Called from one of the pool's own tasks
 * it returns 0 at once; the work still runs, and the pool is freed when all is quiet. */
WEFT_API int weft_pool_destroy(weft_pool *pool);

/* Gets the default pool, which is made at first use. The environment variable WEFT_WORKERS
 * overrides its max_workers; any value but a count from 1 to WEFT_MAX_THREADS, or nothing, is
 * WEFT_EINVAL. Nothing needs to destroy it. If you do, the next use makes a new one. */
WEFT_API WEFT_MUST_CHECK int weft_pool_default(weft_pool **pool);

/* ---- Submitting. Tasks of one priority are dispatched first in, first out. A submit that fails
 * never runs its task: WEFT_EINVAL, WEFT_ENOMEM, WEFT_ECLOSED, what its backpressure gives, or
 * WEFT_ESYSTEM if a thread that it needs cannot start. ---- */

WEFT_API WEFT_MUST_CHECK int weft_submit(weft_pool *pool, weft_fn fn, void *arg);

/* `fn` gets a copy of the `size` bytes at `arg`, aligned as malloc's memory is. The copy lasts
 * until the task and its `done` hook have returned. `size` is from 1 to WEFT_MAX_COPY. */
WEFT_API WEFT_MUST_CHECK int weft_submit_copy(weft_pool *pool, weft_fn fn, const void *arg,
                                              size_t size);

/* Accepts all `count` tasks, in order, or none. The array is copied. */
WEFT_API WEFT_MUST_CHECK int weft_submit_batch(weft_pool *pool, const weft_task *tasks,
                                               size_t count);

WEFT_API int weft_submit_with_sized(weft_pool *pool, weft_fn fn, void *arg,
                                    const weft_task_config *config, size_t size);

WEFT_MUST_CHECK static inline int weft_submit_with(weft_pool *pool, weft_fn fn, void *arg,
                                                   const weft_task_config *config) {
    return weft_submit_with_sized(pool, fn, arg, config, sizeof *config);
}

/* ---- Waiting ---- */

/* Waits until nothing is queued, delayed or running, in groups, runs and loops too. Returns the
 * first failure that no wait has collected, and collects it with the later ones (weft_failure_at).
 * Waits that overlap get the same answer, and the next starts clean. A failure in a group is that
 * group's to report. Once shutdown or cancel has dropped work, every wait until a restart returns
 * that failure or WEFT_ECANCELED. From one of the pool's own tasks it is WEFT_EDEADLOCK. */
WEFT_API int weft_pool_wait(weft_pool *pool);

/* The same, but gives up with WEFT_EPENDING after `timeout`. 0 polls. */
WEFT_API int weft_pool_wait_for(weft_pool *pool, weft_duration timeout);

/* ---- Stopping. Each covers the pool's groups too. Shutdown and cancel end a pause. A group that
 * is at its `max_running` has its queue discarded when one of its running tasks ends. ---- */

/* Refuses new tasks with WEFT_ECLOSED, and runs and loops from outside. The backlog still runs. */
WEFT_API void weft_pool_close(weft_pool *pool);

/* Closes, discards the queued tasks and awaits the running ones. Collects no failure. From one of
 * the pool's own tasks it is WEFT_EDEADLOCK, and does nothing. */
WEFT_API int weft_pool_shutdown(weft_pool *pool);

/* Closes, discards the queued tasks and signals the running ones (weft_check). Does not wait. */
WEFT_API void weft_pool_cancel(weft_pool *pool);

/* Accepts tasks again. After a shutdown or a cancel it first awaits the running tasks, so from
 * one of those it is WEFT_EDEADLOCK. Failures not yet collected stay for the next wait. */
WEFT_API int weft_pool_restart(weft_pool *pool);

/* Workers start no more tasks until the resume; submits are still accepted. Running tasks go on,
 * with their jobs, their loops, the groups that they wait for, and the futures that they run
 * themselves as they wait. Pauses do not nest. */
WEFT_API void weft_pool_pause(weft_pool *pool);
WEFT_API void weft_pool_resume(weft_pool *pool);

/* ---- Resizing. Extra workers leave as they finish their tasks. If the OS refuses a thread for
 * the new minimum, the pool is smaller until there is work for one. ---- */

/* A `max_workers` of 0 is the default, as in the config. Above max_threads is WEFT_EINVAL. */
WEFT_API int weft_pool_resize(weft_pool *pool, unsigned min_workers, unsigned max_workers);

/* Move max_workers by `count`. The minimum follows if it was equal, or would be above. Removing
 * the last worker is WEFT_EINVAL. */
WEFT_API int weft_pool_add_workers(weft_pool *pool, unsigned count);
WEFT_API int weft_pool_remove_workers(weft_pool *pool, unsigned count);

/* ---- Looking inside ---- */

/* Worker threads alive now, those of stand-ins and blocking work included. */
WEFT_API unsigned weft_pool_workers(weft_pool *pool);

/* Counts cover groups, but not runs, jobs or loops. They are exact, though not all read at the
 * same instant while tasks are moving. */
typedef struct {
    const char *name; /* lasts as long as the pool */
    unsigned min_workers, max_workers;
    unsigned workers;         /* alive now */
    unsigned idle_workers;    /* of those, the ones with nothing to do */
    unsigned blocked_workers; /* and the ones in a wait or in blocking work */
    bool paused, closed;
    uint64_t queued;      /* accepted, and waiting to start or to be tried again */
    uint64_t running;     /* started, and not yet finished */
    uint64_t finished;    /* ran to their end */
    uint64_t failed;      /* of those, the ones that failed */
    uint64_t discarded;   /* never ran */
    uint64_t uncollected; /* failures that went to the logger, as no wait could report them */
} weft_pool_stats;

WEFT_API int weft_pool_get_stats_sized(weft_pool *pool, weft_pool_stats *stats, size_t size);

static inline int weft_pool_get_stats(weft_pool *pool, weft_pool_stats *stats) {
    return weft_pool_get_stats_sized(pool, stats, sizeof *stats);
}

WEFT_END_DECLS

#endif
