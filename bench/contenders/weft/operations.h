/* What the files of Weft's contender share. contender.h says what each operation does. */
#ifndef BENCH_WEFT_OPERATIONS_H
#define BENCH_WEFT_OPERATIONS_H

#include "harness/contender.h"

#include <weft/weft.h>

extern weft_pool *pool;

static inline void check(int code) {
    if (code != 0)
        fail(weft_last_error() ? weft_error_message(weft_last_error()) : weft_strerror(code));
}

/* core.c */
void start(void);
void fill(weft_group *group, struct task task, size_t count);

/* sharing.c */
void start_bounded(size_t places);
void submit_levels(struct task task, size_t count);
void submit_configured(struct task task, size_t count, const weft_task_config *config);
void submit_timed(struct task task, size_t count);
void submit_token(struct task task, size_t count);
void serial_lanes(size_t count);
void measured_lanes(size_t count);
void wide_lanes(size_t count);
void feed_lanes(struct feed feed);
uint64_t cancel_tokens(size_t count);
uint64_t cancel_callbacks(size_t count);
uint64_t cancel_timers(size_t count);

/* futures.c */
uint64_t future_trips(size_t count);
uint64_t promise_trips(size_t count);
uint64_t future_chain(size_t count);
uint64_t future_all(size_t count);
uint64_t future_any(size_t count);
uint64_t completions(size_t count);
uint64_t fib_future(unsigned n);

/* fanout.c */
int run_map(const struct map *map);
void run_pipeline(const struct pipeline *pipeline);
void start_blocking(size_t limit);
void blocking_burst(struct task task, size_t count);
void submit_sleepers(struct task task, size_t count);
int run_program(const char *const argv[]);

/* graphs.c */
extern const struct graph_ops dag_ops;

#endif
