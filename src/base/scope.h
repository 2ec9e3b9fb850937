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
    const struct weft_detail_job *job; /* set if this scope is a stolen job's */
    weft_os_fp_mode fp_mode;           /* for the thieves of its jobs */
};

/* A scope for a part of `parent`'s task. */
static inline struct weft_scope weft_scope_within(const struct weft_scope *parent) {
    struct weft_scope scope = *parent;
    scope.parent = parent;
    scope.job = NULL;
    return scope;
}

/* Whether the pool, group or job has to wait for `scope` to end. */
static inline bool weft_scope_is_part_of(const struct weft_scope *scope, const void *whole) {
    for (; scope; scope = scope->parent)
        if (scope->pool == whole || scope->group == whole || scope->job == whole)
            return true;
    return false;
}

#endif
