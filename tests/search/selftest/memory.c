/* Faults in the use of plain memory, each beside its correct twin. */
#include "pair.h"

#include <string.h>

static weft_atomic_u32 flag;

/* ---- Races ---- */

typedef struct {
    char bytes[40];
} record;

THREAD(write_byte_0) {
    ((record *)arg)->bytes[0] = 1;
}

THREAD(write_byte_1) {
    ((record *)arg)->bytes[1] = 1;
}

THREAD(copy_out) {
    record copy;
    memcpy(&copy, arg, sizeof copy);
}

THREAD(assign) {
    *(record *)arg = (record){{0}};
}

static record shared;

SCENARIO(neighbouring_bytes) {
    run_pair(write_byte_0, write_byte_1, &shared);
    run_pair(copy_out, copy_out, &shared);
}

SCENARIO(race_of_writes, .expect = SIM_RACE) {
    run_pair(write_byte_0, write_byte_0, &shared);
}

SCENARIO(race_with_memcpy, .expect = SIM_RACE) {
    run_pair(write_byte_1, copy_out, &shared);
}

#ifndef __clang__ /* older versions leave the copy to libc */
SCENARIO(race_with_assignment, .expect = SIM_RACE) {
    run_pair(write_byte_1, assign, &shared);
}
#endif

/* ---- The heap ---- */

SCENARIO(heap_in_order) {
    record *block = weft_os_alloc(sizeof *block);
    SIM_CHECK(block->bytes[7] != 0);
    assign(block);
    SIM_CHECK_EQ(sim_count().bytes, sizeof *block);
    weft_os_free(block, sizeof *block);
    weft_os_wake_all((weft_atomic_u32 *)(void *)block);
}

SCENARIO(use_after_free, .expect = SIM_DEAD_MEMORY) {
    void *block = weft_os_alloc(8);
    weft_os_free(block, 8);
    write_byte_0(block);
}

SCENARIO(addresses_are_reused, .expect = SIM_FAILED_CHECK) {
    uintptr_t first = (uintptr_t)weft_os_alloc(8);
    weft_os_free((void *)first, 8);
    void *second = weft_os_alloc(8);
    SIM_CHECK((uintptr_t)second != first);
    weft_os_free(second, 8);
}

SCENARIO(overrun, .expect = SIM_OUT_OF_BOUNDS) {
    write_byte_1(weft_os_alloc(1));
}

SCENARIO(double_free, .expect = SIM_BAD_FREE) {
    void *block = weft_os_alloc(8);
    weft_os_free(block, 8);
    weft_os_free(block, 8);
}

SCENARIO(free_of_wrong_size, .expect = SIM_BAD_FREE) {
    weft_os_free(weft_os_alloc(8), 16);
}

SCENARIO(leak, .expect = SIM_MEMORY_LEAK) {
    weft_os_alloc_lines(8);
}

THREAD(drop) {
    if (weft_fetch_sub((weft_atomic_u32 *)arg, 1, ACQ_REL) == 1)
        sim_free(arg, sizeof flag);
}

THREAD(drop_without_acquire) {
    if (weft_fetch_sub((weft_atomic_u32 *)arg, 1, RELEASE) == 1)
        sim_free(arg, sizeof flag);
}

static void share_count(void (*holder)(void *)) {
    weft_atomic_u32 *count = sim_alloc(sizeof *count);
    weft_atomic_init(count, 2);
    run_pair(holder, holder, count);
}

SCENARIO(reference_count) {
    share_count(drop);
}

SCENARIO(free_races_with_an_atomic, .expect = SIM_RACE) {
    share_count(drop_without_acquire);
}

/* ---- Stacks ---- */

THREAD(set) {
    weft_store((weft_atomic_u32 *)arg, 1, RELEASE);
    weft_os_wake_one(arg);
}

THREAD(set_and_look) {
    set(arg);
    await_value(&flag, 1);
    weft_load((weft_atomic_u32 *)arg, RELAXED);
}

static WEFT_NOINLINE sim_thread *wait_in_frame(void (*setter)(void *)) {
    weft_atomic_u32 done = {0};
    sim_thread *thread = sim_spawn(setter, &done);
    await_value(&done, 1);
    return thread;
}

SCENARIO(live_frame) {
    sim_thread *first = wait_in_frame(set);
    sim_join(wait_in_frame(set));
    sim_join(first);
}

SCENARIO(dead_frame, .expect = SIM_DEAD_MEMORY) {
    sim_thread *thread = wait_in_frame(set_and_look);
    weft_store(&flag, 1, RELEASE);
    sim_join(thread);
}

THREAD(set_relaxed) {
    weft_store((weft_atomic_u32 *)arg, 1, RELAXED);
}

SCENARIO(return_races_with_a_use, .expect = SIM_RACE) {
    sim_join(wait_in_frame(set_relaxed));
}

/* ---- Thread-local variables ---- */

static WEFT_THREAD_LOCAL int mine;
static int *theirs;
static sim_latch lent, returned;

THREAD(lend_local) {
    SIM_CHECK_EQ(*WEFT_LOCAL(mine), 0);
    theirs = WEFT_LOCAL(mine);
    sim_latch_signal(&lent);
    sim_latch_wait(&returned, 1);
}

static void borrow_local(void) {
    *WEFT_LOCAL(mine) = 1;
    sim_thread *thread = sim_spawn(lend_local, NULL);
    sim_latch_wait(&lent, 1);
    *theirs = 2;
    sim_latch_signal(&returned);
    sim_join(thread);
    SIM_CHECK_EQ(*WEFT_LOCAL(mine), 1);
}

SCENARIO(live_local) {
    borrow_local();
}

SCENARIO(dead_local, .expect = SIM_DEAD_MEMORY) {
    borrow_local();
    *theirs = 3;
}

/* ---- Crashes ---- */

static record *volatile nowhere;

SCENARIO(null_pointer, .expect = SIM_CRASH) {
    write_byte_0(nowhere);
}
