/* Reads a text file a line at a time. Unlike stdio, it allocates nothing. */
#ifndef WEFT_OS_LINUX_LINES_H
#define WEFT_OS_LINUX_LINES_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    int file;
    char *buffer;
    size_t capacity;
    size_t start, end; /* of what has been read but not returned */
} weft_os_lines;

/* Close it only if this returns true. */
bool weft_os_lines_open(weft_os_lines *lines, const char *path, char *buffer, size_t capacity);
void weft_os_lines_close(weft_os_lines *lines);

/* The next line, in the buffer and without its newline; NULL at the end or on an error. Lines that
 * do not fit in the buffer are skipped. */
char *weft_os_lines_next(weft_os_lines *lines);

#endif
