/* Most self-tests race two threads. */
#ifndef WEFT_SEARCH_SELFTEST_PAIR_H
#define WEFT_SEARCH_SELFTEST_PAIR_H

#include "scenario.h"

static inline void run_pair(void (*first)(void *), void (*second)(void *), void *arg) {
    sim_thread *one = sim_spawn(first, arg);
    sim_thread *other = sim_spawn(second, arg);
    sim_join(one);
    sim_join(other);
}

static inline void await_value(weft_atomic_u32 *word, uint32_t value) {
    while (weft_load(word, ACQUIRE) != value)
        weft_os_relax();
}

/* Defines a thread's function. */
#define THREAD(name) static void name(__attribute__((unused)) void *arg)

#endif
