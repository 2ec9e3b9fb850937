/* The three steps of a run. The second may be on another thread, or be left out. */
#ifndef WEFT_FLOW_DAG_LEAD_H
#define WEFT_FLOW_DAG_LEAD_H

#include "flow/dag_run.h"

/* Checks the graph, claims it and forgets its last run. Fails as a public call does, and then has
 * changed nothing. */
int weft_dag_run_prepare(struct weft_dag_run *run, weft_dag *dag, const weft_dag_run_config *config,
                         size_t config_size);

/* Returns once no node is running. Leaves the last error alone. */
struct weft_verdict weft_dag_run_lead(struct weft_dag_run *run);

/* Leaves the last error alone. The graph may be gone afterwards. */
void weft_dag_run_end(struct weft_dag_run *run);

#endif
