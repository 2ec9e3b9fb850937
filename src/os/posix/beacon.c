#define _POSIX_C_SOURCE 200809L

#include "os/os.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static bool configure(int fd) {
    return fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 && fcntl(fd, F_SETFL, O_NONBLOCK) == 0;
}

/* Not every system has pipe2, so a program that another thread starts just now may get the pipe. */
int weft_os_beacon_create(weft_os_beacon *beacon) {
    int ends[2];
    if (pipe(ends) != 0)
        return errno;
    *beacon = (weft_os_beacon){.fd = ends[0], .write_fd = ends[1]};
    if (configure(ends[0]) && configure(ends[1]))
        return 0;
    weft_os_beacon_destroy(beacon);
    return errno;
}
