/* What an eventfd and a pipe have in common: both take eight bytes, and a read empties them. */
#define _POSIX_C_SOURCE 200809L

#include "os/os.h"

#include <errno.h>
#include <unistd.h>

void weft_os_beacon_destroy(const weft_os_beacon *beacon) {
    int saved_errno = errno;
    if (beacon->write_fd != beacon->fd)
        close(beacon->write_fd);
    close(beacon->fd);
    errno = saved_errno;
}

void weft_os_beacon_set(const weft_os_beacon *beacon) {
    int saved_errno = errno;
    uint64_t one = 1;
    /* It fails only when full, and so readable. */
    (void)!write(beacon->write_fd, &one, sizeof one);
    errno = saved_errno;
}

void weft_os_beacon_clear(const weft_os_beacon *beacon) {
    int saved_errno = errno;
    uint64_t sets[64];
    while (read(beacon->fd, sets, sizeof sets) == (ssize_t)sizeof sets)
        continue;
    errno = saved_errno;
}
