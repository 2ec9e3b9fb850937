#include "load.h"

#include <inttypes.h>
#include <stdlib.h>

enum { KEYS_PER_CLIENT = 4096, GET_EVERY = 100, WRONG_RESULT = 1 };

/* Each client has keys of its own, so it knows what they must hold. */
struct client {
    struct store *store;
    uint32_t first_key, requests;
    bool saw_close;
    struct totals totals;
    uint32_t expected[KEYS_PER_CLIENT];
};

static int check_value(const struct client *client, uint32_t key, uint32_t value) {
    uint32_t expected = client->expected[key - client->first_key];
    if (value == expected)
        return 0;
    return weft_fail(WRONG_RESULT, "key %" PRIu32 " holds %" PRIu32 ", not %" PRIu32, key, value,
                     expected);
}

static int get_and_check(const struct client *client, struct shard *shard, uint32_t key) {
    uint32_t value;
    int code = shard_get(shard, key, &value);
    return code != 0 ? code : check_value(client, key, value);
}

static int put_and_note(struct client *client, struct shard *shard, uint32_t key, uint32_t value) {
    int code = shard_put(shard, key, value);
    if (code == 0)
        client->expected[key - client->first_key] = value;
    return code;
}

/* Only shard 0 may refuse a request, and then it must refuse all that follow. */
static int send_request(struct client *client, uint32_t key, uint32_t number) {
    struct shard *shard = store_shard_for(client->store, key);
    bool closes_early = shard == &client->store->shards[0];
    int code = number % GET_EVERY == 0 ? get_and_check(client, shard, key)
                                       : put_and_note(client, shard, key, number);
    if (code == WEFT_ECLOSED && closes_early) {
        client->saw_close = true;
        client->totals.refused++;
        return 0;
    }
    if (code != 0)
        return code;
    if (closes_early && client->saw_close)
        return weft_fail(WRONG_RESULT, "shard 0 accepted a request after it had closed");
    client->totals.accepted++;
    client->totals.accepted_later += client->saw_close;
    return 0;
}

static uint32_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 32);
}

/* The first client also closes shard 0, so that it is sure to happen under load. */
static int run_client(void *arg) {
    struct client *client = arg;
    uint64_t random = client->first_key;
    int code = 0;
    for (uint32_t sent = 0; sent < client->requests && code == 0; sent++) {
        if (client->first_key == 0 && sent == client->requests / 2) {
            code = shard_close(&client->store->shards[0]);
            client->saw_close = true;
        }
        uint32_t key = client->first_key + next_random(&random) % KEYS_PER_CLIENT;
        if (code == 0)
            code = send_request(client, key, sent + 1);
    }
    return code;
}

/* Clients have a pool of their own: a full queue would not hold back the store's own workers. */
static int run_clients(struct client *clients, unsigned count) {
    weft_pool *pool;
    int code = weft_pool_create(&pool, &(weft_pool_config){.name = "client", .max_workers = count});
    for (unsigned i = 0; i < count && code == 0; i++)
        code = weft_submit(pool, run_client, &clients[i]);
    int outcome = weft_pool_destroy(pool);
    return outcome != 0 ? outcome : code;
}

/* ---- Checking a closed store ---- */

static int audit_keys(const struct client *client) {
    int code = 0;
    for (uint32_t i = 0; i < KEYS_PER_CLIENT && code == 0; i++) {
        uint32_t key = client->first_key + i;
        code =
            check_value(client, key, table_get(&store_shard_for(client->store, key)->table, key));
    }
    return code;
}

static int audit_count(const struct store *store, uint64_t accepted) {
    uint64_t served = 0;
    for (size_t i = 0; i < store->count; i++)
        served += store->shards[i].puts + store->shards[i].gets;
    if (served == accepted)
        return 0;
    return weft_fail(WRONG_RESULT, "%" PRIu64 " requests were accepted, but %" PRIu64 " served",
                     accepted, served);
}

int load_run(struct store *store, const struct options *options, struct totals *totals) {
    unsigned count = (unsigned)options->clients;
    struct client *clients = calloc(count, sizeof *clients);
    if (!clients)
        return weft_fail(WEFT_ENOMEM, "no memory for %u clients", count);
    for (unsigned i = 0; i < count; i++) {
        clients[i].store = store;
        clients[i].first_key = i * KEYS_PER_CLIENT;
        clients[i].requests = (uint32_t)options->requests;
    }

    int code = run_clients(clients, count);
    if (code == 0)
        code = store_close(store);

    *totals = (struct totals){0};
    for (unsigned i = 0; i < count && code == 0; i++) {
        totals->accepted += clients[i].totals.accepted;
        totals->refused += clients[i].totals.refused;
        totals->accepted_later += clients[i].totals.accepted_later;
        code = audit_keys(&clients[i]);
    }
    free(clients);
    return code != 0 ? code : audit_count(store, totals->accepted);
}
