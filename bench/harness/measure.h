/* Clocks, the timing loop and the output format. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include <stddef.h>
#include <stdint.h>

uint64_t now_ns(void);
uint64_t process_cpu_ns(void);
void sleep_until(uint64_t deadline_ns);

/* Prints one line of a contender's output. */
void report(const char *metric, double value, const char *unit);

/* Warms up, repeats step(state) for 100 ms (or WEFT_BENCH_MS), and reports the mean time of one
 * of its `units`. Returns how often it ran the step, warm-up included. */
uint64_t measure(void (*step)(void *state), void *state, double units, const char *unit);

/* The same, for a step of `count` units. A step of one or none is reported in plain "ns". */
uint64_t measure_each(void (*step)(void *state), void *state, size_t count, const char *unit);

/* As measure(), but each step is followed by tidy(state), which is not timed. The clock is read
 * around every step, so that must be long. */
uint64_t measure_part(void (*step)(void *state), void (*tidy)(void *state), void *state,
                      double units, const char *unit);

/* Zeroed and aligned to a page. Fails instead of returning NULL. */
void *allocate(size_t count, size_t size);

#endif
