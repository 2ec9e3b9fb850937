/* A thread that is blocked, in a wait or in a section, has no place among its pool's workers. */
#ifndef WEFT_SCHED_BLOCKING_H
#define WEFT_SCHED_BLOCKING_H

#include "sched/pool.h"

/* A few cost a scan less than avoiding them would cost. */
static inline bool weft_many_are_blocked(weft_pool *pool) {
    enum { FEW = WEFT_TUNED(8, 1) };
    return weft_load(&pool->blocked, RELAXED) > FEW;
}

/* Gives up the thread's place in every pool that it is working for, and its seat in any call. The
 * station is the thread's, or NULL. Blocks nest. */
void weft_block(struct weft_station *station);

/* At once, without asking for room: the first worker to finish a task makes up for it. A joiner
 * `has_seat` if its thief has handed one over. */
void weft_unblock(struct weft_station *station, bool has_seat);

/* The same for its places in those pools' bounds. The first returns what the second needs. */
uint64_t weft_leave_places(struct weft_station *station);
void weft_take_places(struct weft_station *station, uint64_t places);

/* Both, around code that may do anything. */
struct weft_section {
    uint64_t places;
};

struct weft_section weft_section_begin(void);
void weft_section_end(struct weft_section section);

static inline bool weft_is_in_section(void) {
    struct weft_station *station = weft_self()->station;
    return station && WEFT_UNLIKELY(station->blocks > 0);
}

#endif
