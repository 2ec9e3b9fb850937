/* A graph as DOT. Names go only into labels, as an ID has no way to end in a backslash. */
#include "base/utf8.h"
#include "observe/dag_view.h"

#include <inttypes.h>
#include <string.h>
#include <weft/observe/dag.h>

/* Graphviz refuses a string of more than 16 KiB, and a layout that is too wide. */
enum { LINE_CHARACTERS = 64, MAX_CHARACTERS = 512 };

#define CRITICAL_STYLE "color=\"#0b4fd0\", penwidth=3"
#define ELLIPSIS "\xe2\x80\xa6"

static const char *const fills[WEFT_NODE_STATES] = {
    [WEFT_NODE_PENDING] = "#ffffff", [WEFT_NODE_READY] = "#fff3b0",
    [WEFT_NODE_RUNNING] = "#b5dcff", [WEFT_NODE_COMPLETED] = "#c4ebc0",
    [WEFT_NODE_FAILED] = "#ffb0a8",  [WEFT_NODE_CANCELED] = "#e2cdf2",
    [WEFT_NODE_SKIPPED] = "#dddddd",
};

/* Returns how many bytes it has read. */
static size_t write_character(struct weft_output *out, const char *text, size_t left) {
    uint32_t point;
    size_t length = weft_utf8_printable(text, left, &point);
    if (length == 0 || point == 0xfffe || point == 0xffff) { /* SVG cannot hold those two */
        weft_output_print(out, "\\\\x%02x", (unsigned char)*text);
        return 1;
    }
    if (point == '"' || point == '\\')
        weft_output_print(out, "\\%c", *text);
    else if (point == '\n')
        weft_output_print(out, "\\n");
    else if (point == '&') /* even a plain label has its entities decoded */
        weft_output_print(out, "&amp;");
    else
        weft_output_write(out, text, length);
    return length;
}

static void write_text(struct weft_output *out, const char *text) {
    const char *end = text + strlen(text);
    for (int count = 0, column = 0; text < end && count < MAX_CHARACTERS; count++, column++) {
        if (*text == '\n') {
            column = -1;
        } else if (column == LINE_CHARACTERS) {
            weft_output_print(out, "\\n");
            column = 0;
        }
        text += write_character(out, text, (size_t)(end - text));
    }
    if (text < end)
        weft_output_print(out, ELLIPSIS);
}

/* In integers, since %f follows the locale. */
static void write_time(struct weft_output *out, weft_duration time) {
    static const char *const units[] = {"us", "ms", "s"};
    weft_duration tenths = time / 100;
    size_t unit = 0;
    for (; tenths >= 10000 && unit < 2; unit++)
        tenths /= 1000;
    weft_output_print(out, ", %" PRId64 ".%" PRId64 " %s", tenths / 10, tenths % 10, units[unit]);
}

static void write_node(const struct weft_dag_view *view, weft_node node,
                       const weft_node_info *info) {
    struct weft_output *out = view->out;
    const char *state = weft_node_state_name(info->state);
    weft_output_print(out, "  %" PRIu32 " [label=\"", node);
    if (info->name)
        write_text(out, info->name);
    else
        weft_output_print(out, "#%" PRIu32, node);
    weft_output_print(out, "\\n%s", state);
    if (weft_dag_view_is_timed(view, info))
        write_time(out, info->run_time);
    if (info->error) {
        weft_output_print(out, "\\n");
        write_text(out, weft_error_message(info->error));
    }
    weft_output_print(out, "\", fillcolor=\"%s\", class=\"%s%s];\n", fills[info->state], state,
                      view->places[node] ? " critical\", " CRITICAL_STYLE : "\"");
}

static int write_edge(weft_node node, weft_node on, void *arg) {
    const struct weft_dag_view *view = arg;
    bool is_critical = view->places[on] != 0 && view->places[node] == view->places[on] + 1;
    weft_output_print(view->out, "  %" PRIu32 " -> %" PRIu32 "%s;\n", on, node,
                      is_critical ? " [class=\"critical\", " CRITICAL_STYLE "]" : "");
    return view->out->code;
}

static void write_graph(struct weft_output *out, void *dag) {
    struct weft_dag_view view;
    if (weft_dag_view_open(&view, dag, out)) {
        weft_output_print(out, "digraph weft {\n  graph [label=\"");
        write_text(out, weft_dag_name(dag));
        weft_output_print(out,
                          "\", labelloc=t, rankdir=LR, fontname=Helvetica];\n"
                          "  node [shape=box, style=\"rounded,filled\", fontname=Helvetica];\n");
        weft_node_info info;
        for (weft_node node = 0; weft_dag_view_node(&view, node, &info); node++)
            write_node(&view, node, &info);
        weft_dag_view_edges(&view, write_edge, &view);
        weft_output_print(out, "}\n");
    }
    weft_dag_view_close(&view);
}

int weft_dag_write_dot(weft_dag *dag, FILE *file) {
    return weft_output_to_file(write_graph, dag, file);
}

int weft_dag_to_dot(weft_dag *dag, char **text) {
    return weft_output_to_string(write_graph, dag, text);
}
