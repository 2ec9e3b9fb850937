/* The forms that a task takes in a queue, and its end: run or discarded, then accounted for. */
#ifndef WEFT_SCHED_TASK_H
#define WEFT_SCHED_TASK_H

#include "sched/details.h"
#include "sched/frame.h"

/* A slot's tag is its kind and a number: in a group's queue its stamp (see take.h), and for a turn
 * its generation (see turn.h). */
enum weft_slot_kind {
    WEFT_SLOT_TASK = WEFT_SLOT_VOID + 1, /* if `fn` is NULL, `arg` is a weft_details */
    WEFT_SLOT_BRIEF,                     /* `arg` is a weft_brief */
    WEFT_SLOT_MANY,   /* `arg` is a weft_many, which stays at the front until it is used up */
    WEFT_SLOT_TICKET, /* `arg` is a group whose tasks take this place in the level's order */
    WEFT_SLOT_TURN,   /* `arg` is a limited group, one of whose tasks does */
    WEFT_SLOT_KINDS = 8
};

static inline uint64_t weft_tag(enum weft_slot_kind kind, uint64_t stamp) {
    return stamp * WEFT_SLOT_KINDS + kind;
}

static inline enum weft_slot_kind weft_tag_kind(uint64_t tag) {
    return (enum weft_slot_kind)(tag % WEFT_SLOT_KINDS);
}

static inline uint64_t weft_tag_stamp(uint64_t tag) {
    return tag / WEFT_SLOT_KINDS;
}

/* A submitted batch fills one slot, so it is accepted whole or not at all. */
struct weft_many {
    size_t count, taken;
    weft_task tasks[]; /* as in a slot */
};

/* An entry with a `fn` is a plain task, and its `detail` is its index in a batch, or the first of
 * these. Without one, they say that its `arg` is a weft_details or a weft_brief; any other `detail`
 * is the generation of a turn. */
#define WEFT_NO_DETAIL UINT64_MAX
#define WEFT_IS_BRIEF (UINT64_MAX - 1)

/* For a slot that holds one task, or a turn. */
static inline struct weft_entry weft_slot_entry(const struct weft_slot *slot, uint64_t tag) {
    enum weft_slot_kind kind = weft_tag_kind(tag);
    uint64_t detail = kind == WEFT_SLOT_BRIEF ? WEFT_IS_BRIEF : WEFT_NO_DETAIL;
    return (struct weft_entry){slot->fn, slot->arg,
                               kind == WEFT_SLOT_TURN ? weft_tag_stamp(tag) : detail};
}

static inline struct weft_entry weft_task_entry(weft_task task, uint64_t index) {
    return (struct weft_entry){task.fn, task.arg, task.fn ? index : WEFT_NO_DETAIL};
}

static inline struct weft_entry weft_details_entry(struct weft_details *details) {
    return (struct weft_entry){NULL, details, WEFT_NO_DETAIL};
}

/* What a thread does with the tasks that it is given. */
enum weft_runner_kind {
    WEFT_RUNS,
    WEFT_RUNS_OWN, /* ones that it was submitting, and that no bound has admitted */
    WEFT_DISCARDS,
    WEFT_EVICTS, /* discards to make room */
    WEFT_BURIES  /* ones that were evicted earlier, and have only their hooks left */
};

/* A thread's state while it ends tasks of one set and level. */
struct weft_runner {
    struct weft_frame frame;
    struct weft_set *set;
    struct weft_level *level;
    struct weft_lane *lane; /* only if it runs */
    enum weft_runner_kind kind;
    unsigned evicted;
    unsigned further; /* tasks that turns have gone on to, beyond their first */
};

/* Enters a scope for the tasks, which weft_frame_leave leaves. `current` is as for a frame. */
void weft_runner_enter(struct weft_runner *runner, struct weft_set *set, struct weft_level *level,
                       enum weft_runner_kind kind, weft_os_fp_mode current);

/* Moves on to tasks of another set, in the same scope. */
static inline void weft_runner_switch(struct weft_runner *runner, struct weft_set *set) {
    runner->set = set;
    runner->frame.scope.group = set->group;
    runner->frame.scope.token = &set->token;
}

/* Why a task must not start, or NULL. */
const weft_error *weft_task_doom(struct weft_set *set, const struct weft_details *details);

/* Runs, parks or discards a task that the caller has to itself. */
void weft_task_handle(struct weft_runner *runner, struct weft_details *details);

void weft_task_dispatch_fully(struct weft_runner *runner, const struct weft_entry *entry);
void weft_task_conclude_plain(struct weft_runner *runner, const struct weft_entry *entry, int code);

/* The same as the first of those, for a runner of kind WEFT_RUNS. `flags` are the pool's. */
static inline void weft_task_dispatch(struct weft_runner *runner, const struct weft_entry *entry,
                                      uint32_t flags) {
    struct weft_set *set = runner->set;
    flags |= weft_set_flags(set);
    if (WEFT_UNLIKELY(!entry->fn ||
                      (flags & (WEFT_STOPPED | WEFT_BOUNDED | WEFT_MEASURED | WEFT_BLOCKING)))) {
        weft_task_dispatch_fully(runner, entry);
        return;
    }
    weft_lane_count(runner->lane, WEFT_STARTED, 1);
    int code = entry->fn(entry->arg);
    weft_frame_check_joined(&runner->frame);
    if (WEFT_UNLIKELY(code || set->done || weft_local()->error))
        weft_task_conclude_plain(runner, entry, code);
    else
        weft_lane_count(runner->lane, WEFT_FINISHED, 1);
}

/* Takes a task that will never start off the queue's books. */
void weft_task_strike_off(struct weft_set *set, struct weft_level *level);

/* Ends a claim's tasks on the calling thread, without running or settling them. Returns how many it
 * evicted. The caller is running, or has a hold. */
unsigned weft_claim_drop(const struct weft_claim *claim, enum weft_runner_kind kind);

/* The same, and settles them. */
unsigned weft_claim_discard(const struct weft_claim *claim, enum weft_runner_kind kind);

/* Discards and settles one that is in no queue. */
void weft_task_discard_held(struct weft_set *set, struct weft_level *level,
                            struct weft_details *details);

/* Logs and counts a failure that no wait will report. `pool` may be NULL. */
void weft_failure_uncollected(weft_pool *pool, weft_failure failure);

/* Closes the ledger of a set that is being freed, and does that for what is still in it. */
void weft_set_close_ledger(struct weft_set *set);

#endif
