/* A lost wake-up shows as a test that times out. */
#define _DEFAULT_SOURCE

#include "helpers.h"

#include <errno.h>
#include <sys/mman.h>

static void await_value(weft_atomic_u32 *word, uint32_t wanted) {
    for (uint32_t seen; (seen = weft_load(word, ACQUIRE)) != wanted;)
        weft_os_park(word, seen, WEFT_FOREVER);
}

START_TEST(clock_is_the_monotonic_one) {
    int64_t before = monotonic_now();
    weft_instant now = weft_os_now();
    ck_assert(before <= now && now <= monotonic_now());
}
END_TEST

START_TEST(changed_word_or_past_deadline_returns_and_keeps_errno) {
    weft_atomic_u32 word = {1};
    errno = EDOM;
    weft_os_park(&word, 0, WEFT_FOREVER);
    weft_os_park(&word, 1, weft_os_now());
    weft_os_park(&word, 1, 0);
    weft_os_park(&word, 1, INT64_MIN);
    weft_os_wake_one(&word);
    weft_os_wake_all(&word);
    REQUIRE_EQ(errno, EDOM);
}
END_TEST

/* A park may return for no reason, but one that keeps doing so is a spin. */
START_TEST(sleeps_until_the_deadline) {
    weft_atomic_u32 word = {0};
    weft_instant deadline = weft_os_now() + WEFT_MS(20);
    for (int parks = 0; weft_os_now() < deadline; parks++) {
        REQUIRE(parks < 3);
        weft_os_park(&word, 0, deadline);
    }
}
END_TEST

static weft_atomic_u32 gate;
static struct latch arrived;

static void *sleep_at_gate(void *deadline) {
    latch_raise(&arrived);
    for (int parks = 0; !weft_load(&gate, ACQUIRE); parks++) {
        REQUIRE(parks < 3);
        weft_os_park(&gate, 0, *(const weft_instant *)deadline);
    }
    return NULL;
}

START_TEST(wake_all_ends_every_sleep_however_far_its_deadline) {
    weft_instant deadlines[] = {WEFT_FOREVER, WEFT_FOREVER - 1, weft_os_now() + WEFT_MS(3600e3)};
    pthread_t sleepers[COUNT_OF(deadlines)];
    for (size_t i = 0; i < COUNT_OF(sleepers); i++)
        sleepers[i] = start_thread(sleep_at_gate, &deadlines[i]);
    latch_wait(&arrived, COUNT_OF(sleepers));
    linger(20);
    weft_store(&gate, 1, RELEASE);
    weft_os_wake_all(&gate);
    for (size_t i = 0; i < COUNT_OF(sleepers); i++)
        join_thread(sleepers[i]);
}
END_TEST

enum { TURNS = SCALED(4000) };
static weft_atomic_u32 turn;

static void *take_turns(void *first) {
    for (uint32_t mine = (uint32_t)(uintptr_t)first; mine < TURNS; mine += 2) {
        await_value(&turn, mine);
        weft_store(&turn, mine + 1, RELEASE);
        weft_os_wake_one(&turn);
    }
    return NULL;
}

START_TEST(no_wake_is_missed) {
    pthread_t other = start_thread(take_turns, (void *)1);
    take_turns(NULL);
    join_thread(other);
}
END_TEST

static void *await_one(void *word) {
    latch_raise(&arrived);
    await_value(word, 1);
    return NULL;
}

/* Scattered words, so that some share a bucket, woken in the opposite order to their arrival. */
START_TEST(wake_one_finds_its_own_word) {
    enum { SLEEPERS = 64 };
    static weft_atomic_u32 words[SLEEPERS * SLEEPERS];
    pthread_t sleepers[SLEEPERS];
    for (size_t i = 0; i < SLEEPERS; i++)
        sleepers[i] = start_thread(await_one, &words[i * i]);
    latch_wait(&arrived, SLEEPERS);
    for (size_t i = SLEEPERS; i--;) {
        weft_store(&words[i * i], 1, RELEASE);
        weft_os_wake_one(&words[i * i]);
        join_thread(sleepers[i]);
    }
}
END_TEST

START_TEST(wake_does_not_touch_the_word) {
    weft_atomic_u32 *word = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
    REQUIRE(word != MAP_FAILED);
    weft_os_wake_one(word);
    weft_os_wake_all(word);
}
END_TEST

static void *keep_waking(void *arg) {
    latch_raise(&arrived);
    while (!weft_load(&gate, RELAXED))
        weft_os_wake_all(&gate);
    return arg;
}

static void use_gate(void) {
    weft_os_wake_all(&gate);
    weft_os_park(&gate, 0, weft_os_now() + 1000);
}

static void fork_and_use_gate(void) {
    for (int i = 0; i < 30; i++)
        ck_assert_int_eq(run_in_child(use_gate), 0);
}

START_TEST(works_in_a_child_forked_during_a_wake) {
    pthread_t waker = start_thread(keep_waking, NULL);
    latch_wait(&arrived, 1);
    fork_and_use_gate();
    ck_assert_int_eq(weft_os_at_fork(use_gate), 0); /* it must work in a hook already */
    fork_and_use_gate();
    weft_store(&gate, 1, RELAXED);
    join_thread(waker);
}
END_TEST

Suite *test_suite(void) {
    return SUITE("park", clock_is_the_monotonic_one,
                 changed_word_or_past_deadline_returns_and_keeps_errno, sleeps_until_the_deadline,
                 wake_all_ends_every_sleep_however_far_its_deadline, no_wake_is_missed,
                 wake_one_finds_its_own_word, wake_does_not_touch_the_word,
                 works_in_a_child_forked_during_a_wake);
}
