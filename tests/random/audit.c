/* Checks that need everything to have stopped. */
#include "model.h"

/* The pool whose stats count the failure of `code`, if that is logged. */
static int pool_of_code(const struct op *code) {
    const struct op *scope = code->kind == OP_TASK ? code : scope_of(code);
    return scope ? program.pool_of[scope->set] : NO_SET;
}

void audit_stats(const struct op *rest, const weft_pool_stats *stats) {
    int pool = rest->set;
    weft_pool_stats wanted = {0};
    EACH_OP(code) {
        struct record *record = record_of(code);
        if (pool_of_code(code) != pool)
            continue;
        wanted.uncollected += (uint64_t)peek(&record->logs);
        if (code->kind == OP_TASK) {
            wanted.finished += has_begun(code);
            wanted.failed += (uint64_t)peek(&record->failed);
            wanted.discarded += (uint64_t)peek(&record->dropped);
        }
    }
    EXPECT(rest, stats->queued == 0 && stats->running == 0 && stats->blocked_workers == 0,
           "at rest nothing is queued, running or blocked");
    EXPECT(rest, stats->finished == wanted.finished, "the count of finished tasks is exact");
    EXPECT(rest, stats->failed == wanted.failed, "the count of failed tasks is exact");
    EXPECT(rest, stats->discarded == wanted.discarded, "the count of discarded tasks is exact");
    EXPECT(rest, stats->uncollected == wanted.uncollected, "the count of logs is exact");
    EXPECT(rest, !stats->paused, "a resume ends a pause");
    EXPECT(rest, stats->closed ? may_be(CLOSED, pool, rest) : !must_be(CLOSED, pool, rest),
           "the stats say whether the pool is closed");
}

static bool may_overtake(const struct op *later, const struct op *earlier) {
    int pool = program.pool_of[later->set];
    if (later->set == earlier->set || later->set == pool)
        return false;
    /* A group's destroy finishes its work on a paused pool. */
    if (later->set >= SHARED_SETS && any_call(KIND(PAUSE), pool, NULL))
        return true;
    return earlier->set != pool && is_inside(later->parent, pool);
}

static void audit_order(const struct op *task) {
    EACH_OP(later) {
        if (later->kind != OP_TASK || !has_begun(later) ||
            program.pool_of[later->set] != program.pool_of[task->set])
            continue;
        bool follows = later->parent == task->parent ? later->id > task->id
                                                     : precedes(task->parent, later->parent);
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
    if (program.one_worker && has_begun(task))
        audit_order(task);
}

void audit_program(void) {
    EACH_OP(op) {
        struct record *record = record_of(op);
        if (op->kind == OP_TASK)
            audit_task(op);
        EXPECT(op, (peek(&record->reports) > 0) + peek(&record->logs) == peek(&record->failed),
               "a failure reaches either a caller or, once, the logger");
        weft_error_release(record->error);
    }
}
