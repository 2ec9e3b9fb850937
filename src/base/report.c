#include "base/report.h"

#include "base/arguments.h"

struct weft_report *weft_report_create(void) {
    struct weft_report *report = weft_os_alloc(sizeof *report);
    if (report)
        *report = (struct weft_report){.references = {1}};
    return report;
}

bool weft_report_add(struct weft_report *report, weft_failure failure) {
    if (!report)
        return false;
    /* Once one is lost, keep no more, so that positions stay true. */
    if (report->count++ != report->kept || report->kept == WEFT_MAX_FAILURES)
        return false;
    void *room = weft_os_alloc(weft_text_size(failure.label));
    if (!room)
        return false;
    failure.label = weft_text_copy(room, failure.label);
    weft_error_keep(failure.error);
    report->failures[report->kept++] = failure;
    return true;
}

struct weft_report *weft_report_keep(struct weft_report *report) {
    if (report)
        weft_fetch_add(&report->references, 1, RELAXED);
    return report;
}

void weft_report_release(struct weft_report *report) {
    if (!report || weft_fetch_sub(&report->references, 1, ACQ_REL) != 1)
        return;
    for (size_t i = 0; i < report->kept; i++) {
        weft_failure *failure = &report->failures[i];
        weft_error_release(failure->error);
        weft_os_free((void *)failure->label, weft_text_size(failure->label));
    }
    weft_os_free(report, sizeof *report);
}
