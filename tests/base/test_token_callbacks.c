#include "tokens.h"

static weft_token *token;
static weft_subscription *subscription;
static int calls;

START_TEST(a_callback_runs_once_and_at_once_if_it_is_late) {
    token = child_of(NULL);
    weft_subscription *early = subscribe(token, count_call, &calls);
    weft_subscription *never = subscribe(NULL, count_call, &calls);
    weft_subscription_destroy(subscribe(token, count_call, &calls));
    ck_assert_int_eq(calls, 0);
    weft_token_cancel(token);
    weft_token_cancel(token);
    ck_assert_int_eq(calls, 1);
    weft_subscription *late = subscribe(token, count_call, &calls);
    ck_assert_int_eq(calls, 2);
    weft_token_destroy(token);
    weft_subscription_destroy(early);
    weft_subscription_destroy(never);
    weft_subscription_destroy(late);
    weft_subscription_destroy(NULL);
}
END_TEST

static void inspect(const weft_error *reason, void *descendant) {
    REQUIRE(weft_token_reason(descendant) == reason && reason == weft_token_reason(token));
    REQUIRE(!weft_last_error());
    calls += fail_plainly(NULL) == TASK_FAILURE;
}

START_TEST(a_callback_finds_all_marked_and_keeps_its_errors_to_itself) {
    token = child_of(NULL);
    weft_token *middle = child_of(token);
    weft_token *leaf = child_of(middle);
    weft_token *sibling = child_of(token);
    weft_subscription *first = subscribe(middle, inspect, sibling);
    weft_subscription *second = subscribe(token, inspect, leaf);
    weft_fail(1, "the canceler's own");
    weft_token_cancel_with(token, "enough");
    ck_assert_int_eq(calls, 2);
    ck_assert_str_eq(weft_error_message(weft_last_error()), "the canceler's own");
    weft_subscription_destroy(first);
    weft_subscription_destroy(second);
    weft_token *all[] = {token, middle, leaf, sibling};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        weft_token_destroy(all[i]);
}
END_TEST

static struct latch ended;

static void destroy_everything(const weft_error *reason, void *unused) {
    (void)unused;
    weft_subscription_destroy(subscription);
    weft_token_destroy(token);
    REQUIRE(weft_error_code(reason) != 0);
}

static void destroy_from_a_nested_callback(const weft_error *reason, void *unused) {
    (void)reason;
    weft_token *inner = child_of(NULL);
    weft_subscription *nested = subscribe(inner, destroy_everything, unused);
    weft_token_cancel(token);
    weft_token_cancel(inner);
    weft_subscription_destroy(nested);
    weft_token_destroy(inner);
    latch_raise(&ended);
}

enum { BY_A_CANCEL, BY_THE_SUBSCRIBE, BY_A_DEADLINE, WAYS };

START_TEST(a_callback_may_destroy_its_subscription_and_its_token) {
    use_test_allocator();
    unsigned threads = thread_count();
    token = TOKEN(.timeout = _i == BY_A_DEADLINE ? WEFT_MS(10) : 0);
    if (_i == BY_THE_SUBSCRIBE)
        weft_token_cancel_with(token, "early");
    REQUIRE_OK(weft_token_subscribe(&subscription, token, destroy_from_a_nested_callback, NULL));
    if (_i == BY_A_CANCEL)
        weft_token_cancel_with(token, "late");
    latch_wait(&ended, 1);
    EVENTUALLY(live_blocks() == 0 && thread_count() == threads);
}
END_TEST

static void withdraw(const weft_error *reason, void *unused) {
    (void)reason;
    (void)unused;
    weft_subscription_destroy(subscription);
}

START_TEST(a_callback_may_withdraw_a_later_one) {
    token = child_of(NULL);
    weft_subscription *first = subscribe(token, withdraw, NULL);
    subscription = subscribe(token, count_call, &calls);
    weft_token_cancel(token);
    ck_assert_int_eq(calls, 0);
    weft_subscription_destroy(first);
    weft_token_destroy(token);
}
END_TEST

static void linger_at_gate(const weft_error *reason, void *gate) {
    stop_at_gate(gate);
    count_call(reason, &calls);
}

static int cancel_token(void *which) {
    weft_token_cancel(which);
    return 0;
}

static int unsubscribe(void *which) {
    weft_subscription_destroy(which);
    return calls;
}

START_TEST(a_slow_callback_holds_up_only_its_own_destroy) {
    static struct gate gate;
    struct call canceler;
    struct call destroyer;
    token = child_of(NULL);
    subscription = subscribe(token, linger_at_gate, &gate);
    call_start(&canceler, cancel_token, token);
    latch_wait(&gate.entered, 1);
    call_start(&destroyer, unsubscribe, subscription);
    call_await_blocked(&destroyer);
    weft_token_cancel(token);
    weft_token_destroy(token);
    open_gate(&gate);
    ck_assert_int_eq(call_finish(&destroyer), 1);
    ck_assert_int_eq(call_finish(&canceler), 0);
}
END_TEST

enum { ROUNDS = SCALED(3000), RACERS = 3 };
static weft_token *roots[ROUNDS];
static struct latch ready;

static void *subscribe_and_cancel(void *unused) {
    latch_meet(&ready, RACERS);
    for (int i = 0; i < ROUNDS; i++) {
        int own_calls = 0;
        weft_token *child = TOKEN(.parent = roots[i], .timeout = i % 8 ? 0 : 1000);
        weft_subscription *own = subscribe(child, count_call, &own_calls);
        weft_token_cancel_with(roots[i], "round %d", i);
        REQUIRE(weft_token_reason(child));
        weft_token_destroy(child);
        weft_subscription_destroy(own);
        REQUIRE(own_calls <= 1);
    }
    return unused;
}

START_TEST(threads_race_to_subscribe_cancel_and_destroy) {
    pthread_t racers[RACERS];
    use_test_allocator();
    for (int i = 0; i < ROUNDS; i++)
        roots[i] = child_of(NULL);
    for (int i = 0; i < RACERS; i++)
        racers[i] = start_thread(subscribe_and_cancel, NULL);
    for (int i = 0; i < RACERS; i++)
        join_thread(racers[i]);
    for (int i = 0; i < ROUNDS; i++)
        weft_token_destroy(roots[i]);
    EVENTUALLY(live_blocks() == 0);
}
END_TEST

START_TEST(a_refused_subscription_never_calls_back) {
    use_test_allocator();
    token = child_of(NULL);
    weft_token_cancel(token);
    REQUIRE_INVALID(weft_token_subscribe(NULL, token, count_call, &calls), "subscription");
    REQUIRE_INVALID(weft_token_subscribe(&subscription, token, NULL, NULL), "fn");
    fail_allocations_after(0);
    ck_assert_int_eq(weft_token_subscribe(&subscription, token, count_call, &calls), WEFT_ENOMEM);
    ck_assert(!subscription && calls == 0);
    weft_token_destroy(token);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE(
        "token_callbacks", a_callback_runs_once_and_at_once_if_it_is_late,
        a_callback_finds_all_marked_and_keeps_its_errors_to_itself,
        a_callback_may_withdraw_a_later_one, a_slow_callback_holds_up_only_its_own_destroy,
        threads_race_to_subscribe_cancel_and_destroy, a_refused_subscription_never_calls_back);
    suite_add_loop(suite, a_callback_may_destroy_its_subscription_and_its_token, WAYS);
    return suite;
}
