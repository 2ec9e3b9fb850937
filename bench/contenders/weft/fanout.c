/* Maps, streams, blocking work and child processes. */
#include "operations.h"

static weft_group *blocking;

int run_map(const struct map *map) {
    weft_map_config config = {.progress = map->progress};
    return weft_map(pool, map->count, map->item, map->arg, &config);
}

/* The stages share one argument, so the source finds its function here. */
static void *(*read_item)(void *arg);

static int source(void **item, void *arg) {
    *item = read_item(arg);
    return *item ? 0 : WEFT_EEMPTY;
}

void run_pipeline(const struct pipeline *pipeline) {
    read_item = pipeline->source;
    weft_stream_config config = {.window = WINDOW};
    check(weft_stream(pool, source, pipeline->work, pipeline->sink, pipeline->arg, &config));
}

static void create_blocking(size_t limit) {
    weft_group_config config = {.blocking = true, .max_running = (unsigned)limit};
    check(weft_group_create(&blocking, pool, &config));
}

void start_blocking(size_t limit) {
    start();
    create_blocking(limit);
}

void blocking_burst(struct task task, size_t count) {
    fill(blocking, task, count);
    check(weft_group_wait(blocking));
}

void submit_sleepers(struct task task, size_t count) {
    create_blocking(count);
    fill(blocking, task, count);
}

int run_program(const char *const argv[]) {
    weft_process_result result;
    int code = weft_process_run(argv, NULL, &result);
    int exit_code = result.exit_code;
    weft_process_result_free(&result);
    if (code != WEFT_EPROCESS)
        check(code);
    return exit_code;
}
