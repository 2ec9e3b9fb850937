/* Nodes' results: who may read them, and when each is destroyed. */
#include "flow/dags.h"

static weft_pool *pool;
static weft_dag *dag;

/* A value is a plain count of the times that it has been destroyed. */
static void destroy_value(void *value) {
    ++*(unsigned *)value;
}

static int set_value(void *value) {
    char type[] = "table";
    int code = weft_dag_set_result(type, value, destroy_value);
    type[0] = 'c';
    return code;
}

static void *value_of(weft_node node) {
    void *value;
    REQUIRE_OK(weft_dag_get_result(dag, node, "table", &value));
    return value;
}

static void require_no_result(weft_node node, const char *type, const char *reason) {
    void *value = &node;
    REQUIRE_INVALID(weft_dag_get_result(dag, node, type, &value), reason);
    REQUIRE(value == NULL);
}

static int add_inputs(void *unused) {
    (void)unused;
    weft_dag *own;
    weft_node node = weft_dag_current(&own);
    REQUIRE(own == dag);
    uintptr_t sum = node < 2 ? node : (uintptr_t)value_of(node - 1) + (uintptr_t)value_of(node - 2);
    return weft_dag_set_result("table", (void *)sum, NULL);
}

START_TEST(dependents_and_the_caller_read_results) {
    pool = POOL(.max_workers = 3);
    dag = DAG(pool, 0);
    for (weft_node node = 0; node <= 40; node++) {
        NODE(dag, NULL, add_inputs, NULL, .blocking = node % 3 == 0);
        for (weft_node back = 1; back <= 2 && back <= node; back++)
            REQUIRE_OK(weft_dag_depend(dag, node, node - back));
    }
    REQUIRE_OK(RUN_BY(_i, pool, dag, 0));
    ck_assert_uint_eq((uintptr_t)value_of(40), 102334155);
    ck_assert_ptr_null(value_of(0));
    destroy_both(dag, pool);
}
END_TEST

static int set_and_read_back(void *value) {
    REQUIRE_OK(set_value(value));
    require_no_result(weft_dag_current(NULL), "table", "running");
    REQUIRE(info_of(dag, weft_dag_current(NULL)).result_type == NULL);
    return 0;
}

static int set_and_fail(void *value) {
    REQUIRE_OK(set_value(value));
    return fail_plainly(NULL);
}

START_TEST(a_result_that_is_not_there_is_an_error_that_says_why) {
    unsigned values[2] = {0};
    dag = DAG(NULL, .on_failure = WEFT_DAG_CONTINUE);
    add_node(dag, "extract", set_and_read_back, &values[0]);
    add_node(dag, NULL, do_nothing, NULL);
    add_node(dag, NULL, set_and_fail, &values[1]);
    NODE(dag, NULL, never_runs, NULL, AFTER(2));
    require_no_result(0, "table", "pending");
    REQUIRE_EQ(weft_dag_run(dag), TASK_FAILURE);
    ck_assert(values[0] == 0 && values[1] == 1);
    require_no_result(0, "chair", "chair");
    require_no_result(0, "tabl", "table");
    require_no_result(0, "tables", "extract");
    require_no_result(0, NULL, "NULL");
    require_no_result(1, "table", "no result");
    require_no_result(2, "table", "failed");
    require_no_result(3, "table", "skipped");
    REQUIRE_INVALID(weft_dag_get_result(dag, 0, "table", NULL), "NULL");
    ck_assert_str_eq(info_of(dag, 0).result_type, "table");
    ck_assert(info_of(dag, 1).result_type == NULL && info_of(dag, 2).result_type == NULL);
    destroy_both(dag, NULL);
    ck_assert(values[0] == 1 && values[1] == 1);
}
END_TEST

START_TEST(a_result_lasts_until_the_next_run) {
    unsigned values[2] = {0};
    dag = DAG(NULL, 0);
    add_node(dag, NULL, set_value, &values[0]);
    add_node(dag, NULL, set_value, &values[1]);
    REQUIRE_OK(RUN_BY(_i, NULL, dag, 0));
    for (int i = 0; i < 5000; i++)
        NODE(dag, "more", set_value, NULL, AFTER(0));
    REQUIRE_OK(weft_dag_check(dag));
    ck_assert(value_of(0) == &values[0] && value_of(1) == &values[1]);
    ck_assert(values[0] == 0 && values[1] == 0);
    REQUIRE_OK(RUN_BY(_i, NULL, dag, TARGETS(5001)));
    ck_assert(values[0] == 1 && values[1] == 1);
    require_no_result(1, "table", "pending");
    destroy_both(dag, NULL);
    ck_assert(values[0] == 2 && values[1] == 1);
}
END_TEST

static int change_mind(void *arg) {
    unsigned *values = arg;
    REQUIRE_OK(weft_dag_set_result("draft", &values[0], destroy_value));
    REQUIRE_OK(set_value(&values[1]));
    REQUIRE_INVALID(weft_dag_set_result(NULL, &values[2], destroy_value), "NULL");
    REQUIRE(values[0] == 1 && values[1] == 0 && values[2] == 1);
    return 0;
}

START_TEST(a_value_that_is_replaced_or_refused_is_destroyed) {
    unsigned values[4] = {0};
    dag = DAG(NULL, 0);
    add_node(dag, NULL, change_mind, values);
    REQUIRE_OK(weft_dag_run(dag));
    ck_assert_ptr_eq(value_of(0), &values[1]);
    REQUIRE_INVALID(set_value(&values[3]), "node");
    destroy_both(dag, NULL);
    ck_assert_mem_eq(values, ((unsigned[]){1, 1, 1, 1}), sizeof values);
}
END_TEST

struct attempts {
    unsigned values[4], count;
};

static int set_next_and_fail(void *arg) {
    struct attempts *attempts = arg;
    REQUIRE(attempts->count == 0 || attempts->values[attempts->count - 1] == 1);
    return set_and_fail(&attempts->values[attempts->count++]);
}

static int set_last(const weft_error *failure, void *arg) {
    struct attempts *attempts = arg;
    REQUIRE(failure != NULL && attempts->values[2] == 1);
    return set_value(&attempts->values[3]);
}

START_TEST(each_failed_attempt_loses_its_value_and_a_fallback_can_set_one) {
    struct attempts with = {0}, without = {0};
    dag = DAG(NULL, .on_failure = WEFT_DAG_RETRY | WEFT_DAG_FALLBACK, .retry.delay = 1);
    NODE(dag, NULL, set_next_and_fail, &with, .fallback = set_last, .blocking = _i);
    NODE(dag, NULL, set_next_and_fail, &without, .fallback = make_up_for_it, .blocking = _i);
    REQUIRE_OK(weft_dag_run(dag));
    ck_assert(value_of(0) == &with.values[3] && with.values[3] == 0);
    require_no_result(1, "table", "no result");
    destroy_both(dag, NULL);
    ck_assert_mem_eq(with.values, ((unsigned[]){1, 1, 1, 1}), sizeof with.values);
    ck_assert_mem_eq(without.values, ((unsigned[]){1, 1, 1, 0}), sizeof without.values);
}
END_TEST

static void fail_as_destroyed(void *value) {
    destroy_value(value);
    weft_fail(7, "a destructor's own trouble");
}

static int set_noisy_value(void *value) {
    return weft_dag_set_result("table", value, fail_as_destroyed);
}

static int set_noisy_value_and_fail(void *value) {
    REQUIRE_OK(set_noisy_value(value));
    return fail_plainly(NULL);
}

START_TEST(a_destructor_does_not_disturb_the_error) {
    unsigned value = 0;
    dag = DAG(NULL, 0);
    add_node(dag, NULL, set_noisy_value, &value);
    NODE(dag, NULL, set_noisy_value_and_fail, &value, AFTER(0));
    REQUIRE_INVALID(set_noisy_value(&value), "node");
    REQUIRE_ERROR(weft_dag_run(dag), TASK_FAILURE, TASK_MESSAGE);
    destroy_both(dag, NULL);
    ck_assert_str_eq(weft_error_message(weft_last_error()), TASK_MESSAGE);
    ck_assert_uint_eq(value, 3);
}
END_TEST

static int be_outside(void *unused) {
    weft_dag *own = dag;
    REQUIRE(weft_dag_current(&own) == WEFT_NO_NODE && own == NULL);
    REQUIRE_INVALID(set_value(unused), "node");
    return 0;
}

static int set_from_a_part(void *values) {
    unsigned *value = (unsigned *)values + 1;
    weft_group *group = group_in(pool);
    REQUIRE_OK(weft_group_submit(group, be_outside, NULL));
    REQUIRE_OK(weft_group_destroy(group));

    weft_dag *inner = DAG(pool, 0);
    add_node(inner, NULL, set_value, values);
    REQUIRE_OK(weft_dag_run(inner));
    weft_dag_destroy(inner);
    REQUIRE_EQ(*(unsigned *)values, 1);

    REQUIRE_OK(as_stolen_job(set_value, value++));
    REQUIRE_OK(as_helper_body(pool, set_value, value++));
    REQUIRE_OK(weft_blocking(set_value, value++));
    return weft_shielded(set_value, value);
}

START_TEST(a_nodes_jobs_and_loops_are_part_of_it_but_its_tasks_and_graphs_are_not) {
    unsigned values[5] = {0};
    pool = POOL(.max_workers = 2);
    dag = DAG(pool, 0);
    add_node(dag, NULL, do_nothing, NULL);
    NODE(dag, NULL, set_from_a_part, values, AFTER(0));
    REQUIRE_OK(RUN_BY(_i, pool, dag, 0));
    be_outside(NULL);
    ck_assert_ptr_eq(value_of(1), &values[4]);
    ck_assert_mem_eq(values, ((unsigned[]){1, 1, 1, 1, 0}), sizeof values);
    destroy_both(dag, pool);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("graph results", a_result_that_is_not_there_is_an_error_that_says_why,
                         a_value_that_is_replaced_or_refused_is_destroyed,
                         a_destructor_does_not_disturb_the_error);
    SUITE_ADD_LOOPS(suite, WAYS, dependents_and_the_caller_read_results,
                    a_result_lasts_until_the_next_run,
                    a_nodes_jobs_and_loops_are_part_of_it_but_its_tasks_and_graphs_are_not);
    suite_add_loop(suite, each_failed_attempt_loses_its_value_and_a_fallback_can_set_one, 2);
    return suite;
}
