#include "poppler.h"

#include "common/bar.h"
#include "status.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int run(const char *const argv[], weft_token *token, weft_process_result *result) {
    int code = weft_process_run(argv, &(weft_process_config){.token = token}, result);
    if (code == WEFT_ESYSTEM &&
        weft_error_code(weft_error_find(weft_last_error(), WEFT_DOMAIN_ERRNO)) == ENOENT)
        return weft_fail(STATUS_NO_POPPLER, "%s; it is part of poppler-utils",
                         weft_error_message(weft_last_error()));
    return code;
}

/* One fault makes poppler print many lines, of which the first says most. */
static int first_line_length(const char *text) {
    return (int)strcspn(text, "\n");
}

/* ---- Counting the pages ---- */

/* The title and other texts are printed as they are, newlines and NULs too, and most come before
 * the count. So take the last line that looks like it and has the right line after it. */
static size_t find_page_count(const char *report, size_t size) {
    static const char key[] = "Pages:", next_key[] = "\nEncrypted:";
    for (size_t at = size; at-- > 0;) {
        if ((at > 0 && report[at - 1] != '\n') || strncmp(report + at, key, strlen(key)) != 0)
            continue;
        char *end;
        long count = strtol(report + at + strlen(key), &end, 10);
        if (count > 0 && strncmp(end, next_key, strlen(next_key)) == 0)
            return (size_t)count;
    }
    return 0;
}

static int count_pages(struct pdf *pdf, const char *name, weft_token *token) {
    weft_process_result result;
    int code = run((const char *[]){"pdfinfo", pdf->path, NULL}, token, &result);
    if (code == WEFT_EPROCESS && strstr(result.err, "Incorrect password") != NULL) {
        code = weft_fail(STATUS_NOT_A_PDF, "%s is encrypted, and needs a password", name);
    } else if (code == WEFT_EPROCESS) {
        const char *why = result.err_size > 0 ? result.err : weft_error_message(weft_last_error());
        code = weft_fail(STATUS_NOT_A_PDF, "%s is not a PDF, or is damaged: %.*s", name,
                         first_line_length(why), why);
    }
    pdf->page_count = find_page_count(result.out, result.out_size);
    if (code == 0 && pdf->page_count == 0)
        code = weft_fail(STATUS_NOT_A_PDF, "pdfinfo finds no pages in %s", name);
    weft_process_result_free(&result);
    return code;
}

int pdf_open(struct pdf *pdf, const char *name, weft_token *token) {
    struct stat status;
    if (stat(name, &status) != 0 || access(name, R_OK) != 0)
        return fail_on_file(STATUS_NO_INPUT, "read", name);
    if (!S_ISREG(status.st_mode))
        return weft_fail(STATUS_NO_INPUT, "%s is %s", name,
                         S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
    if (realpath(name, pdf->path) == NULL)
        return fail_on_file(STATUS_NO_INPUT, "read", name);
    if (status.st_size == 0)
        return weft_fail(STATUS_NOT_A_PDF, "%s is empty", name);
    return count_pages(pdf, name, token);
}

/* ---- Rendering one ---- */

/* The pixels of a PPM file as pdftoppm writes it, or 0 unless all of them are there. */
static uintmax_t count_pixels(FILE *file) {
    char header[64] = "";
    struct stat status;
    if (fread(header, 1, sizeof header - 1, file) < 2 || fstat(fileno(file), &status) != 0)
        return 0;
    char *end = header + strlen("P6");
    uintmax_t pixels = strtoull(end, &end, 10);
    pixels *= strtoull(end, &end, 10);
    uintmax_t header_size = (uintmax_t)(end - header) + strlen("\n255\n");
    return (uintmax_t)status.st_size == header_size + 3 * pixels ? pixels : 0;
}

/* pdftoppm exits with 0 when the disk is full, and when it cannot draw a page at all: then it
 * writes one pixel. Lesser complaints are common in files that look right, so they only warn. */
static int check_image(size_t page, const char *image, const char *complaints) {
    FILE *file = fopen(image, "rb");
    if (file == NULL)
        return fail_on_file(STATUS_STORAGE, "read", image);
    uintmax_t pixels = count_pixels(file);
    fclose(file);
    if (pixels == 0)
        return weft_fail(STATUS_STORAGE, "page %zu: %s is cut short; is the disk full?", page,
                         image);

    int length = first_line_length(complaints);
    if (pixels == 1 && length > 0)
        return weft_fail(STATUS_NO_IMAGE, "page %zu: pdftoppm drew nothing: %.*s", page, length,
                         complaints);
    if (length > 0) {
        bar_erase();
        fprintf(stderr, "pages: warning: page %zu: %.*s\n", page, length, complaints);
    }
    return 0;
}

int pdf_render(const struct pdf *pdf, size_t page, const char *image) {
    char number[24], stem[PATH_MAX + 64];
    snprintf(number, sizeof number, "%zu", page);
    snprintf(stem, sizeof stem, "%.*s", (int)(strlen(image) - strlen(".ppm")), image);
    const char *argv[] = {"pdftoppm",    "-f",      number, "-l", number,
                          "-singlefile", pdf->path, stem,   NULL};

    weft_process_result result;
    int code = run(argv, NULL, &result);
    if (code == 0)
        code = check_image(page, image, result.err);
    else if (code == WEFT_EPROCESS)
        code = weft_fail(result.exit_code > 0 ? result.exit_code : STATUS_NO_IMAGE, "page %zu: %s",
                         page, weft_error_message(weft_last_error()));
    weft_process_result_free(&result);
    return code;
}
