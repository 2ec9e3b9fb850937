/* The command line. */
#ifndef SHARDS_OPTIONS_H
#define SHARDS_OPTIONS_H

#include <stdbool.h>

struct options {
    int shards, clients, requests, queue;
    int workers; /* 0 leaves it to Weft */
    bool help;
};

extern const char options_help[];

/* Returns 0, or fails through weft_fail. */
int options_parse(struct options *options, int argc, char **argv);

#endif
