/* A distribution of values that are not negative, such as times in nanoseconds. It is plain data:
 * zero is empty, and it may be copied. */
#ifndef WEFT_HISTOGRAM_H
#define WEFT_HISTOGRAM_H

#include <weft/detail/api.h>

WEFT_BEGIN_DECLS

/* One for each value below 16, and then eight for each power of two up to 2^47, which in
 * nanoseconds is 39 hours. The last also takes all greater values. */
#define WEFT_HISTOGRAM_BUCKETS 360

typedef struct {
    uint64_t count; /* the sum of the buckets */
    double sum;
    int64_t min, max; /* exact; 0 when empty */
    uint64_t buckets[WEFT_HISTOGRAM_BUCKETS];
} weft_histogram;

/* The least value that `percent` of the values do not exceed, to within a sixteenth below 2^47, and
 * never outside min and max. 0 or less gives min, and 100 or more max. 0 when empty or NULL. */
WEFT_API int64_t weft_histogram_percentile(const weft_histogram *histogram, double percent);

/* 0 when empty or NULL. */
WEFT_API double weft_histogram_mean(const weft_histogram *histogram);

/* The least and the greatest value that go in a bucket. Past the last, both are INT64_MAX. */
WEFT_API int64_t weft_histogram_bucket_min(size_t bucket);
WEFT_API int64_t weft_histogram_bucket_max(size_t bucket);

/* Adds the values of `from` to `into`. Does nothing if either is NULL. */
WEFT_API void weft_histogram_merge(weft_histogram *into, const weft_histogram *from);

WEFT_END_DECLS

#endif
