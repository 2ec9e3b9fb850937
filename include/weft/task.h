/* A task is a function and its argument. Pools and groups run them. */
#ifndef WEFT_TASK_H
#define WEFT_TASK_H

#include <weft/duration.h>
#include <weft/error.h>
#include <weft/token.h>

WEFT_BEGIN_DECLS

/* 0 is success; anything else is the task's failure. It must return: no longjmp, C++ exception
 * or pthread_exit may leave it. But if it calls fork(), the child must exec or _exit instead of
 * returning. The same goes for jobs and loop bodies. */
typedef int (*weft_fn)(void *arg);

/* One task of a batch. */
typedef struct {
    weft_fn fn;
    void *arg;
} weft_task;

typedef struct {
    int code;                /* the task's result, or why it was discarded: see `error` */
    bool ran;                /* false if it was discarded before its first attempt */
    const weft_error *error; /* NULL on success; borrowed until the hook returns */
} weft_outcome;

/* Called exactly once for each accepted task, whether it ran or not, after its last retry, outside
 * any lock and before a wait on it returns: the one place to free `arg`. Never called for a refused
 * task, nor for runs, jobs and loops. It may run on the thread that discards the task, which can be
 * the timer thread. It counts as part of its task, so waiting there on the task's group or pool is
 * WEFT_EDEADLOCK.
 *
 * A discarded task's error is WEFT_ECANCELED, or the reason of the token that canceled it, or
 * WEFT_ETIMEDOUT if its timeout passed. If it had been tried before, its last failure is the cause.
 */
typedef void (*weft_done_fn)(void *arg, const weft_outcome *outcome);

/* The largest argument that a submit copies, in bytes. */
#define WEFT_MAX_COPY 65536

/* One of a pool's levels, numbered from 1, the highest. 0 is the default. See <weft/priority.h>. */
typedef unsigned weft_priority;

/* When to run a failed task again. Between attempts it holds no worker, but waits still include it,
 * and it keeps its turn in a group with a `max_running`. Only its last failure is reported. It is
 * not tried again once it is canceled or stopped, or if its timeout would pass first. This struct
 * never grows. */
typedef struct {
    unsigned max_attempts;   /* 1, the first included */
    weft_duration delay;     /* 10 ms, before the second attempt */
    double factor;           /* 2, by which each later delay grows; at least 1 */
    weft_duration max_delay; /* 30 s, or `delay` if greater */
    double jitter;           /* 0; up to 1: the share of each delay that may be cut at random */
    /* Every failure deserves another attempt, unless this says no. It gets the task's argument, and
     * runs as part of the task. */
    bool (*should_retry)(const weft_error *error, void *arg);
} weft_retry;

typedef struct {
    const char *name;       /* labels the task's failure; see also weft_task_name */
    weft_done_fn done;      /* instead of the group's or the pool's */
    void *context;          /* see weft_context */
    size_t copy_size;       /* if not 0, `arg` is copied, as by weft_submit_copy */
    weft_priority priority; /* a group's tasks all have the group's; any other is WEFT_EINVAL */
    /* Each of these two cancels the task: a running one sees that in weft_check, and a queued one
     * is discarded when its turn comes. */
    weft_token *token;
    weft_duration timeout; /* none; counted from the submit, over all attempts */
    /* It starts no sooner than this after the submit. If its turn comes earlier, it waits as
     * between attempts. */
    weft_duration delay;
    weft_retry retry;
} weft_task_config;

/* The context that the calling task was submitted with, or NULL. Its runs, jobs and loop bodies
 * inherit it on whichever thread they run; tasks that it submits do not. */
WEFT_API void *weft_context(void);

/* The name that the calling task was submitted with, or NULL. Inherited as the context is. */
WEFT_API const char *weft_task_name(void);

WEFT_END_DECLS

#endif
