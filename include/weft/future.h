/* A future is a result or a failure that is yet to come.
 *
 *     static int load(void *path, void **image) { ... }
 *     static int shrink(void *arg, const weft_input *image, void **thumbnail) { ... }
 *
 *     weft_future_config owned = {.destroy_result = free};
 *     weft_future *image = NULL, *thumbnail = NULL;
 *     void *pixels;
 *     int code = weft_future_submit_with(&image, pool, load, path, &owned);
 *     if (code == 0)
 *         code = weft_future_then_with(&thumbnail, image, pool, shrink, NULL, &owned);
 *     weft_future_release(image);
 *     if (code == 0 && (code = weft_future_get(thumbnail, &pixels)) == 0)
 *         show(pixels);
 *     weft_future_release(thumbnail);
 *
 * There are two rules of ownership.
 * - Each handle is released once, at any time. No other call consumes one: whatever needs a future
 *   keeps it. A future may have any number of waiters and continuations.
 * - A result belongs to its future, and everyone else borrows it, unless they take it.
 *
 * A call that makes a future gives NULL if it fails, and then calls no hook. A future may outlive
 * its pool. In the child of a fork(), calls on an inherited one return WEFT_EFORKED or do nothing.
 * A NULL future is WEFT_EINVAL. */
#ifndef WEFT_FUTURE_H
#define WEFT_FUTURE_H

#include <weft/group.h>

WEFT_BEGIN_DECLS

typedef struct weft_future weft_future;

/* A task with a result, which starts as NULL. If it fails, what it left there is destroyed. */
typedef int (*weft_future_fn)(void *arg, void **result);

/* Called once, outside any lock, for each result that is not NULL and was not taken. It runs on the
 * thread that last needed the result: usually the one that releases the future. */
typedef void (*weft_destroy_fn)(void *result);

typedef struct {
    weft_destroy_fn destroy_result; /* none: the result is a plain value */
    weft_group *group;              /* none; else the pool argument is NULL, or the group's */
    bool run_on_failure;            /* a continuation runs even if its antecedent has failed */
    /* Its `done` hook, or else the group's or the pool's, has returned before the future is ready.
     * Its token cancels the future as weft_future_cancel does, with the token's reason. */
    weft_task_config task; /* stays last, so that both structs can grow */
} weft_future_config;

/* ---- Submitting. Fails as weft_submit does. The task's failure is its future's to report, and not
 * its pool's; a group reports it as well. ---- */

WEFT_API WEFT_MUST_CHECK int weft_future_submit(weft_future **future, weft_pool *pool,
                                                weft_future_fn fn, void *arg);
WEFT_API int weft_future_submit_with_sized(weft_future **future, weft_pool *pool, weft_future_fn fn,
                                           void *arg, const weft_future_config *config, size_t size,
                                           size_t task_size);

WEFT_MUST_CHECK static inline int weft_future_submit_with(weft_future **future, weft_pool *pool,
                                                          weft_future_fn fn, void *arg,
                                                          const weft_future_config *config) {
    return weft_future_submit_with_sized(future, pool, fn, arg, config, sizeof *config,
                                         sizeof config->task);
}

/* Gives up the handle, which may be NULL. Neither waits nor cancels. A failure that no wait,
 * continuation or group has seen is logged when its future goes, unless it is a cancellation that
 * was asked for. Leaves weft_last_error() alone. */
WEFT_API void weft_future_release(weft_future *future);

/* ---- Waiting ---- */

/* Waits until the future is ready. Returns 0 or its failure, which weft_last_error() then has as
 * the same object, each time that it is asked. A task that was discarded gives WEFT_ECANCELED.
 *
 * A task runs meanwhile what the future needs from its own pool, and nothing else: the future's
 * task, its antecedents, and what is ahead of those in serial groups. If it has to block, its
 * worker gets a stand-in. Any other thread runs nothing. If the future needs the caller to end
 * first, this is WEFT_EDEADLOCK. A task's wait for a continuation, an `all` or an `any` can be
 * WEFT_ENOMEM.
 *
 * If the pool can get no thread and all its others are blocked, a task also runs the retries
 * and delayed tasks that fill the `max_running` of a group that the future is queued in. */
WEFT_API int weft_future_wait(weft_future *future);

/* The same, but runs nothing, and gives up with WEFT_EPENDING after `timeout`. 0 polls. */
WEFT_API int weft_future_wait_for(weft_future *future, weft_duration timeout);

/* Waits, and lends the result until this handle is released or the result is taken. On failure
 * `*result` is NULL. */
WEFT_API WEFT_MUST_CHECK int weft_future_get(weft_future *future, void **result);

/* The same, but a result that has a destructor becomes the caller's to free. Gets, takes and
 * continuations that come later then fail with WEFT_EINVAL, as this does while a continuation is
 * reading the result. */
WEFT_API WEFT_MUST_CHECK int weft_future_take(weft_future *future, void **result);

/* Whether a wait would return at once. This does not count as seeing a failure. */
WEFT_API bool weft_future_is_ready(weft_future *future);

/* Does not wait. A running task is signalled (weft_check), and still succeeds if it returns 0. One
 * that is queued in a group is discarded when its turn comes. Any other future that is not ready
 * fails with WEFT_ECANCELED: at once, or on the timer thread if it is waiting out a delay or a
 * back-off. Its antecedents go on, since others may need them. */
WEFT_API void weft_future_cancel(weft_future *future);

/* ---- Continuations ---- */

/* How the antecedent ended. All of it is borrowed until the continuation returns. */
typedef struct {
    void *value;             /* NULL if it failed */
    const weft_error *error; /* NULL, unless it failed and `run_on_failure` is set */
    size_t index;            /* see weft_future_index */
} weft_input;

/* It may give `input->value` itself as its result. If that has a destructor, the two futures then
 * share it, and it is destroyed once. */
typedef int (*weft_then_fn)(void *arg, const weft_input *input, void **result);

/* Submits `fn` as a task once `antecedent` is ready, and gives its future. A NULL pool is the
 * antecedent's, if it has one. Its delay and timeout count from that submit, and only from then on
 * do waits on its pool or group include it. It overdraws a full queue; if it is refused, as by a
 * closed pool or a group that has been destroyed and has no task running, that is its failure.
 *
 * A failure of the antecedent skips it, and becomes its own as the same object. The `done` hook of
 * one that is skipped, refused or canceled before its submit is still called: by the thread that
 * finds that out, and so not in a serial group's turn. It must not wait there for a future, which
 * that same thread may be about to complete. */
WEFT_API WEFT_MUST_CHECK int weft_future_then(weft_future **future, weft_future *antecedent,
                                              weft_then_fn fn, void *arg);
WEFT_API int weft_future_then_with_sized(weft_future **future, weft_future *antecedent,
                                         weft_pool *pool, weft_then_fn fn, void *arg,
                                         const weft_future_config *config, size_t size,
                                         size_t task_size);

WEFT_MUST_CHECK static inline int weft_future_then_with(weft_future **future,
                                                        weft_future *antecedent, weft_pool *pool,
                                                        weft_then_fn fn, void *arg,
                                                        const weft_future_config *config) {
    return weft_future_then_with_sized(future, antecedent, pool, fn, arg, config, sizeof *config,
                                       sizeof config->task);
}

/* ---- Combining. The array is copied. The pool is that of the first input that has one. ---- */

/* Ready when every input is, even if one has failed, so that none is still using the caller's
 * memory. Its result is NULL: get the inputs' own. It fails with the first failure, or the first
 * that is not WEFT_ECANCELED if there is one; weft_failure_at has that and the others, with their
 * indexes. With no inputs it is ready at once. */
WEFT_API WEFT_MUST_CHECK int weft_future_all(weft_future **future, weft_future *const *inputs,
                                             size_t count);

/* Shares the result of the first input to succeed; the rest go on. If all fail, it fails as `all`
 * does. A wait for it runs nothing until only one input is left, unless the pool can get no thread
 * and all its others are blocked. No inputs is WEFT_EINVAL. */
WEFT_API WEFT_MUST_CHECK int weft_future_any(weft_future **future, weft_future *const *inputs,
                                             size_t count);

/* The input behind a ready `any`, or behind the failure of an `all`. Otherwise WEFT_NO_INDEX. */
WEFT_API size_t weft_future_index(weft_future *future);

/* ---- Promises: futures that any thread completes ---- */

typedef struct weft_promise weft_promise;

/* Gives two handles, which are given up apart. `destroy_result` may be NULL. */
WEFT_API WEFT_MUST_CHECK int weft_promise_create(weft_promise **promise, weft_future **future,
                                                 weft_destroy_fn destroy_result);

/* The first of these two calls completes the future. A later one is WEFT_ECLOSED, or WEFT_ECANCELED
 * if the future was canceled, and then the result is destroyed. */
WEFT_API int weft_promise_resolve(weft_promise *promise, void *result);

/* Fails the future as a task does by returning `code`, which must not be 0:
 *
 *     weft_promise_fail(promise, weft_fail(2, "no route to %s", host)); */
WEFT_API int weft_promise_fail(weft_promise *promise, int code);

/* If the future is not complete, it fails with a WEFT_ECANCELED that says it was abandoned. */
WEFT_API void weft_promise_destroy(weft_promise *promise);

WEFT_END_DECLS

#endif
