#include "sched/admission.h"

#include "sched/bound.h"
#include "sched/solo.h"
#include "sched/terms.h"

/* ---- Timing. A plain task that is to be timed gets details. ---- */

/* What a submit finds as it comes; read only if one of its tasks is timed. */
struct arrival {
    weft_instant at;
    uint64_t at_level, in_group;
    bool has_level;
};

static void observe(const struct weft_submission *submission, struct arrival *arrival) {
    struct weft_set *set = submission->set;
    arrival->at = weft_os_now();
    arrival->has_level = true;
    uint64_t in_pool = 0;
    WEFT_EACH_LEVEL (level, set->pool, weft_pool_used(set->pool)) {
        uint64_t depth = weft_level_recent_depth(level, arrival->at);
        in_pool += depth;
        if (level == submission->level)
            arrival->at_level = depth;
    }
    weft_raise_peak(&set->pool->peak_queued, in_pool + submission->count);
    weft_raise_peak(&submission->level->meter.peak_queued, arrival->at_level + submission->count);
}

/* Counts the tasks in, and returns how many they found. That comes first and is ordered, so that it
 * sees whatever left before an earlier submit, and nothing that came later. */
static uint64_t count_into_group(const struct weft_submission *submission) {
    struct weft_meter *meter = submission->set->meter;
    uint64_t earlier = weft_fetch_add(&meter->counts[WEFT_SUBMITTED], submission->count, ACQ_REL);
    struct weft_counts counts = {0};
    weft_meter_read(meter, &counts);
    counts.of[WEFT_SUBMITTED] = earlier + submission->count;
    weft_raise_peak(&meter->peak_queued, weft_queued(&counts));
    return weft_excess(weft_queued(&counts), submission->count);
}

static struct weft_details *details_for(weft_task *task, size_t index, weft_pool *pool) {
    if (!task->fn)
        return task->arg;
    struct weft_details *details = weft_arena_alloc(sizeof *details, pool);
    if (details) {
        *details = weft_plain_details(task->fn, task->arg, index);
        details->record = details;
        *task = (weft_task){NULL, details};
    }
    return details;
}

/* False if out of memory for a task that must be timed. A sample can do without. */
static bool time_tasks(struct weft_submission *submission, struct arrival *arrival) {
    struct weft_set *set = submission->set;
    struct weft_sampler *sampler = weft_own_sampler(submission->level);
    bool times_all = weft_pool_flags(set->pool) & WEFT_MEASURED;
    arrival->in_group = set->meter ? count_into_group(submission) : 0;
    weft_task *tasks = weft_submission_tasks(submission);
    for (size_t i = 0; i < submission->count; i++) {
        bool is_sample = times_all || !weft_sampler_skips(sampler);
        if (WEFT_LIKELY(!is_sample && !set->meter))
            continue;
        if (is_sample && !arrival->has_level)
            observe(submission, arrival);
        else if (arrival->at == 0)
            arrival->at = weft_os_now();
        uint32_t weight =
            is_sample && !times_all ? weft_sampler_pick(sampler, arrival->at) : is_sample;
        size_t index = submission->kind == WEFT_SLOT_MANY ? i : WEFT_NO_INDEX;
        struct weft_details *details = details_for(&tasks[i], index, set->pool);
        if (!details && (times_all || set->meter))
            return false;
        if (!details)
            continue;
        details->is_timed = true;
        details->queued_at = arrival->at;
        details->weight = weight;
        if (weight && !times_all)
            weft_recorder_add(&submission->level->meter.queue_length,
                              (int64_t)(arrival->at_level + i), weight);
    }
    return true;
}

/* ---- Accepting ---- */

/* Where every task is measured, only those that were accepted may count. */
static void record_lengths(const struct weft_submission *submission,
                           const struct arrival *arrival) {
    struct weft_set *set = submission->set;
    bool times_all = weft_pool_flags(set->pool) & WEFT_MEASURED;
    for (size_t i = 0; i < submission->count; i++) {
        if (times_all)
            weft_recorder_add(&submission->level->meter.queue_length,
                              (int64_t)(arrival->at_level + i), 1);
        if (set->meter)
            weft_recorder_add(&set->meter->queue_length, (int64_t)(arrival->in_group + i), 1);
    }
}

static int hand_in(struct weft_submission *submission, const struct arrival *arrival,
                   bool runs_on_caller) {
    struct weft_set *set = submission->set;
    uint32_t flags = weft_pool_flags(set->pool) | weft_set_flags(set);
    if (flags & WEFT_DATED)
        weft_level_date(submission->level);
    struct weft_station *anchor = flags & WEFT_MEASURED ? weft_set_keep(set) : NULL;
    int code = runs_on_caller ? weft_run_on_caller(submission) : weft_enqueue(submission);
    if (flags & WEFT_MEASURED) {
        if (code == 0)
            record_lengths(submission, arrival);
        weft_set_let_go(set, anchor);
    }
    return code;
}

static int accept(struct weft_submission *submission, bool runs_on_caller) {
    struct weft_meter *meter = submission->set->meter;
    bool was_plain = submission->kind == WEFT_SLOT_MANY || submission->task.fn;
    struct arrival arrival = {0};
    int code = time_tasks(submission, &arrival) ? hand_in(submission, &arrival, runs_on_caller)
                                                : weft_fail_stock(WEFT_ENOMEM);
    if (code == 0)
        return 0;
    weft_meter_count(meter, WEFT_SUBMITTED, -(uint64_t)submission->count);
    weft_task *tasks = weft_submission_tasks(submission);
    for (size_t i = 0; was_plain && i < submission->count; i++)
        if (!tasks[i].fn)
            weft_details_destroy(tasks[i].arg);
    return code;
}

/* ---- Bounds ---- */

static int pass_bound(struct weft_bound *bound, struct weft_submission *submission,
                      struct weft_pass *pass) {
    if (!bound)
        return 0;
    if (submission->is_unattended) {
        *pass = weft_bound_overdraw(bound, submission->count);
        return 0;
    }
    enum weft_admission admission =
        weft_bound_admit(bound, submission->count, true, &(weft_instant){WEFT_FOREVER}, pass);
    if (admission == WEFT_ADMITTED)
        return 0;
    /* The policy may take long, or call hooks, and the set may be destroyed meanwhile. */
    if (!submission->has_lingered)
        submission->anchor = weft_set_keep(submission->set);
    submission->has_lingered = true;
    return weft_bound_apply_policy(bound, submission, admission == WEFT_OVER_RATE, pass);
}

enum { OF_GROUP, OF_POOL, PASSES };

static void refund(struct weft_pass *passes, size_t count) {
    for (struct weft_pass *pass = passes; pass < passes + PASSES; pass++) {
        if (pass->bound)
            weft_bound_refund(pass->bound, count, pass->was_charged);
        pass->bound = NULL;
    }
}

static int submit_bounded(struct weft_submission *submission) {
    struct weft_set *set = submission->set;
    struct weft_pass passes[PASSES] = {0};
    int code = pass_bound(set->group ? set->bound : NULL, submission, &passes[OF_GROUP]);
    if (code == 0 && !passes[OF_GROUP].runs_on_caller)
        code = pass_bound(set->pool->set.bound, submission, &passes[OF_POOL]);
    bool runs_on_caller = passes[OF_GROUP].runs_on_caller || passes[OF_POOL].runs_on_caller;
    if (runs_on_caller) {
        passes[OF_GROUP].was_charged = false; /* it needs no room, but counts against the rate */
        refund(passes, submission->count);
    }
    for (int i = 0; code == 0 && i < PASSES; i++) {
        if (!passes[i].bound)
            continue;
        weft_raise_peak(&passes[i].bound->peak_queued, passes[i].queued);
        weft_bound_check_watermarks(passes[i].bound);
    }
    if (code == 0)
        code = accept(submission, runs_on_caller);
    if (code != 0)
        refund(passes, submission->count);
    if (submission->has_lingered)
        weft_set_let_go(set, submission->anchor);
    return code;
}

int weft_submit_fully(struct weft_submission *submission) {
    struct weft_set *set = submission->set;
    struct weft_level *level = submission->level;
    if (WEFT_UNLIKELY(weft_submission_is_shut_out(submission)))
        return weft_set_refuse(set, WEFT_ECLOSED);
    uint32_t flags = weft_pool_flags(set->pool) | weft_set_flags(set);
    if ((flags & WEFT_HAS_GAPS) && weft_level_check_served(level) != 0)
        return WEFT_EINVAL;
    struct weft_details *details = weft_submission_details(submission);
    if (details && details->terms)
        weft_terms_start_clock(details->terms);
    weft_level_use(level);
    return flags & WEFT_BOUNDED ? submit_bounded(submission) : accept(submission, false);
}
