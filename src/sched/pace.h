/* How a worker adapts to its load: how much it takes at once, and how eagerly it comes back for
 * more. None of this decides whether work runs, only how fast. */
#ifndef WEFT_SCHED_PACE_H
#define WEFT_SCHED_PACE_H

#include "base/spin.h"

#include <weft/priority.h>

/* Keeps the promise that work waits no more than a millisecond or two. */
#define WEFT_LONGEST_DOZE 800000

/* A stint is a spell of running between two searches. */
struct weft_pace {
    unsigned batch_size;
    bool tasks_are_tiny; /* or not known to be otherwise */
    size_t tasks_run;    /* in this stint */
    struct weft_spin_history searches;

    weft_instant last_lap; /* 0 before a stint's first */
    weft_instant next_patrol;
    unsigned stints;
    weft_duration pause;
    uint32_t waits_seen;
    weft_priorities resting; /* levels that it leaves alone for a moment */
    weft_instant rest_ends, last_drain;
    unsigned drains; /* in close succession */
    weft_duration doze;
    weft_instant last_park;
    uint64_t epoch_at_park;
};

static inline void weft_pace_begin_stint(struct weft_pace *pace) {
    pace->last_lap = 0;
    pace->tasks_run = 0;
    pace->tasks_are_tiny = true;
}

/* True if it is time for a patrol. A trickle of tasks may never leave time for a lap or a sleep. */
static inline bool weft_pace_end_stint(struct weft_pace *pace) {
    enum { STINTS_PER_PATROL = WEFT_TUNED(8, 2) };
    pace->resting = 0;
    return ++pace->stints % STINTS_PER_PATROL == 0;
}

/* Between two claims, of which the first had `count` tasks. True if it is time for a patrol. */
bool weft_pace_lap(struct weft_pace *pace, unsigned count);

void weft_pace_patrolled(struct weft_pace *pace);

/* A worker that keeps catching up with a submitter pulls each cache line away while it is still
 * being filled. So after a stint it pauses to let tasks gather, unless `*waits` changes to say that
 * somebody has begun to wait for them. */
void weft_pace_let_tasks_gather(struct weft_pace *pace, const weft_atomic_u32 *waits);

/* With several levels it need not pause for that, as it can serve the lower ones meanwhile. After a
 * lap whose claim emptied a level's queue: has that level rest, if that keeps happening. */
void weft_pace_drained(struct weft_pace *pace, weft_priorities level);

/* Between two tasks of a claim, `count` of which have ended: the levels that are still resting. */
static inline weft_priorities weft_pace_resting(struct weft_pace *pace, unsigned count) {
    enum { TASKS_PER_CLOCK_READ = 4 };
    if (pace->resting && count % TASKS_PER_CLOCK_READ == 0 && weft_os_now() >= pace->rest_ends)
        pace->resting = 0;
    return pace->resting;
}

/* How long a spare worker should doze, or 0. The longer others keep the pool going with tasks that
 * are not worth a wake, the longer it stays out of their way. */
weft_duration weft_pace_time_to_doze(struct weft_pace *pace, uint64_t epoch, bool ran);

#endif
