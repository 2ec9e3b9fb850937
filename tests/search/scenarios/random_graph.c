/* The random graphs of tests/random/, on the simulator. random_program.c has their platform. */
#include "scenario.h"

#include "../../random/graph.h"

#include <stdlib.h>

static void run(unsigned most_nodes) {
    graph_generate(sim_random(1U << 31), most_nodes);
    if (getenv("WEFT_RANDOM_PRINT"))
        graph_print(stderr);
    sim_limit_idle(WEFT_MS(400)); /* more than all its delays, and less than a worker's idle time */
    graph_run();
}

SCENARIO(random_graph_small) {
    run(6);
}

SCENARIO(random_graph_large, .cost = 8, .machine.max_steps = 5000000) {
    run(40);
}
