/* Workloads that measure what a pool costs besides throughput. */
#include "measure.h"
#include "rows.h"
#include "tally.h"

#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TRICKLE_PERIOD_NS = 1000000, TRICKLE_WARM_UP = 30 };

/* Turns the time of the submit into the delay since. */
static int note_delay(void *arg) {
    uint64_t *stamp = arg;
    *stamp = now_ns() - *stamp;
    tally_add(1);
    return 0;
}

static void drip(const struct trial *trial, uint64_t *delays, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint64_t now = now_ns();
        delays[i] = now;
        trial->op.tasks((struct task){note_delay, &delays[i]}, 1);
        sleep_until(now + TRICKLE_PERIOD_NS);
    }
}

static int ascending(const void *a, const void *b) {
    uint64_t x = *(const uint64_t *)a;
    uint64_t y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

void time_trickle(const struct trial *trial) {
    size_t count = trial->row->size;
    uint64_t *delays = allocate(count, sizeof *delays);
    drip(trial, delays, TRICKLE_WARM_UP);
    tally_await(trial->variant, TRICKLE_WARM_UP);

    uint64_t start = now_ns();
    uint64_t cpu_start = process_cpu_ns();
    drip(trial, delays, count);
    double load = (double)(process_cpu_ns() - cpu_start) / (double)(now_ns() - start);
    tally_await(trial->variant, TRICKLE_WARM_UP + count);

    qsort(delays, count, sizeof *delays, ascending);
    uint64_t median = delays[count / 2];
    report("latency", (double)median, "ns");
    report("cpu", 100 * load, "%");
    free(delays);
}

/* From smaps_rollup, which is exact; statm lags. */
static double anonymous_bytes(void) {
    static const char key[] = "Anonymous:";
    char text[4096] = "";
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    require(file != NULL, "/proc/self/smaps_rollup opens");
    (void)fread(text, 1, sizeof text - 1, file);
    (void)fclose(file);
    const char *line = strstr(text, key);
    require(line != NULL, "smaps_rollup counts anonymous memory");
    return 1024 * strtod(line + strlen(key), NULL);
}

static sem_t arrived, released;

static int hold_worker(void *arg) {
    (void)arg;
    sem_post(&arrived);
    sem_wait(&released);
    return 0;
}

void weigh_queue(const struct trial *trial) {
    size_t count = trial->row->size;
    sem_init(&arrived, 0, 0);
    sem_init(&released, 0, 0);
    for (int i = 0; i < THREADS; i++) {
        trial->op.tasks((struct task){hold_worker, NULL}, 1);
        sem_wait(&arrived);
    }
    double before = anonymous_bytes();
    trial->op.tasks(tiny_task, count);
    double after = anonymous_bytes();
    require(tally_total() == 0, "the tasks stay queued");

    for (int i = 0; i < THREADS; i++)
        sem_post(&released);
    tally_await(trial->variant, count);
    report("memory", (after - before) / (double)count, "B/task");
}

void weigh_lanes(const struct trial *trial) {
    size_t count = trial->row->size;
    double before = anonymous_bytes();
    trial->op.open(count);
    double after = anonymous_bytes();

    trial->variant->feed_lanes((struct feed){.fn = tiny_task.fn, .turns = 1});
    tally_wait(trial->variant, count);
    report("memory", (after - before) / (double)count, "B/group");
}

struct lives {
    const struct variant *variant;
    uint64_t pools, tasks; /* not the tally, which has no room for so many threads */
};

static int count_task(void *arg) {
    ((struct lives *)arg)->tasks++;
    return 0;
}

static void live_once(void *state) {
    struct lives *lives = state;
    lives->variant->start();
    lives->variant->submit((struct task){count_task, lives}, 1);
    lives->variant->stop();
    require(lives->tasks == ++lives->pools, "the task runs before its pool ends");
}

void time_create(const struct trial *trial) {
    struct lives lives = {.variant = trial->variant};
    measure(live_once, &lives, 1, "ns");
}
