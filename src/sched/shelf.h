/* The groups that one thread's tasks have submitted to. A group is on at most one shelf, however
 * many tasks it has, so recursion through groups leaves nothing behind in the pool's queue. */
#ifndef WEFT_SCHED_SHELF_H
#define WEFT_SCHED_SHELF_H

#include "base/heap.h"
#include "queue/batch.h"

#include <weft/group.h>

/* Zero is an empty shelf. Its lock comes before a group's. */
struct weft_shelf {
    struct weft_lock lock;
    weft_atomic_u64 front;   /* one more than the first group's stamp; 0 if there is none */
    struct weft_heap groups; /* by stamp; equals take turns */
};

#define WEFT_NO_STAMP UINT64_MAX

/* The stamp of the first group, or WEFT_NO_STAMP. */
static inline uint64_t weft_shelf_stamp(struct weft_shelf *shelf) {
    return weft_load(&shelf->front, SEQ_CST) - 1;
}

/* After a submit with this stamp: makes sure that the group is on some shelf. */
void weft_shelf_add(struct weft_shelf *shelf, weft_group *group, uint64_t stamp);

/* Takes up to `most` tasks of the first group, with stamps up to `newest`. A false may just mean
 * that the group had to be moved or removed. */
bool weft_shelf_take(struct weft_shelf *shelf, uint64_t newest, unsigned most,
                     struct weft_claim *claim);

/* Takes the group's first queued task, unless `claim` is NULL. If none is left then, it takes the
 * group off whichever shelf it is on. */
bool weft_shelf_take_one(weft_group *group, struct weft_claim *claim);

static inline void weft_shelf_tidy(weft_group *group) {
    weft_shelf_take_one(group, NULL);
}

#endif
