/* A subscription is a counted child that calls back when it is canceled. */
#include "base/arguments.h"
#include "base/last_error.h"
#include "base/token_tree.h"

struct weft_subscription {
    struct weft_counted counted;
    void *arg;

    /* Under its token's lock. */
    weft_cancel_fn fn;                /* NULL once it has been taken or withdrawn */
    const struct weft_thread *runner; /* while it runs */
    uint32_t began_in;                /* the generation, since a fork() leaves no runner */
    struct weft_event ended;
};

/* The caller holds a reference, since the callback may destroy the subscription. */
static void call_back(struct weft_counted *counted) {
    weft_subscription *subscription = (weft_subscription *)counted;
    struct weft_token *token = &counted->token;
    weft_token_lock(token);
    weft_cancel_fn fn = subscription->fn;
    if (fn) {
        subscription->fn = NULL;
        subscription->runner = weft_self();
        subscription->began_in = weft_token_generation();
    }
    weft_token_unlock(token);
    if (!fn)
        return;

    struct weft_verdict saved = weft_last_error_take();
    fn(weft_token_cause(token), subscription->arg);
    weft_last_error_restore(saved);

    weft_token_lock(token);
    subscription->runner = NULL;
    weft_token_unlock(token);
    weft_event_signal(&subscription->ended);
}

int weft_token_subscribe(weft_subscription **result, weft_token *token, weft_cancel_fn fn,
                         void *arg) {
    if (!result)
        return weft_fail_null("subscription");
    *result = NULL;
    if (!fn)
        return weft_fail_null("fn");
    struct weft_counted *counted =
        weft_counted_make(sizeof **result, &(weft_token_config){.parent = token});
    if (!counted)
        return weft_fail_stock(WEFT_ENOMEM);
    weft_subscription *subscription = *result = (weft_subscription *)counted;
    counted->canceled = call_back;
    subscription->fn = fn;
    subscription->arg = arg;
    subscription->runner = NULL;
    weft_event_init(&subscription->ended);

    weft_counted_keep(counted);
    /* If it is late it gets no tie, through which another thread could take its callback. */
    const weft_error *reason = weft_token_cause(token);
    if (reason)
        weft_token_mark(&counted->token, reason);
    else
        weft_counted_follow(counted);
    if (weft_token_cause(&counted->token))
        call_back(counted);
    weft_counted_release(counted);
    return 0;
}

static bool runs_elsewhere(const weft_subscription *subscription) {
    return subscription->runner && subscription->runner != weft_self() &&
           subscription->began_in == weft_token_generation();
}

void weft_subscription_destroy(weft_subscription *subscription) {
    if (!subscription)
        return;
    struct weft_token *token = &subscription->counted.token;
    weft_token_lock(token);
    subscription->fn = NULL;
    while (runs_elsewhere(subscription)) {
        uint32_t key = weft_event_prepare(&subscription->ended);
        weft_token_unlock(token);
        weft_event_sleep(&subscription->ended, key, WEFT_FOREVER);
        weft_token_lock(token);
    }
    weft_token_unlock(token);
    weft_counted_release(&subscription->counted);
}
