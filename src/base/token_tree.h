/* What the files that implement tokens share.
 *
 * A token's lock is one of a fixed set, chosen by its address, so a watcher can take it after the
 * token has gone, and learn there that it has been detached. No two are held at once.
 *
 * A counted token has a *tie* on each parent and, where that is embedded, on every ancestor that it
 * looks up at. Ties hold references upwards only, so a token whose count is 0 has no descendants.
 * A cancellation is spread under one lock for the process, which comes before the tokens' locks:
 * whoever has taken it knows that no earlier cancellation is half spread. */
#ifndef WEFT_BASE_TOKEN_TREE_H
#define WEFT_BASE_TOKEN_TREE_H

#include "base/alarm.h"
#include "base/token.h"

struct weft_tie {
    struct weft_watch watch; /* in the ancestor's `ties`; its `notify` is unused */
    struct weft_counted *follower;
    bool holds; /* a reference to the ancestor */
};

struct weft_counted {
    struct weft_token token;
    weft_atomic_u64 references;
    struct weft_counted *next; /* in the list of those that a spread has reached, or of the dead */
    bool reached;              /* under the spreading lock */

    bool has_beacon; /* under the token's lock */
    bool has_alarm;
    weft_os_beacon beacon;
    struct weft_alarm alarm;

    /* Called under no lock once it is canceled, by a spread that has reached it. */
    void (*canceled)(struct weft_counted *counted);

    size_t size, tie_count;
    struct weft_tie *own_ties; /* at the end of its block */
};

static inline struct weft_counted *weft_counted_of(struct weft_token *token) {
    return (struct weft_counted *)token;
}

/* ---- token_watch.c ---- */

void weft_token_lock(const struct weft_token *token);
void weft_token_unlock(const struct weft_token *token);

/* Locks the token, and makes it forget what it had before a fork(). */
void weft_token_open(struct weft_token *token);

void weft_spreading_lock(void);
void weft_spreading_unlock(void);

/* From 1, and one more in the child of a fork(). */
uint32_t weft_token_generation(void);

/* With the token open. */
void weft_watch_attach(struct weft_watch *watch, struct weft_token *token,
                       struct weft_watch **list);
void weft_watch_detach(struct weft_watch *watch);
void weft_token_notify(struct weft_token *token);

/* ---- token_counted.c ---- */

/* A block of `size` bytes that begins with a counted token, which has one reference and does not
 * follow its parents yet. NULL if out of memory. */
struct weft_counted *weft_counted_make(size_t size, const weft_token_config *config);

/* Ties it to them, or marks it if one is canceled. */
void weft_counted_follow(struct weft_counted *counted);

static inline void weft_counted_keep(struct weft_counted *counted) {
    weft_fetch_add(&counted->references, 1, RELAXED);
}

void weft_counted_release(struct weft_counted *counted);

#endif
