/* What the scenarios for blocking work share. */
#ifndef WEFT_SEARCH_BLOCKING_KIT_H
#define WEFT_SEARCH_BLOCKING_KIT_H

#include "kit.h"

#define NEW_BLOCKING_GROUP(pool, limit) NEW_GROUP(pool, .blocking = true, .max_running = (limit))

/* A task that calls another in a section. */
static inline int in_section(void *task) {
    return weft_blocking(((weft_task *)task)->fn, ((weft_task *)task)->arg);
}

/* Checks that every count is back where it began, and then destroys the pool. */
void destroy_at_rest(weft_pool *resting);

#endif
