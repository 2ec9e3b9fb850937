/* Where Weft's memory comes from. */
#ifndef WEFT_ALLOCATOR_H
#define WEFT_ALLOCATOR_H

#include <weft/detail/api.h>

WEFT_BEGIN_DECLS

/* Any thread calls these, possibly under Weft's locks, so they must not call Weft. */
typedef struct {
    /* Returns memory aligned as malloc's is, or NULL. */
    void *(*allocate)(size_t size, void *arg);
    /* `size` is the size that was asked for. `memory` is never NULL. */
    void (*release)(void *memory, size_t size, void *arg);
    void *arg;
} weft_allocator;

WEFT_API int weft_set_allocator_sized(const weft_allocator *allocator, size_t size);

/* Replaces the system's allocator for everything but thread stacks. NULL is the system's. Call
 * it before any other Weft call: once Weft has allocated, it returns WEFT_EINVAL. */
static inline int weft_set_allocator(const weft_allocator *allocator) {
    return weft_set_allocator_sized(allocator, sizeof *allocator);
}

WEFT_END_DECLS

#endif
