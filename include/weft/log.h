/* Weft prints nothing. What it has to say goes to a logger, if you set one. */
#ifndef WEFT_LOG_H
#define WEFT_LOG_H

#include <weft/detail/api.h>

WEFT_BEGIN_DECLS

typedef enum {
    WEFT_LOG_DEBUG,   /* a worker started or left */
    WEFT_LOG_INFO,    /* a pool was resized */
    WEFT_LOG_WARNING, /* a pool is short of threads: its cap was reached, or the OS refused */
    WEFT_LOG_ERROR    /* a failure that no wait collected */
} weft_log_level;

/* Called on any thread, on several at once, outside Weft's locks. It may submit tasks, but must
 * not wait for any. `message` lasts until it returns, and is cut at 1,023 bytes. */
typedef void (*weft_log_fn)(weft_log_level level, const char *message, void *arg);

/* Sends messages of `level` and above to `logger`; NULL is silence. A call to the old logger
 * that has begun on another thread may still be running when this returns. */
WEFT_API void weft_set_logger(weft_log_fn logger, weft_log_level level, void *arg);

WEFT_END_DECLS

#endif
