/* A group's life: making it, stopping it and freeing it. */
#include "sched/group.h"

#include "sched/bound.h"
#include "sched/take.h"
#include "sched/task.h"
#include "sched/wait.h"

static void cancel_by_own_token(struct weft_token *token, const weft_error *reason);
static void cancel_by_given_token(const weft_error *reason, void *group);

/* A pool that queues nothing must not queue behind a group's limit either. */
static bool make_bound(weft_group *group, const weft_group_config *config) {
    const weft_pool_config *of_pool = &group->set.pool->config;
    if (config->max_queued || !config->max_running || of_pool->max_queued != WEFT_NO_QUEUE)
        return weft_bound_create(&group->set, config->max_queued, &config->backpressure);
    weft_backpressure policy = config->backpressure;
    if (policy.when_full == WEFT_FULL_REFUSE && !policy.on_full) {
        policy.when_full = of_pool->backpressure.when_full;
        policy.timeout = of_pool->backpressure.timeout;
    }
    return weft_bound_create(&group->set, WEFT_NO_QUEUE, &policy);
}

/* What most groups go without. */
static int add_options(weft_group *group, const weft_group_config *config) {
    struct weft_set *set = &group->set;
    int code = weft_backpressure_check(&config->backpressure);
    if (code != 0)
        return code;
    if (!make_bound(group, config))
        return weft_fail_stock(WEFT_ENOMEM);
    group->is_blocking = config->blocking;
    if (config->blocking)
        weft_set_raise(set, WEFT_BLOCKING);
    if (config->measure) {
        set->meter = weft_os_alloc(sizeof *set->meter);
        if (!set->meter)
            return weft_fail_stock(WEFT_ENOMEM);
        memset(set->meter, 0, sizeof *set->meter);
        weft_set_raise(set, WEFT_MEASURED);
    }
    code = weft_token_hold(config->token, &set->token.second_parent);
    if (code != 0 || !config->token)
        return code;
    return weft_token_subscribe(&group->subscription, set->token.second_parent,
                                cancel_by_given_token, group);
}

int weft_group_create_sized(weft_group **result, weft_pool *pool, const weft_group_config *given,
                            size_t given_size) {
    if (!result)
        return weft_fail_null("group");
    *result = NULL;
    int code = weft_pool_resolve(&pool);
    if (code != 0)
        return code;
    static const weft_group_config defaults;
    weft_group_config copy;
    if (given) {
        weft_copy_struct(&copy, sizeof copy, given, given_size);
        if (copy.blocking && copy.max_running == 0)
            copy.max_running = WEFT_BLOCKING_LIMIT;
    }
    const weft_group_config *config = given ? &copy : &defaults;
    struct weft_level *level = weft_level_find(pool, config->priority);
    if (!level)
        return weft_error_code(weft_last_error());

    size_t size = sizeof(weft_group) + weft_text_size(config->name);
    weft_group *group = weft_os_alloc(size);
    if (!group)
        return weft_fail_stock(WEFT_ENOMEM);
    memset(group, 0, size); /* a constant size would be inlined as a slow string instruction */
    weft_fifo_init(&group->fifo);
    weft_set_init(&group->set, pool,
                  config->name ? weft_text_copy(group->name, config->name) : pool->name,
                  config->done);
    group->set.group = group;
    group->set.token.parent = &pool->set.token;
    group->set.token.cancel = cancel_by_own_token;
    weft_atomic_init(&group->references, 1);
    weft_level_use(level);
    group->level = level;
    group->max_running = config->max_running;
    group->fails_fast = config->fail_fast;
    group->creator = weft_self();
    group->size = size;
    group->anchor = weft_pool_anchor(pool);
    code = given ? add_options(group, config) : 0;
    if (code == 0)
        *result = group;
    else
        weft_group_let_go(group);
    return code;
}

void weft_group_let_go(weft_group *group) {
    if (weft_load(&group->references, ACQUIRE) != 1 &&
        weft_fetch_sub(&group->references, 1, ACQ_REL) != 1)
        return;
    /* A taker that came by a shelf has no reference, so wait until it is out. */
    weft_shelf_tidy(group);
    if (weft_is_locked(&group->fifo.lock)) {
        weft_lock(&group->fifo.lock);
        weft_unlock(&group->fifo.lock);
    }
    if (WEFT_UNLIKELY(weft_load(&group->stoutness, RELAXED) != WEFT_NEVER_LISTED))
        weft_group_unlist(group);
    struct weft_set *set = &group->set;
    struct weft_station *anchor = group->anchor;
    weft_token_end(&set->token);
    if (set->token.second_parent)
        weft_token_destroy(set->token.second_parent);
    if (set->meter)
        weft_os_free(set->meter, sizeof *set->meter);
    weft_bound_destroy(set->bound);
    weft_fifo_destroy(&group->fifo);
    weft_os_free(group, group->size);
    weft_station_release(anchor);
}

void weft_group_finish(weft_group *group) {
    if (group->subscription)
        weft_subscription_destroy(group->subscription);
    weft_set_close_ledger(&group->set);
    weft_group_let_go(group);
}

/* Waits for submits that other threads are in the middle of. Their tasks may already have run. */
static void await_submitters(weft_group *group) {
    (void)weft_fifo_end(&group->fifo, weft_own_hazard(WEFT_HAZARD_GROUP_SEGMENT));
    if (group->creator != weft_self() || weft_load(&group->has_other_submitters, RELAXED))
        weft_hazard_await(WEFT_HAZARD_GROUP, group);
}

/* From here on only the group's own tasks add to it, so quiet is final. */
static void give_up_handle(weft_group *group) {
    if (weft_set_raise(&group->set, WEFT_RELEASED) & WEFT_BOUNDED ||
        (weft_pool_flags(group->set.pool) & WEFT_BOUNDED))
        weft_token_nudge(&group->set.token); /* submits that are blocked */
    await_submitters(group);
}

static void orphan(weft_group *group) {
    give_up_handle(group);
    weft_lock(&group->fifo.lock);
    weft_set_raise(&group->set, WEFT_ORPHANED);
    weft_group_unlock_settled(group);
}

static int destroy(weft_group *group) {
    if (weft_group_includes_caller(group)) {
        orphan(group);
        return 0;
    }
    uint64_t mark = weft_ledger_mark(&group->set.ledger);
    give_up_handle(group);
    weft_group_await_quiet(group, WEFT_FOREVER, true);
    await_submitters(group);
    int code = weft_set_collect(&group->set, mark);
    weft_group_finish(group);
    return code;
}

/* ---- Stopping ---- */

/* The flags come before the token, so that a task which sees that cannot add another. */
static void close_with(weft_group *group, uint32_t flags, const weft_error *reason) {
    weft_set_raise(&group->set, WEFT_CLOSED | flags);
    if (reason) {
        const weft_error *earlier = weft_token_cause(group->set.token.second_parent);
        weft_token_raise(&group->set.token, earlier ? earlier : reason);
    } else {
        weft_token_nudge(&group->set.token); /* blocked submits, and tasks that are parked */
    }
    await_submitters(group);
}

static void stop(weft_group *group, const weft_error *reason) {
    close_with(group, WEFT_STOPPED, reason);
    struct weft_claim claim;
    weft_pool_hold(group->set.pool);
    while (weft_group_take(group, 1, &claim)) /* one, as its hook may wait for the next */
        weft_claim_discard(&claim, WEFT_DISCARDS);
    weft_shelf_tidy(group);
    weft_pool_unhold(group->set.pool);
}

static int shut_down(weft_group *group) {
    int code = weft_set_check_wait(&group->set, WEFT_FOREVER);
    if (code != 0)
        return code;
    stop(group, NULL);
    weft_group_await_quiet(group, WEFT_FOREVER, false);
    return 0;
}

void weft_group_fail(weft_group *group, const weft_error *failure) {
    /* A restart may undo the pool's cancel, so that excuses only a task that passes it on. */
    if (weft_load(&group->set.token.reason, RELAXED) ||
        weft_error_code(weft_token_cause(&group->set.token)) == weft_error_code(failure))
        return;
    const weft_error *reason =
        weft_error_make(&(weft_error_config){.cause = failure}, WEFT_ECANCELED,
                        "canceled, as a task of '%s' failed", group->set.name);
    stop(group, weft_error_or_stock(reason, WEFT_ECANCELED));
    weft_error_release(reason);
}

enum action { DESTROY, LET_GO, CLOSE, SHUT_DOWN, CANCEL };

/* An action must work whatever the OS refuses, and even if one of the group's tasks destroys it
 * meanwhile. */
static int control(weft_group *group, enum action action, const weft_error *reason) {
    bool enlisted = weft_thread_register_anyway();
    int code = weft_group_check(group);
    if (code == 0 && action == DESTROY) {
        code = destroy(group);
    } else if (code == 0 && action == LET_GO) {
        orphan(group);
    } else if (code == 0) {
        weft_group_keep(group);
        if (action == CLOSE)
            close_with(group, 0, NULL);
        else if (action == CANCEL)
            stop(group, reason);
        else
            code = shut_down(group);
        weft_group_let_go(group);
    }
    if (enlisted)
        weft_thread_delist();
    return code;
}

int weft_group_destroy(weft_group *group) {
    return group ? control(group, DESTROY, NULL) : 0;
}

void weft_group_release(weft_group *group) {
    if (group)
        control(group, LET_GO, NULL);
}

void weft_group_close(weft_group *group) {
    control(group, CLOSE, NULL);
}

int weft_group_shutdown(weft_group *group) {
    return control(group, SHUT_DOWN, NULL);
}

void weft_group_cancel(weft_group *group) {
    control(group, CANCEL, weft_error_stock(WEFT_ECANCELED));
}

static void cancel_by_own_token(struct weft_token *token, const weft_error *reason) {
    control(WEFT_CONTAINER(token, weft_group, set.token), CANCEL, reason);
}

static void cancel_by_given_token(const weft_error *reason, void *group) {
    control(group, CANCEL, reason);
}
