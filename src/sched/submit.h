/* The gate that submits pass, and the queues behind it. */
#ifndef WEFT_SCHED_SUBMIT_H
#define WEFT_SCHED_SUBMIT_H

#include "sched/task.h"

/* One slot's worth of tasks, on their way in. */
struct weft_submission {
    struct weft_set *set;
    struct weft_level *level;
    weft_task task; /* as in a slot */
    enum weft_slot_kind kind;
    size_t count;
    bool is_unattended;          /* it has no submitter to hold back */
    bool is_sequel;              /* it is part of the backlog, which only a stop refuses */
    bool keeps_group_busy;       /* so a destroy cannot end under it */
    bool has_lingered;           /* so it keeps the set's memory, */
    struct weft_station *anchor; /* through this */
};

static inline weft_task *weft_submission_tasks(const struct weft_submission *submission) {
    struct weft_many *many = submission->task.arg;
    return submission->kind == WEFT_SLOT_MANY ? many->tasks : (weft_task *)&submission->task;
}

/* NULL unless it is one task with details. */
static inline struct weft_details *
weft_submission_details(const struct weft_submission *submission) {
    return submission->kind == WEFT_SLOT_TASK && !submission->task.fn ? submission->task.arg : NULL;
}

/* Whether the gate would refuse it now with WEFT_ECLOSED. */
bool weft_submission_is_shut_out(const struct weft_submission *submission);

/* Takes it through the gate and into its queue. Fails as a submit does. After a success the set may
 * be gone. */
int weft_enqueue(const struct weft_submission *submission);

/* Fails with the error for WEFT_ECLOSED, WEFT_ENOMEM or the errno value of a worker's start. */
int weft_set_refuse(struct weft_set *set, int refusal);

/* ---- For tasks that have been accepted already ---- */

/* Queues a ticket or a turn, which takes over a reference to the group if the caller `has_one`, and
 * else gets a new one. Returns one past its position; 0 without memory. */
uint64_t weft_level_mark(struct weft_level *level, uint64_t tag, weft_group *group, bool has_one);

/* The stamp for what is about to go on a shelf. */
uint64_t weft_level_shelf_stamp(struct weft_level *level);

/* Queues a task again, which cannot fail. False if it was on a shelf already, and stays there. */
bool weft_level_post(struct weft_level *level, struct weft_shelved *task);

/* ---- For those who shut the gate ---- */

/* After raising a flag that submits heed: whether any may have begun too early to see it. */
bool weft_pool_has_submitters(weft_pool *pool);

/* The same, but waits until they have returned. */
void weft_pool_await_submitters(weft_pool *pool);

#endif
