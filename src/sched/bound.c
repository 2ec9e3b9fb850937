#include "sched/bound.h"

#include "base/last_error.h"
#include "sched/group.h"

/* Far beyond any real count or span, but with room to add a few. */
#define BOUNDLESS (INT64_MAX / 4)
#define HIGHEST_RATE 1e9

int weft_backpressure_check(const weft_backpressure *policy) {
    if ((unsigned)policy->when_full > WEFT_FULL_OVERDRAW)
        return weft_fail(WEFT_EINVAL, "backpressure.when_full is %d, not a weft_full_policy",
                         (int)policy->when_full);
    if (!(policy->rate >= 0 && policy->rate <= HIGHEST_RATE))
        return weft_fail(WEFT_EINVAL, "backpressure.rate is %g, not from 0 to %g", policy->rate,
                         HIGHEST_RATE);
    if (policy->burst > 0 && policy->rate == 0)
        return weft_fail(WEFT_EINVAL, "backpressure.burst is set, but there is no rate");
    bool needs_watermark = policy->low_watermark > 0 || policy->on_high || policy->on_low;
    if (needs_watermark && policy->high_watermark <= policy->low_watermark)
        return weft_fail(WEFT_EINVAL,
                         "backpressure.high_watermark (%zu) is not above low_watermark (%zu)",
                         policy->high_watermark, policy->low_watermark);
    return weft_check_duration(policy->timeout, "backpressure.timeout");
}

bool weft_bound_create(struct weft_set *set, size_t max_queued, const weft_backpressure *policy) {
    if (max_queued == 0 && policy->rate == 0 && policy->high_watermark == 0)
        return true;
    struct weft_bound *bound = weft_os_alloc_lines(sizeof *bound);
    if (!bound)
        return false;
    bound->set = set;
    if (max_queued != WEFT_NO_QUEUE)
        bound->max_queued = max_queued ? (int64_t)WEFT_MIN(max_queued, BOUNDLESS) : BOUNDLESS;
    bound->policy = *policy;
    bound->policy.burst = WEFT_MAX(policy->burst, 1);
    if (policy->rate > 0)
        bound->interval = (weft_duration)WEFT_MIN(1e9 / policy->rate + 0.5, (double)BOUNDLESS);
    weft_event_init(&bound->room);
    set->bound = bound;
    weft_set_raise(set, WEFT_BOUNDED);
    return true;
}

/* ---- Room. The counts are SEQ_CST, as `room` and the watermarks ask. ---- */

static int64_t workers(const struct weft_bound *bound) {
    unsigned of_pool = weft_pool_limit(bound->set->pool);
    weft_group *group = bound->set->group;
    return group && group->max_running ? group->max_running : of_pool;
}

/* How many more may be admitted after so many. Free workers add to the free places in the queue. */
static int64_t room_after(struct weft_bound *bound, uint64_t admitted) {
    int64_t queued = (int64_t)(admitted - weft_load(&bound->dequeued, SEQ_CST));
    int64_t held = (int64_t)(admitted - weft_load(&bound->released, SEQ_CST));
    bool is_paused = weft_pool_flags(bound->set->pool) & WEFT_PAUSED;
    return bound->max_queued - (is_paused ? queued : WEFT_MIN(queued, held - workers(bound)));
}

static int64_t room(struct weft_bound *bound) {
    return room_after(bound, weft_load(&bound->admitted, SEQ_CST));
}

uint64_t weft_bound_overdraft(struct weft_bound *bound) {
    return weft_excess(0, (uint64_t)room(bound));
}

uint64_t weft_bound_queued(struct weft_bound *bound) {
    uint64_t admitted = weft_load(&bound->admitted, SEQ_CST);
    return weft_excess(admitted, weft_load(&bound->dequeued, SEQ_CST));
}

bool weft_bound_could_hold(struct weft_bound *bound, size_t count) {
    return (int64_t)count <= bound->max_queued + workers(bound);
}

/* Tasks leave meanwhile, so a count from before the admission could be more than ever were queued.
 */
static struct weft_pass pass_after(struct weft_bound *bound, uint64_t admitted) {
    uint64_t queued = weft_excess(admitted, weft_load(&bound->dequeued, RELAXED));
    return (struct weft_pass){.bound = bound, .queued = queued};
}

static bool take_room(struct weft_bound *bound, size_t count, struct weft_pass *pass) {
    uint64_t admitted = weft_load(&bound->admitted, SEQ_CST);
    do {
        if (room_after(bound, admitted) < (int64_t)count)
            return false;
    } while (!weft_cas(&bound->admitted, &admitted, admitted + count, SEQ_CST));
    *pass = pass_after(bound, admitted + count);
    return true;
}

struct weft_pass weft_bound_overdraw(struct weft_bound *bound, size_t count) {
    return pass_after(bound, weft_fetch_add(&bound->admitted, count, SEQ_CST) + count);
}

/* ---- The rate ---- */

static weft_duration price(const struct weft_bound *bound, size_t count) {
    bool fits = count <= (uint64_t)(BOUNDLESS / bound->interval);
    return fits ? (weft_duration)count * bound->interval : BOUNDLESS;
}

bool weft_bound_could_burst(const struct weft_bound *bound, size_t count) {
    return bound->interval == 0 || count <= bound->policy.burst;
}

static bool charge(struct weft_bound *bound, size_t count, weft_instant *due) {
    weft_instant now = weft_os_now();
    weft_instant since = WEFT_MIN(now, *due);
    weft_instant paid_until = weft_load(&bound->paid_until, RELAXED);
    for (;;) {
        weft_instant next = WEFT_MAX(paid_until, since) + price(bound, count);
        *due = next - price(bound, bound->policy.burst);
        if (*due > now || !weft_bound_could_burst(bound, count))
            return false;
        if (weft_cas(&bound->paid_until, &paid_until, next, RELAXED))
            return true;
    }
}

static void refund_charge(struct weft_bound *bound, size_t count) {
    if (bound->interval)
        weft_fetch_sub(&bound->paid_until, price(bound, count), RELAXED);
}

/* ---- Both ---- */

enum weft_admission weft_bound_admit(struct weft_bound *bound, size_t count, bool needs_room,
                                     weft_instant *due, struct weft_pass *pass) {
    if (bound->interval) {
        if (needs_room && room(bound) < (int64_t)count)
            return WEFT_NO_ROOM;
        if (!charge(bound, count, due))
            return WEFT_OVER_RATE;
    }
    if (!needs_room) {
        *pass = weft_bound_overdraw(bound, count);
    } else if (!take_room(bound, count, pass)) {
        refund_charge(bound, count);
        return WEFT_NO_ROOM;
    }
    pass->was_charged = true;
    return WEFT_ADMITTED;
}

void weft_bound_refund(struct weft_bound *bound, size_t count, bool was_charged) {
    if (was_charged)
        refund_charge(bound, count);
    weft_fetch_sub(&bound->admitted, count, SEQ_CST);
    weft_event_signal(&bound->room);
    weft_bound_check_watermarks(bound);
}

void weft_bound_requeue(struct weft_bound *bound) {
    uint64_t admitted = weft_load(&bound->admitted, RELAXED);
    uint64_t dequeued = weft_fetch_sub(&bound->dequeued, 1, SEQ_CST) - 1;
    weft_raise_peak(&bound->peak_queued, weft_excess(admitted, dequeued));
    weft_bound_check_watermarks(bound);
}

void weft_bound_admit_late(struct weft_bound *bound) {
    weft_raise_peak(&bound->peak_queued, weft_bound_overdraw(bound, 1).queued);
    weft_bound_check_watermarks(bound);
}

void weft_bound_dequeue(struct weft_bound *bound) {
    weft_fetch_add(&bound->dequeued, 1, SEQ_CST);
    weft_event_signal(&bound->room);
    weft_bound_check_watermarks(bound);
}

void weft_bound_release(struct weft_bound *bound) {
    weft_fetch_add(&bound->released, 1, SEQ_CST);
    weft_event_signal(&bound->room);
}

/* ---- Watermarks. A thread that finds a hook running leaves its change to that one's caller, which
 * looks again afterwards. ---- */

/* `watermark` goes up by one as each hook begins and ends, so these are its low bits. */
enum { IN_HOOK = 1, HIGH = 2 };

/* Each reads the two counts in the order in which tasks that pass through cannot make it true. */
static bool is_high(struct weft_bound *bound) {
    return weft_bound_queued(bound) >= bound->policy.high_watermark;
}

static bool is_low(struct weft_bound *bound) {
    uint64_t dequeued = weft_load(&bound->dequeued, SEQ_CST);
    return weft_excess(weft_load(&bound->admitted, SEQ_CST), dequeued) <=
           bound->policy.low_watermark;
}

void weft_bound_check_watermarks(struct weft_bound *bound) {
    const weft_backpressure *policy = &bound->policy;
    if (policy->high_watermark == 0)
        return;
    uint32_t state = weft_load(&bound->watermark, SEQ_CST);
    while (!(state & IN_HOOK) && (state & HIGH ? is_low(bound) : is_high(bound)) &&
           weft_cas(&bound->watermark, &state, state + 1, RELAXED)) {
        void (*hook)(void *arg) = state & HIGH ? policy->on_low : policy->on_high;
        struct weft_verdict saved = weft_last_error_take();
        if (hook)
            hook(policy->arg);
        weft_last_error_restore(saved);
        state += 2;
        weft_store(&bound->watermark, state, SEQ_CST);
    }
}
