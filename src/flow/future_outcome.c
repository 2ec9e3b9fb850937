/* A future's result or failure: setting it, lending it and disposing of it. */
#include "flow/future.h"
#include "sched/task.h"

/* ---- Failures ---- */

static const char *label_of(weft_future *future) {
    if (future->solo)
        return weft_solo_label(future->solo);
    return future->pool ? future->pool->name : "promise";
}

void weft_future_set_failure(weft_future *future, const weft_error *error) {
    future->failure = (struct weft_verdict){error, weft_report_create()};
    weft_report_add(future->failure.report, (weft_failure){error, label_of(future), WEFT_NO_INDEX});
}

void weft_future_inherit_failure(weft_future *future, weft_future *from) {
    future->failure = weft_verdict_keep(from->failure);
    future->is_excused = from->is_excused;
    weft_future_mark_seen(from);
}

static void log_failure(weft_future *future) {
    const weft_error *first = future->failure.error;
    const struct weft_report *report = future->failure.report;
    weft_failure_uncollected(future->pool,
                             report && report->kept > 0
                                 ? report->failures[0]
                                 : (weft_failure){first, label_of(future), future->index});
    /* Cancellations beside the first failure are usually its echoes. */
    for (size_t i = 1; report && i < report->kept; i++)
        if (weft_error_code(report->failures[i].error) != WEFT_ECANCELED)
            weft_failure_uncollected(future->pool, report->failures[i]);
}

/* ---- Results ---- */

void weft_future_share_result(weft_future *future, weft_future *from) {
    future->value = from->value;
    future->holder = from->holder;
    if (future->holder)
        weft_fetch_add(&future->holder->state, WEFT_FUTURE_USE, RELAXED);
}

void weft_future_discard_result(weft_future *future, void *value) {
    if (!value || !future->destroy_result)
        return;
    struct weft_verdict saved = weft_last_error_take();
    future->destroy_result(value);
    weft_last_error_restore(saved);
}

void weft_future_dispose(weft_future *future) {
    if (future->failure.error) {
        struct weft_verdict saved = weft_last_error_take();
        if (!future->is_excused && !(weft_load(&future->state, RELAXED) & WEFT_FUTURE_SEEN))
            log_failure(future);
        weft_verdict_release(future->failure);
        weft_last_error_restore(saved);
    } else if (future->holder != future) {
        weft_future_release(future->holder); /* which is its own holder, so this goes no deeper */
    } else if (!future->is_taken) {
        weft_future_discard_result(future, future->value);
    }
}

enum access { LOOK, BORROW, TAKE };

static const weft_error *claim(weft_future *future, enum access access) {
    weft_future *holder = future->holder;
    if (!holder)
        return NULL;
    const char *obstacle = NULL;
    weft_lock(&holder->lock);
    if (holder->is_taken)
        obstacle = "the future's result has been taken";
    else if (access == TAKE && holder->readers > 0)
        obstacle = "a continuation is reading the future's result";
    else if (access == TAKE)
        holder->is_taken = true;
    else if (access == BORROW)
        holder->readers++;
    weft_unlock(&holder->lock);
    return obstacle ? weft_error_make(NULL, WEFT_EINVAL, "%s", obstacle) : NULL;
}

const weft_error *weft_future_borrow(weft_future *future) {
    return claim(future, BORROW);
}

void weft_future_give_back(weft_future *future) {
    weft_future *holder = future->holder;
    if (!holder)
        return;
    weft_lock(&holder->lock);
    holder->readers--;
    weft_unlock(&holder->lock);
}

static int obtain(weft_future *future, void **result, enum access access) {
    if (!result)
        return weft_fail_null("result");
    *result = NULL;
    int code = weft_future_wait(future);
    if (code == 0 && future->holder)
        code = weft_rethrow(claim(future, access));
    if (code == 0)
        *result = future->value;
    return code;
}

int weft_future_get(weft_future *future, void **result) {
    return obtain(future, result, LOOK);
}

int weft_future_take(weft_future *future, void **result) {
    return obtain(future, result, TAKE);
}

size_t weft_future_index(weft_future *future) {
    return weft_future_is_ready(future) ? future->index : WEFT_NO_INDEX;
}
