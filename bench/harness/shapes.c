#include "shapes.h"

#include "measure.h"

#include <stdio.h>
#include <stdlib.h>

enum { RANDOM_EDGES = 4 }; /* no shape has more than this many for each node */

static uint32_t random_below(uint32_t bound, uint64_t *seed) {
    return (uint32_t)((churn(++*seed, 3) >> 32) % bound);
}

uint32_t wavefront_width(uint32_t count) {
    uint32_t width = 1;
    while (width * width < count)
        width++;
    return width;
}

static struct graph empty_graph(uint32_t count, unsigned options) {
    struct graph graph = {count, allocate((size_t)count + 1, sizeof *graph.first),
                          allocate((size_t)count * RANDOM_EDGES, sizeof *graph.dependencies), NULL,
                          options};
    if (options & NAMED) {
        graph.names = allocate(count, sizeof *graph.names);
        for (uint32_t node = 0; node < count; node++)
            (void)snprintf(graph.names[node], NAME_BYTES, "n%u.o", node);
    }
    return graph;
}

/* Nodes are filled in by rising number, each opened before it gets its edges. */
static void open_node(struct graph *graph, uint32_t node) {
    graph->first[node + 1] = graph->first[node];
}

static void add_edge(struct graph *graph, uint32_t node, uint32_t on) {
    graph->dependencies[graph->first[node + 1]++] = on;
}

/* Libraries differ in what they make of a repeated edge, so there are none. */
static void add_random_edge(struct graph *graph, uint32_t node, uint64_t *seed) {
    uint32_t chosen = random_below(node, seed);
    EACH_DEPENDENCY(on, graph, node) {
        if (*on == chosen)
            return;
    }
    add_edge(graph, node, chosen);
}

struct graph make_graph(enum shape shape, uint32_t count, unsigned options) {
    struct graph graph = empty_graph(count, options);
    uint32_t width = wavefront_width(count);
    uint64_t seed = 0;
    for (uint32_t node = 1; node < count; node++) {
        open_node(&graph, node);
        switch (shape) {
        case WAVEFRONT:
            if (node >= width)
                add_edge(&graph, node, node - width);
            if (node % width != 0)
                add_edge(&graph, node, node - 1);
            break;
        case CHAIN:
            add_edge(&graph, node, node - 1);
            break;
        case FAN_OUT:
            add_edge(&graph, node, 0);
            break;
        case FAN_IN:
            for (uint32_t on = 0; node == count - 1 && on < node; on++)
                add_edge(&graph, node, on);
            break;
        case TREE:
            add_edge(&graph, node, (node - 1) / 2);
            break;
        case RANDOM:
            for (uint32_t left = 1 + random_below(RANDOM_EDGES, &seed); left > 0; left--)
                add_random_edge(&graph, node, &seed);
            break;
        }
    }
    return graph;
}

void shuffle_graph(struct graph *graph) {
    uint32_t *old_number = allocate(graph->count, sizeof *old_number);
    uint32_t *new_number = allocate(graph->count, sizeof *new_number);
    uint64_t seed = UINT32_MAX;
    for (uint32_t node = 0; node < graph->count; node++) {
        uint32_t other = random_below(node + 1, &seed);
        old_number[node] = old_number[other];
        old_number[other] = node;
    }
    for (uint32_t node = 0; node < graph->count; node++)
        new_number[old_number[node]] = node;

    struct graph shuffled = empty_graph(graph->count, graph->options);
    for (uint32_t node = 0; node < graph->count; node++) {
        open_node(&shuffled, node);
        EACH_DEPENDENCY(on, graph, old_number[node]) {
            add_edge(&shuffled, node, new_number[*on]);
        }
    }
    free(old_number);
    free(new_number);
    free_graph(graph);
    *graph = shuffled;
}

void free_graph(struct graph *graph) {
    free(graph->first);
    free(graph->dependencies);
    free(graph->names);
}
