/* The pairing heap, against a sorted array. */
#include "base/heap.h"
#include "support/support.h"

enum { NODES = 200, STEPS = 20000 };

static struct weft_heap heap;
static struct item {
    struct weft_heap_node node;
    uint64_t key;
    bool queued;
} items[NODES];
static struct item *sorted[NODES];
static size_t count;
static uint64_t seed;

static uint64_t random_below(uint64_t bound) {
    REQUIRE(bound > 0);
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (seed >> 32) % bound;
}

static void insert(struct item *item, uint64_t key) {
    size_t at = count++;
    for (; at > 0 && sorted[at - 1]->key > key; at--)
        sorted[at] = sorted[at - 1];
    sorted[at] = item;
    item->key = key;
    item->queued = true;
    weft_heap_insert(&heap, &item->node, key);
}

static void remove_at(size_t at) {
    weft_heap_remove(&heap, &sorted[at]->node);
    sorted[at]->queued = false;
    for (count--; at < count; at++)
        sorted[at] = sorted[at + 1];
}

static void require_same_least(void) {
    REQUIRE(heap.least == (count > 0 ? &sorted[0]->node : NULL));
    REQUIRE(count == 0 || heap.least->key == sorted[0]->key);
}

/* Few keys make ties, which must come out in the order that they went in. */
static const uint64_t key_counts[] = {1, 3, 50, 1U << 30};

START_TEST(the_least_node_is_that_of_a_sorted_array) {
    seed = (uint64_t)_i;
    uint64_t keys = key_counts[_i % COUNT_OF(key_counts)];
    for (int step = 0; step < STEPS; step++) {
        struct item *item = &items[random_below(NODES)];
        if (!item->queued)
            insert(item, random_below(keys) * (UINT64_MAX / keys));
        else
            remove_at(random_below(2) ? 0 : random_below(count));
        require_same_least();
    }
    while (count > 0) {
        remove_at(0);
        require_same_least();
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("heap");
    suite_add_loop(suite, the_least_node_is_that_of_a_sorted_array, 3 * COUNT_OF(key_counts));
    return suite;
}
