/* What belongs to the whole process: the default pool, the logger, worker threads and fork(). */
#include "kit.h"

static weft_pool *pool;

/* ---- The default pool ---- */

static void use_default_pool(void *result) {
    int runs = 0;
    dawdle();
    OK(weft_submit(NULL, count_run, &runs));
    OK(weft_pool_wait(NULL));
    SIM_CHECK_EQ(runs, 1);
    OK(weft_pool_default(result));
}

SCENARIO(default_pool_is_made_once) {
    weft_pool *seen[2];
    sim_setenv("WEFT_WORKERS", "1");
    sim_limit_idle(WEFT_MS(4));
    race(use_default_pool, (void *)&seen[0], use_default_pool, (void *)&seen[1], 20);
    SIM_CHECK(seen[0] == seen[1]);
    OK(weft_pool_destroy(seen[0]));
}

/* The thread has registered before the pool is made, so no lock orders the two. */
static void look_at_default_pool(void *registered) {
    weft_fail(1, "registers the thread");
    sim_latch_signal(registered);
    dawdle();
    SIM_CHECK_EQ(stats_of(NULL).max_workers, 3);
}

SCENARIO(default_pool_is_published_whole, .cost = 2) {
    sim_latch registered = {0};
    sim_setenv("WEFT_WORKERS", "3");
    sim_thread *other = sim_spawn(look_at_default_pool, &registered);
    sim_latch_wait(&registered, 1);
    OK(weft_pool_default(&pool));
    sim_join(other);
    OK(weft_pool_destroy(pool));
}

/* ---- The logger ---- */

static int first_arg, second_arg;

static void first_logger(weft_log_level level, const char *message, void *arg) {
    (void)level;
    SIM_CHECK(*message && arg == &first_arg);
}

static void second_logger(weft_log_level level, const char *message, void *arg) {
    (void)level;
    SIM_CHECK(*message && arg == &second_arg);
}

SCENARIO(logger_changes_while_workers_log, .cost = 2) {
    weft_set_logger(first_logger, WEFT_LOG_DEBUG, &first_arg);
    pool = NEW_POOL(.min_workers = 2);
    weft_set_logger(second_logger, WEFT_LOG_DEBUG, &second_arg);
    weft_set_logger(NULL, WEFT_LOG_DEBUG, NULL);
    OK(weft_pool_destroy(pool));
}

static void submit_from_logger(weft_log_level level, const char *message, void *it) {
    static int calls;
    (void)level;
    (void)message;
    if (sim_tally(&calls, 1) == 1)
        offer(it);
}

SCENARIO(logger_may_submit) {
    gate busy = {0};
    pool = NEW_POOL(.min_workers = 1, .max_workers = 2);
    target to = pool_or_new_group(pool);
    item items[] = {{.to = to}, {.to = to}};
    weft_set_logger(submit_from_logger, WEFT_LOG_WARNING, &items[1]);
    sim_inject(SIM_THREAD_START, 1, true);
    occupy_workers(pool, &busy, 1);
    sim_limit_idle(WEFT_MS(50));
    offer(&items[0]);
    open_gate(&busy);
    OK(destroy_target(to));
    check_ran(&items[0]);
    check_ran(&items[1]);
}

/* ---- Workers ---- */

static int lives[8]; /* for each worker number: odd while a worker has it */

static void begin_life(unsigned worker, void *arg) {
    (void)arg;
    SIM_CHECK(worker < COUNT_OF(lives));
    SIM_CHECK_EQ(lives[worker]++ % 2, 0);
}

static void end_life(unsigned worker, void *arg) {
    (void)arg;
    SIM_CHECK_EQ(lives[worker]++ % 2, 1);
}

SCENARIO(worker_numbers_are_reused_safely) {
    sim_latch ran = {0};
    pool = NEW_POOL(.max_workers = 2, .idle_timeout = 1 + sim_random(2000),
                    .worker_start = begin_life, .worker_stop = end_life);
    for (int i = 0; i < 3; i++) {
        OK(weft_submit(pool, signal_latch, &ran));
        sim_sleep(sim_random(30000));
    }
    sim_latch_wait(&ran, 3);
    while (weft_pool_workers(pool) > 0)
        sim_sleep(WEFT_MS(1));
    for (size_t i = 0; i < COUNT_OF(lives); i++)
        SIM_CHECK_EQ(lives[i] % 2, 0);
    OK(weft_pool_destroy(pool));
}

/* ---- fork() ---- */

static void keep_the_library_busy(void *group) {
    static int runs[2];
    weft_set_logger(first_logger, WEFT_LOG_DEBUG, &first_arg);
    OK(weft_group_submit(group, count_run, &runs[0]));
    OK(weft_submit(NULL, count_run, &runs[1]));
}

SCENARIO(fork_child_starts_afresh) {
    int runs = 0;
    pool = NEW_POOL(.max_workers = 2);
    weft_group *group = new_group(pool);
    sim_thread *other = sim_spawn(keep_the_library_busy, group);
    sim_suspend_after(other, sim_random(100));
    if (sim_random(2))
        sim_settle();
    else
        dawdle();
    sim_become_fork_child();

    SIM_CHECK_EQ(weft_submit(pool, count_run, &runs), WEFT_EFORKED);
    SIM_CHECK_EQ(weft_group_wait(group), WEFT_EFORKED);
    weft_pool_cancel(pool);
    SIM_CHECK_EQ(weft_group_destroy(group), WEFT_EFORKED);
    SIM_CHECK_EQ(weft_pool_destroy(pool), WEFT_EFORKED);
    OK(weft_submit(NULL, count_run, &runs));
    OK(weft_pool_wait(NULL));
    SIM_CHECK_EQ(runs, 1);
}
