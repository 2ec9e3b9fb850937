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

#include <weft/detail/api.h>
#include <weft/duration.h>

WEFT_BEGIN_DECLS

/* 0, or WEFT_ECANCELED once the calling task's pool or group is canceled, or another body of an
 * enclosing loop has failed. Always 0 outside a task. */
WEFT_API int weft_check(void);

/* Sleeps, keeping its worker. Ends early with the code of weft_check. A negative duration is
 * WEFT_EINVAL. */
WEFT_API int weft_sleep(weft_duration duration);

WEFT_END_DECLS

#endif
