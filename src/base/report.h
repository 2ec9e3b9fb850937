/* The failures behind one failed wait, and where each happened. One owner fills a report; after
 * that it is immutable, and shared by counting references. Each call accepts NULL. */
#ifndef WEFT_BASE_REPORT_H
#define WEFT_BASE_REPORT_H

#include "os/os.h"

#include <weft/error.h>

struct weft_report {
    weft_atomic_u32 references;
    size_t count, kept;
    weft_failure failures[WEFT_MAX_FAILURES];
};

struct weft_report *weft_report_create(void); /* NULL if out of memory */

/* Counts the failure. True if there was room to keep it too, with its own reference and label. */
bool weft_report_add(struct weft_report *report, weft_failure failure);

struct weft_report *weft_report_keep(struct weft_report *report);
void weft_report_release(struct weft_report *report);

#endif
