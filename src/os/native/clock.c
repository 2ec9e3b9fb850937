#define _POSIX_C_SOURCE 200809L

#include "os/native/backend.h"

#include <limits.h>

#define SECOND INT64_C(1000000000)
#define MILLISECOND (SECOND / 1000)

weft_instant weft_os_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

struct timespec weft_os_timespec(int64_t nanoseconds) {
    int64_t seconds = nanoseconds / SECOND;
    return (struct timespec){.tv_sec = (time_t)(seconds < INT32_MAX ? seconds : INT32_MAX),
                             .tv_nsec = (long)(nanoseconds % SECOND)};
}

int weft_os_poll_timeout(weft_instant deadline) {
    if (deadline == WEFT_FOREVER)
        return -1;
    weft_duration left = deadline - weft_os_now();
    if (left <= 0)
        return 0;
    return left / MILLISECOND < INT_MAX ? (int)((left - 1) / MILLISECOND + 1) : INT_MAX;
}
