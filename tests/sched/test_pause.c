/* Waits on a paused pool, and what a pause and a stop leave behind after a restart. */
#include "base/thread.h"
#include "support/fixtures.h"

static int wait_on_low_stack(void *group) {
    volatile char ballast[4096];
    ballast[0] = 0;
    int code = weft_thread_stack_is_low() ? weft_group_wait(group) : wait_on_low_stack(group);
    return code + ballast[0];
}

static int wait_timed(void *group) {
    return weft_group_wait_for(group, WEFT_MS(20000));
}

static int wait_plainly(void *group) {
    return weft_group_wait(group);
}

static int wait_in_another_pool(void *group) {
    weft_pool *other = POOL(.max_workers = 1);
    int code = weft_run(other, wait_plainly, group);
    REQUIRE_OK(weft_pool_destroy(other));
    return code;
}

static const weft_fn helpless_waits[] = {wait_on_low_stack, wait_timed, wait_in_another_pool};
static atomic_uint bystanders;
static struct latch waited;

static int pause_and_wait(void *wait) {
    weft_pool_pause(NULL);
    REQUIRE_OK(weft_submit(NULL, count_run, &bystanders));
    weft_group *group = group_in(NULL);
    pthread_t runner = pthread_self();
    REQUIRE_OK(weft_group_submit(group, store_thread, &runner));
    REQUIRE_OK((*(weft_fn *)wait)(group));
    REQUIRE(!pthread_equal(runner, pthread_self()));
    REQUIRE_OK(weft_group_destroy(group));
    return raise_latch(&waited);
}

START_TEST(a_task_whose_wait_cannot_help_finishes_on_a_paused_pool) {
    weft_pool *pool = POOL(.max_workers = 1, .stack_size = 256 << 10);
    weft_fn wait = helpless_waits[_i];
    REQUIRE_OK(weft_submit(pool, pause_and_wait, (void *)&wait));
    latch_wait(&waited, 1);
    ck_assert(stats_of(pool).paused);
    ck_assert_uint_eq(bystanders, 0);
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_eq(bystanders, 1);
}
END_TEST

static int have_job_stolen(void *counter) {
    return as_stolen_job(count_run, counter);
}

static void note_thread(unsigned worker, void *id) {
    (void)worker;
    *(atomic_int *)id = thread_id();
}

START_TEST(a_fork_gets_a_worker_after_the_first_one_left_without_a_task) {
    atomic_int first = 0;
    weft_pool *pool = POOL(.max_workers = 2, .idle_timeout = WEFT_MS(1),
                           .worker_start = note_thread, .worker_arg = &first);
    weft_pool_pause(pool);
    REQUIRE_OK(weft_submit(pool, never_runs, NULL));
    EVENTUALLY(first != 0 && stays_asleep(first, 10));
    weft_pool_cancel(pool);
    REQUIRE_OK(weft_pool_restart(pool));
    EVENTUALLY(weft_pool_workers(pool) == 0);

    atomic_uint ran = 0;
    REQUIRE_OK(weft_run(pool, have_job_stolen, &ran));
    ck_assert_uint_eq(ran, 1);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(a_group_reports_each_drop_only_until_its_pool_restarts) {
    struct target target = target_create(TARGET_GROUP, 1, NULL);
    atomic_uint ran = 0;
    for (unsigned round = 1; round <= 2; round++) {
        weft_pool_pause(target.pool);
        REQUIRE_OK(target_submit(target, never_runs, NULL));
        REQUIRE_OK(weft_pool_shutdown(target.pool));
        ck_assert_int_eq(target_wait(target), WEFT_ECANCELED);
        ck_assert_int_eq(target_wait(target), WEFT_ECANCELED);

        REQUIRE_OK(weft_pool_restart(target.pool));
        REQUIRE_OK(target_submit(target, count_run, &ran));
        ck_assert_int_eq(target_wait(target), 0);
        ck_assert_uint_eq(ran, round);
    }
    REQUIRE_OK(target_destroy(target));
}
END_TEST

START_TEST(a_later_shutdown_does_not_bring_back_a_reported_drop) {
    struct target target = target_create(TARGET_GROUP, 1, NULL);
    weft_pool_pause(target.pool);
    REQUIRE_OK(target_submit(target, never_runs, NULL));
    REQUIRE_OK(weft_pool_shutdown(target.pool));
    ck_assert_int_eq(target_wait(target), WEFT_ECANCELED);
    REQUIRE_OK(weft_pool_restart(target.pool));
    REQUIRE_OK(weft_pool_shutdown(target.pool));
    ck_assert_int_eq(target_wait(target), 0);
    REQUIRE_OK(target_destroy(target));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("pause", a_fork_gets_a_worker_after_the_first_one_left_without_a_task,
                         a_group_reports_each_drop_only_until_its_pool_restarts,
                         a_later_shutdown_does_not_bring_back_a_reported_drop);
    suite_add_loop(suite, a_task_whose_wait_cannot_help_finishes_on_a_paused_pool,
                   COUNT_OF(helpless_waits));
    return suite;
}
