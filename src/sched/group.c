/* A group's life: making it, stopping it and freeing it. */
#include "sched/group.h"

#include "sched/activity.h"
#include "sched/take.h"
#include "sched/task.h"
#include "sched/wait.h"

int weft_group_create_sized(weft_group **result, weft_pool *pool, const weft_group_config *given,
                            size_t given_size) {
    if (!result)
        return weft_fail_null("group");
    *result = NULL;
    int code = weft_pool_resolve(&pool);
    if (code != 0)
        return code;
    weft_group_config config;
    weft_copy_struct(&config, sizeof config, given, given_size);

    size_t size = sizeof(weft_group) + weft_text_size(config.name);
    weft_group *group = weft_os_alloc(size);
    if (!group)
        return weft_fail_stock(WEFT_ENOMEM);
    memset(group, 0, size); /* a constant size would be inlined as a slow string instruction */
    weft_set_init(&group->set, pool,
                  config.name ? weft_text_copy(group->name, config.name) : pool->name, config.done);
    group->set.group = group;
    group->set.token.parent = &pool->set.token;
    weft_atomic_init(&group->references, 1);
    group->creator = weft_self();
    group->size = size;
    struct weft_station *station = weft_own_station(pool);
    group->anchor = station ? station : pool->bottom;
    weft_station_keep(group->anchor);
    *result = group;
    return 0;
}

void weft_group_release(weft_group *group) {
    if (weft_load(&group->references, ACQUIRE) != 1 &&
        weft_fetch_sub(&group->references, 1, ACQ_REL) != 1)
        return;
    struct weft_station *anchor = group->anchor;
    weft_fifo_destroy(&group->set.fifo);
    weft_os_free(group, group->size);
    weft_station_release(anchor);
}

void weft_group_finish(weft_group *group) {
    /* A taker that came by a shelf has no reference, so wait until it is out. */
    weft_shelf_tidy(group);
    if (weft_is_locked(&group->set.fifo.lock)) {
        weft_lock(&group->set.fifo.lock);
        weft_unlock(&group->set.fifo.lock);
    }
    weft_set_close_ledger(&group->set);
    weft_group_release(group);
}

/* Waits for submits that other threads are in the middle of. Their tasks may already have run. */
static void await_submitters(weft_group *group) {
    (void)weft_fifo_end(&group->set.fifo, weft_own_hazard(WEFT_HAZARD_GROUP_SEGMENT));
    if (group->creator != weft_self() || weft_load(&group->has_other_submitters, RELAXED))
        weft_hazard_await(WEFT_HAZARD_GROUP, group);
}

static int destroy(weft_group *group) {
    if (weft_group_includes_caller(group)) {
        await_submitters(group);
        weft_set_raise(&group->set, WEFT_ORPHANED);
        return 0;
    }
    uint64_t mark = weft_ledger_mark(&group->set.ledger);
    weft_group_await_quiet(group, WEFT_FOREVER, true);
    await_submitters(group);
    int code = weft_set_collect(&group->set, mark);
    weft_group_finish(group);
    return code;
}

static void close_with(weft_group *group, uint32_t flags) {
    weft_set_raise(&group->set, WEFT_CLOSED | flags);
    await_submitters(group);
}

static void discard_queued(weft_group *group) {
    struct weft_claim claim;
    weft_pool_hold(group->set.pool);
    while (weft_group_take(group, WEFT_BATCH_SIZE, &claim))
        weft_claim_discard(&claim);
    weft_shelf_tidy(group);
    weft_pool_unhold(group->set.pool);
}

static int close_group(weft_group *group) {
    close_with(group, 0);
    return 0;
}

static int shut_down(weft_group *group) {
    int code = weft_set_check_wait(&group->set, WEFT_FOREVER);
    if (code != 0)
        return code;
    close_with(group, WEFT_STOPPED);
    discard_queued(group);
    weft_group_await_quiet(group, WEFT_FOREVER, false);
    return 0;
}

static int cancel(weft_group *group) {
    close_with(group, WEFT_STOPPED);
    weft_token_raise(&group->set.token, weft_error_stock(WEFT_ECANCELED));
    discard_queued(group);
    return 0;
}

/* Applies an action that must work whatever the OS refuses, and even if one of the group's tasks
 * destroys it meanwhile. */
static int control(weft_group *group, int (*action)(weft_group *group)) {
    bool enlisted = weft_thread_register_anyway();
    int code = weft_group_check(group);
    if (code == 0 && action == destroy) {
        code = destroy(group);
    } else if (code == 0) {
        weft_group_keep(group);
        code = action(group);
        weft_group_release(group);
    }
    if (enlisted)
        weft_thread_delist();
    return code;
}

int weft_group_destroy(weft_group *group) {
    return group ? control(group, destroy) : 0;
}

void weft_group_close(weft_group *group) {
    control(group, close_group);
}

int weft_group_shutdown(weft_group *group) {
    return control(group, shut_down);
}

void weft_group_cancel(weft_group *group) {
    control(group, cancel);
}
