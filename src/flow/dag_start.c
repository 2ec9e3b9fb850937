/* A run that a task leads, and reaching a run from other threads: waiting, canceling, destroying.
 */
#include "flow/dag_lead.h"
#include "flow/future.h"

#include <weft/fork.h>

static int lead(void *run, void **result) {
    (void)result;
    struct weft_verdict verdict = weft_dag_run_lead(run);
    return verdict.error ? weft_future_fail_with(verdict) : 0;
}

static void end(void *run, const weft_outcome *outcome) {
    (void)outcome;
    weft_dag_run_end(run);
    weft_os_free_lines(run, sizeof(struct weft_dag_run));
}

/* The task takes over the token and the timeout, which then reach it while it is queued too. */
static int submit(struct weft_dag_run *run, weft_future **future) {
    weft_dag_run_config *config = &run->config;
    weft_task_config task = {
        .name = run->dag->name, .done = end, .token = config->token, .timeout = config->timeout};
    config->token = NULL;
    config->timeout = 0;
    int code =
        weft_future_submit_with(future, run->pool, lead, run, &(weft_future_config){.task = task});
    if (code != 0)
        end(run, NULL);
    return code;
}

/* With the lock held. */
static weft_future *share_future(weft_dag *dag) {
    if (dag->future)
        weft_future_share(dag->future);
    return dag->future;
}

int weft_dag_start_sized(weft_dag *dag, weft_future **result, const weft_dag_run_config *config,
                         size_t size) {
    if (result)
        *result = NULL;
    struct weft_dag_run *run = weft_os_alloc_lines(sizeof *run);
    int code = run ? weft_dag_run_prepare(run, dag, config, size) : weft_fail_stock(WEFT_ENOMEM);
    if (code != 0) {
        weft_os_free_lines(run, sizeof *run);
        return code;
    }
    weft_dag_keep(dag); /* a node may destroy it before the submit returns */
    uint64_t number = run->number;
    weft_future *future;
    code = submit(run, &future);
    if (code == 0) {
        weft_lock(&dag->lock);
        if (dag->runs == number) { /* or it is over, and another thread has begun the next */
            dag->future = future;
            weft_future_share(future);
        }
        weft_unlock(&dag->lock);
        if (result)
            *result = future;
        else
            weft_future_release(future);
    }
    weft_dag_let_go(dag);
    return code;
}

static weft_future *latest_future(weft_dag *dag) {
    weft_lock(&dag->lock);
    weft_future *future = share_future(dag);
    weft_unlock(&dag->lock);
    return future;
}

int weft_dag_wait_for(weft_dag *dag, weft_duration timeout) {
    int code = weft_dag_check_handle(dag);
    if (code != 0)
        return code;
    if (weft_dag_includes_caller(dag))
        return weft_fail(WEFT_EDEADLOCK, "a node cannot wait for its own graph, '%s'", dag->name);
    weft_future *future = latest_future(dag);
    if (!future)
        return weft_fail(WEFT_EINVAL, "graph '%s' has not been started", dag->name);
    code = weft_future_wait_for(future, timeout);
    weft_future_release(future);
    return code;
}

int weft_dag_wait(weft_dag *dag) {
    return weft_dag_wait_for(dag, WEFT_FOREVER);
}

static bool is_usable(const weft_dag *dag) {
    return dag && dag->generation == weft_process_generation;
}

void weft_dag_cancel(weft_dag *dag) {
    if (!is_usable(dag))
        return;
    weft_lock(&dag->lock);
    dag->is_canceled = true;
    weft_group *group = dag->group;
    if (group)
        weft_group_keep(group);
    weft_future *future = group ? NULL : share_future(dag);
    weft_unlock(&dag->lock);
    if (group) {
        weft_token_cancel(&group->set.token);
        weft_group_let_go(group);
    } else if (future) {
        weft_future_cancel(future);
        weft_future_release(future);
    }
}

static int await(void *future) {
    (void)weft_future_await(future, WEFT_FOREVER);
    return 0;
}

/* As a guest, the caller can lead a run that is still queued, even in a paused pool. A failure is
 * left unseen, so that it is logged. */
void weft_dag_destroy(weft_dag *dag) {
    if (!is_usable(dag))
        return;
    struct weft_verdict saved = weft_last_error_take();
    weft_future *future = weft_dag_includes_caller(dag) ? NULL : latest_future(dag);
    if (future && !weft_future_has_ended(future) && weft_run(future->pool, await, future) != 0)
        await(future);
    weft_future_release(future);
    weft_dag_let_go(dag);
    weft_last_error_restore(saved);
}
