/* The library's whole contract with the system. Nothing outside src/os/ calls the system, or
 * tests for a platform. Calls that can fail return 0 or an errno value. */
#ifndef WEFT_OS_OS_H
#define WEFT_OS_OS_H

#include "os/atomic.h"

#include <weft/allocator.h>
#include <weft/duration.h>

typedef WEFT_ATOMIC(uint32_t) weft_atomic_u32;
typedef WEFT_ATOMIC(uint64_t) weft_atomic_u64;

#define WEFT_CACHE_LINE 64
#define WEFT_OWN_LINE _Alignas(WEFT_CACHE_LINE)
#define WEFT_NOINLINE __attribute__((noinline))
#define WEFT_ALWAYS_INLINE inline __attribute__((always_inline))

/* Every x86-64 runs or ignores this instruction, but compilers use it only for a named model. */
static inline void weft_os_prefetch_to_write(const void *address) {
#ifdef __x86_64__
    __asm__("prefetchw %0" : : "m"(*(const char *)address));
#else
    __builtin_prefetch(address, 1);
#endif
}

/* ---- Clock ---- */

typedef int64_t weft_instant; /* nanoseconds on the monotonic clock; WEFT_FOREVER is never */

weft_instant weft_os_now(void);

/* ---- Park and wake. Neither orders memory. ---- */

/* Sleeps while `*word` equals `expected`, until a wake or the deadline. May return for no reason.
 * A thread that changes the word and then wakes it is never missed. */
void weft_os_park(weft_atomic_u32 *word, uint32_t expected, weft_instant deadline);

/* The word is only an address to these: its memory may have been freed. */
void weft_os_wake_one(weft_atomic_u32 *word);
void weft_os_wake_all(weft_atomic_u32 *word);

/* ---- The heavy fence, whose other half is weft_detail_light_fence ---- */

/* Whether the system has one. Asks it the first time, and again after a fork(), which can take
 * milliseconds. With WEFT_MEMBARRIER=0 in the environment, it says no without asking. */
bool weft_os_has_heavy_fence(void);

/* Makes every other thread pass a full fence. If the system refuses after all, this returns
 * false, as weft_os_has_heavy_fence does from then on. */
bool weft_os_heavy_fence(void);

/* ---- CPUs ---- */

/* The CPUs that the process may run on: those of its main thread, when this was made. */
typedef struct weft_os_cpus weft_os_cpus;

weft_os_cpus *weft_os_cpus_create(void); /* NULL if out of memory */
void weft_os_cpus_destroy(weft_os_cpus *cpus);

/* Their number, or the smallest cgroup quota, rounded up, if that is less. At least 1. */
unsigned weft_os_cpus_count(const weft_os_cpus *cpus);

/* ---- Threads ---- */

typedef struct {
    void (*main)(void *arg);
    void *arg;
    const char *name; /* cut to what the system shows */
    size_t stack_size;
    const weft_os_cpus *cpus;
} weft_os_thread_config;

typedef struct weft_os_thread weft_os_thread;

/* Starts a thread that takes nothing from its starter: it runs on `cpus` (a refusal of that is no
 * failure), in the default floating-point mode, with asynchronous signals blocked but for a
 * profiler's. The config is copied; its name and CPUs must last until the thread has begun `main`
 * and this call has returned. Every thread is joined or detached, once, which frees the handle. */
int weft_os_thread_start(weft_os_thread **thread, const weft_os_thread_config *config);
void weft_os_thread_join(weft_os_thread *thread);
bool weft_os_thread_try_join(weft_os_thread *thread); /* false if it may still be running */
void weft_os_thread_detach(weft_os_thread *thread);   /* only by the thread itself */

/* Has `hook` called when the calling thread ends, other than by exit(). Every caller passes the
 * same hook. Calling this again, even from the hook or a later destructor, arms it again. */
int weft_os_at_thread_exit(void (*hook)(void));

/* The calling thread's stack, which grows down. Where the system cannot say, a cautious guess. */
typedef struct {
    uintptr_t low;
    size_t size;
} weft_os_stack;

weft_os_stack weft_os_thread_stack(void);

/* ---- Floating-point mode: rounding, flush-to-zero and traps, but not the status flags ---- */

typedef uint64_t weft_os_fp_mode;
#define WEFT_OS_FP_DEFAULT ((weft_os_fp_mode)0)

weft_os_fp_mode weft_os_fp_get(void);
void weft_os_fp_set(weft_os_fp_mode mode);

/* ---- A flag that poll can wait for. No call blocks, and only a create changes errno. ---- */

typedef struct {
    int fd; /* readable while the flag is set; non-blocking and close-on-exec */
    int write_fd;
} weft_os_beacon;

int weft_os_beacon_create(weft_os_beacon *beacon); /* it starts clear */
void weft_os_beacon_destroy(const weft_os_beacon *beacon);

/* One clear undoes any number of sets. Neither orders memory. The child of a fork() shares the flag
 * with its parent. */
void weft_os_beacon_set(const weft_os_beacon *beacon);
void weft_os_beacon_clear(const weft_os_beacon *beacon);

static inline int weft_os_beacon_fd(const weft_os_beacon *beacon) {
    return beacon->fd;
}

/* ---- The process ---- */

/* Has `hook` called in the child after each fork(). A second call with the same hook does nothing.
 * There is room for eight. */
int weft_os_at_fork(void (*hook)(void));

const char *weft_os_getenv(const char *name);
void weft_os_describe_errno(int errno_value, char *text, size_t size);

/* Prints the message and aborts. Only a debug build's checks call it. */
_Noreturn void weft_os_abort(const char *message);

/* ---- Memory ---- */

/* Aligned as malloc's is, and not zeroed; NULL on failure. Blocks of WEFT_OS_LARGE_BLOCK or more
 * from the system's allocator go back to the system when freed. Free accepts NULL. */
void *weft_os_alloc(size_t size);
void weft_os_free(void *memory, size_t size);
#define WEFT_OS_LARGE_BLOCK ((size_t)128 * 1024)

/* Zeroed, and aligned to a cache line. */
void *weft_os_alloc_lines(size_t size);
void weft_os_free_lines(void *memory, size_t size);

/* A buffer is a block that can grow, without a copy if the allocator can do that. It starts as
 * NULL, of size 0. On failure the result is NULL and the buffer is as it was. */
void *weft_os_grow_buffer(void *buffer, size_t size, size_t new_size);
void weft_os_free_buffer(void *buffer, size_t size);

/* Marks a freed part of a block for AddressSanitizer, until the block itself is freed. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define weft_os_poison ASAN_POISON_MEMORY_REGION
#define weft_os_unpoison ASAN_UNPOISON_MEMORY_REGION
#else
#define weft_os_poison(memory, size) ((void)0)
#define weft_os_unpoison(memory, size) ((void)0)
#endif

/* NULL is the system's. False, with nothing changed, once anything has been allocated. */
bool weft_os_set_allocator(const weft_allocator *allocator);

#endif
