/* Weft's futures. Arguments and results are numbers, passed as pointers. */
#include "operations.h"

static weft_future *futures[MAX_HANDLES];

static int successor_task(void *value, void **result) {
    *result = (void *)successor((uintptr_t)value);
    return 0;
}

static weft_future *submit_successor(uintptr_t value) {
    weft_future *future;
    check(weft_future_submit(&future, pool, successor_task, (void *)value));
    return future;
}

static uintptr_t get_and_release(weft_future *future) {
    void *result;
    check(weft_future_get(future, &result));
    weft_future_release(future);
    return (uintptr_t)result;
}

uint64_t future_trips(size_t count) {
    uintptr_t value = 0;
    for (size_t i = 0; i < count; i++)
        value = get_and_release(submit_successor(value));
    return value;
}

struct errand {
    weft_promise *promise;
    uintptr_t value;
};

static int keep_promise(void *arg) {
    struct errand errand = *(const struct errand *)arg;
    check(weft_promise_resolve(errand.promise, (void *)successor(errand.value)));
    weft_promise_destroy(errand.promise);
    return 0;
}

uint64_t promise_trips(size_t count) {
    struct errand errand = {NULL, 0};
    for (size_t i = 0; i < count; i++) {
        weft_future *future;
        check(weft_promise_create(&errand.promise, &future, NULL));
        check(weft_submit(pool, keep_promise, &errand));
        errand.value = get_and_release(future);
    }
    return errand.value;
}

static int successor_link(void *arg, const weft_input *input, void **result) {
    (void)arg;
    return successor_task(input->value, result);
}

uint64_t future_chain(size_t count) {
    weft_future *last = submit_successor(0);
    for (size_t i = 1; i < count; i++) {
        weft_future *next;
        check(weft_future_then(&next, last, successor_link, NULL));
        weft_future_release(last);
        last = next;
    }
    return get_and_release(last);
}

static void submit_many(size_t count) {
    for (size_t i = 0; i < count; i++)
        futures[i] = submit_successor(0);
}

uint64_t future_all(size_t count) {
    weft_future *all;
    submit_many(count);
    check(weft_future_all(&all, futures, count));
    uint64_t sum = get_and_release(all);
    for (size_t i = 0; i < count; i++)
        sum += get_and_release(futures[i]);
    return sum;
}

uint64_t future_any(size_t count) {
    weft_future *any;
    submit_many(count);
    check(weft_future_any(&any, futures, count));
    for (size_t i = 0; i < count; i++)
        weft_future_release(futures[i]);
    return get_and_release(any);
}

uint64_t completions(size_t count) {
    static weft_completion_queue *queue;
    if (!queue)
        check(weft_completion_queue_create(&queue, NULL));
    for (size_t i = 0; i < count; i++) {
        weft_future *future = submit_successor(0);
        check(weft_completion_queue_add(queue, future, NULL));
        weft_future_release(future);
    }
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        weft_completion next;
        check(weft_completion_queue_pop(queue, &next));
        sum += get_and_release(next.future);
    }
    return sum;
}

static int fib_task(void *n, void **result);

static weft_future *submit_fib(uintptr_t n) {
    weft_future *future;
    check(weft_future_submit(&future, pool, fib_task, (void *)n));
    return future;
}

static uintptr_t fib_getting(uintptr_t n) {
    if (n < 2)
        return n;
    weft_future *other = submit_fib(n - 2);
    uintptr_t first = fib_getting(n - 1);
    return first + get_and_release(other);
}

static int fib_task(void *n, void **result) {
    *result = (void *)fib_getting((uintptr_t)n);
    return 0;
}

uint64_t fib_future(unsigned n) {
    return get_and_release(submit_fib(n));
}
