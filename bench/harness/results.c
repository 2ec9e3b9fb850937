/* Workloads whose operation counts something, and returns the count. */
#include "measure.h"
#include "rows.h"
#include "tally.h"

uint64_t successor(uint64_t value) {
    tally_add(1);
    return value + 1;
}

static void count_up(void *state) {
    const struct trial *trial = state;
    require(trial->op.count(trial->row->size) == trial->row->size, "the count is right");
}

void time_count(const struct trial *trial) {
    measure_each(count_up, (void *)trial, trial->row->size, "ns/item");
}

void time_futures(const struct trial *trial) {
    size_t size = trial->row->size;
    uint64_t steps = measure_each(count_up, (void *)trial, size, "ns/task");
    tally_await(trial->variant, steps * size);
}

struct race {
    const struct trial *trial;
    uint64_t started;
};

/* Waits for the losers too, or they would pile up. */
static void run_race(void *state) {
    struct race *race = state;
    const struct trial *trial = race->trial;
    require(trial->op.count(trial->row->size) == 1, "the winner's result arrives");
    race->started += trial->row->size;
    tally_await(trial->variant, race->started);
}

void time_race(const struct trial *trial) {
    measure_each(run_race, &(struct race){trial, 0}, trial->row->size, "ns/task");
}
