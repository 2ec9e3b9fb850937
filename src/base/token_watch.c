/* The tokens' locks, and the lists of watches that they guard. */
#include "base/lock.h"
#include "base/token_tree.h"

enum { STRIPE_BITS = WEFT_TUNED(6, 2) };

static struct locks {
    struct {
        WEFT_OWN_LINE struct weft_lock lock;
    } stripes[1 << STRIPE_BITS];
    struct weft_lock spreading;
} locks;

static uint32_t generation = 1;
static weft_atomic_u32 watches_forks;

/* Any list may be half changed, or lead into the stack of a thread that is gone. */
static void start_afresh_in_child(void) {
    locks = (struct locks){0};
    generation++;
}

uint32_t weft_token_generation(void) {
    return generation;
}

static struct weft_lock *lock_of(const struct weft_token *token) {
    uint64_t hash = (uint64_t)(uintptr_t)token * 0x9e3779b97f4a7c15;
    return &locks.stripes[hash >> (64 - STRIPE_BITS)].lock;
}

void weft_token_lock(const struct weft_token *token) {
    /* A cancel cannot fail, so after a refusal it goes on, and the next call asks again. */
    if (WEFT_UNLIKELY(!weft_load(&watches_forks, RELAXED)))
        weft_store(&watches_forks, weft_os_at_fork(start_afresh_in_child) == 0, RELAXED);
    weft_lock(lock_of(token));
}

void weft_token_unlock(const struct weft_token *token) {
    weft_unlock(lock_of(token));
}

void weft_token_open(struct weft_token *token) {
    weft_token_lock(token);
    if (WEFT_LIKELY(token->used_in == 0 || token->used_in == generation))
        return;
    token->used_in = generation;
    token->watches = token->ties = NULL;
    /* A descriptor is not closed: the child may have done that, and have reused the number. */
    token->herald = NULL;
    if (token->counted)
        weft_counted_of(token)->has_beacon = false;
}

void weft_spreading_lock(void) {
    weft_lock(&locks.spreading);
}

void weft_spreading_unlock(void) {
    weft_unlock(&locks.spreading);
}

/* ---- Watches ---- */

void weft_watch_attach(struct weft_watch *watch, struct weft_token *token,
                       struct weft_watch **list) {
    token->used_in = watch->generation = generation;
    watch->token = token;
    watch->next = *list;
    watch->from = list;
    if (watch->next)
        watch->next->from = &watch->next;
    *list = watch;
}

void weft_watch_detach(struct weft_watch *watch) {
    *watch->from = watch->next;
    if (watch->next)
        watch->next->from = watch->from;
    watch->from = NULL;
}

void weft_token_notify(struct weft_token *token) {
    for (struct weft_watch *watch = token->watches; watch; watch = watch->next)
        watch->notify(watch);
}

void weft_token_watch(struct weft_token *token, struct weft_watch *watch) {
    weft_token_open(token);
    weft_watch_attach(watch, token, &token->watches);
    weft_token_unlock(token);
}

void weft_token_unwatch(struct weft_watch *watch) {
    if (watch->generation != generation) /* inherited, or never attached */
        return;
    weft_token_lock(watch->token);
    if (watch->from)
        weft_watch_detach(watch);
    weft_token_unlock(watch->token);
}

void weft_token_nudge(struct weft_token *token) {
    weft_token_open(token);
    weft_token_notify(token);
    weft_token_unlock(token);
}

/* ---- Watching all the ancestors ---- */

struct vigil {
    struct weft_event *event;
    void (*body)(void *arg);
    void *arg;
};

struct signaller {
    struct weft_watch watch;
    struct weft_event *event;
};

/* The ancestors that have yet to be watched. */
struct branch {
    struct weft_token *token;
    const struct branch *next;
};

static void signal_event(struct weft_watch *watch) {
    weft_event_signal(((struct signaller *)watch)->event);
}

/* Recursion gives each ancestor its watch on the stack. */
static void watch_branches(const struct vigil *vigil, const struct branch *branch) {
    while (branch && !branch->token)
        branch = branch->next;
    if (!branch) {
        vigil->body(vigil->arg);
        return;
    }
    struct weft_token *token = branch->token;
    struct signaller signaller = {.watch.notify = signal_event, .event = vigil->event};
    weft_token_watch(token, &signaller.watch);
    struct branch second = {token->second_parent, branch->next};
    watch_branches(vigil, &(struct branch){token->parent, &second});
    weft_token_unwatch(&signaller.watch);
}

void weft_token_while_watching(struct weft_token *token, struct weft_event *event,
                               void (*body)(void *arg), void *arg) {
    watch_branches(&(struct vigil){event, body, arg}, &(struct branch){token, NULL});
}
