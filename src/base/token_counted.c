/* The life of a counted token: its ties, its deadline and its references. */
#include "base/alarm.h"
#include "base/arguments.h"
#include "base/last_error.h"
#include "base/token_tree.h"

/* ---- Ancestors ---- */

/* The tokens that one looks up at, itself included. */
struct lineage {
    size_t count;
    weft_instant deadline; /* the nearest */
    struct weft_tie *ties; /* if not NULL, each is noted here */
};

static void trace(struct lineage *lineage, const struct weft_token *token) {
    for (; token; token = token->parent) {
        if (lineage->ties)
            lineage->ties[lineage->count].watch.token = (struct weft_token *)token;
        lineage->count++;
        if (token->deadline != 0)
            lineage->deadline = WEFT_MIN(lineage->deadline, token->deadline);
        trace(lineage, token->second_parent);
    }
}

static void trace_parents(struct lineage *lineage, const weft_token_config *config) {
    trace(lineage, config->parent);
    for (size_t i = 0; i < config->parent_count; i++)
        trace(lineage, config->parents[i]);
}

weft_duration weft_token_time_left(const weft_token *token) {
    struct lineage lineage = {.deadline = WEFT_FOREVER};
    trace(&lineage, token);
    if (lineage.deadline == WEFT_FOREVER)
        return WEFT_FOREVER;
    weft_duration left = lineage.deadline - weft_os_now();
    return WEFT_MAX(left, 0);
}

/* ---- Making ---- */

struct timeout {
    struct weft_alarm alarm;
    struct weft_token *token;
};

static struct timeout *timeout_of(struct weft_counted *counted) {
    return (struct timeout *)(void *)&counted->own_ties[counted->tie_count];
}

static size_t size_with(size_t tie_count, bool has_alarm) {
    return sizeof(struct weft_counted) + tie_count * sizeof(struct weft_tie) +
           (has_alarm ? sizeof(struct timeout) : 0);
}

void weft_counted_add_dependent(struct weft_counted *counted) {
    if (counted->dependents == 0)
        weft_fetch_add(&counted->references, 1, RELAXED); /* first, in case another thread forks */
    counted->dependents++;
    counted->token.used_in = weft_token_generation();
}

/* False if the ancestor is canceled. */
static bool fasten(struct weft_tie *tie, struct weft_counted *follower) {
    struct weft_token *ancestor = tie->watch.token;
    weft_token_open(ancestor);
    /* A mark that this misses has yet to be spread, which takes the lock. */
    const weft_error *reason = weft_load(&ancestor->reason, ACQUIRE);
    if (reason) {
        weft_token_mark(&follower->token, reason);
    } else {
        tie->follower = follower;
        tie->holds = ancestor->counted;
        if (tie->holds)
            weft_counted_add_dependent(weft_counted_of(ancestor));
        weft_watch_attach(&tie->watch, ancestor, &ancestor->ties);
    }
    weft_token_unlock(ancestor);
    return !reason;
}

/* It needs no reference, since whoever frees the token cancels the alarm first. */
static void time_out(struct weft_alarm *alarm) {
    weft_token_raise(((struct timeout *)alarm)->token, weft_error_stock(WEFT_ETIMEDOUT));
}

static int set_deadline(struct weft_counted *counted, weft_instant deadline) {
    weft_alarms_add_user();
    *timeout_of(counted) = (struct timeout){.alarm.ring = time_out, .token = &counted->token};
    if (weft_token_cause(&counted->token))
        return 0;
    int code = weft_alarms_start();
    if (code == 0)
        weft_alarm_set(&timeout_of(counted)->alarm, deadline);
    return code;
}

static int create(weft_token **token, const weft_token_config *config) {
    *token = NULL;
    weft_instant deadline = config->timeout ? weft_deadline(config->timeout) : WEFT_FOREVER;
    bool has_alarm = deadline != WEFT_FOREVER;
    struct lineage lineage = {.deadline = deadline};
    trace_parents(&lineage, config);
    size_t size = size_with(lineage.count, has_alarm);
    struct weft_counted *counted = weft_os_alloc(size);
    if (!counted)
        return weft_fail_stock(WEFT_ENOMEM);
    memset(counted, 0, size); /* a constant size would be inlined as a slow string instruction */
    counted->token.deadline = lineage.deadline;
    counted->token.counted = true;
    weft_atomic_init(&counted->references, 1);
    counted->has_alarm = has_alarm;
    counted->tie_count = lineage.count;
    trace_parents(&(struct lineage){.ties = counted->own_ties}, config);
    for (size_t i = 0; i < lineage.count; i++)
        if (!fasten(&counted->own_ties[i], counted))
            break;
    int code = has_alarm ? set_deadline(counted, deadline) : 0;
    if (code == 0)
        *token = &counted->token;
    else
        weft_counted_release(counted);
    return code;
}

int weft_token_create_sized(weft_token **token, const weft_token_config *given, size_t size) {
    if (!token)
        return weft_fail_null("token");
    *token = NULL;
    weft_token_config config;
    weft_copy_struct(&config, sizeof config, given, size);
    if (config.parent_count > 0 && !config.parents)
        return weft_fail_null("parents");
    int code = weft_check_duration(config.timeout, "timeout");
    return code != 0 ? code : create(token, &config);
}

int weft_token_create(weft_token **token, weft_token *parent) {
    return token ? create(token, &(weft_token_config){.parent = parent}) : weft_fail_null("token");
}

int weft_token_hold(weft_token *given, weft_token **held) {
    if (given && !given->counted)
        return weft_token_create(held, given);
    if (given)
        weft_fetch_add(&weft_counted_of(given)->references, 1, RELAXED);
    *held = given;
    return 0;
}

/* ---- Freeing ---- */

/* With the token open, which this unlocks. True if the dependents' reference is to be dropped. */
static bool remove_dependent(struct weft_counted *counted) {
    bool was_last = --counted->dependents == 0;
    if (was_last && !counted->token.watches && !counted->has_beacon)
        counted->token.used_in = 0; /* so that it ends without its lock */
    weft_token_unlock(&counted->token);
    return was_last;
}

/* Adds it to the list if that was its last reference. A spread can take one through a tie. */
static void drop(struct weft_counted *counted, struct weft_counted **dead) {
    bool is_alone = counted->tie_count == 0 && weft_load(&counted->references, ACQUIRE) == 1;
    if (!is_alone && weft_fetch_sub(&counted->references, 1, ACQ_REL) != 1)
        return;
    counted->next = *dead;
    *dead = counted;
}

static void bury(struct weft_counted *counted, struct weft_counted **dead) {
    bool has_alarm = counted->has_alarm;
    if (has_alarm)
        weft_alarm_cancel(&timeout_of(counted)->alarm);
    for (size_t i = 0; i < counted->tie_count; i++) {
        struct weft_watch *tie = &counted->own_ties[i].watch;
        if (!counted->own_ties[i].holds) {
            weft_token_unwatch(tie);
            continue;
        }
        weft_token_open(tie->token);
        weft_watch_detach(tie);
        if (remove_dependent(weft_counted_of(tie->token)))
            drop(weft_counted_of(tie->token), dead);
    }
    weft_token_end(&counted->token);
    if (counted->has_beacon)
        weft_os_beacon_destroy(&counted->beacon);
    weft_os_free(counted, size_with(counted->tie_count, has_alarm));
    if (has_alarm)
        weft_alarms_remove_user();
}

/* A loop, since a chain of parents may be longer than the stack is deep. */
void weft_counted_release(struct weft_counted *counted) {
    struct weft_counted *dead = NULL;
    drop(counted, &dead);
    while (dead) {
        counted = dead;
        dead = counted->next;
        bury(counted, &dead);
    }
}

void weft_counted_leave(struct weft_counted *counted) {
    if (remove_dependent(counted))
        weft_counted_release(counted);
}

void weft_token_destroy(weft_token *token) {
    if (token && token->counted)
        weft_counted_release(weft_counted_of(token));
}
