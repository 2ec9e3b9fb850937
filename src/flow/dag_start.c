/* A run that a task leads, and reaching a run from other threads: waiting, canceling, destroying.
 */
#include "flow/dag_lead.h"
#include "flow/future.h"

#include <weft/fork.h>

struct started {
    struct weft_dag_run run;
    struct weft_verdict verdict;
};

static int lead(void *arg, void **result) {
    (void)result;
    struct started *started = arg;
    started->verdict = weft_dag_run_lead(&started->run);
    return weft_rethrow(weft_error_keep(started->verdict.error));
}

static void end(struct started *started, const weft_error *error) {
    struct weft_verdict verdict = {error, started->verdict.report};
    weft_dag_run_end(&started->run, verdict);
    weft_verdict_release(started->verdict);
    weft_os_free_lines(started, sizeof *started);
}

static void end_task(void *started, const weft_outcome *outcome) {
    end(started, outcome->error);
}

/* The task takes over the token and the timeout, which then reach it while it is queued too. */
static int submit(struct started *started, weft_future **future) {
    weft_dag_run_config *config = &started->run.config;
    weft_task_config task = {.name = started->run.dag->name,
                             .done = end_task,
                             .token = config->token,
                             .timeout = config->timeout};
    config->token = NULL;
    config->timeout = 0;
    int code = weft_future_submit_with(future, started->run.pool, lead, started,
                                       &(weft_future_config){.task = task});
    if (code != 0)
        end(started, code == WEFT_EFULL ? weft_error_stock(code) : weft_last_error());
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
    struct started *started = weft_os_alloc_lines(sizeof *started);
    int code = started ? weft_dag_run_prepare(&started->run, dag, config, size)
                       : weft_fail_stock(WEFT_ENOMEM);
    if (code != 0) {
        weft_os_free_lines(started, sizeof *started);
        return code;
    }
    weft_dag_keep(dag); /* a node may destroy it before the submit returns */
    weft_future *future;
    code = submit(started, &future);
    if (code == 0) {
        weft_lock(&dag->lock);
        weft_future *stale = dag->future; /* another thread may have started the next run by now */
        dag->future = future;
        if (result)
            *result = share_future(dag);
        weft_unlock(&dag->lock);
        weft_future_release(stale);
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

    /* The future has only the error, and the graph has the nodes beside it. */
    weft_lock(&dag->lock);
    bool has_report = code != 0 && code != WEFT_EPENDING && dag->verdict.error == weft_last_error();
    struct weft_verdict verdict =
        has_report ? weft_verdict_keep(dag->verdict) : (struct weft_verdict){0};
    weft_unlock(&dag->lock);
    weft_future_release(future);
    return has_report ? weft_last_error_set(verdict) : code;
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
