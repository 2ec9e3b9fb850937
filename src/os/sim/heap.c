/* The simulated heap. On most seeds a freed block is never used again, so that every late use is
 * found. On the others it is handed out at once, which brings out ABA faults. */
#include "shadow.h"

#include <string.h>

#define MALLOC_ALIGNMENT ((size_t)16)
#define RED_ZONE ((size_t)16)
#define FRESH_JUNK 0xa5
#define FREED_JUNK 0xdd

typedef struct block {
    char *memory;
    size_t size;
    bool lines, freed;
    sim_clue birth, death;
    sim_vector released; /* a free happens before the allocation that reuses the block */
    struct block *next_free;
} block;

static block *blocks; /* by address */
static size_t block_count, used;
static uint8_t *live_bytes; /* how many each granule has */
static block *free_blocks;
static bool reusing, has_allocated;
static weft_allocator custom;

void sim_heap_start_up(void) {
    blocks = sim_map(0, SIM_HEAP_SIZE / RED_ZONE * sizeof *blocks);
    live_bytes = sim_map(0, SIM_HEAP_SIZE / SIM_GRANULE);
}

void sim_heap_clear(void) {
    memset(live_bytes, 0, used / SIM_GRANULE + 1);
}

void sim_heap_begin(void) {
    reusing = sim_below(4) == 0;
}

/* The last block that begins at or before `address`. */
static block *find_block(uintptr_t address) {
    size_t low = 0;
    for (size_t high = block_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if ((uintptr_t)blocks[middle].memory <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &blocks[low - 1] : NULL;
}

static void add_clues(const char *what, sim_site site, const block *about) {
    sim_add_clue(what, sim.self->id, site);
    if (about && about->freed)
        sim_add_clue(about->death.what, about->death.thread, about->death.site);
    if (about)
        sim_add_clue(about->birth.what, about->birth.thread, about->birth.site);
}

void sim_heap_check(uintptr_t address, size_t size, sim_site site) {
    if (address % SIM_GRANULE + size <= live_bytes[(address - (uintptr_t)sim_arena) / SIM_GRANULE])
        return;
    const block *near = find_block(address);
    add_clues("used", site, near);
    if (!near)
        sim_fail(SIM_OUT_OF_BOUNDS, "an access before the first block");
    sim_fail(near->freed ? SIM_DEAD_MEMORY : SIM_OUT_OF_BOUNDS, "byte %zu of a %sblock of %zu",
             (size_t)(address - (uintptr_t)near->memory), near->freed ? "freed " : "", near->size);
}

void sim_heap_describe(FILE *out, uintptr_t address) {
    const block *near = find_block(address);
    if (near)
        fprintf(out, "block%td+%zu", near - blocks, (size_t)(address - (uintptr_t)near->memory));
}

static block *reuse_block(size_t size, bool lines) {
    for (block **link = &free_blocks; *link; link = &(*link)->next_free) {
        block *found = *link;
        if (found->size == size && found->lines == lines) {
            *link = found->next_free;
            sim_acquire(&found->released);
            return found;
        }
    }
    return NULL;
}

static block *new_block(size_t size, bool lines) {
    size_t alignment = lines ? WEFT_CACHE_LINE : MALLOC_ALIGNMENT;
    size_t start = (used + RED_ZONE + alignment - 1) / alignment * alignment;
    if (size >= SIM_HEAP_SIZE || start + size >= SIM_HEAP_SIZE)
        return NULL;
    used = start + size;
    blocks[block_count] = (block){.memory = sim_arena + start, .size = size, .lines = lines};
    return &blocks[block_count++];
}

static uint8_t *live_bytes_of(const block *of) {
    return live_bytes + (size_t)(of->memory - sim_arena) / SIM_GRANULE;
}

static void *allocate(size_t size, bool lines, sim_site site) {
    block *fresh = reuse_block(size, lines);
    if (!fresh)
        fresh = new_block(size, lines);
    if (!fresh)
        return NULL;
    fresh->freed = false;
    fresh->birth = (sim_clue){"allocated", sim.self->id, site};
    memset(live_bytes_of(fresh), SIM_GRANULE, size / SIM_GRANULE);
    live_bytes_of(fresh)[size / SIM_GRANULE] = size % SIM_GRANULE;
    sim.counts.allocations++;
    sim.counts.bytes += size;
    sim_record("allocate", fresh->memory, site);
    /* Zeroing is a write, which other threads must be ordered after. */
    if (lines)
        sim_touch_range(fresh->memory, size, SIM_WRITE, site);
    return memset(fresh->memory, lines ? 0 : FRESH_JUNK, size);
}

static block *block_to_free(void *memory, size_t size, bool lines, sim_site site) {
    block *found = find_block((uintptr_t)memory);
    if (!found || found->memory != memory) {
        add_clues("freed", site, NULL);
        sim_fail(SIM_BAD_FREE, "the pointer is not that of a block");
    }
    if (!found->freed && found->size == size && found->lines == lines)
        return found;
    add_clues("freed", site, found);
    if (found->freed)
        sim_fail(SIM_BAD_FREE, "a block of %zu bytes was freed twice", found->size);
    if (found->size != size)
        sim_fail(SIM_BAD_FREE, "a block of %zu bytes was freed as one of %zu", found->size, size);
    sim_fail(SIM_BAD_FREE, "weft_os_free_lines goes with weft_os_alloc_lines, and only with that");
}

static void release(void *memory, size_t size, bool lines, sim_site site) {
    if (!memory)
        return;
    block *dead = block_to_free(memory, size, lines, site);
    sim_record("free", memory, site);
    sim_retire((uintptr_t)memory, (uintptr_t)memory + size, "free", site);
    dead->freed = true;
    dead->death = (sim_clue){"freed", sim.self->id, site};
    memset(live_bytes_of(dead), 0, size / SIM_GRANULE + 1);
    memset(memory, FREED_JUNK, size);
    sim.counts.allocations--;
    sim.counts.bytes -= size;
    if (reusing) {
        sim_release(&dead->released);
        dead->next_free = free_blocks;
        free_blocks = dead;
    }
}

void sim_check_heap_freed(void) {
    if (sim.counts.allocations == 0)
        return;
    for (const block *at = blocks; at < blocks + block_count; at++)
        if (!at->freed)
            sim_add_clue(at->birth.what, at->birth.thread, at->birth.site);
    sim_fail(SIM_MEMORY_LEAK, "%zu bytes in %zu blocks were never freed", sim.counts.bytes,
             sim.counts.allocations);
}

void *sim_alloc(size_t size) {
    void *memory = allocate(size, false, SIM_CALLER);
    if (!memory)
        sim_fail(SIM_MISUSE, "the simulated heap is full");
    return memory;
}

void sim_free(void *memory, size_t size) {
    release(memory, size, false, SIM_CALLER);
}

/* ---- The library's side ---- */

static bool refuses(sim_site site) {
    has_allocated = true;
    return sim_call_fails(SIM_ALLOCATION, site);
}

void *weft_os_alloc(size_t size) {
    if (refuses(SIM_CALLER))
        return NULL;
    return custom.allocate ? custom.allocate(size, custom.arg) : allocate(size, false, SIM_CALLER);
}

void weft_os_free(void *memory, size_t size) {
    if (memory && custom.release)
        custom.release(memory, size, custom.arg);
    else
        release(memory, size, false, SIM_CALLER);
}

/* These two pass a custom allocator by: padding its blocks would hide their bounds. */
void *weft_os_alloc_lines(size_t size) {
    return refuses(SIM_CALLER) ? NULL : allocate(size, true, SIM_CALLER);
}

void weft_os_free_lines(void *memory, size_t size) {
    release(memory, size, true, SIM_CALLER);
}

void *weft_os_grow_buffer(void *buffer, size_t size, size_t new_size) {
    void *grown = weft_os_alloc(new_size);
    if (grown && buffer) {
        memcpy(grown, buffer, size);
        weft_os_free(buffer, size);
    }
    return grown;
}

void weft_os_free_buffer(void *buffer, size_t size) {
    weft_os_free(buffer, size);
}

bool weft_os_set_allocator(const weft_allocator *allocator) {
    if (!has_allocated)
        custom = allocator ? *allocator : (weft_allocator){0};
    return !has_allocated;
}
