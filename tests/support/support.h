/* What the test programs share. Each test runs in its own process, so static state starts as
 * zero in every test. To run one test alone: CK_RUN_CASE=<test> <program>. */
#ifndef WEFT_TESTS_SUPPORT_H
#define WEFT_TESTS_SUPPORT_H

#include <check.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <weft/weft.h>

#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
#define UNDER_TSAN 1
#else
#define UNDER_TSAN 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define UNDER_ASAN 1
#else
#define UNDER_ASAN 0
#endif

#define UNDER_SANITIZER (UNDER_TSAN + UNDER_ASAN > 0)

/* A number of repeats, cut down where a sanitizer makes each one slow. */
#define SCALED(count) (UNDER_SANITIZER ? (count) / 10 : (count))
#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])

/* ---- Suites ---- */

/* Each test file defines this, and main runs it. */
Suite *test_suite(void);

/* A suite of the given tests, each in a case of its own name. */
#define SUITE(name, ...) suite_of(name, (const TTest *[]){__VA_ARGS__, NULL})
Suite *suite_of(const char *name, const TTest *const *tests);

/* Adds a test that runs with `_i` from 0 to `count` - 1. */
void suite_add_loop(Suite *suite, const TTest *test, int count);

/* The same for several tests. */
#define SUITE_ADD_LOOPS(suite, count, ...)                                                         \
    suite_add_loops(suite, count, (const TTest *[]){__VA_ARGS__, NULL})
void suite_add_loops(Suite *suite, int count, const TTest *const *tests);

/* ---- Assertions for any thread. Check's own take a lock when they pass, which would order the
 * threads and hide races; these touch nothing unless they fail, and then abort. ---- */

_Noreturn void require_failed(const char *file, int line, const char *format, ...)
    WEFT_PRINTF(3, 4);
void require_equal(const char *file, int line, const char *text, intmax_t actual, intmax_t wanted);

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : require_failed(__FILE__, __LINE__, "%s", #condition))
#define REQUIRE_EQ(actual, wanted)                                                                 \
    require_equal(__FILE__, __LINE__, #actual, (intmax_t)(actual), (intmax_t)(wanted))
#define REQUIRE_OK(call) REQUIRE_EQ(call, 0)

/* Polls for a state that nothing signals. The deadline is far beyond any honest delay. */
#define EVENTUALLY(condition)                                                                      \
    do {                                                                                           \
        int64_t poll_began = monotonic_now();                                                      \
        while (!(condition))                                                                       \
            poll_pause(__FILE__, __LINE__, #condition, poll_began);                                \
    } while (0)
void poll_pause(const char *file, int line, const char *text, int64_t began);

/* ---- Latches: counts that only rise, and that threads wait on. Zero is a closed latch. ---- */

struct latch {
    pthread_mutex_t lock;
    pthread_cond_t raised;
    unsigned count;
};

void latch_raise(struct latch *latch);
void latch_wait(struct latch *latch, unsigned count); /* until it is at least `count` */
void latch_meet(struct latch *latch, unsigned count); /* raises, then waits */
unsigned latch_count(struct latch *latch);

/* ---- The process ---- */

int64_t monotonic_now(void); /* nanoseconds */

/* Only to give something that must not happen the chance to. Never to wait for something. */
void linger(int milliseconds);

pthread_t start_thread(void *(*main)(void *arg), void *arg);
void *join_thread(pthread_t thread);

/* Live threads, this one included; a joined thread may be counted briefly. Make the first call
 * before starting any: it provokes the thread that ThreadSanitizer adds, so every count has it. */
unsigned thread_count(void);

int thread_id(void); /* the kernel's, for the calling thread */

/* Whether that thread was asleep for the whole of the next `milliseconds`, without one wake-up. */
bool stays_asleep(int id, int milliseconds);

/* Forks, runs `fn` in the child, which exits with its result, and returns waitpid's status. */
int status_of_child(int (*fn)(void *arg), void *arg);

/* ---- An allocator that counts, checks the size of each release, and fails on demand ---- */

void use_test_allocator(void); /* before any other Weft call */
size_t live_blocks(void);
size_t live_bytes(void);
size_t peak_bytes(void);
size_t allocations_made(void);
size_t allocations_refused(void);
void fail_allocations_after(size_t successes);
void allow_allocations(void);

/* ---- A logger that keeps what it is told ---- */

void catch_logs(weft_log_level level);
unsigned logs_caught(weft_log_level level, const char *text); /* of that level, containing text */

#endif
