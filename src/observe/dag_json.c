/* A graph as JSON. Jansson gets a node at a time, as a tree of them all would be many times the
 * size of the text. */
#include "observe/dag_view.h"
#include "observe/json.h"

#include <inttypes.h>
#include <weft/observe/dag.h>

static json_t *integer_if(bool is_known, json_int_t value) {
    return is_known ? json_integer(value) : json_null();
}

static json_t *counts_by_state(const weft_dag_stats *stats) {
    json_t *counts = json_object();
    for (weft_node_state state = 0; state < WEFT_NODE_STATES; state++) {
        json_t *count = json_integer((json_int_t)stats->by_state[state]);
        if (json_object_set_new(counts, weft_node_state_name(state), count) != 0) {
            json_decref(counts);
            return NULL;
        }
    }
    return counts;
}

static void write_field(struct weft_output *out, const char *name, json_t *value) {
    weft_output_print(out, "\"%s\": ", name);
    weft_json_write(out, value);
    weft_output_print(out, ", ");
}

static void write_stats(struct weft_output *out, const weft_dag_stats *stats) {
    weft_output_print(out, "{");
    write_field(out, "nodes", json_integer((json_int_t)stats->nodes));
    write_field(out, "by_state", counts_by_state(stats));
    write_field(out, "failed_node",
                integer_if(stats->failed_node != WEFT_NO_NODE, stats->failed_node));
    write_field(out, "running", json_boolean(stats->is_running));
    write_field(out, "measured", json_boolean(stats->is_measured));
    write_field(out, "threads", json_integer(stats->threads));
    write_field(out, "wall_time_ns", json_integer(stats->wall_time));
    write_field(out, "work_time_ns", integer_if(stats->is_measured, stats->work_time));
    write_field(out, "critical_time_ns", integer_if(stats->is_measured, stats->critical_time));

    /* Jansson 2.14 garbles a real number where the locale's decimal point has several bytes. */
    uint64_t millionths = (uint64_t)(stats->efficiency * 1e6);
    if (stats->is_measured)
        weft_output_print(out, "\"efficiency\": %" PRIu64 ".%06" PRIu64 "}", millionths / 1000000,
                          millionths % 1000000);
    else
        weft_output_print(out, "\"efficiency\": null}");
}

/* An error and its causes are a list, since parsers limit how deep objects may nest. */
static json_t *describe_error(const weft_error *error) {
    return json_pack("{so si so}", "domain", weft_json_text(weft_error_domain(error)), "code",
                     weft_error_code(error), "message", weft_json_text(weft_error_message(error)));
}

static json_t *describe_failure(const weft_error *error) {
    if (!error)
        return json_null();
    json_t *failure = describe_error(error), *causes = json_array();
    bool is_whole = json_object_set_new(failure, "causes", causes) == 0;
    while (is_whole && (error = weft_error_cause(error)) != NULL)
        is_whole = json_array_append_new(causes, describe_error(error)) == 0;
    if (is_whole)
        return failure;
    json_decref(failure);
    return NULL;
}

static json_t *describe_node(const struct weft_dag_view *view, weft_node node,
                             const weft_node_info *info) {
    bool is_timed = weft_dag_view_is_timed(view, info);
    /* clang-format off */
    return json_pack("{sI so ss sI sb so so so}",
                     "id", (json_int_t)node,
                     "name", weft_json_text(info->name),
                     "state", weft_node_state_name(info->state),
                     "attempts", (json_int_t)info->attempts,
                     "used_fallback", info->used_fallback,
                     "started_ns", integer_if(is_timed, info->started),
                     "run_time_ns", integer_if(is_timed, info->run_time),
                     "error", describe_failure(info->error));
    /* clang-format on */
}

struct list {
    struct weft_output *out;
    size_t count;
};

static void begin_item(struct list *list) {
    weft_output_print(list->out, list->count++ > 0 ? ",\n    " : "\n    ");
}

static int write_edge(weft_node node, weft_node on, void *arg) {
    struct list *edges = arg;
    begin_item(edges);
    weft_output_print(edges->out, "{\"from\": %" PRIu32 ", \"to\": %" PRIu32 "}", on, node);
    return edges->out->code;
}

static void write_graph(struct weft_output *out, void *dag) {
    struct weft_dag_view view;
    if (weft_dag_view_open(&view, dag, out)) {
        weft_output_print(out, "{\n  \"graph\": ");
        weft_json_write(out, weft_json_text(weft_dag_name(dag)));
        weft_output_print(out, ",\n  \"statistics\": ");
        write_stats(out, &view.stats);

        weft_output_print(out, ",\n  \"nodes\": [");
        struct list nodes = {.out = out};
        weft_node_info info;
        for (weft_node node = 0; weft_dag_view_node(&view, node, &info); node++) {
            begin_item(&nodes);
            weft_json_write(out, describe_node(&view, node, &info));
        }
        weft_output_print(out, "\n  ],\n  \"edges\": [");
        weft_dag_view_edges(&view, write_edge, &(struct list){.out = out});

        weft_output_print(out, "\n  ],\n  \"critical_path\": [");
        for (size_t i = 0; i < view.path_length; i++)
            weft_output_print(out, "%s%" PRIu32, i > 0 ? ", " : "", view.path[i]);
        weft_output_print(out, "]\n}\n");
    }
    weft_dag_view_close(&view);
}

int weft_dag_write_json(weft_dag *dag, FILE *file) {
    return weft_output_to_file(write_graph, dag, file);
}

int weft_dag_to_json(weft_dag *dag, char **text) {
    return weft_output_to_string(write_graph, dag, text);
}
