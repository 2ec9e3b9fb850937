/* Checks that need everything to have stopped. */
#include "model.h"

/* Whether its place in the order says when it starts. */
static bool keeps_its_place(const struct op *task) {
    return !task->parent->with.delay && !may_run_on_caller(task->parent);
}

static bool may_overtake(const struct op *later, const struct op *earlier) {
    int pool = program.pool_of[later->set];
    if (later->set == earlier->set)
        return false;
    if (program.sets[later->set].max_running || program.sets[earlier->set].max_running)
        return true;
    /* A group's destroy finishes its work on a paused pool. */
    if (later->set >= SHARED_SETS && any_call(KIND(PAUSE), pool, NULL))
        return true;
    return level_of(later) == level_of(earlier) && later->set != pool && earlier->set != pool &&
           is_inside(later->parent, pool);
}

/* The worker cannot have been in the middle of choosing if it made the submit itself. */
static bool outranks(const struct op *task, const struct op *other) {
    const struct op *submitter = scope_of(task->parent);
    return level_of(task) < level_of(other) && !pool_config_of(task->set)->aging && submitter &&
           submitter->kind == OP_TASK && !may_run_on_caller(submitter->parent) &&
           program.pool_of[submitter->set] == program.pool_of[task->set] &&
           precedes(task->parent, other);
}

static void audit_order(const struct op *task) {
    EACH_OP(later) {
        if (later->kind != OP_TASK || !has_begun(later) ||
            program.pool_of[later->set] != program.pool_of[task->set] ||
            may_run_on_caller(later->parent))
            continue;
        bool follows = level_of(later) == level_of(task) ? is_submitted_before(task, later)
                                                         : outranks(task, later);
        if (!follows || may_overtake(later, task) ||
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

void audit_program(void) {
    EACH_OP(op) {
        if (op->kind == OP_TASK)
            audit_task(op);
        audit_failure(op);
        weft_error_release(record_of(op)->error);
    }
    audit_watermarks();
}
