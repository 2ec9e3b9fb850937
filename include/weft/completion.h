/* A completion queue collects futures as they become ready, for a thread that must not block on any
 * one of them, such as an event loop's.
 *
 *     weft_completion_queue_add(queue, future, request);
 *     weft_future_release(future);
 *     ...and when poll() finds the queue's descriptor readable:
 *     weft_completion next;
 *     while (weft_completion_queue_try_pop(queue, &next) == 0) {
 *         void *result;
 *         int code = weft_future_get(next.future, &result);
 *         reply(next.tag, code, result);
 *         weft_future_release(next.future);
 *     }
 *
 * In the child of a fork(), calls on an inherited queue return WEFT_EFORKED or do nothing. A NULL
 * queue is WEFT_EINVAL. */
#ifndef WEFT_COMPLETION_H
#define WEFT_COMPLETION_H

#include <weft/future.h>

WEFT_BEGIN_DECLS

typedef struct weft_completion_queue weft_completion_queue;

typedef struct {
    weft_future *future; /* ready; a handle of its own, which the caller releases */
    void *tag;
} weft_completion;

/* `destroy_tag` may be NULL. It gets the tags that were never popped, when the queue is destroyed.
 * On failure `*queue` is NULL. */
WEFT_API WEFT_MUST_CHECK int weft_completion_queue_create(weft_completion_queue **queue,
                                                          void (*destroy_tag)(void *tag));

/* Releases the futures that it still has, ready or not, and closes the descriptor. It neither waits
 * for them nor cancels them. */
WEFT_API void weft_completion_queue_destroy(weft_completion_queue *queue);

/* The future will be popped once for each time that it is added. The caller keeps its handle. */
WEFT_API WEFT_MUST_CHECK int weft_completion_queue_add(weft_completion_queue *queue,
                                                       weft_future *future, void *tag);

/* Refuses adds with WEFT_ECLOSED. Pops get that too, once every future has been popped. */
WEFT_API void weft_completion_queue_close(weft_completion_queue *queue);

/* Gets a descriptor that is readable exactly while there is something to pop. It is the queue's:
 * poll it, but do not read or close it. The first call makes it, and can be WEFT_ESYSTEM. */
WEFT_API WEFT_MUST_CHECK int weft_completion_queue_fd(weft_completion_queue *queue, int *fd);

/* ---- Popping, in the order of becoming ready. On failure `*completion` is zero. ---- */

/* WEFT_EEMPTY if none is ready. */
WEFT_API WEFT_MUST_CHECK int weft_completion_queue_try_pop(weft_completion_queue *queue,
                                                           weft_completion *completion);

/* Waits for one. It runs nothing; a task's worker gets a stand-in. */
WEFT_API WEFT_MUST_CHECK int weft_completion_queue_pop(weft_completion_queue *queue,
                                                       weft_completion *completion);

/* The same, but gives up with WEFT_EPENDING after `timeout`. */
WEFT_API WEFT_MUST_CHECK int weft_completion_queue_pop_for(weft_completion_queue *queue,
                                                           weft_completion *completion,
                                                           weft_duration timeout);

WEFT_END_DECLS

#endif
