/* Workloads that wait: for time to pass, on threads of their own, or for a child process. */
#include "measure.h"
#include "rows.h"
#include "tally.h"

#include <semaphore.h>
#include <stdatomic.h>

enum { SLEEP_NS = 100000000 };

/* Not the tally, which has no room for so many threads. */
static atomic_size_t finished;

static int sleep_once(void *arg) {
    (void)arg;
    sleep_until(now_ns() + SLEEP_NS);
    atomic_fetch_add(&finished, 1);
    return 0;
}

/* Once, with no warm-up: starting the threads is the cost. */
void time_sleeps(const struct trial *trial) {
    size_t count = trial->row->size;
    uint64_t start = now_ns();
    trial->variant->start_blocking(count);
    trial->op.tasks((struct task){sleep_once, NULL}, count);
    uint64_t elapsed = now_ns() - start;
    require(atomic_load(&finished) == count, "every task runs once");
    report("time", (double)elapsed, "ns");
}

void time_blocking(const struct trial *trial) {
    trial->variant->start_blocking(trial->row->detail);
    time_burst(trial);
}

static sem_t asleep, never;

static int sleep_for_good(void *arg) {
    (void)arg;
    sem_post(&asleep);
    while (sem_wait(&never) != 0) {
    }
    return 0;
}

void time_beside_sleepers(const struct trial *trial) {
    size_t count = trial->row->detail;
    sem_init(&asleep, 0, 0);
    sem_init(&never, 0, 0);
    trial->variant->submit_sleepers((struct task){sleep_for_good, NULL}, count);
    for (size_t i = 0; i < count; i++)
        require(sem_wait(&asleep) == 0, "every sleeper starts");
    time_burst(trial);
}

static void run_true(void *state) {
    const struct trial *trial = state;
    require(trial->op.spawn((const char *[]){"/bin/true", NULL}) == 0, "the child succeeds");
}

void time_spawn(const struct trial *trial) {
    require(trial->op.spawn((const char *[]){"/bin/false", NULL}) == 1, "the exit code arrives");
    measure(run_true, (void *)trial, 1, "ns");
}
