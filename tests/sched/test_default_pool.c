/* The default pool, and what a NULL pool means. */
#define _POSIX_C_SOURCE 200809L
#include "sched/pool.h"
#include "support/fixtures.h"

#include <stdlib.h>

static weft_pool *default_pool(void) {
    weft_pool *pool;
    REQUIRE_OK(weft_pool_default(&pool));
    return pool;
}

START_TEST(null_is_the_default_pool_outside_a_task) {
    atomic_uint ran = 0;
    REQUIRE_OK(weft_submit(NULL, count_run, &ran));
    weft_group *group = group_in(NULL);
    REQUIRE_OK(weft_group_submit(group, count_run, &ran));
    ck_assert_int_eq(weft_pool_wait(NULL), 0);
    ck_assert_uint_eq(ran, 2);
    ck_assert_uint_eq(stats_of(default_pool()).finished, 2);
    REQUIRE_OK(weft_group_destroy(group));
    REQUIRE_OK(weft_pool_destroy(default_pool()));
}
END_TEST

static int expect_own_pool(void *pool) {
    REQUIRE(stats_of(NULL).name == stats_of(pool).name);
    REQUIRE(default_pool() != pool);
    return weft_submit(NULL, do_nothing, NULL);
}

START_TEST(null_is_the_own_pool_inside_a_task) {
    weft_pool *pool = POOL(.name = "own", .max_workers = 2);
    REQUIRE_OK(weft_submit(pool, expect_own_pool, pool));
    REQUIRE_OK(weft_run(pool, expect_own_pool, pool));
    REQUIRE_OK(as_helper_body(pool, expect_own_pool, pool));
    REQUIRE_OK(weft_pool_wait(pool));
    ck_assert_uint_eq(stats_of(pool).finished, 4);
    ck_assert_uint_eq(stats_of(NULL).finished, 0);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(destroying_null_leaves_the_default_pool_alone) {
    weft_pool_pause(NULL);
    ck_assert_int_eq(weft_pool_destroy(NULL), 0);
    ck_assert(stats_of(NULL).paused);
}
END_TEST

START_TEST(a_destroyed_default_pool_is_made_again) {
    weft_pool_close(NULL);
    ck_assert_int_eq(weft_submit(NULL, never_runs, NULL), WEFT_ECLOSED);
    REQUIRE_OK(weft_pool_destroy(default_pool()));
    ck_assert_int_eq(weft_submit(NULL, do_nothing, NULL), 0);
    REQUIRE_OK(weft_pool_destroy(default_pool()));
}
END_TEST

static int destroy_default_pool(void *gate) {
    REQUIRE_OK(weft_pool_destroy(default_pool()));
    return stop_at_gate(gate);
}

START_TEST(it_is_made_again_straight_after_a_destroy_from_inside) {
    use_test_allocator();
    static struct gate gate;
    REQUIRE_OK(weft_submit(NULL, destroy_default_pool, &gate));
    latch_wait(&gate.entered, 1);
    atomic_uint ran = 0;
    ck_assert_int_eq(weft_submit(NULL, count_run, &ran), 0);
    REQUIRE_OK(weft_pool_destroy(default_pool()));
    ck_assert_uint_eq(ran, 1);
    open_gate(&gate);
    EVENTUALLY(live_blocks() == 0);
}
END_TEST

static struct meeting racers = {.size = 8};

static int race_for_default(void *pool) {
    attend(&racers);
    return weft_pool_default(pool);
}

START_TEST(racing_first_uses_get_one_pool) {
    use_test_allocator();
    struct call calls[8];
    weft_pool *pools[8];
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        call_start(&calls[i], race_for_default, &pools[i]);
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        REQUIRE_OK(call_finish(&calls[i]));
        ck_assert_ptr_eq(pools[i], pools[0]);
    }
    REQUIRE_OK(weft_pool_destroy(pools[0]));
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

START_TEST(the_environment_sizes_only_the_default_pool) {
    weft_pool *plain = pool_with(NULL);
    unsigned cpus = stats_of(plain).max_workers;
    REQUIRE_OK(weft_pool_destroy(plain));

    const struct {
        const char *text;
        unsigned count;
    } cases[] = {{"1", 1}, {"37", 37}, {"16000", WEFT_MAX_THREADS}, {"", cpus}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        setenv("WEFT_WORKERS", cases[i].text, 1);
        ck_assert_uint_eq(stats_of(NULL).max_workers, cases[i].count);
        REQUIRE_OK(weft_pool_destroy(default_pool()));
        plain = pool_with(NULL);
        ck_assert_uint_eq(stats_of(plain).max_workers, cpus);
        REQUIRE_OK(weft_pool_destroy(plain));
    }
}
END_TEST

static int require_still_the_default(void *pool) {
    EVENTUALLY(weft_pool_flags(pool) & WEFT_DRAINING);
    weft_pool *current;
    REQUIRE_OK(weft_pool_default(&current));
    REQUIRE(current == pool);
    return 0;
}

/* Otherwise what its tasks submit to "the default pool" would escape the destroy. */
START_TEST(it_stays_the_default_while_an_outside_destroy_drains_it) {
    weft_pool *pool;
    REQUIRE_OK(weft_pool_default(&pool));
    REQUIRE_OK(weft_submit(pool, require_still_the_default, pool));
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

static const char *const bad_counts[] = {
    "0", "-1", "four", "4x", "2.5", "16001", "4294967297", "18446744073709551617", " ", "0x4"};

START_TEST(a_bad_count_in_the_environment_fails_every_use) {
    setenv("WEFT_WORKERS", bad_counts[_i], 1);
    weft_pool *pool;
    weft_group *group;
    REQUIRE_INVALID(weft_pool_default(&pool), "WEFT_WORKERS");
    REQUIRE_INVALID(weft_submit(NULL, never_runs, NULL), "WEFT_WORKERS");
    REQUIRE_INVALID(weft_group_create(&group, NULL, NULL), "WEFT_WORKERS");
    REQUIRE_INVALID(weft_run(NULL, never_runs, NULL), "WEFT_WORKERS");
    REQUIRE_INVALID(weft_for(NULL, 10, skip_range, NULL), "WEFT_WORKERS");
    ck_assert_uint_eq(weft_pool_workers(NULL), 0);

    setenv("WEFT_WORKERS", "3", 1);
    ck_assert_uint_eq(stats_of(NULL).max_workers, 3);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE(
        "default pool", null_is_the_default_pool_outside_a_task, null_is_the_own_pool_inside_a_task,
        destroying_null_leaves_the_default_pool_alone, a_destroyed_default_pool_is_made_again,
        it_is_made_again_straight_after_a_destroy_from_inside, racing_first_uses_get_one_pool,
        it_stays_the_default_while_an_outside_destroy_drains_it,
        the_environment_sizes_only_the_default_pool);
    suite_add_loop(suite, a_bad_count_in_the_environment_fails_every_use, COUNT_OF(bad_counts));
    return suite;
}
