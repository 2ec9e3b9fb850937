/* Workloads whose items start in order: maps and pipelines. */
#include "measure.h"
#include "rows.h"
#include "tally.h"

enum { INNER_ITEMS = 100 };

/* Items differ by their index, so that one which ran in another's place shows in the sum. */
static uint64_t item_value(size_t index, size_t rounds) {
    return 1 + churn(index, rounds);
}

static uint64_t sum_of_items(size_t count, size_t rounds) {
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += item_value(i, rounds);
    return sum;
}

/* ---- Maps ---- */

struct mapping {
    _Alignas(128) map_op op;
    size_t rounds;
    struct map map;
    _Alignas(128) size_t reported;
};

static int add_item(size_t index, void *arg) {
    tally_add(item_value(index, ((const struct mapping *)arg)->rounds));
    return 0;
}

static void run_map(void *state) {
    struct mapping *mapping = state;
    mapping->reported = 0;
    require(mapping->op(&mapping->map) == 0, "the map succeeds");
    require(!mapping->map.progress || mapping->reported == mapping->map.count,
            "every item is reported");
}

static void time_items(const struct trial *trial, progress_fn progress) {
    const struct row *row = trial->row;
    struct mapping mapping = {
        trial->op.map, row->detail, {row->size, add_item, &mapping, progress}};
    uint64_t steps = measure_each(run_map, &mapping, row->size, "ns/item");
    require(tally_total() == steps * sum_of_items(row->size, row->detail), "every item runs once");
}

void time_map(const struct trial *trial) {
    time_items(trial, NULL);
}

static void note_progress(size_t done, size_t total, void *arg) {
    struct mapping *mapping = arg;
    require(done == ++mapping->reported && done <= total, "progress counts 1, 2, 3");
}

void time_map_progress(const struct trial *trial) {
    time_items(trial, note_progress);
}

static int run_inner_map(size_t index, void *arg) {
    const struct mapping *mapping = arg;
    (void)index;
    return mapping->op(&(struct map){.count = INNER_ITEMS, .item = add_item, .arg = arg});
}

void time_nested_map(const struct trial *trial) {
    const struct row *row = trial->row;
    struct mapping mapping = {trial->op.map, row->detail, {row->size, run_inner_map, &mapping}};
    uint64_t steps = measure_each(run_map, &mapping, row->size * INNER_ITEMS, "ns/item");
    require(tally_total() == steps * row->size * sum_of_items(INNER_ITEMS, row->detail),
            "every item runs once");
}

static int fail_first(size_t index, void *arg) {
    (void)arg;
    tally_add(1);
    return index == 0 ? ITEM_FAILURE : 0;
}

static void run_failing_map(void *state) {
    const struct trial *trial = state;
    struct map map = {.count = trial->row->size, .item = fail_first};
    require(trial->op.map(&map) == ITEM_FAILURE, "the item's failure arrives");
}

/* The others may run on while the first item's thread is suspended, but not as a rule. */
void time_failing_map(const struct trial *trial) {
    uint64_t steps = measure(run_failing_map, (void *)trial, 1, "ns");
    require(tally_total() < steps * trial->row->size / 2, "the failure stops the map");
}

/* ---- Pipelines ---- */

struct piece {
    _Alignas(128) size_t index;
    uint64_t value;
};

/* What each stage writes is on lines of its own. */
struct flow { /* NOLINT(clang-analyzer-optin.performance.Padding) */
    pipeline_op op;
    struct pipeline pipeline;
    size_t count, rounds;
    uint64_t answer;
    _Alignas(128) size_t read;
    _Alignas(128) size_t sunk;
    uint64_t sum;
    struct piece ring[WINDOW];
};

static void *read_piece(void *arg) {
    struct flow *flow = arg;
    if (flow->read == flow->count)
        return NULL;
    struct piece *piece = &flow->ring[flow->read % WINDOW];
    piece->index = flow->read++;
    return piece;
}

static int work_on_piece(void *item, void *arg) {
    struct piece *piece = item;
    piece->value = item_value(piece->index, ((const struct flow *)arg)->rounds);
    return 0;
}

/* A piece that was read too soon has overwritten one that is in the window. */
static int sink_piece(void *item, void *arg) {
    const struct piece *piece = item;
    struct flow *flow = arg;
    require(piece->index == flow->sunk++, "items arrive in order, within the window");
    flow->sum += piece->value;
    return 0;
}

static void run_pipeline(void *state) {
    struct flow *flow = state;
    flow->read = flow->sunk = flow->sum = 0;
    flow->op(&flow->pipeline);
    require(flow->sunk == flow->count && flow->sum == flow->answer, "every item is worked on");
}

void time_pipeline(const struct trial *trial) {
    const struct row *row = trial->row;
    struct flow flow = {.op = trial->op.pipeline,
                        .pipeline = {read_piece, work_on_piece, sink_piece, &flow},
                        .count = row->size,
                        .rounds = row->detail,
                        .answer = sum_of_items(row->size, row->detail)};
    measure_each(run_pipeline, &flow, row->size, "ns/item");
}
