/* The end of a child's stderr, made fit for an error message. */
#ifndef WEFT_FLOW_PROCESS_TAIL_H
#define WEFT_FLOW_PROCESS_TAIL_H

#include <stdbool.h>
#include <stddef.h>

enum { WEFT_TAIL_BYTES = 1024, WEFT_TAIL_TEXT_SIZE = WEFT_TAIL_BYTES + sizeof ": ..." };

/* Zero is empty. */
struct weft_tail {
    size_t size;
    bool is_cut;
    char bytes[WEFT_TAIL_BYTES];
};

void weft_tail_add(struct weft_tail *tail, const char *data, size_t size);

/* Writes ": " and the tail, or "" if it is blank. That is valid UTF-8, with no space at either end
 * and no control character but newlines and tabs. Returns `text`. */
const char *weft_tail_text(const struct weft_tail *tail, char text[WEFT_TAIL_TEXT_SIZE]);

#endif
