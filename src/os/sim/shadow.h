/* The memory that the simulator checks: one arena for the heap and the stacks, and the program's
 * global variables. Each 8 bytes of it have a cell, which remembers who has used them. */
#ifndef WEFT_SIM_SHADOW_H
#define WEFT_SIM_SHADOW_H

#include "state.h"

#define SIM_GRANULE ((uintptr_t)8)
#define SIM_HEAP_SIZE ((uintptr_t)64 << 20)
#define SIM_STACK_SIZE ((uintptr_t)512 << 10)
#define SIM_ARENA_SIZE (SIM_HEAP_SIZE + SIM_MAX_THREADS * SIM_STACK_SIZE)

/* The linker's names for the bounds of the global and the thread-local variables. */
extern char sim_globals[] __asm__("__data_start");
extern char sim_globals_end[] __asm__("_end");
extern char sim_locals[] __asm__("__start_weft_locals") __attribute__((weak));
extern char sim_locals_end[] __asm__("__stop_weft_locals") __attribute__((weak));

extern char *sim_arena;

enum { SIM_READ = 0, SIM_WRITE = 1, SIM_ATOMIC = 2 }; /* bits of an access's kind */

typedef struct {
    uint32_t epoch;
    sim_site site;
    uint16_t slot;
    uint8_t bytes, kind;
} sim_access;

typedef struct {
    uint32_t generation; /* a cell left by an earlier schedule is empty */
    uint16_t count, room;
    sim_access *accesses;
    struct sim_history *history[2]; /* of the atomics that begin at bytes 0 and 4 */
    sim_access first[2];            /* where `accesses` points until there are more */
    uint8_t atomic_bytes;           /* those with no plain write since their history began */
} sim_cell;

/* The `size` bytes at `address`, which lie in one granule, as a bit each. */
static inline uint8_t sim_bytes(uintptr_t address, size_t size) {
    return (uint8_t)(((1U << size) - 1) << address % SIM_GRANULE);
}

/* shadow.c */
void sim_shadow_start_up(void);

/* Checks and records an access within one granule. NULL if that memory is not checked. */
sim_cell *sim_touch(uintptr_t address, size_t size, unsigned kind, sim_site site);
void sim_touch_range(const void *address, size_t size, unsigned kind, sim_site site);

/* Ends the life of some memory, which races with every access that does not happen before. */
void sim_retire(uintptr_t from, uintptr_t to, const char *what, sim_site site);

/* heap.c */
void sim_heap_start_up(void);
void sim_heap_clear(void);
void sim_heap_begin(void);
void sim_heap_check(uintptr_t address, size_t size, sim_site site);
void sim_heap_describe(FILE *out, uintptr_t address);
void sim_check_heap_freed(void);

/* stacks.c */
void sim_stacks_start_up(void);
void sim_stack_open(sim_thread *thread);
void sim_stack_close(void);
sim_thread *sim_stack_owner(uintptr_t address);
void sim_stack_check(uintptr_t address, sim_site site);
void sim_frame_enter(uintptr_t top, uintptr_t bottom, sim_site caller);
void sim_frame_leave(sim_site site);

#endif
