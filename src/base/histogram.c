#include "base/histogram.h"

#include "base/arguments.h"

enum { OCTAVE_BITS = 3, PER_OCTAVE = 1 << OCTAVE_BITS, LAST = WEFT_HISTOGRAM_BUCKETS - 1 };

/* ---- Buckets ---- */

static size_t bucket_of(uint64_t value) {
    size_t shift = (size_t)(63 - __builtin_clzll(value | PER_OCTAVE)) - OCTAVE_BITS;
    return WEFT_MIN(shift * PER_OCTAVE + (size_t)(value >> shift), LAST);
}

int64_t weft_histogram_bucket_min(size_t bucket) {
    if (bucket > LAST)
        return INT64_MAX;
    if (bucket < PER_OCTAVE)
        return (int64_t)bucket;
    return (int64_t)(PER_OCTAVE + bucket % PER_OCTAVE) << (bucket / PER_OCTAVE - 1);
}

int64_t weft_histogram_bucket_max(size_t bucket) {
    return bucket >= LAST ? INT64_MAX : weft_histogram_bucket_min(bucket + 1) - 1;
}

/* ---- Reading ---- */

int64_t weft_histogram_percentile(const weft_histogram *histogram, double percent) {
    if (!histogram || histogram->count == 0)
        return 0;
    if (!(percent > 0)) /* or not a number */
        return histogram->min;
    /* A hair less, since a double may lie just above a percent such as 99.9, and miss by a rank. */
    double rank = percent * (double)histogram->count / 100 * (1 - 0x1p-50);
    if (percent >= 100 || rank > (double)(histogram->count - 1))
        return histogram->max;

    size_t bucket = 0;
    for (uint64_t seen = 0; bucket < LAST; bucket++) {
        seen += histogram->buckets[bucket];
        if ((double)seen >= rank)
            break;
    }
    /* The middle of the bucket, taking the last to be as wide as its neighbour. */
    int64_t least = weft_histogram_bucket_min(bucket);
    size_t like = WEFT_MIN(bucket, LAST - 1);
    int64_t middle =
        least + (weft_histogram_bucket_max(like) - weft_histogram_bucket_min(like)) / 2;
    return WEFT_MIN(WEFT_MAX(middle, histogram->min), histogram->max);
}

double weft_histogram_mean(const weft_histogram *histogram) {
    return histogram && histogram->count ? histogram->sum / (double)histogram->count : 0;
}

static void merge_totals(weft_histogram *into, uint64_t count, double sum, int64_t min,
                         int64_t max) {
    into->min = into->count ? WEFT_MIN(into->min, min) : min;
    into->max = WEFT_MAX(into->max, max);
    into->count += count;
    into->sum += sum;
}

void weft_histogram_merge(weft_histogram *into, const weft_histogram *from) {
    if (!into || !from || from->count == 0)
        return;
    merge_totals(into, from->count, from->sum, from->min, from->max);
    for (size_t i = 0; i <= LAST; i++)
        into->buckets[i] += from->buckets[i];
}

/* ---- Recording ---- */

static void raise_to(weft_atomic_u64 *greatest, uint64_t value) {
    uint64_t seen = weft_load(greatest, RELAXED);
    while (WEFT_UNLIKELY(seen < value))
        if (weft_cas(greatest, &seen, value, RELAXED))
            break;
}

/* The upper 64 bits of the product. Not every target has a 128-bit type. */
static uint64_t product_high(uint64_t a, uint64_t b) {
    uint64_t middle = (a >> 32) * (uint32_t)b + ((uint64_t)(uint32_t)a * (uint32_t)b >> 32);
    uint64_t other = (uint32_t)a * (b >> 32) + (uint32_t)middle;
    return (a >> 32) * (b >> 32) + (middle >> 32) + (other >> 32);
}

static void add_to_sum(struct weft_recorder *recorder, uint64_t value, uint64_t weight) {
    uint64_t low;
    uint64_t high = __builtin_mul_overflow(value, weight, &low) ? product_high(value, weight) : 0;
    high += weft_fetch_add(&recorder->sum_low, low, RELAXED) > UINT64_MAX - low;
    if (WEFT_UNLIKELY(high != 0))
        weft_fetch_add(&recorder->sum_high, high, RELAXED);
}

void weft_recorder_add(struct weft_recorder *recorder, int64_t value, uint64_t weight) {
    if (weight == 0)
        return;
    uint64_t size = (uint64_t)WEFT_MAX(value, 0);
    raise_to(&recorder->max, size);
    raise_to(&recorder->min_below_top, INT64_MAX - size);
    if (size != 0)
        add_to_sum(recorder, size, weight);
    weft_fetch_add(&recorder->buckets[bucket_of(size)], weight, RELAXED);
}

void weft_recorder_read(struct weft_recorder *recorder, weft_histogram *into) {
    uint64_t count = 0;
    size_t first = 0;
    size_t last = 0;
    for (size_t i = 0; i <= LAST; i++) {
        uint64_t held = weft_load(&recorder->buckets[i], RELAXED);
        if (held == 0)
            continue;
        first = count ? first : i;
        last = i;
        count += held;
        into->buckets[i] += held;
    }
    if (count == 0)
        return;
    int64_t max = (int64_t)weft_load(&recorder->max, RELAXED);
    int64_t min = INT64_MAX - (int64_t)weft_load(&recorder->min_below_top, RELAXED);
    max = WEFT_MAX(max, weft_histogram_bucket_min(last));
    min = WEFT_MIN(min, WEFT_MIN(weft_histogram_bucket_max(first), max));
    double sum = (double)weft_load(&recorder->sum_high, RELAXED) * 0x1p64 +
                 (double)weft_load(&recorder->sum_low, RELAXED);
    merge_totals(into, count, sum, min, max);
}
