/* Futures that a task completes: one that is submitted at once, or a continuation. */
#include "flow/destination.h"
#include "flow/future.h"
#include "sched/spares.h"
#include "sched/task.h"

struct task {
    weft_future future;
    struct weft_solo solo;
    union {
        weft_future_fn plain;
        weft_then_fn then;
    } fn;
    void *result;                    /* of the attempt that succeeded */
    weft_subscription *subscription; /* to the config's token */
    bool heeds_token; /* under the future's lock; not until it has been made in full */
};

struct continuation {
    struct task task;
    struct weft_edge edge;
    weft_input input;
    const weft_error *missed; /* why it has no input, though the antecedent succeeded */
    bool runs_on_failure;
    bool is_reading;
};

/* One for whoever submits it, since the scheduler may be done with it before that returns. */
enum { CONTINUATION_KEEPS = WEFT_SOLO_RELEASES + 1 };

static struct task *task_of(struct weft_solo *solo) {
    return WEFT_CONTAINER(solo, struct task, solo);
}

/* ---- What both kinds share ---- */

/* Both kinds have blocks of one size, so that either can reuse the other's. */
static void *make(const struct weft_future_kind *kind, size_t size, weft_pool *pool,
                  unsigned keeps) {
    weft_future *future = weft_spare_take(pool, sizeof(struct continuation));
    return weft_future_init(future, kind, size, keeps);
}

static void destroy(weft_future *future) {
    struct task *task = (struct task *)future;
    if (task->subscription)
        weft_subscription_destroy(task->subscription);
    if (future->solo)
        weft_solo_destroy(future->solo);
    weft_spare_give(future->pool, task, sizeof(struct continuation));
}

static void release(struct weft_solo *solo, unsigned count) {
    weft_future_let_go(&task_of(solo)->future, count);
}

static void came_within_reach(struct weft_solo *solo) {
    weft_future *future = &task_of(solo)->future;
    weft_lock(&future->lock);
    weft_future_stir_needs(future);
    weft_unlock(&future->lock);
}

/* A subscription has no keep, so that nobody need wait for a callback that is doing anything. */
static void token_canceled(const weft_error *reason, void *arg) {
    struct task *task = arg;
    if (!weft_future_try_keep(&task->future))
        return;
    weft_lock(&task->future.lock);
    bool heeds = task->heeds_token;
    weft_unlock(&task->future.lock);
    if (heeds)
        weft_future_cancel_for(&task->future, reason);
    weft_future_let_go(&task->future, 1);
}

/* Why the config's token is canceled, or NULL. */
static const weft_error *token_cause(const struct task *task) {
    return weft_token_cause(task->solo.token.second_parent);
}

static void heed_token(struct task *task) {
    if (WEFT_LIKELY(!task->subscription))
        return;
    weft_lock(&task->future.lock);
    task->heeds_token = true;
    weft_unlock(&task->future.lock);
    const weft_error *reason = token_cause(task);
    if (reason)
        weft_future_cancel_for(&task->future, reason);
}

static const weft_future_config defaults;

static const weft_future_config *read_config(weft_future_config *copy,
                                             const weft_future_config *given, size_t size,
                                             size_t task_size) {
    if (!given)
        return &defaults;
    weft_copy_with_task(copy, sizeof *copy, given, size, task_size);
    return copy;
}

/* Does all that can fail, short of the submit. */
static int prepare(struct task *task, const struct weft_solo_hooks *hooks, struct weft_set *set,
                   void *arg, const weft_future_config *config) {
    task->future.destroy_result = config->destroy_result;
    task->future.pool = set->pool;
    int code =
        weft_solo_init(&task->solo, hooks, set, arg, config == &defaults ? NULL : &config->task);
    if (code != 0)
        return code;
    task->future.solo = &task->solo;
    if (config->task.token)
        code = weft_token_subscribe(&task->subscription, config->task.token, token_canceled, task);
    return code;
}

/* For one that nobody but a token's callback has heard of. */
static void abandon(struct task *task, unsigned keeps) {
    weft_future_let_go(&task->future, keeps);
    weft_future_release(&task->future);
}

static void set_task_failure(struct task *task, const weft_outcome *outcome) {
    if (!task->future.failure.error)
        weft_future_set_failure(&task->future, weft_error_keep(outcome->error));
    bool was_asked_for =
        outcome->code == WEFT_ECANCELED && weft_task_doom(task->solo.set, task->solo.details);
    task->future.is_excused = was_asked_for || task->solo.set->group;
}

/* ---- Plain tasks ---- */

static int run_plain(struct weft_solo *solo, void *arg) {
    struct task *task = task_of(solo);
    void *result = NULL;
    int code = task->fn.plain(arg, &result);
    if (code == 0)
        task->result = result;
    else
        weft_future_discard_result(&task->future, result);
    return code;
}

int weft_future_fail_with(struct weft_verdict verdict) {
    task_of((struct weft_solo *)weft_self()->scope->awaited)->future.failure = verdict;
    return weft_rethrow(weft_error_keep(verdict.error));
}

static void plain_ended(struct weft_solo *solo, const weft_outcome *outcome) {
    struct task *task = task_of(solo);
    if (outcome->code == 0)
        weft_future_set_result(&task->future, task->result);
    else
        set_task_failure(task, outcome);
    weft_future_finish(&task->future);
}

static const struct weft_future_kind plain_kind = {.destroy = destroy};
static const struct weft_solo_hooks plain_hooks = {.run = run_plain,
                                                   .ended = plain_ended,
                                                   .requeued = came_within_reach,
                                                   .release = release,
                                                   .reports_itself = true};

int weft_future_submit_with_sized(weft_future **future, weft_pool *pool, weft_future_fn fn,
                                  void *arg, const weft_future_config *given, size_t size,
                                  size_t task_size) {
    if (!future)
        return weft_fail_null("future");
    *future = NULL;
    if (!fn)
        return weft_fail_null("fn");
    weft_future_config copy;
    const weft_future_config *config = read_config(&copy, given, size, task_size);
    if (config->run_on_failure)
        return weft_fail(WEFT_EINVAL, "run_on_failure is only for a continuation");
    struct weft_set *set;
    int code = weft_destination_resolve(pool, config->group, &set);
    if (code != 0)
        return code;

    struct task *task = make(&plain_kind, sizeof *task, set->pool, WEFT_SOLO_RELEASES);
    if (!task)
        return weft_fail_stock(WEFT_ENOMEM);
    task->future.is_decided = true;
    task->fn.plain = fn;
    code = prepare(task, &plain_hooks, set, arg, config);
    if (code == 0)
        code = weft_solo_submit(&task->solo, false);
    if (code != 0) {
        abandon(task, WEFT_SOLO_RELEASES);
        return code;
    }
    heed_token(task);
    *future = &task->future;
    return 0;
}

int weft_future_submit(weft_future **future, weft_pool *pool, weft_future_fn fn, void *arg) {
    return weft_future_submit_with(future, pool, fn, arg, NULL);
}

/* ---- Continuations ---- */

static bool passes_on_input(const struct continuation *then, const void *result) {
    return result && result == then->input.value && then->edge.input->holder;
}

static int run_continuation(struct weft_solo *solo, void *arg) {
    struct continuation *then = (struct continuation *)task_of(solo);
    if (then->edge.input->failure.error)
        weft_future_mark_seen(then->edge.input);
    void *result = NULL;
    int code = then->task.fn.then(arg, &then->input, &result);
    if (code == 0)
        then->task.result = result;
    else if (!passes_on_input(then, result))
        weft_future_discard_result(&then->task.future, result);
    return code;
}

/* Before it is ready, so that its waiter may take the antecedent's result. */
static void leave_antecedent(struct continuation *then) {
    if (then->is_reading)
        weft_future_give_back(then->edge.input);
    weft_error_release(then->missed);
    weft_future_release(then->edge.input);
}

static void continuation_ended(struct weft_solo *solo, const weft_outcome *outcome) {
    struct task *task = task_of(solo);
    struct continuation *then = (struct continuation *)task;
    if (outcome->code != 0)
        set_task_failure(task, outcome);
    else if (passes_on_input(then, task->result))
        weft_future_share_result(&task->future, then->edge.input);
    else
        weft_future_set_result(&task->future, task->result);
    leave_antecedent(then);
    weft_future_finish(&task->future);
}

/* Ends one that the scheduler does not have. Its failure is set. */
static void skip(struct continuation *then, struct weft_agenda *agenda) {
    weft_future *future = &then->task.future;
    weft_solo_skip(future->solo, future->failure.error);
    leave_antecedent(then);
    weft_future_complete(future, agenda);
    weft_future_let_go(future, CONTINUATION_KEEPS);
}

static void read_antecedent(struct continuation *then) {
    weft_future *antecedent = then->edge.input;
    const weft_error *error = antecedent->failure.error;
    if (!error)
        error = then->missed = weft_future_borrow(antecedent);
    then->is_reading = !error;
    then->input = (weft_input){error ? NULL : antecedent->value, error, antecedent->index};
}

/* False if it has a failure instead. */
static bool is_to_run(struct continuation *then) {
    weft_future *future = &then->task.future;
    /* The scheduler would see this too, but along a chain its discards would nest. */
    const weft_error *reason = token_cause(&then->task);
    if (reason) {
        weft_future_set_failure(future, weft_error_keep(reason));
        future->is_excused = weft_error_code(reason) == WEFT_ECANCELED;
        return false;
    }
    read_antecedent(then);
    if (then->input.error && !then->runs_on_failure) {
        if (then->missed)
            weft_future_set_failure(future, weft_error_keep(then->missed));
        else
            weft_future_inherit_failure(future, then->edge.input);
        return false;
    }
    return true;
}

static void proceed(weft_future *future, struct weft_agenda *agenda) {
    struct continuation *then = (struct continuation *)future;
    if (!is_to_run(then)) {
        skip(then, agenda);
        return;
    }
    if (agenda->leader && !agenda->first && weft_solo_follow(future->solo, agenda->leader))
        return;
    int code = weft_solo_submit(future->solo, true);
    if (code != 0) {
        weft_future_set_failure(future, weft_last_error_claim(code));
        skip(then, agenda);
        return;
    }
    came_within_reach(future->solo);
    weft_future_let_go(future, 1);
}

static void abort_continuation(weft_future *future, struct weft_agenda *agenda) {
    struct continuation *then = (struct continuation *)future;
    weft_future_unlisten(then->edge.input, &then->edge.listener);
    skip(then, agenda);
}

static void hear_antecedent(struct weft_listener *listener, struct weft_agenda *agenda) {
    weft_future *future = ((struct weft_edge *)listener)->dependent;
    weft_lock(&future->lock);
    weft_future_decide_onto(future, agenda);
    weft_unlock(&future->lock);
}

static const struct weft_future_kind continuation_kind = {proceed, abort_continuation, destroy};
static const struct weft_solo_hooks continuation_hooks = {.run = run_continuation,
                                                          .ended = continuation_ended,
                                                          .requeued = came_within_reach,
                                                          .release = release,
                                                          .reports_itself = true};

static void follow(struct continuation *then, weft_future *antecedent) {
    weft_future *future = &then->task.future;
    then->edge = (struct weft_edge){{.hear = hear_antecedent}, antecedent, future};
    if (weft_future_listen(antecedent, &then->edge.listener))
        return;
    struct weft_agenda agenda = {0};
    weft_future_decide_onto(future, &agenda); /* no other thread can reach it yet */
    weft_agenda_run(&agenda);
}

int weft_future_then_with_sized(weft_future **future, weft_future *antecedent, weft_pool *pool,
                                weft_then_fn fn, void *arg, const weft_future_config *given,
                                size_t size, size_t task_size) {
    if (!future)
        return weft_fail_null("future");
    *future = NULL;
    int code = fn ? weft_future_check(antecedent, "antecedent") : weft_fail_null("fn");
    if (code != 0)
        return code;
    weft_future_config copy;
    const weft_future_config *config = read_config(&copy, given, size, task_size);
    struct weft_set *set;
    code = weft_destination_resolve(pool || config->group ? pool : antecedent->pool, config->group,
                                    &set);
    if (code != 0)
        return code;

    struct continuation *then =
        make(&continuation_kind, sizeof *then, set->pool, CONTINUATION_KEEPS);
    if (!then)
        return weft_fail_stock(WEFT_ENOMEM);
    struct task *task = &then->task;
    task->future.edges = &then->edge;
    task->future.edge_count = 1;
    task->fn.then = fn;
    then->runs_on_failure = config->run_on_failure;
    code = prepare(task, &continuation_hooks, set, arg, config);
    if (code != 0) {
        abandon(task, CONTINUATION_KEEPS);
        return code;
    }
    follow(then, antecedent);
    heed_token(task);
    *future = &task->future;
    return 0;
}

int weft_future_then(weft_future **future, weft_future *antecedent, weft_then_fn fn, void *arg) {
    return weft_future_then_with(future, antecedent, NULL, fn, arg, NULL);
}
