/* Atomics on real hardware. The simulated backend has its own version of this file.
 *
 * `order` is RELAXED, ACQUIRE, RELEASE, ACQ_REL or SEQ_CST, with their C11 meanings. There are no
 * stand-alone fences, since ThreadSanitizer cannot follow them. */
#ifndef WEFT_OS_ATOMIC_H
#define WEFT_OS_ATOMIC_H

#include <weft/detail/api.h>
#include <weft/detail/primitives.h>

/* A program built with ThreadSanitizer may use a Weft that was not. The sanitizer then misses our
 * synchronisation, and would report races in correct code, so each acquire and release is told to
 * it. These are null in any other program. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
WEFT_API __attribute__((weak)) WEFT_COLD void __tsan_acquire(void *address);
WEFT_API __attribute__((weak)) WEFT_COLD void __tsan_release(void *address);
/* NOLINTEND(bugprone-reserved-identifier) */

#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define WEFT_OS_INSTRUMENTED
#endif
#endif
#if defined(WEFT_OS_INSTRUMENTED) || defined(__SANITIZE_THREAD__)
#define WEFT_OS_TELL_SANITIZER false
#else
#define WEFT_OS_TELL_SANITIZER WEFT_UNLIKELY(__tsan_acquire)
#endif

static inline void weft_os_releasing(const void *atomic, int order) {
    if (order != __ATOMIC_RELAXED && order != __ATOMIC_ACQUIRE && WEFT_OS_TELL_SANITIZER)
        __tsan_release((void *)atomic);
}

static inline void weft_os_acquired(const void *atomic, int order) {
    if (order != __ATOMIC_RELAXED && order != __ATOMIC_RELEASE && WEFT_OS_TELL_SANITIZER)
        __tsan_acquire((void *)atomic);
}

#define WEFT_OS_READ(atomic, order, operation)                                                     \
    __extension__({                                                                                \
        __auto_type weft_result_ = (operation);                                                    \
        weft_os_acquired(atomic, __ATOMIC_##order);                                                \
        weft_result_;                                                                              \
    })
#define WEFT_OS_UPDATE(builtin, atomic, order, ...)                                                \
    WEFT_OS_READ(                                                                                  \
        atomic, order,                                                                             \
        (weft_os_releasing(atomic, __ATOMIC_##order), builtin(&(atomic)->value, __VA_ARGS__)))

/* `atomic` points to a WEFT_ATOMIC of 4 or 8 bytes, and may be evaluated more than once. */

/* A plain write, for an object that no other thread can reach yet. Zeroing it does as well. */
#define weft_atomic_init(atomic, desired) ((void)((atomic)->value = (desired)))

#define weft_load(atomic, order) WEFT_OS_READ(atomic, order, weft_detail_load(atomic, order))
#define weft_store(atomic, desired, order)                                                         \
    (weft_os_releasing(atomic, __ATOMIC_##order), weft_detail_store(atomic, desired, order))

/* Each returns the old value.
 *
 * With ACQ_REL, a subtraction drops references and an exchange hands an object over, so another
 * thread may free the atomic at once. Telling the sanitizer of an acquire after that would crash
 * it. So it hears of the exchange's beforehand, and of the subtraction's only if that was last. */
#define weft_exchange(atomic, desired, order)                                                      \
    __extension__({                                                                                \
        if (__ATOMIC_##order == __ATOMIC_ACQ_REL)                                                  \
            weft_os_acquired(atomic, __ATOMIC_##order);                                            \
        weft_os_releasing(atomic, __ATOMIC_##order);                                               \
        __auto_type weft_old_ = __atomic_exchange_n(&(atomic)->value, desired, __ATOMIC_##order);  \
        if (__ATOMIC_##order != __ATOMIC_ACQ_REL)                                                  \
            weft_os_acquired(atomic, __ATOMIC_##order);                                            \
        weft_old_;                                                                                 \
    })
#define weft_fetch_add(atomic, amount, order)                                                      \
    WEFT_OS_UPDATE(__atomic_fetch_add, atomic, order, amount, __ATOMIC_##order)
#define weft_fetch_sub(atomic, amount, order)                                                      \
    __extension__({                                                                                \
        __typeof__((atomic)->value) weft_amount_ = (amount);                                       \
        weft_os_releasing(atomic, __ATOMIC_##order);                                               \
        __auto_type weft_old_ =                                                                    \
            __atomic_fetch_sub(&(atomic)->value, weft_amount_, __ATOMIC_##order);                  \
        if (__ATOMIC_##order != __ATOMIC_ACQ_REL || weft_old_ == weft_amount_)                     \
            weft_os_acquired(atomic, __ATOMIC_##order);                                            \
        weft_old_;                                                                                 \
    })
#define weft_fetch_or(atomic, bits, order)                                                         \
    WEFT_OS_UPDATE(__atomic_fetch_or, atomic, order, bits, __ATOMIC_##order)
#define weft_fetch_and(atomic, bits, order)                                                        \
    WEFT_OS_UPDATE(__atomic_fetch_and, atomic, order, bits, __ATOMIC_##order)

/* A strong compare-and-swap. On failure it loads `*expected`, with the load half of `order`. */
#define weft_cas(atomic, expected, desired, order)                                                 \
    WEFT_OS_UPDATE(__atomic_compare_exchange_n, atomic, order, expected, desired, false,           \
                   __ATOMIC_##order, WEFT_OS_LOAD_HALF_##order)
#define WEFT_OS_LOAD_HALF_RELAXED __ATOMIC_RELAXED
#define WEFT_OS_LOAD_HALF_ACQUIRE __ATOMIC_ACQUIRE
#define WEFT_OS_LOAD_HALF_RELEASE __ATOMIC_RELAXED
#define WEFT_OS_LOAD_HALF_ACQ_REL __ATOMIC_ACQUIRE
#define WEFT_OS_LOAD_HALF_SEQ_CST __ATOMIC_SEQ_CST

/* Every turn of a spin loop calls this. */
static inline void weft_os_relax(void) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* A size or a count, and the tiny one that the simulated backend uses to reach rare paths. */
#define WEFT_TUNED(native, simulated) (native)

#endif
