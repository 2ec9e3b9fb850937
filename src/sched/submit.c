/* Accepting tasks. Publishing a slot is the moment of acceptance: all that can fail comes first. */
#include "sched/admission.h"
#include "sched/errand.h"
#include "sched/sleep.h"
#include "sched/solo.h"
#include "sched/take.h"
#include "sched/turn.h"

/* ---- The gate. These return 0, one of Weft's codes or an errno value, and record no error: that
 * can run a payload's destructor, which must not happen while hazards are set. ---- */

enum { GATES = WEFT_DESTROYING | WEFT_NO_WORKERS };

/* Whoever has a group's handle is done submitting before it gives that up. Others must be told. */
static inline uint32_t gates_for(const struct weft_submission *submission) {
    bool may_be_late = submission->is_unattended || submission->has_lingered;
    return GATES | (submission->is_sequel ? WEFT_STOPPED : WEFT_CLOSED) |
           (may_be_late && !submission->keeps_group_busy ? WEFT_RELEASED : 0);
}

static inline uint32_t flags_of(struct weft_set *set) {
    return weft_pool_flags(set->pool) | weft_set_flags(set);
}

static bool shuts_out(struct weft_set *set, uint32_t flags) {
    const struct weft_scope *caller = weft_self()->scope;
    return (flags & (WEFT_CLOSED | WEFT_STOPPED)) ||
           ((flags & WEFT_DESTROYING) && !weft_scope_is_part_of(caller, set->pool)) ||
           ((flags & WEFT_RELEASED) && !weft_scope_is_part_of(caller, set->group));
}

bool weft_submission_is_shut_out(const struct weft_submission *submission) {
    uint32_t flags = flags_of(submission->set) & gates_for(submission);
    return WEFT_UNLIKELY(flags) && shuts_out(submission->set, flags);
}

static WEFT_COLD int admit_slowly(struct weft_set *set, uint32_t flags) {
    if (shuts_out(set, flags))
        return WEFT_ECLOSED;
    if (!(flags & WEFT_NO_WORKERS))
        return 0;
    weft_hazard_set(weft_own_hazard(WEFT_HAZARD_POOL),
                    set->pool); /* or the worker might not wait */
    return weft_workers_ensure_one(set->pool);
}

WEFT_COLD int weft_set_refuse(struct weft_set *set, int refusal) {
    if (refusal == WEFT_ENOMEM)
        return weft_fail_stock(WEFT_ENOMEM);
    if (refusal != WEFT_ECLOSED)
        return weft_workers_fail(set->pool, refusal);
    bool by_pool = weft_pool_flags(set->pool) & (WEFT_CLOSED | WEFT_DESTROYING);
    if (!set->group || (by_pool && !(weft_set_flags(set) & WEFT_CLOSED)))
        return weft_fail(WEFT_ECLOSED, "pool '%s' is closed", set->pool->name);
    bool by_group = weft_set_flags(set) & (WEFT_CLOSED | WEFT_RELEASED);
    const weft_error *cause = weft_load(&set->token.reason, ACQUIRE);
    return weft_fail_with(&(weft_error_config){.cause = cause}, WEFT_ECLOSED, "%s '%s' is closed",
                          by_group ? "group" : "pool", by_group ? set->name : set->pool->name);
}

/* A submit asks this twice. First, so that refused submits neither use up slots nor keep a closer
 * waiting. Then after setting its hazard and making a SEQ_CST update that whoever raises one of
 * these flags reads next: either the submit sees the flag, or its hazard is seen. */
static inline int admit(const struct weft_submission *submission) {
    uint32_t flags = flags_of(submission->set) & gates_for(submission);
    return WEFT_UNLIKELY(flags) ? admit_slowly(submission->set, flags) : 0;
}

/* The pool's own threads keep it alive and busy anyway, so its closer need not wait for them. */
static inline void announce_submit(weft_pool *pool) {
    if (!weft_own_station(pool))
        weft_hazard_set(weft_own_hazard(WEFT_HAZARD_POOL), pool);
}

bool weft_pool_has_submitters(weft_pool *pool) {
    WEFT_EACH_LEVEL (level, pool, weft_pool_used(pool)) {
        (void)weft_level_end(level);
        (void)weft_load(&level->uncounted, SEQ_CST);
    }
    return weft_hazard_is_held(WEFT_HAZARD_POOL, pool);
}

void weft_pool_await_submitters(weft_pool *pool) {
    if (weft_pool_has_submitters(pool))
        weft_hazard_await(WEFT_HAZARD_POOL, pool);
}

/* ---- Slots ---- */

static inline void count_uncounted(struct weft_level *level, int64_t change) {
    weft_fetch_add(&level->uncounted, (uint64_t)change, SEQ_CST);
}

static inline void count_submitted(struct weft_level *level, struct weft_station *station,
                                   int64_t change) {
    if (station)
        weft_lane_count(weft_lane(station, level), WEFT_SUBMITTED, (uint64_t)change);
    else
        count_uncounted(level, change); /* also the update that `admit` relies on */
}

static WEFT_ALWAYS_INLINE int push(const struct weft_submission *submission, struct weft_fifo *fifo,
                                   weft_hazard *hazard, uint64_t tag, uint64_t *position) {
    for (;;) {
        struct weft_reservation reservation;
        struct weft_slot *slot = weft_fifo_reserve(fifo, hazard, &reservation);
        if (WEFT_UNLIKELY(!slot))
            return WEFT_ENOMEM;
        *position = weft_reserved_position(reservation);
        int code = admit(submission);
        slot->fn = submission->task.fn;
        slot->arg = submission->task.arg;
        struct weft_details *details = weft_submission_details(submission);
        if (submission->set->group && details && details->solo)
            details->solo->posted = (struct weft_posting){slot, *position};
        if (WEFT_LIKELY(code == 0 && weft_fifo_publish(reservation, tag)))
            return 0;
        if (!submission->set->group)
            count_uncounted(submission->level, -1);
        if (code != 0)
            return code;
    }
}

/* Queues what is not a new task. Returns one past its position; 0 without memory. */
static uint64_t push_marker(struct weft_level *level, uint64_t tag, void *arg) {
    for (;;) {
        struct weft_reservation reservation;
        struct weft_slot *slot =
            weft_fifo_reserve(&level->fifo, weft_tail_hazard(level), &reservation);
        if (!slot)
            return 0;
        count_submitted(level, weft_own_station(level->pool), -1);
        slot->arg = arg;
        if (weft_fifo_publish(reservation, tag))
            return weft_self()->crowding.next_position = weft_reserved_position(reservation) + 1;
    }
}

uint64_t weft_level_mark(struct weft_level *level, uint64_t tag, weft_group *group, bool has_one) {
    if (!has_one)
        weft_group_keep(group);
    uint64_t end = push_marker(level, tag, group);
    if (end == 0 && !has_one)
        weft_group_let_go(group);
    return end;
}

bool weft_level_post(struct weft_level *level, struct weft_shelved *task) {
    return push_marker(level, WEFT_SLOT_TASK, task->details) != 0 ||
           weft_shelf_add(&weft_lane(level->pool->bottom, level)->shelf, task,
                          weft_stamp(weft_level_end(level), false));
}

/* With one worker, where order shows: keeps later tasks from sharing a ticket that is ahead of the
 * task that is about to be shelved. Returns an end of the queue that no open ticket is just before.
 */
static uint64_t fence_queue(struct weft_level *level) {
    uint64_t end = weft_level_end(level);
    if (end == weft_load(&level->fence_end, RELAXED) || end <= weft_fifo_head(&level->fifo))
        return end;
    uint64_t fence_end = push_marker(level, WEFT_SLOT_VOID, NULL);
    weft_store(&level->fence_end, fence_end, RELAXED);
    return WEFT_MAX(fence_end, end);
}

static inline uint64_t shelf_stamp(struct weft_level *level) {
    bool order_shows = weft_pool_limit(level->pool) == 1;
    return weft_stamp(order_shows ? fence_queue(level) : weft_level_end(level), false);
}

uint64_t weft_level_shelf_stamp(struct weft_level *level) {
    return shelf_stamp(level);
}

/* ---- To a pool ---- */

/* During a pause there is work only if some group is finishing. */
static inline void find_worker(weft_pool *pool) {
    if (WEFT_LIKELY(!weft_pool_needs_searcher_soon(pool, weft_activity(pool))))
        return;
    if (!(weft_pool_flags(pool) & WEFT_PAUSED) || weft_load(&pool->finishing_count, SEQ_CST) > 0)
        weft_workers_wake(pool);
}

static WEFT_ALWAYS_INLINE int submit_to_pool(const struct weft_submission *submission) {
    struct weft_level *level = submission->level;
    weft_pool *pool = submission->set->pool;
    weft_hazard *hazard = weft_own_hazard(WEFT_HAZARD_POOL);
    struct weft_crowding *crowding = &weft_self()->crowding;
    weft_crowding_before(crowding);
    uint64_t position = 0;
    int code = admit(submission);
    if (WEFT_LIKELY(code == 0)) {
        announce_submit(pool);
        code = push(submission, &level->fifo, weft_tail_hazard(level), submission->kind, &position);
    }
    if (WEFT_LIKELY(code == 0)) {
        if (submission->count > 1)
            count_uncounted(level, (int64_t)submission->count - 1);
        find_worker(pool);
    }
    weft_hazard_clear(hazard);
    weft_crowding_after(crowding, level, position);
    return WEFT_UNLIKELY(code) ? weft_set_refuse(&pool->set, code) : 0;
}

/* A task's solo goes on its shelf, from which a waiter can take it back. */
static int shelve_solo(const struct weft_submission *submission, struct weft_station *station,
                       struct weft_solo *solo) {
    struct weft_level *level = submission->level;
    int code = admit(submission);
    if (WEFT_LIKELY(code == 0)) {
        count_submitted(level, station, 1);
        weft_shelf_add(weft_open_shelf(station, level), &solo->shelved, shelf_stamp(level));
        find_worker(level->pool);
    }
    weft_hazard_clear(weft_own_hazard(WEFT_HAZARD_POOL));
    return WEFT_UNLIKELY(code) ? weft_set_refuse(submission->set, code) : 0;
}

/* ---- To a group ---- */

/* Tasks from outside take their place in the level's order through a ticket. A run of them to one
 * group shares the first one's. */
static WEFT_ALWAYS_INLINE void issue_ticket(weft_group *group, uint64_t stamp) {
    uint64_t end = weft_load(&group->ticket_end, ACQUIRE);
    if (end == weft_level_end(group->level) && weft_load(&group->spent_end, SEQ_CST) < end)
        return;
    end = weft_level_mark(group->level, WEFT_SLOT_TICKET, group, false);
    if (end != 0)
        weft_store(&group->ticket_end, end, RELEASE); /* only once the ticket is published */
    else
        weft_group_shelve(group, stamp); /* the task is accepted, and a shelf needs no memory */
}

static WEFT_ALWAYS_INLINE int queue_in_group(const struct weft_submission *submission,
                                             struct weft_station *station) {
    weft_group *group = submission->set->group;
    uint64_t stamp = 0; /* a turn from outside needs none */
    if (station)
        stamp = shelf_stamp(group->level);
    else if (!group->max_running)
        stamp = weft_stamp(weft_level_end(group->level), true);
    int code = push(submission, &group->fifo, weft_own_hazard(WEFT_HAZARD_GROUP_SEGMENT),
                    weft_tag(submission->kind, stamp), &(uint64_t){0});
    if (code != 0)
        return code;
    if (group->max_running)
        weft_turn_offer(group, station, stamp);
    else if (station)
        weft_shelf_add(weft_open_shelf(station, group->level), &group->shelved, stamp);
    else
        issue_ticket(group, stamp);
    weft_group_call_helpers(group);
    return 0;
}

static WEFT_ALWAYS_INLINE int submit_to_group(const struct weft_submission *submission) {
    weft_group *group = submission->set->group;
    weft_pool *pool = group->set.pool;
    struct weft_station *station = weft_own_station(pool);
    int64_t count = (int64_t)submission->count;
    int code = admit(submission);
    if (WEFT_LIKELY(code == 0)) {
        if (group->creator != weft_self() && !weft_load(&group->has_other_submitters, RELAXED))
            weft_store(&group->has_other_submitters, true, RELAXED);
        weft_hazard_set(weft_own_hazard(WEFT_HAZARD_GROUP), group);
        announce_submit(pool);
        count_submitted(group->level, station, count);
        code = queue_in_group(submission, station);
        if (code != 0)
            count_submitted(group->level, station, -count);
        else if (WEFT_UNLIKELY(group->is_blocking))
            weft_errands_call(pool);
        else
            find_worker(pool);
    }
    weft_hazard_clear(weft_own_hazard(WEFT_HAZARD_GROUP));
    weft_hazard_clear(weft_own_hazard(WEFT_HAZARD_POOL));
    return WEFT_UNLIKELY(code) ? weft_set_refuse(&group->set, code) : 0;
}

int weft_enqueue(const struct weft_submission *submission) {
    if (submission->set->group)
        return submit_to_group(submission);
    struct weft_details *details = weft_submission_details(submission);
    struct weft_station *station = weft_own_station(submission->set->pool);
    if (details && details->solo && station)
        return shelve_solo(submission, station, details->solo);
    return submit_to_pool(submission);
}

/* ---- Plain tasks ---- */

static inline struct weft_submission plain(struct weft_set *set, struct weft_level *level,
                                           weft_fn fn, void *arg) {
    return (struct weft_submission){
        .set = set, .level = level, .task = {fn, arg}, .kind = WEFT_SLOT_TASK, .count = 1};
}

static WEFT_NOINLINE int submit_plain_fully(struct weft_set *set, struct weft_level *level,
                                            weft_fn fn, void *arg) {
    struct weft_submission submission = plain(set, level, fn, arg);
    return weft_submit_fully(&submission);
}

static WEFT_ALWAYS_INLINE int submit_plain(weft_pool *pool, struct weft_level *level, weft_fn fn,
                                           void *arg) {
    if (!weft_goes_straight_in(&pool->set, level))
        return submit_plain_fully(&pool->set, level, fn, arg);
    struct weft_submission submission = plain(&pool->set, level, fn, arg);
    return submit_to_pool(&submission);
}

int weft_submit(weft_pool *pool, weft_fn fn, void *arg) {
    int code = WEFT_LIKELY(fn) ? weft_pool_resolve(&pool) : weft_fail_null("fn");
    return code ? code : submit_plain(pool, pool->usual, fn, arg);
}

int weft_submit_at(weft_pool *pool, weft_priority priority, weft_fn fn, void *arg) {
    int code = WEFT_LIKELY(fn) ? weft_pool_resolve(&pool) : weft_fail_null("fn");
    if (code != 0)
        return code;
    struct weft_level *level = weft_level_find(pool, priority);
    if (WEFT_UNLIKELY(!level))
        return weft_error_code(weft_last_error());
    weft_level_use(level);
    return submit_plain(pool, level, fn, arg);
}

int weft_group_submit(weft_group *group, weft_fn fn, void *arg) {
    int code = WEFT_LIKELY(fn) ? weft_group_check(group) : weft_fail_null("fn");
    if (code != 0)
        return code;
    if (!weft_goes_straight_in(&group->set, group->level))
        return submit_plain_fully(&group->set, group->level, fn, arg);
    struct weft_submission submission = plain(&group->set, group->level, fn, arg);
    return submit_to_group(&submission);
}
