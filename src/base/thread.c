#include "base/thread.h"

#include "base/lock.h"

WEFT_THREAD_LOCAL struct weft_thread weft_this_thread;
WEFT_THREAD_LOCAL struct weft_detail_local weft_detail_this_thread;
unsigned weft_process_generation;

static struct registry {
    struct weft_lock lock;
    struct weft_list threads;
    uint64_t last_number;
    weft_atomic_u32 count;
} registry;

void weft_thread_enlist(void) {
    struct weft_thread *self = weft_self();
    weft_lock(&registry.lock);
    self->number = ++registry.last_number;
    weft_fetch_add(&registry.count, 1, RELAXED);
    weft_list_append(&registry.threads, &self->link);
    weft_unlock(&registry.lock);
    self->registered = true;
}

void weft_thread_delist(void) {
    struct weft_thread *self = weft_self();
    weft_lock(&registry.lock);
    weft_list_remove(&registry.threads, &self->link);
    weft_fetch_sub(&registry.count, 1, RELAXED);
    weft_arena_close(&self->arena);
    weft_unlock(&registry.lock);
    self->registered = false;
}

static void end_thread(void) {
    weft_clear_error();
    weft_thread_delist();
}

/* The other threads are gone, and any lock may have been held by one. If this thread was in a
 * task, that task belongs to the parent. */
static void start_afresh_in_child(void) {
    struct weft_thread *self = weft_self();
    weft_process_generation++;
    registry = (struct registry){.last_number = self->number, .count = {self->registered}};
    if (self->registered)
        weft_list_append(&registry.threads, &self->link);
    self->scope = NULL;
    self->station = NULL;
}

int weft_thread_register_now(void) {
    int refusal = weft_os_at_fork(start_afresh_in_child);
    if (refusal == 0)
        refusal = weft_os_at_thread_exit(end_thread);
    if (refusal == 0)
        weft_thread_enlist();
    return refusal;
}

int weft_thread_register_or_fail(void) {
    int refusal = weft_thread_register();
    return refusal ? weft_fail_errno(refusal, "cannot register the calling thread") : 0;
}

unsigned weft_thread_count(void) {
    return weft_load(&registry.count, RELAXED);
}

struct weft_link *weft_registry_lock(void) {
    weft_lock(&registry.lock);
    return registry.threads.first;
}

void weft_registry_unlock(void) {
    weft_unlock(&registry.lock);
}

bool weft_thread_stack_is_low(void) {
    struct weft_thread *self = weft_self();
    if (WEFT_UNLIKELY(self->stack_floor == 0)) {
        weft_os_stack stack = weft_os_thread_stack();
        self->stack_floor = stack.low + stack.size / 2;
    }
    return (uintptr_t)__builtin_frame_address(0) < self->stack_floor;
}
