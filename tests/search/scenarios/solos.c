/* Futures and timers at the edges: a pool that has gone, is stopping, or has no thread to spare. */
#include "kit.h"

static int give_nothing(void *unused, void **result) {
    (void)unused;
    (void)result;
    return 0;
}

/* ---- A pool that has gone ---- */

static int go_on(void *unused, const weft_input *input, void **result) {
    (void)input;
    return give_nothing(unused, result);
}

static int submit_future(void *future) {
    return weft_future_submit(future, NULL, give_nothing, NULL);
}

/* The antecedent keeps the pool through a station that is not the one that outsiders use. */
SCENARIO(future_is_continued_after_its_pool_has_gone) {
    weft_pool *pool = NEW_POOL(.max_workers = 2);
    gate busy = {0};
    weft_future *antecedent;
    occupy_workers(pool, &busy, 1);
    OK(weft_run(pool, submit_future, &antecedent));
    open_gate(&busy);
    OK(weft_pool_destroy(pool));
    for (int i = 0; i < 2; i++) {
        weft_future *dependent;
        bool combines = sim_random(2);
        OK(combines ? weft_future_all(&dependent, &antecedent, 1)
                    : weft_future_then(&dependent, antecedent, go_on, NULL));
        SIM_CHECK_EQ(weft_future_wait(dependent), combines ? 0 : WEFT_ECLOSED);
        weft_future_release(dependent);
    }
    weft_future_release(antecedent);
}
