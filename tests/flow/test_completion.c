#include "flow/futures.h"

#include <fcntl.h>
#include <poll.h>

static weft_completion_queue *queue;
static weft_promise *promises[3];
static weft_completion next;

static void add_promises(size_t count) {
    REQUIRE_OK(weft_completion_queue_create(&queue, NULL));
    for (size_t i = 0; i < count; i++) {
        weft_future *future = promised(&promises[i], NULL);
        REQUIRE_OK(weft_completion_queue_add(queue, future, NUMBER(i)));
        weft_future_release(future);
    }
}

static bool is_readable(int fd, int milliseconds) {
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, milliseconds) == 1;
}

static int pop_and_release(void *unused) {
    (void)unused;
    weft_completion popped;
    int code = weft_completion_queue_pop(queue, &popped);
    weft_future_release(popped.future);
    return code;
}

START_TEST(futures_are_popped_in_the_order_of_becoming_ready) {
    use_test_allocator();
    add_promises(3);
    ck_assert_int_eq(weft_completion_queue_try_pop(queue, &next), WEFT_EEMPTY);
    ck_assert_int_eq(weft_completion_queue_pop_for(queue, &next, WEFT_MS(1)), WEFT_EPENDING);
    ck_assert_ptr_null(weft_last_error());
    const size_t order[] = {2, 0, 1};
    for (size_t i = 0; i < 3; i++)
        resolve(promises[order[i]], NUMBER(i));
    for (size_t i = 0; i < 3; i++) {
        ck_assert_int_eq(weft_completion_queue_try_pop(queue, &next), 0);
        ck_assert_ptr_eq(next.tag, NUMBER(order[i]));
        ck_assert_uint_eq(number_from(next.future), i);
    }
    ck_assert_int_eq(weft_completion_queue_try_pop(queue, &next), WEFT_EEMPTY);
    ck_assert(!next.future && !next.tag);
    weft_completion_queue_destroy(queue);
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

START_TEST(the_descriptor_is_readable_exactly_while_there_is_something) {
    add_promises(3);
    resolve(promises[0], NULL);
    int fd, again;
    ck_assert_int_eq(weft_completion_queue_fd(queue, &fd), 0);
    ck_assert(is_readable(fd, 0));
    REQUIRE_OK(pop_and_release(NULL));
    ck_assert_int_eq(weft_completion_queue_fd(queue, &again), 0);
    ck_assert(again == fd && !is_readable(fd, 0));
    resolve(promises[1], NULL);
    resolve(promises[2], NULL);
    for (int i = 0; i < 2; i++) {
        ck_assert(is_readable(fd, 0));
        REQUIRE_OK(pop_and_release(NULL));
    }
    ck_assert(!is_readable(fd, 0));
    weft_completion_queue_destroy(queue);
    ck_assert_int_eq(fcntl(fd, F_GETFD), -1);
}
END_TEST

START_TEST(an_event_loop_collects_each_add_once) {
    enum { COUNT = 2000 };
    weft_pool *pool = POOL(0);
    add_promises(0);
    int fd;
    ck_assert_int_eq(weft_completion_queue_fd(queue, &fd), 0);
    for (size_t i = 0; i < COUNT; i++) {
        weft_future *future = submitted(pool, give_arg, NUMBER(i), NULL);
        for (int twice = 0; twice < 2; twice++)
            REQUIRE_OK(weft_completion_queue_add(queue, future, NUMBER(i)));
        weft_future_release(future);
    }
    static int pops[COUNT];
    for (int left = 2 * COUNT; left > 0; left--) {
        REQUIRE(is_readable(fd, -1));
        REQUIRE_OK(weft_completion_queue_try_pop(queue, &next));
        REQUIRE(weft_future_is_ready(next.future));
        REQUIRE_EQ(number_from(next.future), next.tag);
        REQUIRE(++pops[(uintptr_t)next.tag] <= 2);
    }
    weft_completion_queue_destroy(queue);
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

START_TEST(a_close_ends_the_pops_once_all_is_popped) {
    add_promises(1);
    struct call poppers[2];
    weft_completion_queue_close(queue);
    for (int i = 0; i < 2; i++) {
        call_start(&poppers[i], pop_and_release, NULL);
        call_await_blocked(&poppers[i]);
    }
    weft_future *late = all_of(NULL, 0);
    REQUIRE_ERROR(weft_completion_queue_add(queue, late, NULL), WEFT_ECLOSED, "closed");
    weft_future_release(late);
    resolve(promises[0], NULL);
    ck_assert_int_eq(call_finish(&poppers[0]) + call_finish(&poppers[1]), WEFT_ECLOSED);
    ck_assert_int_eq(weft_completion_queue_try_pop(queue, &next), WEFT_ECLOSED);
    weft_completion_queue_destroy(queue);
}
END_TEST

static int pop_own_child(void *unused) {
    weft_future *future = submitted(NULL, give_arg, NULL, NULL);
    REQUIRE_OK(weft_completion_queue_add(queue, future, NULL));
    weft_future_release(future);
    return pop_and_release(unused);
}

START_TEST(a_task_that_pops_gets_a_stand_in) {
    add_promises(0);
    ck_assert_int_eq(in_task(1, pop_own_child, NULL), 0);
    weft_completion_queue_destroy(queue);
}
END_TEST

START_TEST(a_destroy_lets_go_of_futures_and_tags_without_canceling) {
    use_test_allocator();
    atomic_uint tags = 0, results = 0;
    REQUIRE_OK(weft_completion_queue_create(&queue, count_destroy));
    for (size_t i = 0; i < 3; i++) {
        weft_future *future = promised(&promises[i], count_destroy);
        REQUIRE_OK(weft_completion_queue_add(queue, future, &tags));
        weft_future_release(future);
    }
    resolve(promises[0], &results);
    resolve(promises[1], &results);
    REQUIRE_OK(pop_and_release(NULL));
    weft_completion_queue_destroy(queue);
    ck_assert(tags == 2 && results == 2);
    resolve(promises[2], &results);
    ck_assert_uint_eq(results, 3);
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

START_TEST(bad_arguments_are_named) {
    int fd;
    REQUIRE_INVALID(weft_completion_queue_create(NULL, NULL), "queue");
    add_promises(0);
    REQUIRE_INVALID(weft_completion_queue_add(NULL, NULL, NULL), "queue");
    REQUIRE_INVALID(weft_completion_queue_add(queue, NULL, NULL), "future");
    REQUIRE_INVALID(weft_completion_queue_fd(NULL, &fd), "queue");
    REQUIRE_INVALID(weft_completion_queue_fd(queue, NULL), "fd");
    REQUIRE_INVALID(weft_completion_queue_pop(NULL, &next), "queue");
    REQUIRE_INVALID(weft_completion_queue_pop(queue, NULL), "completion");
    REQUIRE_INVALID(weft_completion_queue_pop_for(queue, &next, -1), "timeout");
    weft_completion_queue_close(NULL);
    weft_completion_queue_destroy(NULL);
    weft_completion_queue_destroy(queue);
}
END_TEST

Suite *test_suite(void) {
    return SUITE("completion", futures_are_popped_in_the_order_of_becoming_ready,
                 the_descriptor_is_readable_exactly_while_there_is_something,
                 an_event_loop_collects_each_add_once, a_close_ends_the_pops_once_all_is_popped,
                 a_task_that_pops_gets_a_stand_in,
                 a_destroy_lets_go_of_futures_and_tags_without_canceling, bad_arguments_are_named);
}
