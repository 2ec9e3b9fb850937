/* Groups with any `max_running`, and what a group costs while it is idle. */
#include "support/fixtures.h"

#include <limits.h>
#include <stdlib.h>

START_TEST(a_group_reaches_its_limit_and_never_passes_it) {
    unsigned limit = (unsigned)_i + 2;
    weft_pool *pool = POOL(.max_workers = 8);
    weft_group *group = GROUP(pool, .max_running = limit);
    struct meeting meeting = {.size = limit};
    struct gauge gauge = {0};
    for (unsigned i = 0; i < limit; i++)
        REQUIRE_OK(weft_group_submit(group, attend, &meeting));
    for (int i = 0; i < 50; i++)
        REQUIRE_OK(weft_group_submit(group, dwell, &gauge));
    REQUIRE_OK(target_destroy((struct target){pool, group}));
    ck_assert_uint_le(gauge.peak, limit);
}
END_TEST

START_TEST(one_batch_spreads_over_as_many_workers_as_the_limit_allows) {
    weft_pool *pool = POOL(.max_workers = 3);
    weft_group *group = GROUP(pool, .max_running = _i ? UINT_MAX : 3);
    struct meeting meeting = {.size = 3};
    weft_task tasks[] = {{attend, &meeting}, {attend, &meeting}, {attend, &meeting}};
    REQUIRE_OK(weft_group_submit_batch(group, tasks, COUNT_OF(tasks)));
    REQUIRE_OK(target_destroy((struct target){pool, group}));
    ck_assert_uint_eq(latch_count(&meeting.arrived), 3);
}
END_TEST

static void stop_in_hook(void *gate, const weft_outcome *outcome) {
    (void)outcome;
    stop_at_gate(gate);
}

START_TEST(a_task_counts_until_its_hook_has_returned) {
    weft_pool *pool = POOL(.max_workers = 4);
    weft_group *group = GROUP(pool, .max_running = 2, .done = stop_in_hook);
    struct gate first = {0};
    struct gate rest = {0};
    REQUIRE_OK(weft_group_submit(group, do_nothing, &first));
    for (int i = 0; i < 3; i++)
        REQUIRE_OK(weft_group_submit(group, do_nothing, &rest));
    latch_wait(&rest.entered, 1);
    linger(5);
    ck_assert_uint_eq(stats_of(pool).queued, 2);
    open_gate(&first);
    latch_wait(&rest.entered, 2);
    linger(5);
    ck_assert_uint_eq(stats_of(pool).queued, 1);
    open_gate(&rest);
    REQUIRE_OK(target_destroy((struct target){pool, group}));
}
END_TEST

static struct gauge crowd;

static int add_and_help(void *group) {
    for (int i = 0; i < 10; i++)
        REQUIRE_OK(weft_group_submit(group, dwell, &crowd));
    return weft_group_wait(group);
}

START_TEST(waiters_that_help_keep_to_the_limit) {
    weft_pool *pool = POOL(.max_workers = 6);
    weft_group *group = GROUP(pool, .max_running = (unsigned)_i + 1);
    for (int i = 0; i < 5; i++)
        REQUIRE_OK(weft_submit(pool, add_and_help, group));
    REQUIRE_OK(weft_pool_wait(pool));
    ck_assert_uint_le(crowd.peak, (unsigned)_i + 1);
    ck_assert_uint_eq(stats_of(pool).finished, 55);
    REQUIRE_OK(target_destroy((struct target){pool, group}));
}
END_TEST

START_TEST(a_limited_group_takes_turns_and_keeps_its_order) {
    weft_pool *pool = POOL(.max_workers = 1);
    weft_group *wide = GROUP(pool, .max_running = 3);
    weft_group *serial = GROUP(pool, .max_running = 1);
    weft_pool_pause(pool);
    for (int i = 0; i < 4; i++) {
        REQUIRE_OK(weft_group_submit(wide, leave_mark, &"abcd"[i]));
        REQUIRE_OK(weft_group_submit(serial, leave_mark, &"1234"[i]));
    }
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_str_eq(trail(), "a1b2c3d4");
    REQUIRE_OK(weft_group_destroy(wide));
    REQUIRE_OK(weft_group_destroy(serial));
}
END_TEST

/* ---- Idle groups ---- */

START_TEST(a_million_idle_groups_wake_nobody_and_are_small) {
    enum { GROUPS = SCALED(1000000), MOST_BYTES = 768 };
    use_test_allocator();
    weft_pool *pool = POOL(.min_workers = 1, .max_workers = 1);
    weft_group **groups = (weft_group **)calloc(GROUPS, sizeof(weft_group *));
    atomic_uint runs = 0;
    for (unsigned i = 0; i < GROUPS; i++) {
        groups[i] = GROUP(pool, .max_running = i % 3);
        REQUIRE_OK(weft_group_submit(groups[i], count_run, &runs));
    }
    REQUIRE_OK(weft_pool_wait(pool));
    ck_assert_uint_eq(runs, GROUPS);
    int worker = 0;
    REQUIRE_OK(weft_submit(pool, store_thread_id, &worker));
    REQUIRE_OK(weft_pool_wait(pool));
    EVENTUALLY(stays_asleep(worker, 20));
    ck_assert_uint_le(live_bytes() / GROUPS, MOST_BYTES);
    for (unsigned i = 0; i < GROUPS; i++)
        weft_group_release(groups[i]);
    free((void *)groups);
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

START_TEST(a_group_that_has_been_busy_is_small_again) {
    enum { GROUPS = 600, TASKS = SCALED(1000), MOST_BYTES = 2048 };
    use_test_allocator();
    weft_pool *pool = POOL(.max_workers = 2);
    weft_group *groups[GROUPS];
    for (int i = 0; i < GROUPS; i++) {
        groups[i] = GROUP(pool, .max_running = (unsigned)_i);
        for (int task = 0; task < TASKS; task++)
            REQUIRE_OK(weft_group_submit(groups[i], do_nothing, NULL));
        REQUIRE_OK(weft_group_wait(groups[i]));
    }
    EVENTUALLY(live_bytes() / GROUPS <= MOST_BYTES);
    for (int i = 0; i < GROUPS; i++)
        REQUIRE_OK(weft_group_destroy(groups[i]));
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("group limits", a_task_counts_until_its_hook_has_returned,
                         a_limited_group_takes_turns_and_keeps_its_order,
                         a_million_idle_groups_wake_nobody_and_are_small);
    SUITE_ADD_LOOPS(suite, 2, a_group_reaches_its_limit_and_never_passes_it,
                    one_batch_spreads_over_as_many_workers_as_the_limit_allows,
                    a_group_that_has_been_busy_is_small_again, waiters_that_help_keep_to_the_limit);
    return suite;
}
