/* What blocking work does meanwhile: it waits, submits and forks, perhaps from a hidden station. */
#include "blocking_kit.h"

static weft_pool *pool;
static weft_group *errands, *awaited;

/* By seed: as an errand, in a task's section, or in a guest's. */
static void run_as_blocking_work(weft_fn fn, void *arg) {
    weft_task task = {fn, arg};
    unsigned form = sim_random(3);
    if (form == 0) {
        OK(weft_run(pool, in_section, &task));
        return;
    }
    weft_group *own = NEW_GROUP(pool, .blocking = form == 1);
    OK(form == 1 ? weft_group_submit(own, fn, arg) : weft_group_submit(own, in_section, &task));
    OK(weft_group_destroy(own));
}

SCENARIO(section_lets_a_stand_in_run) {
    meeting both = {.party = 2};
    weft_task task = {meet, &both};
    weft_task nested = {in_section, &task};
    pool = NEW_POOL(.max_workers = 1, .max_queued = sim_random(2) ? 2 : 0);
    if (sim_random(2))
        OK(weft_pool_assign_worker(pool, 0, WEFT_SERVES_ALL));
    OK(weft_submit(pool, in_section, sim_random(2) ? &nested : &task));
    dawdle();
    OK(weft_submit(pool, meet, &both));
    destroy_at_rest(pool);
}

static weft_pool *other_pool;

static int block_in_other_pool(void *task) {
    return weft_run(other_pool, in_section, task);
}

SCENARIO(section_gives_up_its_place_in_every_pool) {
    meeting both = {.party = 2};
    weft_task task = {meet, &both};
    pool = NEW_POOL(.max_workers = 1);
    other_pool = NEW_POOL(.max_workers = 1);
    OK(weft_submit(pool, block_in_other_pool, &task));
    OK(weft_submit(pool, sim_random(2) ? block_in_other_pool : in_section, &task));
    destroy_at_rest(pool);
    destroy_at_rest(other_pool);
}

/* ---- Waits ---- */

static int note_thread(void *thread) {
    *(sim_thread **)thread = sim_self();
    return 0;
}

static int note_thread_for_future(void *thread, void **result) {
    (void)result;
    return note_thread(thread);
}

static weft_future *start_future(sim_thread **thread) {
    weft_future *future;
    OK(weft_future_submit_with(&future, pool, note_thread_for_future, thread,
                               &(weft_future_config){.group = awaited}));
    return future;
}

/* Returns the thread that ran the task. */
static sim_thread *submit_and_wait(void) {
    sim_thread *thread = NULL;
    if (sim_random(2)) {
        weft_future *future = start_future(&thread);
        OK(weft_future_wait(future));
        weft_future_release(future);
    } else {
        OK(weft_group_submit(awaited, note_thread, &thread));
        OK(weft_group_wait(awaited));
    }
    SIM_CHECK(thread);
    return thread;
}

static int hand_over(void *arg) {
    (void)arg;
    SIM_CHECK(submit_and_wait() != sim_self());
    return 0;
}

static int get_it_done(void *arg) {
    (void)arg;
    (void)submit_and_wait();
    return 0;
}

static void make_awaited(bool may_block) {
    awaited = NEW_GROUP(pool, .max_running = sim_random(3), .blocking = may_block && sim_random(2));
}

static void destroy_awaited_and_pool(void) {
    OK(weft_group_destroy(awaited));
    weft_pool_resume(pool);
    destroy_at_rest(pool);
}

SCENARIO(blocking_work_leaves_tasks_to_workers) {
    pool = NEW_POOL(.max_workers = 1);
    make_awaited(true);
    run_as_blocking_work(hand_over, NULL);
    destroy_awaited_and_pool();
}

SCENARIO(blocking_work_helps_at_the_thread_cap) {
    pool = NEW_POOL(.max_workers = 1, .max_threads = 1 + sim_random(2));
    make_awaited(true);
    run_as_blocking_work(get_it_done, NULL);
    destroy_awaited_and_pool();
}

SCENARIO(blocking_work_helps_when_threads_are_refused) {
    pool = NEW_POOL(.min_workers = 1, .max_workers = 1);
    make_awaited(true);
    sim_inject(SIM_THREAD_START, 1, true);
    run_as_blocking_work(get_it_done, NULL);
    destroy_awaited_and_pool();
}

static int wait_for_a_section(void *task) {
    weft_group *own = new_group(pool);
    OK(weft_group_submit(own, in_section, task));
    return weft_group_destroy(own);
}

/* The stand-in may block and find the shortage before its starter is back from the system. */
SCENARIO(slow_start_does_not_end_a_later_shortage) {
    bool is_refused = sim_random(2);
    weft_task inner = {get_it_done, NULL};
    pool = NEW_POOL(.min_workers = 1, .max_workers = 1, .max_threads = is_refused ? 0 : 2);
    make_awaited(false);
    if (is_refused)
        sim_inject(SIM_THREAD_START, 2, true);
    OK(wait_for_a_section(&(weft_task){wait_for_a_section, &inner}));
    destroy_awaited_and_pool();
}

static void pause_pool(void *arg) {
    (void)arg;
    dawdle();
    weft_pool_pause(pool);
}

static int get_it_done_despite_a_pause(void *arg) {
    sim_thread *pauser = sim_spawn(pause_pool, NULL);
    get_it_done(arg);
    sim_join(pauser);
    return 0;
}

SCENARIO(blocking_work_helps_during_a_pause) {
    pool = NEW_POOL(.max_workers = 1);
    make_awaited(true);
    run_as_blocking_work(get_it_done_despite_a_pause, NULL);
    destroy_awaited_and_pool();
}

static int wait_for_awaited(void *arg) {
    (void)arg;
    return weft_group_wait(awaited);
}

/* The resize leaves one thread for errands, so the one that ends the first task cannot go on. */
SCENARIO(waiter_hears_of_an_errand_that_is_left_at_the_cap, .cost = 4) {
    gate at = {0};
    int runs = 0;
    pool = NEW_POOL(.max_workers = 1, .max_threads = 3);
    errands = NEW_BLOCKING_GROUP(pool, 1);
    awaited = NEW_BLOCKING_GROUP(pool, 1);
    OK(weft_group_submit(awaited, wait_at_gate, &at));
    sim_settle();
    OK(weft_group_submit(awaited, count_run, &runs));
    OK(weft_group_submit(errands, wait_for_awaited, NULL));
    sim_settle();
    OK(weft_pool_resize(pool, 0, 2));
    open_gate(&at);
    OK(weft_group_destroy(errands));
    SIM_CHECK_EQ(runs, 1);
    destroy_awaited_and_pool();
}

static int wait_for_either(void *threads) {
    weft_future *inputs[] = {start_future(threads), start_future((sim_thread **)threads + 1)};
    weft_future *either;
    OK(weft_future_any(&either, inputs, 2));
    OK(weft_future_wait(either));
    weft_future_release(either);
    weft_future_release(inputs[0]);
    weft_future_release(inputs[1]);
    return 0;
}

static int have_a_worker_wait_for_either(void *threads) {
    weft_group *own = new_group(pool);
    OK(weft_group_submit(own, wait_for_either, threads));
    return weft_group_destroy(own);
}

/* Threads are left, but none for errands. */
SCENARIO(waiter_is_the_last_resort_of_errands_at_their_cap) {
    sim_thread *threads[2];
    pool = NEW_POOL(.max_workers = 2, .max_threads = 3);
    errands = NEW_BLOCKING_GROUP(pool, 1);
    awaited = NEW_BLOCKING_GROUP(pool, 2);
    OK(weft_group_submit(errands, sim_random(2) ? wait_for_either : have_a_worker_wait_for_either,
                         threads));
    OK(weft_group_destroy(errands));
    (void)weft_group_wait(awaited);
    destroy_awaited_and_pool();
}

static int pass_on(void *thread, const weft_input *input, void **result) {
    (void)input;
    return note_thread_for_future(thread, result);
}

static int wait_for_future(void *future) {
    return weft_future_wait(future);
}

/* The waiter starts to help during the shortage, and sleeps before the errand is listed. */
SCENARIO(waiter_hears_of_the_cap_during_an_old_shortage, .cost = 4) {
    gate at = {0};
    sim_thread *thread;
    weft_promise *promise, *unkept;
    weft_future *start, *next, *never, *either;
    pool = NEW_POOL(.max_workers = 1, .max_threads = 2);
    errands = NEW_BLOCKING_GROUP(pool, 2);
    awaited = NEW_BLOCKING_GROUP(pool, 1);
    OK(weft_promise_create(&promise, &start, NULL));
    OK(weft_future_then_with(&next, start, pool, pass_on, &thread,
                             &(weft_future_config){.group = awaited}));
    OK(weft_promise_create(&unkept, &never, NULL));
    OK(weft_future_any(&either, (weft_future *[]){next, never}, 2));
    weft_group *first = NEW_BLOCKING_GROUP(pool, 1);
    OK(weft_group_submit(first, wait_at_gate, &at));
    sim_settle();
    OK(weft_group_submit(errands, wait_for_future, either));
    open_gate(&at);
    sim_settle();
    OK(weft_promise_resolve(promise, NULL));
    OK(weft_group_destroy(errands));
    OK(weft_group_destroy(first));
    weft_promise_destroy(promise);
    OK(weft_promise_resolve(unkept, NULL));
    weft_promise_destroy(unkept);
    weft_future_release(never);
    weft_future_release(start);
    weft_future_release(next);
    weft_future_release(either);
    destroy_awaited_and_pool();
}

/* ---- Hidden stations ---- */

static int meet_for_future(void *the_meeting, void **result) {
    (void)result;
    return meet(the_meeting);
}

static int offer_and_meet(void *arg) {
    (void)arg;
    meeting both = {.party = 2};
    weft_future *future;
    switch (sim_random(3)) {
    case 0:
        return weft_both(meet, &both, meet, &both);
    case 1:
        OK(weft_group_submit(awaited, meet, &both));
        meet(&both);
        return weft_group_wait(awaited);
    default:
        OK(weft_future_submit(&future, pool, meet_for_future, &both));
        meet(&both);
        OK(weft_future_wait(future));
        weft_future_release(future);
        return 0;
    }
}

/* With the bottom station's worker blocked, the next to block is hidden. */
static void block_first_worker(gate *at) {
    errands = NEW_BLOCKING_GROUP(pool, 1);
    OK(weft_group_submit(errands, wait_at_gate, at));
    sim_latch_wait(&at->arrived, 1);
}

static void release_first_worker(gate *at) {
    open_gate(at);
    OK(weft_group_destroy(errands));
}

SCENARIO(hidden_station_shows_what_it_offers) {
    gate at = {0};
    pool = NEW_POOL(.max_workers = 1 + sim_random(2));
    make_awaited(false);
    block_first_worker(&at);
    run_as_blocking_work(offer_and_meet, NULL);
    release_first_worker(&at);
    destroy_awaited_and_pool();
}

static int offer_and_then_block(void *arg) {
    (void)arg;
    meeting both = {.party = 2};
    weft_task task = {meet, &both};
    if (sim_random(2))
        return weft_both(in_section, &task, meet, &both);
    OK(weft_group_submit(awaited, meet, &both));
    OK(in_section(&task));
    return weft_group_wait(awaited);
}

SCENARIO(station_with_work_is_not_hidden) {
    gate at = {0};
    pool = NEW_POOL(.max_workers = 1);
    make_awaited(false);
    block_first_worker(&at);
    weft_group *own = new_group(pool);
    OK(weft_group_submit(own, offer_and_then_block, NULL));
    OK(weft_group_destroy(own));
    release_first_worker(&at);
    destroy_awaited_and_pool();
}

/* ---- Seats ---- */

static int meet_in_section(void *the_meeting) {
    return weft_blocking(meet, the_meeting);
}

static int fork_two(void *the_meeting) {
    return weft_both(meet_in_section, the_meeting, meet_in_section, the_meeting);
}

static int fork_three(void *the_meeting) {
    return weft_both(meet_in_section, the_meeting, fork_two, the_meeting);
}

SCENARIO(sections_in_jobs_give_up_their_seats) {
    meeting all = {.party = 3};
    weft_task task = {fork_three, &all};
    pool = NEW_POOL(.max_workers = 1 + sim_random(2));
    OK(sim_random(2) ? weft_run(pool, in_section, &task) : weft_run(pool, fork_three, &all));
    destroy_at_rest(pool);
}

static int count_range(size_t begin, size_t end, void *runs) {
    for (size_t i = begin; i < end; i++)
        count_run((int *)runs + i);
    return 0;
}

static int loop_in_either_pool(void *arg) {
    (void)arg;
    int runs[4] = {0};
    OK(weft_for(sim_random(2) ? pool : other_pool, COUNT_OF(runs), count_range, runs));
    for (size_t i = 0; i < COUNT_OF(runs); i++)
        SIM_CHECK_EQ(runs[i], 1);
    return offer_and_meet(NULL);
}

SCENARIO(blocking_work_runs_loops, .cost = 2) {
    gate at = {0};
    pool = NEW_POOL(.max_workers = 2);
    other_pool = NEW_POOL(.max_workers = 2);
    make_awaited(false);
    block_first_worker(&at);
    run_as_blocking_work(loop_in_either_pool, NULL);
    release_first_worker(&at);
    destroy_awaited_and_pool();
    destroy_at_rest(other_pool);
}
