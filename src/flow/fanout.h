/* What a map and a stream share: a group of *runners*, which are tasks that take items one by one
 * until a gate closes. See fanout.md. */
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

    /* Takes one item and sees it through. False if there was none to take. */
    bool (*step)(struct weft_fanout *fanout);
    /* Whether there is one now; NULL if there always is. Whoever makes it true signals `has_more`.
     */
    bool (*has_item)(struct weft_fanout *fanout);
    /* A runner that moves the cursor on in less time than this is only slowed by a second. */
    weft_duration tiny_move;
};

enum {
    WEFT_FANOUT_CLOSED = 1, /* no more items begin */
    WEFT_FANOUT_HALTED = 2  /* and those under way go no further */
};

struct weft_fanout { /* NOLINT(clang-analyzer-optin.performance.Padding) */
    /* Read for every item. */
    WEFT_OWN_LINE weft_atomic_u32 gate;
    struct weft_event has_more;
    weft_group *group;
    struct weft_fanout_plan plan;

    WEFT_OWN_LINE weft_atomic_u64 cursor; /* the steps' own, from 0; it rises with each item */

    WEFT_OWN_LINE struct weft_lock lock;
    weft_atomic_u32 working; /* runners, but for the spare; written under the lock */
    bool has_spare;
    struct weft_event spare_is_missed;
    struct weft_ledger ledger;
    const struct weft_scope *caller; /* may be NULL */
    weft_os_fp_mode fp_mode;
};

/* Resolves the pool, checks the plan and fills in its `max_running`. Fails as a public call does.
 */
int weft_fanout_check(weft_pool **pool, struct weft_fanout_plan *plan);

/* Starts a checked plan, unless its `max_running` has been lowered to 0. Fails as a public call
 * does, and then nothing has run. */
int weft_fanout_begin(struct weft_fanout *fanout, weft_pool *pool,
                      const struct weft_fanout_plan *plan);

/* Once the group is quiet: frees it, and returns as the call does. */
int weft_fanout_end(struct weft_fanout *fanout, bool is_complete);

/* ---- For the steps ---- */

void weft_fanout_close(struct weft_fanout *fanout, uint32_t flags);

/* Whether the gate has none of these flags, and nothing has stopped the work from outside. */
static inline bool weft_fanout_passes(struct weft_fanout *fanout, uint32_t flags) {
    struct weft_set *set = &fanout->group->set;
    if (WEFT_UNLIKELY(weft_token_cause(&set->token) || (weft_pool_flags(set->pool) & WEFT_STOPPED)))
        weft_fanout_close(fanout, WEFT_FANOUT_CLOSED | WEFT_FANOUT_HALTED);
    return WEFT_LIKELY(!(weft_load(&fanout->gate, RELAXED) & flags));
}

/* Records that the user's function has just returned `code` for this item, and halts the rest if
 * that `is_fatal`. Unless it is NULL, `*error` gets a reference. */
void weft_fanout_fail(struct weft_fanout *fanout, size_t index, int code, bool is_fatal,
                      const weft_error **error);

/* After one that has succeeded, so that the next starts with no last error. */
static inline void weft_fanout_forget_error(void) {
    if (WEFT_UNLIKELY(weft_local()->error))
        weft_clear_error();
}

#endif
