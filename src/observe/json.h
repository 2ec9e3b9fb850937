/* JSON values, by way of jansson. */
#ifndef WEFT_OBSERVE_JSON_H
#define WEFT_OBSERVE_JSON_H

#include "observe/output.h"

#include <jansson.h>

/* A string with U+FFFD for each invalid byte, or null for NULL. NULL if memory has run out. */
json_t *weft_json_text(const char *text);

/* Writes `value` on one line, and releases it. NULL stands for a lack of memory. */
void weft_json_write(struct weft_output *out, json_t *value);

#endif
