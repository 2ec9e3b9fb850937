/* Weft with default settings, but for the number of threads. */
#include "operations.h"

weft_pool *pool;

void start(void) {
    check(weft_pool_create(&pool, &(weft_pool_config){.max_workers = THREADS}));
}

static void stop(void) {
    check(weft_pool_destroy(pool));
}

/* ---- Tasks ---- */

static void submit(struct task task, size_t count) {
    for (size_t i = 0; i < count; i++)
        check(weft_submit(pool, task.fn, task.arg));
}

static void on_done(void *arg, const weft_outcome *outcome) {
    (void)arg;
    check(outcome->code);
}

static void submit_with(struct task task, size_t count) {
    weft_task_config config = {.name = "bench", .done = on_done, .context = &pool};
    submit_configured(task, count, &config);
}

static void submit_batch(struct task task, size_t count, size_t batch) {
    weft_task tasks[MAX_BATCH];
    for (size_t i = 0; i < batch; i++)
        tasks[i] = (weft_task){task.fn, task.arg};
    for (size_t i = 0; i < count; i += batch)
        check(weft_submit_batch(pool, tasks, batch));
}

static void submit_copy(struct task task, size_t count, size_t bytes) {
    for (size_t i = 0; i < count; i++)
        check(weft_submit_copy(pool, task.fn, task.arg, bytes));
}

static void wait_all(void) {
    check(weft_pool_wait(pool));
}

static void burst(struct task task, size_t count) {
    submit(task, count);
    wait_all();
}

/* ---- Groups ---- */

void fill(weft_group *group, struct task task, size_t count) {
    for (size_t i = 0; i < count; i++)
        check(weft_group_submit(group, task.fn, task.arg));
}

static void reuse_group(struct task task, size_t count) {
    static weft_group *group;
    if (!group)
        check(weft_group_create(&group, pool, NULL));
    fill(group, task, count);
    check(weft_group_wait(group));
}

static void new_group(struct task task, size_t count) {
    weft_group *group;
    check(weft_group_create(&group, pool, NULL));
    fill(group, task, count);
    check(weft_group_destroy(group));
}

/* ---- Fork and join. A fib job's argument holds n on entry and fib(n) on return. ---- */

static int fib_job(void *arg);

static uint64_t fib_unforking(uint64_t n) {
    if (n < 2)
        return n;
    uint64_t other = n - 2;
    weft_job job;
    weft_fork(&job, fib_job, &other);
    uint64_t first = fib_unforking(n - 1);
    if (weft_unfork(&job))
        return first + fib_unforking(n - 2);
    check(weft_join(&job));
    return first + other;
}

static int fib_job(void *arg) {
    uint64_t *value = arg;
    *value = fib_unforking(*value);
    return 0;
}

static int fib_join_job(void *arg);

static uint64_t fib_joining(uint64_t n) {
    if (n < 2)
        return n;
    uint64_t other = n - 2;
    weft_job job;
    weft_fork(&job, fib_join_job, &other);
    uint64_t first = fib_joining(n - 1);
    check(weft_join(&job));
    return first + other;
}

static int fib_join_job(void *arg) {
    uint64_t *value = arg;
    *value = fib_joining(*value);
    return 0;
}

static int fib_group_task(void *arg) {
    uint64_t *value = arg;
    if (*value < 2)
        return 0;
    uint64_t first = *value - 1;
    uint64_t other = *value - 2;
    weft_group *group;
    check(weft_group_create(&group, pool, NULL));
    check(weft_group_submit(group, fib_group_task, &other));
    check(fib_group_task(&first));
    check(weft_group_destroy(group));
    *value = first + other;
    return 0;
}

static uint64_t run_fib(weft_fn fn, uint64_t value) {
    check(weft_run(pool, fn, &value));
    return value;
}

static uint64_t fib(unsigned n) {
    return run_fib(fib_job, n);
}

static uint64_t fib_join(unsigned n) {
    return run_fib(fib_join_job, n);
}

static uint64_t fib_group(unsigned n) {
    return run_fib(fib_group_task, n);
}

struct placement {
    struct board board;
    uint64_t solutions;
    weft_job job;
};

static int queens_job(void *arg);

static uint64_t count_solutions(struct board board) {
    if (board_full(board))
        return 1;
    struct placement placements[QUEENS];
    struct placement *next = placements;
    for (uint32_t moves = board_moves(board); moves; moves &= moves - 1, next++) {
        next->board = board_play(board, moves);
        weft_fork(&next->job, queens_job, next);
    }
    uint64_t solutions = 0;
    while (next != placements) {
        next--;
        if (weft_unfork(&next->job)) {
            solutions += count_solutions(next->board);
        } else {
            check(weft_join(&next->job));
            solutions += next->solutions;
        }
    }
    return solutions;
}

static int queens_job(void *arg) {
    struct placement *placement = arg;
    placement->solutions = count_solutions(placement->board);
    return 0;
}

static uint64_t queens(struct board board) {
    struct placement root = {.board = board};
    check(weft_run(pool, queens_job, &root));
    return root.solutions;
}

struct subtree {
    const struct tree *node;
    uint64_t sum;
};

static int tree_job(void *arg) {
    struct subtree *subtree = arg;
    const struct tree *node = subtree->node;
    if (!node->left) {
        subtree->sum = node->value;
        return 0;
    }
    struct subtree left = {node->left, 0};
    struct subtree right = {node->right, 0};
    int code = weft_both(tree_job, &left, tree_job, &right);
    subtree->sum = left.sum + right.sum;
    return code;
}

static uint64_t tree(const struct tree *root) {
    struct subtree whole = {root, 0};
    check(weft_run(pool, tree_job, &whole));
    return whole.sum;
}

static int sort_job(void *arg) {
    struct span span = *(const struct span *)arg;
    if (span.count <= SORT_LEAF) {
        sort_leaf(span);
        return 0;
    }
    struct span front = span_front(span);
    struct span back = span_back(span);
    int code = weft_both(sort_job, &front, sort_job, &back);
    sort_merge(span);
    return code;
}

static void sort(struct span span) {
    check(weft_run(pool, sort_job, &span));
}

struct fan {
    struct task task;
    size_t count;
};

static int fan_job(void *arg) {
    struct fan fan = *(const struct fan *)arg;
    weft_job jobs[MAX_FAN];
    for (size_t i = 0; i < fan.count; i++)
        weft_fork(&jobs[i], fan.task.fn, fan.task.arg);
    for (size_t i = fan.count; i > 0; i--)
        check(weft_join(&jobs[i - 1]));
    return 0;
}

static void fan(struct task task, size_t count) {
    check(weft_run(pool, fan_job, &(struct fan){task, count}));
}

static void run(struct task task, size_t count) {
    for (size_t i = 0; i < count; i++)
        check(weft_run(pool, task.fn, task.arg));
}

/* ---- Loops ---- */

static void plain_loop(const struct loop *loop) {
    check(weft_for(pool, loop->count, loop->body, loop->arg));
}

static int slot_body(size_t begin, size_t end, unsigned slot, void *arg) {
    const struct loop *loop = arg;
    (void)slot;
    return loop->body(begin, end, loop->arg);
}

static void grain_loop(const struct loop *loop) {
    weft_loop_config config = {.grain = loop->grain};
    check(weft_for_with(pool, loop->count, slot_body, (void *)loop, &config));
}

static int fold(size_t begin, size_t end, void *sum, void *values) {
    *(double *)sum += sum_range(values, begin, end);
    return 0;
}

static void combine(void *sum, const void *later, void *values) {
    (void)values;
    *(double *)sum += *(const double *)later;
}

static double reduce(const double *values, size_t count) {
    double sum = 0;
    check(weft_reduce(pool, count, fold, combine, &sum, sizeof sum, (void *)values, NULL));
    return sum;
}

const struct variant variants[] = {
    {.name = "default",
     .start = start,
     .start_bounded = start_bounded,
     .stop = stop,
     .submit = submit,
     .submit_with = submit_with,
     .submit_levels = submit_levels,
     .submit_timed = submit_timed,
     .submit_token = submit_token,
     .submit_bounded = submit,
     .submit_batch = submit_batch,
     .submit_copy = submit_copy,
     .wait = wait_all,
     .burst = burst,
     .group = reuse_group,
     .new_group = new_group,
     .serial_lanes = serial_lanes,
     .measured_lanes = measured_lanes,
     .wide_lanes = wide_lanes,
     .feed_lanes = feed_lanes,
     .future = future_trips,
     .promise = promise_trips,
     .chain = future_chain,
     .all = future_all,
     .any = future_any,
     .completions = completions,
     .tokens = cancel_tokens,
     .callbacks = cancel_callbacks,
     .timers = cancel_timers,
     .run = run,
     .fan = fan,
     .fib = fib,
     .fib_join = fib_join,
     .fib_group = fib_group,
     .fib_future = fib_future,
     .queens = queens,
     .tree = tree,
     .sort = sort,
     .loop = plain_loop,
     .nested_loop = plain_loop,
     .grain_loop = grain_loop,
     .reduce = reduce,
     .map = run_map,
     .nested_map = run_map,
     .progress_map = run_map,
     .failing_map = run_map,
     .pipeline = run_pipeline,
     .graph = &dag_ops,
     .full_graph = &dag_ops,
     .start_blocking = start_blocking,
     .blocking_burst = blocking_burst,
     .submit_sleepers = submit_sleepers,
     .beside_sleepers = reuse_group,
     .spawn = run_program},
    {0},
};
