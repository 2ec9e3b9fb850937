/* Random programs on real threads. WEFT_RANDOM_SEEDS=N or FIRST-LAST chooses the seeds. */
#define _POSIX_C_SOURCE 200809L
#include "platform.h"
#include "program.h"
#include "support/support.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { QUICK_SEEDS = UNDER_SANITIZER ? 125 : 1000, SIZE = 200, HANG_SECONDS = 30 };

static unsigned threads_at_start;

/* NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes to it */
int platform_tally(int *counter, int amount) {
    return amount ? __atomic_add_fetch(counter, amount, __ATOMIC_RELAXED)
                  : __atomic_load_n(counter, __ATOMIC_RELAXED);
}

static struct caller {
    pthread_t thread;
    void (*main)(void *arg);
    void *arg;
} callers[MAX_CALLERS];

static void *run_caller(void *arg) {
    struct caller *caller = arg;
    caller->main(caller->arg);
    return NULL;
}

void *platform_spawn(void (*main)(void *arg), void *arg) {
    static unsigned count;
    struct caller *caller = &callers[count++];
    caller->main = main;
    caller->arg = arg;
    caller->thread = start_thread(run_caller, caller);
    return caller;
}

void platform_join(void *thread) {
    join_thread(((struct caller *)thread)->thread);
}

void platform_await_workers(void) {
    EVENTUALLY(thread_count() == threads_at_start);
}

void platform_fail(const char *message) {
    program_print(stderr);
    require_failed(__FILE__, __LINE__, "%s", message);
}

static int run_seed(void *arg) {
    unsigned long long seed = *(unsigned long long *)arg;
    (void)signal(SIGALRM, SIG_DFL);
    alarm(HANG_SECONDS);
    use_test_allocator();
    threads_at_start = thread_count();
    enum shape shape = seed % 25 == 0  ? SHAPE_WIDE
                       : seed % 4 == 0 ? SHAPE_ONE_WORKER
                                       : SHAPE_NARROW;
    program_generate(seed, SIZE, shape);
    program_run();
    REQUIRE_EQ(live_blocks(), 0);
    return 0;
}

/* Each has its own process, so that a crash, a hang or a sanitizer's report names its seed too. */
START_TEST(programs_keep_the_promises) {
    unsigned long long first = 1;
    unsigned long long last = QUICK_SEEDS;
    char *text = getenv("WEFT_RANDOM_SEEDS");
    if (text) {
        first = strtoull(text, &text, 10);
        last = *text == '-' ? strtoull(text + 1, &text, 10) : first;
        ck_assert_msg(!*text && 0 < first && first <= last,
                      "WEFT_RANDOM_SEEDS must be N or FIRST-LAST, from 1");
    }
    for (unsigned long long seed = first; seed - first <= last - first; seed++) {
        int status = status_of_child(run_seed, &seed);
        if (status != 0)
            ck_abort_msg("the program %s: WEFT_RANDOM_SEEDS=%llu",
                         WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM ? "hung" : "failed",
                         seed);
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("random");
    TCase *programs = tcase_create("programs_keep_the_promises");
    tcase_set_timeout(programs, 0); /* each program has its own */
    tcase_add_test(programs, programs_keep_the_promises);
    suite_add_tcase(suite, programs);
    return suite;
}
