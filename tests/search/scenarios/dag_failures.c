/* What follows a node's failure, and a stop. */
#include "dag_kit.h"

static void end_failed(graph *it) {
    SIM_CHECK(!check_all_ended(it));
    weft_dag_destroy(it->dag);
    OK(weft_pool_destroy(it->pool));
    weft_clear_error();
}

static int check_for_stop(void *node) {
    (void)node;
    return weft_check();
}

static int run_and_see_failure(void *the_graph) {
    graph *it = the_graph;
    SIM_CHECK_EQ(run_graph(it), NODE_FAILED);
    weft_dag_stats stats;
    OK(weft_dag_get_stats(it->dag, &stats));
    SIM_CHECK_EQ(stats.failed_node, ((vertex *)it->arg)->id);
    SIM_CHECK_EQ(stats.by_state[WEFT_NODE_FAILED], 1);
    return 0;
}

static vertex *add_nodes_with_one_failure(graph *it) {
    add_any_nodes(it, 6);
    vertex *failing = it->arg = &it->nodes[sim_random(4)];
    failing->failures = 1;
    it->run.max_running = sim_random(4);
    return failing;
}

SCENARIO(dag_fails_fast, .cost = 2) {
    graph it;
    OPEN_GRAPH(&it, any_pool(), 0);
    add_nodes_with_one_failure(&it);
    for (unsigned i = 0; i < it.size; i++)
        it.nodes[i].also = check_for_stop;
    OK(call_from_anywhere(it.pool, run_and_see_failure, &it));
    for (unsigned i = 0; i < it.size; i++)
        SIM_CHECK(final_state(&it.nodes[i]) != WEFT_NODE_SKIPPED);
    end_failed(&it);
}

SCENARIO(dag_skips_just_the_descendants, .cost = 2) {
    graph it;
    OPEN_GRAPH(&it, any_pool(), .on_failure = WEFT_DAG_CONTINUE);
    const vertex *failing = add_nodes_with_one_failure(&it);
    OK(call_from_anywhere(it.pool, run_and_see_failure, &it));
    unsigned doomed = 1U << failing->id;
    for (const vertex *node = it.nodes; node < it.nodes + it.size; node++) {
        bool is_skipped = node->dependencies & doomed;
        doomed |= (unsigned)is_skipped << node->id;
        if (node != failing)
            SIM_CHECK_EQ(final_state(node), is_skipped ? WEFT_NODE_SKIPPED : WEFT_NODE_COMPLETED);
    }
    end_failed(&it);
}

typedef struct {
    sim_thread *bystander;
    sim_latch other_has_begun, has_bystander;
} stall;

static int stall_after_ending(void *the_node) {
    stall *it = ((vertex *)the_node)->of->arg;
    it->bystander = sim_self();
    sim_latch_wait(&it->other_has_begun, 1);
    sim_latch_signal(&it->has_bystander);
    sim_suspend_after(sim_self(), sim_random(24));
    return 0;
}

static int fail_during_the_stall(void *the_node) {
    stall *it = ((vertex *)the_node)->of->arg;
    sim_latch_signal(&it->other_has_begun);
    sim_sleep(WEFT_MS(0.1));
    return NODE_FAILED;
}

/* Another runner may have passed the gate, and be about to take whatever is queued. */
SCENARIO(dag_failing_fast_skips_nothing, .machine.punctual = true) {
    stall other = {0};
    graph it;
    OPEN_GRAPH(&it, NEW_POOL(.max_workers = 2), 0);
    it.arg = &other;
    ADD_NODE(&it, 0, 0)->also = stall_after_ending;
    ADD_NODE(&it, 0, 0)->also = fail_during_the_stall;
    const vertex *dependent = ADD_NODE(&it, 2, 0);
    OK(weft_dag_start(it.dag, NULL, NULL));
    sim_latch_wait(&other.has_bystander, 1);
    sim_sleep(WEFT_MS(1));
    sim_resume(other.bystander);
    SIM_CHECK_EQ(weft_dag_wait(it.dag), NODE_FAILED);
    SIM_CHECK_EQ(final_state(dependent), WEFT_NODE_CANCELED);
    end_failed(&it);
}

static int never_fall_back(const weft_error *failure, void *arg) {
    (void)arg;
    sim_check_failed("a fallback ran for '%s'", weft_error_message(failure));
}

static int cancel_and_pass_it_on(void *the_node) {
    weft_dag_cancel(((vertex *)the_node)->of->dag);
    return weft_check();
}

SCENARIO(dag_neither_retries_nor_falls_back_for_a_stop, .cost = 2) {
    graph it;
    OPEN_GRAPH(&it, NEW_POOL(.max_workers = 2), 0);
    weft_dag_policy ending = sim_random(2) ? WEFT_DAG_CONTINUE : WEFT_DAG_FAIL_FAST;
    weft_dag_policy retry = sim_random(2) ? WEFT_DAG_RETRY : 0;
    vertex *stopped = ADD_NODE(&it, 0, .on_failure = ending | retry | WEFT_DAG_FALLBACK,
                               .fallback = never_fall_back, .blocking = sim_random(2));
    stopped->also = cancel_and_pass_it_on;
    vertex *dependent = ADD_NODE(&it, 1, 0);
    SIM_CHECK_EQ(run_graph(&it), WEFT_ECANCELED);
    SIM_CHECK_EQ(final_state(stopped), WEFT_NODE_CANCELED);
    SIM_CHECK_EQ(final_state(dependent), WEFT_NODE_CANCELED);
    end_failed(&it);
}

static int stop_somehow(void *the_node) {
    graph *it = ((vertex *)the_node)->of;
    unsigned way = sim_random(3);
    if (way == 1)
        weft_dag_cancel(it->dag);
    else if (way == 2)
        weft_token_cancel(it->run.token);
    return way == 0 ? NODE_FAILED : 0;
}

SCENARIO(dag_stop_ends_a_delay, .cost = 2) {
    graph it;
    OPEN_GRAPH(&it, NEW_POOL(.max_workers = 1 + sim_random(2)), 0);
    ADD_NODE(&it, 0, .on_failure = WEFT_DAG_RETRY, .retry.delay = WEFT_MS(100000),
             .blocking = sim_random(2))
        ->failures = 1;
    ADD_NODE(&it, 0, .blocking = sim_random(2));
    ADD_NODE(&it, 2, .blocking = sim_random(2))->also = stop_somehow;
    OK(weft_token_create(&it.run.token, NULL));
    int code = call_from_anywhere(it.pool, run_graph, &it);
    SIM_CHECK(code == NODE_FAILED || code == WEFT_ECANCELED);
    weft_token_destroy(it.run.token);
    end_failed(&it);
}

static int fail_plainly(void *arg) {
    (void)arg;
    return NODE_FAILED;
}

static void cancel_at_retry(weft_node node, weft_node_state from, weft_node_state to, void *dag) {
    (void)node;
    if (from == WEFT_NODE_RUNNING && to == WEFT_NODE_READY)
        weft_dag_cancel(*(weft_dag **)dag);
}

SCENARIO(dag_stop_refuses_a_retry, .cost = 4) {
    weft_pool *pool = any_pool();
    weft_dag *dag;
    OK(weft_dag_create(&dag, pool,
                       &(weft_dag_config){.on_state = cancel_at_retry, .on_state_arg = &dag}));
    OK(weft_dag_add_with(dag, NULL, NULL, fail_plainly, NULL,
                         &(weft_node_config){.on_failure = WEFT_DAG_RETRY | WEFT_DAG_FALLBACK,
                                             .fallback = never_fall_back,
                                             .blocking = sim_random(2)}));
    SIM_CHECK_EQ(weft_dag_run(dag), WEFT_ECANCELED);
    weft_node_info info;
    OK(weft_dag_get_node(dag, 0, &info));
    SIM_CHECK_EQ(info.state, WEFT_NODE_CANCELED);
    weft_dag_destroy(dag);
    OK(weft_pool_destroy(pool));
    weft_clear_error();
}

static int sleep_for_ever(void *the_node) {
    ((vertex *)the_node)->runs++;
    return weft_sleep(WEFT_FOREVER);
}

static int make_up_for_timeout(const weft_error *failure, void *the_node) {
    SIM_CHECK_EQ(weft_error_code(failure), WEFT_ETIMEDOUT);
    SIM_CHECK_EQ(((vertex *)the_node)->runs, 2);
    return weft_dag_set_result("node", the_node, NULL);
}

SCENARIO(dag_node_times_out_twice_and_falls_back, .cost = 2) {
    graph it;
    OPEN_GRAPH(&it, any_pool(), 0);
    add_any_nodes(&it, 2);
    vertex *slow = &it.nodes[it.size];
    slow->of = &it;
    weft_node_config config = {.on_failure = WEFT_DAG_RETRY | WEFT_DAG_FALLBACK,
                               .retry = {.max_attempts = 2, .delay = WEFT_MS(0.01)},
                               .fallback = make_up_for_timeout,
                               .timeout = WEFT_MS(0.02),
                               .blocking = sim_random(2)};
    OK(weft_dag_add_with(it.dag, &slow->id, "slow", sleep_for_ever, slow, &config));
    OK(call_from_anywhere(it.pool, run_graph, &it));
    void *result;
    OK(weft_dag_get_result(it.dag, slow->id, "node", &result));
    SIM_CHECK(result == slow && check_all_ended(&it));
    weft_dag_destroy(it.dag);
    OK(weft_pool_destroy(it.pool));
}
