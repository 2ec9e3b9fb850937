/* Makes the calls of a graph's plan. */
#include "graph_audit.h"
#include "graph_calls.h"

#include <weft/weft.h>

#define MUST(call) EXPECT_THAT((call) == 0, #call " succeeds")

/* ---- The outsider, which asks questions until it is time to stop the run ---- */

static void look_at_run(weft_node node) {
    weft_node_info info;
    MUST(weft_dag_get_node(world.dag, node, &info));
    if (info.state == WEFT_NODE_COMPLETED) {
        EXPECT_OF(node, info.attempts == model.fates[node].attempts,
                  "a node's attempts are seen with its end");
        check_result_of(node);
    }
    weft_dag_stats stats;
    MUST(weft_dag_get_stats(world.dag, &stats));
    size_t nodes = 0;
    for (int state = 0; state < WEFT_NODE_STATES; state++)
        nodes += stats.by_state[state];
    EXPECT_THAT(nodes == model.count, "during a run, each node is counted in one state");
}

static void watch_and_stop(void *arg) {
    (void)arg;
    struct run_trace *trace = world.trace;
    for (unsigned turn = 0; tally_of(&trace->events) < model.run->stop_event; turn++) {
        if (tally_of(&trace->is_over))
            return;
        if (tally_of(&trace->events) > 0)
            look_at_run(turn % model.count);
        MUST(weft_sleep(turn < 16 ? (weft_duration)turn * 200 : WEFT_MS(0.05)));
    }
    graph_stop_run();
}

static void *spawn_outsider(void) {
    return model.run->stopper == AN_OUTSIDER ? platform_spawn(watch_and_stop, NULL) : NULL;
}

/* ---- Runs ---- */

static void end_run(int code) {
    platform_tally(&world.trace->is_over, 1);
    audit_run(code);
}

static int run_here(void *config) {
    end_run(weft_dag_run_with(world.dag, config));
    return 0;
}

static void run_in_a_task(weft_dag_run_config *config) {
    weft_task_config task = {.token = config->token ? NULL : world.trace->token};
    MUST(weft_submit_with(world.pool, run_here, config, &task));
    int code = weft_pool_wait(world.pool);
    EXPECT_THAT(code == 0 || model.run->means == BY_POOL, "the pool hears of no node's failure");
}

static void await_started_run(void) {
    weft_future *future = world.trace->future;
    end_run(future ? weft_future_wait(future) : weft_dag_wait(world.dag));
    audit_run(weft_dag_wait(world.dag));
}

/* Returns the outsider, if there is one. */
static void *make_run(weft_dag_run_config *config) {
    const struct run_plan *run = model.run;
    if (run->caller == FROM_OUTSIDE || run->caller == FROM_A_TASK) {
        void *outsider = spawn_outsider();
        if (run->caller == FROM_OUTSIDE)
            run_here(config);
        else
            run_in_a_task(config);
        return outsider;
    }
    weft_future **future = run->caller == STARTED_WITH_FUTURE ? &world.trace->future : NULL;
    int code = weft_dag_start(world.dag, future, config);
    if (code != 0) {
        end_run(code);
        return NULL;
    }
    void *outsider = spawn_outsider();
    await_started_run();
    return outsider;
}

static void run_once(unsigned number) {
    const struct run_plan *run = &graph.runs[number];
    struct run_trace *trace = world.trace = &world.traces[number];
    model_run(run);
    if (graph.workers % 2) /* a run must not need the check that this makes */
        audit_shape();
    MUST(weft_token_create(&trace->token, NULL));
    weft_dag_run_config config = run->config;
    config.token = run->means == BY_TOKEN ? trace->token : NULL;
    if (run->stopper == IN_ADVANCE)
        graph_stop_run();
    void *outsider = make_run(&config);
    if (outsider)
        platform_join(outsider);
    audit_shape();
    weft_future_release(trace->future);
    weft_token_destroy(trace->token);
    EACH_NODE (node, model.nodes) {
        weft_error_release(trace->nodes[node].attempt.error);
        weft_error_release(trace->nodes[node].fallback.error);
    }
}

/* ---- Building ---- */

static void add_node(const weft_node *dependencies, size_t count) {
    struct node_plan *plan = &graph.nodes[model.count];
    const char *name = plan->name[0] ? plan->name : NULL;
    weft_node_config config = plan->config;
    config.dependencies = dependencies;
    config.dependency_count = count;
    weft_node node;
    if (plan->is_short)
        MUST(weft_dag_add(world.dag, &node, name, graph_attempt, plan));
    else
        MUST(weft_dag_add_with(world.dag, &node, name, graph_attempt, plan, &config));
    EXPECT_THAT(node == model.count, "nodes are numbered as they are added");
    model.nodes |= ONLY(model.count++);
}

static void take_steps(void) {
    weft_node listed[MAX_STEPS];
    size_t listed_count = 0;
    unsigned runs = 0;
    for (const struct step *step = graph.steps; step < graph.steps + graph.step_count; step++) {
        if (step->kind == RUN) {
            run_once(runs++);
        } else if (step->kind == ADD_NODE) {
            add_node(listed, listed_count);
            listed_count = 0;
        } else {
            model.dependencies[step->node] |= ONLY(step->on);
            if (step->kind == ADD_EDGE)
                MUST(weft_dag_depend(world.dag, step->node, step->on));
            else
                listed[listed_count++] = step->on;
        }
    }
}

void graph_run(void) {
    weft_set_logger(NULL, WEFT_LOG_ERROR, NULL); /* failures past the sixteenth are logged */
    weft_pool_config config = {.max_workers = graph.workers,
                               .max_threads = graph.max_threads,
                               .default_priority = graph.default_priority};
    MUST(weft_pool_create(&world.pool, &config));
    MUST(weft_dag_create(&world.dag, world.pool, &graph.config));
    take_steps();
    weft_dag_destroy(world.dag);
    audit_forgotten(MAX_RUNS);
    int code = weft_pool_destroy(world.pool);
    EXPECT_THAT(code == 0 || model.run->means == BY_POOL, "the pool hears of no node's failure");
    weft_clear_error();
    platform_await_workers();
}
