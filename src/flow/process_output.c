#include "flow/process_output.h"

#include "base/arguments.h"

enum { FIRST_CAPTURE = 4096, PIECE = 16 * 1024 };

struct weft_capture {
    size_t block_size;
    _Alignas(max_align_t) char text[];
};

/* What a capture needs besides its bytes: the header and the NUL. */
#define OVERHEAD (sizeof(struct weft_capture) + 1)

static char no_text[1];

static size_t room_left(const struct weft_output *output) {
    return output->capture ? output->capture->block_size - OVERHEAD - output->size : 0;
}

static bool grow(struct weft_output *output) {
    struct weft_capture *old = output->capture;
    size_t old_size = old ? old->block_size : 0;
    if (old_size > SIZE_MAX / 2)
        return false;
    size_t new_size = WEFT_MAX(2 * old_size, FIRST_CAPTURE);
    new_size = WEFT_MIN(new_size - OVERHEAD, output->limit) + OVERHEAD;
    struct weft_capture *grown = weft_os_grow_buffer(old, old_size, new_size);
    if (!grown)
        return false;
    grown->block_size = new_size;
    output->capture = grown;
    return true;
}

/* For bytes that found no room. */
static const weft_error *give_up_capture(struct weft_output *output) {
    const char *name = weft_output_name(output->which);
    output->captures = false;
    output->truncated = true;
    if (output->size < output->limit)
        return weft_error_make(NULL, WEFT_ENOMEM, "no memory for more than %zu bytes of %s of '%s'",
                               output->size, name, output->program);
    return weft_error_make(NULL, WEFT_EPROCESS, "'%s' passed the capture limit of %zu bytes on %s",
                           output->program, output->limit, name);
}

static void call_back(struct weft_output *output, const char *data, size_t size,
                      struct weft_verdict *failure) {
    struct weft_verdict saved = weft_last_error_take();
    int code = output->fn(data, size, output->arg);
    if (code != 0) {
        *failure = weft_last_error_claim_all(code);
        output->fn = NULL;
    }
    weft_last_error_restore(saved);
}

size_t weft_output_read(struct weft_output *output, weft_os_child *child,
                        struct weft_verdict *failure) {
    char piece[PIECE];
    bool keeps =
        output->captures && output->size < output->limit && (room_left(output) > 0 || grow(output));
    char *data = keeps ? output->capture->text + output->size : piece;
    size_t size = weft_os_child_read(child, output->which, data, keeps ? room_left(output) : PIECE);
    if (size == 0)
        return 0;
    if (output->tail)
        weft_tail_add(output->tail, data, size);
    if (keeps)
        output->size += size;
    else if (output->captures)
        failure->error = give_up_capture(output);
    else if (output->fn)
        call_back(output, data, size, failure);
    return size;
}

char *weft_output_take_text(struct weft_output *output) {
    if (!output->capture)
        return no_text;
    output->capture->text[output->size] = '\0';
    return output->capture->text;
}

void weft_output_free_text(char *text) {
    if (!text || text == no_text)
        return;
    struct weft_capture *capture = (void *)(text - offsetof(struct weft_capture, text));
    weft_os_free_buffer(capture, capture->block_size);
}
