/* Weft's limits, priorities, lanes and cancellation. */
#include "harness/measure.h"
#include "operations.h"

#define DISTANT WEFT_MS(1000 * DISTANT_SECONDS)

void start_bounded(size_t places) {
    weft_pool_config config = {
        .max_workers = THREADS, .max_queued = places, .backpressure.when_full = WEFT_FULL_BLOCK};
    check(weft_pool_create(&pool, &config));
}

void submit_levels(struct task task, size_t count) {
    weft_priority level = WEFT_REALTIME;
    for (size_t i = 0; i < count; i++) {
        check(weft_submit_at(pool, level, task.fn, task.arg));
        level = level == WEFT_BACKGROUND ? WEFT_REALTIME : level + 1;
    }
}

void submit_configured(struct task task, size_t count, const weft_task_config *config) {
    for (size_t i = 0; i < count; i++)
        check(weft_submit_with(pool, task.fn, task.arg, config));
}

void submit_timed(struct task task, size_t count) {
    submit_configured(task, count, &(weft_task_config){.timeout = DISTANT});
}

void submit_token(struct task task, size_t count) {
    static weft_token *token;
    if (!token)
        check(weft_token_create(&token, NULL));
    submit_configured(task, count, &(weft_task_config){.token = token});
}

/* ---- Lanes ---- */

static weft_group **lanes;
static size_t lane_count;

static void open_lanes(size_t count, const weft_group_config *config) {
    lanes = allocate(count, sizeof(weft_group *));
    lane_count = count;
    for (size_t i = 0; i < count; i++)
        check(weft_group_create(&lanes[i], pool, config));
}

void serial_lanes(size_t count) {
    open_lanes(count, &(weft_group_config){.max_running = 1});
}

void measured_lanes(size_t count) {
    open_lanes(count, &(weft_group_config){.max_running = 1, .measure = true});
}

void wide_lanes(size_t count) {
    open_lanes(count, &(weft_group_config){.max_running = 2});
}

void feed_lanes(struct feed feed) {
    for (uint64_t turn = feed.first_turn; turn < feed.first_turn + feed.turns; turn++) {
        for (size_t i = 0; i < lane_count; i++)
            check(weft_group_submit(lanes[i], feed.fn, ticket_for(i, turn)));
    }
}

/* ---- Cancellation ---- */

uint64_t cancel_tokens(size_t count) {
    static weft_token *tokens[MAX_HANDLES];
    for (size_t i = 0; i < count; i++)
        check(weft_token_create(&tokens[i], i == 0 ? NULL : tokens[0]));
    weft_token_cancel(tokens[0]);
    uint64_t canceled = 0;
    for (size_t i = 0; i < count; i++) {
        canceled += weft_token_reason(tokens[i]) != NULL;
        weft_token_destroy(tokens[i]);
    }
    return canceled;
}

static void count_call(const weft_error *reason, void *calls) {
    (void)reason;
    ++*(uint64_t *)calls;
}

uint64_t cancel_callbacks(size_t count) {
    static weft_subscription *subscriptions[MAX_HANDLES];
    weft_token *token;
    uint64_t calls = 0;
    check(weft_token_create(&token, NULL));
    for (size_t i = 0; i < count; i++)
        check(weft_token_subscribe(&subscriptions[i], token, count_call, &calls));
    weft_token_cancel(token);
    for (size_t i = 0; i < count; i++)
        weft_subscription_destroy(subscriptions[i]);
    weft_token_destroy(token);
    return calls;
}

static int never_fires(void *arg) {
    (void)arg;
    fail("a canceled timer does not fire");
}

uint64_t cancel_timers(size_t count) {
    static weft_timer *timers[MAX_HANDLES];
    const weft_timer_config config = {.delay = DISTANT};
    for (size_t i = 0; i < count; i++)
        check(weft_timer_create(&timers[i], pool, never_fires, NULL, &config));
    uint64_t canceled = 0;
    for (size_t i = 0; i < count; i++) {
        weft_timer_cancel(timers[i]);
        canceled += weft_timer_check(timers[i]) == WEFT_ECANCELED;
        check(weft_timer_destroy(timers[i]));
    }
    return canceled;
}
