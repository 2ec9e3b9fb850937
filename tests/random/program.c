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

const char *op_name(const struct op *op) {
#define OP_NAME(name) #name,
    static const char *const names[] = {OP_KINDS(OP_NAME)};
    return names[op->kind];
}

static void print_op(FILE *out, const struct op *op, int depth) {
    fprintf(out, "%4d %*s%s", op->id, 2 * depth, "", op_name(op));
    if (op->set != NO_SET && !is_pool(op->set))
        fprintf(out, " group %d of", op->set);
    if (op->set != NO_SET)
        fprintf(out, " pool %d", program.pool_of[op->set]);
    if (op->form)
        fprintf(out, ", form %u", op->form);
    if (op->size)
        fprintf(out, ", size %u", op->size);
    if (op->least)
        fprintf(out, ", least %u", op->least);
    if (op->threads)
        fprintf(out, ", %u threads", op->threads);
    if ((op->kind == OP_WAIT || op->kind == OP_SLEEP) && op->duration != WEFT_FOREVER)
        fprintf(out, ", %lld ns", (long long)op->duration);
    fputs(op->fails ? ", fails\n" : "\n", out);
    EACH_CHILD(child, op) {
        print_op(out, child, depth + 1);
    }
}

void program_print(FILE *out) {
    for (unsigned i = 0; i < program.pool_count; i++)
        fprintf(out, "pool %u: from %u to %u workers, idle for %lld ns\n", i * SETS_PER_POOL,
                program.pools[i].min_workers, program.pools[i].max_workers,
                (long long)program.pools[i].idle_timeout);
    print_op(out, program.ops, 0);
}
