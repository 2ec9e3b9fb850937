/* A subscription waits in a counted token's list. One to an embedded token, which does not hear of
 * its ancestors' cancellation, waits on a child that it has to itself. */
#include "base/arguments.h"
#include "base/last_error.h"
#include "base/token_tree.h"

/* A callback that is running, on its thread's stack. */
struct call {
    const struct weft_thread *thread;
    weft_subscription *subscription; /* NULL if the callback has destroyed it */
};

struct weft_subscription {
    struct weft_link link;
    struct weft_counted *counted; /* of which it is a dependent */
    weft_cancel_fn fn;
    void *arg;
    uint32_t generation; /* a fork() leaves it in no list and no call */

    /* Under its token's lock. */
    bool is_listed;
    struct call *call;
};

static void unlist(weft_subscription *subscription) {
    weft_list_remove(&subscription->counted->subscriptions, &subscription->link);
    subscription->is_listed = false;
}

/* With the token open, and the caller as a dependent: the callback may destroy all the rest. */
static void call_back(weft_subscription *subscription) {
    struct weft_token *token = &subscription->counted->token;
    uint32_t generation = subscription->generation;
    struct call call = {weft_self(), subscription};
    subscription->call = &call;
    weft_token_unlock(token);

    struct weft_verdict saved = weft_last_error_take();
    subscription->fn(weft_token_cause(token), subscription->arg);
    weft_last_error_restore(saved);

    weft_token_open(token);
    if (call.subscription && generation == weft_token_generation())
        subscription->call = NULL;
    weft_token_wake(token);
}

void weft_counted_call_back(struct weft_counted *counted) {
    weft_counted_add_dependent(counted);
    while (counted->subscriptions.first) {
        weft_subscription *oldest = (weft_subscription *)counted->subscriptions.first;
        unlist(oldest);
        call_back(oldest);
    }
    weft_counted_leave(counted);
}

static int subscribe(weft_subscription **result, struct weft_counted *counted, weft_cancel_fn fn,
                     void *arg) {
    weft_subscription *subscription = *result = weft_os_alloc(sizeof *subscription);
    if (!subscription)
        return weft_fail_stock(WEFT_ENOMEM);
    *subscription = (weft_subscription){
        .counted = counted, .fn = fn, .arg = arg, .generation = weft_token_generation()};
    weft_token_open(&counted->token);
    weft_counted_add_dependent(counted);
    /* A mark that this misses has yet to be spread, which takes the lock. */
    if (weft_token_cause(&counted->token)) {
        weft_counted_add_dependent(counted);
        call_back(subscription);
        weft_counted_leave(counted);
    } else {
        weft_list_append(&counted->subscriptions, &subscription->link);
        subscription->is_listed = true;
        weft_token_unlock(&counted->token);
    }
    return 0;
}

int weft_token_subscribe(weft_subscription **result, weft_token *token, weft_cancel_fn fn,
                         void *arg) {
    if (!result)
        return weft_fail_null("subscription");
    *result = NULL;
    if (!fn)
        return weft_fail_null("fn");
    if (token && token->counted)
        return subscribe(result, weft_counted_of(token), fn, arg);
    weft_token *child;
    int code = weft_token_create(&child, token);
    if (code == 0)
        code = subscribe(result, weft_counted_of(child), fn, arg);
    weft_token_destroy(child);
    return code;
}

void weft_subscription_destroy(weft_subscription *subscription) {
    if (!subscription)
        return;
    struct weft_counted *counted = subscription->counted;
    weft_token_open(&counted->token);
    if (subscription->generation == weft_token_generation()) {
        if (subscription->is_listed)
            unlist(subscription);
        while (subscription->call && subscription->call->thread != weft_self())
            weft_token_wait(&counted->token);
        if (subscription->call)
            subscription->call->subscription = NULL;
    }
    weft_counted_leave(counted);
    weft_os_free(subscription, sizeof *subscription);
}
