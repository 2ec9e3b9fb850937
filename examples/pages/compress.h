/* The CPU work. */
#ifndef PAGES_COMPRESS_H
#define PAGES_COMPRESS_H

/* Writes `source` to `target` as gzip. It stops early if the calling task is canceled. */
int compress_file(const char *source, const char *target);

#endif
