/* A mode is the difference between the control registers and their values at program start. */
#include "os/os.h"

#if defined(__x86_64__)

/* SSE governs float and double, and fills the low half. The x87 governs long double. */
enum { SSE_DEFAULT = 0x1f80, X87_DEFAULT = 0x037f, X87_SHIFT = 32 };
#define EXCEPTIONS 0x3fU /* flags in MXCSR and the x87's status word, masks in its control word */

weft_os_fp_mode weft_os_fp_get(void) {
    uint32_t sse;
    uint16_t x87;
    __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(sse), "=m"(x87));
    return ((sse & ~EXCEPTIONS) ^ SSE_DEFAULT) | (uint64_t)(x87 ^ X87_DEFAULT) << X87_SHIFT;
}

void weft_os_fp_set(weft_os_fp_mode mode) {
    uint32_t sse;
    uint16_t x87_status;
    __asm__ volatile("stmxcsr %0; fnstsw %1" : "=m"(sse), "=m"(x87_status));
    sse = (sse & EXCEPTIONS) | ((uint32_t)mode ^ SSE_DEFAULT);
    uint16_t x87 = (uint16_t)((mode >> X87_SHIFT) ^ X87_DEFAULT);

    /* The x87 traps on any unmasked flag, even one that earlier, unrelated work left behind. */
    if (x87_status & EXCEPTIONS & ~(uint32_t)x87)
        __asm__ volatile("fnclex");
    __asm__ volatile("ldmxcsr %0; fldcw %1" : : "m"(sse), "m"(x87) : "memory");
}

#elif defined(__aarch64__)

/* FPCR starts as zero, and the flags are in another register. */
weft_os_fp_mode weft_os_fp_get(void) {
    weft_os_fp_mode mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

void weft_os_fp_set(weft_os_fp_mode mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

#else

/* Standard C reaches only the rounding direction, and needs libm for it. */
#include <fenv.h>

weft_os_fp_mode weft_os_fp_get(void) {
    return (weft_os_fp_mode)(fegetround() ^ FE_TONEAREST);
}

void weft_os_fp_set(weft_os_fp_mode mode) {
    fesetround((int)mode ^ FE_TONEAREST);
}

#endif
