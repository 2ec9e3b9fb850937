/* Compares a graph with the model, from the thread that has run it. */
#ifndef WEFT_RANDOM_GRAPH_AUDIT_H
#define WEFT_RANDOM_GRAPH_AUDIT_H

/* Its edges, its order and its cycles. */
void audit_shape(void);

/* Just after the call that returned `code`, whose failures are still the caller's. */
void audit_run(int code);

/* That the results of all runs before this one have been destroyed. */
void audit_forgotten(unsigned run);

#endif
