#include "table.h"

#include <stdlib.h>
#include <string.h>
#include <weft/error.h>

enum { RUN_CAPACITY = 256 };

struct entry {
    uint32_t key, value;
};

struct run {
    struct run *older;
    size_t count;
    struct entry entries[]; /* in order of key */
};

static struct run *run_create(size_t capacity) {
    return calloc(1, sizeof(struct run) + capacity * sizeof(struct entry));
}

/* Returns how many there were. */
static size_t runs_free(struct run *run) {
    size_t count = 0;
    for (struct run *older; run; run = older, count++) {
        older = run->older;
        free(run);
    }
    return count;
}

/* Whether the run has the key. `*at` is where it is, or belongs. */
static bool run_find(const struct run *run, uint32_t key, size_t *at) {
    size_t low = 0, high = run->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (run->entries[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    *at = low;
    return low < run->count && run->entries[low].key == key;
}

int table_put(struct table *table, uint32_t key, uint32_t value) {
    struct run *run = table->newest;
    if (!run || run->count == RUN_CAPACITY) {
        run = run_create(RUN_CAPACITY);
        if (!run)
            return weft_fail(WEFT_ENOMEM, "no memory for a new run");
        run->older = table->newest;
        table->newest = run;
        table->runs++;
    }
    size_t at;
    if (!run_find(run, key, &at)) {
        memmove(&run->entries[at + 1], &run->entries[at], (run->count - at) * sizeof(struct entry));
        run->count++;
    }
    run->entries[at] = (struct entry){key, value};
    return 0;
}

uint32_t table_get(const struct table *table, uint32_t key) {
    size_t at;
    for (const struct run *run = table->newest; run; run = run->older) {
        if (run_find(run, key, &at))
            return run->entries[at].value;
    }
    return 0;
}

void table_free(struct table *table) {
    runs_free(table->newest);
}

const struct run *table_sealed(const struct table *table) {
    return table->newest->older;
}

/* NULL if there is no memory. */
static struct run *merge_two(const struct run *newer, const struct run *older) {
    struct run *both = run_create(newer->count + older->count);
    if (!both)
        return NULL;
    size_t next = 0;
    for (size_t i = 0; i < newer->count; i++) {
        struct entry entry = newer->entries[i];
        for (; next < older->count && older->entries[next].key <= entry.key; next++) {
            if (older->entries[next].key != entry.key)
                both->entries[both->count++] = older->entries[next];
        }
        both->entries[both->count++] = entry;
    }
    while (next < older->count)
        both->entries[both->count++] = older->entries[next++];
    return both;
}

int runs_merge(const struct run *sealed, struct run **merged) {
    *merged = run_create(0);
    for (const struct run *run = sealed; run && *merged; run = run->older) {
        struct run *so_far = *merged;
        *merged = merge_two(so_far, run);
        free(so_far);
    }
    return *merged ? 0 : weft_fail(WEFT_ENOMEM, "no memory to merge runs");
}

void table_replace(struct table *table, const struct run *sealed, struct run *merged) {
    struct run *newer = table->newest;
    while (newer->older != sealed)
        newer = newer->older;
    table->runs -= runs_free(newer->older) - 1;
    newer->older = merged;
}
