/* A pool's life: making it and freeing it. */
#include "sched/pool.h"

#include "base/alarm.h"
#include "sched/bound.h"
#include "sched/sleep.h"
#include "sched/submit.h"
#include "sched/task.h"
#include "sched/wait.h"

enum { DEFAULT_MAX_THREADS = 4096 };
#define DEFAULT_IDLE_TIMEOUT WEFT_MS(500)
#define DEFAULT_OVERLOAD_AFTER WEFT_MS(100)
#define DEFAULT_STACK_SIZE ((size_t)8 << 20)
#define LEAST_STACK_SIZE ((size_t)64 << 10)

int weft_pool_check_size(unsigned min_workers, unsigned *max_workers, unsigned max_threads,
                         unsigned cpu_count) {
    if (*max_workers == 0)
        *max_workers = WEFT_MAX(WEFT_MIN(cpu_count, max_threads), min_workers);
    if (min_workers > *max_workers)
        return weft_fail(WEFT_EINVAL, "min_workers (%u) is above max_workers (%u)", min_workers,
                         *max_workers);
    if (*max_workers > max_threads)
        return weft_fail(WEFT_EINVAL, "%s (%u) is above the limit that max_threads sets (%u)",
                         min_workers > max_threads ? "min_workers" : "max_workers", *max_workers,
                         max_threads);
    return 0;
}

static int complete_config(weft_pool_config *config, unsigned cpu_count) {
    if (config->max_threads > WEFT_MAX_THREADS)
        return weft_fail(WEFT_EINVAL, "max_threads (%u) is above WEFT_MAX_THREADS (%d)",
                         config->max_threads, WEFT_MAX_THREADS);
    if (config->stack_size != 0 && config->stack_size < LEAST_STACK_SIZE)
        return weft_fail(WEFT_EINVAL, "stack_size (%zu) is below %zu", config->stack_size,
                         LEAST_STACK_SIZE);
    int code = weft_check_duration(config->idle_timeout, "idle_timeout");
    if (code == 0)
        code = weft_check_duration(config->overload_after, "overload_after");
    if (code == 0)
        code = weft_backpressure_check(&config->backpressure);
    if (code == 0)
        code = weft_levels_check(config);
    if (code == 0)
        code = weft_pool_check_size(config->min_workers, &config->max_workers,
                                    config->max_threads ? config->max_threads : WEFT_MAX_THREADS,
                                    cpu_count);
    unsigned with_spares = WEFT_MIN(2 * config->max_workers, WEFT_MAX_THREADS);
    if (config->max_threads == 0)
        config->max_threads = WEFT_MAX(with_spares, DEFAULT_MAX_THREADS);
    if (config->idle_timeout == 0)
        config->idle_timeout = DEFAULT_IDLE_TIMEOUT;
    if (config->stack_size == 0)
        config->stack_size = DEFAULT_STACK_SIZE;
    if (!config->name)
        config->name = "weft";
    return code;
}

void weft_pool_release(weft_pool *pool) {
    if (weft_fetch_sub(&pool->references, 1, ACQ_REL) != 1)
        return;
    for (struct weft_station *station = pool->bottom; station;) {
        struct weft_station *above = weft_load(&station->above, RELAXED);
        weft_os_free_lines(station, weft_station_size(pool));
        station = above;
    }
    for (unsigned i = 0; i < pool->config.priority_count; i++)
        weft_fifo_destroy(&pool->levels[i].fifo);
    weft_token_end(&pool->set.token);
    weft_bound_destroy(pool->set.bound);
    weft_duties_destroy(pool);
    weft_os_cpus_destroy(pool->cpus);
    weft_os_free_lines(pool, pool->size);
    weft_alarms_remove_user();
    weft_arenas_remove_user();
}

/* Takes over `cpus`. NULL if out of memory. */
static weft_pool *make_pool(const weft_pool_config *config, weft_os_cpus *cpus,
                            unsigned cpu_count) {
    size_t text_at = sizeof(weft_pool) + config->priority_count * sizeof(struct weft_level);
    size_t size = text_at + weft_text_size(config->name) + weft_levels_text_size(config);
    weft_pool *pool = weft_os_alloc_lines(size);
    if (!pool) {
        weft_os_cpus_destroy(cpus);
        return NULL;
    }
    weft_arenas_add_user();
    weft_alarms_add_user();
    char *text = (char *)pool + text_at;
    pool->size = size;
    pool->config = *config;
    pool->name = pool->config.name = weft_text_copy(text, config->name);
    weft_levels_init(pool, text + weft_text_size(pool->name));
    weft_set_init(&pool->set, pool, pool->name, config->done);
    pool->set.token.cancel = weft_pool_cancel_by_token;
    weft_atomic_init(&pool->set.flags,
                     WEFT_NO_WORKERS | (config->measure ? WEFT_MEASURED : 0) |
                         (config->aging || config->overload_after ? WEFT_DATED : 0));
    if (config->overload_after == 0)
        pool->config.overload_after = DEFAULT_OVERLOAD_AFTER;
    weft_atomic_init(&pool->limit, config->max_workers);
    weft_atomic_init(&pool->activity, WEFT_FIRST_EPOCH);
    weft_atomic_init(&pool->references, 1);
    weft_event_init(&pool->staffed);
    pool->generation = weft_process_generation;
    pool->min_workers = config->min_workers;
    pool->cpus = cpus;
    pool->cpu_count = cpu_count;
    if (weft_bound_create(&pool->set, config->max_queued, &config->backpressure) &&
        weft_station_take(pool, WEFT_VACANT))
        return pool;
    weft_pool_release(pool);
    return NULL;
}

int weft_pool_create_sized(weft_pool **result, const weft_pool_config *given, size_t given_size) {
    if (!result)
        return weft_fail_null("pool");
    *result = NULL;
    int code = weft_thread_register_or_fail();
    if (code != 0)
        return code;
    weft_os_cpus *cpus = weft_os_cpus_create();
    if (!cpus)
        return weft_fail_stock(WEFT_ENOMEM);
    weft_pool_config config;
    weft_copy_struct(&config, sizeof config, given, given_size);
    unsigned cpu_count = weft_os_cpus_count(cpus);
    code = complete_config(&config, cpu_count);
    if (code != 0) {
        weft_os_cpus_destroy(cpus);
        return code;
    }
    weft_pool *pool = make_pool(&config, cpus, cpu_count);
    if (!pool)
        return weft_fail_stock(WEFT_ENOMEM);

    (void)weft_os_has_heavy_fence(); /* now, as it is far cheaper before there are threads */
    int refusal = weft_workers_ensure_minimum(pool);
    if (refusal == 0) {
        *result = pool;
        return 0;
    }
    code = weft_workers_fail(pool, refusal);
    (void)weft_pool_destroy(pool);
    return code;
}

void weft_pool_finish(weft_pool *pool) {
    if (weft_self()->employer == pool) {
        /* Once it has left, or it would wait for itself. */
        weft_self()->must_finish_employer = true;
        return;
    }
    weft_workers_wake_all(pool);
    weft_workers_join(pool);
    weft_hazard_await(WEFT_HAZARD_POOL, pool); /* guests on their way out */
    weft_set_close_ledger(&pool->set);
    WEFT_EVERY_STATION (station, pool)
        weft_station_abandon(station);
    weft_pool_release(pool);
}

bool weft_pool_adopt(weft_pool *pool) {
    if (WEFT_LIKELY((weft_pool_flags(pool) & (WEFT_DRAINING | WEFT_EXITING)) != WEFT_DRAINING) ||
        !weft_pool_is_quiet(pool))
        return false;
    uint32_t before = weft_set_raise(&pool->set, WEFT_CLOSED | WEFT_EXITING);
    return (before & WEFT_ORPHANED) && !(before & WEFT_EXITING);
}

static int destroy(weft_pool *pool) {
    uint64_t mark = weft_ledger_mark(&pool->set.ledger);
    weft_set_raise(&pool->set, WEFT_DESTROYING);
    bool was_paused = weft_set_lower(&pool->set, WEFT_PAUSED) & WEFT_PAUSED;
    weft_token_nudge(&pool->set.token); /* submits that are blocked */
    weft_pool_await_submitters(pool);
    if (was_paused)
        weft_workers_notify_all_kinds(pool);
    if (weft_scope_is_part_of(weft_self()->scope, pool)) {
        weft_default_pool_forget(pool);
        weft_set_raise(&pool->set, WEFT_DRAINING | WEFT_ORPHANED);
        return 0;
    }
    weft_set_raise(&pool->set, WEFT_DRAINING); /* lets the workers leave while we are being woken */
    weft_pool_await_quiet(pool, WEFT_FOREVER);
    weft_set_raise(&pool->set, WEFT_CLOSED | WEFT_EXITING);
    weft_default_pool_forget(pool);
    int code = weft_set_collect(&pool->set, mark);
    weft_pool_finish(pool);
    return code;
}

int weft_pool_destroy(weft_pool *pool) {
    if (!pool)
        return 0;
    /* Its locks and queues may be in any state, so the child leaves its memory alone. */
    if (weft_pool_is_inherited(pool))
        return weft_pool_resolve(&pool);
    bool enlisted = weft_thread_register_anyway();
    int code = destroy(pool);
    if (enlisted)
        weft_thread_delist();
    return code;
}
