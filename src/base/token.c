/* Canceling a token, and spreading that to its descendants. */
#include "base/last_error.h"
#include "base/token_tree.h"

bool weft_token_mark(struct weft_token *token, const weft_error *reason) {
    const weft_error *earlier = NULL;
    weft_error_keep(reason);
    if (weft_cas(&token->reason, &earlier, reason, SEQ_CST)) /* see event.h */
        return true;
    weft_error_release(reason); /* never the last reference, so it calls nothing */
    return false;
}

/* ---- Spreading ---- */

static struct weft_tie *tie_of(struct weft_watch *watch) {
    return (struct weft_tie *)watch;
}

static bool is_marked(const struct weft_token *token) {
    return weft_load(&token->reason, RELAXED) != NULL;
}

/* False if it is being freed. */
static bool try_keep(struct weft_counted *counted) {
    uint64_t references = weft_load(&counted->references, RELAXED);
    while (references != 0)
        if (weft_cas(&counted->references, &references, references + 1, RELAXED))
            return true;
    return false;
}

/* Opens it once no other thread is spreading through it. */
static void open_settled(struct weft_token *token) {
    weft_token_open(token);
    while (token->spreading)
        weft_token_wait(token);
}

/* With the token open: marks its followers, and moves their ties to the list at `place`, oldest
 * first, each with a reference. One that came after the token was lowered is left alone. */
static void take_ties(struct weft_token *token, const weft_error *reason,
                      struct weft_watch **place) {
    bool lowered = weft_load(&token->reason, RELAXED) != reason; /* and perhaps marked anew */
    for (struct weft_watch *tie = token->ties, *next; tie; tie = next) {
        next = tie->next;
        struct weft_counted *follower = tie_of(tie)->follower;
        if ((lowered && !is_marked(&follower->token)) || !try_keep(follower))
            continue;
        weft_token_mark(&follower->token, reason);
        weft_watch_detach(tie);
        tie->next = *place;
        *place = tie;
        token->spreading = true;
    }
}

/* With the token open. True if its callbacks fall to the caller. */
static bool reach(struct weft_token *token, const weft_error *reason, struct weft_watch **place) {
    weft_token_notify(token, token->watches);
    take_ties(token, reason, place);
    if (!token->counted || weft_counted_of(token)->reached)
        return false;
    struct weft_counted *counted = weft_counted_of(token);
    counted->reached = true;
    if (counted->has_beacon)
        weft_os_beacon_set(&counted->beacon);
    return counted->subscriptions.first != NULL;
}

/* With the token locked. */
static void settle(struct weft_token *token) {
    token->spreading = false;
    weft_token_wake(token);
}

/* Reaches each follower in the list, which grows to hold all the descendants. */
static void reach_descendants(struct weft_watch *tie) {
    struct weft_counted *path = NULL;
    for (; tie; tie = tie->next) {
        struct weft_counted *at = tie_of(tie)->follower;
        open_settled(&at->token);
        tie_of(tie)->owes_calls = reach(&at->token, weft_token_cause(&at->token), &tie->next);
        if (at->token.spreading) {
            at->next = path;
            path = at;
        }
        weft_token_unlock(&at->token);
        while (path && (!tie->next || tie->next->token != &path->token)) {
            struct weft_token *done = &path->token;
            path = path->next;
            weft_token_lock(done);
            settle(done);
            weft_token_unlock(done);
        }
    }
}

/* Whoever sees the mark may destroy a counted token, but that waits for the lock, and the followers
 * that are kept hold it. A callback may free any token, so it is not touched once they begin. */
static void spread_and_unlock(struct weft_token *token, const weft_error *reason) {
    struct weft_watch *ties = NULL;
    bool owes_calls = reach(token, reason, &ties);
    if (ties) {
        weft_token_unlock(token);
        reach_descendants(ties);
        weft_token_lock(token);
        settle(token);
    }
    if (owes_calls)
        weft_counted_call_back(weft_counted_of(token));
    else
        weft_token_unlock(token);
    while (ties) {
        struct weft_tie *tie = tie_of(ties);
        ties = ties->next;
        if (tie->owes_calls) {
            weft_token_open(&tie->follower->token);
            weft_counted_call_back(tie->follower);
        }
        weft_counted_release(tie->follower);
    }
}

void weft_token_spread(struct weft_token *token, const weft_error *reason) {
    open_settled(token);
    spread_and_unlock(token, reason);
}

/* If it is marked already, that may not have been spread yet, and our caller counts on it. */
void weft_token_raise(struct weft_token *token, const weft_error *reason) {
    open_settled(token);
    bool is_used = token->used_in != 0; /* or else it may be freed as soon as it is marked */
    weft_token_mark(token, reason);
    if (is_used) {
        spread_and_unlock(token, weft_token_cause(token));
    } else {
        weft_token_notify(token, NULL);
        weft_token_unlock(token);
    }
}

/* ---- Embedded tokens ---- */

const weft_error *weft_token_lower(struct weft_token *token) {
    weft_token_open(token);
    /* Its owner orders this with the mark, and with the tasks that come next. */
    const weft_error *reason = weft_exchange(&token->reason, NULL, RELAXED);
    /* So that a spread which comes late can tell these from newer ones. */
    for (struct weft_watch *tie = token->ties; tie && reason; tie = tie->next)
        weft_token_mark(&tie_of(tie)->follower->token, reason);
    weft_token_unlock(token);
    return reason;
}

void weft_token_end_fully(struct weft_token *token) {
    if (token->used_in != 0) {
        weft_token_open(token);
        while (token->watches)
            weft_watch_detach(token->watches);
        while (token->ties)
            weft_watch_detach(token->ties);
        struct weft_token *herald = token->herald;
        token->herald = NULL;
        weft_token_unlock(token);
        weft_token_destroy(herald);
    }
    const weft_error *reason = weft_load(&token->reason, RELAXED);
    weft_store(&token->reason, NULL, RELAXED);
    weft_error_release(reason);
}

/* ---- The public calls ---- */

static void cancel(struct weft_token *token, const weft_error *reason) {
    /* Its own reason would hide an ancestor's, which came first. */
    const weft_error *cause = weft_token_cause(token);
    if (!token->cancel) {
        weft_token_raise(token, cause ? cause : reason);
        return;
    }
    token->cancel(token, cause ? cause : reason);
    /* Another thread may have marked it, and not spread that yet. */
    open_settled(token);
    if (is_marked(token))
        spread_and_unlock(token, weft_token_cause(token));
    else
        weft_token_unlock(token);
}

void weft_token_cancel(weft_token *token) {
    if (token)
        cancel(token, weft_error_stock(WEFT_ECANCELED));
}

void weft_token_cancel_with(weft_token *token, const char *format, ...) {
    if (!token || !format) {
        weft_token_cancel(token);
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    const weft_error *reason = weft_error_vmake(NULL, WEFT_ECANCELED, format, arguments);
    va_end(arguments);
    cancel(token, weft_error_or_stock(reason, WEFT_ECANCELED));
    weft_error_release(reason);
}

const weft_error *weft_token_reason(const weft_token *token) {
    return weft_token_cause(token);
}

int weft_token_check(const weft_token *token) {
    const weft_error *reason = weft_token_cause(token);
    return reason ? weft_rethrow(weft_error_keep(reason)) : 0;
}
