/* Each task runs once and in order, whether it travels by slot, ticket or shelf. */
#include "kit.h"

#include "base/lock.h"

static weft_pool *pool;

/* ---- Order with one worker ---- */

enum { MOST_ENTRIES = 12, TARGETS = 3 };

static struct entry {
    weft_group *group;
    bool from_task, started;
} entries[MOST_ENTRIES];

static weft_group *groups[TARGETS]; /* the first stays NULL, for plain tasks */
static struct weft_lock turn;       /* makes each submit return before the next begins */
static size_t entry_count;

static void submit_next(bool from_task);

static int start_in_order(void *arg) {
    struct entry *entry = arg;
    sim_note("starts", (uint64_t)(entry - entries));
    for (const struct entry *older = entries; older < entry; older++) {
        bool may_pass =
            entry->from_task && entry->group && older->group && older->group != entry->group;
        SIM_CHECK(older->started || may_pass);
    }
    SIM_CHECK(!entry->started);
    entry->started = true;
    for (unsigned children = sim_random(3); children > 0; children--)
        submit_next(true);
    return 0;
}

static void submit_next(bool from_task) {
    target to = {pool, groups[sim_random(TARGETS)]};
    weft_task tasks[3];
    size_t wanted = sim_random(4) ? 1 : COUNT_OF(tasks);
    size_t count = 0;
    weft_lock(&turn);
    for (; count < wanted && entry_count < MOST_ENTRIES; count++) {
        sim_note(!to.group ? "plain" : from_task ? "shelved" : "ticketed", entry_count);
        entries[entry_count] = (struct entry){.group = to.group, .from_task = from_task};
        tasks[count] = (weft_task){start_in_order, &entries[entry_count++]};
    }
    OK(count == 1 ? submit_to(to, tasks->fn, tasks->arg) : submit_batch_to(to, tasks, count));
    weft_unlock(&turn);
}

static void submit_a_few(void *arg) {
    (void)arg;
    for (int i = 0; i < 3; i++) {
        submit_next(false);
        dawdle();
    }
}

static void check_order(void (*submit_all)(void)) {
    pool = NEW_POOL(.max_workers = 1);
    groups[1] = new_group(pool);
    groups[2] = new_group(pool);
    submit_all();
    OK(weft_pool_wait(pool));
    for (size_t i = 0; i < entry_count; i++)
        SIM_CHECK(entries[i].started);
    OK(weft_group_destroy(groups[1]));
    OK(weft_group_destroy(groups[2]));
    OK(weft_pool_destroy(pool));
}

static void submit_from_two_threads(void) {
    race(submit_a_few, NULL, submit_a_few, NULL, 100);
}

static void submit_around_a_pause(void) {
    submit_a_few(NULL);
    weft_pool_pause(pool);
    submit_a_few(NULL);
    weft_pool_resume(pool);
}

SCENARIO(order_across_submitters, .cost = 2) {
    check_order(submit_from_two_threads);
}

SCENARIO(order_across_a_pause, .cost = 2) {
    check_order(submit_around_a_pause);
}

/* ---- Exactly once ---- */

enum { EACH = 3 };

static void offer_each(void *items) {
    for (int i = 0; i < EACH; i++)
        offer((item *)items + i);
}

SCENARIO(each_task_runs_once, .cost = 2) {
    item items[2 * EACH];
    target to = pool_or_new_group(NEW_POOL(.max_workers = 1 + sim_random(3)));
    for (size_t i = 0; i < COUNT_OF(items); i++)
        items[i] = (item){.to = {to.pool, sim_random(3) ? to.group : NULL}};
    race(offer_each, items, offer_each, items + EACH, 80);
    OK(weft_pool_wait(to.pool));
    for (size_t i = 0; i < COUNT_OF(items); i++)
        check_ran(&items[i]);
    weft_pool_stats stats = stats_of(to.pool);
    SIM_CHECK_EQ(stats.finished, COUNT_OF(items));
    OK(stats.queued + stats.running);
    OK(destroy_target(to));
}

static int add_copy(void *copy) {
    return count_run(*(int **)copy);
}

SCENARIO(copied_argument_reaches_its_task, .cost = 4) {
    int runs = 0;
    int *argument = &runs;
    pool = NEW_POOL(0);
    OK(weft_submit_copy(pool, add_copy, (void *)&argument, sizeof argument));
    argument = NULL;
    OK(weft_pool_destroy(pool));
    SIM_CHECK_EQ(runs, 1);
}

/* ---- Tickets and shelves. Nobody waits for the group, as a waiter would find its tasks. ---- */

static weft_group *group;
static sim_latch ran;

static void signal_twice_through_group(void *arg) {
    (void)arg;
    for (int i = 0; i < 2; i++) {
        OK(weft_group_submit(group, signal_latch, &ran));
        dawdle();
    }
}

static int signal_twice_and_block(void *at) {
    signal_twice_through_group(NULL);
    return wait_at_gate(at);
}

SCENARIO(ticket_is_shared_as_it_is_spent) {
    pool = NEW_POOL(.min_workers = 1, .max_workers = 1);
    group = new_group(pool);
    signal_twice_through_group(NULL);
    sim_latch_wait(&ran, 2);
    OK(destroy_target((target){pool, group}));
}

SCENARIO(ticket_is_shared_by_two_submitters) {
    pool = NEW_POOL(.max_workers = 1 + sim_random(2));
    group = new_group(pool);
    race(signal_twice_through_group, NULL, signal_twice_through_group, NULL, 70);
    sim_latch_wait(&ran, 4);
    OK(destroy_target((target){pool, group}));
}

SCENARIO(shelf_is_emptied_as_it_is_filled) {
    gate blocked = {0};
    unsigned fillers = 1 + sim_random(2);
    pool = NEW_POOL(.max_workers = fillers + 1);
    group = new_group(pool);
    for (unsigned i = 0; i < fillers; i++)
        OK(weft_submit(pool, signal_twice_and_block, &blocked));
    sim_latch_wait(&ran, 2 * fillers);
    open_gate(&blocked);
    OK(weft_pool_wait(pool));
    OK(destroy_target((target){pool, group}));
}

static int signal_twice_as_a_guest(void *arg) {
    signal_twice_through_group(arg);
    return 0;
}

SCENARIO(shelf_outlasts_its_guest) {
    pool = NEW_POOL(.max_workers = 1 + sim_random(2), .idle_timeout = 1 + sim_random(2000));
    group = new_group(pool);
    OK(weft_submit(pool, signal_latch, &ran));
    OK(weft_run(pool, signal_twice_as_a_guest, NULL));
    sim_latch_wait(&ran, 3);
    OK(destroy_target((target){pool, group}));
}

/* ---- Many workers ---- */

static int run_nested(void *runs) {
    weft_group *own = new_group(NULL);
    OK(weft_group_submit(own, count_run, runs));
    OK(weft_group_destroy(own));
    return count_run(runs);
}

SCENARIO(up_to_64_workers_all_take_part, .cost = 100) {
    int runs[64] = {0};
    meeting all = {.party = 1 + sim_random(COUNT_OF(runs))};
    target to = pool_or_new_group(NEW_POOL(.max_workers = all.party));
    for (unsigned i = 0; i < all.party; i++)
        OK(submit_to(to, meet, &all));
    for (unsigned i = 0; i < all.party; i++)
        OK(submit_to(to, run_nested, &runs[i]));
    OK(destroy_target(to));
    for (unsigned i = 0; i < all.party; i++)
        SIM_CHECK_EQ(runs[i], 2);
}
