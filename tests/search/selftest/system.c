/* Faults, hooks, and the fresh start of each schedule. */
#include "pair.h"

#include <string.h>

static int calls;

static void count_call(void) {
    calls++;
}

static void allocate_three(bool cleans_up) {
    void *blocks[3];
    for (int i = 0; i < 3; i++)
        blocks[i] = weft_os_alloc(8);
    if (!cleans_up && blocks[0] && !blocks[1] && !blocks[2])
        return;
    for (int i = 0; i < 3; i++)
        weft_os_free(blocks[i], 8);
}

SCENARIO(sweep, .sweep = true, .cost = 10) {
    allocate_three(true);
}

SCENARIO(sweep_finds_a_leak, .sweep = true, .expect = SIM_MEMORY_LEAK) {
    allocate_three(false);
}

SCENARIO(injection) {
    sim_inject(SIM_SYSTEM_CALL, 2, false);
    allocate_three(false);
    SIM_CHECK(weft_os_at_thread_exit(count_call) == 0);
    SIM_CHECK(weft_os_at_thread_exit(count_call) != 0);
    SIM_CHECK(weft_os_at_thread_exit(count_call) == 0);
    SIM_CHECK_EQ(sim_count().faults, 1);
}

SCENARIO(fence_refuses_later, .machine.fence = SIM_FENCE_REFUSES_LATER) {
    SIM_CHECK(weft_os_has_heavy_fence());
    while (weft_os_heavy_fence())
        continue;
    SIM_CHECK(!weft_os_has_heavy_fence());
}

SCENARIO(fresh_start) {
    SIM_CHECK_EQ(calls++, 0);
    SIM_CHECK(!weft_os_getenv("WEFT_WORKERS"));
    sim_setenv("WEFT_WORKERS", "3");
    SIM_CHECK(strcmp(weft_os_getenv("WEFT_WORKERS"), "3") == 0);
}

SCENARIO(stack_size) {
    char here = 0;
    SIM_CHECK((uintptr_t)&here - weft_os_thread_stack().low > 100000);
    sim_set_stack_size(4096);
    SIM_CHECK((uintptr_t)&here - weft_os_thread_stack().low < 4096);
}

THREAD(arm_exit_hook) {
    SIM_CHECK_EQ(weft_os_at_thread_exit(count_call), 0);
}

SCENARIO(exit_hook) {
    sim_join(sim_spawn(arm_exit_hook, NULL));
    SIM_CHECK_EQ(calls, 1);
}

SCENARIO(fork_child) {
    SIM_CHECK_EQ(weft_os_at_fork(count_call), 0);
    SIM_CHECK_EQ(weft_os_at_fork(count_call), 0);
    sim_spawn(arm_exit_hook, NULL);
    sim_become_fork_child();
    int before = calls;
    sim_sleep(WEFT_MS(1));
    SIM_CHECK(before >= 1 && calls == before);
}

/* For replay.cmake: its steps show addresses, junk, stale values and times. */

static WEFT_ATOMIC(void *) slot;

THREAD(churn) {
    for (unsigned i = sim_random(20); i > 0; i--) {
        uint64_t *block = sim_alloc(sizeof *block);
        sim_note("junk", *block);
        sim_free(weft_exchange(&slot, block, ACQ_REL), sizeof *block);
        sim_sleep(sim_random(100));
        weft_load(&slot, RELAXED);
    }
}

SCENARIO(churn) {
    run_pair(churn, churn, NULL);
    sim_free(weft_load(&slot, RELAXED), sizeof(uint64_t));
}
