/* A running child. Its end is only looked at until the reap: as a zombie it keeps its pid, and so
 * the id of its process group, from being used again. */
#define _DEFAULT_SOURCE

#include "os/native/backend.h"
#include "os/native/children.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MILLISECOND WEFT_MS(1)

/* Without an exit_fd, looks at the child grow rarer between these bounds. They start again when a
 * pipe ends, since the child is then most likely about to. */
#define LEAST_PATIENCE WEFT_MS(0.02)
#define MOST_PATIENCE WEFT_MS(50)

/* ---- Pipes ---- */

void weft_os_close(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static void close_input(weft_os_child *child) {
    weft_os_close(&child->input_pipe[1]);
    weft_os_close(&child->input_pipe[0]);
}

static void close_output(weft_os_child *child, int output) {
    weft_os_close(&child->outputs[output]);
    child->patience = 0;
}

void weft_os_child_close_all(weft_os_child *child) {
    close_input(child);
    for (int i = 0; i < WEFT_OS_OUTPUTS; i++)
        close_output(child, i);
    weft_os_close(&child->exit_fd);
}

/* The read end stays open here too, so no write can raise SIGPIPE. If the child stops reading, the
 * pipe just stays full. */
void weft_os_child_feed(weft_os_child *child) {
    size_t size = child->input_left < INT_MAX ? child->input_left : INT_MAX;
    ssize_t written = write(child->input_pipe[1], child->input, size);
    if (written > 0) {
        child->input += written;
        child->input_left -= (size_t)written;
    }
    if (child->input_left == 0 || (written < 0 && errno != EAGAIN && errno != EINTR))
        close_input(child);
}

size_t weft_os_child_read(weft_os_child *child, int output, char *buffer, size_t size) {
    ssize_t got = read(child->outputs[output], buffer, size < INT_MAX ? size : INT_MAX);
    if (got > 0)
        return (size_t)got;
    if (got == 0 || errno != EINTR)
        close_output(child, output);
    return 0;
}

size_t weft_os_child_unread(const weft_os_child *child, int output) {
    int fd = child->outputs[output], size = 0;
    return fd >= 0 && ioctl(fd, FIONREAD, &size) == 0 ? (size_t)size : 0;
}

bool weft_os_is_writable(int fd) {
    int flags = fcntl(fd, F_GETFL);
    return flags >= 0 && (flags & O_ACCMODE) != O_RDONLY;
}

/* ---- Waiting ---- */

enum state { RUNNING, ENDED, REAPED_BY_ANOTHER };

static enum state look_at(const weft_os_child *child) {
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0)
        return REAPED_BY_ANOTHER;
    return info.si_pid != 0 ? ENDED : RUNNING;
}

static void nap(weft_duration duration) {
    struct timespec time = weft_os_timespec(duration);
    nanosleep(&time, NULL);
}

/* Cuts a poll's timeout to the next look. Poll cannot wait for less than a millisecond, so with no
 * pipe to serve, a shorter wait is a nap here. */
static int until_next_look(weft_os_child *child, int timeout) {
    weft_duration patience = child->patience + child->patience / 4 + LEAST_PATIENCE;
    child->patience = patience = patience < MOST_PATIENCE ? patience : MOST_PATIENCE;
    if (patience < MILLISECOND && !weft_os_child_has_output(child) && child->input_pipe[1] < 0) {
        nap(patience);
        return 0;
    }
    int look = (int)(patience / MILLISECOND) + 1;
    return timeout >= 0 && timeout < look ? timeout : look;
}

static void watch_if_due(weft_os_child *child, weft_instant deadline) {
    if (child->watch_at == WEFT_FOREVER)
        return;
    if (weft_os_child_has_output(child) && child->watch_at < deadline &&
        weft_os_now() < child->watch_at)
        return;
    child->watch_at = WEFT_FOREVER;
    if (look_at(child) == RUNNING)
        child->exit_fd = weft_os_exit_fd(child->pid);
    else
        child->has_ended = true;
}

static unsigned poll_child(weft_os_child *child, const int *wakers, weft_instant deadline) {
    enum { INPUT = WEFT_OS_OUTPUTS, EXIT, WAKERS, SLOTS = WAKERS + WEFT_OS_WAKERS };
    struct pollfd slots[SLOTS] = {
        [INPUT] = {.fd = child->input_pipe[1], .events = POLLOUT},
        [EXIT] = {.fd = child->has_ended ? -1 : child->exit_fd, .events = POLLIN}};
    for (int i = 0; i < WEFT_OS_OUTPUTS; i++)
        slots[i] = (struct pollfd){.fd = child->outputs[i], .events = POLLIN};
    for (int i = 0; i < WEFT_OS_WAKERS; i++)
        slots[WAKERS + i] = (struct pollfd){.fd = wakers ? wakers[i] : -1, .events = POLLIN};

    bool must_look = !child->has_ended && child->exit_fd < 0 && child->watch_at == WEFT_FOREVER;
    int timeout = weft_os_poll_timeout(deadline < child->watch_at ? deadline : child->watch_at);
    if (poll(slots, SLOTS, must_look ? until_next_look(child, timeout) : timeout) < 0) {
        if (errno != EINTR)
            nap(MILLISECOND); /* the kernel is short of memory */
        must_look = true;
    }
    if (slots[EXIT].revents || (must_look && look_at(child) != RUNNING))
        child->has_ended = true;
    if (slots[INPUT].revents)
        weft_os_child_feed(child);

    unsigned readable = 0;
    for (int i = 0; i < WEFT_OS_OUTPUTS; i++) {
        if (slots[i].revents & POLLIN)
            readable |= 1U << i;
        else if (slots[i].revents)
            close_output(child, i);
    }
    return readable;
}

unsigned weft_os_child_wait(weft_os_child *child, const int wakers[WEFT_OS_WAKERS],
                            weft_instant deadline) {
    bool had_ended = child->has_ended;
    watch_if_due(child, deadline);
    if (child->has_ended && !had_ended)
        return 0;
    unsigned readable = poll_child(child, wakers, deadline);
    watch_if_due(child, deadline);
    return readable;
}

/* ---- Ending ---- */

static void send_signal(const weft_os_child *child, int signal) {
    if (look_at(child) == REAPED_BY_ANOTHER)
        return;
    kill(-child->pid, signal);
    if (getpgid(child->pid) != child->pid) /* it has joined another group */
        kill(child->pid, signal);
}

void weft_os_child_terminate(const weft_os_child *child) {
    send_signal(child, SIGTERM);
    send_signal(child, SIGCONT); /* a stopped process would not act on it */
}

void weft_os_child_kill(const weft_os_child *child) {
    send_signal(child, SIGKILL);
}

int weft_os_child_reap(weft_os_child *child, int *exit_code, int *signal) {
    weft_os_child_close_all(child);
    weft_os_children_remove(child);
    int status;
    while (waitpid(child->pid, &status, 0) < 0)
        if (errno != EINTR)
            return errno;
    if (WIFEXITED(status))
        *exit_code = WEXITSTATUS(status);
    else
        *signal = WTERMSIG(status);
    return 0;
}
