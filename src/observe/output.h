/* Where a report goes: a caller's file, or a new string. */
#ifndef WEFT_OBSERVE_OUTPUT_H
#define WEFT_OBSERVE_OUTPUT_H

#include <stdio.h>
#include <weft/error.h>

/* After a failure, writes do nothing, so only loops need look at `code`. */
struct weft_output {
    FILE *file;
    bool is_string;
    int code;
};

void weft_output_write(struct weft_output *out, const char *data, size_t size);
void weft_output_print(struct weft_output *out, const char *format, ...) WEFT_PRINTF(2, 3);
void weft_output_fail_memory(struct weft_output *out);

/* Writes a whole report, and leaves any failure in `out->code`. */
typedef void (*weft_report_fn)(struct weft_output *out, void *subject);

int weft_output_to_file(weft_report_fn report, void *subject, FILE *file);
int weft_output_to_string(weft_report_fn report, void *subject, char **text);

#endif
