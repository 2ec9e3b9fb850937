#define _GNU_SOURCE

#include "helpers.h"

#include <fenv.h>
#include <float.h>

/* Volatile, so that the arithmetic happens at run time and in the order written. */
static bool double_rounds_up(void) {
    volatile double one = 1;
    volatile double sum = one + DBL_MIN;
    return sum > 1;
}

static bool long_double_rounds_up(void) {
    volatile long double one = 1;
    volatile long double sum = one + LDBL_MIN;
    return sum > 1;
}

START_TEST(rounding_is_saved_and_restored) {
    ck_assert(weft_os_fp_get() == WEFT_OS_FP_DEFAULT);
    fesetround(FE_UPWARD);
    weft_os_fp_mode upward = weft_os_fp_get();
    weft_os_fp_set(WEFT_OS_FP_DEFAULT);
    ck_assert(!double_rounds_up() && !long_double_rounds_up());
    weft_os_fp_set(upward);
    ck_assert(double_rounds_up() && long_double_rounds_up());
    ck_assert(weft_os_fp_get() == upward);
}
END_TEST

START_TEST(flags_are_no_part_of_the_mode) {
    volatile double zero = 0;
    volatile double infinite = 1 / zero;
    ck_assert(infinite > DBL_MAX);
    ck_assert(weft_os_fp_get() == WEFT_OS_FP_DEFAULT);
    weft_os_fp_set(WEFT_OS_FP_DEFAULT);
    ck_assert(fetestexcept(FE_DIVBYZERO));
}
END_TEST

static void require_default_mode(void *arg) {
    (void)arg;
    REQUIRE(!double_rounds_up() && !long_double_rounds_up());
}

START_TEST(thread_starts_in_the_default_mode) {
    fesetround(FE_UPWARD);
    run_on_thread((weft_os_thread_config){.main = require_default_mode});
    ck_assert(double_rounds_up());
}
END_TEST

#if defined(__x86_64__) && defined(__GLIBC__)

#include <xmmintrin.h>

static bool flushes_to_zero(void) {
    volatile double least = DBL_MIN;
    volatile double half = least / 2;
    return half == 0;
}

START_TEST(flush_to_zero_is_saved_and_restored) {
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
    weft_os_fp_mode flushing = weft_os_fp_get();
    weft_os_fp_set(WEFT_OS_FP_DEFAULT);
    ck_assert(!flushes_to_zero());
    weft_os_fp_set(flushing);
    ck_assert(flushes_to_zero());
}
END_TEST

START_TEST(restored_trap_ignores_an_old_flag) {
    feenableexcept(FE_DIVBYZERO);
    weft_os_fp_mode trapping = weft_os_fp_get();
    weft_os_fp_set(WEFT_OS_FP_DEFAULT);
    volatile long double zero = 0;
    volatile long double infinite = 1 / zero;
    weft_os_fp_set(trapping);
    ck_assert(infinite + 1 > LDBL_MAX);
    ck_assert_int_eq(fegetexcept(), FE_DIVBYZERO);
}
END_TEST

#define X86_TESTS flush_to_zero_is_saved_and_restored, restored_trap_ignores_an_old_flag,
#else
#define X86_TESTS
#endif

Suite *test_suite(void) {
    return SUITE("fp", X86_TESTS rounding_is_saved_and_restored, flags_are_no_part_of_the_mode,
                 thread_starts_in_the_default_mode);
}
