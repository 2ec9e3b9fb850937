/* Exit statuses that the examples share. The numbers are those of <sysexits.h>. */
#ifndef EXAMPLES_STATUS_H
#define EXAMPLES_STATUS_H

#include <errno.h>
#include <string.h>
#include <weft/weft.h>

enum {
    STATUS_USAGE = 64,
    STATUS_NO_INPUT = 66,
    STATUS_SYSTEM = 71, /* for any of Weft's own codes */
    STATUS_STORAGE = 74
};

/* For a call that has set errno: "cannot <verb> <path>: <why>". */
static inline int fail_on_file(int status, const char *verb, const char *path) {
    return weft_fail(status, "cannot %s %s: %s", verb, path, strerror(errno));
}

#endif
