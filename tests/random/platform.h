/* What a random program needs beyond the OS seam. Real threads and the simulator each supply it. */
#ifndef WEFT_RANDOM_PLATFORM_H
#define WEFT_RANDOM_PLATFORM_H

#include <weft/detail/api.h>

/* Adds to a counter and returns the sum. It is never a race, and orders no memory. */
int platform_tally(int *counter, int amount);

void *platform_spawn(void (*main)(void *arg), void *arg);
void platform_join(void *thread);

/* Returns once the library's threads have ended: nobody joins a pool that destroys itself. */
void platform_await_workers(void);

_Noreturn void platform_fail(const char *message);

#endif
