/* The running task's view of its token. */
#include "base/arguments.h"
#include "base/thread.h"
#include "base/token.h"

#include <weft/cancel.h>

weft_token *weft_current_token(void) {
    const struct weft_scope *scope = weft_self()->scope;
    return scope ? scope->token : NULL;
}

int weft_check(void) {
    const weft_token *token = weft_current_token();
    return WEFT_UNLIKELY(weft_token_cause(token)) ? weft_token_check(token) : 0;
}

struct sleep {
    const struct weft_token *token;
    struct weft_event event;
    weft_instant deadline;
};

static void sleep_watching(void *arg) {
    struct sleep *sleep = arg;
    for (;;) {
        uint32_t key = weft_event_prepare(&sleep->event);
        if (weft_token_cause(sleep->token) || weft_os_now() >= sleep->deadline)
            return;
        weft_event_sleep(&sleep->event, key, sleep->deadline);
    }
}

int weft_sleep(weft_duration duration) {
    int code = weft_check_duration(duration, "duration");
    if (code != 0)
        return code;
    weft_token *token = weft_current_token();
    struct sleep sleep = {.token = token, .deadline = weft_deadline(duration)};
    weft_event_init(&sleep.event);
    weft_token_while_watching(token, &sleep.event, sleep_watching, &sleep);
    return weft_check();
}
