/* A runner reads an item, works on it, and then sinks whatever has become next in order. The cursor
 * is twice the number of items read, plus 1 while the source is in use. See fanout.md. */
#include "flow/runner.h"

#include <weft/stream.h>

enum { TINY_ITEM = WEFT_TUNED(400, 2000) }; /* nanoseconds */
enum { WINDOW_PER_RUNNER = 4, SPINS_FOR_ITEM = WEFT_TUNED(64, 1) };
enum { READING = 1, ONE_ITEM = 2 };

struct slot {
    void *item;
    bool has_failed;
    weft_atomic_u32 marks; /* one once it is worked on, and one once it is next to sink */
};

struct stream { /* NOLINT(clang-analyzer-optin.performance.Padding) */
    struct weft_fanout fanout;
    weft_source_fn source;
    weft_stage_fn work, sink;
    void *arg;
    weft_stream_config config;
    struct slot *ring;
    size_t ring_size; /* a power of two, no less than the window */
    bool input_has_ended;
    WEFT_OWN_LINE weft_atomic_u64 released;
};

static struct stream *stream_of(struct weft_fanout *fanout) {
    return WEFT_CONTAINER(fanout, struct stream, fanout);
}

static struct slot *slot_of(const struct stream *stream, uint64_t index) {
    return &stream->ring[index & (stream->ring_size - 1)];
}

/* ---- Reading. The stores that can make this true are SEQ_CST; see event.h. ---- */

static bool can_read_at(struct stream *stream, uint64_t cursor) {
    uint64_t in_flight = cursor / ONE_ITEM - weft_load(&stream->released, SEQ_CST);
    return !(cursor & READING) && in_flight < stream->config.window;
}

static bool can_read(struct weft_fanout *fanout) {
    return can_read_at(stream_of(fanout), weft_load(&fanout->cursor, SEQ_CST));
}

static bool take_source(struct stream *stream, uint64_t *cursor) {
    struct weft_fanout *fanout = &stream->fanout;
    for (int spins = 0; spins <= SPINS_FOR_ITEM; spins++, weft_os_relax()) {
        *cursor = weft_load(&fanout->cursor, RELAXED);
        if (can_read_at(stream, *cursor) &&
            weft_cas(&fanout->cursor, cursor, *cursor + READING, ACQUIRE))
            return spins == 0 || weft_fanout_passes(fanout, WEFT_FANOUT_CLOSED);
    }
    return false;
}

/* False if there is no item. After its last call the source stays in use, for good. */
static bool read_item(struct stream *stream, uint64_t *index) {
    struct weft_fanout *fanout = &stream->fanout;
    uint64_t cursor;
    if (!take_source(stream, &cursor))
        return false;
    *index = cursor / ONE_ITEM;
    void *item = NULL;
    int code = stream->source(&item, stream->arg);
    if (WEFT_LIKELY(code == 0)) {
        slot_of(stream, *index)->item = item;
        weft_store(&fanout->cursor, cursor + ONE_ITEM, SEQ_CST);
        weft_fanout_call(fanout);
    } else if (code == WEFT_EEMPTY) {
        stream->input_has_ended = true;
        weft_fanout_close(fanout, WEFT_FANOUT_CLOSED);
    } else {
        weft_fanout_fail(fanout, (size_t)*index, code, true, NULL);
    }
    weft_fanout_forget_error();
    return code == 0;
}

/* ---- Working and sinking ---- */

/* False if the stream has stopped, or the stage has failed. */
static inline bool run_stage(struct stream *stream, weft_stage_fn stage, uint64_t index,
                             bool failure_is_fatal) {
    if (!weft_fanout_passes(&stream->fanout, WEFT_FANOUT_HALTED))
        return false;
    int code = stage(slot_of(stream, index)->item, stream->arg);
    if (WEFT_UNLIKELY(code != 0))
        weft_fanout_fail(&stream->fanout, (size_t)index, code, failure_is_fatal, NULL);
    weft_fanout_forget_error();
    return code == 0;
}

static void release_item(struct stream *stream, uint64_t index) {
    if (!stream->config.release)
        return;
    stream->config.release(slot_of(stream, index)->item, stream->arg);
    weft_fanout_forget_error();
}

/* Whoever is, sinks the item. */
static bool is_second_to_mark(struct stream *stream, uint64_t index) {
    struct slot *slot = slot_of(stream, index);
    return weft_fetch_add(&slot->marks, 1, ACQ_REL) > 0;
}

static void sink_from(struct stream *stream, uint64_t index) {
    do {
        struct slot *slot = slot_of(stream, index);
        bool goes_on = slot->has_failed ? weft_fanout_passes(&stream->fanout, WEFT_FANOUT_HALTED)
                                        : run_stage(stream, stream->sink, index, true);
        if (!goes_on)
            return;
        release_item(stream, index);
        weft_store(&slot->marks, 0, RELAXED);
        weft_store(&stream->released, ++index, SEQ_CST);
        weft_fanout_call(&stream->fanout);
    } while (is_second_to_mark(stream, index));
}

static WEFT_ALWAYS_INLINE bool run_item(void *arg) {
    struct stream *stream = arg;
    uint64_t index;
    if (!read_item(stream, &index))
        return false;
    slot_of(stream, index)->has_failed =
        !run_stage(stream, stream->work, index, !stream->config.keep_going);
    if (is_second_to_mark(stream, index))
        sink_from(stream, index);
    return true;
}

static bool work_on_items(struct weft_fanout *fanout) {
    return weft_fanout_work(fanout, run_item, stream_of(fanout));
}

/* ---- The call ---- */

static int make_ring(struct stream *stream, unsigned max_running) {
    size_t *window = &stream->config.window;
    if (*window > WEFT_MAX_WINDOW)
        return weft_fail(WEFT_EINVAL, "window (%zu) is above WEFT_MAX_WINDOW (%zu)", *window,
                         WEFT_MAX_WINDOW);
    if (*window == 0)
        *window = (size_t)WINDOW_PER_RUNNER * max_running;
    for (stream->ring_size = 1; stream->ring_size < *window;)
        stream->ring_size *= 2;
    stream->ring = weft_os_alloc_lines(stream->ring_size * sizeof *stream->ring);
    if (!stream->ring)
        return weft_fail_stock(WEFT_ENOMEM);
    weft_atomic_init(&stream->ring[0].marks, 1);
    return 0;
}

static int finish(struct stream *stream) {
    struct weft_fanout *fanout = &stream->fanout;
    weft_group_await_quiet(fanout->group, WEFT_FOREVER, false);
    uint64_t released = weft_load(&stream->released, RELAXED);
    uint64_t read = weft_load(&fanout->cursor, RELAXED) / ONE_ITEM;
    struct weft_verdict saved = weft_last_error_take();
    for (uint64_t index = released; index < read; index++)
        release_item(stream, index);
    weft_last_error_restore(saved);
    return weft_verdict_return(
        weft_fanout_end(fanout, stream->input_has_ended && released == read));
}

int weft_stream_sized(weft_pool *pool, weft_source_fn source, weft_stage_fn work,
                      weft_stage_fn sink, void *arg, const weft_stream_config *given,
                      size_t given_size) {
    if (!source || !work || !sink)
        return weft_fail_null(!source ? "source" : (work ? "sink" : "work"));
    struct stream stream = {.source = source, .work = work, .sink = sink, .arg = arg};
    const weft_stream_config *config = &stream.config;
    weft_copy_struct(&stream.config, sizeof stream.config, given, given_size);
    struct weft_fanout_plan plan = {.label = config->label,
                                    .max_running = config->max_running,
                                    .blocking = config->blocking,
                                    .token = config->token,
                                    .timeout = config->timeout,
                                    .work = work_on_items,
                                    .has_item = can_read,
                                    .tiny_move = TINY_ITEM / ONE_ITEM};
    int code = weft_fanout_check(&pool, &plan);
    if (code == 0)
        code = make_ring(&stream, plan.max_running);
    if (code != 0)
        return code;
    plan.max_running = (unsigned)WEFT_MIN(plan.max_running, config->window);
    code = weft_fanout_begin(&stream.fanout, pool, &plan);
    if (code == 0)
        code = finish(&stream);
    weft_os_free_lines(stream.ring, stream.ring_size * sizeof *stream.ring);
    return code;
}
