/* Linkage and attributes of the public declarations. Not part of the API. */
#ifndef WEFT_DETAIL_API_H
#define WEFT_DETAIL_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define WEFT_BEGIN_DECLS extern "C" {
#define WEFT_END_DECLS }
#else
#define WEFT_BEGIN_DECLS
#define WEFT_END_DECLS
#endif

#define WEFT_API __attribute__((visibility("default")))
#define WEFT_MUST_CHECK __attribute__((warn_unused_result))
#define WEFT_COLD __attribute__((cold))
#define WEFT_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define WEFT_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define WEFT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#endif
