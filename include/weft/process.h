/* Running another program to its end.
 *
 *     weft_process_result result;
 *     int code = weft_process_run((const char *[]){"pdfinfo", path, NULL},
 *                                 &(weft_process_config){.timeout = WEFT_MS(5000)}, &result);
 *     if (code == 0)
 *         parse(result.out);
 *     weft_process_result_free(&result);
 *     return code;
 */
#ifndef WEFT_PROCESS_H
#define WEFT_PROCESS_H

#include <weft/token.h>

WEFT_BEGIN_DECLS

/* Gets an output in pieces of any size but 0, in order, on the calling thread. `data` is valid
 * until it returns, and is not NUL-terminated. Anything but 0 stops the child and is the run's
 * failure, with the callback's own error; it is not called again for that output. Timeouts and
 * cancellation wait while it runs. */
typedef int (*weft_process_output_fn)(const char *data, size_t size, void *arg);

/* Where stdout or stderr goes. Zero captures it in the result. */
typedef struct {
    weft_process_output_fn fn;
    void *arg;
    /* The child writes straight to the caller's `fd`, which stays open. Not together with `fn`. */
    bool to_fd;
    int fd;
} weft_process_output;

typedef struct {
    /* None. Otherwise the child is stopped after this long, with WEFT_ETIMEDOUT. */
    weft_duration timeout;
    weft_duration grace; /* 2 s, from SIGTERM to SIGKILL */
    weft_token *token;   /* stops the child, as the calling task's cancellation does */

    /* The caller's. Otherwise the whole environment: "NAME=value" strings, and then NULL. */
    const char *const *env;
    const char *directory; /* the caller's */

    /* The child's stdin, which is empty by default. It need not read all of it. */
    const void *input;
    size_t input_size;

    weft_process_output out, err;
    size_t capture_limit; /* 256 MiB for each captured output; SIZE_MAX is none */

    /* Only 0. Otherwise the exit codes that count as success, with 0 only if it is listed. */
    const int *success_codes;
    size_t success_code_count;
} weft_process_config;

typedef struct {
    int exit_code; /* -1 if a signal ended the child, or it never ran */
    int signal;    /* the one that ended it, or 0 */
    /* What was captured, after a failure too. NUL-terminated, and never NULL until freed. */
    char *out, *err;
    size_t out_size, err_size;
    bool truncated; /* the capture limit or a lack of memory cut one short, and the run failed */
} weft_process_result;

WEFT_API int weft_process_run_sized(const char *const argv[], const weft_process_config *config,
                                    size_t config_size, weft_process_result *result,
                                    size_t result_size);
WEFT_API void weft_process_result_free_sized(weft_process_result *result, size_t size);

/* Runs the program argv[0] with the arguments `argv`, which ends with NULL, and waits for it. No
 * shell is involved. A name without a slash is sought in the PATH of `env`, else in the caller's.
 * Relative paths start from `directory`. Every return fills `result`; if that is NULL, what would
 * have been captured is dropped.
 *
 * The child leads a new process group. It has descriptors 0 to 2 and no others, no blocked signal,
 * and the default action for SIGPIPE and SIGTERM. To stop it, the group gets SIGTERM, and SIGKILL
 * after the grace time or once the child has ended. A child that ends by itself may leave processes
 * behind: the call neither waits for them nor signals them. The child is always reaped.
 *
 * A task keeps its worker meanwhile, so a pool runs at most `max_workers` children. Blocking mode,
 * or a blocking section around the call, lifts that.
 *
 * Returns 0, or the first of these to happen:
 * - WEFT_EINVAL or WEFT_ENOMEM.
 * - WEFT_ESYSTEM: the program or the directory is missing or unusable, descriptors or processes
 *   have run out, or the exit status is lost because the caller ignores SIGCHLD or reaps children
 *   that it did not start.
 * - WEFT_EPROCESS: a signal, an exit code that is no success, or output past the capture limit.
 *   The message ends with the end of stderr, unless that went to a descriptor.
 * - WEFT_ETIMEDOUT, for `timeout`.
 * - The reason of `token` or of the calling task. If either is canceled already, nothing starts.
 * - A callback's failure. */
static inline int weft_process_run(const char *const argv[], const weft_process_config *config,
                                   weft_process_result *result) {
    return weft_process_run_sized(argv, config, sizeof *config, result, sizeof *result);
}

/* Frees the outputs, and sets them to NULL and their sizes to 0. Safe after any return of
 * weft_process_run, a second time, on a zeroed result and on NULL. */
static inline void weft_process_result_free(weft_process_result *result) {
    weft_process_result_free_sized(result, sizeof *result);
}

WEFT_END_DECLS

#endif
