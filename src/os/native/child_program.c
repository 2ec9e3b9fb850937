/* The search of PATH. posix_spawnp would not look in the child's PATH, and on some systems hands a
 * file that it cannot execute to a shell. */
#define _POSIX_C_SOURCE 200809L

#include "os/native/children.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_PATH "/usr/bin:/bin"

/* An empty folder is the current one. False if the result is too long. */
static bool join(char path[PATH_MAX], const char *folder, size_t length, const char *name) {
    size_t name_size = strlen(name) + 1;
    if (length + 1 + name_size > PATH_MAX)
        return false;
    memcpy(path, folder, length);
    if (length > 0)
        path[length++] = '/';
    memcpy(path + length, name, name_size);
    return true;
}

static int check_access(const char *path) {
    return faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) == 0 ? 0 : errno;
}

int weft_os_check_directory(const char *directory) {
    struct stat status;
    if (stat(directory, &status) != 0)
        return errno;
    return S_ISDIR(status.st_mode) ? check_access(directory) : ENOTDIR;
}

int weft_os_check_program(const char *directory, const char *path) {
    char joined[PATH_MAX];
    if (directory && path[0] != '/') {
        if (!join(joined, directory, strlen(directory), path))
            return ENAMETOOLONG;
        path = joined;
    }
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return ENOENT;
    return check_access(path);
}

static const char *search_path(const char *const *env) {
    static const char key[] = "PATH=";
    for (; env && *env; env++)
        if (strncmp(*env, key, strlen(key)) == 0)
            return *env + strlen(key);
    const char *own = getenv("PATH");
    return own ? own : DEFAULT_PATH;
}

int weft_os_find_program(const weft_os_child_config *config, char room[PATH_MAX],
                         const char **path) {
    const char *name = *path = config->argv[0];
    if (strchr(name, '/'))
        return 0;
    *path = room;
    bool denied = false;
    for (const char *folder = search_path(config->env);; folder++) {
        size_t length = strcspn(folder, ":");
        if (join(room, folder, length, name)) {
            int error = weft_os_check_program(config->directory, room);
            if (!error)
                return 0;
            denied |= error == EACCES;
        }
        folder += length;
        if (*folder == '\0')
            return denied ? EACCES : ENOENT;
    }
}
