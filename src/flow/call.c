#include "flow/call.h"

#include "sched/activity.h"
#include "sched/submit.h"

#include <weft/cancel.h>

static void leave_station(struct weft_station *station) {
    weft_pool *pool = station->pool;
    weft_hazard *hazard = weft_own_hazard(WEFT_HAZARD_POOL);
    weft_hazard_set(hazard, pool); /* a destroy may be waiting only for us */
    weft_store(&station->host, NULL, RELAXED);
    weft_station_vacate(station);
    weft_event_signal(&pool->set.changed);
    bool adopted = weft_pool_adopt(pool);
    weft_hazard_clear(hazard);
    if (adopted)
        weft_pool_finish(pool);
}

static int take_station(struct weft_call *call, weft_pool *pool) {
    struct weft_station *station = weft_station_try_take(pool, WEFT_GUEST);
    if (WEFT_UNLIKELY(!station)) {
        weft_lock(&pool->lock);
        station = weft_station_take(pool, WEFT_GUEST);
        weft_unlock(&pool->lock);
        if (!station)
            return weft_fail_stock(WEFT_ENOMEM);
    }
    /* After taking the station: either we see the pool closed, or its closer sees a guest. */
    uint32_t flags = weft_pool_flags(pool);
    if (WEFT_UNLIKELY(flags & (WEFT_CLOSED | WEFT_DESTROYING)) &&
        !weft_scope_is_part_of(weft_self()->scope, pool)) {
        weft_pool_keep(pool);
        leave_station(station);
        int code = weft_set_refuse(&pool->set, WEFT_ECLOSED);
        weft_pool_release(pool);
        return code;
    }
    call->guest = station;
    return 0;
}

int weft_call_begin(struct weft_call *call, weft_pool *pool) {
    struct weft_thread *self = weft_self();
    const struct weft_scope *caller = self->scope;
    int code = caller ? weft_check() : 0;
    call->guest = NULL;
    if (code == 0 && !weft_own_station(pool))
        code = take_station(call, pool);
    if (code != 0)
        return code;

    struct weft_scope *scope = &call->frame.scope;
    *scope = caller ? weft_scope_within(caller) : (struct weft_scope){0};
    call->token = (struct weft_token){.parent = scope->token};
    if (scope->pool != pool)
        *(caller ? &call->token.second_parent : &call->token.parent) = &pool->set.token;
    scope->pool = pool;
    scope->token = &call->token;
    scope->fp_mode = weft_os_fp_get();
    weft_frame_enter(&call->frame, scope->fp_mode);

    if (call->guest) {
        call->guest->outer = self->station;
        self->station = call->guest;
        weft_store(&call->guest->host, call->guest, RELAXED);
        /* Jobs forked outside any task are not the pool's to take. */
        call->outer_top = weft_load(&weft_local()->top, RELAXED);
        weft_forks_reset_private_end();
    }
    return 0;
}

int weft_call_end(struct weft_call *call, struct weft_verdict verdict) {
    weft_token_end(&call->token);
    weft_frame_leave(&call->frame);
    if (call->guest) {
        struct weft_thread *self = weft_self();
        self->station = call->guest->outer;
        weft_store(&weft_local()->top, call->outer_top, RELAXED);
        if (!self->station)
            weft_store(&weft_local()->trap, 0, RELAXED);
        leave_station(call->guest);
    }
    return verdict.error ? weft_last_error_set(verdict) : 0;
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
