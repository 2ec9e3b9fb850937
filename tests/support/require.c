#include "support/support.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void require_failed(const char *file, int line, const char *format, ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "%s:%d: failed: %s\n", file, line, message);
    abort();
}

void require_equal(const char *file, int line, const char *text, intmax_t actual, intmax_t wanted) {
    if (actual != wanted)
        require_failed(file, line, "%s is %jd, not %jd", text, actual, wanted);
}

void poll_pause(const char *file, int line, const char *text, int64_t began) {
    if (monotonic_now() - began > WEFT_MS(20000))
        require_failed(file, line, "never came true: %s", text);
    linger(1);
}
