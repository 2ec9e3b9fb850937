/* The failures of a pool, a group or a loop, kept until a wait collects them. */
#ifndef WEFT_SCHED_LEDGER_H
#define WEFT_SCHED_LEDGER_H

#include "base/last_error.h"
#include "base/lock.h"
#include "base/token.h"

/* Zero is a clean ledger. */
struct weft_ledger {
    weft_atomic_u64 state; /* twice the number of collections, plus 1 if there is news */
    struct weft_lock lock;
    const weft_error *dropped; /* why work was last discarded, if any was */
    uint32_t repeating;        /* if not 0, `answer` has said so, and stands while this stop does */
    bool only_echo;            /* is what is pending */
    struct weft_verdict pending; /* not yet collected */
    struct weft_verdict answer;  /* the last collection, for the waits that overlapped it */
};

/* False if the ledger is too full for any wait to report this failure. A WEFT_ECANCELED from under
 * a canceled `token` is an echo: it is reported only if nothing else is, in whichever order they
 * came, so that a cancellation never replaces the failure that caused it. */
bool weft_ledger_record(struct weft_ledger *ledger, weft_failure failure,
                        const struct weft_token *token);

void weft_ledger_note_drop(struct weft_ledger *ledger, const weft_error *why);

/* Ends the repeating of a drop. Waits already under way still hear of it. */
void weft_ledger_forgive_drop(struct weft_ledger *ledger);

/* A wait takes a mark as it begins, and collects with it when all is quiet. */
static inline uint64_t weft_ledger_mark(struct weft_ledger *ledger) {
    return weft_load(&ledger->state, RELAXED) & ~(uint64_t)1;
}

static inline bool weft_ledger_is_clean(struct weft_ledger *ledger, uint64_t mark) {
    return weft_load(&ledger->state, RELAXED) == mark;
}

/* Returns the wait's code, and sets the last error. A drop stays on the books for good if the set
 * is `stopped_for_good`, and otherwise until `pool_stop`, which numbers the pool's stops and is 0
 * while it runs, changes. */
int weft_ledger_collect(struct weft_ledger *ledger, uint64_t mark, bool stopped_for_good,
                        uint32_t pool_stop);

/* Empties a ledger that no other thread uses, and gives what was never collected. */
struct weft_verdict weft_ledger_close(struct weft_ledger *ledger);

#endif
