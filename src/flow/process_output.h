/* What becomes of the bytes from one of a child's pipes. */
#ifndef WEFT_FLOW_PROCESS_OUTPUT_H
#define WEFT_FLOW_PROCESS_OUTPUT_H

#include "base/last_error.h"
#include "flow/process_tail.h"
#include "os/child.h"

#include <weft/process.h>

/* With neither `fn` nor `captures`, the bytes are dropped, as they are after a failure. */
struct weft_output {
    int which; /* WEFT_OS_STDOUT or WEFT_OS_STDERR */
    const char *program;
    struct weft_tail *tail; /* or NULL */

    weft_process_output_fn fn;
    void *arg;

    bool captures, truncated;
    size_t limit, size;
    struct weft_capture *capture; /* NULL until there are bytes */
};

static inline const char *weft_output_name(int which) {
    return which == WEFT_OS_STDOUT ? "stdout" : "stderr";
}

/* Reads once and returns how many bytes came. Sets `*failure` only if the output fails. */
size_t weft_output_read(struct weft_output *output, weft_os_child *child,
                        struct weft_verdict *failure);

/* Hands over the `size` captured bytes, NUL-terminated, for weft_output_free_text. Never NULL. */
char *weft_output_take_text(struct weft_output *output);
void weft_output_free_text(char *text);

#endif
