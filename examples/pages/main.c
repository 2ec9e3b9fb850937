/* pages: renders and compresses the pages of a PDF in parallel. The use of Weft is in convert.c.
 *
 * A failed page and Ctrl-C take the same way out: an error travels up as a return code, and each
 * function cleans up what it made. */
#include "common/batch.h"
#include "convert.h"

static const char help[] =
    "Usage: pages [OPTION]... IN.pdf OUT_DIR\n"
    "Renders each page with pdftoppm, and compresses it to OUT_DIR/page-N.ppm.gz.\n"
    "\n"
    "  -j, --jobs N       work on N pages at once (default: one for each CPU)\n"
    "  -k, --keep-going   if a page fails, still write the others\n"
    "  -h, --help         show this help\n";

static int convert_file(weft_pool *pool, const struct batch_options *options,
                        weft_token *interrupted) {
    struct pdf pdf;
    int code = pdf_open(&pdf, options->input, interrupted);
    if (code != 0)
        return code;

    struct folders folders;
    code = folders_create(&folders, "pages", options->output);
    if (code == 0)
        code =
            convert(pool, &(struct conversion){&pdf, &folders, interrupted, options->keep_going});
    folders_remove(&folders);
    return code;
}

int main(int argc, char **argv) {
    return batch_main(&(struct batch){"pages", "IN.pdf", help, convert_file}, argc, argv);
}
