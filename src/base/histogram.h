/* The side of a histogram that any number of threads write at once. */
#ifndef WEFT_BASE_HISTOGRAM_H
#define WEFT_BASE_HISTOGRAM_H

#include "os/os.h"

#include <weft/histogram.h>

/* Zero is empty. */
struct weft_recorder {
    weft_atomic_u64 sum_low, sum_high;
    weft_atomic_u64 max, min_below_top; /* INT64_MAX less the minimum, so that both only rise */
    weft_atomic_u64 buckets[WEFT_HISTOGRAM_BUCKETS];
};

/* Counts `value` `weight` times, usually in two atomic updates. A negative value counts as 0. */
void weft_recorder_add(struct weft_recorder *recorder, int64_t value, uint64_t weight);

/* Merges what has been recorded into `into`. An add that overlaps this may show in some fields and
 * not in others, but the count is that of the buckets, and min and max agree with them. */
void weft_recorder_read(struct weft_recorder *recorder, weft_histogram *into);

#endif
