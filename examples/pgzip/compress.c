/* The calling thread reads blocks into a ring and writes them out in the same order. In between,
 * the pool compresses them in any order:
 *
 *              written                            submitted
 *                 v                                   v
 *     | free | running | done | running | queued | free | free |
 *
 * Each slot has a group of its own, so the caller can wait for the oldest block alone while the
 * workers go on with the rest. The ring bounds memory: when it is full, reading stops. There is
 * no lock here, since a block belongs to its task from the submit until the wait returns, and to
 * the caller otherwise. */
#include "compress.h"

#include "block.h"
#include "gzip.h"

#include <stdlib.h>

/* Enough that one slow block does not leave the other workers with nothing to do. */
enum { SLOTS_PER_WORKER = 4 };

struct slot {
    struct block *block;
    weft_group *group;
};

struct pipeline {
    weft_pool *pool;
    int level;
    struct input *input;
    struct output *output;
    struct progress *progress;

    struct slot *ring;
    size_t ring_size;
    uint64_t submitted, written; /* counts of blocks */
    bool input_ended;

    /* Of the input behind the written blocks. */
    unsigned long crc;
    uint64_t size;
};

static struct slot *slot_of(const struct pipeline *pipeline, uint64_t block_number) {
    return &pipeline->ring[block_number % pipeline->ring_size];
}

/* Slots are set up at first use, so a small input needs only one. */
static int prepare_slot(const struct pipeline *pipeline, struct slot *slot) {
    if (slot->block != NULL)
        return 0;
    int code = block_create(&slot->block, pipeline->level);
    return code != 0 ? code : weft_group_create(&slot->group, pipeline->pool, NULL);
}

/* Small blocks share out a small input evenly; large ones spend less on priming. The size follows
 * from the position alone, so the output is the same for any number of threads. */
static size_t block_size(uint64_t block_number) {
    return block_number < 64 ? MAX_BLOCK_SIZE / 2 : MAX_BLOCK_SIZE;
}

static int submit_next_block(struct pipeline *pipeline) {
    struct slot *slot = slot_of(pipeline, pipeline->submitted);
    int code = prepare_slot(pipeline, slot);
    if (code != 0)
        return code;

    struct block *block = slot->block;
    size_t wanted = block_size(pipeline->submitted);
    code = input_read(pipeline->input, block->data, wanted, &block->size);
    if (code != 0)
        return code;
    if (pipeline->submitted > 0)
        block_follow(block, slot_of(pipeline, pipeline->submitted - 1)->block);

    block->is_last = block->size < wanted; /* so the last may be empty */
    pipeline->input_ended = block->is_last;
    pipeline->submitted++;
    return weft_group_submit(slot->group, block_compress, block);
}

static int write_oldest_block(struct pipeline *pipeline) {
    const struct slot *slot = slot_of(pipeline, pipeline->written);
    int code = weft_group_wait(slot->group); /* if the task failed, its error is now ours */
    if (code != 0)
        return code;

    const struct block *block = slot->block;
    pipeline->crc = crc32_combine(pipeline->crc, block->crc, (z_off_t)block->size);
    pipeline->size += block->size;
    pipeline->written++;
    progress_advance(pipeline->progress, block->size, block->packed_size);
    return output_write(pipeline->output, block->packed, block->packed_size);
}

static int run(struct pipeline *pipeline) {
    int code = gzip_write_header(pipeline->output);
    while (code == 0) {
        uint64_t in_flight = pipeline->submitted - pipeline->written;
        if (!pipeline->input_ended && in_flight < pipeline->ring_size)
            code = submit_next_block(pipeline);
        else if (in_flight > 0)
            code = write_oldest_block(pipeline);
        else
            return gzip_write_trailer(pipeline->output, pipeline->crc, pipeline->size);
    }
    return code;
}

/* After a failure tasks may be left. Cancel drops the queued ones, and destroy awaits the running
 * ones, so that their blocks can be freed. */
static void destroy_ring(struct slot *ring, size_t size) {
    for (size_t i = 0; i < size && ring[i].group != NULL; i++)
        weft_group_cancel(ring[i].group);
    for (size_t i = 0; i < size; i++) {
        weft_group_destroy(ring[i].group);
        block_destroy(ring[i].block);
    }
    free(ring);
}

int compress_stream(weft_pool *pool, int level, struct input *input, struct output *output,
                    struct progress *progress) {
    weft_pool_stats stats;
    int code = weft_pool_get_stats(pool, &stats);
    if (code != 0)
        return code;

    struct pipeline pipeline = {
        .pool = pool,
        .level = level,
        .input = input,
        .output = output,
        .progress = progress,
        .ring_size = (size_t)stats.max_workers * SLOTS_PER_WORKER,
    };
    pipeline.ring = calloc(pipeline.ring_size, sizeof *pipeline.ring);
    if (pipeline.ring == NULL)
        return weft_fail(WEFT_ENOMEM, "out of memory");

    /* Keep the cause, or the WEFT_ECANCELED of the dropped tasks would take its place. */
    const weft_error *failure = run(&pipeline) != 0 ? weft_error_keep(weft_last_error()) : NULL;
    destroy_ring(pipeline.ring, pipeline.ring_size);
    return weft_rethrow(failure);
}
