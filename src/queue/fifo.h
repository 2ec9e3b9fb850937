/* An unbounded queue that is first in, first out across producers. Producers are lock-free, and a
 * suspended one holds up nobody. Consumers take turns under a lock. See fifo.md. */
#ifndef WEFT_QUEUE_FIFO_H
#define WEFT_QUEUE_FIFO_H

#include "base/arguments.h"
#include "base/lock.h"
#include "queue/hazard.h"

/* A slot's tag is one of these two, or any other value that its producer chose. */
enum { WEFT_SLOT_EMPTY, WEFT_SLOT_VOID };

struct weft_slot {
    weft_atomic_u64 tag;
    weft_fn fn;
    void *arg;
};

/* Its slots follow it in memory. */
struct weft_segment {
    struct weft_retired retired;
    weft_atomic_u64 reserved; /* by producers; runs on past the capacity */
    char apart[WEFT_CACHE_LINE - sizeof(uint64_t)];
    uint64_t base; /* the position of its first slot */
    uint32_t capacity;
    bool embedded; /* in the queue's own memory */
    weft_atomic_pointer next;
};

#define WEFT_FIRST_SLOTS WEFT_TUNED(6, 2)

struct weft_fifo {
    /* Written by consumers, under the lock. */
    struct weft_lock lock;
    weft_atomic_u64 head; /* the position of the first slot not consumed */
    weft_atomic_pointer head_segment;
    struct weft_graveyard graveyard;

    /* A small first segment spares a short-lived queue any allocation. It also keeps the
     * consumers' line apart from the tail. */
    struct weft_segment first;
    struct weft_slot first_slots[WEFT_FIRST_SLOTS];

    weft_atomic_pointer tail_segment;
};

void weft_fifo_init(struct weft_fifo *fifo);
void weft_fifo_destroy(struct weft_fifo *fifo);

static inline struct weft_slot *weft_segment_slots(struct weft_segment *segment) {
    return (struct weft_slot *)(void *)((char *)segment + sizeof *segment);
}

/* ---- Producers: reserve a slot, fill it, publish it. A slot may be abandoned instead. ---- */

bool weft_fifo_grow(struct weft_fifo *fifo, struct weft_segment *full);

/* NULL if out of memory. The hazard must stay in place until the slot is published. */
static inline struct weft_slot *weft_fifo_reserve(struct weft_fifo *fifo, weft_hazard *hazard,
                                                  uint64_t *position) {
    for (;;) {
        struct weft_segment *segment = weft_hazard_protect(hazard, &fifo->tail_segment);
        uint64_t index = weft_fetch_add(&segment->reserved, 1, SEQ_CST);
        if (WEFT_LIKELY(index < segment->capacity)) {
            *position = segment->base + index;
            return &weft_segment_slots(segment)[index];
        }
        if (!weft_fifo_grow(fifo, segment))
            return NULL;
    }
}

/* False if a consumer gave up on the slot first: reserve another. */
static inline bool weft_fifo_publish(struct weft_slot *slot, uint64_t tag) {
    uint64_t empty = WEFT_SLOT_EMPTY;
    return weft_cas(&slot->tag, &empty, tag, SEQ_CST); /* pairs with the consumers' tag loads */
}

/* ---- Anyone ---- */

/* The position that the next reservation will get. Acquires every earlier reservation. */
static inline uint64_t weft_fifo_end(struct weft_fifo *fifo, weft_hazard *hazard) {
    struct weft_segment *segment = weft_hazard_protect(hazard, &fifo->tail_segment);
    uint64_t reserved = weft_load(&segment->reserved, SEQ_CST);
    return segment->base + WEFT_MIN(reserved, segment->capacity);
}

static inline uint64_t weft_fifo_head(struct weft_fifo *fifo) {
    return weft_load(&fifo->head, ACQUIRE);
}

/* A hint that the front slot is published, for polling: it leaves the producers' counter alone.
 * It misses whatever is behind a slot that is reserved and not yet published. */
static inline bool weft_fifo_looks_ready(struct weft_fifo *fifo, weft_hazard *hazard) {
    struct weft_segment *segment = weft_hazard_protect(hazard, &fifo->head_segment);
    uint64_t index = weft_load(&fifo->head, RELAXED) - segment->base;
    if (index >= segment->capacity)
        return weft_load(&segment->next, RELAXED) != NULL;
    return weft_load(&weft_segment_slots(segment)[index].tag, RELAXED) != WEFT_SLOT_EMPTY;
}

/* Whether anything is published and not consumed. Exact, and ordered as a SEQ_CST load is. It may
 * take the consumers' lock. */
bool weft_fifo_has_items(struct weft_fifo *fifo, weft_hazard *hazard);

/* Frees the consumed segments that were still in use when they were retired. */
void weft_fifo_trim(struct weft_fifo *fifo);

/* ---- Consumers, holding fifo->lock ---- */

struct weft_slot *weft_fifo_seek(struct weft_fifo *fifo, bool thorough, uint64_t *tag);

/* The first published slot and its tag, or NULL. Unless `thorough`, it stops at a slot that is
 * reserved and not yet published; if so, it voids such slots to reach a published one. */
static inline struct weft_slot *weft_fifo_front(struct weft_fifo *fifo, bool thorough,
                                                uint64_t *tag) {
    struct weft_segment *segment = weft_load(&fifo->head_segment, RELAXED);
    uint64_t index = weft_load(&fifo->head, RELAXED) - segment->base;
    if (WEFT_LIKELY(index < segment->capacity)) {
        struct weft_slot *slot = &weft_segment_slots(segment)[index];
        *tag = weft_load(&slot->tag, SEQ_CST);
        if (*tag > WEFT_SLOT_VOID)
            return slot;
        if (*tag == WEFT_SLOT_EMPTY && !thorough)
            return NULL;
    }
    return weft_fifo_seek(fifo, thorough, tag);
}

/* Consumes the front slot. The release lets a thread that sees the queue empty see, too, that the
 * consumer had marked itself busy. */
static inline void weft_fifo_pop(struct weft_fifo *fifo) {
    weft_store(&fifo->head, weft_load(&fifo->head, RELAXED) + 1, RELEASE);
}

#endif
