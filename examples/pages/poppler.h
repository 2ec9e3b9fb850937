/* The child processes: pdfinfo and pdftoppm. */
#ifndef PAGES_POPPLER_H
#define PAGES_POPPLER_H

#include <limits.h>
#include <weft/weft.h>

struct pdf {
    char path[PATH_MAX]; /* absolute, so that poppler cannot take it for an option or a URL */
    size_t page_count;   /* at least 1 */
};

int pdf_open(struct pdf *pdf, const char *name, weft_token *token);

/* Pages count from 1. `image` is absolute, and ends in ".ppm". The calling task's cancellation
 * stops the renderer. A failure may leave a part of the file. */
int pdf_render(const struct pdf *pdf, size_t page, const char *image);

#endif
