/* The forms that a task takes in a queue, and its end: run or discarded, then accounted for. */
#ifndef WEFT_SCHED_TASK_H
#define WEFT_SCHED_TASK_H

#include "sched/pool.h"

/* A slot's tag is its kind and, in a group's queue, its stamp (see take.h). */
enum weft_slot_kind {
    WEFT_SLOT_PLAIN = WEFT_SLOT_VOID + 1,
    WEFT_SLOT_DETAILED, /* `arg` is a weft_details */
    WEFT_SLOT_MANY,     /* `arg` is a weft_many, which stays at the front until it is used up */
    WEFT_SLOT_TICKET,   /* `arg` is a group whose tasks take this place in the pool's order */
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

/* A task's options, kept out of line so that plain tasks do not pay for them. */
struct weft_details {
    const char *name;
    weft_done_fn done;
    void *context;
    void *arg;
    _Alignas(max_align_t) unsigned char bytes[]; /* the copied argument, then the name */
};

/* A submitted batch fills one slot, so it is accepted whole or not at all. */
struct weft_many {
    size_t count, taken;
    weft_task tasks[];
};

/* An entry's `detail` is 0 for a plain task, this if its `arg` is a weft_details, or else
 * WEFT_FIRST_INDEX plus its index in a submitted batch. */
enum { WEFT_HAS_DETAILS = 1, WEFT_FIRST_INDEX };

/* ---- Scopes ---- */

#ifdef WEFT_CHECK_FORKS
#define WEFT_CHECKS_FORKS true
#else
#define WEFT_CHECKS_FORKS false
#endif

/* What a thread puts aside while it runs something in a scope of its own. */
struct weft_frame {
    struct weft_scope scope;
    const struct weft_scope *outer;
    struct weft_verdict outer_error;
    weft_os_fp_mode outer_fp_mode;
    uint32_t outer_unjoined;
};

/* Makes `frame->scope` the thread's, with an empty error slot, and in its floating-point mode
 * instead of the `current` one. */
void weft_frame_enter(struct weft_frame *frame, weft_os_fp_mode current);
void weft_frame_leave(struct weft_frame *frame);

/* Enters a scope for tasks of `set`. */
void weft_frame_enter_set(struct weft_frame *frame, struct weft_set *set, weft_os_fp_mode current);

static inline void weft_frame_check_joined(const struct weft_frame *frame) {
    if (WEFT_CHECKS_FORKS && weft_self()->unjoined != frame->outer_unjoined)
        weft_os_abort("weft: a task returned with a job that it has not joined");
}

/* What labels a failure in this scope. */
const char *weft_scope_label(const struct weft_scope *scope);

/* ---- Ends. The frame is one for the task's set. ---- */

void weft_task_run_fully(struct weft_station *station, struct weft_set *set,
                         struct weft_frame *frame, const struct weft_entry *entry);
void weft_task_conclude(struct weft_station *station, struct weft_set *set,
                        struct weft_frame *frame, const struct weft_entry *entry, int code);
void weft_task_discard(struct weft_set *set, struct weft_frame *frame,
                       const struct weft_entry *entry);

/* Runs the task, or discards it if its set has been stopped. `flags` are the pool's. */
static inline void weft_task_dispatch(struct weft_station *station, struct weft_set *set,
                                      struct weft_frame *frame, const struct weft_entry *entry,
                                      uint32_t flags) {
    if (WEFT_UNLIKELY((flags | weft_set_flags(set)) & WEFT_STOPPED)) {
        weft_task_discard(set, frame, entry);
        return;
    }
    weft_station_count(&station->started, 1);
    if (WEFT_UNLIKELY(entry->detail == WEFT_HAS_DETAILS)) {
        weft_task_run_fully(station, set, frame, entry);
    } else {
        int code = entry->fn(entry->arg);
        if (WEFT_UNLIKELY(code || set->done || weft_local()->error))
            weft_task_conclude(station, set, frame, entry, code);
    }
    weft_frame_check_joined(frame);
    weft_station_count(&station->finished, 1);
}

/* Discards a claim's tasks on the calling thread, and settles them. */
void weft_claim_discard(const struct weft_claim *claim);

/* Logs and counts a failure that no wait will report. `pool` may be NULL. */
void weft_failure_uncollected(weft_pool *pool, weft_failure failure);

/* Closes the ledger of a set that is being freed, and does that for what is still in it. */
void weft_set_close_ledger(struct weft_set *set);

#endif
