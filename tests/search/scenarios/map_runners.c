/* How a map's runners share their pool: the spare, giving way, pauses and bounds. */
#include "fanout_kit.h"

/* Quick items, which keep the spare out, and then some that all have to run at once. */
typedef struct {
    weft_pool *pool;
    weft_map_config config;
    size_t quick_items;
    meeting last_items;
} run_up;

static int pass_or_meet(size_t index, void *the_run) {
    run_up *run = the_run;
    return index < run->quick_items ? 0 : meet(&run->last_items);
}

static int map_run_up(void *the_run) {
    run_up *run = the_run;
    return weft_map(run->pool, run->quick_items + run->last_items.party, pass_or_meet, run,
                    &run->config);
}

SCENARIO(map_blocked_item_holds_up_no_other, .cost = 2) {
    unsigned party = 2 + sim_random(2);
    bool blocking = sim_random(2);
    run_up run = {NEW_POOL(.max_workers = blocking ? 1 : party, .max_queued = any_bound()),
                  {.blocking = blocking, .max_running = party},
                  sim_random(1U << sim_random(9)),
                  {.party = party}};
    OK(call_from_anywhere(run.pool, map_run_up, &run));
    OK(weft_pool_destroy(run.pool));
}

static void map_run_up_outside(void *the_run) {
    OK(map_run_up(the_run));
}

/* Returns once the caller's map waits behind the tasks at the gate, which hold all the workers. */
static sim_thread *queue_map(weft_pool *pool, gate *busy, unsigned workers, void (*caller)(void *),
                             void *arg) {
    occupy_workers(pool, busy, workers);
    sim_thread *thread = sim_spawn(caller, arg);
    while (stats_of(pool).queued == 0)
        sim_settle();
    sim_settle();
    return thread;
}

SCENARIO(map_finds_more_runners_in_a_closed_pool, .machine.punctual = true) {
    unsigned party = 2 + sim_random(2);
    run_up run = {NEW_POOL(.max_workers = party, .max_queued = any_bound()),
                  {.max_running = party},
                  sim_random(3),
                  {.party = party}};
    gate busy = {0};
    sim_thread *caller = queue_map(run.pool, &busy, party, map_run_up_outside, &run);
    weft_pool_close(run.pool);
    open_gate(&busy);
    sim_join(caller);
    OK(weft_pool_destroy(run.pool));
}

/* A map without end, until a task that is submitted meanwhile cancels it. */
typedef struct {
    weft_pool *pool;
    weft_map_config config;
    sim_latch begun;
    int items;
} endless;

static int count_item(size_t index, void *the_map) {
    endless *map = the_map;
    if (index == 0)
        sim_latch_signal(&map->begun);
    sim_tally(&map->items, 1);
    sim_sleep(WEFT_MS(0.02));
    return 0;
}

static int map_endlessly(void *the_map) {
    endless *map = the_map;
    SIM_CHECK_EQ(weft_map(map->pool, SIZE_MAX, count_item, map, &map->config), WEFT_ECANCELED);
    weft_clear_error();
    return 0;
}

static void map_endlessly_outside(void *the_map) {
    map_endlessly(the_map);
}

static void map_endlessly_anywhere(void *the_map) {
    OK(call_from_anywhere(((endless *)the_map)->pool, map_endlessly, the_map));
}

static sim_thread *begin_endless(endless *map, void (*caller)(void *)) {
    OK(weft_token_create(&map->config.token, NULL));
    sim_thread *thread = sim_spawn(caller, map);
    sim_latch_wait(&map->begun, 1);
    return thread;
}

static void end_endless(endless *map, sim_thread *caller) {
    sim_join(caller);
    (void)weft_pool_destroy(map->pool); /* a shutdown may have dropped a runner */
    weft_clear_error();
    weft_token_destroy(map->config.token);
}

static int cancel_token(void *token) {
    weft_token_cancel(token);
    return 0;
}

SCENARIO(map_gives_way_to_other_tasks, .cost = 4) {
    endless map = {.pool = NEW_POOL(.max_workers = 1 + sim_random(2), .max_queued = any_bound()),
                   .config = {.max_running = sim_random(4)}};
    sim_thread *caller = begin_endless(&map, map_endlessly_anywhere);
    OK(submit_somehow(map.pool, 0, cancel_token, map.config.token));
    end_endless(&map, caller);
}

typedef struct {
    weft_pool *pool;
    int runs; /* of the task that item 1 submits */
} latecomer;

static int slow_down(size_t index, void *the_task) {
    latecomer *task = the_task;
    if (index == 1)
        OK(weft_submit(task->pool, count_run, &task->runs));
    if (index > 0)
        sim_sleep(WEFT_MS(0.02));
    SIM_CHECK(index < 3 || task->runs == 1);
    return 0;
}

SCENARIO(map_gives_way_soon_after_a_quick_item) {
    latecomer task = {.pool = NEW_POOL(.max_workers = 1)};
    OK(weft_map(task.pool, 4, slow_down, &task, NULL));
    OK(weft_pool_destroy(task.pool));
}

SCENARIO(map_gives_way_to_blocking_work_at_the_cap, .cost = 2) {
    endless map = {.pool = NEW_POOL(.max_workers = 1, .max_threads = 2 + sim_random(2)),
                   .config = {.blocking = true, .max_running = 2}};
    sim_thread *caller = begin_endless(&map, map_endlessly_outside);
    weft_group *group = NEW_GROUP(map.pool, .blocking = true);
    OK(weft_group_submit(group, cancel_token, map.config.token));
    OK(weft_group_destroy(group));
    end_endless(&map, caller);
}

SCENARIO(map_ends_at_a_shutdown, .cost = 2) {
    endless map = {.pool = any_pool(), .config = {.blocking = sim_random(2)}};
    sim_thread *caller = begin_endless(&map, map_endlessly_anywhere);
    OK(weft_pool_shutdown(map.pool));
    end_endless(&map, caller);
}

SCENARIO(map_stands_still_in_a_pause, .cost = 4) {
    enum { RUNNERS = 2 };
    endless map = {.pool = NEW_POOL(.max_workers = RUNNERS, .max_queued = any_bound()),
                   .config = {.blocking = sim_random(2), .max_running = RUNNERS}};
    sim_thread *caller = begin_endless(&map, map_endlessly_outside);
    weft_pool_pause(map.pool);
    int before = sim_tally(&map.items, 0);
    sim_sleep(WEFT_MS(1));
    SIM_CHECK(sim_tally(&map.items, 0) <= before + RUNNERS); /* those that were on their way */
    if (sim_random(2)) {
        weft_pool_resume(map.pool);
        while (sim_tally(&map.items, 0) <= before + RUNNERS)
            sim_sleep(WEFT_MS(0.05));
    }
    weft_token_cancel(map.config.token);
    end_endless(&map, caller);
}

static int pause_pool(size_t index, void *pool) {
    if (index == 1)
        weft_pool_pause(pool);
    take_a_while();
    return 0;
}

static void ignore_progress(size_t done, size_t total, void *arg) {
    (void)done;
    (void)total;
    (void)arg;
}

static int map_through_pause(void *pool) {
    weft_map_config config = {.blocking = sim_random(2),
                              .max_running = sim_random(4),
                              .progress = sim_random(2) ? ignore_progress : NULL};
    return weft_map(pool, 5, pause_pool, pool, &config);
}

SCENARIO(map_of_a_task_goes_on_in_a_pause) {
    weft_pool *pool = any_pool();
    weft_group *group = NEW_GROUP(pool, .blocking = sim_random(2));
    OK(weft_group_submit(group, map_through_pause, pool));
    OK(weft_group_wait(group));
    OK(weft_group_destroy(group));
    OK(weft_pool_destroy(pool));
}

/* ---- Runners that are refused or discarded ---- */

static sim_thread *outside_caller;

static int count_by_index(size_t index, void *runs) {
    SIM_CHECK(sim_self() != outside_caller);
    take_a_while();
    return count_run((int *)runs + index);
}

static int do_nothing(void *arg) {
    (void)arg;
    return 0;
}

static void crowd_pool(void *pool) {
    for (int i = 0; i < 4; i++) {
        int code = weft_submit(pool, do_nothing, NULL);
        SIM_CHECK(code == 0 || code == WEFT_EFULL);
        take_a_while();
    }
    weft_clear_error();
}

SCENARIO(map_meets_a_bound_as_one_submit) {
    weft_full_policy policy = (weft_full_policy)sim_random(WEFT_FULL_OVERDRAW + 1);
    weft_pool *pool =
        NEW_POOL(.max_workers = 1 + sim_random(2), .max_queued = sim_random(2) ? 1 : WEFT_NO_QUEUE,
                 .backpressure.when_full = policy);
    sim_thread *crowd = sim_spawn(crowd_pool, pool);
    outside_caller = sim_self();
    int runs[5] = {0};
    int code = weft_map(pool, COUNT_OF(runs), count_by_index, runs,
                        &(weft_map_config){.max_running = 2, .blocking = sim_random(2)});
    bool evicts = policy == WEFT_FULL_DISCARD_OLDEST;
    SIM_CHECK(code == 0 || (code == WEFT_EFULL && (evicts || policy == WEFT_FULL_REFUSE)) ||
              (code == WEFT_ECANCELED && evicts));
    SIM_CHECK_EQ(runs[COUNT_OF(runs) - 1], code == 0);
    SIM_CHECK(code != WEFT_EFULL || runs[0] == 0);
    sim_join(crowd);
    (void)weft_pool_destroy(pool);
    weft_clear_error();
}

static int take_long(size_t index, void *arg) {
    (void)index;
    (void)arg;
    sim_sleep(WEFT_MS(0.02));
    return 0;
}

static void map_slowly(void *pool) {
    OK(weft_map(pool, 3, take_long, NULL, &(weft_map_config){.max_running = 2}));
}

/* Its runner has a task behind it to give way to. */
SCENARIO(map_in_the_backlog_of_a_closed_pool_finishes, .machine.punctual = true) {
    weft_pool *pool = NEW_POOL(.max_workers = 1);
    gate busy = {0};
    sim_thread *caller = queue_map(pool, &busy, 1, map_slowly, pool);
    OK(weft_submit(pool, do_nothing, NULL));
    weft_pool_close(pool);
    open_gate(&busy);
    sim_join(caller);
    OK(weft_pool_destroy(pool));
}

/* Its runner has tasks to give way to, and memory runs out as one of its spares is submitted. */
static int crowd_and_take_long(size_t index, void *pool) {
    for (unsigned tasks = sim_random(4); tasks > 0; tasks--)
        SIM_CHECK(weft_submit(pool, do_nothing, NULL) == 0 || sim_count().faults > 0);
    return take_long(index, NULL);
}

SCENARIO(map_outlives_a_refused_spare, .sweep = true, .cost = 20) {
    sim_hold_faults(true);
    weft_pool *pool = NEW_POOL(.max_workers = 1, .max_queued = any_bound());
    sim_limit_idle(WEFT_MS(100)); /* waiters poll for a thread */
    sim_hold_faults(false);
    int code = weft_map(pool, 6, crowd_and_take_long, pool, &(weft_map_config){.max_running = 2});
    SIM_CHECK(code == 0 || (code != WEFT_ECANCELED && sim_count().faults > 0));
    OK(weft_pool_destroy(pool));
    weft_clear_error();
}

/* The only worker is in item 0 while the spare is pushed out of the queue. */
static int evict_spare(size_t index, void *pool) {
    if (index == 0)
        OK(weft_submit(pool, do_nothing, NULL));
    return take_long(index, NULL);
}

SCENARIO(map_outlives_its_evicted_spare) {
    weft_pool *pool = NEW_POOL(.max_workers = 1, .max_queued = 1,
                               .backpressure.when_full = WEFT_FULL_DISCARD_OLDEST);
    OK(weft_map(pool, 4, evict_spare, pool, &(weft_map_config){.max_running = 2}));
    SIM_CHECK_EQ(stats_of(pool).discarded, 1);
    OK(weft_pool_destroy(pool));
}
