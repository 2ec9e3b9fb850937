#define _GNU_SOURCE

#include "os/native/children.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Kernels before 5.3, and some sandboxes, refuse. */
int weft_os_exit_fd(int pid) {
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

int weft_os_pipe(int ends[2]) {
    return pipe2(ends, O_CLOEXEC) == 0 ? 0 : errno;
}
