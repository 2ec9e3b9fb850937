#include "observe/output.h"

#include <errno.h>
#include <stdlib.h>

void weft_output_fail_memory(struct weft_output *out) {
    if (out->code == 0)
        out->code = weft_fail(WEFT_ENOMEM, "out of memory for the export");
}

static void fail_write(struct weft_output *out) {
    if (out->is_string)
        weft_output_fail_memory(out);
    else /* a stream with no descriptor, such as fmemopen's, may set no errno */
        out->code = weft_fail_errno(errno != 0 ? errno : EIO, "cannot write the export");
}

/* A line-buffered stream can claim a write whose flush has failed, hence the calls to ferror. */
void weft_output_write(struct weft_output *out, const char *data, size_t size) {
    errno = 0;
    if (out->code == 0 && (fwrite(data, 1, size, out->file) != size || ferror(out->file)))
        fail_write(out);
}

void weft_output_print(struct weft_output *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    errno = 0;
    if (out->code == 0 && (vfprintf(out->file, format, arguments) < 0 || ferror(out->file)))
        fail_write(out);
    va_end(arguments);
}

int weft_output_to_file(weft_report_fn report, void *subject, FILE *file) {
    if (!file)
        return weft_fail(WEFT_EINVAL, "file is NULL");
    struct weft_output out = {.file = file};
    report(&out, subject);
    errno = 0;
    if (out.code == 0 && fflush(file) != 0)
        fail_write(&out);
    return out.code;
}

int weft_output_to_string(weft_report_fn report, void *subject, char **text) {
    if (!text)
        return weft_fail(WEFT_EINVAL, "text is NULL");
    *text = NULL;
    size_t size;
    struct weft_output out = {.file = open_memstream(text, &size), .is_string = true};
    if (out.file)
        report(&out, subject);
    if (!out.file || fclose(out.file) != 0 || !*text)
        weft_output_fail_memory(&out);
    if (out.code != 0) {
        free(*text);
        *text = NULL;
    }
    return out.code;
}
