#include "base/sampler.h"

#include "base/arguments.h"

/* A pick uses up COST nanoseconds of an allowance that holds BURST picks. */
enum { COST = 100000, BURST = WEFT_TUNED(16, 1), WIDEST_SPACING = 4095 };

/* A sampler that is paid until no later than this has its whole allowance. */
static weft_instant full_at(weft_instant now) {
    return now - (weft_instant)BURST * COST;
}

void weft_sampler_refresh(struct weft_sampler *sampler, weft_instant now) {
    if (sampler->paid_until <= full_at(now))
        *sampler = (struct weft_sampler){0};
}

uint32_t weft_sampler_pick(struct weft_sampler *sampler, weft_instant now) {
    weft_sampler_refresh(sampler, now);
    uint32_t weight = sampler->skipping + 1;
    if (sampler->paid_until < now - COST)
        sampler->spacing /= 2;
    else
        sampler->spacing = WEFT_MIN(2 * sampler->spacing + 1, WIDEST_SPACING);
    sampler->paid_until = WEFT_MIN(WEFT_MAX(sampler->paid_until, full_at(now)) + COST, now);

    /* At random, or it could keep in step with a pattern in the stream. */
    uint32_t spacing = sampler->spacing;
    sampler->skipping = spacing / 2 + weft_scramble((uint64_t)now) % (spacing + 1);
    sampler->to_skip = sampler->skipping;
    return weight;
}
