/* The part of the OS seam that inline calls need: atomic loads and stores, and thread-local
 * variables. Not part of the API. The simulated backend has its own version of this file. */
#ifndef WEFT_DETAIL_PRIMITIVES_H
#define WEFT_DETAIL_PRIMITIVES_H

#include <stdint.h>

/* The wrapper keeps plain accesses from compiling, and means the same in C and C++. */
#define WEFT_ATOMIC(type)                                                                          \
    struct {                                                                                       \
        type value;                                                                                \
    }

/* `order` is RELAXED, ACQUIRE, RELEASE or SEQ_CST. */
#define weft_detail_load(atomic, order) __atomic_load_n(&(atomic)->value, __ATOMIC_##order)
#define weft_detail_store(atomic, desired, order)                                                  \
    __atomic_store_n(&(atomic)->value, desired, __ATOMIC_##order)

/* Free at run time, yet a full fence against a thread that calls weft_os_heavy_fence. */
#define weft_detail_light_fence() __atomic_signal_fence(__ATOMIC_SEQ_CST)

/* Thread-local variables start as zero, and are reached only through WEFT_LOCAL. glibc reserves
 * room for the fast access model even in libraries that dlopen loads; musl does not. Under
 * GCC's sanitizers that model makes null checks misfire. */
#if defined(__GLIBC__) && !defined(__SANITIZE_ADDRESS__)
#define WEFT_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#else
#define WEFT_THREAD_LOCAL __thread
#endif
#define WEFT_LOCAL(variable) (&(variable))

#endif
