/* A task's dealings with the clock: its timeout, its delay and its retries. Between attempts it is
 * *parked* on the timer thread. It then has a hold on its pool and counts as taken in its group, so
 * waits include it and a limited group keeps its turn for it. */
#ifndef WEFT_SCHED_TERMS_H
#define WEFT_SCHED_TERMS_H

#include "base/alarm.h"
#include "sched/details.h"

struct weft_terms {
    struct weft_details *details;
    weft_duration timeout, delay;
    weft_retry retry;               /* with defaults filled in; its `delay` is the next one's */
    unsigned attempts;              /* that have failed */
    const weft_error *last_failure; /* the task's to release */
    weft_instant not_before;        /* 0 if it is due */
    struct weft_alarm alarm; /* its timeout while it runs; when it is due while it is parked */
    bool is_parked;

    /* Set when it is parked. */
    struct weft_set *set;
    struct weft_level *level;
    struct weft_terms_watch {
        struct weft_watch watch;
        struct weft_alarm *alarm;
    } watches[4]; /* on its own token, the one that it was given, its group's and its pool's */

    /* Its way back. */
    struct weft_shelved shelved; /* in a pool */
    struct weft_link due_link;   /* in a group; these three are under the group's lock */
    uint64_t due_stamp;
    bool is_due;
};

/* ---- The one retry rule, which graphs use too ---- */

/* Fails as a public call does. */
int weft_retry_check(const weft_retry *retry);

/* Fills in the defaults, but for `max_attempts`. */
weft_retry weft_retry_complete(weft_retry retry, weft_duration default_delay);

/* Whether there is to be another attempt after so many, the last of which failed with `error`. */
bool weft_retry_is_deserved(const weft_retry *retry, unsigned failures, const weft_error *error,
                            void *arg);

/* Gives the next delay, and moves `retry` on to the one after. */
weft_duration weft_retry_back_off(weft_retry *retry, weft_instant now);

/* ---- A task's terms ---- */

/* Fails as a public call does. */
int weft_terms_check(const weft_task_config *config);

/* The memory need not be zero. */
void weft_terms_init(struct weft_terms *terms, struct weft_details *details,
                     const weft_task_config *config);

/* As its submit begins. */
void weft_terms_start_clock(struct weft_terms *terms);

/* Cancels the task's token if its timeout has passed. */
void weft_terms_expire(struct weft_terms *terms, weft_instant now);

/* Around an attempt, so that its timeout reaches it. */
void weft_terms_begin_attempt(struct weft_terms *terms);
void weft_terms_end_attempt(struct weft_terms *terms);

/* After a failed attempt, in its scope: whether there is to be another. If so, this takes over the
 * error, and sets `not_before`. */
bool weft_terms_plan_retry(struct weft_terms *terms, struct weft_set *set, const weft_error *error);

/* ---- parking.c ---- */

/* By a thread that has the task in hand. After this another thread may have it. */
void weft_terms_park(struct weft_terms *terms, struct weft_set *set, struct weft_level *level);

/* On the timer thread, when the alarm of a parked task rings. */
void weft_terms_unpark(struct weft_terms *terms);

#endif
