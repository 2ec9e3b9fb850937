/* A random graph: the calls that build it, the runs among them, and what each node does in each. */
#ifndef WEFT_RANDOM_GRAPH_H
#define WEFT_RANDOM_GRAPH_H

#include <stdio.h>
#include <weft/dag_inspect.h>

enum {
    MAX_NODES = 64,
    MAX_RUNS = 3,
    MAX_STEPS = 8 * MAX_NODES,
    MAX_TARGETS = 3,
    MAX_NODE_ATTEMPTS = 4
};

typedef uint64_t node_set;
#define ONLY(node) ((node_set)1 << (node))
#define EACH_NODE(node, set)                                                                       \
    for (weft_node node = 0; (node) < MAX_NODES && (set) >> (node); (node)++)                      \
        if ((set)&ONLY(node))

struct node_plan {
    char name[8];            /* empty for none */
    bool is_short;           /* it is added without a config */
    weft_node_config config; /* but for its dependencies, which are steps */
};

struct script {
    unsigned failures; /* its first attempts fail, up to so many */
    enum { OWN_ERROR, BARE_CODE, HANGS } fails_by;
    bool is_hopeless; /* says `should_retry`, where there is one */
    bool fallback_fails;
    unsigned results;                                   /* that each of its functions sets */
    enum { NO_WORK, SPINS, CHECKS, SLEEPS, MAPS } work; /* from CHECKS on, it passes a stop on */
    weft_duration nap;
};

struct run_plan {
    enum { FROM_OUTSIDE, FROM_A_TASK, STARTED, STARTED_WITH_FUTURE, RUN_CALLERS } caller;
    weft_node targets[MAX_TARGETS];
    weft_dag_run_config config; /* but for its token */
    /* An event is a call to a node, a fallback or `on_state`. An insider is that call itself. */
    enum { NOBODY, IN_ADVANCE, AN_INSIDER, AN_OUTSIDER, THE_CLOCK, STOPPERS } stopper;
    enum { BY_TOKEN, BY_GRAPH, BY_FUTURE, BY_CALLERS_TOKEN, BY_POOL, MEANS } means;
    int stop_event;
    struct script scripts[MAX_NODES];
};

struct step {
    enum { LIST_DEPENDENCY, ADD_NODE, ADD_EDGE, RUN } kind; /* a list goes to the next node */
    weft_node node, on;
};

extern struct graph_plan {
    unsigned workers, max_threads;
    weft_priority default_priority;
    weft_dag_config config;
    struct node_plan nodes[MAX_NODES];
    struct run_plan runs[MAX_RUNS];
    struct step steps[MAX_STEPS];
    unsigned step_count;
} graph;

void graph_generate(uint64_t seed, unsigned most_nodes);
void graph_print(FILE *to);

/* Builds and runs it, and checks all that happens against the model. */
void graph_run(void);

#endif
