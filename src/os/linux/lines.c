#define _POSIX_C_SOURCE 200809L

#include "os/linux/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

bool weft_os_lines_open(weft_os_lines *lines, const char *path, char *buffer, size_t capacity) {
    *lines = (weft_os_lines){.file = open(path, O_RDONLY | O_CLOEXEC), .capacity = capacity};
    lines->buffer = buffer;
    return lines->file >= 0;
}

void weft_os_lines_close(weft_os_lines *lines) {
    close(lines->file);
}

/* Reads more after the unfinished line, which must be shorter than the buffer. */
static bool refill(weft_os_lines *lines) {
    size_t kept = lines->end - lines->start;
    memmove(lines->buffer, lines->buffer + lines->start, kept);
    lines->start = 0;
    lines->end = kept;

    ssize_t count;
    do
        count = read(lines->file, lines->buffer + kept, lines->capacity - kept);
    while (count < 0 && errno == EINTR);

    if (count > 0)
        lines->end += (size_t)count;
    else if (count == 0 && kept)
        lines->buffer[lines->end++] = '\n'; /* the last line had none */
    return lines->end > kept;
}

char *weft_os_lines_next(weft_os_lines *lines) {
    bool too_long = false;
    for (;;) {
        char *line = lines->buffer + lines->start;
        size_t length = lines->end - lines->start;
        char *newline = memchr(line, '\n', length);
        if (newline) {
            *newline = '\0';
            lines->start += (size_t)(newline - line) + 1;
            if (!too_long)
                return line;
            too_long = false;
        } else if (length == lines->capacity) {
            too_long = true;
            lines->start = lines->end;
        } else if (!refill(lines)) {
            return NULL;
        }
    }
}
