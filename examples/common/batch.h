/* The main function of a program whose command line is [-j N] [-k] [-h] INPUT OUT_DIR. */
#ifndef EXAMPLES_BATCH_H
#define EXAMPLES_BATCH_H

#include "command_line.h"

#include <weft/weft.h>

struct batch {
    const char *name;
    const char *input; /* what the help calls INPUT */
    const char *help;
    /* The pool has a worker for each job. A failure's code, if positive, is the exit status. */
    int (*work)(weft_pool *pool, const struct batch_options *options, weft_token *interrupted);
};

/* Prints any failure, and returns the exit status. After Ctrl-C it ends as killed by that. */
int batch_main(const struct batch *batch, int argc, char **argv);

#endif
