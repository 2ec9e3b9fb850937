/* Fork and join, for divide and conquer. A fork allocates nothing and costs about as much as a
 * function call, so there is rarely a need for a serial cut-off.
 *
 *     static int sum_tree(void *arg) {
 *         struct node *node = arg;
 *         if (node->left == NULL)
 *             return 0;
 *         int code = weft_both(sum_tree, node->left, sum_tree, node->right);
 *         node->sum = node->left->sum + node->right->sum;
 *         return code;
 *     }
 *     ...
 *     int code = weft_run(pool, sum_tree, root);
 *
 * Jobs share their task's cancellation, name and context, and are never discarded or counted.
 * Outside a task they run one after the other, so start with weft_run. */
#ifndef WEFT_FORK_H
#define WEFT_FORK_H

#include <weft/detail/job.h>
#include <weft/pool.h>

WEFT_BEGIN_DECLS

/* Lives on the forker's stack from the fork to the join. Its fields are private. */
typedef struct weft_detail_job weft_job;

/* Runs `fn` as a task of `pool`, on the calling thread and at once, however busy the pool is, and
 * returns its result. Called from outside the pool, its jobs and loops use at most max_workers
 * threads at a time, the caller included. It inherits the calling task's cancellation, and does not
 * start if that has come. */
WEFT_API int weft_run(weft_pool *pool, weft_fn fn, void *arg);

/* Offers fn(arg) to other workers. The function that forks a job must join or unfork it, once,
 * newest first; a debug build of the library aborts on a task that does not. A NULL `fn` makes
 * the join WEFT_EINVAL. */
static inline void weft_fork(weft_job *job, weft_fn fn, void *arg) {
    weft_detail_push(job, fn ? fn : weft_detail_missing_fn, arg);
    weft_detail_light_fence();
    if (WEFT_UNLIKELY(weft_detail_load(&WEFT_LOCAL(weft_detail_this_thread)->trap, RELAXED)))
        weft_detail_share();
}

/* True: nobody took the job and it is withdrawn, so the caller does the work by a direct call,
 * which is the fastest way. False: it must still be joined. */
static inline bool weft_unfork(weft_job *job) {
    struct weft_detail_local *local = WEFT_LOCAL(weft_detail_this_thread);
    uintptr_t below = weft_detail_load(&job->below, RELAXED);
    weft_detail_store(&local->top, below, RELEASE); /* for a forced steal's load */
    weft_detail_light_fence();
    return WEFT_LIKELY(below > weft_detail_load(&local->trap, RELAXED)) || weft_detail_unshare(job);
}

/* Runs the job, or waits for the thread that took it, and returns its result. While it waits it
 * runs only what that job has forked. */
static inline int weft_join(weft_job *job) {
    bool withdrawn = weft_unfork(job);
    if (WEFT_UNLIKELY(!withdrawn || WEFT_LOCAL(weft_detail_this_thread)->error))
        return weft_detail_join(job, withdrawn);
    int code = job->fn(job->arg);
    return WEFT_UNLIKELY(code || WEFT_LOCAL(weft_detail_this_thread)->error)
               ? weft_detail_conclude(code)
               : 0;
}

/* Runs f(f_arg) and g(g_arg), in parallel if a worker is free. Both always run to their end. If
 * both fail, f's error is the one returned, and g's is logged. */
static inline int weft_both(weft_fn f, void *f_arg, weft_fn g, void *g_arg) {
    if (WEFT_UNLIKELY(!f || !g))
        return weft_fail(WEFT_EINVAL, "weft_both: %s is NULL", f ? "g" : "f");
    weft_job job;
    weft_fork(&job, g, g_arg);
    int code = f(f_arg);
    return WEFT_UNLIKELY(code) ? weft_detail_join_after(&job, code) : weft_join(&job);
}

WEFT_END_DECLS

#endif
