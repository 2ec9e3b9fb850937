/* A stream's order, its window and its releases, and the wake-ups of its spare. */
#include "fanout_kit.h"

enum { MOST_ITEMS = 7 };
enum stage { SOURCE, WORK, SINK, NO_STAGE };

typedef struct {
    size_t index;
    bool is_worked_on, is_sunk;
} parcel;

typedef struct {
    weft_pool *pool;
    size_t count;
    weft_stream_config config;
    enum stage failing_stage;
    size_t failing_index;
    sim_latch *begun;
    bool pauses_pool;

    size_t read; /* these three are each one stage's own */
    size_t sunk, released;
    bool source_is_spent;
    int running, releases;
} trial;

static int pass_stage(trial *it, enum stage stage, size_t index) {
    int running = sim_tally(&it->running, 1);
    SIM_CHECK(it->config.max_running == 0 || running <= (int)it->config.max_running);
    SIM_CHECK(!weft_last_error());
    if (it->pauses_pool && index == 1)
        weft_pool_pause(it->pool);
    take_a_while();
    sim_tally(&it->running, -1);
    if (stage == it->failing_stage && index == it->failing_index)
        return ITEM_FAILED;
    (void)weft_fail(ITEM_FAILED, "handled by the stage");
    return 0;
}

static int read_parcel(void **result, void *the_trial) {
    trial *it = the_trial;
    SIM_CHECK(!it->source_is_spent);
    SIM_CHECK(it->read < (size_t)sim_tally(&it->releases, 0) + it->config.window);
    if (it->begun)
        sim_latch_signal(it->begun);
    int code = it->read == it->count ? WEFT_EEMPTY : pass_stage(it, SOURCE, it->read);
    it->source_is_spent = code != 0;
    if (code != 0)
        return code;
    parcel *made = sim_alloc(sizeof *made);
    *made = (parcel){.index = it->read++};
    *result = made;
    return 0;
}

static int work_on_parcel(void *the_parcel, void *the_trial) {
    parcel *own = the_parcel;
    SIM_CHECK(!own->is_worked_on);
    int code = pass_stage(the_trial, WORK, own->index);
    own->is_worked_on = code == 0;
    return code;
}

static int sink_parcel(void *the_parcel, void *the_trial) {
    trial *it = the_trial;
    parcel *own = the_parcel;
    SIM_CHECK(own->is_worked_on && !own->is_sunk);
    SIM_CHECK_EQ(own->index, it->released);
    SIM_CHECK_EQ(own->index - it->sunk, it->config.keep_going && it->failing_stage == WORK &&
                                            own->index > it->failing_index);
    own->is_sunk = true;
    it->sunk++;
    return pass_stage(it, SINK, own->index);
}

static void release_parcel(void *the_parcel, void *the_trial) {
    trial *it = the_trial;
    SIM_CHECK_EQ(((parcel *)the_parcel)->index, it->released++);
    sim_free(the_parcel, sizeof(parcel));
    sim_tally(&it->releases, 1);
    (void)weft_fail(ITEM_FAILED + 1, "handled by the release");
}

static trial plan_trial(weft_pool *pool) {
    return (trial){.pool = pool,
                   .count = sim_random(MOST_ITEMS + 1),
                   .failing_stage = NO_STAGE,
                   .config = {.max_running = sim_random(4),
                              .blocking = sim_random(3) == 0,
                              .keep_going = sim_random(2),
                              .window = 1 + sim_random(4),
                              .release = release_parcel}};
}

static bool is_complete(const trial *it) {
    return it->source_is_spent && it->sunk == it->count;
}

static int run_trial(void *the_trial) {
    trial *it = the_trial;
    int code = weft_stream(it->pool, read_parcel, work_on_parcel, sink_parcel, it, &it->config);
    SIM_CHECK_EQ(sim_tally(&it->running, 0), 0);
    SIM_CHECK_EQ(it->released, it->read);
    SIM_CHECK(code != 0 || is_complete(it));
    if (code == ITEM_FAILED && sim_count().faults == 0)
        SIM_CHECK_EQ(weft_failure_at(0)->index, it->failing_index);
    return code;
}

static void plan_failure(trial *it) {
    it->count = 1 + sim_random(MOST_ITEMS);
    it->failing_stage = (enum stage)sim_random(NO_STAGE);
    it->failing_index = sim_random((unsigned)it->count);
}

SCENARIO(stream_sinks_each_item_in_order) {
    trial it = plan_trial(any_pool());
    OK(call_from_anywhere(it.pool, run_trial, &it));
    OK(weft_pool_destroy(it.pool));
}

SCENARIO(stream_fails_at_any_stage) {
    trial it = plan_trial(any_pool());
    plan_failure(&it);
    SIM_CHECK_EQ(call_from_anywhere(it.pool, run_trial, &it), ITEM_FAILED);
    if (it.config.keep_going && it.failing_stage == WORK)
        SIM_CHECK_EQ(it.sunk, it.count - 1);
    else
        SIM_CHECK(it.sunk <= it.failing_index + (it.failing_stage == SINK));
    OK(weft_pool_destroy(it.pool));
    weft_clear_error();
}

SCENARIO(stream_survives_an_upset) {
    trial it = plan_trial(any_pool());
    upset by;
    upset_begin(&by, it.pool);
    it.begun = &by.begun;
    it.config.token = by.token;
    it.config.timeout = by.timeout;
    int code = call_from_anywhere(it.pool, run_trial, &it);
    upset_end(&by, code, is_complete(&it));
}

SCENARIO(stream_of_a_task_goes_on_in_a_pause) {
    trial it = plan_trial(any_pool());
    it.pauses_pool = true;
    weft_group *group = NEW_GROUP(it.pool, .blocking = sim_random(2));
    OK(weft_group_submit(group, run_trial, &it));
    OK(weft_group_wait(group));
    OK(weft_group_destroy(group));
    OK(weft_pool_destroy(it.pool));
}

SCENARIO(stream_survives_refusals, .sweep = true, .cost = 40) {
    sim_hold_faults(true);
    trial it = plan_trial(any_pool());
    sim_limit_idle(WEFT_MS(100)); /* waiters poll for a thread */
    if (sim_random(2))
        plan_failure(&it);
    sim_hold_faults(false);
    int code = run_trial(&it);
    SIM_CHECK(code == 0 || it.failing_stage != NO_STAGE || it.read == 0);
    OK(weft_pool_destroy(it.pool));
    weft_clear_error();
}

/* ---- A stream of one item, which may be canceled between two of its stages ---- */

typedef struct {
    void *item;
    weft_token *token;
    enum stage canceling_stage;
    int reads;
    sim_latch input_ended;
} lone_item;

static int read_lone_item(void **result, void *the_item) {
    lone_item *it = the_item;
    *result = it->item;
    if (it->reads++ > 0) {
        sim_latch_signal(&it->input_ended);
        return WEFT_EEMPTY;
    }
    if (it->canceling_stage == SOURCE)
        weft_token_cancel(it->token);
    return 0;
}

static int cancel_after_input(void *nothing, void *the_item) {
    (void)nothing;
    lone_item *it = the_item;
    SIM_CHECK_EQ(weft_check(), 0);
    sim_latch_wait(&it->input_ended, 1);
    weft_token_cancel(it->token);
    return 0;
}

SCENARIO(stream_begins_no_stage_after_a_stop) {
    weft_pool *pool = NEW_POOL(.max_workers = 2);
    lone_item it = {.canceling_stage = sim_random(2) ? SOURCE : WORK};
    OK(weft_token_create(&it.token, NULL));
    SIM_CHECK_EQ(weft_stream(pool, read_lone_item, cancel_after_input, cancel_after_input, &it,
                             &(weft_stream_config){.token = it.token}),
                 WEFT_ECANCELED);
    weft_token_destroy(it.token);
    OK(weft_pool_destroy(pool));
    weft_clear_error();
}

static int read_slowly(void **result, void *the_item) {
    sim_sleep(WEFT_MS(0.02));
    return read_lone_item(result, the_item);
}

static int work_alone(void *pool, void *the_item) {
    sim_latch_wait(&((lone_item *)the_item)->input_ended, 1);
    sim_sleep(WEFT_MS(1));
    SIM_CHECK_EQ(stats_of(pool).running, 1);
    return 0;
}

static int ignore_item(void *nothing, void *the_item) {
    (void)nothing;
    (void)the_item;
    return 0;
}

SCENARIO(stream_idle_spare_leaves_when_the_input_ends, .machine.punctual = true) {
    weft_pool *pool = NEW_POOL(.max_workers = 3);
    lone_item it = {.item = pool, .canceling_stage = NO_STAGE};
    OK(weft_stream(pool, read_slowly, work_alone, ignore_item, &it, NULL));
    OK(weft_pool_destroy(pool));
}

/* ---- The spare. Items are their indices. ---- */

typedef struct {
    weft_pool *pool;
    size_t read;
    sim_latch worked_on, sunk;
} relay;

enum { RELAY_ITEMS = 4 };

static int read_index(void **index, void *the_relay) {
    relay *it = the_relay;
    take_a_while();
    *index = (void *)it->read; /* NOLINT(performance-no-int-to-ptr) */
    return it->read++ == RELAY_ITEMS ? WEFT_EEMPTY : 0;
}

static int note_worked_on(void *index, void *the_relay) {
    (void)index;
    take_a_while();
    sim_latch_signal(&((relay *)the_relay)->worked_on);
    return 0;
}

static void await_next_item(void *index, relay *it) {
    if ((size_t)index + 1 < RELAY_ITEMS)
        sim_latch_wait(&it->worked_on, (unsigned)(size_t)index + 2);
}

static int work_until_next_item(void *index, void *the_relay) {
    note_worked_on(index, the_relay);
    await_next_item(index, the_relay);
    return 0;
}

static int note_sunk(void *index, void *the_relay) {
    (void)index;
    take_a_while();
    sim_latch_signal(&((relay *)the_relay)->sunk);
    return 0;
}

static int sink_after_next_item(void *index, void *the_relay) {
    await_next_item(index, the_relay);
    return note_sunk(index, the_relay);
}

static void run_relay(weft_pool *pool, weft_source_fn source, weft_stage_fn work,
                      weft_stage_fn sink, const weft_stream_config *config) {
    relay it = {.pool = pool};
    OK(weft_stream(pool, source, work, sink, &it, config));
    SIM_CHECK_EQ(it.sunk.signals, RELAY_ITEMS);
    OK(weft_pool_destroy(pool));
}

SCENARIO(stream_blocked_item_holds_up_no_other) {
    bool blocking = sim_random(2);
    run_relay(
        NEW_POOL(.max_workers = blocking ? 1 : 3), read_index, work_until_next_item, note_sunk,
        &(weft_stream_config){
            .blocking = blocking, .max_running = 2 + sim_random(2), .window = 2 + sim_random(2)});
}

SCENARIO(stream_reads_on_while_a_sink_blocks) {
    run_relay(NEW_POOL(.max_workers = 2), read_index, note_worked_on, sink_after_next_item,
              &(weft_stream_config){.window = 2});
}

static int read_after_last_result(void **index, void *the_relay) {
    relay *it = the_relay;
    sim_latch_wait(&it->sunk, (unsigned)it->read);
    return read_index(index, it);
}

SCENARIO(stream_waiting_source_holds_back_no_result) {
    run_relay(any_pool(), read_after_last_result, note_worked_on, note_sunk,
              &(weft_stream_config){.blocking = sim_random(2), .max_running = sim_random(4)});
}

static int read_from_a_task(void **index, void *the_relay) {
    relay *it = the_relay;
    sim_latch fed = {0};
    take_a_while();
    OK(weft_submit(it->pool, signal_latch, &fed));
    sim_latch_wait(&fed, 1);
    return read_index(index, it);
}

/* The source has one thread, so the task that feeds it needs the one that the spare is on. */
SCENARIO(stream_idle_spare_gives_up_a_scarce_thread) {
    run_relay(NEW_POOL(.max_workers = 2, .max_threads = 2), read_from_a_task, note_worked_on,
              note_sunk, NULL);
}
