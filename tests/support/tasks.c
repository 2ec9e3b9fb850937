#include "support/fixtures.h"

#include <string.h>

void require_error(const char *file, int line, const char *call, int result, int code,
                   const char *text) {
    require_equal(file, line, call, result, code);
    require_equal(file, line, "the last error's code", weft_error_code(weft_last_error()), code);
    const char *message = weft_error_message(weft_last_error());
    if (strstr(message, text) == NULL)
        require_failed(file, line, "\"%s\" does not mention \"%s\"", message, text);
}

int do_nothing(void *unused) {
    (void)unused;
    return 0;
}

int never_runs(void *unused) {
    (void)unused;
    require_failed(__FILE__, __LINE__, "a task ran that must not");
}

int count_run(void *counter) {
    return count_range(0, 1, counter);
}

int raise_latch(void *latch) {
    latch_raise(latch);
    return 0;
}

int await_latch(void *latch) {
    latch_wait(latch, 1);
    return 0;
}

int store_thread(void *thread) {
    *(pthread_t *)thread = pthread_self();
    return 0;
}

int store_thread_id(void *id) {
    *(int *)id = thread_id();
    return 0;
}

int await_cancel(void *started) {
    latch_raise(started);
    EVENTUALLY(weft_check() != 0);
    return weft_check();
}

int fail_plainly(void *unused) {
    (void)unused;
    return weft_fail(TASK_FAILURE, TASK_MESSAGE);
}

int fail_and_keep(void *error) {
    int code = fail_plainly(NULL);
    *(const weft_error **)error = weft_error_keep(weft_last_error());
    return code;
}

int wait_for_target(void *target) {
    return target_wait(*(struct target *)target);
}

int shut_down_target(void *target) {
    return target_shutdown(*(struct target *)target);
}

int skip_range(size_t begin, size_t end, void *unused) {
    (void)unused;
    REQUIRE(begin < end);
    return 0;
}

int count_range(size_t begin, size_t end, void *counter) {
    atomic_fetch_add_explicit((atomic_uint *)counter, (unsigned)(end - begin),
                              memory_order_relaxed);
    return 0;
}

int stop_at_gate(void *arg) {
    struct gate *gate = arg;
    latch_raise(&gate->entered);
    latch_wait(&gate->open, 1);
    return 0;
}

void open_gate(struct gate *gate) {
    latch_raise(&gate->open);
}

void occupy_workers(weft_pool *pool, struct gate *gate, unsigned count) {
    /* A hook of its own keeps the pool's from taking the gate for a record. */
    weft_task_config config = {.done = ignore_done};
    for (unsigned i = 0; i < count; i++)
        REQUIRE_OK(weft_submit_with(pool, stop_at_gate, gate, &config));
    latch_wait(&gate->entered, count);
}

int attend(void *arg) {
    struct meeting *meeting = arg;
    latch_meet(&meeting->arrived, meeting->size);
    return 0;
}

int record_run(void *arg) {
    struct record *record = arg;
    REQUIRE_EQ(record->dones, 0);
    record->runs++;
    return 0;
}

void record_done(void *arg, const weft_outcome *outcome) {
    struct record *record = arg;
    REQUIRE_EQ(weft_error_code(outcome->error), outcome->code);
    record->dones++;
    record->code = outcome->code;
    record->ran = outcome->ran;
}

void ignore_done(void *unused, const weft_outcome *outcome) {
    (void)unused;
    (void)outcome;
}

bool ran_once(const struct record *record) {
    return record->runs == 1 && record->dones == 1 && record->ran && record->code == 0;
}

bool was_discarded(const struct record *record) {
    return record->runs == 0 && record->dones == 1 && !record->ran &&
           record->code == WEFT_ECANCELED;
}

static char marks[256];

int leave_mark(void *letter) {
    size_t length = strlen(marks);
    REQUIRE(length + 1 < sizeof marks);
    marks[length] = *(const char *)letter;
    return 0;
}

const char *trail(void) {
    return marks;
}

int dwell(void *arg) {
    struct gauge *gauge = arg;
    unsigned inside = ++gauge->inside;
    unsigned peak = gauge->peak;
    while (peak < inside && !atomic_compare_exchange_weak(&gauge->peak, &peak, inside)) {
    }
    linger(1);
    gauge->inside--;
    return 0;
}

struct handover {
    weft_fn fn;
    void *arg;
    pthread_t giver;
    struct latch taken;
    atomic_bool claimed;
};

static int take_over(void *arg) {
    struct handover *handover = arg;
    REQUIRE(!pthread_equal(pthread_self(), handover->giver));
    latch_raise(&handover->taken);
    return handover->fn(handover->arg);
}

int as_stolen_job(weft_fn fn, void *arg) {
    struct handover handover = {.fn = fn, .arg = arg, .giver = pthread_self()};
    return weft_both(await_latch, &handover.taken, take_over, &handover);
}

static int take_over_if_helper(size_t begin, size_t end, unsigned slot, void *arg) {
    (void)begin, (void)end, (void)slot;
    struct handover *handover = arg;
    if (pthread_equal(pthread_self(), handover->giver))
        return await_latch(&handover->taken);
    return atomic_exchange(&handover->claimed, true) ? 0 : take_over(handover);
}

int as_helper_body(weft_pool *pool, weft_fn fn, void *arg) {
    struct handover handover = {.fn = fn, .arg = arg, .giver = pthread_self()};
    return weft_for_with(pool, 2, take_over_if_helper, &handover, &(weft_loop_config){.grain = 1});
}
