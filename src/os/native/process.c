/* With _GNU_SOURCE, glibc would declare its own strerror_r, which may leave the buffer alone. */
#undef _GNU_SOURCE
#define _POSIX_C_SOURCE 200809L

#include "os/os.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *weft_os_getenv(const char *name) {
    return getenv(name);
}

void weft_os_describe_errno(int errno_value, char *text, size_t size) {
    /* A buffer that is too short would be left unspecified, rather than hold the start. */
    char whole[256];
    if (strerror_r(errno_value, whole, sizeof whole) == 0)
        (void)snprintf(text, size, "%s", whole);
    else
        (void)snprintf(text, size, "Unknown error %d", errno_value);
}

_Noreturn void weft_os_abort(const char *message) {
    (void)fprintf(stderr, "%s\n", message);
    abort();
}
