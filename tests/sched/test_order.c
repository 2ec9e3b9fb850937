/* Promise 2: order. Every pool here has one worker, so that the order of starts shows. */
#include "support/fixtures.h"

enum { TASKS = 6000, BATCH = 50 };
static weft_pool *pool;
static weft_group *groups[2];

/* A task's argument is its place in `start_of`, which is in the order of submission. */
static unsigned start_of[TASKS], starts;
static weft_group *group_of[TASKS];
static unsigned submitted;

static int note_start(void *start) {
    *(unsigned *)start = starts++;
    return 0;
}

static int note_start_through_copy(void *copy) {
    return note_start(*(void **)copy);
}

static void *next_task(weft_group *group) {
    group_of[submitted] = group;
    return &start_of[submitted++];
}

/* The form and the destination vary with `step`, out of phase, so that all pairs occur. */
static void submit_some(unsigned step, unsigned group_count) {
    unsigned destination = step / 3 % (group_count + 1);
    struct target target = {pool, destination < group_count ? groups[destination] : NULL};
    void *arg = next_task(target.group);
    if (step % 7 == 0 && submitted + BATCH <= TASKS) {
        weft_task batch[BATCH] = {{note_start, arg}};
        for (int i = 1; i < BATCH; i++)
            batch[i] = (weft_task){note_start, next_task(target.group)};
        REQUIRE_OK(target_submit_batch(target, batch, BATCH));
    } else if (step % 7 == 1) {
        REQUIRE_OK(target_submit_copy(target, note_start_through_copy, &arg, sizeof arg));
    } else if (step % 7 == 2) {
        REQUIRE_OK(target_submit_with(target, note_start, arg, &(weft_task_config){.name = "n"}));
    } else {
        REQUIRE_OK(target_submit(target, note_start, arg));
    }
}

static void submit_until(unsigned total, unsigned group_count) {
    for (unsigned step = 0; submitted < total; step++)
        submit_some(step, group_count);
}

static void set_up(void) {
    pool = POOL(.max_workers = 1, .max_threads = 1);
    groups[0] = group_in(pool);
    groups[1] = group_in(pool);
}

static void finish(void) {
    REQUIRE_OK(weft_pool_wait(pool));
    REQUIRE_OK(weft_group_destroy(groups[0]));
    REQUIRE_OK(weft_group_destroy(groups[1]));
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_eq(starts, TASKS);
}

static void require_submission_order(void) {
    for (unsigned i = 0; i < TASKS; i++)
        REQUIRE_EQ(start_of[i], i);
}

START_TEST(outside_submits_start_in_order) {
    set_up();
    submit_until(TASKS, 2);
    finish();
    require_submission_order();
}
END_TEST

START_TEST(a_backlog_starts_in_order) {
    set_up();
    weft_pool_pause(pool);
    submit_until(TASKS, 2);
    weft_pool_resume(pool);
    finish();
    require_submission_order();
}
END_TEST

START_TEST(pausing_does_not_reorder) {
    set_up();
    for (unsigned total = 200; total <= TASKS; total += 200) {
        submit_until(total, 2);
        weft_pool_pause(pool);
        linger(1);
        weft_pool_resume(pool);
    }
    finish();
    require_submission_order();
}
END_TEST

static int submit_in_turns(void *lock) {
    for (unsigned step = 0;; step++) {
        pthread_mutex_lock(lock);
        bool more = submitted < TASKS;
        if (more)
            submit_some(step, 2);
        pthread_mutex_unlock(lock);
        if (!more)
            return 0;
        if (step % 8 == 0)
            linger(1);
    }
}

START_TEST(order_holds_across_submitters) {
    set_up();
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct call submitters[3];
    for (size_t i = 0; i < COUNT_OF(submitters); i++)
        call_start(&submitters[i], submit_in_turns, &lock);
    for (size_t i = 0; i < COUNT_OF(submitters); i++)
        REQUIRE_OK(call_finish(&submitters[i]));
    finish();
    require_submission_order();
}
END_TEST

static int submit_second_third(void *gate) {
    stop_at_gate(gate);
    submit_until(TASKS / 3 * 2, 0);
    return stop_at_gate((struct gate *)gate + 1);
}

START_TEST(what_a_task_submits_takes_its_place_in_line) {
    set_up();
    struct gate gates[2] = {0};
    REQUIRE_OK(weft_submit(pool, submit_second_third, gates));
    submit_until(TASKS / 3, 2);
    open_gate(&gates[0]);
    latch_wait(&gates[1].entered, 1);
    submit_until(TASKS, 2);
    open_gate(&gates[1]);
    finish();
    require_submission_order();
}
END_TEST

static int submit_the_rest(void *gate) {
    stop_at_gate(gate);
    submit_until(TASKS, 2);
    return 0;
}

START_TEST(only_what_a_task_submits_to_a_group_may_go_ahead) {
    set_up();
    struct gate gate = {0};
    REQUIRE_OK(weft_submit(pool, submit_the_rest, &gate));
    submit_until(TASKS / 2, 2);
    open_gate(&gate);
    weft_group *const destinations[] = {NULL, groups[0], groups[1]};
    REQUIRE_OK(weft_pool_wait(pool));

    for (size_t d = 0; d < COUNT_OF(destinations); d++) {
        unsigned latest = 0;
        for (unsigned i = 0; i < TASKS; i++) {
            if (group_of[i] == destinations[d] || group_of[i] == NULL)
                REQUIRE(start_of[i] >= latest);
            if (group_of[i] == destinations[d])
                latest = start_of[i];
        }
    }
    finish();
}
END_TEST

static int fill_and_help(void *unused) {
    (void)unused;
    while (submitted < TASKS)
        REQUIRE_OK(weft_group_submit(groups[0], note_start, next_task(groups[0])));
    return weft_group_wait(groups[0]);
}

START_TEST(a_waiter_runs_a_group_in_order) {
    set_up();
    REQUIRE_OK(weft_submit(pool, fill_and_help, NULL));
    finish();
    require_submission_order();
}
END_TEST

Suite *test_suite(void) {
    return SUITE("order", outside_submits_start_in_order, a_backlog_starts_in_order,
                 pausing_does_not_reorder, order_holds_across_submitters,
                 what_a_task_submits_takes_its_place_in_line,
                 only_what_a_task_submits_to_a_group_may_go_ahead, a_waiter_runs_a_group_in_order);
}
