/* The linker sends clock_gettime through the wrapper, which shifts the wall clock for this process
 * alone. A wait that read it, or gave the kernel a deadline made from it, would be an hour out. */
#define _POSIX_C_SOURCE 200809L
#include "support/fixtures.h"

#include <time.h>

static time_t step_seconds;
static atomic_int steps; /* one more at each reading */

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
int __real_clock_gettime(clockid_t clock, struct timespec *now);

int __wrap_clock_gettime(clockid_t clock, struct timespec *now) {
    int result = __real_clock_gettime(clock, now);
    if (result == 0 && clock == CLOCK_REALTIME)
        now->tv_sec += ++steps * step_seconds;
    return result;
}
/* NOLINTEND(bugprone-reserved-identifier) */

START_TEST(steps_of_the_wall_clock_have_no_effect) {
    step_seconds = _i ? 3600 : -3600;
    struct gate gate = {0};
    weft_pool *pool = POOL(.max_workers = 1, .idle_timeout = WEFT_MS(20));
    weft_group *group = group_in(pool);
    REQUIRE_OK(weft_group_submit(group, stop_at_gate, &gate));

    int64_t began = monotonic_now();
    ck_assert_int_eq(weft_pool_wait_for(pool, WEFT_MS(20)), WEFT_EPENDING);
    ck_assert_int_eq(weft_group_wait_for(group, WEFT_MS(20)), WEFT_EPENDING);
    ck_assert_int_eq(weft_sleep(WEFT_MS(20)), 0);
    open_gate(&gate);
    EVENTUALLY(weft_pool_workers(pool) == 0);
    ck_assert_int_ge(monotonic_now() - began, WEFT_MS(80));
    REQUIRE_OK(weft_group_destroy(group));
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("wall clock");
    SUITE_ADD_LOOPS(suite, 2, steps_of_the_wall_clock_have_no_effect);
    return suite;
}
