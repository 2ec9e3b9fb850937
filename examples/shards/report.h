/* What the program prints. */
#ifndef SHARDS_REPORT_H
#define SHARDS_REPORT_H

#include "load.h"

/* For a store that is closed. Returns 0, or fails through weft_fail. */
int report_print(const struct store *store, const struct totals *totals);

#endif
