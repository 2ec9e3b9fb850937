/* A line on standard error that shows how far the work has come. */
#ifndef PGZIP_PROGRESS_H
#define PGZIP_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

struct progress {
    bool visible;
    uint64_t expected, consumed, produced; /* bytes */
    double started, drawn;                 /* seconds; `drawn` is 0 until the first time */
};

/* `expected` is the input's size, or 0 if unknown. Nothing shows unless on a terminal. */
struct progress progress_start(uint64_t expected, bool quiet);

void progress_advance(struct progress *progress, uint64_t consumed, uint64_t produced);

/* Leaves the last figures on the screen and ends the line. */
void progress_end(struct progress *progress);

#endif
