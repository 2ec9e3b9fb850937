/* What the files that implement tokens share.
 *
 * A token's lock is one of a fixed set, chosen by its address, so a watcher can take it after the
 * token has gone, and learn there that it has been detached. No two are held at once.
 *
 * A counted token has a *tie* on each parent and, where that is embedded, on every ancestor that it
 * looks up at. Ties hold references upwards only, so a token whose count is 0 has no descendants.
 *
 * A cancellation is spread depth first, and each token on the path is `spreading` until all below
 * it are marked. Another spread waits there, so it never passes over work that is half done. Every
 * wait is for a descendant of all that the waiter holds up, so there is no cycle. */
#ifndef WEFT_BASE_TOKEN_TREE_H
#define WEFT_BASE_TOKEN_TREE_H

#include "base/list.h"
#include "base/token.h"

struct weft_tie {
    struct weft_watch watch; /* in the ancestor's `ties`, then in a spread's; `notify` is unused */
    struct weft_counted *follower;
    bool holds;      /* the ancestor, as one of its dependents */
    bool owes_calls; /* the spread that took it is to run the follower's callbacks */
};

struct weft_counted {
    struct weft_token token;
    weft_atomic_u64 references;
    struct weft_counted *next; /* up the path while it is spreading; or in the list of the dead */

    /* Under the token's lock. */
    size_t dependents;              /* ties, subscriptions and calls, which share a reference */
    struct weft_list subscriptions; /* those yet to be called */
    weft_os_beacon beacon;
    bool has_beacon;
    bool reached; /* by a spread */

    bool has_alarm; /* after the ties */
    size_t tie_count;
    struct weft_tie own_ties[];
};

static inline struct weft_counted *weft_counted_of(struct weft_token *token) {
    return (struct weft_counted *)token;
}

/* ---- token_watch.c ---- */

void weft_token_lock(const struct weft_token *token);
void weft_token_unlock(const struct weft_token *token);

/* Locks the token, and makes it forget what it had before a fork(). */
void weft_token_open(struct weft_token *token);

/* A condition variable for the token's lock. A wait may return for no reason. */
void weft_token_wait(const struct weft_token *token);
void weft_token_wake(const struct weft_token *token);

/* From 1, and one more in the child of a fork(). */
uint32_t weft_token_generation(void);

/* With the token open. */
void weft_watch_attach(struct weft_watch *watch, struct weft_token *token,
                       struct weft_watch **list);
void weft_watch_detach(struct weft_watch *watch); /* if it is attached */

/* Tells `watches`, and those who watch every token. The token is only an address to it. */
void weft_token_notify(const struct weft_token *token, struct weft_watch *watches);

/* ---- token_counted.c ---- */

void weft_counted_release(struct weft_counted *counted);

/* With the token open. The second unlocks it, and may free it. */
void weft_counted_add_dependent(struct weft_counted *counted);
void weft_counted_leave(struct weft_counted *counted);

/* ---- token_subscription.c ---- */

/* With the token open and canceled. Unlocks it, and may free it. */
void weft_counted_call_back(struct weft_counted *counted);

#endif
