/* Reading a program. */
#include "program.h"

struct program program;

const struct op *task_of(const struct op *op) {
    while (op && op->kind != OP_TASK)
        op = op->parent;
    return op;
}

const struct op *scope_of(const struct op *op) {
    if (op->kind == OP_TASK)
        return NULL;
    do
        op = op->parent;
    while (op && op->kind != OP_TASK && op->kind != OP_RUN && op->kind != OP_LOOP);
    return op;
}

bool is_inside(const struct op *op, int set) {
    for (const struct op *scope = scope_of(op); scope; scope = scope_of(scope))
        if (set_includes(set, scope->set))
            return true;
    return false;
}

unsigned count_children(const struct op *op) {
    unsigned count = 0;
    EACH_CHILD(child, op) {
        count++;
    }
    return count;
}

unsigned level_count(int set) {
    unsigned named = pool_config_of(set)->priority_count;
    return named ? named : WEFT_BACKGROUND;
}

weft_priority level_of(const struct op *task) {
    weft_priority level =
        is_pool(task->set) ? task->parent->with.priority : program.sets[task->set].priority;
    if (level == 0)
        level = pool_config_of(task->set)->default_priority;
    return level ? level : (level_count(task->set) + 1) / 2;
}

unsigned own_policies(int set) {
    const struct set_options *options = &program.sets[set];
    if (!options->inherits_bound)
        return options->policies;
    return options->policies | 1U << program.sets[program.pool_of[set]].backpressure.when_full;
}

unsigned policies_of(int set) {
    return own_policies(set) | own_policies(program.pool_of[set]);
}

bool may_run_on_caller(const struct op *submit) {
    return (policies_of(submit->set) & POLICY(RUN_ON_CALLER)) &&
           !program.sets[submit->set].max_running && !submit->with.delay && !submit->future;
}

const char *op_name(const struct op *op) {
#define OP_NAME(name) #name,
    static const char *const names[] = {OP_KINDS(OP_NAME)};
    return names[op->kind];
}

static void print_value(FILE *out, const char *name, int64_t value) {
    if (value)
        fprintf(out, ", %s %lld", name, (long long)value);
}

#define PRINT_FIELD(out, owner, field) print_value(out, #field, (int64_t)(owner)->field)

static void print_set(FILE *out, int set) {
    const struct set_options *options = &program.sets[set];
    if (is_pool(set)) {
        const weft_pool_config *config = pool_config_of(set);
        PRINT_FIELD(out, config, min_workers);
        PRINT_FIELD(out, config, max_workers);
        PRINT_FIELD(out, config, idle_timeout);
        PRINT_FIELD(out, config, priority_count);
        PRINT_FIELD(out, config, default_priority);
        PRINT_FIELD(out, config, aging);
    }
    PRINT_FIELD(out, options, max_running);
    PRINT_FIELD(out, options, blocking);
    PRINT_FIELD(out, options, fail_fast);
    PRINT_FIELD(out, options, measure);
    PRINT_FIELD(out, options, token);
    PRINT_FIELD(out, options, priority);
    PRINT_FIELD(out, options, max_queued);
    PRINT_FIELD(out, options, policies);
    PRINT_FIELD(out, options, asks);
    PRINT_FIELD(out, &options->backpressure, timeout);
    PRINT_FIELD(out, &options->backpressure, high_watermark);
    PRINT_FIELD(out, &options->backpressure, low_watermark);
    PRINT_FIELD(out, &options->backpressure, rate);
    PRINT_FIELD(out, &options->backpressure, burst);
}

static void print_op(FILE *out, const struct op *op, int depth) {
    fprintf(out, "%4d %*s%s", op->id, 2 * depth, "", op_name(op));
    if (op->set != NO_SET && !is_pool(op->set))
        fprintf(out, " group %d of", op->set);
    if (op->set != NO_SET)
        fprintf(out, " pool %d", program.pool_of[op->set]);
    if (op->kind == OP_CREATE)
        print_set(out, op->set);
    print_value(out, "future", op->future ? op->future->id : 0);
    PRINT_FIELD(out, op, form);
    PRINT_FIELD(out, op, size);
    PRINT_FIELD(out, op, least);
    PRINT_FIELD(out, op, threads);
    PRINT_FIELD(out, op, fails);
    if (op->duration != WEFT_FOREVER)
        PRINT_FIELD(out, op, duration);
    PRINT_FIELD(out, &op->with, priority);
    PRINT_FIELD(out, &op->with, token);
    PRINT_FIELD(out, &op->with, timeout);
    PRINT_FIELD(out, &op->with, delay);
    PRINT_FIELD(out, &op->with, max_attempts);
    PRINT_FIELD(out, &op->with, back_off);
    PRINT_FIELD(out, &op->with, deserved_retries);
    PRINT_FIELD(out, &op->with, run_on_failure);
    fputc('\n', out);
    EACH_CHILD(child, op) {
        print_op(out, child, depth + 1);
    }
}

void program_print(FILE *out) {
    for (unsigned token = 1; token <= program.token_count; token++) {
        fprintf(out, "token %u", token);
        PRINT_FIELD(out, &program.tokens[token], parent);
        PRINT_FIELD(out, &program.tokens[token], timeout);
        fputc('\n', out);
    }
    print_op(out, program.ops, 0);
}
