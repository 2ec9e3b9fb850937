/* Fail-fast fan-out. weft_map equals
 *
 *     for (size_t i = 0; i < count; i++)
 *         if ((code = fn(i, arg)) != 0)
 *             return code;
 *
 * with several items running at once. They start in index order, and each puts its result where its
 * index says. Use it where items are slow, block or fail, and weft_for for arithmetic.
 *
 * The first failure closes a gate, so that no more items start, and then cancels those that are
 * running (weft_check). The `token`, the `timeout`, the pool's cancel and the calling task's own
 * cancellation do the same. When the call returns, for any reason, no item is running.
 *
 * Items have the calling task's context, priority and floating-point mode. They run on the pool's
 * threads, never on an outside caller, in a few tasks that give way to other work between items
 * (within 16, after a run of very quick ones). So a pause holds them up and a shutdown drops the
 * rest, but a close lets them finish. A pool that is closed or full treats the map as it would one
 * submit, except that WEFT_FULL_RUN_ON_CALLER blocks. WEFT_FULL_DISCARD_OLDEST can also drop the
 * rest of a map while it is giving way. */
#ifndef WEFT_MAP_H
#define WEFT_MAP_H

#include <weft/blocking.h>
#include <weft/pool.h>

WEFT_BEGIN_DECLS

typedef int (*weft_item_fn)(size_t index, void *arg);

typedef struct {
    const char *label;    /* the calling task's name, else the pool's; labels the failures */
    unsigned max_running; /* the pool's max_workers, or WEFT_BLOCKING_LIMIT if `blocking` */
    bool blocking;        /* its items mostly wait; see <weft/blocking.h> */
    bool keep_going;      /* a failure stops nothing, though a cancellation still does */
    weft_token *token;
    weft_duration timeout; /* none; for the whole map */
    /* Called on the calling thread as items succeed, with `done` = 1, 2, 3 and so on, and the map's
     * `arg`. Items do not wait for it, and it is late if that thread has to run items itself. */
    void (*progress)(size_t done, size_t total, void *arg);
    /* Room for `count` outcomes, by index: NULL if the item succeeded, its error if it failed, and
     * WEFT_ECANCELED's if it never started. All are set whatever the call returns. Release each. */
    const weft_error **errors;
} weft_map_config;

WEFT_API int weft_map_sized(weft_pool *pool, size_t count, weft_item_fn fn, void *arg,
                            const weft_map_config *config, size_t size);

/* Returns 0 if every item succeeded, however late. Else it returns the first failure: the item's
 * own error object, and never a cancellation that it caused. weft_failure_at has its index and
 * label, and the later failures; past WEFT_MAX_FAILURES they are logged, unless `errors` has them.
 * An item that returns a bare code gets a message that names its index and the label. If no item
 * failed, the result is the reason for the stop: WEFT_ECANCELED or WEFT_ETIMEDOUT. */
static inline int weft_map(weft_pool *pool, size_t count, weft_item_fn fn, void *arg,
                           const weft_map_config *config) {
    return weft_map_sized(pool, count, fn, arg, config, sizeof *config);
}

WEFT_END_DECLS

#endif
