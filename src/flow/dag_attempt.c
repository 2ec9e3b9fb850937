/* A node's options, and what follows its failure. */
#include "flow/dag_run.h"

#include "sched/admission.h"
#include "sched/blocking.h"
#include "sched/terms.h"

/* ---- One attempt ---- */

static int call(weft_dag *dag, weft_node node, const weft_error *failure) {
    struct weft_dag_node *at = &dag->nodes[node];
    return failure ? weft_dag_options_of(dag, node)->fallback(failure, at->arg) : at->fn(at->arg);
}

static int call_timed(weft_dag *dag, weft_node node, const weft_error *failure) {
    if (!dag->timings)
        return call(dag, node, failure);
    struct weft_dag_timing *timing = &dag->timings[node];
    weft_instant began = weft_os_now();
    if (timing->started == 0)
        timing->started = began - dag->began;
    int code = call(dag, node, failure);
    timing->run_time += weft_os_now() - began;
    return code;
}

static int call_with_options(struct weft_dag_hand *hand, weft_node node, const weft_error *failure,
                             const struct weft_dag_options *options) {
    struct weft_scope *scope = &hand->frame.scope;
    weft_token *token = NULL;
    if (options->timeout) {
        int code = weft_token_create_with(
            &token, &(weft_token_config){.parent = scope->token, .timeout = options->timeout});
        if (code != 0)
            return code;
    }
    /* An embedded child, since the node only borrows its token. */
    struct weft_token own = {.parent = token};
    weft_token *usual_token = scope->token;
    weft_priority usual_priority = scope->priority;
    scope->token = token ? &own : usual_token;
    scope->priority = options->priority ? options->priority : usual_priority;
    struct weft_section section =
        options->blocking ? weft_section_begin() : (struct weft_section){0};
    int code = call_timed(hand->run->dag, node, failure);
    if (options->blocking)
        weft_section_end(section);
    scope->token = usual_token;
    scope->priority = usual_priority;
    weft_token_end(&own);
    weft_token_destroy(token);
    return code;
}

int weft_dag_attempt(struct weft_dag_hand *hand, weft_node node, const weft_error *failure) {
    weft_dag *dag = hand->run->dag;
    struct weft_scope *scope = &hand->frame.scope;
    const struct weft_dag_options *options = weft_dag_options_of(dag, node);
    const char *name = weft_dag_node_name(dag, node);
    const char *usual_name = scope->name;
    scope->name = name ? name : usual_name;
    hand->place.node = node;
    int code = options == &dag->usual ? call_timed(dag, node, failure)
                                      : call_with_options(hand, node, failure, options);
    hand->place.node = WEFT_NO_NODE;
    scope->name = usual_name;
    return code;
}

/* ---- Retrying ---- */

static int end_delay(void *arg) {
    struct weft_dag_outcome *outcome = arg;
    struct weft_dag_run *run = outcome->run;
    weft_dag_post(run, (struct weft_dag_list){outcome->node, outcome->node, 1});
    weft_dag_call_crews(run);
    return 0;
}

/* A full pool may discard the task, and the run cannot end without its node. */
static void stop_if_dropped(void *arg, const weft_outcome *end) {
    if (end->ran)
        return; /* and the outcome may be another thread's by now */
    struct weft_dag_run *run = ((struct weft_dag_outcome *)arg)->run;
    if (!weft_dag_is_halted(run))
        weft_group_cancel(weft_dag_main_fanout(run)->group);
}

/* True if the node is now ready: in the hands of a task that waits out the delay, or left to be
 * canceled, as a stop has refused that. */
static bool put_off(struct weft_dag_run *run, struct weft_dag_outcome *outcome) {
    weft_dag *dag = run->dag;
    weft_node node = outcome->node;
    if (outcome->failures == 1)
        outcome->retry = weft_dag_options_of(dag, node)->retry;
    if (!weft_retry_is_deserved(&outcome->retry, outcome->failures, outcome->error,
                                dag->nodes[node].arg))
        return false;
    outcome->run = run;
    weft_task_config config = {.done = stop_if_dropped,
                               .delay = weft_retry_back_off(&outcome->retry, weft_os_now())};
    weft_dag_move(dag, node, WEFT_NODE_RUNNING, WEFT_NODE_READY);
    struct weft_set *set = &weft_dag_crew_for(run, node)->fanout.group->set;
    int code = weft_submit_sequel(set, end_delay, outcome, &config);
    weft_fanout_forget_error();
    if (code == WEFT_ECLOSED) {
        weft_fanout_close(weft_dag_main_fanout(run), WEFT_FANOUT_CLOSED | WEFT_FANOUT_HALTED);
    } else if (code != 0) {
        weft_dag_move(dag, node, WEFT_NODE_READY, WEFT_NODE_RUNNING);
        return false;
    }
    return true;
}

/* ---- Failing ---- */

static const weft_error *claim_error(weft_dag *dag, weft_node node, int code) {
    struct weft_dag_title room;
    weft_dag_drop_result(weft_dag_find_outcome(dag, node));
    return weft_fanout_claim_error(code, "node '%s' of '%s'", weft_dag_title(dag, node, &room),
                                   dag->name);
}

static void record(struct weft_dag_run *run, weft_node node, const weft_error *error,
                   bool is_fatal) {
    const char *name = weft_dag_node_name(run->dag, node);
    weft_failure failure = {error, name ? name : run->dag->name, node};
    weft_fanout_record(weft_dag_main_fanout(run), failure, is_fatal, false);
}

/* May be NULL, for lack of memory. The error has still been reported then, but is not retried. */
static struct weft_dag_outcome *note_failure(weft_dag *dag, weft_node node,
                                             const weft_error *error) {
    struct weft_dag_outcome *outcome = weft_dag_make_outcome(dag, node);
    if (outcome) {
        weft_error_release(outcome->error);
        outcome->error = weft_error_keep(error);
        outcome->failures++;
    }
    return outcome;
}

/* Gives the fallback's own error, or NULL if it has succeeded. */
static const weft_error *fall_back(struct weft_dag_hand *hand, weft_node node,
                                   const weft_error *failure) {
    weft_fanout_forget_error();
    int code = weft_dag_attempt(hand, node, failure);
    const weft_error *error = code ? claim_error(hand->run->dag, node, code) : NULL;
    weft_fanout_forget_error();
    return error;
}

static weft_node_state apply_policy(struct weft_dag_hand *hand, weft_node node,
                                    const weft_error *error) {
    struct weft_dag_run *run = hand->run;
    weft_dag *dag = run->dag;
    const struct weft_dag_options *options = weft_dag_options_of(dag, node);
    const weft_error *stop = weft_token_cause(&weft_dag_main_fanout(run)->group->set.token);
    weft_node_state end =
        weft_error_code(error) == weft_error_code(stop) ? WEFT_NODE_CANCELED : WEFT_NODE_FAILED;
    struct weft_dag_outcome *outcome = note_failure(dag, node, error);

    if (outcome && (options->on_failure & WEFT_DAG_RETRY) && !weft_dag_is_halted(run) &&
        put_off(run, outcome))
        return WEFT_NODE_READY;
    const weft_error *second = NULL;
    if (options->fallback && (options->on_failure & WEFT_DAG_FALLBACK) &&
        !weft_dag_is_halted(run)) {
        if (outcome)
            outcome->used_fallback = true;
        second = fall_back(hand, node, error);
        end = second ? end : WEFT_NODE_COMPLETED;
    }
    if (end != WEFT_NODE_COMPLETED)
        record(run, node, error, !(options->on_failure & WEFT_DAG_CONTINUE));
    if (second)
        record(run, node, second, false);
    weft_error_release(second);
    weft_dag_move(dag, node, WEFT_NODE_RUNNING, end);
    return end;
}

weft_node_state weft_dag_handle_failure(struct weft_dag_hand *hand, weft_node node, int code) {
    const weft_error *error = claim_error(hand->run->dag, node, code);
    weft_node_state state = apply_policy(hand, node, error);
    weft_error_release(error);
    weft_fanout_forget_error();
    return state;
}
