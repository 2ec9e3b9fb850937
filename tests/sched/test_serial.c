/* Serial groups: one task at a time, in order, and in turn with everything else. */
#include "support/fixtures.h"

#define SERIAL(pool) GROUP(pool, .max_running = 1)

/* ---- One at a time, in order ---- */

enum { LANES = 8, SUBMITTERS = 3, STEPS = SCALED(20000) };

/* Plain memory, so that ThreadSanitizer checks that each task sees the one before. */
static struct lane {
    weft_group *group;
    unsigned next[SUBMITTERS];
    bool is_busy;
} lanes[LANES];

struct step {
    struct lane *lane;
    unsigned submitter, number;
};

static int begin_step(void *arg) {
    struct step *step = arg;
    REQUIRE(!step->lane->is_busy);
    step->lane->is_busy = true;
    REQUIRE_EQ(step->lane->next[step->submitter]++, step->number);
    return 0;
}

static void end_step(void *arg, const weft_outcome *outcome) {
    struct step *step = arg;
    REQUIRE(outcome->ran && step->lane->is_busy);
    step->lane->is_busy = false;
}

static int submit_steps(void *submitter) {
    for (unsigned i = 0; i < STEPS; i++) {
        struct step step = {&lanes[i % LANES], *(unsigned *)submitter, i / LANES};
        REQUIRE_OK(weft_group_submit_copy(step.lane->group, begin_step, &step, sizeof step));
    }
    return 0;
}

START_TEST(tasks_and_their_hooks_run_one_at_a_time_in_each_submitters_order) {
    weft_pool *pool = POOL(.max_workers = 1U << _i);
    for (int i = 0; i < LANES; i++)
        lanes[i].group = GROUP(pool, .max_running = 1, .done = end_step);
    unsigned submitters[SUBMITTERS] = {0, 1, 2};
    struct call outsider;
    call_start(&outsider, submit_steps, &submitters[0]);
    REQUIRE_OK(weft_submit(pool, submit_steps, &submitters[1]));
    submit_steps(&submitters[2]);
    REQUIRE_OK(call_finish(&outsider));
    REQUIRE_OK(weft_pool_wait(pool));
    for (int i = 0; i < LANES; i++) {
        for (int submitter = 0; submitter < SUBMITTERS; submitter++)
            ck_assert_uint_eq(lanes[i].next[submitter], STEPS / LANES);
        REQUIRE_OK(weft_group_destroy(lanes[i].group));
    }
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(every_form_of_submit_keeps_its_place) {
    struct target to = {.pool = POOL(.max_workers = 4)};
    to.group = SERIAL(to.pool);
    weft_task batch[] = {{leave_mark, "b"}, {leave_mark, "c"}, {leave_mark, "d"}};
    REQUIRE_OK(target_submit(to, leave_mark, "a"));
    REQUIRE_OK(target_submit_batch(to, batch, COUNT_OF(batch)));
    REQUIRE_OK(target_submit_with(to, leave_mark, "e", &(weft_task_config){.delay = WEFT_MS(2)}));
    REQUIRE_OK(target_submit_copy(to, leave_mark, "f", 1));
    REQUIRE_OK(target_destroy(to));
    ck_assert_str_eq(trail(), "abcdef");
}
END_TEST

static int wait_then_mark(void *group) {
    REQUIRE_OK(weft_group_wait(group));
    return leave_mark("a");
}

START_TEST(a_task_keeps_its_turn_while_it_waits) {
    weft_pool *pool = POOL(.max_workers = 4);
    weft_group *serial = SERIAL(pool);
    weft_group *awaited = group_in(pool);
    struct gate gate = {0};
    REQUIRE_OK(weft_group_submit(awaited, stop_at_gate, &gate));
    latch_wait(&gate.entered, 1);
    REQUIRE_OK(weft_group_submit(serial, wait_then_mark, awaited));
    REQUIRE_OK(weft_group_submit(serial, leave_mark, "b"));
    EVENTUALLY(stats_of(pool).blocked_workers == 1);
    REQUIRE_EQ(weft_group_wait_for(serial, WEFT_MS(5)), WEFT_EPENDING);
    open_gate(&gate);
    REQUIRE_OK(weft_group_destroy(serial));
    ck_assert_str_eq(trail(), "ab");
    REQUIRE_OK(target_destroy((struct target){pool, awaited}));
}
END_TEST

/* ---- Taking turns ---- */

static void submit_marks(weft_group *group, const char *letters) {
    for (; *letters; letters++)
        REQUIRE_OK(weft_group_submit(group, leave_mark, (void *)letters));
}

static int fill_three_groups(void *unused) {
    (void)unused;
    const char *letters[] = {"aaaa", "bb", "ccc"};
    for (size_t i = 0; i < COUNT_OF(letters); i++) {
        weft_group *group = SERIAL(NULL);
        submit_marks(group, letters[i]);
        weft_group_release(group);
    }
    return 0;
}

START_TEST(groups_take_turns_a_task_at_a_time) {
    REQUIRE_OK(in_task(1, fill_three_groups, NULL));
    ck_assert_str_eq(trail(), "abcabcaca");
}
END_TEST

START_TEST(a_turn_waits_in_line_with_plain_tasks) {
    weft_pool *pool = POOL(.max_workers = 1);
    weft_group *first = SERIAL(pool);
    weft_group *second = SERIAL(pool);
    weft_pool_pause(pool);
    REQUIRE_OK(weft_submit(pool, leave_mark, "1"));
    submit_marks(first, "aaa");
    REQUIRE_OK(weft_submit(pool, leave_mark, "2"));
    submit_marks(second, "bb");
    REQUIRE_OK(weft_submit(pool, leave_mark, "3"));
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_str_eq(trail(), "1a2b3aba");
    REQUIRE_OK(weft_group_destroy(first));
    REQUIRE_OK(weft_group_destroy(second));
}
END_TEST

static atomic_uint rival_runs;

static int respawn_until_rival_has_run(void *target) {
    return rival_runs == 10
               ? 0
               : target_submit(*(struct target *)target, respawn_until_rival_has_run, target);
}

/* The hog and its rival are each plain tasks or a serial group. */
START_TEST(tasks_that_respawn_starve_nobody) {
    weft_pool *pool = POOL(.max_workers = 1);
    struct target hog = {pool, _i != 0 ? SERIAL(pool) : NULL};
    struct target rival = {pool, _i != 1 ? SERIAL(pool) : NULL};
    for (int i = 0; i < 3; i++)
        REQUIRE_OK(target_submit(hog, respawn_until_rival_has_run, &hog));
    EVENTUALLY(stats_of(pool).finished > 1000);
    for (int i = 0; i < 10; i++)
        REQUIRE_OK(target_submit(rival, count_run, &rival_runs));
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_eq(rival_runs, 10);
    REQUIRE_OK(weft_group_destroy(hog.group));
    REQUIRE_OK(weft_group_destroy(rival.group));
}
END_TEST

START_TEST(a_stuck_group_holds_only_one_worker) {
    weft_pool *pool = POOL(.max_workers = 2);
    weft_group *stuck = SERIAL(pool);
    weft_group *other = SERIAL(pool);
    struct gate gate = {0};
    for (int i = 0; i < 100; i++)
        REQUIRE_OK(weft_group_submit(stuck, stop_at_gate, &gate));
    latch_wait(&gate.entered, 1);
    submit_marks(other, "abc");
    REQUIRE_OK(weft_group_destroy(other));
    ck_assert_str_eq(trail(), "abc");
    ck_assert_uint_eq(latch_count(&gate.entered), 1);
    open_gate(&gate);
    REQUIRE_OK(target_destroy((struct target){pool, stuck}));
}
END_TEST

/* ---- Waiting from a task ---- */

static int fill_and_wait(void *group) {
    submit_marks(group, "cd");
    REQUIRE_OK(weft_group_wait(group));
    return leave_mark("!");
}

START_TEST(a_waiter_runs_the_predecessors_and_nothing_else) {
    weft_pool *pool = POOL(.max_workers = 1, .max_threads = 1);
    weft_group *group = SERIAL(pool);
    weft_pool_pause(pool);
    REQUIRE_OK(weft_submit(pool, fill_and_wait, group));
    REQUIRE_OK(weft_submit(pool, leave_mark, "z"));
    submit_marks(group, "ab");
    weft_pool_resume(pool);
    REQUIRE_OK(weft_pool_wait(pool));
    ck_assert_str_eq(trail(), "abcd!z");
    REQUIRE_OK(target_destroy((struct target){pool, group}));
}
END_TEST

static int descend(void *depth_left) {
    unsigned depth = *(unsigned *)depth_left - 1;
    if (depth == 0)
        return count_run(&rival_runs);
    weft_group *group = SERIAL(NULL);
    for (int i = 0; i < 2; i++)
        REQUIRE_OK(weft_group_submit(group, descend, &depth));
    return weft_group_destroy(group);
}

START_TEST(recursion_through_serial_groups_leaves_nothing_behind) {
    use_test_allocator();
    unsigned depth = 14;
    REQUIRE_OK(in_task(1U << _i, descend, &depth));
    ck_assert_uint_eq(rival_runs, 1U << 13);
    ck_assert_uint_lt(peak_bytes(), 1 << 20);
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

static int wait_for_own_group(void *group) {
    REQUIRE_ERROR(weft_group_wait(group), WEFT_EDEADLOCK, "its own group, 'shard'");
    REQUIRE_ERROR(weft_group_shutdown(group), WEFT_EDEADLOCK, "its own group, 'shard'");
    return weft_group_submit(group, leave_mark, "a");
}

START_TEST(a_task_cannot_wait_for_its_own_group) {
    weft_pool *pool = POOL(.max_workers = 2);
    weft_group *group = GROUP(pool, .name = "shard", .max_running = 1);
    REQUIRE_OK(weft_group_submit(group, wait_for_own_group, group));
    REQUIRE_OK(target_destroy((struct target){pool, group}));
    ck_assert_str_eq(trail(), "a");
}
END_TEST

/* ---- Pausing ---- */

static int pause_own_pool(void *paused) {
    weft_pool_pause(NULL);
    return raise_latch(paused);
}

START_TEST(a_pause_stops_a_group_between_tasks_but_not_its_destroy) {
    weft_pool *pool = POOL(.max_workers = 1U << _i);
    weft_group *group = SERIAL(pool);
    struct latch paused = {0};
    weft_task tasks[] = {{pause_own_pool, &paused}, {leave_mark, "a"}, {leave_mark, "b"}};
    REQUIRE_OK(weft_group_submit_batch(group, tasks, COUNT_OF(tasks)));
    latch_wait(&paused, 1);
    REQUIRE_OK(weft_submit(pool, leave_mark, "z"));
    REQUIRE_EQ(weft_group_wait_for(group, WEFT_MS(5)), WEFT_EPENDING);
    ck_assert_uint_eq(stats_of(pool).queued, 3);
    REQUIRE_OK(weft_group_destroy(group));
    ck_assert_str_eq(trail(), "ab");
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_str_eq(trail(), "abz");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite =
        SUITE("serial", every_form_of_submit_keeps_its_place, a_task_keeps_its_turn_while_it_waits,
              groups_take_turns_a_task_at_a_time, a_turn_waits_in_line_with_plain_tasks,
              a_stuck_group_holds_only_one_worker, a_waiter_runs_the_predecessors_and_nothing_else,
              a_task_cannot_wait_for_its_own_group);
    SUITE_ADD_LOOPS(suite, 3, tasks_and_their_hooks_run_one_at_a_time_in_each_submitters_order,
                    tasks_that_respawn_starve_nobody,
                    recursion_through_serial_groups_leaves_nothing_behind,
                    a_pause_stops_a_group_between_tasks_but_not_its_destroy);
    return suite;
}
