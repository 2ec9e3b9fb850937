/* A map over input of unknown length, in bounded memory. weft_stream equals
 *
 *     while ((code = source(&item, arg)) == 0)
 *         if ((code = work(item, arg)) != 0 || (code = sink(item, arg)) != 0)
 *             return code;
 *     return code == WEFT_EEMPTY ? 0 : code;
 *
 * with `work` on several items at once. It fails, stops and shares its pool as <weft/map.h> says,
 * and items are indexed from 0 as they are read.
 *
 * All three stages run on the pool's threads, which block signals, so a write to a closed pipe is
 * EPIPE. Calls of `source` come one at a time, and each sees the writes of the one before; so do
 * those of `sink`, in input order. The two may overlap, so a source that waits for input holds back
 * no result. One that waits for long keeps a worker, unless it uses weft_blocking or the stream is
 * `blocking`; and it holds up a stop, unless it watches weft_current_token. */
#ifndef WEFT_STREAM_H
#define WEFT_STREAM_H

#include <weft/blocking.h>
#include <weft/pool.h>

WEFT_BEGIN_DECLS

/* Sets `*item`, to any value, and returns 0; or returns WEFT_EEMPTY at the end of the input; or
 * fails. It is not called again after either. */
typedef int (*weft_source_fn)(void **item, void *arg);

typedef int (*weft_stage_fn)(void *item, void *arg);

#define WEFT_MAX_WINDOW ((size_t)1 << 24)

typedef struct {
    /* As for a map. */
    const char *label;
    unsigned max_running; /* threads, in all three stages together */
    bool blocking;
    /* An item whose `work` fails skips the sink, and stops nothing. A failure of the source or the
     * sink still stops the stream. */
    bool keep_going;
    weft_token *token;
    weft_duration timeout;

    /* 4 x max_running; at most WEFT_MAX_WINDOW. Item i + window is not read until item i has been
     * released, so a ring of this many buffers is enough. */
    size_t window;
    /* Called once for each item that the source gave, in order and one at a time: after its sink,
     * or instead of it. The one place to free an item. After a stop it runs on the calling thread.
     */
    void (*release)(void *item, void *arg);
} weft_stream_config;

WEFT_API int weft_stream_sized(weft_pool *pool, weft_source_fn source, weft_stage_fn work,
                               weft_stage_fn sink, void *arg, const weft_stream_config *config,
                               size_t size);

/* Returns as weft_map does. After a stop the sink has seen some first part of the items, with no
 * gap but those of `keep_going`. */
static inline int weft_stream(weft_pool *pool, weft_source_fn source, weft_stage_fn work,
                              weft_stage_fn sink, void *arg, const weft_stream_config *config) {
    return weft_stream_sized(pool, source, work, sink, arg, config, sizeof *config);
}

WEFT_END_DECLS

#endif
