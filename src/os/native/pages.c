#define _DEFAULT_SOURCE

#include "os/native/pages.h"

#include <weft/detail/api.h>

#include <stdlib.h>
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
