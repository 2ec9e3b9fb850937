/* The record of each thread that uses Weft, and the registry through which others reach it. */
#ifndef WEFT_BASE_THREAD_H
#define WEFT_BASE_THREAD_H

#include "base/arena.h"
#include "base/crowding.h"
#include "base/list.h"
#include "base/sampler.h"
#include "base/scope.h"
#include "base/spin.h"

#include <weft/detail/job.h>

/* What a thread may be using while another wants it gone; see queue/hazard.h. */
#define WEFT_HAZARD_PAIRS 3
enum weft_hazard_kind {
    WEFT_HAZARD_POOL,
    WEFT_HAZARD_GROUP,
    WEFT_HAZARD_GROUP_SEGMENT,
    WEFT_HAZARD_LEVELS, /* pairs, for a queue's tail and head; further levels share them */
    WEFT_HAZARD_KINDS = WEFT_HAZARD_LEVELS + 2 * WEFT_HAZARD_PAIRS,
    WEFT_FIRST_LASTING_HAZARD = WEFT_HAZARD_GROUP_SEGMENT /* those before it last for one call */
};

typedef WEFT_ATOMIC(const void *) weft_hazard;

struct weft_thread {
    /* Written by the thread, read by any. */
    weft_hazard hazards[WEFT_HAZARD_KINDS];

    /* The thread's own. */
    const struct weft_scope *scope; /* NULL outside a task */
    struct weft_station *station;   /* its place in the pool that it works for, if any */
    struct weft_pool *employer;     /* whose worker it is, if any */
    bool must_finish_employer;
    struct weft_report *report; /* goes with the last error */
    uintptr_t stack_floor;      /* 0 until it is first needed */
    struct weft_spin_history waits;
    struct weft_crowding crowding;
    struct weft_arena arena;
    struct weft_sampler samplers[4]; /* by level, so that a flood at one does not hide another */
    bool registered;
    uint32_t unjoined; /* jobs; counted only in a debug build */

    /* Under the registry's lock. */
    struct weft_link link;
    uint64_t number; /* from 1, rising along the list */
};

extern WEFT_THREAD_LOCAL struct weft_thread weft_this_thread __attribute__((visibility("hidden")));

/* Counts the fork() calls between the first process and this one. */
extern unsigned weft_process_generation __attribute__((visibility("hidden")));

static inline struct weft_thread *weft_self(void) {
    return WEFT_LOCAL(weft_this_thread);
}

/* The part of the record that inline calls use. */
static inline struct weft_detail_local *weft_local(void) {
    return WEFT_LOCAL(weft_detail_this_thread);
}

/* For a thread that has found a pool's workers idle: its tasks may have become few. */
static inline void weft_thread_refresh_samplers(weft_instant now) {
    struct weft_thread *self = weft_self();
    for (size_t i = 0; i < sizeof self->samplers / sizeof *self->samplers; i++)
        weft_sampler_refresh(&self->samplers[i], now);
}

int weft_thread_register_now(void);

/* Lists the calling thread until it ends, when its last error is released. Returns 0 or an errno
 * value. A thread is listed before it sets a hazard. */
static inline int weft_thread_register(void) {
    return WEFT_LIKELY(weft_self()->registered) ? 0 : weft_thread_register_now();
}

/* The same, but fails as a public call does. */
int weft_thread_register_or_fail(void);

/* Lists the thread until it says otherwise, which cannot fail. */
void weft_thread_enlist(void);
void weft_thread_delist(void);

/* For calls that must work whatever the OS refuses. If true, weft_thread_delist must follow. */
static inline bool weft_thread_register_anyway(void) {
    bool refused = weft_thread_register() != 0;
    if (WEFT_UNLIKELY(refused))
        weft_thread_enlist();
    return refused;
}

/* How many are listed. */
unsigned weft_thread_count(void);

/* Locks the registry, and returns the first thread's link. */
struct weft_link *weft_registry_lock(void);
void weft_registry_unlock(void);

static inline struct weft_thread *weft_thread_at(struct weft_link *link) {
    return WEFT_CONTAINER(link, struct weft_thread, link);
}

/* Whether half of the calling thread's stack is used, so that it should take on no more work. */
bool weft_thread_stack_is_low(void);

#endif
