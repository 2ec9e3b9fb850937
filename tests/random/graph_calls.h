/* The functions that a graph calls. They check what must hold as they run, and leave a trace. */
#ifndef WEFT_RANDOM_GRAPH_CALLS_H
#define WEFT_RANDOM_GRAPH_CALLS_H

#include "graph_model.h"
#include "platform.h"

#include "os/os.h"

enum { MAX_RESULTS = 2 };

/* How a node's function or its fallback last returned. */
struct ending {
    int code;
    const weft_error *error; /* kept; NULL for a success or a bare code */
};

/* Plain, so that the race detectors check the graph's orderings. */
struct node_trace {
    unsigned attempts, fallbacks;
    struct ending attempt, fallback;
    bool passed_stop_on; /* its latest function did */
    bool has_succeeded;
    weft_instant ended_at;
    int end_stamp;

    weft_node_state heard; /* by `on_state` */
    unsigned heard_starts;

    bool is_live[(MAX_NODE_ATTEMPTS + 1) *
                 MAX_RESULTS]; /* a result is the address of one of these */
    unsigned results_made;
    bool *result;
};

struct run_trace {
    weft_token *token;
    weft_future *future;
    struct node_trace nodes[MAX_NODES];

    /* Tallies. */
    int events, stamps;
    int running, running_on_cpu;
    int stops_begun;
    int halts;      /* a node has stopped the run, or is about to by failing */
    int setbacks;   /* attempts that are due a retry */
    int next_place; /* in the order, with a limit of one */
    int is_over;
};

extern struct graph_world {
    weft_pool *pool;
    weft_dag *dag;
    struct run_trace traces[MAX_RUNS], *trace;
} world;

static inline int tally_of(int *counter) {
    return platform_tally(counter, 0);
}

/* A node's argument is its plan. */
int graph_attempt(void *plan);
int graph_fall_back(const weft_error *failure, void *plan);
bool graph_should_retry(const weft_error *error, void *plan);
void graph_on_state(weft_node node, weft_node_state from, weft_node_state to, void *arg);

void graph_stop_run(void); /* by the means that its plan gives */

bool is_error_of(const struct ending *ending, const weft_error *error);
void check_result_of(weft_node node); /* which has ended, and the caller may know it */

#endif
