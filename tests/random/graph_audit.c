/* Checks a run that has ended. Unless it was stopped, every node has exactly its fate. If it was,
 * each has gone some of the way there, and what it did decides its state. */
#include "graph_audit.h"

#include "graph_calls.h"

#include <string.h>

/* What the graph says of its nodes. */
static struct {
    weft_node_info infos[MAX_NODES];
    node_set in_state[WEFT_NODE_STATES];
} said;

static const struct node_trace *trace_of(weft_node node) {
    return &world.trace->nodes[node];
}

static size_t size_of(node_set set) {
    return (size_t)__builtin_popcountll(set);
}

static void read_nodes(void) {
    memset(said.in_state, 0, sizeof said.in_state);
    EACH_NODE (node, model.nodes) {
        EXPECT_OF(node, weft_dag_get_node(world.dag, node, &said.infos[node]) == 0,
                  "it can be queried");
        said.in_state[said.infos[node].state] |= ONLY(node);
    }
}

/* ---- Nodes ---- */

static bool has_met_fate(weft_node node) {
    const struct fate *fate = &model.fates[node];
    return said.infos[node].state == fate->state && trace_of(node)->attempts == fate->attempts &&
           trace_of(node)->fallbacks == fate->uses_fallback;
}

static bool may_be_stopped_from_outside(void) {
    return model.run->stopper == THE_CLOCK || tally_of(&world.trace->stops_begun);
}

static bool has_fatal_failure(void) {
    EACH_NODE (node, said.in_state[WEFT_NODE_FAILED])
        if (model.fates[node].is_fatal && has_met_fate(node))
            return true;
    return false;
}

static bool has_tolerated_failure(node_set among) {
    EACH_NODE (node, among & said.in_state[WEFT_NODE_FAILED])
        if (!model.fates[node].is_fatal)
            return true;
    return false;
}

/* A run's timeout looks like a node's own. */
static bool may_have_passed_stop_on(weft_node node) {
    return trace_of(node)->passed_stop_on ||
           (model.run->stopper == THE_CLOCK && model.run->scripts[node].fails_by == HANGS);
}

static bool state_follows_from_trace(weft_node node) {
    const struct node_trace *trace = trace_of(node);
    weft_node_state state = said.infos[node].state;
    if (!(model.selected & ONLY(node)))
        return state == WEFT_NODE_PENDING;
    if (trace->attempts == 0)
        return state == WEFT_NODE_CANCELED ||
               (state == WEFT_NODE_SKIPPED && has_tolerated_failure(model.ancestors[node]));
    if (trace->has_succeeded)
        return state == WEFT_NODE_COMPLETED;
    if (trace->passed_stop_on) /* from a fallback, that leaves the attempt's failure standing */
        return state == WEFT_NODE_CANCELED || (state == WEFT_NODE_FAILED && trace->fallbacks);
    bool is_due_a_retry = trace->attempts < model.fates[node].attempts;
    bool may_be_canceled = is_due_a_retry || may_have_passed_stop_on(node);
    return state == WEFT_NODE_FAILED || (state == WEFT_NODE_CANCELED && may_be_canceled);
}

static bool is_same_text(const char *given, const char *wanted) {
    return given && wanted ? strcmp(given, wanted) == 0 : given == wanted;
}

static void audit_node(weft_node node, bool may_be_stopped) {
    const struct node_plan *plan = &graph.nodes[node];
    const struct node_trace *trace = trace_of(node);
    const weft_node_info *info = &said.infos[node];
    EXPECT_OF(node, may_be_stopped || has_met_fate(node), "a node's fate is the model's");
    EXPECT_OF(node, state_follows_from_trace(node), "a node's state follows from what it did");
    EXPECT_OF(node, model.run->stopper != IN_ADVANCE || trace->attempts == 0,
              "nothing starts in a run that is canceled already");
    EXPECT_OF(node,
              !graph.config.on_state ||
                  (trace->heard == info->state && trace->heard_starts == trace->attempts),
              "on_state hears of every change");
    EXPECT_OF(node,
              is_same_text(info->name, plan->name[0] ? plan->name : NULL) &&
                  info->priority == plan->config.priority &&
                  info->blocking == plan->config.blocking,
              "a node is described as it was added");
    EXPECT_OF(node, info->attempts == trace->attempts && info->used_fallback == trace->fallbacks,
              "a node's attempts and fallback are counted");
    EXPECT_OF(node, is_error_of(&trace->attempt, info->error), "its error is its last attempt's");
    EXPECT_OF(
        node,
        is_same_text(info->result_type, trace->has_succeeded && trace->result ? "flag" : NULL),
        "a node's result has its type");
}

/* ---- What the caller gets ---- */

static const char *label_of(weft_node node) {
    if (graph.nodes[node].name[0])
        return graph.nodes[node].name;
    return graph.config.name ? graph.config.name : "graph";
}

static void audit_failures(void) {
    node_set failed = said.in_state[WEFT_NODE_FAILED];
    node_set attempts = 0;
    node_set fallbacks = 0;
    int last_stamp = 0;
    size_t count = 0;
    for (const weft_failure *failure; (failure = weft_failure_at(count)); count++) {
        weft_node node = (weft_node)failure->index;
        EXPECT_THAT(failure->index < model.count && (failed & ONLY(node)),
                    "each failure is that of a node that has failed");
        EXPECT_OF(node, is_same_text(failure->label, label_of(node)), "a failure has its label");
        const struct node_trace *trace = trace_of(node);
        bool is_second = attempts & ONLY(node);
        EXPECT_OF(node, is_error_of(is_second ? &trace->fallback : &trace->attempt, failure->error),
                  "a node reports its last attempt's own error, and then its fallback's");
        EXPECT_OF(node, !(fallbacks & ONLY(node)), "no failure is reported twice");
        *(is_second ? &fallbacks : &attempts) |= ONLY(node);
        EXPECT_OF(node, model.run->config.max_running != 1 || trace->end_stamp >= last_stamp,
                  "failures are listed oldest first");
        last_stamp = trace->end_stamp;
    }
    EXPECT_THAT(count > 0 && weft_failure_at(0)->error == weft_last_error(),
                "the run returns the first failure");
    if (count == WEFT_MAX_FAILURES)
        return;
    EXPECT_THAT(attempts == failed && weft_failure_count() == count, "every failure is reported");
    EACH_NODE (node, failed & ~fallbacks)
        EXPECT_OF(node, !trace_of(node)->fallbacks || may_have_passed_stop_on(node),
                  "a fallback's failure is reported too");
}

/* Returns the node whose error that is, if any. */
static weft_node audit_verdict(int code) {
    EXPECT_THAT(code == 0 || code == weft_error_code(weft_last_error()), "a code has its error");
    if (said.in_state[WEFT_NODE_FAILED]) {
        EXPECT_THAT(code != 0, "a run fails if a node has");
        audit_failures();
        return (weft_node)weft_failure_at(0)->index;
    }
    int reason = model.run->stopper == THE_CLOCK ? WEFT_ETIMEDOUT : WEFT_ECANCELED;
    EXPECT_THAT(code == (said.in_state[WEFT_NODE_COMPLETED] == model.selected ? 0 : reason),
                "a run gives 0 if every node completed, and else the reason for its stop");
    return WEFT_NO_NODE;
}

/* ---- Statistics ---- */

static void audit_times(const weft_dag_stats *stats) {
    weft_duration work = 0;
    EACH_NODE (node, model.nodes) {
        const weft_node_info *info = &said.infos[node];
        const struct script *script = &model.run->scripts[node];
        work += info->run_time;
        if (!graph.config.measure || info->attempts == 0) {
            EXPECT_OF(node, info->started == 0 && info->run_time == 0, "it has not been timed");
            continue;
        }
        weft_duration nap = script->work == SLEEPS ? script->nap : 0;
        EXPECT_OF(node, !has_met_fate(node) || info->run_time >= nap * info->attempts,
                  "a node's time has all its attempts");
        EXPECT_OF(node, info->started >= 0 && info->started + info->run_time <= stats->wall_time,
                  "a node's time lies within the run's");
        EACH_NODE (on, model.dependencies[node])
            EXPECT_OF(node, said.infos[on].started + said.infos[on].run_time <= info->started,
                      "a node's time lies after those of its dependencies");
    }
    EXPECT_THAT(stats->work_time == work, "the work is the sum of the nodes' times");
    double error = stats->efficiency * (double)stats->wall_time * stats->threads - (double)work;
    EXPECT_THAT(-1 < error && error < 1, "the efficiency is the work over the threads' time");
}

static void audit_critical_path(const weft_dag_stats *stats) {
    int64_t weights[MAX_NODES] = {0};
    node_set started = 0;
    EACH_NODE (node, model.nodes) {
        weights[node] = graph.config.measure ? said.infos[node].run_time : 1;
        started |= said.infos[node].attempts ? ONLY(node) : 0;
    }
    weft_node path[MAX_NODES];
    size_t count;
    EXPECT_THAT(weft_dag_critical_path(world.dag, path, MAX_NODES, &count) == 0 &&
                    count == stats->critical_nodes,
                "the critical path's nodes are counted");
    int64_t length = 0;
    for (size_t i = 0; i < count; i++) {
        EXPECT_OF(path[i],
                  (started & ONLY(path[i])) &&
                      (i == 0 || (model.dependencies[path[i]] & ONLY(path[i - 1]))),
                  "the critical path is a chain of nodes that have run");
        length += weights[path[i]];
    }
    node_set ended = said.in_state[WEFT_NODE_COMPLETED] | said.in_state[WEFT_NODE_FAILED];
    EXPECT_THAT(length >= model_longest_chain(ended, weights), "no chain is longer");
    EXPECT_THAT(stats->critical_time == (graph.config.measure ? length : 0),
                "the critical time is that of the path's nodes");
}

/* A retry may start while the thread of the last attempt is still on its way out. */
static void audit_threads(unsigned threads) {
    unsigned blocking = 0;
    EACH_NODE (node, model.nodes)
        if (graph.nodes[node].config.blocking)
            blocking += said.infos[node].attempts > 1 ? said.infos[node].attempts : 1;
    unsigned limit = model.run->config.max_running;
    unsigned on_cpu = limit && limit < graph.workers ? limit : graph.workers;
    EXPECT_THAT(on_cpu <= threads && threads <= on_cpu + blocking,
                "a run's threads are those for the CPU, and its blocking nodes");
}

static void audit_statistics(weft_node failed_node) {
    weft_dag_stats stats;
    EXPECT_THAT(weft_dag_get_stats(world.dag, &stats) == 0 && stats.nodes == model.count &&
                    !stats.is_running && stats.is_measured == graph.config.measure,
                "the statistics describe a run that has ended");
    for (int state = 0; state < WEFT_NODE_STATES; state++)
        EXPECT_THAT(stats.by_state[state] == size_of(said.in_state[state]), "states are counted");
    EXPECT_THAT(stats.failed_node == failed_node, "the failed node is the one that was returned");
    if (tally_of(&world.trace->stamps) > 0)
        audit_threads(stats.threads);
    audit_times(&stats);
    audit_critical_path(&stats);
}

/* ---- The run ---- */

void audit_forgotten(unsigned run) {
    for (const struct run_trace *old = world.traces; old < world.traces + run; old++)
        EACH_NODE (node, model.nodes)
            for (unsigned i = 0; i < old->nodes[node].results_made; i++)
                EXPECT_OF(node, !old->nodes[node].is_live[i], "an old result is destroyed");
}

void audit_run(int code) {
    EXPECT_THAT(tally_of(&world.trace->running) == 0, "a run returns once no node is running");
    if (model.has_cycle) {
        EXPECT_THAT(code == WEFT_ECYCLE && tally_of(&world.trace->events) == 0,
                    "a cycle is refused before anything runs");
        return;
    }
    read_nodes();
    bool may_be_stopped = may_be_stopped_from_outside() || has_fatal_failure();
    EACH_NODE (node, model.nodes)
        audit_node(node, may_be_stopped);
    audit_statistics(audit_verdict(code));
    EACH_NODE (node, model.nodes)
        check_result_of(node);
    audit_forgotten((unsigned)(world.trace - world.traces));
}
