/* Producers on different cores that take turns with a queue's tail pay cache misses for every item.
 * If one that does nothing but push stands back for a moment, the other runs from its cache, and
 * together they get several times more done. */
#ifndef WEFT_BASE_CROWDING_H
#define WEFT_BASE_CROWDING_H

#include "os/os.h"

/* One thread's record of its last push. */
struct weft_crowding {
    const void *queue;
    uint64_t next_position;
    weft_instant crowded_at; /* when it ended, if another's push came before it; else 0 */
    uint64_t last_strike;    /* its position */
    unsigned strikes;
};

void weft_crowding_stand_back(struct weft_crowding *crowding);

static inline void weft_crowding_before(struct weft_crowding *crowding) {
    if (WEFT_UNLIKELY(crowding->crowded_at != 0))
        weft_crowding_stand_back(crowding);
}

static inline void weft_crowding_after(struct weft_crowding *crowding, const void *queue,
                                       uint64_t position) {
    if (WEFT_UNLIKELY(position != crowding->next_position)) {
        if (crowding->queue == queue)
            crowding->crowded_at = weft_os_now();
        crowding->queue = queue;
    }
    crowding->next_position = position + 1;
}

#endif
