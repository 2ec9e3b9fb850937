#include "flow/call.h"

#include <weft/cancel.h>

int weft_call_begin(struct weft_call *call, weft_pool *pool) {
    struct weft_thread *self = weft_self();
    const struct weft_scope *caller = self->scope;
    int code = caller ? weft_check() : 0;
    if (code == 0)
        code = weft_visit_begin(&call->visit, pool);
    if (code != 0)
        return code;

    struct weft_scope *scope = &call->frame.scope;
    *scope = caller ? weft_scope_within(caller) : (struct weft_scope){0};
    call->token = (struct weft_token){.parent = scope->token};
    if (scope->pool != pool) {
        *(caller ? &call->token.second_parent : &call->token.parent) = &pool->set.token;
        scope->priority = pool->usual->index + 1;
    }
    scope->pool = pool;
    scope->token = &call->token;
    scope->fp_mode = weft_os_fp_get();
    weft_frame_enter(&call->frame, scope->fp_mode);
    weft_visit_move_in(&call->visit);
    return 0;
}

int weft_call_end(struct weft_call *call, struct weft_verdict verdict) {
    weft_token_end(&call->token);
    weft_frame_leave(&call->frame);
    weft_visit_end(&call->visit);
    return weft_verdict_return(verdict);
}

int weft_run(weft_pool *pool, weft_fn fn, void *arg) {
    struct weft_call call;
    int code = fn ? weft_pool_resolve(&pool) : weft_fail_null("fn");
    if (code == 0)
        code = weft_call_begin(&call, pool);
    if (code != 0)
        return code;
    code = fn(arg);
    return weft_call_end(&call, code ? weft_last_error_claim_all(code) : (struct weft_verdict){0});
}
