/* The graphs that are timed. They are the same in every process. */
#ifndef BENCH_SHAPES_H
#define BENCH_SHAPES_H

#include "graph.h"

enum shape {
    WAVEFRONT, /* a grid, square if it can be; a node follows those above it and to its left */
    CHAIN,
    FAN_OUT,
    FAN_IN,
    TREE,   /* binary; a node follows its parent */
    RANDOM, /* a node follows up to four of all the earlier ones */
};

uint32_t wavefront_width(uint32_t count);

/* Each node depends only on lower numbers. */
struct graph make_graph(enum shape shape, uint32_t count, unsigned options);

/* Numbers the nodes at random, so that edges go both ways. */
void shuffle_graph(struct graph *graph);

void free_graph(struct graph *graph);

#endif
