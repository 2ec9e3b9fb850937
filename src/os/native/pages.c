#define _GNU_SOURCE

#include "os/native/pages.h"

#include "os/atomic.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Where the system can, it fills in all pages at once, which is cheaper than a fault on each. */
#ifndef MAP_POPULATE
#define MAP_POPULATE 0
#endif

/* Null unless the program has AddressSanitizer or LeakSanitizer, which see only malloc's blocks.
 * They would miss overflows of a mapping, and call whatever it points to a leak. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
WEFT_API __attribute__((weak)) void __lsan_do_leak_check(void);

void *weft_os_pages_alloc(size_t size) {
    if (__lsan_do_leak_check)
        return malloc(size);
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_POPULATE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void weft_os_pages_free(void *memory, size_t size) {
    if (__lsan_do_leak_check)
        free(memory);
    else
        munmap(memory, size);
}

#if defined(MREMAP_MAYMOVE) && defined(MADV_HUGEPAGE)

/* Faults on small pages would cost a large buffer several times what filling it does. */
#define HUGE_PAGE ((size_t)2 << 20)
#define LEAST_MAPPED (HUGE_PAGE / 4)

static size_t mapped_size(size_t size) {
    bool is_mapped = size >= LEAST_MAPPED && !__lsan_do_leak_check && !__tsan_acquire;
    return is_mapped ? (size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE : 0;
}

void *weft_os_pages_grow(void *buffer, size_t size, size_t new_size) {
    size_t mapped = mapped_size(size), wanted = mapped_size(new_size);
    if (wanted == 0)
        return mapped == 0 ? realloc(buffer, new_size) : NULL; /* the size has wrapped */
    void *grown = mapped
                      ? mremap(buffer, mapped, wanted, MREMAP_MAYMOVE)
                      : mmap(NULL, wanted, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (grown == MAP_FAILED)
        return NULL;
    if (mapped)
        return grown;
    madvise(grown, wanted, MADV_HUGEPAGE); /* only advice, which the mapping keeps as it grows */
    if (buffer)
        memcpy(grown, buffer, size);
    free(buffer);
    return grown;
}

void weft_os_pages_free_grown(void *buffer, size_t size) {
    if (mapped_size(size))
        munmap(buffer, mapped_size(size));
    else
        free(buffer);
}

#else

void *weft_os_pages_grow(void *buffer, size_t size, size_t new_size) {
    (void)size;
    return realloc(buffer, new_size);
}

void weft_os_pages_free_grown(void *buffer, size_t size) {
    (void)size;
    free(buffer);
}

#endif
