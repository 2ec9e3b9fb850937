#include "observe/json.h"

#include "base/utf8.h"

#include <stdlib.h>
#include <string.h>

static const char replacement[] = {'\xef', '\xbf', '\xbd'};

json_t *weft_json_text(const char *text) {
    if (!text)
        return json_null();
    size_t left = strlen(text), size = 0;
    char *valid = calloc(left + 1, sizeof replacement);
    if (!valid)
        return NULL;
    while (left > 0) {
        uint32_t point;
        size_t length = weft_utf8_decode(text, left, &point);
        size_t written = length > 0 ? length : sizeof replacement, read = length > 0 ? length : 1;
        memcpy(valid + size, length > 0 ? text : replacement, written);
        size += written;
        text += read;
        left -= read;
    }
    json_t *string = json_stringn_nocheck(valid, size);
    free(valid);
    return string;
}

/* Jansson hands over a few bytes at a time, and a write to a FILE for each is slow. */
struct pieces {
    struct weft_output *out;
    size_t size;
    char bytes[1024];
};

static void flush(struct pieces *pieces) {
    weft_output_write(pieces->out, pieces->bytes, pieces->size);
    pieces->size = 0;
}

static int gather(const char *data, size_t size, void *arg) {
    struct pieces *pieces = arg;
    if (size > sizeof pieces->bytes - pieces->size) {
        flush(pieces);
        weft_output_write(pieces->out, data, size);
    } else {
        memcpy(pieces->bytes + pieces->size, data, size);
        pieces->size += size;
    }
    return 0;
}

void weft_json_write(struct weft_output *out, json_t *value) {
    struct pieces pieces = {.out = out};
    if (!value || json_dump_callback(value, gather, &pieces, JSON_ENCODE_ANY) != 0)
        weft_output_fail_memory(out);
    flush(&pieces);
    json_decref(value);
}
