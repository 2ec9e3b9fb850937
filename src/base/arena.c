#include "base/arena.h"

#include "base/arguments.h"
#include "base/thread.h"

enum { CHUNK_SIZE = WEFT_TUNED(16384, 320), LARGEST_SHARED = WEFT_TUNED(1024, 128) };

/* Stands for the records that an open chunk may yet hand out, so making one needs no atomic. */
#define STILL_OPEN ((uint32_t)1 << 30)

struct weft_chunk {
    size_t size;
    weft_atomic_u32 references;
    _Alignas(max_align_t) char apart[WEFT_CACHE_LINE - sizeof(max_align_t)];
};

/* Comes before each record. */
struct header {
    _Alignas(max_align_t) struct weft_chunk *chunk;
    size_t size;
};

static unsigned users; /* under the registry's lock */

static struct weft_chunk *make_chunk(size_t size, uint32_t references) {
    struct weft_chunk *chunk = weft_os_alloc(size);
    if (chunk) {
        chunk->size = size;
        weft_atomic_init(&chunk->references, references);
    }
    return chunk;
}

static void release_chunk(struct weft_chunk *chunk, uint32_t references) {
    if (weft_fetch_sub(&chunk->references, references, ACQ_REL) != references)
        return;
    weft_os_unpoison(chunk, chunk->size);
    weft_os_free(chunk, chunk->size);
}

void weft_arena_close(struct weft_arena *arena) {
    if (arena->chunk)
        release_chunk(arena->chunk, STILL_OPEN - arena->records);
    *arena = (struct weft_arena){0};
}

static void *carve(struct weft_chunk *chunk, size_t offset, size_t size) {
    struct header *header = (struct header *)(void *)((char *)chunk + offset);
    *header = (struct header){chunk, size};
    return header + 1;
}

/* Chunks start small, since one live record pins its whole chunk. */
static bool open_chunk(struct weft_arena *arena, size_t record_size) {
    size_t size = WEFT_MIN(4 * WEFT_MAX(arena->size, record_size), CHUNK_SIZE);
    struct weft_chunk *chunk = make_chunk(size, STILL_OPEN);
    if (!chunk)
        return false;
    /* Takes its cache lines from their last reader in one stream, not a miss at a time. */
    memset(chunk + 1, 0, size - sizeof *chunk);
    const void *destination = arena->destination;
    weft_arena_close(arena);
    *arena = (struct weft_arena){chunk, destination, sizeof *chunk, (uint32_t)size, 0};
    return true;
}

void *weft_arena_alloc(size_t size, const void *destination) {
    struct weft_arena *arena = &weft_self()->arena;
    size = (size + 2 * sizeof(struct header) - 1) / sizeof(struct header) * sizeof(struct header);
    if (size > LARGEST_SHARED || destination != arena->destination) {
        arena->destination = destination;
        struct weft_chunk *own = make_chunk(sizeof *own + size, 1);
        return own ? carve(own, sizeof *own, size) : NULL;
    }
    if (WEFT_UNLIKELY(arena->used + size > arena->size) && !open_chunk(arena, size))
        return NULL;
    void *record = carve(arena->chunk, arena->used, size);
    arena->used += (uint32_t)size;
    arena->records++;
    weft_os_prefetch_to_write((char *)arena->chunk +
                              WEFT_MIN(arena->used + 4 * size, arena->size - 1));
    return record;
}

void weft_arena_free(void *record) {
    struct header header = ((struct header *)record)[-1];
    weft_os_poison(record, header.size - sizeof header);
    release_chunk(header.chunk, 1);
}

void weft_arenas_add_user(void) {
    weft_registry_lock();
    users++;
    weft_registry_unlock();
}

void weft_arenas_remove_user(void) {
    struct weft_link *link = weft_registry_lock();
    if (--users == 0)
        for (; link; link = link->next)
            weft_arena_close(&weft_thread_at(link)->arena);
    weft_registry_unlock();
}
