#include "options.h"

#include "common/command_line.h"
#include "common/number.h"

#include <getopt.h>
#include <string.h>
#include <weft/weft.h>

const char options_help[] =
    "Usage: pgzip [OPTION]... [FILE]\n"
    "Compresses FILE, or standard input, in parallel. gzip -d restores it.\n"
    "\n"
    "  -0 ... -9, --level N   from 1, fastest, to 9, smallest; 0 only stores (default 6)\n"
    "  -p, --threads N        compress on N threads (default: one for each CPU)\n"
    "  -o, --output FILE      write to FILE, not to standard output\n"
    "  -q, --quiet            show no progress on a terminal\n"
    "  -h, --help             show this help\n";

enum { LEVEL_OPTION = 256 };

/* Each digit takes what follows it, so that -11 is refused and not read as -1 -1. */
static const char short_options[] = ":0::1::2::3::4::5::6::7::8::9::p:o:qh";

static const struct option long_options[] = {
    {"level", required_argument, NULL, LEVEL_OPTION},
    {"threads", required_argument, NULL, 'p'},
    {"output", required_argument, NULL, 'o'},
    {"quiet", no_argument, NULL, 'q'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static int parse_path(const char *text, const char **path) {
    if (*text == '\0')
        return weft_fail(WEFT_EINVAL, "a file name is empty");
    *path = strcmp(text, "-") == 0 ? NULL : text;
    return 0;
}

/* `word` is the last argument that getopt_long has finished with. */
static int apply(struct options *options, int option, const char *word) {
    switch (option) {
    case LEVEL_OPTION:
        return parse_number("the level", optarg, 0, 9, &options->level);
    case 'p':
        return parse_number("the thread count", optarg, 1, WEFT_MAX_THREADS, &options->threads);
    case 'o':
        return parse_path(optarg, &options->output);
    case 'q':
        options->quiet = true;
        return 0;
    case 'h':
        options->help = true;
        return 0;
    case ':':
    case '?':
        return refuse_option(option, short_options, word);
    default:
        if (optarg != NULL)
            return weft_fail(WEFT_EINVAL, "the level must be one of -0 to -9, not '%s'", word);
        options->level = option - '0';
        return 0;
    }
}

int options_parse(struct options *options, int argc, char **argv) {
    *options = (struct options){.level = 6};

    int option;
    while ((option = getopt_long(argc, argv, short_options, long_options, NULL)) != -1) {
        int code = apply(options, option, argv[optind - 1]);
        if (code != 0)
            return code;
    }
    if (argc - optind > 1)
        return weft_fail(WEFT_EINVAL, "one file at a time: '%s' is a second", argv[optind + 1]);
    return optind < argc ? parse_path(argv[optind], &options->input) : 0;
}
