/* What maps, streams and graph runs share: a group of *runners*, which are tasks that take items
 * one by one until a gate closes. See fanout.md. */
#ifndef WEFT_FLOW_FANOUT_H
#define WEFT_FLOW_FANOUT_H

#include "sched/group.h"

struct weft_fanout;

struct weft_fanout_plan {
    const char *label;
    unsigned max_running;
    bool blocking;
    weft_token *token;
    weft_duration timeout;

    /* Takes items by way of weft_fanout_work, and returns what that does. */
    bool (*work)(struct weft_fanout *fanout);
    /* Whether there is one to take; NULL if there always is. It takes no lock. Whoever makes it
     * true does that with SEQ_CST, and then weft_fanout_call. */
    bool (*has_item)(struct weft_fanout *fanout);
    /* A count that rises with each item; NULL for the cursor. */
    uint64_t (*moves)(struct weft_fanout *fanout);
    /* A runner that moves that on in less time than this is only slowed by a second. */
    weft_duration tiny_move;
    /* By a caller that works too, and so submits no first runner. Its items are often single, so
     * `work` recruits for itself, once it has taken its first. */
    bool is_led;
};

enum {
    WEFT_FANOUT_CLOSED = 1, /* no more items begin */
    WEFT_FANOUT_HALTED = 2  /* and those under way go no further */
};

struct weft_fanout { /* NOLINT(clang-analyzer-optin.performance.Padding) */
    /* Read for every item. */
    WEFT_OWN_LINE weft_atomic_u32 gate;
    weft_atomic_u32 has_vacancy; /* for a spare, once there is an item; written under the lock */
    struct weft_event has_more;
    weft_pool *pool;
    weft_group *group;
    const struct weft_token *given; /* to the group; else its own, to save a branch */
    struct weft_fanout_plan plan;

    WEFT_OWN_LINE weft_atomic_u64 cursor; /* the steps' own, from 0; it rises with each item */

    WEFT_OWN_LINE struct weft_lock lock;
    weft_atomic_u32 working; /* runners, but for the spare; written under the lock */
    bool has_spare;
    struct weft_event spare_is_missed;
    struct weft_ledger ledger;
    const struct weft_scope *caller; /* may be NULL */
    struct weft_station *host;       /* the guest whose call it is part of, if any */
    weft_os_fp_mode fp_mode;
};

/* Resolves the pool, checks the plan and fills in its `max_running`. Fails as a public call does.
 */
int weft_fanout_check(weft_pool **pool, struct weft_fanout_plan *plan);

/* Makes the group for a checked plan. Fails as a public call does, as when it is canceled already.
 */
int weft_fanout_open(struct weft_fanout *fanout, weft_pool *pool,
                     const struct weft_fanout_plan *plan);

/* The same, and submits the first runner, unless `max_running` has been lowered to 0. */
int weft_fanout_begin(struct weft_fanout *fanout, weft_pool *pool,
                      const struct weft_fanout_plan *plan);

/* Once the group is quiet: frees it, and gives the call's verdict. */
struct weft_verdict weft_fanout_end(struct weft_fanout *fanout, bool is_complete);

/* ---- For the steps ---- */

void weft_fanout_close(struct weft_fanout *fanout, uint32_t flags);

/* Whether the gate has none of these flags, and nothing has stopped the work from outside. The
 * pool's token needs no look, as its cancel stops it first. */
static inline bool weft_fanout_passes(struct weft_fanout *fanout, uint32_t flags) {
    if (WEFT_UNLIKELY(weft_load(&fanout->group->set.token.reason, RELAXED) ||
                      weft_load(&fanout->given->reason, RELAXED) ||
                      (weft_load(&fanout->pool->set.flags, RELAXED) & WEFT_STOPPED)))
        weft_fanout_close(fanout, WEFT_FANOUT_CLOSED | WEFT_FANOUT_HALTED);
    return WEFT_LIKELY(!(weft_load(&fanout->gate, RELAXED) & flags));
}

/* Submits a spare if one is due. False if that is refused. */
bool weft_fanout_recruit(struct weft_fanout *fanout);

/* After making `has_item` true: finds a runner for it, if more could work. */
static inline void weft_fanout_call(struct weft_fanout *fanout) {
    weft_event_signal(&fanout->has_more);
    if (WEFT_UNLIKELY(weft_load(&fanout->has_vacancy, SEQ_CST)))
        weft_fanout_recruit(fanout);
}

/* The error for a code that the user's function has just returned. The format says which function,
 * for the message of a bare code. */
const weft_error *weft_fanout_claim_error(int code, const char *format, ...) WEFT_PRINTF(2, 3);

/* Records a failure, and stops the rest if it `is_fatal`. It is logged if no wait can report it,
 * unless it `is_kept` elsewhere. */
void weft_fanout_record(struct weft_fanout *fanout, weft_failure failure, bool is_fatal,
                        bool is_kept);

/* Both of those, for an item. Unless it is NULL, `*error` gets a reference. */
void weft_fanout_fail(struct weft_fanout *fanout, size_t index, int code, bool is_fatal,
                      const weft_error **error);

/* After one that has succeeded, so that the next starts with no last error. */
static inline void weft_fanout_forget_error(void) {
    if (WEFT_UNLIKELY(weft_local()->error))
        weft_clear_error();
}

#endif
