/* Dependency graphs: what the harness describes, and what a contender does with that. */
#ifndef BENCH_GRAPH_H
#define BENCH_GRAPH_H

#include "work.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A contender ignores those that its library lacks. */
enum graph_option {
    NAMED = 1 << 0,
    WITH_RESULTS = 1 << 1,  /* each node sets one, and reads those of its dependencies */
    MEASURED = 1 << 2,      /* each node is timed */
    WATCHED = 1 << 3,       /* a callback sees each change of state */
    PRIORITIZED = 1 << 4,   /* at each of LEVELS priorities in turn */
    ONE_AT_A_TIME = 1 << 5, /* at a limit of one */
    TARGETED = 1 << 6,      /* the run names the last node, of which all others are ancestors */
    STARTED = 1 << 7,       /* the run is started, and then waited for */
    BLOCKING = 1 << 8,      /* every node is declared to be */
    FAILING = 1 << 9,       /* the root fails, and the run goes on to skip the rest */
};

enum { NAME_BYTES = 16 };

/* Node n depends on dependencies[first[n]] and on those after it, before first[n + 1]. */
struct graph {
    uint32_t count;
    uint32_t *first, *dependencies;
    char (*names)[NAME_BYTES]; /* only if NAMED */
    unsigned options;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `on` is a name to declare */
#define EACH_DEPENDENCY(on, graph, node)                                                           \
    for (const uint32_t *on = (graph)->dependencies + (graph)->first[node],                        \
                        *on##_end = (graph)->dependencies + (graph)->first[(node) + 1];            \
         on != on##_end; on++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void *node_arg(uint32_t node) {
    return (void *)(uintptr_t)node;
}

static inline uint32_t arg_node(const void *arg) {
    return (uint32_t)(uintptr_t)arg;
}

/* The body of every node. It takes node_arg(). */
int visit_node(void *arg);

/* A contender holds one graph at a time. */
struct graph_ops {
    void (*build)(const struct graph *graph); /* adds the nodes by number, and then the edges */
    void (*run)(const struct graph *graph);   /* the caller may take part */
    void (*destroy)(void);
    /* Optional, and never timed: checks that the options have had their effect on the run. */
    void (*verify)(const struct graph *graph);

    /* For full_graph only. */
    void (*order)(uint32_t *order);
    size_t (*critical_nodes)(void); /* from the statistics of the run */
};

#ifdef __cplusplus
}
#endif

#endif
