#include "batch.h"

#include "status.h"

#include <signal.h>
#include <stdio.h>

/* A child that is just starting gets our Ctrl-C too, and its failure is not the cause. */
static void print_error(const char *name) {
    fprintf(stderr, "%s: %s\n", name,
            weft_interrupt_signal() != 0 ? "interrupted" : weft_error_message(weft_last_error()));
}

int batch_main(const struct batch *batch, int argc, char **argv) {
    struct batch_options options;
    if (parse_batch_options(&options, batch->input, argc, argv) != 0) {
        print_error(batch->name);
        fprintf(stderr, "Try '%s --help'.\n", batch->name);
        return STATUS_USAGE;
    }
    if (options.help) {
        fputs(batch->help, stdout);
        return 0;
    }
    signal(SIGPIPE, SIG_IGN); /* a message that nobody reads must not prevent the cleanup */
    signal(SIGCHLD, SIG_DFL); /* if inherited as ignored, exit statuses would be lost */

    const weft_pool_config config = {.name = batch->name, .max_workers = (unsigned)options.jobs};
    weft_pool *pool = NULL;
    weft_token *interrupted;
    int code = weft_interrupt_begin(&interrupted, NULL);
    if (code == 0)
        code = weft_pool_create(&pool, &config);
    if (code == 0)
        code = batch->work(pool, &options, interrupted);
    if (code != 0)
        print_error(batch->name);
    weft_pool_destroy(pool);
    weft_interrupt_end(); /* after a signal, this is the end */
    return code >= 0 ? code : STATUS_SYSTEM;
}
