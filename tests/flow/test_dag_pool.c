/* How a graph shares its pool: threads, blocking nodes, priorities, inheritance and nesting. */
#include "flow/dags.h"

#include <fenv.h>

static weft_pool *pool;
static weft_dag *dag;
static atomic_uint runs;

static void add_many(weft_dag *to, unsigned count, weft_fn fn, void *arg, bool blocking) {
    for (unsigned i = 0; i < count; i++)
        NODE(to, NULL, fn, arg, .blocking = blocking);
}

START_TEST(nodes_that_become_ready_together_run_together) {
    struct meeting roots = {.size = 4}, leaves = {.size = 4};
    pool = POOL(.max_workers = 4);
    dag = DAG(pool, 0);
    add_many(dag, 4, attend, &roots, false);
    weft_node waist = NODE(dag, NULL, do_nothing, NULL, AFTER(0, 1, 2, 3));
    for (int i = 0; i < 4; i++)
        NODE(dag, NULL, attend, &leaves, AFTER(waist));
    REQUIRE_OK(RUN_BY(_i, pool, dag, 0));
    REQUIRE_STATES(dag, "CCCCCCCCC");
    destroy_both(dag, pool);
}
END_TEST

static int count_and_raise(void *latch) {
    return count_run(&runs) + raise_latch(latch);
}

START_TEST(no_node_stays_behind_a_blocked_one) {
    enum { COUNT = 5000 };
    struct latch done = {0};
    struct cue last = {&done, COUNT - 1, {do_nothing, NULL}};
    pool = POOL(.max_workers = 2);
    dag = DAG(pool, 0);
    add_many(dag, COUNT / 2, count_and_raise, &done, false);
    add_node(dag, NULL, on_cue, &last);
    add_many(dag, COUNT / 2 - 1, count_and_raise, &done, false);
    REQUIRE_OK(RUN_BY(_i, pool, dag, 0));
    ck_assert_uint_eq(runs, COUNT - 1);
    destroy_both(dag, pool);
}
END_TEST

START_TEST(the_caller_starts_at_once_and_a_free_worker_joins_in) {
    struct gate gate = {0};
    struct meeting meeting = {.size = 2};
    struct call call;
    pthread_t thread;
    pool = POOL(.max_workers = 2);
    occupy_workers(pool, &gate, 2);
    dag = DAG(pool, 0);
    add_node(dag, NULL, store_thread, &thread);
    add_many(dag, 9, count_run, &runs, false);
    REQUIRE_OK(weft_dag_run(dag));
    ck_assert(pthread_equal(thread, pthread_self()) && runs == 9);

    add_many(dag, 2, attend, &meeting, false);
    call_start(&call, run_dag, dag);
    latch_wait(&meeting.arrived, 1);
    open_gate(&gate);
    REQUIRE_OK(call_finish(&call));
    destroy_both(dag, pool);
}
END_TEST

static int dwell_in_range(size_t begin, size_t end, unsigned slot, void *gauge) {
    (void)begin, (void)end, (void)slot;
    return dwell(gauge);
}

static int dwell_in_loop(void *gauge) {
    return weft_for_with(pool, 6, dwell_in_range, gauge, &(weft_loop_config){.grain = 1});
}

START_TEST(an_outside_caller_counts_among_max_workers_with_nested_loops_too) {
    for (unsigned workers = 1; workers <= 3; workers++) {
        struct gauge gauge = {0};
        pool = POOL(.max_workers = workers);
        dag = DAG(pool, 0);
        add_many(dag, _i ? 8 : 48, _i ? dwell_in_loop : dwell, &gauge, false);
        REQUIRE_OK(weft_dag_run(dag));
        ck_assert_uint_le(gauge.peak, workers);
        ck_assert_uint_eq(dag_stats_of(dag).threads, workers);
        destroy_both(dag, pool);
    }
}
END_TEST

/* Runs the graph, whose nodes all stop at the gate, and sees just `count` of them get there. */
static void require_running(struct gate *gate, unsigned count, struct dag_run *run) {
    struct call call;
    call_start(&call, run_by, run);
    latch_wait(&gate->entered, count);
    linger(10);
    ck_assert_uint_eq(latch_count(&gate->entered), count);
    ck_assert_uint_eq(dag_stats_of(dag).by_state[WEFT_NODE_RUNNING], count);
    open_gate(gate);
    REQUIRE_OK(call_finish(&call));
    ck_assert_uint_eq(latch_count(&gate->entered), weft_dag_size(dag));
}

static const struct {
    unsigned cpu, blocking, max_running, running;
} limits[] = {
    {6, 0, 2, 2},
    {6, 0, 5, 3},
    {0, 9, 5, 5},
    {6, 6, 1, 1},
    {6, 6, 4, 4},
    {5, WEFT_BLOCKING_LIMIT + 5, 0, 3 + WEFT_BLOCKING_LIMIT},
    {0, WEFT_BLOCKING_LIMIT + 5, WEFT_BLOCKING_LIMIT + 2, WEFT_BLOCKING_LIMIT + 2},
};

START_TEST(the_limit_on_running_nodes_is_reached_and_kept) {
    struct gate gate = {0};
    pool = POOL(.max_workers = 3);
    dag = DAG(pool, 0);
    add_many(dag, limits[_i / WAYS].cpu, stop_at_gate, &gate, false);
    add_many(dag, limits[_i / WAYS].blocking, stop_at_gate, &gate, true);
    require_running(&gate, limits[_i / WAYS].running,
                    DAG_RUN(_i % WAYS, pool, dag, .max_running = limits[_i / WAYS].max_running));
    destroy_both(dag, pool);
}
END_TEST

START_TEST(blocking_nodes_meet_while_every_worker_is_occupied) {
    struct gate gate = {0};
    struct meeting meeting = {.size = 9};
    pool = POOL(.max_workers = 2);
    occupy_workers(pool, &gate, 2);
    dag = DAG(pool, 0);
    add_node(dag, NULL, do_nothing, NULL);
    for (int i = 0; i < 8; i++)
        NODE(dag, NULL, attend, &meeting, AFTER(0), .blocking = true);
    NODE(dag, NULL, attend, &meeting, AFTER(0));
    NODE(dag, NULL, count_run, &runs, AFTER(1, 8));
    REQUIRE_OK(weft_dag_run(dag));
    ck_assert_uint_eq(runs, 1);
    ck_assert_uint_eq(dag_stats_of(dag).threads, 2 + 8);
    open_gate(&gate);
    destroy_both(dag, pool);
}
END_TEST

START_TEST(the_last_place_is_not_kept_for_a_node_that_has_no_worker) {
    struct gate gate = {0};
    struct meeting meeting = {.size = 2};
    unsigned workers = 1 + (unsigned)_i;
    pool = POOL(.max_workers = workers);
    occupy_workers(pool, &gate, workers);
    dag = DAG(pool, 0);
    add_node(dag, NULL, attend, &meeting);
    add_node(dag, NULL, do_nothing, NULL);
    NODE(dag, NULL, attend, &meeting, .blocking = true);
    REQUIRE_OK(RUN(dag, .max_running = 2));
    open_gate(&gate);
    destroy_both(dag, pool);
}
END_TEST

static int attend_in_section(void *meeting) {
    return weft_blocking(attend, meeting);
}

static int wait_for_a_task(void *meeting) {
    weft_group *group = GROUP(pool, .blocking = true);
    REQUIRE_OK(weft_group_submit(group, attend, meeting));
    return weft_group_destroy(group);
}

START_TEST(a_node_that_blocks_in_a_wait_or_a_section_gets_a_stand_in) {
    struct meeting meeting = {.size = 4};
    pool = POOL(.max_workers = 1);
    dag = DAG(pool, 0);
    add_many(dag, 4, _i / WAYS ? wait_for_a_task : attend_in_section, &meeting, false);
    REQUIRE_OK(RUN_BY(_i % WAYS, pool, dag, 0));
    REQUIRE_STATES(dag, "CCCC");
    destroy_both(dag, pool);
}
END_TEST

static int submit_unrelated(void *gate) {
    return weft_submit(pool, stop_at_gate, gate);
}

START_TEST(a_run_does_not_wait_for_unrelated_work) {
    struct gate gate = {0};
    struct flaky flaky = {.failures = 1};
    pool = POOL(.max_workers = 1);
    dag = DAG(pool, .on_failure = WEFT_DAG_RETRY, .retry.delay = WEFT_MS(2));
    add_node(dag, NULL, submit_unrelated, &gate);
    NODE(dag, NULL, fail_at_first, &flaky, AFTER(0));
    NODE(dag, NULL, do_nothing, NULL, AFTER(1), .blocking = true);
    NODE(dag, NULL, do_nothing, NULL, AFTER(2));
    REQUIRE_OK(weft_dag_run(dag));
    REQUIRE_STATES(dag, "CCCC");
    open_gate(&gate);
    destroy_both(dag, pool);
}
END_TEST

START_TEST(a_run_needs_no_room_in_the_queue_and_no_second_thread) {
    struct flaky flaky = {.failures = 2};
    pool = POOL(.max_workers = 1, .max_threads = 1, .max_queued = 1);
    dag = DAG(pool, .on_failure = WEFT_DAG_RETRY, .retry.delay = WEFT_MS(1));
    add_many(dag, 9, count_run, &runs, true);
    NODE(dag, NULL, fail_at_first, &flaky, AFTER(8));
    add_many(dag, 9, count_run, &runs, false);
    REQUIRE_OK(RUN_BY(_i, pool, dag, 0));
    ck_assert(runs == 18 && flaky.attempts == 3);
    destroy_both(dag, pool);
}
END_TEST

static int run_inner_under_lock(void *unused) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    weft_dag *inner = DAG(pool, .on_failure = WEFT_DAG_RETRY, .retry.delay = WEFT_MS(1));
    add_many(inner, 8, count_run, &runs, false);
    NODE(inner, NULL, do_nothing, unused, .blocking = true);
    NODE(inner, NULL, fail_at_first, &(struct flaky){.failures = 1}, AFTER(8));
    REQUIRE_OK(pthread_mutex_lock(&lock));
    int code = weft_dag_run(inner);
    REQUIRE_OK(pthread_mutex_unlock(&lock));
    weft_dag_destroy(inner);
    return code;
}

START_TEST(nodes_and_tasks_may_hold_one_lock_around_their_runs) {
    pool = POOL(.max_workers = 1 + 2 * (unsigned)(_i / WAYS));
    dag = DAG(pool, 0);
    add_many(dag, 10, run_inner_under_lock, NULL, false);
    for (int i = 0; i < 10; i++)
        REQUIRE_OK(weft_submit(pool, run_inner_under_lock, NULL));
    REQUIRE_OK(RUN_BY(_i % WAYS, pool, dag, 0));
    destroy_both(dag, pool);
    ck_assert_uint_eq(runs, 20UL * 8);
}
END_TEST

static int nest(void *depth) {
    if (depth == NULL)
        return fail_plainly(NULL);
    weft_dag *inner = DAG(pool, 0), *current;
    add_node(inner, "inner", nest, (void *)((uintptr_t)depth - 1));
    weft_node outer = weft_dag_current(&current);
    int code = RUN_BY((uintptr_t)depth % 2 ? BY_START : BY_CALLER, pool, inner, 0);
    weft_dag_destroy(inner);
    REQUIRE(weft_dag_current(&inner) == outer && inner == current);
    return code;
}

START_TEST(a_failure_passes_up_through_nested_graphs_on_one_thread) {
    pool = POOL(.max_workers = 1, .max_threads = 1);
    dag = DAG(pool, 0);
    add_node(dag, NULL, do_nothing, NULL);
    add_node(dag, "outer", nest, (void *)20);
    REQUIRE_ERROR(RUN_BY(BY_START, pool, dag, 0), TASK_FAILURE, TASK_MESSAGE);
    ck_assert_str_eq(weft_failure_at(0)->label, "outer");
    ck_assert_uint_eq(weft_failure_at(0)->index, 1);
    destroy_both(dag, pool);
}
END_TEST

static struct {
    void *context;
    int rounding;
    weft_priority priority;
    struct meeting meeting;
} wanted = {.meeting.size = 3};

static int check_inheritance(void *name) {
    REQUIRE(weft_context() == wanted.context);
    REQUIRE_EQ(fegetround(), wanted.rounding);
    REQUIRE_EQ(weft_task_priority(), wanted.priority);
    REQUIRE(strcmp(weft_task_name(), name) == 0);
    return attend(&wanted.meeting);
}

static int run_rounding_up(void *run) {
    REQUIRE_OK(fesetround(FE_UPWARD));
    int code = run_by(run);
    REQUIRE_OK(fesetround(FE_TONEAREST));
    REQUIRE(strcmp(weft_task_name(), "caller") == 0 && weft_dag_current(NULL) == WEFT_NO_NODE);
    return code;
}

START_TEST(a_run_lends_its_nodes_the_callers_settings_and_a_start_does_not) {
    wanted.context = _i ? NULL : &wanted;
    wanted.rounding = _i ? FE_TONEAREST : FE_UPWARD;
    wanted.priority = _i ? WEFT_BATCH : WEFT_BACKGROUND;
    pool = POOL(.max_workers = 2);
    dag = DAG(pool, 0);
    add_node(dag, "a", check_inheritance, "a");
    NODE(dag, "b", check_inheritance, "b", .timeout = AN_HOUR);
    NODE(dag, "c", check_inheritance, "c", .blocking = true);
    weft_task_config config = {.name = "caller", .context = &wanted, .priority = WEFT_BACKGROUND};
    REQUIRE_OK(
        weft_submit_with(pool, run_rounding_up, DAG_RUN(_i * BY_START, pool, dag, 0), &config));
    REQUIRE_OK(weft_pool_wait(pool));
    destroy_both(dag, pool);
}
END_TEST

static int run_when_canceled(void *unused) {
    weft_token_cancel(weft_current_token());
    REQUIRE_EQ(weft_dag_run(dag), WEFT_ECANCELED);
    REQUIRE_EQ(runs, 0);
    REQUIRE_OK(weft_shielded(run_dag, dag));
    REQUIRE_OK(RUN_BY(BY_START, pool, dag, 0));
    return do_nothing(unused);
}

START_TEST(only_an_unshielded_run_inherits_cancellation) {
    dag = DAG(NULL, 0);
    add_node(dag, NULL, count_run, &runs);
    REQUIRE_OK(weft_run(NULL, run_when_canceled, NULL));
    ck_assert_uint_eq(runs, 2);
    destroy_both(dag, NULL);
}
END_TEST

static int run_and_go_on(void *unused) {
    REQUIRE_EQ(weft_dag_run(dag), TASK_FAILURE);
    REQUIRE_OK(weft_check());
    return do_nothing(unused);
}

static void never_done(void *unused, const weft_outcome *outcome) {
    (void)outcome;
    never_runs(unused);
}

START_TEST(a_failed_run_touches_neither_its_caller_nor_its_pool) {
    pool = POOL(.max_workers = 2, .done = never_done);
    dag = DAG(pool, 0);
    add_many(dag, 9, fail_plainly, NULL, _i);
    REQUIRE_OK(weft_run(pool, run_and_go_on, NULL));
    REQUIRE_EQ(RUN_BY(BY_START, pool, dag, 0), TASK_FAILURE);
    destroy_both(dag, pool);
}
END_TEST

static int run_at_background(void *unused) {
    REQUIRE_EQ(weft_task_priority(), WEFT_BACKGROUND);
    REQUIRE_OK(weft_dag_run(dag));
    return do_nothing(unused);
}

START_TEST(a_higher_node_starts_first_and_a_plain_one_has_the_runs_level) {
    pool = POOL(.max_workers = 1);
    dag = DAG(pool, 0);
    add_node(dag, NULL, leave_mark, "p");
    NODE(dag, NULL, leave_mark, "2", .priority = WEFT_BATCH);
    NODE(dag, NULL, leave_mark, "1", .priority = WEFT_REALTIME, AFTER(1));
    REQUIRE_OK(weft_submit_at(pool, WEFT_BACKGROUND, run_at_background, NULL));
    REQUIRE_OK(weft_pool_wait(pool));
    ck_assert_str_eq(trail(), "21p");

    NODE(dag, NULL, never_runs, NULL, .priority = 4);
    for (int way = 0; way < WAYS; way++)
        REQUIRE_INVALID(RUN_BY(way, pool, dag, 0), "priority");
    ck_assert_str_eq(trail(), "21p");
    destroy_both(dag, pool);
}
END_TEST

static int submit_urgent_raise(void *latch) {
    REQUIRE_OK(weft_submit_at(pool, WEFT_REALTIME, raise_latch, latch));
    return weft_sleep(WEFT_MS(1));
}

static int sleep_unless_raised(void *latch) {
    return latch_count(latch) ? fail_plainly(NULL) : weft_sleep(WEFT_MS(1));
}

/* The chain would last for half a minute, but its first node to follow the urgent task ends it. */
START_TEST(a_run_gives_way_to_higher_work_between_nodes) {
    struct latch urgent = {0};
    pool = POOL(.max_workers = 1);
    dag = DAG(pool, 0);
    add_node(dag, NULL, submit_urgent_raise, &urgent);
    for (weft_node node = 0; node < 30000; node++)
        NODE(dag, NULL, sleep_unless_raised, &urgent, AFTER(node));
    ck_assert_int_eq(RUN_BY(_i, pool, dag, 0), TASK_FAILURE);
    destroy_both(dag, pool);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite =
        SUITE("graphs and pools", the_caller_starts_at_once_and_a_free_worker_joins_in,
              blocking_nodes_meet_while_every_worker_is_occupied,
              a_failure_passes_up_through_nested_graphs_on_one_thread,
              only_an_unshielded_run_inherits_cancellation, a_run_does_not_wait_for_unrelated_work,
              a_higher_node_starts_first_and_a_plain_one_has_the_runs_level);
    SUITE_ADD_LOOPS(suite, WAYS, nodes_that_become_ready_together_run_together,
                    no_node_stays_behind_a_blocked_one,
                    a_run_gives_way_to_higher_work_between_nodes,
                    a_run_needs_no_room_in_the_queue_and_no_second_thread);
    SUITE_ADD_LOOPS(suite, 2 * WAYS, a_node_that_blocks_in_a_wait_or_a_section_gets_a_stand_in,
                    nodes_and_tasks_may_hold_one_lock_around_their_runs);
    SUITE_ADD_LOOPS(suite, 2, a_run_lends_its_nodes_the_callers_settings_and_a_start_does_not,
                    a_failed_run_touches_neither_its_caller_nor_its_pool);
    suite_add_loop(suite, an_outside_caller_counts_among_max_workers_with_nested_loops_too, 2);
    suite_add_loop(suite, the_limit_on_running_nodes_is_reached_and_kept, COUNT_OF(limits) * WAYS);
    suite_add_loop(suite, the_last_place_is_not_kept_for_a_node_that_has_no_worker, 2);
    return suite;
}
