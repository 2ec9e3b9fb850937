/* A failure reaches its waiters as the same object, which is freed once, after its last use. */
#include "kit.h"

enum { CODE = 42 };

static target to;

struct failure {
    const weft_error *error;
    int frees;
};

static void note_free(void *failure) {
    ((struct failure *)failure)->frees++;
}

static int fail(void *arg) {
    struct failure *failure = arg;
    int code = weft_fail_with(&(weft_error_config){.payload = arg, .destroy_payload = note_free},
                              CODE, "failed");
    failure->error = weft_last_error();
    return code;
}

static void check_is(const weft_error *error, const struct failure *failure) {
    SIM_CHECK(error == failure->error);
    SIM_CHECK(weft_error_payload(error) == failure);
    OK(failure->frees);
}

SCENARIO(failures_reach_the_waiter_unchanged) {
    struct failure failures[2] = {0};
    to = pool_or_new_group(NEW_POOL(.max_workers = 2));
    weft_task tasks[] = {{fail, &failures[0]}, {fail, &failures[1]}};
    OK(submit_batch_to(to, tasks, COUNT_OF(tasks)));
    SIM_CHECK_EQ(wait_on(to), CODE);
    SIM_CHECK_EQ(weft_failure_count(), 2);
    SIM_CHECK(weft_failure_at(0)->error == weft_last_error());
    for (size_t i = 0; i < 2; i++)
        check_is(weft_failure_at(i)->error, &failures[weft_failure_at(i)->index]);
    OK(wait_on(to));
    weft_clear_error();
    OK(destroy_target(to));
    SIM_CHECK(failures[0].frees == 1 && failures[1].frees == 1);
}

static int heard;

static void wait_and_listen(void *failure) {
    if (wait_on(to) == 0)
        return;
    check_is(weft_last_error(), failure);
    SIM_CHECK_EQ(weft_failure_count(), 1);
    sim_tally(&heard, 1);
}

static int fail_after_gate(void *failure) {
    wait_at_gate(weft_context());
    return fail(failure);
}

SCENARIO(overlapping_waits_get_the_same_answer) {
    struct failure failure = {0};
    gate held = {0};
    to = pool_or_new_group(NEW_POOL(.max_workers = 1));
    OK(submit_with_to(to, fail_after_gate, &failure, &(weft_task_config){.context = &held}));
    sim_thread *one = sim_spawn(wait_and_listen, &failure);
    sim_thread *other = sim_spawn(wait_and_listen, &failure);
    sim_settle();
    open_gate(&held);
    sim_join(one);
    sim_join(other);
    SIM_CHECK_EQ(heard, 2);
    OK(destroy_target(to));
    SIM_CHECK_EQ(failure.frees, 1);
}

/* The waiter's reference and the group's are given up on two threads, in either order. */
static sim_latch listened;

static void listen_and_linger(void *failure) {
    SIM_CHECK_EQ(wait_on(to), CODE);
    sim_latch_signal(&listened);
    SIM_CHECK(weft_error_payload(weft_failure_at(0)->error) == failure);
}

SCENARIO(report_outlives_its_set) {
    struct failure failure = {0};
    to = pool_or_new_group(NEW_POOL(.max_workers = 1));
    OK(submit_to(to, fail, &failure));
    sim_thread *listener = sim_spawn(listen_and_linger, &failure);
    sim_latch_wait(&listened, 1);
    OK(destroy_target(to));
    sim_join(listener);
    SIM_CHECK_EQ(failure.frees, 1);
}

static sim_latch started;

static int fail_once_started(void *failure) {
    sim_latch_wait(&started, 1);
    return fail(failure);
}

static void cancel_on_failure(void *arg, const weft_outcome *outcome) {
    check_is(outcome->error, arg);
    cancel_target(to);
}

SCENARIO(cancellation_never_replaces_its_cause) {
    struct failure failure = {0};
    to = pool_or_new_group(NEW_POOL(.max_workers = 2));
    item queued = {.to = to};
    OK(submit_to(to, await_cancel, &started));
    OK(submit_with_to(to, fail_once_started, &failure,
                      &(weft_task_config){.done = cancel_on_failure}));
    offer_with_hook(&queued);
    SIM_CHECK_EQ(wait_on(to), CODE);
    check_is(weft_last_error(), &failure);
    SIM_CHECK_EQ(destroy_target(to), check_if_dropped(&queued) ? CODE : 0);
}

static int pass_on_through_a_join(void *failure) {
    weft_job job;
    weft_fork(&job, fail, failure);
    dawdle();
    return weft_join(&job);
}

static int pass_on_through_a_group(void *failure) {
    weft_group *own = new_group(NULL);
    OK(weft_group_submit(own, pass_on_through_a_join, failure));
    dawdle();
    return weft_group_destroy(own);
}

SCENARIO(failure_travels_through_joins_and_waits) {
    struct failure failure = {0};
    weft_pool *pool = NEW_POOL(.max_workers = 2 + sim_random(2));
    SIM_CHECK_EQ(weft_run(pool, pass_on_through_a_group, &failure), CODE);
    check_is(weft_last_error(), &failure);
    weft_clear_error();
    OK(weft_pool_destroy(pool));
    SIM_CHECK_EQ(failure.frees, 1);
}

static int fail_twice(void *arg) {
    struct failure *failures = arg;
    SIM_CHECK_EQ(weft_both(fail, &failures[0], fail, &failures[1]), CODE);
    check_is(weft_last_error(), &failures[0]);
    OK(weft_group_destroy(to.group));
    return CODE;
}

SCENARIO(uncollected_failures_are_logged, .cost = 2) {
    struct failure failures[2] = {0};
    count_logs();
    to.pool = NEW_POOL(.max_workers = 2);
    to.group = new_group(to.pool);
    OK(weft_group_submit(to.group, fail_twice, failures));
    OK(weft_pool_wait(to.pool));
    SIM_CHECK_EQ(stats_of(to.pool).uncollected, 2);
    SIM_CHECK_EQ(logs_at(WEFT_LOG_ERROR), 2);
    OK(weft_pool_destroy(to.pool));
}

static void read_and_release(void *error) {
    SIM_CHECK_EQ(weft_error_code(weft_error_cause(error)), CODE);
    weft_error_release(error);
}

SCENARIO(last_reference_frees_an_error, .cost = 2) {
    struct failure failure = {0};
    fail(&failure);
    weft_fail_with(&(weft_error_config){.cause = weft_last_error()}, 1, "wrapped");
    void *error = (void *)weft_error_keep(weft_error_keep(weft_last_error()));
    weft_clear_error();
    race(read_and_release, error, read_and_release, error, 3);
    SIM_CHECK_EQ(failure.frees, 1);
}

static void fail_and_clear(void *arg) {
    (void)arg;
    for (int i = 0; i < 2; i++) {
        struct failure failure = {0};
        SIM_CHECK_EQ(fail(&failure), CODE);
        check_is(weft_last_error(), &failure);
        weft_clear_error();
    }
}

SCENARIO(reserve_errors_change_hands, .cost = 2) {
    sim_inject(SIM_ALLOCATION, 1, true);
    race(fail_and_clear, NULL, fail_and_clear, NULL, 10);
}
