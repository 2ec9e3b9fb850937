/* A promise is a keep on a future that has no task and no inputs. */
#include "flow/future.h"

struct weft_promise {
    weft_future future;
    bool is_fulfilled; /* under the future's lock: one of its own calls decided it */
};

static void destroy(weft_future *future) {
    weft_os_free(future, sizeof(weft_promise));
}

static const struct weft_future_kind promise_kind = {.abort = weft_future_complete,
                                                     .destroy = destroy};

int weft_promise_create(weft_promise **promise, weft_future **future,
                        weft_destroy_fn destroy_result) {
    if (promise)
        *promise = NULL;
    if (future)
        *future = NULL;
    if (!promise || !future)
        return weft_fail_null(promise ? "future" : "promise");
    int code = weft_thread_register_or_fail(); /* so that a fork() is noticed */
    if (code != 0)
        return code;
    *future = weft_future_make(&promise_kind, sizeof **promise, 1);
    if (!*future)
        return weft_fail_stock(WEFT_ENOMEM);
    (*future)->destroy_result = destroy_result;
    *promise = (weft_promise *)*future;
    return 0;
}

/* 0 if the caller is the one to complete it. */
static int claim(weft_promise *promise) {
    weft_future *future = &promise->future;
    weft_lock(&future->lock);
    int code = promise->is_fulfilled ? WEFT_ECLOSED : WEFT_ECANCELED;
    if (!future->is_decided) {
        future->is_decided = promise->is_fulfilled = true;
        code = 0;
    }
    weft_unlock(&future->lock);
    return code;
}

static int refuse(int code) {
    return weft_fail(code, "the promise's future %s",
                     code == WEFT_ECLOSED ? "is already complete" : "was canceled");
}

/* Whoever the future wakes may destroy the promise. */
static void fulfil(weft_promise *promise) {
    weft_future_keep(&promise->future);
    weft_future_finish(&promise->future);
    weft_future_let_go(&promise->future, 1);
}

int weft_promise_resolve(weft_promise *promise, void *result) {
    int code = weft_future_check((weft_future *)promise, "promise");
    if (code != 0)
        return code;
    code = claim(promise);
    if (code != 0) {
        weft_future_discard_result(&promise->future, result);
        return refuse(code);
    }
    weft_future_set_result(&promise->future, result);
    fulfil(promise);
    return 0;
}

int weft_promise_fail(weft_promise *promise, int code) {
    int refusal = weft_future_check((weft_future *)promise, "promise");
    if (refusal != 0)
        return refusal;
    if (code == 0)
        return weft_fail(WEFT_EINVAL, "weft_promise_fail: code is 0");
    refusal = claim(promise);
    if (refusal != 0)
        return refuse(refusal);
    weft_future_set_failure(&promise->future, weft_last_error_claim(code));
    fulfil(promise);
    return 0;
}

void weft_promise_destroy(weft_promise *promise) {
    weft_future *future = (weft_future *)promise;
    if (!weft_future_is_usable(future))
        return;
    if (claim(promise) == 0) {
        const weft_error *error =
            weft_error_make(NULL, WEFT_ECANCELED, "the promise was abandoned");
        weft_future_set_failure(future, weft_error_or_stock(error, WEFT_ECANCELED));
        weft_future_finish(future);
    }
    weft_future_let_go(future, 1);
}
