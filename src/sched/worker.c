/* The one worker loop: search for work, run it while there is any, park. */
#include "sched/worker.h"

#include "base/log.h"
#include "sched/sleep.h"
#include "sched/spares.h"

static bool sees_work(struct weft_worker *worker, bool thorough) {
    return weft_pool_has_work(worker->pool, weft_worker_levels(worker), thorough);
}

static bool sees_work_or_errand(struct weft_worker *worker, bool thorough) {
    return sees_work(worker, thorough) || weft_errands_are_due(worker->pool);
}

/* Turns a searching worker into a running one, if the pool has room or an errand. */
static bool begin_running(weft_pool *pool) {
    uint64_t activity = weft_activity(pool);
    while (weft_pool_has_room(pool, activity) || weft_errands_are_due(pool))
        if (weft_cas(&pool->activity, &activity,
                     activity - WEFT_SEARCHING + WEFT_RUNNING + WEFT_EPOCH, SEQ_CST))
            return true;
    return false;
}

static void run_while_there_is_work(struct weft_worker *worker, bool thorough) {
    weft_pool *pool = worker->pool;
    weft_pace_begin_stint(&worker->pace);
    while (weft_worker_run_something(worker, thorough) && !weft_pool_is_overstaffed(pool) &&
           sees_work(worker, false)) {
        thorough = weft_pace_lap(&worker->pace, worker->claim.count + worker->further);
        if (WEFT_UNLIKELY(worker->drained))
            weft_pace_drained(&worker->pace, worker->drained);
        if (!thorough)
            continue;
        weft_worker_patrol(worker);
        weft_pace_patrolled(&worker->pace);
        if (weft_pool_is_overstaffed(pool) ||
            (weft_load(&pool->shortage, RELAXED) && weft_errands_are_due(pool)))
            break;
    }
    if (weft_pace_end_stint(&worker->pace) && !weft_pool_is_overstaffed(pool))
        weft_worker_patrol(worker);
}

static void run_stint(struct weft_worker *worker, bool thorough) {
    weft_pool *pool = worker->pool;
    /* For the logger and the destructors that run between tasks, which may fork too. */
    struct weft_scope between_tasks = {.pool = pool, .token = &pool->set.token};
    weft_self()->scope = &between_tasks;
    weft_self()->station = worker->station;
    weft_forks_reset_private_end();
    if (weft_errands_are_due(pool)) /* whoever saw this worker searching has left them to it */
        weft_errands_run(worker->station);
    if (!weft_pool_is_overstaffed(pool))
        run_while_there_is_work(worker, thorough);
    weft_self()->scope = NULL;
    weft_self()->station = NULL;
    weft_pool_note_drained(pool);
    if (weft_running(weft_activity_add(pool, WEFT_SEARCHING - WEFT_RUNNING)) == 0)
        weft_event_signal(&pool->set.changed);
}

/* What a worker that has run out of work does about it. */
struct rest {
    bool looks_again, spins;
    weft_duration doze;
};

static struct rest plan_rest(struct weft_worker *worker, bool just_woken, bool ran) {
    weft_pool *pool = worker->pool;
    uint64_t activity = weft_activity(pool);
    unsigned awake = weft_searching(activity) + weft_running(activity);
    unsigned limit = weft_pool_limit(pool);
    if (weft_running(activity) >= limit)
        return (struct rest){0};
    if (ran && worker->last_work == WEFT_RAN_LAZY_JOB)
        return (struct rest){.doze = WEFT_LONGEST_DOZE};
    /* One spinner serves a queue, and the one that was there first has a CPU to itself. */
    if (just_woken && awake > 1 && worker->last_work != WEFT_RAN_JOB && !(activity & WEFT_ASSIGNED))
        return (struct rest){.doze =
                                 weft_pace_time_to_doze(&worker->pace, activity / WEFT_EPOCH, ran)};
    bool has_cpu = pool->cpu_count > 1 && (!just_woken || awake <= pool->cpu_count);
    return (struct rest){.looks_again = true, .spins = has_cpu && awake <= limit};
}

/* False if the spin ended with no work in sight. */
static bool spin_for_work(struct weft_worker *worker, struct weft_spin *spin) {
    weft_pool *pool = worker->pool;
    if (spin->allowed)
        weft_pace_let_tasks_gather(&worker->pace, &pool->waits);
    while (!sees_work_or_errand(worker, false))
        if ((weft_pool_flags(pool) & WEFT_EXITING) || !weft_spin_again(spin))
            return false;
    weft_spin_paid(spin);
    return true;
}

static void work(struct weft_worker *worker) {
    weft_pool *pool = worker->pool;
    struct weft_sleeper sleeper = {.station = worker->station};
    for (bool just_woken = true;;) {
        bool ran = (!just_woken || sees_work_or_errand(worker, true)) && begin_running(pool);
        if (ran) {
            run_stint(worker, just_woken);
            sleeper.idle_since = 0;
        }
        if (weft_pool_adopt(pool))
            weft_pool_finish(pool);

        struct rest rest = plan_rest(worker, just_woken, ran);
        struct weft_spin spin = weft_spin_begin(&worker->pace.searches, rest.spins);
        just_woken = !rest.looks_again || !spin_for_work(worker, &spin);
        if (just_woken && !weft_workers_park(&sleeper, &spin, rest.doze))
            return;
    }
}

static void serve(struct weft_station *station) {
    weft_pool *pool = station->pool;
    const weft_pool_config *config = &pool->config;
    weft_log(WEFT_LOG_DEBUG, "pool '%s': worker %u has started", pool->name, station->worker);
    if (config->worker_start)
        config->worker_start(station->worker, config->worker_arg);
    weft_clear_error();

    weft_workers_arrive(station);
    work(&(struct weft_worker){.pool = pool, .station = station, .pace.batch_size = 1});

    weft_spares_free(station);
    if (config->worker_stop)
        config->worker_stop(station->worker, config->worker_arg);
    weft_log(WEFT_LOG_DEBUG, "pool '%s': worker %u is leaving", pool->name, station->worker);
    weft_clear_error();
}

void weft_worker_main(void *arg) {
    struct weft_station *station = arg;
    weft_pool *pool = station->pool;
    struct weft_thread *self = weft_self();
    weft_thread_enlist();
    self->employer = pool;
    station->outer = NULL;
    do
        serve(station);
    while (!weft_workers_leave(station, self->must_finish_employer));
    self->employer = NULL;
    if (self->must_finish_employer)
        weft_pool_finish(pool);
    weft_clear_error();
    weft_thread_delist();
}
