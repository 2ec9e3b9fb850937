/* What the scenarios share. Payloads are plain memory, so that a missing ordering is a race. */
#ifndef WEFT_SEARCH_KIT_H
#define WEFT_SEARCH_KIT_H

#include "scenario.h"

#include <weft/weft.h>

#define OK(call) SIM_CHECK_EQ(call, 0)
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* ---- Pools and groups ---- */

/* Also limits idle time to less than any of the library's timeouts, so none can hide a lost
 * wake-up. */
#define NEW_POOL(...) new_pool(&(weft_pool_config){__VA_ARGS__})
weft_pool *new_pool(const weft_pool_config *config);
weft_group *new_group(weft_pool *pool);
#define NEW_GROUP(pool, ...) new_group_with(pool, &(weft_group_config){__VA_ARGS__})
weft_group *new_group_with(weft_pool *pool, const weft_group_config *config);

/* The group if there is one, else the pool. */
typedef struct {
    weft_pool *pool;
    weft_group *group;
} target;

target pool_or_new_group(weft_pool *pool); /* by seed */
int submit_to(target to, weft_fn fn, void *arg);
int submit_batch_to(target to, const weft_task *tasks, size_t count);
int submit_with_to(target to, weft_fn fn, void *arg, const weft_task_config *config);
int wait_on(target on);
void cancel_target(target what);
int shut_down_target(target what);

/* By seed: as a plain task, as a batch, or through a group of its own, which may be serial. */
int submit_somehow(weft_pool *pool, weft_priority level, weft_fn fn, void *arg);

/* Destroys the group, if any, and the pool. Returns what the target's own destroy did. */
int destroy_target(target what);

weft_pool_stats stats_of(weft_pool *pool);

/* ---- Tasks ---- */

int count_run(void *runs); /* an int */
int signal_latch(void *latch);

/* Runs until it is canceled, asleep or polling. */
int await_cancel(void *started_latch);

/* Blocks in a way that the pool cannot see. */
typedef struct {
    sim_latch arrived, opened;
} gate;

int wait_at_gate(void *the_gate);
void occupy_workers(weft_pool *pool, gate *at, unsigned count);
void open_gate(gate *which);

/* Ends only once `party` threads are in it at the same time. */
typedef struct {
    unsigned party;
    sim_latch arrived;
} meeting;

int meet(void *the_meeting);

/* A task whose fate is checked. Only `to` needs setting. */
typedef struct {
    target to;
    int code; /* of its submit */
    bool hooked;
    int runs, hooks;
} item;

void offer(void *the_item);            /* as a plain task, a batch or with a hook, by seed */
void offer_with_hook(void *the_item);  /* always the last of those */
int offer_from_task(void *the_item);   /* `offer`, as a task */
void check_ran(const item *it);        /* it was accepted, and ran once */
void check_kept(const item *it);       /* it ran once if accepted, and never if refused */
bool check_if_dropped(const item *it); /* the same, or it was discarded, which gives true */

/* ---- Timing ---- */

/* Takes a few steps, or none. */
void dawdle(void);

/* Spins until a sim_tally reaches `least`. Unlike a latch, it leaves earlier stores unseen. */
void await_tally(int *counter, int least);

/* Runs the two on new threads, and joins them. On half of the seeds the first is suspended within
 * `steps` steps until the second can get no further. */
void race(void (*first)(void *), void *first_arg, void (*second)(void *), void *second_arg,
          unsigned steps);

/* ---- The log ---- */

void count_logs(void);
int logs_at(weft_log_level level);

#endif
