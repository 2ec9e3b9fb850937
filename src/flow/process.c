/* One run of a child: start it, serve its pipes until it ends or must be stopped, and judge it. */
#include "base/arguments.h"
#include "base/token.h"
#include "flow/process_config.h"
#include "flow/process_output.h"

/* When a child is stopped, the end of its pipes is the only sign that its descendants have gone
 * too. One that has left the group may hold them for ever, so the wait for that is short. */
#define STRAGGLER_TIME WEFT_MS(100)

struct run {
    const char *const *argv;
    weft_process_config config;
    weft_token *tokens[WEFT_OS_WAKERS]; /* the task's and the config's; either may be NULL */
    int token_fds[WEFT_OS_WAKERS];
    weft_os_child child;
    struct weft_output outputs[WEFT_OS_OUTPUTS];
    struct weft_tail tail;
    struct weft_verdict failure; /* the first */
    weft_process_result result;
};

static void fail(struct run *run, struct weft_verdict failure) {
    if (run->failure.error)
        weft_verdict_release(failure);
    else
        run->failure = failure;
}

/* ---- Starting ---- */

static const weft_error *cancellation(const struct run *run) {
    const weft_error *reason = weft_token_cause(run->tokens[0]);
    return reason ? reason : weft_token_cause(run->tokens[1]);
}

static int watch_tokens(struct run *run) {
    for (int i = 0; i < WEFT_OS_WAKERS; i++) {
        run->token_fds[i] = -1;
        int code = run->tokens[i] ? weft_token_fd(run->tokens[i], &run->token_fds[i]) : 0;
        if (code != 0)
            return weft_fail_with(&(weft_error_config){.cause = weft_last_error()}, code,
                                  "cannot run '%s': %s", run->argv[0],
                                  weft_error_message(weft_last_error()));
    }
    return 0;
}

/* Returns what the child's end of the output is to be. */
static int plan_output(struct run *run, int which, const weft_process_output *given,
                       bool has_result) {
    struct weft_output *output = &run->outputs[which];
    *output = (struct weft_output){.which = which,
                                   .program = run->argv[0],
                                   .tail = which == WEFT_OS_STDERR ? &run->tail : NULL,
                                   .fn = given->fn,
                                   .arg = given->arg,
                                   .captures = has_result && !given->fn && !given->to_fd,
                                   .limit = run->config.capture_limit};
    if (given->to_fd)
        return given->fd;
    return output->captures || output->fn || output->tail ? WEFT_OS_TO_PIPE : WEFT_OS_TO_NOWHERE;
}

static int fail_to_start(const struct run *run, weft_os_spawn_step step, int refusal) {
    static const char *const details[] = {
        [WEFT_OS_SPAWN_START] = "",
        [WEFT_OS_SPAWN_PIPES] = ": cannot make its pipes",
        [WEFT_OS_SPAWN_SEARCH] = ": no such executable in PATH",
        [WEFT_OS_SPAWN_INTERPRETER] = ": its interpreter or loader is missing",
        [WEFT_OS_SPAWN_SIGCHLD] = ": SIGCHLD is ignored here, so its exit status would be lost",
        [WEFT_OS_SPAWN_DYING] = ": this process is ending"};
    if (step == WEFT_OS_SPAWN_DIRECTORY)
        return weft_fail_errno(refusal, "cannot enter the directory '%s' for '%s'",
                               run->config.directory, run->argv[0]);
    return weft_fail_errno(refusal, "cannot run '%s'%s", run->argv[0], details[step]);
}

static int start(struct run *run, bool has_result) {
    const weft_error *reason = cancellation(run);
    if (reason)
        return weft_rethrow(weft_error_keep(reason));
    int code = watch_tokens(run);
    if (code != 0)
        return code;
    const weft_process_config *config = &run->config;
    weft_os_child_config child_config = {
        .argv = run->argv,
        .env = config->env,
        .directory = config->directory,
        .input = config->input,
        .input_size = config->input_size,
        .outputs = {plan_output(run, WEFT_OS_STDOUT, &config->out, has_result),
                    plan_output(run, WEFT_OS_STDERR, &config->err, has_result)}};
    weft_os_spawn_step step;
    int refusal = weft_os_child_spawn(&run->child, &child_config, &step);
    return refusal == 0 ? 0 : fail_to_start(run, step, refusal);
}

/* ---- Serving and stopping ---- */

static size_t read_output(struct run *run, int which) {
    struct weft_verdict failure = {0};
    size_t size = weft_output_read(&run->outputs[which], &run->child, &failure);
    if (failure.error)
        fail(run, failure);
    return size;
}

static void serve_once(struct run *run, const int *wakers, weft_instant deadline) {
    unsigned readable = weft_os_child_wait(&run->child, wakers, deadline);
    for (int i = 0; i < WEFT_OS_OUTPUTS; i++)
        if (readable & 1U << i)
            read_output(run, i);
}

/* All that an ended child wrote is in the pipes. What its descendants add is not waited for. */
static void drain(struct run *run) {
    for (int i = 0; i < WEFT_OS_OUTPUTS; i++) {
        size_t left = weft_os_child_unread(&run->child, i);
        for (size_t size; left > 0 && (size = read_output(run, i)) > 0;)
            left -= WEFT_MIN(size, left);
    }
}

static bool has_passed(weft_instant deadline) {
    return deadline != WEFT_FOREVER && weft_os_now() >= deadline;
}

/* Until the child has ended, the run has failed, or the deadline, for which it returns false. A
 * cancellation counts even if the child has just ended, so that its descendants are stopped. */
static bool serve(struct run *run, weft_instant deadline) {
    for (;;) {
        serve_once(run, run->token_fds, deadline);
        if (run->child.has_ended)
            drain(run);
        const weft_error *reason = cancellation(run);
        if (reason)
            fail(run, (struct weft_verdict){.error = weft_error_keep(reason)});
        if (run->child.has_ended || run->failure.error)
            return true;
        if (has_passed(deadline))
            return false;
    }
}

static void await_group(struct run *run, weft_instant deadline) {
    while (!run->child.has_ended && !has_passed(deadline))
        serve_once(run, NULL, deadline);
    weft_instant soon = weft_deadline(STRAGGLER_TIME);
    deadline = WEFT_MIN(deadline, soon);
    while (weft_os_child_has_output(&run->child) && !has_passed(deadline))
        serve_once(run, NULL, deadline);
}

/* The SIGKILL is sent even if the child has obeyed, for descendants that have not. */
static void stop(struct run *run) {
    weft_os_child_terminate(&run->child);
    await_group(run, weft_deadline(run->config.grace));
    weft_os_child_kill(&run->child);
    await_group(run, WEFT_FOREVER);
    drain(run);
}

/* ---- Judging ---- */

static int fail_with_timeout(const struct run *run) {
    char tail[WEFT_TAIL_TEXT_SIZE];
    return weft_fail(WEFT_ETIMEDOUT, "'%s' timed out after %g s%s", run->argv[0],
                     (double)run->config.timeout / 1e9, weft_tail_text(&run->tail, tail));
}

static int judge_exit(const struct run *run) {
    int exit_code = run->result.exit_code, signal = run->result.signal;
    for (size_t i = 0; i < run->config.success_code_count; i++)
        if (exit_code == run->config.success_codes[i])
            return 0;
    char tail[WEFT_TAIL_TEXT_SIZE];
    weft_tail_text(&run->tail, tail);
    const char *program = run->argv[0];
    if (signal == 0)
        return weft_fail(WEFT_EPROCESS, "'%s' exited with code %d%s", program, exit_code, tail);
    const char *name = weft_os_signal_name(signal);
    if (!name)
        return weft_fail(WEFT_EPROCESS, "'%s' was killed by signal %d%s", program, signal, tail);
    return weft_fail(WEFT_EPROCESS, "'%s' was killed by signal %d (%s)%s", program, signal, name,
                     tail);
}

static int finish(struct run *run, weft_instant deadline) {
    bool in_time = serve(run, deadline);
    if (!in_time || run->failure.error)
        stop(run);
    int refusal = weft_os_child_reap(&run->child, &run->result.exit_code, &run->result.signal);
    if (!in_time) {
        weft_verdict_release(run->failure); /* it came later */
        return fail_with_timeout(run);
    }
    if (run->failure.error)
        return weft_last_error_set(run->failure);
    if (refusal != 0)
        return weft_fail_errno(refusal, "the exit status of '%s' is lost: other code reaped it",
                               run->argv[0]);
    return judge_exit(run);
}

/* ---- The calls ---- */

static int run_child(struct run *run, bool has_result) {
    run->tokens[0] = weft_current_token();
    int code = weft_token_hold(run->config.token, &run->tokens[1]);
    if (code != 0)
        return code;
    weft_instant deadline = weft_deadline(run->config.timeout);
    code = start(run, has_result);
    if (code == 0)
        code = finish(run, deadline);
    weft_token_destroy(run->tokens[1]);
    return code;
}

int weft_process_run_sized(const char *const argv[], const weft_process_config *config,
                           size_t config_size, weft_process_result *result, size_t result_size) {
    struct run run = {.argv = argv, .result.exit_code = -1};
    weft_copy_struct(&run.config, sizeof run.config, config, config_size);
    int code = weft_process_config_settle(&run.config, argv);
    if (code == 0)
        code = run_child(&run, result != NULL);
    if (result) {
        struct weft_output *out = &run.outputs[WEFT_OS_STDOUT], *err = &run.outputs[WEFT_OS_STDERR];
        run.result.out = weft_output_take_text(out);
        run.result.err = weft_output_take_text(err);
        run.result.out_size = out->size;
        run.result.err_size = err->size;
        run.result.truncated = out->truncated || err->truncated;
        weft_copy_struct(result, result_size, &run.result, sizeof run.result);
    }
    return code;
}

void weft_process_result_free_sized(weft_process_result *result, size_t size) {
    if (!result)
        return;
    weft_process_result own;
    weft_copy_struct(&own, sizeof own, result, size);
    weft_output_free_text(own.out);
    weft_output_free_text(own.err);
    own.out = own.err = NULL;
    own.out_size = own.err_size = 0;
    weft_copy_struct(result, size, &own, sizeof own);
}
