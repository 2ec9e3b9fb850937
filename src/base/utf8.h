/* Reading UTF-8. It is all inline, so that the optional libraries can use it too. */
#ifndef WEFT_BASE_UTF8_H
#define WEFT_BASE_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline bool weft_utf8_is_continuation(unsigned char byte) {
    return (byte & 0xc0) == 0x80;
}

/* The length of the character that begins the `left` bytes at `text`, which are at least one. 0 if
 * it is invalid, and then `*point` means nothing. */
static inline size_t weft_utf8_decode(const void *text, size_t left, uint32_t *point) {
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const unsigned char *at = text;
    *point = *at;
    if (*at < 0x80)
        return 1;
    size_t length = 2U + (*at >= 0xe0) + (*at >= 0xf0);
    if (weft_utf8_is_continuation(*at) || *at > 0xf4 || length > left)
        return 0;
    *point &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if (!weft_utf8_is_continuation(at[i]))
            return 0;
        *point = *point << 6 | (at[i] & 0x3fU);
    }
    bool is_surrogate = *point >= 0xd800 && *point <= 0xdfff;
    return *point >= least[length] && *point <= 0x10ffff && !is_surrogate ? length : 0;
}

/* As weft_utf8_decode, but 0 for a control character too, other than \n and \t. */
static inline size_t weft_utf8_printable(const void *text, size_t left, uint32_t *point) {
    size_t length = weft_utf8_decode(text, left, point);
    bool is_control = *point < ' ' || (*point >= 0x7f && *point < 0xa0);
    return is_control && *point != '\n' && *point != '\t' ? 0 : length;
}

#endif
