/* Workloads in which one thread feeds many limited groups in turn. */
#include "measure.h"
#include "rows.h"
#include "tally.h"

#include <stdlib.h>

enum { BUSY_ROUNDS = 1500 }; /* of churn: about 2 us */

/* Plain fields, so that only the library orders a lane's tasks. */
struct lane {
    _Alignas(128) uint64_t next_turn;
    uint64_t digest;
};

static struct lane *lanes;

static int take_turn(void *ticket) {
    require(lanes[ticket_lane(ticket)].next_turn++ == ticket_turn(ticket),
            "a lane keeps its order");
    tally_add(1);
    return 0;
}

static int take_long_turn(void *ticket) {
    struct lane *lane = &lanes[ticket_lane(ticket)];
    lane->digest = churn(lane->digest + 1, BUSY_ROUNDS);
    return take_turn(ticket);
}

struct feeder {
    const struct trial *trial;
    struct feed feed;
};

/* The feeder may help once it waits, but a library that ran a task in the submit has no lanes. */
static void feed_and_wait(void *state) {
    struct feeder *feeder = state;
    const struct variant *variant = feeder->trial->variant;
    uint64_t own = tally_own();
    variant->feed_lanes(feeder->feed);
    require(tally_own() == own, "no task runs in its submit");
    feeder->feed.first_turn += feeder->feed.turns;
    tally_wait(variant, feeder->feed.first_turn * feeder->trial->row->detail);
}

static void time_feeding(const struct trial *trial, int (*fn)(void *ticket)) {
    size_t count = trial->row->detail;
    size_t turns = trial->row->size / count;
    lanes = allocate(count, sizeof *lanes);
    trial->op.open(count);
    struct feeder feeder = {trial, {.fn = fn, .turns = turns}};
    measure(feed_and_wait, &feeder, (double)(turns * count), "ns/task");
    free(lanes);
}

void time_lanes(const struct trial *trial) {
    time_feeding(trial, take_turn);
}

void time_busy_lanes(const struct trial *trial) {
    time_feeding(trial, take_long_turn);
}

void time_wide_lanes(const struct trial *trial) {
    time_feeding(trial, tiny_task.fn);
}
