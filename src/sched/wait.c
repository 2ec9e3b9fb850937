#include "sched/wait.h"

#include "base/alarm.h"
#include "sched/errand.h"
#include "sched/group.h"
#include "sched/jobs.h"

/* How often a blocked waiter looks again while a pool is short of threads. */
#define SHORTAGE_POLL WEFT_MS(10)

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
    weft_block(station);
    bool holds_up_alarms = WEFT_UNLIKELY(weft_on_timer_thread()) && !weft_alarms_hand_over();
    if (WEFT_UNLIKELY(must_poll(wait, station) || holds_up_alarms)) {
        if (wait->pool)
            weft_workers_notify_all_kinds(wait->pool);
        weft_instant poll = weft_deadline(SHORTAGE_POLL);
        deadline = WEFT_MIN(deadline, poll);
    }
    weft_event_sleep(wait->event, key, deadline);
    weft_unblock(station,
                 wait->job && !change_job_state(wait->job, WEFT_JOB_AWAITED, WEFT_JOB_STOLEN));
}

void weft_wait_step_aside(weft_pool *pool, weft_duration duration) {
    struct weft_station *station = weft_self()->station;
    uint64_t activity = weft_activity(pool);
    if (weft_station_is_guest(station) || weft_is_in_section() ||
        (weft_running(activity) != weft_pool_limit(pool) && !(activity & WEFT_ASSIGNED)) ||
        (weft_pool_flags(pool) & WEFT_PAUSED))
        return; /* its place is not what the queue lacks */
    weft_block(station);
    weft_nap(duration);
    weft_unblock(station, false);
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
    uint64_t places = station ? weft_leave_places(station) : 0;
    bool is_over = wait_until(wait, weft_deadline(timeout));
    if (WEFT_UNLIKELY(places))
        weft_take_places(station, places);
    return is_over;
}

/* ---- Waiting in a blocking section ---- */

static bool needs_waiters(weft_pool *pool) {
    return (weft_pool_flags(pool) & WEFT_PAUSED) || weft_load(&pool->shortage, SEQ_CST) ||
           weft_errands_are_held_at_cap(pool);
}

struct reluctance {
    const struct weft_wait *wait;
    weft_pool *pool;
    struct weft_watch watch;
    bool is_over;
};

/* The last of a pool's threads to block reports a stall, and must not wake itself each time. */
static void hear_of_stall(struct weft_watch *watch) {
    struct reluctance *reluctance = WEFT_CONTAINER(watch, struct reluctance, watch);
    if (needs_waiters(reluctance->pool))
        weft_event_signal(reluctance->wait->event);
}

static bool is_over_or_needed(void *arg, bool thorough) {
    struct reluctance *reluctance = arg;
    reluctance->is_over = reluctance->wait->is_over(reluctance->wait->arg, thorough);
    return reluctance->is_over || (thorough && needs_waiters(reluctance->pool));
}

static bool help_reluctantly(void *arg, bool thorough) {
    const struct weft_wait *wait = ((struct reluctance *)arg)->wait;
    return wait->help && wait->help(wait->arg, thorough);
}

bool weft_wait_until_needed(const struct weft_wait *wait) {
    struct reluctance reluctance = {
        .wait = wait, .pool = weft_self()->station->pool, .watch.notify = hear_of_stall};
    weft_token_watch(&reluctance.pool->stall, &reluctance.watch);
    weft_wait(&(struct weft_wait){wait->pool, wait->event, is_over_or_needed, help_reluctantly,
                                  &reluctance, NULL},
              WEFT_FOREVER);
    weft_token_unwatch(&reluctance.watch);
    return reluctance.is_over;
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
