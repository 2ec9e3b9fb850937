/* Making error objects. */
#ifndef WEFT_BASE_ERROR_H
#define WEFT_BASE_ERROR_H

#include <weft/error.h>

/* A new reference, never NULL; out of memory it behaves as weft_fail describes. */
const weft_error *weft_error_vmake(const weft_error_config *config, int code, const char *format,
                                   va_list arguments) WEFT_PRINTF(3, 0);
const weft_error *weft_error_make(const weft_error_config *config, int code, const char *format,
                                  ...) WEFT_PRINTF(3, 4);

/* The static error for one of Weft's codes, which needs no release; NULL for any other code. */
const weft_error *weft_error_stock(int code);

#endif
