/* The life of a counted token: its ties, its deadline and its references. */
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
            lineage->ties[lineage->count] =
                (struct weft_tie){.watch.token = (struct weft_token *)token};
        lineage->count++;
        if (token->deadline != 0)
            lineage->deadline = WEFT_MIN(lineage->deadline, token->deadline);
        trace(lineage, token->second_parent);
    }
}

static struct lineage trace_parents(const weft_token_config *config, struct weft_tie *ties) {
    struct lineage lineage = {.deadline = WEFT_FOREVER, .ties = ties};
    trace(&lineage, config->parent);
    for (size_t i = 0; i < config->parent_count; i++)
        trace(&lineage, config->parents[i]);
    return lineage;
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

struct weft_counted *weft_counted_make(size_t size, const weft_token_config *config) {
    struct lineage lineage = trace_parents(config, NULL);
    size_t whole = size + lineage.count * sizeof(struct weft_tie);
    struct weft_counted *counted = weft_os_alloc(whole);
    if (!counted)
        return NULL;
    *counted = (struct weft_counted){
        .token = {.deadline = lineage.deadline, .counted = true},
        .references = {1},
        .size = whole,
        .tie_count = lineage.count,
        .own_ties = (struct weft_tie *)(void *)((char *)counted + size),
    };
    trace_parents(config, counted->own_ties);
    return counted;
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
            weft_counted_keep(weft_counted_of(ancestor));
        weft_watch_attach(&tie->watch, ancestor, &ancestor->ties);
    }
    weft_token_unlock(ancestor);
    return !reason;
}

void weft_counted_follow(struct weft_counted *counted) {
    for (size_t i = 0; i < counted->tie_count; i++)
        if (!fasten(&counted->own_ties[i], counted))
            break;
}

/* It needs no reference, since whoever frees the token cancels the alarm first. */
static void time_out(struct weft_alarm *alarm) {
    weft_token_raise(&WEFT_CONTAINER(alarm, struct weft_counted, alarm)->token,
                     weft_error_stock(WEFT_ETIMEDOUT));
}

static int set_deadline(struct weft_counted *counted, weft_instant deadline) {
    weft_alarms_add_user();
    counted->has_alarm = true;
    counted->alarm.ring = time_out;
    int code = weft_alarms_start();
    if (code == 0)
        weft_alarm_set(&counted->alarm, deadline);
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
    if (code != 0)
        return code;

    weft_instant deadline = config.timeout ? weft_deadline(config.timeout) : WEFT_FOREVER;
    struct weft_counted *counted = weft_counted_make(sizeof *counted, &config);
    if (!counted)
        return weft_fail_stock(WEFT_ENOMEM);
    counted->token.deadline = WEFT_MIN(counted->token.deadline, deadline);
    weft_counted_follow(counted);
    if (deadline != WEFT_FOREVER && !weft_token_cause(&counted->token))
        code = set_deadline(counted, deadline);
    if (code == 0)
        *token = &counted->token;
    else
        weft_counted_release(counted);
    return code;
}

int weft_token_create(weft_token **token, weft_token *parent) {
    return weft_token_create_with(token, &(weft_token_config){.parent = parent});
}

int weft_token_hold(weft_token *given, weft_token **held) {
    if (given && !given->counted)
        return weft_token_create(held, given);
    if (given)
        weft_counted_keep(weft_counted_of(given));
    *held = given;
    return 0;
}

/* ---- Freeing ---- */

/* Adds it to the list if that was its last reference. */
static void drop(struct weft_counted *counted, struct weft_counted **dead) {
    if (weft_fetch_sub(&counted->references, 1, ACQ_REL) != 1)
        return;
    counted->next = *dead;
    *dead = counted;
}

static void bury(struct weft_counted *counted, struct weft_counted **dead) {
    bool has_alarm = counted->has_alarm;
    if (has_alarm)
        weft_alarm_cancel(&counted->alarm);
    for (size_t i = 0; i < counted->tie_count; i++) {
        struct weft_tie *tie = &counted->own_ties[i];
        weft_token_unwatch(&tie->watch);
        if (tie->holds)
            drop(weft_counted_of(tie->watch.token), dead);
    }
    if (counted->has_beacon && counted->token.used_in == weft_token_generation())
        weft_os_beacon_destroy(&counted->beacon);
    weft_token_end(&counted->token);
    weft_os_free(counted, counted->size);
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

void weft_token_destroy(weft_token *token) {
    if (token && token->counted)
        weft_counted_release(weft_counted_of(token));
}
