/* Promise 7, as it concerns the whole process: fork(), exit and silence. */
#define _POSIX_C_SOURCE 200809L
#include "flow/dags.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static weft_pool *pool;
static weft_group *group;
static struct gate gate;

static int use_inherited(void *unused) {
    weft_group *another;
    weft_pool_stats stats;
    REQUIRE_ERROR(weft_submit(pool, never_runs, unused), WEFT_EFORKED, "");
    REQUIRE_EQ(weft_group_create(&another, pool, NULL), WEFT_EFORKED);
    REQUIRE_EQ(weft_pool_restart(pool), WEFT_EFORKED);
    REQUIRE_EQ(weft_pool_resize(pool, 1, 4), WEFT_EFORKED);
    REQUIRE_EQ(weft_pool_add_workers(pool, 1), WEFT_EFORKED);
    REQUIRE_EQ(weft_pool_remove_workers(pool, 1), WEFT_EFORKED);
    REQUIRE_EQ(weft_pool_get_stats(pool, &stats), WEFT_EFORKED);
    REQUIRE_EQ(weft_pool_workers(pool), 0);
    REQUIRE_EQ(weft_run(pool, never_runs, unused), WEFT_EFORKED);
    REQUIRE_EQ(weft_for(pool, 10, skip_range, unused), WEFT_EFORKED);
    for (int form = 0; form < FORMS; form++)
        REQUIRE_ERROR(fan_out(FANOUT(form, pool, 10, never_runs, unused, 0)), WEFT_EFORKED, "");
    REQUIRE_OK(weft_blocking(do_nothing, unused));
    weft_pool_pause(pool);
    weft_pool_resume(pool);

    const struct target targets[] = {{pool, group}, {pool, NULL}};
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        struct target target = targets[i];
        REQUIRE_EQ(target_submit(target, never_runs, unused), WEFT_EFORKED);
        REQUIRE_EQ(target_submit_copy(target, never_runs, "x", 1), WEFT_EFORKED);
        REQUIRE_EQ(target_submit_batch(target, &(weft_task){never_runs, unused}, 1), WEFT_EFORKED);
        REQUIRE_EQ(target_submit_with(target, never_runs, unused, NULL), WEFT_EFORKED);
        REQUIRE_EQ(target_wait(target), WEFT_EFORKED);
        REQUIRE_EQ(target_wait_for(target, 0), WEFT_EFORKED);
        REQUIRE_EQ(target_shutdown(target), WEFT_EFORKED);
        target_close(target);
        target_cancel(target);
    }
    REQUIRE_EQ(weft_group_destroy(group), WEFT_EFORKED);
    REQUIRE_EQ(weft_pool_destroy(pool), WEFT_EFORKED);
    return 0;
}

static int steal_nothing(void *unused) {
    return as_stolen_job(do_nothing, unused);
}

static int start_afresh(void *unused) {
    REQUIRE_EQ(stats_of(NULL).queued + stats_of(NULL).running, 0);
    if (UNDER_TSAN) /* which cannot start threads in the child of a threaded process */
        return 0;
    REQUIRE_OK(in_task(2, steal_nothing, unused));
    REQUIRE_OK(weft_submit(NULL, fail_plainly, unused));
    REQUIRE_ERROR(weft_pool_wait(NULL), TASK_FAILURE, TASK_MESSAGE);
    return 0;
}

static int use_old_and_new(void *unused) {
    return use_inherited(unused) || start_afresh(unused);
}

static void make_pool_and_group(void) {
    pool = POOL(.max_workers = 2);
    group = group_in(pool);
}

static void destroy_pool_and_group(void) {
    ck_assert_int_eq(weft_group_destroy(group), 0);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}

START_TEST(a_child_is_refused_old_pools_and_can_make_new_ones) {
    struct record record = {0};
    struct gate default_gate = {0};
    make_pool_and_group();
    occupy_workers(pool, &gate, 2);
    REQUIRE_OK(weft_pool_resize(NULL, 0, 1));
    occupy_workers(NULL, &default_gate, 1);
    REQUIRE_OK(weft_group_submit_with(group, record_run, &record,
                                      &(weft_task_config){.done = record_done}));
    ck_assert_int_eq(status_of_child(use_old_and_new, NULL), 0);

    open_gate(&gate);
    open_gate(&default_gate);
    destroy_pool_and_group();
    ck_assert(ran_once(&record));
    ck_assert_int_eq(weft_pool_wait(NULL), 0);
}
END_TEST

static int fork_in_task(void *unused) {
    return status_of_child(use_old_and_new, unused);
}

START_TEST(a_task_may_fork_the_process) {
    pool = POOL(.max_workers = 1);
    group = GROUP(pool, .blocking = _i);
    REQUIRE_OK(weft_group_submit(group, fork_in_task, NULL));
    REQUIRE_OK(weft_group_wait(group));
    destroy_pool_and_group();
}
END_TEST

static int use_inherited_graph(void *dag) {
    void *value;
    weft_node node;
    REQUIRE_ERROR(weft_dag_add(dag, &node, NULL, never_runs, NULL), WEFT_EFORKED, "");
    REQUIRE_EQ(weft_dag_add_with(dag, &node, NULL, never_runs, NULL, NULL), WEFT_EFORKED);
    REQUIRE_EQ(weft_dag_depend(dag, 0, 0), WEFT_EFORKED);
    REQUIRE_EQ(weft_dag_check(dag), WEFT_EFORKED);
    REQUIRE_EQ(weft_dag_run(dag), WEFT_EFORKED);
    REQUIRE_EQ(weft_dag_start(dag, NULL, NULL), WEFT_EFORKED);
    REQUIRE_EQ(weft_dag_wait(dag), WEFT_EFORKED);
    REQUIRE_EQ(weft_dag_wait_for(dag, 0), WEFT_EFORKED);
    REQUIRE_EQ(weft_dag_get_result(dag, 0, "type", &value), WEFT_EFORKED);
    REQUIRE_EQ(weft_dag_has_cycle(dag, &(bool){0}), WEFT_EFORKED);
    REQUIRE_EQ(weft_dag_order(dag, &node), WEFT_EFORKED);
    REQUIRE_EQ(weft_dag_get_node(dag, 0, &(weft_node_info){0}), WEFT_EFORKED);
    REQUIRE_EQ(weft_dag_get_stats(dag, &(weft_dag_stats){0}), WEFT_EFORKED);
    REQUIRE_EQ(weft_dag_critical_path(dag, &node, 1, &(size_t){0}), WEFT_EFORKED);
    weft_dag_cancel(dag);
    weft_dag_destroy(dag);

    weft_dag *fresh;
    REQUIRE_EQ(weft_dag_create(&fresh, pool, NULL), WEFT_EFORKED);
    fresh = DAG(NULL, 0);
    add_node(fresh, NULL, fail_plainly, NULL);
    REQUIRE_ERROR(weft_dag_run(fresh), TASK_FAILURE, TASK_MESSAGE);
    weft_dag_destroy(fresh);
    return 0;
}

START_TEST(a_child_is_refused_an_old_graph_whether_or_not_it_is_running) {
    pool = POOL(.max_workers = 1);
    weft_dag *dag = DAG(_i ? pool : NULL, 0);
    add_node(dag, NULL, stop_at_gate, &gate);
    ck_assert_int_eq(status_of_child(use_inherited_graph, dag), 0);
    REQUIRE_OK(weft_dag_start(dag, NULL, NULL));
    latch_wait(&gate.entered, 1);
    ck_assert_int_eq(status_of_child(use_inherited_graph, dag), 0);
    open_gate(&gate);
    REQUIRE_OK(weft_dag_wait(dag));
    destroy_both(dag, pool);
}
END_TEST

static atomic_bool stop;

static int churn(void *unused) {
    while (!stop) {
        REQUIRE_OK(weft_submit(NULL, fail_plainly, unused));
        REQUIRE_OK(weft_group_submit(group, do_nothing, unused));
        REQUIRE_OK(weft_for(pool, 1000, skip_range, unused));
        REQUIRE_OK(in_task(1, do_nothing, unused));
        REQUIRE_OK(weft_group_wait(group));
        REQUIRE_EQ(weft_pool_wait(NULL), TASK_FAILURE);
        weft_set_logger(NULL, WEFT_LOG_DEBUG, NULL);
    }
    return 0;
}

START_TEST(a_fork_at_any_moment_hangs_neither_side) {
    make_pool_and_group();
    struct call churner;
    call_start(&churner, churn, NULL);
    for (int i = 0; i < 100; i++)
        ck_assert_int_eq(status_of_child(use_old_and_new, NULL), 0);
    stop = true;
    REQUIRE_OK(call_finish(&churner));
    destroy_pool_and_group();
}
END_TEST

enum { EXIT_CODE = 7 };

static int respawn(void *unused) {
    return weft_submit(NULL, respawn, unused);
}

static int call_exit(void *unused) {
    (void)unused;
    exit(EXIT_CODE);
}

static int exit_while_busy(void *from_task) {
    REQUIRE_OK(weft_pool_resize(NULL, 0, 3));
    occupy_workers(NULL, &gate, 1);
    REQUIRE_OK(respawn(NULL));
    if (!*(bool *)from_task)
        call_exit(NULL);
    REQUIRE_OK(weft_submit(NULL, call_exit, NULL));
    return weft_pool_wait(NULL);
}

START_TEST(exit_joins_nothing) {
    int status = status_of_child(exit_while_busy, &(bool){_i});
    ck_assert(WIFEXITED(status));
    ck_assert_int_eq(WEXITSTATUS(status), EXIT_CODE);
}
END_TEST

static int provoke_complaints(void *output) {
    REQUIRE(dup2(*(int *)output, STDOUT_FILENO) >= 0 && dup2(*(int *)output, STDERR_FILENO) >= 0);
    make_pool_and_group();
    REQUIRE_EQ(weft_submit(pool, NULL, NULL), WEFT_EINVAL);
    REQUIRE_EQ(weft_both(fail_plainly, NULL, fail_plainly, NULL), TASK_FAILURE);
    REQUIRE_OK(weft_group_submit(group, fail_plainly, NULL));
    REQUIRE_OK(weft_pool_resize(pool, 1, 3));
    REQUIRE_OK(weft_pool_destroy(pool));
    exit(EXIT_SUCCESS);
}

START_TEST(nothing_is_printed_without_a_logger) {
    int output[2];
    REQUIRE_OK(pipe(output));
    ck_assert_int_eq(status_of_child(provoke_complaints, &output[1]), 0);
    REQUIRE_OK(close(output[1]));
    char byte;
    ck_assert_int_eq(read(output[0], &byte, 1), 0);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("process", a_child_is_refused_old_pools_and_can_make_new_ones,
                         nothing_is_printed_without_a_logger);
    SUITE_ADD_LOOPS(suite, 2, a_task_may_fork_the_process, exit_joins_nothing,
                    a_child_is_refused_an_old_graph_whether_or_not_it_is_running);
    /* A sanitizer's own allocator can be left locked in the child. */
    if (!UNDER_SANITIZER)
        suite_add_loop(suite, a_fork_at_any_moment_hangs_neither_side, 1);
    return suite;
}
