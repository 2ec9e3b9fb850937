/* Promise 3: progress. Where it is broken, these tests hang. */
#include "support/fixtures.h"

static struct target target;

START_TEST(work_starts_though_nobody_waits) {
    struct latch ran = {0};
    target = target_create(_i, 1, NULL);
    REQUIRE_OK(target_submit(target, raise_latch, &ran));
    EVENTUALLY(latch_count(&ran) == 1);
    REQUIRE_OK(target_destroy(target));
}
END_TEST

enum { FOLLOWERS = 200 };
static struct latch followers;

static int await_followers(void *unused) {
    (void)unused;
    latch_wait(&followers, FOLLOWERS);
    return 0;
}

/* Empty tasks come first, so that the worker is claiming many at a time when it blocks. */
START_TEST(tasks_claimed_behind_a_blocked_one_are_taken) {
    for (int leaders = 0; leaders < 200; leaders += 13) {
        followers = (struct latch){0};
        target = target_create(_i, 2, NULL);
        weft_task batch[200 + 1 + FOLLOWERS];
        size_t count = 0;
        while (count < (size_t)leaders)
            batch[count++] = (weft_task){do_nothing, NULL};
        batch[count++] = (weft_task){await_followers, NULL};
        for (int i = 0; i < FOLLOWERS; i++)
            batch[count++] = (weft_task){raise_latch, &followers};
        REQUIRE_OK(target_submit_batch(target, batch, count));
        ck_assert_int_eq(target_destroy(target), 0);
    }
}
END_TEST

START_TEST(a_new_worker_takes_what_a_blocked_one_claimed) {
    struct gate gate = {0};
    target = target_create(_i, 1, NULL);
    weft_pool_pause(target.pool);
    REQUIRE_OK(target_submit(target, stop_at_gate, &gate));
    for (int i = 0; i < FOLLOWERS; i++)
        REQUIRE_OK(target_submit(target, raise_latch, &followers));
    weft_pool_resume(target.pool);
    latch_wait(&gate.entered, 1);
    REQUIRE_OK(weft_pool_add_workers(target.pool, 1));
    EVENTUALLY(latch_count(&followers) == FOLLOWERS);
    open_gate(&gate);
    REQUIRE_OK(target_destroy(target));
}
END_TEST

static int spawn_then_block(void *unused) {
    for (int i = 0; i < FOLLOWERS; i++)
        REQUIRE_OK(target_submit(target, raise_latch, &followers));
    return await_followers(unused);
}

START_TEST(the_children_of_a_blocked_task_are_taken) {
    target = target_create(_i, 2, NULL);
    REQUIRE_OK(target_submit(target, spawn_then_block, NULL));
    ck_assert_int_eq(target_destroy(target), 0);
}
END_TEST

static int submit_attendees(void *arg) {
    struct meeting *meeting = arg;
    for (unsigned i = 1; i < meeting->size; i++)
        REQUIRE_OK(target_submit(target, attend, meeting));
    return attend(meeting);
}

START_TEST(a_burst_wakes_as_many_workers_as_it_needs) {
    target = target_create(_i, 8, NULL);
    for (int round = 0; round < 100; round++) {
        struct meeting meeting = {.size = 8};
        weft_task batch[8];
        for (size_t i = 0; i < COUNT_OF(batch); i++)
            batch[i] = (weft_task){attend, &meeting};
        REQUIRE_OK(round % 2 ? target_submit(target, submit_attendees, &meeting)
                             : target_submit_batch(target, batch, COUNT_OF(batch)));
        ck_assert_int_eq(target_wait(target), 0);
    }
    REQUIRE_OK(target_destroy(target));
}
END_TEST

static atomic_uint respawns, stop;

static int respawn(void *unused) {
    respawns++;
    return stop ? 0 : target_submit(target, respawn, unused);
}

START_TEST(respawning_tasks_do_not_starve_an_outside_one) {
    target = target_create(_i, 1, NULL);
    weft_group *other = group_in(target.pool);
    for (int i = 0; i < 4; i++)
        REQUIRE_OK(target_submit(target, respawn, NULL));
    EVENTUALLY(respawns > 1000);
    struct latch ran = {0};
    REQUIRE_OK(weft_group_submit(other, raise_latch, &ran));
    latch_wait(&ran, 1);
    REQUIRE_OK(weft_submit(target.pool, count_run, &stop));
    ck_assert_int_eq(weft_pool_wait(target.pool), 0);
    REQUIRE_OK(weft_group_destroy(other));
    REQUIRE_OK(target_destroy(target));
}
END_TEST

/* The gap before each submit sweeps over the time that a worker takes to sleep, or to leave.
 * Nothing waits on the pool, as a wait might make up for a lost wake-up. */
static void trickle(int kind, weft_duration idle_timeout, unsigned max_workers) {
    target.pool = POOL(.max_workers = max_workers, .idle_timeout = idle_timeout);
    target.group = kind == TARGET_GROUP ? group_in(target.pool) : NULL;
    struct latch ran = {0};
    for (unsigned round = 1; round <= SCALED(1500); round++) {
        int64_t resume_at = monotonic_now() + (int64_t)(round * 677 % 100000);
        while (monotonic_now() < resume_at) {
        }
        REQUIRE_OK(target_submit(target, raise_latch, &ran));
        latch_wait(&ran, round);
    }
    ck_assert_int_eq(target_destroy(target), 0);
}

START_TEST(a_submit_that_races_with_sleep_is_not_lost) {
    trickle(_i, WEFT_FOREVER, 1);
    trickle(_i, WEFT_FOREVER, 3);
}
END_TEST

START_TEST(a_submit_that_races_with_retirement_is_not_lost) {
    trickle(_i, 1000, 1);
    trickle(_i, 1000, 3);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("progress");
    SUITE_ADD_LOOPS(
        suite, TARGET_KINDS, work_starts_though_nobody_waits,
        tasks_claimed_behind_a_blocked_one_are_taken, a_new_worker_takes_what_a_blocked_one_claimed,
        the_children_of_a_blocked_task_are_taken, a_burst_wakes_as_many_workers_as_it_needs,
        respawning_tasks_do_not_starve_an_outside_one, a_submit_that_races_with_sleep_is_not_lost,
        a_submit_that_races_with_retirement_is_not_lost);
    return suite;
}
