/* One piece of the input and its compressed form. Blocks are compressed independently, yet their
 * outputs, laid end to end, are a single deflate stream. */
#ifndef PGZIP_BLOCK_H
#define PGZIP_BLOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <zlib.h>

enum {
    MAX_BLOCK_SIZE = 256 * 1024,
    /* How far back deflate looks for a match. */
    HISTORY_SIZE = 32 * 1024,
    /* At its worst deflate grows data by a seventh. */
    PACKED_CAPACITY = MAX_BLOCK_SIZE + MAX_BLOCK_SIZE / 4
};

struct block {
    z_stream zlib; /* kept from use to use, as it owns 256 KiB of tables */

    /* Set before block_compress. */
    bool has_history, is_last;
    size_t size;
    unsigned char history[HISTORY_SIZE];
    unsigned char data[MAX_BLOCK_SIZE];

    /* Set by it. */
    unsigned long crc;
    size_t packed_size;
    unsigned char packed[PACKED_CAPACITY];
};

int block_create(struct block **created, int level);
void block_destroy(struct block *block);

/* Lets `block` match against the end of `previous`, so that the cut between them costs only a few
 * bytes. It takes a copy: `previous` may be refilled while `block` is still being compressed. */
void block_follow(struct block *block, const struct block *previous);

/* The item of a map of one: `arg` is a block. */
int block_compress(size_t index, void *arg);

#endif
