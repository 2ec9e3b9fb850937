/* What may have canceled, stopped or discarded work so far, and what surely has. */
#ifndef WEFT_RANDOM_CAUSES_H
#define WEFT_RANDOM_CAUSES_H

#include "history.h"

/* Whether a group's token or its `fail_fast` may have stopped it. */
bool may_stop_itself(int set);

/* Whether one of those had closed it before `op` began. */
bool has_closed_itself(int set, const struct op *op);

/* Whether any call or option may ever have stopped this set itself. */
bool was_maybe_stopped(int set);

/* Whether a task, run or loop may have been signaled with `code`, not counting those around it; and
 * whether it must have been, before `op` began. */
bool may_be_canceled(const struct op *scope, int code);
bool must_be_canceled(const struct op *scope, const struct op *op);

/* Whether the token was canceled before `op` began. Its callbacks may not have run yet. */
bool was_revoked(unsigned token, const struct op *op);

/* Whether a task may have lost its right to another attempt, with this code. */
bool may_be_doomed(const struct op *task, int code);

/* Whether a call of this kind on the task's future has begun. */
bool any_use(enum op_kind kind, const struct op *task);

bool may_be_evicted(const struct op *task);

/* Whether something may have discarded the task that leaves its set running. */
bool may_be_dropped_alone(const struct op *task);

#endif
