/* Stopping a child, and what it leaves behind. The program is linked with kill wrapped, so every
 * test here also checks that no signal goes to a pid that has been reaped. */
#define _GNU_SOURCE
#include "flow/processes.h"
#include "os/child.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
int __real_kill(pid_t pid, int signal);
int __wrap_kill(pid_t pid, int signal);

/* Check's runner, which is the parent of the tests, ends their groups with kill too. */
static pid_t runner;

int __wrap_kill(pid_t pid, int signal) {
    siginfo_t info;
    if (getpid() != runner)
        REQUIRE_OK(waitid(P_PID, (id_t)abs(pid), &info, WEXITED | WNOHANG | WNOWAIT));
    return __real_kill(pid, signal);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static struct pids pids;
#define NOTING_PIDS .out = {.fn = note_pids, .arg = &pids}

/* Cancels the run once `processes` have told their pids. */
static void run_and_cancel(const char *const argv[], size_t processes, weft_duration grace) {
    pids = (struct pids){.cancel_at = processes, .token = new_token()};
    REQUIRE_ERROR(run(argv, WITH(NOTING_PIDS, .token = pids.token, .grace = grace)), WEFT_ECANCELED,
                  "enough");
    REQUIRE(weft_last_error() == weft_token_reason(pids.token));
    weft_token_destroy(pids.token);
}

/* ---- Why a child is stopped ---- */

START_TEST(a_timeout_stops_the_child_and_keeps_its_output) {
    /* On a loaded machine a short timeout may come before the child has written. */
    for (weft_duration timeout = WEFT_MS(20); result.err_size == 0; timeout *= 2) {
        int64_t began = monotonic_now();
        REQUIRE_ERROR(
            run(DOES("say", "1", "half", "say", "2", "stuck", "hang"), WITH(.timeout = timeout)),
            WEFT_ETIMEDOUT, "'" PUPPET "' timed out after");
        ck_assert_int_ge(monotonic_now() - began, timeout);
        ck_assert(result.signal == SIGTERM && has_no_child());
    }
    ck_assert_str_eq(result.out, "half");
    ck_assert_ptr_nonnull(strstr(last_message(), "s: stuck"));
}
END_TEST

START_TEST(a_flood_of_output_does_not_put_off_the_timeout) {
    REQUIRE_ERROR(weft_process_run(DOES("block-term", "flood", "2"),
                                   WITH(.timeout = WEFT_MS(50), .grace = WEFT_MS(10)), NULL),
                  WEFT_ETIMEDOUT, "timed out");
}
END_TEST

static int run_missing_program(void *token) {
    return run(ARGV("/no/such/program"), WITH(.token = token));
}

static int cancel_self_and_run(void *unused) {
    weft_token_cancel_with(weft_current_token(), "the task's");
    REQUIRE_ERROR(run_missing_program(unused), WEFT_ECANCELED, "the task's");
    REQUIRE_ERROR(weft_shielded(run_missing_program, NULL), WEFT_ESYSTEM, "/no/such/program");
    return 0;
}

START_TEST(nothing_is_started_if_canceled_already) {
    weft_token *token = new_token();
    weft_token_cancel_with(token, "too late");
    REQUIRE_ERROR(run_missing_program(token), WEFT_ECANCELED, "too late");
    ck_assert_ptr_eq(weft_last_error(), weft_token_reason(token));
    weft_token_destroy(token);
    REQUIRE_OK(weft_run(NULL, cancel_self_and_run, NULL));
}
END_TEST

static int run_until_stopped(void *token) {
    return run(DOES("pid", "hang"), WITH(NOTING_PIDS, .token = token));
}

START_TEST(the_groups_cancellation_or_the_token_wakes_a_waiting_task) {
    weft_pool *pool = POOL(.max_workers = 1);
    weft_token *tokens[] = {new_token(), new_token()};
    weft_group *group = GROUP(pool, .token = tokens[0]);
    REQUIRE_OK(weft_group_submit(group, run_until_stopped, tokens[1]));
    latch_wait(&pids.ready, 1);
    linger(30);
    weft_token_cancel_with(tokens[_i], "enough");
    ck_assert_int_eq(weft_group_destroy(group), WEFT_ECANCELED);
    ck_assert_ptr_eq(weft_last_error(), weft_token_reason(tokens[_i]));
    ck_assert(result.signal == SIGTERM && has_no_child());
    weft_token_destroy(tokens[0]);
    weft_token_destroy(tokens[1]);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(a_tokens_deadline_is_its_own_timeout) {
    weft_token *token;
    REQUIRE_OK(weft_token_create_with(&token, &(weft_token_config){.timeout = WEFT_MS(20)}));
    ck_assert_int_eq(run_until_stopped(token), WEFT_ETIMEDOUT);
    ck_assert_ptr_eq(weft_last_error(), weft_token_reason(token));
    weft_token_destroy(token);
}
END_TEST

START_TEST(the_token_may_be_destroyed_during_the_run) {
    weft_token *parent = new_token(), *token;
    REQUIRE_OK(weft_token_create(&token, parent));
    struct call call = {0};
    call_start(&call, run_until_stopped, token);
    latch_wait(&pids.ready, 1);
    weft_token_destroy(token);
    weft_token_cancel(parent);
    ck_assert_int_eq(call_finish(&call), WEFT_ECANCELED);
    weft_token_destroy(parent);
}
END_TEST

/* ---- How ---- */

START_TEST(a_child_may_clean_up_in_its_grace_time_and_the_run_still_fails) {
    run_and_cancel(DOES("block-term", "pid", "await-term", "fill", "2", "200000"), 1, WEFT_FOREVER);
    ck_assert(result.exit_code == 0 && result.err_size == 200000);
}
END_TEST

START_TEST(a_child_that_ignores_sigterm_is_killed_after_the_grace_time) {
    const weft_duration given[] = {WEFT_MS(30), 0, WEFT_MS(2200)};
    int64_t began = monotonic_now();
    run_and_cancel(DOES("block-term", "pid", "hang"), 1, given[_i]);
    ck_assert_int_ge(monotonic_now() - began, given[_i] ? given[_i] : WEFT_MS(2000));
    ck_assert(result.signal == SIGKILL && has_no_child());
}
END_TEST

START_TEST(a_stopped_child_gets_to_act_on_sigterm) {
    weft_token *token = new_token();
    struct call call = {0};
    call_start(&call, run_until_stopped, token);
    latch_wait(&pids.ready, 1);
    REQUIRE_OK(kill(pids.told[0], SIGSTOP));
    siginfo_t info;
    REQUIRE_OK(waitid(P_PID, (id_t)pids.told[0], &info, WSTOPPED | WNOWAIT));
    weft_token_cancel(token);
    ck_assert_int_eq(call_finish(&call), WEFT_ECANCELED);
    ck_assert_int_eq(result.signal, SIGTERM);
    weft_token_destroy(token);
}
END_TEST

START_TEST(a_child_that_has_left_its_group_is_still_stopped) {
    run_and_cancel(DOES("join-parent", "pid", "hang"), 1, WEFT_FOREVER);
    ck_assert_int_eq(result.signal, SIGTERM);
}
END_TEST

/* ---- Grandchildren ---- */

START_TEST(sigterm_reaches_the_whole_group) {
    run_and_cancel(
        DOES("block-term", "fork", "pid", "await-term", "say", "2", "bye", "end", "reap"), 1,
        WEFT_FOREVER);
    ck_assert_str_eq(result.err, "bye");
}
END_TEST

START_TEST(a_grandchild_that_ignores_sigterm_is_killed_once_the_child_has_gone) {
    adopt_orphans();
    run_and_cancel(DOES("fork", "block-term", "pid", "hang", "end", "hang"), 1, WEFT_FOREVER);
    ck_assert_int_eq(result.signal, SIGTERM);
    ck_assert_int_eq(fatal_signal_of(pids.told[0]), SIGKILL);
}
END_TEST

/* An output callback that waits until the child has ended, and then cancels the token, if any. */
static int await_exit(const char *data, size_t size, void *token) {
    (void)data, (void)size;
    siginfo_t info;
    REQUIRE_OK(waitid(P_ALL, 0, &info, WEXITED | WNOWAIT));
    linger(20); /* a run does not look for an end in its first moments while the pipes are held */
    weft_token_cancel(token);
    return 0;
}

START_TEST(a_cancel_as_the_child_exits_still_stops_its_group) {
    adopt_orphans();
    weft_token *token = new_token();
    REQUIRE_ERROR(run(DOES("fork", "hang", "end", "say", "1", "x"),
                      WITH(.out = {.fn = await_exit, .arg = token}, .token = token)),
                  WEFT_ECANCELED, "canceled");
    ck_assert_int_eq(result.exit_code, 0);
    int status;
    ck_assert(wait(&status) > 0 && WTERMSIG(status) == SIGTERM);
    weft_token_destroy(token);
}
END_TEST

/* Shows that an orphan has had no fatal signal so far, and reaps it. */
static void end_survivor(pid_t orphan) {
    REQUIRE_OK(kill(orphan, SIGUSR1));
    REQUIRE_EQ(fatal_signal_of(orphan), SIGUSR1);
}

START_TEST(a_grandchild_outside_the_group_does_not_hold_up_a_cancel) {
    adopt_orphans();
    run_and_cancel(DOES("fork", "new-group", "pid", "hang", "end", "hang"), 1, WEFT_FOREVER);
    end_survivor(pids.told[0]);
}
END_TEST

START_TEST(a_grandchild_with_the_pipes_does_not_hold_up_an_exit_and_lives_on) {
    adopt_orphans();
    enter_scratch();
    REQUIRE_OK(mkfifo("ready", 0600));
    REQUIRE_OK(run(DOES("fork", "pid", "release", "ready", "hang", "end", "await", "ready"),
                   WITH(NOTING_PIDS)));
    end_survivor(pids.told[0]);
    leave_scratch();
}
END_TEST

START_TEST(all_that_the_child_wrote_is_captured_though_a_grandchild_writes_on) {
    /* The callback keeps the run from reading until the child has filled a wide pipe and ended. */
    REQUIRE_OK(run(DOES("widen", "2", "1048576", "say", "1", "x", "fill", "2", "1000000", "fork",
                        "flood", "2", "end"),
                   WITH(.out.fn = await_exit, .capture_limit = SIZE_MAX)));
    ck_assert(result.err_size >= 1000000 && is_filling(result.err, 1000000));
}
END_TEST

/* ---- Races with the reap ---- */

START_TEST(a_timeout_that_races_with_the_exit_signals_no_stranger) {
    /* The timeout is steered to where either outcome is as likely as the other. */
    weft_duration timeout = WEFT_MS(1);
    for (int i = 0; i < SCALED(300); i++) {
        int code = run(ARGV(PUPPET), WITH(.timeout = timeout));
        ck_assert(code == 0 || code == WEFT_ETIMEDOUT);
        timeout += code == 0 ? -timeout / 4 : timeout / 4 + 1;
    }
    ck_assert(has_no_child());
}
END_TEST

static int reap_behind_its_back(const char *data, size_t size, void *code) {
    (void)data, (void)size;
    REQUIRE(wait(NULL) > 0);
    return *(int *)code;
}

START_TEST(a_child_that_other_code_reaped_is_an_error_and_is_not_signaled) {
    int code = 0;
    weft_process_config config = {.out = {.fn = reap_behind_its_back, .arg = &code}};
    REQUIRE_ERROR(run(DOES("say", "1", "x"), &config), WEFT_ESYSTEM, "other code reaped it");
    code = TASK_FAILURE;
    ck_assert_int_eq(run(DOES("say", "1", "x"), &config), TASK_FAILURE);
}
END_TEST

/* ---- Killing them all ---- */

static int run_stubborn_family(void *unused) {
    (void)unused;
    return run(DOES("block-term", "fork", "pid", "hang", "end", "hang"), WITH(NOTING_PIDS));
}

static int kill_all_between_runs(void *unused) {
    REQUIRE_OK(weft_process_run(ARGV("/bin/true"), NULL, NULL));
    weft_os_children_kill_all();
    return do_nothing(unused);
}

START_TEST(kill_all_ends_every_group_and_later_spawns_but_not_across_a_fork) {
    adopt_orphans();
    struct call call = {0};
    call_start(&call, run_stubborn_family, NULL);
    latch_wait(&pids.ready, 1);
    ck_assert_int_eq(status_of_child(kill_all_between_runs, NULL), 0);
    ck_assert(!atomic_load(&call.returned));

    weft_os_children_kill_all();
    ck_assert_int_eq(call_finish(&call), WEFT_EPROCESS);
    ck_assert_int_eq(result.signal, SIGKILL);
    ck_assert_int_eq(fatal_signal_of(pids.told[0]), SIGKILL);
    REQUIRE_ERROR(run(ARGV(PUPPET), NULL), WEFT_ESYSTEM, "this process is ending");
    ck_assert_int_eq(status_of_child(kill_all_between_runs, NULL), 0);
}
END_TEST

static void *spawn_two(void *started) {
    latch_raise(started);
    weft_process_run(ARGV("/bin/true"), NULL, NULL);
    weft_process_run(DOES("block-term", "hang"), NULL, NULL);
    return NULL;
}

static int die_among_spawns(void *microseconds) {
    static struct latch started;
    for (int i = 0; i < 4; i++)
        REQUIRE_OK(pthread_detach(start_thread(spawn_two, &started)));
    latch_wait(&started, 4);
    usleep(*(unsigned *)microseconds);
    weft_os_children_kill_all();
    return 0;
}

START_TEST(a_process_that_dies_right_after_kill_all_leaves_no_child) {
    adopt_orphans();
    for (unsigned delay = 0; delay < 3000; delay += UNDER_SANITIZER ? 1000 : 50) {
        ck_assert_int_eq(status_of_child(die_among_spawns, &delay), 0);
        EVENTUALLY(waitpid(-1, NULL, WNOHANG) < 0);
    }
}
END_TEST

Suite *test_suite(void) {
    runner = getpid();
    Suite *suite = SUITE(
        "process stop", a_timeout_stops_the_child_and_keeps_its_output,
        a_flood_of_output_does_not_put_off_the_timeout, nothing_is_started_if_canceled_already,
        a_tokens_deadline_is_its_own_timeout, the_token_may_be_destroyed_during_the_run,
        a_child_may_clean_up_in_its_grace_time_and_the_run_still_fails,
        a_stopped_child_gets_to_act_on_sigterm, a_child_that_has_left_its_group_is_still_stopped,
        sigterm_reaches_the_whole_group,
        a_grandchild_that_ignores_sigterm_is_killed_once_the_child_has_gone,
        a_cancel_as_the_child_exits_still_stops_its_group,
        a_grandchild_outside_the_group_does_not_hold_up_a_cancel,
        a_grandchild_with_the_pipes_does_not_hold_up_an_exit_and_lives_on,
        all_that_the_child_wrote_is_captured_though_a_grandchild_writes_on,
        a_timeout_that_races_with_the_exit_signals_no_stranger,
        a_child_that_other_code_reaped_is_an_error_and_is_not_signaled,
        kill_all_ends_every_group_and_later_spawns_but_not_across_a_fork,
        a_process_that_dies_right_after_kill_all_leaves_no_child);
    suite_add_loop(suite, the_groups_cancellation_or_the_token_wakes_a_waiting_task, 2);
    suite_add_loop(suite, a_child_that_ignores_sigterm_is_killed_after_the_grace_time, 3);
    return suite;
}
