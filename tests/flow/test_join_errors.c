/* What a join leaves in the last error does not depend on who ran the job. */
#include "support/fixtures.h"

static bool stolen;
static weft_fn job_fn;
static struct latch started;

static int start_job(void *forker) {
    REQUIRE_EQ(!pthread_equal(pthread_self(), *(pthread_t *)forker), stolen);
    latch_raise(&started);
    return job_fn(NULL);
}

static int fork_and_join(weft_fn fn) {
    pthread_t self = pthread_self();
    job_fn = fn;
    weft_job job;
    weft_fork(&job, start_job, &self);
    if (stolen)
        latch_wait(&started, 1);
    return weft_join(&job);
}

static void run_check(int variant, weft_fn check) {
    stolen = variant == 1;
    REQUIRE_OK(in_task(stolen ? 2 : 1, check, NULL));
}

static int fail_twice(void *unused) {
    weft_group *group = group_in(NULL);
    for (int i = 0; i < 2; i++)
        REQUIRE_OK(weft_group_submit(group, fail_plainly, unused));
    return weft_group_destroy(group);
}

static int expect_two_failures(void *unused) {
    (void)unused;
    REQUIRE_ERROR(fork_and_join(fail_twice), TASK_FAILURE, TASK_MESSAGE);
    REQUIRE_EQ(weft_failure_count(), 2);
    REQUIRE(weft_failure_at(0)->error == weft_last_error());
    return 0;
}

START_TEST(a_join_reports_the_failures_that_its_job_collected) {
    run_check(_i, expect_two_failures);
}
END_TEST

static int recover(void *unused) {
    REQUIRE_EQ(fail_twice(unused), TASK_FAILURE);
    return 0;
}

static int expect_no_error(void *unused) {
    (void)unused;
    REQUIRE_OK(fork_and_join(recover));
    REQUIRE(weft_last_error() == NULL);
    REQUIRE_EQ(weft_failure_count(), 0);
    return 0;
}

START_TEST(an_error_that_a_job_handled_ends_with_it) {
    run_check(_i, expect_no_error);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("join errors");
    SUITE_ADD_LOOPS(suite, 2, a_join_reports_the_failures_that_its_job_collected,
                    an_error_that_a_job_handled_ends_with_it);
    return suite;
}
