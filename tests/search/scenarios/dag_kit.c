#include "dag_kit.h"

static bool is_allowed(weft_node_state from, weft_node_state to) {
    if (from == WEFT_NODE_PENDING)
        return to == WEFT_NODE_READY || to == WEFT_NODE_SKIPPED || to == WEFT_NODE_CANCELED;
    if (from == WEFT_NODE_READY)
        return to == WEFT_NODE_RUNNING || to == WEFT_NODE_CANCELED;
    return from == WEFT_NODE_RUNNING && to != WEFT_NODE_PENDING && to != WEFT_NODE_RUNNING &&
           to != WEFT_NODE_SKIPPED;
}

static void check_dependencies(const vertex *node) {
    const graph *it = node->of;
    for (const vertex *on = it->nodes; on < it->nodes + it->size; on++) {
        if (!(node->dependencies >> on->id & 1))
            continue;
        SIM_CHECK_EQ(on->runs, on->failures + 1);
        SIM_CHECK(!it->is_watched || on->state == WEFT_NODE_COMPLETED);
    }
}

static void watch(weft_node id, weft_node_state from, weft_node_state to, void *the_graph) {
    vertex *node = &((graph *)the_graph)->nodes[id];
    SIM_CHECK_EQ(from, node->state);
    SIM_CHECK(is_allowed(from, to));
    if (to == WEFT_NODE_READY)
        check_dependencies(node);
    node->state = to;
}

void open_graph(graph *it, weft_pool *pool, weft_dag_config config) {
    *it = (graph){.pool = pool, .is_watched = sim_random(2)};
    config.on_state = it->is_watched ? watch : NULL;
    config.on_state_arg = it;
    OK(weft_dag_create(&it->dag, pool, &config));
}

static int visit(void *the_node) {
    vertex *node = the_node;
    graph *it = node->of;
    SIM_CHECK_EQ(weft_dag_current(NULL), node->id);
    SIM_CHECK(!weft_last_error());
    check_dependencies(node);
    SIM_CHECK(node->runs <= node->failures);
    int counts = it->run.max_running || !node->blocking;
    int beyond = sim_tally(&it->running, counts) - sim_tally(&it->most_running, 0);
    sim_tally(&it->most_running, beyond > 0 ? beyond : 0);
    if (it->begun)
        sim_latch_signal(it->begun);
    take_a_while();
    int code = node->also ? node->also(node) : 0;
    sim_tally(&it->running, -counts);
    return node->runs++ < node->failures ? NODE_FAILED : code;
}

vertex *add_node(graph *it, unsigned dependencies, weft_node_config config) {
    vertex *node = &it->nodes[it->size++];
    *node = (vertex){.of = it, .dependencies = dependencies, .blocking = config.blocking};
    OK(weft_dag_add_with(it->dag, &node->id, NULL, visit, node, &config));
    for (weft_node on = 0; on < node->id; on++)
        if (dependencies >> on & 1)
            OK(weft_dag_depend(it->dag, node->id, on));
    return node;
}

void add_any_nodes(graph *it, unsigned count) {
    bool some_block = sim_random(2);
    while (count-- > 0) {
        unsigned some = sim_random(1U << it->size);
        unsigned dependencies = some & sim_random(1U << it->size);
        ADD_NODE(it, dependencies, .blocking = some_block && sim_random(2));
    }
}

int run_graph_here(void *the_graph) {
    graph *it = the_graph;
    return weft_dag_run_with(it->dag, &it->run);
}

int run_graph(void *the_graph) {
    graph *it = the_graph;
    if (sim_random(3))
        return run_graph_here(it);
    int code = weft_dag_start(it->dag, NULL, &it->run);
    return code ? code : weft_dag_wait(it->dag);
}

weft_node_state final_state(const vertex *node) {
    weft_node_info info;
    OK(weft_dag_get_node(node->of->dag, node->id, &info));
    SIM_CHECK(!node->of->is_watched || node->state == info.state);
    return info.state;
}

bool check_all_ended(const graph *it) {
    SIM_CHECK_EQ(it->running, 0);
    SIM_CHECK(it->run.max_running == 0 || it->most_running <= (int)it->run.max_running);
    bool all_completed = true;
    for (const vertex *node = it->nodes; node < it->nodes + it->size; node++) {
        weft_node_state state = final_state(node);
        SIM_CHECK(state >= WEFT_NODE_COMPLETED);
        SIM_CHECK(state != WEFT_NODE_COMPLETED || node->runs == node->failures + 1);
        SIM_CHECK(state != WEFT_NODE_SKIPPED || node->runs == 0);
        all_completed &= state == WEFT_NODE_COMPLETED;
    }
    return all_completed;
}
