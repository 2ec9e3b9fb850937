/* What weft_process_run does before its spawn, which the simulated system refuses. */
#include "kit.h"

#include <errno.h>

static int try_to_run(void *token) {
    weft_process_result result;
    bool was_canceled = weft_token_reason(token) != NULL;
    int code = weft_process_run((const char *[]){"tool", NULL},
                                &(weft_process_config){.token = token}, &result);
    if (was_canceled || code == WEFT_ECANCELED)
        SIM_CHECK(weft_last_error() == weft_token_reason(token));
    else if (sim_count().faults == 0)
        SIM_CHECK_EQ(weft_error_code(weft_error_cause(weft_last_error())), ENOSYS);
    else
        SIM_CHECK(code == WEFT_ESYSTEM || code == WEFT_ENOMEM);
    SIM_CHECK(result.exit_code == -1 && result.out[0] == '\0');
    weft_process_result_free(&result);
    return 0;
}

/* Both tasks ask for the descriptors of the same two tokens, while one of those is canceled. */
SCENARIO(child_starts_race_with_a_cancel, .sweep = true, .cost = 20) {
    sim_hold_faults(true);
    weft_token *token;
    OK(weft_token_create(&token, NULL));
    weft_pool *pool = NEW_POOL(.min_workers = 2, .max_workers = 2);
    for (int i = 0; i < 2; i++)
        OK(weft_submit(pool, try_to_run, token));
    sim_hold_faults(false);
    weft_token_cancel(token);
    OK(weft_pool_destroy(pool));
    weft_token_destroy(token);
}
