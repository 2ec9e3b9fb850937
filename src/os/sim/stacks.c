/* Each thread's part of the arena: a guard page, its stack, and its thread-local variables. A
 * call allocates a frame and a return frees it, so a late use by another thread is found even
 * when a newer frame has taken the place. */
#define _DEFAULT_SOURCE
#include "shadow.h"

#include <string.h>
#include <sys/mman.h>

#define PAGE ((size_t)4096)

/* A frame takes at least 16 bytes. The odd extra spreads the threads over the cache's sets. */
#define MAX_FRAMES (SIM_STACK_SIZE / 16 + 19)

static sim_frame *all_frames;
static size_t size_limit = SIZE_MAX;

static char *stack_base(unsigned id) {
    return sim_arena + SIM_HEAP_SIZE + id * SIM_STACK_SIZE;
}

static size_t locals_size(void) {
    return (uintptr_t)sim_locals_end - (uintptr_t)sim_locals;
}

void sim_stacks_start_up(void) {
    all_frames = sim_map(0, SIM_MAX_THREADS * MAX_FRAMES * sizeof *all_frames);
    for (unsigned id = 0; id < SIM_MAX_THREADS; id++)
        (void)mprotect(stack_base(id), PAGE, PROT_NONE);
}

void sim_stack_open(sim_thread *thread) {
    size_t lines = locals_size() / WEFT_CACHE_LINE + 1;
    size_t stagger = (size_t)thread->id * 11 % 64; /* again for the cache's sake */
    thread->locals = stack_base(thread->id + 1) - (lines + stagger) * WEFT_CACHE_LINE;
    memset(thread->locals, 0, locals_size());
    thread->lowest_touched = (uintptr_t)thread->locals;
    thread->frames = all_frames + thread->id * MAX_FRAMES;
    thread->stack_size = (size_t)(thread->locals - stack_base(thread->id)) - PAGE;
}

void sim_stack_close(void) {
    sim_thread *self = sim.self;
    sim_retire(self->lowest_touched, (uintptr_t)self->locals + locals_size(), "end of a thread",
               self->site);
}

void *weft_sim_local(const void *variable) {
    return sim.self->locals + ((uintptr_t)variable - (uintptr_t)sim_locals);
}

void sim_frame_enter(uintptr_t top, uintptr_t bottom, sim_site caller) {
    sim_thread *self = sim.self;
    self->frames[self->depth++] = (sim_frame){top, bottom, caller, sim_epoch(self)};
}

void sim_frame_leave(sim_site site) {
    sim_thread *self = sim.self;
    uintptr_t top = self->frames[self->depth - 1].top;
    if (self->lowest_touched < top) {
        sim_retire(self->lowest_touched, top, "return", site);
        self->lowest_touched = top;
    }
    self->depth--;
}

sim_thread *sim_stack_owner(uintptr_t address) {
    return &sim.threads[(address - (uintptr_t)stack_base(0)) / SIM_STACK_SIZE];
}

/* A pointer into a live frame can only have come by way of something done since the call. */
static bool frame_is_live(const sim_thread *owner, uintptr_t address) {
    unsigned depth = owner->depth;
    if (depth == 0 || address < owner->frames[depth - 1].bottom)
        return false;
    while (depth > 1 && address >= owner->frames[depth - 1].top)
        depth--;
    return owner->frames[depth - 1].epoch <= sim_vector_get(&sim.self->clock, sim_slot(owner));
}

void sim_stack_check(uintptr_t address, sim_site site) {
    sim_thread *owner = sim_stack_owner(address);
    if (owner != sim.self) {
        const char *fault = NULL;
        if (owner->state == SIM_ENDED)
            fault = "the stack or thread-local variables of T%u, which has ended";
        else if (address < (uintptr_t)owner->locals && !frame_is_live(owner, address))
            fault = "a frame of T%u that has returned, or whose call is not ordered before this";
        if (fault) {
            sim_add_clue("used", sim.self->id, site);
            sim_fail(SIM_DEAD_MEMORY, fault, owner->id);
        }
    }
    if (address < owner->lowest_touched)
        owner->lowest_touched = address;
}

void sim_set_stack_size(size_t bytes) {
    size_limit = bytes;
}

weft_os_stack weft_os_thread_stack(void) {
    size_t size = sim.self->stack_size;
    if (size > size_limit)
        size = size_limit;
    return (weft_os_stack){.low = (uintptr_t)sim.self->locals - size, .size = size};
}
