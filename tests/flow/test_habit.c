/* A loop that has always been short, and then is not. */
#include "support/fixtures.h"

enum { WORKERS = 4, ITERATIONS = 64 };

static enum { SHORT, BLOCKS_EVERYWHERE, BLOCKS_AT_FIRST } phase;

/* One function for all phases, since a habit belongs to the body. */
static int changeable(size_t begin, size_t end, void *meeting) {
    if (phase == BLOCKS_EVERYWHERE) {
        attend(meeting);
        linger(1); /* a quick meeting could pass for a short run */
    } else if (phase == BLOCKS_AT_FIRST && begin < WORKERS) {
        REQUIRE_EQ(end - begin, 1); /* or the meeting could never be full */
        attend(meeting);
    }
    return 0;
}

/* Habits pass through several manners, and only some runs of each are timed. */
static const int short_runs[] = {10, 21, 70, 75, 100, 203, 1000, 1007};

START_TEST(a_short_loop_that_turns_to_blocking_is_shared_by_all_workers) {
    weft_pool *pool = POOL(.min_workers = WORKERS, .max_workers = WORKERS);
    for (int i = 0; i < short_runs[_i]; i++)
        REQUIRE_OK(weft_for(pool, ITERATIONS, changeable, NULL));

    struct meeting surprise = {.size = WORKERS};
    phase = BLOCKS_EVERYWHERE;
    REQUIRE_OK(weft_for(pool, ITERATIONS, changeable, &surprise));

    /* One long run ends the habit, so neighbouring iterations can go to different threads. */
    struct meeting neighbours = {.size = WORKERS};
    phase = BLOCKS_AT_FIRST;
    REQUIRE_OK(weft_for(pool, ITERATIONS, changeable, &neighbours));
    ck_assert_uint_eq(latch_count(&neighbours.arrived), WORKERS);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("habit");
    suite_add_loop(suite, a_short_loop_that_turns_to_blocking_is_shared_by_all_workers,
                   COUNT_OF(short_runs));
    return suite;
}
