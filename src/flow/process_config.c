#include "flow/process_config.h"

#include "base/arguments.h"
#include "os/child.h"

#define DEFAULT_GRACE WEFT_MS(2000)
#define DEFAULT_CAPTURE_LIMIT ((size_t)256 << 20)

static int check_argv(const char *const argv[]) {
    if (!argv)
        return weft_fail_null("argv");
    if (!argv[0])
        return weft_fail_null("argv[0]");
    return argv[0][0] != '\0' ? 0 : weft_fail(WEFT_EINVAL, "argv[0] is empty");
}

static int check_env(const char *const *env) {
    for (size_t i = 0; env && env[i]; i++)
        if (!strchr(env[i], '='))
            return weft_fail(WEFT_EINVAL, "env[%zu] is not of the form NAME=value", i);
    return 0;
}

static int check_input(const weft_process_config *config) {
    if (!config->input && config->input_size > 0)
        return weft_fail(WEFT_EINVAL, "input is NULL, but input_size is %zu", config->input_size);
    return 0;
}

static int check_output(const weft_process_output *output, const char *name) {
    if (!output->to_fd && output->fd != 0)
        return weft_fail(WEFT_EINVAL, "%s.fd is set, but not %s.to_fd", name, name);
    if (output->to_fd && output->fn)
        return weft_fail(WEFT_EINVAL, "%s has both fn and to_fd", name);
    if (output->to_fd && !weft_os_is_writable(output->fd))
        return weft_fail(WEFT_EINVAL, "%s.fd (%d) is not open for writing", name, output->fd);
    return 0;
}

static int check_success_codes(const int *codes, size_t count) {
    if (!codes && count > 0)
        return weft_fail(WEFT_EINVAL, "success_codes is NULL, but their count is %zu", count);
    if (codes && count == 0)
        return weft_fail(WEFT_EINVAL, "success_codes is set, but success_code_count is 0");
    for (size_t i = 0; i < count; i++)
        if (codes[i] < 0 || codes[i] > 255)
            return weft_fail(WEFT_EINVAL, "success_codes[%zu] (%d) is not from 0 to 255", i,
                             codes[i]);
    return 0;
}

int weft_process_config_settle(weft_process_config *config, const char *const argv[]) {
    if (check_argv(argv) || check_env(config->env) || check_input(config) ||
        check_output(&config->out, "out") || check_output(&config->err, "err") ||
        check_success_codes(config->success_codes, config->success_code_count) ||
        weft_check_duration(config->timeout, "timeout") ||
        weft_check_duration(config->grace, "grace"))
        return weft_error_code(weft_last_error());

    static const int only_zero[] = {0};
    if (!config->success_codes) {
        config->success_codes = only_zero;
        config->success_code_count = 1;
    }
    if (config->timeout == 0)
        config->timeout = WEFT_FOREVER;
    if (config->grace == 0)
        config->grace = DEFAULT_GRACE;
    if (config->capture_limit == 0)
        config->capture_limit = DEFAULT_CAPTURE_LIMIT;
    return 0;
}
