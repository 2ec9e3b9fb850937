/* The serial model of a graph: what <weft/dag.h> says should happen, worked out on one thread. */
#ifndef WEFT_RANDOM_GRAPH_MODEL_H
#define WEFT_RANDOM_GRAPH_MODEL_H

#include "graph.h"

/* What becomes of a node in a run that never stops. */
struct fate {
    weft_node_state state;
    unsigned attempts;
    bool uses_fallback;
    bool is_fatal; /* a failure of this node would stop the run */
    weft_duration least_delay;
};

extern struct graph_model {
    /* As far as the graph has been built. */
    unsigned count;
    node_set nodes, dependencies[MAX_NODES];

    /* Set by model_run. */
    const struct run_plan *run;
    bool has_cycle; /* and then the rest is not */
    weft_node order[MAX_NODES];
    node_set ancestors[MAX_NODES];
    node_set selected;
    struct fate fates[MAX_NODES];
} model;

void model_run(const struct run_plan *run);

/* The greatest sum of `weights` along a chain of dependencies among these nodes. */
int64_t model_longest_chain(node_set among, const int64_t *weights);

/* `node` may be WEFT_NO_NODE. */
#define EXPECT_OF(node, condition, promise) ((condition) ? (void)0 : graph_fail(node, promise))
#define EXPECT_THAT(condition, promise) EXPECT_OF(WEFT_NO_NODE, condition, promise)
_Noreturn void graph_fail(weft_node node, const char *promise);

#endif
