/* The command line. */
#ifndef PAGES_OPTIONS_H
#define PAGES_OPTIONS_H

#include <stdbool.h>

struct options {
    const char *input, *output;
    int jobs; /* 0 leaves it to Weft */
    bool keep_going, help;
};

extern const char options_help[];

/* Returns 0, or fails through weft_fail. */
int options_parse(struct options *options, int argc, char **argv);

#endif
