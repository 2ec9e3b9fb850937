#include "graph_calls.h"

#include <string.h>
#include <weft/weft.h>

enum { ATTEMPT_FAILED = 1000, FALLBACK_FAILED = 2000, HANDLED = 3000 };

struct graph_world world;

static weft_node node_of(const struct node_plan *plan) {
    return (weft_node)(plan - graph.nodes);
}

bool is_error_of(const struct ending *ending, const weft_error *error) {
    return ending->error ? error == ending->error : weft_error_code(error) == ending->code;
}

/* ---- Stops ---- */

void graph_stop_run(void) {
    platform_tally(&world.trace->stops_begun, 1);
    if (model.run->means == BY_GRAPH)
        weft_dag_cancel(world.dag);
    else if (model.run->means == BY_FUTURE)
        weft_future_cancel(world.trace->future);
    else if (model.run->means == BY_POOL)
        weft_pool_cancel(world.pool);
    else
        weft_token_cancel(world.trace->token);
}

/* True if this one has stopped the run. */
static bool count_event(void) {
    EXPECT_THAT(!tally_of(&world.trace->is_over), "nothing is called once the run has returned");
    bool stops = platform_tally(&world.trace->events, 1) == model.run->stop_event &&
                 model.run->stopper == AN_INSIDER;
    if (stops)
        graph_stop_run();
    return stops;
}

/* ---- Results ---- */

static void destroy_result(void *is_live) {
    EXPECT_THAT(*(bool *)is_live, "a result is destroyed once");
    *(bool *)is_live = false;
}

static void set_results(weft_node node) {
    struct node_trace *trace = &world.trace->nodes[node];
    for (unsigned i = 0; i < trace->results_made; i++)
        EXPECT_OF(node, !trace->is_live[i], "a failed attempt's result is destroyed at once");
    trace->result = NULL;
    for (unsigned i = 0; i < model.run->scripts[node].results; i++) {
        char type[] = "flag";
        trace->result = &trace->is_live[trace->results_made++];
        *trace->result = true;
        EXPECT_OF(node, weft_dag_set_result(type, trace->result, destroy_result) == 0,
                  "a node can set a result");
    }
}

void check_result_of(weft_node node) {
    const struct node_trace *trace = &world.trace->nodes[node];
    bool *wanted = trace->has_succeeded ? trace->result : NULL;
    void *value = &value;
    int code = weft_dag_get_result(world.dag, node, "flag", &value);
    EXPECT_OF(node, code == (wanted ? 0 : WEFT_EINVAL) && value == wanted,
              "a node's result is the last that it set, if it has completed");
    for (unsigned i = 0; i < trace->results_made; i++)
        EXPECT_OF(node, trace->is_live[i] == (&trace->is_live[i] == wanted),
                  "every other result has been destroyed");
    if (wanted)
        EXPECT_OF(node,
                  weft_dag_get_result(world.dag, node, "flags", &value) == WEFT_EINVAL && !value,
                  "a result of another type is refused");
    weft_clear_error();
}

/* ---- Nodes ---- */

static int check_place(size_t index, void *plan) {
    (void)index;
    weft_dag *dag;
    EXPECT_OF(node_of(plan), weft_dag_current(&dag) == node_of(plan) && dag == world.dag,
              "a node and its items know where they are");
    return 0;
}

/* Fails only by passing a stop on. */
static int work(weft_node node) {
    const struct script *script = &model.run->scripts[node];
    if (script->work == SPINS || script->work == CHECKS)
        for (unsigned spins = 1 + node % 16; spins > 0; spins--)
            weft_os_relax();
    if (script->work == SLEEPS)
        return weft_sleep(script->nap);
    if (script->work == MAPS && weft_map(world.pool, 2, check_place, &graph.nodes[node], NULL) != 0)
        EXPECT_OF(node, weft_check() != 0, "a node's map fails only at a stop");
    return script->work >= CHECKS ? weft_check() : 0;
}

/* A thread that waits gets a stand-in, and afterwards goes on at once beside it. */
static bool may_have_stand_ins(void) {
    EACH_NODE (node, model.selected)
        if (model.run->scripts[node].work == MAPS || graph.nodes[node].config.blocking ||
            model.fates[node].attempts > 1)
            return true;
    return false;
}

static void check_turn(weft_node node) {
    struct run_trace *run = world.trace;
    EXPECT_OF(node, !tally_of(&run->halts), "with a limit of one, nothing starts after a stop");
    if (tally_of(&run->setbacks))
        return;
    weft_node next;
    do
        next = model.order[platform_tally(&run->next_place, 1) - 1];
    while (model.fates[next].attempts == 0);
    EXPECT_OF(node, node == next, "with a limit of one, nodes start in the graph's order");
}

static void enter(weft_node node) {
    struct node_plan *plan = &graph.nodes[node];
    struct run_trace *run = world.trace;
    int limit = (int)model.run->config.max_running;
    int running = platform_tally(&run->running, 1);
    int on_cpu = platform_tally(&run->running_on_cpu, !plan->config.blocking);
    EXPECT_OF(node, limit == 0 || running <= limit, "no more than max_running run at once");
    EXPECT_OF(node, on_cpu <= (int)graph.workers || may_have_stand_ins(),
              "no more than max_workers run at once, besides the blocking ones");
    EXPECT_OF(node, !graph.config.on_state || run->nodes[node].heard == WEFT_NODE_RUNNING,
              "a node is announced as running before it is called");
    EXPECT_OF(node, !plan->name[0] || strcmp(weft_task_name(), plan->name) == 0,
              "a node has its own name");
    check_place(0, plan);
    EACH_NODE (on, model.dependencies[node]) {
        EXPECT_OF(node, run->nodes[on].has_succeeded, "a node runs after its dependencies");
        if (run->nodes[on].results_made > 0)
            check_result_of(on);
    }
    if (count_event()) {
        EXPECT_OF(node, weft_check() != 0, "a stop reaches the running nodes");
        platform_tally(&run->halts, 1);
    }
}

static int fail(weft_node node, int code) {
    const struct script *script = &model.run->scripts[node];
    if (script->fails_by == HANGS)
        return weft_sleep(WEFT_FOREVER);
    return script->fails_by == BARE_CODE ? code : weft_fail(code, "node %u has failed", node);
}

/* What an attempt and a fallback share. It is to fail with `failure`, unless that is 0. */
static int perform(weft_node node, struct ending *ending, int failure, bool is_last) {
    struct run_trace *run = world.trace;
    struct node_trace *trace = &run->nodes[node];
    enter(node);
    set_results(node);
    int code = work(node);
    trace->passed_stop_on = code != 0;
    if (code == 0 && failure)
        code = fail(node, failure + (int)node);
    trace->passed_stop_on |= code == WEFT_ECANCELED;
    trace->has_succeeded = code == 0;
    weft_error_release(ending->error);
    bool has_error = code == weft_error_code(weft_last_error());
    *ending = (struct ending){code, has_error ? weft_error_keep(weft_last_error()) : NULL};
    if (code == 0)
        (void)weft_fail(HANDLED, "the node has dealt with this");
    else if (is_last && model.fates[node].is_fatal)
        platform_tally(&run->halts, 1);
    trace->ended_at = weft_os_now();
    trace->end_stamp = platform_tally(&run->stamps, 1);
    platform_tally(&run->running_on_cpu, -!graph.nodes[node].config.blocking);
    platform_tally(&run->running, -1);
    return code;
}

int graph_attempt(void *plan) {
    weft_node node = node_of(plan);
    struct node_trace *trace = &world.trace->nodes[node];
    const struct fate *fate = &model.fates[node];
    EXPECT_OF(node, !model.has_cycle, "a cycle is refused before anything runs");
    EXPECT_OF(node, !weft_last_error(), "a node starts with no error");
    EXPECT_OF(node, ++trace->attempts <= fate->attempts, "a node gets no attempt that is not due");
    EXPECT_OF(node, trace->attempts == 1 || weft_os_now() - trace->ended_at >= fate->least_delay,
              "a retry comes after its delay");
    if (model.run->config.max_running == 1)
        check_turn(node);
    bool will_be_retried = trace->attempts < fate->attempts;
    platform_tally(&world.trace->setbacks, will_be_retried);
    bool fails = trace->attempts <= model.run->scripts[node].failures;
    return perform(node, &trace->attempt, fails ? ATTEMPT_FAILED : 0,
                   !will_be_retried && !fate->uses_fallback);
}

int graph_fall_back(const weft_error *failure, void *plan) {
    weft_node node = node_of(plan);
    struct node_trace *trace = &world.trace->nodes[node];
    const struct fate *fate = &model.fates[node];
    EXPECT_OF(node, fate->uses_fallback && trace->attempts == fate->attempts,
              "a fallback comes after the last attempt, where the policy asks for it");
    EXPECT_OF(node, ++trace->fallbacks == 1, "a fallback runs once");
    EXPECT_OF(node, !trace->passed_stop_on, "a fallback does not make up for a stop");
    EXPECT_OF(node, is_error_of(&trace->attempt, failure), "a fallback gets the last failure");
    weft_clear_error();
    bool fails = model.run->scripts[node].fallback_fails;
    return perform(node, &trace->fallback, fails ? FALLBACK_FAILED : 0, true);
}

bool graph_should_retry(const weft_error *error, void *plan) {
    weft_node node = node_of(plan);
    EXPECT_OF(node, is_error_of(&world.trace->nodes[node].attempt, error),
              "should_retry gets the latest failure");
    return !model.run->scripts[node].is_hopeless;
}

/* ---- States ---- */

#define STATE(name) (1U << WEFT_NODE_##name)

void graph_on_state(weft_node node, weft_node_state from, weft_node_state to, void *arg) {
    static const unsigned successors[WEFT_NODE_STATES] = {
        [WEFT_NODE_PENDING] = STATE(READY) | STATE(SKIPPED) | STATE(CANCELED),
        [WEFT_NODE_READY] = STATE(RUNNING) | STATE(CANCELED),
        [WEFT_NODE_RUNNING] = STATE(COMPLETED) | STATE(FAILED) | STATE(READY) | STATE(CANCELED)};
    struct node_trace *trace = &world.trace->nodes[node];
    EXPECT_OF(node, arg == &graph, "on_state gets its argument");
    EXPECT_OF(node, from == trace->heard, "a node's changes are heard in order");
    EXPECT_OF(node, successors[from] & (1U << to), "a change is one that the manual lists");
    EXPECT_OF(node, to != WEFT_NODE_COMPLETED || trace->has_succeeded,
              "a node completes by succeeding");
    if (to == WEFT_NODE_READY)
        EACH_NODE (on, model.dependencies[node])
            EXPECT_OF(node, world.trace->nodes[on].heard == WEFT_NODE_COMPLETED,
                      "a node's last call returns before a dependent is ready");
    weft_node_info info;
    EXPECT_OF(node, weft_dag_get_node(world.dag, node, &info) == 0, "on_state may ask questions");
    count_event();
    trace->heard_starts += to == WEFT_NODE_RUNNING;
    trace->heard = to;
}
