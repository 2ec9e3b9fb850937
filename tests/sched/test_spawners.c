/* Tasks that submit a great deal, or for ever, and what must go on beside them. */
#include "support/fixtures.h"

#include <stdlib.h>

static struct target target;
static atomic_bool stopped;
static atomic_uint respawns;
static struct latch finished;

static int stop_respawning(void *unused) {
    (void)unused;
    stopped = true;
    return raise_latch(&finished);
}

static int respawn(void *unused) {
    respawns++;
    return stopped ? 0 : target_submit(target, respawn, unused);
}

static int help_respawning_group(void *unused) {
    REQUIRE_OK(target_submit(target, respawn, unused));
    return target_wait(target);
}

START_TEST(a_waiter_helping_an_endless_group_does_not_starve_a_submit) {
    target = target_create(TARGET_GROUP, 1, NULL);
    REQUIRE_OK(weft_submit(target.pool, help_respawning_group, NULL));
    EVENTUALLY(respawns > 0);
    REQUIRE_OK(weft_submit(target.pool, stop_respawning, NULL));
    latch_wait(&finished, 1);
    REQUIRE_OK(weft_pool_wait(target.pool));
    REQUIRE_OK(target_destroy(target));
}
END_TEST

static _Thread_local struct gate *next_allocation;
static atomic_uint blocks, ran;

/* A queue grows in mid-submit, so this can hold a submitter there. */
static void *allocate_at_gate(size_t size, void *unused) {
    (void)unused;
    if (next_allocation)
        stop_at_gate(next_allocation);
    next_allocation = NULL;
    blocks++;
    return malloc(size);
}

static void release(void *memory, size_t size, void *unused) {
    (void)size, (void)unused;
    free(memory);
    blocks--;
}

static unsigned accepted;

static int submit_through_gate(void *gate) {
    for (next_allocation = gate; next_allocation; accepted++)
        REQUIRE_OK(weft_submit(NULL, count_run, &ran));
    return raise_latch(&finished);
}

static int destroy_beside_submitter(void *arg) {
    struct gate *gate = arg;
    latch_wait(&gate->entered, 1);
    REQUIRE_OK(weft_pool_destroy(target.pool));
    open_gate(gate);
    return 0;
}

START_TEST(destroy_from_inside_does_not_wait_for_a_siblings_submit) {
    REQUIRE_OK(weft_set_allocator(&(weft_allocator){allocate_at_gate, release, NULL}));
    target.pool = POOL(.min_workers = 2, .max_workers = 2);
    static struct gate gate;
    REQUIRE_OK(weft_submit(target.pool, destroy_beside_submitter, &gate));
    REQUIRE_OK(weft_submit(target.pool, submit_through_gate, &gate));
    latch_wait(&finished, 1);
    EVENTUALLY(blocks == 0);
    ck_assert_uint_eq(ran, accepted);
}
END_TEST

static int destroy_then_stop(void *unused) {
    REQUIRE_OK(target.group ? weft_group_destroy(target.group) : weft_pool_destroy(target.pool));
    return stop_respawning(unused);
}

START_TEST(destroy_from_inside_returns_while_siblings_respawn) {
    use_test_allocator();
    target = target_create(_i, 4, NULL);
    for (int i = 0; i < 16; i++)
        REQUIRE_OK(target_submit(target, respawn, NULL));
    EVENTUALLY(respawns > 1000);
    REQUIRE_OK(target_submit(target, destroy_then_stop, NULL));
    latch_wait(&finished, 1);
    if (target.group)
        REQUIRE_OK(weft_pool_destroy(target.pool));
    EVENTUALLY(live_blocks() == 0);
}
END_TEST

enum { GROUPS = 3000, SHELVED = 4 * GROUPS };
static weft_group *groups[GROUPS];
static uintptr_t next_turn;

static int take_turn(void *turn) {
    REQUIRE_EQ((uintptr_t)turn, next_turn++);
    return 0;
}

/* The pool's tasks in between give each of the groups' tasks a stamp of its own. */
static int fill_shelf(void *unused) {
    (void)unused;
    uint32_t seed = 1;
    for (uintptr_t i = 0; i < SHELVED; i++) {
        seed = seed * 1664525 + 1013904223;
        REQUIRE_OK(weft_group_submit(groups[(seed >> 8) % GROUPS], take_turn, (void *)(2 * i)));
        REQUIRE_OK(weft_submit(NULL, take_turn, (void *)(2 * i + 1)));
    }
    return 0;
}

START_TEST(thousands_of_groups_on_one_shelf_are_dispatched_in_order) {
    weft_pool *pool = POOL(.max_workers = 1);
    for (int i = 0; i < GROUPS; i++)
        groups[i] = group_in(pool);
    REQUIRE_OK(weft_submit(pool, fill_shelf, NULL));
    REQUIRE_OK(weft_pool_wait(pool));
    ck_assert_uint_eq(next_turn, (uintptr_t)2 * SHELVED);
    for (int i = 0; i < GROUPS; i++)
        REQUIRE_OK(weft_group_destroy(groups[i]));
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("spawners", a_waiter_helping_an_endless_group_does_not_starve_a_submit,
                         destroy_from_inside_does_not_wait_for_a_siblings_submit,
                         thousands_of_groups_on_one_shelf_are_dispatched_in_order);
    SUITE_ADD_LOOPS(suite, TARGET_KINDS, destroy_from_inside_returns_while_siblings_respawn);
    return suite;
}
