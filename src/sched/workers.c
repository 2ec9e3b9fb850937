#include "sched/workers.h"

#include "base/log.h"
#include "sched/submit.h"

#include <errno.h>
#include <stdio.h>

/* ---- Starting ---- */

/* Called and returns with the lock held, but lets go of it while the OS works, so that other
 * submitters are not stalled. Nobody relies on the worker until it arrives, as that can be slow. */
static int start_worker(weft_pool *pool) {
    struct weft_station *station = weft_station_take(pool, WEFT_WORKER);
    if (!station)
        return ENOMEM;
    pool->workers++;
    pool->starting++;
    pool->arriving++;
    weft_fetch_add(&pool->threads, 1, RELAXED);
    weft_unlock(&pool->lock);

    weft_os_thread_config config = {weft_worker_main, station, pool->name, pool->config.stack_size,
                                    pool->cpus};
    weft_lock(&station->starting);
    int refusal = weft_os_thread_start(&station->thread, &config);
    weft_lock(&pool->lock);
    weft_unlock(&station->starting);

    pool->starting--;
    if (refusal == 0) {
        weft_set_lower(&pool->set, WEFT_NO_WORKERS);
    } else {
        pool->workers--;
        pool->arriving--;
        weft_fetch_sub(&pool->threads, 1, RELAXED);
        weft_station_vacate(station);
    }
    weft_event_signal(&pool->staffed);
    return refusal;
}

void weft_workers_arrive(weft_pool *pool) {
    weft_lock(&pool->lock);
    pool->arriving--;
    pool->founder = NULL;
    weft_activity_add(pool, WEFT_SEARCHING);
    weft_unlock(&pool->lock);
}

/* With the lock held: sleeps until a start ends or a thread leaves. */
static void await_staffing(weft_pool *pool) {
    uint32_t key = weft_event_prepare(&pool->staffed);
    weft_unlock(&pool->lock);
    weft_event_sleep(&pool->staffed, key, WEFT_FOREVER);
    weft_lock(&pool->lock);
}

int weft_workers_ensure_one(weft_pool *pool) {
    int refusal = 0;
    weft_lock(&pool->lock);
    while (refusal == 0 &&
           (weft_pool_flags(pool) & (WEFT_NO_WORKERS | WEFT_EXITING)) == WEFT_NO_WORKERS) {
        if (pool->starting > 0) {
            await_staffing(pool);
        } else {
            refusal = start_worker(pool);
            pool->founder = pool->arriving > 0 ? weft_self() : NULL;
        }
    }
    weft_unlock(&pool->lock);
    return refusal;
}

int weft_workers_ensure_minimum(weft_pool *pool) {
    int refusal = 0;
    weft_lock(&pool->lock);
    while (refusal == 0 && pool->workers < pool->min_workers &&
           !(weft_pool_flags(pool) & WEFT_EXITING))
        refusal = start_worker(pool);
    weft_unlock(&pool->lock);
    return refusal;
}

int weft_workers_fail(weft_pool *pool, int refusal) {
    if (refusal == ENOMEM)
        return weft_fail(WEFT_ENOMEM, "pool '%s' has no memory for a worker", pool->name);
    return weft_fail_errno(refusal, "pool '%s' cannot start a worker", pool->name);
}

/* ---- Waking ---- */

/* With the lock held: turns an idle worker into a searching one. */
static void rouse(weft_pool *pool, struct weft_station *station) {
    weft_list_remove(&pool->idle, &station->idle_link);
    weft_activity_add(pool, WEFT_SEARCHING);
    weft_store(&station->asleep, 0, RELEASE); /* hands `woken_at` to the sleeper */
}

/* The most recently idle one has the warmest cache, and the others get to retire. */
static struct weft_station *rouse_newest(weft_pool *pool) {
    if (!pool->idle.last)
        return NULL;
    struct weft_station *station = WEFT_CONTAINER(pool->idle.last, struct weft_station, idle_link);
    station->woken_at = weft_os_now();
    rouse(pool, station);
    return station;
}

static void report_shortage(weft_pool *pool, enum weft_shortage shortage, int refusal) {
    if (weft_exchange(&pool->shortage, shortage, SEQ_CST) == shortage)
        return;
    /* No stand-in is coming, so blocked joiners must watch for what they can run themselves. */
    WEFT_EACH_STATION (station, pool)
        weft_event_signal(&station->joined);

    char reason[128];
    char message[WEFT_LOG_MESSAGE_SIZE];
    if (shortage == WEFT_AT_THREAD_CAP)
        (void)snprintf(reason, sizeof reason, "it is at its cap, max_threads = %u",
                       pool->config.max_threads);
    else
        weft_os_describe_errno(refusal, reason, sizeof reason);
    (void)snprintf(message, sizeof message, "pool '%s' cannot start a worker: %s", pool->name,
                   reason);
    weft_hazard_clear(weft_own_hazard(WEFT_HAZARD_GROUP));
    weft_hazard_clear(weft_own_hazard(WEFT_HAZARD_POOL));
    weft_log(WEFT_LOG_WARNING, "%s", message);
}

/* With the lock held: whether the workers on their way leave room, and need, for one more. */
static bool wants_new_worker(weft_pool *pool) {
    if (pool->founder == weft_self()) {
        pool->founder = NULL; /* it has started one for this very task */
        return false;
    }
    return weft_running(weft_activity(pool)) + pool->arriving < weft_pool_limit(pool);
}

void weft_workers_wake(weft_pool *pool) {
    enum weft_shortage shortage = WEFT_NO_SHORTAGE;
    int refusal = 0;
    weft_lock(&pool->lock);
    bool needed = weft_pool_needs_searcher(pool, weft_activity(pool)) &&
                  !(weft_pool_flags(pool) & WEFT_EXITING);
    struct weft_station *sleeper = needed ? rouse_newest(pool) : NULL;
    if (needed && !sleeper && wants_new_worker(pool)) {
        if (pool->workers >= pool->config.max_threads)
            shortage = WEFT_AT_THREAD_CAP;
        else
            refusal = start_worker(pool);
        if (refusal != 0)
            shortage = WEFT_THREAD_REFUSED;
        else if (shortage == WEFT_NO_SHORTAGE)
            weft_store(&pool->shortage, WEFT_NO_SHORTAGE, RELAXED);
    }
    weft_unlock(&pool->lock);

    if (sleeper)
        weft_os_wake_one(&sleeper->asleep);
    else if (shortage != WEFT_NO_SHORTAGE)
        report_shortage(pool, shortage, refusal);
}

void weft_workers_wake_all(weft_pool *pool) {
    weft_lock(&pool->lock);
    for (struct weft_station *sleeper; (sleeper = rouse_newest(pool));)
        weft_os_wake_one(&sleeper->asleep);
    weft_unlock(&pool->lock);
}

/* ---- Parking and retiring ---- */

/* A stand-in that is no longer needed stays this long, in case its worker blocks again. */
#define SURPLUS_TIMEOUT WEFT_MS(10)
/* A worker that could not retire because of a passing state asks again no sooner than this. */
#define RETRY_TIMEOUT WEFT_MS(10)

/* With the lock held. */
static weft_duration idle_timeout(weft_pool *pool) {
    if (pool->workers <= pool->min_workers)
        return WEFT_FOREVER;
    bool surplus = pool->workers > weft_pool_limit(pool);
    return WEFT_MIN(pool->config.idle_timeout, surplus ? SURPLUS_TIMEOUT : WEFT_FOREVER);
}

/* With the lock held: 0 if the idle worker may retire, else how long until it should ask again.
 * Accepted work must always have a worker, since starting one can fail. So the last one raises a
 * flag, and stays if a submitter or a guest may have missed it. */
static weft_duration time_to_stay(weft_pool *pool, weft_duration idle_for) {
    if (pool->starting > 0)
        return RETRY_TIMEOUT;
    weft_duration timeout = idle_timeout(pool);
    if (timeout > idle_for)
        return timeout == WEFT_FOREVER ? timeout : timeout - idle_for;
    if (pool->workers > 1)
        return 0;
    weft_set_raise(&pool->set, WEFT_NO_WORKERS);
    weft_duration stay = 0;
    if (weft_pool_has_submitters(pool) || weft_pool_has_guests(pool))
        stay = WEFT_MAX(pool->config.idle_timeout, RETRY_TIMEOUT);
    else if (weft_pool_has_tasks(pool))
        stay = weft_pool_flags(pool) & WEFT_PAUSED ? WEFT_FOREVER : RETRY_TIMEOUT;
    if (stay != 0)
        weft_set_lower(&pool->set, WEFT_NO_WORKERS);
    return stay;
}

/* False if the worker has retired. */
static bool sleep_until_roused(struct weft_station *station, weft_instant since,
                               weft_duration timeout) {
    weft_pool *pool = station->pool;
    for (weft_instant deadline = weft_instant_after(since, timeout);;) {
        weft_os_park(&station->asleep, 1, deadline);
        if (!weft_load(&station->asleep, ACQUIRE))
            return true;
        weft_instant now = weft_os_now();
        if (now < deadline)
            continue;
        weft_lock(&pool->lock);
        weft_duration stay =
            weft_load(&station->asleep, RELAXED) ? time_to_stay(pool, now - since) : 1;
        if (stay == 0) {
            weft_list_remove(&pool->idle, &station->idle_link);
            pool->workers--;
            weft_store(&pool->shortage, WEFT_NO_SHORTAGE, RELAXED);
        }
        weft_unlock(&pool->lock);
        if (stay == 0)
            return false;
        deadline = weft_instant_after(now, stay);
    }
}

bool weft_workers_park(struct weft_station *station, struct weft_spin *spin) {
    weft_pool *pool = station->pool;
    weft_lock(&pool->lock);
    uint64_t activity = weft_activity_add(pool, -WEFT_SEARCHING);
    if (weft_pool_flags(pool) & WEFT_EXITING) {
        pool->workers--;
        weft_unlock(&pool->lock);
        return false;
    }
    weft_store(&station->asleep, 1, RELAXED);
    weft_list_append(&pool->idle, &station->idle_link);
    weft_duration timeout = idle_timeout(pool);
    weft_unlock(&pool->lock);

    /* Whoever published work before we stopped searching has left it to us. */
    if (weft_running(activity) < weft_pool_limit(pool) && weft_pool_has_work(pool, true)) {
        weft_lock(&pool->lock);
        if (weft_load(&station->asleep, RELAXED))
            rouse(pool, station);
        weft_unlock(&pool->lock);
        return true;
    }

    for (int kind = WEFT_HAZARD_POOL_TAIL; kind < WEFT_HAZARD_KINDS; kind++)
        weft_hazard_clear(weft_own_hazard(kind));
    if (weft_searching(activity) + weft_running(activity) == 0)
        weft_fifo_trim(&pool->set.fifo);

    weft_instant slept_at = weft_os_now();
    if (!sleep_until_roused(station, slept_at, timeout))
        return false;
    weft_instant now = weft_os_now();
    if (station->woken_at > slept_at)
        weft_spin_note_wake(now - station->woken_at);
    weft_spin_slept(spin, slept_at, now);
    return true;
}

/* ---- Leaving. Each thread joins the one that left before it, and destroy joins the last. ---- */

void weft_workers_leave(struct weft_station *station, bool detach) {
    weft_pool *pool = station->pool;
    weft_lock(&station->starting);
    weft_os_thread *own = station->thread;
    weft_unlock(&station->starting);

    weft_os_thread *previous = NULL;
    weft_lock(&pool->lock);
    if (!detach) {
        previous = pool->last_to_leave;
        pool->last_to_leave = own;
    }
    weft_station_vacate(station);
    weft_stations_shrink(pool);
    weft_fetch_sub(&pool->threads, 1,
                   RELEASE); /* a reader of the count sees the stop hook's work */
    weft_event_signal(&pool->staffed);
    weft_unlock(&pool->lock);

    if (previous)
        weft_os_thread_join(previous);
    if (detach)
        weft_os_thread_detach(own);
}

void weft_workers_join(weft_pool *pool) {
    weft_workers_wake_all(pool);
    weft_lock(&pool->lock);
    while (weft_load(&pool->threads, RELAXED) > 0)
        await_staffing(pool);
    weft_os_thread *last = pool->last_to_leave;
    weft_unlock(&pool->lock);
    if (last)
        weft_os_thread_join(last);
}
