#include "queue/fifo.h"

/* Segments grow to the usual size. Under a long backlog they are large, so that their memory goes
 * back to the system as it drains. */
enum { GROWTH = 4, USUAL_SLOTS = WEFT_TUNED(512, 2), LARGE_SLOTS = WEFT_TUNED(8192, 4) };

_Static_assert(offsetof(struct weft_fifo, first_slots) ==
                   offsetof(struct weft_fifo, first) + sizeof(struct weft_segment),
               "the first segment's slots must follow it");

static size_t segment_size(uint32_t capacity) {
    return sizeof(struct weft_segment) + capacity * sizeof(struct weft_slot);
}

static void delete_segment(struct weft_retired *retired) {
    struct weft_segment *segment = (struct weft_segment *)retired;
    if (!segment->embedded)
        weft_os_free(segment, segment_size(segment->capacity));
}

void weft_fifo_init(struct weft_fifo *fifo) {
    fifo->first.capacity = WEFT_FIRST_SLOTS;
    fifo->first.embedded = true;
    weft_atomic_init(&fifo->head_segment, &fifo->first);
    weft_atomic_init(&fifo->tail_segment, &fifo->first);
}

void weft_fifo_destroy(struct weft_fifo *fifo) {
    weft_graveyard_empty(&fifo->graveyard, delete_segment);
    struct weft_segment *segment = weft_load(&fifo->head_segment, RELAXED);
    while (segment) {
        struct weft_segment *next = weft_load(&segment->next, RELAXED);
        delete_segment(&segment->retired);
        segment = next;
    }
}

static struct weft_segment *make_successor(const struct weft_segment *last, uint32_t capacity) {
    struct weft_segment *segment = weft_os_alloc(segment_size(capacity));
    if (segment) {
        memset(segment, 0, segment_size(capacity));
        segment->base = last->base + last->capacity;
        segment->capacity = capacity;
    }
    return segment;
}

/* Returns the successor, which is `made` unless another came first. */
static void *link_successor(struct weft_segment *full, struct weft_segment *made) {
    void *next = NULL;
    if (weft_cas(&full->next, &next, made, SEQ_CST))
        return made;
    delete_segment(&made->retired);
    return next;
}

static void move_tail(struct weft_fifo *fifo, void *full, void *next) {
    (void)weft_cas(&fifo->tail_segment, &full, next, SEQ_CST);
}

bool weft_fifo_grow(struct weft_fifo *fifo, struct weft_segment *full) {
    void *next = weft_load(&full->next, ACQUIRE);
    if (!next) {
        bool backlog = full->base + full->capacity >= weft_load(&fifo->head, RELAXED) + LARGE_SLOTS;
        struct weft_segment *made = make_successor(
            full, backlog ? LARGE_SLOTS : WEFT_MIN(full->capacity * GROWTH, USUAL_SLOTS));
        if (!made)
            return false;
        next = link_successor(full, made);
    }
    move_tail(fifo, full, next);
    return true;
}

/* Both ends must have left a segment before it is retired, or a thread could still find it. */
static void retire_head(struct weft_fifo *fifo, struct weft_segment *segment, void *next) {
    move_tail(fifo, segment, next);
    weft_store(&fifo->head_segment, next, SEQ_CST);
    if (!segment->embedded)
        weft_graveyard_retire(&fifo->graveyard, &segment->retired, delete_segment);
}

/* Marks the unpublished slots before this one, so that whoever looks at the front knows to look
 * further. Across segments, the link to the next one says the same. */
void weft_fifo_overtake(struct weft_reservation reservation) {
    struct weft_slot *slots = weft_segment_slots(reservation.segment);
    for (uint64_t index = reservation.index; index-- > 0;) {
        uint64_t seen = WEFT_SLOT_EMPTY;
        if (!weft_cas(&slots[index].tag, &seen, WEFT_SLOT_OVERTAKEN, SEQ_CST) &&
            seen != WEFT_SLOT_OVERTAKEN)
            break;
    }
}

/* Gives the producer of an overtaken slot a moment, then voids it. Returns its final tag. */
static uint64_t settle_overtaken(struct weft_slot *slot, uint64_t tag) {
    enum { PATIENCE = WEFT_TUNED(20, 1) };
    for (int turn = 0; tag < WEFT_SLOT_VOID; turn++) {
        if (turn >= PATIENCE && weft_cas(&slot->tag, &tag, WEFT_SLOT_VOID, RELAXED))
            return WEFT_SLOT_VOID;
        weft_os_relax();
        tag = weft_load(&slot->tag, ACQUIRE);
    }
    return tag;
}

struct weft_slot *weft_fifo_seek(struct weft_fifo *fifo, uint64_t *tag) {
    for (;;) {
        struct weft_segment *segment = weft_load(&fifo->head_segment, RELAXED);
        uint64_t index = weft_load(&fifo->head, RELAXED) - segment->base;
        void *next = weft_load(&segment->next, SEQ_CST);
        if (index == segment->capacity) {
            if (!next)
                return NULL;
            retire_head(fifo, segment, next);
            continue;
        }
        struct weft_slot *slot = &weft_segment_slots(segment)[index];
        *tag = weft_load(&slot->tag, SEQ_CST);
        if (*tag == WEFT_SLOT_EMPTY && !next)
            return NULL;
        *tag = settle_overtaken(slot, *tag);
        if (*tag != WEFT_SLOT_VOID)
            return slot;
        weft_fifo_pop(fifo);
    }
}

/* Reserves all the rest of the segment, as a producer would, and skips it. */
bool weft_fifo_slim(struct weft_fifo *fifo) {
    struct weft_segment *segment = weft_load(&fifo->head_segment, RELAXED);
    uint64_t used = weft_load(&fifo->head, RELAXED) - segment->base;
    if (segment->capacity > WEFT_FIRST_SLOTS && weft_load(&segment->reserved, RELAXED) == used) {
        struct weft_segment *small = make_successor(segment, WEFT_FIRST_SLOTS);
        if (!small)
            return false;
        if (weft_cas(&segment->reserved, &used, segment->capacity, RELAXED)) {
            weft_store(&fifo->head, segment->base + segment->capacity, RELAXED);
            retire_head(fifo, segment, link_successor(segment, small));
        } else {
            delete_segment(&small->retired);
        }
    }
    weft_graveyard_scan(&fifo->graveyard, delete_segment);
    return fifo->graveyard.count == 0;
}

bool weft_fifo_has_items(struct weft_fifo *fifo, weft_hazard *hazard) {
    if (!weft_fifo_looks_ready(fifo, hazard))
        return false;
    uint64_t tag;
    weft_lock(&fifo->lock);
    bool found = weft_fifo_front(fifo, &tag) != NULL;
    weft_unlock(&fifo->lock);
    return found;
}

/* Unless they are many and may all be pinned by idle threads, or too few to pay for the scan. */
void weft_fifo_trim(struct weft_fifo *fifo) {
    enum { FEW = 16 };
    weft_lock(&fifo->lock);
    uint32_t count = fifo->graveyard.count;
    if (count > weft_graveyard_slack() && (count <= FEW || count > 2 * weft_thread_count()))
        weft_graveyard_scan(&fifo->graveyard, delete_segment);
    weft_unlock(&fifo->lock);
}
