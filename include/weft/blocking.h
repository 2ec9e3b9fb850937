/* There are two modes of work. CPU work is bounded by the pool's max_workers. *Blocking* work
 * mostly waits, for a disk, a socket or a child process, and does not count against them:
 *
 * - The tasks of a group with `blocking`, and the items of such a map or stream, start however
 *   busy the workers are, up to its `max_running`. Their threads come and go as needed. They are
 *   the pool's, so max_threads and the worker hooks cover them, and they leave max_workers of
 *   max_threads to CPU work.
 * - Any task can declare a section of itself to be blocking.
 *
 * Blocking work that waits for a group, a future or a map leaves that to the workers, unless the
 * pool is paused or can get no more threads. So that is how it hands over CPU work. Runs, loops and
 * jobs start on the calling thread, as they do anywhere. */
#ifndef WEFT_BLOCKING_H
#define WEFT_BLOCKING_H

#include <weft/task.h>

WEFT_BEGIN_DECLS

/* The default `max_running` of blocking work. */
#define WEFT_BLOCKING_LIMIT 64

/* Calls `fn` on this thread while a stand-in has its worker's place, and returns what `fn` does,
 * with its error. The task then goes on at once, so max_workers can be passed briefly. Sections
 * nest. Outside a task it is a plain call. `fn` must not join a job that was forked before it. */
WEFT_API int weft_blocking(weft_fn fn, void *arg);

WEFT_END_DECLS

#endif
