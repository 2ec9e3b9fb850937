/* Promise 4 for futures: what a waiting task runs, and what it does not. */
#include "flow/futures.h"

static weft_promise *promise;
static struct gate gate;
static atomic_uint strangers;

/* Runs `fn` on a pool that can never have a second thread. */
static void alone(weft_fn fn, void *arg) {
    weft_pool *pool = POOL(.max_workers = 1, .max_threads = 1);
    REQUIRE_OK(weft_submit(pool, fn, arg));
    REQUIRE_OK(weft_pool_destroy(pool));
}

static int resolve_it(void *unused) {
    resolve(promise, unused);
    return 0;
}

static int fail_at_first(void *attempts, void **result) {
    (void)result;
    return ++*(unsigned *)attempts == 1 ? TASK_FAILURE : 0;
}

enum { TASK, CHAIN, ALL, LAST_OF_ANY, ANY, DELAYED, RETRIED, IN_GROUP, IN_SERIAL_GROUP, SHAPES };

static weft_future *make_shape(int shape, weft_group *group) {
    static unsigned attempts;
    weft_future *inputs[2] = {0}, *made;
    switch (shape) {
    case CHAIN:
        return chain(submitted(NULL, give_arg, NULL, NULL), NULL, 3, NULL);
    case ALL: /* the first cannot end until the second has */
        inputs[0] = chain(promised(&promise, NULL), NULL, 2, NULL);
        inputs[1] = started(NULL, resolve_it, NULL);
        made = all_of(inputs, 2);
        break;
    case LAST_OF_ANY:
    case ANY:
        inputs[0] = promised(&promise, NULL);
        inputs[1] = submitted(NULL, give_arg, NULL, NULL);
        made = any_of(inputs, 2);
        if (shape == LAST_OF_ANY)
            weft_future_cancel(inputs[0]);
        break;
    case DELAYED:
        return submitted(NULL, give_arg, NULL, CONFIG(.task.delay = WEFT_MS(1)));
    case RETRIED:
        return submitted(NULL, fail_at_first, &attempts,
                         CONFIG(.task.retry = {.max_attempts = 2, .delay = WEFT_MS(1)}));
    default:
        if (group)
            REQUIRE_OK(weft_group_submit(group, do_nothing, NULL));
        return submitted(NULL, give_arg, NULL, CONFIG(.group = group));
    }
    release_all(inputs, 2);
    return made;
}

static int wait_among_strangers(void *arg) {
    int shape = *(int *)arg;
    weft_group *group = shape == IN_GROUP ? group_in(NULL) : NULL;
    if (shape == IN_SERIAL_GROUP)
        group = serial_group(NULL);
    REQUIRE_OK(weft_submit(NULL, count_run, &strangers));
    weft_future_release(started(NULL, count_run, &strangers));
    weft_future *future = make_shape(shape, group);
    weft_future_release(after(future, NULL, pass_on, NULL, NULL));
    if (group)
        REQUIRE_OK(weft_group_submit(group, count_run, &strangers));
    REQUIRE_OK(code_from(future));
    REQUIRE_EQ(strangers, 0);
    if (shape == ANY || shape == LAST_OF_ANY) {
        (void)weft_promise_resolve(promise, NULL);
        weft_promise_destroy(promise);
    }
    return weft_group_destroy(group);
}

START_TEST(a_waiter_runs_what_its_future_needs_and_nothing_else) {
    alone(wait_among_strangers, &_i);
    ck_assert_uint_ge(strangers, 2);
}
END_TEST

static int wait_with_timeout(void *unused) {
    weft_future *future = chain(started(NULL, count_run, &strangers), unused, 1, NULL);
    REQUIRE_EQ(weft_future_wait_for(future, 0), WEFT_EPENDING);
    REQUIRE_EQ(weft_future_wait_for(future, WEFT_MS(2)), WEFT_EPENDING);
    REQUIRE_EQ(strangers, 0);
    return code_from(future);
}

START_TEST(a_timed_wait_runs_nothing) {
    alone(wait_with_timeout, NULL);
}
END_TEST

static int cancel_it(void *future) {
    weft_future_cancel(*(weft_future **)future);
    return 0;
}

static int wait_while_a_branch_is_cut(void *unused) {
    weft_future *inputs[2];
    inputs[0] = started(unused, cancel_it, &inputs[1]);
    inputs[1] = chain(started(NULL, count_run, &strangers), NULL, 2, NULL);
    REQUIRE_EQ(code_from(all_of(inputs, 2)), WEFT_ECANCELED);
    REQUIRE_EQ(strangers, 0);
    release_all(inputs, 2);
    return 0;
}

START_TEST(what_a_cancel_has_made_needless_is_not_run) {
    alone(wait_while_a_branch_is_cut, NULL);
}
END_TEST

static int wait_elsewhere(void *arg) {
    pthread_t threads[3];
    weft_future *inputs[] = {started(NULL, store_thread, &threads[0]),
                             started(NULL, store_thread, &threads[1])};
    REQUIRE_OK(code_from(any_of(inputs, 2)));
    REQUIRE_OK(code_from(started(arg, store_thread, &threads[2])));
    for (int i = 0; i < 2; i++)
        REQUIRE_OK(weft_future_wait_for(inputs[i], HOUR));
    for (int i = 0; i < 3; i++)
        REQUIRE(!pthread_equal(threads[i], pthread_self()));
    release_all(inputs, 2);
    return 0;
}

START_TEST(an_any_and_another_pools_task_are_left_to_other_threads) {
    weft_pool *other = POOL(0);
    ck_assert_int_eq(in_task(1, wait_elsewhere, other), 0);
    ck_assert_int_eq(weft_pool_destroy(other), 0);
}
END_TEST

static int wait_for_promise(void *future) {
    REQUIRE_OK(weft_submit(NULL, resolve_it, NULL));
    return code_from(future);
}

START_TEST(a_blocked_waiter_gets_a_stand_in) {
    ck_assert_int_eq(in_task(1, wait_for_promise, promised(&promise, NULL)), 0);
}
END_TEST

/* ---- Deadlocks ---- */

static int wait_for_self(void *self) {
    stop_at_gate(&gate);
    weft_future *own = *(weft_future **)self;
    REQUIRE_ERROR(weft_future_wait(own), WEFT_EDEADLOCK, "needs it");
    REQUIRE_EQ(weft_future_wait_for(own, 0), WEFT_EDEADLOCK);
    weft_future *inputs[] = {promised(&promise, NULL),
                             chain(after(own, NULL, pass_on, NULL, NULL), NULL, 3, NULL)};
    REQUIRE_EQ(weft_future_wait_for(inputs[1], HOUR), WEFT_EDEADLOCK);
    REQUIRE_EQ(code_from(all_of(inputs, 2)), WEFT_EDEADLOCK);
    release_all(inputs, 2);
    return resolve_it(NULL);
}

START_TEST(a_future_that_needs_the_caller_is_a_deadlock) {
    use_test_allocator();
    weft_pool *pool = POOL(0);
    weft_future *future = started(pool, wait_for_self, &future);
    open_gate(&gate);
    ck_assert_int_eq(code_from(future), 0);
    destroy_and_find_no_leak(pool);
}
END_TEST

static int wait_for_successor(void *group) {
    const weft_future_config behind = {.group = group};
    REQUIRE_EQ(code_from(submitted(NULL, give_arg, NULL, &behind)), WEFT_EDEADLOCK);
    weft_future *later = chain(submitted(NULL, give_arg, NULL, NULL), NULL, 1, &behind);
    REQUIRE_EQ(code_from(later), WEFT_EDEADLOCK);
    return 0;
}

START_TEST(a_task_behind_the_caller_in_a_serial_group_is_a_deadlock) {
    weft_pool *pool = POOL(0);
    weft_group *group = serial_group(pool);
    ck_assert_int_eq(weft_group_submit(group, wait_for_successor, group), 0);
    ck_assert_int_eq(weft_group_destroy(group), 0);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

/* ---- Size ---- */

static int wait_for_ladder(void *unused) {
    weft_future *rung = submitted(unused, give_arg, NULL, NULL);
    for (int i = 0; i < 100; i++) { /* 2^100 paths lead to the first */
        weft_future *sides[] = {after(rung, NULL, pass_on, NULL, NULL), rung};
        rung = all_of(sides, 2);
        release_all(sides, 2);
    }
    return code_from(rung);
}

START_TEST(a_shared_antecedent_is_visited_once) {
    alone(wait_for_ladder, NULL);
}
END_TEST

static int wait_for_many_in_turn(void *unused) {
    static weft_future *inputs[SCALED(50000)];
    weft_group *groups[] = {serial_group(unused), serial_group(unused)};
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        inputs[i] = submitted(NULL, give_arg, NULL, CONFIG(.group = groups[i % 2]));
    REQUIRE_OK(code_from(all_of(inputs, COUNT_OF(inputs))));
    release_all(inputs, COUNT_OF(inputs));
    REQUIRE_OK(weft_group_destroy(groups[0]));
    return weft_group_destroy(groups[1]);
}

START_TEST(a_wait_can_span_many_tasks_of_serial_groups) {
    ck_assert_int_eq(in_task(1 + _i, wait_for_many_in_turn, NULL), 0);
}
END_TEST

static weft_future_config fib_config;

static int fib(void *arg, void **result) {
    uintptr_t n = (uintptr_t)arg;
    if (n < 2)
        return give_arg(arg, result);
    weft_future *left = submitted(NULL, fib, NUMBER(n - 1), &fib_config);
    weft_future *right = submitted(NULL, fib, NUMBER(n - 2), &fib_config);
    *result = NUMBER(number_from(left) + number_from(right));
    return 0;
}

START_TEST(recursion_needs_memory_for_its_depth_only) {
    use_test_allocator();
    weft_pool *pool = POOL(.max_workers = 1 + _i, .max_threads = _i ? 0 : 1);
    ck_assert_uint_eq(number_from(submitted(pool, fib, NUMBER(24), NULL)), 46368);
    ck_assert_uint_lt(peak_bytes(), 2 << 20); /* its 150,049 futures would take over 40 MiB */
    destroy_and_find_no_leak(pool);
}
END_TEST

START_TEST(recursion_through_a_group_leaves_only_empty_slots_behind) {
    use_test_allocator();
    weft_pool *pool = POOL(.max_workers = 1);
    fib_config.group = GROUP(pool, 0);
    ck_assert_uint_eq(number_from(submitted(pool, fib, NUMBER(24), NULL)), 46368);
    ck_assert_uint_lt(peak_bytes(), 5 << 20);
    REQUIRE_OK(weft_group_destroy(fib_config.group));
    fib_config.group = NULL;
    destroy_and_find_no_leak(pool);
}
END_TEST

static int descend(void *arg, void **result) {
    uintptr_t depth = (uintptr_t)arg;
    if (depth > 0)
        *result = NUMBER(number_from(submitted(NULL, descend, NUMBER(depth - 1), NULL)) + 1);
    return 0;
}

START_TEST(helping_stops_when_the_stack_is_low) {
    weft_pool *pool = POOL(.max_workers = 1, .stack_size = 256 << 10);
    ck_assert_uint_eq(number_from(submitted(pool, descend, NUMBER(3000), NULL)), 3000);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite =
        SUITE("future_wait", recursion_through_a_group_leaves_only_empty_slots_behind,
              a_timed_wait_runs_nothing, what_a_cancel_has_made_needless_is_not_run,
              an_any_and_another_pools_task_are_left_to_other_threads,
              a_blocked_waiter_gets_a_stand_in, a_future_that_needs_the_caller_is_a_deadlock,
              a_task_behind_the_caller_in_a_serial_group_is_a_deadlock,
              a_shared_antecedent_is_visited_once, helping_stops_when_the_stack_is_low);
    suite_add_loop(suite, a_waiter_runs_what_its_future_needs_and_nothing_else, SHAPES);
    SUITE_ADD_LOOPS(suite, 2, a_wait_can_span_many_tasks_of_serial_groups,
                    recursion_needs_memory_for_its_depth_only);
    return suite;
}
