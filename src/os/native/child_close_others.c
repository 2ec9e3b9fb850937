/* Keeping from a child the descriptors that are not close-on-exec. */
#define _GNU_SOURCE

#include "os/native/children.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#if defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 34) || defined(__FreeBSD__)

int weft_os_add_close_others(posix_spawn_file_actions_t *actions) {
    return posix_spawn_file_actions_addclosefrom_np(actions, STDERR_FILENO + 1);
}

#else

/* This misses a descriptor that another thread opens, without close-on-exec, before the spawn. */
int weft_os_add_close_others(posix_spawn_file_actions_t *actions) {
    DIR *listing = opendir("/dev/fd");
    if (!listing)
        return errno;
    int error = 0;
    for (const struct dirent *entry; !error && (entry = readdir(listing));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
            error = posix_spawn_file_actions_addclose(actions, fd);
    }
    closedir(listing);
    return error;
}

#endif
