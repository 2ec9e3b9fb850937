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

/* For an error just made with one of Weft's codes, which it must keep even if memory has run out.
 */
static inline const weft_error *weft_error_or_stock(const weft_error *made, int code) {
    return weft_error_code(made) == code ? made : weft_error_stock(code);
}

#endif
