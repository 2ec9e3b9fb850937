/* Checks on calls and tasks, made as they happen. */
#include "model.h"

void model_fail(const struct op *op, const char *promise) {
    char message[200];
    (void)snprintf(message, sizeof message, "operation %d (%s) breaks the rule: %s", op->id,
                   op_name(op), promise);
    platform_fail(message);
}

/* ---- Admission ---- */

static bool may_refuse(int set, const struct op *op) {
    int pool = program.pool_of[set];
    return may_be(CLOSED, set, op) || may_be(CLOSED, pool, op) ||
           (!is_inside(op, pool) && op->kind != OP_DESTROY && any_call(KIND(DESTROY), pool, NULL));
}

static bool must_refuse(int set, const struct op *op) {
    return must_be(CLOSED, set, op) || must_be(CLOSED, program.pool_of[set], op);
}

void check_submit(const struct op *submit, int result) {
    if (result == 0) {
        EXPECT(submit, !must_refuse(submit->set, submit), "a closed set accepts nothing");
        return;
    }
    EXPECT(submit, result == WEFT_ECLOSED && may_refuse(submit->set, submit),
           "only a closed set refuses");
    EXPECT(submit, weft_error_code(weft_last_error()) == result, "a failed call leaves its error");
}

/* ---- Cancellation ---- */

static bool has_failed_body(const struct op *loop) {
    EACH_CHILD(body, loop) {
        if (peek(&record_of(body)->failed))
            return true;
    }
    return false;
}

bool may_be_signaled(const struct op *op) {
    const struct op *scope = op->kind == OP_LOOP ? op : scope_of(op);
    for (; scope; scope = scope_of(scope))
        if (may_be(CANCELED, scope->set, scope) ||
            may_be(CANCELED, program.pool_of[scope->set], scope) ||
            (scope->kind == OP_LOOP && has_failed_body(scope)))
            return true;
    return false;
}

static bool must_be_signaled(const struct op *op) {
    for (const struct op *scope = scope_of(op); scope; scope = scope_of(scope))
        if (must_be(CANCELED, scope->set, op) || must_be(CANCELED, program.pool_of[scope->set], op))
            return true;
    return false;
}

void check_signal(const struct op *op, int result) {
    if (result == 0)
        EXPECT(op, !must_be_signaled(op), "a cancel reaches all running work");
    else
        EXPECT(op, result == WEFT_ECANCELED && may_be_signaled(op), "a signal has a cause");
}

void check_admission(const struct op *call, int result, bool started) {
    if (started) {
        check_signal(call, 0);
        EXPECT(call, scope_of(call) || !must_refuse(call->set, call),
               "a closed pool refuses calls from outside");
    } else if (result == WEFT_ECLOSED) {
        EXPECT(call, !is_inside(call, call->set) && may_refuse(call->set, call),
               "only a closed pool refuses a call, and only from outside");
    } else if (result != 0) {
        check_signal(call, result);
    }
}

/* ---- Tasks ---- */

static bool must_be_held(const struct op *task) {
    struct state paused = {KIND(PAUSE), KIND(RESUME) | KIND(DESTROY)};
    return is_pool(task->set) && must_be(paused, task->set, task->parent) &&
           !any_call(STOPPED.on, task->set, NULL);
}

static bool has_details(const struct op *task) {
    const struct op *submit = task->parent;
    return submit->form == SUBMIT_WITH || submit->form == SUBMIT_WITH_COPY;
}

void check_start(const struct op *code) {
    EXPECT(code, !has_begun(code), "work runs at most once");
    history_begin(code);
    const struct op *task = task_of(code);
    EXPECT(code, weft_context() == (task && has_details(task) ? task : NULL),
           "work sees its task's context");
    if (!task || code != task)
        return;
    EXPECT(task, !weft_last_error(), "a task starts with no error");
    EXPECT(task, !peek(&record_of(task)->hooks), "a discarded task never runs");
    EXPECT(task, !must_be_held(task), "a paused pool starts no task");
}

void check_outcome(const struct op *task, const weft_outcome *outcome) {
    struct record *record = record_of(task);
    EXPECT(task, platform_tally(&record->hooks, 1) == 1, "the hook is called once");
    EXPECT(task, outcome->ran == (peek(&record->ended) != 0), "the hook is told if the task ran");
    if (outcome->ran) {
        EXPECT(task, outcome->code == failure_code(task) && outcome->error == record->error,
               "the hook gets the task's own result");
    } else {
        EXPECT(task, !has_begun(task) && outcome->code == WEFT_ECANCELED,
               "a discarded task is canceled");
        EXPECT(task,
               may_be(STOPPED, task->set, task->parent) ||
                   may_be(STOPPED, program.pool_of[task->set], task->parent),
               "only a stop discards a task");
        platform_tally(&record->dropped, 1);
    }
    record->done = true;
}

/* ---- Waits ---- */

/* Whether `wait`, which has returned, had to see the end of `task`. */
static bool covers(const struct op *wait, const struct op *task) {
    if (task->kind != OP_TASK || !set_includes(wait->set, task->set) ||
        !has_succeeded(task->parent))
        return false;
    if (wait->kind == OP_DESTROY || precedes(task->parent, wait))
        return true;
    const struct op *submitter = task_of(task->parent);
    return submitter && covers(wait, submitter);
}

/* A restart forgives what the pool's stop dropped, and a group's own stop is not the pool's news.
 */
static bool must_report_drop(const struct op *wait, const struct op *task) {
    int pool = program.pool_of[task->set];
    if (wait->set != task->set && any_call(STOPPED.on, task->set, NULL))
        return false;
    return !any_call(KIND(RESTART), pool, task->parent) || !any_call(STOPPED.on, pool, NULL);
}

static bool may_be_collected(const struct op *wait, const struct op *task) {
    EACH_OP(other) {
        if (other != wait && other->kind == OP_WAIT && other->set == wait->set &&
            has_begun(other) && !precedes(other, task->parent))
            return true;
    }
    return peek(&record_of(task)->logs) > 0;
}

static void check_covered(const struct op *wait, const struct op *task, bool says_success) {
    struct record *record = record_of(task);
    EXPECT(task, record->done, "a task's hook is called before a wait on it returns");
    if (!says_success)
        return;
    if (peek(&record->dropped))
        EXPECT(wait, !must_report_drop(wait, task), "a wait on dropped work never returns 0");
    else if (task->fails && task->set == wait->set)
        EXPECT(wait, may_be_collected(wait, task), "a wait returns an uncollected failure");
}

static bool has_dropped_work(int set) {
    EACH_OP(task) {
        if (task->kind == OP_TASK && set_includes(set, task->set) &&
            peek(&record_of(task)->dropped))
            return true;
    }
    return false;
}

void check_wait(const struct op *wait, int result) {
    bool inside = is_inside(wait, wait->set);
    if (wait->kind == OP_RESTART) {
        EXPECT(wait,
               result == 0 ||
                   (result == WEFT_EDEADLOCK && inside && may_be(STOPPED, wait->set, wait)),
               "a restart fails only inside a stopped pool");
        return;
    }
    EXPECT(wait, inside == (result == WEFT_EDEADLOCK), "just a wait for oneself is a deadlock");
    if (inside ||
        (result == WEFT_EPENDING && wait->kind == OP_WAIT && wait->duration != WEFT_FOREVER))
        return;
    if (wait->kind == OP_SHUTDOWN)
        EXPECT(wait, result == 0, "a shutdown collects no failure");
    else if (result != 0 && !check_report(wait, result))
        EXPECT(wait, has_dropped_work(wait->set), "a wait is canceled only if work was dropped");
    EACH_OP(task) {
        if (covers(wait, task))
            check_covered(wait, task, result == 0 && wait->kind != OP_SHUTDOWN);
    }
}
