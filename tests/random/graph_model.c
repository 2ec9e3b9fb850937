#include "graph_model.h"

#include "platform.h"

enum { DEFAULT_ATTEMPTS = 3, ENDINGS = WEFT_DAG_FAIL_FAST | WEFT_DAG_CONTINUE };

struct graph_model model;

void graph_fail(weft_node node, const char *promise) {
    char message[200];
    int run = model.run ? (int)(model.run - graph.runs) : 0;
    if (node == WEFT_NO_NODE)
        (void)snprintf(message, sizeof message, "run %d: %s", run, promise);
    else
        (void)snprintf(message, sizeof message, "run %d, node %u: %s", run, node, promise);
    platform_fail(message);
}

static weft_priority priority_of(weft_node node) {
    weft_priority own = graph.nodes[node].config.priority;
    return own ? own : graph.default_priority;
}

/* False if there is a cycle. */
static bool sort_nodes(void) {
    node_set left = model.nodes;
    for (unsigned place = 0; place < model.count; place++) {
        weft_node best = WEFT_NO_NODE;
        EACH_NODE (node, left)
            if (!(model.dependencies[node] & left) &&
                (best == WEFT_NO_NODE || priority_of(node) < priority_of(best)))
                best = node;
        if (best == WEFT_NO_NODE)
            return false;
        model.order[place] = best;
        left &= ~ONLY(best);
        model.ancestors[best] = model.dependencies[best];
        EACH_NODE (on, model.dependencies[best])
            model.ancestors[best] |= model.ancestors[on];
    }
    return true;
}

static weft_dag_policy policy_of(const weft_node_config *config) {
    weft_dag_policy usual = graph.config.on_failure;
    if (!usual)
        usual = WEFT_DAG_FAIL_FAST | WEFT_DAG_FALLBACK;
    if (!config->on_failure)
        return usual;
    return config->on_failure | (config->on_failure & ENDINGS ? 0 : usual & ENDINGS);
}

static struct fate fate_of(const weft_node_config *config, const struct script *script) {
    weft_dag_policy policy = policy_of(config);
    const weft_retry *retry = config->retry.delay ? &config->retry : &graph.config.retry;
    unsigned allowed = retry->max_attempts ? retry->max_attempts : DEFAULT_ATTEMPTS;
    if (!(policy & WEFT_DAG_RETRY) || (retry->should_retry && script->is_hopeless))
        allowed = 1;
    struct fate fate = {.state = WEFT_NODE_COMPLETED,
                        .attempts = script->failures + 1,
                        .is_fatal = !(policy & WEFT_DAG_CONTINUE),
                        .least_delay = retry->delay};
    if (fate.attempts <= allowed)
        return fate;
    fate.attempts = allowed;
    fate.uses_fallback = (policy & WEFT_DAG_FALLBACK) && config->fallback;
    if (!fate.uses_fallback || script->fallback_fails)
        fate.state = WEFT_NODE_FAILED;
    return fate;
}

void model_run(const struct run_plan *run) {
    model.run = run;
    model.has_cycle = !sort_nodes();
    if (model.has_cycle)
        return;
    model.selected = run->config.targets ? 0 : model.nodes;
    for (size_t i = 0; i < run->config.target_count; i++)
        model.selected |= ONLY(run->targets[i]) | model.ancestors[run->targets[i]];
    node_set failed = 0;
    for (unsigned place = 0; place < model.count; place++) {
        weft_node node = model.order[place];
        struct fate *fate = &model.fates[node];
        if (!(model.selected & ONLY(node)))
            *fate = (struct fate){.state = WEFT_NODE_PENDING};
        else if (model.ancestors[node] & failed)
            *fate = (struct fate){.state = WEFT_NODE_SKIPPED};
        else
            *fate = fate_of(&graph.nodes[node].config, &run->scripts[node]);
        failed |= fate->state == WEFT_NODE_FAILED ? ONLY(node) : 0;
    }
}

int64_t model_longest_chain(node_set among, const int64_t *weights) {
    int64_t longest = 0;
    int64_t up_to[MAX_NODES] = {0};
    for (unsigned place = 0; place < model.count; place++) {
        weft_node node = model.order[place];
        if (!(among & ONLY(node)))
            continue;
        EACH_NODE (on, model.dependencies[node])
            up_to[node] = up_to[on] > up_to[node] ? up_to[on] : up_to[node];
        up_to[node] += weights[node];
        longest = up_to[node] > longest ? up_to[node] : longest;
    }
    return longest;
}
