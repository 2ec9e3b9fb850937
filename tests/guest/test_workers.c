/* Where and how workers run: CPUs, floating-point mode and stack. */
#define _GNU_SOURCE
#include "support/fixtures.h"

#include <fenv.h>
#include <sched.h>

static int store_affinity(void *cpus) {
    return sched_getaffinity(0, sizeof(cpu_set_t), cpus);
}

static void pin_to_one_cpu(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    REQUIRE_OK(sched_setaffinity(0, sizeof one, &one));
}

static int pin_then_start_worker(void *cpus) {
    pin_to_one_cpu();
    return in_task(1, store_affinity, cpus);
}

START_TEST(a_pinned_thread_starts_workers_that_are_not_pinned) {
    cpu_set_t process, worker;
    REQUIRE_OK(store_affinity(&process));
    struct call pinned;
    call_start(&pinned, pin_then_start_worker, &worker);
    REQUIRE_OK(call_finish(&pinned));
    ck_assert(CPU_EQUAL(&worker, &process));

    weft_pool *pool = pool_with(NULL);
    pin_to_one_cpu();
    REQUIRE_OK(weft_submit(pool, store_affinity, &worker));
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert(CPU_EQUAL(&worker, &process));
}
END_TEST

START_TEST(the_size_follows_the_affinity_mask) {
    cpu_set_t process;
    REQUIRE_OK(store_affinity(&process));
    ck_assert_uint_le(stats_of(NULL).max_workers, CPU_COUNT(&process));
    pin_to_one_cpu();
    weft_pool *pool = pool_with(NULL);
    ck_assert_uint_eq(stats_of(pool).max_workers, 1);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int steal_nothing(void *unused) {
    return as_stolen_job(do_nothing, unused);
}

START_TEST(work_runs_on_one_cpu_though_the_submitter_never_waits) {
    pin_to_one_cpu();
    atomic_uint ran = 0;
    for (unsigned round = 1; round <= 20; round++) {
        REQUIRE_OK(weft_submit(NULL, count_run, &ran));
        while (ran < round) {
        }
    }
    ck_assert_int_eq(weft_pool_wait(NULL), 0);
    ck_assert_int_eq(in_task(4, steal_nothing, NULL), 0);
}
END_TEST

static int store_rounding(void *mode) {
    *(int *)mode = fegetround();
    return 0;
}

START_TEST(a_workers_floating_point_mode_does_not_come_from_its_starter) {
    int mode = -1;
    REQUIRE_OK(fesetround(FE_DOWNWARD));
    REQUIRE_OK(in_task(1, store_rounding, &mode));
    ck_assert_int_eq(mode, FE_TONEAREST);
    ck_assert_int_eq(fegetround(), FE_DOWNWARD);
}
END_TEST

static int use_much_stack(void *unused) {
    (void)unused;
    volatile char frame[500 << 10];
    for (size_t i = sizeof frame; i > 0; i -= 1024)
        frame[i - 1] = 0;
    return frame[1023];
}

START_TEST(a_large_frame_fits_where_the_systems_default_stack_is_small) {
#ifdef __GLIBC__ /* takes on musl's default */
    pthread_attr_t small;
    REQUIRE_OK(pthread_attr_init(&small));
    REQUIRE_OK(pthread_attr_setstacksize(&small, 128 << 10));
    REQUIRE_OK(pthread_setattr_default_np(&small));
#endif
    ck_assert_int_eq(in_task(1, use_much_stack, NULL), 0);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("workers", work_runs_on_one_cpu_though_the_submitter_never_waits,
                         a_workers_floating_point_mode_does_not_come_from_its_starter,
                         a_large_frame_fits_where_the_systems_default_stack_is_small);
#ifdef WEFT_BACKEND_LINUX /* POSIX has no affinity */
    bool has_affinity = true;
#else
    bool has_affinity = false;
#endif
    if (has_affinity)
        SUITE_ADD_LOOPS(suite, 1, a_pinned_thread_starts_workers_that_are_not_pinned,
                        the_size_follows_the_affinity_mask);
    return suite;
}
