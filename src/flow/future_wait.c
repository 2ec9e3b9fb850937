/* Waiting for a future. */
#include "flow/future.h"
#include "sched/wait.h"

static bool has_ended(void *future, bool thorough) {
    (void)thorough;
    return weft_future_has_ended(future);
}

/* Runs nothing. */
static int sit_out(weft_future *future, weft_duration timeout) {
    struct weft_wait wait = {
        .pool = future->pool, .event = &future->became_ready, .is_over = has_ended, .arg = future};
    return weft_wait(&wait, timeout) ? 0 : WEFT_EPENDING;
}

/* Only a task can help, or be what the future needs. */
static int wait_in_task(weft_future *future, weft_duration timeout) {
    struct weft_solo *solo = future->solo;
    if (solo && timeout == WEFT_FOREVER && weft_wait_may_help(future->pool) &&
        !weft_is_in_section() && weft_solo_help(solo, false) && weft_future_has_ended(future))
        return 0;
    if (timeout != 0)
        return weft_future_pursue(future, timeout);
    return solo && weft_solo_includes_caller(solo) ? WEFT_EDEADLOCK : WEFT_EPENDING;
}

int weft_future_await(weft_future *future, weft_duration timeout) {
    return weft_self()->scope ? wait_in_task(future, timeout) : sit_out(future, timeout);
}

int weft_future_wait_for(weft_future *future, weft_duration timeout) {
    int code = weft_future_check(future, "future");
    if (code == 0)
        code = weft_check_duration(timeout, "timeout");
    if (code == 0 && !weft_future_has_ended(future))
        code = weft_future_await(future, timeout);
    if (WEFT_LIKELY(code == 0 && !future->failure.error))
        return 0;
    switch (code) {
    case 0:
        weft_future_mark_seen(future);
        return weft_last_error_set(weft_verdict_keep(future->failure));
    case WEFT_EDEADLOCK:
        return weft_fail(code, "a task cannot wait for a future that needs it to end first");
    case WEFT_ENOMEM:
        return weft_fail_stock(code);
    default:
        return code;
    }
}

int weft_future_wait(weft_future *future) {
    return weft_future_wait_for(future, WEFT_FOREVER);
}

bool weft_future_is_ready(weft_future *future) {
    return weft_future_is_usable(future) && weft_future_has_ended(future);
}
