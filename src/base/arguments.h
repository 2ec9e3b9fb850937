/* Taking in what callers pass: structs that can grow, strings and timeouts. */
#ifndef WEFT_BASE_ARGUMENTS_H
#define WEFT_BASE_ARGUMENTS_H

#include "os/os.h"

#include <string.h>
#include <weft/error.h>

#define WEFT_MIN(a, b) ((a) < (b) ? (a) : (b))
#define WEFT_MAX(a, b) ((a) > (b) ? (a) : (b))

/* Copies between two versions of a struct. Fields that `from` lacks, all if it is NULL, are 0. */
static inline void weft_copy_struct(void *to, size_t to_size, const void *from, size_t from_size) {
    if (from && from_size >= to_size) {
        memcpy(to, from, to_size);
        return;
    }
    memset(to, 0, to_size);
    if (from)
        memcpy(to, from, from_size);
}

/* The bytes that a copy of `text` needs; none for NULL. */
static inline size_t weft_text_size(const char *text) {
    return text ? strlen(text) + 1 : 0;
}

/* Puts a copy in the weft_text_size bytes at `room`. NULL stays NULL. */
static inline const char *weft_text_copy(void *room, const char *text) {
    return text ? memcpy(room, text, weft_text_size(text)) : NULL;
}

static inline int weft_fail_null(const char *argument) {
    weft_fail(WEFT_EINVAL, "%s is NULL", argument);
    return WEFT_EINVAL;
}

static inline int weft_check_duration(weft_duration duration, const char *argument) {
    if (duration >= 0)
        return 0;
    return weft_fail(WEFT_EINVAL, "%s is negative (%lld ns)", argument, (long long)duration);
}

static inline weft_instant weft_instant_after(weft_instant from, weft_duration duration) {
    return duration < WEFT_FOREVER - from ? from + duration : WEFT_FOREVER;
}

static inline weft_instant weft_deadline(weft_duration timeout) {
    return timeout == WEFT_FOREVER ? WEFT_FOREVER : weft_instant_after(weft_os_now(), timeout);
}

#endif
