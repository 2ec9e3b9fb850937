#include "support/fixtures.h"

#include <stdlib.h>

static void *allocate(size_t size, void *unused) {
    (void)unused;
    return malloc(size);
}

static void release(void *memory, size_t size, void *unused) {
    (void)size, (void)unused;
    free(memory);
}

START_TEST(an_allocator_needs_both_functions) {
    REQUIRE_INVALID(weft_set_allocator(&(weft_allocator){.release = release}), "allocate");
    REQUIRE_INVALID(weft_set_allocator(&(weft_allocator){.allocate = allocate}), "release");
}
END_TEST

START_TEST(the_allocator_cannot_change_once_used) {
    use_test_allocator();
    weft_pool *pool = pool_with(NULL);
    ck_assert_uint_gt(live_blocks(), 0);
    REQUIRE_INVALID(weft_set_allocator(&(weft_allocator){allocate, release, NULL}), "allocat");
    REQUIRE_INVALID(weft_set_allocator(NULL), "allocat");
    REQUIRE_OK(weft_pool_destroy(pool));
    weft_clear_error();
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

START_TEST(null_is_the_system_allocator) {
    use_test_allocator();
    ck_assert_int_eq(weft_set_allocator(NULL), 0);
    REQUIRE_OK(in_task(1, do_nothing, NULL));
    ck_assert_uint_eq(allocations_made(), 0);
}
END_TEST

/* ---- Running out. Each scenario is repeated with memory ending one allocation later. ---- */

static atomic_uint ran;
static unsigned accepted;

/* With no worker yet, lacking the memory for one may show as the system's refusal. */
static bool succeeded(int code) {
    REQUIRE(code == 0 || code == WEFT_ENOMEM || code == WEFT_ESYSTEM);
    REQUIRE(code == 0 || weft_error_code(weft_last_error()) == code);
    return code == 0;
}

static int count_copy(void *copy) {
    (void)copy;
    return count_run(&ran);
}

static void submit_every_way(struct target target) {
    static weft_task batch[3000];
    static const char large[1000];
    for (size_t i = 0; i < COUNT_OF(batch); i++)
        batch[i] = (weft_task){count_run, &ran};
    accepted += succeeded(target_submit(target, count_run, &ran));
    accepted += succeeded(target_submit_copy(target, count_copy, large, sizeof large));
    accepted += succeeded(
        target_submit_with(target, count_run, &ran, &(weft_task_config){.name = "named"}));
    if (succeeded(target_submit_batch(target, batch, COUNT_OF(batch))))
        accepted += COUNT_OF(batch);
}

static void submit_to_pool(weft_pool *pool) {
    submit_every_way((struct target){.pool = pool});
}

static void submit_to_group(weft_pool *pool) {
    weft_group *group = (weft_group *)&pool;
    if (succeeded(weft_group_create(&group, pool, &(weft_group_config){.name = "named"})))
        submit_every_way((struct target){pool, group});
    else
        REQUIRE(group == NULL);
    REQUIRE_OK(weft_group_destroy(group));
}

static int nest_group(void *pool) {
    submit_to_group(pool);
    return 0;
}

static void submit_from_task(weft_pool *pool) {
    succeeded(weft_submit(pool, nest_group, pool));
}

static int fork_pair(void *unused) {
    (void)unused;
    return weft_both(count_run, &ran, count_run, &ran);
}

static int fold_count(size_t begin, size_t end, void *value, void *unused) {
    (void)unused;
    *(size_t *)value += end - begin;
    return 0;
}

static void add_counts(void *value, const void *later, void *unused) {
    (void)unused;
    *(size_t *)value += *(const size_t *)later;
}

static void run_and_loop(weft_pool *pool) {
    if (succeeded(weft_run(pool, fork_pair, NULL)))
        accepted += 2;
    if (succeeded(weft_for(pool, 1000, count_range, &ran)))
        accepted += 1000;
    size_t sum[100] = {0};
    int code = weft_reduce(pool, 100000, fold_count, add_counts, sum, sizeof sum, NULL, NULL);
    REQUIRE_EQ(sum[0], succeeded(code) ? 100000 : 0);
}

static void fail_and_cancel(weft_pool *pool) {
    if (succeeded(weft_submit(pool, fail_plainly, NULL)))
        REQUIRE_ERROR(weft_pool_wait(pool), TASK_FAILURE, TASK_MESSAGE);
    weft_pool_pause(pool);
    bool queued = succeeded(weft_submit(pool, never_runs, NULL));
    weft_pool_cancel(pool);
    REQUIRE_EQ(weft_pool_wait(pool), queued ? WEFT_ECANCELED : 0);
    REQUIRE_OK(weft_pool_restart(pool));
}

static void (*const scenarios[])(weft_pool *) = {submit_to_pool, submit_to_group, submit_from_task,
                                                 run_and_loop, fail_and_cancel};

START_TEST(running_out_of_memory_leaves_nothing_half_done) {
    use_test_allocator();
    for (size_t budget = 0;; budget++) {
        size_t refused = allocations_refused();
        fail_allocations_after(budget);
        weft_pool *pool = (weft_pool *)&budget;
        if (succeeded(weft_pool_create(&pool, &(weft_pool_config){.max_workers = 2})))
            scenarios[_i](pool);
        else
            ck_assert_ptr_null(pool);
        ck_assert_int_eq(weft_pool_destroy(pool), 0);
        ck_assert_uint_eq(ran, accepted);
        weft_clear_error();
        ck_assert_uint_eq(live_blocks(), 0);
        if (allocations_refused() == refused)
            break;
    }
    ck_assert_uint_gt(allocations_refused(), 0);
}
END_TEST

START_TEST(a_pool_recovers_when_memory_returns) {
    use_test_allocator();
    struct gate gate = {0};
    struct target target = target_create(_i, 1, NULL);
    occupy_workers(target.pool, &gate, 1);
    fail_allocations_after(0);
    int code;
    while ((code = target_submit(target, count_run, &ran)) == 0)
        accepted++;
    ck_assert_int_eq(code, WEFT_ENOMEM);

    allow_allocations();
    REQUIRE_OK(target_submit(target, count_run, &ran));
    open_gate(&gate);
    ck_assert_int_eq(target_destroy(target), 0);
    ck_assert_uint_eq(ran, accepted + 1);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("allocator", an_allocator_needs_both_functions,
                         the_allocator_cannot_change_once_used, null_is_the_system_allocator);
    suite_add_loop(suite, running_out_of_memory_leaves_nothing_half_done, COUNT_OF(scenarios));
    suite_add_loop(suite, a_pool_recovers_when_memory_returns, TARGET_KINDS);
    return suite;
}
