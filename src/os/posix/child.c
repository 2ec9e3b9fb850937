#define _POSIX_C_SOURCE 200809L

#include "os/native/children.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* POSIX tells of a child's end only by SIGCHLD, which is the program's. */
int weft_os_exit_fd(int pid) {
    (void)pid;
    return -1;
}

/* Not every system has pipe2, so a program that other code starts just now may get the pipe. */
int weft_os_pipe(int ends[2]) {
    if (pipe(ends) != 0)
        return errno;
    (void)fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    (void)fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    return 0;
}
