#define _GNU_SOURCE
#include "support/support.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int64_t monotonic_now(void) {
    struct timespec now;
    REQUIRE_OK(clock_gettime(CLOCK_MONOTONIC, &now));
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

void linger(int milliseconds) {
    struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    while (nanosleep(&left, &left) != 0)
        REQUIRE_EQ(errno, EINTR);
}

pthread_t start_thread(void *(*main)(void *arg), void *arg) {
    pthread_t thread;
    REQUIRE_OK(pthread_create(&thread, NULL, main, arg));
    return thread;
}

void *join_thread(pthread_t thread) {
    void *result;
    REQUIRE_OK(pthread_join(thread, &result));
    return result;
}

/* Not by listing /proc/self/task, which can stop short while a thread is ending. */
static unsigned listed_threads(void) {
    static const char key[] = "Threads:";
    char line[256] = "";
    FILE *status = fopen("/proc/self/status", "r");
    REQUIRE(status != NULL);
    while (strncmp(line, key, strlen(key)) != 0)
        REQUIRE(fgets(line, sizeof line, status) != NULL);
    REQUIRE_OK(fclose(status));
    return (unsigned)strtoul(line + strlen(key), NULL, 10);
}

static void *count_listed_threads(void *count) {
    *(unsigned *)count = listed_threads();
    return NULL;
}

static void settle_sanitizer_threads(void) {
    unsigned with_probe;
    join_thread(start_thread(count_listed_threads, &with_probe));
    EVENTUALLY(listed_threads() < with_probe);
}

unsigned thread_count(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (UNDER_TSAN)
        REQUIRE_OK(pthread_once(&once, settle_sanitizer_threads));
    return listed_threads();
}

int thread_id(void) {
    return (int)syscall(SYS_gettid);
}

/* How often the thread has left a CPU, or -1 if it is awake or gone. */
static long switches_if_asleep(int id) {
    char line[256];
    (void)snprintf(line, sizeof line, "/proc/self/task/%d/status", id);
    FILE *status = fopen(line, "r");
    if (status == NULL)
        return -1;
    bool asleep = false;
    long switches = 0;
    while (fgets(line, sizeof line, status) != NULL) {
        asleep |= strstr(line, "State:\tS") == line;
        if (strstr(line, "ctxt_switches:") != NULL)
            switches += strtol(strchr(line, ':') + 1, NULL, 10);
    }
    (void)fclose(status);
    return asleep ? switches : -1;
}

bool stays_asleep(int id, int milliseconds) {
    long before = switches_if_asleep(id);
    if (before < 0)
        return false;
    linger(milliseconds);
    return switches_if_asleep(id) == before;
}

int status_of_child(int (*fn)(void *arg), void *arg) {
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0)
        _exit(fn(arg));
    int status;
    REQUIRE_EQ(waitpid(child, &status, 0), child);
    return status;
}
