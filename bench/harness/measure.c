#include "measure.h"

#include "work.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    MS = 1000000,
    SECOND = 1000 * MS,
    WARM_UP = 30 * MS,
    DEFAULT_LENGTH = 100 * MS,
    LONG_STEP = 300 * MS,
    PAGE = 4096,
};

static uint64_t read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

uint64_t now_ns(void) {
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t process_cpu_ns(void) {
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

void sleep_until(uint64_t deadline_ns) {
    struct timespec time = {(time_t)(deadline_ns / SECOND), (long)(deadline_ns % SECOND)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR) {
    }
}

void report(const char *metric, double value, const char *unit) {
    printf("%s %.3f %s\n", metric, value, unit);
}

static uint64_t measurement_length(void) {
    const char *text = getenv("WEFT_BENCH_MS");
    if (!text)
        return DEFAULT_LENGTH;
    char *end;
    long length = strtol(text, &end, 10);
    require(*end == '\0' && length > 0 && length <= 3600000, "WEFT_BENCH_MS is 1 to 3600000");
    return (uint64_t)length * MS;
}

struct stretch {
    uint64_t steps, elapsed;
};

/* Reads the clock ever more rarely, as a step may cost less than a reading. */
static struct stretch repeat(void (*step)(void *), void *state, uint64_t length) {
    struct stretch done = {0, 0};
    uint64_t start = now_ns();
    do {
        uint64_t steps = 1 + done.steps / 8;
        for (uint64_t i = 0; i < steps; i++)
            step(state);
        done.steps += steps;
        done.elapsed = now_ns() - start;
    } while (done.elapsed < length);
    return done;
}

static struct stretch repeat_part(void (*step)(void *), void (*tidy)(void *), void *state,
                                  uint64_t length) {
    if (!tidy)
        return repeat(step, state, length);
    struct stretch done = {0, 0};
    do {
        uint64_t start = now_ns();
        step(state);
        done.elapsed += now_ns() - start;
        done.steps++;
        tidy(state);
    } while (done.elapsed < length);
    return done;
}

uint64_t measure_part(void (*step)(void *state), void (*tidy)(void *state), void *state,
                      double units, const char *unit) {
    uint64_t length = measurement_length();
    struct stretch timed = repeat_part(step, tidy, state, WARM_UP);
    uint64_t steps = timed.steps;
    /* A step that long dwarfs the start-up costs, so it is not run twice. */
    if (timed.steps > 1 || timed.elapsed < LONG_STEP || timed.elapsed < length) {
        timed = repeat_part(step, tidy, state, length);
        steps += timed.steps;
    }
    report("time", (double)timed.elapsed / (double)timed.steps / units, unit);
    return steps;
}

uint64_t measure(void (*step)(void *state), void *state, double units, const char *unit) {
    return measure_part(step, NULL, state, units, unit);
}

uint64_t measure_each(void (*step)(void *state), void *state, size_t count, const char *unit) {
    return count > 1 ? measure(step, state, (double)count, unit) : measure(step, state, 1, "ns");
}

void *allocate(size_t count, size_t size) {
    /* Not aligned_alloc: conda-forge's jemalloc replaces free, but not that. */
    void *memory = NULL;
    require(posix_memalign(&memory, PAGE, count * size) == 0, "there is enough memory");
    return memset(memory, 0, count * size);
}
