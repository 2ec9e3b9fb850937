/* A stream reads blocks, has several compressed at once, and writes them in the order that it read
 * them. There is no lock here: reads come one at a time, so do writes, and a block is in one stage
 * at a time.
 *
 * The stream is blocking, so a slow disk or pipe costs the compression none of its workers. */
#include "compress.h"

#include "block.h"
#include "gzip.h"

#include <stdlib.h>

enum {
    /* Enough that one slow block does not leave the other workers with nothing to do. */
    BLOCKS_PER_WORKER = 4,
    READER_AND_WRITER = 2
};

struct pipeline {
    weft_pool *pool;
    int level;

    /* The reader's. The ring is as long as the stream's window, so its next block is always free.
     */
    struct input *input;
    struct block **ring;
    size_t ring_size;
    uint64_t blocks_read;
    const struct block *previous;

    /* The writer's. */
    struct output *output;
    struct progress *progress;
    unsigned long crc;
    uint64_t size;
};

/* Small blocks share out a small input evenly; large ones spend less on priming. The size follows
 * from the position alone, so the output is the same for any number of threads. */
static size_t block_size(uint64_t block_number) {
    return block_number < 64 ? MAX_BLOCK_SIZE / 2 : MAX_BLOCK_SIZE;
}

static int read_block(void **item, void *arg) {
    struct pipeline *pipeline = arg;
    if (pipeline->previous != NULL && pipeline->previous->is_last)
        return WEFT_EEMPTY;

    /* Blocks are made at first use, so a small input needs only one. */
    struct block **slot = &pipeline->ring[pipeline->blocks_read % pipeline->ring_size];
    int code = *slot == NULL ? block_create(slot, pipeline->level) : 0;
    if (code != 0)
        return code;

    struct block *block = *slot;
    if (pipeline->previous != NULL)
        block_follow(block, pipeline->previous);
    size_t wanted = block_size(pipeline->blocks_read++);
    code = input_read(pipeline->input, block->data, wanted, &block->size);
    block->is_last = block->size < wanted; /* so the last may be empty */
    pipeline->previous = *item = block;
    return code;
}

/* Blocking work hands CPU work to the workers by waiting for it. */
static int compress_on_a_worker(void *block, void *arg) {
    const struct pipeline *pipeline = arg;
    return weft_map(pipeline->pool, 1, block_compress, block, NULL);
}

static int write_block(void *item, void *arg) {
    const struct block *block = item;
    struct pipeline *pipeline = arg;
    pipeline->crc = crc32_combine(pipeline->crc, block->crc, (z_off_t)block->size);
    pipeline->size += block->size;
    progress_advance(pipeline->progress, block->size, block->packed_size);
    return output_write(pipeline->output, block->packed, block->packed_size);
}

int compress_stream(weft_pool *pool, int level, struct input *input, struct output *output,
                    struct progress *progress) {
    weft_pool_stats stats;
    int code = weft_pool_get_stats(pool, &stats);
    if (code != 0)
        return code;

    const weft_stream_config config = {
        .blocking = true,
        .max_running = stats.max_workers + READER_AND_WRITER,
        .window = (size_t)stats.max_workers * BLOCKS_PER_WORKER,
    };
    struct pipeline pipeline = {
        .pool = pool,
        .level = level,
        .input = input,
        .ring = calloc(config.window, sizeof(struct block *)),
        .ring_size = config.window,
        .output = output,
        .progress = progress,
    };
    if (pipeline.ring == NULL)
        return weft_fail(WEFT_ENOMEM, "out of memory");

    code = gzip_write_header(output);
    if (code == 0)
        code = weft_stream(pool, read_block, compress_on_a_worker, write_block, &pipeline, &config);
    if (code == 0)
        code = gzip_write_trailer(output, pipeline.crc, pipeline.size);

    for (size_t i = 0; i < pipeline.ring_size; i++)
        block_destroy(pipeline.ring[i]);
    free(pipeline.ring);
    return code;
}
