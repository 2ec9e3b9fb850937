#include "base/token.h"

#include "base/arguments.h"
#include "base/event.h"
#include "base/last_error.h"

#include <weft/cancel.h>

/* One sleep's entry in one token's list. */
struct sleeper {
    struct weft_link link;
    struct weft_event *event;
};

struct sleep {
    const struct weft_token *token;
    struct weft_event event;
    weft_instant deadline;
};

/* The ancestors that a sleep has yet to enlist with. */
struct branch {
    struct weft_token *token;
    const struct branch *next;
};

void weft_token_raise(struct weft_token *token, int code) {
    weft_lock(&token->lock);
    weft_store(&token->code, code, SEQ_CST);
    for (struct weft_link *link = token->sleepers.first; link; link = link->next)
        weft_event_signal(WEFT_CONTAINER(link, struct sleeper, link)->event);
    weft_unlock(&token->lock);
}

int weft_check(void) {
    const struct weft_scope *scope = weft_self()->scope;
    int code = scope ? weft_token_code(scope->token) : 0;
    return code ? weft_fail_stock(code) : 0;
}

static void sleep_enlisted(struct sleep *sleep) {
    for (;;) {
        uint32_t key = weft_event_prepare(&sleep->event);
        if (weft_token_code(sleep->token) != 0 || weft_os_now() >= sleep->deadline)
            return;
        weft_event_sleep(&sleep->event, key, sleep->deadline);
    }
}

/* Recursion gives each ancestor its entry on the stack, so a sleep cannot run out of memory. */
static void enlist_and_sleep(struct sleep *sleep, const struct branch *branch) {
    while (branch && !branch->token)
        branch = branch->next;
    if (!branch) {
        sleep_enlisted(sleep);
        return;
    }
    struct weft_token *token = branch->token;
    struct sleeper sleeper = {.event = &sleep->event};
    weft_lock(&token->lock);
    weft_list_append(&token->sleepers, &sleeper.link);
    weft_unlock(&token->lock);

    struct branch second = {token->second_parent, branch->next};
    enlist_and_sleep(sleep, &(struct branch){token->parent, &second});

    weft_lock(&token->lock);
    weft_list_remove(&token->sleepers, &sleeper.link);
    weft_unlock(&token->lock);
}

int weft_sleep(weft_duration duration) {
    int code = weft_check_duration(duration, "duration");
    if (code != 0)
        return code;
    const struct weft_scope *scope = weft_self()->scope;
    struct weft_token *token = scope ? scope->token : NULL;
    struct sleep sleep = {.token = token, .deadline = weft_deadline(duration)};
    weft_event_init(&sleep.event);
    enlist_and_sleep(&sleep, &(struct branch){token, NULL});
    return weft_check();
}
