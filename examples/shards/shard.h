/* One shard: a table that any thread may use, with no lock of its own. Calls return 0, or fail
 * through weft_fail. */
#ifndef SHARDS_SHARD_H
#define SHARDS_SHARD_H

#include "table.h"

#include <weft/weft.h>

struct shard {
    weft_group *lane;      /* serial: whatever touches the table runs here, in order */
    weft_group *compactor; /* merges run here, in the background, while the lane goes on */

    /* The lane's, until the shard is closed. */
    struct table table;
    uint64_t puts, gets, compactions;

    /* A compaction under way. The lane hands these to the compactor, which hands them back. */
    const struct run *sealed;
    struct run *merged;
};

/* At most `max_queued` requests wait in the lane; those that come next block their callers. */
int shard_open(struct shard *shard, weft_pool *pool, size_t max_queued);

/* Returns once the put is queued. Any get that comes later sees it. */
int shard_put(struct shard *shard, uint32_t key, uint32_t value);

/* Waits for the answer, which is 0 for a key that was never put. */
int shard_get(struct shard *shard, uint32_t key, uint32_t *value);

/* Finishes what it has accepted, and fails if any of that did. Later requests, and
 * those that are blocked, get WEFT_ECLOSED. It may be closed again. */
int shard_close(struct shard *shard);

/* None of its tasks may be left. A shard that failed to open, or is zero, is fine. */
void shard_free(struct shard *shard);

#endif
