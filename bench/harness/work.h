/* The work that every contender does. What is not inline here is compiled once, so that all of
 * them run the same machine code. */
#ifndef BENCH_WORK_H
#define BENCH_WORK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    THREADS = 2,
    QUEENS = 12,
    SORT_LEAF = 64, /* runs this short are sorted serially */
    SMALL_COPY = 16,
    LARGE_COPY = 128,
    MAX_BATCH = 1024,
    MAX_FAN = 10000,
    MAX_HANDLES = 100000, /* futures, tokens or timers held at once */
    MAX_QUEUED = 2000000,
    LEVELS = 3,
    WINDOW = 4 * THREADS, /* items that are in a pipeline at once */
    ITEM_FAILURE = 7,
    DISTANT_SECONDS = 3600, /* for deadlines that never come */
};

struct task {
    int (*fn)(void *arg);
    void *arg;
};

struct loop {
    size_t count;
    int (*body)(size_t begin, size_t end, void *arg);
    void *arg;
    size_t grain; /* for grain_loop only */
};

/* Calls come one at a time, with `done` = 1, 2, 3 and so on. */
typedef void (*progress_fn)(size_t done, size_t total, void *arg);

/* Items start in index order, and are handed out singly. */
struct map {
    size_t count;
    int (*item)(size_t index, void *arg);
    void *arg;
    progress_fn progress; /* for progress_map only */
};

/* The source and the sink are serial and in order; the work between them is parallel. */
struct pipeline {
    void *(*source)(void *arg); /* NULL at the end */
    int (*work)(void *item, void *arg);
    int (*sink)(void *item, void *arg);
    void *arg;
};

/* Tasks for lanes. For each turn, and each lane in that turn, `fn` is submitted with a ticket. */
struct feed {
    int (*fn)(void *ticket);
    uint64_t first_turn, turns;
};

enum { LANE_BITS = 20 };

static inline void *ticket_for(size_t lane, uint64_t turn) {
    return (void *)(uintptr_t)(turn << LANE_BITS | lane);
}

static inline size_t ticket_lane(const void *ticket) {
    return (uintptr_t)ticket & ((1U << LANE_BITS) - 1);
}

static inline uint64_t ticket_turn(const void *ticket) {
    return (uintptr_t)ticket >> LANE_BITS;
}

/* The squares of the next row that the queens so far attack. */
struct board {
    uint32_t columns, left, right;
};

static inline bool board_full(struct board board) {
    return board.columns == (1U << QUEENS) - 1;
}

static inline uint32_t board_moves(struct board board) {
    return ~(board.columns | board.left | board.right) & ((1U << QUEENS) - 1);
}

/* Plays the lowest of `moves`. */
static inline struct board board_play(struct board board, uint32_t moves) {
    uint32_t bit = moves & -moves;
    struct board next = {board.columns | bit, (board.left | bit) << 1, (board.right | bit) >> 1};
    return next;
}

/* A node has two children or none. Only leaves have a value. */
struct tree {
    const struct tree *left, *right;
    uint64_t value;
};

/* Part of a merge sort: the keys, and as much scratch space. */
struct span {
    uint32_t *keys, *scratch;
    size_t count;
};

static inline struct span span_front(struct span span) {
    span.count /= 2;
    return span;
}

static inline struct span span_back(struct span span) {
    size_t half = span.count / 2;
    struct span back = {span.keys + half, span.scratch + half, span.count - half};
    return back;
}

void sort_leaf(struct span span);

/* Merges the sorted front and back. */
void sort_merge(struct span span);

double sum_range(const double *values, size_t begin, size_t end);

/* A chain of `rounds` dependent multiplications, each a little over a nanosecond. */
uint64_t churn(uint64_t seed, uint64_t rounds);

/* What a future's task does: returns `value` + 1, and counts as a task that ran. */
uint64_t successor(uint64_t value);

/* Ends the process with a failing status. */
__attribute__((noreturn, cold)) void fail(const char *what);

static inline void require(bool holds, const char *what) {
    if (!holds)
        fail(what);
}

#ifdef __cplusplus
}
#endif

#endif
