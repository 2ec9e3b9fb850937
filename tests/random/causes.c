#include "causes.h"

/* ---- Tokens ---- */

static bool descends_from(unsigned token, unsigned ancestor) {
    while (token != NO_TOKEN && token != ancestor)
        token = program.tokens[token].parent;
    return token != NO_TOKEN;
}

static bool has_deadline(unsigned token) {
    return token != NO_TOKEN &&
           (program.tokens[token].timeout || has_deadline(program.tokens[token].parent));
}

/* How many calls that reach the token have begun; with an `op`, how many came before that. */
static unsigned count_revokes(unsigned token, const struct op *op) {
    unsigned count = 0;
    if (token == NO_TOKEN)
        return 0;
    EACH_OP(revoke) {
        if (revoke->kind == OP_REVOKE && descends_from(token, revoke->with.token))
            count += op ? precedes(revoke, op) : has_begun(revoke);
    }
    return count;
}

static bool token_may_give(unsigned token, int code) {
    return code == WEFT_ETIMEDOUT ? has_deadline(token)
                                  : code == WEFT_ECANCELED && count_revokes(token, NULL) > 0;
}

bool was_revoked(unsigned token, const struct op *op) {
    return count_revokes(token, op) > 0;
}

/* ---- Groups that stop themselves ---- */

static bool may_have_failed_fast(int set) {
    if (!program.sets[set].fail_fast)
        return false;
    EACH_OP(task) {
        if (task->kind != OP_TASK || task->set != set || !has_begun(task->parent))
            continue;
        const struct submit_options *with = &task->parent->with;
        if ((task->fails && has_begun(task)) || with->timeout || has_deadline(with->token))
            return true;
    }
    return false;
}

static bool may_cancel_itself(int set, int code) {
    return token_may_give(program.sets[set].token, code) ||
           (code == WEFT_ECANCELED && may_have_failed_fast(set));
}

bool may_stop_itself(int set) {
    return may_cancel_itself(set, WEFT_ECANCELED) || may_cancel_itself(set, WEFT_ETIMEDOUT);
}

static bool has_reported_failure(int set, const struct op *op) {
    EACH_OP(wait) {
        if (wait->kind == OP_WAIT && wait->set == set && precedes(wait, op) &&
            peek(&record_of(wait)->result) > 1)
            return true;
    }
    return false;
}

bool has_closed_itself(int set, const struct op *op) {
    const struct set_options *options = &program.sets[set];
    /* Of two who cancel a token, one may return while the other is still closing the group. */
    if (count_revokes(options->token, op) == 1 && count_revokes(options->token, NULL) == 1 &&
        !has_deadline(options->token))
        return true;
    return options->fail_fast && has_reported_failure(set, op);
}

bool was_maybe_stopped(int set) {
    return any_call(STOPPED.on, set, NULL) || may_stop_itself(set);
}

/* ---- Tasks, runs and loops ---- */

/* Only later operations of its maker use a future. */
static const struct op *find_use(enum op_kind kind, const struct op *task) {
    for (const struct op *use = has_future(task) ? task->parent : NULL; use; use = use->next)
        if (use->kind == kind && use->future == task->parent && has_begun(use))
            return use;
    return NULL;
}

bool any_use(enum op_kind kind, const struct op *task) {
    return find_use(kind, task);
}

static bool was_aborted(const struct op *task, const struct op *op) {
    const struct op *abort = find_use(OP_ABORT, task);
    return abort && precedes(abort, op);
}

static bool may_cancel_alone(const struct op *task, int code) {
    const struct submit_options *with = &task->parent->with;
    return token_may_give(with->token, code) ||
           (code == WEFT_ECANCELED && any_use(OP_ABORT, task)) ||
           (code == WEFT_ETIMEDOUT && with->timeout &&
            weft_os_now() - record_of(task)->submitted_at >= with->timeout);
}

static bool may_be_in(struct state state, const struct op *scope, const struct op *since) {
    return may_be(state, scope->set, since) || may_be(state, program.pool_of[scope->set], since);
}

bool may_be_canceled(const struct op *scope, int code) {
    return (code == WEFT_ECANCELED && may_be_in(CANCELED, scope, scope)) ||
           (scope->kind == OP_TASK &&
            (may_cancel_alone(scope, code) || may_cancel_itself(scope->set, code)));
}

bool must_be_canceled(const struct op *scope, const struct op *op) {
    return must_be(CANCELED, scope->set, op) ||
           must_be(CANCELED, program.pool_of[scope->set], op) ||
           (scope->kind == OP_TASK &&
            (was_revoked(scope->parent->with.token, op) ||
             was_revoked(program.sets[scope->set].token, op) || was_aborted(scope, op)));
}

bool may_be_doomed(const struct op *task, int code) {
    return (code == WEFT_ECANCELED && may_be_in(STOPPED, task, task->parent)) ||
           may_cancel_alone(task, code) || may_cancel_itself(task->set, code);
}

static bool may_evict_from(int set, const struct op *task) {
    if (!(own_policies(set) & POLICY(DISCARD_OLDEST)))
        return false;
    EACH_OP(other) {
        if (other->kind == OP_TASK && other->parent != task->parent && has_begun(other->parent) &&
            set_includes(set, other->set) && level_of(other) <= level_of(task))
            return true;
    }
    return false;
}

bool may_be_evicted(const struct op *task) {
    return may_evict_from(task->set, task) || may_evict_from(program.pool_of[task->set], task);
}

bool may_be_dropped_alone(const struct op *task) {
    return may_cancel_alone(task, WEFT_ECANCELED) || may_cancel_alone(task, WEFT_ETIMEDOUT) ||
           may_be_evicted(task);
}
