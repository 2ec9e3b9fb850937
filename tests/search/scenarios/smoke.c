/* The shortest life of a pool. */
#include "scenario.h"

#include <weft/weft.h>

static int count_run(void *runs) {
    ++*(int *)runs;
    return 0;
}

SCENARIO(smoke) {
    enum { TASKS = 5 };
    int runs[TASKS] = {0};
    weft_pool *pool = NULL;
    SIM_CHECK_EQ(weft_pool_create(&pool, NULL), 0);
    sim_limit_idle(WEFT_MS(20));
    for (int i = 0; i < TASKS; i++)
        SIM_CHECK_EQ(weft_submit(pool, count_run, &runs[i]), 0);
    SIM_CHECK_EQ(weft_pool_wait(pool), 0);
    for (int i = 0; i < TASKS; i++)
        SIM_CHECK_EQ(runs[i], 1);
    SIM_CHECK_EQ(weft_pool_destroy(pool), 0);
}
