/* How a map or a stream shares its pool: threads, turns, pauses, refusals and nesting. */
#include "flow/fanouts.h"

static weft_pool *pool;
static atomic_uint runs;

static int avoid_thread(void *thread) {
    REQUIRE(!pthread_equal(pthread_self(), *(pthread_t *)thread));
    return count_run(&runs);
}

START_TEST(an_outside_caller_runs_no_item) {
    pool = POOL(.max_workers = 1);
    pthread_t caller = pthread_self();
    REQUIRE_OK(fan_out(FANOUT(_i, pool, 1, avoid_thread, &caller, 0)));
    REQUIRE_OK(fan_out(FANOUT(_i, pool, 999, avoid_thread, &caller, .max_running = 4)));
    ck_assert_uint_eq(runs, 1000);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static void never_done(void *unused, const weft_outcome *outcome) {
    (void)outcome;
    never_runs(unused);
}

START_TEST(the_pools_hook_and_its_wait_hear_nothing_of_it) {
    pool = POOL(.max_workers = 2, .done = never_done);
    REQUIRE_OK(fan_out(FANOUT(_i, pool, 99, do_nothing, NULL, 0)));
    REQUIRE_EQ(fan_out(FANOUT(_i, pool, 99, fail_plainly, NULL, 0)), TASK_FAILURE);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

START_TEST(a_resize_takes_effect_between_items) {
    pool = POOL(.max_workers = 3);
    struct gate first = {0}, second = {0};
    weft_task items[] = {{stop_at_gate, &first},  {stop_at_gate, &first},  {stop_at_gate, &first},
                         {stop_at_gate, &second}, {stop_at_gate, &second}, {stop_at_gate, &second}};
    struct call call;
    call_start(&call, fan_out, SCRIPT(_i * AS_STREAM, pool, items, 0));
    latch_wait(&first.entered, 3);
    REQUIRE_OK(weft_pool_resize(pool, 0, 1));
    linger(2); /* items that were very brief may be followed by more */
    open_gate(&first);
    latch_wait(&second.entered, 1);
    linger(10);
    ck_assert_uint_eq(latch_count(&second.entered), 1);
    REQUIRE_OK(weft_pool_resize(pool, 0, 3));
    latch_wait(&second.entered, 3);
    open_gate(&second);
    REQUIRE_OK(call_finish(&call));
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int run_until_raised(size_t index, void *latch) {
    if (index == 0)
        count_run(&runs);
    return latch_count(latch) ? TASK_FAILURE : 0;
}

START_TEST(endless_items_give_way_to_other_work) {
    pool = POOL(.max_workers = 1);
    struct latch other = {0};
    struct fanout endless = {_i % 2 * AS_STREAM, pool, SIZE_MAX, run_until_raised, .arg = &other};
    struct call call;
    call_start(&call, fan_out, &endless);
    EVENTUALLY(runs == 1);
    REQUIRE_OK(weft_submit_at(pool, _i < 2 ? 0 : 1, raise_latch, &other));
    ck_assert_int_eq(call_finish(&call), TASK_FAILURE);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int submit_urgent_mark(void *letter) {
    REQUIRE_OK(weft_submit_at(pool, 1, leave_mark, letter));
    return weft_sleep(WEFT_MS(1));
}

static int mark_slowly(void *letter) {
    leave_mark(letter);
    return weft_sleep(WEFT_MS(1));
}

/* An item with cold caches may not be quick, hence the rounds. */
START_TEST(one_quick_item_does_not_keep_the_worker_for_many_slow_ones) {
    pool = POOL(.max_workers = 1);
    weft_task items[] = {{do_nothing, NULL},
                         {submit_urgent_mark, "!"},
                         {mark_slowly, "a"},
                         {mark_slowly, "b"},
                         {mark_slowly, "c"}};
    for (size_t round = 0; round < 10; round++) {
        REQUIRE_OK(fan_out(SCRIPT(0, pool, items, 0)));
        REQUIRE_OK(weft_pool_wait(pool));
        ck_assert_str_eq(trail() + 4 * round + 2, "bc");
    }
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(two_calls_share_one_worker) {
    pool = POOL(.max_workers = 1);
    struct latch other = {0};
    struct fanout endless = {_i * AS_STREAM, pool, SIZE_MAX, run_until_raised, .arg = &other};
    struct call call;
    call_start(&call, fan_out, &endless);
    EVENTUALLY(runs == 1);
    REQUIRE_OK(fan_out(FANOUT(_i * AS_STREAM, pool, 9, count_run, &runs, 0)));
    latch_raise(&other);
    ck_assert_int_eq(call_finish(&call), TASK_FAILURE);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int fail_when_other_work_has_run(void *latch) {
    REQUIRE_OK(weft_submit_at(pool, 1, raise_latch, latch));
    REQUIRE_EQ(fan_out(&(struct fanout){0, pool, SIZE_MAX, run_until_raised, .arg = latch}),
               TASK_FAILURE);
    return 0;
}

START_TEST(a_tasks_endless_items_give_way_too) {
    pool = POOL(.max_workers = 1);
    struct latch other = {0};
    REQUIRE_OK(weft_submit(pool, fail_when_other_work_has_run, &other));
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(a_pause_holds_up_the_items_that_have_not_started) {
    pool = POOL(.max_workers = 2);
    struct gate gate = {0};
    struct call call;
    weft_pool_pause(pool);
    call_start(&call, fan_out, FANOUT(_i, pool, 600, stop_at_gate, &gate, .max_running = 2));
    call_await_blocked(&call);
    ck_assert_uint_eq(latch_count(&gate.entered), 0);
    weft_pool_resume(pool);
    latch_wait(&gate.entered, 2);

    weft_pool_pause(pool);
    open_gate(&gate);
    EVENTUALLY(stats_of(pool).running == 0);
    call_await_blocked(&call);
    ck_assert_uint_eq(latch_count(&gate.entered), 2);
    weft_pool_resume(pool);
    REQUIRE_OK(call_finish(&call));
    ck_assert_uint_eq(latch_count(&gate.entered), 600);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int pause_and_fan_out(void *fanout) {
    weft_pool_pause(pool);
    return fan_out(fanout);
}

START_TEST(a_running_task_finishes_its_call_on_a_paused_pool) {
    pool = POOL(.max_workers = 2);
    REQUIRE_OK(weft_submit(pool, pause_and_fan_out, FANOUT(_i, pool, 99, count_run, &runs, 0)));
    REQUIRE_OK(weft_pool_wait(pool));
    ck_assert_uint_eq(runs, 99);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int destroy_pool(void *unused) {
    (void)unused;
    return weft_pool_destroy(pool);
}

static int close_and_wait(void *unused) {
    (void)unused;
    weft_pool_close(pool);
    return weft_pool_wait(pool);
}

START_TEST(a_close_or_a_destroy_lets_an_accepted_call_finish) {
    pool = POOL(.max_workers = 2);
    struct gate gate = {0};
    struct call call, ending;
    call_start(&call, fan_out,
               FANOUT(_i % FORMS, pool, 600, stop_at_gate, &gate, .max_running = 2));
    latch_wait(&gate.entered, 2);
    call_start(&ending, _i < FORMS ? destroy_pool : close_and_wait, NULL);
    call_await_blocked(&ending);
    open_gate(&gate);
    REQUIRE_OK(call_finish(&ending));
    ck_assert_uint_eq(latch_count(&gate.entered), 600);
    REQUIRE_OK(call_finish(&call));
    if (_i >= FORMS)
        REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(a_call_goes_on_in_parallel_after_a_close) {
    enum { PARTY = 3 };
    pool = POOL(.max_workers = PARTY);
    struct gate gate = {0};
    struct call call;
    weft_pool_pause(pool); /* so that every runner but the first is submitted after the close */
    call_start(&call, fan_out, FANOUT(_i, pool, PARTY, stop_at_gate, &gate, .max_running = PARTY));
    EVENTUALLY(stats_of(pool).queued > 0);
    call_await_blocked(&call);
    weft_pool_close(pool);
    weft_pool_resume(pool);
    latch_wait(&gate.entered, PARTY);
    open_gate(&gate);
    REQUIRE_OK(call_finish(&call));
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

/* ---- Refusals ---- */

START_TEST(a_closed_or_full_pool_refuses_it_whole) {
    pool = POOL(.max_workers = 1, .max_queued = 1);
    struct gate busy = {0};
    occupy_workers(pool, &busy, 1);
    REQUIRE_OK(weft_submit(pool, do_nothing, NULL));
    ck_assert_int_eq(fan_out(FANOUT(_i, pool, 9, never_runs, NULL, 0)), WEFT_EFULL);
    open_gate(&busy);
    REQUIRE_OK(weft_pool_wait(pool));
    weft_pool_close(pool);
    REQUIRE_ERROR(fan_out(FANOUT(_i, pool, 9, never_runs, NULL, 0)), WEFT_ECLOSED, "");
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(room_for_one_submit_is_enough) {
    pool = POOL(.max_workers = 3, .max_queued = WEFT_NO_QUEUE);
    struct gate busy = {0};
    occupy_workers(pool, &busy, 2);
    REQUIRE_OK(fan_out(FANOUT(_i, pool, 600, count_run, &runs, .max_running = 8)));
    ck_assert_uint_eq(runs, 600);
    open_gate(&busy);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(a_full_pool_never_runs_items_on_an_outside_caller) {
    pool = POOL(.max_workers = 1, .max_queued = WEFT_NO_QUEUE,
                .backpressure.when_full = _i < FORMS ? WEFT_FULL_RUN_ON_CALLER : WEFT_FULL_BLOCK);
    struct gate busy = {0};
    struct latch known = {0};
    struct call call;
    occupy_workers(pool, &busy, 1);
    struct cue item = {&known, 1, {avoid_thread, &call.thread}};
    call_start(&call, fan_out, FANOUT(_i % FORMS, pool, 9, on_cue, &item, 0));
    call_await_blocked(&call);
    latch_raise(&known);
    open_gate(&busy);
    REQUIRE_OK(call_finish(&call));
    ck_assert_uint_eq(runs, 9);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(a_timeout_ends_the_wait_for_room) {
    pool = POOL(.max_workers = 1, .max_queued = WEFT_NO_QUEUE,
                .backpressure.when_full = WEFT_FULL_BLOCK);
    weft_pool_pause(pool);
    REQUIRE_ERROR(fan_out(FANOUT(_i, pool, 9, never_runs, NULL, .timeout = WEFT_MS(2))),
                  WEFT_ETIMEDOUT, "");
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int close_and_submit(void *unused) {
    weft_pool_close(pool);
    return weft_submit(pool, never_runs, unused);
}

START_TEST(siblings_end_before_a_refusal_in_the_middle_is_returned) {
    pool = POOL(.max_workers = 3);
    struct stragglers siblings = {0};
    struct cue refusal = {&siblings.started, 2, {close_and_submit, NULL}};
    weft_task items[] = {
        {straggle, &siblings}, {straggle, &siblings}, {on_cue, &refusal}, {never_runs, NULL}};
    REQUIRE_ERROR(fan_out(SCRIPT(_i, pool, items, .max_running = 3)), WEFT_ECLOSED, "");
    ck_assert_uint_eq(siblings.ended, 2);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(a_call_whose_task_is_discarded_for_a_newer_one_does_not_succeed) {
    pool =
        POOL(.max_workers = 1, .max_queued = 1, .backpressure.when_full = WEFT_FULL_DISCARD_OLDEST);
    weft_pool_pause(pool);
    struct call call;
    call_start(&call, fan_out, FANOUT(_i, pool, 9, never_runs, NULL, .max_running = 1));
    EVENTUALLY(stats_of(pool).queued == 1);
    REQUIRE_OK(weft_submit(pool, count_run, &runs));
    ck_assert_int_eq(call_finish(&call), WEFT_ECANCELED);
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_eq(runs, 1);
}
END_TEST

/* ---- Nesting ---- */

enum { BRANCHES = 3 };

/* `path` has a digit in base FORMS for each level that is left, under a leading 1. */
static int branch(void *path) {
    uintptr_t forms = (uintptr_t)path;
    if (forms == 1)
        return count_run(&runs);
    return fan_out(
        FANOUT((int)(forms % FORMS), pool, BRANCHES, branch, (void *)(forms / FORMS), 0));
}

START_TEST(every_form_nests_in_every_other_on_the_smallest_pools) {
    static const unsigned max_threads[] = {0, 1, 2};
    enum { PATHS = FORMS * FORMS * FORMS };
    pool = POOL(.max_workers = 1, .max_threads = max_threads[_i]);
    for (uintptr_t path = PATHS; path < 2 * (uintptr_t)PATHS; path++)
        REQUIRE_OK(branch((void *)path));
    ck_assert_uint_eq(runs, (uintmax_t)PATHS * BRANCHES * BRANCHES * BRANCHES);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int fan_out_under_lock(void *form) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    REQUIRE_OK(pthread_mutex_lock(&lock));
    int code = fan_out(FANOUT(*(int *)form, pool, 20, count_run, &runs, .max_running = 3));
    REQUIRE_OK(pthread_mutex_unlock(&lock));
    return code;
}

START_TEST(each_item_may_hold_one_lock_around_an_inner_call) {
    pool = POOL(.max_workers = 2);
    int inner = _i / FORMS;
    REQUIRE_OK(fan_out(FANOUT(_i % FORMS, pool, 20, fan_out_under_lock, &inner, .max_running = 4)));
    ck_assert_uint_eq(runs, 400);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(an_item_cannot_wait_for_its_pool) {
    pool = POOL(.max_workers = 2);
    struct target whole = {pool, NULL};
    REQUIRE_ERROR(fan_out(FANOUT(_i, pool, 3, wait_for_target, &whole, 0)), WEFT_EDEADLOCK, "");
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("map and pool", a_tasks_endless_items_give_way_too,
                         one_quick_item_does_not_keep_the_worker_for_many_slow_ones);
    SUITE_ADD_LOOPS(
        suite, FORMS, an_outside_caller_runs_no_item,
        a_pause_holds_up_the_items_that_have_not_started,
        a_running_task_finishes_its_call_on_a_paused_pool, a_closed_or_full_pool_refuses_it_whole,
        a_call_goes_on_in_parallel_after_a_close, room_for_one_submit_is_enough,
        a_timeout_ends_the_wait_for_room, siblings_end_before_a_refusal_in_the_middle_is_returned,
        a_call_whose_task_is_discarded_for_a_newer_one_does_not_succeed,
        an_item_cannot_wait_for_its_pool, the_pools_hook_and_its_wait_hear_nothing_of_it);
    SUITE_ADD_LOOPS(suite, 2, a_resize_takes_effect_between_items, two_calls_share_one_worker);
    SUITE_ADD_LOOPS(suite, 2 * FORMS, a_close_or_a_destroy_lets_an_accepted_call_finish,
                    a_full_pool_never_runs_items_on_an_outside_caller);
    /* A map and a stream, to work of their own level and then of a higher one. */
    suite_add_loop(suite, endless_items_give_way_to_other_work, 4);
    suite_add_loop(suite, every_form_nests_in_every_other_on_the_smallest_pools, 3);
    suite_add_loop(suite, each_item_may_hold_one_lock_around_an_inner_call, FORMS * FORMS);
    return suite;
}
