#define _GNU_SOURCE
#include "support/fixtures.h"

#include <signal.h>
#include <unistd.h>

static int store_mask(void *mask) {
    return pthread_sigmask(SIG_SETMASK, NULL, mask);
}

START_TEST(a_workers_mask_does_not_come_from_its_starter) {
    sigset_t own, before, after, workers;
    REQUIRE_OK(_i ? sigfillset(&own) : sigemptyset(&own));
    REQUIRE_OK(pthread_sigmask(SIG_SETMASK, &own, NULL));
    REQUIRE_OK(store_mask(&before));
    REQUIRE_OK(in_task(1, store_mask, &workers));
    REQUIRE_OK(store_mask(&after));

    const int blocked[] = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT, SIGALRM,
                           SIGCHLD, SIGUSR1, SIGUSR2, SIGRTMAX};
    const int open[] = {SIGPROF, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    for (size_t i = 0; i < COUNT_OF(blocked); i++)
        ck_assert_msg(sigismember(&workers, blocked[i]), "signal %d is open", blocked[i]);
    for (size_t i = 0; i < COUNT_OF(open); i++)
        ck_assert_msg(!sigismember(&workers, open[i]), "signal %d is blocked", open[i]);
    for (int number = 1; number < NSIG; number++)
        REQUIRE_EQ(sigismember(&after, number), sigismember(&before, number));
}
END_TEST

static int steal_nothing(void *unused) {
    return as_stolen_job(do_nothing, unused);
}

START_TEST(no_handler_is_installed) {
    static struct sigaction before[NSIG], after[NSIG];
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &before[number]);
    weft_pool *pool = POOL(.max_workers = 2);
    REQUIRE_OK(weft_run(pool, steal_nothing, NULL));
    for (int number = 1; number < NSIG; number++) {
        sigaction(number, NULL, &after[number]);
        ck_assert(after[number].sa_handler == before[number].sa_handler);
    }
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

/* A worker that took the signal would end the process. */
START_TEST(sigint_waits_for_the_programs_own_thread) {
    REQUIRE(signal(SIGINT, SIG_DFL) != SIG_ERR);
    struct gate gate = {0};
    weft_pool *pool = POOL(.max_workers = 3);
    occupy_workers(pool, &gate, 3);

    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    REQUIRE_OK(pthread_sigmask(SIG_BLOCK, &interrupt, NULL));
    REQUIRE_OK(kill(getpid(), SIGINT));
    int received;
    REQUIRE_OK(sigwait(&interrupt, &received));
    ck_assert_int_eq(received, SIGINT);
    open_gate(&gate);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static atomic_uint samples;

static void take_sample(int number) {
    (void)number;
    samples++;
}

static int sleep_and_wait_in_full(void *busy_pool) {
    int64_t began = monotonic_now();
    REQUIRE_OK(weft_sleep(WEFT_MS(30)));
    REQUIRE_EQ(weft_pool_wait_for(busy_pool, WEFT_MS(30)), WEFT_EPENDING);
    REQUIRE(monotonic_now() - began >= WEFT_MS(60));
    return 0;
}

START_TEST(a_profilers_signal_reaches_workers_and_cuts_no_wait_short) {
    REQUIRE_OK(sigaction(SIGPROF, &(struct sigaction){.sa_handler = take_sample}, NULL));
    struct gate gate = {0};
    weft_pool *busy_pool = POOL(.max_workers = 1);
    occupy_workers(busy_pool, &gate, 1);

    pthread_t worker;
    weft_pool *pool = POOL(.min_workers = 1, .max_workers = 1, .max_threads = 1);
    REQUIRE_OK(weft_submit(pool, store_thread, &worker));
    REQUIRE_OK(weft_pool_wait(pool));
    REQUIRE_OK(weft_submit(pool, sleep_and_wait_in_full, busy_pool));
    do
        REQUIRE_OK(pthread_kill(worker, SIGPROF));
    while (weft_pool_wait_for(pool, WEFT_MS(1)) == WEFT_EPENDING);
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert_uint_gt(samples, 0);
    open_gate(&gate);
    REQUIRE_OK(weft_pool_destroy(busy_pool));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite =
        SUITE("signals", no_handler_is_installed, sigint_waits_for_the_programs_own_thread,
              a_profilers_signal_reaches_workers_and_cuts_no_wait_short);
    SUITE_ADD_LOOPS(suite, 2, a_workers_mask_does_not_come_from_its_starter);
    return suite;
}
