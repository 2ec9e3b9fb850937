/* What nodes leave behind: their results, and their errors. */
#include "flow/dag.h"

struct weft_dag_result {
    void *value;
    weft_destroy_fn destroy;
    char type[];
};

static size_t result_size(const char *type) {
    return sizeof(struct weft_dag_result) + weft_text_size(type);
}

static size_t column_size(size_t nodes) {
    return nodes * sizeof(struct weft_dag_outcome *);
}

/* NULL if out of memory. */
static struct weft_dag_outcome **outcome_column(weft_dag *dag) {
    struct weft_dag_outcome **outcomes = weft_load(&dag->outcomes, ACQUIRE);
    if (outcomes)
        return outcomes;
    struct weft_dag_outcome **made = weft_os_alloc_lines(column_size(dag->run_size));
    if (made && weft_cas(&dag->outcomes, &outcomes, made, ACQ_REL))
        return made;
    weft_os_free_lines(made, column_size(dag->run_size));
    return outcomes;
}

struct weft_dag_outcome *weft_dag_make_outcome(weft_dag *dag, weft_node node) {
    struct weft_dag_outcome **outcomes = outcome_column(dag);
    if (outcomes && !outcomes[node]) {
        outcomes[node] = weft_os_alloc(sizeof **outcomes);
        if (outcomes[node])
            *outcomes[node] = (struct weft_dag_outcome){.node = node};
    }
    return outcomes ? outcomes[node] : NULL;
}

static void destroy_value(void *value, weft_destroy_fn destroy) {
    if (!value || !destroy)
        return;
    struct weft_verdict saved = weft_last_error_take();
    destroy(value);
    weft_last_error_restore(saved);
}

void weft_dag_drop_result(struct weft_dag_outcome *outcome) {
    struct weft_dag_result *result = outcome ? outcome->result : NULL;
    if (!result)
        return;
    outcome->result = NULL;
    destroy_value(result->value, result->destroy);
    weft_os_free(result, result_size(result->type));
}

void weft_dag_forgive(weft_dag *dag, weft_node node) {
    struct weft_dag_outcome *outcome = weft_dag_find_outcome(dag, node);
    if (!outcome)
        return;
    weft_error_release(outcome->error);
    outcome->error = NULL;
    weft_clear_error(); /* a payload's destructor may have left one */
}

struct weft_dag_record weft_dag_replace_record(weft_dag *dag, struct weft_dag_timing *timings) {
    struct weft_dag_record old = {dag->run_size, weft_load(&dag->outcomes, RELAXED), dag->timings,
                                  dag->future};
    dag->run_size = weft_dag_count(dag);
    weft_store(&dag->outcomes, NULL, RELAXED);
    dag->timings = timings;
    dag->future = NULL;
    return old;
}

void weft_dag_free_record(struct weft_dag_record record) {
    struct weft_verdict saved = weft_last_error_take();
    for (size_t node = record.outcomes ? record.size : 0; node-- > 0;) {
        struct weft_dag_outcome *outcome = record.outcomes[node];
        if (!outcome)
            continue;
        weft_dag_drop_result(outcome);
        weft_error_release(outcome->error);
        weft_os_free(outcome, sizeof *outcome);
    }
    weft_os_free_lines(record.outcomes, column_size(record.size));
    weft_os_free_lines(record.timings, record.size * sizeof *record.timings);
    weft_future_release(record.future);
    weft_last_error_restore(saved);
}

const char *weft_dag_result_type(const struct weft_dag_outcome *outcome) {
    return outcome && outcome->result ? outcome->result->type : NULL;
}

weft_node weft_dag_current(weft_dag **dag) {
    const struct weft_scope *scope = weft_self()->scope;
    const struct weft_dag_place *place = scope ? scope->place : NULL;
    bool is_in_node = place && place->node != WEFT_NO_NODE;
    if (dag)
        *dag = is_in_node ? place->dag : NULL;
    return is_in_node ? place->node : WEFT_NO_NODE;
}

static int set_result(const char *type, void *value, weft_destroy_fn destroy) {
    weft_dag *dag;
    weft_node node = weft_dag_current(&dag);
    if (!type)
        return weft_fail_null("type");
    if (node == WEFT_NO_NODE)
        return weft_fail(WEFT_EINVAL, "only a graph's node can set a result");
    int code = weft_dag_check_handle(dag);
    if (code != 0)
        return code;
    struct weft_dag_outcome *outcome = weft_dag_make_outcome(dag, node);
    struct weft_dag_result *result = outcome ? weft_os_alloc(result_size(type)) : NULL;
    if (!result)
        return weft_fail_stock(WEFT_ENOMEM);
    result->value = value;
    result->destroy = destroy;
    weft_text_copy(result->type, type);
    if (outcome->result && outcome->result->value == value)
        outcome->result->destroy = NULL; /* it is being set again */
    weft_dag_drop_result(outcome);
    outcome->result = result;
    return 0;
}

int weft_dag_set_result(const char *type, void *value, weft_destroy_fn destroy) {
    int code = set_result(type, value, destroy);
    if (code != 0)
        destroy_value(value, destroy);
    return code;
}

/* NULL, with the value set, or else a new error. */
static const weft_error *read_result(weft_dag *dag, weft_node node, const char *type,
                                     void **value) {
    weft_node_state state = weft_load(&dag->nodes[node].state, ACQUIRE);
    const struct weft_dag_outcome *outcome =
        state == WEFT_NODE_COMPLETED ? weft_dag_find_outcome(dag, node) : NULL;
    const char *its_type = weft_dag_result_type(outcome);
    if (its_type && strcmp(its_type, type) == 0) {
        *value = outcome->result->value;
        return NULL;
    }
    struct weft_dag_title room;
    const char *title = weft_dag_title(dag, node, &room);
    if (its_type)
        return weft_error_make(NULL, WEFT_EINVAL, "the result of node '%s' has type '%s', not '%s'",
                               title, its_type, type);
    if (state == WEFT_NODE_COMPLETED)
        return weft_error_make(NULL, WEFT_EINVAL, "node '%s' has set no result", title);
    return weft_error_make(NULL, WEFT_EINVAL, "node '%s' has not completed: its state is %s", title,
                           weft_node_state_name(state));
}

int weft_dag_get_result(weft_dag *dag, weft_node node, const char *type, void **value) {
    if (!value)
        return weft_fail_null("value");
    *value = NULL;
    int code = type ? weft_dag_check_handle(dag) : weft_fail_null("type");
    if (code == 0)
        code = weft_dag_check_node(dag, node, "node");
    if (code != 0)
        return code;
    bool locks = !weft_dag_includes_caller(dag); /* against the beginning of a run */
    if (locks)
        weft_lock(&dag->lock);
    const weft_error *error = read_result(dag, node, type, value);
    if (locks)
        weft_unlock(&dag->lock);
    return weft_rethrow(error);
}
