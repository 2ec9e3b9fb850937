#define _GNU_SOURCE

#include "os/native/stack.h"
#include "os/os.h"

#include <limits.h>
#include <pthread.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <link.h>
#endif

enum {
    /* For libc's record of the thread, its spare thread-local room and the frames above ours. */
    START_UP_SIZE = 16 * 1024,
    /* Half of the smallest default among the common C libraries, which is musl's. */
    GUESSED_SIZE = 64 * 1024,
};

static WEFT_THREAD_LOCAL weft_os_stack own_stack;

#ifdef __GLIBC__
static int add_thread_locals(struct dl_phdr_info *module, size_t info_size, void *total) {
    (void)info_size;
    for (size_t i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)total += module->dlpi_phdr[i].p_memsz + module->dlpi_phdr[i].p_align;
    return 0;
}

/* glibc takes the program's thread-local variables out of each stack, and ThreadSanitizer's alone
 * can near a megabyte. That room is fixed at program start, so one look is enough. */
static size_t overhead(void) {
    static WEFT_ATOMIC(size_t) cached;
    size_t total = weft_load(&cached, RELAXED);
    if (!total) {
        total = START_UP_SIZE;
        dl_iterate_phdr(add_thread_locals, &total);
        weft_store(&cached, total, RELAXED);
    }
    return total;
}
#else
static size_t overhead(void) {
    return START_UP_SIZE;
}
#endif

size_t weft_os_stack_request(size_t usable) {
    if (usable > SIZE_MAX / 2)
        return 0;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t least = (size_t)PTHREAD_STACK_MIN;
    size_t size = (usable > least ? usable : least) + overhead();
    return (size + page - 1) / page * page;
}

/* The address of a variable would not do: AddressSanitizer may keep those off the stack. */
static weft_os_stack below_here(size_t size) {
    return (weft_os_stack){.low = (uintptr_t)__builtin_frame_address(0) - size, .size = size};
}

void weft_os_stack_begin(size_t usable) {
    *WEFT_LOCAL(own_stack) = below_here(usable);
}

static weft_os_stack ask_system(void) {
#if defined(__linux__)
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *low;
        size_t size;
        int error = pthread_attr_getstack(&attributes, &low, &size);
        pthread_attr_destroy(&attributes);
        if (!error)
            return (weft_os_stack){.low = (uintptr_t)low, .size = size};
    }
#elif defined(__APPLE__)
    uintptr_t high = (uintptr_t)pthread_get_stackaddr_np(pthread_self());
    size_t size = pthread_get_stacksize_np(pthread_self());
    if (size)
        return (weft_os_stack){.low = high - size, .size = size};
#endif
    return below_here(GUESSED_SIZE);
}

/* Remembered, since for the main thread glibc reads the whole memory map. */
weft_os_stack weft_os_thread_stack(void) {
    weft_os_stack *stack = WEFT_LOCAL(own_stack);
    if (!stack->size)
        *stack = ask_system();
    return *stack;
}
