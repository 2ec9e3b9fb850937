/* Maps that succeed: order, limits, progress and what items inherit. Most rules cover streams. */
#include "flow/fanouts.h"

#include <fenv.h>
#include <limits.h>

enum { ITEMS = SCALED(20000) };

static int square(size_t index, void *squares) {
    ((size_t *)squares)[index] += index * index;
    return 0;
}

START_TEST(each_item_runs_once_and_results_go_by_index) {
    static size_t squares[ITEMS];
    static const unsigned limits[] = {0, 1, 2, 7};
    weft_pool *pool = POOL(.max_workers = 4);
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        REQUIRE_OK(fan_out(
            &(struct fanout){_i, pool, ITEMS, square, squares, .with.max_running = limits[i]}));
    for (size_t i = 0; i < ITEMS; i++)
        REQUIRE_EQ(squares[i], COUNT_OF(limits) * i * i);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(the_pool_and_the_config_are_optional) {
    size_t squares[4] = {0};
    REQUIRE_OK(weft_map(NULL, COUNT_OF(squares), square, squares, NULL));
    ck_assert_uint_eq(squares[3], 9);
}
END_TEST

START_TEST(no_items_is_a_success) {
    weft_pool *pool = POOL(.max_workers = 2);
    REQUIRE_OK(fan_out(FANOUT(_i, pool, 0, never_runs, NULL, 0)));
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(bad_arguments_are_named) {
    REQUIRE_INVALID(weft_map(NULL, 1, NULL, NULL, NULL), "fn");
    REQUIRE_INVALID(fan_out(FANOUT(_i, NULL, 1, never_runs, NULL, .timeout = -1)), "timeout");
}
END_TEST

/* ---- Order and limits ---- */

enum { IN_LINE = 12, AT_ONCE = 3 };
static struct gate gates[IN_LINE];

static int stop_at_own_gate(size_t index, void *unused) {
    (void)unused;
    return stop_at_gate(&gates[index]);
}

START_TEST(each_free_place_goes_to_the_next_index) {
    weft_pool *pool = POOL(.max_workers = 8);
    struct call call;
    call_start(&call, fan_out,
               &(struct fanout){_i, pool, IN_LINE, stop_at_own_gate, .with.max_running = AT_ONCE});
    latch_wait(&gates[0].entered, 1);
    latch_wait(&gates[1].entered, 1);
    for (size_t next = AT_ONCE - 1; next < IN_LINE; next++) {
        latch_wait(&gates[next].entered, 1);
        linger(1);
        for (size_t later = next + 1; later < IN_LINE; later++)
            REQUIRE_EQ(latch_count(&gates[later].entered), 0);
        open_gate(&gates[next]);
    }
    open_gate(&gates[0]);
    open_gate(&gates[1]);
    REQUIRE_OK(call_finish(&call));
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int take_turn(size_t index, void *next) {
    REQUIRE_EQ(index, (*(size_t *)next)++);
    return 0;
}

START_TEST(a_limit_of_one_is_the_serial_loop) {
    weft_pool *pool = POOL(.max_workers = 4);
    size_t next = 0;
    REQUIRE_OK(fan_out(&(struct fanout){_i, pool, ITEMS, take_turn, &next, .with.max_running = 1}));
    ck_assert_uint_eq(next, ITEMS);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static void require_peak(int form, weft_pool *pool, unsigned max_running, unsigned peak) {
    struct gate gate = {0};
    struct call call;
    call_start(
        &call, fan_out,
        FANOUT(form, pool, 3 * (size_t)peak, stop_at_gate, &gate, .max_running = max_running));
    latch_wait(&gate.entered, peak);
    linger(10);
    REQUIRE_EQ(latch_count(&gate.entered), peak);
    open_gate(&gate);
    REQUIRE_OK(call_finish(&call));
}

START_TEST(the_default_limit_follows_the_mode) {
    weft_pool *pool = POOL(.max_workers = 5);
    require_peak(_i, pool, 0, _i & AS_BLOCKING ? WEFT_BLOCKING_LIMIT : 5);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(only_cpu_items_are_bounded_by_the_workers) {
    weft_pool *pool = POOL(.max_workers = 2);
    require_peak(_i, pool, 9, _i & AS_BLOCKING ? 9 : 2);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(blocking_items_reach_their_limit_while_every_worker_is_busy) {
    weft_pool *pool = POOL(.max_workers = 2);
    struct gate busy = {0};
    occupy_workers(pool, &busy, 2);
    require_peak(AS_BLOCKING + _i * AS_STREAM, pool, 3, 3);
    open_gate(&busy);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(a_task_that_calls_it_does_not_add_to_the_peak) {
    weft_pool *pool = POOL(.max_workers = _i & AS_BLOCKING ? 1 : 8);
    struct gate gate = {0};
    struct fanout *fanout = FANOUT(_i, pool, 9, stop_at_gate, &gate, .max_running = 3);
    REQUIRE_OK(weft_submit(pool, fan_out, fanout));
    latch_wait(&gate.entered, 3);
    REQUIRE_OK(weft_submit(pool, raise_latch, &gates[0].entered));
    latch_wait(&gates[0].entered, 1); /* nor does it keep the only worker for a blocking item */
    linger(10);
    ck_assert_uint_eq(latch_count(&gate.entered), 3);
    open_gate(&gate);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(two_thousand_blocking_items_wait_at_once) {
    struct gate gate = {0};
    weft_pool *pool = POOL(.max_workers = 1, .stack_size = (size_t)1 << 20);
    struct call call;
    call_start(&call, fan_out,
               FANOUT(AS_BLOCKING + _i * AS_STREAM, pool, SCALED(2000), stop_at_gate, &gate,
                      .max_running = SCALED(2000)));
    EVENTUALLY(latch_count(&gate.entered) == SCALED(2000));
    open_gate(&gate);
    REQUIRE_OK(call_finish(&call));
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(a_limit_far_above_the_count_costs_nothing) {
    use_test_allocator();
    weft_pool *pool = POOL(.max_workers = 2);
    atomic_uint runs = 0;
    REQUIRE_OK(fan_out(FANOUT(_i, pool, 3, count_run, &runs, .max_running = UINT_MAX)));
    ck_assert_uint_eq(runs, 3);
    ck_assert_uint_le(weft_pool_workers(pool), 16);
    ck_assert_uint_le(peak_bytes(), (size_t)1 << 20);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

/* ---- Progress ---- */

static struct {
    pthread_t caller;
    size_t done, total;
    struct latch reported;
} progress;

static void note_progress(size_t done, size_t total, void *unused) {
    (void)unused;
    REQUIRE(pthread_equal(pthread_self(), progress.caller));
    REQUIRE_EQ(done, ++progress.done);
    REQUIRE_EQ(total, progress.total);
    latch_raise(&progress.reported);
}

static int fan_out_with_progress(void *arg) {
    struct fanout *fanout = arg;
    progress.caller = pthread_self();
    progress.done = 0;
    progress.total = fanout->count;
    fanout->with.progress = note_progress;
    return fan_out(fanout);
}

START_TEST(progress_counts_up_on_the_calling_thread) {
    weft_pool *pool = POOL(.max_workers = 3);
    struct fanout *fanout = FANOUT(_i, pool, ITEMS, do_nothing, NULL, .max_running = 3);
    REQUIRE_OK(fan_out_with_progress(fanout));
    ck_assert_uint_eq(progress.done, ITEMS);
    REQUIRE_OK(weft_submit(pool, fan_out_with_progress, fanout));
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_eq(progress.done, ITEMS);
}
END_TEST

static int await_the_later_ones(size_t index, void *unused) {
    (void)unused;
    latch_wait(&progress.reported, (unsigned)(progress.total - 1 - index));
    return 0;
}

/* The items end from last to first, and each only after the report of the one before. */
START_TEST(progress_comes_as_items_end) {
    weft_pool *pool = POOL(.max_workers = 4);
    struct fanout fanout = {_i % MODES, pool, 4, .fn = await_the_later_ones};
    REQUIRE_OK(_i < MODES ? fan_out_with_progress(&fanout)
                          : weft_submit(pool, fan_out_with_progress, &fanout));
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_eq(progress.done, 4);
}
END_TEST

static void await_every_item(size_t done, size_t total, void *task) {
    (void)done;
    latch_wait(((weft_task *)task)->arg, (unsigned)total);
}

START_TEST(items_do_not_wait_for_progress) {
    weft_pool *pool = POOL(.max_workers = 2);
    struct latch ran = {0};
    struct fanout *fanout = FANOUT(_i % MODES, pool, 500, raise_latch, &ran, .max_running = 2,
                                   .progress = await_every_item);
    REQUIRE_OK(_i < MODES ? fan_out(fanout) : weft_submit(pool, fan_out, fanout));
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_eq(latch_count(&ran), 500);
}
END_TEST

static int fail_if_odd(size_t index, void *unused) {
    return index % 2 ? fail_plainly(unused) : 0;
}

START_TEST(a_failed_item_is_not_counted) {
    weft_pool *pool = POOL(.max_workers = 3);
    struct fanout fanout = {_i, pool, 9, fail_if_odd, .with.keep_going = true};
    REQUIRE_EQ(fan_out_with_progress(&fanout), TASK_FAILURE);
    ck_assert_uint_eq(progress.done, 5);
    fanout.with = (weft_map_config){.max_running = 1};
    REQUIRE_EQ(fan_out_with_progress(&fanout), TASK_FAILURE);
    ck_assert_uint_eq(progress.done, 1);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static void report_with_a_failed_call(size_t done, size_t total, void *unused) {
    (void)done, (void)total, (void)unused;
    REQUIRE_EQ(weft_sleep(-1), WEFT_EINVAL);
    REQUIRE_OK(weft_check());
}

static int expect_odd_failure(void *fanout) {
    REQUIRE_ERROR(fan_out(fanout), TASK_FAILURE, TASK_MESSAGE);
    REQUIRE_EQ(weft_failure_at(0)->index, 1);
    return 0;
}

START_TEST(progress_is_the_callers_code_and_leaves_the_error_alone) {
    weft_pool *pool = POOL(.max_workers = 1, .max_threads = 1);
    struct fanout fanout = {_i, pool, 9, fail_if_odd, .with.progress = report_with_a_failed_call};
    REQUIRE_OK(expect_odd_failure(&fanout));
    REQUIRE_OK(weft_submit(pool, expect_odd_failure, &fanout));
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

/* ---- What items inherit ---- */

static int check_inheritance(void *meeting) {
    REQUIRE(weft_context() == meeting);
    REQUIRE_EQ(fegetround(), FE_UPWARD);
    return attend(meeting);
}

static int fan_out_rounding_up(void *fanout) {
    REQUIRE_OK(fesetround(FE_UPWARD));
    int code = fan_out(fanout);
    REQUIRE_OK(fesetround(FE_TONEAREST));
    return code;
}

static int check_nothing_is_left(void *meeting) {
    REQUIRE(weft_context() == NULL);
    REQUIRE_EQ(fegetround(), FE_TONEAREST);
    return attend(meeting);
}

START_TEST(items_borrow_the_callers_context_and_rounding) {
    weft_pool *pool = POOL(.max_workers = 3);
    struct meeting during = {.size = 3};
    struct meeting after = {.size = 3};
    REQUIRE_OK(weft_submit_with(pool, fan_out_rounding_up,
                                FANOUT(_i, pool, 3, check_inheritance, &during, .max_running = 3),
                                &(weft_task_config){.context = &during}));
    REQUIRE_OK(weft_pool_wait(pool));
    for (int i = 0; i < 3; i++)
        REQUIRE_OK(weft_submit(pool, check_nothing_is_left, &after));
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int check_priority(void *meeting) {
    REQUIRE_EQ(weft_task_priority(), 3);
    return attend(meeting);
}

START_TEST(items_have_the_callers_priority) {
    weft_pool *pool = POOL(.max_workers = 3);
    struct meeting meeting = {.size = 3};
    REQUIRE_OK(weft_submit_with(pool, fan_out,
                                FANOUT(_i, pool, 3, check_priority, &meeting, .max_running = 3),
                                &(weft_task_config){.priority = 3}));
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("map", the_pool_and_the_config_are_optional);
    SUITE_ADD_LOOPS(suite, FORMS, each_item_runs_once_and_results_go_by_index,
                    no_items_is_a_success, a_task_that_calls_it_does_not_add_to_the_peak,
                    bad_arguments_are_named, each_free_place_goes_to_the_next_index,
                    a_limit_of_one_is_the_serial_loop, the_default_limit_follows_the_mode,
                    only_cpu_items_are_bounded_by_the_workers,
                    items_borrow_the_callers_context_and_rounding, items_have_the_callers_priority);
    SUITE_ADD_LOOPS(suite, 2, blocking_items_reach_their_limit_while_every_worker_is_busy,
                    two_thousand_blocking_items_wait_at_once);
    SUITE_ADD_LOOPS(suite, MODES, a_limit_far_above_the_count_costs_nothing,
                    progress_counts_up_on_the_calling_thread, a_failed_item_is_not_counted,
                    progress_is_the_callers_code_and_leaves_the_error_alone);
    /* From outside, and then from a task. */
    SUITE_ADD_LOOPS(suite, 2 * MODES, progress_comes_as_items_end, items_do_not_wait_for_progress);
    return suite;
}
