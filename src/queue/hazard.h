/* Safe memory reclamation by hazard pointers: a thread names what it is using, and whoever wants
 * that gone looks at every thread's record first. See fifo.md for the argument. */
#ifndef WEFT_QUEUE_HAZARD_H
#define WEFT_QUEUE_HAZARD_H

#include "base/thread.h"

typedef WEFT_ATOMIC(void *) weft_atomic_pointer;

static inline weft_hazard *weft_own_hazard(enum weft_hazard_kind kind) {
    return &weft_self()->hazards[kind];
}

/* Loads `*source`, and keeps that object from being freed until the hazard is used again. A hazard
 * left in place pins one object, and makes protecting the same one again cost only two loads. The
 * `immortal` object needs no protection. */
static inline void *weft_hazard_protect(weft_hazard *hazard, const weft_atomic_pointer *source,
                                        const void *immortal) {
    for (;;) {
        void *object = weft_load(source, SEQ_CST);
        if (WEFT_LIKELY(weft_load(hazard, RELAXED) == object) || object == immortal)
            return object;
        weft_store(hazard, object, SEQ_CST); /* pairs with the load in spare_held */
    }
}

/* Names an object that is known to be alive. There is no fence: only a thread that has acquired
 * one of this thread's later writes is sure to see it. */
static inline void weft_hazard_set(weft_hazard *hazard, const void *object) {
    weft_store(hazard, object, RELEASE);
}

static inline void weft_hazard_clear(weft_hazard *hazard) {
    weft_store(hazard, NULL, RELEASE); /* the object's uses come before its free */
}

/* Whether any thread's hazard of this kind names `object`. */
bool weft_hazard_is_held(enum weft_hazard_kind kind, const void *object);

/* Waits until each thread has been seen not to. For the kinds that are held only within one short
 * call. */
void weft_hazard_await(enum weft_hazard_kind kind, const void *object);

/* The first member of an object that can be retired. */
struct weft_retired {
    struct weft_retired *next;
};

/* Unreachable objects that some thread may still be using. Its owner serialises the calls. */
struct weft_graveyard {
    struct weft_retired *first;
    uint32_t count, survivors; /* now, and after the last scan */
};

typedef void (*weft_deleter)(struct weft_retired *object);

/* A scan reads every thread's record, so with thousands of them it waits for so many objects. */
static inline uint32_t weft_graveyard_slack(void) {
    enum { THREADS_PER_OBJECT = 128 };
    return weft_thread_count() / THREADS_PER_OBJECT;
}

/* Scans whenever the graveyard has doubled, so that idle threads which pin many objects do not make
 * each retirement look at them all. */
void weft_graveyard_retire(struct weft_graveyard *graveyard, struct weft_retired *object,
                           weft_deleter deleter);

/* Deletes the objects that no thread holds, which leaves at most one for each hazard. */
void weft_graveyard_scan(struct weft_graveyard *graveyard, weft_deleter deleter);

/* Deletes them all, once no thread can be using any. */
void weft_graveyard_empty(struct weft_graveyard *graveyard, weft_deleter deleter);

#endif
