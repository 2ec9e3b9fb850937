#ifndef WEFT_FLOW_FORK_H
#define WEFT_FLOW_FORK_H

#include <weft/fork.h>

/* A fork, within a task, that is never private. A lazy one is left for a dozing worker to find, if
 * it is still there by then. */
void weft_fork_shared(weft_job *job, weft_fn fn, void *arg, bool lazy);

#endif
