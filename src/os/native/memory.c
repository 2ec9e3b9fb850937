#include "os/native/pages.h"
#include "os/os.h"

#include <stdlib.h>
#include <string.h>

/* Written only before the first allocation. All null stands for the system's. */
static weft_allocator custom;
static WEFT_ATOMIC(uint32_t) has_allocated;

/* Smaller blocks are malloc's. It is zero until the system's allocator is first used, so one
 * comparison decides the common case. Reading a stale zero only costs the slow path. */
static WEFT_ATOMIC(size_t) malloc_limit;

bool weft_os_set_allocator(const weft_allocator *allocator) {
    if (weft_load(&has_allocated, RELAXED))
        return false;
    custom = allocator ? *allocator : (weft_allocator){0};
    return true;
}

static void settle_allocator(void) {
    if (!weft_load(&has_allocated, RELAXED)) {
        weft_store(&has_allocated, 1, RELAXED);
        weft_store(&malloc_limit, custom.allocate ? 0 : WEFT_OS_LARGE_BLOCK, RELAXED);
    }
}

static WEFT_NOINLINE void *alloc_slowly(size_t size) {
    settle_allocator();
    if (custom.allocate)
        return custom.allocate(size, custom.arg);
    return size < WEFT_OS_LARGE_BLOCK ? malloc(size) : weft_os_pages_alloc(size);
}

void *weft_os_alloc(size_t size) {
    return WEFT_LIKELY(size < weft_load(&malloc_limit, RELAXED)) ? malloc(size)
                                                                 : alloc_slowly(size);
}

void weft_os_free(void *memory, size_t size) {
    if (!memory)
        return;
    if (WEFT_UNLIKELY(custom.release))
        custom.release(memory, size, custom.arg);
    else if (WEFT_LIKELY(size < WEFT_OS_LARGE_BLOCK))
        free(memory);
    else
        weft_os_pages_free(memory, size);
}

void *weft_os_grow_buffer(void *buffer, size_t size, size_t new_size) {
    settle_allocator();
    if (!custom.allocate)
        return weft_os_pages_grow(buffer, size, new_size);
    void *grown = custom.allocate(new_size, custom.arg);
    if (grown && buffer) {
        memcpy(grown, buffer, size);
        custom.release(buffer, size, custom.arg);
    }
    return grown;
}

void weft_os_free_buffer(void *buffer, size_t size) {
    if (custom.release)
        weft_os_free(buffer, size);
    else
        weft_os_pages_free_grown(buffer, size);
}

/* Whole lines, so that the last is shared with no other block, and one more to align them. */
static size_t padded(size_t size) {
    return (size + WEFT_CACHE_LINE - 1) / WEFT_CACHE_LINE * WEFT_CACHE_LINE + WEFT_CACHE_LINE;
}

/* The byte before the lines holds their distance from the start of the block. */
void *weft_os_alloc_lines(size_t size) {
    if (padded(size) < size)
        return NULL;
    unsigned char *block = weft_os_alloc(padded(size));
    if (!block)
        return NULL;
    size_t offset = WEFT_CACHE_LINE - (uintptr_t)block % WEFT_CACHE_LINE;
    block[offset - 1] = (unsigned char)offset;
    return memset(block + offset, 0, size);
}

void weft_os_free_lines(void *memory, size_t size) {
    unsigned char *lines = memory;
    if (lines)
        weft_os_free(lines - lines[-1], padded(size));
}
