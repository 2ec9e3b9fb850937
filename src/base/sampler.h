/* Picks which of a thread's submits are timed: all while they are few, and ever fewer of a fast
 * stream, so that reading the clock stays a small part of its cost. */
#ifndef WEFT_BASE_SAMPLER_H
#define WEFT_BASE_SAMPLER_H

#include "os/os.h"

/* Zero picks the next one. */
struct weft_sampler {
    uint32_t to_skip;  /* before the next pick */
    uint32_t skipping; /* what that was at the last pick */
    uint32_t spacing;  /* the mean of that */
    weft_instant paid_until;
};

/* True if this one is not picked. Otherwise weft_sampler_pick follows. */
static inline bool weft_sampler_skips(struct weft_sampler *sampler) {
    if (WEFT_UNLIKELY(sampler->to_skip == 0))
        return false;
    sampler->to_skip--;
    return true;
}

/* Returns how many the pick stands for. */
uint32_t weft_sampler_pick(struct weft_sampler *sampler, weft_instant now);

/* Skipping reads no clock, so it cannot tell that a fast stream has ended. This does, and starts
 * afresh. It is for a thread that has the time at hand. */
void weft_sampler_refresh(struct weft_sampler *sampler, weft_instant now);

/* Scrambles the bits of a value that is not quite predictable, such as a time. */
static inline uint32_t weft_scramble(uint64_t value) {
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    value *= golden_ratio;
    return (uint32_t)((value ^ value >> 32) * golden_ratio >> 32);
}

#endif
