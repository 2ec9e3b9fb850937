/* A scenario is a small program that the runner tries under many schedules:
 *
 *     SCENARIO(submit_wakes_a_worker, .machine.cpus = 2) {
 *         ...
 *         SIM_CHECK_EQ(weft_pool_wait(pool), 0);
 *     }
 *
 * Global variables, the scenario's own too, have their first values in every schedule. The calls
 * that a scenario can make are in src/os/sim/sim.h. */
#ifndef WEFT_SEARCH_SCENARIO_H
#define WEFT_SEARCH_SCENARIO_H

#include "run.h"
#include "sim.h"

typedef struct {
    const char *name;
    void (*main)(void);
    sim_machine machine;
    bool sweep;         /* each seed also runs with its Nth fallible call failing, for every N */
    unsigned cost;      /* a slow scenario gets one seed where others get this many */
    sim_verdict expect; /* it passes if some schedule ends so, and none fails in another way */
} scenario;

/* A name, and then any of the fields after `main`. */
#define SCENARIO(...) SCENARIO_WITH(__VA_ARGS__, )
#define SCENARIO_WITH(id, ...)                                                                     \
    static void scenario_main_##id(void);                                                          \
    __attribute__((used, section("weft_scenarios"))) const scenario *const scenario_##id =         \
        &(const scenario){.name = #id, .main = scenario_main_##id, __VA_ARGS__};                   \
    static void scenario_main_##id(void)

#endif
