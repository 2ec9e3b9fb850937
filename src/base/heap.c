#include "base/heap.h"

#include <stddef.h>

static void attach(struct weft_heap_node **from, struct weft_heap_node *node) {
    *from = node;
    if (node)
        node->from = from;
}

/* Either tree may be NULL. The root's `sibling` and `from` are left to the caller. */
static struct weft_heap_node *meld(struct weft_heap_node *a, struct weft_heap_node *b) {
    if (!a || !b)
        return a ? a : b;
    int a_wins = a->key != b->key ? a->key < b->key : a->arrival < b->arrival;
    struct weft_heap_node *root = a_wins ? a : b;
    struct weft_heap_node *child = a_wins ? b : a;
    attach(&child->sibling, root->child);
    attach(&root->child, child);
    return root;
}

/* In pairs from the left, and then the pairs from the right, which is what bounds the cost. */
static struct weft_heap_node *meld_siblings(struct weft_heap_node *first) {
    struct weft_heap_node *pairs = NULL;
    while (first) {
        struct weft_heap_node *second = first->sibling;
        struct weft_heap_node *rest = second ? second->sibling : NULL;
        struct weft_heap_node *pair = meld(first, second);
        pair->sibling = pairs;
        pairs = pair;
        first = rest;
    }
    struct weft_heap_node *root = NULL;
    while (pairs) {
        struct weft_heap_node *next = pairs->sibling;
        root = meld(root, pairs);
        pairs = next;
    }
    return root;
}

static void add_tree(struct weft_heap *heap, struct weft_heap_node *tree) {
    attach(&heap->least, meld(heap->least, tree));
    if (heap->least)
        heap->least->sibling = NULL;
}

void weft_heap_insert(struct weft_heap *heap, struct weft_heap_node *node, uint64_t key) {
    *node = (struct weft_heap_node){.key = key, .arrival = heap->arrivals++};
    add_tree(heap, node);
}

void weft_heap_remove(struct weft_heap *heap, struct weft_heap_node *node) {
    attach(node->from, node->sibling);
    if (node->child)
        add_tree(heap, meld_siblings(node->child));
}
