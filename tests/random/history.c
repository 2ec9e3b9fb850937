#include "history.h"

static struct record records[MAX_OPS];

struct record *record_of(const struct op *op) {
    return &records[op->id];
}

static int stamp(void) {
    static weft_atomic_u32 ordered;
    static int unordered;
    return program.ordered_clock ? (int)weft_fetch_add(&ordered, 1, ACQ_REL) + 1
                                 : platform_tally(&unordered, 1);
}

void history_begin(const struct op *op) {
    platform_tally(&record_of(op)->began, stamp());
}

void history_end(const struct op *op, int result) {
    /* One counter would not publish another, so success is a value of its own. */
    platform_tally(&record_of(op)->result, result ? result : 1);
    platform_tally(&record_of(op)->ended, stamp());
}

bool has_begun(const struct op *op) {
    return peek(&record_of(op)->began) != 0;
}

bool has_succeeded(const struct op *op) {
    return peek(&record_of(op)->result) == 1;
}

/* Whether `b` runs in, or is started by, the code that `a` is in, and later. */
static bool leads_to(const struct op *a, const struct op *b) {
    while (b && b->parent != a->parent)
        b = b->parent;
    return b && a->id < b->id;
}

bool precedes(const struct op *a, const struct op *b) {
    int ended = peek(&record_of(a)->ended);
    return ended != 0 && ended < peek(&record_of(b)->began) &&
           (program.ordered_clock || leads_to(a, b));
}

bool is_submitted_before(const struct op *a, const struct op *b) {
    return a->parent == b->parent
               ? a->id < b->id
               : precedes(a->parent, b->parent) && has_succeeded(a->parent) && !is_continuation(a);
}

static bool is_call(const struct op *op, unsigned kinds, int set) {
    return (kinds >> op->kind & 1) && op->set == set && has_begun(op);
}

bool any_call(unsigned kinds, int set, const struct op *since) {
    EACH_OP(call) {
        if (is_call(call, kinds, set) && !(since && precedes(call, since)))
            return true;
    }
    return false;
}

static bool is_undone(struct state state, const struct op *on, const struct op *op) {
    EACH_OP(off) {
        if (is_call(off, state.off, on->set) && has_succeeded(off) && precedes(on, off) &&
            precedes(off, op))
            return true;
    }
    return false;
}

static bool is_refused(const struct op *op) {
    return op->kind == OP_SHUTDOWN && is_inside(op, op->set);
}

bool may_be(struct state state, int set, const struct op *op) {
    EACH_OP(on) {
        if (is_call(on, state.on, set) && !is_refused(on) && !is_undone(state, on, op))
            return true;
    }
    return false;
}

bool must_be(struct state state, int set, const struct op *op) {
    EACH_OP(on) {
        if (is_call(on, state.on, set) && has_succeeded(on) && precedes(on, op) &&
            !any_call(state.off, set, on))
            return true;
    }
    return false;
}
