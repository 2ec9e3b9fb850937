/* A run from its claim on the graph to its end, on the thread that leads it. */
#include "flow/dag_lead.h"

#include "flow/call.h"
#include "flow/runner.h"
#include "sched/wait.h"

/* A node that takes fewer nanoseconds is not worth moving to another core. */
enum { TINY_NODE = WEFT_TUNED(50, 400) };

/* ---- Preparing ---- */

static int check_config(const weft_dag *dag, const weft_dag_run_config *config) {
    int code = weft_check_duration(config->timeout, "timeout");
    if (code == 0 && config->target_count > 0 && !config->targets)
        code = weft_fail_null("targets");
    if (code == 0 && config->target_count == 0 && config->targets)
        code = weft_fail(WEFT_EINVAL, "targets is set, but target_count is 0");
    for (size_t i = 0; code == 0 && i < config->target_count; i++)
        code = weft_dag_check_node(dag, config->targets[i], "a target");
    return code;
}

static int select_nodes(struct weft_dag_run *run) {
    const weft_dag *dag = run->dag;
    uint32_t count = run->selected = weft_dag_count(dag);
    if (run->config.target_count == 0)
        return 0;
    bool *is_selected = run->is_selected = weft_os_alloc_lines(count * sizeof *is_selected);
    struct weft_dag_order order;
    int code = is_selected ? weft_dag_sort(dag, &order) : weft_fail_stock(WEFT_ENOMEM);
    if (code != 0)
        return code;
    for (size_t i = 0; i < run->config.target_count; i++)
        is_selected[run->config.targets[i]] = true;
    for (uint32_t position = count; position-- > 0;) {
        weft_node node = weft_dag_order_at(order, position);
        WEFT_EACH_DEPENDENT (dependent, dag, node)
            is_selected[node] |= is_selected[dependent];
        run->selected -= !is_selected[node];
    }
    weft_dag_free_order(dag, order);
    return 0;
}

static bool is_selected(const struct weft_dag_run *run, weft_node node) {
    return !run->is_selected || run->is_selected[node];
}

/* A node that is left out waits for one dependency more than it has. */
static void reset_nodes(struct weft_dag_run *run) {
    weft_dag *dag = run->dag;
    struct weft_dag_list roots = {0};
    struct weft_dag_node *nodes = dag->nodes; /* or each atomic store would load these again */
    const bool *selection = run->is_selected;
    for (weft_node node = weft_dag_count(dag); node-- > 0;) {
        struct weft_dag_node *at = &nodes[node];
        uint32_t waiting = at->dependency_count + (selection && !selection[node]);
        weft_store(&at->state, WEFT_NODE_PENDING, RELAXED);
        weft_store(&at->waiting, waiting, RELAXED);
        if (waiting == 0)
            weft_dag_prepend(dag, &roots, node);
    }
    run->roots = roots;
}

/* Takes over `timings`. */
static int claim(struct weft_dag_run *run, struct weft_dag_timing *timings) {
    weft_dag *dag = run->dag;
    struct weft_dag_record last = {.size = weft_dag_count(dag), .timings = timings};
    weft_lock(&dag->lock);
    bool is_free = !weft_load(&dag->is_running, RELAXED);
    if (is_free) {
        weft_store(&dag->is_running, true, RELAXED);
        last = weft_dag_replace_record(dag, timings);
        run->number = ++dag->runs;
        dag->began = weft_os_now();
        dag->threads = 0;
        dag->failed_node = WEFT_NO_NODE;
        dag->is_canceled = false;
        reset_nodes(run);
        weft_dag_keep(dag);
    }
    weft_unlock(&dag->lock);
    weft_dag_free_record(last);
    return is_free ? 0 : weft_fail(WEFT_EINVAL, "graph '%s' is running already", dag->name);
}

static void free_columns(struct weft_dag_run *run) {
    weft_os_free_lines(run->is_selected, weft_dag_count(run->dag) * sizeof *run->is_selected);
    weft_dag_ready_destroy(run);
}

int weft_dag_run_prepare(struct weft_dag_run *run, weft_dag *dag, const weft_dag_run_config *config,
                         size_t config_size) {
    *run = (struct weft_dag_run){.dag = dag, .failed_node = WEFT_NO_NODE};
    weft_copy_struct(&run->config, sizeof run->config, config, config_size);
    int code = weft_dag_check_handle(dag);
    if (code != 0)
        return code;
    run->pool = dag->pool;
    if (check_config(dag, &run->config) != 0 || weft_pool_resolve(&run->pool) != 0 ||
        !weft_level_find(run->pool, dag->lowest_priority) || weft_dag_check(dag) != 0)
        return weft_error_code(weft_last_error());

    code = select_nodes(run);
    if (code == 0)
        code = weft_dag_ready_init(run);
    struct weft_dag_timing *timings = NULL;
    if (code == 0 && dag->config.measure) {
        timings = weft_os_alloc_lines(weft_dag_count(dag) * sizeof *timings);
        code = timings ? 0 : weft_fail_stock(WEFT_ENOMEM);
    }
    if (code == 0)
        code = claim(run, timings);
    if (code != 0)
        free_columns(run);
    return code;
}

/* ---- Leading ---- */

static int open_crew(struct weft_dag_run *run, unsigned which) {
    struct weft_dag_crew *crew = &run->crews[which];
    bool is_main = which == WEFT_CPU_CREW;
    unsigned limit = run->config.max_running;
    struct weft_fanout_plan plan = {
        .label = run->dag->name,
        /* By default the pool's workers are the limit, so a node that blocks gets a stand-in. */
        .max_running = limit || !is_main ? limit : WEFT_MAX_THREADS,
        .blocking = !is_main,
        .token = is_main ? run->config.token : &weft_dag_main_fanout(run)->group->set.token,
        .timeout = is_main ? run->config.timeout : 0,
        .work = weft_dag_work,
        .has_item = weft_dag_has_ready,
        .moves = weft_dag_moves,
        .tiny_move = TINY_NODE,
        .is_led = true};
    crew->run = run;
    int code = weft_fanout_check(&run->pool, &plan);
    return code ? code : weft_fanout_open(&crew->fanout, run->pool, &plan);
}

static bool is_complete(struct weft_dag_run *run) {
    return weft_load(&run->ended, RELAXED) == run->selected;
}

static bool is_quiet_or_has_cpu_node(void *arg, bool thorough) {
    struct weft_dag_run *run = arg;
    weft_group *group = run->crews[WEFT_BLOCKING_CREW].fanout.group;
    return weft_dag_has_ready(weft_dag_main_fanout(run)) ||
           ((thorough || is_complete(run)) && weft_group_await_quiet(group, 0, false));
}

/* Blocking nodes get threads however busy the pool is, so the leader stays free for the others. */
static void attend(struct weft_dag_run *run, struct weft_fanout *fanout) {
    if (!fanout->plan.blocking || !weft_fanout_recruit(fanout))
        weft_fanout_work_here(fanout);
    struct weft_wait aside = {.pool = run->pool,
                              .event = &fanout->group->set.changed,
                              .is_over = is_quiet_or_has_cpu_node,
                              .arg = run};
    if (!fanout->plan.blocking || !weft_wait_until_needed(&aside))
        weft_group_await_quiet(fanout->group, WEFT_FOREVER, false);
}

static void run_crews(struct weft_dag_run *run) {
    struct weft_dag_list roots = run->roots;
    while (roots.count > 0)
        weft_dag_move(run->dag, weft_dag_pop(run->dag, &roots), WEFT_NODE_PENDING, WEFT_NODE_READY);
    weft_dag_post(run, run->roots);
    if (run->crew_count > 1)
        weft_fanout_call(&run->crews[WEFT_BLOCKING_CREW].fanout);

    /* Either crew can give the other work, and the leader does what no task could be found for. */
    for (unsigned turn = 0; !is_complete(run) && !weft_dag_is_halted(run); turn++)
        attend(run, &run->crews[turn % run->crew_count].fanout);
    weft_dag_close_crews(run);
    for (unsigned i = 0; i < run->crew_count; i++)
        weft_group_await_quiet(run->crews[i].fanout.group, WEFT_FOREVER, false);
}

/* Lets weft_dag_cancel reach the group, or no longer. True if it has been called already. */
static bool show_group(struct weft_dag_run *run, weft_group *group) {
    weft_dag *dag = run->dag;
    unsigned limit = run->config.max_running ? run->config.max_running : UINT_MAX;
    unsigned threads = run->cpu_threads + run->crews[WEFT_BLOCKING_CREW].most_running;
    weft_lock(&dag->lock);
    dag->group = group;
    dag->threads = WEFT_MIN(threads, limit);
    bool is_canceled = dag->is_canceled;
    weft_unlock(&dag->lock);
    return is_canceled;
}

static int lead_crews(struct weft_dag_run *run) {
    struct weft_call call;
    int code = weft_call_begin(&call, run->pool);
    if (code != 0)
        return code;
    call.frame.scope.place = run->place;
    struct weft_fanout *fanout = weft_dag_main_fanout(run);
    fanout->host = weft_load(&weft_self()->station->host, RELAXED); /* it may be a guest by now */
    weft_group *group = fanout->group;
    if (show_group(run, group))
        weft_group_cancel(group);
    else
        run_crews(run);
    (void)show_group(run, NULL);
    return weft_call_end(&call, (struct weft_verdict){0});
}

static struct weft_verdict lead(struct weft_dag_run *run) {
    unsigned opened = 0;
    int code = 0;
    while (opened < run->crew_count && (code = open_crew(run, opened)) == 0)
        opened++;
    if (code == 0)
        code = lead_crews(run);
    struct weft_verdict verdict = weft_last_error_claim_all(code);
    while (opened-- > 0) {
        struct weft_verdict its = weft_fanout_end(&run->crews[opened].fanout,
                                                  code != 0 || opened > 0 || is_complete(run));
        if (its.error)
            verdict = its;
    }
    return verdict;
}

static weft_node failed_node(const weft_dag *dag, struct weft_verdict verdict) {
    if (!verdict.report || verdict.report->kept == 0)
        return WEFT_NO_NODE;
    weft_node node = (weft_node)verdict.report->failures[0].index;
    return weft_load(&dag->nodes[node].state, RELAXED) == WEFT_NODE_FAILED ? node : WEFT_NO_NODE;
}

struct weft_verdict weft_dag_run_lead(struct weft_dag_run *run) {
    const struct weft_scope *caller = weft_self()->scope;
    struct weft_dag_place place = {run->dag, WEFT_NO_NODE, caller ? caller->place : NULL};
    run->place = &place;
    struct weft_verdict saved = weft_last_error_take();
    struct weft_verdict verdict = lead(run);
    weft_last_error_restore(saved);
    run->place = NULL;
    run->failed_node = failed_node(run->dag, verdict);
    return verdict;
}

/* ---- Ending ---- */

static void cancel_the_rest(struct weft_dag_run *run) {
    weft_dag *dag = run->dag;
    /* A callback is still part of the run, and must not wait for it. Only a run that was started
     * can be awaited, and its task gives this a scope. */
    const struct weft_scope *caller = weft_self()->scope;
    struct weft_dag_place place = {dag, WEFT_NO_NODE, caller ? caller->place : NULL};
    struct weft_frame frame;
    if (caller) {
        frame.scope = weft_scope_within(caller);
        frame.scope.place = &place;
        weft_frame_enter(&frame, frame.scope.fp_mode);
    }
    for (weft_node node = 0; node < weft_dag_count(dag); node++) {
        weft_node_state state = weft_load(&dag->nodes[node].state, RELAXED);
        if (!weft_node_has_ended(state) && is_selected(run, node))
            weft_dag_move(dag, node, state, WEFT_NODE_CANCELED);
    }
    if (caller)
        weft_frame_leave(&frame);
}

void weft_dag_run_end(struct weft_dag_run *run) {
    weft_dag *dag = run->dag;
    if (!is_complete(run)) {
        struct weft_verdict saved = weft_last_error_take();
        cancel_the_rest(run);
        weft_last_error_restore(saved);
    }
    free_columns(run);
    weft_lock(&dag->lock);
    dag->ended = weft_os_now();
    dag->failed_node = run->failed_node;
    weft_store(&dag->is_running, false, RELEASE); /* whoever then changes the graph comes after */
    weft_unlock(&dag->lock);
    weft_dag_let_go(dag);
}

int weft_dag_run_with_sized(weft_dag *dag, const weft_dag_run_config *config, size_t size) {
    struct weft_dag_run run;
    int code = weft_dag_run_prepare(&run, dag, config, size);
    if (code != 0)
        return code;
    struct weft_verdict verdict = weft_dag_run_lead(&run);
    weft_dag_run_end(&run);
    return weft_verdict_return(verdict);
}

int weft_dag_run(weft_dag *dag) {
    return weft_dag_run_with_sized(dag, NULL, 0);
}
