/* A task that is awaited and canceled on its own, as a future's and a timer's are. It stays in
 * its owner's memory, where a waiter or a cancel reaches it directly. What waits in a queue is only
 * a *posting*, which does nothing if the task has been taken by then. */
#ifndef WEFT_SCHED_SOLO_H
#define WEFT_SCHED_SOLO_H

#include "sched/details.h"

struct weft_runner;
struct weft_solo;

struct weft_solo_hooks {
    /* The task's function, once for each attempt. `arg` is the user's, or its copy. */
    int (*run)(struct weft_solo *solo, void *arg);
    /* Once for an accepted task: after its `done` hook, under no lock, as the last part of it. */
    void (*ended)(struct weft_solo *solo, const weft_outcome *outcome);
    /* The scheduler has let go. The counts come to WEFT_SOLO_RELEASES for an accepted task, and the
     * last comes after `ended`. The submitter takes them back if the submit fails. */
    void (*release)(struct weft_solo *solo, unsigned count);
    /* May be NULL. It is back from a delay or a back-off, and within reach of weft_solo_help. */
    void (*requeued)(struct weft_solo *solo);
    /* Its failure or its drop is the owner's to report, and not the pool's. A group reports anyway.
     */
    bool reports_itself;
};

enum { WEFT_SOLO_RELEASES = 2 };

struct weft_solo {
    weft_atomic_u32 stage;
    weft_atomic_u32 references; /* its end's and its postings', if it has terms */
    weft_atomic_u32 is_withdrawn;
    unsigned deferred;           /* releases that are left to go with its end's */
    struct weft_solo **follower; /* where its worker looks for one, if it may have one */
    const struct weft_solo_hooks *hooks;
    struct weft_set *set;
    struct weft_level *level;
    struct weft_details *details;
    struct weft_details own_details; /* unless its config needs more room */
    struct weft_token token;         /* under the set's and the config's */
    struct weft_station *anchor;
    struct weft_shelved shelved; /* in a pool */
    struct weft_posting {        /* in a group; under its lock once that is published */
        struct weft_slot *slot;
        uint64_t position;
    } posted;
};

/* The solo is zero, and the set is a resolved pool's or a checked group's. Checks the config, which
 * may be NULL, and takes all the memory that is needed. Keeps the set's memory, but not its life: a
 * submit after its destroy gets WEFT_ECLOSED. Fails as a public call does, and then holds nothing.
 */
int weft_solo_init(struct weft_solo *solo, const struct weft_solo_hooks *hooks,
                   struct weft_set *set, void *arg, const weft_task_config *config);

/* Once, when it has been released or was never accepted. Under no lock. */
void weft_solo_destroy(struct weft_solo *solo);

/* At most once, from a registered thread that keeps the solo alive meanwhile. One that is
 * `unattended` has no submitter to hold back, so it overdraws. Fails as a submit does. */
int weft_solo_submit(struct weft_solo *solo, bool unattended);

/* In place of an unattended submit, as the last act of the leader's `ended` hook: has the leader's
 * worker run it next, if that is where the queue would send it. It then takes over the caller's
 * keep too, as one more release. False, with nothing done, if it must be submitted. */
bool weft_solo_follow(struct weft_solo *solo, struct weft_solo *leader);

/* At any time after the init, from a registered thread that keeps the solo alive. Signals it if it
 * is running. If it is queued in a pool, discards it here and now; otherwise that happens when its
 * turn comes. */
void weft_solo_cancel(struct weft_solo *solo, const weft_error *reason);

/* The same, but neither its drop nor a failure with the reason's code concerns its pool or group.
 */
void weft_solo_withdraw(struct weft_solo *solo, const weft_error *reason);

/* Calls the `done` hook of one that was never accepted. Its pool may be gone. */
void weft_solo_skip(struct weft_solo *solo, const weft_error *error);

/* Its name, else its set's. */
const char *weft_solo_label(const struct weft_solo *solo);

/* The `help` of a wait for it, given weft_wait_may_help: runs it if it could start now, or else the
 * next task of its serial group. False if there was nothing to run. After a thorough call that
 * returned false, a limited group's token is nudged when that may have changed. */
bool weft_solo_help(struct weft_solo *solo, bool thorough);

/* Whether it is queued in a group with a limit. Any other that cannot be helped has yet to be
 * submitted, or is in other hands until it ends or is requeued. */
bool weft_solo_is_held_up(struct weft_solo *solo);

/* For one that is held up, when no other thread can come: runs a task that has one of its group's
 * places, and so is not sure to be needed. False if none could start. */
bool weft_solo_make_room(struct weft_solo *solo);

/* Whether it cannot end before the caller does: the caller is part of it, or of a task that it is
 * queued behind in a serial group. */
bool weft_solo_includes_caller(struct weft_solo *solo);

/* Keep a set's memory. The first returns what the second needs. */
struct weft_station *weft_set_keep(struct weft_set *set);
void weft_set_let_go(struct weft_set *set, struct weft_station *anchor);

/* Whether it or its pool is closed, or is being destroyed. */
bool weft_set_is_closed(struct weft_set *set);

/* ---- For the scheduler ---- */

/* Uses up a posting: handles the task, unless it has been taken, and then its followers. */
void weft_solo_dispatch(struct weft_runner *runner, struct weft_solo *solo);

/* Gives up a posting, or the task once it has ended. */
void weft_solo_let_go(struct weft_solo *solo);

/* To post a parked one again: add postings, requeue it, post it, and report that with one more. */
void weft_solo_add_postings(struct weft_solo *solo, unsigned count);
void weft_solo_requeue(struct weft_solo *solo);
void weft_solo_requeued(struct weft_solo *solo);

/* Whether its set's wait is to hear that it has ended with this error. */
bool weft_solo_concerns_set(struct weft_solo *solo, const struct weft_set *set,
                            const weft_error *error);

#endif
