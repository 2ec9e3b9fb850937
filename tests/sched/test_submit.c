/* Each form of submit, to pools and to groups, and promise 1: exactly once. */
#include "support/fixtures.h"

#include <stdalign.h>
#include <string.h>

static struct target target;

START_TEST(bad_arguments_are_named_and_nothing_runs) {
    struct record record = {0};
    target = target_create(_i, 1, record_done);
    REQUIRE_INVALID(target_submit(target, NULL, &record), "fn");
    REQUIRE_INVALID(target_submit_with(target, NULL, &record, NULL), "fn");
    REQUIRE_INVALID(target_submit_copy(target, NULL, &record, sizeof record), "fn");
    REQUIRE_INVALID(target_submit_copy(target, never_runs, NULL, 4), "arg");
    REQUIRE_INVALID(target_submit_copy(target, never_runs, &record, 0), "size");
    REQUIRE_INVALID(target_submit_copy(target, never_runs, &record, WEFT_MAX_COPY + 1), "size");
    weft_task_config config = {.copy_size = WEFT_MAX_COPY + 1};
    REQUIRE_INVALID(target_submit_with(target, never_runs, &record, &config), "copy_size");
    config.copy_size = 4;
    REQUIRE_INVALID(target_submit_with(target, never_runs, NULL, &config), "arg");
    REQUIRE_INVALID(target_submit_batch(target, NULL, 1), "tasks");
    weft_task batch[] = {{never_runs, &record}, {never_runs, &record}, {NULL, &record}};
    REQUIRE_INVALID(target_submit_batch(target, batch, COUNT_OF(batch)), "fn");

    ck_assert_int_eq(target_submit_batch(target, batch, 0), 0);
    ck_assert_int_eq(target_destroy(target), 0);
    ck_assert_uint_eq(record.dones, 0);
}
END_TEST

enum { SUBMITTERS = 4, SHARE = SCALED(40000), BATCH = 38 };
static struct record records[SUBMITTERS][SHARE];

static int submit_share(void *share) {
    for (struct record *next = share; next < (struct record *)share + SHARE; next += BATCH + 2) {
        weft_task batch[BATCH];
        for (int i = 0; i < BATCH; i++)
            batch[i] = (weft_task){record_run, &next[i]};
        REQUIRE_OK(target_submit_batch(target, batch, BATCH));
        REQUIRE_OK(target_submit(target, record_run, &next[BATCH]));
        REQUIRE_OK(target_submit_with(target, record_run, &next[BATCH + 1],
                                      &(weft_task_config){.name = "named"}));
    }
    return 0;
}

START_TEST(tasks_from_many_submitters_run_once_each) {
    target = target_create(_i, 4, record_done);
    struct call submitters[SUBMITTERS];
    for (int i = 0; i < SUBMITTERS; i++)
        call_start(&submitters[i], submit_share, records[i]);
    for (int i = 0; i < SUBMITTERS; i++)
        REQUIRE_OK(call_finish(&submitters[i]));
    ck_assert_int_eq(target_wait(target), 0);
    for (int i = 0; i < SUBMITTERS * SHARE; i++)
        REQUIRE(ran_once(&records[i / SHARE][i % SHARE]));
    ck_assert_uint_eq(stats_of(target.pool).finished, (uint64_t)SUBMITTERS * SHARE);
    REQUIRE_OK(target_destroy(target));
}
END_TEST

START_TEST(a_large_batch_is_copied) {
    static weft_task batch[SHARE];
    target = target_create(_i, 2, record_done);
    for (int i = 0; i < SHARE; i++)
        batch[i] = (weft_task){record_run, &records[0][i]};
    weft_pool_pause(target.pool);
    REQUIRE_OK(target_submit_batch(target, batch, SHARE));
    memset(batch, 0, sizeof batch);
    ck_assert_int_eq(target_destroy(target), 0);
    for (int i = 0; i < SHARE; i++)
        REQUIRE(ran_once(&records[0][i]));
}
END_TEST

/* A copy is filled with its position here, which tells its reader how long it is. */
static const size_t copy_sizes[] = {1, 7, 8, 9, 15, 16, 17, 24, 33, 64, 65, 1000, WEFT_MAX_COPY};
static atomic_uint copies_checked;

static int check_copy(void *arg) {
    const unsigned char *copy = arg;
    REQUIRE_EQ((uintptr_t)copy % alignof(max_align_t), 0);
    for (size_t i = 0; i < copy_sizes[copy[0]]; i++)
        REQUIRE_EQ(copy[i], copy[0]);
    return count_run(&copies_checked);
}

static void check_copy_in_hook(void *copy, const weft_outcome *outcome) {
    (void)outcome;
    check_copy(copy);
}

static void queue_copies(int kind) {
    static unsigned char original[WEFT_MAX_COPY];
    target = target_create(kind, 2, check_copy_in_hook);
    weft_pool_pause(target.pool);
    for (size_t i = 0; i < COUNT_OF(copy_sizes); i++) {
        memset(original, (int)i, sizeof original);
        REQUIRE_OK(target_submit_copy(target, check_copy, original, copy_sizes[i]));
        weft_task_config config = {.name = "odd", .copy_size = copy_sizes[i]};
        REQUIRE_OK(target_submit_with(target, check_copy, original, &config));
    }
    memset(original, 0xff, sizeof original);
}

START_TEST(a_copy_lasts_through_the_task_and_its_hook) {
    queue_copies(_i);
    ck_assert_int_eq(target_destroy(target), 0);
    ck_assert_uint_eq(copies_checked, 4 * COUNT_OF(copy_sizes));
}
END_TEST

START_TEST(the_hook_of_a_discarded_task_gets_the_copy) {
    queue_copies(_i);
    target_cancel(target);
    ck_assert_int_eq(target_destroy(target), WEFT_ECANCELED);
    ck_assert_uint_eq(copies_checked, 2 * COUNT_OF(copy_sizes));
}
END_TEST

START_TEST(a_tasks_own_hook_replaces_the_default) {
    struct record own = {0}, silenced = {0}, by_default = {0};
    target = target_create(_i, 1, NULL);
    REQUIRE_OK(
        target_submit_with(target, record_run, &own, &(weft_task_config){.done = record_done}));
    REQUIRE_OK(target_destroy(target));
    ck_assert(ran_once(&own));

    target = target_create(_i, 1, record_done);
    REQUIRE_OK(target_submit_with(target, record_run, &silenced,
                                  &(weft_task_config){.done = ignore_done}));
    REQUIRE_OK(target_submit_with(target, record_run, &by_default, NULL));
    REQUIRE_OK(target_destroy(target));
    ck_assert(silenced.runs == 1 && silenced.dones == 0);
    ck_assert(ran_once(&by_default));
}
END_TEST

static int fork_records(void *record) {
    REQUIRE_OK(as_stolen_job(record_run, record));
    return as_helper_body(NULL, record_run, record);
}

START_TEST(the_pools_hook_is_not_for_groups_runs_jobs_or_loops) {
    struct record record = {0};
    weft_pool *pool = POOL(.max_workers = 2, .done = record_done);
    weft_group *group = group_in(pool);
    REQUIRE_OK(weft_group_submit(group, record_run, &record));
    REQUIRE_OK(weft_group_destroy(group));
    REQUIRE_OK(weft_run(pool, fork_records, &record));
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_eq(record.runs, 3);
    ck_assert_uint_eq(record.dones, 0);
}
END_TEST

static void stop_hook_at_gate(void *gate, const weft_outcome *outcome) {
    (void)outcome;
    stop_at_gate(gate);
}

START_TEST(a_wait_covers_the_hook) {
    struct gate gate = {0};
    target = target_create(_i, 1, stop_hook_at_gate);
    REQUIRE_OK(target_submit(target, do_nothing, &gate));
    latch_wait(&gate.entered, 1);
    ck_assert_int_eq(target_wait_for(target, WEFT_MS(5)), WEFT_EPENDING);
    open_gate(&gate);
    ck_assert_int_eq(target_destroy(target), 0);
}
END_TEST

static void resubmit(void *runs, const weft_outcome *outcome) {
    REQUIRE(outcome->ran && outcome->error == NULL);
    REQUIRE_OK(weft_pool_resize(target.pool, 0, 2)); /* takes whatever lock the pool has */
    if (*(atomic_uint *)runs < 100)
        REQUIRE_OK(target_submit(target, count_run, runs));
}

START_TEST(a_hook_runs_outside_locks_and_may_submit) {
    atomic_uint runs = 0;
    target = target_create(_i, 2, resubmit);
    REQUIRE_OK(target_submit(target, count_run, &runs));
    ck_assert_int_eq(target_wait(target), 0);
    ck_assert_uint_eq(runs, 100);
    REQUIRE_OK(target_destroy(target));
}
END_TEST

static int expect_identity(void *context) {
    REQUIRE(weft_context() == context);
    REQUIRE(weft_task_name() != NULL && strcmp(weft_task_name(), "parent") == 0);
    return 0;
}

static int expect_no_identity(void *unused) {
    (void)unused;
    REQUIRE(weft_context() == NULL && weft_task_name() == NULL);
    return 0;
}

static int hand_down_identity(void *context) {
    expect_identity(context);
    REQUIRE_OK(weft_run(NULL, expect_identity, context));
    REQUIRE_OK(as_stolen_job(expect_identity, context));
    REQUIRE_OK(as_helper_body(NULL, expect_identity, context));

    REQUIRE_OK(weft_submit(NULL, expect_no_identity, NULL));
    weft_group *group = group_in(NULL);
    REQUIRE_OK(weft_group_submit(group, expect_no_identity, NULL));
    REQUIRE_OK(weft_group_destroy(group));
    return expect_identity(context);
}

START_TEST(runs_jobs_and_loops_inherit_name_and_context_but_tasks_do_not) {
    char name[] = "parent";
    target = target_create(_i, 2, NULL);
    weft_pool_pause(target.pool);
    REQUIRE_OK(target_submit_with(target, hand_down_identity, &target,
                                  &(weft_task_config){.name = name, .context = &target}));
    name[0] = '?';
    weft_pool_resume(target.pool);
    ck_assert_int_eq(target_destroy(target), 0);
    expect_no_identity(NULL);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("submit", the_pools_hook_is_not_for_groups_runs_jobs_or_loops);
    SUITE_ADD_LOOPS(suite, TARGET_KINDS, bad_arguments_are_named_and_nothing_runs,
                    tasks_from_many_submitters_run_once_each, a_large_batch_is_copied,
                    a_copy_lasts_through_the_task_and_its_hook,
                    the_hook_of_a_discarded_task_gets_the_copy,
                    a_tasks_own_hook_replaces_the_default, a_wait_covers_the_hook,
                    a_hook_runs_outside_locks_and_may_submit,
                    runs_jobs_and_loops_inherit_name_and_context_but_tasks_do_not);
    return suite;
}
