/* Turns a seed into a graph. Most features are absent from most graphs, since the library has
 * quicker ways for those that lack them. */
#include "dice.h"
#include "graph_calls.h"

#include <weft/priority.h>

struct graph_plan graph;

static struct edge {
    weft_node node, on;
    bool is_added;
} edges[MAX_STEPS - MAX_NODES - MAX_RUNS];
static unsigned edge_count, run_count;

/* ---- Shape ---- */

/* Each edge is planned from a later rank to an earlier one. */
static void choose_ranks(weft_node *ranked, unsigned count) {
    enum { RISING, FALLING, SHUFFLED, ORDERS };
    unsigned order = below(ORDERS);
    for (unsigned rank = 0; rank < count; rank++) {
        unsigned other = order == SHUFFLED ? below(rank + 1) : rank;
        ranked[rank] = ranked[other];
        ranked[other] = order == FALLING ? count - 1 - rank : rank;
    }
}

static void plan_edge(weft_node node, weft_node on) {
    do {
        if (edge_count == sizeof edges / sizeof *edges)
            return;
        unsigned other = below(edge_count + 1);
        edges[edge_count++] = edges[other];
        edges[other] = (struct edge){.node = node, .on = on};
    } while (one_in(8));
}

enum shape { CHAIN, FAN_OUT, FAN_IN, DIAMOND, TREE, SPARSE, DENSE, NARROW, SHAPES };

static void connect_rank(enum shape shape, const weft_node *ranked, unsigned rank, unsigned count) {
    weft_node node = ranked[rank];
    if (shape == CHAIN || shape == TREE)
        plan_edge(node, ranked[shape == CHAIN ? rank - 1 : (rank - 1) / 2]);
    if (shape == FAN_OUT || shape == DIAMOND)
        plan_edge(node, ranked[0]);
    if (shape == FAN_IN || shape == DIAMOND)
        plan_edge(ranked[count - 1], ranked[rank - 1]);
    unsigned reach = shape == NARROW && rank > 4 ? 4 : rank;
    for (unsigned more = shape < SPARSE ? 0 : below(shape == DENSE ? 7 : 3); more > 0; more--)
        plan_edge(node, ranked[rank - 1 - below(reach)]);
}

static void plan_edges(unsigned count) {
    enum shape shape = below(SHAPES);
    weft_node ranked[MAX_NODES] = {0};
    choose_ranks(ranked, count);
    for (unsigned rank = 1; rank < count; rank++)
        connect_rank(shape, ranked, rank, count);
    if (one_in(4)) { /* which may close a cycle */
        weft_node node = below(count);
        plan_edge(node, below(count));
    }
}

/* ---- Options ---- */

static weft_dag_policy any_policy(bool may_fall_back) {
    static const weft_dag_policy ends[] = {0, WEFT_DAG_FAIL_FAST, WEFT_DAG_CONTINUE,
                                           WEFT_DAG_CONTINUE};
    weft_dag_policy policy = ends[below(4)];
    policy |= one_in(3) ? WEFT_DAG_RETRY : 0;
    return policy | (may_fall_back && one_in(2) ? WEFT_DAG_FALLBACK : 0);
}

/* It always has a delay, as the default one is too long for real threads. */
static weft_retry any_retry(void) {
    weft_retry retry = {.delay = short_time()};
    retry.max_attempts = below(MAX_NODE_ATTEMPTS + 1);
    retry.should_retry = one_in(3) ? graph_should_retry : NULL;
    return retry;
}

static void plan_graph(void) {
    graph.workers = 1 + below(one_in(8) ? 12 : 4);
    graph.max_threads = one_in(4) ? graph.workers + below(3) : 0;
    graph.default_priority = 1 + below(WEFT_BACKGROUND);
    graph.config.name = one_in(2) ? "random" : NULL;
    graph.config.on_failure = one_in(4) ? 0 : any_policy(true);
    graph.config.retry = any_retry();
    graph.config.on_state = one_in(2) ? graph_on_state : NULL;
    graph.config.on_state_arg = &graph;
    graph.config.measure = one_in(3);
}

static void plan_nodes(unsigned count) {
    bool has_policies = one_in(2);
    bool has_priorities = one_in(4);
    bool has_blocking = one_in(4);
    bool has_timeouts = one_in(4);
    for (weft_node node = 0; node < count; node++) {
        struct node_plan *plan = &graph.nodes[node];
        weft_node_config *config = &plan->config;
        if (!one_in(4))
            (void)snprintf(plan->name, sizeof plan->name, "n%u", node % MAX_NODES);
        plan->is_short = one_in(4);
        if (plan->is_short)
            continue;
        config->fallback = has_policies && one_in(2) ? graph_fall_back : NULL;
        config->on_failure = has_policies && one_in(2) ? any_policy(config->fallback) : 0;
        if (has_policies && one_in(3))
            config->retry = any_retry();
        config->priority = has_priorities ? below(WEFT_BACKGROUND + 1) : 0;
        config->blocking = has_blocking && one_in(2);
        config->timeout = has_timeouts && one_in(2) ? short_time() : 0;
    }
}

/* ---- Runs ---- */

/* A node with a timeout heeds it only when it hangs, so that its fate does not depend on speed. */
static void plan_script(struct script *script, bool has_timeout, bool fails, unsigned most_work) {
    script->failures = fails ? 1 + below(MAX_NODE_ATTEMPTS) : 0;
    script->fails_by = has_timeout && one_in(2) ? HANGS : one_in(4) ? BARE_CODE : OWN_ERROR;
    script->is_hopeless = one_in(2);
    script->fallback_fails = one_in(3);
    script->work = below(1 + (has_timeout ? SPINS : most_work));
    script->nap = short_time() / 8;
}

static void plan_stop(struct run_plan *run, unsigned count, bool is_last) {
    run->stopper = one_in(2) ? NOBODY : below(STOPPERS);
    if (run->stopper == THE_CLOCK)
        run->config.timeout = short_time();
    run->means = run->stopper == IN_ADVANCE ? BY_TOKEN : below(MEANS);
    bool has_future = run->caller == STARTED_WITH_FUTURE && run->stopper == AN_OUTSIDER;
    if (has_future && one_in(2))
        run->means = BY_FUTURE;
    if ((run->means == BY_FUTURE && !has_future) || (run->means == BY_POOL && !is_last) ||
        (run->means == BY_CALLERS_TOKEN && run->caller != FROM_A_TASK))
        run->means = BY_GRAPH;
    run->stop_event = 1 + (int)below(count * (graph.config.on_state ? 4 : 1));
    if (run->stopper == AN_OUTSIDER && run->means <= BY_FUTURE && one_in(3))
        run->stop_event = 0; /* it races with the run's beginning */
}

static void add_step(struct step step) {
    graph.steps[graph.step_count++] = step;
}

static void plan_run(unsigned count, bool is_last) {
    struct run_plan *run = &graph.runs[run_count++];
    add_step((struct step){.kind = RUN});
    run->caller = below(RUN_CALLERS);
    run->config.max_running = one_in(2) ? 0 : one_in(2) ? 1 : 2 + below(4);
    if (one_in(4)) {
        run->config.targets = run->targets;
        run->config.target_count = 1 + below(MAX_TARGETS);
    }
    for (size_t i = 0; i < run->config.target_count; i++)
        run->targets[i] = below(count);
    plan_stop(run, count, is_last);
    unsigned failure_odds = one_in(4) ? 0 : 2 + below(count);
    unsigned most_work = below(MAPS + 1);
    bool has_results = one_in(2);
    for (weft_node node = 0; node < count; node++) {
        bool fails = failure_odds && one_in(failure_odds);
        plan_script(&run->scripts[node], graph.nodes[node].config.timeout, fails, most_work);
        run->scripts[node].results = has_results ? below(MAX_RESULTS + 1) : 0;
    }
}

/* ---- The order of the calls ---- */

static void list_dependencies(weft_node node) {
    for (struct edge *edge = edges; edge < edges + edge_count; edge++)
        if (edge->node == node && edge->on < node && one_in(2)) {
            edge->is_added = true;
            add_step((struct step){LIST_DEPENDENCY, node, edge->on});
        }
}

static void add_edges(unsigned count, unsigned odds) {
    for (struct edge *edge = edges; edge < edges + edge_count; edge++)
        if (!edge->is_added && edge->node < count && edge->on < count && one_in(odds)) {
            edge->is_added = true;
            add_step((struct step){ADD_EDGE, edge->node, edge->on});
        }
}

void graph_generate(uint64_t seed, unsigned most_nodes) {
    dice_seed(seed);
    unsigned count = 1 + below(most_nodes);
    plan_graph();
    plan_nodes(count);
    plan_edges(count);
    unsigned edge_odds = 1U << below(6);
    for (weft_node node = 0; node < count; node++) {
        if (!graph.nodes[node].is_short)
            list_dependencies(node);
        add_step((struct step){.kind = ADD_NODE, .node = node});
        add_edges(node + 1, edge_odds);
        if (run_count + 1 < MAX_RUNS && one_in(2 * count))
            plan_run(node + 1, false);
    }
    add_edges(count, 1);
    while (run_count + 1 < MAX_RUNS && one_in(3))
        plan_run(count, false);
    plan_run(count, true);
}
