/* Memory for small records that one thread makes and another soon frees. Each thread carves them
 * from a chunk of its own, which is freed with its last record. That spares malloc's lock, which
 * the two threads would fight over. */
#ifndef WEFT_BASE_ARENA_H
#define WEFT_BASE_ARENA_H

#include "os/os.h"

/* One thread's. Zero has no chunk. */
struct weft_arena {
    struct weft_chunk *chunk;
    const void *destination; /* of the last record */
    uint32_t used, size, records;
};

/* Aligned as malloc's is; NULL if out of memory. The thread is registered, and a pool exists.
 * Records for one `destination` are expected to be freed at about the same time. */
void *weft_arena_alloc(size_t size, const void *destination);
void weft_arena_free(void *record);

/* Gives up the chunk, as its thread ends. */
void weft_arena_close(struct weft_arena *arena);

/* Each pool is a user. When the last goes, every arena is closed, so no memory is left. */
void weft_arenas_add_user(void);
void weft_arenas_remove_user(void);

#endif
