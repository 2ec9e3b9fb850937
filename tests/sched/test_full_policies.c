/* What each policy does with a submit that finds no room, or is above the rate. */
#include "sched/pressure.h"

static struct gate gate;
static struct target target;
static atomic_uint runs;
static struct record records[4];

/* One worker, which is held, and so many tasks from `records` in a queue of that size. */
static void make_full(int kind, size_t queued, weft_backpressure policy) {
    target = bounded(kind, 1, queued ? queued : WEFT_NO_QUEUE, policy);
    hold_tasks(target, &gate, 1);
    for (size_t i = 0; i < queued; i++)
        REQUIRE_OK(submit_record(target, &records[i]));
}

static int finish(void) {
    open_gate(&gate);
    return target_destroy(target);
}

static int submit_counted(void *count) {
    return submit_many(target, count ? *(size_t *)count : 1, count_run, &runs);
}

/* ---- Blocking ---- */

static struct call submitter;

static void block_submitter(size_t *count) {
    call_start(&submitter, submit_counted, count);
    call_await_blocked(&submitter);
}

START_TEST(a_blocked_submit_waits_for_room) {
    make_full(_i, 1, WHEN_FULL(WEFT_FULL_BLOCK));
    block_submitter(&(size_t){2});
    open_gate(&gate);
    REQUIRE_OK(call_finish(&submitter));
    ck_assert_uint_eq(metrics_in(target).rejected, 0);
    REQUIRE_OK(finish());
    ck_assert_uint_eq(runs, 2);
}
END_TEST

START_TEST(a_blocked_submit_times_out) {
    make_full(_i, 1, WHEN_FULL(WEFT_FULL_BLOCK, .timeout = WEFT_MS(5)));
    int64_t began = monotonic_now();
    REQUIRE_ERROR(submit_many(target, 2, never_runs, NULL), WEFT_ETIMEDOUT,
                  "had no room for 5000000 ns");
    ck_assert_int_ge(monotonic_now() - began, WEFT_MS(5));
    weft_metrics metrics = metrics_in(target);
    ck_assert_uint_eq(metrics.rejected, 2);
    ck_assert_uint_eq(metrics.blocked_too_long, 2);
    ck_assert_uint_eq(metrics.timed_out, 0);
    REQUIRE_OK(finish());
}
END_TEST

START_TEST(a_submit_blocked_by_the_rate_times_out) {
    target = bounded(_i, 1, 0, WHEN_FULL(WEFT_FULL_BLOCK, .timeout = WEFT_MS(1), .rate = TRICKLE));
    REQUIRE_OK(submit_counted(NULL));
    REQUIRE_ERROR(submit_counted(NULL), WEFT_ETIMEDOUT, "was over its rate");
    REQUIRE_OK(finish());
    ck_assert_uint_eq(runs, 1);
}
END_TEST

static int destroy_target(void *unused) {
    (void)unused;
    return target_destroy(target);
}

START_TEST(a_blocked_submit_is_refused_by_any_stop) {
    const weft_fn waiting_stops[] = {shut_down_target, destroy_target};
    int kind = _i % TARGET_KINDS;
    int stop = _i / TARGET_KINDS;
    struct call stopper;
    make_full(kind, 0, WHEN_FULL(WEFT_FULL_BLOCK));
    block_submitter(NULL);
    if (stop < 2)
        call_start(&stopper, waiting_stops[stop], &target);
    else if (stop == 2)
        target_close(target);
    else if (stop == 3)
        target_cancel(target);
    else
        weft_pool_close(target.pool);
    ck_assert_int_eq(call_finish(&submitter), WEFT_ECLOSED);
    open_gate(&gate);
    if (stop < 2)
        REQUIRE_OK(call_finish(&stopper));
    if (stop != 1)
        REQUIRE_OK(target_destroy(target));
    ck_assert_uint_eq(runs, 0);
}
END_TEST

static int submit_until_canceled(void *unused) {
    (void)unused;
    REQUIRE_ERROR(submit_counted(NULL), WEFT_ECANCELED, "enough");
    return 0;
}

START_TEST(a_blocked_submit_ends_with_its_tasks_cancellation) {
    make_full(_i, 0, WHEN_FULL(WEFT_FULL_BLOCK));
    weft_pool *other = POOL(.max_workers = 1);
    weft_token *token = child_of(NULL);
    REQUIRE_OK(
        weft_submit_with(other, submit_until_canceled, NULL, &(weft_task_config){.token = token}));
    EVENTUALLY(stats_of(other).blocked_workers == 1);
    weft_token_cancel_with(token, "enough");
    REQUIRE_OK(weft_pool_destroy(other));
    weft_token_destroy(token);
    REQUIRE_OK(finish());
    ck_assert_uint_eq(runs, 0);
}
END_TEST

START_TEST(a_resume_makes_room) {
    target = bounded(_i, 1, WEFT_NO_QUEUE, WHEN_FULL(WEFT_FULL_BLOCK));
    weft_pool_pause(target.pool);
    block_submitter(NULL);
    weft_pool_resume(target.pool);
    REQUIRE_OK(call_finish(&submitter));
    REQUIRE_OK(finish());
    ck_assert_uint_eq(runs, 1);
}
END_TEST

START_TEST(a_new_worker_makes_room) {
    make_full(_i, 0, WHEN_FULL(WEFT_FULL_BLOCK));
    block_submitter(NULL);
    REQUIRE_OK(weft_pool_add_workers(target.pool, 1));
    REQUIRE_OK(call_finish(&submitter));
    EVENTUALLY(runs == 1);
    REQUIRE_OK(finish());
}
END_TEST

START_TEST(a_blocked_batch_is_refused_once_it_can_never_fit) {
    target = bounded(_i, 2, 1, WHEN_FULL(WEFT_FULL_BLOCK));
    hold_tasks(target, &gate, 1);
    block_submitter(&(size_t){3});
    REQUIRE_OK(weft_pool_remove_workers(target.pool, 1));
    ck_assert_int_eq(call_finish(&submitter), WEFT_EFULL);
    ck_assert_uint_eq(metrics_in(target).rejected, 3);
    REQUIRE_OK(finish());
}
END_TEST

START_TEST(an_oversized_batch_neither_blocks_nor_discards) {
    weft_full_policy policy = _i / TARGET_KINDS ? WEFT_FULL_BLOCK : WEFT_FULL_DISCARD_OLDEST;
    make_full(_i % TARGET_KINDS, 2, WHEN_FULL(policy));
    ck_assert_int_eq(submit_many(target, 4, never_runs, NULL), WEFT_EFULL);
    REQUIRE_OK(finish());
    target = bounded(_i % TARGET_KINDS, 1, 0, WHEN_FULL(policy, .rate = 1000, .burst = 3));
    ck_assert_int_eq(submit_many(target, 4, never_runs, NULL), WEFT_EFULL);
    REQUIRE_OK(finish());
}
END_TEST

enum { WORKERS = 3, EACH = 20 };

static int submit_to_own_full_pool(void *meeting) {
    attend(meeting);
    for (int i = 0; i < EACH; i++)
        REQUIRE_OK(submit_counted(NULL));
    return submit_counted(&(size_t){16});
}

START_TEST(every_worker_submits_to_its_own_full_pool) {
    target = bounded(_i, WORKERS, 1, WHEN_FULL(WEFT_FULL_BLOCK));
    struct meeting meeting = {.size = WORKERS};
    REQUIRE_OK(submit_many(target, WORKERS, submit_to_own_full_pool, &meeting));
    REQUIRE_OK(target_wait(target));
    ck_assert_uint_eq(runs, (uintmax_t)WORKERS * (EACH + 16));
    ck_assert_uint_ge(metrics_in(target).peak_queued, EACH + 16);
    REQUIRE_OK(finish());
}
END_TEST

static struct latch submitted;

static void submit_on_timer_thread(const weft_error *reason, void *thread) {
    (void)reason;
    if (pthread_equal(pthread_self(), *(pthread_t *)thread))
        return; /* the deadline came before the subscription */
    REQUIRE_OK(submit_counted(NULL));
    latch_raise(&submitted);
}

START_TEST(the_timer_thread_neither_blocks_nor_runs_tasks) {
    weft_full_policy policy = _i / TARGET_KINDS ? WEFT_FULL_BLOCK : WEFT_FULL_RUN_ON_CALLER;
    make_full(_i % TARGET_KINDS, 0, WHEN_FULL(policy));
    pthread_t self = pthread_self();
    while (latch_count(&submitted) == 0) {
        weft_token *token = TOKEN(.timeout = WEFT_MS(2));
        weft_subscription *subscription = subscribe(token, submit_on_timer_thread, &self);
        await_token(token);
        weft_subscription_destroy(subscription);
        weft_token_destroy(token);
    }
    ck_assert_uint_eq(runs, 0);
    REQUIRE_OK(finish());
    ck_assert_uint_eq(runs, 1);
}
END_TEST

static void *submit_stream(void *unused) {
    for (int i = 0; i < SCALED(3000); i++)
        REQUIRE_OK(submit_counted(NULL));
    return unused;
}

START_TEST(blocked_submitters_never_overfill_it) {
    target = bounded(_i, 2, 2, WHEN_FULL(WEFT_FULL_BLOCK));
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = start_thread(submit_stream, NULL);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        join_thread(threads[i]);
    ck_assert_uint_le(metrics_in(target).peak_queued, 4);
    REQUIRE_OK(finish());
    ck_assert_uint_eq(runs, COUNT_OF(threads) * SCALED(3000));
}
END_TEST

/* ---- Discarding the oldest ---- */

START_TEST(the_oldest_is_discarded_and_the_next_wait_says_so) {
    make_full(_i, 2, WHEN_FULL(WEFT_FULL_DISCARD_OLDEST));
    REQUIRE_OK(submit_record(target, &records[2]));
    ck_assert(was_discarded(&records[0]));
    weft_metrics metrics = metrics_in(target);
    ck_assert_uint_eq(metrics.queued, 2);
    ck_assert_uint_eq(metrics.peak_queued, 2);
    ck_assert_uint_eq(metrics.discarded, 1);
    ck_assert_uint_eq(metrics.rejected, 0);
    open_gate(&gate);
    REQUIRE_ERROR(target_wait(target), WEFT_ECANCELED, "to make room");
    ck_assert(ran_once(&records[1]) && ran_once(&records[2]));
    REQUIRE_OK(finish());
}
END_TEST

START_TEST(a_batch_discards_as_many_as_it_needs) {
    make_full(_i, 3, WHEN_FULL(WEFT_FULL_DISCARD_OLDEST));
    REQUIRE_OK(submit_counted(&(size_t){2}));
    ck_assert(was_discarded(&records[0]) && was_discarded(&records[1]));
    REQUIRE_OK(submit_many(target, 2, do_nothing, NULL)); /* takes half of the first batch */
    ck_assert_int_eq(finish(), WEFT_ECANCELED);
    ck_assert(was_discarded(&records[2]));
    ck_assert_uint_eq(runs, 1);
}
END_TEST

START_TEST(a_batch_that_is_refused_discards_nothing) {
    make_full(_i, 2, WHEN_FULL(WEFT_FULL_DISCARD_OLDEST));
    ck_assert_int_eq(submit_many(target, 3, never_runs, NULL), WEFT_EFULL);
    REQUIRE_OK(finish());
    ck_assert(ran_once(&records[0]) && ran_once(&records[1]));
}
END_TEST

START_TEST(with_none_to_discard_it_refuses) {
    make_full(_i, 0, WHEN_FULL(WEFT_FULL_DISCARD_OLDEST));
    ck_assert_uint_eq(fill(target), 0);
    ck_assert_uint_eq(metrics_in(target).rejected, 1);
    REQUIRE_OK(finish());
}
END_TEST

START_TEST(over_the_rate_it_discards_nothing) {
    make_full(_i, 2, WHEN_FULL(WEFT_FULL_DISCARD_OLDEST, .rate = TRICKLE, .burst = 3));
    ck_assert_uint_eq(fill(target), 0);
    REQUIRE_OK(finish());
}
END_TEST

static int submit_at(weft_priority priority, struct record *record) {
    return weft_submit_with(target.pool, record_run, record,
                            &(weft_task_config){.done = record_done, .priority = priority});
}

START_TEST(the_lowest_level_goes_first_and_never_a_higher_one) {
    target = bounded(TARGET_POOL, 1, 2, WHEN_FULL(WEFT_FULL_DISCARD_OLDEST));
    hold_tasks(target, &gate, 1);
    REQUIRE_OK(submit_at(WEFT_REALTIME, &records[0]));
    REQUIRE_OK(submit_at(WEFT_BACKGROUND, &records[1]));
    ck_assert_int_eq(submit_many(target, 2, never_runs, NULL), WEFT_EFULL);
    ck_assert_uint_eq(records[1].dones, 0);
    REQUIRE_OK(submit_at(WEFT_REALTIME, &records[2]));
    ck_assert(was_discarded(&records[1]));
    ck_assert_int_eq(submit_at(WEFT_BATCH, &records[3]), WEFT_EFULL);
    ck_assert_int_eq(finish(), WEFT_ECANCELED);
    ck_assert(ran_once(&records[0]) && ran_once(&records[2]));
}
END_TEST

START_TEST(a_pool_discards_a_groups_task_and_the_group_reports_it) {
    target = bounded(TARGET_POOL, 1, 2, WHEN_FULL(WEFT_FULL_DISCARD_OLDEST));
    hold_tasks(target, &gate, 1);
    weft_group_config config = {.max_running = (unsigned)_i};
    struct target part = {target.pool, group_with(target.pool, &config)};
    REQUIRE_OK(submit_record(part, &records[0]));
    REQUIRE_OK(submit_record(part, &records[1]));
    REQUIRE_OK(submit_record(target, &records[2]));
    ck_assert(was_discarded(&records[0]));
    open_gate(&gate);
    ck_assert_int_eq(weft_group_destroy(part.group), WEFT_ECANCELED);
    REQUIRE_OK(finish());
    ck_assert(ran_once(&records[1]) && ran_once(&records[2]));
}
END_TEST

START_TEST(a_pool_does_not_look_behind_a_limit_that_is_reached) {
    struct target whole = bounded(TARGET_POOL, 1, 1, WHEN_FULL(WEFT_FULL_DISCARD_OLDEST));
    target = (struct target){whole.pool, GROUP(whole.pool, .max_running = 1)};
    hold_tasks(target, &gate, 1);
    REQUIRE_OK(submit_record(target, &records[0]));
    ck_assert_uint_eq(fill(whole), 0);
    REQUIRE_OK(finish());
    ck_assert(ran_once(&records[0]));
}
END_TEST

static void check_turn(void *record, const weft_outcome *outcome) {
    static struct record *next = records;
    REQUIRE(record == next++ && latch_count(&gate.open) > 0);
    record_done(record, outcome);
}

START_TEST(a_serial_groups_hooks_keep_their_order) {
    target.pool = POOL(.max_workers = 2);
    target.group = GROUP(target.pool, .max_running = 1, .measure = true, .max_queued = 2,
                         .backpressure.when_full = WEFT_FULL_DISCARD_OLDEST);
    hold_tasks(target, &gate, 1);
    for (size_t i = 0; i < 4; i++)
        REQUIRE_OK(target_submit_with(target, record_run, &records[i],
                                      &(weft_task_config){.done = check_turn}));
    ck_assert_uint_eq(metrics_in(target).queued, 2);
    ck_assert_int_eq(finish(), WEFT_ECANCELED);
    ck_assert(was_discarded(&records[0]) && was_discarded(&records[1]));
    ck_assert(ran_once(&records[2]) && ran_once(&records[3]));
}
END_TEST

/* ---- Running on the caller ---- */

static int fail_as_a_task(void *caller) {
    REQUIRE(pthread_equal(pthread_self(), *(pthread_t *)caller));
    REQUIRE(weft_context() == &target && !weft_last_error());
    REQUIRE_EQ(target_wait(target), WEFT_EDEADLOCK);
    REQUIRE_EQ(metrics_in(target).running, 2);
    REQUIRE_OK(weft_for(NULL, 10, count_range, &runs));
    return fail_plainly(NULL);
}

START_TEST(a_task_run_by_the_caller_is_an_accepted_task) {
    make_full(_i, 1, WHEN_FULL(WEFT_FULL_RUN_ON_CALLER));
    REQUIRE_OK(submit_record(target, &records[1]));
    ck_assert(ran_once(&records[1]));
    pthread_t self = pthread_self();
    weft_fail(1, "the caller's");
    REQUIRE_OK(
        target_submit_with(target, fail_as_a_task, &self, &(weft_task_config){.context = &target}));
    ck_assert_str_eq(weft_error_message(weft_last_error()), "the caller's");
    REQUIRE_OK(submit_counted(&(size_t){5}));
    ck_assert_uint_eq(runs, 15);

    weft_metrics metrics = metrics_in(target);
    ck_assert_uint_eq(metrics.finished, 7);
    ck_assert_uint_eq(metrics.failed, 1);
    ck_assert_uint_eq(metrics.queued, 1);
    ck_assert_uint_eq(metrics.rejected, 0);
    REQUIRE_ERROR(finish(), TASK_FAILURE, TASK_MESSAGE);
}
END_TEST

static int submit_waiter(void *started) {
    return target_submit(target, await_cancel, started);
}

START_TEST(waits_and_cancels_reach_a_task_on_its_caller) {
    target = bounded(_i, 1, WEFT_NO_QUEUE, WHEN_FULL(WEFT_FULL_RUN_ON_CALLER));
    weft_pool_pause(target.pool);
    struct latch started = {0};
    call_start(&submitter, submit_waiter, &started);
    latch_wait(&started, 1);
    ck_assert_int_eq(target_wait_for(target, 0), WEFT_EPENDING);
    ck_assert_int_eq(weft_pool_wait_for(target.pool, 0), WEFT_EPENDING);
    target_cancel(target);
    ck_assert_int_eq(finish(), WEFT_ECANCELED);
    REQUIRE_OK(call_finish(&submitter));
}
END_TEST

START_TEST(a_task_that_must_wait_its_turn_blocks_instead) {
    make_full(TARGET_POOL, 1, WHEN_FULL(WEFT_FULL_RUN_ON_CALLER, .timeout = WEFT_MS(1)));
    REQUIRE_ERROR(target_submit_with(target, never_runs, NULL, &(weft_task_config){.delay = 1}),
                  WEFT_ETIMEDOUT, "had no room");
    target.group = GROUP(target.pool, .max_running = 2);
    REQUIRE_ERROR(target_submit(target, never_runs, NULL), WEFT_ETIMEDOUT, "had no room");
    REQUIRE_OK(finish());
}
END_TEST

START_TEST(a_task_on_its_caller_counts_against_its_groups_rate) {
    make_full(TARGET_POOL, 0, WHEN_FULL(WEFT_FULL_RUN_ON_CALLER));
    target.group = GROUP(target.pool, .backpressure = {.rate = TRICKLE, .burst = 2});
    ck_assert_uint_eq(fill(target), 2);
    REQUIRE_OK(finish());
}
END_TEST

static int submit_successor(void *unused) {
    return ++runs < SCALED(100000) ? target_submit(target, submit_successor, unused) : 0;
}

START_TEST(a_chain_of_tasks_on_their_callers_keeps_to_the_stack) {
    target.pool = POOL(.max_workers = 1, .stack_size = 256 << 10, .max_queued = WEFT_NO_QUEUE,
                       .backpressure.when_full = WEFT_FULL_RUN_ON_CALLER);
    REQUIRE_OK(target_submit(target, submit_successor, NULL));
    REQUIRE_OK(finish());
    ck_assert_uint_eq(runs, SCALED(100000));
}
END_TEST

/* ---- Overdrawing, and asking ---- */

START_TEST(an_overdraft_is_accepted_and_counted) {
    make_full(_i, 1, WHEN_FULL(WEFT_FULL_OVERDRAW, .rate = TRICKLE, .burst = 2));
    REQUIRE_OK(submit_counted(&(size_t){9}));
    ck_assert_uint_eq(metrics_in(target).peak_queued, 10);
    REQUIRE_OK(finish());
    ck_assert_uint_eq(runs, 9);
}
END_TEST

struct adviser {
    weft_full_policy answer;
    weft_full_event event;
    pthread_t thread;
    unsigned calls;
};

static weft_full_policy advise(const weft_full_event *event, void *arg) {
    struct adviser *adviser = arg;
    adviser->event = *event;
    adviser->thread = pthread_self();
    adviser->calls++;
    REQUIRE_EQ(target_wait_for(target, -1), WEFT_EINVAL);
    (void)stats_of(target.pool); /* takes the pool's lock */
    return adviser->answer;
}

START_TEST(the_callback_chooses_for_each_submit) {
    struct adviser adviser = {.answer = WEFT_FULL_REFUSE};
    make_full(_i, 2, WHEN_FULL(WEFT_FULL_BLOCK, .on_full = advise, .arg = &adviser));
    ck_assert_uint_eq(adviser.calls, 0);
    ck_assert_int_eq(submit_many(target, 3, never_runs, NULL), WEFT_EFULL);
    ck_assert_ptr_null(weft_last_error());
    ck_assert(pthread_equal(adviser.thread, pthread_self()));
    ck_assert_uint_eq(adviser.event.count, 3);
    ck_assert_uint_eq(adviser.event.queued, 2);
    ck_assert_uint_eq(adviser.event.priority, WEFT_BATCH);
    ck_assert(!adviser.event.over_rate);

    adviser.answer = WEFT_FULL_RUN_ON_CALLER;
    REQUIRE_OK(submit_counted(NULL));
    ck_assert_uint_eq(runs, 1);
    adviser.answer = (weft_full_policy)9;
    REQUIRE_INVALID(target_submit(target, never_runs, NULL), "on_full returned 9");
    ck_assert_uint_eq(adviser.calls, 3);
    REQUIRE_OK(finish());
}
END_TEST

START_TEST(the_callback_is_told_of_the_rate) {
    struct adviser adviser = {.answer = WEFT_FULL_REFUSE};
    target =
        bounded(_i, 1, 5, (weft_backpressure){.on_full = advise, .arg = &adviser, .rate = TRICKLE});
    ck_assert_uint_eq(fill(target), 1);
    ck_assert(adviser.event.over_rate);
    REQUIRE_OK(finish());
}
END_TEST

START_TEST(a_group_and_its_pool_each_have_their_own_policy) {
    make_full(TARGET_POOL, 2, WHEN_FULL(WEFT_FULL_DISCARD_OLDEST));
    weft_group *group = GROUP(target.pool, .max_queued = WEFT_NO_QUEUE);
    ck_assert_uint_eq(fill((struct target){target.pool, group}), 1);
    ck_assert(was_discarded(&records[0]));
    open_gate(&gate);
    REQUIRE_OK(weft_group_destroy(group));
    ck_assert_int_eq(finish(), WEFT_ECANCELED);
    ck_assert(ran_once(&records[1]));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite =
        SUITE("full policies", the_lowest_level_goes_first_and_never_a_higher_one,
              a_pool_does_not_look_behind_a_limit_that_is_reached,
              a_serial_groups_hooks_keep_their_order, a_task_that_must_wait_its_turn_blocks_instead,
              a_task_on_its_caller_counts_against_its_groups_rate,
              a_chain_of_tasks_on_their_callers_keeps_to_the_stack,
              a_group_and_its_pool_each_have_their_own_policy);
    SUITE_ADD_LOOPS(
        suite, TARGET_KINDS, a_blocked_submit_waits_for_room, a_blocked_submit_times_out,
        a_submit_blocked_by_the_rate_times_out, a_blocked_submit_ends_with_its_tasks_cancellation,
        a_resume_makes_room, a_new_worker_makes_room,
        a_blocked_batch_is_refused_once_it_can_never_fit, every_worker_submits_to_its_own_full_pool,
        blocked_submitters_never_overfill_it, the_oldest_is_discarded_and_the_next_wait_says_so,
        a_batch_discards_as_many_as_it_needs, a_batch_that_is_refused_discards_nothing,
        with_none_to_discard_it_refuses, over_the_rate_it_discards_nothing,
        a_task_run_by_the_caller_is_an_accepted_task, waits_and_cancels_reach_a_task_on_its_caller,
        an_overdraft_is_accepted_and_counted, the_callback_chooses_for_each_submit,
        the_callback_is_told_of_the_rate);
    SUITE_ADD_LOOPS(suite, 2 * TARGET_KINDS, an_oversized_batch_neither_blocks_nor_discards,
                    the_timer_thread_neither_blocks_nor_runs_tasks);
    suite_add_loop(suite, a_blocked_submit_is_refused_by_any_stop, 5 * TARGET_KINDS);
    suite_add_loop(suite, a_pool_discards_a_groups_task_and_the_group_reports_it, 3);
    return suite;
}
