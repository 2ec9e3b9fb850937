/* What past or waiting users of a pool cost it: memory, stations to scan, and wake-ups. */
#define _GNU_SOURCE
#include "sched/pool.h"
#include "support/fixtures.h"

#include <sys/resource.h>

static weft_pool *pool;

static int submit_then_idle(void *gate) {
    REQUIRE_OK(weft_submit(pool, do_nothing, NULL));
    return stop_at_gate(gate);
}

enum { SEGMENT_SLOTS = 512, SEGMENT_BYTES = 13 << 10 };

static void use_up_a_segment(void) {
    for (int i = 0; i < SEGMENT_SLOTS; i++)
        REQUIRE_OK(weft_submit(pool, do_nothing, NULL));
    REQUIRE_OK(weft_pool_wait(pool));
}

START_TEST(idle_submitters_keep_a_bounded_number_of_segments) {
    enum { IDLERS = 24, SPARE = 8 };
    use_test_allocator();
    pool = POOL(.min_workers = 1, .max_workers = 1);
    size_t before = live_bytes();
    struct gate gate = {0};
    struct call idlers[IDLERS];
    for (unsigned i = 0; i < IDLERS; i++) {
        use_up_a_segment(); /* so that each pins a different one */
        call_start(&idlers[i], submit_then_idle, &gate);
        latch_wait(&gate.entered, i + 1);
    }
    for (int i = 0; i < 4 * IDLERS; i++)
        use_up_a_segment();
    ck_assert_uint_le((peak_bytes() - before) / SEGMENT_BYTES, 2 * IDLERS + SPARE);

    open_gate(&gate);
    for (int i = 0; i < IDLERS; i++)
        REQUIRE_OK(call_finish(&idlers[i]));
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

enum { COPIES = 100, MOST_BYTES_A_COPY = 1024, CHUNK_BYTES = 16 << 10 };

static int submit_a_copy(void *destination) {
    long value = 0;
    return weft_submit_copy(destination, do_nothing, &value, sizeof value);
}

START_TEST(a_queued_copy_pins_none_of_the_copies_for_another_pool) {
    use_test_allocator();
    pool = POOL(.min_workers = 1, .max_workers = 1);
    weft_pool *busy = POOL(.min_workers = 1, .max_workers = 1);
    weft_pool_pause(pool);
    size_t before = live_bytes();
    for (int i = 0; i < COPIES; i++) {
        REQUIRE_OK(submit_a_copy(pool));
        for (int j = 0; j < 255; j++)
            REQUIRE_OK(submit_a_copy(busy));
    }
    REQUIRE_OK(weft_pool_destroy(busy));
    ck_assert_uint_lt(live_bytes(), before + CHUNK_BYTES + (size_t)COPIES * MOST_BYTES_A_COPY);
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

static int submit_copies(void *count) {
    for (int i = 0; i < *(int *)count; i++)
        REQUIRE_OK(submit_a_copy(pool));
    return 0;
}

START_TEST(a_short_lived_submitter_leaves_little_behind) {
    use_test_allocator();
    pool = POOL(.min_workers = 1, .max_workers = 1);
    weft_pool_pause(pool);
    size_t before = live_bytes();
    int each = 1 + _i;
    for (int i = 0; i < COPIES; i += each) {
        struct call submitter;
        call_start(&submitter, submit_copies, &each);
        REQUIRE_OK(call_finish(&submitter));
    }
    ck_assert_uint_lt((live_bytes() - before) / COPIES, MOST_BYTES_A_COPY);
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

static unsigned linked_stations(void) {
    unsigned count = 0;
    WEFT_EACH_STATION (station, pool)
        count++;
    return count;
}

START_TEST(scans_are_short_again_after_a_burst_of_stand_ins) {
    enum { WAITERS = 24 };
    struct target other = target_create(TARGET_GROUP, 1, NULL);
    struct gate awaited = {0}, survivor = {0};
    REQUIRE_OK(target_submit(other, stop_at_gate, &awaited));
    pool = POOL(.max_workers = 1);
    for (int i = 0; i < WAITERS; i++)
        REQUIRE_OK(weft_submit(pool, wait_for_target, &other));
    /* The newest stand-in stays, so the stations that empty are all below an occupied one. */
    occupy_workers(pool, &survivor, 1);
    ck_assert_uint_gt(weft_pool_workers(pool), WAITERS);
    ck_assert_uint_lt(linked_stations(), WAITERS / 2); /* most of the blocked are hidden */

    open_gate(&awaited);
    EVENTUALLY(weft_pool_workers(pool) == 1);
    ck_assert_uint_eq(linked_stations(), 2); /* the bottom one is always linked */
    open_gate(&survivor);
    REQUIRE_OK(weft_pool_destroy(pool));
    REQUIRE_OK(target_destroy(other));
}
END_TEST

static long sleeps_so_far(void) {
    struct rusage usage;
    REQUIRE_OK(getrusage(RUSAGE_THREAD, &usage));
    return usage.ru_nvcsw;
}

static long sleeps_in_wait;

static int count_sleeps_in_wait(void *group) {
    long before = sleeps_so_far();
    int code = weft_group_wait(group);
    sleeps_in_wait = sleeps_so_far() - before;
    return code;
}

START_TEST(a_submit_does_not_wake_an_outside_waiter) {
    enum { SUBMITS = 50 };
    pool = POOL(.max_workers = 1);
    weft_group *group = group_in(pool);
    struct gate gate = {0};
    REQUIRE_OK(weft_group_submit(group, stop_at_gate, &gate));
    struct call waiter;
    call_start(&waiter, count_sleeps_in_wait, group);
    call_await_blocked(&waiter);
    for (int i = 0; i < SUBMITS; i++) {
        REQUIRE_OK(weft_group_submit(group, do_nothing, NULL));
        EVENTUALLY(stays_asleep(waiter.id, 1)); /* or several wakes could count as one */
    }
    open_gate(&gate);
    REQUIRE_OK(call_finish(&waiter));
    ck_assert_int_lt(sleeps_in_wait, SUBMITS / 2); /* locks and page faults may add a few */
    REQUIRE_OK(weft_group_destroy(group));
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("footprint", idle_submitters_keep_a_bounded_number_of_segments,
                         a_queued_copy_pins_none_of_the_copies_for_another_pool,
                         scans_are_short_again_after_a_burst_of_stand_ins,
                         a_submit_does_not_wake_an_outside_waiter);
    suite_add_loop(suite, a_short_lived_submitter_leaves_little_behind, 2);
    return suite;
}
