/* The generator's source of chance. */
#ifndef WEFT_RANDOM_DICE_H
#define WEFT_RANDOM_DICE_H

#include <stdbool.h>
#include <weft/duration.h>

void dice_seed(uint64_t seed);
unsigned below(unsigned bound);

static inline bool one_in(unsigned count) {
    return below(count) == 0;
}

/* From a nanosecond to half a millisecond. */
static inline weft_duration short_time(void) {
    return (weft_duration)1 << below(20);
}

#endif
