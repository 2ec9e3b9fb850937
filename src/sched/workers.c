#include "sched/workers.h"

#include "base/log.h"
#include "sched/group.h"
#include "sched/sleep.h"
#include "sched/submit.h"

#include <errno.h>
#include <stdio.h>

/* ---- Starting ---- */

/* Called and returns with the lock held, but lets go of it while the OS works, so that other
 * submitters are not stalled. Nobody relies on the worker until it arrives, as that can be slow. */
static int start_worker(weft_pool *pool, unsigned role) {
    if (weft_load(&pool->threads, RELAXED) >= pool->config.max_threads) {
        /* Only threads on their way out fill the cap, so one of those turns back. */
        pool->workers++;
        pool->arriving++;
        pool->recalled++;
        weft_set_lower(&pool->set, WEFT_NO_WORKERS);
        return 0;
    }
    struct weft_station *station = weft_station_take(pool, WEFT_WORKER);
    if (!station)
        return ENOMEM;
    pool->workers++;
    pool->starting++;
    pool->arriving++;
    weft_fetch_add(&pool->threads, 1, RELAXED);
    weft_duties_enroll(station, role);
    weft_unlock(&pool->lock);
    weft_thread_refresh_samplers(WEFT_FOREVER); /* their streams may have gone to another pool */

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
        weft_duties_strike_off(station);
        weft_station_vacate(station);
    }
    weft_event_signal(&pool->staffed);
    return refusal;
}

void weft_workers_arrive(struct weft_station *station) {
    weft_pool *pool = station->pool;
    weft_lock(&pool->lock);
    station->retired = false;
    weft_duties_review(pool);
    pool->arriving--;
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
            weft_store(&pool->founder, weft_self(), RELAXED);
            refusal = start_worker(pool, WEFT_ANY_ROLE);
            if (refusal != 0)
                weft_store(&pool->founder, NULL, RELAXED);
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
        refusal = start_worker(pool, WEFT_ANY_ROLE);
    weft_unlock(&pool->lock);
    return refusal;
}

int weft_workers_fail(weft_pool *pool, int refusal) {
    if (refusal == ENOMEM)
        return weft_fail(WEFT_ENOMEM, "pool '%s' has no memory for a worker", pool->name);
    return weft_fail_errno(refusal, "pool '%s' cannot start a worker", pool->name);
}

/* Waiters keep asking for a thread that was refused, so those that are asleep must hear of it: the
 * pool's, and those of the group that the caller is submitting to. */
static void alert_waiters(weft_pool *pool, bool is_news) {
    weft_group *group = (weft_group *)weft_load(weft_own_hazard(WEFT_HAZARD_GROUP), RELAXED);
    if (group)
        weft_event_signal(&group->set.changed);
    if (is_news)
        weft_event_signal(&pool->set.changed);
}

/* With the lock held. False if there was none. */
static bool end_shortage(weft_pool *pool) {
    uint32_t ended = weft_exchange(&pool->shortage, WEFT_NO_SHORTAGE, RELAXED);
    weft_duties_review(pool);
    return ended != WEFT_NO_SHORTAGE;
}

static void report_shortage(weft_pool *pool, enum weft_shortage shortage, int refusal) {
    bool is_news = weft_exchange(&pool->shortage, shortage, SEQ_CST) != shortage;
    if (shortage == WEFT_THREAD_REFUSED)
        alert_waiters(pool, is_news);
    uint64_t activity = weft_activity(pool);
    weft_duties_review_if(pool, activity);
    if (activity & WEFT_ASSIGNED) /* news or not: the role was filled while the start lasted */
        (void)weft_workers_call_by_duty(pool);
    if (!is_news)
        return;
    /* No stand-in is coming, so blocked joiners must watch for what they can run themselves. */
    WEFT_EVERY_STATION (station, pool)
        weft_event_signal(&station->joined);
    weft_token_nudge(&pool->stall);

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

/* Called with the lock held, which it releases. */
static void grow(weft_pool *pool, bool is_needed, unsigned role) {
    enum weft_shortage shortage = WEFT_NO_SHORTAGE;
    int refusal = 0;
    bool withdraws_cover = false; /* for other roles, which may still have no thread */
    /* A start does not disprove a shortage that arises during it. */
    unsigned failures = pool->failed_growths;
    if (is_needed && !(weft_pool_flags(pool) & WEFT_EXITING)) {
        if (pool->workers >= pool->config.max_threads)
            shortage = WEFT_AT_THREAD_CAP;
        else
            refusal = start_worker(pool, role);
        if (refusal != 0)
            shortage = WEFT_THREAD_REFUSED;
        if (shortage != WEFT_NO_SHORTAGE)
            pool->failed_growths++;
        else if (pool->failed_growths == failures)
            withdraws_cover = end_shortage(pool) && pool->roles;
    }
    weft_unlock(&pool->lock);
    if (shortage != WEFT_NO_SHORTAGE)
        report_shortage(pool, shortage, refusal);
    else if (withdraws_cover)
        weft_workers_wake(pool);
}

bool weft_workers_add(weft_pool *pool) {
    /* One submit needs one worker, and none if its task has been taken by now. */
    struct weft_thread *self = weft_self();
    if (weft_cas(&pool->founder, &self, NULL, SEQ_CST) ||
        !weft_pool_has_work(pool, WEFT_SERVES_ALL, true))
        return true;

    weft_lock(&pool->lock);
    uint64_t activity = weft_activity(pool);
    bool is_up_to_us = !pool->idle.last && !(activity & WEFT_ASSIGNED);
    grow(pool,
         is_up_to_us && weft_pool_needs_searcher(pool, activity) &&
             weft_running(activity) + pool->arriving < weft_pool_limit(pool),
         WEFT_ANY_ROLE);
    return is_up_to_us;
}

void weft_workers_add_for(weft_pool *pool, weft_priorities levels) {
    weft_lock(&pool->lock);
    unsigned role = weft_duties_vacancy(pool, levels);
    grow(pool, role != WEFT_ANY_ROLE, role);
}

void weft_workers_add_for_errand(weft_pool *pool) {
    weft_lock(&pool->lock);
    if (pool->errands.first && weft_errands_are_at_cap(pool)) {
        weft_unlock(&pool->lock);
        weft_token_nudge(&pool->stall); /* news or not: the shortage may be an old one */
        report_shortage(pool, WEFT_AT_THREAD_CAP, 0);
        return;
    }
    bool is_needed = pool->errands.first && weft_searching(weft_activity(pool)) == 0 &&
                     !weft_workers_wake_newest(pool) && pool->arriving == 0;
    grow(pool, is_needed, WEFT_ANY_ROLE);
}

/* ---- Retiring ---- */

/* A stand-in that is no longer needed stays this long, in case its worker blocks again. */
#define SURPLUS_TIMEOUT WEFT_MS(10)
/* A worker that could not retire because of a passing state asks again no sooner than this. */
#define RETRY_TIMEOUT WEFT_MS(10)

/* Accepted work must always have a worker, since starting one can fail. So the last one raises a
 * flag, and stays if a submitter or a guest may have missed it. */
static weft_duration last_worker_stay(weft_pool *pool) {
    weft_set_raise(&pool->set, WEFT_NO_WORKERS);
    weft_duration stay = 0;
    struct weft_counts counts = weft_pool_read(pool);
    if (weft_delayed(&counts) > 0)
        stay = WEFT_FOREVER; /* the end of each delay wakes it */
    else if (weft_pool_has_submitters(pool) || weft_pool_has_guests(pool) ||
             weft_load(&pool->holds, ACQUIRE) > 0)
        stay = WEFT_MAX(pool->config.idle_timeout, RETRY_TIMEOUT);
    else if (weft_pool_has_tasks(pool))
        stay = weft_pool_flags(pool) & WEFT_PAUSED ? WEFT_FOREVER : RETRY_TIMEOUT;
    if (stay != 0)
        weft_set_lower(&pool->set, WEFT_NO_WORKERS);
    return stay;
}

static weft_duration time_to_stay(weft_pool *pool, weft_duration idle_for) {
    if (weft_pool_flags(pool) & WEFT_EXITING)
        return 0;
    if (pool->workers <= pool->min_workers)
        return WEFT_FOREVER;
    bool surplus = pool->workers > weft_pool_limit(pool);
    weft_duration timeout =
        WEFT_MIN(pool->config.idle_timeout, surplus ? SURPLUS_TIMEOUT : WEFT_FOREVER);
    if (timeout > idle_for)
        return timeout == WEFT_FOREVER ? timeout : timeout - idle_for;
    if (pool->starting > 0)
        return RETRY_TIMEOUT;
    return pool->workers > 1 ? 0 : last_worker_stay(pool);
}

weft_duration weft_workers_retire(struct weft_station *station, weft_duration idle_for) {
    weft_pool *pool = station->pool;
    if (weft_load(&pool->founder, RELAXED)) /* its worker is no longer on the way to any task */
        weft_store(&pool->founder, NULL, RELAXED);
    weft_duration stay = time_to_stay(pool, idle_for);
    if (stay == 0) {
        pool->workers--;
        station->retired = true;
        end_shortage(pool);
    }
    return stay;
}

/* ---- Leaving. Each thread joins the one that left before it, and destroy joins the last. ---- */

bool weft_workers_leave(struct weft_station *station, bool last_user) {
    weft_pool *pool = station->pool;
    weft_lock(&station->starting);
    weft_os_thread *own = station->thread;
    weft_unlock(&station->starting);

    /* The default pool is rarely destroyed, so nobody would join the last of its threads. */
    weft_os_thread *previous = NULL;
    weft_lock(&pool->lock);
    if (pool->recalled > 0) {
        pool->recalled--;
        weft_unlock(&pool->lock);
        return false;
    }
    if (last_user || (pool->is_default && !(weft_pool_flags(pool) & WEFT_DESTROYING))) {
        weft_os_thread_detach(own);
    } else {
        previous = pool->last_to_leave;
        pool->last_to_leave = own;
    }
    weft_duties_strike_off(station);
    weft_station_vacate(station);
    weft_stations_shrink(pool);
    weft_fetch_sub(&pool->threads, 1, RELEASE); /* its reader sees the stop hook's work */
    weft_event_signal(&pool->staffed);
    weft_unlock(&pool->lock);

    if (previous)
        weft_os_thread_join(previous);
    return true;
}

/* Threads end in about the time that a wake takes, so a spin often saves two sleeps. */
void weft_workers_join(weft_pool *pool) {
    struct weft_spin spin = weft_spin_begin(&(struct weft_spin_history){0}, pool->cpu_count > 1);
    while (weft_load(&pool->threads, RELAXED) > 0 && weft_spin_again(&spin))
        continue;
    weft_lock(&pool->lock);
    while (weft_load(&pool->threads, RELAXED) > 0)
        await_staffing(pool);
    weft_os_thread *last = pool->last_to_leave;
    weft_unlock(&pool->lock);
    while (last && !weft_os_thread_try_join(last))
        if (!weft_spin_again(&spin)) {
            weft_os_thread_join(last);
            break;
        }
}
