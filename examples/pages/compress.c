#include "compress.h"

#include "status.h"

#include <stdio.h>
#include <zlib.h>

static int copy(FILE *input, const char *source, gzFile output, const char *target) {
    char chunk[64 * 1024];
    size_t size;
    while ((size = fread(chunk, 1, sizeof chunk, input)) > 0) {
        if (gzwrite(output, chunk, (unsigned)size) == 0)
            return fail_on_file(STATUS_STORAGE, "write", target);
        int code = weft_check();
        if (code != 0)
            return code;
    }
    return ferror(input) ? fail_on_file(STATUS_STORAGE, "read", source) : 0;
}

int compress_file(const char *source, const char *target) {
    FILE *input = fopen(source, "rb");
    if (input == NULL)
        return fail_on_file(STATUS_STORAGE, "read", source);
    gzFile output = gzopen(target, "wb");
    int code = output != NULL ? copy(input, source, output, target)
                              : fail_on_file(STATUS_STORAGE, "create", target);
    if (output != NULL && gzclose(output) != Z_OK && code == 0)
        code = fail_on_file(STATUS_STORAGE, "write", target);
    fclose(input);
    return code;
}
