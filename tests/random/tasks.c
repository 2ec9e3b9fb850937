/* Submits in every form, and the tasks and hooks behind them. An argument starts with an id. */
#include "run.h"

#include "base/event.h"

#include <string.h>

enum { MAX_COPY = 128 };

/* ---- Pools that destroy themselves. Only their tasks are counted, as this orders memory. ---- */

static weft_atomic_u32 unfinished[SHARED_SETS];
static struct weft_event finished;

static bool will_be_orphan(int pool) {
    EACH_CHILD(op, program.ops) {
        if (op->kind == OP_DESTROY && op->set == pool)
            return op->child != NULL;
    }
    return false;
}

static void count_unfinished(int set, int change) {
    int pool = program.pool_of[set];
    if (will_be_orphan(pool)) {
        weft_fetch_add(&unfinished[pool], (uint32_t)change, SEQ_CST);
        weft_event_signal(&finished);
    }
}

void await_orphan(int pool) {
    for (;;) {
        uint32_t key = weft_event_prepare(&finished);
        if (weft_load(&unfinished[pool], SEQ_CST) == 0)
            return;
        weft_event_sleep(&finished, key, WEFT_FOREVER);
    }
}

/* ---- Tasks ---- */

const struct op *task_at(const void *arg) {
    const struct op *task = &program.ops[*(const int *)arg];
    const unsigned char *bytes = arg;
    for (size_t i = sizeof(int); i < task->parent->size; i++)
        EXPECT(task, bytes[i] == (unsigned char)task->id, "a copy lasts until its hook returns");
    return task;
}

static void destroy_own_set(const struct op *task) {
    EXPECT(task, destroy_set(task->set) == 0, "a destroy from inside returns 0");
}

int run_task(void *arg) {
    const struct op *task = task_at(arg);
    if (has_begun(task)) {
        check_retry(task);
        return finish_code(task);
    }
    check_start(task);
    if (task->form == TASK_DESTROYS)
        destroy_own_set(task);
    run_children(task);
    return finish_code(task);
}

static bool should_retry(const weft_error *error, void *arg) {
    const struct op *task = task_at(arg);
    struct record *record = record_of(task);
    EXPECT(task, error == record->error, "should_retry gets the attempt's failure");
    return peek(&record->attempts) <= (int)task->parent->with.deserved_retries;
}

static void finish_task(const struct op *task, const weft_outcome *outcome) {
    check_outcome(task, outcome);
    if (task->form == TASK_HOOK_DESTROYS || (task->form == TASK_DESTROYS && !outcome->ran))
        destroy_own_set(task);
    count_unfinished(task->set, -1);
}

void task_done(void *arg, const weft_outcome *outcome) {
    const struct op *task = task_at(arg);
    EXPECT(task, task->parent->form != SUBMIT_WITH, "a task's own hook replaces its set's");
    finish_task(task, outcome);
}

static void own_done(void *arg, const weft_outcome *outcome) {
    const struct op *task = task_at(arg);
    /* This takes the pool's lock, so it hangs if the hook is called under that. */
    weft_pool_stats stats;
    EXPECT(task, weft_pool_get_stats(pool_at(task->set), &stats) == 0, "a hook may call the pool");
    finish_task(task, outcome);
}

/* ---- Submits ---- */

static WEFT_NOINLINE int submit_batch(const struct op *submit, weft_pool *pool, weft_group *group) {
    weft_task tasks[MAX_WORKERS];
    size_t count = 0;
    EACH_CHILD(task, submit) {
        tasks[count++] = (weft_task){run_task, (void *)&task->id};
    }
    if (submit->with.priority)
        return weft_submit_batch_at(pool, submit->with.priority, tasks, count);
    return group ? weft_group_submit_batch(group, tasks, count)
                 : weft_submit_batch(pool, tasks, count);
}

static WEFT_NOINLINE int submit_with(const struct op *submit, weft_pool *pool, weft_group *group,
                                     void *arg) {
    const struct op *task = submit->child;
    const struct submit_options *with = &submit->with;
    char name[32];
    (void)snprintf(name, sizeof name, TASK_NAME "%d", task->id);
    weft_task_config config = {
        .name = name,
        .done = submit->form == SUBMIT_WITH ? own_done : NULL,
        .context = (void *)task,
        .copy_size = submit->size,
        .priority = with->priority,
        .token = token_at(with->token),
        .timeout = with->timeout,
        .delay = with->delay,
        .retry = {.max_attempts = with->max_attempts, .delay = with->back_off}};
    if (with->max_attempts && with->deserved_retries < MAX_ATTEMPTS)
        config.retry.should_retry = should_retry;
    record_of(task)->submitted_at = weft_os_now();
    if (submit->form == SUBMIT_FUTURE)
        return submit_future(submit, arg, &config);
    return group ? weft_group_submit_with(group, run_task, arg, &config)
                 : weft_submit_with(pool, run_task, arg, &config);
}

static int submit_one(const struct op *submit, weft_pool *pool, weft_group *group) {
    const struct op *task = submit->child;
    int original[MAX_COPY / sizeof(int)];
    memset(original, task->id, submit->size);
    original[0] = task->id;
    void *arg = submit->size ? original : (void *)&task->id;
    if (has_config(submit))
        return submit_with(submit, pool, group, arg);
    if (submit->form == SUBMIT_COPY)
        return group ? weft_group_submit_copy(group, run_task, arg, submit->size)
                     : weft_submit_copy(pool, run_task, arg, submit->size);
    if (submit->with.priority)
        return weft_submit_at(pool, submit->with.priority, run_task, arg);
    return group ? weft_group_submit(group, run_task, arg) : weft_submit(pool, run_task, arg);
}

int run_submit(const struct op *submit) {
    weft_pool *pool = pool_at(submit->set);
    weft_group *group = group_at(submit->set);
    int count = (int)count_children(submit);
    count_unfinished(submit->set, count);
    int result = submit->form == SUBMIT_BATCH ? submit_batch(submit, pool, group)
                                              : submit_one(submit, pool, group);
    check_submit(submit, result);
    if (result != 0)
        count_unfinished(submit->set, -count);
    return result;
}
