/* An unbounded queue that is first in, first out across producers. Producers are lock-free, and a
 * suspended one holds up nobody. Consumers take turns under a lock. See fifo.md. */
#ifndef WEFT_QUEUE_FIFO_H
#define WEFT_QUEUE_FIFO_H

#include "base/arguments.h"
#include "base/lock.h"
#include "queue/hazard.h"

/* A slot's tag is one of these, or any greater value that its producer chose. */
enum {
    WEFT_SLOT_EMPTY,
    WEFT_SLOT_OVERTAKEN, /* still empty, but a later slot is being published */
    WEFT_SLOT_VOID       /* to be skipped */
};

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

/* The memory is zero. */
void weft_fifo_init(struct weft_fifo *fifo);
void weft_fifo_destroy(struct weft_fifo *fifo);

static inline struct weft_slot *weft_segment_slots(struct weft_segment *segment) {
    return (struct weft_slot *)(void *)((char *)segment + sizeof *segment);
}

/* A slot a little further on, to be fetched early; or the same one, near the segment's end. */
static inline struct weft_slot *weft_slot_ahead(struct weft_segment *segment, uint64_t index,
                                                uint64_t distance) {
    return &weft_segment_slots(
        segment)[index + distance < segment->capacity ? index + distance : index];
}

/* The first segment lasts as long as the queue, so a short-lived queue never sets a hazard. */
static inline struct weft_segment *weft_fifo_protect(struct weft_fifo *fifo, weft_hazard *hazard,
                                                     const weft_atomic_pointer *end) {
    return weft_hazard_protect(hazard, end, &fifo->first);
}

/* ---- Producers: reserve a slot, fill it, publish it. A slot may be abandoned instead. ---- */

struct weft_reservation {
    struct weft_segment *segment;
    uint64_t index;
};

bool weft_fifo_grow(struct weft_fifo *fifo, struct weft_segment *full);
void weft_fifo_overtake(struct weft_reservation reservation);

/* NULL if out of memory. The hazard must stay in place until the slot is published. */
static inline struct weft_slot *weft_fifo_reserve(struct weft_fifo *fifo, weft_hazard *hazard,
                                                  struct weft_reservation *reservation) {
    for (;;) {
        struct weft_segment *segment = weft_fifo_protect(fifo, hazard, &fifo->tail_segment);
        uint64_t index = weft_fetch_add(&segment->reserved, 1, SEQ_CST);
        if (WEFT_LIKELY(index < segment->capacity)) {
            /* A consumer's hardware reads ahead, so those lines must be won back before a swap. */
            weft_os_prefetch_to_write(weft_slot_ahead(segment, index, 8));
            *reservation = (struct weft_reservation){segment, index};
            return &weft_segment_slots(segment)[index];
        }
        if (!weft_fifo_grow(fifo, segment))
            return NULL;
    }
}

static inline uint64_t weft_reserved_position(struct weft_reservation reservation) {
    return reservation.segment->base + reservation.index;
}

/* False if a consumer gave up on the slot first: reserve another. */
static inline bool weft_fifo_publish(struct weft_reservation reservation, uint64_t tag) {
    struct weft_slot *slot = &weft_segment_slots(reservation.segment)[reservation.index];
    if (reservation.index > 0 && WEFT_UNLIKELY(weft_load(&slot[-1].tag, SEQ_CST) < WEFT_SLOT_VOID))
        weft_fifo_overtake(reservation);
    uint64_t seen = WEFT_SLOT_EMPTY;
    while (!weft_cas(&slot->tag, &seen, tag, SEQ_CST)) /* pairs with the consumers' tag loads */
        if (seen == WEFT_SLOT_VOID)
            return false;
    return true;
}

/* ---- Anyone ---- */

/* The position that the next reservation will get. Acquires every earlier reservation. */
static inline uint64_t weft_fifo_end(struct weft_fifo *fifo, weft_hazard *hazard) {
    struct weft_segment *segment = weft_fifo_protect(fifo, hazard, &fifo->tail_segment);
    uint64_t reserved = weft_load(&segment->reserved, SEQ_CST);
    return segment->base + WEFT_MIN(reserved, segment->capacity);
}

static inline uint64_t weft_fifo_head(struct weft_fifo *fifo) {
    return weft_load(&fifo->head, ACQUIRE);
}

/* False only if nothing was published and not consumed, as a SEQ_CST load would see it. It takes no
 * lock and leaves the producers' counter alone, so it can be polled. */
static inline bool weft_fifo_looks_ready(struct weft_fifo *fifo, weft_hazard *hazard) {
    struct weft_segment *segment = weft_fifo_protect(fifo, hazard, &fifo->head_segment);
    uint64_t index = weft_fifo_head(fifo) - segment->base;
    return (index < segment->capacity &&
            weft_load(&weft_segment_slots(segment)[index].tag, SEQ_CST) != WEFT_SLOT_EMPTY) ||
           weft_load(&segment->next, SEQ_CST);
}

/* The same, but a yes is certain too. It may take the consumers' lock. */
bool weft_fifo_has_items(struct weft_fifo *fifo, weft_hazard *hazard);

/* Frees consumed segments that were still in use when they were retired. */
void weft_fifo_trim(struct weft_fifo *fifo);

/* ---- Consumers, holding fifo->lock ---- */

/* Whether an empty queue holds more memory than a little use needs. */
static inline bool weft_fifo_is_stout(struct weft_fifo *fifo) {
    enum { MODEST_SLOTS = WEFT_TUNED(4 * WEFT_FIRST_SLOTS, WEFT_FIRST_SLOTS) };
    struct weft_segment *segment = weft_load(&fifo->head_segment, RELAXED);
    return segment->capacity > MODEST_SLOTS || fifo->graveyard.count > 0;
}

/* Gives that back, unless the queue is in use. False if some of it is still pinned by a hazard, or
 * there is no memory for a smaller segment. Positions may jump. */
bool weft_fifo_slim(struct weft_fifo *fifo);

struct weft_slot *weft_fifo_seek(struct weft_fifo *fifo, uint64_t *tag);

/* The first published slot and its tag, or NULL. Voids the overtaken slots that are in the way. */
static inline struct weft_slot *weft_fifo_front(struct weft_fifo *fifo, uint64_t *tag) {
    struct weft_segment *segment = weft_load(&fifo->head_segment, RELAXED);
    uint64_t index = weft_load(&fifo->head, RELAXED) - segment->base;
    if (WEFT_LIKELY(index < segment->capacity)) {
        struct weft_slot *slot = &weft_segment_slots(segment)[index];
        *tag = weft_load(&slot->tag, SEQ_CST);
        if (*tag > WEFT_SLOT_VOID)
            return slot;
        if (*tag == WEFT_SLOT_EMPTY && !weft_load(&segment->next, SEQ_CST))
            return NULL;
    }
    return weft_fifo_seek(fifo, tag);
}

/* For one of many queues that are served in turn, which the hardware cannot foresee. */
static inline void weft_fifo_prefetch(struct weft_fifo *fifo) {
    struct weft_segment *segment = weft_load(&fifo->head_segment, RELAXED);
    __builtin_prefetch(
        weft_slot_ahead(segment, weft_load(&fifo->head, RELAXED) - segment->base, 4));
}

/* Voids a published slot, wherever it is. False if it has been consumed. */
static inline bool weft_fifo_withdraw(struct weft_fifo *fifo, struct weft_slot *slot,
                                      uint64_t position) {
    bool is_queued = position >= weft_load(&fifo->head, RELAXED);
    if (is_queued)
        weft_store(&slot->tag, WEFT_SLOT_VOID, RELAXED);
    return is_queued;
}

/* How many slots, published or not, lie in a row from the front one. */
static inline uint64_t weft_fifo_slots_from_front(struct weft_fifo *fifo) {
    struct weft_segment *segment = weft_load(&fifo->head_segment, RELAXED);
    return segment->base + segment->capacity - weft_load(&fifo->head, RELAXED);
}

/* Consumes slots at the front. The release lets a thread that sees the queue empty see, too, that
 * the consumer had marked itself busy. */
static inline void weft_fifo_pop_many(struct weft_fifo *fifo, uint64_t count) {
    weft_store(&fifo->head, weft_load(&fifo->head, RELAXED) + count, RELEASE);
}

static inline void weft_fifo_pop(struct weft_fifo *fifo) {
    weft_fifo_pop_many(fifo, 1);
}

#endif
