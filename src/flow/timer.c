/* A timer is an alarm that submits a firing, and a firing that sets the alarm as it ends. Only one
 * of the two is ever under way, so firings cannot overlap. */
#include "base/alarm.h"
#include "flow/destination.h"
#include "sched/solo.h"
#include "sched/wait.h"

#include <weft/timer.h>

#define REFUSAL_PAUSE WEFT_MS(10)

/* It holds a reference to its timer, which may stop and be destroyed while it is queued. */
struct firing {
    struct weft_solo solo;
    weft_timer *timer;
    unsigned references; /* this and the rest are under the timer's lock */
    bool is_accepted, has_started;
};

struct weft_timer {
    /* Constant. */
    struct weft_set *set;
    struct weft_station *anchor;
    weft_fn fn;
    void *arg;
    weft_task_config task; /* the user's, with the timer's own name and token */
    weft_duration period;
    weft_subscription *subscription;
    unsigned generation;
    size_t size;

    struct weft_alarm alarm;
    struct weft_event became_done;

    struct weft_lock lock; /* guards the rest, and comes before the alarms' */
    unsigned references;
    weft_instant tick;     /* the one that the alarm or the firing is for */
    struct firing *firing; /* from just before its submit until it ends */
    bool is_armed;
    bool is_busy; /* in an attempt, or between its last one and its end */
    bool is_done;
    bool was_canceled;                   /* by a call or its token */
    const struct weft_thread *concluder; /* the thread that has, or had, the hook to call */
    const weft_error *error;             /* once it has stopped: what a check reports */
    weft_timer_stats stats;

    _Alignas(max_align_t) unsigned char bytes[]; /* the copied argument, then the name */
};

/* ---- References ---- */

static void release_and_unlock(weft_timer *timer) {
    bool is_last = --timer->references == 0;
    weft_unlock(&timer->lock);
    if (!is_last)
        return;
    weft_error_release(timer->error);
    weft_token_destroy(timer->task.token);
    weft_set_let_go(timer->set, timer->anchor);
    weft_os_free(timer, timer->size);
}

static void release(weft_timer *timer) {
    weft_lock(&timer->lock);
    release_and_unlock(timer);
}

static void release_firing(struct weft_solo *solo, unsigned count) {
    struct firing *firing = (struct firing *)solo;
    weft_timer *timer = firing->timer;
    weft_lock(&timer->lock);
    firing->references -= count;
    bool is_last = firing->references == 0;
    weft_unlock(&timer->lock);
    if (!is_last)
        return;
    weft_solo_destroy(solo);
    weft_os_free(firing, sizeof *firing);
    release(timer);
}

/* ---- Stopping. The caller has a reference, which the hook cannot take away. ---- */

/* Calls the hook if its time has come, without the lock meanwhile. */
static void conclude_if_due(weft_timer *timer) {
    if (!timer->stats.stopped || timer->is_busy || timer->concluder)
        return;
    timer->concluder = weft_self();
    if (timer->task.done) {
        weft_outcome outcome = {weft_error_code(timer->error), timer->stats.fired > 0,
                                timer->error};
        weft_unlock(&timer->lock);
        struct weft_verdict saved = weft_last_error_take();
        timer->task.done(timer->arg, &outcome);
        weft_last_error_restore(saved);
        weft_lock(&timer->lock);
    }
    timer->is_done = true;
    weft_event_signal(&timer->became_done);
}

/* With the lock held: the ticks since the firing's own. */
static uint64_t ticks_passed(const weft_timer *timer) {
    if (timer->period == 0 || timer->stats.stopped)
        return 0;
    weft_duration late = weft_os_now() - timer->tick;
    return late > 0 ? (uint64_t)((late - 1) / timer->period) : 0;
}

/* With the lock held. */
static void mark_stopped(weft_timer *timer, const weft_error *reason) {
    if (timer->firing)
        timer->stats.missed += ticks_passed(timer);
    timer->stats.stopped = true;
    timer->error = weft_error_keep(reason);
}

static void withdraw(struct firing *firing, const weft_error *reason) {
    bool enlisted = weft_thread_register_anyway();
    weft_solo_withdraw(&firing->solo, reason);
    release_firing(&firing->solo, 1);
    if (enlisted)
        weft_thread_delist();
}

/* With the lock held, before and after. */
static void stop(weft_timer *timer, const weft_error *reason) {
    if (timer->stats.stopped)
        return;
    mark_stopped(timer, reason);
    timer->was_canceled = weft_error_code(reason) == WEFT_ECANCELED;
    bool was_armed = timer->is_armed;
    struct firing *firing = timer->firing;
    if (firing)
        firing->references++;
    weft_unlock(&timer->lock);
    if (was_armed)
        weft_alarm_cancel(&timer->alarm);
    if (firing)
        withdraw(firing, reason);
    weft_lock(&timer->lock);
    conclude_if_due(timer);
}

/* With the lock held, before and after. A firing that was submitted before a close still runs. */
static void stop_if_due(weft_timer *timer) {
    const weft_error *reason = weft_token_cause(timer->task.token);
    bool has_firing = timer->firing && timer->firing->is_accepted;
    if (!reason && !has_firing && weft_set_is_closed(timer->set))
        reason = weft_error_stock(WEFT_ECLOSED);
    if (reason)
        stop(timer, reason);
}

static void lock_and_keep(weft_timer *timer) {
    weft_lock(&timer->lock);
    timer->references++;
}

static void cancel_for(const weft_error *reason, void *timer) {
    lock_and_keep(timer);
    stop(timer, reason);
    release_and_unlock(timer);
}

/* ---- Firings ---- */

/* With the lock held. */
static void arm(weft_timer *timer, weft_instant when) {
    timer->is_armed = !timer->stats.stopped;
    if (timer->is_armed)
        weft_alarm_set(&timer->alarm, when);
}

static int run_firing(struct weft_solo *solo, void *unused) {
    struct firing *firing = (struct firing *)solo;
    weft_timer *timer = firing->timer;
    (void)unused;
    weft_lock(&timer->lock);
    firing->is_accepted = true;
    stop_if_due(timer);
    bool starts = timer->is_busy = !timer->stats.stopped;
    timer->stats.fired += starts && !firing->has_started;
    firing->has_started |= starts;
    weft_unlock(&timer->lock);
    return starts ? timer->fn(timer->arg) : 0;
}

/* Between attempts the timer is not busy, so a destroy need not wait for the next. */
static bool should_retry(const weft_error *error, void *arg) {
    weft_timer *timer = arg;
    bool (*ask)(const weft_error *, void *) = timer->task.retry.should_retry;
    if (ask && !ask(error, timer->arg))
        return false;
    weft_lock(&timer->lock);
    bool retries = !timer->stats.stopped;
    timer->is_busy = !retries;
    weft_unlock(&timer->lock);
    return retries;
}

/* With the lock held. Gives an error for the caller to release. */
static const weft_error *end_only_firing(weft_timer *timer, const weft_outcome *outcome) {
    const weft_error *stale = timer->error;
    if (timer->stats.stopped && !timer->is_busy)
        return NULL;
    mark_stopped(timer, outcome->error);
    return stale;
}

static void firing_ended(struct weft_solo *solo, const weft_outcome *outcome) {
    struct firing *firing = (struct firing *)solo;
    weft_timer *timer = firing->timer;
    const weft_error *stale = NULL;
    weft_lock(&timer->lock);
    if (timer->is_busy || !timer->stats.stopped) {
        timer->stats.failed += firing->has_started && outcome->code != 0;
        timer->stats.missed += !firing->has_started;
    }
    uint64_t skipped = ticks_passed(timer);
    timer->stats.missed += skipped;
    timer->firing = NULL;
    if (timer->period == 0)
        stale = end_only_firing(timer, outcome);
    timer->is_busy = false;
    stop_if_due(timer);
    timer->tick += (weft_duration)skipped * timer->period;
    timer->tick = weft_instant_after(timer->tick, timer->period);
    arm(timer, timer->tick);
    conclude_if_due(timer);
    weft_unlock(&timer->lock);
    weft_error_release(stale);
}

static void ignore_outcome(void *arg, const weft_outcome *outcome) {
    (void)arg;
    (void)outcome;
}

static const struct weft_solo_hooks firing_hooks = {
    .run = run_firing, .ended = firing_ended, .release = release_firing};

static struct firing *make_firing(weft_timer *timer) {
    struct firing *firing = weft_os_alloc(sizeof *firing);
    if (!firing)
        return NULL;
    *firing = (struct firing){.timer = timer, .references = 1};
    weft_task_config config = timer->task;
    config.done = ignore_outcome;
    config.copy_size = 0;
    config.token = NULL; /* it withdraws the firing instead, which is no failure */
    config.retry.should_retry = should_retry;
    if (weft_solo_init(&firing->solo, &firing_hooks, timer->set, timer, &config) == 0)
        return firing;
    weft_os_free(firing, sizeof *firing);
    return NULL;
}

/* With the lock held, before and after. */
static int submit(weft_timer *timer, struct firing *firing) {
    timer->firing = firing;
    firing->references += WEFT_SOLO_RELEASES;
    weft_unlock(&timer->lock);
    int code = weft_solo_submit(&firing->solo, true);
    weft_lock(&timer->lock);
    firing->is_accepted = code == 0;
    if (code != 0) {
        timer->firing = NULL;
        firing->references -= WEFT_SOLO_RELEASES;
    }
    return code;
}

/* With the lock held, before and after. */
static void fire(weft_timer *timer) {
    timer->is_armed = false;
    stop_if_due(timer);
    if (timer->stats.stopped)
        return;
    weft_unlock(&timer->lock);
    struct firing *firing = make_firing(timer);
    weft_lock(&timer->lock);
    timer->references += firing != NULL;
    int code = firing && !timer->stats.stopped ? submit(timer, firing) : WEFT_ENOMEM;
    if (code == WEFT_ECLOSED)
        stop(timer, weft_error_stock(WEFT_ECLOSED));
    else if (code != 0)
        arm(timer, weft_deadline(REFUSAL_PAUSE));
    if (firing) {
        weft_unlock(&timer->lock);
        release_firing(&firing->solo, 1);
        weft_lock(&timer->lock);
    }
}

/* A destroy waits for this before it gives up the handle's reference. */
static void ring(struct weft_alarm *alarm) {
    weft_timer *timer = WEFT_CONTAINER(alarm, weft_timer, alarm);
    lock_and_keep(timer);
    fire(timer);
    release_and_unlock(timer);
}

/* ---- Making one ---- */

static int check_config(const weft_timer_config *config, struct weft_set *set, void *arg) {
    int code = weft_check_duration(config->delay, "delay");
    if (code == 0)
        code = weft_check_duration(config->period, "period");
    if (code == 0 && config->task.delay != 0)
        code = weft_fail(WEFT_EINVAL, "a timer's task.delay must be 0; use its own delay");
    struct weft_solo trial = {0};
    if (code == 0)
        code = weft_solo_init(&trial, &firing_hooks, set, arg, &config->task);
    if (code != 0)
        return code;
    code = weft_set_is_closed(set) ? weft_fail(WEFT_ECLOSED, "'%s' is closed", set->name)
                                   : weft_level_check_served(trial.level);
    weft_solo_destroy(&trial);
    return code;
}

static weft_timer *make(struct weft_set *set, weft_fn fn, void *arg,
                        const weft_timer_config *config) {
    size_t copy_size = config->task.copy_size;
    size_t size = sizeof(weft_timer) + copy_size + weft_text_size(config->task.name);
    weft_timer *timer = weft_os_alloc(size);
    if (!timer)
        return NULL;
    *timer = (weft_timer){.set = set,
                          .anchor = weft_set_keep(set),
                          .fn = fn,
                          .task = config->task,
                          .period = config->period,
                          .generation = weft_process_generation,
                          .size = size,
                          .alarm.ring = ring,
                          .references = 1,
                          .tick = weft_deadline(config->delay)};
    timer->arg = copy_size ? memcpy(timer->bytes, arg, copy_size) : arg;
    timer->task.name = weft_text_copy(timer->bytes + copy_size, config->task.name);
    timer->task.token = NULL;
    weft_event_init(&timer->became_done);
    return timer;
}

/* Once it has subscribed, the hook may be called, and may destroy the timer. */
static int start(weft_timer *timer, const weft_timer_config *config) {
    weft_alarms_add_user();
    int code = weft_alarms_start();
    if (code == 0)
        code = weft_token_hold(config->task.token, &timer->task.token);
    timer->references++;
    if (code == 0 && timer->task.token)
        code = weft_token_subscribe(&timer->subscription, timer->task.token, cancel_for, timer);
    struct weft_verdict saved = weft_last_error_take();
    weft_lock(&timer->lock);
    if (code != 0)
        timer->references--;
    else if (config->delay == 0)
        fire(timer);
    else
        arm(timer, timer->tick);
    release_and_unlock(timer);
    if (code != 0)
        weft_alarms_remove_user();
    weft_last_error_restore(saved);
    return code;
}

int weft_timer_create_sized(weft_timer **timer, weft_pool *pool, weft_fn fn, void *arg,
                            const weft_timer_config *given, size_t size, size_t task_size) {
    if (!timer)
        return weft_fail_null("timer");
    *timer = NULL;
    if (!fn)
        return weft_fail_null("fn");
    weft_timer_config config;
    weft_copy_with_task(&config, sizeof config, given, size, task_size);
    struct weft_set *set;
    int code = weft_destination_resolve(pool, config.group, &set);
    if (code == 0)
        code = check_config(&config, set, arg);
    if (code != 0)
        return code;
    *timer = make(set, fn, arg, &config);
    code = *timer ? start(*timer, &config) : weft_fail_stock(WEFT_ENOMEM);
    if (code != 0)
        *timer = NULL;
    return code;
}

/* ---- The other calls ---- */

static int check_handle(const weft_timer *timer) {
    if (!timer)
        return weft_fail_null("timer");
    if (timer->generation != weft_process_generation)
        return weft_fail(WEFT_EFORKED, "the timer was made before a fork()");
    return 0;
}

void weft_timer_cancel(weft_timer *timer) {
    if (!timer || timer->generation != weft_process_generation)
        return;
    lock_and_keep(timer);
    stop_if_due(timer); /* an earlier reason stands */
    stop(timer, weft_error_stock(WEFT_ECANCELED));
    release_and_unlock(timer);
}

int weft_timer_check(weft_timer *timer) {
    int code = check_handle(timer);
    if (code != 0)
        return code;
    lock_and_keep(timer);
    stop_if_due(timer);
    const weft_error *error = weft_error_keep(timer->error);
    release_and_unlock(timer);
    return weft_rethrow(error);
}

int weft_timer_get_stats_sized(weft_timer *timer, weft_timer_stats *stats, size_t size) {
    int code = stats ? check_handle(timer) : weft_fail_null("stats");
    if (code != 0)
        return code;
    lock_and_keep(timer);
    stop_if_due(timer);
    weft_timer_stats now = timer->stats;
    if (timer->firing)
        now.missed += ticks_passed(timer);
    release_and_unlock(timer);
    weft_copy_struct(stats, size, &now, sizeof now);
    return 0;
}

static bool is_done(void *arg, bool thorough) {
    weft_timer *timer = arg;
    (void)thorough;
    weft_lock(&timer->lock);
    bool answer = timer->is_done;
    weft_unlock(&timer->lock);
    return answer;
}

static bool includes_caller(weft_timer *timer) {
    weft_lock(&timer->lock);
    bool answer = timer->concluder == weft_self() ||
                  (timer->is_busy && weft_solo_includes_caller(&timer->firing->solo));
    weft_unlock(&timer->lock);
    return answer;
}

int weft_timer_destroy(weft_timer *timer) {
    int code = timer ? check_handle(timer) : 0;
    if (!timer || code != 0)
        return code;
    weft_timer_cancel(timer);
    weft_subscription_destroy(timer->subscription);
    if (!includes_caller(timer))
        weft_wait(
            &(struct weft_wait){.event = &timer->became_done, .is_over = is_done, .arg = timer},
            WEFT_FOREVER);
    weft_alarm_cancel(&timer->alarm);
    weft_alarms_remove_user();

    weft_lock(&timer->lock);
    bool was_canceled = weft_error_code(timer->error) == WEFT_ECANCELED && timer->was_canceled;
    const weft_error *error = was_canceled ? NULL : weft_error_keep(timer->error);
    release_and_unlock(timer);
    return weft_rethrow(error);
}
