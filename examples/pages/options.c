#include "options.h"

#include "common/number.h"

#include <getopt.h>
#include <string.h>
#include <weft/weft.h>

const char options_help[] =
    "Usage: pages [OPTION]... IN.pdf OUT_DIR\n"
    "Renders each page with pdftoppm, and compresses it to OUT_DIR/page-N.ppm.gz.\n"
    "\n"
    "  -j, --jobs N       work on N pages at once (default: one for each CPU)\n"
    "  -k, --keep-going   if a page fails, still write the others\n"
    "  -h, --help         show this help\n";

/* Each running page has a thread, and may have a worker compressing for it. */
enum { MAX_JOBS = 1024 };

static const struct option long_options[] = {
    {"jobs", required_argument, NULL, 'j'},
    {"keep-going", no_argument, NULL, 'k'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

/* `word` is the last argument that getopt_long has finished with. */
static int apply(struct options *options, int option, const char *word) {
    switch (option) {
    case 'j':
        return parse_number("the job count", optarg, 1, MAX_JOBS, &options->jobs);
    case 'k':
        options->keep_going = true;
        return 0;
    case 'h':
        options->help = true;
        return 0;
    case ':':
        return weft_fail(WEFT_EINVAL, "%s needs a value", word);
    default:
        if (optopt != 0 && strchr("kh", optopt) == NULL)
            return weft_fail(WEFT_EINVAL, "unknown option -%c; put -- before such a name", optopt);
        return weft_fail(WEFT_EINVAL, "unknown option %s", word);
    }
}

int options_parse(struct options *options, int argc, char **argv) {
    *options = (struct options){0};

    int option;
    while ((option = getopt_long(argc, argv, ":j:kh", long_options, NULL)) != -1) {
        int code = apply(options, option, argv[optind - 1]);
        if (code != 0 || options->help)
            return code;
    }
    if (argc - optind != 2)
        return weft_fail(WEFT_EINVAL, "expected two names, IN.pdf and OUT_DIR, but got %d",
                         argc - optind);
    options->input = argv[optind];
    options->output = argv[optind + 1];
    if (*options->input == '\0' || *options->output == '\0')
        return weft_fail(WEFT_EINVAL, "a file name is empty");
    return 0;
}
