/* A group is a set of tasks that is awaited, limited, measured and stopped as one, without touching
 * the rest of its pool. A task may make a group and wait for it, on a pool of any size, even
 * holding a lock.
 *
 *     weft_group *group;
 *     int code = weft_group_create(&group, pool, NULL);
 *     for (size_t i = 0; i < count && code == 0; i++)
 *         code = weft_group_submit(group, work, &items[i]);
 *     int result = weft_group_destroy(group);
 *
 * A group may outlive its pool: submits then get WEFT_ECLOSED. In the child of a fork(), calls on
 * an inherited group return WEFT_EFORKED or do nothing. A NULL group is WEFT_EINVAL. */
#ifndef WEFT_GROUP_H
#define WEFT_GROUP_H

#include <weft/blocking.h>
#include <weft/pool.h>

WEFT_BEGIN_DECLS

typedef struct weft_group weft_group;

typedef struct {
    const char *name;  /* the pool's; labels the group's failures */
    weft_done_fn done; /* for its tasks, unless submitted with their own */
    /* No limit. With 1 the group is *serial*: its tasks run one at a time in submission order, each
     * sees the writes of the one before, and their `done` hooks keep that order too, even if they
     * are discarded. A task counts until its hook has returned, also while it waits. Groups with a
     * limit take turns with each other and with the rest of their level, a task at a time. */
    unsigned max_running;
    bool fail_fast;         /* the first failure cancels the group, for good */
    bool measure;           /* keep counts and histograms; see <weft/metrics.h> */
    weft_token *token;      /* cancels the group; its reason is then what waits return */
    weft_priority priority; /* of all its tasks */
    size_t max_queued;      /* unbounded; see <weft/backpressure.h> */
    weft_backpressure backpressure;
    /* Its tasks mostly wait, and do not count against max_workers; see <weft/blocking.h>. A
     * `max_running` of 0 is then WEFT_BLOCKING_LIMIT. */
    bool blocking;
} weft_group_config;

WEFT_API int weft_group_create_sized(weft_group **group, weft_pool *pool,
                                     const weft_group_config *config, size_t size);

/* On failure `*group` is NULL. */
WEFT_MUST_CHECK static inline int weft_group_create(weft_group **group, weft_pool *pool,
                                                    const weft_group_config *config) {
    return weft_group_create_sized(group, pool, config, sizeof *config);
}

/* Finishes all work, including what that work submits and on a paused pool too, and frees the
 * group. Returns as weft_group_wait. Called from one of the group's own tasks it returns 0 at
 * once; the work still runs, the group is freed when all is quiet, and failures are logged. */
WEFT_API int weft_group_destroy(weft_group *group);

/* Gives up the handle without waiting, as a destroy from one of the group's own tasks does. */
WEFT_API void weft_group_release(weft_group *group);

/* ---- Submitting: as the pool's calls. A group's tasks are dispatched in submission order. ---- */

WEFT_API WEFT_MUST_CHECK int weft_group_submit(weft_group *group, weft_fn fn, void *arg);
WEFT_API WEFT_MUST_CHECK int weft_group_submit_copy(weft_group *group, weft_fn fn, const void *arg,
                                                    size_t size);
WEFT_API WEFT_MUST_CHECK int weft_group_submit_batch(weft_group *group, const weft_task *tasks,
                                                     size_t count);
WEFT_API int weft_group_submit_with_sized(weft_group *group, weft_fn fn, void *arg,
                                          const weft_task_config *config, size_t size);

WEFT_MUST_CHECK static inline int weft_group_submit_with(weft_group *group, weft_fn fn, void *arg,
                                                         const weft_task_config *config) {
    return weft_group_submit_with_sized(group, fn, arg, config, sizeof *config);
}

/* ---- Waiting ---- */

/* Waits until none of the group's tasks is queued, delayed or running, and returns as
 * weft_pool_wait does. A task of the same pool runs the group's tasks meanwhile, and no others; if
 * it has to block, its worker gets a stand-in. Any other thread runs nothing. From one of the
 * group's own tasks it is WEFT_EDEADLOCK. */
WEFT_API int weft_group_wait(weft_group *group);

/* The same, but runs nothing, and gives up with WEFT_EPENDING after `timeout`. 0 polls. */
WEFT_API int weft_group_wait_for(weft_group *group, weft_duration timeout);

/* ---- Stopping, for good. If that drops work, every later wait returns the failure that came
 * first, or WEFT_ECANCELED. A serial group's tasks are discarded once the running one ends. ---- */

/* Refuses new tasks with WEFT_ECLOSED. The backlog still runs. */
WEFT_API void weft_group_close(weft_group *group);

/* Closes, discards the queued tasks and awaits the running ones. Collects no failure. From one of
 * the group's own tasks it is WEFT_EDEADLOCK, and does nothing. */
WEFT_API int weft_group_shutdown(weft_group *group);

/* Closes, discards the queued tasks and signals the running ones (weft_check). Does not wait. */
WEFT_API void weft_group_cancel(weft_group *group);

WEFT_END_DECLS

#endif
