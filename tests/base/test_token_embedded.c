/* The tokens that tasks borrow, and the calls with which their owners work them. */
#include "base/error.h"
#include "base/token.h"
#include "tokens.h"

#include <fcntl.h>

static int calls;

/* ---- Borrowed by a task ---- */

static int cancel_own_run(void *kept) {
    size_t allocations = allocations_made();
    weft_token *own = weft_current_token();
    REQUIRE(own && allocations_made() == allocations);
    weft_token_destroy(own);
    REQUIRE_EQ(weft_token_time_left(own), WEFT_FOREVER);
    weft_subscription *subscription = subscribe(own, count_call, &calls);
    int fd = fd_of(own);
    REQUIRE(fd_of(own) == fd && !is_readable_within(fd, 0));

    weft_token_cancel_with(own, "found it");
    REQUIRE(calls == 1 && is_readable_within(fd, 0));
    weft_subscription_destroy(subscription);
    *(const weft_error **)kept = weft_error_keep(weft_token_reason(own));
    REQUIRE_ERROR(weft_check(), WEFT_ECANCELED, "found it");
    weft_clear_error();
    return weft_sleep(WEFT_FOREVER);
}

static int run_and_go_on(void *unused) {
    (void)unused;
    const weft_error *reason = NULL;
    REQUIRE_EQ(weft_run(NULL, cancel_own_run, (void *)&reason), WEFT_ECANCELED);
    REQUIRE(weft_last_error() == reason);
    weft_error_release(reason);
    return weft_check();
}

START_TEST(every_call_works_on_a_borrowed_token) {
    use_test_allocator();
    weft_pool *pool = POOL(.max_workers = 1);
    ck_assert_int_eq(weft_run(pool, run_and_go_on, NULL), 0);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

struct offspring {
    weft_token *child;
    weft_subscription *subscription;
    int fd;
};

static int leave_offspring(void *arg) {
    weft_token *own = weft_current_token();
    *(struct offspring *)arg =
        (struct offspring){child_of(own), subscribe(own, count_call, &calls), fd_of(own)};
    return 0;
}

START_TEST(a_child_outlives_a_run_and_follows_its_pool) {
    bool pool_is_canceled = _i;
    struct offspring left;
    weft_pool *pool = POOL(.max_workers = 1);
    REQUIRE_OK(weft_run(pool, leave_offspring, &left));
    REQUIRE_EQ(fcntl(left.fd, F_GETFD), -1);
    if (pool_is_canceled)
        weft_pool_cancel(pool);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
    ck_assert_int_eq(weft_token_check(left.child), pool_is_canceled ? WEFT_ECANCELED : 0);
    ck_assert_int_eq(calls, pool_is_canceled);
    weft_token_destroy(left.child);
    weft_subscription_destroy(left.subscription);
}
END_TEST

static struct latch started;

static int poll_own_token(void *unused) {
    (void)unused;
    int fd = fd_of(weft_current_token());
    REQUIRE(!is_readable_within(fd, 0));
    latch_raise(&started);
    REQUIRE(is_readable_within(fd, -1));
    return weft_check();
}

START_TEST(a_task_polls_its_token_before_and_after_a_restart) {
    weft_pool *pool = POOL(.max_workers = 1);
    for (unsigned round = 1; round <= 2; round++) {
        ck_assert_int_eq(weft_submit(pool, poll_own_token, NULL), 0);
        latch_wait(&started, round);
        weft_pool_cancel(pool);
        ck_assert_int_eq(weft_pool_wait(pool), WEFT_ECANCELED);
        ck_assert_int_eq(weft_pool_restart(pool), 0);
    }
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

/* ---- Loops ---- */

enum ending { SUCCEEDS, ECHOES, FAILS, ENDINGS };
static const weft_error *lateness;

static int time_out_the_loop(size_t begin, size_t end, unsigned slot, void *ending) {
    REQUIRE(begin == 0 && end == 1 && slot == 0);
    weft_token_raise(weft_current_token()->parent, lateness);
    if (*(int *)ending == SUCCEEDS)
        return 0;
    return *(int *)ending == ECHOES ? weft_check() : fail_plainly(NULL);
}

static int loop_until_timed_out(void *ending) {
    return weft_for_with(NULL, 10, time_out_the_loop, ending,
                         &(weft_loop_config){.grain = 1, .max_threads = 1});
}

START_TEST(a_loop_that_is_cut_short_returns_the_reason) {
    int ending = _i;
    lateness = weft_error_make(NULL, WEFT_ETIMEDOUT, "late");
    weft_pool *pool = POOL(.max_workers = 1);
    ck_assert_int_eq(weft_run(pool, loop_until_timed_out, &ending),
                     ending == FAILS ? TASK_FAILURE : WEFT_ETIMEDOUT);
    ck_assert_int_eq(weft_last_error() == lateness, ending != FAILS);
    weft_error_release(lateness);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

/* ---- Owners ---- */

static void count_then_raise(struct weft_token *token, const weft_error *reason) {
    REQUIRE(!weft_token_cause(token) || weft_token_cause(token) == reason);
    calls++;
    weft_token_raise(token, reason);
}

START_TEST(a_cancel_goes_through_the_hook_and_keeps_an_ancestors_reason) {
    weft_token *parent = child_of(NULL);
    struct weft_token first = {.parent = parent, .cancel = count_then_raise};
    struct weft_token second = {.second_parent = parent, .cancel = count_then_raise};
    weft_token_cancel_with(&first, "its own");
    weft_token_cancel_with(parent, "the parent's");
    weft_token_cancel(&second);
    ck_assert_int_eq(calls, 2);
    REQUIRE_ERROR(weft_token_check(&first), WEFT_ECANCELED, "its own");
    REQUIRE_ERROR(weft_token_check(&second), WEFT_ECANCELED, "the parent's");
    weft_token_end(&first);
    weft_token_end(&second);
    weft_token_destroy(parent);
}
END_TEST

START_TEST(a_late_spread_spares_what_came_after_the_lower) {
    struct weft_token owner = {0};
    int later_calls = 0;
    const weft_error *reason = weft_error_make(NULL, WEFT_ECANCELED, "stop");
    weft_subscription *before = subscribe(&owner, count_call, &calls);
    ck_assert(weft_token_mark(&owner, reason) && !weft_token_mark(&owner, reason));
    ck_assert_ptr_eq(weft_token_lower(&owner), reason);
    weft_error_release(reason);
    ck_assert_ptr_null(weft_token_lower(&owner));
    weft_subscription *after = subscribe(&owner, count_call, &later_calls);
    ck_assert_int_eq(calls, 0);
    weft_token_spread(&owner, reason);
    ck_assert(calls == 1 && later_calls == 0);
    weft_token_raise(&owner, reason);
    ck_assert(calls == 1 && later_calls == 1);
    weft_error_release(reason);
    weft_token_end(&owner);
    weft_subscription_destroy(before);
    weft_subscription_destroy(after);
}
END_TEST

START_TEST(a_late_spread_leaves_a_newer_mark_its_own_reason) {
    struct weft_token owner = {0};
    const weft_error *older = weft_error_stock(WEFT_ECANCELED);
    const weft_error *newer = weft_error_stock(WEFT_ETIMEDOUT);
    weft_token *before = child_of(&owner);
    ck_assert(weft_token_mark(&owner, older) && weft_token_lower(&owner) == older);
    weft_token *after = child_of(&owner);
    ck_assert(weft_token_mark(&owner, newer));
    weft_token_spread(&owner, older);
    weft_token_spread(&owner, newer);
    ck_assert(weft_token_reason(before) == older && weft_token_reason(after) == newer);
    weft_token_end(&owner);
    weft_token_destroy(before);
    weft_token_destroy(after);
}
END_TEST

START_TEST(what_is_held_outlives_what_was_given) {
    weft_token *parent = TOKEN(.timeout = 2 * HOUR);
    struct weft_token task = {.second_parent = parent, .deadline = weft_os_now() + HOUR};
    weft_token *none = parent;
    weft_token *same;
    weft_token *child;
    ck_assert(weft_token_hold(NULL, &none) == 0 && !none);
    ck_assert(weft_token_hold(parent, &same) == 0 && same == parent);
    ck_assert(weft_token_hold(&task, &child) == 0 && child != &task);
    ck_assert_int_le(weft_token_time_left(&task), HOUR);
    ck_assert_int_le(weft_token_time_left(child), HOUR);
    weft_token_end(&task);
    weft_token_destroy(parent);
    weft_token_cancel(same);
    ck_assert_int_eq(weft_token_check(child), WEFT_ECANCELED);
    weft_token_destroy(same);
    weft_token_destroy(child);
}
END_TEST

static void count_notice(struct weft_watch *watch) {
    REQUIRE(watch);
    calls++;
}

START_TEST(a_watch_hears_only_its_own_token) {
    struct weft_token parent = {0};
    struct weft_token token = {.parent = &parent};
    struct weft_watch brief = {.notify = count_notice};
    struct weft_watch lasting = {.notify = count_notice};
    weft_token_watch(&token, &brief);
    weft_token_watch(&token, &lasting);
    weft_token_nudge(&token);
    ck_assert(calls == 2 && !weft_token_cause(&token));
    weft_token_unwatch(&brief);
    weft_token_cancel(&parent);
    ck_assert_int_eq(calls, 2);
    weft_token_cancel(&token);
    ck_assert_int_eq(calls, 3);
    weft_token_end(&token);
    weft_token_unwatch(&lasting);
    weft_token_end(&parent);
}
END_TEST

enum { DEPTH = SCALED(300000) };
static struct weft_token chain[DEPTH];
static struct weft_event event;

static bool nudge_is_heard(size_t place) {
    uint32_t key = weft_event_prepare(&event);
    weft_token_nudge(&chain[place]);
    return weft_event_prepare(&event) != key;
}

static void nudge_some(void *depth) {
    size_t count = *(size_t *)depth;
    for (size_t i = 0; i < count; i += 1 + count / 1000)
        REQUIRE(nudge_is_heard(i));
    calls++;
}

/* Runs nest across the threads that steal their jobs, so a chain can be deeper than one stack. */
START_TEST(any_number_of_ancestors_is_watched_without_recursion) {
    size_t depths[] = {1, 63, 64, 65, DEPTH};
    for (size_t i = 1; i < DEPTH; i++)
        chain[i].parent = &chain[i - 1];
    for (size_t i = 0; i < COUNT_OF(depths); i++) {
        weft_token_while_watching(&chain[depths[i] - 1], &event, nudge_some, &depths[i]);
        REQUIRE(!nudge_is_heard(0));
    }
    ck_assert_int_eq(calls, COUNT_OF(depths));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("token_embedded", every_call_works_on_a_borrowed_token,
                         a_task_polls_its_token_before_and_after_a_restart,
                         a_cancel_goes_through_the_hook_and_keeps_an_ancestors_reason,
                         a_late_spread_spares_what_came_after_the_lower,
                         a_late_spread_leaves_a_newer_mark_its_own_reason,
                         any_number_of_ancestors_is_watched_without_recursion,
                         what_is_held_outlives_what_was_given, a_watch_hears_only_its_own_token);
    suite_add_loop(suite, a_child_outlives_a_run_and_follows_its_pool, 2);
    suite_add_loop(suite, a_loop_that_is_cut_short_returns_the_reason, ENDINGS);
    return suite;
}
