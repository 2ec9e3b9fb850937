/* Pools, tasks and callers that many tests need. Each of these aborts if it cannot be made. */
#ifndef WEFT_TESTS_FIXTURES_H
#define WEFT_TESTS_FIXTURES_H

#include "support/support.h"

/* The call returns `code` and leaves an error with that code, whose message contains `text`. */
#define REQUIRE_ERROR(call, code, text)                                                            \
    (weft_clear_error(), require_error(__FILE__, __LINE__, #call, call, code, text))
#define REQUIRE_INVALID(call, culprit) REQUIRE_ERROR(call, WEFT_EINVAL, culprit)
void require_error(const char *file, int line, const char *call, int result, int code,
                   const char *text);

/* ---- Pools and groups ---- */

#define POOL(...) pool_with(&(weft_pool_config){__VA_ARGS__})
weft_pool *pool_with(const weft_pool_config *config);
weft_group *group_in(weft_pool *pool);
#define GROUP(pool, ...) group_with(pool, &(weft_group_config){__VA_ARGS__})
weft_group *group_with(weft_pool *pool, const weft_group_config *config);
weft_pool_stats stats_of(weft_pool *pool);
weft_metrics metrics_of(weft_pool *pool);
weft_metrics level_metrics_of(weft_pool *pool, weft_priority priority);
weft_metrics group_metrics_of(weft_group *group);

/* Runs `fn` as the one task of a new pool, destroys that, and returns the result. */
int in_task(unsigned max_workers, weft_fn fn, void *arg);

/* A pool, or a group in one, for the many rules that hold for both. */
enum { TARGET_POOL, TARGET_GROUP, TARGET_KINDS };
struct target {
    weft_pool *pool;
    weft_group *group; /* NULL if the pool is the target */
};

struct target target_create(int kind, unsigned max_workers, weft_done_fn done);
int target_destroy(struct target target);
int target_submit(struct target target, weft_fn fn, void *arg);
int target_submit_copy(struct target target, weft_fn fn, const void *arg, size_t size);
int target_submit_batch(struct target target, const weft_task *tasks, size_t count);
int target_submit_with(struct target target, weft_fn fn, void *arg, const weft_task_config *config);
int target_wait(struct target target);
int target_wait_for(struct target target, weft_duration timeout);
void target_close(struct target target);
int target_shutdown(struct target target);
void target_cancel(struct target target);

/* ---- Tasks and loop bodies ---- */

int do_nothing(void *unused);
int never_runs(void *unused);
int count_run(void *counter); /* an atomic_uint, raised without ordering */
int raise_latch(void *latch);
int await_latch(void *latch);
int store_thread(void *thread);    /* a pthread_t */
int store_thread_id(void *id);     /* an int; see thread_id */
int await_cancel(void *started);   /* raises that latch, then returns weft_check's first code */
int fail_and_keep(void *error);    /* fails with TASK_FAILURE; keeps it in a const weft_error * */
int fail_plainly(void *unused);    /* fails with TASK_FAILURE and TASK_MESSAGE */
int wait_for_target(void *target); /* a struct target */
int shut_down_target(void *target);
int skip_range(size_t begin, size_t end, void *unused);
int count_range(size_t begin, size_t end, void *counter);
enum { TASK_FAILURE = 42 };
#define TASK_MESSAGE "the page is corrupt"

/* Holds tasks until the test lets them go. */
struct gate {
    struct latch entered, open;
};
int stop_at_gate(void *arg);
void open_gate(struct gate *gate);
void occupy_workers(weft_pool *pool, struct gate *gate, unsigned count); /* returns once held */

/* Tasks that attend one end only if `size` of them run at once. */
struct meeting {
    unsigned size;
    struct latch arrived;
};
int attend(void *arg);

/* What became of a task. The fields are plain, so ThreadSanitizer checks who may read them. */
struct record {
    unsigned runs, dones;
    int code;
    bool ran;
};
int record_run(void *arg);
void record_done(void *arg, const weft_outcome *outcome);
void ignore_done(void *unused, const weft_outcome *outcome);
bool ran_once(const struct record *record); /* and succeeded, and its hook was told so, once */
bool was_discarded(const struct record *record);

/* Appends the first letter of its argument, a string, to the process's trail. The trail is plain
 * memory, so its writers must be ordered, as by a single worker. */
int leave_mark(void *letter);
const char *trail(void);

/* The most threads that were inside `dwell` at once. */
struct gauge {
    atomic_uint inside, peak;
};
int dwell(void *arg);

/* Runs `fn` as a job that another thread is sure to have taken. Needs a task and a free worker. */
int as_stolen_job(weft_fn fn, void *arg);

/* Runs `fn` as a loop body on a thread other than the caller's. Needs a free worker. */
int as_helper_body(weft_pool *pool, weft_fn fn, void *arg);

/* ---- A call made on a thread outside every pool ---- */

struct call {
    weft_fn fn;
    void *arg;
    pthread_t thread;
    atomic_int id;
    atomic_bool returned;
    int code;
};
void call_start(struct call *call, weft_fn fn, void *arg);
void call_await_blocked(struct call *call); /* aborts if the call returns instead */
int call_finish(struct call *call);

#endif
