/* A task is a function and its argument. Pools and groups run them. */
#ifndef WEFT_TASK_H
#define WEFT_TASK_H

#include <weft/error.h>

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
    int code;                /* the task's result; WEFT_ECANCELED if it was discarded */
    bool ran;                /* false if it was discarded */
    const weft_error *error; /* NULL on success; borrowed until the hook returns */
} weft_outcome;

/* Called exactly once for each accepted task, whether it ran or not, outside any lock and before
 * a wait on it returns: the one place to free `arg`. Never called for a refused task, nor for
 * runs, jobs and loops. It may run on the thread that discards the task. It counts as part of its
 * task, so waiting there on the task's group or pool is WEFT_EDEADLOCK. */
typedef void (*weft_done_fn)(void *arg, const weft_outcome *outcome);

/* The largest argument that a submit copies, in bytes. */
#define WEFT_MAX_COPY 65536

typedef struct {
    const char *name;  /* labels the task's failure; see also weft_task_name */
    weft_done_fn done; /* instead of the group's or the pool's */
    void *context;     /* see weft_context */
    size_t copy_size;  /* if not 0, `arg` is copied, as by weft_submit_copy */
} weft_task_config;

/* The context that the calling task was submitted with, or NULL. Its runs, jobs and loop bodies
 * inherit it on whichever thread they run; tasks that it submits do not. */
WEFT_API void *weft_context(void);

/* The name that the calling task was submitted with, or NULL. Inherited as the context is. */
WEFT_API const char *weft_task_name(void);

WEFT_END_DECLS

#endif
