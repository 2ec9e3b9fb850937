#include "sched/ledger.h"

enum { NEWS = 1, COLLECTION = 2 };
#define FOR_GOOD UINT32_MAX

static void update_state(struct weft_ledger *ledger, uint64_t collections) {
    uint64_t news = ledger->pending.error || ledger->dropped ? NEWS : 0;
    weft_store(&ledger->state, weft_ledger_mark(ledger) + collections * COLLECTION + news, RELAXED);
}

bool weft_ledger_record(struct weft_ledger *ledger, weft_failure failure,
                        const struct weft_token *token) {
    bool echo = weft_error_code(failure.error) == weft_error_code(weft_token_cause(token));
    struct weft_verdict stale = {0};
    weft_lock(&ledger->lock);
    bool first = !ledger->pending.error || (ledger->only_echo && !echo);
    if (first) {
        stale = ledger->pending;
        ledger->pending =
            (struct weft_verdict){weft_error_keep(failure.error), weft_report_create()};
        ledger->only_echo = echo;
        update_state(ledger, 0);
    }
    bool kept = (echo && !first) || weft_report_add(ledger->pending.report, failure);
    weft_unlock(&ledger->lock);
    weft_verdict_release(stale);
    return first || kept;
}

/* Gives the old reason, to be released outside the lock. */
static const weft_error *replace_drop(struct weft_ledger *ledger, const weft_error *why) {
    const weft_error *old = ledger->dropped;
    ledger->dropped = weft_error_keep(why);
    ledger->repeating = 0;
    return old;
}

void weft_ledger_note_drop(struct weft_ledger *ledger, const weft_error *why) {
    weft_lock(&ledger->lock);
    const weft_error *old = replace_drop(ledger, why);
    update_state(ledger, 0);
    weft_unlock(&ledger->lock);
    weft_error_release(old);
}

void weft_ledger_forgive_drop(struct weft_ledger *ledger) {
    struct weft_verdict stale = {0};
    weft_lock(&ledger->lock);
    if (ledger->dropped && !ledger->repeating) {
        const weft_error *cause = ledger->pending.error ? ledger->pending.error : ledger->dropped;
        stale = ledger->answer;
        ledger->answer = (struct weft_verdict){weft_error_keep(cause), 0};
    }
    const weft_error *forgiven = replace_drop(ledger, NULL);
    if (forgiven)
        update_state(ledger, 1);
    weft_unlock(&ledger->lock);
    weft_verdict_release(stale);
    weft_error_release(forgiven);
}

int weft_ledger_collect(struct weft_ledger *ledger, uint64_t mark, bool stopped_for_good,
                        uint32_t pool_stop) {
    struct weft_verdict stale = {0};
    const weft_error *reported = NULL;
    weft_lock(&ledger->lock);
    bool stop_is_over =
        ledger->repeating != 0 && ledger->repeating != FOR_GOOD && ledger->repeating != pool_stop;
    bool nothing_new = !ledger->pending.error && (!ledger->dropped || stop_is_over);
    if (weft_ledger_mark(ledger) == mark && nothing_new) {
        /* The pool has been restarted since this group's drop was reported. */
        reported = replace_drop(ledger, NULL);
        update_state(ledger, 0);
        weft_unlock(&ledger->lock);
        weft_error_release(reported);
        return 0;
    }
    /* Otherwise a wait that overlapped this one has collected, and its answer stands. */
    if (weft_ledger_mark(ledger) == mark) {
        if (ledger->pending.error || !ledger->repeating) {
            stale = ledger->answer;
            ledger->answer = ledger->pending;
            ledger->pending = (struct weft_verdict){0};
        }
        if (!ledger->answer.error)
            ledger->answer.error = weft_error_keep(ledger->dropped);
        uint32_t stop = stopped_for_good ? FOR_GOOD : pool_stop;
        if (ledger->dropped && stop != 0 && !stop_is_over)
            ledger->repeating = stop;
        else
            reported = replace_drop(ledger, NULL);
        update_state(ledger, 1);
    }
    struct weft_verdict answer = {weft_error_keep(ledger->answer.error),
                                  weft_report_keep(ledger->answer.report)};
    weft_unlock(&ledger->lock);
    weft_verdict_release(stale); /* may call a payload's destructor, so not under the lock */
    weft_error_release(reported);
    return weft_last_error_set(answer);
}

struct weft_verdict weft_ledger_close(struct weft_ledger *ledger) {
    if (ledger->answer.error)
        weft_verdict_release(ledger->answer);
    if (ledger->dropped)
        weft_error_release(ledger->dropped);
    return ledger->pending;
}
