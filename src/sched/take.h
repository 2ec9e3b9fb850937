/* Taking tasks out of queues, in the order that is promised. See order.md. Each call fills the
 * claim with 1 to `most` tasks of one set, or returns false. */
#ifndef WEFT_SCHED_TAKE_H
#define WEFT_SCHED_TAKE_H

#include "sched/group.h"
#include "sched/task.h"

/* A group task's stamp places it in its level's order. It counts half slots of the level's queue: a
 * task's submit comes just before the slot at `end`, and an outside one at it, with its ticket. */
static inline uint64_t weft_stamp(uint64_t end, bool from_outside) {
    return 2 * end + from_outside;
}

/* Slots before this position are older than a task with the stamp. */
static inline uint64_t weft_stamp_position(uint64_t stamp) {
    return stamp / 2;
}

/* From the level's queue, and the groups whose tickets are in it, up to but not including the
 * position `before`. The caller is running or has a hold. */
bool weft_take_from_level(struct weft_level *level, uint64_t before, unsigned most,
                          struct weft_claim *claim);

/* From any worker's batch, if its tasks are `set`'s or that is NULL. */
bool weft_take_from_batches(struct weft_level *level, const struct weft_set *set, unsigned most,
                            struct weft_claim *claim);

/* The shelf with the oldest item and its stamp, or NULL and WEFT_NO_STAMP. Shelves whose stamps are
 * equal take turns, by `*last`, the number of the station that was chosen last. */
struct weft_shelf *weft_oldest_shelf(struct weft_level *level, unsigned *last, uint64_t *stamp);

/* From wherever the level's oldest tasks are. False only if it has none. */
bool weft_take_oldest(struct weft_level *level, unsigned most, struct weft_claim *claim);

/* ---- With the group's lock held. The caller settles what it takes. ---- */

/* Those that are back from parking, or else as many with stamps up to `newest` as may start. */
bool weft_take_from_group(weft_group *group, uint64_t newest, unsigned most,
                          struct weft_claim *claim);

/* The second kind, whatever the group's limit. */
bool weft_take_queued(weft_group *group, uint64_t newest, unsigned most, struct weft_claim *claim);

/* One of the first kind. */
struct weft_terms;
struct weft_entry weft_take_due(weft_group *group, struct weft_terms *terms);

/* The stamp of its first queued task, or WEFT_NO_STAMP. */
static inline uint64_t weft_group_next_stamp(weft_group *group) {
    uint64_t tag;
    return weft_fifo_front(&group->fifo, &tag) ? weft_tag_stamp(tag) : WEFT_NO_STAMP;
}

#endif
