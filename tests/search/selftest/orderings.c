/* Litmus tests: the simulator shows what the memory model allows, and nothing that it forbids. */
#include "pair.h"

#include <string.h>

static weft_atomic_u32 x, y, z;
static uint32_t saw_x, saw_y;
static int data;

#define LITMUS(name, verdict, first, second, outcome)                                              \
    THREAD(name##_first) {                                                                         \
        (void)(first);                                                                             \
    }                                                                                              \
    THREAD(name##_second) {                                                                        \
        (void)(second);                                                                            \
    }                                                                                              \
    SCENARIO(name, .expect = (verdict), .machine.fence = SIM_FENCE_PRESENT) {                      \
        run_pair(name##_first, name##_second, NULL);                                               \
        SIM_CHECK(outcome);                                                                        \
    }

/* ---- Message passing, of an atomic and of plain memory ---- */

#define MESSAGE(name, verdict, send, receive)                                                      \
    LITMUS(name, verdict, (weft_store(&x, 1, RELAXED), weft_store(&y, 1, send)),                   \
           (saw_y = weft_load(&y, receive), saw_x = weft_load(&x, RELAXED)), saw_x >= saw_y)

MESSAGE(message, SIM_PASSED, RELEASE, ACQUIRE)
MESSAGE(message_relaxed_store, SIM_FAILED_CHECK, RELAXED, ACQUIRE)
MESSAGE(message_relaxed_load, SIM_FAILED_CHECK, RELEASE, RELAXED)

#define PUBLISH(name, verdict, send, receive)                                                      \
    LITMUS(name, verdict, (data = 1, weft_store(&y, 1, send)),                                     \
           SIM_CHECK(!weft_load(&y, receive) || data), true)

PUBLISH(publish, SIM_PASSED, RELEASE, ACQUIRE)
PUBLISH(publish_relaxed_store, SIM_RACE, RELAXED, SEQ_CST)
PUBLISH(publish_relaxed_load, SIM_RACE, SEQ_CST, RELAXED)

/* ---- Store buffering: at least one side of a Dekker pair sees the other ---- */

#define DEKKER(name, verdict, write, load)                                                         \
    LITMUS(name, verdict, ((void)(write), saw_y = weft_load(&y, load)),                            \
           (weft_store(&y, 1, SEQ_CST), saw_x = weft_load(&x, SEQ_CST)), saw_x || saw_y)

DEKKER(dekker, SIM_PASSED, weft_store(&x, 1, SEQ_CST), SEQ_CST)
DEKKER(dekker_add, SIM_PASSED, weft_fetch_add(&x, 1, SEQ_CST), SEQ_CST)
DEKKER(dekker_release_store, SIM_FAILED_CHECK, weft_store(&x, 1, RELEASE), SEQ_CST)
DEKKER(dekker_acq_rel_add, SIM_FAILED_CHECK, weft_fetch_add(&x, 1, ACQ_REL), SEQ_CST)
DEKKER(dekker_acquire_load, SIM_FAILED_CHECK, weft_store(&x, 1, SEQ_CST), ACQUIRE)

/* ---- The same with fences ---- */

#define FENCED(name, verdict, one, other)                                                          \
    LITMUS(name, verdict,                                                                          \
           (weft_store(&x, 1, RELAXED), (void)(one), saw_y = weft_load(&y, RELAXED)),              \
           (weft_store(&y, 1, RELAXED), (void)(other), saw_x = weft_load(&x, RELAXED)),            \
           saw_x || saw_y)

FENCED(fences, SIM_PASSED, weft_detail_light_fence(), weft_os_heavy_fence())
FENCED(fences_both_heavy, SIM_PASSED, weft_os_heavy_fence(), weft_os_heavy_fence())
FENCED(fences_no_light, SIM_FAILED_CHECK, 0, weft_os_heavy_fence())
FENCED(fences_no_heavy, SIM_FAILED_CHECK, weft_detail_light_fence(), 0)
FENCED(fences_both_light, SIM_FAILED_CHECK, weft_detail_light_fence(), weft_detail_light_fence())

/* ---- An update carries a release sequence on, and a store ends it ---- */

#define SEQUENCE(name, verdict, next)                                                              \
    LITMUS(name, verdict, (data = 1, weft_store(&y, 1, RELEASE), (void)(next)),                    \
           SIM_CHECK(weft_load(&y, ACQUIRE) != 2 || data), true)

SEQUENCE(release_sequence, SIM_PASSED, weft_fetch_add(&y, 1, RELAXED))
SEQUENCE(release_sequence_broken, SIM_RACE, weft_store(&y, 2, RELAXED))

/* ---- Coherence ---- */

LITMUS(reads_never_go_back, SIM_PASSED, (weft_store(&x, 1, RELAXED), weft_store(&x, 2, RELAXED)),
       (saw_y = weft_load(&x, RELAXED), saw_x = weft_load(&x, RELAXED)), saw_x >= saw_y)

THREAD(write_x) {
    weft_store(&x, 1, RELAXED);
}

THREAD(pass_on) {
    weft_store(&y, weft_load(&x, RELAXED), RELEASE);
}

SCENARIO(a_read_binds_those_after_it) {
    sim_thread *writer = sim_spawn(write_x, NULL);
    sim_thread *reader = sim_spawn(pass_on, NULL);
    if (weft_load(&y, ACQUIRE))
        SIM_CHECK(weft_load(&x, RELAXED));
    sim_join(writer);
    sim_join(reader);
}

THREAD(count_by_cas) {
    uint32_t old = 0;
    while (!weft_cas(&z, &old, old + 1, RELAXED))
        weft_os_relax();
}

LITMUS(updates_are_atomic, SIM_PASSED, count_by_cas(NULL), weft_fetch_sub(&z, 3, RELAXED),
       weft_load(&z, RELAXED) == (uint32_t)-2)

LITMUS(spinning_ends, SIM_PASSED, weft_store(&x, 1, RELAXED), await_value(&x, 1), true)

/* ---- A plain write starts a new atomic, even if it leaves the same value ---- */

THREAD(publish_data) {
    data = 1;
    weft_store(&x, 0, RELEASE);
}

THREAD(acquire_x) {
    SIM_CHECK_EQ(weft_load(&x, ACQUIRE), 0);
}

SCENARIO(reinitialised_atomic) {
    for (unsigned way = 0; way < 3; way++) {
        run_pair(write_x, write_x, NULL);
        if (way == 0)
            weft_atomic_init(&x, 0);
        else if (way == 1)
            memset(&x, 0, sizeof x);
        else
            x = (weft_atomic_u32){0};
        run_pair(acquire_x, publish_data, NULL);
    }
}

LITMUS(initialising_races, SIM_RACE, memset(&x, 0, sizeof x), weft_load(&x, SEQ_CST), true)
