#include "sched/solo.h"

#include "sched/admission.h"
#include "sched/group.h"
#include "sched/take.h"
#include "sched/task.h"
#include "sched/terms.h"
#include "sched/wait.h"
#include "sched/worker.h"

/* Whoever changes the stage to TAKEN has the task. Only the taker of a posting may do so from NEW,
 * since the submit could still fail. */
enum { NEW, QUEUED, TAKEN };

struct weft_station *weft_set_keep(struct weft_set *set) {
    if (!set->group)
        return weft_pool_anchor(set->pool);
    weft_group_keep(set->group);
    return NULL;
}

void weft_set_let_go(struct weft_set *set, struct weft_station *anchor) {
    if (anchor)
        weft_station_release(anchor);
    else
        weft_group_let_go(set->group);
}

bool weft_set_is_closed(struct weft_set *set) {
    return (weft_set_flags(set) | weft_pool_flags(set->pool)) &
           (WEFT_CLOSED | WEFT_RELEASED | WEFT_DESTROYING);
}

/* ---- Its life ---- */

static int configure(struct weft_solo *solo, struct weft_set *set, void *arg,
                     const weft_task_config *config) {
    if (config) {
        solo->level = weft_task_config_check(config, set, arg);
        if (!solo->level)
            return weft_error_code(weft_last_error());
        return weft_details_create(&solo->details, set, NULL, arg, config, &solo->token,
                                   &solo->own_details);
    }
    solo->level = set->group ? set->group->level : set->pool->usual;
    solo->details = &solo->own_details;
    solo->details->brief.arg = arg;
    solo->details->index = WEFT_NO_INDEX;
    solo->details->token = &solo->token;
    solo->token.parent = &set->token;
    return 0;
}

int weft_solo_init(struct weft_solo *solo, const struct weft_solo_hooks *hooks,
                   struct weft_set *set, void *arg, const weft_task_config *config) {
    int code = configure(solo, set, arg, config);
    if (code != 0)
        return code;
    solo->details->solo = solo;
    solo->shelved.details = solo->details;
    solo->hooks = hooks;
    solo->set = set;
    solo->anchor = weft_set_keep(set);
    weft_atomic_init(&solo->references, WEFT_SOLO_RELEASES);
    return 0;
}

void weft_solo_destroy(struct weft_solo *solo) {
    weft_details_destroy(solo->details);
    weft_set_let_go(solo->set, solo->anchor);
}

const char *weft_solo_label(const struct weft_solo *solo) {
    return solo->details->brief.name ? solo->details->brief.name : solo->set->name;
}

/* One that can be parked may be posted any number of times, so it counts for itself. */
void weft_solo_let_go(struct weft_solo *solo) {
    if (WEFT_LIKELY(!solo->details->terms))
        solo->hooks->release(solo, 1 + solo->deferred);
    else if (weft_fetch_sub(&solo->references, 1, ACQ_REL) == 1)
        solo->hooks->release(solo, WEFT_SOLO_RELEASES);
}

/* By the thread that has both the task and a posting of it. */
static void use_up_posting(struct weft_solo *solo) {
    if (WEFT_LIKELY(!solo->details->terms))
        solo->deferred = 1;
    else
        weft_solo_let_go(solo);
}

void weft_solo_add_postings(struct weft_solo *solo, unsigned count) {
    weft_fetch_add(&solo->references, count, RELAXED);
}

void weft_solo_skip(struct weft_solo *solo, const weft_error *error) {
    const struct weft_details *details = solo->details;
    weft_done_fn done = details->brief.done ? details->brief.done : solo->set->done;
    if (!done)
        return;
    struct weft_verdict saved = weft_last_error_take();
    done(details->brief.arg, &(weft_outcome){weft_error_code(error), false, error});
    weft_last_error_restore(saved);
}

bool weft_solo_concerns_set(struct weft_solo *solo, const struct weft_set *set,
                            const weft_error *error) {
    if (solo->hooks->reports_itself)
        return set->group;
    const weft_error *cause = weft_token_cause(solo->token.second_parent);
    if (!cause && weft_load(&solo->is_withdrawn, RELAXED))
        cause = weft_token_cause(&solo->token);
    return weft_error_code(cause) != weft_error_code(error);
}

/* ---- Taking it ---- */

/* Its owner tells a helper of each submit and requeue, so this cannot stay stale. */
static bool looks_queued(struct weft_solo *solo) {
    return weft_load(&solo->stage, RELAXED) == QUEUED;
}

static bool take(struct weft_solo *solo) {
    uint32_t stage = QUEUED;
    return weft_cas(&solo->stage, &stage, TAKEN, ACQUIRE);
}

void weft_solo_dispatch(struct weft_runner *runner, struct weft_solo *solo) {
    if (weft_exchange(&solo->stage, TAKEN, ACQUIRE) == TAKEN) {
        weft_solo_let_go(solo);
        return;
    }
    use_up_posting(solo);
    /* A waiter runs only what it needs, but it takes no posting from a pool. */
    bool may_lead = runner->kind == WEFT_RUNS && !runner->set->group && !solo->details->terms;
    for (int run = 1; solo; run++) {
        struct weft_solo *follower = NULL;
        if (may_lead && run < WEFT_LONGEST_RUN)
            solo->follower = &follower;
        weft_task_handle(runner, solo->details);
        solo = follower;
    }
}

bool weft_solo_follow(struct weft_solo *solo, struct weft_solo *leader) {
    struct weft_level *level = solo->level;
    bool may_follow = leader->follower && solo->set == leader->set && level == leader->level &&
                      !solo->details->terms &&
                      !(weft_set_flags(solo->set) & (WEFT_CLOSED | WEFT_GUARDS)) &&
                      weft_worker_would_take(level) && weft_sampler_skips(weft_own_sampler(level));
    if (!may_follow)
        return false;
    weft_lane_count(weft_lane(weft_self()->station, level), WEFT_SUBMITTED, 1);
    weft_store(&solo->stage, TAKEN, RELAXED);
    solo->deferred = WEFT_SOLO_RELEASES;
    *leader->follower = solo;
    return true;
}

void weft_solo_requeue(struct weft_solo *solo) {
    weft_store(&solo->stage, QUEUED, SEQ_CST); /* a cancel sees this, or the hook's check sees it */
}

/* Takes it ahead of its posting, which must not be left to pile up if it is on a shelf. */
static bool take_from_pool(struct weft_solo *solo) {
    if (!take(solo))
        return false;
    if (weft_shelf_withdraw(&solo->shelved))
        use_up_posting(solo);
    return true;
}

/* Follows both a cancel's mark and a change to QUEUED, so one of the two sees the other. */
static void discard_if_canceled(struct weft_solo *solo) {
    weft_pool *pool = solo->set->pool;
    if (solo->set->group || WEFT_LIKELY(!weft_load(&solo->token.reason, SEQ_CST)) ||
        weft_load(&solo->stage, SEQ_CST) != QUEUED)
        return;
    weft_pool_hold(pool);
    if (take_from_pool(solo))
        weft_task_discard_held(solo->set, solo->level, solo->details);
    weft_pool_unhold(pool);
}

void weft_solo_requeued(struct weft_solo *solo) {
    discard_if_canceled(solo);
    if (solo->hooks->requeued)
        solo->hooks->requeued(solo);
    weft_solo_let_go(solo);
}

/* A task of a group that is being destroyed may be waiting for this continuation. So it may join
 * while any is under way, and the group is kept from going quiet meanwhile. */
static int join_busy_group(struct weft_submission *submission, weft_group *group) {
    weft_pool *pool = group->set.pool;
    weft_pool_hold(pool);
    weft_lock(&group->fifo.lock);
    bool is_busy = weft_load(&group->taken, RELAXED) > 0;
    weft_group_count_taken(group, is_busy);
    weft_unlock(&group->fifo.lock);
    submission->keeps_group_busy = true;
    int code = is_busy ? weft_submit_fully(submission) : WEFT_ECLOSED;
    if (is_busy)
        weft_group_settle(group, 1);
    weft_pool_unhold(pool);
    return code;
}

int weft_solo_submit(struct weft_solo *solo, bool unattended) {
    struct weft_set *set = solo->set;
    struct weft_submission submission = {.set = set,
                                         .level = solo->level,
                                         .task.arg = solo->details,
                                         .kind = WEFT_SLOT_TASK,
                                         .count = 1,
                                         .is_unattended = unattended};
    int code = weft_submit_fully(&submission);
    if (WEFT_UNLIKELY(code == WEFT_ECLOSED) && unattended && solo->hooks->reports_itself &&
        (weft_set_flags(set) & (WEFT_RELEASED | WEFT_CLOSED)) == WEFT_RELEASED)
        code = join_busy_group(&submission, set->group);
    uint32_t stage = NEW;
    if (code == 0 && weft_cas(&solo->stage, &stage, QUEUED, SEQ_CST))
        discard_if_canceled(solo);
    return code;
}

void weft_solo_cancel(struct weft_solo *solo, const weft_error *reason) {
    const weft_error *cause = weft_token_cause(solo->token.second_parent);
    weft_token_raise(&solo->token, cause ? cause : reason);
    discard_if_canceled(solo);
}

void weft_solo_withdraw(struct weft_solo *solo, const weft_error *reason) {
    weft_store(&solo->is_withdrawn, true, RELAXED); /* published by the token's reason */
    weft_solo_cancel(solo, reason);
}

/* ---- Helping ---- */

enum catch { NOTHING, THE_SOLO, AN_ENTRY };

/* With the lock held. A posting that stayed in the queue would keep the solo's memory. */
static bool withdraw_posting(struct weft_solo *solo) {
    struct weft_posting posted = solo->posted;
    solo->posted.slot = NULL;
    return posted.slot && weft_fifo_withdraw(&solo->set->group->fifo, posted.slot, posted.position);
}

/* Under the lock, so that a serial group's next task cannot be one that is behind the solo. */
static WEFT_NOINLINE enum catch take_from_group(struct weft_solo *solo, struct weft_entry *entry) {
    weft_group *group = solo->set->group;
    struct weft_terms *terms = solo->details->terms;
    struct weft_claim claim;
    enum catch caught = NOTHING;
    weft_lock(&group->fifo.lock);
    if (!looks_queued(solo)) {
        caught = NOTHING;
    } else if (terms && terms->is_due) {
        *entry = weft_take_due(group, terms);
        caught = AN_ENTRY;
    } else if (group->max_running == 1 && weft_take_from_group(group, WEFT_NO_STAMP, 1, &claim)) {
        *entry = claim.entries[0];
        caught = AN_ENTRY;
    } else if (group->max_running != 1 && weft_group_room(group) > 0 && take(solo)) {
        weft_group_count_taken(group, 1);
        caught = THE_SOLO;
    }
    bool has_posting = caught == THE_SOLO && withdraw_posting(solo);
    weft_unlock(&group->fifo.lock);
    if (has_posting)
        weft_solo_let_go(solo);
    if (caught != NOTHING)
        weft_shelf_tidy(group);
    return caught;
}

static WEFT_NOINLINE enum catch take_any_of(weft_group *group, struct weft_entry *entry) {
    struct weft_claim claim;
    if (!weft_group_take(group, 1, &claim))
        return NOTHING;
    *entry = claim.entries[0];
    weft_shelf_tidy(group);
    return AN_ENTRY;
}

static inline bool help_with(struct weft_solo *solo, bool makes_room) {
    struct weft_set *set = solo->set;
    weft_group *group = set->group;
    if (!looks_queued(solo))
        return false;
    struct weft_help help = weft_help_begin();
    struct weft_entry entry;
    enum catch caught = NOTHING;
    if (group)
        caught = makes_room ? take_any_of(group, &entry) : take_from_group(solo, &entry);
    else if (take_from_pool(solo))
        caught = THE_SOLO;
    if (caught != NOTHING) {
        struct weft_runner runner;
        weft_runner_enter(&runner, set, solo->level, WEFT_RUNS, weft_os_fp_get());
        if (caught == THE_SOLO)
            weft_task_handle(&runner, solo->details);
        else
            weft_task_dispatch(&runner, &entry, weft_pool_flags(set->pool));
        weft_frame_leave(&runner.frame);
        if (group)
            weft_group_settle(group, 1);
    }
    weft_help_end(help);
    return caught != NOTHING;
}

bool weft_solo_help(struct weft_solo *solo, bool thorough) {
    weft_group *group = solo->set->group;
    if (group && group->max_running && thorough)
        weft_fetch_or(&group->helpers_asleep, WEFT_SOLO_HELPER,
                      RELEASE); /* shows the event's mark */
    return help_with(solo, false);
}

bool weft_solo_make_room(struct weft_solo *solo) {
    return help_with(solo, true);
}

bool weft_solo_is_held_up(struct weft_solo *solo) {
    return solo->set->group && solo->set->group->max_running && looks_queued(solo);
}

bool weft_solo_includes_caller(struct weft_solo *solo) {
    weft_group *group = solo->set->group;
    uint32_t stage = weft_load(&solo->stage, RELAXED);
    if (stage == TAKEN)
        return weft_scope_is_part_of(weft_self()->scope, solo);
    return stage == QUEUED && group && group->max_running == 1 && weft_group_includes_caller(group);
}
