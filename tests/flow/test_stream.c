/* What is a stream's own: its stages, their order and its window. The rules that it shares with
 * maps are in test_map*.c. Each test runs in CPU mode, and then in blocking mode. */
#include "support/fixtures.h"

#include <stdlib.h>

enum stage { SOURCE, WORK, SINK, STAGES };
enum { SCRIPTED = 16 };

/* A stream of numbered blocks, which checks the order of every call. Its fields are plain, so
 * ThreadSanitizer checks that each stage sees the writes that it should. */
static struct {
    size_t count;
    weft_task steps[STAGES][SCRIPTED]; /* what else a stage does for an item */
    weft_task every_step;
    bool source_ended;
    size_t given, sunk, released;
    pthread_t last_releaser;
    struct latch reached[STAGES];
} line;

struct block {
    size_t index;
    bool worked, sunk;
};

static int step(enum stage stage, size_t index) {
    weft_task task = line.every_step;
    if (index < SCRIPTED) {
        latch_raise(&line.reached[stage]);
        if (line.steps[stage][index].fn != NULL)
            task = line.steps[stage][index];
    }
    return task.fn ? task.fn(task.arg) : 0;
}

static int source(void **item, void *arg) {
    REQUIRE(arg == &line && !line.source_ended);
    int code = step(SOURCE, line.given);
    if (code != 0 || line.given == line.count) {
        line.source_ended = true;
        return code ? code : WEFT_EEMPTY;
    }
    struct block *block = malloc(sizeof *block);
    REQUIRE(block != NULL);
    *block = (struct block){.index = line.given++};
    *item = block;
    return 0;
}

static int work(void *item, void *arg) {
    struct block *block = item;
    REQUIRE(arg == &line && !block->worked);
    int code = step(WORK, block->index);
    block->worked = code == 0;
    return code;
}

static int sink(void *item, void *arg) {
    struct block *block = item;
    REQUIRE(arg == &line && block->worked && !block->sunk);
    REQUIRE_EQ(block->index, line.released);
    block->sunk = true;
    line.sunk++;
    return step(SINK, block->index);
}

static void release(void *item, void *arg) {
    struct block *block = item;
    REQUIRE(arg == &line);
    REQUIRE_EQ(block->index, line.released++);
    line.last_releaser = pthread_self();
    free(block);
}

static weft_stream_config config;

static void set_up(bool blocking, size_t count) {
    line.count = count;
    config = (weft_stream_config){.max_running = 4, .blocking = blocking, .release = release};
}

static int run_line(void *unused) {
    (void)unused;
    weft_pool *pool = POOL(.max_workers = 4);
    int code = weft_stream(pool, source, work, sink, &line, &config);
    REQUIRE_EQ(line.released, line.given);
    REQUIRE_OK(weft_pool_destroy(pool));
    return code;
}

START_TEST(the_sink_gets_every_item_in_input_order) {
    static const size_t windows[] = {0, 1, 2, 3, 100};
    set_up(_i % 2, SCALED(20000));
    config.window = windows[_i / 2];
    REQUIRE_OK(run_line(NULL));
    ck_assert_uint_eq(line.sunk, line.count);
}
END_TEST

static int give_nulls(void **item, void *left) {
    *item = NULL;
    return (*(int *)left)-- > 0 ? 0 : WEFT_EEMPTY;
}

static atomic_uint nulls;

static int count_null(void *item, void *unused) {
    (void)unused;
    REQUIRE(item == NULL);
    return count_run(&nulls);
}

START_TEST(an_item_may_be_null_and_so_may_the_pool_and_the_config) {
    REQUIRE_OK(weft_stream(NULL, give_nulls, count_null, count_null, &(int){50}, NULL));
    ck_assert_uint_eq(nulls, 100);
}
END_TEST

START_TEST(bad_arguments_are_named) {
    REQUIRE_INVALID(weft_stream(NULL, NULL, work, sink, &line, NULL), "source");
    REQUIRE_INVALID(weft_stream(NULL, source, NULL, sink, &line, NULL), "work");
    REQUIRE_INVALID(weft_stream(NULL, source, work, NULL, &line, NULL), "sink");
    config.window = WEFT_MAX_WINDOW + 1;
    REQUIRE_INVALID(weft_stream(NULL, source, work, sink, &line, &config), "window");
    ck_assert(!line.source_ended);
}
END_TEST

START_TEST(a_huge_limit_still_gets_a_default_window) {
    set_up(_i, 3);
    config.max_running = (unsigned)-1;
    REQUIRE_OK(run_line(NULL));
    ck_assert_uint_eq(line.sunk, 3);
}
END_TEST

/* ---- The window, and stages that wait ---- */

static void require_reads_while_held(struct gate *gate, unsigned reads) {
    struct call call;
    call_start(&call, run_line, NULL);
    latch_wait(&gate->entered, 1);
    latch_wait(&line.reached[WORK], reads);
    linger(10);
    REQUIRE_EQ(latch_count(&line.reached[SOURCE]), reads);
    open_gate(gate);
    REQUIRE_OK(call_finish(&call));
    REQUIRE_EQ(line.sunk, line.count);
}

static struct gate held;

START_TEST(a_slow_item_lets_a_window_of_others_be_read) {
    set_up(_i, 40);
    config.window = 7;
    line.steps[WORK][2] = (weft_task){stop_at_gate, &held};
    require_reads_while_held(&held, 2 + 7);
}
END_TEST

START_TEST(a_slow_sink_lets_four_items_be_read_for_each_thread) {
    set_up(_i, 40);
    config.max_running = 3;
    line.steps[SINK][0] = (weft_task){stop_at_gate, &held};
    require_reads_while_held(&held, 12);
}
END_TEST

static void release_at_gate(void *item, void *arg) {
    stop_at_gate(&held);
    release(item, arg);
}

START_TEST(an_item_is_in_the_window_until_its_release_has_returned) {
    set_up(_i, 40);
    config.window = 5;
    config.release = release_at_gate;
    require_reads_while_held(&held, 5);
}
END_TEST

static int await_answers(void *unused) {
    (void)unused;
    latch_wait(&line.reached[SINK], (unsigned)line.given);
    return 0;
}

/* As a peer does that sends a request only when it has the answer to the last. */
START_TEST(a_source_that_waits_holds_back_no_result) {
    set_up(_i % 2, SCRIPTED - 1);
    config.max_running = 1 + (unsigned)_i / 2;
    for (unsigned i = 0; i < SCRIPTED; i++)
        line.steps[SOURCE][i] = (weft_task){await_answers, NULL};
    REQUIRE_OK(run_line(NULL));
    ck_assert_uint_eq(line.sunk, line.count);
}
END_TEST

START_TEST(the_three_stages_overlap) {
    struct meeting meeting = {.size = 3};
    set_up(_i, 5);
    line.steps[SINK][0] = line.steps[WORK][1] = (weft_task){attend, &meeting};
    line.steps[SOURCE][2] = (weft_task){attend, &meeting};
    REQUIRE_OK(run_line(NULL));
    ck_assert_uint_eq(latch_count(&meeting.arrived), 3);
}
END_TEST

START_TEST(the_limit_covers_all_stages_together) {
    struct gauge gauge = {0};
    set_up(_i, 30);
    config.max_running = 2;
    line.every_step = (weft_task){dwell, &gauge};
    REQUIRE_OK(run_line(NULL));
    ck_assert_uint_le(gauge.peak, 2);
}
END_TEST

static int avoid_thread(void *thread) {
    REQUIRE(!pthread_equal(pthread_self(), *(pthread_t *)thread));
    return 0;
}

START_TEST(no_stage_runs_on_an_outside_caller) {
    pthread_t caller = pthread_self();
    set_up(_i, 200);
    line.every_step = (weft_task){avoid_thread, &caller};
    REQUIRE_OK(run_line(NULL));
}
END_TEST

static int block_at_gate(void *gate) {
    return weft_blocking(stop_at_gate, gate);
}

static int stream_on(void *pool) {
    return weft_stream(pool, source, work, sink, &line, &config);
}

START_TEST(a_source_that_declares_its_wait_keeps_no_worker) {
    weft_pool *pool = POOL(.max_workers = 1);
    set_up(_i, 5);
    line.steps[SOURCE][2] = (weft_task){_i ? stop_at_gate : block_at_gate, &held};
    struct call call;
    call_start(&call, stream_on, pool);
    latch_wait(&held.entered, 1);
    latch_wait(&line.reached[SINK], 2);
    REQUIRE_OK(weft_submit(pool, raise_latch, &held.open));
    REQUIRE_OK(call_finish(&call));
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

/* ---- Failures and stops ---- */

static int fail_barely(void *unused) {
    (void)unused;
    return TASK_FAILURE;
}

START_TEST(a_failure_in_any_stage_is_returned_with_its_index) {
    const weft_error *error = NULL;
    enum stage stage = _i / 2 % STAGES;
    bool bare = _i >= 2 * STAGES;
    set_up(_i % 2, SIZE_MAX);
    config.label = "blocks";
    config.keep_going = stage != WORK;
    line.steps[stage][13] = (weft_task){bare ? fail_barely : fail_and_keep, (void *)&error};
    REQUIRE_ERROR(run_line(NULL), TASK_FAILURE, bare ? "13" : TASK_MESSAGE);
    ck_assert(bare || weft_last_error() == error);
    ck_assert_uint_eq(weft_failure_count(), 1);
    ck_assert_uint_eq(weft_failure_at(0)->index, 13);
    ck_assert_str_eq(weft_failure_at(0)->label, "blocks");
    ck_assert_uint_le(line.sunk, 13 + (stage == SINK));
    weft_error_release(error);
}
END_TEST

START_TEST(keep_going_skips_the_sink_for_failed_work) {
    set_up(_i, 100);
    config.keep_going = true;
    config.window = 2;
    line.steps[WORK][0] = line.steps[WORK][5] = (weft_task){fail_plainly, NULL};
    line.steps[WORK][9] = (weft_task){fail_barely, NULL};
    REQUIRE_ERROR(run_line(NULL), TASK_FAILURE, TASK_MESSAGE);
    ck_assert_uint_eq(line.sunk, 97);
    ck_assert_uint_eq(weft_failure_count(), 3);
    ck_assert_uint_eq(weft_failure_at(0)->index, 0);
    ck_assert_uint_eq(weft_failure_at(1)->index, 5);
    ck_assert_uint_eq(weft_failure_at(2)->index, 9);
}
END_TEST

static int fail_with_window_full(void *unused) {
    latch_wait(&line.reached[SINK], 2);
    latch_wait(&line.reached[WORK], 2 + (unsigned)config.window);
    return fail_plainly(unused);
}

START_TEST(after_a_stop_the_caller_releases_what_is_left) {
    set_up(_i, SIZE_MAX);
    config.window = 6;
    line.steps[WORK][2] = (weft_task){fail_with_window_full, NULL};
    REQUIRE_ERROR(run_line(NULL), TASK_FAILURE, TASK_MESSAGE);
    ck_assert_uint_eq(line.sunk, 2);
    ck_assert_uint_eq(line.released, 8);
    ck_assert(pthread_equal(line.last_releaser, pthread_self()));
}
END_TEST

static void release_with_a_failed_call(void *item, void *arg) {
    REQUIRE_EQ(weft_sleep(-1), WEFT_EINVAL);
    release(item, arg);
}

START_TEST(what_release_does_leaves_the_error_alone) {
    set_up(_i, SIZE_MAX);
    config.window = 6;
    config.release = release_with_a_failed_call;
    line.steps[WORK][2] = (weft_task){fail_with_window_full, NULL};
    REQUIRE_ERROR(run_line(NULL), TASK_FAILURE, TASK_MESSAGE);
    ck_assert_uint_eq(weft_failure_at(0)->index, 2);
}
END_TEST

START_TEST(a_stop_awaits_the_source_and_releases_its_late_item) {
    set_up(_i, SIZE_MAX);
    REQUIRE_OK(weft_token_create(&config.token, NULL));
    line.steps[SOURCE][3] = (weft_task){stop_at_gate, &held};
    line.steps[WORK][3] = line.steps[SOURCE][4] = (weft_task){never_runs, NULL};
    struct call call;
    call_start(&call, run_line, NULL);
    latch_wait(&held.entered, 1);
    weft_token_cancel(config.token);
    call_await_blocked(&call);
    open_gate(&held);
    ck_assert_int_eq(call_finish(&call), WEFT_ECANCELED);
    ck_assert_uint_eq(line.released, 4);
    weft_token_destroy(config.token);
}
END_TEST

static int watch_token(void *started) {
    latch_raise(started);
    EVENTUALLY(weft_token_reason(weft_current_token()) != NULL);
    return weft_token_check(weft_current_token());
}

static int fail_when_raised(void *latch) {
    await_latch(latch);
    return fail_plainly(NULL);
}

START_TEST(a_source_or_a_sink_that_watches_the_token_sees_a_failure) {
    struct latch started = {0};
    set_up(_i % 2, SIZE_MAX);
    line.steps[WORK][1] = (weft_task){fail_when_raised, &started};
    *(_i < 2 ? &line.steps[SOURCE][2] : &line.steps[SINK][0]) = (weft_task){watch_token, &started};
    REQUIRE_ERROR(run_line(NULL), TASK_FAILURE, TASK_MESSAGE);
    ck_assert_uint_eq(weft_failure_count(), 1);
}
END_TEST

static int cancel_token(void *unused) {
    (void)unused;
    weft_token_cancel(config.token);
    return 0;
}

static int cancel_at_end_of_input(void *unused) {
    EVENTUALLY(latch_count(&line.reached[SOURCE]) > line.count);
    return cancel_token(unused);
}

START_TEST(a_late_stop_fails_the_stream_only_if_it_cost_an_item) {
    bool in_last_sink = _i >= 2;
    set_up(_i % 2, 3);
    REQUIRE_OK(weft_token_create(&config.token, NULL));
    line.steps[SINK][in_last_sink ? 2 : 1] = (weft_task){cancel_at_end_of_input, NULL};
    ck_assert_int_eq(run_line(NULL), in_last_sink ? 0 : WEFT_ECANCELED);
    ck_assert_uint_eq(line.sunk, in_last_sink ? 3 : 2);
    weft_token_destroy(config.token);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("stream", an_item_may_be_null_and_so_may_the_pool_and_the_config,
                         bad_arguments_are_named);
    SUITE_ADD_LOOPS(
        suite, 2, a_huge_limit_still_gets_a_default_window,
        a_slow_item_lets_a_window_of_others_be_read,
        a_slow_sink_lets_four_items_be_read_for_each_thread,
        an_item_is_in_the_window_until_its_release_has_returned, the_three_stages_overlap,
        the_limit_covers_all_stages_together, no_stage_runs_on_an_outside_caller,
        a_source_that_declares_its_wait_keeps_no_worker, keep_going_skips_the_sink_for_failed_work,
        after_a_stop_the_caller_releases_what_is_left, what_release_does_leaves_the_error_alone,
        a_stop_awaits_the_source_and_releases_its_late_item);
    SUITE_ADD_LOOPS(suite, 2 * 2, a_source_or_a_sink_that_watches_the_token_sees_a_failure,
                    a_late_stop_fails_the_stream_only_if_it_cost_an_item);
    suite_add_loop(suite, a_source_that_waits_holds_back_no_result, 2 * 3);
    suite_add_loop(suite, the_sink_gets_every_item_in_input_order, 2 * 5);
    suite_add_loop(suite, a_failure_in_any_stage_is_returned_with_its_index, 2 * STAGES * 2);
    return suite;
}
