/* Levels: their order, their names and aging. */
#include "support/fixtures.h"

/* ---- Order. These pools have one worker, so that it shows. ---- */

static void mark_at(weft_pool *pool, weft_priority priority, const char *letter) {
    REQUIRE_OK(weft_submit_at(pool, priority, leave_mark, (void *)letter));
}

static int submit_in_every_form(void *pool) {
    weft_group *urgent = GROUP(pool, .priority = WEFT_REALTIME);
    weft_group *lazy = GROUP(pool, .priority = WEFT_BACKGROUND, .max_running = 1);
    weft_task batch[] = {{leave_mark, "2"}, {leave_mark, "3"}};
    mark_at(pool, WEFT_BACKGROUND, "x");
    REQUIRE_OK(weft_submit(pool, leave_mark, "a"));
    mark_at(pool, WEFT_REALTIME, "1");
    REQUIRE_OK(weft_group_submit(lazy, leave_mark, "y"));
    REQUIRE_OK(weft_submit_batch_at(pool, WEFT_REALTIME, batch, COUNT_OF(batch)));
    mark_at(pool, WEFT_BATCH, "b");
    REQUIRE_OK(
        weft_submit_with(pool, leave_mark, "z", &(weft_task_config){.priority = WEFT_BACKGROUND}));
    REQUIRE_OK(weft_group_submit(urgent, leave_mark, "4"));
    mark_at(pool, 0, "c");
    weft_group_release(urgent);
    weft_group_release(lazy);
    return 0;
}

START_TEST(the_highest_level_goes_first_and_each_is_in_order) {
    weft_pool *pool = POOL(.max_workers = 1);
    if (_i) {
        REQUIRE_OK(weft_submit(pool, submit_in_every_form, pool));
    } else {
        weft_pool_pause(pool);
        submit_in_every_form(pool);
    }
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_str_eq(trail(), "1234abcxyz");
}
END_TEST

static unsigned low_runs;

static int expect_low_runs(void *count) {
    REQUIRE_EQ(low_runs, *(unsigned *)count);
    return 0;
}

static int count_and_sometimes_raise_alarm(void *unused) {
    (void)unused;
    weft_task_config config = {.priority = WEFT_REALTIME, .copy_size = sizeof low_runs};
    return ++low_runs % 997 ? 0 : weft_submit_with(NULL, expect_low_runs, &low_runs, &config);
}

/* The worker takes tiny tasks many at a time, and a serial group's in a row. */
START_TEST(an_urgent_task_goes_ahead_of_those_that_a_worker_has_claimed) {
    enum { TASKS = 10000 };
    struct target to = {.pool = POOL(.max_workers = 1)};
    to.group = _i ? GROUP(to.pool, .max_running = (unsigned)_i - 1) : NULL;
    weft_pool_pause(to.pool);
    for (int i = 0; i < TASKS; i++)
        REQUIRE_OK(target_submit(to, count_and_sometimes_raise_alarm, NULL));
    weft_pool_resume(to.pool);
    REQUIRE_OK(weft_pool_wait(to.pool));
    ck_assert_uint_eq(level_metrics_of(to.pool, WEFT_REALTIME).finished, TASKS / 997);
    REQUIRE_OK(target_destroy(to));
}
END_TEST

static atomic_uint urgent_runs;

static int respawn_until_urgent_has_run(void *group) {
    return urgent_runs ? 0 : weft_group_submit(group, respawn_until_urgent_has_run, group);
}

static int help_for_ever(void *started) {
    weft_group *group = group_in(NULL);
    REQUIRE_OK(respawn_until_urgent_has_run(group));
    latch_raise(started);
    return weft_group_destroy(group);
}

START_TEST(a_waiter_that_helps_does_not_keep_a_higher_level_waiting) {
    weft_pool *pool = POOL(.max_workers = 1);
    struct latch started = {0};
    REQUIRE_OK(weft_submit(pool, help_for_ever, &started));
    latch_wait(&started, 1);
    REQUIRE_OK(weft_submit_at(pool, WEFT_REALTIME, count_run, &urgent_runs));
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_eq(urgent_runs, 1);
}
END_TEST

START_TEST(a_stop_reaches_every_level) {
    weft_pool *pool = POOL(.max_workers = 1, .done = record_done);
    struct record records[3] = {0};
    weft_pool_pause(pool);
    for (weft_priority level = WEFT_REALTIME; level <= WEFT_BACKGROUND; level++)
        REQUIRE_OK(weft_submit_at(pool, level, record_run, &records[level - 1]));
    weft_pool_cancel(pool);
    REQUIRE_EQ(weft_pool_destroy(pool), WEFT_ECANCELED);
    for (size_t i = 0; i < COUNT_OF(records); i++)
        ck_assert(was_discarded(&records[i]));
}
END_TEST

/* ---- Which level a task has ---- */

static int store_priority(void *priority) {
    *(weft_priority *)priority = weft_task_priority();
    return 0;
}

enum { OWN, RUN, JOB, BODY, CHILD, GROUP_CHILD, OWN_AFTERWARDS, PLACES };

static int report_priorities(void *arg) {
    weft_priority *seen = arg;
    store_priority(&seen[OWN]);
    REQUIRE_OK(weft_run(NULL, store_priority, &seen[RUN]));
    REQUIRE_OK(as_stolen_job(store_priority, &seen[JOB]));
    REQUIRE_OK(as_helper_body(NULL, store_priority, &seen[BODY]));
    REQUIRE_OK(weft_submit(NULL, store_priority, &seen[CHILD]));
    weft_group *group = group_in(NULL);
    REQUIRE_OK(weft_group_submit(group, store_priority, &seen[GROUP_CHILD]));
    REQUIRE_OK(weft_group_destroy(group));
    return store_priority(&seen[OWN_AFTERWARDS]);
}

START_TEST(runs_jobs_and_bodies_inherit_a_level_but_tasks_and_groups_do_not) {
    weft_priority level = _i ? WEFT_REALTIME : WEFT_BACKGROUND;
    weft_priority seen[PLACES] = {0};
    weft_pool *pool = POOL(.max_workers = 2);
    REQUIRE_OK(weft_submit_at(pool, level, report_priorities, seen));
    REQUIRE_OK(weft_pool_destroy(pool));
    for (int place = 0; place < PLACES; place++)
        ck_assert_uint_eq(seen[place], place == CHILD || place == GROUP_CHILD ? WEFT_BATCH : level);
    ck_assert_uint_eq(weft_task_priority(), 0);
}
END_TEST

static weft_priority default_level_of(weft_pool *pool) {
    weft_priority seen[2] = {0};
    REQUIRE_OK(weft_submit(pool, store_priority, &seen[0]));
    REQUIRE_OK(weft_run(pool, store_priority, &seen[1]));
    REQUIRE_OK(weft_pool_destroy(pool));
    REQUIRE_EQ(seen[1], seen[0]);
    return seen[0];
}

static const char *const names[] = {"gold", "silver", "bronze", "tin", "lead"};

START_TEST(the_default_level_is_the_middle_one_unless_it_is_named) {
    const weft_priority middle[] = {1, 1, 2, 2, 3};
    for (unsigned count = 1; count <= COUNT_OF(names); count++)
        ck_assert_uint_eq(default_level_of(POOL(.priorities = names, .priority_count = count)),
                          middle[count - 1]);
    ck_assert_uint_eq(default_level_of(POOL(.default_priority = WEFT_BACKGROUND)), WEFT_BACKGROUND);
}
END_TEST

/* ---- Names ---- */

static weft_priority find(weft_pool *pool, const char *name) {
    weft_priority priority;
    REQUIRE_OK(weft_pool_find_priority(pool, name, &priority));
    ck_assert_str_eq(weft_pool_priority_name(pool, priority), name);
    return priority;
}

START_TEST(the_usual_levels_have_names) {
    ck_assert_uint_eq(find(NULL, "realtime"), WEFT_REALTIME);
    ck_assert_uint_eq(find(NULL, "batch"), WEFT_BATCH);
    ck_assert_uint_eq(find(NULL, "background"), WEFT_BACKGROUND);
    ck_assert_str_eq(weft_pool_priority_name(NULL, 0), "batch");
    ck_assert_ptr_null(weft_pool_priority_name(NULL, 4));
}
END_TEST

START_TEST(a_pool_copies_the_names_of_as_many_levels_as_it_may_have) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyz012345";
    char texts[WEFT_MAX_PRIORITIES][2] = {0};
    const char *own_names[WEFT_MAX_PRIORITIES];
    for (int i = 0; i < WEFT_MAX_PRIORITIES; i++) {
        texts[i][0] = letters[i];
        own_names[i] = texts[i];
    }
    weft_pool *pool =
        POOL(.max_workers = 1, .priorities = own_names, .priority_count = WEFT_MAX_PRIORITIES);
    for (int i = 0; i < WEFT_MAX_PRIORITIES; i++)
        texts[i][0] = '?';
    weft_pool_pause(pool);
    for (int i = WEFT_MAX_PRIORITIES; i-- > 0;)
        mark_at(pool, find(pool, (char[]){letters[i], '\0'}), &letters[i]);
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_str_eq(trail(), letters);
}
END_TEST

/* ---- Bad input ---- */

#define CREATE(...) weft_pool_create(&pool, &(weft_pool_config){__VA_ARGS__})

START_TEST(a_config_with_bad_levels_is_refused) {
    weft_pool *pool;
    REQUIRE_INVALID(CREATE(.priorities = names), "priority_count is 0");
    REQUIRE_INVALID(CREATE(.priorities = names, .priority_count = 33), "priority_count is 33");
    REQUIRE_INVALID(CREATE(.priority_count = 2), "priorities is NULL");
    REQUIRE_INVALID(CREATE(.priorities = (const char *[]){"a", NULL}, .priority_count = 2),
                    "priorities[1] is NULL or empty");
    REQUIRE_INVALID(CREATE(.priorities = (const char *[]){""}, .priority_count = 1),
                    "priorities[0] is NULL or empty");
    REQUIRE_INVALID(CREATE(.priorities = (const char *[]){"a", "b", "a"}, .priority_count = 3),
                    "'a' twice");
    REQUIRE_INVALID(CREATE(.default_priority = 4), "default_priority is 4");
    REQUIRE_INVALID(CREATE(.aging = -1), "aging");
    REQUIRE_INVALID(CREATE(.overload_after = -1), "overload_after");
    ck_assert_ptr_null(pool);
}
END_TEST

START_TEST(a_level_that_the_pool_lacks_is_refused) {
    weft_pool *pool = POOL(.name = "metals", .priorities = names, .priority_count = 2);
    const char *message = "priority is 3, but pool 'metals' has only 2 levels";
    weft_group *group;
    weft_priority priority;
    REQUIRE_INVALID(weft_submit_at(pool, 3, never_runs, NULL), message);
    REQUIRE_INVALID(weft_submit_batch_at(pool, 3, &(weft_task){never_runs, NULL}, 1), message);
    REQUIRE_INVALID(weft_submit_with(pool, never_runs, NULL, &(weft_task_config){.priority = 3}),
                    message);
    REQUIRE_INVALID(weft_group_create(&group, pool, &(weft_group_config){.priority = 3}), message);
    ck_assert_ptr_null(group);
    REQUIRE_INVALID(weft_submit_at(pool, 1, NULL, NULL), "fn is NULL");
    REQUIRE_INVALID(weft_pool_find_priority(pool, "batch", &priority), "no level 'batch'");
    REQUIRE_INVALID(weft_pool_find_priority(pool, NULL, &priority), "name is NULL");
    REQUIRE_INVALID(weft_pool_find_priority(pool, "gold", NULL), "priority is NULL");
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(a_groups_task_cannot_have_another_level) {
    weft_group *group = GROUP(NULL, .priority = WEFT_BACKGROUND);
    weft_priority seen = 0;
    weft_task_config config = {.priority = WEFT_BATCH};
    REQUIRE_INVALID(weft_group_submit_with(group, never_runs, NULL, &config), "priority");
    config.priority = WEFT_BACKGROUND;
    REQUIRE_OK(weft_group_submit_with(group, store_priority, &seen, &config));
    REQUIRE_OK(weft_group_destroy(group));
    ck_assert_uint_eq(seen, WEFT_BACKGROUND);
}
END_TEST

/* ---- Aging. The race search checks its timing, on a virtual clock. ---- */

static atomic_uint lowly_runs;
static atomic_bool may_end;

static int respawn_urgently(void *unused) {
    return lowly_runs || may_end ? 0
                                 : weft_submit_at(NULL, WEFT_REALTIME, respawn_urgently, unused);
}

START_TEST(only_aging_lets_a_low_level_through_a_flood) {
    weft_pool *pool = POOL(.max_workers = 1, .aging = _i ? WEFT_MS(2) : 0);
    REQUIRE_OK(weft_submit_at(pool, WEFT_REALTIME, respawn_urgently, NULL));
    REQUIRE_OK(weft_submit_at(pool, WEFT_BACKGROUND, count_run, &lowly_runs));
    if (!_i) {
        REQUIRE_EQ(weft_pool_wait_for(pool, WEFT_MS(30)), WEFT_EPENDING);
        may_end = true;
    }
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_eq(lowly_runs, 1);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite =
        SUITE("priorities", a_waiter_that_helps_does_not_keep_a_higher_level_waiting,
              a_stop_reaches_every_level, the_default_level_is_the_middle_one_unless_it_is_named,
              the_usual_levels_have_names, a_pool_copies_the_names_of_as_many_levels_as_it_may_have,
              a_config_with_bad_levels_is_refused, a_level_that_the_pool_lacks_is_refused,
              a_groups_task_cannot_have_another_level);
    SUITE_ADD_LOOPS(suite, 2, the_highest_level_goes_first_and_each_is_in_order,
                    runs_jobs_and_bodies_inherit_a_level_but_tasks_and_groups_do_not,
                    only_aging_lets_a_low_level_through_a_flood);
    suite_add_loop(suite, an_urgent_task_goes_ahead_of_those_that_a_worker_has_claimed, 3);
    return suite;
}
