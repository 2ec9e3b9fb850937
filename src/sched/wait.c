#include "sched/wait.h"

#include "base/alarm.h"
#include "sched/group.h"
#include "sched/jobs.h"

/* How often a blocked waiter looks again while a pool is short of threads. */
#define SHORTAGE_POLL WEFT_MS(10)

/* Gives up the thread's place in every pool that it is working for, and its seat in any call. */
static void block(struct weft_station *station) {
    if (station && (weft_forks_status(&station->forks) & ~(uint32_t)WEFT_FORKS_SHARED))
        weft_forks_share(&station->forks, 0);
    for (; station; station = station->outer) {
        weft_pool *pool = station->pool;
        struct weft_station *host = weft_load(&station->host, RELAXED);
        if (host)
            weft_fetch_sub(&host->members, 1, SEQ_CST);
        if (host != station) {
            if (weft_fetch_add(&pool->blocked, 1, RELAXED) + 1 >= pool->config.max_threads)
                weft_token_nudge(&pool->stall);
            weft_fetch_add(&pool->holds, 1, RELAXED); /* published by the next line */
            weft_store(&station->blocked, true, RELAXED);
            weft_duties_review_if(pool, weft_activity_add(pool, -WEFT_RUNNING));
        }
        weft_workers_notify_if_work(pool);
    }
}

/* At once, without asking for room: the first worker to finish a task makes up for it. */
static void resume(struct weft_station *station, bool has_seat) {
    for (; station; station = station->outer, has_seat = false) {
        weft_pool *pool = station->pool;
        struct weft_station *host = weft_load(&station->host, RELAXED);
        if (host && !has_seat)
            weft_fetch_add(&host->members, 1, RELAXED);
        if (host != station) {
            weft_store(&station->blocked, false, RELAXED);
            weft_duties_review_if(pool, weft_activity_add(pool, WEFT_RUNNING + WEFT_EPOCH));
            weft_fetch_sub(&pool->holds, 1, RELEASE); /* whoever sees this sees it running */
            weft_fetch_sub(&pool->blocked, 1, RELAXED);
        }
    }
}

/* The OS may give a thread later. At the cap none will come, which matters only to a joiner: a
 * submit wakes its group's waiters, but a fork wakes nobody who is blocked. */
static bool must_poll(const struct weft_wait *wait, struct weft_station *station) {
    uint32_t shortage = WEFT_NO_SHORTAGE;
    if (wait->pool)
        shortage = weft_load(&wait->pool->shortage, SEQ_CST); /* pairs with report_shortage */
    return shortage == WEFT_THREAD_REFUSED || (shortage != WEFT_NO_SHORTAGE && wait->job) ||
           (station && station->pool != wait->pool &&
            weft_load(&station->pool->shortage, RELAXED) == WEFT_THREAD_REFUSED);
}

/* False if the job is done. */
static bool change_job_state(weft_job *job, uint32_t from, uint32_t to) {
    return weft_cas(&job->state, &from, to, RELEASE); /* shows the thief the event's mark */
}

static void sleep_blocked(const struct weft_wait *wait, uint32_t key, weft_instant deadline) {
    struct weft_station *station = weft_self()->station;
    if (wait->job && !change_job_state(wait->job, WEFT_JOB_STOLEN, WEFT_JOB_AWAITED))
        return;
    block(station);
    bool holds_up_alarms = WEFT_UNLIKELY(weft_on_timer_thread()) && !weft_alarms_hand_over();
    if (WEFT_UNLIKELY(must_poll(wait, station) || holds_up_alarms)) {
        if (wait->pool)
            weft_workers_notify_if_work(wait->pool);
        weft_instant poll = weft_deadline(SHORTAGE_POLL);
        deadline = WEFT_MIN(deadline, poll);
    }
    weft_event_sleep(wait->event, key, deadline);
    resume(station, wait->job && !change_job_state(wait->job, WEFT_JOB_AWAITED, WEFT_JOB_STOLEN));
}

void weft_wait_step_aside(weft_pool *pool, weft_duration duration) {
    struct weft_station *station = weft_self()->station;
    uint64_t activity = weft_activity(pool);
    if (weft_station_is_guest(station) ||
        (weft_running(activity) != weft_pool_limit(pool) && !(activity & WEFT_ASSIGNED)) ||
        (weft_pool_flags(pool) & WEFT_PAUSED))
        return; /* its place is not what the queue lacks */
    block(station);
    weft_nap(duration);
    resume(station, false);
}

static inline bool wait_until(const struct weft_wait *wait, weft_instant deadline) {
    bool may_spin = !wait->pool || wait->pool->cpu_count > 1;
    struct weft_spin spin = weft_spin_begin(&weft_self()->waits, may_spin);

    for (;;) {
        if (wait->is_over(wait->arg, false))
            break;
        if (wait->help && wait->help(wait->arg, false)) {
            weft_spin_paid(&spin);
            spin = weft_spin_begin(spin.history, may_spin);
            continue;
        }
        if (weft_spin_again(&spin))
            continue;

        uint32_t key = weft_event_prepare(wait->event);
        if (wait->is_over(wait->arg, true))
            return true;
        if (wait->help && wait->help(wait->arg, true))
            continue;
        weft_instant slept_at = weft_os_now();
        if (slept_at >= deadline)
            return false;
        sleep_blocked(wait, key, deadline);
        weft_spin_slept(&spin, slept_at, weft_os_now());
        spin = weft_spin_begin(spin.history, false);
    }
    weft_spin_paid(&spin);
    return true;
}

bool weft_wait(const struct weft_wait *wait, weft_duration timeout) {
    if (timeout == 0)
        return wait->is_over(wait->arg, true);
    struct weft_station *station = weft_self()->station;
    if (!station && wait->pool)
        weft_store(&wait->pool->waits, weft_load(&wait->pool->waits, RELAXED) + 1, RELAXED);
    uint64_t had_places = 0; /* a bit for each pool that the thread is working for */
    uint64_t bit = 1;
    for (struct weft_station *at = station; at && bit; at = at->outer, bit <<= 1)
        had_places |= weft_station_leave_place(at) ? bit : 0;
    bool is_over = wait_until(wait, weft_deadline(timeout));
    for (; had_places; station = station->outer, had_places >>= 1)
        if (had_places & 1)
            weft_station_take_place(station);
    return is_over;
}

int weft_set_check_wait(struct weft_set *set, weft_duration timeout) {
    bool includes_caller = set->group ? weft_group_includes_caller(set->group)
                                      : weft_scope_is_part_of(weft_self()->scope, set->pool);
    int code = weft_check_duration(timeout, "timeout");
    if (code == 0 && includes_caller)
        code = weft_fail(WEFT_EDEADLOCK, "a task cannot wait for its own %s, '%s'",
                         set->group ? "group" : "pool", set->name);
    return code;
}

static bool pool_is_quiet(void *arg, bool thorough) {
    weft_pool *pool = arg;
    if (!thorough && (weft_running(weft_activity(pool)) > 0 || !weft_pool_is_drained(pool)))
        return false;
    return weft_pool_is_quiet(pool);
}

bool weft_pool_await_quiet(weft_pool *pool, weft_duration timeout) {
    struct weft_wait wait = {pool, &pool->set.changed, pool_is_quiet, NULL, pool, NULL};
    return weft_wait(&wait, timeout);
}

int weft_pool_wait_for(weft_pool *pool, weft_duration timeout) {
    int code = weft_pool_resolve(&pool);
    if (code == 0)
        code = weft_set_check_wait(&pool->set, timeout);
    if (code != 0)
        return code;
    uint64_t mark = weft_ledger_mark(&pool->set.ledger);
    return weft_pool_await_quiet(pool, timeout) ? weft_set_collect(&pool->set, mark)
                                                : WEFT_EPENDING;
}

int weft_pool_wait(weft_pool *pool) {
    return weft_pool_wait_for(pool, WEFT_FOREVER);
}
