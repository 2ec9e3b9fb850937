/* pgzip: gzip compression on every core. The use of Weft is in compress.c.
 *
 * Every failure, on any thread, is recorded where it happens with weft_fail, travels up as a
 * return code, and is printed once, here. */
#include "compress.h"
#include "options.h"

#include <signal.h>
#include <stdlib.h>

enum { EXIT_USAGE = 2 };

static int compress_file(weft_pool *pool, const struct options *options) {
    struct input input = {0};
    struct output output = {0};

    int code = input_open(&input, options->input);
    if (code == 0)
        code = output_open(&output, options->output, &input);
    if (code == 0) {
        struct progress progress = progress_start(input_size(&input), options->quiet);
        code = compress_stream(pool, options->level, &input, &output, &progress);
        progress_end(&progress);
    }
    if (code == 0)
        code = output_finish(&output);

    output_close(&output);
    input_close(&input);
    return code;
}

/* Weft's threads block signals. With these two blocked, a background job that uses its terminal
 * would not stop until it is brought back: its read would fail, and its write ignore `tostop`. */
static void allow_job_control(unsigned worker, void *arg) {
    (void)worker, (void)arg;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTTIN);
    sigaddset(&signals, SIGTTOU);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

static void print_error(void) {
    fprintf(stderr, "pgzip: %s\n", weft_error_message(weft_last_error()));
}

int main(int argc, char **argv) {
    struct options options;
    if (options_parse(&options, argc, argv) != 0) {
        print_error();
        fputs("Try 'pgzip --help'.\n", stderr);
        return EXIT_USAGE;
    }
    if (options.help) {
        fputs(options_help, stdout);
        return EXIT_SUCCESS;
    }

    /* A closed pipe or a limit on file size is then a failed write, with a cause to report. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    const weft_pool_config config = {.name = "pgzip",
                                     .max_workers = (unsigned)options.threads,
                                     .worker_start = allow_job_control};
    weft_pool *pool;
    int code = weft_pool_create(&pool, &config);
    if (code == 0)
        code = compress_file(pool, &options);
    if (code != 0)
        print_error();
    weft_pool_destroy(pool);
    return code == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
