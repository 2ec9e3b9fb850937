/* What the scenarios of graphs share: a small graph that checks each step of its own runs. */
#ifndef WEFT_SEARCH_DAG_KIT_H
#define WEFT_SEARCH_DAG_KIT_H

#include "fanout_kit.h"

enum { MOST_NODES = 16, NODE_FAILED = 77 };

typedef struct graph graph;

typedef struct {
    graph *of;
    weft_node id;
    unsigned dependencies; /* a bit for each */
    bool blocking;
    int failures; /* its first attempts fail, this many */
    weft_fn also; /* may be NULL; it is given this struct, and its failure is the node's */

    int runs;
    weft_node_state state; /* as the callback last heard */
} vertex;

struct graph {
    weft_pool *pool;
    weft_dag *dag;
    weft_dag_run_config run;
    bool is_watched; /* it has a callback */
    unsigned size;
    vertex nodes[MOST_NODES];
    int running, most_running; /* the same but for blocking nodes, if the run has no limit */
    sim_latch *begun;          /* may be NULL; each node signals it */
    void *arg;                 /* the scenario's */
};

/* By seed, with a callback. */
#define OPEN_GRAPH(it, pool, ...) open_graph(it, pool, (weft_dag_config){__VA_ARGS__})
void open_graph(graph *it, weft_pool *pool, weft_dag_config config);

#define ADD_NODE(it, dependencies, ...) add_node(it, dependencies, (weft_node_config){__VA_ARGS__})
vertex *add_node(graph *it, unsigned dependencies, weft_node_config config);

/* With edges by seed. In half of the graphs some are blocking. */
void add_any_nodes(graph *it, unsigned count);

/* By seed it blocks, or starts the run and waits for it. */
int run_graph(void *the_graph);
int run_graph_here(void *the_graph);

/* After a run, also checks that the callback has heard the same. */
weft_node_state final_state(const vertex *node);

/* After a run: all have ended. True if they have completed. */
bool check_all_ended(const graph *it);

#endif
