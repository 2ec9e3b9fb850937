#define _POSIX_C_SOURCE 200809L
#include "support/support.h"

#include <dirent.h>
#include <errno.h>
#include <time.h>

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

static unsigned listed_threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    REQUIRE(tasks != NULL);
    unsigned count = 0;
    for (struct dirent *entry = readdir(tasks); entry != NULL; entry = readdir(tasks))
        count += entry->d_name[0] != '.';
    closedir(tasks);
    return count;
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
