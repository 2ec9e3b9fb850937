/* A correct program, built with ThreadSanitizer against a library that is not. All its data is
 * plain, and only Weft orders the accesses: latches would hide a missing annotation. */
#include "flow/dags.h"

#include <stdlib.h>

enum { ITEMS = 2000 };
static int items[ITEMS];

static int increment(void *item) {
    ++*(int *)item;
    return 0;
}

static void increment_in_hook(void *item, const weft_outcome *outcome) {
    (void)outcome;
    increment(item);
}

static void require_items(int wanted) {
    for (int i = 0; i < ITEMS; i++) {
        REQUIRE_EQ(items[i], wanted);
        items[i] = 0;
    }
}

static int increment_through_copy(void *copy) {
    return increment(*(void **)copy);
}

static int submit_and_check(void *arg) {
    struct target target = *(struct target *)arg;
    for (int round = 0; round < 5; round++) {
        for (int i = 0; i < ITEMS; i += 4) {
            void *item = &items[i + 3];
            weft_task batch[] = {{increment, &items[i + 1]}, {increment, &items[i + 2]}};
            REQUIRE_OK(target_submit(target, increment, &items[i]));
            REQUIRE_OK(target_submit_batch(target, batch, COUNT_OF(batch)));
            increment(item);
            weft_task_config config = {.done = ignore_done, .copy_size = sizeof item};
            REQUIRE_OK(target_submit_with(target, increment_through_copy, (void *)&item, &config));
        }
        REQUIRE_OK(round % 2 ? target_wait(target) : target_wait_for(target, WEFT_MS(30000)));
        require_items(2);
    }
    return 0;
}

START_TEST(submits_hooks_and_waits_are_ordered) {
    struct target target = target_create(_i, 3, increment_in_hook);
    REQUIRE_OK(submit_and_check(&target));
    if (target.group) {
        REQUIRE_OK(weft_submit(target.pool, submit_and_check, &target));
        REQUIRE_OK(weft_pool_wait(target.pool));
    }
    ck_assert_int_eq(target_destroy(target), 0);
}
END_TEST

struct slice {
    int *first;
    size_t count;
};

static int increment_slice(void *arg) {
    struct slice *slice = arg;
    if (slice->count == 1) {
        if ((slice->first - items) % 500 == 0)
            linger(1); /* lets thieves in */
        return increment(slice->first);
    }
    struct slice left = {slice->first, slice->count / 2};
    struct slice right = {left.first + left.count, slice->count - left.count};
    return weft_both(increment_slice, &left, increment_slice, &right);
}

static int increment_range(size_t begin, size_t end, void *unused) {
    (void)unused;
    for (size_t i = begin; i < end; i++)
        increment_slice(&(struct slice){&items[i], 1});
    return 0;
}

static int fold_items(size_t begin, size_t end, void *sum, void *unused) {
    increment_range(begin, end, unused);
    for (size_t i = begin; i < end; i++)
        *(int *)sum += items[i];
    return 0;
}

static void add_sums(void *sum, const void *later, void *unused) {
    (void)unused;
    *(int *)sum += *(const int *)later;
}

START_TEST(forks_and_loops_are_ordered) {
    weft_pool *pool = POOL(.max_workers = 3);
    for (int round = 0; round < 10; round++) {
        int sum = 0;
        REQUIRE_OK(weft_run(pool, increment_slice, &(struct slice){items, ITEMS}));
        REQUIRE_OK(weft_for(pool, ITEMS, increment_range, NULL));
        REQUIRE_OK(weft_reduce(pool, ITEMS, fold_items, add_sums, &sum, sizeof sum, NULL, NULL));
        REQUIRE_EQ(sum, 3 * ITEMS);
        require_items(3);
    }
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

static int increment_at(size_t index, void *unused) {
    return increment_range(index, index + 1, unused);
}

static int increment_in_section(size_t index, void *unused) {
    (void)unused;
    return weft_blocking(increment, &items[index]);
}

START_TEST(maps_streams_and_sections_are_ordered) {
    weft_pool *pool = POOL(.max_workers = 3);
    struct fanout fanout = {_i, pool, ITEMS, .with.max_running = 3};
    for (int round = 0; round < 6; round++) {
        fanout.fn = round % 2 ? increment_in_section : increment_at;
        REQUIRE_OK(fan_out(&fanout));
        REQUIRE_OK(weft_run(pool, fan_out, &fanout));
        require_items(2);
    }
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

static int give_item(void **item, void *given) {
    if (*(size_t *)given == ITEMS)
        return WEFT_EEMPTY;
    *item = &items[(*(size_t *)given)++];
    return increment(*item);
}

static int work_on_item(void *item, void *unused) {
    (void)unused;
    return increment_slice(&(struct slice){item, 1});
}

static void release_item(void *item, void *unused) {
    work_on_item(item, unused);
}

START_TEST(each_stage_of_a_stream_sees_the_one_before) {
    weft_pool *pool = POOL(.max_workers = 3);
    weft_stream_config config = {.release = release_item};
    for (int round = 0; round < 5; round++) {
        REQUIRE_OK(weft_stream(pool, give_item, work_on_item, work_on_item, &(size_t){0}, &config));
        require_items(4);
    }
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

/* Node n follows nodes n / 2 and n / 3. Its result is its item, which is raised by each of its
 * three changes of state, by itself and by its result's destructor. */
static void increment_on_change(weft_node node, weft_node_state from, weft_node_state to,
                                void *unused) {
    (void)from, (void)to, (void)unused;
    increment(&items[node]);
}

static void increment_as_destroyed(void *item) {
    increment(item);
}

static int read_dependencies(void *item) {
    weft_dag *dag;
    weft_node node = weft_dag_current(&dag);
    for (weft_node divisor = 2; node > 0 && divisor <= 3; divisor++) {
        void *input;
        REQUIRE_OK(weft_dag_get_result(dag, node / divisor, "item", &input));
        REQUIRE(*(int *)input > *(int *)item);
    }
    work_on_item(item, NULL);
    return weft_dag_set_result("item", item, increment_as_destroyed);
}

START_TEST(a_graphs_nodes_callbacks_and_results_are_ordered) {
    weft_pool *pool = POOL(.max_workers = 3);
    for (int round = 0; round < 4; round++) {
        bool watched = round % 2;
        weft_dag *dag = DAG(pool, .on_state = watched ? increment_on_change : NULL);
        add_node(dag, NULL, read_dependencies, &items[0]);
        for (weft_node node = 1; node < ITEMS; node++)
            NODE(dag, NULL, read_dependencies, &items[node], AFTER(node / 2, node / 3),
                 .blocking = round > 1 && node % 100 == 0);
        for (int run = 0; run < 2; run++)
            REQUIRE_OK(RUN_BY(_i, pool, dag, 0));
        weft_dag_destroy(dag);
        require_items(watched ? 10 : 4);
    }
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

static int fail_with_payload(void *unused) {
    (void)unused;
    int *payload = malloc(sizeof *payload);
    REQUIRE(payload != NULL);
    *payload = 5;
    return weft_fail_with(&(weft_error_config){.payload = payload, .destroy_payload = free},
                          TASK_FAILURE, TASK_MESSAGE);
}

static int read_and_release(void *error) {
    REQUIRE_EQ(*(int *)weft_error_payload(error), 5);
    weft_error_release(error);
    return 0;
}

START_TEST(errors_are_ordered) {
    weft_pool *pool = POOL(.max_workers = 3);
    for (int round = 0; round < 100; round++) {
        REQUIRE_OK(weft_submit(pool, fail_with_payload, NULL));
        REQUIRE_ERROR(weft_pool_wait(pool), TASK_FAILURE, TASK_MESSAGE);
        for (int i = 0; i < 3; i++)
            REQUIRE_OK(
                weft_submit(pool, read_and_release, (void *)weft_error_keep(weft_last_error())));
        weft_clear_error();
    }
    ck_assert_int_eq(weft_pool_destroy(pool), 0);
}
END_TEST

START_TEST(a_wait_is_ordered_after_the_hooks_of_discarded_tasks) {
    struct target target = target_create(_i, 2, increment_in_hook);
    weft_pool_pause(target.pool);
    struct call stopper;
    for (int i = 0; i < ITEMS; i++)
        REQUIRE_OK(target_submit(target, never_runs, &items[i]));
    call_start(&stopper, shut_down_target, &target);
    ck_assert_int_eq(target_wait(target), WEFT_ECANCELED);
    require_items(1);
    REQUIRE_OK(call_finish(&stopper));
    ck_assert_int_eq(target_destroy(target), WEFT_ECANCELED);
}
END_TEST

/* ThreadSanitizer reports, at exit, each thread that ended and was neither joined nor detached. */
START_TEST(the_default_pool_leaks_no_thread) {
    REQUIRE_OK(weft_submit(NULL, increment, &items[0]));
    REQUIRE_OK(weft_pool_wait(NULL));
    ck_assert_int_eq(items[0], 1);
    EVENTUALLY(weft_pool_workers(NULL) == 0);
    linger(20);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite =
        SUITE("ThreadSanitizer user", the_default_pool_leaks_no_thread, forks_and_loops_are_ordered,
              errors_are_ordered, each_stage_of_a_stream_sees_the_one_before);
    suite_add_loop(suite, maps_streams_and_sections_are_ordered, FORMS);
    suite_add_loop(suite, a_graphs_nodes_callbacks_and_results_are_ordered, WAYS);
    SUITE_ADD_LOOPS(suite, TARGET_KINDS, submits_hooks_and_waits_are_ordered,
                    a_wait_is_ordered_after_the_hooks_of_discarded_tasks);
    return suite;
}
