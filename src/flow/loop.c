/* A loop is cut into one part for each thread that may join it. Each thread starts on its own
 * part, which keeps the same data in the same cache from one loop to the next, and then takes from
 * the others. Helpers are invited by forks, so one that comes late costs only an unfork. */
#include "flow/loop.h"

#include "flow/call.h"
#include "sched/jobs.h"

/* A chunk should take from one to this many microseconds: long enough to hide the cost of taking
 * it, short enough to balance the load and to notice a failure. */
enum { LONGEST_CHUNK = 32, MICROSECOND = 1000 };
enum { PARTS_ON_STACK = 4 };

/* Counted in units: the plan's if it has one, else iterations. */
struct part {
    WEFT_OWN_LINE WEFT_ATOMIC(size_t) next;
    size_t end;
    struct loop *loop;
};

struct loop {
    struct weft_loop_plan plan;
    struct part *parts;
    unsigned part_count;
    weft_atomic_u32 skipped; /* a cancellation left iterations undone */
    struct weft_ledger ledger;
    struct weft_call call;
};

static void record_failure(struct loop *loop, int code, size_t index) {
    const struct weft_scope *scope = &loop->call.frame.scope;
    weft_failure failure = {weft_last_error_claim(code), weft_scope_label(scope), index};
    if (!weft_ledger_record(&loop->ledger, failure, &loop->call.token))
        weft_failure_uncollected(scope->pool, failure);
    weft_error_release(failure.error);
    weft_token_raise(&loop->call.token, WEFT_ECANCELED);
}

/* False if the loop is to stop. */
static bool run_range(struct loop *loop, size_t begin, size_t end, unsigned slot) {
    const struct weft_loop_plan *plan = &loop->plan;
    if (WEFT_UNLIKELY(weft_token_code(&loop->call.token) != 0)) {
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

static bool drain(struct loop *loop, struct part *part, unsigned slot, struct pace *pace) {
    size_t next = weft_load(&part->next, RELAXED);
    while (next < part->end) {
        size_t size = chunk_size(pace, part->end - next);
        if (!weft_cas(&part->next, &next, next + size, RELAXED))
            continue;
        if (!run_units(loop, next, size, slot))
            return false;
        next += size;
        if (next < part->end)
            measure(pace, size);
    }
    return true;
}

static int work_from(void *arg) {
    struct part *own = arg;
    struct loop *loop = own->loop;
    unsigned count = loop->part_count;
    unsigned slot = (unsigned)(own - loop->parts);

    /* Each thread invites two more, so many threads start in few steps. */
    weft_job invitations[2];
    unsigned invited = 0;
    for (; invited < 2 && 2 * slot + 1 + invited < count; invited++)
        weft_fork(&invitations[invited], work_from, &loop->parts[2 * slot + 1 + invited]);
    weft_station_seal(weft_self()->station); /* or a thief would suspect private jobs */

    for (unsigned i = 0, at = slot; i < count; i++, at = at + 1 < count ? at + 1 : 0) {
        struct part *part = &loop->parts[at];
        if (weft_load(&part->next, RELAXED) == part->end)
            continue;
        struct pace pace = {.most = 1, .since = weft_os_now()};
        if (!drain(loop, part, slot, &pace))
            break;
    }

    while (invited-- > 0)
        if (!weft_unfork(&invitations[invited]))
            weft_join(&invitations[invited]);
    return 0;
}

static void cut_into_parts(struct loop *loop, size_t units) {
    size_t each = units / loop->part_count;
    size_t longer = units % loop->part_count;
    size_t begin = 0;
    for (unsigned i = 0; i < loop->part_count; i++) {
        size_t end = begin + each + (i < longer);
        loop->parts[i] = (struct part){.next = {begin}, .end = end, .loop = loop};
        begin = end;
    }
}

int weft_loop_run(weft_pool *pool, const struct weft_loop_plan *plan) {
    struct loop loop;
    int code = weft_pool_resolve(&pool);
    if (code == 0)
        code = weft_call_begin(&loop.call, pool);
    if (code != 0)
        return code;

    size_t units = plan->unit ? weft_divide_up(plan->count, plan->unit) : plan->count;
    unsigned threads = weft_pool_limit(pool);
    if (plan->config.max_threads != 0)
        threads = WEFT_MIN(threads, plan->config.max_threads);
    threads = (unsigned)WEFT_MAX(WEFT_MIN(threads, units), 1);

    struct part on_stack[PARTS_ON_STACK];
    struct part *on_heap =
        threads > PARTS_ON_STACK ? weft_os_alloc_lines(threads * sizeof *on_heap) : NULL;
    loop.plan = *plan;
    loop.parts = on_heap ? on_heap : on_stack;
    loop.part_count = on_heap ? threads : WEFT_MIN(threads, PARTS_ON_STACK);
    loop.ledger = (struct weft_ledger){0};
    weft_atomic_init(&loop.skipped, false);
    cut_into_parts(&loop, units);

    work_from(loop.parts);

    if (on_heap)
        weft_os_free_lines(on_heap, threads * sizeof *on_heap);
    struct weft_verdict verdict = weft_ledger_close(&loop.ledger);
    if (!verdict.error && weft_load(&loop.skipped, RELAXED))
        verdict.error = weft_error_stock(WEFT_ECANCELED);
    return weft_call_end(&loop.call, verdict);
}

int weft_for(weft_pool *pool, size_t count, weft_range_fn body, void *arg) {
    if (!body)
        return weft_fail_null("body");
    return weft_loop_run(pool,
                         &(struct weft_loop_plan){.count = count, .range_body = body, .arg = arg});
}

int weft_for_with_sized(weft_pool *pool, size_t count, weft_slot_fn body, void *arg,
                        const weft_loop_config *config, size_t size) {
    if (!body)
        return weft_fail_null("body");
    struct weft_loop_plan plan = {.count = count, .slot_body = body, .arg = arg};
    weft_copy_struct(&plan.config, sizeof plan.config, config, size);
    plan.unit = plan.config.grain;
    return weft_loop_run(pool, &plan);
}
