#include "base/last_error.h"

#include "base/arguments.h"

void weft_verdict_release(struct weft_verdict verdict) {
    weft_error_release(verdict.error);
    weft_report_release(verdict.report);
}

void weft_clear_error(void) {
    /* A payload's destructor may itself fail a call, and fill the slot again. */
    while (weft_local()->error)
        weft_verdict_release(weft_last_error_take());
}

int weft_last_error_set(struct weft_verdict verdict) {
    weft_clear_error();
    /* If this is refused, the error outlives the thread: better than losing it now. */
    if (verdict.error)
        (void)weft_thread_register();
    weft_local()->error = verdict.error;
    weft_self()->report = verdict.report;
    return weft_error_code(verdict.error);
}

const weft_error *weft_last_error(void) {
    return weft_local()->error;
}

int weft_rethrow(const weft_error *error) {
    return error ? weft_last_error_set((struct weft_verdict){.error = error}) : 0;
}

static const weft_error *error_for_bare(int code) {
    const weft_error *stock = weft_error_stock(code);
    return stock || code == 0 ? stock : weft_error_make(NULL, code, "failed with code %d", code);
}

struct weft_verdict weft_last_error_claim_all(int code) {
    struct weft_verdict verdict = {0};
    if (code == weft_error_code(weft_last_error()))
        verdict = weft_last_error_take();
    else
        verdict.error = error_for_bare(code);
    weft_clear_error();
    if (code != WEFT_EPENDING)
        return verdict;
    const weft_error *timed_out = weft_error_make(&(weft_error_config){.cause = verdict.error},
                                                  WEFT_ETIMEDOUT, "the task gave up on a wait");
    weft_verdict_release(verdict);
    return (struct weft_verdict){.error = timed_out};
}

const weft_error *weft_last_error_claim(int code) {
    struct weft_verdict verdict = weft_last_error_claim_all(code);
    weft_report_release(verdict.report);
    return verdict.error;
}

size_t weft_failure_count(void) {
    struct weft_report *report = weft_self()->report;
    return report ? report->count : 0;
}

const weft_failure *weft_failure_at(size_t position) {
    struct weft_report *report = weft_self()->report;
    return report && position < report->kept ? &report->failures[position] : NULL;
}

int weft_vfail_sized(const weft_error_config *config, size_t size, int code, const char *format,
                     va_list arguments) {
    weft_error_config parts;
    weft_copy_struct(&parts, sizeof parts, config, size);
    if (code != 0 && format)
        return weft_rethrow(weft_error_vmake(&parts, code, format, arguments));
    parts.domain = NULL;
    return weft_rethrow(weft_error_make(&parts, WEFT_EINVAL, "weft_fail: %s",
                                        code == 0 ? "code is 0" : "format is NULL"));
}

int weft_fail(int code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    code = weft_vfail_sized(NULL, 0, code, format, arguments);
    va_end(arguments);
    return code;
}

int weft_fail_errno(int errno_value, const char *format, ...) {
    if (!format)
        return weft_fail_null("format");
    va_list arguments;
    va_start(arguments, format);
    const weft_error *action = weft_error_vmake(NULL, WEFT_ESYSTEM, format, arguments);
    va_end(arguments);

    char reason[128];
    weft_os_describe_errno(errno_value, reason, sizeof reason);
    const weft_error *cause = weft_error_make(&(weft_error_config){.domain = WEFT_DOMAIN_ERRNO},
                                              errno_value, "%s", reason);
    int code = weft_fail_with(&(weft_error_config){.cause = cause}, WEFT_ESYSTEM, "%s: %s",
                              weft_error_message(action), reason);
    weft_error_release(cause);
    weft_error_release(action);
    return code;
}
