/* Most of these end the process, so each runs as a *program* in a child, whose standard output the
 * test reads. */
#define _GNU_SOURCE
#include "support/fixtures.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
static const char *const names[] = {"SIGINT", "SIGTERM", "SIGHUP"};

static void use_default_actions(void) {
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        REQUIRE(signal(numbers[i], SIG_DFL) != SIG_ERR);
}

#define BEGIN(...) begin(&(weft_interrupt_config){__VA_ARGS__})
static weft_token *begin(const weft_interrupt_config *config) {
    weft_token *token;
    REQUIRE_OK(weft_interrupt_begin(&token, config));
    return token;
}

static void await_reason(weft_token *token) {
    EVENTUALLY(weft_token_reason(token) != NULL);
}

static _Noreturn void hang(void) {
    for (;;)
        pause();
}

/* ---- Running a program ---- */

struct program {
    pid_t pid;
    int output;
};

static struct program start(void (*main)(int variant), int variant) {
    int ends[2];
    REQUIRE_OK(pipe(ends));
    REQUIRE_OK(fflush(stdout));
    pid_t pid = fork();
    REQUIRE(pid >= 0);
    if (pid == 0) {
        REQUIRE_EQ(dup2(ends[1], STDOUT_FILENO), STDOUT_FILENO);
        REQUIRE_OK(close(ends[0]));
        REQUIRE_OK(close(ends[1]));
        static char buffer[BUFSIZ];
        REQUIRE_OK(setvbuf(stdout, buffer, _IOFBF, sizeof buffer));
        use_default_actions();
        main(variant);
        _exit(0);
    }
    REQUIRE_OK(close(ends[1]));
    return (struct program){pid, ends[0]};
}

static void say_ready(void) {
    REQUIRE_EQ(write(STDOUT_FILENO, "!", 1), 1);
}

static void await_ready(struct program program) {
    char mark;
    ck_assert_int_eq(read(program.output, &mark, 1), 1);
}

/* `number` is the signal that kills it, or 0 if it is to succeed. */
static void expect_end(struct program program, int number, const char *output) {
    int status;
    REQUIRE_EQ(waitpid(program.pid, &status, 0), program.pid);
    ck_assert_int_eq(status, W_EXITCODE(0, number));
    char text[256] = "";
    REQUIRE(read(program.output, text, sizeof text - 1) >= 0);
    ck_assert_str_eq(text, output);
    REQUIRE_OK(close(program.output));
}

/* ---- The orderly end ---- */

static int sleep_for_good(void *unused) {
    (void)unused;
    say_ready();
    return weft_sleep(WEFT_FOREVER);
}

static void work_and_clean_up(int which) {
    weft_token *token = begin(NULL);
    REQUIRE_EQ(weft_interrupt_signal(), 0);
    weft_pool *pool = POOL(.max_workers = 1);
    REQUIRE_OK(weft_submit_with(pool, sleep_for_good, NULL, &(weft_task_config){.token = token}));
    REQUIRE_EQ(weft_pool_wait(pool), WEFT_ECANCELED);
    REQUIRE_EQ(weft_interrupt_signal(), numbers[which]);
    printf("%s", weft_error_message(weft_token_reason(token)));
    weft_interrupt_end();
}

START_TEST(a_signal_cancels_the_work_and_then_ends_the_process) {
    struct program program = start(work_and_clean_up, _i);
    await_ready(program);
    REQUIRE_OK(kill(program.pid, numbers[_i]));
    char reason[64];
    (void)snprintf(reason, sizeof reason, "interrupted by %s", names[_i]);
    expect_end(program, numbers[_i], reason);
}
END_TEST

static void print_at_exit(void) {
    printf("handled");
}

static void exit_without_end(int number) {
    REQUIRE_OK(atexit(print_at_exit));
    begin(NULL);
    if (number)
        REQUIRE_OK(raise(number));
    exit(0);
}

START_TEST(exit_runs_its_handlers_and_then_ends_as_killed) {
    expect_end(start(exit_without_end, SIGTERM), SIGTERM, "handled");
    expect_end(start(exit_without_end, 0), 0, "handled");
}
END_TEST

static void end_from_callback(const weft_error *reason, void *unused) {
    (void)reason, (void)unused;
    printf("called");
    weft_interrupt_end();
}

static void leave_the_end_to_a_callback(int number) {
    weft_subscription *subscription;
    REQUIRE_OK(
        weft_token_subscribe(&subscription, BEGIN(.bound = WEFT_FOREVER), end_from_callback, NULL));
    REQUIRE_OK(raise(number));
    hang();
}

START_TEST(a_callback_may_end_it) {
    expect_end(start(leave_the_end_to_a_callback, SIGINT), SIGINT, "called");
}
END_TEST

static void print_to_nobody(int number) {
    int ends[2];
    REQUIRE_OK(pipe(ends));
    REQUIRE_OK(close(ends[0]));
    REQUIRE_EQ(dup2(ends[1], STDOUT_FILENO), STDOUT_FILENO);
    REQUIRE(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    begin(NULL);
    printf("unread");
    REQUIRE_OK(raise(number));
    weft_interrupt_end();
}

START_TEST(a_broken_pipe_does_not_change_the_status) {
    expect_end(start(print_to_nobody, SIGINT), SIGINT, "");
}
END_TEST

static void *hold_stdin(void *held) {
    flockfile(stdin);
    latch_raise(held);
    hang();
}

static void end_beside_a_reader(int number) {
    static struct latch held;
    BEGIN(.bound = WEFT_FOREVER);
    start_thread(hold_stdin, &held);
    latch_wait(&held, 1);
    printf("flushed");
    REQUIRE_OK(raise(number));
    weft_interrupt_end();
}

START_TEST(a_thread_that_reads_stdin_does_not_hold_up_the_end) {
    expect_end(start(end_beside_a_reader, SIGINT), SIGINT, "flushed");
}
END_TEST

/* ---- The forced end ---- */

static void hang_in_callback(const weft_error *reason, void *unused) {
    (void)reason, (void)unused;
    say_ready();
    hang();
}

static void hang_in_cleanup(int bound_ms) {
    weft_token *token = BEGIN(.bound = bound_ms ? WEFT_MS(bound_ms) : WEFT_FOREVER);
    weft_subscription *subscription;
    REQUIRE_OK(weft_token_subscribe(&subscription, token, hang_in_callback, NULL));
    say_ready();
    hang();
}

START_TEST(the_bound_ends_a_cleanup_that_hangs) {
    struct program program = start(hang_in_cleanup, 150);
    await_ready(program);
    int64_t began = monotonic_now();
    REQUIRE_OK(kill(program.pid, SIGHUP));
    int status;
    REQUIRE_EQ(waitpid(program.pid, &status, 0), program.pid);
    ck_assert_int_eq(status, W_EXITCODE(0, SIGHUP));
    ck_assert_int_ge(monotonic_now() - began, WEFT_MS(150));
}
END_TEST

START_TEST(a_second_signal_ends_a_cleanup_that_hangs) {
    struct program program = start(hang_in_cleanup, 0);
    await_ready(program);
    REQUIRE_OK(kill(program.pid, SIGINT));
    await_ready(program);
    REQUIRE_OK(kill(program.pid, numbers[_i]));
    expect_end(program, SIGINT, "");
}
END_TEST

static void clean_up_amid_signals(int number) {
    weft_token *token = BEGIN(.grace = WEFT_FOREVER);
    REQUIRE_OK(raise(number));
    await_reason(token);
    for (int i = 0; i < 4; i++) {
        REQUIRE_OK(raise(SIGINT));
        linger(50);
    }
    printf("whole");
    weft_interrupt_end();
}

START_TEST(the_grace_time_outlasts_further_signals) {
    expect_end(start(clean_up_amid_signals, SIGHUP), SIGHUP, "whole");
}
END_TEST

enum ending { BY_THE_BOUND, BY_A_SECOND_SIGNAL, BY_EXIT, ENDINGS };

/* It has no token, and shares the program's output for as long as it or its own child lives. */
static void *run_a_child(void *unused) {
    const char *argv[] = {"sh", "-c", "sleep 100 & printf !; wait", NULL};
    weft_process_run(argv, &(weft_process_config){.out = {.to_fd = true, .fd = STDOUT_FILENO}},
                     NULL);
    return unused;
}

static void leave_a_child(int ending) {
    weft_token *token = BEGIN(.bound = ending == BY_THE_BOUND ? WEFT_MS(1) : WEFT_FOREVER);
    REQUIRE_OK(pthread_detach(start_thread(run_a_child, NULL)));
    await_reason(token);
    if (ending == BY_EXIT)
        exit(0);
    if (ending == BY_A_SECOND_SIGNAL)
        REQUIRE_OK(raise(SIGINT));
    hang();
}

START_TEST(no_child_outlives_the_process) {
    struct program program = start(leave_a_child, _i);
    await_ready(program);
    REQUIRE_OK(kill(program.pid, SIGINT));
    struct pollfd closed = {.fd = program.output};
    ck_assert_int_eq(poll(&closed, 1, 20000), 1);
    expect_end(program, SIGINT, "");
}
END_TEST

/* ---- The signals' actions and masks ---- */

START_TEST(an_ignored_signal_stays_ignored) {
    use_default_actions();
    REQUIRE(signal(numbers[_i], SIG_IGN) != SIG_ERR);
    begin(NULL);
    REQUIRE_OK(raise(numbers[_i]));
    ck_assert_int_eq(weft_interrupt_signal(), 0);
    weft_interrupt_end();
    ck_assert(signal(numbers[_i], SIG_IGN) == SIG_IGN);
}
END_TEST

static atomic_int own_handler_calls;

static void own_handler(int number) {
    (void)number;
    own_handler_calls++;
}

static int lowest_free_descriptor(void) {
    int fd = dup(STDERR_FILENO);
    REQUIRE_OK(close(fd));
    return fd;
}

START_TEST(a_quiet_end_leaves_nothing) {
    use_test_allocator();
    REQUIRE(signal(SIGTERM, own_handler) != SIG_ERR);
    unsigned threads = thread_count();
    int descriptor = lowest_free_descriptor();
    for (int round = 1; round <= 3; round++) {
        weft_token *token = BEGIN(.bound = WEFT_FOREVER);
        REQUIRE_OK(weft_token_check(token));
        weft_interrupt_end();
        weft_interrupt_end();
        REQUIRE_OK(raise(SIGTERM));
        ck_assert_int_eq(own_handler_calls, round);
        ck_assert_uint_eq(live_blocks(), 0);
        ck_assert_int_eq(lowest_free_descriptor(), descriptor);
        EVENTUALLY(thread_count() == threads);
    }
}
END_TEST

static void begin_with_it_pending(int number) {
    sigset_t all;
    sigfillset(&all);
    REQUIRE_OK(pthread_sigmask(SIG_BLOCK, &all, NULL));
    REQUIRE_OK(kill(getpid(), number));
    await_reason(begin(NULL));
    printf("canceled");
    weft_interrupt_end();
}

START_TEST(a_signal_that_the_program_blocks_is_caught) {
    expect_end(start(begin_with_it_pending, SIGTERM), SIGTERM, "canceled");
}
END_TEST

static void block_in_read(int number) {
    int ends[2];
    REQUIRE_OK(pipe(ends));
    BEGIN(.bound = WEFT_FOREVER, .grace = WEFT_FOREVER);
    say_ready();
    char byte;
    REQUIRE_EQ(read(ends[0], &byte, 1), -1);
    REQUIRE_EQ(errno, EINTR);
    REQUIRE_EQ(weft_interrupt_signal(), number);
    weft_interrupt_end();
}

START_TEST(a_blocked_read_is_interrupted) {
    struct program program = start(block_in_read, SIGINT);
    await_ready(program);
    struct pollfd closed = {.fd = program.output};
    do /* one that comes before the read has begun does not interrupt it */
        REQUIRE_OK(kill(program.pid, SIGINT));
    while (poll(&closed, 1, 5) == 0);
    expect_end(program, SIGINT, "");
}
END_TEST

static void *send_signal(void *line) {
    latch_meet(line, 2);
    REQUIRE_OK(raise(SIGINT));
    return NULL;
}

static void end_as_it_comes(int steps) {
    static struct latch line;
    begin(NULL);
    start_thread(send_signal, &line);
    latch_meet(&line, 2);
    for (volatile int i = 0; i < steps; i++)
        continue;
    weft_interrupt_end();
    hang();
}

START_TEST(a_signal_that_races_with_the_end_is_not_lost) {
    for (int i = 0; i < SCALED(100); i++)
        expect_end(start(end_as_it_comes, i * 100), SIGINT, "");
}
END_TEST

/* ---- fork ---- */

static int interrupt_self(void *unused) {
    (void)unused;
    return raise(SIGINT);
}

START_TEST(a_forked_child_dies_of_it_and_the_parent_goes_on) {
    use_default_actions();
    weft_token *token = begin(NULL);
    ck_assert_int_eq(status_of_child(interrupt_self, NULL), W_EXITCODE(0, SIGINT));
    ck_assert_int_eq(weft_interrupt_signal(), 0);
    REQUIRE_OK(weft_token_check(token));
    weft_interrupt_end();
}
END_TEST

static int live_a_life_of_its_own(void *unused) {
    (void)unused;
    REQUIRE_EQ(weft_interrupt_signal(), 0);
    weft_interrupt_end();
    /* ThreadSanitizer allows no new thread after a fork() among threads. */
    if (!UNDER_TSAN) {
        REQUIRE_OK(weft_token_check(begin(NULL)));
        weft_interrupt_end();
    }
    return 0;
}

static void fork_during_cleanup(int number) {
    weft_token *token = begin(NULL);
    REQUIRE_OK(raise(number));
    await_reason(token);
    REQUIRE_OK(status_of_child(live_a_life_of_its_own, NULL));
    weft_interrupt_end();
}

START_TEST(a_forked_child_does_not_inherit_the_signal) {
    expect_end(start(fork_during_cleanup, SIGINT), SIGINT, "");
}
END_TEST

/* ---- Refusals ---- */

START_TEST(bad_arguments_and_a_second_begin_are_refused) {
    weft_token *token;
    ck_assert_int_eq(weft_interrupt_begin(NULL, NULL), WEFT_EINVAL);
    ck_assert_int_eq(weft_interrupt_begin(&token, &(weft_interrupt_config){.bound = -1}),
                     WEFT_EINVAL);
    ck_assert_int_eq(weft_interrupt_begin(&token, &(weft_interrupt_config){.grace = -1}),
                     WEFT_EINVAL);
    weft_token *first = token = begin(NULL);
    ck_assert_int_eq(weft_interrupt_begin(&token, NULL), WEFT_EINVAL);
    ck_assert_ptr_null(token);
    REQUIRE_OK(weft_token_check(first));
    weft_interrupt_end();
    ck_assert_ptr_nonnull(strstr(weft_error_message(weft_last_error()), "twice"));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE(
        "interrupt", exit_runs_its_handlers_and_then_ends_as_killed, a_callback_may_end_it,
        a_broken_pipe_does_not_change_the_status,
        a_thread_that_reads_stdin_does_not_hold_up_the_end, the_bound_ends_a_cleanup_that_hangs,
        the_grace_time_outlasts_further_signals, a_quiet_end_leaves_nothing,
        a_signal_that_the_program_blocks_is_caught, a_blocked_read_is_interrupted,
        a_forked_child_dies_of_it_and_the_parent_goes_on,
        a_forked_child_does_not_inherit_the_signal, bad_arguments_and_a_second_begin_are_refused);
    SUITE_ADD_LOOPS(suite, COUNT_OF(numbers), a_signal_cancels_the_work_and_then_ends_the_process,
                    a_second_signal_ends_a_cleanup_that_hangs, an_ignored_signal_stays_ignored);
    SUITE_ADD_LOOPS(suite, ENDINGS, no_child_outlives_the_process);
    /* ThreadSanitizer drops a signal whose action is reset while it is being delivered. */
    if (!UNDER_TSAN)
        suite_add_loop(suite, a_signal_that_races_with_the_end_is_not_lost, 1);
    return suite;
}
