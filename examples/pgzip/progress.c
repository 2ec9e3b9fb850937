#include "progress.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define REDRAW_SECONDS 0.1

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void draw(struct progress *progress) {
    char percent[16] = "";
    /* A file can grow while it is read. */
    if (progress->expected > 0 && progress->consumed <= progress->expected)
        snprintf(percent, sizeof percent, "%3u%%  ",
                 (unsigned)(100 * progress->consumed / progress->expected));

    progress->drawn = now();
    double megabytes = (double)progress->consumed / 1e6;
    fprintf(stderr, "\r%s%.1f MB -> %.1f MB  %.1f MB/s\033[K", percent, megabytes,
            (double)progress->produced / 1e6, megabytes / (progress->drawn - progress->started));
}

struct progress progress_start(uint64_t expected, bool quiet) {
    return (struct progress){
        .visible = !quiet && isatty(STDERR_FILENO),
        .expected = expected,
        .started = now(),
    };
}

void progress_advance(struct progress *progress, uint64_t consumed, uint64_t produced) {
    progress->consumed += consumed;
    progress->produced += produced;
    if (progress->visible && now() - progress->drawn >= REDRAW_SECONDS)
        draw(progress);
}

void progress_end(struct progress *progress) {
    if (progress->drawn > 0) {
        draw(progress);
        fputc('\n', stderr);
    }
}
