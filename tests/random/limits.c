/* Checks on groups with a limit, and on backpressure. */
#include "model.h"

static struct limits {
    /* Plain, so that the race detectors check that each user sees the one before. */
    const struct op *holder; /* of a serial group's turn */
    bool has_failed;         /* a serial group */
    bool is_high;

    int running, asked; /* tallies */
} limits[MAX_SETS];

static const struct set_options *options_at(const void *arg) {
    return &program.sets[(const struct limits *)arg - limits];
}

/* ---- Groups with a limit ---- */

static void take_serial_turn(const struct op *task) {
    EXPECT(task, !limits[task->set].holder, "a serial group has one task or hook at a time");
    limits[task->set].holder = task;
    EACH_OP(earlier) {
        if (earlier->kind == OP_TASK && earlier->set == task->set &&
            is_submitted_before(earlier, task))
            EXPECT(task, record_of(earlier)->done, "a serial group's tasks and hooks keep order");
    }
}

void limit_enter(const struct op *task) {
    const struct set_options *options = &program.sets[task->set];
    if (options->max_running)
        EXPECT(task, platform_tally(&limits[task->set].running, 1) <= (int)options->max_running,
               "a group keeps to its max_running");
    if (options->max_running != 1)
        return;
    take_serial_turn(task);
    EXPECT(task, !(options->fail_fast && limits[task->set].has_failed),
           "a serial group that fails fast starts nothing after a failure");
}

void limit_leave(const struct op *task) {
    unsigned max_running = program.sets[task->set].max_running;
    struct limits *of_set = &limits[task->set];
    if (max_running == 1) {
        if (!has_begun(task))
            take_serial_turn(task);
        of_set->holder = NULL;
        of_set->has_failed |= peek(&record_of(task)->failed) > 0;
    }
    if (max_running && has_begun(task))
        platform_tally(&of_set->running, -1);
}

/* ---- Backpressure ---- */

static void on_high(void *arg) {
    struct limits *of_set = arg;
    EXPECT(program.ops, !of_set->is_high, "watermark hooks alternate");
    of_set->is_high = true;
}

static void on_low(void *arg) {
    struct limits *of_set = arg;
    EXPECT(program.ops, of_set->is_high, "watermark hooks alternate");
    of_set->is_high = false;
}

/* Goes round the set's policies. */
static weft_full_policy on_full(const weft_full_event *event, void *arg) {
    const struct set_options *options = options_at(arg);
    EXPECT(program.ops, event->count > 0 && (!event->over_rate || options->backpressure.rate > 0),
           "on_full is told why it is asked");
    unsigned policy = (unsigned)platform_tally(&((struct limits *)arg)->asked, 1);
    while (!(options->policies >> policy % POLICY_COUNT & 1))
        policy++;
    return (weft_full_policy)(policy % POLICY_COUNT);
}

weft_backpressure watched_backpressure(int set) {
    weft_backpressure pressure = program.sets[set].backpressure;
    pressure.arg = &limits[set];
    pressure.on_full = program.sets[set].asks ? on_full : NULL;
    pressure.on_high = pressure.high_watermark ? on_high : NULL;
    pressure.on_low = pressure.high_watermark ? on_low : NULL;
    return pressure;
}

static bool may_overflow(int set, const struct op *submit) {
    const struct set_options *options = &program.sets[set];
    if (options->backpressure.rate > 0 || options->inherits_bound)
        return true;
    size_t queued = 0;
    EACH_OP(task) {
        if (task->kind == OP_TASK && set_includes(set, task->set) && has_begun(task->parent))
            queued += task->parent->with.max_attempts || !precedes(task, submit);
    }
    return options->max_queued == WEFT_NO_QUEUE ||
           (options->max_queued && queued > options->max_queued);
}

bool may_meet_policy(const struct op *submit, unsigned policies) {
    int pool = program.pool_of[submit->set];
    return ((own_policies(submit->set) & policies) && may_overflow(submit->set, submit)) ||
           ((own_policies(pool) & policies) && may_overflow(pool, submit));
}

void audit_watermarks(void) {
    for (int set = 0; set < program.set_count; set++)
        EXPECT(program.ops, !limits[set].is_high, "on_low is called once the queue has drained");
}
