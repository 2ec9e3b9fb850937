/* Workloads that time a stream of independent tasks. */
#include "measure.h"
#include "rows.h"
#include "tally.h"

#include <pthread.h>

enum { SUBMITTERS = 4 };

struct stream {
    const struct trial *trial;
    void (*feed)(struct stream *stream); /* submits the row's tasks */
    struct task task;
    uint64_t worth; /* what one task adds to the tally */
    uint64_t expected;
};

static void feed_and_wait(void *state) {
    struct stream *stream = state;
    stream->feed(stream);
    stream->expected += stream->worth * stream->trial->row->size;
    tally_await(stream->trial->variant, stream->expected);
}

static void time_stream(struct stream stream) {
    measure(feed_and_wait, &stream, (double)stream.trial->row->size, "ns/task");
}

static void feed_plain(struct stream *stream) {
    stream->trial->op.tasks(stream->task, stream->trial->row->size);
}

static uint64_t busy_work(size_t rounds) {
    return 1 + churn(1, rounds) % 256;
}

static int busy_task(void *rounds) {
    tally_add(busy_work(*(const size_t *)rounds));
    return 0;
}

void time_submit(const struct trial *trial) {
    static _Alignas(128) size_t rounds;
    rounds = trial->row->detail;
    struct stream stream = {trial, feed_plain, tiny_task, 1, 0};
    if (rounds > 0) {
        stream.task = (struct task){busy_task, &rounds};
        stream.worth = busy_work(rounds);
    }
    time_stream(stream);
}

static void feed_batches(struct stream *stream) {
    const struct row *row = stream->trial->row;
    stream->trial->variant->submit_batch(stream->task, row->size, row->detail);
}

void time_batch(const struct trial *trial) {
    bool native = trial->variant->submit_batch != NULL;
    time_stream((struct stream){trial, native ? feed_batches : feed_plain, tiny_task, 1, 0});
}

/* The first word is the index of the last, so a short copy shows. */
static int read_copy(void *arg) {
    const uint64_t *words = arg;
    tally_add(words[words[0]]);
    return 0;
}

static void feed_copies(struct stream *stream) {
    const struct row *row = stream->trial->row;
    uint64_t words[LARGE_COPY / sizeof(uint64_t)] = {row->detail / sizeof(uint64_t) - 1};
    words[words[0]] = stream->worth;
    stream->trial->variant->submit_copy((struct task){read_copy, words}, row->size, row->detail);
}

void time_copy(const struct trial *trial) {
    time_stream((struct stream){.trial = trial, .feed = feed_copies, .worth = 3});
}

void time_bounded(const struct trial *trial) {
    trial->variant->start_bounded(trial->row->detail);
    time_stream((struct stream){trial, feed_plain, tiny_task, 1, 0});
}

static int submit_children(void *arg) {
    const struct trial *trial = arg;
    trial->op.tasks(tiny_task, trial->row->size);
    return 0;
}

static void feed_from_task(struct stream *stream) {
    stream->trial->variant->submit((struct task){submit_children, (void *)stream->trial}, 1);
}

void time_inside(const struct trial *trial) {
    time_stream((struct stream){.trial = trial, .feed = feed_from_task, .worth = 1});
}

static pthread_barrier_t submitters;

static void submit_share(const struct trial *trial) {
    pthread_barrier_wait(&submitters);
    trial->op.tasks(tiny_task, trial->row->size / SUBMITTERS);
    tally_require_bystander();
    pthread_barrier_wait(&submitters);
}

/* Lasts as long as the process, so that no step pays for starting it. */
static void *submitter(void *trial) {
    for (;;)
        submit_share(trial);
    return NULL;
}

static void feed_together(struct stream *stream) {
    submit_share(stream->trial);
}

void time_submit4(const struct trial *trial) {
    require(pthread_barrier_init(&submitters, NULL, SUBMITTERS) == 0, "a barrier is made");
    for (int i = 1; i < SUBMITTERS; i++) {
        pthread_t thread;
        require(pthread_create(&thread, NULL, submitter, (void *)trial) == 0, "a thread starts");
    }
    time_stream((struct stream){.trial = trial, .feed = feed_together, .worth = 1});
}

static void burst(void *state) {
    const struct trial *trial = state;
    trial->op.tasks(tiny_task, trial->row->size);
}

/* Checks only at the end: reading the tally would add cache misses to every round trip. */
void time_shared(const struct trial *trial) {
    size_t size = trial->row->size;
    uint64_t steps = measure_each(burst, (void *)trial, size, "ns/task");
    require(tally_total() == steps * size, "every task runs once");
}

void time_burst(const struct trial *trial) {
    time_shared(trial);
    tally_require_bystander();
}
