/* Rayon's table. The operations are in lib.rs. */
#include "harness/contender.h"

void rayon_start(size_t threads);
void rayon_stop(void);
void rayon_enter(struct task task);
void rayon_submit(struct task task, size_t count);
void rayon_submit_copy(struct task task, size_t count, size_t bytes);
void rayon_burst(struct task task, size_t count);
void rayon_scope(struct task task, size_t count);
void rayon_run(struct task task, size_t count);
uint64_t rayon_fib(unsigned n);
uint64_t rayon_fib_scope(unsigned n);
uint64_t rayon_queens(struct board board);
uint64_t rayon_tree(const struct tree *root);
void rayon_sort(struct span span);
void rayon_loop(const struct loop *loop, size_t tile, bool eager);
double rayon_reduce(const double *values, size_t count, size_t tile);

enum { TILES = 256 };

static void start(void) {
    rayon_start(THREADS);
}

static size_t share(size_t count) {
    return (count + THREADS - 1) / THREADS;
}

static void split_loop(const struct loop *loop) {
    rayon_loop(loop, share(loop->count), false);
}

static void fine_loop(const struct loop *loop) {
    rayon_loop(loop, loop->grain ? loop->grain : loop->count / TILES + 1, false);
}

static void eager_loop(const struct loop *loop) {
    rayon_loop(loop, loop->count / TILES + 1, true);
}

static double reduce(const double *values, size_t count) {
    return rayon_reduce(values, count, share(count));
}

const struct variant variants[] = {
    {.name = "default",
     .start = start,
     .stop = rayon_stop,
     .enter = rayon_enter,
     .submit = rayon_submit,
     .submit_copy = rayon_submit_copy,
     .burst = rayon_burst,
     .group = rayon_scope,
     .new_group = rayon_scope,
     .run = rayon_run,
     .fan = rayon_scope,
     .fib = rayon_fib,
     .fib_group = rayon_fib_scope,
     .queens = rayon_queens,
     .tree = rayon_tree,
     .sort = rayon_sort,
     .loop = fine_loop,
     .grain_loop = fine_loop},
    {.name = "split",
     .start = start,
     .enter = rayon_enter,
     .loop = split_loop,
     .nested_loop = split_loop,
     .reduce = reduce},
    {.name = "eager", .start = start, .enter = rayon_enter, .loop = eager_loop},
    {0},
};
