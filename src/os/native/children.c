/* The list of live children. A child leaves it before it is reaped, so a pid on it is never a
 * stranger's. Spawns run outside the lock, and are counted meanwhile. */
#define _POSIX_C_SOURCE 200809L

#include "os/native/children.h"

#include <errno.h>
#include <pthread.h>

/* A spawn can hang on a dead file system, which must not keep the process from dying. */
#define LONGEST_SPAWN WEFT_MS(2000)

static struct registry {
    pthread_mutex_t lock;
    weft_os_child *first;
    weft_atomic_u32 spawning; /* atomic only to be parked on */
    bool dying;
} registry = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void start_afresh_in_child(void) {
    registry = (struct registry){.lock = PTHREAD_MUTEX_INITIALIZER};
}

int weft_os_children_begin_spawn(void) {
    int error = weft_os_at_fork(start_afresh_in_child);
    if (error)
        return error;
    pthread_mutex_lock(&registry.lock);
    if (registry.dying)
        error = ECANCELED;
    else
        weft_fetch_add(&registry.spawning, 1, RELAXED);
    pthread_mutex_unlock(&registry.lock);
    return error;
}

void weft_os_children_end_spawn(weft_os_child *child) {
    pthread_mutex_lock(&registry.lock);
    if (child) {
        child->next = registry.first;
        child->from = &registry.first;
        if (child->next)
            child->next->from = &child->next;
        registry.first = child;
        if (registry.dying)
            weft_os_child_kill(child);
    }
    weft_fetch_sub(&registry.spawning, 1, RELAXED);
    if (registry.dying)
        weft_os_wake_all(&registry.spawning);
    pthread_mutex_unlock(&registry.lock);
}

void weft_os_children_remove(weft_os_child *child) {
    pthread_mutex_lock(&registry.lock);
    *child->from = child->next;
    if (child->next)
        child->next->from = child->from;
    pthread_mutex_unlock(&registry.lock);
}

void weft_os_children_kill_all(void) {
    (void)weft_os_at_fork(start_afresh_in_child); /* if this fails, so does every spawn */
    pthread_mutex_lock(&registry.lock);
    registry.dying = true;
    for (const weft_os_child *child = registry.first; child; child = child->next)
        weft_os_child_kill(child);

    weft_instant deadline = weft_os_now() + LONGEST_SPAWN;
    uint32_t spawning;
    while ((spawning = weft_load(&registry.spawning, RELAXED)) > 0 && weft_os_now() < deadline) {
        pthread_mutex_unlock(&registry.lock);
        weft_os_park(&registry.spawning, spawning, deadline);
        pthread_mutex_lock(&registry.lock);
    }
    pthread_mutex_unlock(&registry.lock);
}
