#include "flow/process_tail.h"

#include "base/arguments.h"
#include "base/utf8.h"

enum { ESCAPE = 0x1b, DELETE = 0x7f };

void weft_tail_add(struct weft_tail *tail, const char *data, size_t size) {
    size_t added = WEFT_MIN(size, WEFT_TAIL_BYTES);
    size_t kept = WEFT_MIN(tail->size, WEFT_TAIL_BYTES - added);
    tail->is_cut |= added < size || kept < tail->size;
    memmove(tail->bytes, tail->bytes + tail->size - kept, kept);
    memcpy(tail->bytes + kept, data + size - added, added);
    tail->size = kept + added;
}

static bool is_space(unsigned char byte) {
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

/* The length of the terminal's control sequence at `at`, such as a change of color, or 0. */
static size_t sequence_length(const unsigned char *at, size_t left) {
    if (left < 3 || at[0] != ESCAPE || at[1] != '[')
        return 0;
    size_t length = 2;
    while (length < left && at[length] >= ' ' && at[length] < '@')
        length++;
    return length < left && at[length] >= '@' && at[length] < DELETE ? length + 1 : 0;
}

/* Returns how many bytes it wrote, which is no more than it read. */
static size_t clean(const unsigned char *at, const unsigned char *end, char *text) {
    size_t size = 0;
    while (at < end) {
        size_t left = (size_t)(end - at);
        uint32_t point;
        size_t skipped = sequence_length(at, left), length = weft_utf8_printable(at, left, &point);
        if (skipped > 0) {
            at += skipped;
        } else if ((size == 0 && is_space(*at)) || (*at == '\r' && left > 1 && at[1] == '\n')) {
            at++;
        } else if (length > 0) {
            memcpy(text + size, at, length);
            size += length;
            at += length;
        } else {
            text[size++] = *at++ == '\r' ? '\n' : '?';
        }
    }
    while (size > 0 && is_space((unsigned char)text[size - 1]))
        size--;
    return size;
}

const char *weft_tail_text(const struct weft_tail *tail, char text[WEFT_TAIL_TEXT_SIZE]) {
    const unsigned char *at = (const unsigned char *)tail->bytes, *end = at + tail->size;
    for (int i = 0; tail->is_cut && i < 3 && weft_utf8_is_continuation(*at); i++)
        at++;
    const char *lead = tail->is_cut ? ": ..." : ": ";
    size_t lead_size = strlen(lead);
    memcpy(text, lead, lead_size + 1);
    size_t size = clean(at, end, text + lead_size);
    text[size > 0 ? lead_size + size : 0] = '\0';
    return text;
}
