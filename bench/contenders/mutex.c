/* The pool that one writes by hand: a growing ring under a mutex, and two condition variables. */
#include "harness/contender.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 64 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static pthread_cond_t is_quiet = PTHREAD_COND_INITIALIZER;
static pthread_t workers[THREADS];

static struct pool {
    struct task *ring;
    size_t capacity; /* a power of two */
    size_t head, queued, unfinished;
    bool stopping;
} pool;

static void *work(void *arg) {
    pthread_mutex_lock(&lock);
    while (pool.queued > 0 || !pool.stopping) {
        if (pool.queued == 0) {
            pthread_cond_wait(&has_work, &lock);
            continue;
        }
        struct task task = pool.ring[pool.head];
        pool.head = (pool.head + 1) & (pool.capacity - 1);
        pool.queued--;
        pthread_mutex_unlock(&lock);
        task.fn(task.arg);
        pthread_mutex_lock(&lock);
        if (--pool.unfinished == 0)
            pthread_cond_broadcast(&is_quiet);
    }
    pthread_mutex_unlock(&lock);
    return arg;
}

static void start(void) {
    pool = (struct pool){0};
    for (int i = 0; i < THREADS; i++)
        require(pthread_create(&workers[i], NULL, work, NULL) == 0, "a worker starts");
}

static void stop(void) {
    pthread_mutex_lock(&lock);
    pool.stopping = true;
    pthread_mutex_unlock(&lock);
    pthread_cond_broadcast(&has_work);
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i], NULL);
    free(pool.ring);
}

static void push(struct task task) {
    if (pool.queued == pool.capacity) {
        size_t capacity = pool.capacity ? 2 * pool.capacity : FIRST_CAPACITY;
        struct task *ring = realloc(pool.ring, capacity * sizeof *ring);
        require(ring != NULL, "the ring grows");
        /* The tasks that had wrapped around now follow the rest. */
        memcpy(ring + pool.capacity, ring, pool.head * sizeof *ring);
        pool.ring = ring;
        pool.capacity = capacity;
    }
    pool.ring[(pool.head + pool.queued++) & (pool.capacity - 1)] = task;
    pool.unfinished++;
}

static void submit(struct task task, size_t count) {
    for (size_t i = 0; i < count; i++) {
        pthread_mutex_lock(&lock);
        push(task);
        pthread_mutex_unlock(&lock);
        pthread_cond_signal(&has_work);
    }
}

static void submit_batch(struct task task, size_t count, size_t batch) {
    for (size_t i = 0; i < count; i += batch) {
        pthread_mutex_lock(&lock);
        for (size_t j = 0; j < batch; j++)
            push(task);
        pthread_mutex_unlock(&lock);
        pthread_cond_broadcast(&has_work);
    }
}

static void wait_all(void) {
    pthread_mutex_lock(&lock);
    while (pool.unfinished > 0)
        pthread_cond_wait(&is_quiet, &lock);
    pthread_mutex_unlock(&lock);
}

static void burst(struct task task, size_t count) {
    submit(task, count);
    wait_all();
}

const struct variant variants[] = {
    {.name = "default",
     .start = start,
     .stop = stop,
     .submit = submit,
     .submit_batch = submit_batch,
     .wait = wait_all,
     .burst = burst},
    {0},
};
