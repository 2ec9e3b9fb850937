/* The parallel part of pages. */
#ifndef PAGES_CONVERT_H
#define PAGES_CONVERT_H

#include "common/folders.h"
#include "poppler.h"

#include <weft/weft.h>

struct conversion {
    const struct pdf *pdf;
    const struct folders *folders;
    weft_token *token;
    bool keep_going;
};

/* Puts every page in the output folder, or else none; with `keep_going`, all that succeed, and it
 * prints the failures after the first. That one is the result. When it returns, for any reason, no
 * task or child of its own is left. */
int convert(weft_pool *pool, struct conversion *conversion);

#endif
