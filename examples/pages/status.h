/* The exit statuses, besides those that pdftoppm passes up. A failure's code is its status, so the
 * page that fails first decides it. The numbers are those of <sysexits.h>. */
#ifndef PAGES_STATUS_H
#define PAGES_STATUS_H

#include <errno.h>
#include <string.h>
#include <weft/weft.h>

enum status {
    STATUS_USAGE = 64,
    STATUS_NOT_A_PDF = 65,
    STATUS_NO_INPUT = 66,
    STATUS_NO_POPPLER = 69,
    STATUS_NO_IMAGE = 70,
    STATUS_SYSTEM = 71, /* for any of Weft's own codes */
    STATUS_STORAGE = 74
};

/* For a call that has set errno: "cannot <verb> <path>: <why>". */
static inline int fail_on_file(enum status status, const char *verb, const char *path) {
    return weft_fail((int)status, "cannot %s %s: %s", verb, path, strerror(errno));
}

#endif
