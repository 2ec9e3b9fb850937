/* Bare posix_spawn and waitpid: no pipe, process group or closing of descriptors. */
#include "harness/contender.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static int spawn(const char *const argv[]) {
    pid_t child;
    int status;
    require(posix_spawn(&child, argv[0], NULL, NULL, (char *const *)argv, environ) == 0,
            "the child starts");
    require(waitpid(child, &status, 0) == child && WIFEXITED(status), "the child exits");
    return WEXITSTATUS(status);
}

const struct variant variants[] = {
    {.name = "default", .spawn = spawn},
    {0},
};
