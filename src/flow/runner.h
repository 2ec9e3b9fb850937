/* The tasks that run a fan-out's items. */
#ifndef WEFT_FLOW_RUNNER_H
#define WEFT_FLOW_RUNNER_H

#include "flow/fanout.h"

/* A runner's function. It begins as the spare of the fan-out `arg`. */
int weft_fanout_run(void *arg);

/* Its hook. A full pool may discard the spare, which a working runner then replaces. */
void weft_fanout_runner_done(void *fanout, const weft_outcome *outcome);

/* By the leader, as a guest or a worker: is a runner itself, if there is an item and a vacancy. */
void weft_fanout_work_here(struct weft_fanout *fanout);

/* A *lap* is the items between two clock reads. */
struct weft_laps {
    unsigned length;
    weft_instant began, slice_ends;
    bool gives_way;
};

struct weft_laps weft_laps_begin(void);

/* False if the runner should stop working. */
bool weft_laps_next(struct weft_laps *laps, struct weft_fanout *fanout);

/* Calls `step`, which takes one item and sees it through, until that finds none or the runner
 * should stop working. True if it should leave its thread to other tasks. */
static WEFT_ALWAYS_INLINE bool weft_fanout_work(struct weft_fanout *fanout, bool (*step)(void *arg),
                                                void *arg) {
    struct weft_laps laps = weft_laps_begin();
    do {
        for (unsigned left = laps.length; left > 0; left--) {
            if (!weft_fanout_passes(fanout, WEFT_FANOUT_CLOSED) || !step(arg))
                return false;
            if (WEFT_UNLIKELY(weft_pool_flags(fanout->pool) & WEFT_PAUSED))
                return true;
        }
    } while (weft_laps_next(&laps, fanout));
    return laps.gives_way;
}

#endif
