/* A map, or a stream of indexes, in CPU or blocking mode: for the rules that hold for all four. */
#ifndef WEFT_TESTS_FLOW_FANOUTS_H
#define WEFT_TESTS_FLOW_FANOUTS_H

#include "support/fixtures.h"

/* A form is a sum of these. The first MODES forms are maps. */
enum { AS_BLOCKING = 1, AS_STREAM = 2, MODES = 2, FORMS = 4 };

struct fanout {
    int form;
    weft_pool *pool;
    size_t count;
    weft_item_fn fn;
    void *arg;
    weft_map_config with; /* `form` sets `blocking`; a stream has no `progress` or `errors` */
    size_t given, released;
};

static inline int give_index(void **item, void *arg) {
    struct fanout *fanout = arg;
    if (fanout->given == fanout->count)
        return WEFT_EEMPTY;
    *item = (void *)fanout->given++;
    return 0;
}

static inline int work_on_index(void *item, void *arg) {
    struct fanout *fanout = arg;
    return fanout->fn((size_t)item, fanout->arg);
}

static inline int sink_index(void *item, void *arg) {
    REQUIRE_EQ((size_t)item, ((struct fanout *)arg)->released);
    return 0;
}

static inline void release_index(void *item, void *arg) {
    REQUIRE_EQ((size_t)item, ((struct fanout *)arg)->released++);
}

static inline int fan_out(void *arg) {
    struct fanout *fanout = arg;
    weft_map_config with = fanout->with;
    with.blocking = fanout->form & AS_BLOCKING;
    if (!(fanout->form & AS_STREAM))
        return weft_map(fanout->pool, fanout->count, fanout->fn, fanout->arg, &with);
    weft_stream_config config = {.label = with.label,
                                 .max_running = with.max_running,
                                 .blocking = with.blocking,
                                 .keep_going = with.keep_going,
                                 .token = with.token,
                                 .timeout = with.timeout,
                                 .release = release_index};
    fanout->given = fanout->released = 0;
    int code = weft_stream(fanout->pool, give_index, work_on_index, sink_index, fanout, &config);
    REQUIRE_EQ(fanout->released, fanout->given);
    return code;
}

/* A fan-out whose items all run the one task. */
#define FANOUT(in_form, on_pool, items, task, task_arg, ...)                                       \
    (&(struct fanout){.form = (in_form),                                                           \
                      .pool = (on_pool),                                                           \
                      .count = (items),                                                            \
                      .fn = run_the_task,                                                          \
                      .arg = &(weft_task){task, task_arg},                                         \
                      .with = {__VA_ARGS__}})

static inline int run_the_task(size_t index, void *arg) {
    (void)index;
    const weft_task *task = arg;
    return task->fn(task->arg);
}

/* A fan-out whose items are an array of tasks. */
#define SCRIPT(in_form, on_pool, tasks, ...)                                                       \
    (&(struct fanout){.form = (in_form),                                                           \
                      .pool = (on_pool),                                                           \
                      .count = COUNT_OF(tasks),                                                    \
                      .fn = run_task_at,                                                           \
                      .arg = (tasks),                                                              \
                      .with = {__VA_ARGS__}})

static inline int run_task_at(size_t index, void *tasks) {
    return run_the_task(index, (weft_task *)tasks + index);
}

/* Items that run until they are canceled, and are then slow to end. */
struct stragglers {
    struct latch started;
    atomic_uint ended;
};

static inline int straggle(void *arg) {
    struct stragglers *stragglers = arg;
    int code = await_cancel(&stragglers->started);
    linger(3);
    stragglers->ended++;
    return code;
}

/* Runs a task once a latch has reached a count. */
struct cue {
    struct latch *latch;
    unsigned count;
    weft_task task;
};

static inline int on_cue(void *arg) {
    struct cue *cue = arg;
    latch_wait(cue->latch, cue->count);
    return cue->task.fn(cue->task.arg);
}

#endif
