#include "support/fixtures.h"

static weft_pool *pool;

#define REQUIRE_LIMITS(min, max)                                                                   \
    (REQUIRE_EQ(stats_of(pool).min_workers, min), REQUIRE_EQ(stats_of(pool).max_workers, max))

START_TEST(a_bad_size_changes_nothing) {
    pool = POOL(.min_workers = 1, .max_workers = 2, .max_threads = 8);
    REQUIRE_INVALID(weft_pool_resize(pool, 4, 3), "min_workers");
    REQUIRE_INVALID(weft_pool_resize(pool, 0, 9), "max_threads");
    REQUIRE_INVALID(weft_pool_resize(pool, 9, 0), "max_threads");
    REQUIRE_INVALID(weft_pool_add_workers(pool, 7), "max_threads");
    REQUIRE_INVALID(weft_pool_add_workers(pool, (unsigned)-1), "max_threads");
    REQUIRE_INVALID(weft_pool_remove_workers(pool, 2), "count");
    REQUIRE_INVALID(weft_pool_remove_workers(pool, (unsigned)-1), "count");
    REQUIRE_LIMITS(1, 2);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(the_default_cap_is_4096) {
    pool = POOL(.max_workers = 1);
    REQUIRE_OK(weft_pool_resize(pool, 0, 4096));
    REQUIRE_INVALID(weft_pool_add_workers(pool, 1), "max_threads");
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(a_maximum_of_zero_is_the_default) {
    pool = pool_with(NULL);
    unsigned cpus = stats_of(pool).max_workers;
    REQUIRE_OK(weft_pool_resize(pool, cpus + 1, 0));
    REQUIRE_LIMITS(cpus + 1, cpus + 1);
    REQUIRE_OK(weft_pool_resize(pool, 0, 0));
    REQUIRE_LIMITS(0, cpus);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(the_minimum_follows_if_it_was_equal_or_would_be_above) {
    pool = POOL(.min_workers = 2, .max_workers = 2);
    REQUIRE_OK(weft_pool_add_workers(pool, 2));
    REQUIRE_LIMITS(4, 4);
    REQUIRE_OK(weft_pool_remove_workers(pool, 1));
    REQUIRE_LIMITS(3, 3);
    REQUIRE_OK(weft_pool_resize(pool, 2, 4));
    REQUIRE_OK(weft_pool_add_workers(pool, 2));
    REQUIRE_LIMITS(2, 6);
    REQUIRE_OK(weft_pool_remove_workers(pool, 1));
    REQUIRE_OK(weft_pool_add_workers(pool, 0));
    REQUIRE_LIMITS(2, 5);
    REQUIRE_OK(weft_pool_remove_workers(pool, 4));
    REQUIRE_LIMITS(1, 1);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(idle_workers_follow_the_minimum) {
    pool = POOL(.max_workers = 4, .idle_timeout = WEFT_MS(1));
    REQUIRE_OK(weft_pool_resize(pool, 3, 4));
    ck_assert_uint_eq(weft_pool_workers(pool), 3);
    EVENTUALLY(stats_of(pool).idle_workers == 3);
    linger(10);
    REQUIRE_OK(weft_pool_resize(pool, 0, 4));
    EVENTUALLY(weft_pool_workers(pool) == 0);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(only_idle_workers_above_a_new_maximum_leave) {
    pool = POOL(.min_workers = 4, .max_workers = 4, .idle_timeout = WEFT_FOREVER);
    EVENTUALLY(stats_of(pool).idle_workers == 4);
    REQUIRE_OK(weft_pool_resize(pool, 0, 2));
    EVENTUALLY(weft_pool_workers(pool) <= 2);
    linger(30);
    ck_assert_uint_eq(weft_pool_workers(pool), 2);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(growing_starts_workers_for_the_backlog) {
    struct meeting meeting = {.size = 5};
    pool = POOL(.max_workers = 1);
    for (unsigned i = 0; i < meeting.size; i++)
        REQUIRE_OK(weft_submit(pool, attend, &meeting));
    latch_wait(&meeting.arrived, 1);
    REQUIRE_OK(weft_pool_resize(pool, 0, meeting.size));
    EVENTUALLY(latch_count(&meeting.arrived) == meeting.size);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(busy_workers_above_a_new_maximum_leave_after_their_task) {
    struct gate gate = {0}, next = {0};
    pool = POOL(.max_workers = 4, .idle_timeout = WEFT_FOREVER);
    occupy_workers(pool, &gate, 4);
    for (int i = 0; i < 20; i++)
        REQUIRE_OK(weft_submit(pool, stop_at_gate, &next));
    REQUIRE_OK(weft_pool_remove_workers(pool, 3));
    ck_assert_uint_eq(weft_pool_workers(pool), 4);
    open_gate(&gate);
    latch_wait(&next.entered, 1);
    EVENTUALLY(weft_pool_workers(pool) == 1);
    ck_assert_uint_eq(latch_count(&next.entered), 1);
    open_gate(&next);
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_eq(latch_count(&next.entered), 20);
}
END_TEST

static atomic_uint ran;

static int resize_from_task(void *max_workers) {
    unsigned max = *(unsigned *)max_workers;
    return weft_pool_resize(NULL, max / 2, max);
}

START_TEST(no_task_is_lost_while_the_size_keeps_changing) {
    enum { ROUNDS = SCALED(600), PER_ROUND = 100 };
    pool = POOL(.max_workers = 2, .idle_timeout = WEFT_MS(0.05));
    weft_group *group = group_in(pool);
    for (unsigned round = 0; round < ROUNDS; round++) {
        unsigned max = round * 7 % 6 + 1;
        REQUIRE_OK(weft_submit_copy(pool, resize_from_task, &max, sizeof max));
        for (int i = 0; i < PER_ROUND; i++)
            REQUIRE_OK(i % 2 ? weft_submit(pool, count_run, &ran)
                             : weft_group_submit(group, count_run, &ran));
        REQUIRE_OK(weft_pool_resize(pool, 0, round % 3 + 1));
        if (round % 4 == 0)
            REQUIRE_OK(weft_pool_wait(pool));
    }
    REQUIRE_OK(weft_pool_wait(pool));
    ck_assert_uint_eq(ran, (uintmax_t)ROUNDS * PER_ROUND);
    ck_assert_uint_eq(stats_of(pool).finished, ran + ROUNDS);
    REQUIRE_OK(weft_group_destroy(group));
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

Suite *test_suite(void) {
    return SUITE("resize", a_bad_size_changes_nothing, the_default_cap_is_4096,
                 a_maximum_of_zero_is_the_default,
                 the_minimum_follows_if_it_was_equal_or_would_be_above,
                 idle_workers_follow_the_minimum, only_idle_workers_above_a_new_maximum_leave,
                 growing_starts_workers_for_the_backlog,
                 busy_workers_above_a_new_maximum_leave_after_their_task,
                 no_task_is_lost_while_the_size_keeps_changing);
}
