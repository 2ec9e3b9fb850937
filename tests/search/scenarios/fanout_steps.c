/* The gate, the vacancy and the seats, on a fan-out whose items come from outside its runners. A
 * stream would hide their faults, as a runner that misses an item goes on to look for it again. */
#include "kit.h"

#include "flow/runner.h"
#include "sched/activity.h"

static weft_pool *pool;
static weft_token *token;
static struct weft_fanout fanout;
static weft_atomic_u64 brought;
static int taken;
static sim_latch finished;

static bool has_item(struct weft_fanout *own) {
    return weft_load(&brought, SEQ_CST) > weft_load(&own->cursor, RELAXED);
}

static bool take_item(struct weft_fanout *own) {
    if (has_item(own)) {
        weft_fetch_add(&own->cursor, 1, RELAXED);
        sim_tally(&taken, 1);
        sim_latch_signal(&finished);
    }
    return false;
}

static void open_fanout(void) {
    struct weft_fanout_plan plan = {.max_running = 1,
                                    .token = token,
                                    .work = take_item,
                                    .has_item = has_item,
                                    .tiny_move = 1,
                                    .is_led = true};
    OK(weft_fanout_open(&fanout, pool, &plan));
}

static void bring_item(void) {
    weft_fetch_add(&brought, 1, SEQ_CST);
    weft_fanout_call(&fanout);
}

static void end_fanout(void) {
    weft_fanout_close(&fanout, WEFT_FANOUT_CLOSED);
    weft_group_await_quiet(fanout.group, WEFT_FOREVER, false);
    SIM_CHECK(!weft_fanout_end(&fanout, true).error);
}

SCENARIO(fanout_gate_heeds_both_its_tokens) {
    pool = NEW_POOL(.max_workers = 1);
    OK(weft_token_create(&token, NULL));
    open_fanout();
    SIM_CHECK(weft_fanout_passes(&fanout, WEFT_FANOUT_HALTED));
    /* As a cancel begins: the rest of it may be on a thread that has been preempted. */
    weft_token_mark(sim_random(2) ? token : &fanout.group->set.token,
                    weft_error_stock(WEFT_ECANCELED));
    SIM_CHECK(!weft_fanout_passes(&fanout, WEFT_FANOUT_HALTED));
    end_fanout();
    weft_token_destroy(token);
    OK(weft_pool_destroy(pool));
}

static void check_halted(void *checks) {
    SIM_CHECK(!weft_fanout_passes(&fanout, WEFT_FANOUT_HALTED));
    count_run(checks);
}

/* Making the item's error destroys the one that it had handled, which may take any time. */
SCENARIO(fanout_gate_closes_before_a_failure_is_described) {
    pool = NEW_POOL(.max_workers = 1);
    open_fanout();
    int checks = 0;
    int handled = weft_fail_with(
        &(weft_error_config){.payload = &checks, .destroy_payload = check_halted}, 1, "handled");
    weft_fanout_fail(&fanout, 0, handled + 1, true, NULL);
    SIM_CHECK_EQ(checks, 1);
    weft_verdict_release(weft_fanout_end(&fanout, false));
    OK(weft_pool_destroy(pool));
}

SCENARIO(fanout_item_or_vacancy_is_seen) {
    pool = NEW_POOL(.max_workers = 1);
    open_fanout();
    bring_item();
    await_tally(&taken, 1);
    dawdle();
    bring_item();
    sim_latch_wait(&finished, 2);
    end_fanout();
    OK(weft_pool_destroy(pool));
}

/* ---- Seats. The guest has one, and keeps it while it waits in ways that the pool cannot see. */

static void run_as_guest(unsigned workers, weft_fn fn) {
    pool = NEW_POOL(.max_workers = workers, .max_threads = workers);
    OK(weft_run(pool, fn, NULL));
    OK(weft_pool_destroy(pool));
}

/* The guest plays a working runner, as the only runner would do without a seat. */
static void bring_item_in_vain(void) {
    open_fanout();
    fanout.plan.max_running++;
    weft_store(&fanout.working, 1, RELAXED);
    bring_item();
    if (sim_random(2))
        sim_settle();
    for (unsigned turns = sim_random(20); turns > 0; turns--)
        dawdle();
    SIM_CHECK_EQ(sim_tally(&taken, 0), 0);
}

static int await_item(void *arg) {
    (void)arg;
    sim_latch_wait(&finished, 1);
    return 0;
}

static int lend_the_only_seat(void *arg) {
    bring_item_in_vain();
    OK(weft_blocking(await_item, arg));
    end_fanout();
    return 0;
}

SCENARIO(fanout_spare_waits_for_a_seat) {
    run_as_guest(1, lend_the_only_seat);
}

static int close_and_see_the_spare_leave(void *arg) {
    (void)arg;
    bring_item_in_vain();
    weft_fanout_close(&fanout, WEFT_FANOUT_CLOSED);
    sim_settle();
    SIM_CHECK(weft_group_await_quiet(fanout.group, 0, false));
    end_fanout();
    return 0;
}

SCENARIO(fanout_close_ends_the_wait_for_a_seat) {
    run_as_guest(1, close_and_see_the_spare_leave);
}

static int count_seats_after_an_item(void *arg) {
    open_fanout();
    bring_item();
    await_item(arg);
    sim_settle();
    SIM_CHECK_EQ(weft_load(&fanout.host->members, RELAXED), 1);
    end_fanout();
    return 0;
}

SCENARIO(fanout_runner_gives_its_seat_back) {
    run_as_guest(2, count_seats_after_an_item);
}
