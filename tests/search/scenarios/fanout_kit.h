/* What the scenarios of maps and streams share: the surroundings of the call. */
#ifndef WEFT_SEARCH_FANOUT_KIT_H
#define WEFT_SEARCH_FANOUT_KIT_H

#include "kit.h"

enum { ITEM_FAILED = 77 };

/* By seed: no `max_queued`, or one that is never reached but makes the runners take turns. */
size_t any_bound(void);

/* By seed: up to three workers, and often few threads or none to spare. */
weft_pool *any_pool(void);

/* Returns what `call` does. By seed it is made outside the pool, by a guest, or by a task: a plain
 * one, a blocking one or one of another pool. */
int call_from_anywhere(weft_pool *pool, weft_fn call, void *arg);

/* In an item: by seed it takes no time, a few steps, or longer than a runner's slice. */
void take_a_while(void);

/* Something that is done to a call while it runs, from a thread of its own. */
typedef struct {
    enum upset_kind {
        PAUSES,
        RESIZES,
        CLOSES,
        DESTROYS,
        SHUTS_DOWN, /* from here on, they stop the call */
        CANCELS_POOL,
        CANCELS_TOKEN,
        TIMES_OUT,
        UPSET_KINDS
    } kind;
    weft_pool *pool;
    weft_token *token;     /* for the call's config */
    weft_duration timeout; /* the same */
    sim_latch begun;       /* its items signal this */
    sim_thread *thread;
} upset;

void upset_begin(upset *it, weft_pool *pool); /* of a kind that the seed decides */

/* Checks the call's code, and destroys the pool. */
void upset_end(upset *it, int code, bool is_complete);

#endif
