/* What the tests of bounds, retries and timeouts share. */
#ifndef WEFT_TESTS_SCHED_PRESSURE_H
#define WEFT_TESTS_SCHED_PRESSURE_H

#include "base/tokens.h"

/* A pool with this bound, or a measured group with it in a pool that has none. */
static inline struct target bounded(int kind, unsigned workers, size_t max_queued,
                                    weft_backpressure policy) {
    if (kind == TARGET_POOL)
        return (struct target){
            .pool = POOL(.max_workers = workers, .max_queued = max_queued, .backpressure = policy)};
    weft_pool *pool = POOL(.max_workers = workers);
    weft_group_config config = {.measure = true, .max_queued = max_queued, .backpressure = policy};
    return (struct target){pool, group_with(pool, &config)};
}

#define TRICKLE 1e-4 /* a rate at which no test sees a second burst */
#define REFUSING ((weft_backpressure){0})
#define WHEN_FULL(...) ((weft_backpressure){.when_full = __VA_ARGS__})

static inline struct target unbounded(int kind, unsigned workers) {
    return bounded(kind, workers, 0, REFUSING);
}

static inline weft_metrics metrics_in(struct target target) {
    return target.group ? group_metrics_of(target.group) : metrics_of(target.pool);
}

/* Returns once that many of the target's own tasks are held at the gate. */
static inline void hold_tasks(struct target target, struct gate *gate, unsigned count) {
    unsigned before = latch_count(&gate->entered);
    for (unsigned i = 0; i < count; i++)
        REQUIRE_OK(target_submit(target, stop_at_gate, gate));
    latch_wait(&gate->entered, before + count);
}

/* Submits until it is refused, and gives the number accepted. */
static inline unsigned fill(struct target target) {
    for (unsigned accepted = 0;; accepted++) {
        int code = target_submit(target, do_nothing, NULL);
        if (code == WEFT_EFULL)
            return accepted;
        REQUIRE_OK(code);
        REQUIRE(accepted < 1000);
    }
}

static inline int submit_record(struct target target, struct record *record) {
    return target_submit_with(target, record_run, record, &(weft_task_config){.done = record_done});
}

static inline int submit_many(struct target target, size_t count, weft_fn fn, void *arg) {
    weft_task tasks[16];
    REQUIRE(count <= COUNT_OF(tasks));
    for (size_t i = 0; i < count; i++)
        tasks[i] = (weft_task){fn, arg};
    return target_submit_batch(target, tasks, count);
}

#endif
