/* The tasks that run a fan-out's items. */
#ifndef WEFT_FLOW_RUNNER_H
#define WEFT_FLOW_RUNNER_H

#include "flow/fanout.h"

/* A runner's function. It begins as the spare of the fan-out `arg`. */
int weft_fanout_run(void *arg);

/* Its hook. A full pool may discard the spare, which a working runner then replaces. */
void weft_fanout_runner_done(void *fanout, const weft_outcome *outcome);

#endif
