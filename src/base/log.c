#include "base/log.h"

#include "base/last_error.h"
#include "base/lock.h"

#include <stdio.h>

enum { SILENT = WEFT_LOG_ERROR + 1 };

static struct {
    weft_atomic_u32 level;
    struct weft_lock lock; /* keeps `fn` and `arg` a pair */
    weft_log_fn fn;
    void *arg;
} sink = {.level = {SILENT}};

static void unlock_in_child(void) {
    sink.lock = (struct weft_lock){0};
}

void weft_set_logger(weft_log_fn logger, weft_log_level level, void *arg) {
    (void)weft_os_at_fork(unlock_in_child);
    weft_lock(&sink.lock);
    sink.fn = logger;
    sink.arg = arg;
    weft_store(&sink.level, logger ? (uint32_t)level : SILENT, RELAXED);
    weft_unlock(&sink.lock);
}

void weft_log(weft_log_level level, const char *format, ...) {
    if ((uint32_t)level < weft_load(&sink.level, RELAXED))
        return;
    weft_lock(&sink.lock);
    weft_log_fn fn = sink.fn;
    void *arg = sink.arg;
    weft_unlock(&sink.lock);
    if (!fn)
        return;

    char message[WEFT_LOG_MESSAGE_SIZE] = "";
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    struct weft_verdict saved = weft_last_error_take();
    fn(level, message, arg);
    weft_last_error_restore(saved);
}
