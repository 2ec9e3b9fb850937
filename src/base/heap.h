/* An intrusive min-heap that never allocates: a pairing heap. Equal keys come out in the order that
 * they went in. Zero is the empty heap. */
#ifndef WEFT_BASE_HEAP_H
#define WEFT_BASE_HEAP_H

#include <stdint.h>

struct weft_heap_node {
    uint64_t key, arrival;
    struct weft_heap_node *child, *sibling;
    struct weft_heap_node **from; /* the pointer that leads here */
};

struct weft_heap {
    struct weft_heap_node *least;
    uint64_t arrivals;
};

/* Constant time. */
void weft_heap_insert(struct weft_heap *heap, struct weft_heap_node *node, uint64_t key);

/* Any node, in amortised logarithmic time. */
void weft_heap_remove(struct weft_heap *heap, struct weft_heap_node *node);

#endif
