/* Building a graph, checking it, and asking about its shape. */
#include "flow/dags.h"

#include <math.h>
#include <stdio.h>

static weft_dag *dag;

START_TEST(nodes_are_numbered_and_what_they_are_given_is_copied) {
    char name[] = "etl";
    dag = DAG(NULL, .name = name);
    name[0] = 'x';
    ck_assert_uint_eq(add_node(dag, name, leave_mark, "a"), 0);
    ck_assert_uint_eq(add_node(dag, name, leave_mark, "b"), 1);
    weft_node on = 1;
    ck_assert_uint_eq(NODE(dag, NULL, leave_mark, "c", .dependencies = &on, .dependency_count = 1,
                           .priority = 1, .blocking = true),
                      2);
    on = 2;
    name[0] = 'y';
    REQUIRE_OK(weft_dag_add(dag, NULL, "", do_nothing, NULL));
    REQUIRE_OK(weft_dag_add_with(dag, NULL, NULL, do_nothing, NULL, NULL));

    ck_assert_str_eq(weft_dag_name(dag), "etl");
    ck_assert_str_eq(info_of(dag, 0).name, "xtl");
    ck_assert_str_eq(info_of(dag, 1).name, "xtl");
    ck_assert_ptr_null(info_of(dag, 2).name);
    ck_assert_str_eq(info_of(dag, 3).name, "");
    ck_assert(info_of(dag, 2).blocking && info_of(dag, 2).priority == 1);
    ck_assert(!info_of(dag, 0).blocking && info_of(dag, 0).priority == 0);
    REQUIRE_STATES(dag, ".....");
    REQUIRE_OK(RUN(dag, .max_running = 1));
    ck_assert_str_eq(trail(), "abc");
    destroy_both(dag, NULL);
}
END_TEST

START_TEST(an_empty_graph_runs) {
    dag = dag_with(NULL, NULL);
    size_t count = 1;
    ck_assert_str_eq(weft_dag_name(dag), "graph");
    REQUIRE_OK(weft_dag_check(dag));
    REQUIRE_OK(weft_dag_order(dag, &(weft_node){0}));
    for (int way = 0; way < WAYS; way++)
        REQUIRE_OK(RUN_BY(way, NULL, dag, 0));
    REQUIRE_STATES(dag, "");
    REQUIRE_OK(weft_dag_critical_path(dag, NULL, 0, &count));
    ck_assert_uint_eq(count, 0);
    destroy_both(dag, NULL);
}
END_TEST

struct edges {
    unsigned seen[4][4], count, fail_at;
    weft_node last_on;
};

static int note_edge(weft_node node, weft_node on, void *arg) {
    struct edges *edges = arg;
    REQUIRE(node < 4 && on < 4 && on >= edges->last_on);
    edges->last_on = on;
    edges->seen[node][on]++;
    return ++edges->count == edges->fail_at ? fail_plainly(NULL) : 0;
}

static unsigned count_edges(void) {
    struct edges edges = {0};
    REQUIRE_OK(weft_dag_each_edge(dag, note_edge, &edges));
    return edges.count;
}

START_TEST(edges_come_in_any_order_and_may_repeat) {
    dag = DAG(NULL, 0);
    add_node(dag, NULL, leave_mark, "d");
    add_node(dag, NULL, leave_mark, "b");
    NODE(dag, NULL, leave_mark, "c", AFTER(1, 1));
    add_node(dag, NULL, leave_mark, "a");
    for (int round = 0; round < 3; round++) {
        REQUIRE_OK(weft_dag_depend(dag, 1, 3));
        REQUIRE_OK(weft_dag_depend(dag, 0, 2));
        REQUIRE_OK(weft_dag_depend(dag, 0, 3));
        REQUIRE_OK(weft_dag_run(dag));
    }
    ck_assert_str_eq(trail(), "abcdabcdabcd");

    struct edges all = {0}, some = {.fail_at = 2};
    REQUIRE_OK(weft_dag_each_edge(dag, note_edge, &all));
    ck_assert_uint_eq(all.count, 4);
    ck_assert(all.seen[2][1] && all.seen[1][3] && all.seen[0][2] && all.seen[0][3]);
    REQUIRE_ERROR(weft_dag_each_edge(dag, note_edge, &some), TASK_FAILURE, TASK_MESSAGE);
    ck_assert_uint_eq(some.count, 2);
    destroy_both(dag, NULL);
}
END_TEST

START_TEST(a_null_graph_is_invalid) {
    weft_node node = 0;
    void *value = &node;
    weft_future *future = value;
    REQUIRE_INVALID(weft_dag_create(NULL, NULL, NULL), "NULL");
    REQUIRE_INVALID(weft_dag_add(NULL, &node, "a", never_runs, NULL), "NULL");
    ck_assert_uint_eq(node, WEFT_NO_NODE);
    REQUIRE_INVALID(weft_dag_add_with(NULL, NULL, "a", never_runs, NULL, NULL), "NULL");
    REQUIRE_INVALID(weft_dag_depend(NULL, 0, 1), "NULL");
    REQUIRE_INVALID(weft_dag_check(NULL), "NULL");
    REQUIRE_INVALID(weft_dag_run(NULL), "NULL");
    REQUIRE_INVALID(weft_dag_start(NULL, &future, NULL), "NULL");
    REQUIRE_INVALID(weft_dag_wait(NULL), "NULL");
    REQUIRE_INVALID(weft_dag_wait_for(NULL, 0), "NULL");
    REQUIRE_INVALID(weft_dag_get_result(NULL, 0, "int", &value), "NULL");
    ck_assert(future == NULL && value == NULL);
    REQUIRE_INVALID(weft_dag_has_cycle(NULL, &(bool){0}), "NULL");
    REQUIRE_INVALID(weft_dag_order(NULL, &node), "NULL");
    REQUIRE_INVALID(weft_dag_each_edge(NULL, note_edge, NULL), "NULL");
    REQUIRE_INVALID(weft_dag_get_node(NULL, 0, &(weft_node_info){0}), "NULL");
    REQUIRE_INVALID(weft_dag_get_stats(NULL, &(weft_dag_stats){0}), "NULL");
    REQUIRE_INVALID(weft_dag_critical_path(NULL, &node, 1, &(size_t){0}), "NULL");
    ck_assert(weft_dag_name(NULL) == NULL && weft_dag_size(NULL) == 0);
    weft_dag_cancel(NULL);
    weft_dag_destroy(NULL);
}
END_TEST

START_TEST(unknown_nodes_and_missing_arguments_are_invalid) {
    dag = DAG(NULL, 0);
    add_node(dag, "a", never_runs, NULL);
    void *value;
    REQUIRE_INVALID(weft_dag_depend(dag, 0, 77), "77");
    REQUIRE_INVALID(weft_dag_depend(dag, 1, 0), "node");
    REQUIRE_INVALID(weft_dag_depend(dag, WEFT_NO_NODE, 0), "node");
    REQUIRE_INVALID(weft_dag_get_node(dag, 77, &(weft_node_info){0}), "77");
    REQUIRE_INVALID(weft_dag_get_result(dag, 77, "int", &value), "77");
    REQUIRE_INVALID(weft_dag_add(dag, NULL, "b", NULL, NULL), "NULL");
    REQUIRE_INVALID(weft_dag_has_cycle(dag, NULL), "NULL");
    REQUIRE_INVALID(weft_dag_order(dag, NULL), "NULL");
    REQUIRE_INVALID(weft_dag_each_edge(dag, NULL, NULL), "NULL");
    REQUIRE_INVALID(weft_dag_get_node(dag, 0, NULL), "NULL");
    REQUIRE_INVALID(weft_dag_get_stats(dag, NULL), "NULL");
    REQUIRE_INVALID(weft_dag_critical_path(dag, NULL, 1, &(size_t){0}), "NULL");
    REQUIRE_INVALID(weft_dag_critical_path(dag, &(weft_node){0}, 1, NULL), "NULL");
    for (int way = 0; way < WAYS; way++) {
        REQUIRE_INVALID(RUN_BY(way, NULL, dag, TARGETS(0, 77)), "77");
        REQUIRE_INVALID(RUN_BY(way, NULL, dag, .target_count = 1), "targets");
        REQUIRE_INVALID(RUN_BY(way, NULL, dag, .timeout = -1), "timeout");
    }
    REQUIRE_STATES(dag, ".");
    ck_assert_uint_eq(count_edges(), 0);
    destroy_both(dag, NULL);
}
END_TEST

static const struct {
    weft_node_config config;
    const char *culprit;
} bad_nodes[] = {
    {{.on_failure = WEFT_DAG_FAIL_FAST | WEFT_DAG_CONTINUE}, "on_failure"},
    {{.on_failure = 16}, "on_failure"},
    {{.on_failure = WEFT_DAG_RETRY, .retry.delay = -1}, "delay"},
    {{.on_failure = WEFT_DAG_RETRY, .retry.factor = 0.5}, "factor"},
    {{.on_failure = WEFT_DAG_RETRY, .retry.jitter = NAN}, "jitter"},
    /* The rest are for nodes alone. */
    {{.on_failure = WEFT_DAG_FALLBACK}, "fallback"},
    {{.timeout = -1}, "timeout"},
    {{.dependency_count = 1}, "dependencies"},
    {{AFTER(0, 77)}, "77"},
};
enum { BAD_POLICIES = 5 };

START_TEST(a_bad_config_is_refused_and_changes_nothing) {
    const weft_node_config *bad = &bad_nodes[_i].config;
    dag = DAG(NULL, 0);
    weft_node node = add_node(dag, "a", do_nothing, NULL);
    REQUIRE_INVALID(weft_dag_add_with(dag, &node, "bad", never_runs, NULL, bad),
                    bad_nodes[_i].culprit);
    ck_assert_uint_eq(node, WEFT_NO_NODE);
    ck_assert_uint_eq(add_node(dag, NULL, do_nothing, NULL), 1);
    ck_assert(count_edges() == 0 && info_of(dag, 1).name == NULL);
    REQUIRE_OK(weft_dag_run(dag));
    if (_i < BAD_POLICIES) {
        weft_dag *other = dag;
        weft_dag_config config = {.on_failure = bad->on_failure, .retry = bad->retry};
        REQUIRE_INVALID(weft_dag_create(&other, NULL, &config), bad_nodes[_i].culprit);
        ck_assert_ptr_null(other);
    }
    destroy_both(dag, NULL);
}
END_TEST

static int meddle(void *unused) {
    weft_future *future;
    REQUIRE_INVALID(weft_dag_add(dag, NULL, "late", never_runs, unused), "run");
    REQUIRE_INVALID(weft_dag_add_with(dag, NULL, "late", never_runs, unused, NULL), "run");
    REQUIRE_INVALID(weft_dag_depend(dag, 0, 1), "run");
    REQUIRE_INVALID(weft_dag_run(dag), "run");
    REQUIRE_INVALID(weft_dag_start(dag, &future, NULL), "run");

    bool has_cycle = true;
    weft_node order[2];
    REQUIRE_OK(weft_dag_check(dag));
    REQUIRE_OK(weft_dag_has_cycle(dag, &has_cycle));
    REQUIRE_OK(weft_dag_order(dag, order));
    REQUIRE(!has_cycle && order[0] == 0 && order[1] == 1 && count_edges() == 1);
    return 0;
}

START_TEST(a_running_graph_can_be_asked_but_not_changed) {
    struct gate gate = {0};
    struct call call;
    dag = DAG(NULL, 0);
    add_node(dag, NULL, stop_at_gate, &gate);
    NODE(dag, NULL, meddle, NULL, AFTER(0));
    call_start(&call, run_by, DAG_RUN(_i, NULL, dag, 0));
    latch_wait(&gate.entered, 1);
    meddle(NULL);
    open_gate(&gate);
    REQUIRE_OK(call_finish(&call));
    REQUIRE_STATES(dag, "CC");
    ck_assert_uint_eq(add_node(dag, NULL, do_nothing, NULL), 2);
    ck_assert_int_eq(info_of(dag, 2).state, WEFT_NODE_PENDING);
    destroy_both(dag, NULL);
}
END_TEST

static void require_cycle(const char *path) {
    char message[1024];
    snprintf(message, sizeof message, "graph 'etl' has a cycle: %s", path);
    bool has_cycle = false;
    REQUIRE_OK(weft_dag_has_cycle(dag, &has_cycle));
    ck_assert(has_cycle);
    REQUIRE_EQ(weft_dag_check(dag), WEFT_ECYCLE);
    ck_assert_str_eq(weft_error_message(weft_last_error()), message);
    REQUIRE_ERROR(weft_dag_order(dag, (weft_node[70]){0}), WEFT_ECYCLE, message);
    REQUIRE_ERROR(weft_dag_run(dag), WEFT_ECYCLE, message);
    REQUIRE_ERROR(weft_dag_start(dag, NULL, NULL), WEFT_ECYCLE, message);
    size_t count = 1;
    REQUIRE_OK(weft_dag_critical_path(dag, NULL, 0, &count));
    ck_assert_uint_eq(count, 0);
    destroy_both(dag, NULL);
}

START_TEST(a_cycle_is_named_without_what_leads_to_it_or_from_it) {
    dag = DAG(NULL, .name = "etl");
    add_node(dag, "report", never_runs, NULL);
    add_node(dag, "input", never_runs, NULL);
    add_node(dag, "load %s", never_runs, NULL);
    NODE(dag, NULL, never_runs, NULL, AFTER(1, 2));
    NODE(dag, "clean", never_runs, NULL, AFTER(3, 1));
    REQUIRE_OK(weft_dag_depend(dag, 0, 2));
    REQUIRE_OK(weft_dag_check(dag));
    REQUIRE_OK(weft_dag_depend(dag, 2, 4));
    REQUIRE_EQ(RUN(dag, TARGETS(1)), WEFT_ECYCLE);
    REQUIRE_STATES(dag, ".....");
    require_cycle("load %s -> clean -> #3 -> load %s");
}
END_TEST

START_TEST(a_node_that_depends_on_itself_is_a_cycle_even_after_a_run) {
    dag = DAG(NULL, .name = "etl");
    add_node(dag, "self", leave_mark, "a");
    REQUIRE_OK(weft_dag_run(dag));
    REQUIRE_OK(weft_dag_depend(dag, 0, 0));
    require_cycle("self -> self");
    ck_assert_str_eq(trail(), "a");
}
END_TEST

START_TEST(the_middle_of_a_cycle_is_left_out_only_past_64_nodes) {
    weft_node length = 64 + (weft_node)_i;
    char path[1024];
    size_t used = 0;
    dag = DAG(NULL, .name = "etl");
    for (weft_node node = 0; node < length; node++)
        add_node(dag, NULL, never_runs, NULL);
    for (weft_node node = 0; node < length; node++) {
        REQUIRE_OK(weft_dag_depend(dag, node, (node + 1) % length));
        used += (size_t)snprintf(path + used, sizeof path - used, "#%u -> ", node);
    }
    snprintf(path + used, sizeof path - used, "#0");
    if (length == 64) {
        require_cycle(path);
        return;
    }
    REQUIRE_ERROR(weft_dag_check(dag), WEFT_ECYCLE, "cycle: #0 -> #1 -> ");
    REQUIRE_ERROR(weft_dag_check(dag), WEFT_ECYCLE, " -> #63 -> #64 -> #0");
    ck_assert_ptr_null(strstr(weft_error_message(weft_last_error()), "#32 "));
    destroy_both(dag, NULL);
}
END_TEST

START_TEST(the_order_is_by_priority_then_number_and_a_serial_run_keeps_it) {
    static const weft_node orders[][7] = {{4, 2, 3, 1, 6, 0, 5}, {4, 2, 0, 3, 1, 5, 6}};
    static const char *const trails[] = {"ecdbgaf", "ecadbfg"};
    weft_pool *pool = POOL(.max_workers = 3, .default_priority = _i / WAYS ? 3 : 0);
    dag = DAG(pool, 0);
    NODE(dag, NULL, leave_mark, "a", .priority = 3);
    add_node(dag, NULL, leave_mark, "b");
    NODE(dag, NULL, leave_mark, "c", .priority = 2, .blocking = true);
    add_node(dag, NULL, leave_mark, "d");
    NODE(dag, NULL, leave_mark, "e", .priority = 1);
    NODE(dag, NULL, leave_mark, "f", .priority = 1, AFTER(0, 1));
    add_node(dag, NULL, leave_mark, "g");
    REQUIRE_OK(weft_dag_depend(dag, 1, 3));
    weft_node order[7];
    REQUIRE_OK(weft_dag_order(dag, order));
    ck_assert_mem_eq(order, orders[_i / WAYS], sizeof order);
    REQUIRE_OK(RUN_BY(_i % WAYS, pool, dag, .max_running = 1));
    ck_assert_str_eq(trail(), trails[_i / WAYS]);
    destroy_both(dag, pool);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("graph building", nodes_are_numbered_and_what_they_are_given_is_copied,
                         an_empty_graph_runs, edges_come_in_any_order_and_may_repeat,
                         a_null_graph_is_invalid, unknown_nodes_and_missing_arguments_are_invalid,
                         a_cycle_is_named_without_what_leads_to_it_or_from_it,
                         a_node_that_depends_on_itself_is_a_cycle_even_after_a_run);
    suite_add_loop(suite, a_bad_config_is_refused_and_changes_nothing, COUNT_OF(bad_nodes));
    suite_add_loop(suite, a_running_graph_can_be_asked_but_not_changed, WAYS);
    suite_add_loop(suite, the_middle_of_a_cycle_is_left_out_only_past_64_nodes, 2);
    suite_add_loop(suite, the_order_is_by_priority_then_number_and_a_serial_run_keeps_it, 2 * WAYS);
    return suite;
}
