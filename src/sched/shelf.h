/* The groups that one thread's tasks have submitted to, and the solos that they have submitted. A
 * group is on at most one shelf, however many tasks it has, and a waiter takes either off again, so
 * recursion leaves nothing behind in the level's queue. A shelf needs no memory. */
#ifndef WEFT_SCHED_SHELF_H
#define WEFT_SCHED_SHELF_H

#include "base/heap.h"
#include "queue/batch.h"

#include <weft/group.h>

/* Zero is an empty shelf. Its lock comes before a group's. */
struct weft_shelf {
    struct weft_lock lock;
    weft_atomic_u64 front;  /* one more than the first item's stamp; 0 if there is none */
    struct weft_heap items; /* by stamp; equals take turns */
    struct weft_shelved_turn *first_turn, *last_turn;
};

/* The place of a limited group's turn. Those come in order, so a list holds them. */
struct weft_shelved_turn {
    struct weft_shelved_turn *next;
    uint64_t stamp, arrival; /* as in the heap */
};

/* A group's or a task's place on one. */
struct weft_shelved {
    struct weft_heap_node node;
    struct weft_details *details; /* NULL for a group */
    WEFT_ATOMIC(struct weft_shelf *) shelf;
};

#define WEFT_NO_STAMP UINT64_MAX

/* The stamp of the first item, or WEFT_NO_STAMP. */
static inline uint64_t weft_shelf_stamp(struct weft_shelf *shelf) {
    return weft_load(&shelf->front, SEQ_CST) - 1;
}

/* After a submit with this stamp: makes sure that the item is on some shelf. False if it was. */
bool weft_shelf_add(struct weft_shelf *shelf, struct weft_shelved *item, uint64_t stamp);

/* The same for a group's turn, which is on none. Unless `newest` is NULL, it then takes the first
 * item if that is a turn with a stamp up to it, and returns its group. */
weft_group *weft_shelf_pass_turn(struct weft_shelf *shelf, weft_group *group, uint64_t stamp,
                                 const uint64_t *newest);

/* Takes up to `most` tasks with stamps up to `newest`: the first group's, single ones, or turns. A
 * false may just mean that a group had to be moved or removed. */
bool weft_shelf_take(struct weft_level *level, struct weft_shelf *shelf, uint64_t newest,
                     unsigned most, struct weft_claim *claim);

/* Takes a task off whichever shelf it is on. False if it was on none. */
bool weft_shelf_withdraw(struct weft_shelved *item);

/* Takes the group's next task, unless `claim` is NULL. If none is left then, it takes the group off
 * whichever shelf it is on. */
bool weft_shelf_take_one(weft_group *group, struct weft_claim *claim);

static inline void weft_shelf_tidy(weft_group *group) {
    weft_shelf_take_one(group, NULL);
}

#endif
