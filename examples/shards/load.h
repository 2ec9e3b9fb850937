/* Clients that load a store and check its answers. */
#ifndef SHARDS_LOAD_H
#define SHARDS_LOAD_H

#include "store.h"

struct totals {
    uint64_t accepted, refused;
    uint64_t accepted_later; /* by the other shards, from clients that knew shard 0 was closed */
};

/* Sends the requests, closing shard 0 halfway through and the rest at the end. Then checks that the
 * tables hold just what was accepted. Returns 0, or fails through weft_fail. */
int load_run(struct store *store, const struct options *options, struct totals *totals);

#endif
