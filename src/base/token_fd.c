/* A token's descriptor. An embedded token does not hear of its ancestors' cancellation, so it keeps
 * a counted child that does, its herald, and hands out that one's. */
#include "base/arguments.h"
#include "base/token_tree.h"

/* With the token open. A herald stays canceled when a pool's token is lowered. */
static bool has_good_herald(const struct weft_token *token) {
    return token->herald && (!weft_token_cause(token->herald) || weft_token_cause(token));
}

static int find_herald(struct weft_token *token, struct weft_token **herald) {
    weft_token_open(token);
    *herald = has_good_herald(token) ? token->herald : NULL;
    weft_token_unlock(token);
    if (*herald)
        return 0;

    struct weft_token *spare;
    int code = weft_token_create(&spare, token);
    if (code != 0)
        return code;
    weft_token_open(token);
    if (!has_good_herald(token)) {
        struct weft_token *stale = token->herald;
        token->herald = spare;
        token->used_in = weft_token_generation();
        spare = stale;
    }
    *herald = token->herald;
    weft_token_unlock(token);
    weft_token_destroy(spare);
    return 0;
}

/* With the token open, so that a mark which this misses finds the beacon. */
static int make_beacon(struct weft_counted *counted) {
    counted->token.used_in = weft_token_generation(); /* first, in case another thread forks */
    int refusal = weft_os_beacon_create(&counted->beacon);
    if (refusal != 0)
        return refusal;
    counted->has_beacon = true;
    if (weft_token_cause(&counted->token))
        weft_os_beacon_set(&counted->beacon);
    return 0;
}

int weft_token_fd(weft_token *token, int *fd) {
    if (!fd)
        return weft_fail_null("fd");
    *fd = -1;
    if (!token)
        return weft_fail_null("token");
    int code = token->counted ? 0 : find_herald(token, &token);
    if (code != 0)
        return code;

    struct weft_counted *counted = weft_counted_of(token);
    weft_token_open(token);
    int refusal = counted->has_beacon ? 0 : make_beacon(counted);
    weft_token_unlock(token);
    if (refusal != 0)
        return weft_fail_errno(refusal, "cannot make the token's descriptor");
    *fd = weft_os_beacon_fd(&counted->beacon);
    return 0;
}
