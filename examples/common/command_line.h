/* Command lines, by way of getopt_long. */
#ifndef EXAMPLES_COMMAND_LINE_H
#define EXAMPLES_COMMAND_LINE_H

#include <stdbool.h>

/* Fails through weft_fail, for the ':' or '?' that getopt_long has just returned. `flags` has the
 * short options, and `word` is the last argument that it has finished with. */
int refuse_option(int option, const char *flags, const char *word);

/* PROGRAM [-j N] [-k] [-h] INPUT OUT_DIR */
struct batch_options {
    const char *input, *output;
    int jobs; /* 0 leaves it to Weft */
    bool keep_going, help;
};

/* Returns 0, or fails through weft_fail. `input` is what the help calls the first name. */
int parse_batch_options(struct batch_options *options, const char *input, int argc, char **argv);

#endif
