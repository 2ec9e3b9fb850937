/* shards: a key-value store whose shards share one pool. The use of Weft is in shard.c. */
#include "report.h"

#include <stdio.h>
#include <stdlib.h>

enum { EXIT_USAGE = 2 };

static void print_error(void) {
    fprintf(stderr, "shards: %s\n", weft_error_message(weft_last_error()));
}

int main(int argc, char **argv) {
    struct options options;
    if (options_parse(&options, argc, argv) != 0) {
        print_error();
        fputs("Try 'shards --help'.\n", stderr);
        return EXIT_USAGE;
    }
    if (options.help) {
        fputs(options_help, stdout);
        return EXIT_SUCCESS;
    }

    struct store store;
    struct totals totals;
    int code = store_open(&store, &options);
    if (code == 0)
        code = load_run(&store, &options, &totals);
    if (code == 0)
        code = report_print(&store, &totals);
    if (code != 0)
        print_error();
    store_free(&store);
    return code == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
