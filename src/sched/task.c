#include "sched/task.h"

#include "base/log.h"
#include "sched/blocking.h"
#include "sched/bound.h"
#include "sched/solo.h"
#include "sched/terms.h"
#include "sched/turn.h"

void weft_failure_uncollected(weft_pool *pool, weft_failure failure) {
    if (pool)
        weft_fetch_add(&pool->uncollected, 1, RELAXED);
    weft_log(WEFT_LOG_ERROR, "'%s' failed with code %d, and nobody collected it: %s", failure.label,
             weft_error_code(failure.error), weft_error_message(failure.error));
}

void weft_set_close_ledger(struct weft_set *set) {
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

const weft_error *weft_task_doom(struct weft_set *set, const struct weft_details *details) {
    bool is_stopped = (weft_pool_flags(set->pool) | weft_set_flags(set)) & WEFT_STOPPED;
    if (WEFT_LIKELY(!is_stopped && !details->token))
        return NULL;
    const weft_error *cause = weft_token_cause(details->token ? details->token : &set->token);
    return cause || !is_stopped ? cause : weft_error_stock(WEFT_ECANCELED);
}

static void take_on(struct weft_runner *runner, const struct weft_details *details) {
    struct weft_scope *scope = &runner->frame.scope;
    scope->name = details->brief.name;
    scope->context = details->brief.context;
    scope->awaited = details->solo;
    scope->token = details->token ? details->token : &runner->set->token;
}

static void put_off(struct weft_runner *runner) {
    take_on(runner, &(struct weft_details){0});
}

static void count_on_lane(struct weft_runner *runner, enum weft_count count) {
    weft_lane_count(runner->lane, count, 1);
    weft_meter_count(runner->set->meter, count, 1);
}

/* ---- Ends ---- */

static void call_done_hook(struct weft_runner *runner, const struct weft_details *details,
                           const weft_outcome *outcome) {
    weft_done_fn done = details->brief.done ? details->brief.done : runner->set->done;
    if (!done)
        return;
    done(details->brief.arg, outcome);
    weft_frame_check_joined(&runner->frame);
}

/* The last that anything hears of a task. It takes over the outcome's error. */
static void finish(struct weft_runner *runner, struct weft_details *details,
                   const weft_outcome *outcome) {
    struct weft_solo *solo = details->solo;
    if (details->terms)
        weft_error_release(details->terms->last_failure);
    if (solo)
        solo->hooks->ended(solo, outcome);
    weft_error_release(outcome->error);
    put_off(runner);
    if (solo)
        weft_solo_let_go(solo);
    else if (details->record)
        weft_details_destroy(details);
    if (weft_local()->error)
        weft_clear_error();
}

/* Whether the set's wait is to hear of this end. */
static bool concerns(struct weft_set *set, const struct weft_details *details,
                     const weft_error *error) {
    return !details->solo || weft_solo_concerns_set(details->solo, set, error);
}

static void record_failure(struct weft_runner *runner, const struct weft_details *details,
                           const weft_error *error) {
    struct weft_set *set = runner->set;
    if (weft_error_code(error) == WEFT_ETIMEDOUT)
        weft_set_count(set, runner->level, WEFT_TIMED_OUT, 1);
    if (!concerns(set, details, error))
        return;
    weft_failure failure = {error, weft_scope_label(&runner->frame.scope), details->index};
    if (!weft_ledger_record(&set->ledger, failure, &set->token))
        weft_failure_uncollected(set->pool, failure);
    if (set->group && set->group->fails_fast)
        weft_group_fail(set->group, error);
}

/* ---- Discarding ---- */

void weft_task_strike_off(struct weft_set *set, struct weft_level *level) {
    weft_set_count(set, level, WEFT_DISCARDED, 1);
    weft_bounds_apply(set, weft_bound_dequeue);
}

/* A new reference. `doom` is NULL for a task that is evicted. */
static const weft_error *explain_discard(const weft_error *doom, const weft_error *last_failure) {
    if (doom && !last_failure)
        return weft_error_keep(doom);
    int code = doom ? weft_error_code(doom) : WEFT_ECANCELED;
    const char *message = doom ? weft_error_message(doom) : "discarded to make room in the queue";
    const weft_error *error =
        weft_error_make(&(weft_error_config){.cause = last_failure}, code, "%s", message);
    return weft_error_or_stock(error, code);
}

static void report_discard(struct weft_runner *runner, const struct weft_details *details,
                           const weft_error *error) {
    struct weft_set *set = runner->set;
    weft_pool *pool = set->pool;
    /* A group's token shows before its callback stops the group, and a wait may come between. */
    if (weft_token_cause(set->token.second_parent))
        weft_set_raise(set, WEFT_CLOSED | WEFT_STOPPED);
    bool pool_is_stopped = weft_pool_flags(pool) & WEFT_STOPPED;
    bool is_stopped = pool_is_stopped || (weft_set_flags(set) & WEFT_STOPPED);
    if (weft_error_code(error) == WEFT_ETIMEDOUT && !is_stopped) {
        record_failure(runner, details, error);
        return;
    }
    if (weft_error_code(error) == WEFT_ETIMEDOUT)
        weft_set_count(set, runner->level, WEFT_TIMED_OUT, 1);
    if (is_stopped || concerns(set, details, error))
        weft_ledger_note_drop(&set->ledger, error);
    if (pool_is_stopped && set->group)
        weft_ledger_note_drop(&pool->set.ledger, weft_error_stock(WEFT_ECANCELED));
}

static void discard(struct weft_runner *runner, struct weft_details *details,
                    const weft_error *doom) {
    struct weft_set *set = runner->set;
    bool is_admitted = runner->kind != WEFT_RUNS_OWN && runner->kind != WEFT_BURIES;
    const weft_error *last_failure = details->terms ? details->terms->last_failure : NULL;
    const weft_error *error = explain_discard(doom, last_failure);
    weft_outcome outcome = {weft_error_code(error), last_failure != NULL, error};
    if (is_admitted)
        weft_task_strike_off(set, runner->level);
    else if (runner->kind == WEFT_RUNS_OWN)
        weft_set_count(set, runner->level, WEFT_DISCARDED, 1);
    runner->evicted++;
    report_discard(runner, details, error);
    call_done_hook(runner, details, &outcome);
    if (is_admitted)
        weft_bounds_apply(set, weft_bound_release);
    finish(runner, details, &outcome);
}

/* ---- Running ---- */

static void record_time(struct weft_recorder *of_level, struct weft_recorder *of_group,
                        const struct weft_details *details, weft_duration time) {
    if (details->weight)
        weft_recorder_add(of_level, time, details->weight);
    if (of_group)
        weft_recorder_add(of_group, time, 1);
}

static int call(const struct weft_details *details) {
    struct weft_solo *solo = details->solo;
    return solo ? solo->hooks->run(solo, details->brief.arg)
                : details->brief.fn(details->brief.arg);
}

static int call_timed(struct weft_runner *runner, const struct weft_details *details) {
    struct weft_meter *of_level = &runner->level->meter;
    struct weft_meter *of_group = runner->set->meter;
    weft_instant began = weft_os_now();
    int code = call(details);
    weft_instant ended = weft_os_now();
    record_time(&of_level->queue_time, of_group ? &of_group->queue_time : NULL, details,
                began - details->queued_at);
    record_time(&of_level->run_time, of_group ? &of_group->run_time : NULL, details, ended - began);
    return code;
}

static void leave_places(struct weft_runner *runner) {
    if (runner->kind == WEFT_RUNS)
        weft_bounds_end_run(runner->set);
}

static void keep_places_for_retry(struct weft_runner *runner) {
    bool is_admitted = runner->kind == WEFT_RUNS;
    if (is_admitted)
        weft_self()->station->has_place = false;
    weft_bounds_apply(runner->set, is_admitted ? weft_bound_requeue : weft_bound_admit_late);
}

static void conclude(struct weft_runner *runner, struct weft_details *details, int code) {
    struct weft_set *set = runner->set;
    const weft_error *error = code || weft_local()->error ? weft_last_error_claim(code) : NULL;
    if (error && details->terms && weft_terms_plan_retry(details->terms, set, error)) {
        keep_places_for_retry(runner);
        weft_set_count(set, runner->level, WEFT_RETRIED, 1);
        put_off(runner);
        weft_terms_park(details->terms, set, runner->level);
        return;
    }
    if (error) {
        count_on_lane(runner, WEFT_FAILED);
        record_failure(runner, details, error);
    }
    weft_outcome outcome = {weft_error_code(error), true, error};
    call_done_hook(runner, details, &outcome);
    leave_places(runner);
    count_on_lane(runner, WEFT_FINISHED);
    finish(runner, details, &outcome);
}

static void attempt(struct weft_runner *runner, struct weft_details *details) {
    count_on_lane(runner, WEFT_STARTED);
    if (runner->kind == WEFT_RUNS)
        weft_bounds_begin_run(runner->set);
    if (details->terms)
        weft_terms_begin_attempt(details->terms);
    bool is_blocking = WEFT_UNLIKELY(runner->set->group && runner->set->group->is_blocking);
    struct weft_section section = is_blocking ? weft_section_begin() : (struct weft_section){0};
    int code = details->is_timed ? call_timed(runner, details) : call(details);
    if (is_blocking)
        weft_section_end(section);
    weft_frame_check_joined(&runner->frame);
    if (details->terms)
        weft_terms_end_attempt(details->terms);
    conclude(runner, details, code);
}

void weft_task_handle(struct weft_runner *runner, struct weft_details *details) {
    struct weft_terms *terms = details->terms;
    weft_instant now = terms ? weft_os_now() : 0;
    if (terms)
        weft_terms_expire(terms, now);
    const weft_error *doom = weft_task_doom(runner->set, details);
    if (!doom && runner->kind == WEFT_DISCARDS) /* the pool has been restarted meanwhile */
        doom = weft_error_stock(WEFT_ECANCELED);
    if (!doom && runner->lane && terms && now < terms->not_before) {
        weft_terms_park(terms, runner->set, runner->level);
        return;
    }
    take_on(runner, details);
    if (doom || !runner->lane)
        discard(runner, details, doom);
    else
        attempt(runner, details);
}

void weft_task_conclude_plain(struct weft_runner *runner, const struct weft_entry *entry,
                              int code) {
    struct weft_details plain = weft_plain_details(entry->fn, entry->arg, (size_t)entry->detail);
    conclude(runner, &plain, code);
}

void weft_task_dispatch_fully(struct weft_runner *runner, const struct weft_entry *entry) {
    struct weft_details *details = entry->arg;
    if (entry->fn) {
        struct weft_details plain =
            weft_plain_details(entry->fn, entry->arg, (size_t)entry->detail);
        weft_task_handle(runner, &plain);
    } else if (entry->detail == WEFT_IS_BRIEF) {
        struct weft_details brief =
            weft_details_from(*(struct weft_brief *)entry->arg, WEFT_NO_INDEX, entry->arg);
        weft_task_handle(runner, &brief);
    } else if (entry->detail != WEFT_NO_DETAIL) {
        weft_turn_take(runner, entry->arg, entry->detail);
    } else if (details->solo) {
        weft_solo_dispatch(runner, details->solo);
    } else {
        weft_task_handle(runner, details);
    }
}

/* ---- On threads that only discard ---- */

unsigned weft_claim_drop(const struct weft_claim *claim, enum weft_runner_kind kind) {
    struct weft_runner runner;
    weft_runner_enter(&runner, claim->set, claim->level, kind, weft_os_fp_get());
    for (unsigned i = 0; i < claim->count; i++)
        weft_task_dispatch_fully(&runner, &claim->entries[i]);
    weft_frame_leave(&runner.frame);
    return runner.evicted;
}

unsigned weft_claim_discard(const struct weft_claim *claim, enum weft_runner_kind kind) {
    unsigned evicted = weft_claim_drop(claim, kind);
    if (claim->set->group)
        weft_group_settle(claim->set->group, claim->count);
    return evicted;
}

void weft_task_discard_held(struct weft_set *set, struct weft_level *level,
                            struct weft_details *details) {
    struct weft_runner runner;
    weft_group *group = set->group;
    weft_runner_enter(&runner, set, level, WEFT_DISCARDS, weft_os_fp_get());
    weft_task_handle(&runner, details);
    weft_frame_leave(&runner.frame);
    if (group)
        weft_group_settle(group, 1);
}
