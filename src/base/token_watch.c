/* The tokens' locks, and the lists of watches that they guard. */
#include "base/lock.h"
#include "base/token_tree.h"

#include <string.h>

enum { STRIPE_BITS = WEFT_TUNED(6, 2), STRIPES = 1 << STRIPE_BITS };

static struct stripe {
    WEFT_OWN_LINE struct weft_lock lock;
    struct weft_event changed;
    struct weft_watch *watches; /* of every token that has this lock */
} stripes[STRIPES];

static uint32_t generation = 1;
static weft_atomic_u32 watches_forks;

/* Any list may be half changed, or lead into the stack of a thread that is gone. */
static void start_afresh_in_child(void) {
    memset(stripes, 0, sizeof stripes);
    generation++;
}

uint32_t weft_token_generation(void) {
    return generation;
}

static struct stripe *stripe_of(const struct weft_token *token) {
    uint64_t hash = (uint64_t)(uintptr_t)token * 0x9e3779b97f4a7c15;
    return &stripes[hash >> (64 - STRIPE_BITS)];
}

void weft_token_lock(const struct weft_token *token) {
    /* A cancel cannot fail, so after a refusal it goes on, and the next call asks again. */
    if (WEFT_UNLIKELY(!weft_load(&watches_forks, RELAXED)))
        weft_store(&watches_forks, weft_os_at_fork(start_afresh_in_child) == 0, RELAXED);
    weft_lock(&stripe_of(token)->lock);
}

void weft_token_unlock(const struct weft_token *token) {
    weft_unlock(&stripe_of(token)->lock);
}

void weft_token_open(struct weft_token *token) {
    weft_token_lock(token);
    if (WEFT_LIKELY(token->used_in == 0 || token->used_in == generation))
        return;
    token->used_in = generation;
    token->watches = token->ties = NULL;
    token->spreading = false;
    /* A descriptor is not closed: the child may have done that, and have reused the number. */
    token->herald = NULL;
    if (token->counted) {
        weft_counted_of(token)->has_beacon = false;
        weft_counted_of(token)->subscriptions = (struct weft_list){0};
    }
}

void weft_token_wait(const struct weft_token *token) {
    struct stripe *stripe = stripe_of(token);
    uint32_t key = weft_event_prepare(&stripe->changed);
    weft_unlock(&stripe->lock);
    weft_event_sleep(&stripe->changed, key, WEFT_FOREVER);
    weft_lock(&stripe->lock);
}

void weft_token_wake(const struct weft_token *token) {
    weft_event_signal(&stripe_of(token)->changed);
}

/* ---- Watches ---- */

static void link_watch(struct weft_watch *watch, struct stripe *stripe, struct weft_watch **list) {
    watch->generation = generation;
    watch->stripe = (uint32_t)(stripe - stripes);
    watch->next = *list;
    watch->from = list;
    if (watch->next)
        watch->next->from = &watch->next;
    *list = watch;
}

void weft_watch_attach(struct weft_watch *watch, struct weft_token *token,
                       struct weft_watch **list) {
    token->used_in = generation;
    watch->token = token;
    link_watch(watch, stripe_of(token), list);
}

void weft_watch_detach(struct weft_watch *watch) {
    if (watch->generation != generation || !watch->from)
        return;
    *watch->from = watch->next;
    if (watch->next)
        watch->next->from = watch->from;
    watch->from = NULL;
}

static void notify_all(struct weft_watch *watch) {
    for (; watch; watch = watch->next)
        watch->notify(watch);
}

void weft_token_notify(const struct weft_token *token, struct weft_watch *watches) {
    notify_all(watches);
    notify_all(stripe_of(token)->watches);
}

void weft_token_watch(struct weft_token *token, struct weft_watch *watch) {
    weft_token_open(token);
    weft_watch_attach(watch, token, &token->watches);
    weft_token_unlock(token);
}

void weft_token_unwatch(struct weft_watch *watch) {
    if (watch->generation != generation) /* inherited, or never attached */
        return;
    weft_lock(&stripes[watch->stripe].lock);
    weft_watch_detach(watch);
    weft_unlock(&stripes[watch->stripe].lock);
}

void weft_token_nudge(struct weft_token *token) {
    weft_token_open(token);
    weft_token_notify(token, token->watches);
    weft_token_unlock(token);
}

/* ---- Watching all the ancestors ---- */

enum { MAX_SIGNALLERS = WEFT_TUNED(STRIPES, 2 * STRIPES) };

struct signaller {
    struct weft_watch watch;
    struct weft_event *event;
};

/* A watch on each ancestor. If there are too many, one on each stripe instead, which hears of every
 * token in the process. */
struct vigil {
    size_t count;
    struct signaller signallers[MAX_SIGNALLERS];
};

static void signal_event(struct weft_watch *watch) {
    weft_event_signal(((struct signaller *)watch)->event);
}

static struct weft_watch *add_signaller(struct vigil *vigil, struct weft_event *event) {
    struct signaller *signaller = &vigil->signallers[vigil->count++];
    *signaller = (struct signaller){.watch.notify = signal_event, .event = event};
    return &signaller->watch;
}

/* False if there are too many. */
static bool watch_ancestors(struct vigil *vigil, struct weft_token *token,
                            struct weft_event *event) {
    for (; token; token = token->parent) {
        if (vigil->count == MAX_SIGNALLERS)
            return false;
        weft_token_watch(token, add_signaller(vigil, event));
        if (!watch_ancestors(vigil, token->second_parent, event))
            return false;
    }
    return true;
}

static void unwatch_all(struct vigil *vigil) {
    while (vigil->count > 0)
        weft_token_unwatch(&vigil->signallers[--vigil->count].watch);
}

void weft_token_while_watching(struct weft_token *token, struct weft_event *event,
                               void (*body)(void *arg), void *arg) {
    struct vigil vigil;
    vigil.count = 0;
    if (!watch_ancestors(&vigil, token, event)) {
        unwatch_all(&vigil);
        for (struct stripe *stripe = stripes; stripe < stripes + STRIPES; stripe++) {
            weft_lock(&stripe->lock);
            link_watch(add_signaller(&vigil, event), stripe, &stripe->watches);
            weft_unlock(&stripe->lock);
        }
    }
    body(arg);
    unwatch_all(&vigil);
}
