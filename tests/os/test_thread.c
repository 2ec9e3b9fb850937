#define _GNU_SOURCE

#include "helpers.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#define SMALL_STACK ((size_t)64 * 1024)

static void do_nothing(void *arg) {
    (void)arg;
}

static bool is_blocked(int number) {
    sigset_t mask;
    REQUIRE_OK(pthread_sigmask(SIG_BLOCK, NULL, &mask));
    return sigismember(&mask, number);
}

static void require_worker_mask(void *arg) {
    (void)arg;
    const int blocked[] = {SIGINT, SIGTERM, SIGHUP, SIGALRM, SIGCHLD, SIGPIPE, SIGUSR1, SIGWINCH};
    const int allowed[] = {SIGSEGV, SIGBUS, SIGFPE,  SIGILL,   SIGTRAP,
                           SIGABRT, SIGSYS, SIGPROF, SIGVTALRM};
    for (size_t i = 0; i < COUNT_OF(blocked); i++)
        REQUIRE(is_blocked(blocked[i]));
    for (size_t i = 0; i < COUNT_OF(allowed); i++)
        REQUIRE(!is_blocked(allowed[i]));
}

START_TEST(signal_mask_is_not_the_starters) {
    sigset_t mask;
    for (int block_all = 0; block_all <= 1; block_all++) {
        REQUIRE_OK(block_all ? sigfillset(&mask) : sigemptyset(&mask));
        REQUIRE_OK(pthread_sigmask(SIG_SETMASK, &mask, NULL));
        run_on_thread((weft_os_thread_config){.main = require_worker_mask});
        ck_assert_int_eq(is_blocked(SIGINT), block_all);
        ck_assert_int_eq(is_blocked(SIGPROF), block_all);
    }
}
END_TEST

static _Thread_local bool is_starter;
static atomic_bool storm_over;
static atomic_uint signals_taken;

static void on_signal(int number) {
    (void)number;
    if (!is_starter)
        _exit(1);
    signals_taken++;
}

static void *raise_storm(void *arg) {
    while (!storm_over)
        kill(getpid(), SIGUSR1);
    return arg;
}

static void *start_threads_in_storm(void *signals) {
    is_starter = true;
    pthread_sigmask(SIG_UNBLOCK, signals, NULL);
    for (int i = 0; i < SCALED(200) || !signals_taken; i++)
        run_on_thread((weft_os_thread_config){.main = do_nothing});
    pthread_sigmask(SIG_BLOCK, signals, NULL);
    return NULL;
}

/* The starter is not the main thread, which the kernel would always prefer to a new one. */
START_TEST(new_thread_never_takes_a_process_signal) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    REQUIRE_OK(pthread_sigmask(SIG_BLOCK, &signals, NULL));
    REQUIRE_OK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL));
    pthread_t storm = start_thread(raise_storm, NULL);
    join_thread(start_thread(start_threads_in_storm, &signals));
    storm_over = true;
    join_thread(storm);
}
END_TEST

static void record_name(void *name) {
    REQUIRE_OK(pthread_getname_np(pthread_self(), name, 16));
}

START_TEST(long_name_is_cut) {
    char name[16];
    run_on_thread((weft_os_thread_config){
        .main = record_name, .arg = name, .name = "a-name-that-is-far-too-long"});
    ck_assert_str_eq(name, "a-name-that-is-");
}
END_TEST

static void detach_self(void *thread) {
    weft_os_thread_detach(*(weft_os_thread **)thread);
}

START_TEST(thread_may_detach_before_its_start_returns) {
    use_test_allocator();
    unsigned before = thread_count();
    static weft_os_thread *threads[SCALED(300)];
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        weft_os_thread_config config = {
            .main = detach_self, .arg = &threads[i], .stack_size = SMALL_STACK};
        REQUIRE_OK(weft_os_thread_start(&threads[i], &config));
    }
    EVENTUALLY(live_blocks() == 0 && thread_count() <= before);
}
END_TEST

START_TEST(no_memory_is_an_error) {
    use_test_allocator();
    fail_allocations_after(0);
    weft_os_thread *thread;
    weft_os_thread_config config = {.main = do_nothing, .stack_size = SMALL_STACK};
    ck_assert_int_eq(weft_os_thread_start(&thread, &config), ENOMEM);
}
END_TEST

static int hook_calls;
static int rearms;

static void exit_hook(void) {
    hook_calls++;
    if (rearms-- > 0)
        REQUIRE_OK(weft_os_at_thread_exit(exit_hook));
}

static void *arm_twice(void *arg) {
    int before = hook_calls;
    REQUIRE_OK(weft_os_at_thread_exit(exit_hook));
    REQUIRE_OK(weft_os_at_thread_exit(exit_hook));
    REQUIRE_EQ(hook_calls, before);
    return arg;
}

START_TEST(exit_hook_runs_once_on_each_armed_thread) {
    join_thread(start_thread(arm_twice, NULL));
    run_on_thread((weft_os_thread_config){.main = do_nothing});
    join_thread(start_thread(arm_twice, NULL));
    ck_assert_int_eq(hook_calls, 2);
}
END_TEST

START_TEST(exit_hook_can_arm_itself_again) {
    rearms = 1;
    join_thread(start_thread(arm_twice, NULL));
    ck_assert_int_eq(hook_calls, 2);
}
END_TEST

START_TEST(exit_hook_recovers_from_a_lack_of_keys) {
    pthread_key_t last = 0;
    for (pthread_key_t key; pthread_key_create(&key, NULL) == 0;)
        last = key;
    ck_assert_int_eq(weft_os_at_thread_exit(exit_hook), EAGAIN);
    REQUIRE_OK(pthread_key_delete(last));
    join_thread(start_thread(arm_twice, NULL));
    ck_assert_int_eq(hook_calls, 1);
}
END_TEST

Suite *test_suite(void) {
    return SUITE("thread", signal_mask_is_not_the_starters, new_thread_never_takes_a_process_signal,
                 long_name_is_cut, thread_may_detach_before_its_start_returns,
                 no_memory_is_an_error, exit_hook_runs_once_on_each_armed_thread,
                 exit_hook_can_arm_itself_again, exit_hook_recovers_from_a_lack_of_keys);
}
