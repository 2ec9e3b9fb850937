/* Workloads that build, run and query dependency graphs. */
#include "measure.h"
#include "rows.h"

#include <stdlib.h>

static struct {
    _Alignas(128) const struct graph_ops *ops;
    struct graph graph;
    uint32_t *visits; /* for each node */
    uint32_t runs;    /* with the one that is under way */
    size_t rounds;
} job;

/* A node that misses a run is caught in the next one, or by finish(). */
int visit_node(void *arg) {
    uint32_t node = arg_node(arg);
    EACH_DEPENDENCY(on, &job.graph, node) {
        require(job.visits[*on] == job.runs, "a node runs after its dependencies");
    }
    if (job.rounds > 0)
        churn(node, job.rounds);
    require(++job.visits[node] == job.runs, "a node runs once");
    return job.graph.options & FAILING ? ITEM_FAILURE : 0;
}

static void prepare(const struct trial *trial) {
    size_t detail = trial->row->detail;
    job.ops = trial->op.graph;
    job.graph = make_graph((enum shape)(detail / SHAPE_UNIT % SHAPE_LIMIT),
                           (uint32_t)trial->row->size, (unsigned)(detail % SHUFFLED));
    if (detail & SHUFFLED)
        shuffle_graph(&job.graph);
    job.visits = allocate(job.graph.count, sizeof *job.visits);
    job.rounds = detail / ROUNDS(1);
}

static void finish(void) {
    for (uint32_t node = 0; node < job.graph.count; node++) {
        bool is_root = job.graph.first[node] == job.graph.first[node + 1];
        if ((job.graph.options & FAILING) && !is_root)
            require(job.visits[node] == 0, "no node runs after its ancestor has failed");
        else
            require(job.visits[node] == job.runs, "every node runs");
    }
    free(job.visits);
    free_graph(&job.graph);
}

/* ---- Steps ---- */

static void build(void *unused) {
    (void)unused;
    job.ops->build(&job.graph);
}

static void run(void *unused) {
    (void)unused;
    job.runs++;
    job.ops->run(&job.graph);
}

static void verify_and_destroy(void *unused) {
    (void)unused;
    if (job.ops->verify)
        job.ops->verify(&job.graph);
    job.ops->destroy();
}

static void build_and_run(void *unused) {
    build(unused);
    run(unused);
}

static void run_and_destroy(void *unused) {
    run(unused);
    verify_and_destroy(unused);
}

static void whole_life(void *unused) {
    build_and_run(unused);
    job.ops->destroy();
}

/* ---- Building and running ---- */

void time_graph(const struct trial *trial) {
    prepare(trial);
    measure_part(build_and_run, verify_and_destroy, NULL, job.graph.count, "ns/node");
    finish();
}

void time_graph_total(const struct trial *trial) {
    prepare(trial);
    measure_part(build_and_run, verify_and_destroy, NULL, 1, "ns");
    finish();
}

void time_graph_life(const struct trial *trial) {
    prepare(trial);
    measure(whole_life, NULL, job.graph.count, "ns/node");
    finish();
}

void time_graph_build(const struct trial *trial) {
    prepare(trial);
    measure_part(build, run_and_destroy, NULL, job.graph.count, "ns/node");
    finish();
}

/* Times a step on a graph that has been built and run. */
static void time_built(const struct trial *trial, void (*step)(void *state), void *state) {
    prepare(trial);
    build_and_run(NULL);
    measure(step, state, job.graph.count, "ns/node");
    verify_and_destroy(NULL);
}

void time_graph_rerun(const struct trial *trial) {
    time_built(trial, run, NULL);
    finish();
}

/* ---- Queries ---- */

static void get_order(void *order) {
    job.ops->order(order);
}

/* An order is right if the nodes can run in it. */
void time_graph_order(const struct trial *trial) {
    uint32_t *order = allocate(trial->row->size, sizeof *order);
    time_built(trial, get_order, order);
    job.runs++;
    for (uint32_t i = 0; i < job.graph.count; i++)
        visit_node(node_arg(order[i]));
    free(order);
    finish();
}

static void get_stats(void *expected) {
    require(job.ops->critical_nodes() == *(const size_t *)expected,
            "the critical path goes from corner to corner");
}

void time_graph_stats(const struct trial *trial) {
    size_t expected = 2 * (size_t)wavefront_width((uint32_t)trial->row->size) - 1;
    time_built(trial, get_stats, &expected);
    finish();
}
