/* Futures and continuations. Each is known by the submit that makes it, and gives its task as its
 * result. A continuation's handle is kept to the end, since no other wait is sure to include it. */
#include "run.h"

static weft_future *futures[MAX_OPS];

static void destroy_result(void *task) {
    platform_tally(&record_of(task)->results_destroyed, 1);
}

static int compute(void *arg, void **result) {
    int code = run_task(arg);
    *result = code == 0 ? (void *)task_at(arg) : NULL;
    return code;
}

static int continue_with(void *arg, const weft_input *input, void **result) {
    const struct op *task = task_at(arg);
    const struct op *antecedent = task->parent->future->child;
    struct record *record = record_of(antecedent);
    EXPECT(task, record->done, "a continuation runs after its antecedent's hook");
    EXPECT(task,
           input->error == record->outcome && input->value == (input->error ? NULL : antecedent) &&
               !peek(&record->results_destroyed),
           "a continuation gets its antecedent's outcome");
    EXPECT(task, !input->error || task->parent->with.run_on_failure,
           "a failure skips a continuation");
    return compute(arg, result);
}

int submit_future(const struct op *submit, void *arg, const weft_task_config *task_config) {
    weft_future_config config = {.destroy_result = destroy_result,
                                 .group = group_at(submit->set),
                                 .run_on_failure = submit->with.run_on_failure,
                                 .task = *task_config};
    weft_pool *pool = config.group ? NULL : pool_at(submit->set);
    weft_future **future = &futures[submit->id];
    if (!submit->future)
        return weft_future_submit_with(future, pool, compute, arg, &config);
    weft_future *antecedent = futures[submit->future->id];
    int result = weft_future_then_with(future, antecedent, pool, continue_with, arg, &config);
    EXPECT(submit, result == (antecedent ? 0 : WEFT_EINVAL), "any future can be continued");
    return result;
}

static int get(const struct op *call, const struct op *submit, weft_duration timeout) {
    const struct op *task = submit->child;
    weft_future *future = futures[submit->id];
    if (timeout != WEFT_FOREVER && weft_future_wait_for(future, timeout) == WEFT_EPENDING)
        return WEFT_EPENDING;
    void *value;
    int result = weft_future_get(future, &value);
    struct record *record = record_of(task);
    EXPECT(call, record->done, "a task's hook is called before its future is ready");
    EXPECT(call,
           result == weft_error_code(record->outcome) &&
               (result == 0 || weft_last_error() == record->outcome),
           "a future fails with the same object as its task");
    EXPECT(call, value == (result == 0 ? task : NULL) && !peek(&record->results_destroyed),
           "a future has its task's result");
    platform_tally(&record->gets, 1);
    return result;
}

int use_future(const struct op *op) {
    weft_future **future = &futures[op->future->id];
    if (!*future)
        return WEFT_EINVAL; /* its submit was refused */
    if (op->kind == OP_GET)
        return get(op, op->future, op->duration);
    if (op->kind == OP_ABORT) {
        weft_future_cancel(*future);
    } else {
        weft_future_release(*future);
        *future = NULL;
    }
    return 0;
}

void collect_futures(void) {
    EACH_OP(submit) {
        if (!futures[submit->id])
            continue;
        (void)get(submit, submit, WEFT_FOREVER);
        weft_future_release(futures[submit->id]);
    }
    weft_clear_error();
}
