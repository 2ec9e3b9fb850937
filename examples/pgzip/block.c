#include "block.h"

#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

/* A negative window size asks zlib for bare deflate data, with no header or checksum. */
enum { RAW_DEFLATE = -MAX_WBITS, MEMORY_LEVEL = 8 };

static int fail_zlib(int status) {
    const weft_error_config config = {.domain = "zlib"};
    return weft_fail_with(&config, status, "cannot compress: %s", zError(status));
}

int block_create(struct block **created, int level) {
    struct block *block = calloc(1, sizeof *block);
    if (block == NULL)
        return weft_fail(WEFT_ENOMEM, "out of memory; fewer threads need less");

    int status = deflateInit2(&block->zlib, level, Z_DEFLATED, RAW_DEFLATE, MEMORY_LEVEL,
                              Z_DEFAULT_STRATEGY);
    if (status != Z_OK) {
        free(block);
        return fail_zlib(status);
    }
    *created = block;
    return 0;
}

void block_destroy(struct block *block) {
    if (block != NULL)
        deflateEnd(&block->zlib);
    free(block);
}

void block_follow(struct block *block, const struct block *previous) {
    memcpy(block->history, previous->data + previous->size - HISTORY_SIZE, HISTORY_SIZE);
    block->has_history = true;
}

int block_compress(size_t index, void *arg) {
    (void)index;
    struct block *block = arg;
    z_stream *zlib = &block->zlib;

    int status = deflateReset(zlib);
    if (status == Z_OK && block->has_history)
        status = deflateSetDictionary(zlib, block->history, HISTORY_SIZE);
    if (status != Z_OK)
        return fail_zlib(status);

    zlib->next_in = block->data;
    zlib->avail_in = (uInt)block->size;
    zlib->next_out = block->packed;
    zlib->avail_out = PACKED_CAPACITY;
    /* A sync flush ends on a whole byte and leaves the stream open for the next block. */
    status = deflate(zlib, block->is_last ? Z_FINISH : Z_SYNC_FLUSH);
    if (status < 0)
        return fail_zlib(status);
    if (zlib->avail_out == 0)
        return fail_zlib(Z_BUF_ERROR);

    block->packed_size = PACKED_CAPACITY - zlib->avail_out;
    block->crc = crc32(0, block->data, (uInt)block->size);
    return 0;
}
