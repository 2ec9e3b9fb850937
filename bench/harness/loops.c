/* Workloads that run one parallel loop, back to back. */
#include "measure.h"
#include "rows.h"

#include <stdlib.h>

enum { AXPY_VALUES = 4, SKEW_SHIFT = 17, HEAVY_SHARE = 50, HEAVY_ROUNDS = 4000 };

/* The bodies' argument. On lines of its own, as every thread reads it. */
struct arrays {
    _Alignas(128) const struct trial *trial;
    uint32_t *cells;
    const float *x;
    float *y;
    float a;
};

struct repetition {
    _Alignas(128) loop_op op;
    struct loop loop;
};

static void run_loop(void *state) {
    const struct repetition *repetition = state;
    repetition->op(&repetition->loop);
}

static uint64_t time_loop(int (*body)(size_t, size_t, void *), struct arrays *arrays) {
    const struct trial *trial = arrays->trial;
    struct loop loop = {trial->row->size, body, arrays, trial->row->detail};
    struct repetition repetition = {trial->op.loop, loop};
    return measure(run_loop, &repetition, 1, "ns");
}

static int axpy(size_t begin, size_t end, void *arg) {
    const struct arrays *arrays = arg;
    const float *x = arrays->x;
    float *y = arrays->y;
    float a = arrays->a;
    for (size_t i = begin; i < end; i++)
        y[i] = a * x[i] + y[i];
    return 0;
}

void time_axpy(const struct trial *trial) {
    size_t count = trial->row->size;
    float *x = allocate(count, sizeof *x);
    float *y = allocate(count, sizeof *y);
    for (size_t i = 0; i < count; i++)
        x[i] = (float)(1 + i % AXPY_VALUES);
    struct arrays arrays = {.trial = trial, .x = x, .y = y, .a = 0.5F};
    uint64_t steps = time_loop(axpy, &arrays);

    /* Replayed, not multiplied out, since a long run rounds. */
    float expected[AXPY_VALUES] = {0};
    arrays.y = expected;
    for (uint64_t i = 0; i < steps; i++)
        axpy(0, AXPY_VALUES, &arrays);
    for (size_t i = 0; i < count; i++)
        require(y[i] == expected[i % AXPY_VALUES], "every iteration runs once");
    free(x);
    free(y);
}

/* Each step must add to the `count` cells what one serial call of `reference` adds. */
static void time_cells(const struct trial *trial, int (*body)(size_t, size_t, void *),
                       int (*reference)(size_t, size_t, void *), size_t count) {
    uint32_t *cells = allocate(count, sizeof *cells);
    uint32_t *once = allocate(count, sizeof *once);
    struct arrays arrays = {.trial = trial, .cells = cells};
    uint32_t steps = (uint32_t)time_loop(body, &arrays);
    arrays.cells = once;
    reference(0, count, &arrays);
    for (size_t i = 0; i < count; i++)
        require(cells[i] == steps * once[i], "every iteration runs once");
    free(cells);
    free(once);
}

static int cheap(size_t begin, size_t end, void *arg) {
    uint32_t *cells = ((const struct arrays *)arg)->cells;
    for (size_t i = begin; i < end; i++)
        cells[i] += 3;
    return 0;
}

void time_cheap(const struct trial *trial) {
    time_cells(trial, cheap, cheap, trial->row->size);
}

static int skewed(size_t begin, size_t end, void *arg) {
    uint32_t *cells = ((const struct arrays *)arg)->cells;
    for (size_t i = begin; i < end; i++)
        cells[i] += (uint32_t)churn(i, (i * i) >> SKEW_SHIFT) | 1;
    return 0;
}

void time_skewed(const struct trial *trial) {
    time_cells(trial, skewed, skewed, trial->row->size);
}

static int front_heavy(size_t begin, size_t end, void *arg) {
    const struct arrays *arrays = arg;
    size_t heavy = arrays->trial->row->size / HEAVY_SHARE;
    for (size_t i = begin; i < end; i++)
        arrays->cells[i] += (uint32_t)churn(i, i < heavy ? HEAVY_ROUNDS : 1) | 1;
    return 0;
}

void time_front_heavy(const struct trial *trial) {
    time_cells(trial, front_heavy, front_heavy, trial->row->size);
}

static int outer(size_t begin, size_t end, void *arg) {
    const struct arrays *arrays = arg;
    size_t width = arrays->trial->row->detail;
    for (size_t i = begin; i < end; i++) {
        struct arrays line = {.cells = arrays->cells + i * width};
        arrays->trial->op.loop(&(struct loop){.count = width, .body = cheap, .arg = &line});
    }
    return 0;
}

void time_nested(const struct trial *trial) {
    time_cells(trial, outer, cheap, trial->row->size * trial->row->detail);
}

struct sum {
    const struct trial *trial;
    const double *values;
    double answer;
};

static void run_reduce(void *state) {
    const struct sum *sum = state;
    double result = sum->trial->variant->reduce(sum->values, sum->trial->row->size);
    require(result == sum->answer, "the sum is right");
}

void time_reduce(const struct trial *trial) {
    size_t count = trial->row->size;
    double *values = allocate(count, sizeof *values);
    /* Whole numbers, so that the order of the additions does not matter. */
    for (size_t i = 0; i < count; i++)
        values[i] = (double)(i + 1);
    struct sum sum = {trial, values, (double)count * (double)(count + 1) / 2};
    measure(run_reduce, &sum, 1, "ns");
    free(values);
}
