/* Workloads that divide and conquer. */
#include "measure.h"
#include "rows.h"

#include <stdlib.h>

enum { QUEENS_SOLUTIONS = 14200 };

struct problem {
    const struct trial *trial;
    uint64_t answer;
    const struct tree *root;
    struct span span;
};

static uint64_t fibonacci(size_t n) {
    uint64_t current = 0;
    for (uint64_t next = 1; n > 0; n--) {
        next += current;
        current = next - current;
    }
    return current;
}

static void solve_fib(void *state) {
    const struct problem *problem = state;
    const struct trial *trial = problem->trial;
    require(trial->op.fib((unsigned)trial->row->size) == problem->answer, "fib is right");
}

void time_fib(const struct trial *trial) {
    size_t n = trial->row->size;
    struct problem problem = {.trial = trial, .answer = fibonacci(n)};
    measure(solve_fib, &problem, (double)(fibonacci(n + 1) - 1), "ns/fork");
}

static void solve_queens(void *state) {
    const struct trial *trial = state;
    require(trial->variant->queens((struct board){0}) == QUEENS_SOLUTIONS, "queens is right");
}

void time_queens(const struct trial *trial) {
    measure(solve_queens, (void *)trial, 1, "ns");
}

/* Fills 2 * leaves - 1 nodes. A sixteenth of the leaves go to one side, chosen at random. */
static void grow(struct tree *node, size_t leaves, uint64_t seed) {
    if (leaves == 1) {
        node->value = 1;
        return;
    }
    seed = churn(seed, 2);
    size_t few = 1 + (leaves - 1) / 16;
    size_t left = seed >> 63 ? few : leaves - few;
    node->left = node + 1;
    node->right = node + 2 * left;
    grow(node + 1, left, seed + 1);
    grow(node + 2 * left, leaves - left, seed + 2);
}

static void solve_tree(void *state) {
    const struct problem *problem = state;
    require(problem->trial->variant->tree(problem->root) == problem->answer, "the sum is right");
}

void time_tree(const struct trial *trial) {
    size_t leaves = trial->row->size;
    struct tree *nodes = allocate(2 * leaves - 1, sizeof *nodes);
    grow(nodes, leaves, 1);
    struct problem problem = {.trial = trial, .answer = leaves, .root = nodes};
    measure(solve_tree, &problem, (double)(leaves - 1), "ns/fork");
    free(nodes);
}

/* New keys each time, or the branch predictor learns a small input. Making and checking them is
 * timed too, and is a few percent of the sort. */
static void solve_sort(void *state) {
    static uint64_t serial_number;
    const struct problem *problem = state;
    struct span span = problem->span;
    uint64_t sum = 0;
    for (size_t i = 0; i < span.count; i++) {
        span.keys[i] = (uint32_t)(churn(++serial_number, 2) >> 32);
        sum += span.keys[i];
    }
    problem->trial->variant->sort(span);
    for (size_t i = 0; i < span.count; i++) {
        require(i == 0 || span.keys[i - 1] <= span.keys[i], "the keys are in order");
        sum -= span.keys[i];
    }
    require(sum == 0, "the keys are the same");
}

void time_sort(const struct trial *trial) {
    size_t count = trial->row->size;
    uint32_t *memory = allocate(2 * count, sizeof *memory);
    struct problem problem = {.trial = trial, .span = {memory, memory + count, count}};
    measure(solve_sort, &problem, (double)count, "ns/key");
    free(memory);
}
