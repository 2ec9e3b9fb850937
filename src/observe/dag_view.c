#include "observe/dag_view.h"

#include <stdlib.h>

bool weft_dag_view_open(struct weft_dag_view *view, weft_dag *dag, struct weft_output *out) {
    *view = (struct weft_dag_view){.out = out, .dag = dag};
    out->code = weft_dag_get_stats(dag, &view->stats);
    if (out->code != 0 || view->stats.nodes == 0)
        return out->code == 0;

    /* During a run the path may outgrow stats.critical_nodes. */
    size_t count = view->stats.nodes;
    view->path = calloc(count, sizeof *view->path);
    view->places = calloc(count, sizeof *view->places);
    if (!view->path || !view->places) {
        weft_output_fail_memory(out);
        return false;
    }
    out->code = weft_dag_critical_path(dag, view->path, count, &view->path_length);
    for (uint32_t i = 0; i < view->path_length; i++)
        view->places[view->path[i]] = i + 1;
    return out->code == 0;
}

void weft_dag_view_close(struct weft_dag_view *view) {
    free(view->path);
    free(view->places);
}

bool weft_dag_view_node(const struct weft_dag_view *view, weft_node node, weft_node_info *info) {
    if (view->out->code != 0 || node >= view->stats.nodes)
        return false;
    view->out->code = weft_dag_get_node(view->dag, node, info);
    return view->out->code == 0;
}

void weft_dag_view_edges(const struct weft_dag_view *view, weft_edge_fn fn, void *arg) {
    if (view->out->code == 0)
        view->out->code = weft_dag_each_edge(view->dag, fn, arg);
}
