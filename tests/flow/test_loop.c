#include "support/fixtures.h"

#include <fenv.h>
#include <string.h>

enum { LONGEST = 100003 };
static unsigned char visits[LONGEST];
static const size_t counts[] = {0, 1, 2, 3, 7, 63, 64, 65, 1000, LONGEST};

static int visit(size_t begin, size_t end, void *first) {
    REQUIRE(begin < end);
    for (size_t i = begin; i < end; i++)
        ((unsigned char *)first)[i]++;
    return 0;
}

static void require_visited_once(size_t count) {
    static const unsigned char none[LONGEST];
    for (size_t i = 0; i < count; i++)
        REQUIRE_EQ(visits[i], 1);
    REQUIRE(memcmp(visits + count, none, LONGEST - count) == 0);
    memset(visits, 0, count);
}

static int visit_each_count(void *pool) {
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        REQUIRE_OK(weft_for(pool, counts[i], visit, visits));
        require_visited_once(counts[i]);
    }
    return 0;
}

START_TEST(each_index_is_visited_once) {
    weft_pool *pool = POOL(.max_workers = 1U << _i);
    REQUIRE_OK(visit_each_count(pool));
    REQUIRE_OK(weft_submit(pool, visit_each_count, pool));
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

START_TEST(a_null_body_is_invalid) {
    REQUIRE_INVALID(weft_for(NULL, 1, NULL, NULL), "body");
    REQUIRE_INVALID(weft_for(NULL, 0, NULL, NULL), "body");
    REQUIRE_INVALID(weft_for_with(NULL, 1, NULL, NULL, NULL), "body");
}
END_TEST

struct shape {
    size_t count, grain;
    atomic_size_t total;
};

static int measure_range(size_t begin, size_t end, unsigned slot, void *arg) {
    (void)slot;
    struct shape *shape = arg;
    REQUIRE(begin < end && end <= shape->count);
    if (shape->grain != 0) {
        REQUIRE_EQ(begin % shape->grain, 0);
        REQUIRE(end - begin == shape->grain || (end - begin < shape->grain && end == shape->count));
    }
    atomic_fetch_add_explicit(&shape->total, end - begin, memory_order_relaxed);
    return 0;
}

START_TEST(ranges_follow_the_grain_up_to_the_largest_count) {
    static const size_t shapes[][2] = {
        {1000, 1},     {1000, 7},     {1000, 100},          {1000, 5000},
        {5, SIZE_MAX}, {SIZE_MAX, 0}, {SIZE_MAX, SIZE_MAX}, {SIZE_MAX, SIZE_MAX / 5 * 2},
    };
    weft_pool *pool = POOL(.max_workers = 1U << _i);
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        struct shape shape = {.count = shapes[i][0], .grain = shapes[i][1]};
        weft_loop_config config = {.grain = shape.grain};
        REQUIRE_OK(weft_for_with(pool, shape.count, measure_range, &shape, &config));
        ck_assert_uint_eq(shape.total, shape.count);
    }
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

struct scratch {
    unsigned limit;
    struct meeting meeting;
    atomic_bool in_use[4];
    size_t iterations[4]; /* plain, as a user's scratch would be */
};

static int use_slot(size_t begin, size_t end, unsigned slot, void *arg) {
    struct scratch *scratch = arg;
    REQUIRE(slot < scratch->limit);
    REQUIRE(!atomic_exchange_explicit(&scratch->in_use[slot], true, memory_order_relaxed));
    attend(&scratch->meeting);
    linger(1);
    scratch->iterations[slot] += end - begin;
    atomic_store_explicit(&scratch->in_use[slot], false, memory_order_relaxed);
    return 0;
}

START_TEST(max_threads_is_reached_and_each_thread_has_its_own_slot) {
    static const unsigned limits[][2] = {{0, 4}, {1, 1}, {2, 2}, {3, 3}, {100, 4}};
    weft_pool *pool = POOL(.max_workers = 4);
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        struct scratch scratch = {.limit = limits[i][1], .meeting = {.size = limits[i][1]}};
        weft_loop_config config = {.grain = 1, .max_threads = limits[i][0]};
        REQUIRE_OK(weft_for_with(pool, 40, use_slot, &scratch, &config));
        size_t total = 0;
        for (unsigned slot = 0; slot < scratch.limit; slot++)
            total += scratch.iterations[slot];
        ck_assert_uint_eq(total, 40);
    }
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int block_first_until_rest_done(size_t begin, size_t end, unsigned slot, void *rest) {
    (void)end, (void)slot;
    if (begin == 0)
        latch_wait(rest, 999);
    else
        latch_raise(rest);
    return 0;
}

START_TEST(no_range_stays_behind_a_blocked_body) {
    struct latch rest = {0};
    weft_pool *pool = POOL(.max_workers = 2);
    ck_assert_int_eq(weft_for_with(pool, 1000, block_first_until_rest_done, &rest,
                                   &(weft_loop_config){.grain = 1}),
                     0);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int free_worker_then_attend(size_t begin, size_t end, void *gate) {
    static struct meeting meeting = {.size = 2};
    REQUIRE(end - begin < 1000);
    open_gate(gate);
    return attend(&meeting);
}

START_TEST(a_worker_that_becomes_free_joins_a_loop_under_way) {
    struct gate gate = {0};
    weft_pool *pool = POOL(.max_workers = 2);
    occupy_workers(pool, &gate, 2);
    ck_assert_int_eq(weft_for(pool, 1000, free_worker_then_attend, &gate), 0);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

enum { SIDE = 40 };

static int visit_rows(size_t begin, size_t end, void *first) {
    for (size_t i = begin; i < end; i++)
        REQUIRE_OK(weft_for(NULL, SIDE, visit, (unsigned char *)first + i * SIDE));
    return 0;
}

static int visit_planes(size_t begin, size_t end, void *first) {
    for (size_t i = begin; i < end; i++)
        REQUIRE_OK(weft_for(NULL, SIDE, visit_rows, (unsigned char *)first + i * SIDE * SIDE));
    return 0;
}

START_TEST(loops_nest) {
    weft_pool *pool = POOL(.max_workers = 1U << _i);
    for (int round = 0; round < SCALED(30); round++) {
        REQUIRE_OK(weft_for(pool, SIDE, visit_planes, visits));
        require_visited_once((size_t)SIDE * SIDE * SIDE);
    }
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static const weft_error *original;

static int fail_at_thirty(size_t begin, size_t end, unsigned slot, void *unused) {
    (void)end, (void)slot, (void)unused;
    REQUIRE(begin <= 30);
    return begin == 30 ? fail_and_keep(&original) : 0;
}

START_TEST(a_failure_skips_the_rest_and_says_where) {
    weft_pool *pool = POOL(.max_workers = 1);
    weft_loop_config config = {.grain = 10};
    ck_assert_int_eq(weft_for_with(pool, 1000, fail_at_thirty, NULL, &config), TASK_FAILURE);
    ck_assert_ptr_eq(weft_last_error(), original);
    ck_assert_uint_eq(weft_failure_count(), 1);
    ck_assert_ptr_eq(weft_failure_at(0)->error, original);
    ck_assert_uint_eq(weft_failure_at(0)->index, 30);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

static atomic_uint bodies_begun, bodies_ended;
static struct latch siblings;

static int await_cancel_in_range(size_t begin, size_t end, void *started) {
    (void)begin, (void)end;
    return await_cancel(started);
}

static int fail_among_siblings(size_t begin, size_t end, unsigned slot, void *unused) {
    (void)begin, (void)end, (void)slot, (void)unused;
    unsigned arrival = bodies_begun++;
    int code;
    if (arrival == 0) {
        latch_wait(&siblings, 3);
        code = fail_and_keep(&original);
    } else if (arrival == 1) {
        code = weft_for(NULL, 1, await_cancel_in_range, &siblings);
    } else {
        latch_raise(&siblings);
        code = weft_sleep(WEFT_FOREVER);
    }
    REQUIRE_EQ(code, arrival == 0 ? TASK_FAILURE : WEFT_ECANCELED);
    linger((int)arrival * 5);
    bodies_ended++;
    return code;
}

static int run_failing_loop(void *unused) {
    weft_loop_config config = {.grain = 1};
    REQUIRE_EQ(weft_for_with(NULL, 1000, fail_among_siblings, unused, &config), TASK_FAILURE);
    REQUIRE(weft_last_error() == original);
    REQUIRE_EQ(bodies_begun, 4);
    REQUIRE_EQ(bodies_ended, 4);
    return weft_check();
}

START_TEST(a_failure_cancels_and_awaits_its_siblings_but_spares_the_caller) {
    ck_assert_int_eq(in_task(4, run_failing_loop, NULL), 0);
}
END_TEST

static int attend_and_fail(size_t begin, size_t end, unsigned slot, void *meeting) {
    (void)end, (void)slot;
    attend(meeting);
    return (int)begin + 1;
}

START_TEST(failures_of_other_bodies_are_reported_beside_the_first) {
    weft_pool *pool = POOL(.max_workers = 3);
    int code = weft_for_with(pool, 3, attend_and_fail, &(struct meeting){.size = 3},
                             &(weft_loop_config){.grain = 1});
    ck_assert_uint_eq(weft_failure_count(), 3);
    ck_assert_int_eq(code, weft_error_code(weft_failure_at(0)->error));
    for (size_t i = 0; i < 3; i++)
        ck_assert_int_eq(weft_error_code(weft_failure_at(i)->error), weft_failure_at(i)->index + 1);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int cancel_own_pool(size_t begin, size_t end, unsigned slot, void *unused) {
    (void)begin, (void)end, (void)slot, (void)unused;
    bodies_begun++;
    weft_pool_cancel(NULL);
    return 0;
}

START_TEST(a_loop_that_a_cancel_cut_short_does_not_succeed) {
    weft_pool *pool = POOL(.max_workers = 2);
    REQUIRE_ERROR(weft_for_with(pool, 1000, cancel_own_pool, NULL, &(weft_loop_config){.grain = 1}),
                  WEFT_ECANCELED, "");
    ck_assert_uint_le(bodies_begun, 2);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int store_rounding(void *mode) {
    volatile double one = 1, tiny = 1e-30;
    *(int *)mode = fegetround();
    REQUIRE_EQ(one + tiny > one, *(int *)mode == FE_UPWARD);
    return 0;
}

START_TEST(bodies_run_in_the_callers_floating_point_mode) {
    int mode = -1;
    weft_pool *pool = POOL(.max_workers = 2);
    REQUIRE_OK(fesetround(FE_UPWARD));
    REQUIRE_OK(as_helper_body(pool, store_rounding, &mode));
    ck_assert_int_eq(mode, FE_UPWARD);
    ck_assert_int_eq(fegetround(), FE_UPWARD);

    /* Holding one worker sends the probe to the other, so that the helper cannot hide. */
    for (unsigned held = 0; held < 2; held++) {
        struct gate gate = {0};
        occupy_workers(pool, &gate, held);
        weft_group *group = group_in(pool);
        REQUIRE_OK(weft_group_submit(group, store_rounding, &mode));
        REQUIRE_OK(weft_group_destroy(group));
        ck_assert_int_eq(mode, FE_TONEAREST);
        open_gate(&gate);
        REQUIRE_OK(weft_pool_wait(pool));
    }
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE(
        "loop", a_null_body_is_invalid, max_threads_is_reached_and_each_thread_has_its_own_slot,
        no_range_stays_behind_a_blocked_body, a_worker_that_becomes_free_joins_a_loop_under_way,
        a_failure_skips_the_rest_and_says_where,
        a_failure_cancels_and_awaits_its_siblings_but_spares_the_caller,
        failures_of_other_bodies_are_reported_beside_the_first,
        a_loop_that_a_cancel_cut_short_does_not_succeed,
        bodies_run_in_the_callers_floating_point_mode);
    SUITE_ADD_LOOPS(suite, 4, each_index_is_visited_once,
                    ranges_follow_the_grain_up_to_the_largest_count, loops_nest);
    return suite;
}
