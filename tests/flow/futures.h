/* What the tests of futures share. Each maker aborts if it fails. */
#ifndef WEFT_TESTS_FUTURES_H
#define WEFT_TESTS_FUTURES_H

#include "support/fixtures.h"

#define NUMBER(n) ((void *)(uintptr_t)(n))
#define CONFIG(...) (&(weft_future_config){__VA_ARGS__})
#define HOUR WEFT_MS(3600000)

/* ---- Tasks and continuations ---- */

static inline int give_arg(void *arg, void **result) {
    *result = arg;
    return 0;
}

/* Runs the weft_task at `task`, which the submit copies. */
static inline int run_task(void *task, void **result) {
    (void)result;
    return ((weft_task *)task)->fn(((weft_task *)task)->arg);
}

static inline int add_one(void *unused, const weft_input *input, void **result) {
    (void)unused;
    *result = NUMBER((uintptr_t)input->value + 1);
    return 0;
}

static inline int pass_on(void *unused, const weft_input *input, void **result) {
    (void)unused;
    *result = input->value;
    return 0;
}

static inline int then_record(void *record, const weft_input *input, void **result) {
    (void)input, (void)result;
    return record_run(record);
}

/* A destructor for a result that is an atomic_uint. */
static inline void count_destroy(void *counter) {
    count_run(counter);
}

/* ---- Makers ---- */

static inline weft_future *submitted(weft_pool *pool, weft_future_fn fn, void *arg,
                                     const weft_future_config *config) {
    weft_future *future;
    REQUIRE_OK(weft_future_submit_with(&future, pool, fn, arg, config));
    return future;
}

/* The future of an ordinary task. */
static inline weft_future *started(weft_pool *pool, weft_fn fn, void *arg) {
    return submitted(pool, run_task, &(weft_task){fn, arg},
                     CONFIG(.task.copy_size = sizeof(weft_task)));
}

static inline weft_future *after(weft_future *antecedent, weft_pool *pool, weft_then_fn fn,
                                 void *arg, const weft_future_config *config) {
    weft_future *future;
    REQUIRE_OK(weft_future_then_with(&future, antecedent, pool, fn, arg, config));
    return future;
}

/* Adds `length` continuations that each add one. Consumes the handle, and gives the last's. */
static inline weft_future *chain(weft_future *future, weft_pool *pool, size_t length,
                                 const weft_future_config *config) {
    for (size_t i = 0; i < length; i++) {
        weft_future *next = after(future, pool, add_one, NULL, config);
        weft_future_release(future);
        future = next;
    }
    return future;
}

static inline weft_future *all_of(weft_future *const *inputs, size_t count) {
    weft_future *future;
    REQUIRE_OK(weft_future_all(&future, inputs, count));
    return future;
}

static inline weft_future *any_of(weft_future *const *inputs, size_t count) {
    weft_future *future;
    REQUIRE_OK(weft_future_any(&future, inputs, count));
    return future;
}

static inline weft_future *promised(weft_promise **promise, weft_destroy_fn destroy_result) {
    weft_future *future;
    REQUIRE_OK(weft_promise_create(promise, &future, destroy_result));
    return future;
}

static inline weft_group *serial_group(weft_pool *pool) {
    weft_group *group;
    REQUIRE_OK(weft_group_create(&group, pool, &(weft_group_config){.max_running = 1}));
    return group;
}

/* ---- Ends. Each consumes its handle. ---- */

static inline void resolve(weft_promise *promise, void *result) {
    REQUIRE_OK(weft_promise_resolve(promise, result));
    weft_promise_destroy(promise);
}

static inline void reject(weft_promise *promise, int code) {
    REQUIRE_OK(weft_promise_fail(promise, code));
    weft_promise_destroy(promise);
}

static inline uintptr_t number_from(weft_future *future) {
    void *result;
    REQUIRE_OK(weft_future_get(future, &result));
    weft_future_release(future);
    return (uintptr_t)result;
}

static inline int code_from(void *future) {
    int code = weft_future_wait(future);
    weft_future_release(future);
    return code;
}

static inline void release_all(weft_future **futures, size_t count) {
    for (size_t i = 0; i < count; i++)
        weft_future_release(futures[i]);
}

/* For a test that uses the test allocator. */
static inline void destroy_and_find_no_leak(weft_pool *pool) {
    REQUIRE_OK(weft_pool_destroy(pool));
    weft_clear_error();
    REQUIRE_EQ(live_blocks(), 0);
}

#endif
