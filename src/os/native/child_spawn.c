/* Starting a child: its pipes, and what posix_spawn is to do before the exec. */
#define _GNU_SOURCE

#include "os/native/children.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

extern char **environ; /* NOLINT(readability-redundant-declaration): not every libc declares it */

enum { STREAMS = 3 };

/* The end of its pipes nearly always tells of a child's end, so a brief child is spared the cost of
 * an exit_fd. One whose descendants hold the pipes is noticed at most this late. */
#define UNWATCHED_TIME WEFT_MS(10)

/* What becomes one of the child's descriptors 0 to 2. It is above those, so that putting one in
 * place cannot overwrite the source of another. */
struct source {
    int fd; /* -1 for /dev/null */
    bool is_ours;
};

static int copy_above_streams(int fd, int *copy) {
    *copy = fcntl(fd, F_DUPFD_CLOEXEC, STREAMS);
    return *copy < 0 ? errno : 0;
}

/* The caller closes the ends, after a failure too. */
static int open_pipe(int *read_end, int *write_end) {
    int ends[2];
    int error = weft_os_pipe(ends);
    if (error)
        return error;
    for (int i = 0; i < 2 && !error; i++) {
        int low = ends[i];
        if (low < STREAMS) {
            error = copy_above_streams(low, &ends[i]);
            close(low);
        }
    }
    *read_end = ends[0];
    *write_end = ends[1];
    return error;
}

static int open_input(weft_os_child *child, struct source *source) {
    if (child->input_left == 0)
        return 0;
    int error = open_pipe(&child->input_pipe[0], &child->input_pipe[1]);
    source->fd = child->input_pipe[0];
    if (error)
        return error;
    return fcntl(child->input_pipe[1], F_SETFL, O_NONBLOCK) == 0 ? 0 : errno;
}

static int open_output(int target, int *read_end, struct source *source) {
    if (target == WEFT_OS_TO_NOWHERE)
        return 0;
    if (target >= STREAMS) {
        source->fd = target;
        return 0;
    }
    source->is_ours = true;
    if (target != WEFT_OS_TO_PIPE)
        return copy_above_streams(target, &source->fd);
    return open_pipe(read_end, &source->fd);
}

static int add_actions(posix_spawn_file_actions_t *actions, const struct source sources[STREAMS],
                       const char *directory) {
    int error = 0;
    for (int fd = 0; fd < STREAMS && !error; fd++)
        error = sources[fd].fd >= 0
                    ? posix_spawn_file_actions_adddup2(actions, sources[fd].fd, fd)
                    : posix_spawn_file_actions_addopen(actions, fd, "/dev/null",
                                                       fd == STDIN_FILENO ? O_RDONLY : O_WRONLY, 0);
    if (!error && directory)
        error = posix_spawn_file_actions_addchdir_np(actions, directory);
    return error ? error : weft_os_add_close_others(actions);
}

/* Other ignored signals stay so, as nohup expects. The setters fail only for invalid values. */
static void set_attributes(posix_spawnattr_t *attributes) {
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGTERM);
    posix_spawnattr_setsigdefault(attributes, &signals);
    posix_spawnattr_setpgroup(attributes, 0);
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                             POSIX_SPAWN_SETPGROUP);
}

static int start(weft_os_child *child, const weft_os_child_config *config, const char *path,
                 const struct source sources[STREAMS]) {
    posix_spawnattr_t attributes;
    int error = posix_spawnattr_init(&attributes);
    if (error)
        return error;
    set_attributes(&attributes);
    posix_spawn_file_actions_t actions;
    error = posix_spawn_file_actions_init(&actions);
    if (!error) {
        error = add_actions(&actions, sources, config->directory);
        if (!error)
            error = posix_spawn(&child->pid, path, &actions, &attributes, (char **)config->argv,
                                config->env ? (char **)config->env : environ);
        posix_spawn_file_actions_destroy(&actions);
    }
    posix_spawnattr_destroy(&attributes);
    return error;
}

static int start_listed(weft_os_child *child, const weft_os_child_config *config, const char *path,
                        const struct source sources[STREAMS], weft_os_spawn_step *failed_at) {
    int error = weft_os_children_begin_spawn();
    *failed_at = error == ECANCELED ? WEFT_OS_SPAWN_DYING : WEFT_OS_SPAWN_START;
    if (error)
        return error;
    error = start(child, config, path, sources);
    weft_os_children_end_spawn(error ? NULL : child);
    if (error == ENOENT && weft_os_check_program(config->directory, path) == 0)
        *failed_at = WEFT_OS_SPAWN_INTERPRETER;
    return error;
}

static int start_with_pipes(weft_os_child *child, const weft_os_child_config *config,
                            const char *path, weft_os_spawn_step *failed_at) {
    struct source sources[STREAMS] = {{.fd = -1}, {.fd = -1}, {.fd = -1}};
    *failed_at = WEFT_OS_SPAWN_PIPES;
    int error = open_input(child, &sources[STDIN_FILENO]);
    for (int i = 0; i < WEFT_OS_OUTPUTS && !error; i++)
        error = open_output(config->outputs[i], &child->outputs[i], &sources[STDOUT_FILENO + i]);
    if (!error)
        error = start_listed(child, config, path, sources, failed_at);
    for (int i = 0; i < STREAMS; i++)
        if (sources[i].is_ours)
            weft_os_close(&sources[i].fd);
    return error;
}

/* Then the status would be lost, and the pid free for a stranger at any moment. */
static bool system_reaps_children(void) {
    struct sigaction action;
    sigaction(SIGCHLD, NULL, &action);
    return action.sa_handler == SIG_IGN || (action.sa_flags & SA_NOCLDWAIT);
}

static int find_and_start(weft_os_child *child, const weft_os_child_config *config,
                          weft_os_spawn_step *failed_at) {
    *failed_at = WEFT_OS_SPAWN_SIGCHLD;
    if (system_reaps_children())
        return ECHILD;
    /* posix_spawn would give the same errors for the directory as for the program. */
    *failed_at = WEFT_OS_SPAWN_DIRECTORY;
    int error = config->directory ? weft_os_check_directory(config->directory) : 0;
    if (error)
        return error;
    char room[PATH_MAX];
    const char *path;
    *failed_at = WEFT_OS_SPAWN_SEARCH;
    error = weft_os_find_program(config, room, &path);
    return error ? error : start_with_pipes(child, config, path, failed_at);
}

int weft_os_child_spawn(weft_os_child *child, const weft_os_child_config *config,
                        weft_os_spawn_step *failed_at) {
    *child = (weft_os_child){.outputs = {-1, -1},
                             .exit_fd = -1,
                             .input_pipe = {-1, -1},
                             .input = config->input,
                             .input_left = config->input_size};
    int error = find_and_start(child, config, failed_at);
    if (error) {
        weft_os_child_close_all(child);
        return error;
    }
    if (child->input_left > 0)
        weft_os_child_feed(child);
    child->watch_at = weft_os_now() + UNWATCHED_TIME;
    return 0;
}
