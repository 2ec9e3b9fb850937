/* Priorities. A pool has several levels, each with its own queue. Workers take from the highest
 * that has work, and each level is first in, first out. A running task is never interrupted.
 *
 *     weft_submit_at(pool, WEFT_REALTIME, answer, request);
 *     weft_submit_at(pool, WEFT_BACKGROUND, compact, table);
 *
 * There is one exception. If a pool has several workers, and one of them has emptied a level 64
 * times in close succession, with tasks of under 150 ns, it lets more gather there for 8 us, or for
 * four tasks of a lower level if that is longer.
 *
 * A group or a task's config can name a level too. Runs, jobs and loop bodies have their task's, or
 * that of the waiter that runs it; tasks and groups that it makes do not inherit it. */
#ifndef WEFT_PRIORITY_H
#define WEFT_PRIORITY_H

#include <weft/pool.h>

WEFT_BEGIN_DECLS

/* The levels of a pool whose config names none: "realtime", "batch" and "background". */
enum { WEFT_REALTIME = 1, WEFT_BATCH, WEFT_BACKGROUND };

#define WEFT_MAX_PRIORITIES 32

/* As weft_submit and weft_submit_batch. A level that the pool lacks, or that no worker serves, is
 * WEFT_EINVAL. */
WEFT_API WEFT_MUST_CHECK int weft_submit_at(weft_pool *pool, weft_priority priority, weft_fn fn,
                                            void *arg);
WEFT_API WEFT_MUST_CHECK int weft_submit_batch_at(weft_pool *pool, weft_priority priority,
                                                  const weft_task *tasks, size_t count);

/* The level with this name, or WEFT_EINVAL. */
WEFT_API WEFT_MUST_CHECK int weft_pool_find_priority(weft_pool *pool, const char *name,
                                                     weft_priority *priority);

/* A level's name, which lasts as long as the pool; NULL if there is no such level. */
WEFT_API const char *weft_pool_priority_name(weft_pool *pool, weft_priority priority);

/* The calling task's level in its pool; 0 outside a task. */
WEFT_API weft_priority weft_task_priority(void);

/* ---- Keeping workers for certain levels ---- */

/* A set of levels: WEFT_SERVES(WEFT_REALTIME) | WEFT_SERVES(WEFT_BATCH). */
typedef uint32_t weft_priorities;
#define WEFT_SERVES(priority) ((weft_priorities)1 << ((priority)-1))
#define WEFT_SERVES_ALL UINT32_MAX

/* From its next task on, the worker takes only tasks and jobs of these levels, and what its own
 * tasks wait for, or during a pause any task does. `worker` is below max_workers, and is the number
 * that the worker hooks get. A thread with a higher number, such as a stand-in, acts for that
 * number modulo max_workers. An empty set, or one with a level that the pool lacks, is WEFT_EINVAL.
 *
 * Submits to a level that no worker serves are refused. Tasks that it already has are left to all
 * the workers, and so is everything while the pool cannot start a thread that it needs. */
WEFT_API int weft_pool_assign_worker(weft_pool *pool, unsigned worker, weft_priorities levels);

WEFT_END_DECLS

#endif
