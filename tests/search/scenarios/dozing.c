/* Workers that doze, and the lazy jobs of short loops, which are left for them to find. */
#include "kit.h"

static weft_pool *pool;

struct pair {
    sim_thread *blocker; /* waits in its iteration until the other has begun */
    sim_latch begun;
    int runs[2];
};

static int run_or_meet(size_t begin, size_t end, void *arg) {
    struct pair *pair = arg;
    for (size_t i = begin; i < end; i++) {
        sim_latch_signal(&pair->begun);
        if (sim_self() == pair->blocker)
            sim_latch_wait(&pair->begun, 2);
        if (pair->blocker)
            dawdle();
        pair->runs[i]++;
    }
    return 0;
}

static void loop_over_a_pair(bool blocks) {
    struct pair pair = {.blocker = blocks ? sim_self() : NULL};
    OK(weft_for(pool, 2, run_or_meet, &pair));
    SIM_CHECK_EQ(pair.runs[0], 1);
    SIM_CHECK_EQ(pair.runs[1], 1);
}

/* After a few short runs, the loop is tried on its caller alone. */
static void surprise_a_short_loop(void) {
    pool = NEW_POOL(.min_workers = sim_random(3), .max_workers = 2);
    for (unsigned runs = 3 + sim_random(2); runs > 0; runs--)
        loop_over_a_pair(false);
    if (sim_random(2))
        sim_settle();
    loop_over_a_pair(true);
}

SCENARIO(short_loop_that_blocks_is_rescued, .cost = 2) {
    surprise_a_short_loop();
    loop_over_a_pair(sim_random(2));
    OK(weft_pool_destroy(pool));
}

/* The rescuer dozes next. With no worker running, a task must not be left to wait for it. */
SCENARIO(submit_against_dozing, .machine.punctual = true, .machine.no_spurious = true) {
    sim_latch ran = {0};
    surprise_a_short_loop();
    sim_limit_idle(WEFT_MS(0.02));
    for (unsigned round = 1; round <= 2; round++) {
        dawdle();
        OK(weft_submit(pool, signal_latch, &ran));
        sim_latch_wait(&ran, round);
    }
    sim_limit_idle(WEFT_MS(4));
    OK(weft_pool_destroy(pool));
}
