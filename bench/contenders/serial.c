/* The same work on one thread, with no library. */
#include "harness/contender.h"
#include "harness/measure.h"

#include <stdlib.h>

/* A real call at every level: the empty statement hides the results from the compiler, which
 * would otherwise share subproblems and turn one call into a loop. */
__attribute__((noinline)) static uint64_t fib(unsigned n) {
    if (n < 2)
        return n;
    uint64_t first = fib(n - 1);
    uint64_t second = fib(n - 2);
    __asm__ volatile("" : "+r"(first), "+r"(second));
    return first + second;
}

static uint64_t queens(struct board board) {
    if (board_full(board))
        return 1;
    uint64_t solutions = 0;
    for (uint32_t moves = board_moves(board); moves; moves &= moves - 1)
        solutions += queens(board_play(board, moves));
    return solutions;
}

static uint64_t tree(const struct tree *node) {
    if (!node->left)
        return node->value;
    uint64_t left = tree(node->left);
    return left + tree(node->right);
}

static void sort(struct span span) {
    if (span.count <= SORT_LEAF) {
        sort_leaf(span);
        return;
    }
    sort(span_front(span));
    sort(span_back(span));
    sort_merge(span);
}

static void call(struct task task, size_t count) {
    for (size_t i = 0; i < count; i++)
        task.fn(task.arg);
}

static void whole(const struct loop *loop) {
    loop->body(0, loop->count, loop->arg);
}

static double reduce(const double *values, size_t count) {
    return sum_range(values, 0, count);
}

static int run_map(const struct map *map) {
    for (size_t i = 0; i < map->count; i++) {
        int code = map->item(i, map->arg);
        if (code != 0)
            return code;
        if (map->progress)
            map->progress(i + 1, map->count, map->arg);
    }
    return 0;
}

static void run_pipeline(const struct pipeline *pipeline) {
    for (void *item; (item = pipeline->source(pipeline->arg)) != NULL;) {
        pipeline->work(item, pipeline->arg);
        pipeline->sink(item, pipeline->arg);
    }
}

/* A graph is built by sorting it, depth first, and run by a loop. */
static uint32_t *order;

static void sort_graph(const struct graph *graph) {
    order = allocate(graph->count, sizeof *order);
    uint32_t *path = allocate(graph->count, sizeof *path);
    uint32_t *visits = allocate(graph->count, sizeof *visits); /* one for each edge, and a last */
    uint32_t sorted = 0;
    for (uint32_t start = 0; start < graph->count; start++) {
        path[0] = start;
        for (size_t depth = visits[start] == 0; depth > 0;) {
            uint32_t node = path[depth - 1];
            uint32_t edge = graph->first[node] + visits[node]++;
            if (edge == graph->first[node + 1])
                order[sorted++] = path[--depth];
            else if (visits[graph->dependencies[edge]] == 0)
                path[depth++] = graph->dependencies[edge];
        }
    }
    free(path);
    free(visits);
}

static void run_graph(const struct graph *graph) {
    for (uint32_t i = 0; i < graph->count; i++)
        visit_node(node_arg(order[i]));
}

static void free_order(void) {
    free(order);
}

static const struct graph_ops sorted_graph = {sort_graph, run_graph, free_order};

const struct variant variants[] = {
    {.name = "default",
     .run = call,
     .fan = call,
     .fib = fib,
     .fib_group = fib,
     .queens = queens,
     .tree = tree,
     .sort = sort,
     .loop = whole,
     .nested_loop = whole,
     .grain_loop = whole,
     .reduce = reduce,
     .map = run_map,
     .nested_map = run_map,
     .progress_map = run_map,
     .failing_map = run_map,
     .pipeline = run_pipeline,
     .graph = &sorted_graph},
    {0},
};
