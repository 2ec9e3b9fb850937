/* The counters are relaxed, so that allocating does not order threads and hide their races. */
#include "support/support.h"

#include <stdlib.h>

typedef union {
    size_t size;
    max_align_t alignment;
} block_header;

static atomic_size_t blocks, bytes, peak, made, refused;
static atomic_size_t limit = SIZE_MAX; /* the value of `made` from which allocations fail */

static size_t read_count(atomic_size_t *count) {
    return atomic_load_explicit(count, memory_order_relaxed);
}

static size_t add_count(atomic_size_t *count, size_t amount) {
    return atomic_fetch_add_explicit(count, amount, memory_order_relaxed) + amount;
}

static void *allocate(size_t size, void *arg) {
    REQUIRE(arg == &blocks);
    if (read_count(&made) >= read_count(&limit) || size > (size_t)1 << 36) {
        add_count(&refused, 1);
        return NULL;
    }
    block_header *header = malloc(sizeof *header + size);
    REQUIRE(header != NULL);
    header->size = size;
    add_count(&made, 1);
    add_count(&blocks, 1);
    size_t now = add_count(&bytes, size);
    size_t highest = read_count(&peak);
    while (highest < now && !atomic_compare_exchange_weak_explicit(
                                &peak, &highest, now, memory_order_relaxed, memory_order_relaxed)) {
    }
    return header + 1;
}

static void release(void *memory, size_t size, void *arg) {
    REQUIRE(arg == &blocks && memory != NULL);
    block_header *header = (block_header *)memory - 1;
    REQUIRE_EQ(size, header->size);
    free(header);
    add_count(&bytes, -size);
    add_count(&blocks, (size_t)-1);
}

void use_test_allocator(void) {
    REQUIRE_OK(weft_set_allocator(&(weft_allocator){allocate, release, &blocks}));
}

size_t live_blocks(void) {
    return read_count(&blocks);
}

size_t live_bytes(void) {
    return read_count(&bytes);
}

size_t peak_bytes(void) {
    return read_count(&peak);
}

size_t allocations_made(void) {
    return read_count(&made);
}

size_t allocations_refused(void) {
    return read_count(&refused);
}

void fail_allocations_after(size_t successes) {
    atomic_store_explicit(&limit, read_count(&made) + successes, memory_order_relaxed);
}

void allow_allocations(void) {
    atomic_store_explicit(&limit, SIZE_MAX, memory_order_relaxed);
}
