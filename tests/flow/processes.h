/* What the process tests share. Their child is puppet.c, and they need _GNU_SOURCE. */
#ifndef WEFT_TESTS_FLOW_PROCESSES_H
#define WEFT_TESTS_FLOW_PROCESSES_H

#include "support/fixtures.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define ARGV(...) ((const char *[]){__VA_ARGS__, NULL})
#define DOES(...) ARGV(PUPPET, __VA_ARGS__)
#define WITH(...) (&(weft_process_config){__VA_ARGS__})

/* Of the last `run`, which only one thread may be in at a time. */
static weft_process_result result;

static inline int run(const char *const argv[], const weft_process_config *config) {
    weft_process_result_free(&result);
    return weft_process_run(argv, config, &result);
}

static inline const char *last_message(void) {
    return weft_error_message(weft_last_error());
}

static inline int last_errno(void) {
    return weft_error_code(weft_error_find(weft_last_error(), WEFT_DOMAIN_ERRNO));
}

static inline bool has_no_child(void) {
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) < 0 && errno == ECHILD;
}

static inline unsigned open_descriptors(void) {
    unsigned count = 0;
    for (int fd = 0; fd < 1024; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

/* Whether these are the bytes of the puppet's "fill". */
static inline bool is_filling(const char *data, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (data[i] != (char)(i % 251))
            return false;
    return true;
}

static inline weft_token *new_token(void) {
    weft_token *token;
    REQUIRE_OK(weft_token_create(&token, NULL));
    return token;
}

/* ---- A current directory of the test's own ---- */

static char scratch[] = "weft-process-XXXXXX";

static inline void enter_scratch(void) {
    const char *temporary = getenv("TMPDIR");
    REQUIRE_OK(chdir(temporary ? temporary : P_tmpdir));
    REQUIRE(mkdtemp(scratch) != NULL);
    REQUIRE_OK(chdir(scratch));
}

static inline void leave_scratch(void) {
    REQUIRE_OK(chdir(".."));
    REQUIRE_OK(weft_process_run(ARGV("/bin/rm", "-r", scratch), NULL, NULL));
}

/* ---- Children that say "pid" when they are ready ---- */

struct pids {
    pid_t told[4];
    size_t count;
    struct latch ready; /* raised for each */
    size_t cancel_at;   /* the count at which `token` is canceled */
    weft_token *token;
};

/* An output callback. Writes as short as these reach a pipe whole. */
static inline int note_pids(const char *data, size_t size, void *arg) {
    struct pids *pids = arg;
    for (size_t i = 0; i < size; i++) {
        REQUIRE(pids->count < COUNT_OF(pids->told));
        if (data[i] != '\n') {
            pids->told[pids->count] = 10 * pids->told[pids->count] + (data[i] - '0');
            continue;
        }
        if (++pids->count == pids->cancel_at)
            weft_token_cancel_with(pids->token, "enough");
        latch_raise(&pids->ready);
    }
    return 0;
}

/* Makes this process the parent of orphaned grandchildren, so that it can see how they end. */
static inline void adopt_orphans(void) {
    REQUIRE_OK(prctl(PR_SET_CHILD_SUBREAPER, 1L, 0L, 0L, 0L));
}

/* Reaps one. 0 if it exited. */
static inline int fatal_signal_of(pid_t orphan) {
    int status;
    REQUIRE_EQ(waitpid(orphan, &status, 0), orphan);
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

#endif
