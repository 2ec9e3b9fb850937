/* Lengths of time. */
#ifndef WEFT_DURATION_H
#define WEFT_DURATION_H

#include <stdint.h>

/* Nanoseconds on the monotonic clock, so setting the wall clock has no effect on a wait. */
typedef int64_t weft_duration;

/* `n` milliseconds; fractions are fine. */
#define WEFT_MS(n) ((weft_duration)((n)*1e6))

/* No time limit. */
#define WEFT_FOREVER INT64_MAX

#endif
