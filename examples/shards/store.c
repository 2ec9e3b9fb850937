#include "store.h"

#include <stdlib.h>

int store_open(struct store *store, const struct options *options) {
    *store = (struct store){.shards = calloc((size_t)options->shards, sizeof(struct shard))};
    if (!store->shards)
        return weft_fail(WEFT_ENOMEM, "no memory for %d shards", options->shards);
    store->count = (size_t)options->shards;

    /* Without aging, a steady stream of requests would put off compaction for ever. */
    const weft_pool_config config = {
        .name = "store", .max_workers = (unsigned)options->workers, .aging = WEFT_MS(2)};
    int code = weft_pool_create(&store->pool, &config);
    for (size_t i = 0; i < store->count && code == 0; i++)
        code = shard_open(&store->shards[i], store->pool, (size_t)options->queue);
    return code;
}

int store_close(struct store *store) {
    int code = 0;
    for (size_t i = 0; i < store->count && code == 0; i++)
        code = shard_close(&store->shards[i]);
    return code;
}

void store_free(struct store *store) {
    weft_pool_destroy(store->pool); /* first, as it finishes the work of any shard still open */
    for (size_t i = 0; i < store->count; i++)
        shard_free(&store->shards[i]);
    free(store->shards);
}
