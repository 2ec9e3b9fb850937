/* A four-byte mutex for short sections. Zero is unlocked. Its memory may be freed as soon as the
 * next holder has it, since an unlock touches nothing after it lets go. */
#ifndef WEFT_BASE_LOCK_H
#define WEFT_BASE_LOCK_H

#include "os/os.h"

struct weft_lock {
    weft_atomic_u32 state;
};

enum { WEFT_LOCK_FREE, WEFT_LOCK_HELD, WEFT_LOCK_CONTENDED };

void weft_lock_contended(struct weft_lock *lock);

static inline bool weft_try_lock(struct weft_lock *lock) {
    uint32_t expected = WEFT_LOCK_FREE;
    return weft_cas(&lock->state, &expected, WEFT_LOCK_HELD, ACQUIRE);
}

/* A no acquires the last unlock. */
static inline bool weft_is_locked(struct weft_lock *lock) {
    return weft_load(&lock->state, ACQUIRE) != WEFT_LOCK_FREE;
}

static inline void weft_lock(struct weft_lock *lock) {
    if (WEFT_UNLIKELY(!weft_try_lock(lock)))
        weft_lock_contended(lock);
}

static inline void weft_unlock(struct weft_lock *lock) {
    if (WEFT_UNLIKELY(weft_exchange(&lock->state, WEFT_LOCK_FREE, RELEASE) == WEFT_LOCK_CONTENDED))
        weft_os_wake_one(&lock->state);
}

#endif
