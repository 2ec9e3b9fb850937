/* libuv's work queue. Its pool is global, and only the loop's thread may submit. */
#include "harness/contender.h"

#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

struct request {
    uv_work_t work;
    struct task task;
};

/* Reused after each wait, so that a submit allocates nothing. */
static struct request *requests;
static size_t used;

/* libuv lowers a size above 1,024 to that. */
static void start_threads(size_t count) {
    char threads[16];
    (void)snprintf(threads, sizeof threads, "%zu", count);
    require(setenv("UV_THREADPOOL_SIZE", threads, 1) == 0, "the pool's size is set");
    requests = malloc(MAX_QUEUED * sizeof *requests);
    require(requests != NULL, "there is enough memory");
}

static void start(void) {
    start_threads(THREADS);
}

static void work(uv_work_t *request) {
    struct task task = ((struct request *)request)->task;
    task.fn(task.arg);
}

static void submit(struct task task, size_t count) {
    uv_loop_t *loop = uv_default_loop();
    require(used + count <= MAX_QUEUED, "the requests fit");
    for (size_t i = 0; i < count; i++) {
        struct request *request = &requests[used++];
        request->task = task;
        require(uv_queue_work(loop, &request->work, work, NULL) == 0, "the task is accepted");
    }
}

static void wait_all(void) {
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    used = 0;
}

static void burst(struct task task, size_t count) {
    submit(task, count);
    wait_all();
}

const struct variant variants[] = {
    {.name = "default",
     .start = start,
     .submit = submit,
     .one_submitter = true,
     .wait = wait_all,
     .burst = burst,
     .start_blocking = start_threads,
     .blocking_burst = burst},
    {0},
};
