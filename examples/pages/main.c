/* pages: renders and compresses the pages of a PDF in parallel. The use of Weft is in convert.c.
 *
 * A failed page and Ctrl-C take the same way out: an error travels up as a return code, and each
 * function cleans up what it made. */
#include "convert.h"
#include "options.h"
#include "status.h"

#include <signal.h>
#include <stdio.h>

static int convert_file(weft_pool *pool, const struct options *options, weft_token *interrupted) {
    struct pdf pdf;
    int code = pdf_open(&pdf, options->input, interrupted);
    if (code != 0)
        return code;

    struct folders folders;
    code = folders_create(&folders, options->output);
    if (code == 0)
        code =
            convert(pool, &(struct conversion){&pdf, &folders, interrupted, options->keep_going});
    folders_remove(&folders);
    return code;
}

/* A child that is just starting gets our Ctrl-C too, and its failure is not the cause. */
static void print_error(void) {
    fprintf(stderr, "pages: %s\n",
            weft_interrupt_signal() != 0 ? "interrupted" : weft_error_message(weft_last_error()));
}

int main(int argc, char **argv) {
    struct options options;
    if (options_parse(&options, argc, argv) != 0) {
        print_error();
        fputs("Try 'pages --help'.\n", stderr);
        return STATUS_USAGE;
    }
    if (options.help) {
        fputs(options_help, stdout);
        return 0;
    }
    signal(SIGPIPE, SIG_IGN); /* a message that nobody reads must not prevent the cleanup */
    signal(SIGCHLD, SIG_DFL); /* if inherited as ignored, exit statuses would be lost */

    const weft_pool_config config = {.name = "pages", .max_workers = (unsigned)options.jobs};
    weft_pool *pool = NULL;
    weft_token *interrupted;
    int code = weft_interrupt_begin(&interrupted, NULL);
    if (code == 0)
        code = weft_pool_create(&pool, &config);
    if (code == 0)
        code = convert_file(pool, &options, interrupted);
    if (code != 0)
        print_error();
    weft_pool_destroy(pool);
    weft_interrupt_end(); /* after a signal, this is the end */
    return code >= 0 ? code : STATUS_SYSTEM;
}
