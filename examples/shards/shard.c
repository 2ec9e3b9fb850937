#include "shard.h"

#include <stdlib.h>

enum { TOO_MANY_RUNS = 6 };

int shard_open(struct shard *shard, weft_pool *pool, size_t max_queued) {
    const weft_group_config lane = {.name = "lane",
                                    .max_running = 1,
                                    .max_queued = max_queued,
                                    .backpressure.when_full = WEFT_FULL_BLOCK,
                                    .measure = true};
    const weft_group_config compactor = {
        .name = "compactor", .priority = WEFT_BACKGROUND, .measure = true};

    *shard = (struct shard){0};
    int code = weft_group_create(&shard->lane, pool, &lane);
    return code != 0 ? code : weft_group_create(&shard->compactor, pool, &compactor);
}

/* ---- Compaction. It starts in the lane, merges outside it, and comes back to finish. ---- */

/* In the lane. */
static int finish_compaction(void *arg) {
    struct shard *shard = arg;
    table_replace(&shard->table, shard->sealed, shard->merged);
    shard->sealed = shard->merged = NULL;
    shard->compactions++;
    return 0;
}

/* In the compactor. A worker overdraws a full lane instead of blocking, so this cannot deadlock. */
static int compact(void *arg) {
    struct shard *shard = arg;
    int code = runs_merge(shard->sealed, &shard->merged);
    return code != 0 ? code : weft_group_submit(shard->lane, finish_compaction, shard);
}

/* In the lane. */
static int compact_if_needed(struct shard *shard) {
    if (shard->sealed || shard->table.runs < TOO_MANY_RUNS)
        return 0;
    shard->sealed = table_sealed(&shard->table);
    int code = weft_group_submit(shard->compactor, compact, shard);
    return code == WEFT_ECLOSED ? 0 : code; /* a shard that is closing has no need of it */
}

/* ---- Requests. Weft copies each with its task, so the caller need not keep it. ---- */

struct request {
    struct shard *shard;
    uint32_t key, value;
};

static int serve_put(void *arg) {
    const struct request *request = arg;
    struct shard *shard = request->shard;
    shard->puts++;
    int code = table_put(&shard->table, request->key, request->value);
    return code != 0 ? code : compact_if_needed(shard);
}

int shard_put(struct shard *shard, uint32_t key, uint32_t value) {
    struct request request = {shard, key, value};
    return weft_group_submit_copy(shard->lane, serve_put, &request, sizeof request);
}

static int serve_get(void *arg, void **value) {
    const struct request *request = arg;
    request->shard->gets++;
    *value = (void *)(uintptr_t)table_get(&request->shard->table, request->key);
    return 0;
}

int shard_get(struct shard *shard, uint32_t key, uint32_t *value) {
    struct request request = {.shard = shard, .key = key};
    const weft_future_config config = {.group = shard->lane, .task.copy_size = sizeof request};
    weft_future *answer;
    void *result = NULL;

    int code = weft_future_submit_with(&answer, NULL, serve_get, &request, &config);
    if (code == 0)
        code = weft_future_get(answer, &result);
    weft_future_release(answer);
    *value = (uint32_t)(uintptr_t)result;
    return code;
}

/* ---- Closing ---- */

static int drain(weft_group *group) {
    weft_group_close(group);
    return weft_group_wait(group);
}

/* The compactor goes first, as its last merge needs the lane. */
int shard_close(struct shard *shard) {
    int compactor = drain(shard->compactor);
    int lane = drain(shard->lane);
    return lane != 0 ? lane : compactor;
}

void shard_free(struct shard *shard) {
    weft_group_destroy(shard->compactor);
    weft_group_destroy(shard->lane);
    free(shard->merged);
    table_free(&shard->table);
}
