/* Linked with a build of the library that checks forks, as a debug build does. */
#define _POSIX_C_SOURCE 200809L
#include "support/fixtures.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static weft_job older, newer;

static int leave_unjoined(void *unused) {
    weft_fork(&older, do_nothing, unused);
    return 0;
}

static int leave_unjoined_in_run(void *unused) {
    weft_run(NULL, leave_unjoined, unused);
    _exit(0);
}

static int join_oldest_first(void *unused) {
    weft_fork(&older, do_nothing, unused);
    weft_fork(&newer, do_nothing, unused);
    weft_join(&older);
    return weft_join(&newer);
}

static int unfork_oldest_first(void *unused) {
    weft_fork(&older, do_nothing, unused);
    weft_fork(&newer, do_nothing, unused);
    weft_unfork(&older);
    weft_unfork(&newer);
    return 0;
}

static int join_twice(void *unused) {
    weft_fork(&older, do_nothing, unused);
    weft_join(&older);
    return weft_join(&older);
}

static weft_fn mistakes[] = {leave_unjoined, leave_unjoined_in_run, join_oldest_first,
                             unfork_oldest_first, join_twice};
static int complaints[2];

static int make_mistake(void *mistake) {
    REQUIRE_OK(setrlimit(RLIMIT_CORE, &(struct rlimit){0}));
    REQUIRE(dup2(complaints[1], STDERR_FILENO) >= 0);
    return in_task(1, *(weft_fn *)mistake, NULL);
}

START_TEST(a_misused_job_aborts_with_an_explanation) {
    REQUIRE_OK(pipe(complaints));
    int status = status_of_child(make_mistake, &mistakes[_i]);
    ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);

    char complaint[512] = "";
    REQUIRE_OK(close(complaints[1]));
    REQUIRE(read(complaints[0], complaint, sizeof complaint - 1) > 0);
    ck_assert_msg(strstr(complaint, "job") != NULL, "%s", complaint);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("fork misuse");
    suite_add_loop(suite, a_misused_job_aborts_with_an_explanation, COUNT_OF(mistakes));
    return suite;
}
