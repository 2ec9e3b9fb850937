/* A cancellation flag in a tree. There are two kinds.
 *
 * An *embedded* token lies in a pool, a group, a future or a stack frame. It looks up at its
 * parents, so it costs nothing to make, and must not outlive them. A *counted* token is one that a
 * user made. It has no parents to look at: it watches them, and they push their cancellation down.
 */
#ifndef WEFT_BASE_TOKEN_H
#define WEFT_BASE_TOKEN_H

#include "base/event.h"

#include <weft/token.h>

/* Zero, but for the parents, is an embedded token that is not canceled. */
struct weft_token {
    WEFT_ATOMIC(const weft_error *) reason; /* its own reference; NULL until it is canceled */
    struct weft_token *parent, *second_parent;
    /* What weft_token_cancel does to an embedded token, if there is more to it than a raise. */
    void (*cancel)(struct weft_token *token, const weft_error *reason);
    /* When its owner will time it out, or 0. Only weft_token_time_left reads it. */
    weft_instant deadline;

    /* Under the token's lock; see token_tree.h. */
    struct weft_watch *watches, *ties;
    struct weft_token *herald; /* the counted child that has an embedded token's descriptor */
    uint32_t used_in;          /* the generation in which those were last used; 0 if unused */
    bool spreading;            /* a thread has taken its ties, and is marking its descendants */

    bool counted;
};

/* Why the token or an ancestor is canceled, or NULL. A NULL token never is. */
static inline const weft_error *weft_token_cause(const struct weft_token *token) {
    for (; token; token = token->parent) {
        const weft_error *reason = weft_load(&token->reason, SEQ_CST); /* see event.h */
        if (WEFT_UNLIKELY(token->second_parent) && !reason)
            reason = weft_token_cause(token->second_parent);
        if (WEFT_UNLIKELY(reason))
            return reason;
    }
    return NULL;
}

/* Cancels the token, unless it is already, with its own reference to `reason`. Then tells its
 * watches, cancels the counted tokens below it and calls their callbacks, so no lock may be held.
 */
void weft_token_raise(struct weft_token *token, const weft_error *reason);

/* The two halves of that. The first calls nothing, so it can be done under a lock; if it returns
 * true, the second must follow with the same reason, even if the token has been lowered since. */
bool weft_token_mark(struct weft_token *token, const weft_error *reason);
void weft_token_spread(struct weft_token *token, const weft_error *reason);

/* Undoes a mark, for a token under which nothing is running. Gives the reason, or NULL, for the
 * caller to release outside its locks. */
const weft_error *weft_token_lower(struct weft_token *token);

void weft_token_end_fully(struct weft_token *token);

/* Before an embedded token's memory goes: detaches the counted tokens that watch it, and frees what
 * it holds. Only a load or two if it was never canceled or watched. */
static inline void weft_token_end(struct weft_token *token) {
    if (WEFT_UNLIKELY(token->used_in != 0 || weft_load(&token->reason, RELAXED)))
        weft_token_end_fully(token);
}

/* A counted token that is canceled whenever `given` is, to be let go by weft_token_destroy: another
 * reference, or a new child if `given` is embedded. NULL gives NULL. Fails as a public call does.
 */
int weft_token_hold(weft_token *given, weft_token **held);

/* ---- Watching one token, and not its ancestors ---- */

struct weft_watch {
    /* Called under a lock, so it may only signal an event or hasten an alarm. It is a hint: the
     * watcher decides for itself whether anything has changed. */
    void (*notify)(struct weft_watch *watch);

    struct weft_token *token;
    struct weft_watch *next, **from; /* the pointer that leads here; NULL once it is detached */
    uint32_t generation, stripe;
};

/* What was written before a raise or a nudge is seen by `notify`, or after weft_token_watch. */
void weft_token_watch(struct weft_token *token, struct weft_watch *watch);

/* When it returns, `notify` is not running. The token may have ended. */
void weft_token_unwatch(struct weft_watch *watch);

/* Tells the watches, without canceling anything. */
void weft_token_nudge(struct weft_token *token);

/* Calls `body` while `event` is signalled by every raise or nudge of the token or an ancestor, and
 * perhaps of others. It needs no memory, and a fixed 3 KiB of stack. */
void weft_token_while_watching(struct weft_token *token, struct weft_event *event,
                               void (*body)(void *arg), void *arg);

#endif
