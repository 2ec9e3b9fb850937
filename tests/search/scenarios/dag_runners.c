/* How a graph's run shares its pool: progress, limits, upsets and shortages. */
#include "dag_kit.h"

static void end_completed(graph *it) {
    SIM_CHECK(check_all_ended(it));
    weft_dag_destroy(it->dag);
    OK(weft_pool_destroy(it->pool));
}

static void add_any_retries(graph *it) {
    for (unsigned i = 0; i < it->size; i++)
        it->nodes[i].failures = sim_random(6) ? 0 : 1 + (int)sim_random(2);
}

#define OPEN_RETRYING_GRAPH(it, pool)                                                              \
    OPEN_GRAPH(it, pool, .on_failure = WEFT_DAG_RETRY, .retry.delay = WEFT_MS(0.01))

SCENARIO(dag_runs_each_node_once_in_order, .cost = 2) {
    graph it;
    OPEN_RETRYING_GRAPH(&it, any_pool());
    add_any_nodes(&it, 2 + sim_random(5));
    add_any_retries(&it);
    it.run.max_running = sim_random(4);
    OK(call_from_anywhere(it.pool, run_graph, &it));
    end_completed(&it);
}

static int meet_others(void *the_node) {
    return meet(((vertex *)the_node)->of->arg);
}

/* After a chain, which leaves the other runners idle or gone, some nodes have to run at once. */
SCENARIO(dag_blocked_node_holds_up_no_other, .cost = 2) {
    meeting all = {.party = 2 + sim_random(2)};
    graph it;
    OPEN_GRAPH(&it, NEW_POOL(.max_workers = all.party, .max_queued = any_bound()), 0);
    it.arg = &all;
    it.run.max_running = sim_random(2) ? all.party : 0;
    bool some_block = sim_random(2);
    add_any_nodes(&it, sim_random(4));
    unsigned earlier = 1U << it.size;
    for (unsigned i = 0; i < all.party; i++) {
        unsigned dependencies = sim_random(earlier);
        ADD_NODE(&it, dependencies, .blocking = some_block && sim_random(2))->also = meet_others;
    }
    OK(call_from_anywhere(it.pool, run_graph, &it));
    end_completed(&it);
}

/* The CPU nodes come first, but only one of them can have a thread. */
SCENARIO(dag_keeps_no_place_for_a_node_without_a_thread) {
    meeting all = {.party = 2};
    graph it;
    OPEN_GRAPH(&it, NEW_POOL(.max_workers = 1), 0);
    it.arg = &all;
    it.run.max_running = all.party;
    weft_priority priority = sim_random(2) ? WEFT_REALTIME : 0;
    for (int i = 0; i < 2; i++)
        ADD_NODE(&it, 0, .priority = priority)->also = meet_others;
    ADD_NODE(&it, 0, .blocking = true)->also = meet_others;
    OK(run_graph(&it));
    end_completed(&it);
}

static int take_long(void *node) {
    (void)node;
    sim_sleep(WEFT_MS(0.3));
    return 0;
}

static int run_in_a_task(graph *it) {
    weft_group *group = new_group(it->pool);
    OK(weft_group_submit(group, run_graph_here, it));
    return weft_group_destroy(group);
}

/* The leader may be asleep, with its place given to a stand-in, when the graph widens again. */
SCENARIO(dag_uses_at_most_max_workers, .cost = 4) {
    unsigned workers = 1 + sim_random(3);
    graph it;
    OPEN_GRAPH(&it, NEW_POOL(.max_workers = workers), 0);
    for (int i = 0; i < 3; i++)
        ADD_NODE(&it, 0, 0);
    vertex *last_root = &it.nodes[sim_random(3)];
    last_root->also = take_long;
    for (int i = 0; i < 5; i++)
        ADD_NODE(&it, 1U << last_root->id, 0)->also = take_long;
    OK(sim_random(2) ? run_graph(&it) : run_in_a_task(&it));
    SIM_CHECK(it.most_running <= (int)workers);
    end_completed(&it);
}

static int block_a_while(void *node) {
    return weft_blocking(take_long, node);
}

static int forget_the_crowd(void *the_node) {
    int *most_running = &((vertex *)the_node)->of->most_running;
    sim_tally(most_running, -sim_tally(most_running, 0));
    return take_long(the_node);
}

SCENARIO(dag_sheds_a_stand_in, .cost = 4, .machine.punctual = true) {
    unsigned workers = 1 + sim_random(2);
    graph it;
    OPEN_GRAPH(&it, NEW_POOL(.max_workers = workers), 0);
    while (it.size < MOST_NODES)
        ADD_NODE(&it, 0, 0)->also = take_long;
    it.nodes[sim_random(2)].also = block_a_while;
    it.nodes[MOST_NODES - 5].also = forget_the_crowd;
    OK(run_graph(&it));
    SIM_CHECK(it.most_running <= (int)workers);
    end_completed(&it);
}

SCENARIO(dag_caller_needs_no_worker) {
    graph it;
    OPEN_RETRYING_GRAPH(&it, NEW_POOL(.max_workers = 1, .max_threads = 1 + sim_random(2)));
    gate busy = {0};
    occupy_workers(it.pool, &busy, 1);
    add_any_nodes(&it, 5);
    add_any_retries(&it);
    it.run.max_running = sim_random(3);
    OK(run_graph_here(&it));
    open_gate(&busy);
    end_completed(&it);
}

SCENARIO(dag_caller_takes_a_node_that_a_blocking_one_makes_ready) {
    meeting both = {.party = 2};
    graph it;
    OPEN_GRAPH(&it, NEW_POOL(.max_workers = 1), 0);
    it.arg = &both;
    gate busy = {0};
    occupy_workers(it.pool, &busy, 1);
    ADD_NODE(&it, 0, .blocking = true)->also = meet_others;
    ADD_NODE(&it, 0, .blocking = true);
    ADD_NODE(&it, 2, 0)->also = meet_others;
    OK(run_graph_here(&it));
    open_gate(&busy);
    end_completed(&it);
}

static int await_promise(void *future) {
    return weft_future_wait(future);
}

static int keep_promise(void *promise) {
    weft_promise_resolve(promise, NULL);
    return 0;
}

SCENARIO(dag_caller_that_waits_gets_the_only_thread_as_a_stand_in) {
    weft_pool *pool = NEW_POOL(.max_workers = 1, .max_threads = 1);
    weft_promise *promise;
    weft_future *future;
    weft_dag *dag;
    OK(weft_promise_create(&promise, &future, NULL));
    OK(weft_dag_create(&dag, pool, NULL));
    OK(weft_dag_add(dag, NULL, NULL, await_promise, future));
    OK(weft_dag_add(dag, NULL, NULL, keep_promise, promise));
    OK(weft_dag_run(dag));
    weft_dag_destroy(dag);
    weft_promise_destroy(promise);
    weft_future_release(future);
    OK(weft_pool_destroy(pool));
}

static int await_a_task_unseen(void *the_node) {
    sim_latch ran = {0};
    sim_settle();
    OK(weft_submit(((vertex *)the_node)->of->pool, signal_latch, &ran));
    sim_latch_wait(&ran, 1);
    return 0;
}

/* The caller has the only seat, and the spare has the only thread. */
SCENARIO(dag_spare_without_a_seat_gives_up_its_thread) {
    graph it;
    OPEN_GRAPH(&it, NEW_POOL(.max_workers = 1, .max_threads = 1), 0);
    ADD_NODE(&it, 0, 0)->also = await_a_task_unseen;
    ADD_NODE(&it, 0, 0);
    OK(run_graph_here(&it));
    end_completed(&it);
}

SCENARIO(dag_meets_an_upset, .cost = 2) {
    graph it;
    upset trouble;
    OPEN_RETRYING_GRAPH(&it, any_pool());
    add_any_nodes(&it, 5);
    upset_begin(&trouble, it.pool);
    if (trouble.kind < SHUTS_DOWN)
        add_any_retries(&it);
    it.begun = &trouble.begun;
    it.run = (weft_dag_run_config){
        .max_running = sim_random(3), .token = trouble.token, .timeout = trouble.timeout};
    int code = run_graph(&it);
    bool is_complete = check_all_ended(&it);
    bool goes_first = sim_random(2);
    if (goes_first)
        weft_dag_destroy(it.dag);
    upset_end(&trouble, code, is_complete);
    if (!goes_first)
        weft_dag_destroy(it.dag);
}

static int do_nothing(void *arg) {
    (void)arg;
    return 0;
}

static int crowd_pool(void *the_node) {
    int code = weft_submit(((vertex *)the_node)->of->pool, do_nothing, NULL);
    SIM_CHECK(code == 0 || code == WEFT_EFULL);
    return 0;
}

/* Only the loss of a retry stops the run. That of a spare does not. */
SCENARIO(dag_in_a_full_pool, .cost = 2) {
    bool evicts = sim_random(4);
    bool retries = sim_random(2);
    graph it;
    OPEN_RETRYING_GRAPH(&it, NEW_POOL(.max_workers = 1 + sim_random(2), .max_queued = 1,
                                      .backpressure.when_full =
                                          evicts ? WEFT_FULL_DISCARD_OLDEST : WEFT_FULL_REFUSE));
    add_any_nodes(&it, 6);
    for (unsigned i = 0; i < it.size; i++) {
        it.nodes[i].also = crowd_pool;
        it.nodes[i].failures = retries && i == 0;
    }
    int code = run_graph_here(&it);
    SIM_CHECK_EQ(check_all_ended(&it), code == 0);
    SIM_CHECK(code == 0 || (evicts && retries && code == WEFT_ECANCELED));
    weft_dag_destroy(it.dag);
    (void)weft_pool_destroy(it.pool);
    weft_clear_error();
}

SCENARIO(dag_meets_refusals, .sweep = true, .cost = 40) {
    graph it;
    sim_hold_faults(true);
    OPEN_RETRYING_GRAPH(&it, NEW_POOL(.max_workers = 2));
    sim_limit_idle(WEFT_FOREVER);
    add_any_nodes(&it, 4);
    add_any_retries(&it);
    it.run.max_running = sim_random(3);
    sim_hold_faults(false);
    int code = run_graph_here(&it);
    sim_hold_faults(true);
    if (code == 0 || final_state(&it.nodes[0]) != WEFT_NODE_PENDING)
        SIM_CHECK_EQ(check_all_ended(&it), code == 0);
    SIM_CHECK(code == 0 ||
              (sim_count().faults > 0 && (code == WEFT_ENOMEM || code == NODE_FAILED)));
    weft_dag_destroy(it.dag);
    OK(weft_pool_destroy(it.pool));
    weft_clear_error();
}

static int count_by_index(size_t index, void *runs) {
    take_a_while();
    return count_run((int *)runs + index);
}

static int nest(void *the_node) {
    vertex *node = the_node;
    if (sim_random(2)) {
        int runs[2] = {0};
        OK(weft_map(node->of->pool, COUNT_OF(runs), count_by_index, runs, NULL));
        SIM_CHECK(runs[0] == 1 && runs[1] == 1);
        return 0;
    }
    graph inner;
    OPEN_GRAPH(&inner, node->of->pool, 0);
    add_any_nodes(&inner, 3);
    OK(run_graph(&inner));
    SIM_CHECK(check_all_ended(&inner));
    weft_dag_destroy(inner.dag);
    SIM_CHECK_EQ(weft_dag_current(NULL), node->id);
    return 0;
}

SCENARIO(dag_nodes_run_graphs_and_maps, .cost = 4) {
    graph it;
    OPEN_GRAPH(&it, any_pool(), 0);
    add_any_nodes(&it, 3);
    it.nodes[0].also = it.nodes[2].also = nest;
    OK(call_from_anywhere(it.pool, run_graph, &it));
    end_completed(&it);
}

/* One that the pool cannot see. */
typedef struct {
    int takers;
    sim_latch released;
} plain_lock;

static int run_graph_under_lock(void *the_node) {
    graph *outer = ((vertex *)the_node)->of;
    plain_lock *lock = outer->arg;
    sim_latch_wait(&lock->released, (unsigned)sim_tally(&lock->takers, 1) - 1);
    graph inner;
    OPEN_RETRYING_GRAPH(&inner, outer->pool);
    add_any_nodes(&inner, 3);
    inner.nodes[0].failures = 1;
    OK(run_graph_here(&inner));
    weft_dag_destroy(inner.dag);
    sim_latch_signal(&lock->released);
    return 0;
}

SCENARIO(dag_nodes_hold_one_lock_around_their_runs, .cost = 4) {
    plain_lock lock = {0};
    graph it;
    OPEN_GRAPH(&it, NEW_POOL(.max_workers = 1 + sim_random(2)), 0);
    it.arg = &lock;
    for (int i = 0; i < 3; i++)
        ADD_NODE(&it, 0, 0)->also = run_graph_under_lock;
    OK(run_graph(&it));
    end_completed(&it);
}

static int submit_higher_work(void *the_node) {
    graph *it = ((vertex *)the_node)->of;
    OK(weft_submit_at(it->pool, WEFT_REALTIME, signal_latch, it->arg));
    return take_long(NULL);
}

static int follow_higher_work(void *the_node) {
    sim_latch_wait(((vertex *)the_node)->of->arg, 1);
    return 0;
}

SCENARIO(dag_gives_way_to_higher_work, .machine.punctual = true) {
    sim_latch ran = {0};
    graph it;
    OPEN_GRAPH(&it, NEW_POOL(.max_workers = 1), 0);
    it.arg = &ran;
    ADD_NODE(&it, 0, 0)->also = submit_higher_work;
    ADD_NODE(&it, 1, 0)->also = follow_higher_work;
    OK(run_in_a_task(&it));
    end_completed(&it);
}
