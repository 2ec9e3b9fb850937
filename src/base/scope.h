/* What the code running on a thread belongs to. Each task, stolen job, run and loop has a scope on
 * its thread's stack, which other threads may read while they run its jobs. */
#ifndef WEFT_BASE_SCOPE_H
#define WEFT_BASE_SCOPE_H

#include "os/os.h"

struct weft_scope {
    /* The scope that cannot end before this one: the caller, the helping waiter or the forker. */
    const struct weft_scope *parent;
    struct weft_pool *pool;
    struct weft_group *group;
    struct weft_token *token;
    void *context;
    const char *name;
    const struct weft_dag_place *place; /* the graph's node that it is part of, if any */
    const void *awaited;     /* the stolen job or the solo that this scope runs, if either */
    weft_os_fp_mode fp_mode; /* for the thieves of its jobs */
    unsigned priority;
};

/* A scope for a part of `parent`'s task. */
static inline struct weft_scope weft_scope_within(const struct weft_scope *parent) {
    struct weft_scope scope = *parent;
    scope.parent = parent;
    scope.awaited = NULL;
    return scope;
}

/* Whether the pool, group, job or solo has to wait for `scope` to end. */
static inline bool weft_scope_is_part_of(const struct weft_scope *scope, const void *whole) {
    for (; scope; scope = scope->parent)
        if (scope->pool == whole || scope->group == whole || scope->awaited == whole)
            return true;
    return false;
}

#endif
