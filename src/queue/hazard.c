#include "queue/hazard.h"

#include "base/arguments.h"

/* The number of the first thread from `number` on that holds `object`, or 0. */
static uint64_t next_holder(enum weft_hazard_kind kind, const void *object, uint64_t number) {
    uint64_t holder = 0;
    for (struct weft_link *link = weft_registry_lock(); link && !holder; link = link->next) {
        struct weft_thread *thread = weft_thread_at(link);
        if (thread->number >= number && weft_load(&thread->hazards[kind], ACQUIRE) == object)
            holder = thread->number;
    }
    weft_registry_unlock();
    return holder;
}

bool weft_hazard_is_held(enum weft_hazard_kind kind, const void *object) {
    return next_holder(kind, object, 1) != 0;
}

/* One thread after another, since busy ones may never all be clear at once. A holder is a few
 * instructions from letting go, unless it has lost its CPU; polling for that rare case spares every
 * submit a check for waiters. */
void weft_hazard_await(enum weft_hazard_kind kind, const void *object) {
    enum { SPINS = WEFT_TUNED(50, 1), FIRST_NAP = 20000, LONGEST_NAP = 1000000 };
    weft_duration nap = FIRST_NAP;
    int spins = SPINS;
    for (uint64_t holder = 1; (holder = next_holder(kind, object, holder)) != 0;) {
        if (spins > 0) {
            spins--;
            weft_os_relax();
        } else {
            weft_nap(nap);
            nap = WEFT_MIN(2 * nap, LONGEST_NAP);
        }
    }
}

/* Moves the object from the doomed back to the graveyard, if it is among them. */
static void spare(struct weft_graveyard *graveyard, struct weft_retired **doomed,
                  const void *object) {
    while (*doomed && *doomed != object)
        doomed = &(*doomed)->next;
    struct weft_retired *held = *doomed;
    if (!held)
        return;
    *doomed = held->next;
    held->next = graveyard->first;
    graveyard->first = held;
    graveyard->count++;
}

static void spare_held(struct weft_graveyard *graveyard, struct weft_retired **doomed) {
    for (struct weft_link *link = weft_registry_lock(); link && *doomed; link = link->next)
        for (unsigned kind = WEFT_FIRST_LASTING_HAZARD; kind < WEFT_HAZARD_KINDS; kind++) {
            const void *object = weft_load(&weft_thread_at(link)->hazards[kind], SEQ_CST);
            if (object)
                spare(graveyard, doomed, object);
        }
    weft_registry_unlock();
}

static void sweep(struct weft_graveyard *graveyard, weft_deleter deleter, bool spares_held) {
    struct weft_retired *doomed = graveyard->first;
    if (!doomed)
        return;
    graveyard->first = NULL;
    graveyard->count = 0;
    if (spares_held)
        spare_held(graveyard, &doomed);
    graveyard->survivors = graveyard->count;
    while (doomed) {
        struct weft_retired *object = doomed;
        doomed = object->next;
        deleter(object);
    }
}

void weft_graveyard_retire(struct weft_graveyard *graveyard, struct weft_retired *object,
                           weft_deleter deleter) {
    object->next = graveyard->first;
    graveyard->first = object;
    if (++graveyard->count >= 2 * graveyard->survivors + weft_graveyard_slack())
        sweep(graveyard, deleter, true);
}

void weft_graveyard_scan(struct weft_graveyard *graveyard, weft_deleter deleter) {
    sweep(graveyard, deleter, true);
}

void weft_graveyard_empty(struct weft_graveyard *graveyard, weft_deleter deleter) {
    sweep(graveyard, deleter, false);
}
