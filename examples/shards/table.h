/* A log-structured table, which knows nothing of threads.
 *
 * It is a list of sorted runs. Puts go to the newest; when that is full it is sealed, and a new one
 * begins. A get searches from the newest to the oldest, so it slows as runs pile up, until they are
 * merged. Sealed runs never change, so one thread may merge them while another uses the table. */
#ifndef SHARDS_TABLE_H
#define SHARDS_TABLE_H

#include <stddef.h>
#include <stdint.h>

struct run;

/* Zero is an empty table. */
struct table {
    struct run *newest;
    size_t runs;
};

/* Returns 0, or fails through weft_fail. */
int table_put(struct table *table, uint32_t key, uint32_t value);

/* 0 for a key that was never put. */
uint32_t table_get(const struct table *table, uint32_t key);

void table_free(struct table *table);

/* ---- Compacting, in three steps. Only the second may overlap other calls. ---- */

/* The runs that are sealed by now. The table must have some. */
const struct run *table_sealed(const struct table *table);

/* Makes one run with the newest value of each key. Returns 0, or fails through weft_fail. */
int runs_merge(const struct run *sealed, struct run **merged);

/* Frees `sealed`, and takes over `merged` in its place. */
void table_replace(struct table *table, const struct run *sealed, struct run *merged);

#endif
