/* Reading a graph's nodes and its latest run. The lock keeps a new run from clearing them. */
#include "flow/dag.h"

const char *weft_dag_name(const weft_dag *dag) {
    return dag ? dag->name : NULL;
}

size_t weft_dag_size(const weft_dag *dag) {
    return dag ? weft_dag_count(dag) : 0;
}

const char *weft_node_state_name(weft_node_state state) {
    static const char *const names[WEFT_NODE_STATES] = {
        "pending", "ready", "running", "completed", "failed", "canceled", "skipped"};
    return (unsigned)state < WEFT_NODE_STATES ? names[state] : "unknown";
}

/* With the lock held. */
static weft_node_info describe(weft_dag *dag, weft_node node) {
    const struct weft_dag_options *options = weft_dag_options_of(dag, node);
    weft_node_info info = {.name = weft_dag_node_name(dag, node),
                           .state = weft_load(&dag->nodes[node].state, ACQUIRE),
                           .priority = options->priority,
                           .blocking = options->blocking};
    if (!weft_node_has_ended(info.state))
        return info;
    const struct weft_dag_outcome *outcome = weft_dag_find_outcome(dag, node);
    if (outcome) {
        info.attempts = outcome->failures;
        info.used_fallback = outcome->used_fallback;
        info.error = outcome->error;
        info.result_type = weft_dag_result_type(outcome);
    }
    if (!info.error && (info.state == WEFT_NODE_COMPLETED || info.state == WEFT_NODE_FAILED))
        info.attempts++;
    if (dag->timings) {
        info.started = dag->timings[node].started;
        info.run_time = dag->timings[node].run_time;
    }
    return info;
}

int weft_dag_get_node_sized(weft_dag *dag, weft_node node, weft_node_info *result, size_t size) {
    int code = result ? weft_dag_check_handle(dag) : weft_fail_null("info");
    if (code == 0)
        code = weft_dag_check_node(dag, node, "node");
    if (code != 0)
        return code;
    weft_lock(&dag->lock);
    weft_node_info info = describe(dag, node);
    weft_unlock(&dag->lock);
    weft_copy_struct(result, size, &info, sizeof info);
    return 0;
}

/* ---- One pass gives the statistics and the critical path ---- */

/* The longest chain that leads to a node, and then the same with that node. */
struct chain {
    weft_duration time;
    uint32_t length;
    weft_node previous;
};

static bool is_longer(struct chain chain, struct chain other) {
    return chain.time != other.time ? chain.time > other.time : chain.length > other.length;
}

struct survey {
    weft_dag_stats stats;
    struct chain *chains;
    weft_node last; /* on the critical path */
};

static void survey_node(weft_dag *dag, weft_node node, struct survey *survey) {
    weft_node_info info = describe(dag, node);
    survey->stats.by_state[info.state]++;
    survey->stats.work_time += info.run_time;
    if (!survey->chains || info.attempts == 0)
        return;
    struct chain *chain = &survey->chains[node];
    chain->time += info.run_time;
    chain->length++;
    if (survey->last == WEFT_NO_NODE || is_longer(*chain, survey->chains[survey->last]))
        survey->last = node;
    WEFT_EACH_DEPENDENT (dependent, dag, node)
        if (is_longer(*chain, survey->chains[dependent]))
            survey->chains[dependent] = (struct chain){chain->time, chain->length, node};
}

static void free_survey(const weft_dag *dag, struct survey *survey) {
    weft_os_free_lines(survey->chains, weft_dag_count(dag) * sizeof *survey->chains);
}

static int survey_run(weft_dag *dag, struct survey *survey) {
    struct weft_dag_order order;
    int code = weft_dag_check_handle(dag);
    if (code == 0)
        code = weft_dag_sort(dag, &order);
    if (code != 0)
        return code;
    uint32_t count = weft_dag_count(dag);
    bool is_sorted = order.count == count;
    *survey = (struct survey){.stats.nodes = count, .last = WEFT_NO_NODE};
    survey->chains = is_sorted ? weft_os_alloc_lines(count * sizeof *survey->chains) : NULL;
    if (is_sorted && !survey->chains) {
        weft_dag_free_order(dag, order);
        return weft_fail_stock(WEFT_ENOMEM);
    }

    weft_dag_stats *stats = &survey->stats;
    weft_lock(&dag->lock);
    for (uint32_t position = 0; position < count; position++)
        survey_node(dag, is_sorted ? weft_dag_order_at(order, position) : position, survey);
    stats->failed_node = dag->failed_node;
    stats->is_running = weft_load(&dag->is_running, RELAXED);
    stats->is_measured = dag->config.measure;
    stats->wall_time = (stats->is_running ? weft_os_now() : dag->ended) - dag->began;
    stats->threads = dag->threads;
    weft_unlock(&dag->lock);
    weft_dag_free_order(dag, order);

    if (survey->last != WEFT_NO_NODE) {
        stats->critical_nodes = survey->chains[survey->last].length;
        stats->critical_time = survey->chains[survey->last].time;
    }
    double available = (double)stats->wall_time * stats->threads;
    stats->efficiency = available > 0 ? (double)stats->work_time / available : 0;
    return 0;
}

int weft_dag_get_stats_sized(weft_dag *dag, weft_dag_stats *stats, size_t size) {
    struct survey survey;
    int code = stats ? survey_run(dag, &survey) : weft_fail_null("stats");
    if (code != 0)
        return code;
    weft_copy_struct(stats, size, &survey.stats, sizeof survey.stats);
    free_survey(dag, &survey);
    return 0;
}

int weft_dag_critical_path(weft_dag *dag, weft_node *path, size_t capacity, size_t *count) {
    if (!count)
        return weft_fail_null("count");
    *count = 0;
    struct survey survey;
    int code = path || capacity == 0 ? survey_run(dag, &survey) : weft_fail_null("path");
    if (code != 0)
        return code;
    *count = survey.stats.critical_nodes;
    weft_node node = survey.last;
    for (size_t position = *count; position-- > 0; node = survey.chains[node].previous)
        if (position < capacity)
            path[position] = node;
    free_survey(dag, &survey);
    return 0;
}
