/* Sleeping until a condition holds, at the cost of one load to a signaller when nobody sleeps.
 *
 *     sleeper:    key = prepare; if (!condition) sleep(key)
 *     signaller:  make the condition true; signal
 *
 * The condition is written and read with SEQ_CST, or under a lock, or both sides swap it with
 * release and acquire. Then either the signaller sees the sleeper's mark and changes the word, so
 * that the sleep ends or never begins, or the sleeper sees the condition. A mark left by a thread
 * that did not sleep costs one needless wake. */
#ifndef WEFT_BASE_EVENT_H
#define WEFT_BASE_EVENT_H

#include "os/os.h"

struct weft_event {
    weft_atomic_u32 word; /* odd while marked; each signal of a mark adds one */
};

/* Starts just short of the wrap, so that every run crosses it. */
static inline void weft_event_init(struct weft_event *event) {
    weft_atomic_init(&event->word, UINT32_MAX - 1);
}

static inline uint32_t weft_event_prepare(struct weft_event *event) {
    return weft_fetch_or(&event->word, 1, SEQ_CST) | 1;
}

static inline void weft_event_sleep(struct weft_event *event, uint32_t key, weft_instant deadline) {
    weft_os_park(&event->word, key, deadline);
}

/* The first half of a signal. If true, weft_event_wake must follow, which needs only the event's
 * address, and so can come after the unlock that lets a sleeper free it. */
static inline bool weft_event_advance(struct weft_event *event) {
    uint32_t word = weft_load(&event->word, SEQ_CST);
    return WEFT_UNLIKELY(word & 1) && weft_cas(&event->word, &word, word + 1, RELAXED);
}

static inline void weft_event_wake(struct weft_event *event) {
    weft_os_wake_all(&event->word);
}

static inline void weft_event_signal(struct weft_event *event) {
    if (weft_event_advance(event))
        weft_event_wake(event);
}

#endif
