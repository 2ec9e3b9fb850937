#include "sched/turn.h"

#include "sched/bound.h"
#include "sched/errand.h"
#include "sched/sleep.h"
#include "sched/submit.h"
#include "sched/take.h"
#include "sched/worker.h"

/* ---- The turn's states. All but an offer change them under the group's lock. ---- */

static uint64_t generation_of(uint64_t turn) {
    return turn / 2 + 1;
}

/* A new generation voids the offers that are under way, so the caller then looks in the queue. */
static void set_turn(weft_group *group, uint64_t exists) {
    weft_store(&group->turn, 2 * generation_of(weft_load(&group->turn, RELAXED)) + exists, SEQ_CST);
}

static inline bool has_queued(weft_group *group) {
    return weft_group_next_stamp(group) != WEFT_NO_STAMP;
}

void weft_turn_offer(weft_group *group, struct weft_station *station, uint64_t stamp) {
    uint64_t turn = weft_load(&group->turn, SEQ_CST);
    if (turn & WEFT_TURN_EXISTS)
        return;
    if (WEFT_UNLIKELY(group->is_blocking)) {
        weft_turn_summon(group);
        return;
    }
    /* Others rely on the turn only once it is queued, so a suspended submitter holds up nobody. */
    if (!station && weft_level_mark(group->level, weft_tag(WEFT_SLOT_TURN, generation_of(turn)),
                                    group, false) != 0)
        (void)weft_cas(&group->turn, &turn, turn + WEFT_TURN_EXISTS, RELEASE);
    else
        weft_group_shelve(group, stamp);
}

bool weft_turn_create(weft_group *group, struct weft_entry *entry) {
    if (weft_turn_exists(group) || !has_queued(group))
        return false;
    set_turn(group, WEFT_TURN_EXISTS);
    weft_group_keep(group);
    *entry = weft_turn_entry(group);
    return true;
}

/* What the holder of a turn does once it has let go of the lock. */
enum fate { STAYS, PASSES, ENDS };

static inline enum fate decide(weft_group *group) {
    if (WEFT_UNLIKELY(group->due.first) && group->is_blocking) { /* no shelf has those */
        group->turn_waits = false;
        return PASSES;
    }
    group->turn_waits = weft_load(&group->taken, RELAXED) >= group->max_running;
    if (group->turn_waits)
        return STAYS;
    if (has_queued(group))
        return PASSES;
    /* A submitter that still sees the turn has published, so look once more. */
    set_turn(group, 0);
    if (!has_queued(group))
        return ENDS;
    set_turn(group, WEFT_TURN_EXISTS);
    return PASSES;
}

/* The level's queue keeps turns in strict order across workers. But tiny tasks cost less than
 * moving their group to another core, so their worker keeps the turn on its shelf, which needs no
 * memory. */
static inline weft_group *pass(weft_group *group, bool takes_next) {
    struct weft_level *level = group->level;
    struct weft_station *station = weft_own_station(level->pool);
    if (!station || !station->keeps_turns) {
        if (weft_level_mark(level, weft_tag(WEFT_SLOT_TURN, WEFT_TURN_HELD), group, true) != 0)
            return NULL;
        station = weft_home_station(level->pool);
    }
    uint64_t front = weft_stamp(weft_fifo_head(&level->fifo), false);
    return weft_shelf_pass_turn(weft_open_shelf(station, level), group,
                                weft_stamp(weft_level_end(level), false),
                                takes_next ? &front : NULL);
}

/* What a worker does after it has passed a turn on. If it is free, it need not wake another. */
enum plan { IS_BUSY, LOOKS_NEXT, TAKES_NEXT };

/* Returns the group whose turn it has taken in exchange, if any. */
static WEFT_ALWAYS_INLINE weft_group *carry_out(weft_group *group, enum fate fate, enum plan plan) {
    if (fate == ENDS)
        weft_group_let_go(group);
    if (fate != PASSES)
        return NULL; /* without the turn's reference, the group may be gone */
    weft_pool *pool = group->set.pool;
    if (WEFT_UNLIKELY(group->is_blocking)) {
        weft_errands_add(group);
        if (plan == IS_BUSY)
            weft_errands_call(pool);
        return NULL;
    }
    weft_group *next = pass(group, plan == TAKES_NEXT);
    if (plan == IS_BUSY && weft_pool_needs_searcher_soon(pool, weft_activity(pool)))
        weft_workers_wake(pool);
    return next;
}

/* Other submitters rely on the turn before it is listed, so a hold keeps the pool from looking
 * quiet until then. */
void weft_turn_summon(weft_group *group) {
    weft_pool *pool = group->set.pool;
    weft_pool_hold(pool);
    weft_lock(&group->fifo.lock);
    bool is_new = !weft_turn_exists(group);
    if (is_new) {
        set_turn(group, WEFT_TURN_EXISTS);
        weft_group_keep(group);
    }
    enum fate fate = is_new || group->turn_waits ? decide(group) : STAYS;
    weft_unlock(&group->fifo.lock);
    carry_out(group, fate, LOOKS_NEXT);
    weft_pool_unhold(pool);
}

/* ---- Discarding. A serial group's hooks must wait for the task that is running. ---- */

struct victim {
    struct weft_link link;
    struct weft_entry entry;
};

/* Called and returns with the lock held. Not inlined, to keep the claim off the usual path. */
static WEFT_NOINLINE bool drop_some(weft_group *group) {
    struct weft_claim claim;
    weft_claim_begin(&claim, &group->set, group->level);
    struct victim *victim = NULL;
    if (group->victims.first && weft_load(&group->taken, RELAXED) == 0) {
        victim = WEFT_CONTAINER(group->victims.first, struct victim, link);
        weft_list_remove(&group->victims, &victim->link);
        claim.entries[claim.count++] = victim->entry;
        weft_group_count_taken(group, 1);
    } else if (!weft_group_is_stopped(group) ||
               !weft_take_from_group(group, WEFT_NO_STAMP, 1, &claim)) { /* as in a stop */
        return false;
    }
    weft_unlock(&group->fifo.lock);
    if (victim)
        weft_os_free(victim, sizeof *victim);
    weft_claim_drop(&claim, victim ? WEFT_BURIES : WEFT_DISCARDS);
    weft_lock(&group->fifo.lock);
    weft_group_count_taken(group, -(int64_t)claim.count);
    return true;
}

/* Takes the first task off the books at once. Does nothing, and returns false, unless a task is
 * running; `*evicted` then says whether there was one to take, and memory to keep it in. */
static bool evict_behind_running(weft_group *group, bool *evicted) {
    struct victim *victim = weft_os_alloc(sizeof *victim);
    struct weft_claim claim;
    weft_lock(&group->fifo.lock);
    bool is_running = weft_load(&group->taken, RELAXED) > 0;
    *evicted = is_running && victim && weft_take_queued(group, WEFT_NO_STAMP, 1, &claim);
    if (*evicted) {
        victim->entry = claim.entries[0];
        weft_list_append(&group->victims, &victim->link);
        weft_group_count_taken(group, -1);
    }
    weft_unlock(&group->fifo.lock);
    if (*evicted) {
        weft_task_strike_off(&group->set, group->level);
        weft_bounds_apply(&group->set, weft_bound_release);
    } else if (victim) {
        weft_os_free(victim, sizeof *victim);
    }
    return is_running;
}

bool weft_group_evict(weft_group *group) {
    for (bool evicted = false; !evicted;) {
        struct weft_claim claim;
        bool took = weft_take_from_batches(group->level, &group->set, 1, &claim);
        bool must_wait = false;
        if (!took) {
            weft_lock(&group->fifo.lock);
            must_wait = group->max_running == 1 && weft_load(&group->taken, RELAXED) > 0;
            took = !must_wait && weft_take_queued(group, WEFT_NO_STAMP, 1, &claim);
            weft_unlock(&group->fifo.lock);
        }
        if (took)
            evicted = weft_claim_discard(&claim, WEFT_EVICTS) > 0;
        else if (!must_wait || evict_behind_running(group, &evicted))
            return evicted;
    }
    return true;
}

/* ---- Ending tasks ---- */

/* Called with the lock held, which it releases. */
static WEFT_ALWAYS_INLINE bool settle(weft_group *group, size_t count, enum plan plan,
                                      weft_group **next) {
    weft_pool *pool = group->set.pool;
    weft_group_count_taken(group, -(int64_t)count);
    while (WEFT_UNLIKELY(group->victims.first || weft_group_is_stopped(group)) && drop_some(group))
        continue;
    enum fate fate = group->turn_waits ? decide(group) : STAYS;
    bool quiet = false;
    if (fate == PASSES && !weft_load(&group->helpers_asleep, RELAXED))
        weft_unlock(&group->fifo.lock); /* nobody has anything to hear */
    else
        quiet = weft_group_unlock_settled(group);
    *next = carry_out(group, fate, plan);
    if (WEFT_UNLIKELY(weft_pool_flags(pool) & WEFT_PAUSED) && !quiet)
        weft_workers_notify_if_work(pool); /* it may be finishing */
    return quiet;
}

bool weft_turn_settle(weft_group *group, size_t count) {
    weft_lock(&group->fifo.lock);
    return settle(group, count, IS_BUSY, &(weft_group *){NULL});
}

/* ---- Taking a turn ---- */

/* A turn can outlast its tasks, and so lead to one that was submitted after a pause. Its holder
 * therefore asks this after it has seen the task. */
static inline bool is_held_back(struct weft_runner *runner) {
    return runner->kind == WEFT_RUNS && (weft_pool_flags(runner->level->pool) & WEFT_PAUSED);
}

static WEFT_NOINLINE bool take_one_of_any_kind(struct weft_runner *runner, weft_group *group,
                                               struct weft_entry *entry) {
    if (!(group->due.first || has_queued(group)) || is_held_back(runner))
        return false;
    struct weft_claim claim;
    bool took = weft_take_from_group(group, WEFT_NO_STAMP, 1, &claim);
    if (took)
        *entry = claim.entries[0];
    return took;
}

/* With the lock held. */
static WEFT_ALWAYS_INLINE bool take_one(struct weft_runner *runner, weft_group *group,
                                        struct weft_entry *entry) {
    uint64_t tag;
    struct weft_slot *slot = weft_fifo_front(&group->fifo, &tag);
    if (WEFT_UNLIKELY(!slot || weft_tag_kind(tag) == WEFT_SLOT_MANY || group->due.first ||
                      weft_load(&group->taken, RELAXED) >= group->max_running ||
                      is_held_back(runner)))
        return take_one_of_any_kind(runner, group, entry);
    *entry = weft_slot_entry(slot, tag);
    weft_fifo_pop(&group->fifo);
    weft_fifo_prefetch(&group->fifo);
    weft_group_count_taken(group, 1);
    return true;
}

/* With the lock held: ends one task and takes the next, leaving the turn where it is. */
static bool go_on(struct weft_runner *runner, weft_group *group, struct weft_entry *entry) {
    if (group->victims.first || !group->turn_waits)
        return false;
    weft_group_count_taken(group, -1);
    bool took = take_one(runner, group, entry);
    if (!took)
        weft_group_count_taken(group, 1);
    return took;
}

/* Whether the worker may take the next turn from its shelf without choosing afresh. */
static inline bool may_exchange(struct weft_runner *runner) {
    struct weft_level *level = runner->level;
    return weft_self()->station->keeps_turns &&
           weft_shelf_stamp(&runner->lane->shelf) != WEFT_NO_STAMP &&
           weft_worker_may_go_on(level, weft_load(&level->ahead, RELAXED));
}

static inline weft_group *run_tasks(struct weft_runner *runner, weft_group *group,
                                    struct weft_entry *entry, bool has_more) {
    struct weft_set *outer = runner->set;
    enum plan plan =
        runner->lane && !weft_batch_has_tasks(&runner->lane->batch) ? LOOKS_NEXT : IS_BUSY;
    weft_runner_switch(runner, &group->set);
    for (;; runner->further++) {
        if (runner->lane)
            weft_task_dispatch(runner, entry, weft_pool_flags(outer->pool));
        else
            weft_task_dispatch_fully(runner, entry);
        bool has_time = plan == LOOKS_NEXT && runner->further + 1 < WEFT_LONGEST_RUN;
        if (has_time && may_exchange(runner))
            plan = TAKES_NEXT;
        bool may_go_on =
            has_time && has_more && plan == LOOKS_NEXT && weft_worker_would_take(runner->level);
        weft_lock(&group->fifo.lock);
        if (!may_go_on || !go_on(runner, group, entry))
            break;
        weft_unlock(&group->fifo.lock);
    }
    weft_runner_switch(runner, outer);
    weft_group *next;
    settle(group, 1, plan, &next);
    return next;
}

/* Called with the lock held, which it releases. Returns as carry_out does. */
static inline weft_group *use_turn(struct weft_runner *runner, weft_group *group) {
    struct weft_entry entry;
    bool took = take_one(runner, group, &entry);
    bool has_more = has_queued(group);
    enum fate fate = decide(group);
    bool evicts_waiting = runner->kind == WEFT_EVICTS && !took && has_more;
    if (evicts_waiting)
        weft_group_keep(group);
    weft_unlock(&group->fifo.lock);
    carry_out(group, fate, IS_BUSY);
    if (evicts_waiting) {
        runner->evicted += weft_group_evict(group);
        weft_group_let_go(group);
    }
    return took ? run_tasks(runner, group, &entry, has_more) : NULL;
}

void weft_turn_take(struct weft_runner *runner, weft_group *group, uint64_t generation) {
    weft_lock(&group->fifo.lock);
    if (generation != WEFT_TURN_HELD) {
        if (generation != generation_of(weft_load(&group->turn, RELAXED))) {
            weft_unlock(&group->fifo.lock);
            weft_group_let_go(group);
            return;
        }
        set_turn(group, WEFT_TURN_EXISTS);
    }
    while ((group = use_turn(runner, group))) {
        runner->further++;
        weft_lock(&group->fifo.lock);
    }
}
