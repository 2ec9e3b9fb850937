/* What every kind of future has in common. futures.md gives the protocol. */
#ifndef WEFT_FLOW_FUTURE_H
#define WEFT_FLOW_FUTURE_H

#include "sched/solo.h"

#include <weft/future.h>

/* A future's state is these flags and two counts. A *use* keeps its outcome; a *keep* holds only
 * its memory. Only a thread that has a use may add one, and weft_future_release gives it up. */
enum {
    WEFT_FUTURE_READY = 1 << 0,
    WEFT_FUTURE_REMAINS = 1 << 1,  /* it is ready, and its outcome has to be disposed of */
    WEFT_FUTURE_LISTENED = 1 << 2, /* it must take its lock to become ready */
    WEFT_FUTURE_SEEN = 1 << 3      /* its failure needs no log */
};
#define WEFT_FUTURE_KEEP ((uint64_t)1 << 4)
#define WEFT_FUTURE_USE ((uint64_t)1 << 32)

/* The futures that their inputs have decided, and that this thread has yet to move on. Going
 * through it in a loop is what bounds the stack. Zero is empty. */
struct weft_agenda {
    weft_future *first, *last;
    struct weft_solo *leader; /* if this is its `ended` hook, and one may follow it */
};

struct weft_listener {
    /* Under the future's lock, just before it is ready, so it runs none of the user's code. */
    void (*hear)(struct weft_listener *listener, struct weft_agenda *agenda);
    struct weft_link link;
    bool is_attached;
};

/* Joins a continuation or a combination to one of its inputs, of which it has a use. */
struct weft_edge {
    struct weft_listener listener;
    weft_future *input, *dependent;
};

struct weft_future_kind {
    /* Each is called by whoever decided the future, under no lock. */
    void (*proceed)(weft_future *future, struct weft_agenda *agenda); /* its inputs did that */
    void (*abort)(weft_future *future, struct weft_agenda *agenda);   /* its failure is set */
    /* Frees it. */
    void (*destroy)(weft_future *future);
};

struct weft_future {
    weft_atomic_u64 state;
    struct weft_event became_ready;
    unsigned generation;

    /* The outcome: written by whoever decided it, and constant once it is ready. */
    void *value;
    weft_future *holder; /* whose destructor the value has: itself, one that it uses, or NULL */
    struct weft_verdict failure;
    size_t index;
    bool is_excused; /* its failure was asked for, or a group reports it */

    /* Under the lock. */
    bool is_decided; /* one thread has the right to complete it, or to submit it */
    bool is_taken;   /* this and the next are a holder's */
    uint32_t readers;
    struct weft_lock lock;
    bool has_choice; /* it is an `any`, and more than one input may yet succeed */
    struct weft_list listeners;
    struct weft_list needs; /* of the tasks that are waiting; see future_quest.c */

    /* Constant. The edges' inputs may be gone once it is decided. */
    const struct weft_future_kind *kind;
    weft_destroy_fn destroy_result;
    weft_pool *pool;        /* whose memory it keeps, or NULL */
    struct weft_solo *solo; /* if it has a task */
    struct weft_edge *edges;
    size_t edge_count;

    weft_future *next; /* on an agenda */
};

/* ---- future.c: its life ---- */

/* Zeroes a block of `size` bytes, and begins it with a future that has the handle's use and `keeps`
 * keeps. Returns the block, which is NULL if out of memory. */
void *weft_future_init(weft_future *future, const struct weft_future_kind *kind, size_t size,
                       unsigned keeps);

static inline void *weft_future_make(const struct weft_future_kind *kind, size_t size,
                                     unsigned keeps) {
    return weft_future_init(weft_os_alloc(size), kind, size, keeps);
}

int weft_future_check_slowly(const weft_future *future, const char *argument);

/* Begins a public call: refuses NULL, and a future from before a fork(). */
static inline int weft_future_check(const weft_future *future, const char *argument) {
    if (WEFT_LIKELY(future && future->generation == weft_process_generation))
        return 0;
    return weft_future_check_slowly(future, argument);
}

/* The same for a call that has no way to fail. */
static inline bool weft_future_is_usable(const weft_future *future) {
    return future && future->generation == weft_process_generation;
}

static inline void weft_future_keep(weft_future *future) {
    weft_fetch_add(&future->state, WEFT_FUTURE_KEEP, RELAXED);
}

/* One more handle, by a thread that has one. */
static inline void weft_future_share(weft_future *future) {
    weft_fetch_add(&future->state, WEFT_FUTURE_USE, RELAXED);
}

bool weft_future_try_keep(weft_future *future); /* false if it is being freed */
void weft_future_let_go(weft_future *future, unsigned keeps);

static inline bool weft_future_has_ended(weft_future *future) {
    return weft_load(&future->state, SEQ_CST) & WEFT_FUTURE_READY; /* see event.h */
}

/* With the lock held: false if it is ready, and otherwise it cannot become so without the lock.
 * Adds `counts` in the same step. */
static inline bool weft_future_pin(weft_future *future, uint64_t counts) {
    uint64_t flag = ~weft_load(&future->state, RELAXED) & WEFT_FUTURE_LISTENED;
    return !(weft_fetch_add(&future->state, flag + counts, ACQUIRE) & WEFT_FUTURE_READY);
}

/* Takes a use. False if it is ready, and then the listener is not attached. */
bool weft_future_listen(weft_future *future, struct weft_listener *listener);

/* When this returns the listener is not being called, and if it has been, the future is ready.
 * `is_attached` stays true if it never was. */
void weft_future_unlisten(weft_future *future, struct weft_listener *listener);

/* True for the first caller only. */
bool weft_future_decide(weft_future *future);

/* The same with the lock held, by an edge's listener. The first caller's agenda gets the future. */
void weft_future_decide_onto(weft_future *future, struct weft_agenda *agenda);

/* Makes it ready. The caller has set its outcome, and has a keep or a use. */
void weft_future_complete(weft_future *future, struct weft_agenda *agenda);

/* Moves on all that is there, and all that follows from that. Leaves the last error alone. */
void weft_agenda_run(struct weft_agenda *agenda);

/* Completes it, with an agenda of its own. */
void weft_future_finish(weft_future *future);

void weft_future_cancel_for(weft_future *future, const weft_error *reason);

/* ---- future_task.c ---- */

/* By the function of a future that has no retries, as it returns: makes this the future's failure,
 * with its own report in place of the task's label. Takes it over, and returns its code. */
int weft_future_fail_with(struct weft_verdict verdict);

/* ---- future_outcome.c: its result or failure ---- */

/* Gives it a failure that begins there, and takes over the reference. */
void weft_future_set_failure(weft_future *future, const weft_error *error);

/* Gives it the same failure as `from`, which no longer has to report that. */
void weft_future_inherit_failure(weft_future *future, weft_future *from);

/* Gives it a result of its own, or the one that `from` has. */
static inline void weft_future_set_result(weft_future *future, void *value) {
    future->value = value;
    future->holder = future->destroy_result ? future : NULL;
}

void weft_future_share_result(weft_future *future, weft_future *from);

static inline void weft_future_mark_seen(weft_future *future) {
    weft_fetch_or(&future->state, WEFT_FUTURE_SEEN, RELAXED);
}

/* Calls the destructor, if there is one, on a result that will not be the future's. */
void weft_future_discard_result(weft_future *future, void *value);

/* Keeps a ready future's result from being taken. Gives NULL, or a new error if it has been. */
const weft_error *weft_future_borrow(weft_future *future);
void weft_future_give_back(weft_future *future);

/* Once, when it is ready and has no use left. */
void weft_future_dispose(weft_future *future);

/* ---- future_wait.c ---- */

/* For one that has not ended. Returns as weft_future_pursue does, so its failure stays unseen. */
int weft_future_await(weft_future *future, weft_duration timeout);

/* ---- future_quest.c: a task's wait for a future that has inputs ---- */

/* With the lock held: tells such waiters that the future needs something else now. */
void weft_future_stir_needs(weft_future *future);

/* 0 once it is ready, or WEFT_EPENDING, WEFT_EDEADLOCK or WEFT_ENOMEM; sets no error. */
int weft_future_pursue(weft_future *future, weft_duration timeout);

#endif
