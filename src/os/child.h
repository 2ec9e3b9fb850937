/* The contract with the system for child processes. As in os.h, calls that can fail return 0 or an
 * errno value. One thread uses a child, from its spawn to its reap. */
#ifndef WEFT_OS_CHILD_H
#define WEFT_OS_CHILD_H

#include "os/os.h"

enum { WEFT_OS_STDOUT, WEFT_OS_STDERR, WEFT_OS_OUTPUTS };

/* What an output can be, other than a descriptor of the caller's. */
enum { WEFT_OS_TO_PIPE = -1, WEFT_OS_TO_NOWHERE = -2 };

typedef struct {
    const char *const *argv;
    const char *const *env; /* NULL is the caller's */
    const char *directory;  /* the same */
    const char *input;      /* must last until the reap */
    size_t input_size;
    int outputs[WEFT_OS_OUTPUTS];
} weft_os_child_config;

/* A descriptor that is closed, or was never needed, is -1. */
typedef struct weft_os_child {
    int pid;
    bool has_ended;
    int outputs[WEFT_OS_OUTPUTS]; /* the pipes, each until its end has been seen */

    /* The rest is the backend's. */
    int exit_fd;
    weft_instant watch_at;  /* when to ask for that; WEFT_FOREVER once it has been */
    weft_duration patience; /* without an exit_fd: how long until the next look */
    int input_pipe[2];
    const char *input;
    size_t input_left;
    struct weft_os_child *next, **from;
} weft_os_child;

/* What a spawn failed at. */
typedef enum {
    WEFT_OS_SPAWN_START,
    WEFT_OS_SPAWN_PIPES,
    WEFT_OS_SPAWN_DIRECTORY,
    WEFT_OS_SPAWN_SEARCH,      /* PATH has no such program */
    WEFT_OS_SPAWN_INTERPRETER, /* the program is there, but not what would load it */
    WEFT_OS_SPAWN_SIGCHLD,     /* it is ignored, so the system would reap the child */
    WEFT_OS_SPAWN_DYING        /* weft_os_children_kill_all has been called */
} weft_os_spawn_step;

/* Starts a child as weft_process_run describes. It must stay at its address until it is reaped.
 * A failure leaves nothing to undo. */
int weft_os_child_spawn(weft_os_child *child, const weft_os_child_config *config,
                        weft_os_spawn_step *failed_at);

enum { WEFT_OS_WAKERS = 2 };

/* Feeds the child, and sleeps until it ends, an output has bytes or ends, one of `wakers` (NULL, or
 * descriptors or -1) is readable, or the deadline. May return for no reason. Returns a bit for each
 * output that has bytes. */
unsigned weft_os_child_wait(weft_os_child *child, const int wakers[WEFT_OS_WAKERS],
                            weft_instant deadline);

static inline bool weft_os_child_has_output(const weft_os_child *child) {
    return child->outputs[WEFT_OS_STDOUT] >= 0 || child->outputs[WEFT_OS_STDERR] >= 0;
}

size_t weft_os_child_unread(const weft_os_child *child, int output); /* the bytes in its pipe */

/* Only for an output that has bytes. Returns how many it read. */
size_t weft_os_child_read(weft_os_child *child, int output, char *buffer, size_t size);

/* These signal the child's process group, whether or not the child itself has ended. */
void weft_os_child_terminate(const weft_os_child *child);
void weft_os_child_kill(const weft_os_child *child);

/* For a child that has ended: closes its descriptors and gives up its pid. Sets the exit code or
 * the signal, and leaves the other alone. Fails if someone else has reaped it. */
int weft_os_child_reap(weft_os_child *child, int *exit_code, int *signal);

/* For a process that is about to die: sends SIGKILL to the process group of every child, those
 * being spawned included, and makes later spawns fail. Not for a signal handler. The child of a
 * fork() starts with no children, and may spawn. */
void weft_os_children_kill_all(void);

bool weft_os_is_writable(int fd);

const char *weft_os_signal_name(int signal); /* such as "SIGSEGV"; NULL for an uncommon one */

#endif
