/* Quiet groups give their queues' memory back, while they are used again or destroyed. */
#include "kit.h"

#include "sched/group.h"

enum { GROUPS = 3, TASKS = 7 }; /* enough for a backlog, and so for a large segment */

static weft_pool *pool;
static weft_group *groups[GROUPS];
static int runs[GROUPS];

static void fill_and_wait(void *which) {
    weft_group *group = *(weft_group **)which;
    int *count = &runs[(weft_group **)which - groups];
    int before = *count;
    for (int i = 0; i < TASKS; i++)
        OK(weft_group_submit(group, count_run, count));
    OK(weft_group_wait(group));
    SIM_CHECK_EQ(*count, before + TASKS);
}

static void make_stout_groups(void) {
    pool = NEW_POOL(.max_workers = 1);
    weft_pool_pause(pool);
    for (int i = 0; i < GROUPS; i++) {
        groups[i] = NEW_GROUP(pool, .max_running = sim_random(2));
        for (int task = 0; task < TASKS; task++)
            OK(weft_group_submit(groups[i], count_run, &runs[i]));
    }
    weft_pool_resume(pool);
}

static void wait_and_reuse(void *which) {
    OK(weft_group_wait(*(weft_group **)which));
    fill_and_wait(which);
}

static void wait_and_destroy(void *which) {
    OK(weft_group_wait(*(weft_group **)which));
    dawdle();
    OK(weft_group_destroy(*(weft_group **)which));
}

SCENARIO(group_is_slimmed_as_it_is_reused_or_destroyed, .cost = 2) {
    make_stout_groups();
    race(wait_and_reuse, &groups[0], wait_and_destroy, &groups[1], 60);
    OK(weft_group_destroy(groups[0]));
    OK(destroy_target((target){pool, groups[2]}));
}

SCENARIO(idle_pool_slims_its_groups, .cost = 4) {
    make_stout_groups();
    OK(weft_pool_wait(pool));
    sim_settle();
    for (int i = 0; i < GROUPS; i++) {
        struct weft_segment *segment = weft_load(&groups[i]->fifo.head_segment, SEQ_CST);
        SIM_CHECK_EQ(segment->capacity, WEFT_FIRST_SLOTS);
        fill_and_wait(&groups[i]);
        OK(weft_group_destroy(groups[i]));
    }
    OK(weft_pool_destroy(pool));
}
