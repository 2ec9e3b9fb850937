/* The child of the process tests. Its arguments are commands, which it carries out in order before
 * it exits with 0. It uses no stdio buffer, so a fork or a kill loses nothing. */
#define _GNU_SOURCE

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BROKEN = 99, LONGEST_LIFE_SECONDS = 60 };

static char **words;

static void need(int condition) {
    if (!condition)
        _exit(BROKEN);
}

static const char *word(void) {
    need(*words != NULL);
    return *words++;
}

static int number(void) {
    return (int)strtol(word(), NULL, 10);
}

static void put(int fd, const char *data, size_t size) {
    need(write(fd, data, size) == (ssize_t)size);
}

/* FD TEXT */
static void say(void) {
    int fd = number();
    const char *text = word();
    put(fd, text, strlen(text));
}

/* FD SIZE: the byte at each offset is that offset modulo 251. */
static void fill(void) {
    static char block[251 * 256];
    for (size_t i = 0; i < sizeof block; i++)
        block[i] = (char)(i % 251);
    int fd = number();
    for (size_t left = (size_t)number(); left > 0;) {
        size_t size = left < sizeof block ? left : sizeof block;
        put(fd, block, size);
        left -= size;
    }
}

/* FD: writes until it is killed, or nobody reads. */
static void flood(void) {
    static const char block[4096];
    for (int fd = number();;)
        put(fd, block, sizeof block);
}

static void copy_input_to(int fd) {
    static char block[65536];
    ssize_t size;
    while ((size = read(STDIN_FILENO, block, sizeof block)) > 0)
        put(fd, block, (size_t)size);
    need(size == 0);
}

/* FD */
static void copy(void) {
    copy_input_to(number());
}

static void skip_input(void) {
    copy_input_to(open("/dev/null", O_WRONLY));
}

static void echo_rest(void) {
    while (*words)
        dprintf(STDOUT_FILENO, "[%s]", word());
}

static void show_env(void) {
    for (char **entry = environ; *entry; entry++)
        dprintf(STDOUT_FILENO, "[%s]", *entry);
}

static void show_directory(void) {
    char path[PATH_MAX];
    need(getcwd(path, sizeof path) != NULL);
    put(STDOUT_FILENO, path, strlen(path));
}

static void show_pid(void) {
    dprintf(STDOUT_FILENO, "%d\n", getpid());
}

/* Whatever is not as a fresh child should find it. */
static void show_oddities(void) {
    for (int fd = 0; fd < 1024; fd++)
        if ((fcntl(fd, F_GETFD) >= 0) != (fd <= STDERR_FILENO))
            dprintf(STDOUT_FILENO, "[fd %d]", fd);
    sigset_t blocked;
    need(sigprocmask(SIG_BLOCK, NULL, &blocked) == 0);
    for (int which = 1; which < NSIG; which++)
        if (sigismember(&blocked, which) == 1)
            dprintf(STDOUT_FILENO, "[blocked %d]", which);
    if (signal(SIGPIPE, SIG_DFL) != SIG_DFL || signal(SIGTERM, SIG_DFL) != SIG_DFL)
        dprintf(STDOUT_FILENO, "[ignored]");
    if (getpgrp() != getpid())
        dprintf(STDOUT_FILENO, "[group]");
}

static void exit_with(void) {
    _exit(number());
}

static void raise_signal(void) {
    need(raise(number()) == 0);
}

static void close_fd(void) {
    need(close(number()) == 0);
}

/* FD SIZE */
static void widen_pipe(void) {
    int fd = number();
    need(fcntl(fd, F_SETPIPE_SZ, number()) >= 0);
}

static void hang(void) {
    for (;;)
        pause();
}

static sigset_t only_term(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    return signals;
}

static void block_term(void) {
    sigset_t signals = only_term();
    need(sigprocmask(SIG_BLOCK, &signals, NULL) == 0);
}

static void await_term(void) {
    sigset_t signals = only_term();
    int caught;
    need(sigwait(&signals, &caught) == 0);
}

/* The new process carries out the commands up to "end", and this one those after it. */
static void fork_off(void) {
    pid_t pid = fork();
    need(pid >= 0);
    if (pid == 0)
        alarm(LONGEST_LIFE_SECONDS);
    else
        while (strcmp(word(), "end") != 0)
            continue;
}

static void end(void) {
    _exit(0);
}

static void reap(void) {
    need(wait(NULL) > 0);
}

static void start_group(void) {
    need(setpgid(0, 0) == 0);
}

static void join_parents_group(void) {
    need(setpgid(0, getpgid(getppid())) == 0);
}

/* PATH of a FIFO: waits until someone else has opened it for writing, and closed it. */
static void await_fifo(void) {
    char byte;
    int fd = open(word(), O_RDONLY);
    need(fd >= 0 && read(fd, &byte, 1) == 0 && close(fd) == 0);
}

/* PATH of a FIFO: the other side of that. */
static void release_fifo(void) {
    int fd = open(word(), O_WRONLY);
    need(fd >= 0 && close(fd) == 0);
}

static const struct {
    const char *name;
    void (*run)(void);
} commands[] = {
    {"say", say},
    {"fill", fill},
    {"flood", flood},
    {"copy", copy},
    {"skip", skip_input},
    {"echo", echo_rest},
    {"env", show_env},
    {"directory", show_directory},
    {"pid", show_pid},
    {"oddities", show_oddities},
    {"exit", exit_with},
    {"raise", raise_signal},
    {"close", close_fd},
    {"widen", widen_pipe},
    {"hang", hang},
    {"block-term", block_term},
    {"await-term", await_term},
    {"fork", fork_off},
    {"end", end},
    {"reap", reap},
    {"new-group", start_group},
    {"join-parent", join_parents_group},
    {"await", await_fifo},
    {"release", release_fifo},
};

int main(int argc, char **argv) {
    (void)argc;
    alarm(LONGEST_LIFE_SECONDS); /* so that a failed test leaves nothing for long */
    for (words = argv + 1; *words;) {
        const char *name = word();
        size_t i = 0;
        while (strcmp(commands[i].name, name) != 0)
            need(++i < sizeof commands / sizeof *commands);
        commands[i].run();
    }
    end();
}
