/* What the files in this folder and the Linux or POSIX backend need from each other. */
#ifndef WEFT_OS_NATIVE_BACKEND_H
#define WEFT_OS_NATIVE_BACKEND_H

#include "os/os.h"

#include <pthread.h>
#include <time.h>

/* ---- From the backend ---- */

/* Whether a thread that the caller starts will run on exactly `cpus` without being bound. */
bool weft_os_cpus_inherited(const weft_os_cpus *cpus);

/* Moves a thread that the caller has just started to `cpus`, if the system allows it. */
void weft_os_cpus_bind(const weft_os_cpus *cpus, pthread_t thread);

/* Runs in the child of a fork(), before the hooks, once weft_os_watch_forks has succeeded. */
void weft_os_backend_forked(void);

/* ---- From this folder ---- */

int weft_os_watch_forks(void);

/* At least 1. */
unsigned weft_os_cpus_online(void);

/* `nanoseconds` is not negative. The result is cut to 68 years, which fits any time_t. */
struct timespec weft_os_timespec(int64_t nanoseconds);

/* Milliseconds until the deadline, rounded up, as poll takes them. */
int weft_os_poll_timeout(weft_instant deadline);

#endif
