/* GLib's GThreadPool. By default it is exclusive, with threads of its own. */
#include "harness/contender.h"

#include <glib.h>
#include <semaphore.h>
#include <stdatomic.h>

enum { CALLS = 1024 };

/* GLib queues one pointer a task. Equal tasks share a record, which spares it an allocation. */
struct call {
    struct task task;
    bool awaited;
};

static GThreadPool *pool;
static atomic_size_t unfinished;
static sem_t finished;

static void work(gpointer data, gpointer user_data) {
    struct call call = *(const struct call *)data;
    (void)user_data;
    call.task.fn(call.task.arg);
    if (call.awaited && atomic_fetch_sub(&unfinished, 1) == 1)
        sem_post(&finished);
}

static GThreadPool *create_pool(size_t threads, bool exclusive) {
    GThreadPool *created = g_thread_pool_new(work, NULL, (gint)threads, exclusive, NULL);
    require(created != NULL, "the pool is made");
    return created;
}

static void start_exclusive(size_t threads) {
    sem_init(&finished, 0, 0);
    pool = create_pool(threads, true);
}

/* Its threads come and go as needed. */
static void start_shared(size_t threads) {
    sem_init(&finished, 0, 0);
    pool = create_pool(threads, false);
}

static void start(void) {
    start_exclusive(THREADS);
}

static void stop(void) {
    g_thread_pool_free(pool, FALSE, TRUE);
    sem_destroy(&finished);
}

/* No row has anything like CALLS of these in flight. */
static void push(GThreadPool *to, struct call call, size_t count) {
    static struct call calls[CALLS];
    static atomic_size_t next;
    struct call *record = &calls[atomic_fetch_add(&next, 1) % CALLS];
    *record = call;
    for (size_t i = 0; i < count; i++)
        require(g_thread_pool_push(to, record, NULL), "the task is accepted");
}

static void submit(struct task task, size_t count) {
    push(pool, (struct call){task, false}, count);
}

static void burst(struct task task, size_t count) {
    atomic_store(&unfinished, count);
    push(pool, (struct call){task, true}, count);
    sem_wait(&finished);
}

static void submit_sleepers(struct task task, size_t count) {
    push(create_pool(count, false), (struct call){task, false}, count);
}

const struct variant variants[] = {
    {.name = "default",
     .start = start,
     .stop = stop,
     .submit = submit,
     .burst = burst,
     .start_blocking = start_exclusive,
     .blocking_burst = burst,
     .submit_sleepers = submit_sleepers,
     .beside_sleepers = burst},
    {.name = "shared", .start_blocking = start_shared, .blocking_burst = burst},
    {0},
};
