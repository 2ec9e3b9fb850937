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
    return may_be(CLOSED, set, op) || may_be(CLOSED, pool, op) || may_stop_itself(set) ||
           (!is_inside(op, pool) && op->kind != OP_DESTROY && any_call(KIND(DESTROY), pool, NULL));
}

static bool must_refuse(int set, const struct op *op) {
    return must_be(CLOSED, set, op) || must_be(CLOSED, program.pool_of[set], op) ||
           has_closed_itself(set, op);
}

static bool may_be_unserved(const struct op *task) {
    EACH_OP(assign) {
        if (assign->kind == OP_ASSIGN && assign->set == program.pool_of[task->set] &&
            has_begun(assign) && !(assign->least & WEFT_SERVES(level_of(task))))
            return true;
    }
    return false;
}

static void check_held_back(const struct op *submit, int result) {
    unsigned blocking = POLICY(BLOCK) | (may_run_on_caller(submit) ? 0 : POLICY(RUN_ON_CALLER));
    if (result == WEFT_EFULL) {
        unsigned refusing = POLICY(REFUSE) | POLICY(DISCARD_OLDEST);
        EXPECT(submit, may_meet_policy(submit, refusing | (submit->child->next ? blocking : 0)),
               "only a full set that may refuse does");
        platform_tally(&record_of(submit)->rejected, result);
        return;
    }
    EXPECT(submit, may_meet_policy(submit, blocking), "only a full set that may block does");
    if (weft_last_error() == weft_token_reason(weft_current_token())) {
        check_signal(submit, result);
        return;
    }
    EXPECT(submit,
           result == WEFT_ETIMEDOUT &&
               (program.sets[submit->set].backpressure.timeout ||
                program.sets[program.pool_of[submit->set]].backpressure.timeout),
           "a blocked submit gives up only at its timeout");
    platform_tally(&record_of(submit)->rejected, result);
}

void check_submit(const struct op *submit, int result) {
    if (submit->future)
        return; /* its hook hears of a refusal */
    if (result == 0) {
        EXPECT(submit, !must_refuse(submit->set, submit), "a closed set accepts nothing");
        return;
    }
    EXPECT(submit, result == WEFT_EFULL || weft_error_code(weft_last_error()) == result,
           "a failed call leaves its error");
    if (result == WEFT_ECLOSED)
        EXPECT(submit, may_refuse(submit->set, submit), "only a closed set says so");
    else if (result == WEFT_EINVAL)
        EXPECT(submit, may_be_unserved(submit->child), "a level that is served accepts tasks");
    else
        check_held_back(submit, result);
}

/* ---- Cancellation ---- */

static bool has_failed_body(const struct op *loop) {
    EACH_CHILD(body, loop) {
        if (peek(&record_of(body)->failed))
            return true;
    }
    return false;
}

static bool may_be_signaled(const struct op *op, int code) {
    const struct op *scope = op->kind == OP_LOOP ? op : scope_of(op);
    for (; scope; scope = scope_of(scope))
        if (may_be_canceled(scope, code) ||
            (code == WEFT_ECANCELED && scope->kind == OP_LOOP && has_failed_body(scope)))
            return true;
    return false;
}

static bool must_be_signaled(const struct op *op) {
    for (const struct op *scope = scope_of(op); scope; scope = scope_of(scope))
        if (must_be_canceled(scope, op))
            return true;
    return false;
}

void check_signal(const struct op *op, int result) {
    if (result == 0)
        EXPECT(op, !must_be_signaled(op), "a cancel reaches all running work");
    else
        EXPECT(op, may_be_signaled(op, result), "a signal has a cause");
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
           !any_call(STOPPED.on, task->set, NULL) && !may_run_on_caller(task->parent) &&
           !has_future(task);
}

void check_start(const struct op *code) {
    EXPECT(code, !has_begun(code), "work runs at most once");
    history_begin(code);
    const struct op *task = task_of(code);
    EXPECT(code, weft_context() == (task && has_config(task->parent) ? task : NULL),
           "work sees its task's context");
    if (task && (code == task || scope_of(code) == task))
        EXPECT(code, weft_task_priority() == level_of(task), "work has its task's level");
    if (!task || code != task)
        return;
    EXPECT(task, !weft_last_error(), "a task starts with no error");
    EXPECT(task, !peek(&record_of(task)->hooks), "a discarded task never runs");
    EXPECT(task, !must_be_held(task), "a paused pool starts no task");
    EXPECT(task, !was_revoked(task->parent->with.token, task->parent),
           "a task with a canceled token never starts");
    weft_duration delay = task->parent->with.delay;
    EXPECT(task, !delay || weft_os_now() - record_of(task)->submitted_at >= delay,
           "a task starts no sooner than its delay");
    limit_enter(task);
}

/* Whether its options ask for another attempt, after those that have failed. */
static bool deserves_retry(const struct op *task) {
    const struct submit_options *with = &task->parent->with;
    unsigned attempts = (unsigned)peek(&record_of(task)->attempts);
    return attempts <= task->fails && attempts < with->max_attempts &&
           attempts <= with->deserved_retries;
}

void check_retry(const struct op *task) {
    struct record *record = record_of(task);
    EXPECT(task, !record->done && deserves_retry(task), "a task runs again only for a retry");
    EXPECT(task, weft_os_now() - record->failed_at >= task->parent->with.back_off,
           "a retry waits for its back-off");
    EXPECT(task, !weft_last_error() && weft_context() == task, "an attempt starts afresh");
}

static void check_discard(const struct op *task, const weft_outcome *outcome) {
    struct record *record = record_of(task);
    EXPECT(task,
           may_be_doomed(task, outcome->code) ||
               (outcome->code == WEFT_ECANCELED && may_be_evicted(task)),
           "a discard has a cause");
    if (outcome->ran)
        EXPECT(task, deserves_retry(task) && weft_error_cause(outcome->error) == record->error,
               "a task that ran is discarded only between attempts, and keeps its failure");
    platform_tally(&record->dropped, outcome->code);
}

static void check_failure(const struct op *task, const weft_outcome *outcome) {
    struct record *record = record_of(task);
    EXPECT(task, outcome->error == record->error && peek(&record->attempts) <= (int)task->fails,
           "the hook gets the task's last result");
    EXPECT(task,
           !deserves_retry(task) || task->parent->with.timeout ||
               may_be_doomed(task, WEFT_ECANCELED) || may_be_doomed(task, WEFT_ETIMEDOUT),
           "a task gets all its attempts");
    platform_tally(&record->failed, 1);
}

static void check_end(const struct op *task, const weft_outcome *outcome) {
    if (outcome->code == 0)
        EXPECT(task, peek(&record_of(task)->attempts) == (int)task->fails + 1,
               "only a success gives 0");
    else if (outcome->code == failure_code(task))
        check_failure(task, outcome);
    else
        check_discard(task, outcome);
    limit_leave(task);
}

/* True if the continuation was never accepted, or may not have been. */
static bool check_skip(const struct op *task, const weft_outcome *outcome) {
    const struct op *submit = task->parent;
    if (outcome->code == WEFT_ECANCELED && any_use(OP_ABORT, task)) {
        platform_tally(&record_of(task)->maybe_skipped, 1);
        return true;
    }
    struct record *antecedent = record_of(submit->future->child);
    EXPECT(task, antecedent->done, "a continuation waits for its antecedent");
    if (antecedent->outcome && !submit->with.run_on_failure)
        EXPECT(task, outcome->error == antecedent->outcome, "a continuation inherits a failure");
    else if (outcome->code == WEFT_ECLOSED)
        EXPECT(task,
               may_refuse(task->set, submit) ||
                   any_call(KIND(DESTROY) | KIND(RELEASE), task->set, NULL) ||
                   any_call(KIND(DESTROY), program.pool_of[task->set], NULL),
               "only a closed set refuses a continuation");
    else if (outcome->code == WEFT_EINVAL)
        EXPECT(task, may_be_unserved(task), "a level that is served accepts tasks");
    else
        return false;
    return true;
}

void check_outcome(const struct op *task, const weft_outcome *outcome) {
    struct record *record = record_of(task);
    EXPECT(task, platform_tally(&record->hooks, 1) == 1, "the hook is called once");
    EXPECT(task, outcome->ran == has_begun(task) && outcome->ran == (peek(&record->ended) != 0),
           "the hook is told if the task ran");
    EXPECT(task, outcome->code == weft_error_code(outcome->error), "the error goes with the code");
    if (has_future(task))
        record->outcome = weft_error_keep(outcome->error);
    if (outcome->ran || !is_continuation(task) || !check_skip(task, outcome))
        check_end(task, outcome);
    record->done = true;
}

/* ---- Waits ---- */

/* Whether `wait`, which has returned, had to see the end of `task`. */
static bool covers(const struct op *wait, const struct op *task) {
    if (task->kind != OP_TASK || !set_includes(wait->set, task->set) ||
        !has_succeeded(task->parent) || is_continuation(task))
        return false;
    if (wait->kind == OP_DESTROY || precedes(task->parent, wait))
        return true;
    const struct op *submitter = task_of(task->parent);
    return submitter && covers(wait, submitter);
}

static bool may_be_collected(const struct op *wait, const struct op *task) {
    EACH_OP(other) {
        if (other != wait && other->kind == OP_WAIT && other->set == wait->set &&
            has_begun(other) && !precedes(other, task->parent))
            return true;
    }
    return peek(&record_of(task)->logs) > 0;
}

/* A restart forgives what the pool has dropped, and a group's own drops are not the pool's news.
 * Only a stop's drops are reported more than once. */
static bool must_report_drop(const struct op *wait, const struct op *task) {
    int pool = program.pool_of[task->set];
    if (wait->set != task->set && was_maybe_stopped(task->set))
        return false;
    if (may_be_dropped_alone(task) &&
        (wait->set != task->set || !concerns_its_set(task) || may_be_collected(wait, task)))
        return false;
    return !any_call(KIND(RESTART), pool, task->parent) || !any_call(STOPPED.on, pool, NULL);
}

static void check_covered(const struct op *wait, const struct op *task, bool says_success) {
    struct record *record = record_of(task);
    EXPECT(task, record->done, "a task's hook is called before a wait on it returns");
    if (!says_success)
        return;
    if (peek(&record->dropped))
        EXPECT(wait, !must_report_drop(wait, task), "a wait on dropped work never returns 0");
    else if (peek(&record->failed) && task->set == wait->set && concerns_its_set(task))
        EXPECT(wait, may_be_collected(wait, task), "a wait returns an uncollected failure");
}

static bool has_dropped_work(int set) {
    EACH_OP(task) {
        if (task->kind == OP_TASK && set_includes(set, task->set) &&
            (peek(&record_of(task)->dropped) || peek(&record_of(task)->maybe_skipped)))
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
