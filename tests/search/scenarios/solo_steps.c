/* A solo's handshakes, with its steps called directly: in a whole pool, locks hide their faults. */
#include "kit.h"

#include "sched/solo.h"
#include "sched/task.h"

static struct weft_solo solo;
static int history, ends, queuings;

static void count_end(struct weft_solo *ended, const weft_outcome *outcome) {
    (void)ended, (void)outcome;
    SIM_CHECK_EQ(history, 1);
    sim_tally(&ends, 1);
}

static void keep_memory(struct weft_solo *released, unsigned count) {
    (void)released, (void)count;
}

static const struct weft_solo_hooks hooks = {
    .ended = count_end, .release = keep_memory, .reports_itself = true};

static void requeue(void *unused) {
    (void)unused;
    OK(weft_thread_register());
    history = 1;
    weft_solo_add_postings(&solo, 1);
    weft_solo_requeue(&solo);
    sim_tally(&queuings, 1);
    weft_solo_requeued(&solo);
}

static void cancel(void *unused) {
    (void)unused;
    OK(weft_thread_register());
    weft_solo_cancel(&solo, weft_error_stock(WEFT_ECANCELED));
}

static void use_old_posting(void *unused) {
    (void)unused;
    OK(weft_thread_register());
    await_tally(&queuings, 1);
    struct weft_runner runner;
    weft_runner_enter(&runner, solo.set, solo.level, WEFT_DISCARDS, weft_os_fp_get());
    weft_solo_dispatch(&runner, &solo);
    weft_frame_leave(&runner.frame);
}

static void race_requeue(void (*taker)(void *)) {
    weft_pool *pool = NEW_POOL(.max_workers = 1);
    OK(weft_solo_init(&solo, &hooks, &pool->set, NULL, &(weft_task_config){.delay = 1}));
    sim_thread *threads[] = {sim_spawn(requeue, NULL), sim_spawn(taker, NULL)};
    sim_join(threads[0]);
    sim_join(threads[1]);
    SIM_CHECK_EQ(ends, 1);
    weft_solo_destroy(&solo);
    OK(weft_pool_destroy(pool));
}

SCENARIO(solo_cancel_races_a_requeue) {
    race_requeue(cancel);
}

SCENARIO(solo_old_posting_finds_it_requeued) {
    race_requeue(use_old_posting);
}

static void cancel_once_queued(void *unused) {
    OK(weft_thread_register());
    await_tally(&queuings, 1);
    cancel(unused);
}

SCENARIO(solo_cancel_finds_it_submitted) {
    weft_pool *pool = NEW_POOL(.max_workers = 1);
    weft_pool_pause(pool);
    OK(weft_solo_init(&solo, &hooks, &pool->set, NULL, NULL));
    sim_thread *canceler = sim_spawn(cancel_once_queued, NULL);
    history = 1;
    OK(weft_solo_submit(&solo, false));
    sim_tally(&queuings, 1);
    sim_join(canceler);
    SIM_CHECK_EQ(ends, 1);
    OK(weft_pool_destroy(pool));
    weft_solo_destroy(&solo);
}
