#include "base/lock.h"

/* Long enough to outlast a running holder, short beside the cost of parking. */
enum { SPINS = WEFT_TUNED(100, 1) };

void weft_lock_contended(struct weft_lock *lock) {
    for (int i = 0; i < SPINS; i++) {
        weft_os_relax();
        if (weft_load(&lock->state, RELAXED) == WEFT_LOCK_FREE && weft_try_lock(lock))
            return;
    }
    while (weft_exchange(&lock->state, WEFT_LOCK_CONTENDED, ACQUIRE) != WEFT_LOCK_FREE)
        weft_os_park(&lock->state, WEFT_LOCK_CONTENDED, WEFT_FOREVER);
}
