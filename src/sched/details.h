/* A task's options, kept out of line so that plain tasks do not pay for them. */
#ifndef WEFT_SCHED_DETAILS_H
#define WEFT_SCHED_DETAILS_H

#include "sched/pool.h"

/* What a record holds of a task that has no token or terms, and is not timed. Each of its cache
 * lines has to cross to the worker, so it is kept short. Its argument and its name may follow it.
 */
struct weft_brief {
    weft_fn fn;
    void *arg;
    const char *name;
    weft_done_fn done;
    void *context;
};

/* Whichever of its token, its terms, its argument and its name it needs follow it in memory. */
struct weft_details {
    struct weft_brief brief;
    size_t index;             /* in its batch, or WEFT_NO_INDEX */
    struct weft_token *token; /* its own, if it has one */
    struct weft_terms *terms; /* if it has a timeout, a delay or retries */
    struct weft_solo *solo;
    void *record;           /* to be freed with it, if any */
    weft_instant queued_at; /* if it is timed */
    uint32_t weight;        /* in its level's histograms; 0 if it is not in those */
    bool is_timed;
};

static inline bool weft_task_config_has_terms(const weft_task_config *config) {
    return config->timeout || config->delay || config->retry.max_attempts > 1;
}

/* For a config that has been checked. NULL if out of memory. */
struct weft_brief *weft_brief_create(weft_pool *pool, weft_fn fn, void *arg,
                                     const weft_task_config *config);

/* Checks a task's config against the set that it is for, and gives its level. Returns NULL after
 * failing as a public call does. */
struct weft_level *weft_task_config_check(const weft_task_config *config, struct weft_set *set,
                                          const void *arg);

/* The details of a task that has no more than a brief. Every field is given, or GCC would first
 * clear them all with a string instruction that takes as long as the rest of a task's way. */
static inline struct weft_details weft_details_from(struct weft_brief brief, size_t index,
                                                    void *record) {
    return (struct weft_details){brief, index, NULL, NULL, NULL, record, 0, 0, false};
}

static inline struct weft_details weft_plain_details(weft_fn fn, void *arg, size_t index) {
    return weft_details_from((struct weft_brief){fn, arg, NULL, NULL, NULL}, index, NULL);
}

/* For a config that has been checked. `token` is zero memory for the task's own token, or NULL if
 * it is to have one only if the config needs that. `in_place` may be NULL, or else memory to use
 * unless the config needs more. Fails as a public call does. */
int weft_details_create(struct weft_details **result, struct weft_set *set, weft_fn fn, void *arg,
                        const weft_task_config *config, struct weft_token *token,
                        struct weft_details *in_place);

/* Under no lock. */
void weft_details_destroy(struct weft_details *details);

#endif
