#include "sched/pace.h"

#include "base/arguments.h"
#include "queue/batch.h"

/* Nanoseconds. */
enum {
    BATCH_TIME = 20000, /* a batch grows while it takes less, so long tasks go one by one */
    LONG_BATCH_TIME = 4 * BATCH_TIME,
    CLAIM_TIME = 2000, /* allows for the cache misses of a claim */
    TINY_TASK = 150,   /* a shorter one is not worth sending to another core */
    PATROL_INTERVAL = 100000,
    PAUSE_PER_TASK = 100,
    LONGEST_PAUSE = WEFT_TUNED(8000, 250),
    SHORTEST_DOZE = 50000
};

bool weft_pace_lap(struct weft_pace *pace, unsigned count) {
    weft_instant now = weft_os_now();
    weft_duration took = now - pace->last_lap;
    if (pace->last_lap == 0) {
        pace->next_patrol = now + PATROL_INTERVAL;
    } else {
        pace->tasks_are_tiny = took < (weft_duration)count * TINY_TASK + CLAIM_TIME;
        if (took > BATCH_TIME)
            pace->batch_size = took > LONG_BATCH_TIME ? 1 : (pace->batch_size + 1) / 2;
        else if (count == pace->batch_size)
            pace->batch_size = WEFT_MIN(2 * pace->batch_size, WEFT_BATCH_SIZE);
    }
    pace->last_lap = now;
    if (now >= pace->rest_ends)
        pace->resting = 0;
    return now >= pace->next_patrol;
}

void weft_pace_patrolled(struct weft_pace *pace) {
    pace->last_lap = weft_os_now();
    pace->next_patrol = pace->last_lap + PATROL_INTERVAL;
}

/* No longer than the last stint's tasks suggest that more will keep coming. */
void weft_pace_let_tasks_gather(struct weft_pace *pace, const weft_atomic_u32 *waits) {
    weft_duration earned = (weft_duration)WEFT_MIN(pace->tasks_run * PAUSE_PER_TASK, LONGEST_PAUSE);
    pace->pause = pace->tasks_run < 2 ? 0 : WEFT_MIN(2 * pace->pause + PAUSE_PER_TASK, earned);
    pace->tasks_run = 0;
    if (pace->pause == 0)
        return;
    for (weft_instant end = weft_os_now() + pace->pause; weft_os_now() < end; weft_os_relax()) {
        uint32_t waits_begun = weft_load(waits, RELAXED);
        if (waits_begun != pace->waits_seen) {
            pace->waits_seen = waits_begun;
            pace->pause = 0;
            return;
        }
    }
}

void weft_pace_drained(struct weft_pace *pace, weft_priorities level) {
    enum { STREAM = WEFT_TUNED(64, 8), LONGEST_GAP = 4 * LONGEST_PAUSE };
    weft_instant now = pace->last_lap;
    bool goes_on = pace->tasks_are_tiny && now - pace->last_drain < LONGEST_GAP;
    pace->drains = goes_on ? WEFT_MIN(pace->drains + 1, STREAM) : 0;
    pace->last_drain = now;
    if (pace->drains < STREAM)
        return;
    if (!pace->resting)
        pace->rest_ends = now + LONGEST_PAUSE;
    pace->resting |= level;
}

weft_duration weft_pace_time_to_doze(struct weft_pace *pace, uint64_t epoch, bool ran) {
    enum { OWN_EPOCHS = 4 }; /* the most that its own sleep accounts for */
    weft_instant now = weft_os_now();
    bool lively = ran || epoch - pace->epoch_at_park > OWN_EPOCHS;
    bool again = now - pace->last_park < 2 * pace->doze + 8 * weft_wake_cost() + SHORTEST_DOZE;
    pace->last_park = now;
    pace->epoch_at_park = epoch;
    pace->doze = lively && again && pace->tasks_are_tiny
                     ? WEFT_MIN(WEFT_MAX(2 * pace->doze, SHORTEST_DOZE), WEFT_LONGEST_DOZE)
                     : 0;
    return pace->doze;
}
