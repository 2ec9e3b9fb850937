/* The timer thread. */
#include "base/alarm.h"
#include "kit.h"

struct bell {
    struct weft_alarm alarm;
    weft_instant due;
    int rings;
    sim_latch rang;
};

static void begin_use(void) {
    weft_alarms_add_user();
    OK(weft_alarms_start());
}

static void note_ring(struct weft_alarm *alarm) {
    struct bell *bell = (struct bell *)alarm;
    SIM_CHECK(sim_now() >= bell->due);
    bell->rings++;
    sim_latch_signal(&bell->rang);
}

static void set_after(struct bell *bell, weft_duration delay) {
    bell->due = sim_now() + delay;
    weft_alarm_set(&bell->alarm, bell->due);
}

static void ring_once(void) {
    struct bell bell = {.alarm.ring = note_ring};
    set_after(&bell, sim_random(2) ? 0 : WEFT_MS(1));
    sim_latch_wait(&bell.rang, 1);
    SIM_CHECK(!weft_alarm_cancel(&bell.alarm));
    SIM_CHECK_EQ(bell.rings, 1);
}

static void come_and_go(void *unused) {
    (void)unused;
    begin_use();
    if (sim_random(4))
        ring_once();
    weft_alarms_remove_user();
}

SCENARIO(alarm_start_races_with_the_last_user) {
    race(come_and_go, NULL, come_and_go, NULL, 60);
    SIM_CHECK_EQ(sim_count().threads, 0);
    SIM_CHECK_EQ(sim_count().allocations, 0);
}

SCENARIO(alarm_that_is_sooner_rouses_the_thread) {
    struct bell far = {.alarm.ring = note_ring};
    begin_use();
    sim_limit_idle(WEFT_MS(5));
    set_after(&far, WEFT_MS(3600000));
    dawdle();
    ring_once();
    ring_once();
    SIM_CHECK_EQ(weft_alarm_cancel(&far.alarm), far.rings == 0);
    weft_alarms_remove_user();
}

SCENARIO(alarm_thread_wakes_once_for_many_canceled_alarms, .machine.punctual = true) {
    struct bell bell = {.alarm.ring = note_ring};
    begin_use();
    sim_settle();
    for (int i = 0; i < 4; i++) {
        set_after(&bell, WEFT_MS(1000));
        SIM_CHECK(weft_alarm_cancel(&bell.alarm));
        sim_settle();
    }
    sim_sleep(WEFT_MS(60000));
    SIM_CHECK_EQ(sim_count().timer_wakeups, 1);
    ring_once();
    weft_alarms_remove_user();
}

static void ring_again(struct weft_alarm *alarm) {
    dawdle();
    ((struct bell *)alarm)->rings++;
    weft_alarm_set(alarm, sim_now() + (sim_random(2) ? 0 : 1000));
    sim_latch_signal(&((struct bell *)alarm)->rang);
}

SCENARIO(alarm_is_canceled_as_it_rings) {
    bool repeats = sim_random(2);
    struct bell *bell = sim_alloc(sizeof *bell);
    *bell = (struct bell){.alarm.ring = repeats ? ring_again : note_ring};
    begin_use();
    set_after(bell, 0);
    if (sim_random(2))
        sim_latch_wait(&bell->rang, 1);
    dawdle();
    bool was_set = weft_alarm_cancel(&bell->alarm);
    SIM_CHECK_EQ(was_set, repeats || bell->rings == 0);
    sim_free(bell, sizeof *bell);
    ring_once();
    weft_alarms_remove_user();
}

static void hasten(void *alarm) {
    weft_alarm_hasten(alarm);
}

static void set_for_never(void *alarm) {
    weft_alarm_set(alarm, WEFT_FOREVER);
}

SCENARIO(alarm_is_hastened_as_it_is_set) {
    struct bell bell = {.alarm.ring = note_ring};
    begin_use();
    race(hasten, &bell, set_for_never, &bell, 8);
    sim_latch_wait(&bell.rang, 1);
    set_for_never(&bell);
    sim_settle();
    SIM_CHECK(weft_alarm_cancel(&bell.alarm));
    weft_alarms_remove_user();
}

static sim_latch left, may_return;

static void leave_and_linger(struct weft_alarm *alarm) {
    SIM_CHECK(!weft_alarm_cancel(alarm));
    weft_alarms_remove_user();
    sim_latch_signal(&left);
    sim_latch_wait(&may_return, 1);
}

SCENARIO(alarm_removes_the_last_user) {
    struct weft_alarm alarm = {.ring = leave_and_linger};
    begin_use();
    weft_alarm_set(&alarm, 0);
    sim_latch_wait(&left, 1);
    /* Nothing may wait for that ring: not a new alarm in its place, nor the next last user. */
    alarm = (struct weft_alarm){0};
    begin_use();
    SIM_CHECK(!weft_alarm_cancel(&alarm));
    weft_alarms_remove_user();
    sim_latch_signal(&may_return);
    if (sim_random(2))
        come_and_go(NULL);
}

SCENARIO(alarm_that_is_inherited_never_rings) {
    static struct bell inherited = {.alarm.ring = ring_again};
    begin_use();
    set_after(&inherited, 0);
    for (unsigned turns = sim_random(6); turns > 0; turns--)
        dawdle();
    sim_become_fork_child();
    int rings = inherited.rings;
    begin_use();
    weft_alarm_hasten(&inherited.alarm);
    ring_once();
    (void)weft_alarm_cancel(&inherited.alarm);
    SIM_CHECK_EQ(inherited.rings, rings);
    weft_alarms_remove_user();
    weft_alarms_remove_user();
    SIM_CHECK_EQ(sim_count().threads_started, 2);
}
