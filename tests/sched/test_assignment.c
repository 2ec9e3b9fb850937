/* Keeping workers for certain levels. */
#include "support/fixtures.h"

#define URGENT WEFT_SERVES(WEFT_REALTIME)
#define THE_REST (WEFT_SERVES(WEFT_BATCH) | WEFT_SERVES(WEFT_BACKGROUND))

static weft_pool *pool;
static _Thread_local unsigned own_number;

static void note_number(unsigned worker, void *unused) {
    (void)unused;
    own_number = worker;
}

/* Two workers: number 0 for realtime, and number 1 for the rest. */
static void make_split_pool(weft_pool_config config) {
    config.name = "split";
    config.max_workers = 2;
    config.worker_start = note_number;
    pool = pool_with(&config);
    REQUIRE_OK(weft_pool_assign_worker(pool, 0, URGENT));
    REQUIRE_OK(weft_pool_assign_worker(pool, 1, THE_REST));
}

static int store_role(void *role) {
    *(unsigned *)role = own_number % 2;
    return 0;
}

static unsigned role_that_serves(weft_priority priority) {
    unsigned role = 2;
    weft_group *group = GROUP(pool, .priority = priority);
    REQUIRE_OK(weft_group_submit(group, store_role, &role));
    REQUIRE_OK(weft_group_destroy(group));
    return role;
}

static int check_role(void *runs) {
    REQUIRE_EQ(own_number % 2, weft_task_priority() != WEFT_REALTIME);
    return count_run(runs);
}

START_TEST(each_worker_runs_only_its_own_levels) {
    enum { ROUNDS = SCALED(10000) };
    make_split_pool((weft_pool_config){.min_workers = _i == 1 ? 2 : 0,
                                       .idle_timeout = _i == 2 ? WEFT_MS(0.001) : 0});
    weft_group *urgent = GROUP(pool, .priority = WEFT_REALTIME, .max_running = 1);
    weft_group *usual = group_in(pool);
    atomic_uint runs = 0;
    for (unsigned i = 0; i < ROUNDS; i++) {
        REQUIRE_OK(weft_submit_at(pool, 1 + i % 3, check_role, &runs));
        REQUIRE_OK(weft_group_submit(i % 2 ? urgent : usual, check_role, &runs));
        if (i % 100 == 0)
            REQUIRE_OK(weft_pool_wait(pool));
    }
    REQUIRE_OK(weft_group_destroy(urgent));
    REQUIRE_OK(target_destroy((struct target){pool, usual}));
    ck_assert_uint_eq(runs, 2UL * ROUNDS);
}
END_TEST

START_TEST(a_kept_worker_stays_free_while_the_rest_are_swamped) {
    make_split_pool((weft_pool_config){0});
    struct gate gate = {0};
    for (int i = 0; i < 10; i++)
        REQUIRE_OK(weft_submit(pool, stop_at_gate, &gate));
    latch_wait(&gate.entered, 1);
    for (int i = 0; i < 10; i++)
        ck_assert_uint_eq(role_that_serves(WEFT_REALTIME), 0);
    ck_assert_uint_eq(latch_count(&gate.entered), 1);

    REQUIRE_OK(weft_pool_assign_worker(pool, 0, WEFT_SERVES_ALL));
    latch_wait(&gate.entered, 2);
    open_gate(&gate);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(live_workers_can_swap_their_levels) {
    make_split_pool((weft_pool_config){.min_workers = 2});
    for (unsigned round = 0; round < 50; round++) {
        unsigned urgent = round % 2;
        REQUIRE_OK(weft_pool_assign_worker(pool, urgent, URGENT));
        REQUIRE_OK(weft_pool_assign_worker(pool, !urgent, THE_REST));
        ck_assert_uint_eq(role_that_serves(WEFT_REALTIME), urgent);
        ck_assert_uint_eq(role_that_serves(WEFT_BACKGROUND), !urgent);
        REQUIRE_OK(weft_pool_wait(pool));
    }
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static atomic_uint low_runs;

static int count_and_then_give_up_level(void *unused) {
    (void)unused;
    REQUIRE_EQ(own_number, low_runs < 1000);
    if (low_runs == 999) {
        REQUIRE_OK(weft_pool_assign_worker(pool, 1, URGENT));
        low_runs++;
        return weft_pool_assign_worker(pool, 0, THE_REST);
    }
    return count_run(&low_runs);
}

START_TEST(a_worker_leaves_a_level_from_its_next_task_on) {
    make_split_pool((weft_pool_config){0});
    weft_group *serial = GROUP(pool, .max_running = 1);
    weft_pool_pause(pool);
    for (int i = 0; i < 2000; i++)
        REQUIRE_OK(weft_group_submit(serial, count_and_then_give_up_level, NULL));
    weft_pool_resume(pool);
    REQUIRE_OK(target_destroy((struct target){pool, serial}));
    ck_assert_uint_eq(low_runs, 2000);
}
END_TEST

static int check_role_in_body(size_t begin, size_t end, void *runs) {
    for (size_t i = begin; i < end; i++) {
        check_role(runs);
        linger(1);
    }
    return 0;
}

static int loop_slowly(void *runs) {
    return weft_for(NULL, 20, check_role_in_body, runs);
}

START_TEST(a_worker_takes_no_jobs_of_other_levels) {
    make_split_pool((weft_pool_config){.min_workers = 2});
    atomic_uint runs = 0;
    REQUIRE_OK(weft_submit_at(pool, _i ? WEFT_REALTIME : WEFT_BACKGROUND, loop_slowly, &runs));
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_eq(runs, 20);
}
END_TEST

static int ask_who_serves_batch(void *role) {
    *(unsigned *)role = role_that_serves(WEFT_BATCH);
    return 0;
}

START_TEST(a_worker_runs_what_its_own_task_waits_for) {
    make_split_pool((weft_pool_config){0});
    struct gate gate = {0};
    occupy_workers(pool, &gate, 1);
    unsigned role = 2;
    weft_group *urgent = GROUP(pool, .priority = WEFT_REALTIME);
    REQUIRE_OK(weft_group_submit(urgent, ask_who_serves_batch, &role));
    REQUIRE_OK(weft_group_destroy(urgent));
    ck_assert_uint_eq(role, 0);
    open_gate(&gate);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

/* With a cap of two threads there is no stand-in, and the other worker has to step in. */
START_TEST(a_blocked_workers_levels_go_to_its_stand_in_or_else_to_the_others) {
    make_split_pool((weft_pool_config){.max_threads = _i ? 2 : 0});
    struct target elsewhere = {POOL(.max_workers = 1), NULL};
    struct gate gate = {0};
    occupy_workers(elsewhere.pool, &gate, 1);
    ck_assert_uint_eq(role_that_serves(WEFT_BATCH), 1);
    REQUIRE_OK(weft_submit_at(pool, WEFT_REALTIME, wait_for_target, &elsewhere));
    EVENTUALLY(stats_of(pool).blocked_workers == 1);
    ck_assert_uint_eq(role_that_serves(WEFT_REALTIME), _i ? 1 : 0);
    ck_assert_uint_eq(role_that_serves(WEFT_BATCH), 1);
    open_gate(&gate);
    REQUIRE_OK(weft_pool_wait(pool));
    ck_assert_uint_eq(role_that_serves(WEFT_REALTIME), 0);
    REQUIRE_OK(weft_pool_destroy(pool));
    REQUIRE_OK(target_destroy(elsewhere));
}
END_TEST

START_TEST(a_level_that_nobody_serves_is_refused_but_its_backlog_runs) {
    make_split_pool((weft_pool_config){0});
    const char *message = "no worker of pool 'split' serves the level 'batch'";
    weft_group *group = GROUP(pool, .max_running = 1);
    atomic_uint runs = 0;
    weft_pool_pause(pool);
    REQUIRE_OK(weft_submit(pool, count_run, &runs));
    REQUIRE_OK(weft_group_submit(group, count_run, &runs));
    if (_i)
        REQUIRE_OK(weft_pool_remove_workers(pool, 1));
    else
        REQUIRE_OK(weft_pool_assign_worker(pool, 1, WEFT_SERVES(WEFT_BACKGROUND)));
    REQUIRE_INVALID(weft_submit(pool, never_runs, NULL), message);
    REQUIRE_INVALID(weft_submit_batch(pool, &(weft_task){never_runs, NULL}, 1), message);
    REQUIRE_INVALID(weft_submit_copy(pool, never_runs, "", 1), message);
    REQUIRE_INVALID(weft_group_submit(group, never_runs, NULL), message);
    weft_pool_resume(pool);
    REQUIRE_OK(weft_pool_wait(pool));
    ck_assert_uint_eq(runs, 2);

    REQUIRE_OK(weft_pool_add_workers(pool, 1));
    REQUIRE_OK(weft_group_submit(group, count_run, &runs));
    REQUIRE_OK(target_destroy((struct target){pool, group}));
    ck_assert_uint_eq(runs, 3);
}
END_TEST

START_TEST(assigned_workers_keep_to_max_workers) {
    pool = POOL(.max_workers = 3);
    REQUIRE_OK(weft_pool_assign_worker(pool, 2, WEFT_SERVES_ALL));
    struct meeting meeting = {.size = 3};
    struct gauge gauge = {0};
    for (int i = 0; i < 3; i++)
        REQUIRE_OK(weft_submit(pool, attend, &meeting));
    for (unsigned i = 0; i < 30; i++)
        REQUIRE_OK(weft_submit_at(pool, 1 + i % 3, dwell, &gauge));
    REQUIRE_OK(weft_pool_wait(pool));
    ck_assert_uint_le(gauge.peak, 3);
    ck_assert_uint_le(weft_pool_workers(pool), 3);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(a_bad_assignment_is_refused_and_changes_nothing) {
    make_split_pool((weft_pool_config){0});
    REQUIRE_INVALID(weft_pool_assign_worker(pool, 0, 0), "levels is empty");
    REQUIRE_INVALID(weft_pool_assign_worker(pool, 0, URGENT | WEFT_SERVES(4)),
                    "levels is 0x9, but pool 'split' has only 3");
    REQUIRE_INVALID(weft_pool_assign_worker(pool, 2, THE_REST),
                    "worker is 2, not below max_workers (2)");
    ck_assert_uint_eq(role_that_serves(WEFT_REALTIME), 0);
    ck_assert_uint_eq(role_that_serves(WEFT_BATCH), 1);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite =
        SUITE("assignment", a_kept_worker_stays_free_while_the_rest_are_swamped,
              live_workers_can_swap_their_levels, a_worker_leaves_a_level_from_its_next_task_on,
              a_worker_runs_what_its_own_task_waits_for, assigned_workers_keep_to_max_workers,
              a_bad_assignment_is_refused_and_changes_nothing);
    suite_add_loop(suite, each_worker_runs_only_its_own_levels, 3);
    SUITE_ADD_LOOPS(suite, 2, a_worker_takes_no_jobs_of_other_levels,
                    a_blocked_workers_levels_go_to_its_stand_in_or_else_to_the_others,
                    a_level_that_nobody_serves_is_refused_but_its_backlog_runs);
    return suite;
}
