/* Destructors, loggers and worker hooks that call back into Weft, or take their time. */
#include "support/fixtures.h"

static struct target target;
static atomic_uint ran;

static int fail_with_destructor(void (*destroy)(void *payload)) {
    return weft_fail_with(&(weft_error_config){.payload = &target, .destroy_payload = destroy},
                          TASK_FAILURE, TASK_MESSAGE);
}

/* The refusal comes in mid-submit, as the queue grows, and its error replaces the payload's. */
static unsigned submit_until_refused(void (*destroy)(void *payload)) {
    weft_pool_pause(target.pool);
    REQUIRE_OK(target_submit(target, count_run, &ran));
    fail_with_destructor(destroy);
    fail_allocations_after(0);
    unsigned accepted = 1;
    int code;
    while ((code = target_submit(target, count_run, &ran)) == 0)
        accepted++;
    REQUIRE_EQ(code, WEFT_ENOMEM);
    REQUIRE_EQ(weft_error_code(weft_last_error()), WEFT_ENOMEM);
    return accepted;
}

static void close_target(void *unused) {
    (void)unused;
    allow_allocations();
    target_close(target);
    weft_pool_close(target.pool);
}

START_TEST(a_destructor_may_close_during_a_refused_submit) {
    use_test_allocator();
    target = target_create(_i, 1, NULL);
    unsigned accepted = submit_until_refused(close_target);
    ck_assert_int_eq(target_submit(target, never_runs, NULL), WEFT_ECLOSED);
    REQUIRE_OK(target_destroy(target));
    ck_assert_uint_eq(ran, accepted);
}
END_TEST

enum { SEVERAL_SEGMENTS = 2000 };

static void submit_many(void *unused) {
    (void)unused;
    allow_allocations();
    for (int i = 0; i < SEVERAL_SEGMENTS; i++)
        REQUIRE_OK(target_submit(target, count_run, &ran));
}

START_TEST(a_destructor_may_submit_during_a_refused_submit) {
    use_test_allocator();
    target = target_create(_i, 1, NULL);
    unsigned accepted = submit_until_refused(submit_many);
    REQUIRE_OK(target_destroy(target));
    ck_assert_uint_eq(ran, accepted + SEVERAL_SEGMENTS);
}
END_TEST

static struct latch forked;

static void fork_in_destructor(void *unused) {
    (void)unused;
    REQUIRE_OK(as_stolen_job(count_run, &ran));
    latch_raise(&forked);
}

static void fork_in_logger(weft_log_level level, const char *message, void *unused) {
    (void)level, (void)message;
    fork_in_destructor(unused);
}

/* With its group gone, the failure is logged and released only after the task has ended. */
static int fail_in_orphaned_group(void *submitted) {
    latch_wait(submitted, 1);
    REQUIRE_OK(weft_group_destroy(target.group));
    return fail_with_destructor(fork_in_destructor);
}

START_TEST(a_destructor_or_a_logger_may_fork_between_tasks) {
    unsigned callbacks = 1 + (unsigned)_i;
    if (callbacks == 2)
        weft_set_logger(fork_in_logger, WEFT_LOG_ERROR, NULL);
    target = target_create(TARGET_GROUP, 2, NULL);
    struct latch submitted = {0};
    REQUIRE_OK(target_submit(target, fail_in_orphaned_group, &submitted));
    latch_raise(&submitted);
    latch_wait(&forked, callbacks);
    REQUIRE_OK(weft_pool_destroy(target.pool));
    ck_assert_uint_eq(ran, callbacks);
}
END_TEST

static atomic_uint starts, stops;
static struct gate in_hook;

static void count_start(unsigned worker, void *unused) {
    (void)worker, (void)unused;
    starts++;
}

static void count_stop(unsigned worker, void *unused) {
    (void)worker, (void)unused;
    stops++;
}

static void stop_slowly(unsigned worker, void *gate) {
    (void)worker;
    stop_at_gate(gate);
}

static int submit_raise(void *latch) {
    return weft_submit(target.pool, raise_latch, latch);
}

START_TEST(a_thread_in_its_stop_hook_counts_towards_max_threads) {
    unsigned busy = (unsigned)_i;
    unsigned cap = busy + 1;
    target.pool =
        POOL(.max_workers = cap, .max_threads = cap, .idle_timeout = WEFT_MS(1),
             .worker_start = count_start, .worker_stop = stop_slowly, .worker_arg = &in_hook);
    struct gate gate = {0};
    occupy_workers(target.pool, &gate, busy);
    REQUIRE_OK(weft_submit(target.pool, do_nothing, NULL));
    latch_wait(&in_hook.entered, 1);

    struct latch served = {0};
    REQUIRE_OK(submit_raise(&served)); /* without waiting for the hook, which may need us */
    ck_assert_uint_eq(weft_pool_workers(target.pool), cap);
    ck_assert_uint_eq(starts, cap);

    open_gate(&in_hook);
    latch_wait(&served, 1);
    open_gate(&gate);
    REQUIRE_OK(weft_pool_destroy(target.pool));
}
END_TEST

static void run_in_second_start(unsigned worker, void *gate) {
    (void)worker;
    if (++starts == 2)
        REQUIRE_OK(weft_run(target.pool, stop_at_gate, gate));
}

static int destroy_during_hook(void *destroyer) {
    REQUIRE_OK(weft_submit(NULL, count_run, &ran));
    latch_wait(&in_hook.entered, 1);
    REQUIRE_OK(weft_pool_destroy(target.pool));
    *(atomic_int *)destroyer = thread_id();
    return 0;
}

/* The hook's run is the pool's last work, so freeing the pool falls to a worker not yet begun. */
START_TEST(a_start_hook_may_be_in_a_run_while_a_task_destroys_the_pool) {
    use_test_allocator();
    unsigned threads = thread_count();
    target.pool = POOL(.max_workers = 2, .max_threads = 2, .idle_timeout = WEFT_FOREVER,
                       .worker_start = run_in_second_start, .worker_stop = count_stop,
                       .worker_arg = &in_hook);
    atomic_int destroyer = 0;
    REQUIRE_OK(weft_submit(target.pool, destroy_during_hook, &destroyer));
    EVENTUALLY(destroyer != 0 && ran == 1 && stays_asleep(destroyer, 10));
    open_gate(&in_hook);
    EVENTUALLY(thread_count() == threads);
    ck_assert_uint_eq(stops, 2);
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("callbacks", a_start_hook_may_be_in_a_run_while_a_task_destroys_the_pool);
    SUITE_ADD_LOOPS(suite, TARGET_KINDS, a_destructor_may_close_during_a_refused_submit,
                    a_destructor_may_submit_during_a_refused_submit);
    SUITE_ADD_LOOPS(suite, 2, a_destructor_or_a_logger_may_fork_between_tasks,
                    a_thread_in_its_stop_hook_counts_towards_max_threads);
    return suite;
}
