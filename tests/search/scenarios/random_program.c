/* The random programs of tests/random/, on the simulator. */
#include "scenario.h"

#include "../../random/platform.h"
#include "../../random/program.h"

#include <stdlib.h>

int platform_tally(int *counter, int amount) {
    return sim_tally(counter, amount);
}

void *platform_spawn(void (*main)(void *arg), void *arg) {
    return sim_spawn(main, arg);
}

void platform_join(void *thread) {
    sim_join(thread);
}

void platform_await_workers(void) {
    while (sim_count().threads > 0)
        sim_sleep(WEFT_MS(1));
}

void platform_fail(const char *message) {
    sim_check_failed("%s", message);
}

static void run(unsigned size, enum shape shape) {
    program_generate(sim_random(1U << 31), size, shape);
    if (getenv("WEFT_RANDOM_PRINT"))
        program_print(stderr);
    program_run();
}

SCENARIO(random_program_small) {
    run(20, SHAPE_NARROW);
}

SCENARIO(random_program_large, .machine.max_steps = 5000000) {
    run(120, SHAPE_NARROW);
}

SCENARIO(random_program_one_worker, .machine.max_steps = 5000000) {
    run(80, SHAPE_ONE_WORKER);
}

SCENARIO(random_program_wide, .cost = 60, .machine.max_steps = 100000000) {
    run(60, SHAPE_WIDE);
}
