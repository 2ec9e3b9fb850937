/* A cancellation flag in a tree. A token is canceled when it or an ancestor is. Children look up
 * at their parents, so one costs nothing to make or drop, and must not outlive them. */
#ifndef WEFT_BASE_TOKEN_H
#define WEFT_BASE_TOKEN_H

#include "base/list.h"
#include "base/lock.h"

/* Zero, but for the parents, is a token that is not canceled. */
struct weft_token {
    WEFT_ATOMIC(int) code; /* 0, or what to stop with */
    struct weft_lock lock;
    struct weft_list sleepers;
    struct weft_token *parent, *second_parent;
};

/* 0, or the code to stop with. NULL is never canceled. */
static inline int weft_token_code(const struct weft_token *token) {
    for (; token; token = token->parent) {
        int code = weft_load(&token->code, SEQ_CST);
        if (WEFT_UNLIKELY(token->second_parent) && code == 0)
            code = weft_token_code(token->second_parent);
        if (WEFT_UNLIKELY(code != 0))
            return code;
    }
    return 0;
}

/* Cancels the token, and wakes whoever sleeps under it. */
void weft_token_raise(struct weft_token *token, int code);

/* Undoes that, for a token under which nothing is running. */
static inline void weft_token_lower(struct weft_token *token) {
    weft_store(&token->code, 0, RELAXED); /* published by the flags that let tasks in again */
}

#endif
