/* Carries out a program's operations. */
#include "run.h"

static weft_pool *pools[MAX_SETS];
static weft_group *groups[MAX_SETS];
static weft_token *tokens[1 + MAX_TOKENS];
static void *threads[MAX_OPS];
static int workers[MAX_POOLS][MAX_OPS]; /* 1 for each number that a live worker has */

weft_pool *pool_at(int set) {
    return pools[program.pool_of[set]];
}

weft_group *group_at(int set) {
    return groups[set];
}

weft_token *token_at(unsigned token) {
    return tokens[token];
}

int destroy_set(int set) {
    return is_pool(set) ? weft_pool_destroy(pools[set]) : weft_group_destroy(groups[set]);
}

static void worker_start(unsigned worker, void *live) {
    EXPECT(program.ops, worker < MAX_OPS && platform_tally((int *)live + worker, 1) == 1,
           "a worker's number is small, and its own");
}

static void worker_stop(unsigned worker, void *live) {
    EXPECT(program.ops, platform_tally((int *)live + worker, -1) == 0, "a worker stops once");
}

static int create_group(int set) {
    const struct set_options *options = &program.sets[set];
    weft_group_config config = {.done = task_done,
                                .max_running = options->max_running,
                                .blocking = options->blocking,
                                .fail_fast = options->fail_fast,
                                .measure = options->measure,
                                .token = tokens[options->token],
                                .priority = options->priority,
                                .max_queued = options->max_queued,
                                .backpressure = watched_backpressure(set)};
    return weft_group_create(&groups[set], pool_at(set), &config);
}

static int create_pool(int set) {
    weft_pool_config config = *pool_config_of(set);
    config.measure = program.sets[set].measure;
    config.max_queued = program.sets[set].max_queued;
    config.backpressure = watched_backpressure(set);
    config.done = task_done;
    config.worker_start = worker_start;
    config.worker_stop = worker_stop;
    config.worker_arg = workers[set / SETS_PER_POOL];
    return weft_pool_create(&pools[set], &config);
}

/* From inside, this returns as the submit of the destroying task does. */
static int destroy(const struct op *op) {
    int refusal = op->child ? run_submit(op) : 0;
    int result = 0;
    if (!op->child || refusal != 0) {
        result = destroy_set(op->set);
        check_wait(op, result);
    }
    if (op->child && is_pool(op->set))
        await_orphan(op->set);
    return op->child ? refusal : result;
}

static int call_wait(const struct op *op, weft_pool *pool, weft_group *group) {
    if (op->kind == OP_RESTART)
        return weft_pool_restart(pool);
    if (op->kind == OP_SHUTDOWN)
        return group ? weft_group_shutdown(group) : weft_pool_shutdown(pool);
    if (op->duration == WEFT_FOREVER)
        return group ? weft_group_wait(group) : weft_pool_wait(pool);
    return group ? weft_group_wait_for(group, op->duration)
                 : weft_pool_wait_for(pool, op->duration);
}

static int run_wait(const struct op *op) {
    int result = call_wait(op, pool_at(op->set), groups[op->set]);
    check_wait(op, result);
    return result;
}

static void resize(const struct op *op, weft_pool *pool) {
    int result = op->form == RESIZE_TO    ? weft_pool_resize(pool, op->least, op->size)
                 : op->form == RESIZE_ADD ? weft_pool_add_workers(pool, op->size)
                                          : weft_pool_remove_workers(pool, op->size);
    EXPECT(op, result == 0 || (result == WEFT_EINVAL && op->form == RESIZE_REMOVE),
           "only removing the last worker fails");
}

static void assign(const struct op *op, weft_pool *pool) {
    int result = weft_pool_assign_worker(pool, op->size, op->least);
    bool exists = op->size < pool_config_of(op->set)->max_workers;
    EXPECT(op,
           result == (exists ? 0 : WEFT_EINVAL) ||
               (op->size > 0 && result == (exists ? WEFT_EINVAL : 0) &&
                any_call(KIND(RESIZE), op->set, NULL)),
           "just the workers below max_workers can be assigned");
}

static void control(const struct op *op) {
    weft_pool *pool = pool_at(op->set);
    weft_group *group = groups[op->set];
    if (op->kind == OP_CLOSE)
        group ? weft_group_close(group) : weft_pool_close(pool);
    else if (op->kind == OP_CANCEL)
        group ? weft_group_cancel(group) : weft_pool_cancel(pool);
    else if (op->kind == OP_PAUSE)
        weft_pool_pause(pool);
    else if (op->kind == OP_RESUME)
        weft_pool_resume(pool);
    else if (op->kind == OP_RELEASE)
        weft_group_release(group);
    else if (op->kind == OP_ASSIGN)
        assign(op, pool);
    else
        resize(op, pool);
}

static WEFT_NOINLINE void check_metrics(const struct op *op, weft_priority level) {
    weft_metrics metrics;
    int result = groups[op->set] ? weft_group_get_metrics(groups[op->set], &metrics)
                 : level         ? weft_priority_get_metrics(pools[op->set], level, &metrics)
                                 : weft_pool_get_metrics(pools[op->set], &metrics);
    EXPECT(op, result == 0, "metrics can be read");
    audit_metrics(op, level, &metrics);
}

static void check_stats(const struct op *op) {
    check_metrics(op, 0);
    if (!is_pool(op->set))
        return;
    check_metrics(op, 1 + (unsigned)program.op_count % level_count(op->set));
    weft_pool_stats stats;
    EXPECT(op, weft_pool_get_stats(pools[op->set], &stats) == 0, "stats can be read");
    audit_stats(op, &stats);
}

static void run_thread(void *thread) {
    run_children(thread);
    weft_clear_error();
}

static void join(const struct op *op) {
    EACH_OP(thread) {
        if (thread->kind == OP_THREAD && thread->parent && thread->form == op->form)
            platform_join(threads[thread->id]);
    }
}

static int run_op(const struct op *op) {
    switch (op->kind) {
    case OP_SUBMIT:
        return run_submit(op);
    case OP_RUN:
        return run_call(op);
    case OP_FORK:
        return run_fork(op);
    case OP_LOOP:
        return run_loop(op);
    case OP_GET:
    case OP_ABORT:
    case OP_FORGET:
        return use_future(op);
    case OP_DESTROY:
        return destroy(op);
    case OP_WAIT:
    case OP_SHUTDOWN:
    case OP_RESTART:
        return run_wait(op);
    case OP_CREATE:
        EXPECT(op, (is_pool(op->set) ? create_pool(op->set) : create_group(op->set)) == 0,
               "a valid set can be made");
        break;
    case OP_REVOKE:
        weft_token_cancel(tokens[op->with.token]);
        break;
    case OP_SLEEP:
        check_signal(op, op->duration ? weft_sleep(op->duration) : weft_check());
        break;
    case OP_SPAWN:
        EACH_CHILD(thread, op) {
            threads[thread->id] = platform_spawn(run_thread, (void *)thread);
        }
        break;
    case OP_JOIN:
        join(op);
        break;
    case OP_STATS:
        check_stats(op);
        break;
    default:
        control(op);
    }
    return 0;
}

void run_children(const struct op *code) {
    EACH_CHILD(op, code) {
        history_begin(op);
        history_end(op, run_op(op));
    }
}

static void create_tokens(void) {
    for (unsigned token = 1; token <= program.token_count; token++) {
        weft_token_config config = {.parent = tokens[program.tokens[token].parent],
                                    .timeout = program.tokens[token].timeout};
        EXPECT(program.ops, weft_token_create_with(&tokens[token], &config) == 0,
               "a valid token can be made");
    }
}

void program_run(void) {
    weft_set_logger(count_log, WEFT_LOG_ERROR, NULL);
    create_tokens();
    run_thread(program.ops);
    collect_futures();
    for (unsigned token = 1; token <= program.token_count; token++)
        weft_token_destroy(tokens[token]);
    platform_await_workers();
    audit_program();
    for (unsigned i = 0; i < MAX_POOLS * MAX_OPS; i++)
        EXPECT(program.ops, peek(&workers[i / MAX_OPS][i % MAX_OPS]) == 0, "every worker stops");
}
