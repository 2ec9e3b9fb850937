/* Shards that share one pool. Calls return 0, or fail through weft_fail. */
#ifndef SHARDS_STORE_H
#define SHARDS_STORE_H

#include "options.h"
#include "shard.h"

struct store {
    weft_pool *pool;
    struct shard *shards;
    size_t count;
};

/* Call store_free afterwards, even if this fails. */
int store_open(struct store *store, const struct options *options);

static inline struct shard *store_shard_for(const struct store *store, uint32_t key) {
    return &store->shards[key % store->count];
}

/* Closes the shards, and stops at the first that fails. Their tables and metrics stay readable. */
int store_close(struct store *store);

/* No request may be under way. */
void store_free(struct store *store);

#endif
