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

static struct weft_counted *follower_of(struct weft_watch *tie) {
    return ((struct weft_tie *)tie)->follower;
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

/* With the token open. */
static void announce(struct weft_token *token) {
    weft_token_notify(token);
    if (token->counted && weft_counted_of(token)->has_beacon)
        weft_os_beacon_set(&weft_counted_of(token)->beacon);
}

/* With the token open: marks its followers, and puts each in the list at `place`, oldest first,
 * with a reference. One that came after the token was lowered is left alone. */
static void reach_followers(struct weft_token *token, const weft_error *reason,
                            struct weft_counted **place) {
    bool lowered = weft_load(&token->reason, RELAXED) != reason; /* and perhaps marked anew */
    for (struct weft_watch *tie = token->ties; tie; tie = tie->next) {
        struct weft_counted *follower = follower_of(tie);
        if (lowered && !is_marked(&follower->token))
            continue;
        weft_watch_detach(tie);
        if (follower->reached || !try_keep(follower))
            continue;
        weft_token_mark(&follower->token, reason);
        follower->reached = true;
        follower->next = *place;
        *place = follower;
    }
}

/* Returns the list of them. */
static struct weft_counted *reach_descendants(struct weft_token *root, const weft_error *reason) {
    struct weft_counted *first = NULL;
    weft_spreading_lock();
    weft_token_open(root);
    reach_followers(root, reason, &first);
    weft_token_unlock(root);
    for (struct weft_counted *at = first; at; at = at->next) {
        weft_token_open(&at->token);
        announce(&at->token);
        reach_followers(&at->token, weft_token_cause(&at->token), &at->next);
        weft_token_unlock(&at->token);
    }
    weft_spreading_unlock();
    return first;
}

/* A callback may free the token, so it is not touched once they begin. */
void weft_token_spread(struct weft_token *token, const weft_error *reason) {
    weft_token_open(token);
    announce(token);
    bool may_have_followers = token->used_in != 0;
    weft_token_unlock(token);
    if (!may_have_followers)
        return;

    uint32_t generation = weft_token_generation(); /* a callback may fork */
    for (struct weft_counted *at = reach_descendants(token, reason), *next; at; at = next) {
        next = at->next;
        if (at->canceled && generation == weft_token_generation())
            at->canceled(at);
        weft_counted_release(at);
    }
}

/* Whoever marked the token may not have spread that yet, and our caller counts on it. */
static void finish_spreading(struct weft_token *token) {
    weft_token_lock(token); /* against a lower */
    const weft_error *reason = is_marked(token) ? weft_error_keep(weft_token_cause(token)) : NULL;
    weft_token_unlock(token);
    if (reason)
        weft_token_spread(token, reason);
    weft_error_release(reason);
}

void weft_token_raise(struct weft_token *token, const weft_error *reason) {
    if (weft_token_mark(token, reason))
        weft_token_spread(token, reason);
    else
        finish_spreading(token);
}

/* ---- Embedded tokens ---- */

const weft_error *weft_token_lower(struct weft_token *token) {
    weft_token_open(token);
    /* Its owner orders this with the mark, and with the tasks that come next. */
    const weft_error *reason = weft_exchange(&token->reason, NULL, RELAXED);
    /* So that a spread which comes late can tell these from newer ones. */
    for (struct weft_watch *tie = token->ties; tie && reason; tie = tie->next)
        weft_token_mark(&follower_of(tie)->token, reason);
    weft_token_unlock(token);
    return reason;
}

void weft_token_end_fully(struct weft_token *token) {
    weft_token_open(token);
    while (token->watches)
        weft_watch_detach(token->watches);
    while (token->ties)
        weft_watch_detach(token->ties);
    struct weft_token *herald = token->herald;
    token->herald = NULL;
    weft_token_unlock(token);
    weft_token_destroy(herald);
    weft_error_release(weft_exchange(&token->reason, NULL, RELAXED));
}

/* ---- The public calls ---- */

static void cancel(struct weft_token *token, const weft_error *reason) {
    if (token->counted) {
        /* Whoever sees the mark may destroy the token. */
        weft_counted_keep(weft_counted_of(token));
        weft_token_raise(token, reason);
        weft_counted_release(weft_counted_of(token));
        return;
    }
    /* Its own reason would hide an ancestor's, which came first. */
    const weft_error *cause = weft_token_cause(token);
    if (token->cancel) {
        token->cancel(token, cause ? cause : reason);
        finish_spreading(token);
    } else {
        weft_token_raise(token, cause ? cause : reason);
    }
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
    bool has_memory = weft_error_code(reason) == WEFT_ECANCELED;
    cancel(token, has_memory ? reason : weft_error_stock(WEFT_ECANCELED));
    weft_error_release(reason);
}

const weft_error *weft_token_reason(const weft_token *token) {
    return weft_token_cause(token);
}

int weft_token_check(const weft_token *token) {
    const weft_error *reason = weft_token_cause(token);
    return reason ? weft_rethrow(weft_error_keep(reason)) : 0;
}
