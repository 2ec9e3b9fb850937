/* `all` and `any`. */
#include "flow/future.h"

struct combination {
    weft_future future;
    struct weft_station *anchor;
    bool is_any;

    /* Under the future's lock, and constant once it is decided. */
    bool is_built;
    size_t unheard;
    struct weft_edge *winner;
    size_t failed_count;
    size_t *failed; /* indexes, in the order of their failures; follows the edges */

    struct weft_edge edges[];
};

#define BYTES_PER_INPUT (sizeof(struct weft_edge) + sizeof(size_t))

static size_t size_for(size_t count) {
    return sizeof(struct combination) + count * BYTES_PER_INPUT;
}

static void destroy(weft_future *future) {
    struct combination *self = (struct combination *)future;
    if (future->pool)
        weft_set_let_go(&future->pool->set, self->anchor);
    weft_os_free(self, size_for(future->edge_count));
}

/* ---- Hearing the inputs ---- */

/* With the lock held. */
static void review(struct combination *self, struct weft_agenda *agenda) {
    weft_future *future = &self->future;
    if (!self->is_built)
        return;
    if (self->winner || self->unheard == 0) {
        weft_future_decide_onto(future, agenda);
    } else if (future->has_choice && self->unheard == 1) {
        future->has_choice = false;
        weft_future_stir_needs(future);
    }
}

static void hear_input(struct weft_listener *listener, struct weft_agenda *agenda) {
    struct weft_edge *edge = (struct weft_edge *)listener;
    struct combination *self = (struct combination *)edge->dependent;
    weft_lock(&self->future.lock);
    if (!self->future.is_decided) {
        self->unheard--;
        if (edge->input->failure.error)
            self->failed[self->failed_count++] = (size_t)(edge - self->edges);
        else if (self->is_any && !self->winner)
            self->winner = edge;
        review(self, agenda);
    }
    weft_unlock(&self->future.lock);
}

/* ---- Its outcome ---- */

/* If they all fit, they are the combination's to report from now on. */
static void gather_failures(struct combination *self, size_t index) {
    weft_future *input = self->edges[index].input;
    const struct weft_report *theirs = input->failure.report;
    struct weft_report *ours = self->future.failure.report;
    size_t kept = theirs ? theirs->kept : 0;
    bool all_fit =
        kept > 0 || weft_report_add(ours, (weft_failure){input->failure.error, "future", index});
    for (size_t i = 0; i < kept; i++) {
        weft_failure failure = theirs->failures[i];
        failure.index = index;
        all_fit &= weft_report_add(ours, failure);
    }
    if (ours && kept > 0)
        ours->count += theirs->count - kept; /* these were logged */
    if (all_fit || (index == self->future.index && kept <= 1))
        weft_future_mark_seen(input);
    self->future.is_excused &= input->is_excused;
}

static size_t find_chief_failure(const struct combination *self) {
    for (size_t i = 0; i < self->failed_count; i++)
        if (weft_error_code(self->edges[self->failed[i]].input->failure.error) != WEFT_ECANCELED)
            return self->failed[i];
    return self->failed[0];
}

static void set_failure(struct combination *self) {
    weft_future *future = &self->future;
    future->index = find_chief_failure(self);
    future->failure = (struct weft_verdict){
        weft_error_keep(self->edges[future->index].input->failure.error), weft_report_create()};
    future->is_excused = true;
    gather_failures(self, future->index);
    for (size_t i = 0; i < self->failed_count; i++)
        if (self->failed[i] != future->index)
            gather_failures(self, self->failed[i]);
}

/* Also lets each input that has been heard finish becoming ready, before this one does. */
static void conclude(weft_future *future, struct weft_agenda *agenda) {
    for (struct weft_edge *edge = future->edges; edge < future->edges + future->edge_count;
         edge++) {
        weft_future_unlisten(edge->input, &edge->listener);
        weft_future_release(edge->input);
    }
    weft_future_complete(future, agenda);
    weft_future_let_go(future, 1);
}

static void proceed(weft_future *future, struct weft_agenda *agenda) {
    struct combination *self = (struct combination *)future;
    if (self->winner) {
        future->index = (size_t)(self->winner - self->edges);
        weft_future_share_result(future, self->winner->input);
    } else if (self->failed_count > 0) {
        set_failure(self);
    }
    conclude(future, agenda);
}

static const struct weft_future_kind combination_kind = {proceed, conclude, destroy};

/* ---- Making one ---- */

static int check_inputs(weft_future *const *inputs, size_t count) {
    if (count > 0 && !inputs)
        return weft_fail_null("inputs");
    if (count > (SIZE_MAX - sizeof(struct combination)) / BYTES_PER_INPUT)
        return weft_fail(WEFT_EINVAL, "count is too large (%zu)", count);
    for (size_t i = 0; i < count; i++) {
        if (!inputs[i]) {
            weft_fail(WEFT_EINVAL, "inputs[%zu] is NULL", i);
            return WEFT_EINVAL;
        }
        if (!weft_future_is_usable(inputs[i]))
            return weft_future_check(inputs[i], "an input");
    }
    return weft_thread_register_or_fail();
}

static void follow(struct combination *self, weft_future *const *inputs) {
    weft_future *future = &self->future;
    struct weft_agenda agenda = {0};
    for (size_t i = 0; i < future->edge_count; i++) {
        struct weft_edge *edge = &self->edges[i];
        *edge = (struct weft_edge){{.hear = hear_input}, inputs[i], future};
        if (!future->pool && edge->input->pool) {
            future->pool = edge->input->pool;
            self->anchor = weft_set_keep(&future->pool->set);
        }
        if (!weft_future_listen(edge->input, &edge->listener))
            hear_input(&edge->listener, &agenda);
    }
    weft_lock(&future->lock);
    self->is_built = true;
    review(self, &agenda);
    weft_unlock(&future->lock);
    weft_agenda_run(&agenda);
}

static int combine(weft_future **future, weft_future *const *inputs, size_t count, bool is_any) {
    if (!future)
        return weft_fail_null("future");
    int code = is_any && count == 0 ? weft_fail(WEFT_EINVAL, "weft_future_any: count is 0")
                                    : check_inputs(inputs, count);
    weft_future *made = code == 0 ? weft_future_make(&combination_kind, size_for(count), 1) : NULL;
    if (made) {
        struct combination *self = (struct combination *)made;
        made->edges = self->edges;
        made->edge_count = self->unheard = count;
        made->has_choice = self->is_any = is_any;
        self->failed = (size_t *)(void *)(self->edges + count);
        follow(self, inputs);
    } else if (code == 0) {
        code = weft_fail_stock(WEFT_ENOMEM);
    }
    *future = made; /* last, since it may be one of the inputs */
    return code;
}

int weft_future_all(weft_future **future, weft_future *const *inputs, size_t count) {
    return combine(future, inputs, count, false);
}

int weft_future_any(weft_future **future, weft_future *const *inputs, size_t count) {
    return combine(future, inputs, count, true);
}
