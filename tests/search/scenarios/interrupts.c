/* Ctrl-C: the race with the end, the defaults in virtual time, and a begin that fails. */
#include "kit.h"

enum { FIRST = 2, SECOND = 15 };

static weft_token *begin(void) {
    weft_token *token;
    OK(weft_interrupt_begin(&token, NULL));
    return token;
}

static void end_and_tell(void *returned) {
    weft_interrupt_end();
    sim_latch_signal(returned);
}

SCENARIO(interrupt_races_with_the_end) {
    static sim_latch returned;
    begin();
    sim_limit_idle(WEFT_MS(5));
    sim_thread *ender = sim_spawn(end_and_tell, &returned);
    dawdle();
    if (sim_interrupt(FIRST)) {
        SIM_CHECK_EQ(sim_await_death(), FIRST);
        SIM_CHECK_EQ(returned.signals, 0);
    } else {
        sim_join(ender);
        SIM_CHECK_EQ(weft_interrupt_signal(), 0);
    }
}

static void hang(const weft_error *reason, void *called) {
    SIM_CHECK_EQ(weft_error_code(reason), WEFT_ECANCELED);
    sim_latch_signal(called);
    sim_latch_wait(called, 2);
}

/* Gives the time of the signal, once the token's callback is stuck. */
static weft_instant interrupt_and_hang(void) {
    static sim_latch called;
    weft_subscription *subscription;
    OK(weft_token_subscribe(&subscription, begin(), hang, &called));
    dawdle();
    weft_instant sent = sim_now();
    SIM_CHECK(sim_interrupt(FIRST));
    sim_latch_wait(&called, 1);
    return sent;
}

static void expect_death_at(weft_instant due) {
    SIM_CHECK_EQ(sim_await_death(), FIRST);
    SIM_CHECK(sim_now() >= due && sim_now() < due + WEFT_MS(20));
}

SCENARIO(interrupt_gets_the_whole_bound, .machine.punctual = true) {
    expect_death_at(interrupt_and_hang() + WEFT_MS(15000));
}

SCENARIO(early_second_interrupt_waits_for_the_grace_time, .machine.punctual = true) {
    weft_instant sent = interrupt_and_hang();
    sim_sleep(WEFT_MS(sim_random(80)));
    SIM_CHECK(sim_interrupt(SECOND));
    expect_death_at(sent + WEFT_MS(250));
}

SCENARIO(second_interrupt_ends_it_at_once, .machine.punctual = true) {
    interrupt_and_hang();
    sim_sleep(WEFT_MS(270));
    weft_instant sent = sim_now();
    SIM_CHECK(sim_interrupt(SECOND));
    expect_death_at(sent);
}

SCENARIO(failed_interrupt_begin_changes_nothing, .sweep = true) {
    weft_token *token;
    int code = weft_interrupt_begin(&token, NULL);
    SIM_CHECK_EQ(code != 0, sim_count().faults > 0);
    SIM_CHECK_EQ(code != 0, token == NULL);
    if (code == 0)
        weft_interrupt_end();
    SIM_CHECK(!sim_interrupt(FIRST));
    SIM_CHECK_EQ(sim_count().threads, 0);

    sim_hold_faults(true);
    begin();
    weft_interrupt_end();
}
