/* Tokens: one-way cancellation flags in a tree. A token is canceled by a call, by its deadline, or
 * with any of its ancestors, and keeps the first reason. Tokens need no pool.
 *
 *     weft_token *request;
 *     weft_token_create_with(&request, &(weft_token_config){.parent = server,
 *                                                           .timeout = WEFT_MS(250)});
 *     ...give it to groups and tasks...
 *     weft_token_destroy(request);
 *
 * Whatever is given a token holds its own reference, so tokens can be destroyed in any order. A
 * NULL token is one that is never canceled.
 *
 * After fork() the child's copy of a token keeps its state, and may be used and destroyed, but is
 * cut off from what it had before: its parents, children, subscriptions, deadline and descriptor.
 * Nothing that the child does reaches the parent process. */
#ifndef WEFT_TOKEN_H
#define WEFT_TOKEN_H

#include <weft/duration.h>
#include <weft/error.h>

WEFT_BEGIN_DECLS

typedef struct weft_token weft_token;

/* ---- Making one ---- */

/* `parent` may be NULL. The child of a canceled token starts canceled, for the same reason. */
WEFT_API int weft_token_create(weft_token **token, weft_token *parent);

typedef struct {
    weft_token *parent;
    weft_token *const *parents; /* more of them; the array is not kept */
    size_t parent_count;
    /* None. Otherwise the token is canceled with WEFT_ETIMEDOUT, on the timer thread, no sooner
     * than this long after the call. */
    weft_duration timeout;
} weft_token_config;

WEFT_API int weft_token_create_sized(weft_token **token, const weft_token_config *config,
                                     size_t size);

/* Fails with WEFT_EINVAL, WEFT_ENOMEM, or WEFT_ESYSTEM if the timer thread cannot start. */
static inline int weft_token_create_with(weft_token **token, const weft_token_config *config) {
    return weft_token_create_sized(token, config, sizeof *config);
}

/* Does not cancel it. Its ancestors and its deadline still reach whatever was given it. */
WEFT_API void weft_token_destroy(weft_token *token);

/* The token that weft_check looks at; NULL outside a task and in a shielded section. It is borrowed
 * until the task or body returns, and destroying it does nothing. Another thread's call on it, even
 * the cancel that ends the task, must be over by then. Its children and subscriptions may outlive
 * it, and then follow the ancestors that are left.
 *
 * Canceling it cancels what the token belongs to: the task if it has a token or timeout of its own,
 * else the enclosing loop or run, group or pool. */
WEFT_API weft_token *weft_current_token(void);

/* ---- Canceling ---- */

/* Cancels with WEFT_ECANCELED. Every descendant is marked first, and then their callbacks run on
 * this thread. If another thread got there first, the descendants are still all marked when this
 * returns, but that thread may yet be running callbacks. The last error is left alone. */
WEFT_API void weft_token_cancel(weft_token *token);

/* The same, with this message in the reason. */
WEFT_API void weft_token_cancel_with(weft_token *token, const char *format, ...) WEFT_PRINTF(2, 3);

/* ---- Asking ---- */

/* 0, or WEFT_ECANCELED or WEFT_ETIMEDOUT, with the reason as the last error. */
WEFT_API int weft_token_check(const weft_token *token);

/* Why it is canceled, or NULL. Valid as long as the token is. */
WEFT_API const weft_error *weft_token_reason(const weft_token *token);

/* Until the nearest deadline that it or an ancestor had when it was made: 0 once that has passed,
 * and WEFT_FOREVER if there is none. Canceling does not change it. */
WEFT_API weft_duration weft_token_time_left(const weft_token *token);

/* A descriptor for poll, which is readable for good once the token is canceled. The first call
 * makes it, close-on-exec. It is the token's: do not read or close it, or use it after the token.
 * Fails with WEFT_EINVAL for a NULL token, WEFT_ENOMEM or WEFT_ESYSTEM. */
WEFT_API int weft_token_fd(weft_token *token, int *fd);

/* ---- Callbacks ---- */

typedef struct weft_subscription weft_subscription;

/* Runs under no lock, on the thread that cancels, and may make any call. `reason` is valid until it
 * returns. A cancel that it makes runs that token's callbacks inside it, so pass a cancellation
 * down a long chain by parents, which takes no stack.
 *
 * For a deadline it runs on the timer thread, where every other deadline waits for it. But if it
 * blocks in a wait for work, a new timer thread takes over. */
typedef void (*weft_cancel_fn)(const weft_error *reason, void *arg);

/* Has `fn` called once when the token is canceled, or before this returns if it is already.
 * `*subscription` is set before that, and must be destroyed whether or not `fn` has run. Fails
 * with WEFT_EINVAL or WEFT_ENOMEM, and then never calls `fn`. */
WEFT_API int weft_token_subscribe(weft_subscription **subscription, weft_token *token,
                                  weft_cancel_fn fn, void *arg);

/* When this returns the callback is not running, and never will. So it waits for one that has
 * begun, unless that is on the calling thread: hold no lock that the callback takes. */
WEFT_API void weft_subscription_destroy(weft_subscription *subscription);

WEFT_END_DECLS

#endif
