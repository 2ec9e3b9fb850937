#include "base/sampler.h"

#include "base/arguments.h"

/* A pick uses up COST nanoseconds of an allowance that holds BURST picks. */
enum { COST = 100000, BURST = WEFT_TUNED(16, 1), WIDEST_SPACING = 1023 };

uint32_t weft_sampler_pick(struct weft_sampler *sampler, weft_instant now) {
    uint32_t weight = sampler->skipping + 1;
    weft_instant full = now - (weft_instant)BURST * COST;
    if (sampler->paid_until <= full)
        sampler->spacing = 0;
    else if (sampler->paid_until < now - COST)
        sampler->spacing /= 2;
    else
        sampler->spacing = WEFT_MIN(2 * sampler->spacing + 1, WIDEST_SPACING);
    sampler->paid_until = WEFT_MIN(WEFT_MAX(sampler->paid_until, full) + COST, now);

    /* At random, or it could keep in step with a pattern in the stream. */
    uint32_t spacing = sampler->spacing;
    sampler->skipping = spacing / 2 + weft_scramble((uint64_t)now) % (spacing + 1);
    sampler->to_skip = sampler->skipping;
    return weight;
}
