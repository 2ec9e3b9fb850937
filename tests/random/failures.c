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
    int result = 0;
    if (code->fails) {
        platform_tally(&record_of(code)->failed, 1);
        result = weft_fail_with(&(weft_error_config){.payload = (void *)code}, failure_code(code),
                                MESSAGE "%d", code->id);
        record_of(code)->error = weft_error_keep(weft_last_error());
    }
    history_end(code, result);
    return result;
}

static const struct op *source_of(const struct op *call, const weft_error *error) {
    const struct op *code = weft_error_payload(error);
    EXPECT(call,
           code && error == record_of(code)->error && weft_error_code(error) == failure_code(code),
           "a failure arrives as the same object");
    EXPECT(call,
           code->kind == OP_TASK ? code->set == call->set && call->kind != OP_LOOP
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
           first != call && (!precedes(first, call) || any_call(STOPPED.on, code->set, NULL) ||
                             any_call(STOPPED.on, program.pool_of[code->set], NULL)),
           "the wait after a collection starts clean");
}

void check_passed_on(const struct op *call, const struct op *code, int result) {
    EXPECT(call, result == failure_code(code), "a call returns its work's result");
    if (result == 0)
        return;
    EXPECT(call, source_of(call, weft_last_error()) == code, "the error goes with the code");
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
    if (result == WEFT_ECANCELED) {
        EXPECT(call, weft_failure_count() == 0, "a cancellation never replaces a failure");
        return false;
    }
    (void)source_of(call, error);
    const weft_failure *failure;
    for (size_t i = 0; (failure = weft_failure_at(i)) != NULL; i++) {
        EXPECT(call, i > 0 || failure->error == error, "the first failure is the one returned");
        const struct op *code = source_of(call, failure->error);
        check_index(call, code, failure->index);
        count_report(call, code);
    }
    return true;
}

void count_log(weft_log_level level, const char *message, void *unused) {
    (void)level;
    (void)unused;
    const char *mark = strstr(message, MESSAGE);
    EXPECT(program.ops, mark, "only real failures are logged as errors");
    long id = strtol(mark + strlen(MESSAGE), NULL, 10);
    platform_tally(&record_of(&program.ops[id])->logs, 1);
}
