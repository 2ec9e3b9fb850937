#include "sched/task.h"

#include "base/log.h"
#include "sched/group.h"

void weft_failure_uncollected(weft_pool *pool, weft_failure failure) {
    if (pool)
        weft_fetch_add(&pool->uncollected, 1, RELAXED);
    weft_log(WEFT_LOG_ERROR, "'%s' failed with code %d, and nobody collected it: %s", failure.label,
             weft_error_code(failure.error), weft_error_message(failure.error));
}

void weft_set_close_ledger(struct weft_set *set) {
    weft_token_end(&set->token);
    struct weft_verdict left = weft_ledger_close(&set->ledger);
    if (!left.error)
        return;
    size_t kept = left.report ? left.report->kept : 0;
    if (kept == 0)
        weft_failure_uncollected(set->pool, (weft_failure){left.error, set->name, WEFT_NO_INDEX});
    for (size_t i = 0; i < kept; i++)
        weft_failure_uncollected(set->pool, left.report->failures[i]);
    weft_verdict_release(left);
}

static struct weft_details *details_of(const struct weft_entry *entry) {
    return entry->detail == WEFT_HAS_DETAILS ? entry->arg : NULL;
}

static void take_on_details(struct weft_frame *frame, const struct weft_details *details) {
    frame->scope.name = details ? details->name : NULL;
    frame->scope.context = details ? details->context : NULL;
}

/* The last that anything hears of a task. */
static void finish(struct weft_set *set, struct weft_frame *frame, const struct weft_entry *entry,
                   const weft_outcome *outcome) {
    struct weft_details *details = details_of(entry);
    weft_done_fn done = details && details->done ? details->done : set->done;
    if (done)
        done(details ? details->arg : entry->arg, outcome);
    weft_error_release(outcome->error);
    if (weft_local()->error)
        weft_clear_error();
    if (details) {
        take_on_details(frame, NULL);
        weft_arena_free(details);
    }
}

void weft_task_conclude(struct weft_station *station, struct weft_set *set,
                        struct weft_frame *frame, const struct weft_entry *entry, int code) {
    weft_frame_check_joined(frame);
    const weft_error *error = code || weft_local()->error ? weft_last_error_claim(code) : NULL;
    if (error) {
        weft_failure failure = {error, weft_scope_label(&frame->scope),
                                entry->detail >= WEFT_FIRST_INDEX ? entry->detail - WEFT_FIRST_INDEX
                                                                  : WEFT_NO_INDEX};
        weft_station_count(&station->failed, 1);
        if (!weft_ledger_record(&set->ledger, failure, &set->token))
            weft_failure_uncollected(set->pool, failure);
    }
    finish(set, frame, entry, &(weft_outcome){weft_error_code(error), true, error});
}

void weft_task_run_fully(struct weft_station *station, struct weft_set *set,
                         struct weft_frame *frame, const struct weft_entry *entry) {
    struct weft_details *details = entry->arg;
    take_on_details(frame, details);
    weft_task_conclude(station, set, frame, entry, entry->fn(details->arg));
}

void weft_task_discard(struct weft_set *set, struct weft_frame *frame,
                       const struct weft_entry *entry) {
    weft_pool *pool = set->pool;
    bool by_pool = set->group && (weft_pool_flags(pool) & WEFT_STOPPED);
    weft_fetch_add(&pool->discarded, 1, RELAXED);
    take_on_details(frame, details_of(entry));
    finish(set, frame, entry,
           &(weft_outcome){WEFT_ECANCELED, false, weft_error_stock(WEFT_ECANCELED)});
    weft_ledger_note_drop(&set->ledger);
    if (by_pool)
        weft_ledger_note_drop(&pool->set.ledger);
}

void weft_claim_discard(const struct weft_claim *claim) {
    struct weft_frame frame;
    weft_frame_enter_set(&frame, claim->set, weft_os_fp_get());
    for (unsigned i = 0; i < claim->count; i++)
        weft_task_discard(claim->set, &frame, &claim->entries[i]);
    weft_frame_leave(&frame);
    if (claim->set->group)
        weft_group_settle(claim->set->group, claim->count);
}
