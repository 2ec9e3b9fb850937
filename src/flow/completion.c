/* The completion queue. Its lock comes after a future's. */
#include "flow/future.h"
#include "sched/wait.h"

#include <weft/completion.h>

/* It has a use of its future, which becomes the popper's handle. */
struct entry {
    struct weft_listener listener;
    weft_completion_queue *queue;
    weft_completion completion;
    struct weft_link link;
};

struct weft_completion_queue {
    void (*destroy_tag)(void *tag);
    unsigned generation;
    struct weft_event changed;
    weft_atomic_u32 has_answer; /* a hint that a pop would not wait; written under the lock */

    struct weft_lock lock;
    struct weft_list pending, ready;
    bool is_closed;
    bool has_beacon;
    weft_os_beacon beacon;
};

static bool is_usable(const weft_completion_queue *queue) {
    return queue && queue->generation == weft_process_generation;
}

static int check(const weft_completion_queue *queue) {
    if (is_usable(queue))
        return 0;
    if (!queue)
        return weft_fail_null("queue");
    weft_fail(WEFT_EFORKED, "the completion queue was made before a fork()");
    return WEFT_EFORKED;
}

int weft_completion_queue_create(weft_completion_queue **queue, void (*destroy_tag)(void *tag)) {
    if (!queue)
        return weft_fail_null("queue");
    *queue = NULL;
    int code = weft_thread_register_or_fail(); /* so that a fork() is noticed */
    if (code != 0)
        return code;
    *queue = weft_os_alloc(sizeof **queue);
    if (!*queue)
        return weft_fail_stock(WEFT_ENOMEM);
    **queue =
        (weft_completion_queue){.destroy_tag = destroy_tag, .generation = weft_process_generation};
    weft_event_init(&(*queue)->changed);
    return 0;
}

/* ---- With the lock held ---- */

static bool is_exhausted(const weft_completion_queue *queue) {
    return queue->is_closed && !queue->pending.first && !queue->ready.first;
}

/* After any change. A popper may free the queue as soon as the lock is free. */
static void announce_and_unlock(weft_completion_queue *queue) {
    bool has_answer = queue->ready.first || is_exhausted(queue);
    weft_store(&queue->has_answer, has_answer, RELAXED);
    bool wakes = has_answer && weft_event_advance(&queue->changed);
    weft_unlock(&queue->lock);
    if (wakes)
        weft_event_wake(&queue->changed);
}

static struct entry *first_of(const struct weft_list *list) {
    return list->first ? WEFT_CONTAINER(list->first, struct entry, link) : NULL;
}

/* ---- Adding ---- */

static void hear(struct weft_listener *listener, struct weft_agenda *agenda) {
    struct entry *entry = (struct entry *)listener;
    weft_completion_queue *queue = entry->queue;
    (void)agenda;
    weft_lock(&queue->lock);
    if (queue->has_beacon && !queue->ready.first)
        weft_os_beacon_set(&queue->beacon);
    weft_list_remove(&queue->pending, &entry->link);
    weft_list_append(&queue->ready, &entry->link);
    announce_and_unlock(queue);
}

int weft_completion_queue_add(weft_completion_queue *queue, weft_future *future, void *tag) {
    int code = check(queue);
    if (code == 0)
        code = weft_future_check(future, "future");
    if (code != 0)
        return code;
    struct entry *entry = weft_os_alloc(sizeof *entry);
    if (!entry)
        return weft_fail_stock(WEFT_ENOMEM);
    *entry = (struct entry){.listener.hear = hear, .queue = queue, .completion = {future, tag}};

    weft_lock(&queue->lock);
    bool is_closed = queue->is_closed;
    if (!is_closed)
        weft_list_append(&queue->pending, &entry->link);
    weft_unlock(&queue->lock);
    if (is_closed) {
        weft_os_free(entry, sizeof *entry);
        return weft_fail(WEFT_ECLOSED, "the completion queue is closed");
    }
    if (!weft_future_listen(future, &entry->listener))
        hear(&entry->listener, NULL);
    return 0;
}

void weft_completion_queue_close(weft_completion_queue *queue) {
    if (!is_usable(queue))
        return;
    weft_lock(&queue->lock);
    queue->is_closed = true;
    announce_and_unlock(queue);
}

int weft_completion_queue_fd(weft_completion_queue *queue, int *fd) {
    if (!fd)
        return weft_fail_null("fd");
    *fd = -1;
    int code = check(queue);
    if (code != 0)
        return code;
    weft_lock(&queue->lock);
    int refusal = queue->has_beacon ? 0 : weft_os_beacon_create(&queue->beacon);
    if (refusal == 0 && !queue->has_beacon && queue->ready.first)
        weft_os_beacon_set(&queue->beacon);
    queue->has_beacon = refusal == 0;
    weft_unlock(&queue->lock);
    if (refusal != 0)
        return weft_fail_errno(refusal, "cannot make the completion queue's descriptor");
    *fd = weft_os_beacon_fd(&queue->beacon);
    return 0;
}

/* ---- Popping ---- */

struct pop {
    weft_completion_queue *queue;
    struct entry *entry;
};

static bool take(void *arg, bool thorough) {
    struct pop *pop = arg;
    weft_completion_queue *queue = pop->queue;
    if (!thorough && !weft_load(&queue->has_answer, RELAXED))
        return false;
    weft_lock(&queue->lock);
    pop->entry = first_of(&queue->ready);
    if (pop->entry)
        weft_list_remove(&queue->ready, &pop->entry->link);
    if (pop->entry && queue->has_beacon && !queue->ready.first)
        weft_os_beacon_clear(&queue->beacon);
    bool is_over = pop->entry || is_exhausted(queue);
    announce_and_unlock(queue);
    return is_over;
}

int weft_completion_queue_pop_for(weft_completion_queue *queue, weft_completion *completion,
                                  weft_duration timeout) {
    if (!completion)
        return weft_fail_null("completion");
    *completion = (weft_completion){0};
    int code = check(queue);
    if (code == 0)
        code = weft_check_duration(timeout, "timeout");
    if (code != 0)
        return code;
    struct pop pop = {.queue = queue};
    struct weft_wait wait = {.event = &queue->changed, .is_over = take, .arg = &pop};
    if (!weft_wait(&wait, timeout))
        return WEFT_EPENDING;
    if (!pop.entry)
        return weft_fail(WEFT_ECLOSED, "the completion queue is closed, and has nothing left");
    *completion = pop.entry->completion;
    weft_future_unlisten(completion->future, &pop.entry->listener); /* so that it is ready */
    weft_os_free(pop.entry, sizeof *pop.entry);
    return 0;
}

int weft_completion_queue_pop(weft_completion_queue *queue, weft_completion *completion) {
    return weft_completion_queue_pop_for(queue, completion, WEFT_FOREVER);
}

int weft_completion_queue_try_pop(weft_completion_queue *queue, weft_completion *completion) {
    int code = weft_completion_queue_pop_for(queue, completion, 0);
    return code == WEFT_EPENDING ? WEFT_EEMPTY : code;
}

/* ---- Destroying ---- */

/* Takes any entry out, and makes sure that it is not being heard. NULL if there is none. */
static struct entry *withdraw(weft_completion_queue *queue) {
    weft_lock(&queue->lock);
    struct entry *entry = first_of(queue->ready.first ? &queue->ready : &queue->pending);
    weft_unlock(&queue->lock);
    if (!entry)
        return NULL;
    weft_future_unlisten(entry->completion.future, &entry->listener);
    weft_lock(&queue->lock);
    weft_list_remove(entry->listener.is_attached ? &queue->pending : &queue->ready, &entry->link);
    weft_unlock(&queue->lock);
    return entry;
}

void weft_completion_queue_destroy(weft_completion_queue *queue) {
    if (!is_usable(queue))
        return;
    struct weft_verdict saved = weft_last_error_take();
    for (struct entry *entry; (entry = withdraw(queue));) {
        weft_future_release(entry->completion.future);
        if (queue->destroy_tag)
            queue->destroy_tag(entry->completion.tag);
        weft_os_free(entry, sizeof *entry);
    }
    weft_last_error_restore(saved);
    if (queue->has_beacon)
        weft_os_beacon_destroy(&queue->beacon);
    weft_os_free(queue, sizeof *queue);
}
