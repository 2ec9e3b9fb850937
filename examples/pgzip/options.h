/* The command line. */
#ifndef PGZIP_OPTIONS_H
#define PGZIP_OPTIONS_H

#include <stdbool.h>

struct options {
    const char *input;  /* NULL for standard input */
    const char *output; /* NULL for standard output */
    int level;
    int threads; /* 0 leaves it to Weft */
    bool quiet, help;
};

extern const char options_help[];

/* Returns 0, or fails through weft_fail. */
int options_parse(struct options *options, int argc, char **argv);

#endif
