/* What each export of a graph starts from. Nodes and edges are read as they are written out. */
#ifndef WEFT_OBSERVE_DAG_VIEW_H
#define WEFT_OBSERVE_DAG_VIEW_H

#include "observe/output.h"

#include <weft/dag_inspect.h>

struct weft_dag_view {
    struct weft_output *out;
    weft_dag *dag;
    weft_dag_stats stats;
    weft_node *path; /* the critical one */
    size_t path_length;
    uint32_t *places; /* each node's on that path, from 1; else 0 */
};

/* Close it whether or not this succeeds. A failure here or in reading a node is left in `out`. */
bool weft_dag_view_open(struct weft_dag_view *view, weft_dag *dag, struct weft_output *out);
void weft_dag_view_close(struct weft_dag_view *view);

/* False past the last node, and after any failure. */
bool weft_dag_view_node(const struct weft_dag_view *view, weft_node node, weft_node_info *info);

/* `fn` returns the output's code. */
void weft_dag_view_edges(const struct weft_dag_view *view, weft_edge_fn fn, void *arg);

static inline bool weft_dag_view_is_timed(const struct weft_dag_view *view,
                                          const weft_node_info *info) {
    return view->stats.is_measured && info->attempts > 0;
}

#endif
