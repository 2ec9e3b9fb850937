#include "command_line.h"

#include "number.h"

#include <getopt.h>
#include <string.h>
#include <weft/weft.h>

int refuse_option(int option, const char *flags, const char *word) {
    if (option == ':')
        return weft_fail(WEFT_EINVAL, "%s needs a value", word);
    if (optopt != 0 && strchr(flags, optopt) == NULL)
        return weft_fail(WEFT_EINVAL, "unknown option -%c; put -- before such a name", optopt);
    return weft_fail(WEFT_EINVAL, "unknown option %s", word);
}

/* Each job has a thread, and may have a worker besides. */
enum { MAX_JOBS = 1024 };

static const struct option long_options[] = {
    {"jobs", required_argument, NULL, 'j'},
    {"keep-going", no_argument, NULL, 'k'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

/* `word` is the last argument that getopt_long has finished with. */
static int apply(struct batch_options *options, int option, const char *word) {
    switch (option) {
    case 'j':
        return parse_number("the job count", optarg, 1, MAX_JOBS, &options->jobs);
    case 'k':
        options->keep_going = true;
        return 0;
    case 'h':
        options->help = true;
        return 0;
    default:
        return refuse_option(option, "kh", word);
    }
}

int parse_batch_options(struct batch_options *options, const char *input, int argc, char **argv) {
    *options = (struct batch_options){0};

    int option;
    while ((option = getopt_long(argc, argv, ":j:kh", long_options, NULL)) != -1) {
        int code = apply(options, option, argv[optind - 1]);
        if (code != 0 || options->help)
            return code;
    }
    if (argc - optind != 2)
        return weft_fail(WEFT_EINVAL, "expected two names, %s and OUT_DIR, but got %d", input,
                         argc - optind);
    options->input = argv[optind];
    options->output = argv[optind + 1];
    if (*options->input == '\0' || *options->output == '\0')
        return weft_fail(WEFT_EINVAL, "a file name is empty");
    return 0;
}
