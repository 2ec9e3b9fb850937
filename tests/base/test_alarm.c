#define _GNU_SOURCE

#include "base/alarm.h"
#include "support/fixtures.h"

#include <stdlib.h>

#define HOUR WEFT_MS(3600000)

struct bell {
    struct weft_alarm alarm;
    weft_instant rang_at;
    unsigned place;
};

static struct latch rings;
static int timer_id;
static char timer_name[16];

static void note_ring(struct weft_alarm *alarm) {
    struct bell *bell = (struct bell *)alarm;
    REQUIRE(weft_on_timer_thread());
    bell->rang_at = weft_os_now();
    bell->place = latch_count(&rings);
    timer_id = thread_id();
    REQUIRE_OK(pthread_getname_np(pthread_self(), timer_name, sizeof timer_name));
    latch_raise(&rings);
}

static void begin_use(void) {
    weft_alarms_add_user();
    REQUIRE_OK(weft_alarms_start());
}

static void ring_once(void) {
    struct bell bell = {.alarm.ring = note_ring};
    unsigned before = latch_count(&rings);
    weft_alarm_set(&bell.alarm, -1);
    latch_wait(&rings, before + 1);
    REQUIRE(!weft_alarm_cancel(&bell.alarm));
}

START_TEST(the_thread_lives_from_a_start_to_the_last_user) {
    use_test_allocator();
    unsigned threads = thread_count();
    weft_alarms_add_user();
    ck_assert_uint_eq(thread_count(), threads);
    begin_use();
    ck_assert_int_eq(weft_alarms_start(), 0);
    ck_assert_uint_eq(thread_count(), threads + 1);
    weft_alarms_remove_user();
    ring_once();
    ck_assert_str_eq(timer_name, "weft-timer");
    ck_assert(!weft_on_timer_thread());
    weft_alarms_remove_user();
    ck_assert_uint_eq(live_blocks(), 0);
    EVENTUALLY(thread_count() == threads);
}
END_TEST

START_TEST(alarms_ring_in_order_and_never_early) {
    enum { COUNT = 20 };
    struct bell bells[COUNT];
    begin_use();
    for (int i = 0; i < COUNT; i++) {
        bells[i] = (struct bell){.alarm.ring = note_ring};
        weft_alarm_set(&bells[i].alarm, weft_os_now() + HOUR - i);
    }
    weft_instant began = weft_os_now();
    for (int i = 0; i < COUNT; i++)
        weft_alarm_set(&bells[i].alarm, began + WEFT_MS(i));
    latch_wait(&rings, COUNT);
    for (int i = 0; i < COUNT; i++) {
        REQUIRE_EQ(bells[i].place, i);
        REQUIRE(bells[i].rang_at >= began + WEFT_MS(i));
    }
    weft_alarms_remove_user();
}
END_TEST

static atomic_bool churning = true;

static void *set_and_cancel(void *unused) {
    struct bell bell = {.alarm.ring = note_ring};
    while (atomic_load(&churning)) {
        weft_alarm_set(&bell.alarm, weft_os_now() + HOUR);
        REQUIRE(weft_alarm_cancel(&bell.alarm));
    }
    return unused;
}

START_TEST(a_timeout_for_each_task_does_not_wake_the_thread) {
    begin_use();
    ring_once();
    pthread_t churner = start_thread(set_and_cancel, NULL);
    EVENTUALLY(stays_asleep(timer_id, 50));
    atomic_store(&churning, false);
    join_thread(churner);
    weft_alarms_remove_user();
}
END_TEST

START_TEST(a_million_far_alarms_take_no_memory) {
    enum { COUNT = SCALED(1000000) };
    use_test_allocator();
    begin_use();
    size_t allocations = allocations_made();
    struct weft_alarm *alarms = calloc(COUNT, sizeof *alarms);
    REQUIRE(alarms);
    weft_instant far = weft_os_now() + HOUR;
    for (int i = 0; i < COUNT; i++)
        weft_alarm_set(&alarms[i], far + i);
    for (int i = 0; i < COUNT; i++)
        REQUIRE(weft_alarm_cancel(&alarms[i]));
    free(alarms);
    ring_once();
    ck_assert_uint_eq(allocations_made(), allocations);
    weft_alarms_remove_user();
}
END_TEST

START_TEST(a_start_that_fails_can_be_tried_again) {
    use_test_allocator();
    weft_alarms_add_user();
    fail_allocations_after(0);
    REQUIRE_ERROR(weft_alarms_start(), WEFT_ENOMEM, "memory");
    allow_allocations();
    ck_assert_int_eq(weft_alarms_start(), 0);
    ring_once();
    weft_alarms_remove_user();
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

static int use_alarms_in_child(void *inherited) {
    weft_alarm_hasten(inherited);
    begin_use();
    ring_once();
    REQUIRE(weft_alarm_cancel(inherited));
    REQUIRE_EQ(latch_count(&rings), 1);
    weft_alarms_remove_user();
    weft_alarms_remove_user();
    return 0;
}

START_TEST(a_forked_child_has_a_timer_of_its_own) {
    struct bell bell = {.alarm.ring = note_ring};
    begin_use();
    weft_alarm_set(&bell.alarm, weft_os_now() + HOUR);
    if (!UNDER_SANITIZER) /* their runtimes do not survive a fork among threads */
        ck_assert_int_eq(status_of_child(use_alarms_in_child, &bell.alarm), 0);
    weft_alarm_hasten(&bell.alarm);
    latch_wait(&rings, 1);
    weft_alarms_remove_user();
}
END_TEST

Suite *test_suite(void) {
    return SUITE("alarm", the_thread_lives_from_a_start_to_the_last_user,
                 alarms_ring_in_order_and_never_early,
                 a_timeout_for_each_task_does_not_wake_the_thread,
                 a_million_far_alarms_take_no_memory, a_start_that_fails_can_be_tried_again,
                 a_forked_child_has_a_timer_of_its_own);
}
