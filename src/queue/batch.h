/* Tasks that a worker has taken from a queue in one step and not yet started. They stay within
 * reach of other threads, oldest first. See batch.md. */
#ifndef WEFT_QUEUE_BATCH_H
#define WEFT_QUEUE_BATCH_H

#include "base/lock.h"

#include <weft/task.h>

#define WEFT_BATCH_SIZE WEFT_TUNED(32, 4)

struct weft_entry {
    weft_fn fn;
    void *arg;
    uint64_t detail; /* see sched/task.h */
};

/* Tasks of one pool or group and one level, in order, that a thread has to itself. */
struct weft_claim {
    struct weft_set *set;
    struct weft_level *level;
    unsigned count;
    struct weft_entry entries[WEFT_BATCH_SIZE];
};

static inline void weft_claim_begin(struct weft_claim *claim, struct weft_set *set,
                                    struct weft_level *level) {
    claim->set = set;
    claim->level = level;
    claim->count = 0;
}

/* Zero is an empty batch. */
struct weft_batch {
    WEFT_ATOMIC(int) left; /* the last `left` entries are still to be taken; may dip below 0 */
    struct weft_lock lock; /* held to fill the batch, and by thieves */
    struct weft_claim claim;
};

static inline bool weft_batch_has_tasks(struct weft_batch *batch) {
    return weft_load(&batch->left, SEQ_CST) > 0;
}

/* By the owner, when the batch is empty: offers all of the claim but its first `kept` tasks. */
void weft_batch_fill(struct weft_batch *batch, const struct weft_claim *claim, unsigned kept);

/* By the owner: the next task, valid until the next fill, or NULL. */
static inline const struct weft_entry *weft_batch_next(struct weft_batch *batch) {
    int left = weft_fetch_sub(&batch->left, 1, RELEASE); /* as in weft_fifo_pop */
    return left > 0 ? &batch->claim.entries[(int)batch->claim.count - left] : NULL;
}

/* By any thread: takes the older half, but at most `most`, and only if the tasks are `set`'s or
 * that is NULL. With a `most` of 0 it only says whether it could. */
bool weft_batch_steal(struct weft_batch *batch, const struct weft_set *set, unsigned most,
                      struct weft_claim *claim);

#endif
