/* A future's life: its counts, its listeners and its becoming ready. */
#include "flow/future.h"

void *weft_future_init(weft_future *future, const struct weft_future_kind *kind, size_t size,
                       unsigned keeps) {
    if (!future)
        return NULL;
    memset(future, 0, size);
    weft_atomic_init(&future->state, WEFT_FUTURE_USE + keeps * WEFT_FUTURE_KEEP);
    weft_event_init(&future->became_ready);
    future->generation = weft_process_generation;
    future->index = WEFT_NO_INDEX;
    future->kind = kind;
    return future;
}

int weft_future_check_slowly(const weft_future *future, const char *argument) {
    if (!future)
        return weft_fail_null(argument);
    weft_fail(WEFT_EFORKED, "%s was made before a fork()", argument);
    return WEFT_EFORKED;
}

/* ---- Counts ---- */

static bool is_held(uint64_t state) {
    return state >= WEFT_FUTURE_KEEP;
}

static uint64_t uses(uint64_t state) {
    return state / WEFT_FUTURE_USE;
}

/* Pairs with the release of each count that was given up. */
static void acquire_counts(weft_future *future) {
    (void)weft_load(&future->state, ACQUIRE);
}

bool weft_future_try_keep(weft_future *future) {
    uint64_t state = weft_load(&future->state, RELAXED);
    while (is_held(state))
        if (weft_cas(&future->state, &state, state + WEFT_FUTURE_KEEP, RELAXED))
            return true;
    return false;
}

void weft_future_let_go(weft_future *future, unsigned keeps) {
    uint64_t amount = keeps * WEFT_FUTURE_KEEP;
    if (is_held(weft_fetch_sub(&future->state, amount, RELEASE) - amount))
        return;
    acquire_counts(future);
    future->kind->destroy(future);
}

void weft_future_release(weft_future *future) {
    if (!weft_future_is_usable(future))
        return;
    uint64_t state = weft_load(&future->state, RELAXED);
    uint64_t left;
    bool disposes;
    do {
        disposes = uses(state) == 1 && (state & WEFT_FUTURE_REMAINS);
        left = state - WEFT_FUTURE_USE + (disposes ? WEFT_FUTURE_KEEP : 0);
    } while (!weft_cas(&future->state, &state, left, RELEASE));

    if (disposes) {
        acquire_counts(future);
        weft_future_dispose(future);
        weft_future_let_go(future, 1);
    } else if (!is_held(left)) {
        acquire_counts(future);
        future->kind->destroy(future);
    }
}

/* ---- Listeners ---- */

bool weft_future_listen(weft_future *future, struct weft_listener *listener) {
    weft_lock(&future->lock);
    bool listens = listener->is_attached = weft_future_pin(future, WEFT_FUTURE_USE);
    if (listens)
        weft_list_append(&future->listeners, &listener->link);
    weft_unlock(&future->lock);
    return listens;
}

void weft_future_unlisten(weft_future *future, struct weft_listener *listener) {
    weft_lock(&future->lock);
    if (listener->is_attached)
        weft_list_remove(&future->listeners, &listener->link);
    weft_unlock(&future->lock);
}

static void tell_listeners(weft_future *future, struct weft_agenda *agenda) {
    for (struct weft_link *link = future->listeners.first, *next; link; link = next) {
        next = link->next;
        struct weft_listener *listener = WEFT_CONTAINER(link, struct weft_listener, link);
        listener->is_attached = false;
        listener->hear(listener, agenda);
    }
}

/* ---- Deciding and completing ---- */

static bool decide_locked(weft_future *future) {
    if (future->is_decided)
        return false;
    future->is_decided = true;
    weft_future_stir_needs(future);
    return true;
}

bool weft_future_decide(weft_future *future) {
    weft_lock(&future->lock);
    bool is_first = decide_locked(future);
    weft_unlock(&future->lock);
    return is_first;
}

void weft_future_decide_onto(weft_future *future, struct weft_agenda *agenda) {
    if (!decide_locked(future))
        return;
    *(agenda->first ? &agenda->last->next : &agenda->first) = future;
    agenda->last = future;
}

/* Returns the state just before. */
static uint64_t become_ready(weft_future *future, uint64_t flags, struct weft_agenda *agenda) {
    uint64_t state = weft_load(&future->state, RELAXED);
    bool is_locked = false;
    do {
        if (!is_locked && (state & WEFT_FUTURE_LISTENED)) {
            is_locked = true;
            weft_lock(&future->lock);
            tell_listeners(future, agenda);
            weft_future_stir_needs(future);
        }
    } while (!weft_cas(&future->state, &state, state | flags, SEQ_CST)); /* see event.h */
    if (is_locked)
        weft_unlock(&future->lock);
    return state;
}

void weft_future_complete(weft_future *future, struct weft_agenda *agenda) {
    bool remains = future->holder || future->failure.error;
    uint64_t flags = WEFT_FUTURE_READY | (remains ? WEFT_FUTURE_REMAINS : 0);
    uint64_t before = become_ready(future, flags, agenda);
    weft_event_signal(&future->became_ready);
    if (remains && uses(before) == 0)
        weft_future_dispose(future);
}

void weft_agenda_run(struct weft_agenda *agenda) {
    if (!agenda->first)
        return;
    bool enlisted = weft_thread_register_anyway();
    struct weft_verdict saved = weft_last_error_take();
    while (agenda->first) {
        weft_future *future = agenda->first;
        agenda->first = future->next;
        future->kind->proceed(future, agenda);
    }
    weft_last_error_restore(saved);
    if (enlisted)
        weft_thread_delist();
}

void weft_future_finish(weft_future *future) {
    struct weft_agenda agenda = {.leader = future->failure.error ? NULL : future->solo};
    weft_future_complete(future, &agenda);
    weft_agenda_run(&agenda);
}

/* ---- Canceling ---- */

void weft_future_cancel_for(weft_future *future, const weft_error *reason) {
    if (weft_load(&future->state, RELAXED) & WEFT_FUTURE_READY)
        return;
    bool enlisted = weft_thread_register_anyway();
    struct weft_verdict saved = weft_last_error_take();
    weft_future_keep(future); /* a hook may release the caller's handle */
    if (weft_future_decide(future)) {
        struct weft_agenda agenda = {0};
        weft_future_set_failure(future, weft_error_keep(reason));
        future->is_excused = weft_error_code(reason) == WEFT_ECANCELED;
        future->kind->abort(future, &agenda);
        weft_agenda_run(&agenda);
    } else if (future->solo) {
        weft_solo_cancel(future->solo, reason);
    }
    weft_future_let_go(future, 1);
    weft_last_error_restore(saved);
    if (enlisted)
        weft_thread_delist();
}

void weft_future_cancel(weft_future *future) {
    if (weft_future_is_usable(future))
        weft_future_cancel_for(future, weft_error_stock(WEFT_ECANCELED));
}
