#include "sched/duties.h"

#include "sched/sleep.h"

static struct weft_station *enrolled(struct weft_link *link) {
    return WEFT_CONTAINER(link, struct weft_station, roll_link);
}

static weft_priorities all_levels(const weft_pool *pool) {
    return WEFT_SERVES_ALL >> (WEFT_MAX_PRIORITIES - pool->config.priority_count);
}

static weft_priorities levels_of(const weft_pool *pool, const struct weft_role *role) {
    return role->levels ? role->levels : all_levels(pool);
}

static size_t roles_size(const weft_pool *pool) {
    return pool->config.max_threads * sizeof(struct weft_role);
}

void weft_duties_enroll(struct weft_station *station, unsigned role) {
    weft_pool *pool = station->pool;
    unsigned number = role == WEFT_ANY_ROLE ? 0 : role;
    struct weft_link *next = pool->roll.first;
    for (; next && enrolled(next)->worker <= number; next = next->next)
        if (enrolled(next)->worker == number)
            number += role == WEFT_ANY_ROLE ? 1 : weft_pool_limit(pool);
    weft_list_insert(&pool->roll, &station->roll_link, next);
    station->worker = number;
    station->retired = false;
    weft_store(&station->serves, WEFT_SERVES_ALL, RELAXED);
    weft_duties_review(pool);
}

void weft_duties_strike_off(struct weft_station *station) {
    weft_list_remove(&station->pool->roll, &station->roll_link);
    weft_duties_review(station->pool);
}

/* Each role goes to its worker with the least number, among those that can work. */
static void fill_roles(weft_pool *pool, unsigned limit) {
    for (unsigned role = 0; role < limit; role++)
        pool->roles[role].filled = false;
    for (struct weft_link *link = pool->roll.first; link; link = link->next) {
        struct weft_station *station = enrolled(link);
        struct weft_role *role = &pool->roles[station->worker % limit];
        station->has_role =
            !role->filled && !station->retired && !weft_load(&station->blocked, RELAXED);
        role->filled |= station->has_role;
    }
}

void weft_duties_review(weft_pool *pool) {
    unsigned limit = pool->roles ? weft_pool_limit(pool) : 0;
    if (WEFT_LIKELY(limit == 0))
        return;
    fill_roles(pool, limit);
    weft_priorities unserved = all_levels(pool);
    weft_priorities wanting = 0;
    for (struct weft_role *role = pool->roles; role < pool->roles + limit; role++) {
        unserved &= ~levels_of(pool, role);
        wanting |= role->filled ? 0 : levels_of(pool, role);
    }
    weft_priorities common = unserved | (weft_load(&pool->shortage, RELAXED) ? wanting : 0);
    for (struct weft_link *link = pool->roll.first; link; link = link->next) {
        struct weft_station *station = enrolled(link);
        weft_priorities own = levels_of(pool, &pool->roles[station->worker % limit]);
        weft_store(&station->serves, station->has_role ? own | common : 0, RELAXED);
    }
    weft_store(&pool->wanting, wanting ? wanting | unserved : 0, RELAXED);
    weft_store(&pool->unserved, unserved, RELAXED);
    if (unserved)
        weft_set_raise(&pool->set, WEFT_HAS_GAPS);
    weft_activity_add(pool, 0); /* a publisher sees all this, or the notify sees its work */
}

unsigned weft_duties_vacancy(weft_pool *pool, weft_priorities levels) {
    bool any_will_do = levels & weft_load(&pool->unserved, RELAXED);
    for (unsigned role = 0; role < weft_pool_limit(pool); role++)
        if (!pool->roles[role].filled &&
            (any_will_do || (levels_of(pool, &pool->roles[role]) & levels)))
            return role;
    return WEFT_ANY_ROLE;
}

void weft_duties_destroy(weft_pool *pool) {
    if (pool->roles)
        weft_os_free(pool->roles, roles_size(pool));
}

/* With the lock held. False if out of memory. */
static bool assign(weft_pool *pool, unsigned role, weft_priorities levels) {
    if (!pool->roles) {
        pool->roles = weft_os_alloc(roles_size(pool));
        if (!pool->roles)
            return false;
        memset(pool->roles, 0, roles_size(pool));
        weft_activity_add(pool, WEFT_ASSIGNED); /* a worker that blocks sees this, or is seen */
    }
    pool->roles[role].levels = levels & all_levels(pool);
    weft_duties_review(pool);
    return true;
}

int weft_pool_assign_worker(weft_pool *pool, unsigned worker, weft_priorities levels) {
    int code = weft_pool_resolve(&pool);
    if (code != 0)
        return code;
    if (levels == 0)
        return weft_fail(WEFT_EINVAL, "levels is empty");
    if (levels != WEFT_SERVES_ALL && (levels & ~all_levels(pool)))
        return weft_fail(WEFT_EINVAL, "levels is %#x, but pool '%s' has only %u", levels,
                         pool->name, pool->config.priority_count);
    weft_lock(&pool->lock);
    unsigned limit = weft_pool_limit(pool);
    bool assigned = worker < limit && assign(pool, worker, levels);
    weft_pool_keep(pool); /* a task that this lets run may destroy it */
    weft_unlock(&pool->lock);
    weft_workers_notify_if_work(pool);
    weft_pool_release(pool);
    if (worker >= limit)
        return weft_fail(WEFT_EINVAL, "worker is %u, not below max_workers (%u)", worker, limit);
    return assigned ? 0 : weft_fail_stock(WEFT_ENOMEM);
}
