/* Each runner is working or is the one *spare*, which is queued or standing by. While more could
 * work there is always a spare, so an item that blocks holds up no other. See fanout.md. */
#include "flow/runner.h"

#include "sched/admission.h"
#include "sched/errand.h"
#include "sched/wait.h"
#include "sched/worker.h"

/* Nanoseconds. */
enum {
    SLICE = WEFT_TUNED(100000, 2000), /* a runner looks around this often */
    PROBE = WEFT_TUNED(2000, 300),    /* and watches the others for this long */
    SHORT_ITEM = 2000,
    FIRST_NAP = 25000,
    PATIENCE = WEFT_TUNED(10000000, 50000) /* of an idle spare whose thread may be needed */
};

/* A lap is the items between two clock reads. It grows slowly, as the next ones may all be long. */
enum { LONGEST_LAP = WEFT_TUNED(16, 4) };

static weft_pool *pool_of(const struct weft_fanout *fanout) {
    return fanout->group->set.pool;
}

static bool is_paused(const struct weft_fanout *fanout) {
    return weft_pool_flags(pool_of(fanout)) & WEFT_PAUSED;
}

static bool is_closed(struct weft_fanout *fanout) {
    return weft_load(&fanout->gate, RELAXED) & WEFT_FANOUT_CLOSED;
}

void weft_fanout_close(struct weft_fanout *fanout, uint32_t flags) {
    weft_fetch_or(&fanout->gate, flags, RELAXED);
    weft_lock(&fanout->lock); /* orders that with the spare's last look */
    weft_unlock(&fanout->lock);
    weft_event_signal(&fanout->has_more);
    weft_event_signal(&fanout->spare_is_missed);
}

/* ---- Finding a spare ---- */

/* The fan-out has been accepted, so no bound holds this back. */
static bool submit_spare(struct weft_fanout *fanout) {
    struct weft_submission submission = {.set = &fanout->group->set,
                                         .level = fanout->group->level,
                                         .task = {weft_fanout_run, fanout},
                                         .kind = WEFT_SLOT_TASK,
                                         .count = 1,
                                         .is_unattended = true};
    bool is_accepted = weft_submit_fully(&submission) == 0;
    weft_fanout_forget_error();
    return is_accepted;
}

/* With the lock held. */
static unsigned count_working(struct weft_fanout *fanout, int change) {
    unsigned working = weft_load(&fanout->working, RELAXED) + (unsigned)change;
    weft_store(&fanout->working, working, RELAXED);
    return working;
}

static void lose_spare(struct weft_fanout *fanout) {
    weft_lock(&fanout->lock);
    fanout->has_spare = false;
    weft_unlock(&fanout->lock);
}

void weft_fanout_runner_done(void *fanout, const weft_outcome *outcome) {
    if (!outcome->ran)
        lose_spare(fanout);
}

/* By a working runner, or by the spare as it becomes one. */
static void recruit(struct weft_fanout *fanout, bool was_spare) {
    weft_lock(&fanout->lock);
    bool is_needed = count_working(fanout, was_spare) < fanout->plan.max_running &&
                     (was_spare || !fanout->has_spare) && !is_closed(fanout);
    if (is_needed || was_spare)
        fanout->has_spare = is_needed;
    weft_unlock(&fanout->lock);
    if (is_needed && !submit_spare(fanout))
        lose_spare(fanout);
}

/* True if the runner is now the spare, and false if it is not needed. */
static bool stop_working(struct weft_fanout *fanout) {
    weft_lock(&fanout->lock);
    bool was_last = count_working(fanout, -1) == 0;
    bool had_spare = fanout->has_spare;
    fanout->has_spare = true;
    weft_unlock(&fanout->lock);
    if (was_last)
        weft_event_signal(&fanout->spare_is_missed);
    return !had_spare;
}

/* ---- Standing by ---- */

/* Whether `others` runners get through the items so fast that one more would only fight them for
 * the cursor. */
static bool others_keep_up(struct weft_fanout *fanout, unsigned others) {
    if (others == 0 || pool_of(fanout)->cpu_count == 1)
        return false;
    uint64_t before = weft_load(&fanout->cursor, RELAXED);
    weft_instant began = weft_os_now();
    weft_spin_pause(PROBE);
    uint64_t moves = weft_load(&fanout->cursor, RELAXED) - before;
    return moves > (uint64_t)((weft_os_now() - began) * others / fanout->plan.tiny_move);
}

static bool spare_is_missed(void *arg, bool thorough) {
    struct weft_fanout *fanout = arg;
    if (thorough)
        weft_lock(&fanout->lock);
    bool is_missed = is_closed(fanout) || weft_load(&fanout->working, RELAXED) == 0;
    if (thorough)
        weft_unlock(&fanout->lock);
    return is_missed;
}

static bool has_item(struct weft_fanout *fanout) {
    return !fanout->plan.has_item || fanout->plan.has_item(fanout);
}

static bool has_item_or_is_missed(void *fanout, bool thorough) {
    return has_item(fanout) || spare_is_missed(fanout, thorough);
}

/* Returns when it should work, or the gate is closed. True if it should go back to the queue
 * instead: the pool has been paused meanwhile, or may need this thread for what the item awaits. */
static bool stand_by(struct weft_fanout *fanout) {
    struct weft_wait wait = {.pool = pool_of(fanout), .arg = fanout};
    weft_duration nap = FIRST_NAP;
    bool has_waited = false;
    for (; !is_closed(fanout) && others_keep_up(fanout, weft_load(&fanout->working, RELAXED));
         has_waited = true) {
        wait.event = &fanout->spare_is_missed;
        wait.is_over = spare_is_missed;
        weft_wait(&wait, nap);
        nap = WEFT_MIN(2 * nap, WEFT_LONGEST_DOZE);
    }
    if (!is_closed(fanout) && !has_item(fanout)) {
        wait.event = &fanout->has_more;
        wait.is_over = has_item_or_is_missed;
        if (!weft_wait_until_needed(&wait) && !weft_wait(&wait, PATIENCE))
            return true;
        has_waited = true;
    }
    return has_waited && is_paused(fanout);
}

/* ---- Working ---- */

/* Whether a task would be doing better to go back to the queue. */
static bool must_give_way(struct weft_fanout *fanout) {
    struct weft_level *level = fanout->group->level;
    weft_pool *pool = level->pool;
    if (fanout->plan.blocking)
        return weft_errands_are_held_at_cap(pool) ||
               (weft_load(&pool->shortage, RELAXED) && weft_errands_are_listed(pool));
    if (weft_station_is_guest(weft_self()->station))
        return false; /* it has nobody's place */
    if (pool->config.aging)
        weft_levels_rank(pool);
    return !weft_worker_may_go_on(level, level->bit | weft_load(&level->ahead, RELAXED));
}

/* Takes items until it should stop working. True if it should leave its thread to other tasks. */
static bool work(struct weft_fanout *fanout) {
    weft_instant lap_began = weft_os_now();
    weft_instant slice_ends = lap_began + SLICE;
    for (unsigned lap = 1;;) {
        for (unsigned i = 0; i < lap; i++) {
            if (!weft_fanout_passes(fanout, WEFT_FANOUT_CLOSED) || !fanout->plan.step(fanout))
                return false;
            if (WEFT_UNLIKELY(is_paused(fanout)))
                return true;
        }
        weft_instant now = weft_os_now();
        bool items_are_short = now - lap_began < (weft_duration)lap * SHORT_ITEM;
        lap = items_are_short ? WEFT_MIN(lap + 1, LONGEST_LAP) : 1;
        lap_began = now;
        if (now < slice_ends)
            continue;
        if (must_give_way(fanout))
            return true;
        if (items_are_short && others_keep_up(fanout, weft_load(&fanout->working, RELAXED) - 1))
            return false;
        recruit(fanout, false); /* in case that has failed */
        lap_began = weft_os_now();
        slice_ends = lap_began + SLICE;
    }
}

static void serve(struct weft_fanout *fanout) {
    for (bool gives_way = false; !is_closed(fanout);) {
        if (!gives_way)
            gives_way = stand_by(fanout);
        if (is_closed(fanout) || (gives_way && submit_spare(fanout)))
            return;
        recruit(fanout, true);
        gives_way = work(fanout) || is_paused(fanout);
        if (!stop_working(fanout))
            return;
    }
}

/* Items are part of the caller, which cannot end before them, on whichever thread they run. */
int weft_fanout_run(void *arg) {
    struct weft_fanout *fanout = arg;
    const struct weft_scope *caller = fanout->caller;
    struct weft_frame frame;
    frame.scope = weft_scope_within(weft_self()->scope);
    if (caller) {
        frame.scope.parent = caller;
        frame.scope.context = caller->context;
        frame.scope.name = caller->name;
    }
    frame.scope.fp_mode = fanout->fp_mode;
    weft_frame_enter(&frame, weft_os_fp_get());
    serve(fanout);
    weft_frame_leave(&frame);
    return 0;
}
