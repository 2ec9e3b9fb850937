/* Reaching a graph from other threads, and from its own run: queries, cancel, wait and destroy. */
#include "dag_kit.h"

#include <string.h>

/* ---- Results and queries ---- */

static void free_number(void *number) {
    sim_free(number, sizeof(int));
}

static int set_number(void *arg) {
    (void)arg;
    int *number = sim_alloc(sizeof *number);
    *number = (int)weft_dag_current(NULL);
    return weft_dag_set_result("number", number, free_number);
}

/* False if it has none yet. */
static bool read_number(weft_dag *dag, weft_node node) {
    void *number;
    if (weft_dag_get_result(dag, node, "number", &number) != 0) {
        weft_clear_error();
        return false;
    }
    SIM_CHECK_EQ(*(int *)number, node);
    return true;
}

enum { ROOTS = 3 };

static int read_numbers(void *dag) {
    for (weft_node node = 0; node < ROOTS; node++)
        SIM_CHECK(read_number(dag, node));
    return 0;
}

static int maybe_set_number(void *arg) {
    take_a_while();
    return sim_random(2) ? set_number(arg) : 0;
}

static weft_dag *new_fan_in(weft_pool *pool, weft_fn root, weft_fn sink) {
    weft_dag *dag;
    OK(weft_dag_create(&dag, pool, &(weft_dag_config){.measure = sim_random(2)}));
    for (weft_node node = 0; node < ROOTS; node++)
        OK(weft_dag_add(dag, NULL, NULL, root, NULL));
    OK(weft_dag_add(dag, NULL, NULL, sink, dag));
    for (weft_node node = 0; node < ROOTS; node++)
        OK(weft_dag_depend(dag, ROOTS, node));
    return dag;
}

static int set_number_at_a_meeting(void *arg) {
    static int arrived;
    sim_tally(&arrived, 1);
    await_tally(&arrived, 2);
    dawdle();
    return set_number(arg);
}

SCENARIO(dag_results_reach_dependents) {
    weft_pool *pool = NEW_POOL(.max_workers = 2 + sim_random(2));
    weft_dag *dag = new_fan_in(pool, set_number_at_a_meeting, read_numbers);
    OK(weft_dag_run(dag));
    OK(read_numbers(dag));
    OK(weft_pool_destroy(pool));
    weft_dag_destroy(dag);
}

static void inspect(weft_dag *dag, bool reads_results) {
    for (int i = 0; i < 8; i++) {
        weft_node node = sim_random(ROOTS);
        weft_node_info info;
        take_a_while();
        if (reads_results && sim_random(2)) {
            read_number(dag, node);
            continue;
        }
        OK(weft_dag_get_node(dag, node, &info));
        SIM_CHECK_EQ(info.attempts, info.state == WEFT_NODE_COMPLETED);
        SIM_CHECK(!reads_results || !info.result_type || strcmp(info.result_type, "number") == 0);
    }
    weft_dag_stats stats;
    OK(weft_dag_get_stats(dag, &stats));
    SIM_CHECK(stats.critical_nodes <= 2);
}

static void run_once(void *dag) {
    OK(weft_dag_run(dag));
}

static void run_twice(void *dag) {
    run_once(dag);
    run_once(dag);
}

/* What it lends lasts only until the next run, so that is not read if there will be one. */
SCENARIO(dag_is_inspected_as_it_runs) {
    weft_pool *pool = NEW_POOL(.max_workers = 1 + sim_random(3));
    weft_dag *dag = new_fan_in(pool, maybe_set_number, maybe_set_number);
    bool runs_once = sim_random(4);
    sim_thread *leader = sim_spawn(runs_once ? run_once : run_twice, dag);
    inspect(dag, runs_once);
    sim_join(leader);
    weft_dag_destroy(dag);
    OK(weft_pool_destroy(pool));
}

SCENARIO(dag_can_change_once_its_run_is_over) {
    weft_pool *pool = NEW_POOL(.max_workers = 2);
    weft_dag *dag = new_fan_in(pool, maybe_set_number, maybe_set_number);
    OK(weft_dag_start(dag, NULL, NULL));
    while (weft_dag_depend(dag, 1, 0) == WEFT_EINVAL)
        sim_sleep(WEFT_MS(0.005));
    OK(weft_dag_run(dag));
    weft_dag_destroy(dag);
    OK(weft_pool_destroy(pool));
    weft_clear_error();
}

/* ---- Beginnings and ends ---- */

static void cancel_graph(void *the_graph) {
    dawdle();
    weft_dag_cancel(((graph *)the_graph)->dag);
}

static void run_or_be_canceled(void *the_graph) {
    int code = run_graph(the_graph);
    SIM_CHECK_EQ(code, check_all_ended(the_graph) ? 0 : WEFT_ECANCELED);
    weft_clear_error();
}

SCENARIO(dag_cancel_races_with_a_run, .cost = 2) {
    graph it;
    OPEN_GRAPH(&it, any_pool(), 0);
    add_any_nodes(&it, 3);
    if (sim_random(2))
        race(run_or_be_canceled, &it, cancel_graph, &it, 200);
    else
        race(cancel_graph, &it, run_or_be_canceled, &it, 40);
    weft_dag_destroy(it.dag);
    (void)weft_pool_destroy(it.pool);
    weft_clear_error();
}

static void cancel_dag(void *dag) {
    weft_dag_cancel(dag);
}

static int set_canceling_result(void *dag) {
    return weft_dag_set_result("graph", dag, cancel_dag);
}

/* A run destroys the last one's results before it has anything else to cancel. */
SCENARIO(dag_is_canceled_as_its_run_begins, .cost = 10) {
    weft_pool *pool = NEW_POOL(.max_workers = 1);
    weft_dag *dag;
    OK(weft_dag_create(&dag, pool, NULL));
    OK(weft_dag_add(dag, NULL, NULL, set_canceling_result, dag));
    OK(weft_dag_run(dag));
    SIM_CHECK_EQ(weft_dag_run(dag), WEFT_ECANCELED);
    weft_dag_destroy(dag);
    OK(weft_pool_destroy(pool));
    weft_clear_error();
}

static int sleep_until_canceled(void *arg) {
    (void)arg;
    return weft_sleep(WEFT_FOREVER);
}

SCENARIO(dag_cancel_reaches_a_run_that_has_just_started) {
    weft_pool *pool = NEW_POOL(.max_workers = 1);
    weft_dag *dag;
    OK(weft_dag_create(&dag, pool, NULL));
    OK(weft_dag_add(dag, NULL, NULL, sleep_until_canceled, NULL));
    if (sim_random(4) == 0)
        weft_pool_pause(pool);
    OK(weft_dag_start(dag, NULL, NULL));
    take_a_while();
    weft_dag_cancel(dag);
    SIM_CHECK_EQ(weft_dag_wait(dag), WEFT_ECANCELED);
    weft_dag_destroy(dag);
    (void)weft_pool_destroy(pool);
    weft_clear_error();
}

typedef struct {
    weft_dag *dag;
    int starts, runs;
} rivals;

static int count_slowly(void *the_rivals) {
    sim_sleep(WEFT_MS(0.05) * sim_tally(&((rivals *)the_rivals)->runs, 0) * 10);
    sim_tally(&((rivals *)the_rivals)->runs, 1);
    return 0;
}

static void try_to_start(void *the_rivals) {
    rivals *both = the_rivals;
    int code = weft_dag_start(both->dag, NULL, NULL);
    SIM_CHECK(code == 0 || code == WEFT_EINVAL);
    sim_tally(&both->starts, code == 0);
    weft_clear_error();
}

/* A run may be over, and the next begun, before its own start has returned. */
SCENARIO(dag_wait_is_for_the_latest_start) {
    weft_pool *pool = NEW_POOL(.max_workers = 1);
    rivals both = {0};
    OK(weft_dag_create(&both.dag, pool, NULL));
    OK(weft_dag_add(both.dag, NULL, NULL, count_slowly, &both));
    race(try_to_start, &both, try_to_start, &both, 100);
    OK(weft_dag_wait(both.dag));
    SIM_CHECK_EQ(sim_tally(&both.runs, 0), both.starts);
    weft_dag_destroy(both.dag);
    OK(weft_pool_destroy(pool));
}

SCENARIO(dag_destroy_finishes_a_started_run, .cost = 2) {
    graph it;
    OPEN_GRAPH(&it, any_pool(), 0);
    add_any_nodes(&it, 4);
    if (sim_random(2))
        weft_pool_pause(it.pool);
    OK(weft_dag_start(it.dag, NULL, NULL));
    weft_dag_destroy(it.dag);
    for (unsigned i = 0; i < it.size; i++)
        SIM_CHECK_EQ(it.nodes[i].runs, 1);
    OK(weft_pool_destroy(it.pool));
}

typedef struct {
    weft_dag *dag;
    enum { BY_NODE, BY_CALLBACK, BY_LAST_CALLBACK, BY_DESTRUCTOR, DESTROYERS } destroyer;
    bool is_started;
} doomed;

static void destroy_graph(void *the_doomed) {
    weft_dag_destroy(((doomed *)the_doomed)->dag);
}

static int destroy_and_fail(void *the_doomed) {
    doomed *it = the_doomed;
    if (it->destroyer == BY_NODE)
        destroy_graph(it);
    else if (it->destroyer == BY_DESTRUCTOR)
        OK(weft_dag_set_result("graph", it, destroy_graph));
    return NODE_FAILED;
}

static void destroy_on_end(weft_node node, weft_node_state from, weft_node_state to, void *arg) {
    (void)node;
    (void)from;
    doomed *it = arg;
    if (to == WEFT_NODE_CANCELED && it->is_started)
        SIM_CHECK_EQ(weft_dag_wait(it->dag), WEFT_EDEADLOCK);
    if ((it->destroyer == BY_CALLBACK && to == WEFT_NODE_FAILED) ||
        (it->destroyer == BY_LAST_CALLBACK && to == WEFT_NODE_CANCELED))
        destroy_graph(it);
}

SCENARIO(dag_is_destroyed_by_its_own_run) {
    weft_pool *pool = any_pool();
    doomed it = {.destroyer = sim_random(DESTROYERS), .is_started = sim_random(4)};
    OK(weft_dag_create(&it.dag, pool,
                       &(weft_dag_config){.on_state = destroy_on_end, .on_state_arg = &it}));
    OK(weft_dag_add_with(it.dag, NULL, "first", destroy_and_fail, &it,
                         &(weft_node_config){.blocking = sim_random(2)}));
    OK(weft_dag_add(it.dag, NULL, "second", set_number, NULL));
    OK(weft_dag_depend(it.dag, 1, 0));
    if (!it.is_started) {
        SIM_CHECK_EQ(weft_dag_run(it.dag), NODE_FAILED);
    } else {
        weft_future *future;
        OK(weft_dag_start(it.dag, &future, NULL));
        SIM_CHECK_EQ(weft_future_wait(future), NODE_FAILED);
        SIM_CHECK(strcmp(weft_failure_at(0)->label, "first") == 0);
        weft_future_release(future);
    }
    OK(weft_pool_destroy(pool));
    weft_clear_error();
}
