/* Each runner is working or is the one *spare*, which is queued or standing by. While there is an
 * item and more could work there is a spare, so an item that blocks holds up no other. See
 * fanout.md. */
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
    LONGEST_COURTESY = 2000000,            /* a leader's last nap for higher work is shorter */
    PATIENCE = WEFT_TUNED(10000000, 50000) /* of an idle spare whose thread may be needed */
};

/* A lap grows slowly, as the next ones may all be long. */
enum { LONGEST_LAP = WEFT_TUNED(16, 4) };

static bool is_paused(const struct weft_fanout *fanout) {
    return weft_pool_flags(fanout->pool) & WEFT_PAUSED;
}

static bool is_closed(struct weft_fanout *fanout) {
    return weft_load(&fanout->gate, RELAXED) & WEFT_FANOUT_CLOSED;
}

static void wake_spare(struct weft_fanout *fanout) {
    weft_event_signal(&fanout->has_more);
    weft_event_signal(&fanout->spare_is_missed);
    if (fanout->host)
        weft_event_signal(&fanout->host->seat_is_free);
}

void weft_fanout_close(struct weft_fanout *fanout, uint32_t flags) {
    weft_fetch_or(&fanout->gate, flags, RELAXED);
    weft_lock(&fanout->lock); /* orders that with the spare's last look */
    weft_unlock(&fanout->lock);
    wake_spare(fanout);
}

static bool has_item(struct weft_fanout *fanout) {
    return !fanout->plan.has_item || fanout->plan.has_item(fanout);
}

/* ---- Finding a spare ---- */

static bool submit_spare(struct weft_fanout *fanout) {
    static const weft_task_config plain;
    bool is_accepted =
        weft_submit_sequel(&fanout->group->set, weft_fanout_run, fanout, &plain) == 0;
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

/* With the lock held: whether there is to be a new spare, which the caller then provides. If only
 * an item is lacking, whoever brings one sees the vacancy. */
static bool appoint_spare(struct weft_fanout *fanout) {
    if (fanout->has_spare || count_working(fanout, 0) >= fanout->plan.max_running ||
        is_closed(fanout))
        return false;
    if (fanout->plan.has_item)
        weft_store(&fanout->has_vacancy, true, SEQ_CST); /* pairs with weft_fanout_call */
    fanout->has_spare = has_item(fanout);
    if (fanout->has_spare && fanout->plan.has_item)
        weft_store(&fanout->has_vacancy, false, RELAXED);
    return fanout->has_spare;
}

static bool recruit(struct weft_fanout *fanout, bool was_spare) {
    weft_lock(&fanout->lock);
    count_working(fanout, was_spare);
    fanout->has_spare &= !was_spare;
    bool is_needed = !(was_spare && fanout->plan.is_led) && appoint_spare(fanout);
    weft_unlock(&fanout->lock);
    bool is_refused = is_needed && !submit_spare(fanout);
    if (is_refused)
        lose_spare(fanout);
    return !is_refused;
}

bool weft_fanout_recruit(struct weft_fanout *fanout) {
    return recruit(fanout, false);
}

/* True if the runner is now the spare, and false if it is not needed. */
static bool stop_working(struct weft_fanout *fanout) {
    weft_lock(&fanout->lock);
    bool was_last = count_working(fanout, -1) == 0;
    bool is_spare = !fanout->has_spare && (!was_last || appoint_spare(fanout));
    if (is_spare) {
        fanout->has_spare = true;
        weft_store(&fanout->has_vacancy, false, RELAXED);
    }
    weft_unlock(&fanout->lock);
    if (was_last)
        wake_spare(fanout);
    return is_spare;
}

/* ---- Standing by ---- */

static uint64_t count_moves(struct weft_fanout *fanout) {
    return fanout->plan.moves ? fanout->plan.moves(fanout) : weft_load(&fanout->cursor, RELAXED);
}

/* Whether `others` runners get through the items so fast that one more would only fight them for
 * the cursor. */
static bool others_keep_up(struct weft_fanout *fanout, unsigned others) {
    if (others == 0 || fanout->pool->cpu_count == 1)
        return false;
    uint64_t before = count_moves(fanout);
    weft_instant began = weft_os_now();
    while (weft_os_now() - began < PROBE && !is_closed(fanout))
        weft_os_relax();
    uint64_t moves = is_closed(fanout) ? 0 : count_moves(fanout) - before;
    return moves > (uint64_t)((weft_os_now() - began) * others / fanout->plan.tiny_move);
}

/* A thread that has been blocked resumes at once, though a stand-in has its place. Then a runner
 * makes up for that, unless there are no `others`. */
static bool is_one_too_many(struct weft_fanout *fanout, unsigned others) {
    if (others == 0 || fanout->plan.blocking)
        return false;
    return fanout->host ? weft_load(&fanout->host->members, RELAXED) > weft_pool_limit(fanout->pool)
                        : weft_pool_is_overstaffed(fanout->pool);
}

static bool spare_could_help(struct weft_fanout *fanout) {
    unsigned others = weft_load(&fanout->working, RELAXED);
    return !is_one_too_many(fanout, others) && !others_keep_up(fanout, others);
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

static bool has_item_or_is_missed(void *fanout, bool thorough) {
    return has_item(fanout) || spare_is_missed(fanout, thorough);
}

/* False if the pool may need this thread for something else, such as what the wait is for. */
static bool await(struct weft_fanout *fanout, struct weft_event *event,
                  bool (*is_over)(void *fanout, bool thorough)) {
    struct weft_wait wait = {
        .pool = fanout->pool, .event = event, .is_over = is_over, .arg = fanout};
    return weft_wait_until_needed(&wait) || weft_wait(&wait, PATIENCE);
}

/* Returns when it should work, or the gate is closed. True if it should go back to the queue
 * instead: the pool has been paused meanwhile, or may need this thread. */
static bool stand_by(struct weft_fanout *fanout) {
    struct weft_wait doze = {.pool = fanout->pool,
                             .event = &fanout->spare_is_missed,
                             .is_over = spare_is_missed,
                             .arg = fanout};
    weft_duration nap = FIRST_NAP;
    bool has_waited = false;
    for (; !is_closed(fanout); has_waited = true) {
        if (!spare_could_help(fanout)) {
            weft_wait(&doze, nap);
            nap = WEFT_MIN(2 * nap, WEFT_LONGEST_DOZE);
        } else if (has_item_or_is_missed(fanout, false)) {
            break;
        } else if (!await(fanout, &fanout->has_more, has_item_or_is_missed)) {
            return true;
        }
    }
    return has_waited && is_paused(fanout);
}

/* ---- Seats. In a guest's call, a worker needs one to work. ---- */

static bool has_seat_or_is_missed(void *arg, bool thorough) {
    struct weft_fanout *fanout = arg;
    return spare_is_missed(fanout, thorough) || weft_host_has_seat(fanout->host);
}

/* The only runner resumes the caller's work, and so does without. Those who have the seats may be
 * waiting for a lock that the caller holds. */
static bool sit_down(struct weft_fanout *fanout, struct weft_station *station) {
    if (weft_load(&fanout->working, RELAXED) > 0)
        return weft_station_join(station, fanout->host);
    weft_fetch_add(&fanout->host->members, 1, RELAXED);
    weft_store(&station->host, fanout->host, RELAXED);
    return true;
}

/* ---- Working ---- */

static unsigned count_others(struct weft_fanout *fanout) {
    return weft_load(&fanout->working, RELAXED) - 1;
}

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

struct weft_laps weft_laps_begin(void) {
    weft_instant now = weft_os_now();
    return (struct weft_laps){.length = 1, .began = now, .slice_ends = now + SLICE};
}

bool weft_laps_next(struct weft_laps *laps, struct weft_fanout *fanout) {
    weft_instant now = weft_os_now();
    bool items_are_short = now - laps->began < (weft_duration)laps->length * SHORT_ITEM;
    laps->length = items_are_short ? WEFT_MIN(laps->length + 1, LONGEST_LAP) : 1;
    laps->began = now;
    if (now < laps->slice_ends)
        return true;
    laps->gives_way = must_give_way(fanout);
    if (laps->gives_way || (items_are_short && others_keep_up(fanout, count_others(fanout))))
        return false;
    recruit(fanout, false); /* in case that has failed */
    laps->began = weft_os_now();
    laps->slice_ends = laps->began + SLICE;
    return !is_one_too_many(fanout, count_others(fanout));
}

static bool higher_work_waits(struct weft_fanout *fanout) {
    weft_pool *pool = fanout->pool;
    weft_priorities higher = weft_load(&fanout->group->level->ahead, RELAXED) &
                             weft_pool_used(pool) & weft_station_serves(weft_self()->station);
    return higher && !is_closed(fanout) && !is_paused(fanout) &&
           !weft_load(&pool->shortage, RELAXED) && weft_pool_has_work(pool, higher, false);
}

/* A leader would take its own spare straight back. So it has a stand-in start the work of higher
 * levels first, though not for long, as that may be waiting for a lock which it holds. */
static void let_higher_work_in(struct weft_fanout *fanout) {
    if (weft_station_is_guest(weft_self()->station) || weft_is_in_section() ||
        !higher_work_waits(fanout))
        return;
    struct weft_section section = weft_section_begin();
    for (weft_duration nap = FIRST_NAP; nap < LONGEST_COURTESY && higher_work_waits(fanout);
         nap *= 2)
        weft_nap(nap);
    weft_section_end(section);
}

static void serve(struct weft_fanout *fanout) {
    struct weft_station *station = weft_self()->station;
    bool needs_seat = fanout->host && !weft_load(&station->host, RELAXED);
    for (bool gives_way = false; !is_closed(fanout);) {
        if (!gives_way)
            gives_way = stand_by(fanout);
        if (is_closed(fanout) || (gives_way && submit_spare(fanout)))
            return;
        if (needs_seat && !sit_down(fanout, station)) {
            gives_way = !await(fanout, &fanout->host->seat_is_free, has_seat_or_is_missed) ||
                        is_paused(fanout);
            continue;
        }
        recruit(fanout, true);
        /* Its lock orders this look with that of a runner which has just resumed. */
        bool works = !is_one_too_many(fanout, count_others(fanout));
        gives_way = (works && fanout->plan.work(fanout)) || is_paused(fanout);
        bool is_spare = stop_working(fanout);
        if (needs_seat)
            weft_station_leave_call(station);
        if (!is_spare)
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
        frame.scope.place = caller->place;
    }
    frame.scope.fp_mode = fanout->fp_mode;
    weft_frame_enter(&frame, weft_os_fp_get());
    serve(fanout);
    if (fanout->plan.is_led && fanout->group->creator == weft_self())
        let_higher_work_in(fanout);
    weft_frame_leave(&frame);
    return 0;
}

void weft_fanout_work_here(struct weft_fanout *fanout) {
    weft_lock(&fanout->lock);
    bool is_spare = appoint_spare(fanout);
    weft_unlock(&fanout->lock);
    if (is_spare)
        weft_fanout_run(fanout);
}
