/* What a submit does when a bound does not admit it. */
#include "sched/admission.h"
#include "sched/bound.h"
#include "sched/guest.h"
#include "sched/sleep.h"
#include "sched/take.h"
#include "sched/terms.h"
#include "sched/turn.h"
#include "sched/wait.h"

#include <weft/cancel.h>

static int reject(const struct weft_submission *submission) {
    weft_set_count(submission->set, submission->level, WEFT_REJECTED, submission->count);
    return WEFT_EFULL;
}

/* Admits it without asking for room, if the rate allows. */
static bool admit_beyond(struct weft_bound *bound, size_t count, struct weft_pass *pass) {
    weft_instant due = WEFT_FOREVER;
    return weft_bound_admit(bound, count, false, &due, pass) == WEFT_ADMITTED;
}

/* ---- Blocking ---- */

struct block {
    struct weft_bound *bound;
    const struct weft_submission *submission;
    struct weft_token *callers; /* the calling task's token */
    bool needs_room;
    weft_instant deadline;
    weft_instant due; /* by the rate */
    enum weft_admission admission;
    struct weft_pass *pass;
    int refusal; /* why it has given up before its deadline */
};

/* A resize can make it so while it waits. */
static bool is_too_large(const struct block *block) {
    size_t count = block->submission->count;
    return !weft_bound_could_burst(block->bound, count) ||
           (block->needs_room && !weft_bound_could_hold(block->bound, count));
}

static bool is_in_vain(struct block *block) {
    if (weft_submission_is_shut_out(block->submission))
        block->refusal = WEFT_ECLOSED;
    else if (is_too_large(block))
        block->refusal = WEFT_EFULL;
    else if (weft_token_cause(block->callers))
        block->refusal = WEFT_ECANCELED;
    return block->refusal != 0;
}

/* Also once the rate has a new time for it, so that the wait's timeout can follow. */
static bool has_news(void *arg, bool thorough) {
    (void)thorough;
    struct block *block = arg;
    if (is_in_vain(block))
        return true;
    weft_instant was_due = block->due;
    block->admission = weft_bound_admit(block->bound, block->submission->count, block->needs_room,
                                        &block->due, block->pass);
    if (block->admission == WEFT_NO_ROOM)
        block->due = WEFT_FOREVER;
    return block->admission == WEFT_ADMITTED || block->due != was_due;
}

static void await_admission(void *arg) {
    struct block *block = arg;
    struct weft_wait wait = {.pool = block->submission->set->pool,
                             .event = &block->bound->room,
                             .is_over = has_news,
                             .arg = block};
    weft_instant now = weft_os_now();
    do {
        weft_instant until = WEFT_MIN(block->deadline, block->due);
        weft_wait(&wait, until == WEFT_FOREVER ? until : WEFT_MAX(until - now, 0));
        now = weft_os_now();
    } while (block->admission != WEFT_ADMITTED && !is_in_vain(block) && now < block->deadline);
}

static void await_watching_caller(void *arg) {
    struct block *block = arg;
    weft_token_while_watching(block->callers, &block->bound->room, await_admission, block);
}

static int block_for(struct weft_bound *bound, const struct weft_submission *submission,
                     struct weft_pass *pass) {
    struct weft_set *set = submission->set;
    struct weft_thread *self = weft_self();
    size_t count = submission->count;
    weft_duration timeout = bound->policy.timeout ? bound->policy.timeout : WEFT_FOREVER;
    bool is_insider = self->employer == set->pool || weft_scope_is_part_of(self->scope, set->pool);
    struct block block = {.bound = bound,
                          .submission = submission,
                          .callers = weft_current_token(),
                          .needs_room = !is_insider,
                          .deadline = weft_deadline(timeout),
                          .due = WEFT_FOREVER,
                          .admission = WEFT_NO_ROOM,
                          .pass = pass};
    if (is_insider && admit_beyond(bound, count, pass))
        block.admission = WEFT_ADMITTED;
    else
        weft_token_while_watching(&set->token, &bound->room, await_watching_caller, &block);
    if (block.admission == WEFT_ADMITTED)
        return 0;
    if (block.refusal == WEFT_ECLOSED)
        return weft_set_refuse(set, WEFT_ECLOSED);
    if (block.refusal == WEFT_ECANCELED)
        return weft_check();
    reject(submission);
    if (block.refusal == WEFT_EFULL)
        return WEFT_EFULL;
    weft_set_count(set, submission->level, WEFT_BLOCKED_TOO_LONG, count);
    return weft_fail(WEFT_ETIMEDOUT, "'%s' %s for %lld ns", bound->set->name,
                     block.admission == WEFT_NO_ROOM ? "had no room" : "was over its rate",
                     (long long)timeout);
}

/* ---- Discarding the oldest ---- */

static bool evict_from_level(struct weft_level *level) {
    struct weft_claim claim;
    while (weft_take_oldest(level, 1, &claim))
        if (weft_claim_discard(&claim, WEFT_EVICTS) > 0)
            return true;
    return false;
}

static bool evict(struct weft_set *set, const struct weft_level *highest) {
    if (set->group)
        return weft_group_evict(set->group);
    weft_pool *pool = set->pool;
    for (unsigned i = pool->config.priority_count; i-- > highest->index;)
        if ((weft_pool_used(pool) & pool->levels[i].bit) && evict_from_level(&pool->levels[i]))
            return true;
    return false;
}

/* Spares the queue from a batch that would be refused halfway through its evictions. */
static bool has_enough_to_evict(struct weft_bound *bound,
                                const struct weft_submission *submission) {
    weft_pool *pool = bound->set->pool;
    uint64_t evictable = 0;
    if (bound->set->group) {
        evictable = weft_excess(weft_bound_queued(bound), submission->count);
    } else {
        WEFT_EACH_LEVEL (level, pool, weft_pool_used(pool) & ~(submission->level->bit - 1)) {
            struct weft_counts counts = {0};
            weft_level_read(level, &counts);
            evictable += weft_queued(&counts);
        }
    }
    return evictable >= submission->count || evictable >= weft_bound_overdraft(bound);
}

/* It is admitted first, or another submit could take the room that it makes. */
static int discard_oldest(struct weft_bound *bound, const struct weft_submission *submission,
                          struct weft_pass *pass) {
    weft_pool *pool = bound->set->pool;
    size_t count = submission->count;
    if (!weft_bound_could_hold(bound, count) || !admit_beyond(bound, count, pass) ||
        (count > 1 && !has_enough_to_evict(bound, submission)))
        return reject(submission);
    weft_pool_hold(pool);
    size_t evicted = 0;
    while (evicted < count && weft_bound_overdraft(bound) > 0 &&
           evict(bound->set, submission->level))
        evicted++;
    weft_workers_notify_if_work(pool); /* what it passed over was out of sight meanwhile */
    weft_pool_unhold(pool);
    if (evicted < count && weft_bound_overdraft(bound) > 0)
        return reject(submission);
    pass->queued = WEFT_MIN(weft_bound_queued(bound), (uint64_t)bound->max_queued);
    return 0;
}

/* ---- Running on the caller ---- */

static bool can_run_on_caller(const struct weft_submission *submission) {
    const struct weft_details *details = weft_submission_details(submission);
    const weft_group *group = submission->set->group;
    return !(group && group->max_running) &&
           !(details && details->terms && details->terms->delay) && !weft_thread_stack_is_low();
}

/* The caller is the pool's guest or worker, so a closer that it does not see waits for it. */
static int count_as_taken(const struct weft_submission *submission) {
    weft_group *group = submission->set->group;
    if (group)
        weft_lock(&group->fifo.lock);
    bool is_shut_out = weft_submission_is_shut_out(submission);
    if (group) {
        weft_group_count_taken(group, is_shut_out ? 0 : (int64_t)submission->count);
        weft_unlock(&group->fifo.lock);
    }
    return is_shut_out ? WEFT_ECLOSED : 0;
}

static void run_submitted(const struct weft_submission *submission, struct weft_visit *visit) {
    struct weft_runner runner;
    weft_runner_enter(&runner, submission->set, submission->level, WEFT_RUNS_OWN, weft_os_fp_get());
    weft_visit_move_in(visit);
    runner.lane = weft_lane(weft_self()->station, submission->level);
    weft_lane_count(runner.lane, WEFT_SUBMITTED, submission->count);
    const weft_task *tasks = weft_submission_tasks(submission);
    bool is_batch = submission->kind == WEFT_SLOT_MANY;
    for (size_t i = 0; i < submission->count; i++) {
        struct weft_entry entry = weft_task_entry(tasks[i], is_batch ? i : WEFT_NO_DETAIL);
        weft_task_dispatch_fully(&runner, &entry);
    }
    weft_frame_leave(&runner.frame);
    if (is_batch)
        weft_arena_free(submission->task.arg);
    if (submission->set->group)
        weft_group_settle(submission->set->group, submission->count);
}

int weft_run_on_caller(const struct weft_submission *submission) {
    weft_pool *pool = submission->set->pool;
    struct weft_visit visit;
    int code = weft_visit_begin(&visit, pool);
    if (code != 0)
        return code;
    /* A retry will need a worker. */
    int refusal = weft_pool_flags(pool) & WEFT_NO_WORKERS ? weft_workers_ensure_one(pool) : 0;
    if (refusal == 0)
        refusal = count_as_taken(submission);
    if (refusal == 0)
        run_submitted(submission, &visit);
    weft_visit_end(&visit);
    return refusal ? weft_set_refuse(submission->set, refusal) : 0;
}

/* ---- Choosing ---- */

static weft_full_policy ask(struct weft_bound *bound, const struct weft_submission *submission,
                            bool is_over_rate) {
    const weft_backpressure *policy = &bound->policy;
    if (!policy->on_full)
        return policy->when_full;
    weft_full_event event = {submission->count, weft_bound_queued(bound),
                             submission->level->index + 1, is_over_rate};
    struct weft_verdict saved = weft_last_error_take();
    weft_full_policy answer = policy->on_full(&event, policy->arg);
    weft_last_error_restore(saved);
    return answer;
}

int weft_bound_apply_policy(struct weft_bound *bound, struct weft_submission *submission,
                            bool is_over_rate, struct weft_pass *pass) {
    weft_full_policy policy = ask(bound, submission, is_over_rate);
    if (policy == WEFT_FULL_RUN_ON_CALLER &&
        (weft_on_timer_thread() || !can_run_on_caller(submission)))
        policy = WEFT_FULL_BLOCK;
    if (policy == WEFT_FULL_BLOCK && weft_on_timer_thread())
        policy = WEFT_FULL_OVERDRAW;
    switch (policy) {
    case WEFT_FULL_REFUSE:
        return reject(submission);
    case WEFT_FULL_BLOCK:
        return block_for(bound, submission, pass);
    case WEFT_FULL_DISCARD_OLDEST:
        return discard_oldest(bound, submission, pass);
    case WEFT_FULL_RUN_ON_CALLER:
        pass->runs_on_caller = true;
        return 0;
    case WEFT_FULL_OVERDRAW:
        *pass = weft_bound_overdraw(bound, submission->count);
        return 0;
    }
    return weft_fail(WEFT_EINVAL, "on_full returned %d, not a weft_full_policy", (int)policy);
}
