#include "support/fixtures.h"

static int check(void *unused) {
    (void)unused;
    return weft_check();
}

static int clean_up(void *unused) {
    atomic_uint iterations = 0;
    REQUIRE(!weft_current_token());
    REQUIRE_OK(weft_check());
    int64_t began = monotonic_now();
    REQUIRE_OK(weft_sleep(WEFT_MS(2)));
    REQUIRE(monotonic_now() - began >= WEFT_MS(2));
    REQUIRE_OK(weft_run(NULL, check, unused));
    REQUIRE_OK(as_stolen_job(check, unused));
    REQUIRE_OK(weft_for(NULL, 1000, count_range, &iterations));
    REQUIRE_EQ(iterations, 1000);
    return weft_shielded(check, unused);
}

static struct latch started;

static int clean_up_once_canceled(void *unused) {
    REQUIRE_EQ(await_cancel(&started), WEFT_ECANCELED);
    const weft_error *reason = weft_last_error();
    REQUIRE_OK(weft_shielded(clean_up, unused));
    REQUIRE(weft_last_error() == reason);
    return weft_check();
}

START_TEST(a_shield_hides_a_cancellation_while_it_lasts) {
    struct target target = target_create(TARGET_GROUP, 2, NULL);
    ck_assert_int_eq(target_submit(target, clean_up_once_canceled, NULL), 0);
    latch_wait(&started, 1);
    target_cancel(target);
    ck_assert_int_eq(target_destroy(target), WEFT_ECANCELED);
}
END_TEST

static int cancel_then_check(void *token) {
    weft_token_cancel(token);
    return weft_check();
}

static int get_canceled_while_shielded(void *unused) {
    REQUIRE_OK(weft_shielded(cancel_then_check, weft_current_token()));
    return check(unused);
}

START_TEST(a_cancellation_that_comes_meanwhile_shows_afterwards) {
    weft_pool *pool = POOL(.max_workers = 1);
    ck_assert_int_eq(weft_run(pool, get_canceled_while_shielded, NULL), WEFT_ECANCELED);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

static int fail_shielded(void *unused) {
    const weft_error *error = NULL;
    REQUIRE_EQ(weft_shielded(fail_and_keep, (void *)&error), TASK_FAILURE);
    REQUIRE(weft_last_error() == error);
    REQUIRE_OK(weft_shielded(do_nothing, unused));
    REQUIRE(weft_last_error() == error);
    weft_error_release(error);
    REQUIRE_INVALID(weft_shielded(NULL, NULL), "fn");
    return 0;
}

START_TEST(a_failure_comes_out_as_the_same_error) {
    ck_assert_int_eq(fail_shielded(NULL), 0);
    ck_assert_int_eq(in_task(1, fail_shielded, NULL), 0);
}
END_TEST

Suite *test_suite(void) {
    return SUITE("shield", a_shield_hides_a_cancellation_while_it_lasts,
                 a_cancellation_that_comes_meanwhile_shows_afterwards,
                 a_failure_comes_out_as_the_same_error);
}
