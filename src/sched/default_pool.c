/* What a NULL pool means. */
#include "sched/pool.h"

static struct default_pool {
    WEFT_ATOMIC(weft_pool *) pool;
    struct weft_lock lock; /* held to make one */
} the_default;

static void start_afresh_in_child(void) {
    the_default = (struct default_pool){0};
}

/* Leaves `*count` alone if the variable is unset or empty. */
static int read_worker_count(unsigned *count) {
    const char *text = weft_os_getenv("WEFT_WORKERS");
    if (!text || !*text)
        return 0;
    unsigned value = 0;
    const char *digit = text;
    for (; *digit >= '0' && *digit <= '9' && value <= WEFT_MAX_THREADS; digit++)
        value = value * 10 + (unsigned)(*digit - '0');
    if (*digit || value == 0 || value > WEFT_MAX_THREADS)
        return weft_fail(WEFT_EINVAL, "WEFT_WORKERS is \"%s\", not a count from 1 to %d", text,
                         WEFT_MAX_THREADS);
    *count = value;
    return 0;
}

static int make_default_pool(weft_pool **pool) {
    weft_pool_config config = {0};
    int code = read_worker_count(&config.max_workers);
    if (code != 0)
        return code;
    int refusal = weft_os_at_fork(start_afresh_in_child);
    if (refusal != 0)
        return weft_fail_errno(refusal, "cannot watch for fork()");
    weft_lock(&the_default.lock);
    *pool = weft_load(&the_default.pool, RELAXED);
    if (!*pool) {
        code = weft_pool_create(pool, &config);
        if (code == 0)
            (*pool)->is_default = true;
        weft_store(&the_default.pool, *pool, RELEASE);
    }
    weft_unlock(&the_default.lock);
    return code;
}

int weft_pool_default(weft_pool **pool) {
    if (!pool)
        return weft_fail_null("pool");
    *pool = weft_load(&the_default.pool, ACQUIRE);
    return *pool ? 0 : make_default_pool(pool);
}

void weft_default_pool_forget(weft_pool *pool) {
    (void)weft_cas(&the_default.pool, &pool, NULL, RELAXED);
}

int weft_pool_resolve_slowly(weft_pool **pool) {
    const struct weft_scope *scope = weft_self()->scope;
    int code = weft_thread_register_or_fail();
    if (code != 0)
        return code;
    if (!*pool && scope)
        *pool = scope->pool;
    if (*pool && weft_pool_is_inherited(*pool))
        return weft_fail(WEFT_EFORKED, "pool '%s' belongs to the parent process", (*pool)->name);
    return *pool ? 0 : weft_pool_default(pool);
}
