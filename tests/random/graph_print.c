/* A graph's plan as text. Choices are printed as their numbers in graph.h. */
#include "graph.h"

static void print_policy(FILE *to, weft_dag_policy policy, const weft_retry *retry) {
    (void)fprintf(to, "on_failure %u, max_attempts %u, delay %lld, should_retry %d\n", policy,
                  retry->max_attempts, (long long)retry->delay, retry->should_retry != NULL);
}

static void print_node(FILE *to, weft_node node) {
    const weft_node_config *config = &graph.nodes[node].config;
    (void)fprintf(to, "add %u: priority %u, blocking %d, timeout %lld, fallback %d, ", node,
                  config->priority, config->blocking, (long long)config->timeout,
                  config->fallback != NULL);
    print_policy(to, config->on_failure, &config->retry);
}

static void print_run(FILE *to, const struct run_plan *run, unsigned count) {
    (void)fprintf(to, "run: caller %d, max_running %u, stopper %d, means %d, stop_event %d",
                  (int)run->caller, run->config.max_running, (int)run->stopper, (int)run->means,
                  run->stop_event);
    for (size_t i = 0; i < run->config.target_count; i++)
        (void)fprintf(to, ", target %u", run->targets[i]);
    (void)fputc('\n', to);
    for (weft_node node = 0; node < count; node++) {
        const struct script *script = &run->scripts[node];
        (void)fprintf(to,
                      "    %u: work %d, results %u, failures %u, fails_by %d, is_hopeless %d, "
                      "fallback_fails %d\n",
                      node, (int)script->work, script->results, script->failures,
                      (int)script->fails_by, script->is_hopeless, script->fallback_fails);
    }
}

void graph_print(FILE *to) {
    (void)fprintf(to, "pool: max_workers %u, max_threads %u, default_priority %u\n", graph.workers,
                  graph.max_threads, graph.default_priority);
    (void)fprintf(to, "graph: on_state %d, measure %d, ", graph.config.on_state != NULL,
                  graph.config.measure);
    print_policy(to, graph.config.on_failure, &graph.config.retry);
    const struct run_plan *run = graph.runs;
    unsigned count = 0;
    for (const struct step *step = graph.steps; step < graph.steps + graph.step_count; step++) {
        if (step->kind == ADD_NODE)
            print_node(to, count++);
        else if (step->kind == RUN)
            print_run(to, run++, count);
        else
            (void)fprintf(to, "%s %u on %u\n", step->kind == ADD_EDGE ? "depend" : "list",
                          step->node, step->on);
    }
}
