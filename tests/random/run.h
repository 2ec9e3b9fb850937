/* The interpreter: run.c has pools and groups, tasks.c submits, futures.c futures, and calls.c
 * runs, forks and loops. */
#ifndef WEFT_RANDOM_RUN_H
#define WEFT_RANDOM_RUN_H

#include "model.h"

weft_pool *pool_at(int set);
weft_group *group_at(int set);        /* NULL for a pool */
weft_token *token_at(unsigned token); /* NULL for NO_TOKEN */
int destroy_set(int set);

void run_children(const struct op *code);

/* Each makes the call, and checks what it returns. */
int run_submit(const struct op *submit);
int run_call(const struct op *call);
int run_fork(const struct op *fork);
int run_loop(const struct op *op);
int use_future(const struct op *op);

int submit_future(const struct op *submit, void *arg, const weft_task_config *task_config);

/* Once every set is gone: gets and releases the futures that are left. */
void collect_futures(void);

/* These take a task's argument. */
const struct op *task_at(const void *arg);
int run_task(void *arg);
void task_done(void *arg, const weft_outcome *outcome);

/* For a pool that one of its tasks destroys, and that therefore cannot be waited for. */
void await_orphan(int pool);

#endif
