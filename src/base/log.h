#ifndef WEFT_BASE_LOG_H
#define WEFT_BASE_LOG_H

#include <weft/error.h>
#include <weft/log.h>

#define WEFT_LOG_MESSAGE_SIZE 1024

/* Calls the user's logger, so the caller holds no lock and no hazard on a pool or a group. */
void weft_log(weft_log_level level, const char *format, ...) WEFT_PRINTF(2, 3);

#endif
