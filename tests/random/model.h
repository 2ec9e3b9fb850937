/* The promises, as checks on the history. Each fails only on what no schedule could excuse. */
#ifndef WEFT_RANDOM_MODEL_H
#define WEFT_RANDOM_MODEL_H

#include "causes.h"

#define EXPECT(op, condition, promise) ((condition) ? (void)0 : model_fail(op, promise))
_Noreturn void model_fail(const struct op *op, const char *promise);

/* ---- Calls and tasks: model.c. Each check of a call comes just after it returns. ---- */

void check_submit(const struct op *submit, int result);
void check_start(const struct op *code);
void check_retry(const struct op *task);
void check_outcome(const struct op *task, const weft_outcome *outcome);
void check_wait(const struct op *wait, int result); /* or shutdown, restart or destroy */
void check_signal(const struct op *op, int result); /* of weft_check */
void check_admission(const struct op *call, int result, bool started); /* a run or a loop */

/* ---- Limited groups and backpressure: limits.c ---- */

/* As a task first starts, and in its hook. */
void limit_enter(const struct op *task);
void limit_leave(const struct op *task);

/* The set's backpressure, with hooks that check their calls. */
weft_backpressure watched_backpressure(int set);

/* Whether a bound that has one of these policies may have been too full for the submit. */
bool may_meet_policy(const struct op *submit, unsigned policies);

void audit_watermarks(void);

/* ---- Failures: failures.c ---- */

/* The name of a task with a config, which is all that tells whose a timeout is. */
#define TASK_NAME "task "

/* Ends an attempt of a task or a body, with its failure if it has one. */
int finish_code(const struct op *code);
int failure_code(const struct op *code);

/* The caller's last error is the failure of `code`, and `call` returned it. */
void check_passed_on(const struct op *call, const struct op *code, int result);

/* The same for a wait or a loop, which reports a list. False if it is a bare cancellation. */
bool check_report(const struct op *call, int result);

void count_log(weft_log_level level, const char *message, void *unused);

/* ---- The books: counts.c, for a set at rest, and audit.c ---- */

void audit_stats(const struct op *rest, const weft_pool_stats *stats);

/* Of one level, or with 0 of the whole set. */
void audit_metrics(const struct op *rest, weft_priority level, const weft_metrics *metrics);

void audit_program(void);

#endif
