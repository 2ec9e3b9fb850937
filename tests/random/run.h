/* The interpreter: run.c has pools and groups, tasks.c submits, calls.c runs, forks and loops. */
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

void task_done(void *arg, const weft_outcome *outcome);

/* For a pool that one of its tasks destroys, and that therefore cannot be waited for. */
void await_orphan(int pool);

#endif
