/* Random programs and graphs on real threads. WEFT_RANDOM_SEEDS=N or FIRST-LAST chooses the seeds.
 */
#define _POSIX_C_SOURCE 200809L
#include "graph.h"
#include "platform.h"
#include "program.h"
#include "support/support.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { QUICK_SEEDS = UNDER_SANITIZER ? 125 : 1000, SIZE = 200, HANG_SECONDS = 30 };

static unsigned threads_at_start;
static void (*try_seed)(uint64_t seed);
static void (*print_plan)(FILE *to);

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
    print_plan(stderr);
    require_failed(__FILE__, __LINE__, "%s", message);
}

static int run_seed(void *seed) {
    (void)signal(SIGALRM, SIG_DFL);
    alarm(HANG_SECONDS);
    use_test_allocator();
    threads_at_start = thread_count();
    try_seed(*(unsigned long long *)seed);
    REQUIRE_EQ(live_blocks(), 0);
    return 0;
}

/* Each has its own process, so that a crash, a hang or a sanitizer's report names its seed too. */
static void try_seeds(void) {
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
            ck_abort_msg("this seed %s: WEFT_RANDOM_SEEDS=%llu",
                         WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM ? "hung" : "failed",
                         seed);
    }
}

static void try_program(uint64_t seed) {
    enum shape shape = seed % 25 == 0  ? SHAPE_WIDE
                       : seed % 4 == 0 ? SHAPE_ONE_WORKER
                                       : SHAPE_NARROW;
    program_generate(seed, SIZE, shape);
    program_run();
}

START_TEST(programs_keep_the_promises) {
    try_seed = try_program;
    print_plan = program_print;
    try_seeds();
}
END_TEST

static void try_graph(uint64_t seed) {
    graph_generate(seed, seed % 4 == 0 ? MAX_NODES : 12);
    graph_run();
}

START_TEST(graphs_agree_with_a_serial_model) {
    try_seed = try_graph;
    print_plan = graph_print;
    try_seeds();
}
END_TEST

static void add_untimed(Suite *suite, const TTest *test) {
    TCase *own = tcase_create(test->name);
    tcase_set_timeout(own, 0); /* each seed has its own */
    tcase_add_test(own, test);
    suite_add_tcase(suite, own);
}

Suite *test_suite(void) {
    Suite *suite = suite_create("random");
    add_untimed(suite, programs_keep_the_promises);
    add_untimed(suite, graphs_agree_with_a_serial_model);
    return suite;
}
