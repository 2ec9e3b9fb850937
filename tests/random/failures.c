/* Follows each failure from the code that makes it to a caller or the logger. */
#include "model.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CODE = 1000 };
#define MESSAGE "planted in "

int failure_code(const struct op *code) {
    return code->fails ? FIRST_CODE + code->id : 0;
}

int finish_code(const struct op *code) {
    struct record *record = record_of(code);
    int attempt = platform_tally(&record->attempts, 1);
    int result = 0;
    if (attempt <= (int)code->fails) {
        if (code->kind != OP_TASK) /* only a task's hook knows which attempt is the last */
            platform_tally(&record->failed, 1);
        else if (code->parent->with.max_attempts)
            record->failed_at = weft_os_now();
        result = weft_fail_with(&(weft_error_config){.payload = (void *)code}, failure_code(code),
                                MESSAGE "%d", code->id);
        weft_error_release(record->error);
        record->error = weft_error_keep(weft_last_error());
    }
    if (attempt == 1)
        history_end(code, result);
    return result;
}

/* The operation whose id follows `mark` in the text; NULL if there is no mark. */
static const struct op *op_named(const char *text, const char *mark) {
    const char *found = strstr(text, mark);
    return found ? &program.ops[strtol(found + strlen(mark), NULL, 10)] : NULL;
}

static const struct op *source_of(const struct op *call, const weft_failure *failure) {
    const weft_error *error = failure->error;
    const struct op *code = weft_error_payload(error);
    if (weft_error_code(error) == WEFT_ETIMEDOUT && failure->label) {
        code = op_named(failure->label, TASK_NAME);
        EXPECT(call, code && peek(&record_of(code)->dropped) == WEFT_ETIMEDOUT,
               "a timeout that is listed names its task");
    } else {
        EXPECT(call,
               code && error == record_of(code)->error && peek(&record_of(code)->failed) &&
                   weft_error_code(error) == failure_code(code),
               "a failure arrives as the same object");
    }
    EXPECT(call,
           code->kind == OP_TASK
               ? code->set == call->set && call->kind != OP_LOOP && concerns_its_set(code)
               : code->parent == call,
           "a failure goes to its own set or call");
    return code;
}

static void count_report(const struct op *call, const struct op *code) {
    struct record *record = record_of(code);
    if (platform_tally(&record->reports, 1) == 1) {
        platform_tally(&record->first_reporter, call->id);
        return;
    }
    const struct op *first = &program.ops[peek(&record->first_reporter)];
    EXPECT(call,
           first != call && (!precedes(first, call) || was_maybe_stopped(code->set) ||
                             was_maybe_stopped(program.pool_of[code->set])),
           "the wait after a collection starts clean");
}

void check_passed_on(const struct op *call, const struct op *code, int result) {
    EXPECT(call, result == failure_code(code), "a call returns its work's result");
    if (result == 0)
        return;
    EXPECT(call, source_of(call, &(weft_failure){.error = weft_last_error()}) == code,
           "the error goes with the code");
    count_report(call, code);
}

static void check_index(const struct op *call, const struct op *code, size_t index) {
    if (code->kind == OP_BODY) {
        EXPECT(call, index <= code->size, "a loop's failure gives where its range began");
        return;
    }
    size_t position = 0;
    for (const struct op *task = code->parent->child; task != code; task = task->next)
        position++;
    EXPECT(call, index == (code->parent->form == SUBMIT_BATCH ? position : WEFT_NO_INDEX),
           "a failure gives its place in its batch");
}

bool check_report(const struct op *call, int result) {
    const weft_error *error = weft_last_error();
    EXPECT(call, weft_error_code(error) == result, "a failed call leaves its error");
    if (result == WEFT_ECANCELED)
        EXPECT(call, weft_failure_count() == 0, "a cancellation never replaces a failure");
    if (weft_failure_count() == 0 && (result == WEFT_ECANCELED || result == WEFT_ETIMEDOUT))
        return false;
    if (result != WEFT_ETIMEDOUT)
        (void)source_of(call, &(weft_failure){.error = error});
    const weft_failure *failure;
    for (size_t i = 0; (failure = weft_failure_at(i)) != NULL; i++) {
        EXPECT(call, i > 0 || failure->error == error, "the first failure is the one returned");
        const struct op *code = source_of(call, failure);
        check_index(call, code, failure->index);
        count_report(call, code);
    }
    return true;
}

void count_log(weft_log_level level, const char *message, void *unused) {
    (void)level;
    (void)unused;
    const struct op *code = op_named(message, MESSAGE);
    if (!code)
        code = op_named(message, TASK_NAME);
    EXPECT(program.ops, code, "only real failures are logged as errors");
    platform_tally(&record_of(code)->logs, 1);
}
