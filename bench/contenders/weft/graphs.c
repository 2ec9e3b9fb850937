/* Dependency graphs. */
#include "harness/tally.h"
#include "operations.h"

#include <weft/dag_inspect.h>

enum { CHANGES_PER_NODE = 3 }; /* to ready, to running and to completed */

static weft_dag *dag;
static const struct graph *source;
static uint64_t expected_changes;

static void count_change(weft_node node, weft_node_state from, weft_node_state to, void *arg) {
    (void)node;
    (void)arg;
    tally_add(from != to);
}

static int visit_with_results(void *arg) {
    EACH_DEPENDENCY(on, source, arg_node(arg)) {
        void *result;
        check(weft_dag_get_result(dag, *on, "place", &result));
        require(result == &source->first[*on], "a node gets its dependency's result");
    }
    check(weft_dag_set_result("place", &source->first[arg_node(arg)], NULL));
    return visit_node(arg);
}

static void add_nodes(const struct graph *graph) {
    weft_fn fn = graph->options & WITH_RESULTS ? visit_with_results : visit_node;
    for (uint32_t node = 0; node < graph->count; node++) {
        const char *name = graph->names ? graph->names[node] : NULL;
        if (graph->options & (PRIORITIZED | BLOCKING)) {
            weft_node_config config = {
                .priority = graph->options & PRIORITIZED ? WEFT_REALTIME + node % LEVELS : 0,
                .blocking = graph->options & BLOCKING};
            check(weft_dag_add_with(dag, NULL, name, fn, node_arg(node), &config));
        } else {
            check(weft_dag_add(dag, NULL, name, fn, node_arg(node)));
        }
    }
}

static void build(const struct graph *graph) {
    weft_dag_config config = {.on_failure = graph->options & FAILING ? WEFT_DAG_CONTINUE : 0,
                              .on_state = graph->options & WATCHED ? count_change : NULL,
                              .measure = graph->options & MEASURED};
    source = graph;
    check(weft_dag_create(&dag, pool, &config));
    add_nodes(graph);
    for (uint32_t node = 0; node < graph->count; node++) {
        EACH_DEPENDENCY(on, graph, node) {
            check(weft_dag_depend(dag, node, *on));
        }
    }
}

static void run(const struct graph *graph) {
    weft_node last = graph->count - 1;
    if (graph->options & FAILING) {
        require(weft_dag_run(dag) == ITEM_FAILURE, "the node's failure arrives");
    } else if (graph->options & STARTED) {
        check(weft_dag_start(dag, NULL, NULL));
        check(weft_dag_wait(dag));
    } else if (graph->options & TARGETED) {
        check(weft_dag_run_with(dag, &(weft_dag_run_config){.targets = &last, .target_count = 1}));
    } else if (graph->options & ONE_AT_A_TIME) {
        check(weft_dag_run_with(dag, &(weft_dag_run_config){.max_running = 1}));
    } else {
        check(weft_dag_run(dag));
    }
}

static void destroy(void) {
    weft_dag_destroy(dag);
}

static weft_dag_stats get_stats(void) {
    weft_dag_stats stats;
    check(weft_dag_get_stats(dag, &stats));
    return stats;
}

static void verify(const struct graph *graph) {
    if (graph->options & FAILING)
        require(get_stats().by_state[WEFT_NODE_SKIPPED] == graph->count - 1, "the rest is skipped");
    if (graph->options & MEASURED)
        require(get_stats().work_time > 0, "the nodes are timed");
    if (graph->options & WATCHED) {
        expected_changes += (uint64_t)CHANGES_PER_NODE * graph->count;
        require(tally_total() == expected_changes, "every change of state is reported");
    }
}

static void get_order(uint32_t *order) {
    check(weft_dag_order(dag, order));
}

static size_t critical_nodes(void) {
    return get_stats().critical_nodes;
}

const struct graph_ops dag_ops = {build, run, destroy, verify, get_order, critical_nodes};
