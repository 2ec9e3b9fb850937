/* Makes programs that are legal and that end, under any schedule. Five rules see to that:
 *
 * - Shared sets are ranked by number, and code waits only for those above every set that it is
 *   part of. The tasks of a scoped group inherit their creator's rank. So waits form no cycle.
 * - Code that pauses a pool makes no untimed wait until it has resumed or destroyed it.
 * - A submit that may block for good is a wait for the pool, unless it comes from inside and so
 *   overdraws. Tasks that may run on their submitter are bound by its rank and its pause too.
 * - Only its maker waits for a future, whose task inherits that one's rank. In a group with a limit
 *   that is a wait for the group. A continuation stays in its antecedent's pool.
 * - Pools are destroyed in order, and a task uses no pool before its own, except through a shared
 *   group. Those are destroyed last. */
#include "dice.h"
#include "options.h"
#include "platform.h"

/* What the code being generated may do. */
struct place {
    struct op *code, *last; /* where its operations go */
    int rank;               /* NO_SET outside every pool */
    int first_pool;         /* earlier pools may be gone */
    int scoped;             /* the scoped group that it knows, or NO_SET */
    bool pausing;
    unsigned depth;
};

enum { MAX_DEPTH = 4 };

/* Each wake of an assigned pool looks at every worker, which is slow on the simulator. */
enum { WIDEST_ASSIGNED = 64 };

static int op_limit, shared_count, rank_of[MAX_SETS];
static unsigned width, failure_percent;
static unsigned weights[OP_SLEEP + 1], total_weight;

static int greater(int a, int b) {
    return a > b ? a : b;
}

static struct op *add(struct place *at, enum op_kind kind, int set) {
    if (program.op_count == MAX_OPS)
        platform_fail("the program is too long: raise MAX_OPS");
    struct op *op = &program.ops[program.op_count];
    *op = (struct op){.id = program.op_count++, .kind = kind, .set = set, .parent = at->code};
    if (at->last)
        at->last->next = op;
    else if (at->code)
        at->code->child = op;
    at->last = op;
    return op;
}

static struct place within(const struct place *at, struct op *op) {
    struct place inner = *at;
    inner.code = op;
    inner.last = NULL;
    return inner;
}

/* ---- Targets ---- */

static int pick_pool(const struct place *at) {
    int pool = (int)below(program.pool_count) * SETS_PER_POOL;
    pool = greater(pool, at->first_pool);
    return pool < shared_count ? pool : NO_SET;
}

static int pick_set(const struct place *at) {
    if (at->scoped != NO_SET && !one_in(3))
        return at->scoped;
    int pool = pick_pool(at);
    if (pool != NO_SET && one_in(2))
        return pool;
    pool = (int)below(program.pool_count) * SETS_PER_POOL;
    return pool + 1 + (int)below(SETS_PER_POOL - 1);
}

/* A blocked worker gets a stand-in, which would blur the order. */
static bool may_block(const struct place *at) {
    return !program.one_worker || at->rank == NO_SET;
}

static bool is_within(const struct place *at, int set) {
    return is_inside(&(struct op){.kind = OP_WAIT, .parent = at->code}, set);
}

static bool may_wait(const struct place *at, int set, bool timed) {
    if (is_within(at, set))
        return one_in(4); /* refused at once */
    bool is_above = set < SHARED_SETS ? at->rank < set : at->rank <= rank_of[set];
    return is_above && may_block(at) && (timed || !at->pausing);
}

/* A task that cannot run on its submitter blocks it instead. */
#define BLOCKING (POLICY(BLOCK) | POLICY(RUN_ON_CALLER))

static bool blocks_for_good(int set) {
    const struct set_options *options = &program.sets[set];
    return (options->policies & BLOCKING) && options->backpressure.timeout == 0;
}

static bool may_submit(const struct place *at, int set) {
    int pool = program.pool_of[set];
    if (!(policies_of(set) & BLOCKING) || is_within(at, pool))
        return true;
    if (blocks_for_good(set) || blocks_for_good(pool))
        return may_wait(at, pool, false);
    return may_block(at);
}

/* ---- Operations ---- */

static void add_ops(struct place *at, unsigned count);

static struct op *add_code(struct place *at, enum op_kind kind, int set) {
    struct op *code = add(at, kind, set);
    code->fails = below(100) < failure_percent;
    if (at->code->with.max_attempts)
        code->fails = below(MAX_ATTEMPTS + 1);
    struct place inner = within(at, code);
    if (++inner.depth < MAX_DEPTH)
        add_ops(&inner, below(at->depth == 0 ? 4 : 3));
    return code;
}

static struct place place_of_tasks(const struct place *at, struct op *submit) {
    int set = submit->set;
    bool is_nested = may_run_on_caller(submit);
    bool is_awaited = is_nested || submit->form == SUBMIT_FUTURE;
    return (struct place){.code = submit,
                          .rank = greater(rank_of[set], is_awaited ? at->rank : NO_SET),
                          .pausing = is_nested && at->pausing,
                          .first_pool = program.pool_of[set],
                          .scoped = set < SHARED_SETS ? NO_SET : set,
                          .depth = at->depth};
}

static const struct op *add_future(struct place *at, int set, const struct op *antecedent) {
    struct op *submit = add(at, OP_SUBMIT, set);
    submit->form = SUBMIT_FUTURE;
    submit->future = antecedent;
    submit->size = one_in(4) ? (unsigned)sizeof(int) : 0;
    choose_submit_options(submit);
    struct place tasks = place_of_tasks(at, submit);
    add_code(&tasks, OP_TASK, set);
    return submit;
}

static bool may_get(const struct place *at, const struct op *future) {
    for (; future; future = future->future)
        if (program.sets[future->set].max_running &&
            (is_within(at, future->set) || !may_wait(at, future->set, false)))
            return false;
    return may_block(at) && !at->pausing;
}

static void add_future_ops(struct place *at, const struct op *future) {
    add_ops(at, below(2));
    while (one_in(2) && program.op_count < op_limit) {
        int set = pick_set(at);
        if (program.pool_of[set] != program.pool_of[future->set])
            set = future->set;
        add_future_ops(at, add_future(at, set, future));
    }
    if (one_in(5))
        add(at, OP_ABORT, NO_SET)->future = future;
    if (may_get(at, future) && !one_in(3)) {
        struct op *get = add(at, OP_GET, NO_SET);
        get->future = future;
        get->duration = one_in(4) ? short_time() - 1 : WEFT_FOREVER;
    }
    if (!future->future && !one_in(4))
        add(at, OP_FORGET, NO_SET)->future = future;
}

static void add_submit(struct place *at, int set) {
    if (!may_submit(at, set))
        return;
    if (uses(FUTURES) && one_in(3)) {
        add_future_ops(at, add_future(at, set, NULL));
        return;
    }
    struct op *submit = add(at, OP_SUBMIT, set);
    submit->form = one_in(3) ? SUBMIT_PLAIN : below(SUBMIT_FUTURE);
    if ((uses(TOKENS) || uses(TIMING) || uses(RETRIES)) && one_in(4))
        submit->form = SUBMIT_WITH;
    choose_submit_options(submit);
    if (submit->form == SUBMIT_COPY || submit->form == SUBMIT_WITH_COPY)
        submit->size = (unsigned)sizeof(int) + below(100);
    unsigned count = submit->form == SUBMIT_BATCH ? 1 + below(one_in(4) ? 40 : 4) : 1;
    struct place tasks = place_of_tasks(at, submit);
    do
        add_code(&tasks, OP_TASK, set);
    while (--count > 0 && program.op_count < op_limit);
}

/* Tasks that keep their workers, so that a wide pool does grow. */
static void add_crowd(struct place *at) {
    struct op *submit = add(at, OP_SUBMIT, (int)below(SETS_PER_POOL));
    submit->form = SUBMIT_BATCH;
    struct place tasks = place_of_tasks(at, submit);
    for (unsigned i = 0; i < width; i++) {
        struct op *task = add(&tasks, OP_TASK, submit->set);
        task->fails = below(100) < failure_percent;
        struct place inner = within(&tasks, task);
        add(&inner, OP_SLEEP, NO_SET)->duration = WEFT_MS(20);
    }
}

static void add_call(struct place *at, enum op_kind kind, int pool) {
    struct op *call = add(at, kind, kind == OP_FORK ? NO_SET : pool);
    struct place inner = within(at, call);
    inner.rank = greater(at->rank, call->set);
    if (kind == OP_LOOP) {
        call->form = below(LOOP_FORMS);
        call->size = below(width > 8 || one_in(8) ? MAX_ITERATIONS + 1 : 12);
        call->least = call->form == LOOP_FOR ? 0 : below(4);
        call->threads = call->form == LOOP_FOR ? 0 : below(4);
        for (unsigned i = below(call->size + 1); i < call->size && program.op_count < op_limit;
             i += 1 + below(call->size))
            add_code(&inner, OP_BODY, NO_SET)->size = i;
        return;
    }
    add_code(&inner, OP_BODY, NO_SET);
    if (kind == OP_FORK) {
        call->form = below(FORK_FORMS);
        add_code(&inner, OP_BODY, NO_SET);
    }
}

static void add_destroy(struct place *at, int set, bool from_inside) {
    struct op *destroy = add(at, OP_DESTROY, set);
    if (from_inside && may_submit(at, set)) {
        struct place tasks = place_of_tasks(at, destroy);
        add_code(&tasks, OP_TASK, set)->form = one_in(2) ? TASK_DESTROYS : TASK_HOOK_DESTROYS;
    }
}

/* One may join the set after a wait for it has returned. */
static bool has_continuation(int set) {
    EACH_OP(submit) {
        if (submit->set == set && submit->future)
            return true;
    }
    return false;
}

static void add_scoped_group(struct place *at, int pool) {
    int group = program.set_count++;
    int outer = at->scoped;
    program.pool_of[group] = pool;
    rank_of[group] = greater(at->rank, pool);
    choose_group_options(group);
    add(at, OP_CREATE, group);
    at->scoped = group;
    add_submit(at, group);
    add_ops(at, below(4));
    if (program.sets[group].measure && !has_continuation(group) && one_in(2)) {
        add(at, OP_WAIT, group)->duration = WEFT_FOREVER;
        add(at, OP_STATS, group);
    }
    if (one_in(5))
        add(at, OP_RELEASE, group);
    else
        add_destroy(at, group, one_in(4));
    at->scoped = outer;
}

static void add_pause(struct place *at, int pool, bool resumes) {
    bool outer = at->pausing;
    add(at, OP_PAUSE, pool);
    at->pausing = true;
    add_ops(at, below(4));
    at->pausing = outer;
    if (resumes)
        add(at, OP_RESUME, pool);
}

static void add_resize(struct place *at, int pool) {
    struct op *resize = add(at, OP_RESIZE, pool);
    resize->form = below(RESIZE_FORMS);
    resize->size = 1 + below(resize->form == RESIZE_TO && pool == 0 ? width : 3);
    resize->least = one_in(2) ? 0 : below(resize->size < 8 ? resize->size + 1 : 8);
}

static void add_assign(struct place *at, int pool) {
    struct op *assign = add(at, OP_ASSIGN, pool);
    assign->size = below(pool_config_of(pool)->max_workers + one_in(8));
    assign->least = 1 + below((1U << level_count(pool)) - 1);
}

static void add_pool_op(struct place *at, enum op_kind kind, int pool) {
    if (kind == OP_RUN || kind == OP_LOOP) {
        if (!program.one_worker || at->rank == NO_SET || program.pool_count == 1)
            add_call(at, kind, pool);
    } else if (kind == OP_CREATE) {
        if (may_block(at) && !at->pausing && program.set_count < MAX_SETS)
            add_scoped_group(at, pool);
    } else if (kind == OP_PAUSE) {
        add_pause(at, pool, true);
    } else if (kind == OP_RESIZE) {
        add_resize(at, pool);
    } else if (kind == OP_ASSIGN) {
        add_assign(at, pool);
    } else if (may_wait(at, pool, false)) {
        add(at, OP_RESTART, pool);
    }
}

static void add_stop(struct place *at, enum op_kind kind, int set) {
    if (kind == OP_SHUTDOWN && !may_wait(at, set, false))
        return;
    add(at, kind, set);
    /* Or most of the program would be refused. */
    if (is_pool(set) && !one_in(4)) {
        add_ops(at, below(2));
        add_pool_op(at, OP_RESTART, set);
    }
}

static void add_op(struct place *at) {
    unsigned kind = 0;
    for (unsigned ticket = below(total_weight); ticket >= weights[kind]; kind++)
        ticket -= weights[kind];
    int set = pick_set(at);
    int pool = pick_pool(at);
    bool timed = one_in(3);
    if (kind == OP_SUBMIT) {
        add_submit(at, set);
    } else if (kind == OP_FORK) {
        add_call(at, OP_FORK, NO_SET);
    } else if (kind == OP_WAIT) {
        if (may_wait(at, set, timed))
            add(at, OP_WAIT, set)->duration = timed ? short_time() - 1 : WEFT_FOREVER;
    } else if (kind == OP_CLOSE || kind == OP_SHUTDOWN || kind == OP_CANCEL) {
        add_stop(at, kind, set);
    } else if (kind == OP_REVOKE) {
        add(at, OP_REVOKE, NO_SET)->with.token = 1 + below(MAX_TOKENS);
    } else if (kind == OP_SLEEP) {
        add(at, OP_SLEEP, NO_SET)->duration = short_time() - 1;
    } else if (pool != NO_SET) {
        add_pool_op(at, kind, pool);
    }
}

static void add_ops(struct place *at, unsigned count) {
    while (count-- > 0 && program.op_count < op_limit)
        add_op(at);
}

/* ---- The whole ---- */

/* Each program leaves some kinds out, so that the others meet more often. */
static void choose_mix(void) {
    static const unsigned usual[OP_SLEEP + 1] = {
        [OP_RUN] = 3,   [OP_FORK] = 4,   [OP_LOOP] = 3,     [OP_CREATE] = 5, [OP_WAIT] = 10,
        [OP_CLOSE] = 1, [OP_CANCEL] = 2, [OP_SHUTDOWN] = 2, [OP_PAUSE] = 2,  [OP_RESTART] = 1,
        [OP_SLEEP] = 4, [OP_RESIZE] = 3, [OP_ASSIGN] = 3,   [OP_REVOKE] = 2};
    static const unsigned failure_percents[] = {0, 10, 30, 90};
    bool stops = one_in(2) || (!program.one_worker && one_in(3));
    for (unsigned kind = 0; kind <= OP_SLEEP; kind++) {
        bool left_out = one_in(3) || (kind == OP_RESIZE && program.one_worker) ||
                        (kind == OP_ASSIGN && (!uses(LEVELS) || width > WIDEST_ASSIGNED)) ||
                        (kind == OP_REVOKE && !uses(TOKENS)) ||
                        (kind >= OP_CLOSE && kind <= OP_CANCEL && !stops);
        weights[kind] = kind == OP_SUBMIT ? 16 : left_out ? 0 : usual[kind];
        total_weight += weights[kind];
    }
    failure_percent = failure_percents[below(4)];
}

static void choose_pools(bool wide) {
    program.pool_count = one_in(3) ? 2 : 1;
    width = !wide ? 4 : one_in(4) ? MAX_WORKERS : 8 + below(8U << below(5));
    for (unsigned i = 0; i < program.pool_count; i++) {
        weft_pool_config *pool = &program.pools[i];
        pool->max_workers = program.one_worker ? 1 : wide && i == 0 ? width : 1 + below(4);
        pool->min_workers = one_in(3) ? below(pool->max_workers + 1) : 0;
        pool->idle_timeout = one_in(2) ? short_time() : one_in(2) ? WEFT_FOREVER : 0;
    }
    shared_count = (int)program.pool_count * SETS_PER_POOL;
    for (int set = 0; set < SHARED_SETS; set++) {
        program.pool_of[set] = set - set % SETS_PER_POOL;
        rank_of[set] = set;
    }
    program.set_count = SHARED_SETS;
    for (int set = 0; set < shared_count; set++)
        is_pool(set) ? choose_pool_options(set) : choose_group_options(set);
}

static void add_share(struct place *at, unsigned size) {
    op_limit = program.op_count + (int)size;
    add_ops(at, 2 + below(size));
}

/* Two pools can pass work to and fro, but only as often as tasks nest. */
static void add_rest(struct place *main) {
    for (unsigned round = program.pool_count > 1 ? MAX_DEPTH + 1 : 1; round > 0; round--)
        for (int pool = 0; pool < shared_count; pool += SETS_PER_POOL)
            add(main, OP_WAIT, pool)->duration = WEFT_FOREVER;
    for (int set = 0; set < shared_count; set++)
        if (is_pool(set) || program.sets[set].measure)
            add(main, OP_STATS, set);
}

static void add_ending(struct place *main, unsigned size, bool rests) {
    add(main, OP_JOIN, NO_SET)->form = JOIN_EARLY;
    if (rests)
        add_rest(main);
    for (int pool = 0; pool < shared_count; pool += SETS_PER_POOL) {
        bool pauses = one_in(4);
        op_limit = program.op_count + (int)size;
        if (pauses)
            add_pause(main, pool, false);
        add_destroy(main, pool, !pauses && one_in(3));
        main->first_pool = pool + SETS_PER_POOL;
    }
    add(main, OP_JOIN, NO_SET)->form = JOIN_LATE;
    for (int set = 0; set < shared_count; set++)
        if (!is_pool(set))
            add_destroy(main, set, false);
}

void program_generate(uint64_t seed, unsigned size, enum shape shape) {
    dice_seed(seed);
    program.one_worker = shape == SHAPE_ONE_WORKER;
    program.ordered_clock = one_in(2);
    choose_features(shape);
    choose_tokens();
    choose_pools(shape == SHAPE_WIDE);
    choose_mix();

    struct place main = {.rank = NO_SET, .scoped = NO_SET};
    main = within(&main, add(&main, OP_THREAD, NO_SET));
    for (int set = 0; set < shared_count; set++)
        add(&main, OP_CREATE, set);

    bool rests = one_in(2);
    unsigned callers = below(MAX_CALLERS);
    unsigned share = 2 + (size / 4 + below(size - size / 4)) / (callers + 1);
    struct place threads = within(&main, add(&main, OP_SPAWN, NO_SET));
    while (callers-- > 0) {
        struct place inner = within(&threads, add(&threads, OP_THREAD, NO_SET));
        inner.code->form = !rests && one_in(2) ? JOIN_LATE : JOIN_EARLY;
        inner.first_pool = inner.code->form == JOIN_LATE ? shared_count : 0;
        add_share(&inner, share);
    }
    if (shape == SHAPE_WIDE)
        add_crowd(&main);
    add_share(&main, share);
    add_ending(&main, 4, rests);
}
