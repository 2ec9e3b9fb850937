/* Frees against the last uses of what is freed. The simulator reports the late use or the leak. */
#include "kit.h"

static weft_pool *pool;
static weft_group *group;

static int destroy_own_pool(void *arg) {
    (void)arg;
    OK(weft_pool_destroy(pool));
    return 0;
}

static int destroy_own_group(void *arg) {
    (void)arg;
    OK(weft_group_destroy(group));
    return 0;
}

/* ---- From outside ---- */

SCENARIO(destroy_finishes_what_tasks_submit) {
    target to = pool_or_new_group(NEW_POOL(.max_workers = 1 + sim_random(3)));
    item child = {.to = to};
    if (sim_random(2))
        weft_pool_pause(to.pool);
    OK(submit_to(to, offer_from_task, &child));
    dawdle();
    OK(weft_group_destroy(to.group));
    if (to.group)
        check_ran(&child);
    OK(weft_pool_destroy(to.pool));
    check_ran(&child);
    OK(sim_count().threads);
}

SCENARIO(destroy_against_retirement) {
    int runs[2] = {0};
    pool = NEW_POOL(.max_workers = 2, .idle_timeout = 1 + sim_random(2000));
    OK(weft_submit(pool, count_run, &runs[0]));
    OK(weft_submit(pool, count_run, &runs[1]));
    sim_sleep(sim_random(30000));
    OK(weft_pool_destroy(pool));
    SIM_CHECK_EQ(runs[0] + runs[1], 2);
    OK(sim_count().threads);
}

static sim_latch ran;

static void submit_signal(void *to) {
    OK(submit_to(*(target *)to, signal_latch, &ran));
}

static void destroy_once_it_has_run(void *to) {
    sim_latch_wait(&ran, 1);
    OK(destroy_target(*(target *)to));
}

/* To whoever has seen its task run, a submit is over, though it may not have returned. */
SCENARIO(destroy_while_the_submitter_is_in_its_call) {
    target to = pool_or_new_group(NEW_POOL(.min_workers = sim_random(2), .max_workers = 2));
    sim_thread *submitter = sim_spawn(submit_signal, &to);
    sim_suspend_after(submitter, sim_random(60));
    sim_thread *destroyer = sim_spawn(destroy_once_it_has_run, &to);
    dawdle();
    sim_resume(submitter);
    sim_join(submitter);
    sim_join(destroyer);
}

SCENARIO(creator_destroys_while_a_submitter_is_in_its_call) {
    pool = NEW_POOL(.min_workers = 1, .max_workers = 2);
    target to = {pool, new_group(pool)};
    sim_thread *submitter = sim_spawn(submit_signal, &to);
    destroy_once_it_has_run(&to);
    sim_join(submitter);
}

static int await_signal(void *unused) {
    (void)unused;
    sim_latch_wait(&ran, 1);
    return 0;
}

/* One of the group's tasks waits for the submit, so that may begin after the destroy has. */
SCENARIO(destroy_outlasts_a_submitter_that_it_depends_on) {
    pool = NEW_POOL(.min_workers = 2, .max_workers = 2);
    target to = {pool, new_group(pool)};
    OK(submit_to(to, await_signal, NULL));
    sim_thread *submitter = sim_spawn(submit_signal, &to);
    OK(destroy_target(to));
    sim_join(submitter);
}

static void destroy_pool(void *arg) {
    (void)destroy_own_pool(arg);
}

/* Each thread's arena serves every pool. */
SCENARIO(arena_outlasts_one_of_two_pools, .cost = 4) {
    item it = {.to.pool = NEW_POOL(.max_workers = 1)};
    pool = NEW_POOL(0);
    race(offer_with_hook, &it, destroy_pool, NULL, 20);
    OK(destroy_target(it.to));
    check_ran(&it);
}

/* ---- From inside ---- */

static int submit_and_destroy_pool(void *it) {
    offer(it);
    return destroy_own_pool(NULL);
}

SCENARIO(task_destroys_its_pool) {
    pool = NEW_POOL(.min_workers = sim_random(2), .max_workers = 1 + sim_random(2));
    target to = pool_or_new_group(pool);
    OK(submit_to(to, destroy_own_pool, NULL));
    OK(weft_group_destroy(to.group));
}

SCENARIO(orphaned_pool_finishes_its_work) {
    pool = NEW_POOL(.max_workers = 1 + sim_random(2));
    group = new_group(pool);
    item child = {.to = {pool, group}};
    if (sim_random(2))
        OK(weft_run(pool, submit_and_destroy_pool, &child));
    else
        OK(weft_group_submit(group, submit_and_destroy_pool, &child));
    OK(weft_group_destroy(group));
    check_ran(&child);
}

static int submit_and_destroy_group(void *latch) {
    OK(weft_group_submit(group, signal_latch, latch));
    return destroy_own_group(NULL);
}

SCENARIO(task_destroys_its_group) {
    pool = NEW_POOL(.min_workers = sim_random(2), .max_workers = 1 + sim_random(2));
    group = new_group(pool);
    bool has_sibling = sim_random(2);
    OK(weft_group_submit(group, has_sibling ? submit_and_destroy_group : destroy_own_group, &ran));
    OK(weft_pool_destroy(pool));
    SIM_CHECK_EQ(ran.signals, has_sibling);
}

static int destroy_when_canceled(void *to) {
    (void)await_cancel(&ran);
    return ((target *)to)->group ? destroy_own_group(NULL) : destroy_own_pool(NULL);
}

SCENARIO(task_destroys_what_is_being_canceled) {
    static target to;
    pool = NEW_POOL(.max_workers = 2);
    to = pool_or_new_group(pool);
    group = to.group;
    OK(submit_to(to, destroy_when_canceled, &to));
    sim_latch_wait(&ran, 1);
    cancel_target(to);
    if (group)
        OK(weft_pool_destroy(pool));
}

SCENARIO(task_destroys_the_pool_that_is_resuming) {
    pool = NEW_POOL(.max_workers = 1);
    weft_pool_pause(pool);
    OK(weft_submit(pool, destroy_own_pool, NULL));
    weft_pool_resume(pool);
}

/* ---- Groups that outlive their pool ---- */

static void destroy_group(void *arg) {
    (void)destroy_own_group(arg);
}

SCENARIO(group_submit_against_pool_destroy) {
    pool = NEW_POOL(.min_workers = sim_random(2), .max_workers = 1 + sim_random(2));
    group = new_group(pool);
    item racing = {.to = {pool, group}};
    item late = racing;
    if (sim_random(2))
        race(offer, &racing, destroy_pool, NULL, 50);
    else
        race(destroy_pool, NULL, offer, &racing, 50);
    SIM_CHECK(racing.code == 0 || racing.code == WEFT_ECLOSED);
    check_kept(&racing);
    offer(&late);
    SIM_CHECK_EQ(late.code, WEFT_ECLOSED);
    OK(weft_group_destroy(group));
}

SCENARIO(group_submit_against_an_orphaned_pool) {
    pool = NEW_POOL(.max_workers = 1 + sim_random(2));
    group = new_group(pool);
    item racing = {.to = {pool, group}};
    OK(weft_submit(pool, destroy_own_pool, NULL));
    dawdle();
    offer(&racing);
    OK(weft_group_destroy(group));
    SIM_CHECK(racing.code == 0 || racing.code == WEFT_ECLOSED);
    check_kept(&racing);
}

SCENARIO(group_destroy_against_pool_destroy) {
    pool = NEW_POOL(.max_workers = 1 + sim_random(2));
    group = new_group(pool);
    item it = {.to = {pool, group}};
    if (sim_random(2))
        weft_pool_pause(pool);
    offer(&it);
    race(destroy_group, NULL, destroy_pool, NULL, 70);
    check_ran(&it);
}

static void cancel_group(void *arg) {
    (void)arg;
    weft_group_cancel(group);
}

SCENARIO(group_cancel_against_pool_destroy) {
    pool = NEW_POOL(.max_workers = 1);
    group = new_group(pool);
    item it = {.to = {pool, group}};
    weft_pool_pause(pool);
    offer_with_hook(&it);
    race(cancel_group, NULL, destroy_pool, NULL, 70);
    SIM_CHECK_EQ(weft_group_destroy(group), check_if_dropped(&it) ? WEFT_ECANCELED : 0);
}

static void run_as_guest(void *at) {
    OK(weft_run(pool, meet, at));
}

SCENARIO(destroy_waits_for_a_guest) {
    meeting both = {.party = 2};
    pool = NEW_POOL(.max_workers = 2);
    sim_thread *guest = sim_spawn(run_as_guest, &both);
    meet(&both);
    OK(weft_pool_destroy(pool));
    sim_join(guest);
}
