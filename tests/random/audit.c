/* Checks that need everything to have stopped. */
#include "model.h"

/* Whether its place in the order says when it starts. */
static bool keeps_its_place(const struct op *task) {
    return !is_continuation(task) && !task->parent->with.delay && !may_run_on_caller(task->parent);
}

static bool may_come_from_inside(const struct op *task) {
    return is_continuation(task) || is_inside(task->parent, program.pool_of[task->set]);
}

/* For the order, a future that a task makes is a group of its own. */
static bool is_grouped(const struct op *task) {
    return !is_pool(task->set) || (has_future(task) && may_come_from_inside(task));
}

static bool may_overtake(const struct op *later, const struct op *earlier) {
    int pool = program.pool_of[later->set];
    if (later->set == earlier->set && later->set != pool)
        return false;
    if (program.sets[later->set].max_running || program.sets[earlier->set].max_running)
        return true;
    /* A group's destroy finishes its work on a paused pool. */
    if (later->set >= SHARED_SETS && any_call(KIND(PAUSE), pool, NULL))
        return true;
    return level_of(later) == level_of(earlier) && is_grouped(later) && is_grouped(earlier) &&
           may_come_from_inside(later);
}

/* The worker cannot have been in the middle of choosing if it made the submit itself. */
static bool is_submitted_by_worker(const struct op *task) {
    const struct op *submitter = scope_of(task->parent);
    return submitter && submitter->kind == OP_TASK && !may_run_on_caller(submitter->parent) &&
           program.pool_of[submitter->set] == program.pool_of[task->set];
}

static bool must_start_before(const struct op *task, const struct op *other) {
    if (level_of(task) == level_of(other))
        return is_submitted_before(task, other);
    return level_of(task) < level_of(other) && !pool_config_of(task->set)->aging &&
           (is_submitted_before(task, other) ||
            (is_submitted_by_worker(task) && precedes(task->parent, other)));
}

static void audit_order(const struct op *task) {
    EACH_OP(later) {
        if (later->kind != OP_TASK || !has_begun(later) ||
            program.pool_of[later->set] != program.pool_of[task->set] ||
            may_run_on_caller(later->parent))
            continue;
        if (!must_start_before(task, later) || may_overtake(later, task) ||
            peek(&record_of(task)->ended) < peek(&record_of(later)->began))
            continue;
        char promise[80];
        (void)snprintf(promise, sizeof promise, "with one worker, it starts after task %d",
                       task->id);
        model_fail(later, promise);
    }
}

/* A restart of the pool does not forgive a group, so some wait must hear of the drop. */
static bool drop_was_reported(const struct op *task) {
    EACH_OP(wait) {
        int result = peek(&record_of(wait)->result);
        bool collects = wait->kind == OP_WAIT || wait->kind == OP_DESTROY;
        if (wait->kind == OP_RELEASE && wait->set == task->set)
            return true;
        if (!collects || wait->set != task->set)
            continue;
        if (wait->child || (has_begun(wait) && !has_succeeded(wait) && result != WEFT_EPENDING &&
                            result != WEFT_EDEADLOCK))
            return true;
    }
    return false;
}

static void audit_task(const struct op *task) {
    struct record *record = record_of(task);
    if (!has_succeeded(task->parent)) {
        EXPECT(task, !has_begun(task) && !peek(&record->hooks), "a refused task never runs");
        return;
    }
    EXPECT(task, record->done, "an accepted task runs or is discarded");
    if (peek(&record->dropped) && !is_pool(task->set))
        EXPECT(task, drop_was_reported(task), "a group reports dropped work");
    if (has_future(task))
        EXPECT(task, peek(&record->results_destroyed) == !record->outcome,
               "a result is destroyed once");
    if (program.one_worker && has_begun(task) && keeps_its_place(task))
        audit_order(task);
}

/* A timeout in the queue is a failure too, unless a stop has claimed the task. */
static void audit_failure(const struct op *op) {
    struct record *record = record_of(op);
    int heard = (peek(&record->reports) > 0) + peek(&record->logs);
    bool timed_out = peek(&record->dropped) == WEFT_ETIMEDOUT;
    if (timed_out && heard == 0 &&
        (was_maybe_stopped(op->set) || was_maybe_stopped(program.pool_of[op->set])))
        return;
    EXPECT(op, heard == peek(&record->failed) + timed_out,
           "a failure reaches either a caller or, once, the logger");
}

/* A pool leaves the failure to the future. A continuation may see it, or be canceled first. */
static void audit_future_failure(const struct op *task) {
    struct record *record = record_of(task);
    int logs = peek(&record->logs);
    bool is_unseen = record->outcome && !peek(&record->gets);
    bool is_excused =
        weft_error_code(record->outcome) == WEFT_ECANCELED || any_use(OP_SUBMIT, task);
    EXPECT(task, logs == is_unseen || (logs == 0 && is_excused),
           "a future's failure is logged, once, just if nobody has seen it");
}

void audit_program(void) {
    EACH_OP(op) {
        if (op->kind == OP_TASK)
            audit_task(op);
        if (op->kind == OP_TASK && !concerns_its_set(op))
            audit_future_failure(op);
        else
            audit_failure(op);
        weft_error_release(record_of(op)->error);
        weft_error_release(record_of(op)->outcome);
    }
    audit_watermarks();
}
