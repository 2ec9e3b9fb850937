/* A loop is cut into one part for each thread that may join it. Each thread starts on its own
 * part, which keeps the same data in the same cache from one loop to the next, and then takes from
 * the others. Helpers are invited by forks, so one that comes late costs only an unfork. */
#include "flow/loop.h"

#include "flow/call.h"
#include "flow/fork.h"
#include "flow/habit.h"

/* A chunk should take from one to this many microseconds: long enough to hide the cost of taking
 * it, short enough to balance the load and to notice a failure. */
enum { LONGEST_CHUNK = 32, MICROSECOND = 1000 };
enum { PARTS_ON_STACK = 4 };

struct loop {
    struct weft_loop_plan plan;
    weft_atomic_u32 skipped; /* a cancellation left iterations undone */
    weft_instant rescued_at;
    struct weft_ledger ledger;
    struct weft_call call;
};

/* A stretch of the loop, counted in units: the plan's if it has one, else iterations. */
struct part {
    WEFT_OWN_LINE WEFT_ATOMIC(size_t) next;
    size_t end;
    struct loop *loop;
    struct part *parts; /* all of them */
    unsigned count;
    bool known_short; /* so it is taken whole, with no look at the clock */
};

static WEFT_COLD void record_failure(struct loop *loop, int code, size_t index) {
    const struct weft_scope *scope = &loop->call.frame.scope;
    weft_failure failure = {weft_last_error_claim(code), weft_scope_label(scope), index};
    if (!weft_ledger_record(&loop->ledger, failure, &loop->call.token))
        weft_failure_uncollected(scope->pool, failure);
    weft_error_release(failure.error);
    weft_token_cancel(&loop->call.token);
}

/* False if the loop is to stop. */
static inline bool run_range(struct loop *loop, size_t begin, size_t end, unsigned slot) {
    const struct weft_loop_plan *plan = &loop->plan;
    if (WEFT_UNLIKELY(weft_token_cause(&loop->call.token))) {
        weft_store(&loop->skipped, true, RELAXED);
        return false;
    }
    int code = plan->range_body ? plan->range_body(begin, end, plan->arg)
                                : plan->slot_body(begin, end, slot, plan->arg);
    if (WEFT_UNLIKELY(code != 0))
        record_failure(loop, code, begin);
    else if (WEFT_UNLIKELY(weft_local()->error))
        weft_clear_error();
    return code == 0;
}

static bool run_units(struct loop *loop, size_t first, size_t count, unsigned slot) {
    size_t grain = loop->plan.config.grain;
    if (grain == 0)
        return run_range(loop, first, first + count, slot);
    size_t unit = loop->plan.unit;
    size_t begin = first * unit;
    size_t last = begin + (count - 1) * unit;
    size_t end = last + WEFT_MIN(unit, loop->plan.count - last);
    for (size_t step; begin < end; begin += step) {
        step = WEFT_MIN(grain, end - begin);
        if (!run_range(loop, begin, begin + step, slot))
            return false;
    }
    return true;
}

/* One thread's estimate of what the loop's units cost. */
struct pace {
    size_t per_microsecond; /* 0 if a unit takes longer */
    size_t most;            /* for the next chunk */
    weft_instant since;
};

static void measure(struct pace *pace, size_t units) {
    weft_instant now = weft_os_now();
    double rate = (double)units * MICROSECOND / (double)WEFT_MAX(now - pace->since, 1);
    double most = WEFT_MIN(rate * LONGEST_CHUNK, (double)units * 32);
    pace->most = (size_t)WEFT_MAX(WEFT_MIN(most, (double)(SIZE_MAX / 4)), 1);
    pace->per_microsecond = (size_t)WEFT_MIN(rate, (double)pace->most);
    pace->since = now;
}

/* Half of what is left, so that others can share the rest, unless that is too little to share. */
static size_t chunk_size(const struct pace *pace, size_t left) {
    size_t size = left <= 2 * pace->per_microsecond ? left : left - left / 2;
    return WEFT_MIN(size, pace->most);
}

/* False if the loop is to stop. */
static bool drain(struct part *part, unsigned slot) {
    size_t next = weft_load(&part->next, RELAXED);
    if (next == part->end)
        return true;
    struct pace pace = part->known_short ? (struct pace){SIZE_MAX / 2, SIZE_MAX, 0}
                                         : (struct pace){0, 1, weft_os_now()};
    while (next < part->end) {
        size_t size = chunk_size(&pace, part->end - next);
        if (!weft_cas(&part->next, &next, next + size, RELAXED))
            continue;
        if (!run_units(part->loop, next, size, slot))
            return false;
        next += size;
        if (next < part->end)
            measure(&pace, size);
    }
    return true;
}

static int work_from(void *arg) {
    struct part *own = arg;
    struct part *parts = own->parts;
    unsigned count = own->count;
    unsigned slot = (unsigned)(own - parts);

    /* Each thread invites two more, so many threads start in few steps. */
    weft_job invitations[2];
    unsigned invited = 0;
    for (; invited < 2 && 2 * slot + 1 + invited < count; invited++)
        weft_fork_shared(&invitations[invited], work_from, &parts[2 * slot + 1 + invited], false);

    /* Of a short loop, a helper does only its own part: a look at the others costs more than it
     * could gain. The first thread sees to whatever is left. */
    unsigned visits = own->known_short && slot > 0 ? 1 : count;
    for (unsigned at = slot; visits-- > 0 && drain(&parts[at], slot);)
        at = at + 1 < count ? at + 1 : 0;

    while (invited-- > 0)
        if (!weft_unfork(&invitations[invited]))
            weft_join(&invitations[invited]);
    return 0;
}

/* Runs `whole` on up to `whole.count` threads. */
static void run_shared(const struct part *whole, bool known_short) {
    size_t units = whole->end;
    size_t begin = 0;
    unsigned threads = (unsigned)WEFT_MIN(whole->count, units);
    struct part on_stack[PARTS_ON_STACK];
    struct part *on_heap =
        threads > PARTS_ON_STACK ? weft_os_alloc_lines(threads * sizeof *on_heap) : NULL;
    struct part *parts = on_heap ? on_heap : on_stack;
    unsigned count = on_heap ? threads : WEFT_MIN(threads, PARTS_ON_STACK);

    size_t each = units / count;
    size_t longer = units % count;
    for (unsigned i = 0; i < count; i++) {
        size_t end = begin + each + (i < longer);
        parts[i] = (struct part){{begin}, end, whole->loop, parts, count, known_short};
        begin = end;
    }
    work_from(parts);
    if (on_heap)
        weft_os_free_lines(on_heap, threads * sizeof *on_heap);
}

struct rescuer {
    struct part *whole;
    unsigned slot;
};

/* Each rescuer invites the next, and they all share the one part. */
static int rescue(void *arg) {
    struct rescuer next = *(struct rescuer *)arg;
    struct part *whole = next.whole;
    unsigned slot = next.slot++;
    if (slot == 1)
        whole->loop->rescued_at = weft_os_now();
    weft_job invitation;
    bool invites = next.slot < whole->count && weft_load(&whole->next, RELAXED) < whole->end;
    if (invites)
        weft_fork_shared(&invitation, rescue, &next, false);
    drain(whole, slot);
    if (invites && !weft_unfork(&invitation))
        weft_join(&invitation);
    return 0;
}

/* For a loop that has been faster on one thread. If it is slow or blocks this time, workers come to
 * its rescue within a millisecond. */
static void run_alone(struct part *whole) {
    enum { MOST_STEPS = 4 };
    weft_job invitation;
    struct rescuer first = {whole, 1};
    weft_fork_shared(&invitation, rescue, &first, true);
    size_t step = weft_divide_up(whole->end, WEFT_MIN(whole->count, MOST_STEPS));
    for (size_t next = 0; next < whole->end; next += step) {
        step = WEFT_MIN(step, whole->end - next);
        if (!weft_cas(&whole->next, &next, next + step, RELAXED)) {
            drain(whole, 0);
            break;
        }
        if (!run_units(whole->loop, next, step, 0))
            break;
    }
    if (weft_unfork(&invitation))
        return;
    weft_join(&invitation);
    weft_habit_note_rescue(whole->loop->plan.identity, whole->loop->rescued_at);
}

int weft_loop_run(weft_pool *pool, const struct weft_loop_plan *plan) {
    WEFT_OWN_LINE struct loop loop;
    int code = weft_pool_resolve(&pool);
    if (code == 0)
        code = weft_call_begin(&loop.call, pool);
    if (code != 0)
        return code;
    loop.plan = *plan;
    loop.ledger = (struct weft_ledger){0};
    weft_atomic_init(&loop.skipped, false);

    struct part whole = {.end = plan->unit ? weft_divide_up(plan->count, plan->unit) : plan->count,
                         .loop = &loop,
                         .count = weft_pool_limit(pool)};
    if (plan->config.max_threads != 0)
        whole.count = WEFT_MIN(whole.count, plan->config.max_threads);

    if (whole.end == 1) {
        run_units(&loop, 0, 1, 0);
    } else if (whole.end > 1) {
        struct weft_advice advice = weft_habit_advise(plan->identity, plan->count, whole.count);
        if (advice.manner == WEFT_LOOP_ALONE && whole.count > 1)
            run_alone(&whole);
        else
            run_shared(&whole, advice.manner != WEFT_LOOP_UNKNOWN);
        if (advice.began != 0)
            weft_habit_learn(&advice);
    }

    struct weft_verdict verdict = weft_ledger_close(&loop.ledger);
    if (!verdict.error && weft_load(&loop.skipped, RELAXED))
        verdict.error = weft_error_keep(weft_token_cause(&loop.call.token));
    return weft_call_end(&loop.call, verdict);
}

int weft_for(weft_pool *pool, size_t count, weft_range_fn body, void *arg) {
    if (!body)
        return weft_fail_null("body");
    return weft_loop_run(
        pool, &(struct weft_loop_plan){
                  .count = count, .range_body = body, .arg = arg, .identity = (uintptr_t)body});
}

int weft_for_with_sized(weft_pool *pool, size_t count, weft_slot_fn body, void *arg,
                        const weft_loop_config *config, size_t size) {
    if (!body)
        return weft_fail_null("body");
    struct weft_loop_plan plan = {
        .count = count, .slot_body = body, .arg = arg, .identity = (uintptr_t)body};
    weft_copy_struct(&plan.config, sizeof plan.config, config, size);
    plan.unit = plan.config.grain;
    return weft_loop_run(pool, &plan);
}
