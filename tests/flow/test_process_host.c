/* Children of a process that is busy, large, short of descriptors or oddly set up. */
#define _GNU_SOURCE
#include "flow/processes.h"
#include "os/sandbox.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>

static int run_fresh_children(void *unused) {
    for (int i = 0; i < SCALED(30); i++) {
        weft_process_result own;
        REQUIRE_OK(weft_process_run(DOES("oddities", "copy", "2"),
                                    WITH(.input = "in", .input_size = 2), &own));
        if (own.out_size > 0)
            require_failed(__FILE__, __LINE__, "the child found %s", own.out);
        REQUIRE(strcmp(own.err, "in") == 0);
        weft_process_result_free(&own);
    }
    return do_nothing(unused);
}

START_TEST(children_of_concurrent_workers_inherit_no_signal_state_or_descriptor) {
    REQUIRE(signal(SIGPIPE, SIG_IGN) != SIG_ERR && signal(SIGTERM, SIG_IGN) != SIG_ERR);
    REQUIRE_EQ(dup2(open("/dev/null", O_RDONLY), 900), 900);
    weft_pool *pool = POOL(.max_workers = 6);
    for (int i = 0; i < 6; i++)
        REQUIRE_OK(weft_submit(pool, run_fresh_children, NULL));
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert(has_no_child());
}
END_TEST

static int raise_when_ready(const char *data, size_t size, void *latch) {
    (void)data, (void)size;
    return raise_latch(latch);
}

static int run_hanging_child(void *ready) {
    return weft_process_run(DOES("say", "1", "x", "hang"),
                            WITH(.out = {.fn = raise_when_ready, .arg = ready}), NULL);
}

START_TEST(a_task_keeps_its_worker_while_its_child_runs) {
    static struct latch ready;
    weft_pool *pool = POOL(.max_workers = 2);
    for (int i = 0; i < 6; i++)
        REQUIRE_OK(weft_submit(pool, run_hanging_child, &ready));
    latch_wait(&ready, 2);
    linger(50);
    ck_assert_uint_eq(latch_count(&ready), 2);
    weft_pool_cancel(pool);
    ck_assert_int_eq(weft_pool_destroy(pool), WEFT_ECANCELED);
    ck_assert(has_no_child());
}
END_TEST

static int run_in_section(void *ready) {
    return weft_blocking(run_hanging_child, ready);
}

START_TEST(blocking_mode_or_a_section_runs_more_children_than_workers) {
    static struct latch ready;
    weft_pool *pool = POOL(.max_workers = 1);
    weft_group *group = GROUP(pool, .blocking = _i == 0);
    for (int i = 0; i < 6; i++)
        REQUIRE_OK(weft_group_submit(group, _i == 0 ? run_hanging_child : run_in_section, &ready));
    latch_wait(&ready, 6);
    weft_group_cancel(group);
    ck_assert_int_eq(weft_group_destroy(group), WEFT_ECANCELED);
    ck_assert(has_no_child());
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int fail_once_siblings_run(size_t index, void *ready) {
    if (index > 0)
        return run_hanging_child(ready);
    latch_wait(ready, 3);
    return weft_process_run(DOES("say", "2", "corrupt", "exit", "3"), NULL, NULL);
}

START_TEST(one_failed_child_in_a_map_stops_the_others) {
    static struct latch ready;
    weft_map_config config = {.blocking = true, .max_running = 4};
    REQUIRE_ERROR(weft_map(NULL, 600, fail_once_siblings_run, &ready, &config), WEFT_EPROCESS,
                  "code 3: corrupt");
    ck_assert(latch_count(&ready) == 3 && has_no_child());
}
END_TEST

static long page_faults(void) {
    struct rusage usage;
    REQUIRE_OK(getrusage(RUSAGE_SELF, &usage));
    return usage.ru_minflt;
}

/* After a fork, the first write to each of the parent's pages would fault. */
START_TEST(a_large_parent_is_not_copied) {
    enum { PAGES = 8192 };
    size_t page = (size_t)sysconf(_SC_PAGESIZE), size = PAGES * page;
    volatile char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    (void)madvise((char *)memory, size, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < size; i += page)
        memory[i] = 1;
    REQUIRE_OK(run(ARGV(PUPPET), NULL));
    long before = page_faults();
    for (size_t i = 0; i < size; i += page)
        memory[i] = 2;
    ck_assert_int_lt(page_faults() - before, PAGES / 2);
}
END_TEST

static void limit_descriptors(rlim_t count) {
    struct rlimit limit;
    REQUIRE_OK(getrlimit(RLIMIT_NOFILE, &limit));
    limit.rlim_cur = count;
    REQUIRE_OK(setrlimit(RLIMIT_NOFILE, &limit));
}

START_TEST(running_out_of_descriptors_at_any_step_is_clear_and_leaks_none) {
    unsigned descriptors = open_descriptors();
    int lowest_free = open("/dev/null", O_RDONLY);
    REQUIRE_OK(close(lowest_free));
    int code = WEFT_ESYSTEM;
    for (rlim_t limit = (rlim_t)lowest_free; code != 0; limit++) {
        weft_token *token = new_token();
        limit_descriptors(limit);
        code = run(ARGV("/bin/cat"), WITH(.input = "x", .input_size = 1, .token = token));
        limit_descriptors(1024);
        if (code != 0) {
            ck_assert(code == WEFT_ESYSTEM && last_errno() == EMFILE);
            ck_assert_ptr_nonnull(strstr(last_message(), "cannot run '/bin/cat'"));
        }
        weft_token_destroy(token);
        ck_assert(has_no_child());
        ck_assert_uint_eq(open_descriptors(), descriptors);
    }
    ck_assert_str_eq(result.out, "x");
}
END_TEST

static struct latch settled;
static atomic_uint refusals;

static int run_or_be_refused(void *unused) {
    weft_process_result own;
    int code = weft_process_run(DOES("say", "1", "x", "hang"),
                                WITH(.out = {.fn = raise_when_ready, .arg = &settled}), &own);
    weft_process_result_free(&own);
    if (code == WEFT_ECANCELED)
        return do_nothing(unused);
    REQUIRE(code == WEFT_ESYSTEM && last_errno() == EMFILE);
    count_run(&refusals);
    return raise_latch(&settled);
}

START_TEST(more_children_than_descriptors_fail_clearly_and_the_rest_can_be_stopped) {
    enum { TASKS = 60, LIMIT = 100 };
    unsigned descriptors = open_descriptors();
    limit_descriptors(LIMIT);
    weft_pool *pool = POOL(.max_workers = TASKS);
    for (unsigned i = 0; i < TASKS; i++) {
        REQUIRE_OK(weft_submit(pool, run_or_be_refused, NULL));
        latch_wait(&settled, i + 1);
    }
    ck_assert_uint_gt(refusals, 0);
    ck_assert_uint_ge(TASKS - refusals, (LIMIT - descriptors - 8) / 3); /* three for each */
    weft_pool_cancel(pool);
    REQUIRE_OK(weft_pool_destroy(pool));
    ck_assert(has_no_child());
    ck_assert_uint_eq(open_descriptors(), descriptors);
}
END_TEST

START_TEST(the_standard_descriptors_may_be_closed) {
    for (int fd = 0; fd < 3; fd++)
        if (_i & 1 << fd)
            REQUIRE_OK(close(fd));
    unsigned descriptors = open_descriptors();
    run_fresh_children(NULL);
    REQUIRE_OK(run(DOES("oddities", "copy", "1", "say", "2", "x"), NULL));
    REQUIRE(result.out_size == 0 && result.err_size == 1);
    REQUIRE_EQ(open_descriptors(), descriptors);
}
END_TEST

START_TEST(with_sigchld_ignored_nothing_is_started) {
    struct sigaction action = {.sa_handler = _i == 0 ? SIG_IGN : SIG_DFL,
                               .sa_flags = _i == 0 ? 0 : SA_NOCLDWAIT};
    REQUIRE_OK(sigaction(SIGCHLD, &action, NULL));
    REQUIRE_ERROR(run(DOES("hang"), NULL), WEFT_ESYSTEM, "SIGCHLD is ignored");
}
END_TEST

static atomic_uint interruptions;

static void note_signal(int signal) {
    (void)signal;
    count_run(&interruptions);
}

START_TEST(signals_that_interrupt_the_wait_change_nothing) {
    static const char input[1000000];
    struct sigaction action = {.sa_handler = note_signal};
    REQUIRE_OK(sigaction(SIGALRM, &action, NULL));
    REQUIRE_OK(sigaction(SIGCHLD, &action, NULL));
    REQUIRE_OK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL));
    REQUIRE_OK(run(DOES("copy", "1"), WITH(.input = input, .input_size = sizeof input)));
    REQUIRE_EQ(result.out_size, sizeof input);
    int64_t began = monotonic_now();
    REQUIRE_ERROR(run(DOES("hang"), WITH(.timeout = WEFT_MS(40))), WEFT_ETIMEDOUT, "timed out");
    REQUIRE(monotonic_now() - began >= WEFT_MS(40));
    REQUIRE_OK(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL));
    REQUIRE(interruptions > 2);
}
END_TEST

START_TEST(without_pidfds_an_end_is_still_noticed) {
    filter_call(SYS_pidfd_open, REFUSE_WITH(ENOSYS));
    REQUIRE_ERROR(run(DOES("close", "1", "close", "2", "hang"), WITH(.timeout = WEFT_MS(30))),
                  WEFT_ETIMEDOUT, "timed out");
    REQUIRE_ERROR(run(DOES("fork", "flood", "1", "end", "fill", "2", "100000", "exit", "4"),
                      WITH(.capture_limit = SIZE_MAX)),
                  WEFT_EPROCESS, "code 4");
    ck_assert_uint_eq(result.err_size, 100000);
}
END_TEST

#ifdef WEFT_BACKEND_LINUX
START_TEST(with_a_pidfd_the_wait_has_no_periodic_wake_ups) {
    int probe = (int)syscall(SYS_pidfd_open, getpid(), 0);
    if (probe < 0)
        return; /* this kernel has none */
    static struct latch ready;
    weft_pool *pool = POOL(.max_workers = 1);
    int worker;
    REQUIRE_OK(weft_submit(pool, store_thread_id, &worker));
    REQUIRE_OK(weft_submit(pool, run_hanging_child, &ready));
    latch_wait(&ready, 1);
    EVENTUALLY(stays_asleep(worker, 150));
    weft_pool_cancel(pool);
    ck_assert_int_eq(weft_pool_destroy(pool), WEFT_ECANCELED);
}
END_TEST
#endif

Suite *test_suite(void) {
    Suite *suite = SUITE(
        "process host", children_of_concurrent_workers_inherit_no_signal_state_or_descriptor,
        a_task_keeps_its_worker_while_its_child_runs, one_failed_child_in_a_map_stops_the_others,
        a_large_parent_is_not_copied,
        running_out_of_descriptors_at_any_step_is_clear_and_leaks_none,
        more_children_than_descriptors_fail_clearly_and_the_rest_can_be_stopped,
        signals_that_interrupt_the_wait_change_nothing, without_pidfds_an_end_is_still_noticed);
    suite_add_loop(suite, the_standard_descriptors_may_be_closed, 8);
    SUITE_ADD_LOOPS(suite, 2, blocking_mode_or_a_section_runs_more_children_than_workers,
                    with_sigchld_ignored_nothing_is_started);
#ifdef WEFT_BACKEND_LINUX
    suite_add_loop(suite, with_a_pidfd_the_wait_has_no_periodic_wake_ups, 1);
#endif
    return suite;
}
