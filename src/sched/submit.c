/* Accepting tasks. Publishing a slot is the moment of acceptance: all that can fail comes first. */
#include "sched/submit.h"

#include "sched/group.h"
#include "sched/sleep.h"
#include "sched/take.h"
#include "sched/task.h"

/* ---- Admission. These return 0, one of Weft's codes or an errno value, and record no error: that
 * can run a payload's destructor, which must not happen while hazards are set. ---- */

static WEFT_COLD int admit_slowly(struct weft_set *set, uint32_t flags) {
    weft_pool *pool = set->pool;
    if (((flags | weft_set_flags(set)) & WEFT_CLOSED) ||
        ((flags & WEFT_DESTROYING) && !weft_scope_is_part_of(weft_self()->scope, pool)))
        return WEFT_ECLOSED;
    if (!(flags & WEFT_NO_WORKERS))
        return 0;
    weft_hazard_set(weft_own_hazard(WEFT_HAZARD_POOL), pool); /* or the worker might not wait */
    return weft_workers_ensure_one(pool);
}

WEFT_COLD int weft_set_refuse(struct weft_set *set, int refusal) {
    if (refusal == WEFT_ENOMEM)
        return weft_fail_stock(WEFT_ENOMEM);
    if (refusal != WEFT_ECLOSED)
        return weft_workers_fail(set->pool, refusal);
    bool by_group = set->group && (weft_set_flags(set) & WEFT_CLOSED);
    return weft_fail(WEFT_ECLOSED, "%s '%s' is closed", by_group ? "group" : "pool",
                     by_group ? set->name : set->pool->name);
}

enum { GATES = WEFT_CLOSED | WEFT_DESTROYING | WEFT_NO_WORKERS };

/* A submit asks this twice. First, so that refused submits neither use up slots nor keep a closer
 * waiting. Then after setting its hazard and making a SEQ_CST update that whoever raises one of
 * these flags reads next: either the submit sees the flag, or its hazard is seen. */
static inline int admit(struct weft_set *set) {
    uint32_t flags = weft_pool_flags(set->pool);
    return WEFT_UNLIKELY((flags | weft_set_flags(set)) & GATES) ? admit_slowly(set, flags) : 0;
}

/* The pool's own threads keep it alive and busy anyway, so its closer need not wait for them. */
static inline void announce_submit(weft_pool *pool) {
    if (!weft_own_station(pool))
        weft_hazard_set(weft_own_hazard(WEFT_HAZARD_POOL), pool);
}

/* ---- Queueing ---- */

static void count_uncounted(weft_pool *pool, int64_t change) {
    weft_fetch_add(&pool->uncounted, (uint64_t)change, SEQ_CST);
}

static inline int push(struct weft_set *set, weft_hazard *hazard, weft_fn fn, void *arg,
                       uint64_t tag, uint64_t *position) {
    for (;;) {
        struct weft_reservation reservation;
        struct weft_slot *slot = weft_fifo_reserve(&set->fifo, hazard, &reservation);
        if (WEFT_UNLIKELY(!slot))
            return WEFT_ENOMEM;
        *position = weft_reserved_position(reservation);
        int code = admit(set);
        slot->fn = fn;
        slot->arg = arg;
        if (WEFT_LIKELY(code == 0 && weft_fifo_publish(reservation, tag)))
            return 0;
        if (!set->group)
            count_uncounted(set->pool, -1);
        if (code != 0)
            return code;
    }
}

static inline int submit_to_pool(weft_pool *pool, weft_fn fn, void *arg, enum weft_slot_kind kind,
                                 size_t count) {
    weft_hazard *hazard = weft_own_hazard(WEFT_HAZARD_POOL);
    struct weft_crowding *crowding = &weft_self()->crowding;
    weft_crowding_before(crowding);
    uint64_t position = 0;
    int code = admit(&pool->set);
    if (WEFT_LIKELY(code == 0)) {
        announce_submit(pool);
        code = push(&pool->set, weft_own_hazard(WEFT_HAZARD_POOL_TAIL), fn, arg, kind, &position);
    }
    if (WEFT_LIKELY(code == 0)) {
        if (count > 1)
            count_uncounted(pool, (int64_t)count - 1);
        if (WEFT_UNLIKELY(weft_pool_needs_searcher_soon(pool, weft_activity(pool))) &&
            !(weft_pool_flags(pool) & WEFT_PAUSED))
            weft_workers_wake(pool);
    }
    weft_hazard_clear(hazard);
    weft_crowding_after(crowding, pool, position);
    return WEFT_UNLIKELY(code) ? weft_set_refuse(&pool->set, code) : 0;
}

/* Puts a ticket or a fence in the pool's queue. Returns one past its position; 0 without memory. */
static uint64_t push_marker(weft_pool *pool, uint64_t tag, weft_group *group) {
    for (;;) {
        struct weft_reservation reservation;
        struct weft_slot *slot = weft_fifo_reserve(
            &pool->set.fifo, weft_own_hazard(WEFT_HAZARD_POOL_TAIL), &reservation);
        if (!slot)
            return 0;
        count_uncounted(pool, -1);
        slot->arg = group;
        if (weft_fifo_publish(reservation, tag))
            return weft_self()->crowding.next_position = weft_reserved_position(reservation) + 1;
    }
}

/* Tasks from outside take their place in the pool's order through a ticket. A run of them to one
 * group shares the first one's. */
static void issue_ticket(weft_group *group, uint64_t stamp) {
    weft_pool *pool = group->set.pool;
    uint64_t end = weft_load(&group->ticket_end, ACQUIRE);
    if (end == weft_pool_queue_end(pool) && weft_load(&group->spent_end, SEQ_CST) < end)
        return;
    weft_group_keep(group);
    end = push_marker(pool, WEFT_SLOT_TICKET, group);
    if (end != 0) {
        weft_store(&group->ticket_end, end, RELEASE); /* only once the ticket is published */
    } else {
        /* The task is accepted, and a shelf needs no memory. */
        weft_group_release(group);
        weft_shelf_add(&pool->bottom->shelf, group, stamp);
    }
}

/* With one worker, where order shows: keeps later tasks from sharing a ticket that is ahead of the
 * task that is about to be shelved. Returns an end of the queue that no open ticket is just before.
 */
static uint64_t fence_queue(weft_pool *pool) {
    uint64_t end = weft_pool_queue_end(pool);
    if (end == weft_load(&pool->fence_end, RELAXED) || end <= weft_fifo_head(&pool->set.fifo))
        return end;
    uint64_t fence_end = push_marker(pool, WEFT_SLOT_VOID, NULL);
    weft_store(&pool->fence_end, fence_end, RELAXED);
    return WEFT_MAX(fence_end, end);
}

static int queue_in_group(weft_group *group, struct weft_station *station, weft_fn fn, void *arg,
                          enum weft_slot_kind kind) {
    weft_pool *pool = group->set.pool;
    uint64_t end =
        station && weft_pool_limit(pool) == 1 ? fence_queue(pool) : weft_pool_queue_end(pool);
    uint64_t stamp = weft_stamp(end, !station);
    int code = push(&group->set, weft_own_hazard(WEFT_HAZARD_GROUP_SEGMENT), fn, arg,
                    weft_tag(kind, stamp), &(uint64_t){0});
    if (code != 0)
        return code;
    if (station)
        weft_shelf_add(&station->shelf, group, stamp);
    else
        issue_ticket(group, stamp);
    weft_group_call_helpers(group);
    return 0;
}

static void count_submitted(weft_pool *pool, struct weft_station *station, int64_t change) {
    if (station)
        weft_station_count(&station->submitted, (uint64_t)change);
    else
        count_uncounted(pool, change); /* also the update that `admit` relies on */
}

static int submit_to_group(weft_group *group, weft_fn fn, void *arg, enum weft_slot_kind kind,
                           size_t count) {
    weft_pool *pool = group->set.pool;
    struct weft_station *station = weft_own_station(pool);
    int code = admit(&group->set);
    if (WEFT_LIKELY(code == 0)) {
        if (group->creator != weft_self() && !weft_load(&group->has_other_submitters, RELAXED))
            weft_store(&group->has_other_submitters, true, RELAXED);
        weft_hazard_set(weft_own_hazard(WEFT_HAZARD_GROUP), group);
        announce_submit(pool);
        count_submitted(pool, station, (int64_t)count);
        code = queue_in_group(group, station, fn, arg, kind);
        if (code != 0)
            count_submitted(pool, station, -(int64_t)count);
        else if (WEFT_UNLIKELY(weft_pool_needs_searcher_soon(pool, weft_activity(pool))))
            weft_workers_wake(pool);
    }
    weft_hazard_clear(weft_own_hazard(WEFT_HAZARD_GROUP));
    weft_hazard_clear(weft_own_hazard(WEFT_HAZARD_POOL));
    return WEFT_UNLIKELY(code) ? weft_set_refuse(&group->set, code) : 0;
}

bool weft_pool_has_submitters(weft_pool *pool) {
    (void)weft_pool_queue_end(pool);
    (void)weft_load(&pool->uncounted, SEQ_CST);
    return weft_hazard_is_held(WEFT_HAZARD_POOL, pool);
}

void weft_pool_await_submitters(weft_pool *pool) {
    if (weft_pool_has_submitters(pool))
        weft_hazard_await(WEFT_HAZARD_POOL, pool);
}

/* ---- The forms of a task ---- */

/* Takes over `record`, which holds `count` tasks. */
static int submit_record(struct weft_set *set, weft_fn fn, enum weft_slot_kind kind, void *record,
                         size_t count) {
    int code = set->group ? submit_to_group(set->group, fn, record, kind, count)
                          : submit_to_pool(set->pool, fn, record, kind, count);
    if (code != 0)
        weft_arena_free(record);
    return code;
}

static int submit_with(struct weft_set *set, weft_fn fn, void *arg, const weft_task_config *given,
                       size_t given_size) {
    weft_task_config config;
    weft_copy_struct(&config, sizeof config, given, given_size);
    if (!fn)
        return weft_fail_null("fn");
    if (config.copy_size > WEFT_MAX_COPY)
        return weft_fail(WEFT_EINVAL, "copy_size is %zu, above WEFT_MAX_COPY (%d)",
                         config.copy_size, WEFT_MAX_COPY);
    if (config.copy_size > 0 && !arg)
        return weft_fail_null("arg");

    size_t size = sizeof(struct weft_details) + config.copy_size + weft_text_size(config.name);
    struct weft_details *details = weft_arena_alloc(size, set->pool);
    if (!details)
        return weft_fail_stock(WEFT_ENOMEM);
    details->name = weft_text_copy(details->bytes + config.copy_size, config.name);
    details->done = config.done;
    details->context = config.context;
    details->arg = config.copy_size ? memcpy(details->bytes, arg, config.copy_size) : arg;
    return submit_record(set, fn, WEFT_SLOT_DETAILED, details, 1);
}

static int submit_copy(struct weft_set *set, weft_fn fn, const void *arg, size_t size) {
    if (size == 0 || size > WEFT_MAX_COPY)
        return weft_fail(WEFT_EINVAL, "size is %zu, not from 1 to WEFT_MAX_COPY (%d)", size,
                         WEFT_MAX_COPY);
    weft_task_config config = {.copy_size = size};
    return submit_with(set, fn, (void *)arg, &config, sizeof config);
}

static int submit_batch(struct weft_set *set, const weft_task *tasks, size_t count) {
    if (count == 0)
        return 0;
    if (!tasks)
        return weft_fail_null("tasks");
    if (count > PTRDIFF_MAX / sizeof *tasks)
        return weft_fail(WEFT_EINVAL, "count is %zu, more than any array holds", count);
    for (size_t i = 0; i < count; i++)
        if (!tasks[i].fn)
            return weft_fail(WEFT_EINVAL, "tasks[%zu].fn is NULL", i);

    struct weft_many *many = weft_arena_alloc(sizeof *many + count * sizeof *tasks, set->pool);
    if (!many)
        return weft_fail_stock(WEFT_ENOMEM);
    many->count = count;
    many->taken = 0;
    memcpy(many->tasks, tasks, count * sizeof *tasks);
    return submit_record(set, NULL, WEFT_SLOT_MANY, many, count);
}

int weft_submit(weft_pool *pool, weft_fn fn, void *arg) {
    int code = WEFT_LIKELY(fn) ? weft_pool_resolve(&pool) : weft_fail_null("fn");
    return code ? code : submit_to_pool(pool, fn, arg, WEFT_SLOT_PLAIN, 1);
}

int weft_submit_copy(weft_pool *pool, weft_fn fn, const void *arg, size_t size) {
    int code = weft_pool_resolve(&pool);
    return code ? code : submit_copy(&pool->set, fn, arg, size);
}

int weft_submit_batch(weft_pool *pool, const weft_task *tasks, size_t count) {
    int code = weft_pool_resolve(&pool);
    return code ? code : submit_batch(&pool->set, tasks, count);
}

int weft_submit_with_sized(weft_pool *pool, weft_fn fn, void *arg, const weft_task_config *config,
                           size_t size) {
    int code = weft_pool_resolve(&pool);
    return code ? code : submit_with(&pool->set, fn, arg, config, size);
}

int weft_group_submit(weft_group *group, weft_fn fn, void *arg) {
    int code = WEFT_LIKELY(fn) ? weft_group_check(group) : weft_fail_null("fn");
    return code ? code : submit_to_group(group, fn, arg, WEFT_SLOT_PLAIN, 1);
}

int weft_group_submit_copy(weft_group *group, weft_fn fn, const void *arg, size_t size) {
    int code = weft_group_check(group);
    return code ? code : submit_copy(&group->set, fn, arg, size);
}

int weft_group_submit_batch(weft_group *group, const weft_task *tasks, size_t count) {
    int code = weft_group_check(group);
    return code ? code : submit_batch(&group->set, tasks, count);
}

int weft_group_submit_with_sized(weft_group *group, weft_fn fn, void *arg,
                                 const weft_task_config *config, size_t size) {
    int code = weft_group_check(group);
    return code ? code : submit_with(&group->set, fn, arg, config, size);
}
