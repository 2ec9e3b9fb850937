/* OpenMP, built once for each runtime found. It sits out the submit rows, as the
 * thread that makes tasks is one of the team and runs them too. */
#include "harness/contender.h"

#include <omp.h>

enum { TILES = 256 };

#define FOR_SPEED "OMP_WAIT_POLICY", "active", "OMP_PROC_BIND", "true", "OMP_PLACES", "cores"

static const char *const settings[] = {FOR_SPEED, NULL};
static const char *const cancel_settings[] = {FOR_SPEED, "OMP_CANCELLATION", "true", NULL};

static void start(void) {
    omp_set_num_threads(THREADS);
}

/* Tasks need a team, so one region spans the whole measurement. */
static void enter(struct task measurement) {
#pragma omp parallel
#pragma omp single
    measurement.fn(measurement.arg);
}

static void run(struct task task, size_t count) {
    for (size_t i = 0; i < count; i++)
        enter(task);
}

static void fan(struct task task, size_t count) {
    for (size_t i = 0; i < count; i++) {
#pragma omp task
        task.fn(task.arg);
    }
#pragma omp taskwait
}

static uint64_t fib(unsigned n) {
    if (n < 2)
        return n;
    uint64_t other = 0;
#pragma omp task shared(other)
    other = fib(n - 2);
    uint64_t first = fib(n - 1);
#pragma omp taskwait
    return first + other;
}

static uint64_t queens(struct board board) {
    if (board_full(board))
        return 1;
    uint64_t found[QUEENS];
    size_t count = 0;
    for (uint32_t moves = board_moves(board); moves; moves &= moves - 1, count++) {
#pragma omp task shared(found)
        found[count] = queens(board_play(board, moves));
    }
    if (count == 0)
        return 0;
#pragma omp taskwait
    uint64_t solutions = 0;
    for (size_t i = 0; i < count; i++)
        solutions += found[i];
    return solutions;
}

static uint64_t tree(const struct tree *node) {
    if (!node->left)
        return node->value;
    uint64_t right = 0;
#pragma omp task shared(right)
    right = tree(node->right);
    uint64_t left = tree(node->left);
#pragma omp taskwait
    return left + right;
}

static void sort(struct span span) {
    if (span.count <= SORT_LEAF) {
        sort_leaf(span);
        return;
    }
#pragma omp task
    sort(span_back(span));
    sort(span_front(span));
#pragma omp taskwait
    sort_merge(span);
}

/* schedule(static), with one call of the body for each thread. */
static void static_loop(const struct loop *loop) {
#pragma omp parallel
    {
        size_t threads = (size_t)omp_get_num_threads();
        size_t thread = (size_t)omp_get_thread_num();
        loop->body(loop->count * thread / threads, loop->count * (thread + 1) / threads, loop->arg);
    }
}

static void run_tile(const struct loop *loop, size_t begin, size_t tile) {
    loop->body(begin, begin + tile < loop->count ? begin + tile : loop->count, loop->arg);
}

static void dynamic_loop(const struct loop *loop) {
    size_t tile = loop->grain ? loop->grain : loop->count / TILES + 1;
#pragma omp parallel for schedule(dynamic)
    for (size_t begin = 0; begin < loop->count; begin += tile)
        run_tile(loop, begin, tile);
}

static void static_grain_loop(const struct loop *loop) {
    size_t tile = loop->grain;
#pragma omp parallel for schedule(static)
    for (size_t begin = 0; begin < loop->count; begin += tile)
        run_tile(loop, begin, tile);
}

static double reduce(const double *values, size_t count) {
    double sum = 0;
#pragma omp parallel for schedule(static) reduction(+ : sum)
    for (size_t part = 0; part < THREADS; part++)
        sum += sum_range(values, count * part / THREADS, count * (part + 1) / THREADS);
    return sum;
}

/* Without `monotonic`, LLVM's runtime gives each thread a range, and items start out of order. */
static int run_map(const struct map *map) {
#pragma omp parallel for schedule(monotonic : dynamic, 1)
    for (size_t i = 0; i < map->count; i++)
        map->item(i, map->arg);
    return 0;
}

static int unordered_map(const struct map *map) {
#pragma omp parallel for schedule(dynamic, 1)
    for (size_t i = 0; i < map->count; i++)
        map->item(i, map->arg);
    return 0;
}

static int progress_map(const struct map *map) {
    size_t done = 0;
#pragma omp parallel for schedule(monotonic : dynamic, 1)
    for (size_t i = 0; i < map->count; i++) {
        map->item(i, map->arg);
#pragma omp critical
        map->progress(++done, map->count, map->arg);
    }
    return 0;
}

/* With LLVM's runtime, the loops that follow a canceled one skip items or hang. */
#ifdef KMP_VERSION_MAJOR
enum { CAN_CANCEL = false };
#else
enum { CAN_CANCEL = true };
#endif

static int failing_map(const struct map *map) {
    int failure = 0;
#pragma omp parallel
#pragma omp for schedule(monotonic : dynamic, 1)
    for (size_t i = 0; i < map->count; i++) {
        int code = map->item(i, map->arg);
        if (code != 0) {
#pragma omp atomic write
            failure = code;
#pragma omp cancel for
        }
#pragma omp cancellation point for
    }
    return failure;
}

const struct variant variants[] = {
    {.name = "tasks",
     .environment = settings,
     .start = start,
     .enter = enter,
     .run = run,
     .fan = fan,
     .fib = fib,
     .fib_group = fib,
     .queens = queens,
     .tree = tree,
     .sort = sort},
    {.name = "static",
     .environment = settings,
     .start = start,
     .loop = static_loop,
     .nested_loop = static_loop,
     .grain_loop = static_grain_loop,
     .reduce = reduce},
    {.name = "dynamic",
     .environment = settings,
     .start = start,
     .loop = dynamic_loop,
     .grain_loop = dynamic_loop,
     .map = run_map,
     .unordered_map = unordered_map,
     .nested_map = run_map,
     .progress_map = progress_map},
    {.name = "cancel",
     .environment = cancel_settings,
     .start = start,
     .failing_map = CAN_CANCEL ? failing_map : NULL},
    {0},
};
