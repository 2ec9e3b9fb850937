/* pthreadpool, which has only loops, and leaves the size of a tile to its caller. */
#include "harness/contender.h"

#include <pthreadpool.h>

enum { TILES = 256 };

static pthreadpool_t pool;

static void start(void) {
    pool = pthreadpool_create(THREADS);
    require(pool != NULL, "the pool is made");
}

static void run_tile(void *arg, size_t begin, size_t size) {
    const struct loop *loop = arg;
    loop->body(begin, begin + size, loop->arg);
}

static void tiled(const struct loop *loop, size_t tile) {
    pthreadpool_parallelize_1d_tile_1d(pool, run_tile, (void *)loop, loop->count, tile, 0);
}

static void split_loop(const struct loop *loop) {
    tiled(loop, (loop->count + THREADS - 1) / THREADS);
}

static void fine_loop(const struct loop *loop) {
    tiled(loop, loop->grain ? loop->grain : loop->count / TILES + 1);
}

const struct variant variants[] = {
    {.name = "split", .start = start, .loop = split_loop},
    {.name = "tiles", .start = start, .loop = fine_loop, .grain_loop = fine_loop},
    {0},
};
