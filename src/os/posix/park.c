/* Words share a fixed table of condition variables, so a wake never touches the word's memory.
 *
 * A sleeper reads the word under its bucket's mutex, which a waker takes after changing the word.
 * So either the sleeper sees the change, or it is already waiting when the waker broadcasts. */
#define _DEFAULT_SOURCE

#include "os/native/backend.h"

#include <errno.h>

enum { BUCKET_BITS = 8, BUCKET_COUNT = 1 << BUCKET_BITS };

typedef struct {
    WEFT_OWN_LINE pthread_mutex_t mutex;
    pthread_cond_t changed;
} bucket;

static bucket buckets[BUCKET_COUNT];

#ifdef __APPLE__
/* macOS cannot give a condition variable a clock, but its relative waits ignore the wall clock. */
static void init_condition(pthread_cond_t *condition) {
    pthread_cond_init(condition, NULL);
}

static void wait_until(bucket *b, weft_instant deadline) {
    weft_instant now = weft_os_now();
    struct timespec left = weft_os_timespec(deadline > now ? deadline - now : 0);
    pthread_cond_timedwait_relative_np(&b->changed, &b->mutex, &left);
}
#else
static void init_condition(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

static void wait_until(bucket *b, weft_instant deadline) {
    struct timespec until = weft_os_timespec(deadline);
    pthread_cond_timedwait(&b->changed, &b->mutex, &until);
}
#endif

static void reset_buckets(void) {
    for (size_t i = 0; i < BUCKET_COUNT; i++) {
        pthread_mutex_init(&buckets[i].mutex, NULL);
        init_condition(&buckets[i].changed);
    }
}

/* Threads that the child does not have may hold a mutex, or be counted as waiting. */
void weft_os_backend_forked(void) {
    reset_buckets();
}

static void set_up(void) {
    (void)weft_os_watch_forks(); /* a pool reports this failure when it adds its own hook */
    reset_buckets();
}

static bucket *lock_bucket(const weft_atomic_u32 *word) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    /* Fibonacci hashing, since words tend to be a power of two apart. */
    bucket *b = &buckets[(uintptr_t)word * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
    pthread_mutex_lock(&b->mutex);
    return b;
}

void weft_os_park(weft_atomic_u32 *word, uint32_t expected, weft_instant deadline) {
    int saved_errno = errno;
    /* A pthread_cancel that acted in the wait would leave the mutex locked for good. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    bucket *b = lock_bucket(word);
    if (weft_load(word, RELAXED) == expected) {
        if (deadline == WEFT_FOREVER)
            pthread_cond_wait(&b->changed, &b->mutex);
        else if (deadline > 0)
            wait_until(b, deadline);
    }
    pthread_mutex_unlock(&b->mutex);
    pthread_setcancelstate(cancel_state, &cancel_state);
    errno = saved_errno;
}

void weft_os_wake_all(weft_atomic_u32 *word) {
    int saved_errno = errno;
    bucket *b = lock_bucket(word);
    pthread_mutex_unlock(&b->mutex);
    pthread_cond_broadcast(&b->changed);
    errno = saved_errno;
}

/* A single signal might go to a sleeper on another word of the bucket. */
void weft_os_wake_one(weft_atomic_u32 *word) {
    weft_os_wake_all(word);
}
