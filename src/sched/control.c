/* Stopping, pausing and resizing a pool. */
#include "base/log.h"
#include "sched/sleep.h"
#include "sched/submit.h"
#include "sched/take.h"
#include "sched/task.h"
#include "sched/wait.h"

enum action { CLOSE, SHUT_DOWN, CANCEL, RESTART, PAUSE, RESUME };

/* ---- Stopping ---- */

/* Under the lock, so that a restart cannot come between the flags and the token. */
static void close_with(weft_pool *pool, uint32_t flags, const weft_error *reason) {
    weft_lock(&pool->lock);
    weft_set_raise(&pool->set, WEFT_CLOSED | flags);
    bool marked = reason && weft_token_mark(&pool->set.token, reason);
    weft_unlock(&pool->lock);
    if (marked)
        weft_token_spread(&pool->set.token, reason);
    else
        weft_token_nudge(&pool->set.token); /* blocked submits, and tasks that are parked */
    weft_pool_await_submitters(pool);
}

/* One at a time: nobody could reach the others, and its hook may wait for them. */
static bool take_any(weft_pool *pool, struct weft_claim *claim) {
    WEFT_EACH_LEVEL (level, pool, weft_pool_used(pool))
        if (weft_take_oldest(level, 1, claim))
            return true;
    return false;
}

static void resume(weft_pool *pool) {
    if (weft_set_lower(&pool->set, WEFT_PAUSED) & WEFT_PAUSED) {
        weft_token_nudge(&pool->set.token); /* there is room for submits that are blocked */
        weft_workers_notify_all_kinds(pool);
    }
}

/* Workers discard whatever this misses because it was in their hands, so a stop ends a pause. */
static void discard_queued(weft_pool *pool) {
    struct weft_claim claim;
    weft_pool_hold(pool);
    resume(pool);
    while ((weft_pool_flags(pool) & WEFT_STOPPED) && take_any(pool, &claim))
        weft_claim_discard(&claim, WEFT_DISCARDS);
    weft_pool_note_drained(pool);
    weft_pool_unhold(pool);
}

static int shut_down(weft_pool *pool) {
    int code = weft_set_check_wait(&pool->set, WEFT_FOREVER);
    if (code != 0)
        return code;
    close_with(pool, WEFT_STOPPED, NULL);
    discard_queued(pool);
    weft_pool_await_quiet(pool, WEFT_FOREVER);
    return 0;
}

static void cancel(weft_pool *pool, const weft_error *reason) {
    close_with(pool, WEFT_STOPPED, reason);
    discard_queued(pool);
}

static int restart(weft_pool *pool) {
    bool stopped = weft_pool_flags(pool) & WEFT_STOPPED;
    if (stopped) {
        int code = weft_set_check_wait(&pool->set, WEFT_FOREVER);
        if (code != 0)
            return code;
        weft_pool_await_quiet(pool, WEFT_FOREVER);
        weft_ledger_forgive_drop(&pool->set.ledger);
    }
    const weft_error *reason = NULL;
    weft_lock(&pool->lock);
    /* A stop that has come since the first look counts as coming after the restart. */
    if (!(weft_pool_flags(pool) & (stopped ? WEFT_EXITING : WEFT_STOPPED | WEFT_EXITING))) {
        reason = weft_token_lower(&pool->set.token);
        weft_set_lower(&pool->set, WEFT_CLOSED | WEFT_STOPPED);
        weft_fetch_add(&pool->restarts, 1, RELAXED);
    }
    weft_unlock(&pool->lock);
    weft_error_release(reason);
    return 0;
}

static void pause_pool(weft_pool *pool) {
    uint32_t flags = weft_pool_flags(pool);
    while (!(flags & (WEFT_DESTROYING | WEFT_STOPPED)))
        if (weft_cas(&pool->set.flags, &flags, flags | WEFT_PAUSED, SEQ_CST))
            break;
    weft_token_nudge(&pool->stall);
}

static int apply(weft_pool *pool, enum action action, const weft_error *reason) {
    switch (action) {
    case SHUT_DOWN:
        return shut_down(pool);
    case RESTART:
        return restart(pool);
    case CLOSE:
        close_with(pool, 0, NULL);
        break;
    case CANCEL:
        cancel(pool, reason);
        break;
    case PAUSE:
        pause_pool(pool);
        break;
    case RESUME:
        resume(pool);
        break;
    }
    return 0;
}

/* An action must work whatever the OS refuses, and even if one of the pool's tasks destroys it
 * meanwhile. */
static int control(weft_pool *pool, enum action action, const weft_error *reason) {
    bool enlisted = weft_thread_register_anyway();
    int code = weft_pool_resolve(&pool);
    if (code == 0) {
        weft_pool_keep(pool);
        code = apply(pool, action, reason);
        weft_pool_release(pool);
    }
    if (enlisted)
        weft_thread_delist();
    return code;
}

void weft_pool_close(weft_pool *pool) {
    control(pool, CLOSE, NULL);
}

int weft_pool_shutdown(weft_pool *pool) {
    return control(pool, SHUT_DOWN, NULL);
}

void weft_pool_cancel(weft_pool *pool) {
    control(pool, CANCEL, weft_error_stock(WEFT_ECANCELED));
}

void weft_pool_cancel_by_token(struct weft_token *token, const weft_error *reason) {
    control(WEFT_CONTAINER(token, weft_pool, set.token), CANCEL, reason);
}

int weft_pool_restart(weft_pool *pool) {
    return control(pool, RESTART, NULL);
}

void weft_pool_pause(weft_pool *pool) {
    control(pool, PAUSE, NULL);
}

void weft_pool_resume(weft_pool *pool) {
    control(pool, RESUME, NULL);
}

/* ---- Resizing ---- */

/* Called with the lock held, which it releases. */
static void apply_size(weft_pool *pool, unsigned min_workers, unsigned max_workers) {
    weft_pool_keep(pool);
    pool->min_workers = min_workers;
    weft_store(&pool->limit, max_workers, SEQ_CST); /* a worker that saw no room is woken below */
    weft_duties_review(pool);
    weft_unlock(&pool->lock);
    weft_token_nudge(&pool->set.token); /* there may be room for submits that are blocked */
    weft_log(WEFT_LOG_INFO, "pool '%s' now has from %u to %u workers", pool->name, min_workers,
             max_workers);
    weft_workers_wake_all(pool);
    (void)weft_workers_ensure_minimum(pool);
    weft_workers_notify_all_kinds(pool);
    weft_pool_release(pool);
}

int weft_pool_resize(weft_pool *pool, unsigned min_workers, unsigned max_workers) {
    int code = weft_pool_resolve(&pool);
    if (code == 0)
        code = weft_pool_check_size(min_workers, &max_workers, pool->config.max_threads,
                                    pool->cpu_count);
    if (code != 0)
        return code;
    weft_lock(&pool->lock);
    apply_size(pool, min_workers, max_workers);
    return 0;
}

static int move_limit(weft_pool *pool, int64_t change) {
    int code = weft_pool_resolve(&pool);
    if (code != 0)
        return code;
    weft_lock(&pool->lock);
    unsigned before = weft_pool_limit(pool);
    int64_t after = before + change;
    if (after < 1 || after > pool->config.max_threads) {
        weft_unlock(&pool->lock);
        return weft_fail(WEFT_EINVAL,
                         "count would make max_workers %lld, not from 1 to max_threads (%u)",
                         (long long)after, pool->config.max_threads);
    }
    bool follows = pool->min_workers == before || pool->min_workers > after;
    apply_size(pool, follows ? (unsigned)after : pool->min_workers, (unsigned)after);
    return 0;
}

int weft_pool_add_workers(weft_pool *pool, unsigned count) {
    return move_limit(pool, count);
}

int weft_pool_remove_workers(weft_pool *pool, unsigned count) {
    return move_limit(pool, -(int64_t)count);
}
