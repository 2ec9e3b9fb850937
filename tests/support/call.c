#include "support/fixtures.h"

static void *make_call(void *arg) {
    struct call *call = arg;
    call->id = thread_id();
    call->code = call->fn(call->arg);
    call->returned = true;
    return NULL;
}

void call_start(struct call *call, weft_fn fn, void *arg) {
    *call = (struct call){.fn = fn, .arg = arg};
    call->thread = start_thread(make_call, call);
}

void call_await_blocked(struct call *call) {
    EVENTUALLY(call->returned || (call->id != 0 && stays_asleep(call->id, 10)));
    REQUIRE(!call->returned);
}

int call_finish(struct call *call) {
    join_thread(call->thread);
    return call->code;
}
