/* Relies on all zeros being the static initializer of a mutex and of a condition variable, as it
 * is in glibc and musl. */
#include "support/support.h"

void latch_raise(struct latch *latch) {
    REQUIRE_OK(pthread_mutex_lock(&latch->lock));
    latch->count++;
    REQUIRE_OK(pthread_cond_broadcast(&latch->raised));
    REQUIRE_OK(pthread_mutex_unlock(&latch->lock));
}

void latch_wait(struct latch *latch, unsigned count) {
    REQUIRE_OK(pthread_mutex_lock(&latch->lock));
    while (latch->count < count)
        REQUIRE_OK(pthread_cond_wait(&latch->raised, &latch->lock));
    REQUIRE_OK(pthread_mutex_unlock(&latch->lock));
}

void latch_meet(struct latch *latch, unsigned count) {
    latch_raise(latch);
    latch_wait(latch, count);
}

unsigned latch_count(struct latch *latch) {
    REQUIRE_OK(pthread_mutex_lock(&latch->lock));
    unsigned count = latch->count;
    REQUIRE_OK(pthread_mutex_unlock(&latch->lock));
    return count;
}
