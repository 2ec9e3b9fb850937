#include "fanout_kit.h"

size_t any_bound(void) {
    return sim_random(4) ? 0 : 100;
}

weft_pool *any_pool(void) {
    unsigned workers = 1 + sim_random(3);
    return NEW_POOL(.max_workers = workers, .max_queued = any_bound(),
                    .max_threads = sim_random(2) ? workers + sim_random(3) : 0);
}

typedef struct {
    weft_fn fn;
    void *arg;
    int code;
} call_record;

static int make_call(void *the_call) {
    call_record *call = the_call;
    call->code = call->fn(call->arg);
    return 0;
}

int call_from_anywhere(weft_pool *pool, weft_fn call, void *arg) {
    enum { OUTSIDE, GUEST, TASK, BLOCKING_TASK, STRANGER, CALLERS };
    unsigned caller = sim_random(CALLERS);
    if (caller == OUTSIDE)
        return call(arg);
    call_record record = {call, arg, 0};
    if (caller == GUEST) {
        OK(weft_run(pool, make_call, &record));
        return record.code;
    }
    weft_pool *other = caller == STRANGER ? NEW_POOL(.max_workers = 1) : NULL;
    weft_group *group = NEW_GROUP(other ? other : pool, .blocking = caller == BLOCKING_TASK);
    OK(weft_group_submit(group, make_call, &record));
    OK(weft_group_wait(group));
    OK(weft_group_destroy(group));
    if (other)
        OK(weft_pool_destroy(other));
    return record.code;
}

void take_a_while(void) {
    unsigned length = sim_random(4);
    if (length == 0)
        sim_sleep(WEFT_MS(0.005));
    else if (length == 1)
        dawdle();
}

static void carry_out(void *the_upset) {
    upset *it = the_upset;
    sim_latch_wait(&it->begun, 1);
    dawdle();
    if (it->kind == PAUSES) {
        weft_pool_pause(it->pool);
        take_a_while();
        weft_pool_resume(it->pool);
    } else if (it->kind == RESIZES) {
        OK(weft_pool_resize(it->pool, 0, 1));
    } else if (it->kind == CLOSES) {
        weft_pool_close(it->pool);
    } else if (it->kind == DESTROYS) {
        OK(weft_pool_destroy(it->pool));
    } else if (it->kind == SHUTS_DOWN) {
        OK(weft_pool_shutdown(it->pool));
    } else if (it->kind == CANCELS_POOL) {
        weft_pool_cancel(it->pool);
    } else if (it->kind == CANCELS_TOKEN) {
        weft_token_cancel(it->token);
    }
}

void upset_begin(upset *it, weft_pool *pool) {
    *it = (upset){.kind = (enum upset_kind)sim_random(UPSET_KINDS), .pool = pool};
    if (it->kind == CANCELS_TOKEN || sim_random(4) == 0)
        OK(weft_token_create(&it->token, NULL));
    if (it->kind == TIMES_OUT)
        it->timeout = WEFT_MS(0.001) * (1 + sim_random(30));
    it->thread = sim_spawn(carry_out, it);
}

void upset_end(upset *it, int code, bool is_complete) {
    sim_latch_signal(&it->begun);
    sim_join(it->thread);
    SIM_CHECK(is_complete || it->kind >= SHUTS_DOWN);
    int reason = it->kind == TIMES_OUT ? WEFT_ETIMEDOUT : WEFT_ECANCELED;
    SIM_CHECK_EQ(code, is_complete ? 0 : reason);
    weft_token_destroy(it->token);
    if (it->kind != DESTROYS)
        (void)weft_pool_destroy(it->pool);
    weft_clear_error();
}
