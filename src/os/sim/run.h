/* What the runner asks of the simulator: run one schedule, and say what went wrong in it. */
#ifndef WEFT_SIM_RUN_H
#define WEFT_SIM_RUN_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef enum {
    SIM_PASSED,
    SIM_FAILED_CHECK,
    SIM_DEADLOCK,
    SIM_LIVELOCK,
    SIM_LOST_WAKEUP,
    SIM_RACE,
    SIM_DEAD_MEMORY, /* freed, or in a frame that has returned or a thread that has ended */
    SIM_OUT_OF_BOUNDS,
    SIM_BAD_FREE,
    SIM_MEMORY_LEAK,
    SIM_THREAD_LEAK,
    SIM_CRASH,
    SIM_MISUSE /* of the OS seam, or past a limit of the simulator */
} sim_verdict;

typedef enum {
    SIM_FENCE_BY_SEED,
    SIM_FENCE_PRESENT,
    SIM_FENCE_ABSENT,
    SIM_FENCE_REFUSES_LATER
} sim_fence;

typedef struct {
    unsigned cpus; /* 0: from 1 to 64 by seed, mostly few */
    sim_fence fence;
    bool punctual;      /* time never jumps while a thread can run */
    bool no_spurious;   /* a park returns only for a reason */
    uint64_t max_steps; /* 0: a million; any more is a livelock */
} sim_machine;

/* A schedule is a function of this and of the executable, and of nothing else. */
typedef struct {
    void (*main)(void);
    sim_machine machine;
    uint64_t seed;
    unsigned fault_at; /* the fallible call to fail, from 1; 0 for none */
    bool fault_lasts;
} sim_plan;

typedef struct {
    sim_verdict verdict;
    uint64_t steps;
    bool faulted;
} sim_outcome;

/* Call once, first. Each run puts every global variable of the program back as it was at this
 * call, so the caller must keep its own state elsewhere. */
void sim_start_up(void);

sim_outcome sim_run(const sim_plan *plan);

/* These describe the latest run. */
void sim_report(FILE *out, unsigned last_steps);
uint64_t sim_digest(void); /* of its steps: their threads, places, values and times */

const char *sim_verdict_name(sim_verdict verdict);

#endif
