/* Fork and join: the deque alone, and then through the public calls. */
#include "kit.h"

#include "queue/forks.h"

enum { JOBS = 5 };

/* ---- The deque alone ---- */

static struct weft_forks deque;

static bool accept_any(const weft_job *job, void *arg) {
    (void)job;
    (void)arg;
    return true;
}

static void steal_a_few(void *arg) {
    (void)arg;
    for (int i = 0; i < JOBS; i++) {
        weft_job *job = weft_forks_steal(&deque, true, accept_any, NULL);
        if (job)
            job->fn(job->arg);
    }
}

/* The inline calls would report to the thread's station, and this thread has none. They leave the
 * job on the private end, so the slow paths can be taken here instead. */
static bool is_trapped(void) {
    return weft_load(&weft_local()->trap, RELAXED) != 0;
}

SCENARIO(deque_steal_against_pop, .machine.fence = SIM_FENCE_PRESENT) {
    weft_job jobs[JOBS];
    int runs[JOBS];
    weft_forks_reset_private_end();
    sim_thread *thief = NULL;
    for (int i = 0; i < JOBS; i++) {
        runs[i] = 0;
        weft_fork(&jobs[i], count_run, &runs[i]);
        if (is_trapped())
            weft_forks_share(&deque, true);
        if (i == 1)
            thief = sim_spawn(steal_a_few, NULL);
    }
    for (int i = JOBS - 1; i >= 0; i--) {
        SIM_CHECK(!weft_forks_is_sealed(&deque) || is_trapped());
        (void)weft_unfork(&jobs[i]);
        bool is_slow = is_trapped() || weft_load(&weft_local()->top, RELAXED) == 0;
        if (!is_slow || weft_forks_withdraw(&deque, &jobs[i], true))
            count_run(&runs[i]);
    }
    sim_join(thief);
    for (int i = 0; i < JOBS; i++)
        SIM_CHECK_EQ(runs[i], 1);
}

/* ---- The public calls ---- */

static weft_pool *pool;

static void run_then_destroy(weft_fn fn, void *arg) {
    OK(sim_random(2) ? weft_submit(pool, fn, arg) : weft_run(pool, fn, arg));
    OK(weft_pool_destroy(pool));
}

/* Each job has a block of its own, which is freed as soon as its join returns. */
static int fork_many(void *arg) {
    (void)arg;
    struct fork {
        weft_job job;
        int runs;
    } * forks[JOBS];
    for (int forked = 0, open = 0; forked < JOBS || open > 0;) {
        if (forked < JOBS && (open < 2 || sim_random(3))) {
            struct fork *next = forks[open++] = sim_alloc(sizeof *next);
            next->runs = 0;
            weft_fork(&next->job, count_run, &next->runs);
            forked++;
        } else {
            struct fork *last = forks[--open];
            OK(sim_random(2) && weft_unfork(&last->job) ? count_run(&last->runs)
                                                        : weft_join(&last->job));
            SIM_CHECK_EQ(last->runs, 1);
            sim_free(last, sizeof *last);
        }
        dawdle();
    }
    return 0;
}

SCENARIO(steal_against_join) {
    unsigned workers = 2 + sim_random(2);
    pool = NEW_POOL(.min_workers = workers, .max_workers = workers);
    run_then_destroy(fork_many, NULL);
}

static int fork_and_meet(void *arg) {
    (void)arg;
    meeting both = {.party = 2};
    dawdle();
    return weft_both(meet, &both, meet, &both);
}

SCENARIO(fork_against_sleep) {
    pool = NEW_POOL(.min_workers = sim_random(3), .max_workers = 2);
    run_then_destroy(fork_and_meet, NULL);
}

/* The other worker is held at the gate, if there is one, until all the forks are made. */
static int fork_and_block(void *thief_gate) {
    weft_job jobs[JOBS];
    sim_latch ran = {0};
    for (int i = 0; i < JOBS; i++)
        weft_fork(&jobs[i], signal_latch, &ran);
    if (thief_gate)
        open_gate(thief_gate);
    sim_latch_wait(&ran, JOBS);
    for (int i = JOBS - 1; i >= 0; i--)
        OK(weft_join(&jobs[i]));
    return 0;
}

static void leave_jobs_with_a_blocked_owner(bool holds_thief) {
    gate thief = {0};
    pool =
        NEW_POOL(.min_workers = sim_random(3), .max_workers = holds_thief ? 2 : 2 + sim_random(2));
    if (!holds_thief) {
        run_then_destroy(fork_and_block, NULL);
        return;
    }
    bool as_guest = sim_random(2);
    occupy_workers(pool, &thief, as_guest ? 2 : 1);
    OK(as_guest ? weft_run(pool, fork_and_block, &thief)
                : weft_submit(pool, fork_and_block, &thief));
    OK(weft_pool_destroy(pool));
}

SCENARIO(fork_is_forced_from_a_blocked_owner, .machine.fence = SIM_FENCE_PRESENT, .cost = 2) {
    leave_jobs_with_a_blocked_owner(true);
    SIM_CHECK(sim_count().heavy_fences > 0);
}

SCENARIO(fork_is_forced_as_the_owner_blocks, .machine.fence = SIM_FENCE_PRESENT) {
    leave_jobs_with_a_blocked_owner(false);
}

SCENARIO(fork_is_shared_without_a_heavy_fence, .machine.fence = SIM_FENCE_ABSENT, .cost = 2) {
    leave_jobs_with_a_blocked_owner(sim_random(2));
}

struct tree {
    int depth, leaves;
};

static int leaves_running, most_leaves_running;

static int count_leaves(void *arg) {
    struct tree *tree = arg;
    if (tree->depth == 0) {
        SIM_CHECK(sim_tally(&leaves_running, 1) <= most_leaves_running);
        dawdle();
        sim_tally(&leaves_running, -1);
        tree->leaves = 1;
        return 0;
    }
    struct tree left = {.depth = tree->depth - 1}, right = left;
    OK(weft_both(count_leaves, &left, count_leaves, &right));
    tree->leaves = left.leaves + right.leaves;
    return 0;
}

SCENARIO(run_uses_at_most_max_workers, .cost = 2) {
    struct tree tree = {.depth = 3};
    most_leaves_running = 1 + (int)sim_random(3);
    pool = NEW_POOL(.max_workers = (unsigned)most_leaves_running);
    OK(weft_run(pool, count_leaves, &tree));
    SIM_CHECK_EQ(tree.leaves, 8);
    OK(weft_pool_destroy(pool));
}

SCENARIO(fork_tree_in_a_task, .cost = 2) {
    struct tree tree = {.depth = 3};
    most_leaves_running = 4;
    pool = NEW_POOL(.max_workers = 2 + sim_random(2), .max_threads = 4);
    OK(weft_submit(pool, count_leaves, &tree));
    OK(weft_pool_destroy(pool));
    SIM_CHECK_EQ(tree.leaves, 8);
}

static sim_latch stolen;

static int await_theft(void *arg) {
    (void)arg;
    sim_latch_wait(&stolen, 1);
    return 0;
}

static int fork_from_a_thief(void *arg) {
    sim_latch_signal(&stolen);
    return fork_and_meet(arg);
}

static int join_a_thief_that_forks(void *arg) {
    return weft_both(await_theft, NULL, fork_from_a_thief, arg);
}

SCENARIO(blocked_joiner_gives_up_its_place) {
    pool = NEW_POOL(.max_workers = 2);
    run_then_destroy(join_a_thief_that_forks, NULL);
}

SCENARIO(joiner_helps_at_the_thread_cap) {
    pool = NEW_POOL(.max_workers = 2, .max_threads = 2);
    sim_limit_idle(WEFT_MS(25)); /* it polls */
    OK(weft_submit(pool, join_a_thief_that_forks, NULL));
    OK(weft_pool_destroy(pool));
}

static int fork_then_wait_for_a_group(void *arg) {
    (void)arg;
    weft_job jobs[3];
    gate last = {0};
    int runs[2] = {0};
    weft_group *own = new_group(NULL);
    weft_fork(&jobs[0], count_run, &runs[0]);
    weft_fork(&jobs[1], count_run, &runs[1]);
    weft_fork(&jobs[2], signal_latch, &last.opened);
    OK(weft_group_submit(own, wait_at_gate, &last));
    OK(weft_group_destroy(own));
    for (int i = 2; i >= 0; i--)
        OK(weft_join(&jobs[i]));
    SIM_CHECK_EQ(runs[0] + runs[1], 2);
    return 0;
}

SCENARIO(waiter_shares_its_private_jobs) {
    pool = NEW_POOL(.max_workers = 2);
    run_then_destroy(fork_then_wait_for_a_group, NULL);
}
