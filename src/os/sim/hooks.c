/* What -fsanitize=thread makes the compiler call. These take the place of its runtime. */
#include "shadow.h"

#include <string.h>

/* NOLINTBEGIN(bugprone-reserved-identifier) */

#define HOOK(name, size, kind)                                                                     \
    void __tsan_##name(const void *address) {                                                      \
        if (sim.self && (uintptr_t)address % SIM_GRANULE + (size) <= SIM_GRANULE)                  \
            sim_touch((uintptr_t)address, size, kind, SIM_CALLER);                                 \
        else                                                                                       \
            sim_touch_range(address, size, kind, SIM_CALLER);                                      \
    }
#define HOOKS(size)                                                                                \
    HOOK(read##size, size, SIM_READ)                                                               \
    HOOK(write##size, size, SIM_WRITE)                                                             \
    HOOK(unaligned_read##size, size, SIM_READ)                                                     \
    HOOK(unaligned_write##size, size, SIM_WRITE)

HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)

void __tsan_init(void) {}

void __tsan_read_range(const void *address, size_t size) {
    sim_touch_range(address, size, SIM_READ, SIM_CALLER);
}

void __tsan_write_range(const void *address, size_t size) {
    sim_touch_range(address, size, SIM_WRITE, SIM_CALLER);
}

/* The frame that is beginning lies between its own frame pointer and ours. */
void __tsan_func_entry(const void *caller) {
    const uintptr_t *frame = __builtin_frame_address(0);
    if (sim.self)
        sim_frame_enter(*frame, (uintptr_t)frame, (sim_site)(uintptr_t)caller);
}

void __tsan_func_exit(void) {
    if (sim.self)
        sim_frame_leave(SIM_CALLER);
}

/* The build gives memcpy, memmove and memset these names in instrumented code. */

static void *copy(void *to, const void *from, size_t size, sim_site site) {
    sim_touch_range(from, size, SIM_READ, site);
    sim_touch_range(to, size, SIM_WRITE, site);
    return memmove(to, from, size);
}

void *__tsan_memcpy(void *to, const void *from, size_t size) {
    return copy(to, from, size, SIM_CALLER);
}

void *__tsan_memmove(void *to, const void *from, size_t size) {
    return copy(to, from, size, SIM_CALLER);
}

void *__tsan_memset(void *to, int byte, size_t size) {
    sim_touch_range(to, size, SIM_WRITE, SIM_CALLER);
    return memset(to, byte, size);
}

/* NOLINTEND(bugprone-reserved-identifier) */
