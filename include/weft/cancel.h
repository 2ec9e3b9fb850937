/* Cancellation is cooperative: a running task is told, and decides when to stop. A task that
 * returns 0 has succeeded, however late.
 *
 *     while (more_to_do()) {
 *         int code = weft_check();
 *         if (code != 0)
 *             return code;
 *         ...
 *     }
 */
#ifndef WEFT_CANCEL_H
#define WEFT_CANCEL_H

#include <weft/duration.h>
#include <weft/task.h>

WEFT_BEGIN_DECLS

/* 0, or the code to stop with, and then the last error is the reason. That is WEFT_ECANCELED once
 * the calling task's pool, group or token is canceled, or another body of an enclosing loop has
 * failed, and WEFT_ETIMEDOUT once a deadline has passed. Always 0 outside a task. */
WEFT_API int weft_check(void);

/* Sleeps, keeping its worker. Ends early with the code of weft_check. A negative duration is
 * WEFT_EINVAL. */
WEFT_API int weft_sleep(weft_duration duration);

/* Calls `fn` with the caller's cancellation hidden, as for cleaning up: weft_check is 0 there, and
 * its sleeps, jobs, runs and loops go on. (One on another pool still stops with that pool.) Returns
 * what `fn` does, with its error. Afterwards the cancellation shows again. */
WEFT_API int weft_shielded(weft_fn fn, void *arg);

WEFT_END_DECLS

#endif
