/* The runner's command line. */
#ifndef WEFT_SEARCH_OPTIONS_H
#define WEFT_SEARCH_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

#define MAX_JOBS 64

typedef struct {
    const char *program;
    char **patterns;
    int pattern_count;
    const char *skip;
    uint64_t first_seed, schedules;
    unsigned explore_seconds, jobs, trace;
    unsigned fault_at;
    bool fault_lasts;
    bool replay, sweep, stop, list, digests, no_expect;
} options;

/* Exits after --help, or on a mistake. */
options options_parse(int argc, char **argv);

bool options_select(const options *chosen, const char *name);

#endif
