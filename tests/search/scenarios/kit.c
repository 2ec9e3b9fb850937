#include "kit.h"

weft_pool *new_pool(const weft_pool_config *config) {
    weft_pool *pool;
    OK(weft_pool_create(&pool, config));
    sim_limit_idle(WEFT_MS(4));
    return pool;
}

weft_group *new_group_with(weft_pool *pool, const weft_group_config *config) {
    weft_group *group;
    OK(weft_group_create(&group, pool, config));
    return group;
}

weft_group *new_group(weft_pool *pool) {
    return new_group_with(pool, NULL);
}

target pool_or_new_group(weft_pool *pool) {
    return (target){pool, sim_random(2) ? new_group(pool) : NULL};
}

int submit_to(target to, weft_fn fn, void *arg) {
    return to.group ? weft_group_submit(to.group, fn, arg) : weft_submit(to.pool, fn, arg);
}

int submit_batch_to(target to, const weft_task *tasks, size_t count) {
    return to.group ? weft_group_submit_batch(to.group, tasks, count)
                    : weft_submit_batch(to.pool, tasks, count);
}

int submit_with_to(target to, weft_fn fn, void *arg, const weft_task_config *config) {
    return to.group ? weft_group_submit_with(to.group, fn, arg, config)
                    : weft_submit_with(to.pool, fn, arg, config);
}

int submit_somehow(weft_pool *pool, weft_priority level, weft_fn fn, void *arg) {
    unsigned form = sim_random(5);
    if (form < 2)
        return weft_submit_at(pool, level, fn, arg);
    if (form == 2)
        return weft_submit_batch_at(pool, level, &(weft_task){fn, arg}, 1);
    weft_group *group;
    int code = weft_group_create(&group, pool,
                                 &(weft_group_config){.priority = level, .max_running = form - 3});
    if (code == 0)
        code = weft_group_submit(group, fn, arg);
    weft_group_release(group);
    return code;
}

int wait_on(target on) {
    return on.group ? weft_group_wait(on.group) : weft_pool_wait(on.pool);
}

void cancel_target(target what) {
    if (what.group)
        weft_group_cancel(what.group);
    else
        weft_pool_cancel(what.pool);
}

int shut_down_target(target what) {
    return what.group ? weft_group_shutdown(what.group) : weft_pool_shutdown(what.pool);
}

int destroy_target(target what) {
    if (!what.group)
        return weft_pool_destroy(what.pool);
    int code = weft_group_destroy(what.group);
    OK(weft_pool_destroy(what.pool));
    return code;
}

weft_pool_stats stats_of(weft_pool *pool) {
    weft_pool_stats stats;
    OK(weft_pool_get_stats(pool, &stats));
    return stats;
}

/* ---- Tasks ---- */

int count_run(void *runs) {
    ++*(int *)runs;
    return 0;
}

int signal_latch(void *latch) {
    sim_latch_signal(latch);
    return 0;
}

int await_cancel(void *started_latch) {
    sim_latch_signal(started_latch);
    if (sim_random(4))
        return weft_sleep(WEFT_FOREVER);
    while (weft_check() == 0)
        sim_sleep(WEFT_MS(0.1));
    return WEFT_ECANCELED;
}

int wait_at_gate(void *the_gate) {
    gate *at = the_gate;
    sim_latch_signal(&at->arrived);
    sim_latch_wait(&at->opened, 1);
    return 0;
}

void occupy_workers(weft_pool *pool, gate *at, unsigned count) {
    for (unsigned i = 0; i < count; i++)
        OK(weft_submit(pool, wait_at_gate, at));
    sim_latch_wait(&at->arrived, count);
}

void open_gate(gate *which) {
    sim_latch_signal(&which->opened);
}

int meet(void *the_meeting) {
    meeting *at = the_meeting;
    sim_latch_signal(&at->arrived);
    sim_latch_wait(&at->arrived, at->party);
    return 0;
}

static int run_item(void *the_item) {
    return count_run(&((item *)the_item)->runs);
}

static void item_done(void *the_item, const weft_outcome *outcome) {
    item *it = the_item;
    SIM_CHECK_EQ(outcome->ran, it->runs);
    SIM_CHECK_EQ(outcome->code, outcome->ran ? 0 : WEFT_ECANCELED);
    it->hooks++;
}

/* The counts are written just before the submit, which must therefore publish them. */
void offer_with_hook(void *the_item) {
    item *it = the_item;
    it->runs = it->hooks = 0;
    it->hooked = true;
    it->code = submit_with_to(it->to, run_item, it, &(weft_task_config){.done = item_done});
}

void offer(void *the_item) {
    item *it = the_item;
    it->runs = 0;
    unsigned form = sim_random(4);
    if (form == 0)
        offer_with_hook(it);
    else if (form == 1)
        it->code = submit_batch_to(it->to, &(weft_task){run_item, it}, 1);
    else
        it->code = submit_to(it->to, run_item, it);
}

int offer_from_task(void *the_item) {
    offer(the_item);
    return 0;
}

bool check_if_dropped(const item *it) {
    bool accepted = it->code == 0;
    SIM_CHECK(it->runs <= accepted);
    SIM_CHECK_EQ(it->hooks, accepted && it->hooked);
    return accepted && it->runs == 0;
}

void check_kept(const item *it) {
    SIM_CHECK(!check_if_dropped(it));
}

void check_ran(const item *it) {
    OK(it->code);
    check_kept(it);
}

/* ---- Timing ---- */

void dawdle(void) {
    weft_atomic_u32 nothing = {0};
    bool yields = sim_random(2);
    for (unsigned steps = sim_random(1U << sim_random(7)); steps > 0; steps--) {
        if (yields)
            weft_os_relax();
        else
            (void)weft_load(&nothing, RELAXED);
    }
}

void await_tally(int *counter, int least) {
    while (sim_tally(counter, 0) < least)
        weft_os_relax();
}

void race(void (*first)(void *), void *first_arg, void (*second)(void *), void *second_arg,
          unsigned steps) {
    bool suspends = sim_random(2);
    sim_thread *one = sim_spawn(first, first_arg);
    if (suspends) {
        sim_suspend_after(one, sim_random(steps));
        sim_settle();
    }
    sim_thread *other = sim_spawn(second, second_arg);
    if (suspends) {
        sim_settle();
        sim_resume(one);
    }
    sim_join(one);
    sim_join(other);
}

/* ---- The log ---- */

static int logs[WEFT_LOG_ERROR + 1];

static void count_log(weft_log_level level, const char *message, void *arg) {
    (void)message;
    (void)arg;
    sim_tally(&logs[level], 1);
}

void count_logs(void) {
    weft_set_logger(count_log, WEFT_LOG_WARNING, NULL);
}

int logs_at(weft_log_level level) {
    return sim_tally(&logs[level], 0);
}
