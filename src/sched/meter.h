/* The counts and histograms of a level, or of a group that asks for them. */
#ifndef WEFT_SCHED_METER_H
#define WEFT_SCHED_METER_H

#include "base/histogram.h"

enum weft_count {
    /* Every task passes these, so a level's are spread over its lanes. */
    WEFT_SUBMITTED,
    WEFT_STARTED, /* attempts */
    WEFT_FINISHED,
    WEFT_FAILED,
    WEFT_LANE_COUNTS,

    WEFT_DISCARDED = WEFT_LANE_COUNTS,
    WEFT_RETRIED,
    WEFT_PARKED, /* for a delay or a back-off */
    WEFT_RESUMED,
    WEFT_TIMED_OUT,
    WEFT_REJECTED,
    WEFT_BLOCKED_TOO_LONG,
    WEFT_COUNTS
};

/* Zero is a new one. */
struct weft_meter {
    weft_atomic_u64 counts[WEFT_COUNTS];
    weft_atomic_u64 peak_queued;
    struct weft_recorder queue_length, queue_time, run_time;
};

/* A reading of the counts. */
struct weft_counts {
    uint64_t of[WEFT_COUNTS];
};

/* Counts are not all read at one instant, so a difference may come out negative. */
static inline uint64_t weft_excess(uint64_t amount, uint64_t over) {
    return (int64_t)(amount - over) > 0 ? amount - over : 0;
}

/* How often a task has joined the queue, and how often one has left it. */
static inline uint64_t weft_arrivals(const struct weft_counts *counts) {
    return counts->of[WEFT_SUBMITTED] + counts->of[WEFT_RESUMED];
}

static inline uint64_t weft_departures(const struct weft_counts *counts) {
    const uint64_t *of = counts->of;
    return of[WEFT_STARTED] + of[WEFT_DISCARDED] + of[WEFT_PARKED] - of[WEFT_RETRIED];
}

static inline uint64_t weft_queued(const struct weft_counts *counts) {
    return weft_excess(weft_arrivals(counts), weft_departures(counts));
}

static inline uint64_t weft_delayed(const struct weft_counts *counts) {
    return weft_excess(counts->of[WEFT_PARKED], counts->of[WEFT_RESUMED]);
}

static inline uint64_t weft_in_progress(const struct weft_counts *counts) {
    const uint64_t *of = counts->of;
    return weft_excess(of[WEFT_STARTED], of[WEFT_FINISHED] + of[WEFT_RETRIED]);
}

static inline void weft_meter_count(struct weft_meter *meter, enum weft_count count,
                                    uint64_t amount) {
    if (meter)
        weft_fetch_add(&meter->counts[count], amount, RELAXED);
}

/* Adds the meter's counts to the reading. */
static inline void weft_meter_read(struct weft_meter *meter, struct weft_counts *counts) {
    for (int count = WEFT_COUNTS; count-- > 0;)
        counts->of[count] += weft_load(&meter->counts[count], RELAXED);
}

static inline void weft_raise_peak(weft_atomic_u64 *peak, uint64_t value) {
    uint64_t seen = weft_load(peak, RELAXED);
    while (value > seen && !weft_cas(peak, &seen, value, RELAXED))
        continue;
}

#endif
