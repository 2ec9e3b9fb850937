#define _POSIX_C_SOURCE 200809L

#include "os/os.h"

#include <pthread.h>

typedef void (*exit_hook)(void);

static WEFT_THREAD_LOCAL exit_hook own_hook;

/* Zero until there is a key. Unlike pthread_once, this lets a failure be tried again. */
static weft_atomic_u64 key_plus_one;

static void run_hook(void *hook) {
    (*(exit_hook *)hook)();
}

static int get_key(pthread_key_t *key) {
    uint64_t known = weft_load(&key_plus_one, ACQUIRE);
    if (!known) {
        int error = pthread_key_create(key, run_hook);
        if (error || weft_cas(&key_plus_one, &known, (uint64_t)*key + 1, ACQ_REL))
            return error;
        pthread_key_delete(*key);
    }
    *key = (pthread_key_t)(known - 1);
    return 0;
}

int weft_os_at_thread_exit(void (*hook)(void)) {
    pthread_key_t key;
    int error = get_key(&key);
    if (error)
        return error;
    *WEFT_LOCAL(own_hook) = hook;
    return pthread_setspecific(key, WEFT_LOCAL(own_hook));
}
