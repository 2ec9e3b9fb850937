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

void weft_ledger_note_drop(struct weft_ledger *ledger) {
    weft_lock(&ledger->lock);
    ledger->dropped = true;
    ledger->repeating = 0;
    update_state(ledger, 0);
    weft_unlock(&ledger->lock);
}

void weft_ledger_forgive_drop(struct weft_ledger *ledger) {
    struct weft_verdict stale = {0};
    weft_lock(&ledger->lock);
    if (ledger->dropped && !ledger->repeating) {
        const weft_error *cause = weft_error_keep(ledger->pending.error);
        stale = ledger->answer;
        ledger->answer = (struct weft_verdict){cause ? cause : weft_error_stock(WEFT_ECANCELED), 0};
    }
    if (ledger->dropped) {
        ledger->dropped = false;
        ledger->repeating = 0;
        update_state(ledger, 1);
    }
    weft_unlock(&ledger->lock);
    weft_verdict_release(stale);
}

int weft_ledger_collect(struct weft_ledger *ledger, uint64_t mark, bool stopped_for_good,
                        uint32_t pool_stop) {
    struct weft_verdict stale = {0};
    weft_lock(&ledger->lock);
    bool stop_is_over =
        ledger->repeating != 0 && ledger->repeating != FOR_GOOD && ledger->repeating != pool_stop;
    bool nothing_new = !ledger->pending.error && (!ledger->dropped || stop_is_over);
    if (weft_ledger_mark(ledger) == mark && nothing_new) {
        /* The pool has been restarted since this group's drop was reported. */
        ledger->dropped = false;
        ledger->repeating = 0;
        update_state(ledger, 0);
        weft_unlock(&ledger->lock);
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
            ledger->answer.error = weft_error_stock(WEFT_ECANCELED);
        uint32_t stop = stopped_for_good ? FOR_GOOD : pool_stop;
        ledger->dropped = ledger->dropped && stop != 0 && !stop_is_over;
        ledger->repeating = ledger->dropped ? stop : 0;
        update_state(ledger, 1);
    }
    struct weft_verdict answer = {weft_error_keep(ledger->answer.error),
                                  weft_report_keep(ledger->answer.report)};
    weft_unlock(&ledger->lock);
    weft_verdict_release(stale); /* may call a payload's destructor, so not under the lock */
    return weft_last_error_set(answer);
}

struct weft_verdict weft_ledger_close(struct weft_ledger *ledger) {
    if (ledger->answer.error)
        weft_verdict_release(ledger->answer);
    return ledger->pending;
}
