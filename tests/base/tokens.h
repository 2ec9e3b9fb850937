/* What the tests of tokens share. */
#ifndef WEFT_TESTS_BASE_TOKENS_H
#define WEFT_TESTS_BASE_TOKENS_H

#include "support/fixtures.h"

#include <poll.h>

#define HOUR WEFT_MS(3600000)

#define TOKEN(...) token_with(&(weft_token_config){__VA_ARGS__})
static inline weft_token *token_with(const weft_token_config *config) {
    weft_token *token;
    REQUIRE_OK(weft_token_create_with(&token, config));
    return token;
}

static inline weft_token *child_of(weft_token *parent) {
    weft_token *token;
    REQUIRE_OK(weft_token_create(&token, parent));
    return token;
}

static inline weft_subscription *subscribe(weft_token *token, weft_cancel_fn fn, void *arg) {
    weft_subscription *subscription;
    REQUIRE_OK(weft_token_subscribe(&subscription, token, fn, arg));
    return subscription;
}

static inline void count_call(const weft_error *reason, void *calls) {
    REQUIRE(reason);
    ++*(int *)calls;
}

static inline int fd_of(weft_token *token) {
    int fd;
    REQUIRE_OK(weft_token_fd(token, &fd));
    return fd;
}

static inline bool is_readable_within(int fd, int milliseconds) {
    struct pollfd entry = {.fd = fd, .events = POLLIN};
    return poll(&entry, 1, milliseconds) == 1 && entry.revents == POLLIN;
}

static inline void await_token(weft_token *token) {
    REQUIRE(is_readable_within(fd_of(token), -1));
}

#endif
